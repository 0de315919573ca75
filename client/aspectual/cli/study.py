"""`aspectual study`."""

from pathlib import Path
from typing import Any

import click

from aspectual import studies
from aspectual.cli.common import bind_options, escape_control_characters, format_message
from aspectual.cli.selection import corrections_option, where_option
from aspectual.cli.tables import print_table
from aspectual.studies.options import CreateOptions, ExportOptions, ServeOptions

_PATH = click.Path(path_type=Path)
_directory_argument = click.argument("directory", metavar="DIR", type=_PATH)
_create_option = bind_options(CreateOptions)
_serve_option = bind_options(ServeOptions)
_export_option = bind_options(ExportOptions)


@click.group()
def study() -> None:
    """Have people annotate candidates, or your own stimuli.

    \b
    Examples:
      aspectual study create pilot --from ranked.jsonl --task nli --items 76
      aspectual study create mine --from stimuli.xlsx --task acceptability
      aspectual study preview pilot
      aspectual study serve pilot
      aspectual agree pilot
    """  # noqa: D301


@study.command("create")
@_directory_argument
@click.option(
    "--from",
    "candidates",
    type=_PATH,
    required=True,
    help="A candidate file, or a table of your own stimuli.",
)
@_create_option("--sheet", help="The sheet to read, if the table is a workbook with several.")
@_create_option("--task", help="What raters are asked. Required for a corpus.")
@_create_option("--items", help="The size of the sample. Required for a corpus.")
@_create_option(
    "--use",
    help="The category of the ranked part. Repeat it for equal proportions."
    "  [default: coercion for pairs; otherwise coercion and look-alike]",
)
@where_option
@corrections_option
@_create_option("--seed", help="The seed of the sample and of the assignment to conditions.")
@_create_option("--paper", help="Sample uniformly and allow one test attempt, as the paper did.")
@_create_option("--random-share", help="The proportion of the sample that ignores the ranking.")
@_create_option("--remedy", "remedies", help="Add a condition beside the control. May be repeated.")
@_create_option(
    "--raters",
    help="The number of raters for each item and condition.  [default: 3, or 2 for explicit]",
)
@_create_option(
    "--items-per-rater",
    help="The maximum number of items for one rater.  [default: with a remedy, few enough for a"
    " comparison; otherwise up to 50 from Prolific, and all for others]",
)
@_create_option("--repeat-share", help="The proportion of a rater's items that are shown twice.")
@_create_option(
    "--pay", help="The pay for an answer, in dollars.  [default: 0.08 a pair, 0.04 a sentence]"
)
def create_study(directory: Path, candidates: Path, **options: Any) -> None:
    """Create a study, and print what it needs and costs."""
    click.echo(str(studies.create(directory, candidates, **options)))


@study.command("preview")
@_directory_argument
@_serve_option("--port", default=0, help="The port to listen on. 0 selects a free one.")
def preview_study(directory: Path, port: int) -> None:
    """Try the study as a rater. Nothing is stored."""
    studies.serve(directory, port=port, preview=True, announce=click.echo)


@study.command("serve")
@_directory_argument
@_serve_option("--host", help="The address to listen on.")
@_serve_option("--port", help="The port to listen on. 0 selects a free one.")
@_serve_option("--url", help="The URL that raters see, behind a proxy that adds TLS.")
@_serve_option("--allow-cleartext", help="Serve other machines without TLS.")
@_serve_option("--hold-minutes", help="How long an inactive rater keeps their item and batch.")
@_serve_option(
    "--items-per-rater",
    help="The maximum number of items for one rater.  [default: as the study was created]",
)
def serve_study(directory: Path, **options: Any) -> None:
    """Open the study to raters, and print its links."""
    studies.serve(directory, announce=click.echo, **options)


@study.command("status")
@_directory_argument
def show_status(directory: Path) -> None:
    """Show the study's progress."""
    for table in studies.status(directory):
        print_table(table)


@study.command("withdraw")
@_directory_argument
@click.argument("raters", metavar="[RATER]...", nargs=-1)
@click.option(
    "--submissions",
    type=_PATH,
    help="Prolific's list of submissions. Withdraws the returned and the rejected ones.",
)
@click.option("--yes", is_flag=True, help="Do not ask for confirmation.")
def withdraw_raters(
    directory: Path, raters: tuple[str, ...], submissions: Path | None, yes: bool
) -> None:
    """Permanently erase raters' data, and reopen their items.

    A RATER is a pseudonym, such as rater-007, or the id that they joined with.
    """

    def confirm_erasure(pseudonyms: list[str]) -> bool:
        return yes or click.confirm(f"Erase all data of {', '.join(pseudonyms)}?", abort=True)

    if not raters and not submissions:
        raise click.UsageError("Name a rater, or give --submissions.")
    result = studies.withdraw(directory, raters, submissions=submissions, confirm=confirm_erasure)
    click.echo(str(result))


@study.command("export")
@_directory_argument
@click.option("-o", "--output", type=_PATH, required=True, help="The directory to write into.")
@_export_option(
    "--column",
    "columns",
    metavar="NAME",
    help="Also publish a metadata field, a column of your stimuli, or raters' interpretation."
    " May be repeated.",
)
@_export_option("--force", help="Replace the files of an earlier export.")
def export_study(directory: Path, output: Path, **options: Any) -> None:
    """Write the data set with its card, the judgments, and files for Turkle."""
    studies.export(directory, output, announce=_print_message, **options)


@study.command("import")
@_directory_argument
@click.argument("results", type=_PATH)
def import_results(directory: Path, results: Path) -> None:
    """Add the results from Turkle or Mechanical Turk."""
    click.echo(str(studies.import_results(directory, results)))


def _print_message(message: str) -> None:
    click.echo(escape_control_characters(format_message(message)))
