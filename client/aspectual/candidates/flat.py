"""A candidate as one flat row, for CSV and data frames, and the inverse conversion."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import inspect

from aspectual.io.output import escape_csv_formula
from aspectual.schema.candidate import FIELD_TYPES, Candidate

_SOURCE_PREFIX = "source_"
_SENTENCE_COLUMNS = ("sentence", "premise", "hypothesis")
_NAME_LIST_COLUMNS = ("flags", "corrected_fields")
_R_MISSING_VALUE = "NA"
# "reading 0.62, writing 0.13" in a CSV file, and the repr of a list of dicts in a saved frame.
_EVENT_TEXT = re.compile(r"\s*(?P<verb>[^,]+) (?P<probability>[^\s,]+)")
_EVENT_REPR = re.compile(
    r"""\{(?=[^}]*'verb': (['"])(?P<verb>.*?)\1)[^}]*'probability': (?P<probability>[^,}]+)"""
)
# Each attribute of these fields has its own column, such as `anchor_lemma`.
_NESTED_FIELDS = {
    name: {attribute.name: attribute.type for attribute in type_info.fields}
    for name, type_info in FIELD_TYPES.items()
    if isinstance(type_info, inspect.StructType)
}


def _iter_column_types(source_names: Iterable[str]) -> Iterator[tuple[str, type[inspect.Type]]]:
    for name, type_info in FIELD_TYPES.items():
        if name in _NESTED_FIELDS:
            for attribute, attribute_type in _NESTED_FIELDS[name].items():
                yield f"{name}_{attribute}", type(attribute_type)
        elif name == "source":
            for source_name in source_names:
                is_position = source_name in ("line", "index")
                yield (
                    _SOURCE_PREFIX + source_name,
                    inspect.IntType if is_position else inspect.AnyType,
                )
        elif name != "extra":
            yield name, type(type_info)


COLUMN_TYPES = dict(_iter_column_types(("path", "line", "index")))
"""The type of each column that does not depend on the data."""
_ENUM_COLUMNS = [name for name in COLUMN_TYPES if COLUMN_TYPES[name] is inspect.EnumType]


def list_columns(candidates: Iterable[Candidate]) -> list[str]:
    """Return the flat columns of `candidates`, with the user-defined ones last."""
    source_names: dict[str, Any] = {}
    extra_names: dict[str, Any] = {}
    for candidate in candidates:
        source_names |= candidate.source
        extra_names |= candidate.extra
    columns = dict(_iter_column_types(source_names or ("path", "line")))
    return list(dict.fromkeys([*columns, *map(_get_extra_column, extra_names)]))


def flatten_candidate(candidate: Candidate) -> dict[str, Any]:
    """Return a candidate's cells by column, with `events` as a list of dicts.

    A column for which the candidate has no value may be absent.
    """
    row = msgspec.structs.asdict(candidate)
    for name, attributes in _NESTED_FIELDS.items():
        if (nested := row.pop(name)) is not None:
            for attribute in attributes:
                row[f"{name}_{attribute}"] = getattr(nested, attribute)
    for name, value in row.pop("source").items():
        row[_SOURCE_PREFIX + name] = value
    for name in _ENUM_COLUMNS:
        row[name] = row[name] and str(row[name])
    for name in _NAME_LIST_COLUMNS:
        row[name] = " ".join(row[name])
    if candidate.context:
        # A sentence's white space is collapsed, so a line break can separate sentences.
        row["context_before"] = "\n".join(candidate.context.before)
        row["context_after"] = "\n".join(candidate.context.after)
    row["events"] = msgspec.to_builtins(candidate.events)
    for name, value in row.pop("extra").items():
        row[_get_extra_column(name)] = value
    return row


def format_csv_row(candidate: Candidate, columns: Iterable[str]) -> list[object]:
    """Return the cells of `columns` as scalars."""
    row = flatten_candidate(candidate)
    if candidate.events is not None:
        row["events"] = ", ".join(f"{event.verb} {event.probability}" for event in candidate.events)
    return [
        msgspec.json.encode(cell).decode() if isinstance(cell, list | dict) else cell
        for cell in map(row.get, columns)
    ]


def is_flat_row(record: Mapping[str, Any]) -> bool:
    """Return whether `record` has flat columns, as opposed to a candidate's nested fields."""
    return "anchor" not in record and "anchor_text" in map(_normalize_column, record)


def nest_row(row: Mapping[str, Any]) -> dict[str, Any]:
    """Invert `flatten_candidate`, for cells that a spreadsheet, pandas or R may have retyped."""
    row = {_normalize_column(name): cell for name, cell in row.items()}
    record = {name: _normalize_cell(name, cell) for name, cell in row.items()}
    if _has_literal_apostrophe(row):
        record |= {name: row[name] for name in _SENTENCE_COLUMNS if record.get(name)}
    for name, attributes in _NESTED_FIELDS.items():
        nested = {attribute: record.pop(f"{name}_{attribute}", None) for attribute in attributes}
        is_absent = all(cell in (None, _R_MISSING_VALUE) for cell in nested.values())
        record[name] = None if is_absent else nested
    if context := record["context"]:
        for side, sentences in context.items():
            context[side] = str(sentences).split("\n") if sentences else []
    record["source"] = _pop_source(record)
    for name in _NAME_LIST_COLUMNS:
        record[name] = str(record.get(name) or "").split()
    if record.get("events") is not None:
        record["events"] = _parse_events(record["events"])
    elif record.get("naturalness") is not None:
        record["events"] = []  # it was ranked, and has no events
    return record


def _get_extra_column(name: str) -> str:
    return f"extra_{name}" if name in COLUMN_TYPES else name


@lru_cache(maxsize=1024)
def _normalize_column(name: str) -> str:
    normalized = name.strip().lower().replace(" ", "_")
    return normalized if normalized in COLUMN_TYPES else name


def _normalize_cell(column: str, cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    column_type = COLUMN_TYPES.get(column)
    is_free_text = column_type is None or column.endswith(("_text", "_lemma"))
    if not cell or (cell == _R_MISSING_VALUE and not is_free_text):
        return None
    if column_type is inspect.FloatType:
        return None if cell.strip().lower() == "nan" else cell.strip().replace(",", ".")
    if column_type is inspect.EnumType:
        return cell.strip().lower()
    is_escaped_formula = cell.startswith("'") and escape_csv_formula(cell[1:]) == cell
    return cell[1:] if is_escaped_formula else cell


def _has_literal_apostrophe(row: Mapping[str, Any]) -> bool:
    """Distinguish a sentence that starts with '-- from an escaped formula, by its offsets."""
    sentence = str(row.get("sentence"))
    if not sentence.startswith("'"):
        return False
    start = msgspec.convert(row.get("anchor_start"), int, strict=False)
    return sentence.startswith(str(row["anchor_text"]), start)


def _pop_source(record: dict[str, Any]) -> dict[str, Any]:
    columns = [column for column in record if column.startswith(_SOURCE_PREFIX)]
    cells = {column.removeprefix(_SOURCE_PREFIX): record.pop(column) for column in columns}
    return {name: cell for name, cell in cells.items() if cell is not None}


def _parse_events(cell: Any) -> Any:
    """Return the events in `cell`. An unparsable cell is returned as it is, to fail validation."""
    if not isinstance(cell, str):
        return list(cell) if isinstance(cell, Iterable) else cell
    pattern = _EVENT_REPR if cell.startswith("[") else _EVENT_TEXT
    events = [match.groupdict() for match in pattern.finditer(cell)]
    return events if events or cell == "[]" else cell
