"""The latency of small jobs, and a server's memory as its vocabulary grows."""

import random
import statistics
import string
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

import aspectual
from aspectual.rpc.local_server import LocalServer
from aspectual_server.verbs import DEFAULT_VERBS
from loadtest.common import get_resident_megabytes, list_anchor_sentences


@click.command()
@click.argument("paths", nargs=-1, required=True)
@click.option("--soak-rounds", default=2, help="Send this many rounds of 100,000 new words.")
def main(paths: tuple[str, ...], soak_rounds: int) -> None:
    """Print the times and the memory."""
    command = [sys.executable, "-m", "aspectual"]
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "one.txt").write_text("I started reading a book.")
        local_run = ["extract", "one.txt", "-o", "one.jsonl", "--force"]
        for name, arguments in (("--help", ["--help"]), ("local run", local_run)):
            run_command = partial(
                subprocess.run, command + arguments, cwd=directory, capture_output=True, check=True
            )
            median = statistics.median(measure_seconds(run_command) for _ in range(5))
            print(f"{name}: median {median:.2f} s")

    with LocalServer(is_private=False) as server, aspectual.connect(server.address) as client:
        sentences = list_anchor_sentences(paths, DEFAULT_VERBS, 200)
        times = [
            measure_seconds(lambda text=text: list(client.extract(text))) * 1000
            for text in sentences
        ]
        quantiles = statistics.quantiles(times, n=20)
        print(f"one sentence: median {quantiles[9]:.0f} ms, p95 {quantiles[18]:.0f} ms")
        choose_letters = random.Random(0).choices
        for round_number in range(1, soak_rounds + 1):
            words = ["".join(choose_letters(string.ascii_lowercase, k=8)) for _ in range(100_000)]
            texts = (
                f"I began {words[index]}; {' '.join(words[index : index + 400])}."
                for index in range(0, 100_000, 400)
            )
            list(client.extract(texts))
            memory = get_resident_megabytes(server.process.pid)
            print(f"after {round_number * 100_000:,} new words: {memory:.0f} MB")


def measure_seconds(action: Callable[[], object]) -> float:
    """Return the seconds that `action` takes."""
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


if __name__ == "__main__":
    main()
