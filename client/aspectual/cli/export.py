"""`aspectual export`."""

from typing import Any

import click

from aspectual.candidates.corrections import format_correction_count
from aspectual.cli.common import bind_options
from aspectual.cli.selection import corrections_option, where_option
from aspectual.formatting import format_count
from aspectual.jobs import export as job

option = bind_options(job.ExportOptions)


@click.command()
@click.argument("paths", metavar="CANDIDATES...", nargs=-1, required=True)
@click.option("-o", "--output", required=True, help="The .jsonl, .parquet or .csv file to write.")
@where_option
@option("--judgments", help="Write this field's corrections instead, as CSV for `aspectual agree`.")
@option("--with-pairs", help="Include generated contrast pairs.")
@option("--force", help="Replace an existing output.")
@corrections_option
def export(paths: tuple[str, ...], output: str, **values: Any) -> None:
    """Write selected candidates, with your corrections, to a new file.

    \b
    Examples:
      aspectual export ranked.jsonl --where use=coercion --where class=text -o texts.csv
      aspectual export ranked.jsonl --judgments use -o judgments.csv
    """  # noqa: D301
    result = job.export(paths, output, **values)
    noun = "judgment" if values["judgments"] else "candidate"
    click.echo(f"Wrote {format_count(result.row_count, noun)} to {result.output}.", err=True)
    if not values["judgments"]:
        click.echo(format_correction_count(result.corrected_count), err=True)
    if result.omitted_pair_count:
        pairs = format_count(result.omitted_pair_count, "generated pair")
        click.echo(f"Left out {pairs}; --with-pairs includes them.", err=True)
