"""The speed of the client's reading and scanning alone, with no server."""

import json
import multiprocessing
import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import psutil

from aspectual.corpus.discovery import InputFile, find_files
from aspectual.corpus.options import ReadOptions
from aspectual.corpus.scan import MAX_SCANNER_COUNT, ShardEnd, scan_files
from aspectual.corpus.shards import Position
from loadtest.corpora import write_repeated_corpus

FORMS = (
    *("began", "begin", "beginning", "begins", "begun"),
    *("continue", "continued", "continues", "continuing"),
    *("finish", "finished", "finishes", "finishing", "start", "started", "starting", "starts"),
)


@click.command()
@click.argument("samples", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--megabytes", default=200, help="The size to which each sample is repeated.")
@click.option("--rounds", default=2, help="The best of this many runs is reported.")
def main(samples: tuple[Path, ...], megabytes: int, rounds: int) -> None:
    """Print megabytes per CPU second: in one process, and in each stage of the parallel scan.

    The slowest stage bounds the rate on a machine with a core for each process. A JSON Lines
    sample is also measured as plain text.
    """
    print("| Sample | No context | Default | Reader | Scanner | Caller | Bound |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with TemporaryDirectory() as directory:
        tables = [sample for sample in samples if sample.suffix == ".jsonl"]
        for sample in (*samples, *(_write_plain_text(path, Path(directory)) for path in tables)):
            with TemporaryDirectory() as corpus_directory:
                files = find_files(
                    [write_repeated_corpus(sample, Path(corpus_directory), megabytes)]
                )
                rates = [
                    max(_measure_one_process(files, options) for _ in range(rounds))
                    for options in (ReadOptions(context=0), ReadOptions())
                ]
                reader, scanner, caller = _measure_stages(files)
            rates += [reader, scanner, caller, min(reader, MAX_SCANNER_COUNT * scanner, caller)]
            print(f"| {sample.name} | {' | '.join(f'{rate:,.0f}' for rate in rates)} |")


def _measure_one_process(files: Sequence[InputFile], options: ReadOptions) -> float:
    start_seconds = time.process_time()
    deque(scan_files(files, Position(), FORMS, options, scanner_count=0), maxlen=0)
    return sum(file.size or 0 for file in files) / 1e6 / (time.process_time() - start_seconds)


def _measure_stages(files: Sequence[InputFile]) -> list[float]:
    """Return the rates of the reader, a scanner and the caller, without their start-up."""
    total_bytes, done_bytes = sum(file.size or 0 for file in files), 0
    samples: list[tuple[int, tuple[float, float, float]]] = []
    items = scan_files(files, Position(), FORMS, ReadOptions(), scanner_count=2)
    for end in (item for item in items if isinstance(item, ShardEnd)):
        done_bytes += end.stored_bytes
        if len(samples) < 2 and done_bytes >= (0.85 if samples else 0.25) * total_bytes:
            samples.append((done_bytes, _get_cpu_seconds()))
    (first_bytes, first_seconds), (last_bytes, last_seconds) = samples
    return [
        (last_bytes - first_bytes) / 1e6 / (last - first)
        for first, last in zip(first_seconds, last_seconds, strict=True)
    ]


def _get_cpu_seconds() -> tuple[float, float, float]:
    """Return the CPU time so far of the reader, of all scanners and of this process."""
    (reader,) = (psutil.Process(child.pid) for child in multiprocessing.active_children())
    scanner_seconds = sum(sum(scanner.cpu_times()[:2]) for scanner in reader.children())
    return sum(reader.cpu_times()[:2]), scanner_seconds, time.process_time()


def _write_plain_text(json_lines: Path, directory: Path) -> Path:
    path = directory / f"{json_lines.stem}.txt"
    texts = [json.loads(line)["text"] + "\n" for line in json_lines.read_bytes().splitlines()]
    path.write_text("".join(texts), encoding="utf-8")
    return path


if __name__ == "__main__":
    main()
