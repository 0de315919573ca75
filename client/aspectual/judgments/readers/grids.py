"""Tables whose columns are raters (wide), items (a survey) or labels (counts)."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aspectual.errors import InputError, InvalidParameterError
from aspectual.formatting import format_count, format_names
from aspectual.judgments import arrays, columns
from aspectual.judgments.arrays import Column, Integers
from aspectual.judgments.options import AmbiguousError, Choice, Layout, Shape
from aspectual.judgments.protocols import normalize_label
from aspectual.judgments.readers import counts
from aspectual.judgments.readers.duplicates import SourceColumns
from aspectual.judgments.readers.raw import (
    RawJudgments,
    check_judgment_count,
    find_grouping,
    resolve_item_columns,
)
from aspectual.judgments.records import Records
from aspectual.judgments.table import ReadAs

_SHAPE_DESCRIPTIONS = {
    "wide": "each row is an item, and each column a rater",
    "survey": "each row is a rater, and each column an item",
    "counts": "each row is an item, and each column counts a label",
}
_TIMESTAMP = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4},?[ T]\d{1,2}[:.]\d\d")
_SCALE_POINTS = {str(point) for point in range(-10, 11)}
_MAX_UNNAMED_RATERS = 10
_MAX_WORD_LABELS = 20
_MAX_NAMES_LISTED = 20


class _ColumnGroups(NamedTuple):
    matching: list[list[str]]
    """Groups of columns that share their labels, the largest first."""
    unmatched: list[str]
    """Columns in which most cells occur in no other column."""


def read_grid(records: Records, shape: Shape | None, layout: Layout) -> RawJudgments:
    """Read a table of the given shape, or else of the one that its names show."""
    last_name = records[records.names[0]][-1].as_py() or ""
    if len(records) > 1 and columns.has_role(last_name, "summary"):
        raw = read_grid(records.take(np.arange(len(records) - 1)), shape, layout)
        return raw.add_notes(f"Excluded the last row, {last_name!r}.")

    available = list_available_columns(records, layout)
    key = _find_key_columns(records, available, layout)
    others = [name for name in available if name not in key]
    names = [name for name in others if not columns.describes_item(name)]
    if shape in (None, "counts") and not layout.label:
        prefixed = counts.find_prefixed_counts(records, names)
        if prefixed:
            return counts.read_counts(records, prefixed, layout)
    match shape or _detect_shape(records, key, names):
        case "survey":
            has_id = key and not (_starts_with_timestamps(records) and key[0] == records.names[0])
            return read_survey(records, key[0] if has_id else None, others, layout)
        case "wide":
            return _read_wide(records, key, names, layout)
    return counts.read_counts(records, names, layout)


def list_available_columns(records: Records, layout: Layout) -> list[str]:
    """Return the non-empty columns to which `layout` assigns no role, keys aside."""
    requested = (layout.condition, layout.cluster, *layout.by, *layout.raters, *layout.items)
    assigned = set(map(records.resolve_name, filter(None, requested)))
    return [name for name in records.names if name not in assigned and records.count_filled(name)]


def read_survey(
    records: Records, rater: str | None, names: list[str], layout: Layout
) -> RawJudgments:
    """Return a judgment for each cell of the items' columns, which are among `names`."""
    if layout.cluster:
        raise InvalidParameterError("cluster", layout.cluster, "none, since items are columns")
    wording = {name: records.descriptions.get(name, name) for name in records.names}
    if layout.items:
        items, excluded = list(dict.fromkeys(map(records.resolve_name, layout.items))), []
    else:
        questions = [
            name
            for name in names
            if not columns.describes_item(wording[name])
            and not columns.describes_rater(wording[name])
        ]
        items = _find_survey_items(records, questions)
        excluded = [name for name in names if name not in items]
    titles = [name if wording[name] == name else f"{name}: {wording[name]}" for name in items]
    record_indices, column_indices, labels = _stack_columns(records, items)
    raw = RawJudgments(
        records=records,
        record_indices=record_indices,
        item=arrays.build_text_column(titles).take(column_indices),
        rater=pc.coalesce(records[rater], records.format_locations()).take(record_indices),
        answers={"label": labels},
        read_as=ReadAs(
            "a survey, with a row for each rater",
            f"each of {format_count(len(items), 'column')}, from {items[0]!r} to {items[-1]!r}",
            repr(rater) if rater else "each row",
            "their cells",
        ),
        grouping=find_grouping(records, layout)._replace(cluster_keys=()),
        sources=SourceColumns((), rater, tuple(items)),
        assumed_raters="rows" if records[rater].take(record_indices).null_count else None,
    )
    if excluded:
        names_listed = format_names(excluded, _MAX_NAMES_LISTED)
        return raw.add_notes(f"Excluded columns that are not items: {names_listed}.")
    return raw


