"""Arrow columns of strings, and the integer codes by which their rows are grouped."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

type ArrowTable = Any
"""A `pyarrow.Table`, which has no type annotations."""
type Column = Any
"""A `pyarrow` array or chunked array."""
type Integers = NDArray[np.intp]

NULL_CODE = -1
_MAX_KEY = 2**62


def set_columns(table: ArrowTable, columns: Mapping[str, Column]) -> ArrowTable:
    """Return `table` with `columns` added or replaced."""
    return pa.table({**dict(zip(table.column_names, table.columns, strict=True)), **columns})


def build_text_column(cells: Iterable[str | None]) -> Column:
    """Return a column of strings in which the empty string is null."""
    return pa.array([cell or None for cell in cells], pa.string())


def list_values(column: Column) -> list[str]:
    """Return a column's distinct non-null values, sorted."""
    return sorted(pc.unique(column).drop_null().to_pylist())


def map_values(column: Column, transform: Callable[[str], str | None]) -> Column:
    """Apply `transform` once to each distinct non-null value. An empty result becomes null."""
    values = pc.unique(column).drop_null()
    return build_text_column(map(transform, values.to_pylist())).take(pc.index_in(column, values))


def match_values(column: Column, predicate: Callable[[str], object]) -> Column:
    """Return a mask of the cells that are not null and satisfy `predicate`."""
    matches = [value for value in list_values(column) if predicate(value)]
    return pc.is_in(column, build_text_column(matches))


def encode_values(column: Column) -> Integers:
    """Return each cell's index in `list_values(column)`, or `NULL_CODE` for null."""
    values = pc.unique(column).drop_null().sort()
    return np.asarray(pc.index_in(column, values).fill_null(NULL_CODE), np.intp)


def combine_codes(first: Integers, *others: Integers) -> Integers:
    """Return one sparse key for each row, ordered as the tuples of its codes are."""
    keys = first - NULL_CODE
    for codes in others:
        radix = int(codes.max(initial=0)) + 2
        if int(keys.max(initial=0)) * radix > _MAX_KEY:
            keys = np.unique(keys, return_inverse=True)[1]
        keys = keys * radix + (codes - NULL_CODE)
    return keys


def count_combinations(*codes: Integers) -> int:
    """Return the number of distinct rows in some columns of codes. Null counts as a value."""
    keys = np.sort(combine_codes(*codes))
    return int(np.count_nonzero(np.diff(keys))) + 1 if keys.size else 0


def find_distinct_rows(*codes: Integers) -> tuple[Integers, Integers]:
    """Return the first index of each distinct row, and for every row the distinct one it equals."""
    _, first_indices, inverse = np.unique(
        combine_codes(*codes), return_index=True, return_inverse=True
    )
    return first_indices, inverse
