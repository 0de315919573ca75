"""The options that describe a file of judgments, and the error that asks for them."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from aspectual.errors import InputError
from aspectual.options import Options

Shape = Literal["long", "wide", "survey", "counts"]


class Layout(Options, frozen=True, kw_only=True):
    """How to read a file, where its column names do not determine that."""

    shape: Shape | None = None
    item: tuple[str, ...] = ()
    """The column of item ids, or several columns that together identify an item."""
    rater: str | None = None
    label: str | None = None
    raters: tuple[str, ...] = ()
    """The raters' columns in a wide table."""
    items: tuple[str, ...] = ()
    """The items' columns in a survey."""
    ignore: tuple[str, ...] = ()
    """Columns to drop."""
    where: tuple[str, ...] = ()
    """Filters that a row must pass, each `COLUMN=A,B` or `COLUMN!=A,B`."""
    condition: str | None = None
    """The column whose values are compared."""
    cluster: str | None = None
    """The column whose value the versions of one sentence share. They are resampled together."""
    by: tuple[str, ...] = ()
    """Columns to break agreement down by, which are therefore neither raters nor items."""
    missing: tuple[str, ...] = ()
    """Labels that mean no answer."""
    not_missing: tuple[str, ...] = ()
    """Labels that are real, although they resemble a marker for no answer."""
    repeats: bool = False
    """Whether a rater's second answer to an item is a planned repeat."""
    sheet: str | None = None
    encoding: str | None = None


class Choice(NamedTuple):
    """One interpretation of the input, and the keyword arguments that select it."""

    meaning: str
    options: Mapping[str, str | bool | Sequence[str]]


class AmbiguousError(InputError):
    """Input that only the user can interpret. `choices` lists what the data allows."""

    def __init__(self, message: str, choices: Iterable[Choice]) -> None:
        self.choices = list(choices)
        super().__init__(message, self.choices)

    def __str__(self) -> str:
        lines = [self.args[0]]
        for meaning, options in self.choices:
            arguments = ", ".join(f"{name}={value!r}" for name, value in options.items())
            lines.append(f"  {meaning}: {arguments}")
        return "\n".join(lines)


def join_names(names: Iterable[str]) -> str:
    """Return `names` separated by commas. A name that contains a comma is quoted."""
    text = io.StringIO()
    csv.writer(text).writerow(names)
    return text.getvalue().removesuffix("\r\n")


def split_names(text: str) -> list[str]:
    """Return the names that `join_names` joined."""
    return [name for row in csv.reader(io.StringIO(text), skipinitialspace=True) for name in row]
