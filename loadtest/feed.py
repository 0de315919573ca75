"""The client's throughput: `aspectual extract` against a server that replays recorded results.

python -m loadtest.feed books/ --candidates books.jsonl --megabytes 4000

The figures per CPU second do not depend on the number of cores. The cost of a run on one
sentence, which is mostly imports, is subtracted from every figure.
"""

import subprocess
import sys
import time
from contextlib import suppress
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import click
import psutil

import aspectual
from aspectual.candidates.manifests import read_manifest
from aspectual.corpus.options import ReadOptions
from loadtest.corpora import get_size_in_megabytes, write_repeated_corpus
from loadtest.feed_server import run_feed_server

_POLL_INTERVAL_SECONDS = 0.05
_MIN_REPORTED_CPU_SECONDS = 0.1
_EXISTING_PATH = click.Path(exists=True, path_type=Path)


class Measurement(NamedTuple):
    """The times of one run, in seconds, and the size of its output."""

    wall_seconds: float
    writer_cpu_seconds: float
    worker_cpu_seconds: list[float]
    """For each descendant in order of start: the reader, scanners, builders and converters."""
    candidate_count: int
    output_megabytes: float


@click.command()
@click.argument("sample", type=_EXISTING_PATH)
@click.option(
    "--candidates",
    type=_EXISTING_PATH,
    help="Replay this extraction of SAMPLE, instead of making one with a local server.",
)
@click.option("--megabytes", default=2000, help="Repeat the sample to this size.")
@click.option("--rounds", default=1, help="Report the fastest of this many runs.")
@click.option("--format", "formats", multiple=True, default=["jsonl", "parquet"])
@click.option("--context", "contexts", multiple=True, default=[ReadOptions().context], type=int)
def main(
    sample: Path,
    candidates: Path | None,
    megabytes: int,
    rounds: int,
    formats: tuple[str, ...],
    contexts: tuple[int, ...],
) -> None:
    """Time the command on SAMPLE, repeated, for each output format and context size."""
    with TemporaryDirectory() as temp_name:
        directory = Path(temp_name)
        candidates = candidates or aspectual.extract(sample, directory / "recorded.jsonl").output
        corpus = write_repeated_corpus(sample, directory, megabytes)
        (one_sentence := directory / "one.txt").write_text("I began a book.")
        with run_feed_server(candidates) as address:
            for output_format, context in product(formats, contexts):
                output = directory / f"out.{output_format}"
                options = [f"--server={address}", f"--context={context}"]
                startup = measure_extract(one_sentence, output, options)
                fastest = min(measure_extract(corpus, output, options) for _ in range(rounds))
                click.echo(f"{output_format}, context {context}:")
                print_rates(fastest, startup, get_size_in_megabytes(corpus))


def measure_extract(corpus: Path, output: Path, options: list[str]) -> Measurement:
    """Run `aspectual extract`, sampling each process's CPU time until it exits."""
    command = [sys.executable, "-m", "aspectual", "extract", corpus, "-o", output, *options]
    cpu_seconds: dict[int, float] = {}
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        writer = psutil.Process(process.pid)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                for member in (writer, *writer.children(recursive=True)):
                    cpu_seconds[member.pid] = sum(member.cpu_times()[:2])
            time.sleep(_POLL_INTERVAL_SECONDS)
    wall_seconds = time.perf_counter() - start
    if not (manifest := read_manifest(output)) or not manifest.output:
        raise click.ClickException(f"extract exited with status {process.returncode}")
    for path in output.parent.glob(f"{output.name}*"):
        path.unlink()
    return Measurement(
        wall_seconds,
        cpu_seconds.pop(writer.pid),
        list(cpu_seconds.values()),
        manifest.output.candidates,
        manifest.output.bytes / 1e6,
    )


def print_rates(run: Measurement, startup: Measurement, megabytes: float) -> None:
    """Print the rates of a `run` on `megabytes` of text, less the cost of `startup`."""
    count, wall_seconds = run.candidate_count, run.wall_seconds - startup.wall_seconds
    click.echo(
        f"  {megabytes:,.0f} MB to {count:,} candidates ({run.output_megabytes:,.0f} MB):"
        f" {megabytes / wall_seconds:,.0f} MB/s, {count / wall_seconds:,.0f} candidates/s"
    )
    writer_seconds = run.writer_cpu_seconds - startup.writer_cpu_seconds
    processes = [("writing process", writer_seconds)]
    processes += [("worker process", seconds) for seconds in run.worker_cpu_seconds]
    for name, seconds in processes:
        if seconds > _MIN_REPORTED_CPU_SECONDS:
            click.echo(
                f"  {name}: {seconds:.1f} CPU s; per CPU second,"
                f" {count / seconds:,.0f} candidates and {megabytes / seconds:,.0f} MB"
            )


if __name__ == "__main__":
    main()
