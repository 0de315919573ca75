"""`aspectual stats`."""

import sys
from typing import Any

import click

from aspectual.cli.common import bind_options, escape_control_characters, format_message
from aspectual.cli.selection import corrections_option, where_option
from aspectual.cli.tables import print_table
from aspectual.io.output import write_csv
from aspectual.stats.api import StatsOptions, compute_stats

option = bind_options(StatsOptions)


@click.command()
@click.argument("files", metavar="CANDIDATES...", nargs=-1, required=True)
@where_option
@option("--by", metavar="FIELD", help="Split every table by this field. May be repeated.")
@option(
    "--compare",
    metavar="FIELD=A,B",
    help="Add a table of the differences between two groups, such as genre=news,fiction.",
)
@option(
    "--metadata",
    metavar="TABLE",
    help="Join this table by its column 'path', and use its other columns as fields.",
)
@option("--sheet", help="Read this sheet of the metadata workbook.")
@option(
    "--document",
    metavar="FIELD",
    help="Cluster intervals by this field.  [default: a candidate's corpus file or record]",
)
@option("--csv", "table", help="Print only this table, as CSV.")
@option("--top", help="Limit each list of words to this length.  [default: 10; no limit in CSV]")
@option("--report", help="Write an HTML page with plots and LaTeX to this file.")
@option("--force", help="Replace an existing report.")
@corrections_option
def stats(files: tuple[str, ...], **options: Any) -> None:
    """Count candidates: rates of coercion, classes of object and covert events.

    Several files are shown side by side.

    \b
    Examples:
      aspectual stats candidates.jsonl
      aspectual stats ranked.jsonl --by genre --where flag!=passive --report counts.html
      aspectual stats ranked.jsonl --metadata books.csv --compare genre=news,fiction
      aspectual stats candidates.parquet --csv verbs > verbs.csv
    """  # noqa: D301
    result = compute_stats(files, **options)
    notes = result.notes
    if table_name := options["table"]:
        write_csv(sys.stdout, result.tables[table_name].iter_csv_rows())
        notes = [result.selection, *notes]
    else:
        for table in result.display_tables.values():
            print_table(table)
        if not result.display_tables:
            click.echo("There are no candidates to count.")
    for note in notes:
        click.echo(escape_control_characters(format_message(note)), err=True)
