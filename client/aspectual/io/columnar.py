"""Parquet and Arrow."""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from aspectual.io.records import Record, Table, TableOptions, batch_records
from aspectual.io.streams import CHUNK_BYTES, report_corruption

_MAX_ROW_BATCH_SIZE = 256


def read_parquet(file: IO[bytes], options: TableOptions) -> Table:
    """Read Parquet in bounded memory, however large its row groups are."""
    with report_corruption("Parquet file"):
        parquet = pq.ParquetFile(file, buffer_size=CHUNK_BYTES, pre_buffer=False)
        names = parquet.schema_arrow.names

    def iter_slices() -> Iterator[pa.RecordBatch]:
        columns = _select_columns(names, options)
        for batch in parquet.iter_batches(1, columns=columns, use_threads=False):
            yield batch
            # The sizes in the metadata are no guide, since a repeated text may be stored once.
            row_count = CHUNK_BYTES * len(batch) // (batch.get_total_buffer_size() + 1)
            parquet.reader.set_batch_size(min(row_count + 1, 2 * len(batch), _MAX_ROW_BATCH_SIZE))

    return Table("parquet", names, batch_records(_iter_records(iter_slices(), "Parquet file")))


def read_arrow(file: IO[bytes], options: TableOptions) -> Table:
    """Read an Arrow file (Feather), or an Arrow stream as Hugging Face stores a data set."""
    is_file = file.read(6) == b"ARROW1"
    file.seek(0)
    with report_corruption("Arrow file"):
        reader = pa.ipc.open_file(file) if is_file else pa.ipc.open_stream(file)
        names = reader.schema.names

    def iter_slices() -> Iterator[pa.RecordBatch]:
        columns = _select_columns(names, options)
        for batch in map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader:
            for start in range(0, len(batch), _MAX_ROW_BATCH_SIZE):
                yield batch.slice(start, _MAX_ROW_BATCH_SIZE).select(columns)

    return Table("arrow", names, batch_records(_iter_records(iter_slices(), "Arrow file")))


def _select_columns(names: list[str], options: TableOptions) -> list[str]:
    selected = options.select_columns(names) or names
    return [name for name in names if name in selected]


def _iter_records(slices: Iterator[pa.RecordBatch], file_type: str) -> Iterator[Record]:
    row_count, schema = 0, None
    with report_corruption(file_type, lambda: row_count + 1):
        for batch in slices:
            schema = schema or pa.schema(map(_replace_nanosecond_types, batch.schema))
            rows = (batch if batch.schema == schema else batch.cast(schema)).to_pylist()
            yield from enumerate(rows, row_count + 1)
            row_count += len(rows)


def _replace_nanosecond_types(field: pa.Field) -> pa.Field:
    """Return `field` with strings in place of nanoseconds, which Python's types cannot hold."""
    if getattr(field.type, "unit", None) == "ns":
        return field.with_type(pa.string())
    if pa.types.is_struct(field.type):
        return field.with_type(pa.struct(map(_replace_nanosecond_types, field.type)))
    if pa.types.is_list(field.type):
        return field.with_type(pa.list_(_replace_nanosecond_types(field.type.value_field)))
    return field
