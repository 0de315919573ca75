"""The CPU time per GB of the driver process of `extract --ray`, on a private one-node cluster.

python -m loadtest.ray_driver books/ --candidates books.jsonl
"""

import gzip
import os
import tempfile
import time
from pathlib import Path

import click

import aspectual
from loadtest.feed_server import run_feed_server
from tests.rpc.ray_head import run_ray_head

_EXISTING_PATH = click.Path(exists=True, path_type=Path)


@click.command()
@click.argument("sample", type=_EXISTING_PATH)
@click.option("--candidates", type=_EXISTING_PATH, required=True, help="An extraction of SAMPLE.")
@click.option("--megabytes", default=500, help="Repeat the sample to this size.")
@click.option("--files", "file_count", default=4, help="Split it into this many gzipped files.")
def main(sample: Path, candidates: Path, megabytes: int, file_count: int) -> None:
    """Extract from the text files in the directory SAMPLE, repeated, through a replay server."""
    text = b"".join(path.read_bytes() + b"\n\n" for path in sorted(sample.glob("*.txt")))
    repeat_count = max(1, round(megabytes * 1e6 / file_count / len(text)))
    compressed = gzip.compress(text)
    start_times: list[float] = []
    with (
        tempfile.TemporaryDirectory() as directory,
        run_feed_server(candidates) as address,
        run_ray_head() as head,
    ):
        os.environ.update(head.environment)
        (corpus := Path(directory, "corpus")).mkdir()
        for index in range(file_count):
            (corpus / f"{index}.txt.gz").write_bytes(compressed * repeat_count)
        result = aspectual.extract(
            corpus,
            Path(directory, "out.jsonl"),
            server=address,
            ray=head.address,
            on_progress=lambda _: start_times or start_times.append(time.process_time()),
        )
        cpu_seconds = time.process_time() - start_times[0]
    gigabytes = len(text) * repeat_count * file_count / 1e9
    click.echo(
        f"{cpu_seconds / gigabytes:.2f} CPU seconds per GB"
        f" ({gigabytes:.2f} GB of text, {result.counts.candidates:,} candidates)"
    )


if __name__ == "__main__":
    main()
