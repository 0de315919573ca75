"""What the concordance shows: a filter, an order and a first row, all of which are in the URL."""

from dataclasses import dataclass, replace
from typing import Literal, Self
from urllib.parse import parse_qs, urlencode

from aspectual.candidates.database import SAMPLE_ORDER
from aspectual.candidates.filters import LABEL_FIELDS, FilterCondition, parse_conditions
from aspectual.errors import InputError
from aspectual.options import convert_parameter

SortName = Literal[
    "file", "left", "right", "anchor", "object", "coercion", "context_shift", "random"
]

_PUNCTUATION = """' ,;:.!?-—"“”‘''_()'"""
_LEFT_TEXT = f"rtrim(substring(sentence, anchor_start + 1, -30), {_PUNCTUATION})"
SORT_KEYS: dict[SortName, str] = {
    "file": "row_index",
    "left": f"list_reverse(string_split(lower({_LEFT_TEXT}), ' '))",
    "right": f"lower(ltrim(substring(sentence, anchor_end + 1, 30), {_PUNCTUATION}))",
    "anchor": "anchor, nullif(object, '')",
    "object": "nullif(object, '')",
    "coercion": "-file_coercion",
    "context_shift": "-context_shift",
    "random": SAMPLE_ORDER,
}
"""The ascending SQL keys of each order. No correction changes them, so no row moves."""

# A label would reveal the model's answer, and a search selects no row of any table.
_UNSAMPLED_FIELDS = LABEL_FIELDS | {"search", "sentence", "id"}
_MAX_INDEX_DIGITS = 12


@dataclass(frozen=True)
class View:
    """A filter, an order and a page. A changed filter or order starts at the first page."""

    conditions: tuple[FilterCondition, ...] = ()
    sort: SortName = "file"
    first_row: int | None = None
    """The row index at which the page starts. An offset would shift as rows leave the filter."""

    @classmethod
    def parse(cls, query: str) -> Self:
        """Parse a URL's query. `q`, from the search box, is short for `where=search=`."""
        fields = parse_qs(query)
        texts = [text for text in fields.get("where", []) if text.strip()]
        texts += [f"search={words}" for words in fields.get("q", []) if words.strip()]
        return cls(
            tuple(dict.fromkeys(parse_conditions(texts))),
            convert_parameter("sort", fields.get("sort", ["file"])[-1], SortName),
            parse_row_index(fields["from"][-1]) if "from" in fields else None,
        )

    def format_query(self) -> str:
        """Return the query of this view's URL, with its "?"."""
        fields = [("where", str(condition)) for condition in self.conditions]
        if self.sort != "file":
            fields.append(("sort", self.sort))
        if self.first_row is not None:
            fields.append(("from", str(self.first_row)))
        return f"?{urlencode(fields, safe='=!,*')}"

    def list_arguments(self) -> list[str]:
        """Return the command-line options for this view's filter and order."""
        arguments = [word for condition in self.conditions for word in ("--where", str(condition))]
        return arguments if self.sort == "file" else [*arguments, "--sort", self.sort]

    @property
    def search(self) -> FilterCondition | None:
        """The condition that the search box shows."""
        searches = (c for c in self.conditions if (c.field, c.operator) == ("search", "="))
        return next(searches, None)

    def add_condition(self, field: str, operator: str, value: str) -> Self:
        """Return the view with one more condition."""
        conditions = dict.fromkeys([*self.conditions, FilterCondition(field, operator, (value,))])
        return replace(self, conditions=tuple(conditions), first_row=None)

    def remove_condition(self, removed: FilterCondition | None) -> Self:
        """Return the view without a condition."""
        conditions = tuple(condition for condition in self.conditions if condition != removed)
        return replace(self, conditions=conditions, first_row=None)

    def get_sample_view(self) -> Self:
        """Return the view that the random sample is drawn from."""
        return type(self)(tuple(c for c in self.conditions if c.field not in _UNSAMPLED_FIELDS))

    def sort_by(self, sort: SortName) -> Self:
        """Return the view in another order."""
        return replace(self, sort=sort, first_row=None)

    def start_at(self, first_row: int | None) -> Self:
        """Return the page that starts at a row index, or for None the first page."""
        return replace(self, first_row=first_row)


def parse_row_index(text: str) -> int:
    """Return the row index that `text` spells, or raise `InputError`."""
    if not text.isdecimal() or len(text) > _MAX_INDEX_DIGITS:
        raise InputError(f"there is no row {text!r}; load the concordance again")
    return int(text)
