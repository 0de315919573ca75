"""`aspectual agree`."""

import os
import shlex
import subprocess
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import click
import msgspec
from click.core import ParameterSource

from aspectual.agreement import api
from aspectual.agreement.analysis import Analysis
from aspectual.agreement.api import AgreeOptions, PlanOptions
from aspectual.agreement.report import tables
from aspectual.cli.common import (
    bind_options,
    escape_control_characters,
    format_message,
    pop_options,
)
from aspectual.cli.tables import print_table
from aspectual.errors import InputError
from aspectual.judgments.options import AmbiguousError, join_names, split_names

_MAX_RESULT_ROWS = 50
_MAX_DETAIL_ROWS = 6
_CUMULATIVE_OPTIONS = ("where", "ignore", "missing", "not_missing")

option, plan_option = bind_options(AgreeOptions), bind_options(PlanOptions)


def _list_option[F: Callable[..., Any]](flag: str, help: str) -> Callable[[F], F]:
    """Return an option whose one value is a comma-separated list."""
    return click.option(
        flag, metavar="A,B,...", default="", help=help, callback=lambda *args: split_names(args[2])
    )


@click.command()
@click.argument("sources", metavar="[FILES|STUDY]...", nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="Print all results as JSON.")
@option("--report", help="Write a self-contained HTML page to this path.")
@option("--majority", help="Write each item's label counts and majority to this CSV file.")
@option("--crowd-kit", help="Write task, worker and label to this CSV file.")
@option("--force", help="Replace existing outputs.")
@option("--by", metavar="COLUMN", help="Break agreement down by this column. Repeatable.")
@option("--compare", "condition", metavar="COLUMN", help="Compare the conditions in this column.")
@option(
    "--baseline",
    metavar="NAME",
    help="Compare the other conditions with this one.  [default: control, or the first]",
)
@option("--scale", help="Set the labels' level of measurement. Numeric labels require it.")
@_list_option("--order", "List the labels of a scale, from lowest to highest.")
@option(
    "--shape",
    help="Read each row as a judgment (long), an item (wide), a rater (survey), or counts.",
)
@option("--item", metavar="COLUMN", help="Identify items by this column. Repeat it for several.")
@option("--rater", metavar="COLUMN", help="Identify raters by this column.")
@option("--label", metavar="COLUMN", help="Read labels, or lists of labels, from this column.")
@_list_option("--raters", "List the raters' columns in a wide table.")
@_list_option("--items", "List the items' columns in a survey.")
@option(
    "--cluster",
    metavar="COLUMN",
    help="Resample items together if they share this column's value.  [default: their premise]",
)
@option(
    "--where",
    metavar="FILTER",
    help="Read only rows that pass COLUMN=A,B or COLUMN!=A,B. Repeatable.",
)
@option("--ignore", metavar="COLUMN", help="Drop this column. Repeatable.")
@option("--missing", metavar="LABEL", help="Read this label as no answer. Repeatable.")
@option("--not-missing", metavar="LABEL", help="Read this marker, such as NA, as a label.")
@option("--repeats", help="Read a rater's second answer to an item as a planned repeat.")
@option("--sheet", metavar="NAME", help="Read this sheet of a workbook.")
@option("--encoding", metavar="NAME", help="Decode text files with this encoding.")
@option("--seed", help="Seed the bootstrap with this number.")
@option("--resamples", help="Draw this many bootstrap resamples, from 200 to 100,000.")
@plan_option("--plan", "width", metavar="WIDTH", help="Count the items for an interval this wide.")
@plan_option(
    "--plan-gain",
    "gain",
    metavar="GAIN",
    help="Count the items and people needed to detect this gain in kappa.",
)
@plan_option("--plan-task", "task", help="Plan for this task of Elazar et al. (2020).")
@plan_option("--plan-raters", "raters_per_item", help="Plan for this many raters on each item.")
@plan_option("--plan-kappa", "kappa", help="Plan for this kappa.")
def agree(sources: tuple[str, ...], as_json: bool, **values: Any) -> None:
    """Measure agreement between raters, with confidence intervals.

    Pass a study's directory, a corrections database, or files of judgments: tables, lists or
    counts of labels, or exports from Google Forms, Qualtrics, Label Studio, Prodigy, Argilla,
    Toloka, Mechanical Turk or Turkle. Columns with conventional names need no option.

    \b
    Examples:
      aspectual agree pilot --report pilot.html
      aspectual agree judgments.csv --by anchor --report report.html
      aspectual agree ann.csv bo.csv cy.csv --json
      aspectual agree ratings.xlsx --scale ordinal --compare condition
      aspectual agree trials.csv --item list --item number --where phase=test
      aspectual agree --plan 0.1
      aspectual agree --plan-gain 0.15
    """  # noqa: D301
    plan_options = pop_options(PlanOptions, values)
    options = pop_options(AgreeOptions, values)
    if sum([bool(sources), plan_options.width is not None, plan_options.gain is not None]) != 1:
        raise click.UsageError("pass one of: files, a study, --plan WIDTH or --plan-gain GAIN")
    if not sources:
        plan = api.plan_sample_size(plan_options)
        click.echo(_format_json(plan.values) if as_json else plan.summary)
        return
    try:
        analysis = api.agree(sources, options)
    except AmbiguousError as error:
        raise InputError("\n".join(_iter_advice(error))) from error
    analysis = msgspec.structs.replace(analysis, notes=list(map(format_message, analysis.notes)))
    if as_json:
        click.echo(_format_json(analysis))
    else:
        _print_analysis(analysis, show_layout=not os.path.isdir(sources[0]))
    for path in options.outputs:
        click.echo(f"Wrote {path}.", err=True)


def _format_json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value)).decode()


def _print_analysis(analysis: Analysis, *, show_layout: bool) -> None:
    if show_layout:
        click.echo(escape_control_characters(str(analysis.read_as)))
    click.echo(f"{tables.format_overview(analysis)}\n")
    for table in tables.build_result_tables(analysis):
        print_table(table, _MAX_RESULT_ROWS)
    for table in tables.build_detail_tables(analysis):
        print_table(table, _MAX_DETAIL_ROWS)
    for table in tables.build_dependent_tables(analysis):
        print_table(table)
    for note in analysis.notes:
        click.echo(escape_control_characters(f"Note: {note}"))


def _iter_advice(error: AmbiguousError) -> Iterator[str]:
    """Yield the error's message, and a complete command for each of its choices."""
    join_words = subprocess.list2cmdline if os.name == "nt" else shlex.join
    yield error.args[0]
    for meaning, changes in error.choices:
        command = join_words(["aspectual", "agree", *_iter_arguments(changes)])
        yield from map(escape_control_characters, (f"  # {meaning}", f"  {command}"))


def _iter_arguments(changes: Mapping[str, Any]) -> Iterator[str]:
    """Yield the arguments of the running command, with `changes` applied."""
    context = click.get_current_context()
    for parameter in context.command.params:
        name = str(parameter.name)
        is_given = context.get_parameter_source(name) is ParameterSource.COMMANDLINE
        value = changes.get(name, context.params[name] if is_given else ())
        if is_given and name in changes and name in _CUMULATIVE_OPTIONS:
            value = [*context.params[name], *value]
        elements = list(value) if isinstance(value, tuple | list) else [value]
        if elements and parameter.callback:  # a list option
            elements = [join_names(elements)]
        for element in elements:
            if isinstance(parameter, click.Option):
                yield parameter.opts[0]
            if element is not True:
                yield str(element)
