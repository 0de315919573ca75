"""Rows that share an item id and should not: different sentences, or one rater's two answers."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aspectual.judgments import arrays, columns
from aspectual.judgments.arrays import NULL_CODE, Column, Integers
from aspectual.judgments.options import AmbiguousError, Choice, join_names
from aspectual.judgments.records import FILE
from aspectual.judgments.table import UNKNOWN_RATER, Judgments, Round

_MAX_SPLITTING_VALUES = 20
# Differences are systematic, and not typing errors or raters' own words, between these bounds.
_MIN_TEXTS_PER_UNIT = 1.25
_MAX_TEXTS_PER_JUDGMENT = 0.75


class SourceColumns(NamedTuple):
    """The columns of the records that items, raters and answers were read from."""

    item: tuple[str, ...] = ()
    rater: str | None = None
    answers: tuple[str, ...] = ()


def find_retained_rounds(
    judgments: Judgments, sources: SourceColumns, *, has_repeats: bool
) -> Column | None:
    """Resolve a rater's several answers to one item.

    With `has_repeats`, a second answer is a repeat and later ones are dropped. Otherwise exact
    copies are dropped.

    Returns:
        Each row's round, which is null for a dropped row; or None if there are no duplicates.

    Raises:
        AmbiguousError: One id covers different sentences, or a rater's answers conflict.
    """
    rounds = judgments.get_codes("round")
    # Each judgment without a rater id counts as a different person's.
    row_ids = np.where(judgments.get_codes("rater") == UNKNOWN_RATER, np.arange(len(judgments)), 0)
    keys = arrays.combine_codes(judgments.get_rater_keys(), rounds, row_ids)
    has_duplicates = arrays.count_combinations(keys) < len(judgments)
    if sources.item:
        _check_texts(judgments, sources, keys, has_duplicates=has_duplicates)
    if not has_duplicates:
        return None

    order = np.argsort(keys, kind="stable")
    group_starts = np.searchsorted(keys[order], keys)
    occurrences = np.argsort(order) - group_starts
    is_repeat = (occurrences == 1) & (rounds == Round.FIRST) & has_repeats
    if not has_repeats:
        _check_copies(judgments, sources, keys, order[group_starts])
    rounds = np.where(is_repeat, Round.REPEAT, rounds)
    return pa.array(rounds, pa.int8(), mask=(occurrences > 0) & ~is_repeat)


def _check_texts(
    judgments: Judgments, sources: SourceColumns, keys: Integers, *, has_duplicates: bool
) -> None:
    """Reject item ids that each cover several sentences, as numbers that restart do."""
    records = judgments.records
    for name in columns.find_columns(records.names, "text"):
        if name in (*sources.item, *sources.answers):
            continue
        texts = _get_attribute_codes(judgments, name)
        indices = np.flatnonzero(texts != NULL_CODE)
        units = judgments.get_codes("unit")[indices]
        unit_count = arrays.count_combinations(units)
        text_count = arrays.count_combinations(units, texts[indices])
        is_systematic = (
            _MIN_TEXTS_PER_UNIT * unit_count <= text_count <= _MAX_TEXTS_PER_JUDGMENT * len(indices)
        )
        is_suspect = is_systematic or has_duplicates or records.has_several_files
        if text_count == unit_count or not is_suspect:
            continue

        unit_columns = _get_unit_columns(judgments, sources)
        choices = [
            Choice(f"{column!r} is part of the item", {"item": [column, *sources.item]})
            for column in _iter_splitting_columns(judgments, sources, keys)
            if records.determines([column, *unit_columns], name)
            and records.determines([name, *unit_columns], column)
        ]
        if not choices:
            choices.append(Choice("the text is the item", {"item": [name]}))
            if not has_duplicates:
                choices.append(Choice("the ids are right", {"ignore": [name]}))
        distinct_units = units[arrays.find_distinct_rows(units, texts[indices])[0]]
        index = indices[np.argmax(units == np.bincount(distinct_units).argmax())]
        item = judgments.table["item"][index].as_py()
        raise AmbiguousError(f"item {item!r} has a different {name!r} in different rows", choices)


def _check_copies(
    judgments: Judgments, sources: SourceColumns, keys: Integers, first_indices: Integers
) -> None:
    """Reject an answer that differs from the same rater's first one, at `first_indices`."""
    for name in ("label", *judgments.protocol.parts):
        cells = judgments.table[name].fill_null("")
        conflicts = np.flatnonzero(pc.not_equal(cells, cells.take(first_indices)))
        if conflicts.size:
            index = conflicts[0]
            first, second = judgments.table.take([first_indices[index], index]).to_pylist()
            locate = judgments.records.format_location
            raise AmbiguousError(
                f"rater {first['rater']!r} labels item {first['item']!r} twice, as"
                f" {first[name]!r} in {locate(first['record'])} and {second[name]!r} in"
                f" {locate(second['record'])}; remove one, exclude rows with `where=`, or say why"
                " there are two",
                _list_conflict_choices(judgments, sources, keys),
            )


def _list_conflict_choices(
    judgments: Judgments, sources: SourceColumns, keys: Integers
) -> list[Choice]:
    splitting_columns = list(_iter_splitting_columns(judgments, sources, keys))
    labels = judgments.get_codes("label")
    # Rows that share no label with the others are not answers to the same question.
    row_type_columns = [
        name
        for name in splitting_columns
        if arrays.count_combinations(labels)
        == arrays.count_combinations(labels, _get_attribute_codes(judgments, name))
    ]
    filters = [
        Choice(f"only {value!r} rows are answers", {"where": [f"{name}={join_names([value])}"]})
        for name in row_type_columns
        for value, group in judgments.group_by(name)
        if len(arrays.list_values(group.table["label"])) > 1
    ]
    if filters:
        return filters

    choices = [Choice("the second is a planned repeat", {"repeats": True})]
    for name in splitting_columns:
        if name == FILE:
            if judgments.origin.assumed_raters is None:
                choices.append(Choice("each file is a rater", {"rater": FILE}))
        elif judgments.grouping.condition_column is None:
            choices.append(Choice(f"{name!r} holds conditions", {"condition": name}))
        elif sources.item:
            choices.append(Choice(f"{name!r} is part of the item", {"item": [name, *sources.item]}))
    return choices


def _iter_splitting_columns(
    judgments: Judgments, sources: SourceColumns, keys: Integers
) -> Iterator[str]:
    """Yield the columns with few values that, added to `keys`, make every row distinct."""
    reserved = (*_get_unit_columns(judgments, sources), sources.rater, *sources.answers)
    for name in (FILE, *judgments.records.names):
        if name in reserved or columns.has_role(name, "text", "seconds"):
            continue
        codes = _get_attribute_codes(judgments, name)
        has_few_values = codes.min() != NULL_CODE and 0 < codes.max() < _MAX_SPLITTING_VALUES
        if has_few_values and arrays.count_combinations(keys, codes) == len(judgments):
            yield name


def _get_unit_columns(judgments: Judgments, sources: SourceColumns) -> Sequence[str]:
    return list(filter(None, (*sources.item, judgments.grouping.condition_column)))


def _get_attribute_codes(judgments: Judgments, name: str) -> Integers:
    return judgments.records.get_codes(name)[np.asarray(judgments.table["record"], np.intp)]
