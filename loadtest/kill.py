"""How much of the server's work a killed `extract` loses, and how evenly its progress advances.

python -m loadtest.kill books/ --after 10 --after 20

Each run has its own server, so that no result comes from a cache.
"""

import multiprocessing
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import msgspec
import numpy as np

import aspectual
from aspectual.jobs.checkpoint import Checkpoint
from aspectual.jobs.output import Progress
from tests.support import get_metric, start_server

_POLL_INTERVAL_SECONDS = 0.1


@click.command()
@click.argument("corpus", type=click.Path(exists=True, path_type=Path))
@click.option("--after", "delays", multiple=True, default=[10.0], help="Kill after these seconds.")
def main(corpus: Path, delays: tuple[float, ...]) -> None:
    """Send SIGKILL to a run on CORPUS, and compare its checkpoint with the server's metrics."""
    for delay in delays:
        with TemporaryDirectory() as directory:
            measure_kill(corpus, Path(directory, "out.jsonl"), delay)


def measure_kill(corpus: Path, output: Path, delay: float) -> None:
    """Kill a run `delay` seconds after its first progress report, and print what it lost."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    with start_server() as server:
        process = context.Process(target=_extract, args=(corpus, output, server.address, sender))
        with sender:
            process.start()
        reports = [receiver.recv()]
        with suppress(EOFError):
            while time.monotonic() < reports[0][0] + delay:
                if receiver.poll(_POLL_INTERVAL_SECONDS):
                    reports.append(receiver.recv())
        process.kill()
        parsed_count = get_metric(server, "sentences_parsed_total")
        process.join()
    if output.exists():
        raise click.ClickException(f"the run ended before {delay:g} s; use a larger corpus")
    checkpoint_json = Path(f"{output}.partial", "progress.json").read_bytes()
    saved_count = msgspec.json.decode(checkpoint_json, type=Checkpoint).counts.sentences
    pause, step = np.diff(reports, axis=0).max(axis=0)
    click.echo(
        f"killed after {delay:g} s: {saved_count:,} of {parsed_count:,.0f} parsed sentences saved,"
        f" {delay * (1 - saved_count / parsed_count):.1f} s lost; the progress bar's longest pause"
        f" was {pause:.1f} s, and its largest step {step:.1%}"
    )


def _extract(corpus: Path, output: Path, address: str, sender: Connection) -> None:
    def send_report(progress: Progress) -> None:
        sender.send((time.monotonic(), progress.completed / (progress.total or 1)))

    aspectual.extract(corpus, output, server=address, on_progress=send_report)


if __name__ == "__main__":
    main()
