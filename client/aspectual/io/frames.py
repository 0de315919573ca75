"""The rows of an in-memory table: a data frame, a dict of lists, or any iterable."""

from collections.abc import AsyncIterable, Iterable, Iterator, Mapping
from typing import Any

from aspectual.errors import InputError

_ROW_BATCH_SIZE = 1_000


def iter_rows(table: Any, expected: str) -> Iterable[Any]:
    """Return the rows of `table`, where iterating over it might yield its columns.

    The rows of a data frame are dicts, with None for a missing value.

    Args:
        table: A pandas, Polars, Arrow or DuckDB table, a dict of lists, or an iterable.
        expected: What the rows should be, for the error message.

    Raises:
        InputError: `table` has no rows.
    """
    if hasattr(table, "iloc") and hasattr(table, "columns"):
        return _iter_pandas_rows(table)
    if hasattr(table, "__arrow_c_stream__") and hasattr(table, "columns"):
        return _iter_arrow_rows(table)
    if isinstance(table, Mapping):
        return _iter_mapping_rows(table)
    if isinstance(table, AsyncIterable) and not isinstance(table, Iterable):
        raise InputError("an asynchronous source needs `connect_async`")
    if not isinstance(table, Iterable):
        raise InputError(f"expected {expected}, but got {type(table).__name__}")
    return table


def _iter_pandas_rows(frame: Any) -> Iterator[dict[str, Any]]:
    """Avoid Arrow, which rejects a column of mixed types."""
    for start in range(0, len(frame), _ROW_BATCH_SIZE):
        batch = frame.iloc[start : start + _ROW_BATCH_SIZE].rename(columns=str).astype(object)
        yield from batch.where(batch.notna(), None).to_dict("records")


def _iter_arrow_rows(table: Any) -> Iterator[dict[str, Any]]:
    import pyarrow as pa

    for batch in pa.RecordBatchReader.from_stream(table):
        for start in range(0, len(batch), _ROW_BATCH_SIZE):
            yield from batch.slice(start, _ROW_BATCH_SIZE).to_pylist()


def _iter_mapping_rows(mapping: Mapping[str, Any]) -> Iterable[Mapping[str, Any]]:
    """Read a dict of lists as columns, and any other mapping as one record."""
    values = list(mapping.values())
    if any(hasattr(value, "features") for value in values):  # A Hugging Face DatasetDict
        raise InputError(f"this data set has splits; pass one of them: {', '.join(mapping)}")
    if not values or not all(map(_is_column, values)):
        return [mapping]
    if len(set(map(len, values))) > 1:
        raise InputError(f"the columns {', '.join(mapping)} differ in length; make them equal")
    return (dict(zip(mapping, row, strict=True)) for row in zip(*values, strict=True))


def _is_column(value: object) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)
