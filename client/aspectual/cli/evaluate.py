"""`aspectual evaluate`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import msgspec
from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

from aspectual import evaluation
from aspectual.cli.common import (
    EXISTING_FILE,
    bind_options,
    escape_control_characters,
    format_message,
)
from aspectual.cli.selection import corrections_option, where_option
from aspectual.cli.tables import print_table
from aspectual.evaluation.report import LEGEND, iter_tables
from aspectual.evaluation.runner import ProgressCallback

option = bind_options(evaluation.EvaluateOptions)


@click.command()
@click.argument("source", metavar="CANDIDATES|STIMULI|STUDY")
@option(
    "--model",
    "models",
    metavar="NAME",
    help="Run an NLI classifier or a language model, from the hub or a directory. May be repeated.",
)
@click.option(
    "--predictions",
    type=EXISTING_FILE,
    multiple=True,
    help="Score a file of saved predictions. May be repeated.",
)
@option("--ranker", help="Score the output of `rank` too.  [default: if there is no other model]")
@click.option(
    "--judgments",
    metavar="FILE_OR_STUDY",
    help="Score against raters' answers whose items are candidate ids.",
)
@where_option
@corrections_option
@option("--sheet", metavar="NAME", help="Read this sheet of a workbook of stimuli.")
@option(
    "--preferred",
    metavar="CONDITION",
    help="For pairwise accuracy, prefer the hypotheses that meet this condition, such as"
    " condition=typical.  [default: rows marked 'preferred']",
)
@option(
    "--events",
    metavar="A,B,...",
    help="Let a language model choose between these verbs."
    "  [default: 30 common verbs, and those of the stimuli]",
)
@option("--context", help="Also run each model with the preceding sentences, and compare.")
@option("--ask", help="Ask a chat model the raters' questions, in place of scoring sentences.")
@option("--device", help="Run on this device, such as cpu or cuda:1.  [default: a GPU, if any]")
@option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="predictions",
    show_default=True,
    help="Save each model's predictions in this directory.",
)
@option(
    "--surprisal",
    metavar="FILE.csv",
    help="Write a causal model's surprisal at the object and the next word, one row per item.",
)
@option("--force", help="Replace existing output files.")
@option("--by", metavar="FIELD", help="Break every metric down by this field too. May be repeated.")
@click.option("--breakdowns", is_flag=True, help="Print every metric by verb and by class.")
@click.option("--json", "as_json", is_flag=True, help="Print every result as JSON.")
def evaluate(source: str, *, breakdowns: bool, as_json: bool, **arguments: Any) -> None:
    """Test whether models recover covert events.

    Events, NLI labels and uses are scored against deleted verbs, preferred verbs, raters' answers
    and manual corrections, with intervals and baselines.

    \b
    Examples:
      aspectual evaluate ranked.jsonl
      aspectual evaluate ranked.jsonl --where use=coercion --model openai-community/gpt2 --context
      aspectual evaluate stimuli.csv --model FacebookAI/roberta-base --preferred condition=typical
      aspectual evaluate my-study --model google/flan-t5-base
      aspectual evaluate candidates.jsonl --predictions model.jsonl --judgments my-study
    """  # noqa: D301
    with _show_progress() as on_progress:
        result = evaluation.evaluate(
            source, on_note=_print_note, on_progress=on_progress, **arguments
        )
    if as_json:
        click.echo(msgspec.json.encode(result.figures))
        return
    for table in iter_tables(result, all_breakdowns=breakdowns):
        print_table(table)
    click.echo(LEGEND)


def _print_note(note: str) -> None:
    click.echo(escape_control_characters(format_message(note)), err=True)


@contextmanager
def _show_progress() -> Iterator[ProgressCallback | None]:
    """Yield a callback that shows a progress bar while a model runs, if there is a terminal."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield None
        return
    progress = Progress(console=console, transient=True, redirect_stdout=False)
    task_id = progress.add_task("")

    def update_progress(name: str, completed: int, total: int) -> None:
        if completed == 0:
            progress.reset(task_id, total=total, description=escape(name))
            progress.start()
        progress.update(task_id, completed=completed)
        if completed == total:
            progress.stop()

    try:
        yield update_progress
    finally:
        progress.stop()
