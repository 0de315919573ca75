"""`aspectual rank`."""

from pathlib import Path
from typing import Any

import click
from rich.progress import MofNCompleteColumn

from aspectual.candidates.corrections import format_correction_count
from aspectual.cli.common import bind_options
from aspectual.cli.jobs import (
    add_job_options,
    exit_if_skipped,
    handle_interrupt,
    pop_credentials,
    print_counts_by_anchor,
)
from aspectual.cli.progress import show_progress
from aspectual.cli.selection import corrections_option
from aspectual.formatting import format_count
from aspectual.jobs import rank as job

option = bind_options(job.RankOptions)


@click.command(context_settings={"auto_envvar_prefix": "ASPECTUAL"})
@click.argument("candidates", type=Path)
@option("--contrasts", help="Generate up to this many hypotheses for each natural coercion.")
@option("--sheet", help="Read this sheet of a workbook that has several.")
@corrections_option
@add_job_options
def rank(candidates: Path, output: str, **values: Any) -> None:
    """Distinguish coercion from other uses, and propose its covert events.

    CANDIDATES is a candidate file, or a table of your own sentences. The output has natural
    coercion first. If a run stops, the same command resumes it.

    \b
    Examples:
      aspectual rank candidates.jsonl -o ranked.jsonl
      aspectual rank candidates.jsonl -o pairs.jsonl --contrasts 3
      aspectual rank stimuli.csv -o ranked.csv
    """  # noqa: D301
    credentials = pop_credentials(values)
    with handle_interrupt(), show_progress(MofNCompleteColumn()) as update_bar:
        result = job.rank(
            candidates, output, on_progress=update_bar, credentials=credentials, **values
        )
    _print_summary(result)
    exit_if_skipped(result.skips_path, result.skipped_count)


def _print_summary(result: job.RankResult) -> None:
    click.echo(f"Wrote {format_count(result.candidate_count, 'candidate')} to {result.output}.")
    if result.generated_count:
        pairs = format_count(result.generated_count, "generated pair")
        click.echo(f"That includes {pairs}, which the table leaves out.")
    click.echo(format_correction_count(result.corrected_count))
    columns = {
        "coercion": "coercion",
        job.NATURAL_COERCION: "of which natural",
        "event": "event",
        "other": "other",
    }
    if any(counts[job.UNCLASSIFIED] for counts in result.by_anchor.values()):
        columns[job.UNCLASSIFIED] = job.UNCLASSIFIED
    print_counts_by_anchor(result.by_anchor, columns)
