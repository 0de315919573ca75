"""The conditions of `where`, and their SQL predicates. See docs/corpus-study.md.

User input reaches the database only as a bound parameter, never as part of a statement.
"""

import csv
import io
import math
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from aspectual.errors import InputError
from aspectual.schema.candidate import Flag, Task, Use
from aspectual.schema.labels import ObjectClass

MAX_CONDITIONS = 100
MAX_CONDITION_LENGTH = 10_000

LABEL_FIELDS = frozenset(
    {"use", "class", "event", "coercion", "naturalness", "ambiguity", "corrected", "disputed"}
)
"""The fields that a correction can change."""
WORD_FIELDS = ("anchor", "object", "subject", "verb", "event")
"""The fields whose values are lower-case words from an open set."""

_FIELD_CHOICES: dict[str, list[str]] = {
    "task": list(Task),
    "use": list(Use),
    "class": list(ObjectClass),
    "flag": list(Flag),
    "corrected": ["yes", "no"],
    "disputed": ["yes", "no"],
}
_NUMERIC_FIELDS = ("coercion", "naturalness", "ambiguity", "context_shift")
_TEXT_FIELDS = ("file", "id", "sentence", "search")
CANDIDATE_FIELDS = (*WORD_FIELDS, *_FIELD_CHOICES, *_NUMERIC_FIELDS, *_TEXT_FIELDS)
"""The fields of every candidate. Any other name is a field of its `source`."""

_FIELD_ALIASES = {"object_class": "class", "flags": "flag", "events": "event"}
_CONDITION_PATTERN = re.compile(r"\s*([^=!<>~]+?)\s*(!=|!~|<=|>=|==?|~|<|>)\s*(.*?)\s*", re.DOTALL)
_COMPARISON_OPERATORS = ("<", "<=", ">", ">=")
_WORD_CHARACTER = r"[\pL\pM\pN]"
_NON_WORD_CHARACTER = r"[^\pL\pM\pN]"
_QUOTED_QUERY_PATTERN = re.compile(r"""["“„'‘](.+)["”“'’]""", re.DOTALL)


class Sql(NamedTuple):
    """A fragment of a statement, and the values of its `?` placeholders."""

    text: str
    parameters: tuple[Any, ...] = ()


class FilterCondition(NamedTuple):
    """One condition, such as `anchor=begin,start`, which holds if any of its values matches."""

    field: str
    operator: str
    values: tuple[str, ...]

    def __str__(self) -> str:
        if not self.is_membership_test or self.values == ("",):
            return f"{self.field}{self.operator}{self.values[0]}"
        buffer = io.StringIO()
        csv.writer(buffer).writerow(self.values)
        return f"{self.field}{self.operator}{buffer.getvalue()[:-2]}"

    @property
    def is_membership_test(self) -> bool:
        """Whether it tests a field for equality with a list of values."""
        return self.operator in ("=", "!=") and self.field != "search"

    @property
    def is_on_source(self) -> bool:
        """Whether it selects a part of the corpus, by `path` or by a metadata field."""
        return self.field not in CANDIDATE_FIELDS

    def build_predicate(self, column: Sql) -> Sql:
        """Return the condition applied to `column`, which for `flag` is a list of strings."""
        if self.field == "flag":
            predicate = Sql(f"list_has_any({column.text}, ?)", (list(self.values),))
        elif self.field == "search":
            predicate = _build_search(column, self.values[0])
        elif self.operator in ("~", "!~"):
            predicate = Sql(f"regexp_matches({column.text}, ?)", (*column.parameters, *self.values))
        elif self.operator in _COMPARISON_OPERATORS:
            predicate = _build_comparison(column, self.operator, self.values[0])
        elif self.field in _NUMERIC_FIELDS:
            tests = [f"{column.text} IS NOT DISTINCT FROM ?"] * len(self.values)
            predicate = Sql(" OR ".join(tests), tuple(map(parse_number, self.values)))
        else:
            placeholders = ", ".join("?" * len(self.values))
            predicate = Sql(f"{column.text} IN ({placeholders})", column.parameters + self.values)
        if self.operator.startswith("!"):
            return Sql(f"({predicate.text}) IS NOT TRUE", predicate.parameters)
        return predicate


def parse_conditions(texts: Iterable[str]) -> list[FilterCondition]:
    """Parse one condition or several. Raise `InputError` for an invalid one, or too many."""
    texts = [texts] if isinstance(texts, str) else list(texts)
    if len(texts) > MAX_CONDITIONS or any(len(text) > MAX_CONDITION_LENGTH for text in texts):
        raise InputError(
            f"a filter is limited to {MAX_CONDITIONS} conditions of {MAX_CONDITION_LENGTH:,}"
            " characters; shorten this one"
        )
    return [_parse_condition(text) for text in texts]


