"""Tables with a row for each item, whose labels or annotations are in a list."""

import ast
import json
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aspectual.errors import InputError
from aspectual.formatting import format_names
from aspectual.io.records import format_cell
from aspectual.judgments import arrays, columns
from aspectual.judgments.arrays import Column
from aspectual.judgments.options import AmbiguousError, Choice, Layout
from aspectual.judgments.readers.raw import RawJudgments, find_grouping, resolve_item_columns
from aspectual.judgments.records import Records
from aspectual.judgments.table import ReadAs

_SNLI_LABELS = "annotator_labels"
_JSON_CONSTANTS = {"true": True, "false": False, "null": None}
_SAMPLE_SIZE = 100
_ANNOTATION_SAMPLE_SIZE = 10_000  # a project's first tasks can be unannotated
_MAX_UNNAMED_LABELS = 20
_MIN_LISTS_FOR_PATTERN = 3


class _JsonConstants(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Constant(_JSON_CONSTANTS[node.id]) if node.id in _JSON_CONSTANTS else node


def parse_literal(cell: str) -> Any:
    """Return the value of JSON, of a Python literal as pandas writes it, or of a mix; else None."""
    try:
        return json.loads(cell)
    except (ValueError, RecursionError):
        pass
    try:
        return ast.literal_eval(_JsonConstants().visit(ast.parse(cell, mode="eval")))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return None


def expand_annotations(records: Records) -> Records:
    """Return a row for each object in a list such as `annotations`, with its fields as columns.

    Records without such a list are returned unchanged.
    """
    for name in columns.find_columns(records.names, "label_list"):
        elements = chain(*_sample_lists(records, name, _ANNOTATION_SAMPLE_SIZE))
        if any(isinstance(element, dict) for element in elements):
            return _expand_column(records, name)
    return records


def find_label_lists(records: Records, layout: Layout) -> list[str]:
    """Return the columns whose lists can hold one label from each of an item's raters.

    A list is one answer instead, a set of selected options, if each row has a rater of its own.
    """
    if layout.label:
        name = records.resolve_name(layout.label)
        names = [name] if _sample_lists(records, name) else []
    elif _SNLI_LABELS in records.names:
        return [_SNLI_LABELS]
    else:
        names = [name for name in records.names if _is_label_list(records, name)]
    if not names:
        return []
    rater = layout.rater or columns.find_column(records.names, "rater")
    has_single_rater = bool(rater and not _sample_lists(records, records.resolve_name(rater)))
    item = _find_item_columns(records, layout)
    has_recurring_item = bool(item) and records.has_duplicates(*item)
    is_set = not any(_has_repeated_element(_sample_lists(records, name)) for name in names)
    if has_single_rater and (has_recurring_item or is_set):
        return []
    # Labels separated by commas are as likely to be selected options where items recur.
    if has_recurring_item and not _is_bracketed(records, names[0]):
        return []
    return names


def read_lists(records: Records, names: list[str], layout: Layout) -> RawJudgments:
    """Return a judgment for each label in the lists of the one column in `names`."""
    samples = {name: _sample_lists(records, name) for name in names}
    if len(names) > 1 or (not layout.label and _are_counts(samples[names[0]])):
        choices = [
            Choice(f"{name!r} counts each label", {"shape": "counts", "label": name})
            for name in names
            if _are_counts(samples[name])
        ]
        choices += [Choice(f"{name!r} has each rater's label", {"label": name}) for name in names]
        raise AmbiguousError(f"the lists in {format_names(names)} are ambiguous", choices)
    [name] = names
    if _are_sets(samples[name]):
        raise InputError(
            f"no list in {name!r} has a label twice, so they are sets of labels and not one label"
            " from each rater; use a column that has every judgment, or counts of them"
        )

    rater_lists = [
        column
        for column in records.names
        if columns.is_rater_list(column) and _sample_lists(records, column)
    ]
    rater = records.resolve_name(layout.rater) if layout.rater else next(iter(rater_lists), None)
    labels, raters = parse_lists(records, name), parse_lists(records, rater)
    lengths = np.asarray(labels.value_lengths())
    if rater and (unequal := np.flatnonzero(lengths != np.asarray(raters.value_lengths()))).size:
        location = records.format_location(int(unequal[0]))
        raise InputError(f"{location} needs as many entries in {rater!r} as in {name!r}")
    record_indices = np.arange(len(records)).repeat(lengths)
    item_source, item_ids = build_item_ids(records, layout)
    rater_source = f"each of {rater!r}" if rater else "not known"
    return RawJudgments(
        records=records,
        record_indices=record_indices,
        item=item_ids.take(record_indices),
        rater=raters.flatten() if rater else pa.nulls(len(record_indices), pa.string()),
        answers={"label": labels.flatten()},
        read_as=ReadAs("lists of labels", item_source, rater_source, f"each of {name!r}"),
        grouping=find_grouping(records, layout, ()),
    )


def parse_lists(records: Records, name: str | None) -> Column:
    """Return a column as Arrow lists of strings. A blank cell is an empty list."""
    first_indices, inverse = arrays.find_distinct_rows(arrays.encode_values(records[name]))
    lists = _iter_lists(records.take(first_indices), name)
    cells = [[format_cell(element).strip() or None for element in row] for row in lists]
    return pa.array(cells, pa.list_(pa.string())).take(inverse)


def build_item_ids(records: Records, layout: Layout) -> tuple[str, Column]:
    """Return a description of the item ids, and a distinct id for each record.

    A missing or reused id would merge items, so it gains the row's location.
    """
    item, locations = _find_item_columns(records, layout), records.format_locations()
    if not item:
        return "each row", locations
    ids = records.join_columns(item)
    codes = arrays.combine_codes(arrays.encode_values(ids))
    is_unique = np.bincount(codes)[codes] == 1
    located = pc.binary_join_element_wise(ids, locations, ", ")
    return format_names(item), pc.coalesce(pc.if_else(is_unique, ids, located), locations)


def _find_item_columns(records: Records, layout: Layout) -> tuple[str, ...]:
    named = columns.find_columns(records.names, "item")
    return resolve_item_columns(records, layout) or tuple(named[:1])


def _expand_column(records: Records, name: str) -> Records:
    lengths: list[int] = []

    def iter_annotations() -> Iterator[dict[str, Any]]:
        for index, annotations in enumerate(_iter_lists(records, name)):
            if not all(isinstance(annotation, dict) for annotation in annotations):
                location = records.format_location(index)
                raise InputError(f"{location} needs a list of objects in {name!r}")
            lengths.append(len(annotations))
            yield from annotations

    fields = Records.from_rows(iter_annotations())
    parents = records.drop_columns([name])
    if not columns.find_column(parents.names, "item"):
        parents = parents.set_columns({"item": parents.format_locations()})
    new_columns = {
        f"{name}.{field}" if field in parents.names else field: fields[field]
        for field in fields.names
    }
    return parents.take(np.arange(len(records)).repeat(lengths)).set_columns(new_columns)


def _is_bracketed(records: Records, name: str | None) -> bool:
    return bool(pc.any(pc.starts_with(records[name].drop_null()[:_SAMPLE_SIZE], "[")).as_py())


def _is_comma_separated(records: Records, name: str | None) -> bool:
    """Return whether a column has a plural name, and cells like "yes,no,yes"."""
    if not name or not (columns.has_role(name, "label_list") or columns.is_rater_list(name)):
        return False
    cells = records[name].drop_null()[:_SAMPLE_SIZE].to_pylist()
    return not _is_bracketed(records, name) and 2 * sum("," in cell for cell in cells) > len(cells)


def _sample_lists(records: Records, name: str, size: int = _SAMPLE_SIZE) -> list[list[Any]]:
    """Return the first lists in a column, or nothing if it holds other values."""
    cells = records[name].drop_null()[:size].to_pylist()
    if _is_comma_separated(records, name):
        return [cell.split(",") for cell in cells]
    lists: list[Any] = [parse_literal(cell) if cell.startswith("[") else None for cell in cells]
    return lists if all(isinstance(value, list) for value in lists) else []


def _iter_lists(records: Records, name: str | None) -> Iterator[list[Any]]:
    is_comma_separated = _is_comma_separated(records, name)
    for index, cell in enumerate(records.list_cells(name)):
        value = (cell.split(",") if is_comma_separated else parse_literal(cell)) if cell else []
        if not isinstance(value, list):
            raise InputError(f"{records.format_location(index)} needs a list in {name!r}")
        yield value


def _is_label_list(records: Records, name: str) -> bool:
    lists = [] if columns.is_rater_list(name) else _sample_lists(records, name)
    elements = list(chain(*lists))
    if len(elements) <= len(lists) or any(isinstance(value, list | dict) for value in elements):
        return False
    if len(set(map(format_cell, elements))) > _MAX_UNNAMED_LABELS or _are_sets(lists):
        return False
    is_named = columns.has_role(name.rpartition(".")[2], "label_list")
    return is_named or _has_repeated_element(lists) or _are_counts(lists)


def _has_repeated_element(lists: list[list[Any]]) -> bool:
    return any(len(set(map(format_cell, elements))) < len(elements) for elements in lists)


def _are_sets(lists: list[list[Any]]) -> bool:
    """Return whether no two raters would ever agree, if these lists were their labels."""
    has_pattern = sum(len(elements) > 1 for elements in lists) >= _MIN_LISTS_FOR_PATTERN
    return has_pattern and not _has_repeated_element(lists) and not _are_counts(lists)


def _are_counts(lists: list[list[Any]]) -> bool:
    if not all(type(value) is int and value >= 0 for value in chain(*lists)):
        return False
    shapes = {(len(counts), sum(counts)) for counts in lists}
    return len(lists) >= _MIN_LISTS_FOR_PATTERN and len(shapes) == 1
