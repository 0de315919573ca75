"""Building an Arrow table of trimmed strings from records."""

from collections.abc import Iterable, Iterator
from itertools import chain
from operator import itemgetter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from aspectual.io.blocks import InvalidRecord
from aspectual.io.records import ROW_NUMBER, Record, RecordBatch, format_cell, iter_valid_records
from aspectual.io.rows import RowBatch
from aspectual.io.streams import ParseError

MAX_CELL_COUNT = 100_000_000

type _Columns = Iterable[tuple[str, list[str]]]


def build_string_table(batches: Iterable[RecordBatch], header: list[str]) -> pa.Table:
    """Return the columns of `header`, then any others in `batches`, then `ROW_NUMBER`.

    Raises `ParseError` for an invalid record, or for more than `MAX_CELL_COUNT` cells.
    """
    names, tables, row_count = dict.fromkeys(header), [], 0
    for table in map(_convert_batch, batches):
        names |= dict.fromkeys(name for name in table.column_names if name != ROW_NUMBER)
        row_count += table.num_rows
        _check_cell_count(row_count * len(names))
        tables.append(table)
    schema = pa.schema({**dict.fromkeys(names, pa.string()), ROW_NUMBER: pa.int64()})
    return pa.concat_tables([schema.empty_table(), *tables], promote_options="default")


def _check_cell_count(cell_count: int) -> None:
    if cell_count > MAX_CELL_COUNT:
        raise ParseError(f"the table has more than {MAX_CELL_COUNT:,} cells; drop unused columns")


def _convert_batch(batch: RecordBatch) -> pa.Table:
    if not isinstance(batch, RowBatch) or InvalidRecord in map(type, batch.rows):
        return _convert_records(list(iter_valid_records(batch)))
    # Transposing rows is faster than building a record for each.
    cells = list(chain.from_iterable(map(itemgetter(1), batch.rows)))
    columns = ((name, cells[index :: len(batch.names)]) for index, name in enumerate(batch.names))
    return _convert_columns([row[0] for row in batch.rows], columns)


def _convert_records(records: list[Record]) -> pa.Table:
    columns = _iter_flat_columns([fields for _, fields in records], "")
    return _convert_columns([number for number, _ in records], columns)


def _iter_flat_columns(
    objects: list[dict[str, Any]], prefix: str
) -> Iterator[tuple[str, list[str]]]:
    """Yield each field's cells as strings, with the fields of an object under dotted names."""
    names = dict.fromkeys(chain.from_iterable(objects))
    _check_cell_count(len(names) * len(objects))
    for name in names:
        cells = [fields.get(name, "") for fields in objects]
        cell_types = set(map(type, cells))
        if dict in cell_types:
            nested = [cell if isinstance(cell, dict) else {} for cell in cells]
            yield from _iter_flat_columns(nested, f"{prefix}{name}.")
            cells = ["" if isinstance(cell, dict) else format_cell(cell) for cell in cells]
            if not any(cells):
                continue
        yield f"{prefix}{name}", cells if cell_types == {str} else list(map(format_cell, cells))


def _convert_columns(row_numbers: list[int], columns: _Columns) -> pa.Table:
    arrays = {}
    for name, cells in columns:
        try:
            trimmed = pc.utf8_trim_whitespace(pa.array(cells, pa.string()))
        except UnicodeEncodeError as error:
            number = row_numbers[cells.index(error.object)]
            raise ParseError("this row cannot be decoded; save it as UTF-8", number) from error
        arrays[name] = pc.if_else(pc.equal(trimmed, ""), pa.scalar(None, pa.string()), trimmed)
    return pa.table({**arrays, ROW_NUMBER: pa.array(row_numbers, pa.int64())})