def normalize_field_name(name: str) -> str:
    """Return a field's canonical name. `source.NAME` stays only where NAME is reserved."""
    reserved_names = (*CANDIDATE_FIELDS, *_FIELD_ALIASES)
    if name.lower() in reserved_names:
        return _FIELD_ALIASES.get(name.lower(), name.lower())
    key = name.removeprefix("source.")
    return f"source.{key}" if key.lower() in reserved_names else key


def join_predicates(predicates: Iterable[Sql]) -> Sql:
    """Return the conjunction of `predicates`."""
    texts = ["true"]
    parameters: list[Any] = []
    for predicate in predicates:
        texts.append(f"({predicate.text})")
        parameters += predicate.parameters
    return Sql(" AND ".join(texts), tuple(parameters))


def parse_number(text: str) -> float | None:
    """Return the finite number that `text` spells, or None."""
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def _parse_condition(text: str) -> FilterCondition:
    match = _CONDITION_PATTERN.fullmatch(text.encode(errors="replace").decode())
    if not match:
        raise InputError(
            f"{text!r} is not a condition; write one like anchor=begin,start or flag!=passive"
            " or coercion>0.5"
        )
    field, operator = normalize_field_name(match[1]), match[2].replace("==", "=")
    if operator not in ("=", "!=") and field in ("flag", "search"):
        raise InputError(f"{text!r}: {field} takes = or !=")
    condition = FilterCondition(field, operator, (match[3],))
    if condition.is_membership_test:
        values = tuple(_normalize_value(field, value) for value in _split_values(match[3], text))
        condition = condition._replace(values=values)
    for value in condition.values:
        is_missing_value = condition.is_membership_test and not value
        if field in _NUMERIC_FIELDS and parse_number(value) is None and not is_missing_value:
            raise InputError(f"{text!r}: {field} is a number from 0 to 1, as in {field}>0.5")
    return condition


def _split_values(value_list: str, text: str) -> list[str]:
    try:
        return next(csv.reader([value_list], skipinitialspace=True, strict=True)) or [""]
    except csv.Error as error:
        raise InputError(f'{text!r}: quote a value as in CSV, like title="Kim, a novel"') from error


def _normalize_value(field: str, value: str) -> str:
    if field in WORD_FIELDS:
        return value.strip().lower()
    if choices := _FIELD_CHOICES.get(field):
        choice = "_".join(value.lower().split())
        if choice and choice not in choices:
            raise InputError(f"{field} is {value!r}; expected one of {', '.join(choices)}")
        return choice
    return value


def _build_comparison(column: Sql, operator: str, value: str) -> Sql:
    """Compare as numbers if `value` is one, and otherwise as text, which suits ISO dates.

    A missing value never passes, although DuckDB orders NaN, and "NA" as text, above any number.
    """
    if (number := parse_number(value)) is not None:
        cast = f"TRY_CAST({column.text} AS DOUBLE)"
        return Sql(f"isfinite({cast}) AND {cast} {operator} ?", (*column.parameters * 2, number))
    first_character = r"^\d" if value[:1].isdigit() else "^."
    return Sql(
        f"regexp_matches({column.text}, '{first_character}') AND {column.text} {operator} ?",
        (*column.parameters * 2, value),
    )


def _build_search(column: Sql, query: str) -> Sql:
    """Match consecutive whole words in any letter case. `*` is any word, or any part of one."""
    if quoted := _QUOTED_QUERY_PATTERN.fullmatch(query):
        query = quoted[1]
    words = []
    for word in query.split():
        parts = [_escape_pattern(part) for part in word.split("*")]
        words.append(f"{_WORD_CHARACTER}+" if word == "*" else f"{_WORD_CHARACTER}*".join(parts))
    phrase = f"{_NON_WORD_CHARACTER}+".join(words)
    pattern = f"(?i)(?:^|{_NON_WORD_CHARACTER}){phrase}(?:$|{_NON_WORD_CHARACTER})" if words else ""
    # RE2 finds a literal five times as fast as the whole pattern, so that is a prefilter. Its
    # case is spelled out, since under (?i) "k" and "s" also match letters beyond ASCII.
    literal = max(re.findall(r"[A-Za-z0-9]+", query), key=len, default="")
    prefilter = "".join(f"[{letter.upper()}{letter.lower()}]" for letter in literal)
    matches = f"regexp_matches({column.text}, ?)"
    return Sql(f"CASE WHEN {matches} THEN {matches} ELSE false END", (prefilter, pattern))


def _escape_pattern(text: str) -> str:
    """Escape `text` for a pattern in which either apostrophe matches both."""
    return re.sub("['’]", "['’]", re.escape(text))
