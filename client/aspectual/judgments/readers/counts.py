"""Tables with a row for each item, and the number of raters who gave each label."""

import re
from collections import defaultdict
from typing import Literal

import numpy as np
import pyarrow as pa

from aspectual.errors import InputError
from aspectual.formatting import format_names
from aspectual.judgments import arrays, columns
from aspectual.judgments.arrays import Column, Integers
from aspectual.judgments.options import AmbiguousError, Choice, Layout
from aspectual.judgments.protocols import normalize_label
from aspectual.judgments.readers.lists import build_item_ids, parse_lists
from aspectual.judgments.readers.raw import RawJudgments, check_judgment_count, find_grouping
from aspectual.judgments.records import Records
from aspectual.judgments.table import ReadAs

_PREFIX = re.compile(r".*count[^.]*\.|(?:n|num|counts?|votes)[_. ]", re.I)
_COUNT = re.compile(r"[0-9]{1,9}")
_MIN_ROWS_FOR_PATTERN = 5


def find_prefixed_counts(records: Records, names: list[str]) -> list[str]:
    """Return the columns that share a prefix, such as `n_yes` and `n_no`, and hold counts.

    Raises `AmbiguousError` if there are several such groups.
    """
    by_prefix = defaultdict(list)
    for name in names:
        if (prefix := _PREFIX.match(name)) and _holds_counts(records, name):
            by_prefix[prefix[0].casefold()].append(name)
    groups = [group for group in by_prefix.values() if len(group) > 1]
    if len(groups) > 1:
        choices = (
            Choice(
                f"only {format_names(group)}",
                {"ignore": [name for other in groups if other != group for name in other]},
            )
            for group in groups
        )
        raise AmbiguousError("it has several sets of counts", choices)
    return next(iter(groups), [])


def detect_counts(records: Records, names: list[str]) -> Literal["certain", "possible"] | None:
    """Return whether the integer columns among `names` count labels, and are not ratings.

    Counts have a constant sum, or are negatively correlated. Ratings are positively correlated.
    """
    names = [name for name in names if _holds_counts(records, name)]
    if len(names) < 2 or len(records) < _MIN_ROWS_FOR_PATTERN:
        return None
    counts = _parse_matrix(records, names)
    summary_indices = _find_summary_columns(counts)
    counts = np.delete(counts, summary_indices, axis=1)
    sums = counts.sum(axis=1)
    if sums[0] > 1 and np.ptp(sums) == 0 and np.ptp(counts, axis=0).any():
        return "certain"
    if counts.max() < 2:
        return None
    is_negatively_correlated = sums.var() < counts.var(axis=0).sum()
    if summary_indices and not counts.min(axis=0).any():
        return "certain" if is_negatively_correlated else "possible"
    return "possible" if is_negatively_correlated else None


def read_counts(records: Records, names: list[str], layout: Layout) -> RawJudgments:
    """Return a judgment for each vote in the columns `names`, or in the lists of `layout.label`."""
    excluded: list[str] = []
    if layout.label:
        names = [records.resolve_name(layout.label)]
        lists = parse_lists(records, names[0])
        if len(set(lists.value_lengths().to_pylist())) > 1:
            raise InputError(f"the lists in {names[0]!r} differ in length; count every label")
        counts = _parse_counts(lists.flatten(), names[0]).reshape(len(records), -1)
        labels = [f"label {number}" for number in range(1, counts.shape[1] + 1)]
    else:
        names, excluded = _separate_summaries(records, names)
        counts = _parse_matrix(records, names)
        labels = [
            name[prefix.end() :] if (prefix := _PREFIX.match(name)) else name for name in names
        ]
    check_judgment_count(int(counts.sum()))
    record_indices, label_indices = np.divmod(
        np.arange(counts.size).repeat(counts.ravel()), len(labels)
    )
    item_source, item_ids = build_item_ids(records.drop_columns(names), layout)
    raw = RawJudgments(
        records=records,
        record_indices=record_indices,
        item=item_ids.take(record_indices),
        rater=pa.nulls(len(record_indices), pa.string()),
        answers={"label": arrays.build_text_column(labels).take(label_indices)},
        read_as=ReadAs(
            "counts of labels", item_source, "not known", f"counted in {format_names(names)}"
        ),
        grouping=find_grouping(records, layout),
    )
    if excluded:
        return raw.add_notes(f"Excluded {format_names(excluded)}, which count no label.")
    return raw


def _separate_summaries(records: Records, names: list[str]) -> tuple[list[str], list[str]]:
    """Return the columns that count a label, and those that hold a total or a majority label."""
    totals = columns.find_columns(names, "total")
    summaries = [
        name for name in names if columns.has_role(name, "total", "label", "generic_label")
    ]
    counted = [name for name in names if name not in summaries]
    if not counted:
        raise InputError(f"none of {format_names(records.names)} counts a label; check the file")
    counts = _parse_matrix(records, counted)
    if totals and (counts.sum(axis=1) == _parse_matrix(records, totals[:1])[:, 0]).all():
        return counted, summaries
    if len(counts) >= _MIN_ROWS_FOR_PATTERN:
        numeric = [name for name in names if _holds_counts(records, name)]
        if indices := _find_summary_columns(_parse_matrix(records, numeric)):
            counted = [name for index, name in enumerate(numeric) if index not in indices]
            return counted, [name for name in names if name not in counted]
    if totals:
        raise InputError(
            f"{format_names(counted)} do not sum to {totals[0]!r}; drop the columns that count no"
            " label with `ignore=`"
        )
    return counted, summaries


def _find_summary_columns(counts: Integers) -> list[int]:
    """Return the index of a column that sums the others, and of the one that it omits, if any."""
    column_count = counts.shape[1]
    is_maximum = (counts == counts.max(axis=1, keepdims=True)).all(axis=0)
    for total_index in np.flatnonzero(is_maximum).tolist():
        residual = counts.sum(axis=1) - 2 * counts[:, total_index]
        if column_count > 2 and not residual.any():
            return [total_index]
        omitted = np.flatnonzero((counts == residual[:, None]).all(axis=0)).tolist()
        if column_count > 3 and len(omitted) == 1 and omitted[0] != total_index:
            return [total_index, omitted[0]]
    return []


def _holds_counts(records: Records, name: str) -> bool:
    return all(_COUNT.fullmatch(normalize_label(value)) for value in records.list_values(name))


def _parse_matrix(records: Records, names: list[str]) -> Integers:
    return np.stack([_parse_counts(records[name], name) for name in names], axis=1)


def _parse_counts(column: Column, name: str) -> Integers:
    cells = arrays.map_values(column, normalize_label).fill_null("0")
    if invalid := [value for value in arrays.list_values(cells) if not _COUNT.fullmatch(value)]:
        raise InputError(
            f"{name!r} holds {invalid[0]!r}, which is not a count; correct it, or drop the column"
            " with `ignore=`"
        )
    return np.asarray(cells.cast(pa.int64()), np.intp)
