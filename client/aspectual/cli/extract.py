"""`aspectual extract`."""

from collections import Counter
from typing import Any

import click
from rich import filesize
from rich.progress import DownloadColumn, TextColumn, TransferSpeedColumn

from aspectual.cli.common import bind_options, escape_control_characters
from aspectual.cli.jobs import (
    add_job_options,
    exit_if_skipped,
    handle_interrupt,
    pop_credentials,
    print_counts_by_anchor,
)
from aspectual.cli.progress import show_progress
from aspectual.corpus.discovery import STDIN
from aspectual.corpus.options import ReadOptions
from aspectual.formatting import format_count
from aspectual.jobs import extract as job
from aspectual.schema.candidate import Task
from aspectual.schema.manifest import Counts

option, read_option = bind_options(job.ExtractOptions), bind_options(ReadOptions)


@click.command(context_settings={"auto_envvar_prefix": "ASPECTUAL"})
@click.argument("paths", nargs=-1, required=True)
@option(
    "--verbs",
    help='Use these lemmas, or phrases such as "give up", instead of start,begin,continue,finish.',
)
@read_option("--sentence-per-line", help="Read each line as exactly one sentence.")
@read_option("--format", help="Read this format, instead of detecting it from name and content.")
@read_option("--encoding", help="Decode text with this encoding, instead of detecting it.")
@read_option("--text-field", help="Read the text from this field; a.b names a nested one.")
@read_option("--sheet", help="Read this sheet of a workbook that has several.")
@read_option("--keep", help="Copy these fields into each candidate's source.")
@read_option("--allow-missing", help="Accept a --keep field that the first records lack.")
@read_option("--context", help="Store this many sentences from either side of a candidate.")
@option("--model", allow_from_autoenv=False, help="Run this spaCy pipeline in the local server.")
@option("--exact", allow_from_autoenv=False, help="Run the local server at full precision.")
@option("--ray", metavar="ADDRESS", help="Distribute the work over this running Ray cluster.")
@add_job_options
def extract(paths: tuple[str, ...], output: str, **values: Any) -> None:
    """Find candidates in files, directories, globs or URLs, or in - for standard input.

    Fronted, passive, prepositional and conjunct constructions are included, each with its flag.
    If a run stops, the same command resumes it. The exit status is 3 if any input was skipped.

    \b
    Examples:
      aspectual extract books/ -o candidates.jsonl
      aspectual extract 'c4/*.json.gz' --keep url -o c4.parquet --server gpu1,gpu2
    """  # noqa: D301
    credentials = pop_credentials(values)
    columns = (DownloadColumn(), TransferSpeedColumn(), TextColumn("{task.description}"))
    with handle_interrupt(is_resumable=STDIN not in paths), show_progress(*columns) as update_bar:
        result = job.extract(
            paths, output, on_progress=update_bar, credentials=credentials, **values
        )
    _print_input_summary(result.counts)
    click.echo(f"Wrote {format_count(result.counts.candidates, 'candidate')} to {result.output}.")
    print_counts_by_anchor(result.counts.by_anchor, {task: task.value for task in Task})
    exit_if_skipped(result.skips_path, result.counts.skipped)


def _print_input_summary(counts: Counts) -> None:
    assert counts.word_counts is not None
    files = format_count(counts.files, "file")
    if member_count := sum("!/" in path for path in counts.word_counts.by_field.get("path", ())):
        files += f", with {member_count:,} more inside"
    size = f", {filesize.decimal(counts.bytes)}" if counts.bytes else ""
    click.echo(f"Read {files} ({format_count(counts.word_counts.total.words, 'word')}{size}).")
    if counts.characters_by_format:
        formats = _format_proportions(counts.characters_by_format)
        click.echo(f"Read as {escape_control_characters(formats)}.")
    click.echo(f"Parsed {format_count(counts.sentences, 'sentence')} with an anchor form.")


def _format_proportions(sizes: dict[str, int]) -> str:
    """List the names in `sizes`, largest first, with their percentages if there are several."""
    if len(sizes) == 1:
        return next(iter(sizes))
    total = sum(sizes.values())
    entries = []
    for name, size in Counter(sizes).most_common():
        percent = round(100 * size / total)
        percent_text = {0: "under 1", 100: "over 99"}.get(percent, percent)
        entries.append(f"{name} ({percent_text}%)")
    return "; ".join(entries)