def _read_wide(
    records: Records, item: tuple[str, ...], names: list[str], layout: Layout
) -> RawJudgments:
    requested = list(dict.fromkeys(map(records.resolve_name, layout.raters)))
    raters = requested or _find_rater_columns(records, names)
    record_indices, column_indices, labels = _stack_columns(records, raters)
    item_ids = records.join_columns(item) if item else records.format_locations()
    return RawJudgments(
        records=records,
        record_indices=record_indices,
        item=item_ids.take(record_indices),
        rater=arrays.build_text_column(raters).take(column_indices),
        answers={"label": labels},
        read_as=ReadAs(
            "a wide table",
            format_names(item) or "each row",
            f"each of the columns {format_names(raters)}",
            "their cells",
        ),
        grouping=find_grouping(records, layout, item),
        sources=SourceColumns(item, None, tuple(raters)),
        notes=("Results about raters hold only if each column is one person.",),
        assumed_raters="columns",
    )


def _stack_columns(records: Records, names: list[str]) -> tuple[Integers, Integers, Column]:
    """Return the row index, column index and text of every non-null cell, row by row."""
    check_judgment_count(sum(map(records.count_filled, names)))
    is_filled = np.stack([np.asarray(records[name].is_valid()) for name in names], axis=1)
    row_indices, column_indices = np.nonzero(is_filled)
    chunks = [chunk for name in names for chunk in records[name].chunks]
    cells = pa.chunked_array(chunks, pa.string()).take(column_indices * len(records) + row_indices)
    return row_indices, column_indices, cells


def _starts_with_timestamps(records: Records) -> bool:
    """Return whether the first column holds submission times, as in Google Forms."""
    cells = records[records.names[0]].drop_null()[:20].to_pylist()
    return bool(cells) and all(map(_TIMESTAMP.match, cells))


def _find_key_columns(records: Records, available: list[str], layout: Layout) -> tuple[str, ...]:
    """Return the columns that identify a row, if there are any."""
    if layout.item:
        return resolve_item_columns(records, layout)
    if layout.rater:
        return (records.resolve_name(layout.rater),)
    if named := columns.find_column(available, "rater") or columns.find_column(available, "item"):
        return (named,)
    first = next(iter(available), None)
    if not first or columns.is_numbered_rater(first) or columns.is_question(first):
        return ()
    if _starts_with_timestamps(records):
        return (first,)
    ids = set(records.list_values(first))
    labels = {cell for name in records.names if name != first for cell in records.list_values(name)}
    is_unique = len(ids) == records.count_filled(first)
    return (first,) if is_unique and (len(ids) > len(labels) or labels.isdisjoint(ids)) else ()


