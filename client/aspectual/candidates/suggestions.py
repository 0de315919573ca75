"""Detection of misspelt values in a filter, with the nearest values that exist."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import msgspec

from aspectual.candidates.filters import WORD_FIELDS, FilterCondition, parse_number
from aspectual.errors import InputError

if TYPE_CHECKING:
    from aspectual.candidates.database import CandidateDatabase

_MAX_CHECKED_VALUES = 20
_MAX_SUGGESTIONS = 3
_MAX_COMPARED_LENGTH = 100  # edit distance takes quadratic time


def check_values(database: "CandidateDatabase", condition: FilterCondition) -> list[str]:
    """Return a hint for each value of `condition` that no candidate has.

    Raises `InputError` instead for an unknown `file`, and for an anchor or a metadata value that
    is nearly a known one. Any noun or number may rightly be absent, so these only get a hint.
    """
    field = condition.field
    if not condition.is_membership_test:
        return []
    if field == "file":
        names = [file.name for file in database.files]
        if unknown_names := set(condition.values) - set(names):
            raise InputError(f"{min(unknown_names)!r} is not open; choose from {', '.join(names)}")
    if not (field in WORD_FIELDS or condition.is_on_source):
        return []
    hints = []
    manifest_values = set(_iter_manifest_values(database, field))
    for value in _find_absent_values(database, field, set(condition.values) - manifest_values):
        nearest_values, is_near_miss = _find_nearest_values(database, field, value, manifest_values)
        hint = f"no candidate has {field} {value!r}"
        if nearest_values:
            hint += f"; the nearest values are {', '.join(map(repr, nearest_values))}"
        is_closed_set = field == "anchor" or condition.is_on_source
        if is_near_miss and is_closed_set and parse_number(value) is None:
            raise InputError(hint)
        if is_near_miss or condition.operator == "=":
            hints.append(f"N{hint[1:]}.")
    return hints


def _iter_manifest_values(database: "CandidateDatabase", field: str) -> Iterator[str]:
    """Yield the values that the corpus was searched with or has, with or without a candidate."""
    for file in database.files:
        if field == "anchor" and file.manifest:
            yield from file.manifest.verbs or ()
        elif field not in WORD_FIELDS and file.manifest and file.manifest.word_counts:
            yield from file.manifest.word_counts.by_field.get(field.removeprefix("source."), ())
    if field in database.joined_fields:
        position = database.joined_fields.index(field)
        yield from (row[position] for (row,) in database.fetch_rows("SELECT value FROM metadata"))


def _find_absent_values(database: "CandidateDatabase", field: str, values: set[str]) -> list[str]:
    if not (values := values - {""}):
        return []
    column = database.get_column(field)
    predicate = FilterCondition(field, "=", tuple(values)).build_predicate(column)
    # The limit ends the scan of a single value at its first row.
    selection = f"{'DISTINCT ' * (len(values) > 1)}{column.text}"
    rows = database.fetch_rows(
        f"SELECT {selection} FROM candidates WHERE {predicate.text} LIMIT {len(values)}",
        *column.parameters,
        *predicate.parameters,
    )
    return sorted(values - {value for (value,) in rows})[:_MAX_CHECKED_VALUES]


def _find_nearest_values(
    database: "CandidateDatabase", field: str, value: str, manifest_values: set[str]
) -> tuple[list[str], bool]:
    """Return the known values nearest to `value`, and whether the first is a plausible typo.

    A path that ends with `value` as its file name is at distance 0.
    """
    column = database.get_column(field)
    rows = database.fetch_rows(
        f"""
        SELECT known, if(
            ends_with(lower(known), '/' || typed), 0,
            damerau_levenshtein(right(lower(known), {_MAX_COMPARED_LENGTH}), typed)
        ) AS distance
        FROM (
            SELECT {column.text} AS known FROM candidates UNION SELECT unnest(?::JSON::VARCHAR[])
        ), (SELECT ? AS typed)
        WHERE known != '' ORDER BY distance, known LIMIT {_MAX_SUGGESTIONS}
        """,
        *column.parameters,
        msgspec.json.encode(manifest_values).decode(),
        value.lower()[-_MAX_COMPARED_LENGTH:],
    )
    max_typo_distance = 1 if len(value) < 6 else 2
    return [known for known, _ in rows], bool(rows) and rows[0][1] <= max_typo_distance
