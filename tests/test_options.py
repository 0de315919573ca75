import subprocess
import sys
from pathlib import Path
from typing import Annotated, Literal

import click
import numpy as np
import pytest
from click.testing import CliRunner
from msgspec import Meta

from aspectual.cli import main
from aspectual.cli.common import bind_options, format_message, pop_options
from aspectual.errors import InputError, InvalidParameterError
from aspectual.options import CommaSeparated, Options
from aspectual.schema.candidate import Task


class ExampleOptions(Options, frozen=True, kw_only=True):
    item_count: Annotated[int, Meta(ge=1, le=1000)] = 10
    share: Annotated[float, Meta(gt=0)] | None = None
    task: Task = Task.NLI
    scale: Literal["nominal", "ordinal"] = "nominal"
    names: CommaSeparated = ()
    where: tuple[str, ...] = ()
    report: Path | None = None
    force: bool = False


option = bind_options(ExampleOptions)


@click.command()
@option("--items", "item_count")
@option("--share")
@option("--task")
@option("--scale")
@option("--names")
@option("--report")
@option("--force")
def example(**values):
    return pop_options(ExampleOptions, values)


def test_options_convert_their_fields():
    options = ExampleOptions(
        item_count=np.int64(3), task="explicit", names=["a, b  c", "a"], where="x=1,2", report="r"
    )
    assert (options.item_count, options.task) == (3, Task.EXPLICIT)
    assert (options.names, options.where, options.report) == (("a", "b c"), ("x=1,2",), Path("r"))


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("item_count", 0, "an integer that is at least 1 and at most 1,000"),
        ("item_count", True, "an integer that is at least 1 and at most 1,000"),
        ("share", float("nan"), "a number that is above 0"),
        ("task", "other", "one of nli, explicit"),
        ("scale", 1, "one of nominal, ordinal"),
        ("names", [1], "a string, or a list of them"),
        ("report", 3, "a path"),
        ("force", "no", "True or False"),
    ],
)
def test_invalid_field_raises_error_that_names_it(name, value, expected):
    with pytest.raises(InvalidParameterError) as raised:
        ExampleOptions(**{name: value})
    assert str(raised.value) == f"{name} is {value!r}; expected {expected}"


def test_from_keywords_overrides_fields_and_rejects_unknown_names():
    options = ExampleOptions.from_keywords(ExampleOptions(force=True), item_count=2)
    assert options == ExampleOptions(force=True, item_count=2)
    with pytest.raises(InputError, match="no option `itmes`"):
        ExampleOptions.from_keywords(itmes=2)


def test_command_takes_defaults_and_types_from_struct():
    assert example.main([], standalone_mode=False) == ExampleOptions()
    arguments = ["--items", "2", "--names", "a,b", "--names", "c", "--force", "--task", "explicit"]
    assert example.main(arguments, standalone_mode=False) == ExampleOptions(
        item_count=2, names="a,b,c", force=True, task=Task.EXPLICIT
    )
    assert "[default: 10]" in CliRunner().invoke(example, ["--help"]).output


def test_format_message_shows_parameters_as_flags():
    error = InvalidParameterError("item_count", 0, 'a count, or `scale="ordinal"`')
    assert format_message(error, example) == "--items is 0; expected a count, or --scale ordinal"
    message = "pass `force=True` or `names=`, not `sheet=` or `task=nli`"
    assert format_message(message, example) == "pass --force or --names, not `sheet=` or `task=nli`"


def test_misspelt_command_gets_a_suggestion():
    assert "Did you mean 'rank'" in CliRunner().invoke(main, ["rnak"]).output


@pytest.mark.parametrize(
    ("module", "unneeded"),
    [("cli", {"grpc", "numpy"}), ("cli.extract", {"duckdb", "scipy", "pyarrow", "ray"})],
)
def test_command_line_imports_only_what_it_needs(module, unneeded):
    program = f"import sys, aspectual.{module}; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert unneeded.isdisjoint(imported)
