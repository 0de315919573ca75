"""Send simulated raters through a served study concurrently, and check that no answer is lost.

python -m loadtest.study --raters 200 --think 0
"""

import argparse
import asyncio
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from aspectual import studies
from aspectual.studies.database import open_study
from aspectual.studies.judgments import list_judgments
from tests.studies.crowd import Crowd, make_pair, start_study_server


def main() -> None:
    """Print the latencies, and fail if the stored answers differ from the acknowledged ones."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--raters", type=int, default=200, help="the number of raters")
    parser.add_argument("--answers", type=int, default=30, help="the answers of each rater")
    parser.add_argument("--think", type=float, default=1, help="the mean seconds between clicks")
    options = parser.parse_args()
    item_count = options.raters // 3 * options.answers
    with tempfile.TemporaryDirectory() as temp_directory:
        directory, pairs = Path(temp_directory, "study"), map(make_pair, range(item_count))
        studies.create(
            directory, pairs, task="nli", items=item_count, items_per_rater=options.answers
        )
        with start_study_server(directory) as server:
            crowd, start_time = Crowd(server, options.think), time.perf_counter()
            asyncio.run(crowd.run_raters(options.raters))
            seconds = time.perf_counter() - start_time
        with open_study(directory) as study:  # the server has received SIGKILL
            judgments = list_judgments(study)
    stored = Counter((judgment.item, judgment.answer.label) for judgment in judgments)
    percentiles = [1000 * value for value in statistics.quantiles(crowd.latencies, n=100)]
    print(
        f"{len(crowd.latencies):,} clicks in {seconds:.1f} s; p50 {percentiles[49]:.0f} ms,"
        f" p95 {percentiles[94]:.0f} ms, p99 {percentiles[98]:.0f} ms;"
        f" {crowd.acknowledged.total():,} answers acknowledged, {stored.total():,} stored"
    )
    if stored != crowd.acknowledged:
        sys.exit("the stored answers differ from the acknowledged ones")


if __name__ == "__main__":
    main()