def _detect_shape(records: Records, key: tuple[str, ...], names: list[str]) -> Shape:
    """Return what the columns `names` are, or raise `AmbiguousError`."""
    if sum(map(columns.is_numbered_rater, names)) > 1:
        return "wide"
    has_item_key = bool(columns.find_item_columns(key))
    has_rater_key = bool(columns.find_column(key, "rater")) or _starts_with_timestamps(records)
    has_questions = 2 * sum(map(columns.is_question, names)) > len(names)
    if not has_item_key and (has_rater_key or has_questions):
        return "survey"

    evidence = counts.detect_counts(records, names)
    if evidence == "certain":
        return "counts"
    shapes: list[Shape] = ["wide", "counts"] if evidence else ["wide"]
    has_subject_key = any(columns.normalize_name(name).startswith("subj") for name in key)
    is_very_wide = len(names) > min(len(records), _MAX_UNNAMED_RATERS)
    may_be_survey = not has_item_key and (has_subject_key or is_very_wide)
    if may_be_survey and _group_columns(records, names).matching:
        shapes.append("survey")
    if len(shapes) > 1:
        choices = (Choice(_SHAPE_DESCRIPTIONS[shape], {"shape": shape}) for shape in shapes)
        raise AmbiguousError("the table's shape is ambiguous", choices)
    return "wide"


def _find_rater_columns(records: Records, names: list[str]) -> list[str]:
    names = [name for name in names if not columns.has_role(name, "summary")]
    matching, unmatched = _group_columns(records, names)
    numbered = list(filter(columns.is_numbered_rater, names))
    # Beside `rater1` and `rater2`, a column that shares no label with them describes the item.
    is_mixed = any(0 < len(set(group) & set(numbered)) < len(group) for group in matching)
    if len(numbered) > 1 and not is_mixed:
        return numbered
    if not matching:
        raise InputError(
            f"cannot determine the layout of {format_names(records.names)}; name the columns with"
            " `item=`, `rater=` and `label=`, or with `raters=` if each rater has a column"
        )
    if len(matching) > 1 or unmatched or len(numbered) > 1:
        groups = [numbered, *matching] if len(numbered) > 1 else matching
        choices = (Choice(f"only {format_names(group)}", {"raters": group}) for group in groups)
        raise AmbiguousError("not all columns are clearly raters; list them in `raters=`", choices)
    labels = {normalize_label(cell) for name in names for cell in records.list_values(name)}
    if all(normalize_label(name) in labels for name in names):
        raise InputError("its first row holds labels; add a header that names the columns")
    return names


def _find_survey_items(records: Records, questions: list[str]) -> list[str]:
    """Return the questions that share their labels. The others ask about something else."""
    matching, _ = _group_columns(records, questions)
    if not matching:
        raise InputError(
            f"no two of {format_names(questions)} share their labels; list the items in `items=`"
        )
    if len(matching) > 1:
        choices = (Choice(f"those like {group[0]!r}", {"items": group}) for group in matching)
        raise AmbiguousError("its questions have different sets of labels", choices)
    return matching[0]


def _group_columns(records: Records, names: list[str]) -> _ColumnGroups:
    """Group the columns that share their labels, and so answer the same question."""
    label_counts = {name: _count_labels(records[name]) for name in names}
    column_counts = Counter(label for counter in label_counts.values() for label in counter)
    groups: list[tuple[set[str], set[str]]] = []  # the labels and the columns of each
    for name, counter in label_counts.items():
        labels, members = {label for label in counter if column_counts[label] > 1}, {name}
        holds_ids = len(counter) > max(_MAX_WORD_LABELS, 0.9 * counter.total())
        if holds_ids or 2 * sum(counter[label] for label in labels) < counter.total():
            continue
        for group in [group for group in groups if group[0] & labels]:
            groups.remove(group)
            labels, members = labels | group[0], members | group[1]
        groups.append((labels, members))
    matching = [sorted(members, key=names.index) for _, members in groups if len(members) > 1]
    unmatched = [name for name in names if not any(name in group for group in matching)]
    return _ColumnGroups(sorted(matching, key=len, reverse=True), unmatched)


def _count_labels(column: Column) -> Counter[str]:
    """Count a column's labels. Scale points count as one, since raters need not share any."""
    counter = Counter[str]()
    for entry in pc.value_counts(column.drop_null()).to_pylist():
        label = normalize_label(entry["values"])
        counter["0" if label in _SCALE_POINTS else label] += entry["counts"]
    return counter
