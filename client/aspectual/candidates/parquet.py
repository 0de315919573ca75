"""Converting candidates from JSON Lines to Parquet."""

from concurrent.futures import Executor, ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq

from aspectual.schema.arrow import CANDIDATE_SCHEMA
from aspectual.system import WorkerPool, count_usable_cpus, map_ordered

_BLOCK_BYTES = 8 * 2**20
"""The JSON that becomes one row group."""
_MAX_WORKERS = 8
_CATEGORICAL_COLUMNS = ["task", "anchor.lemma", "source.path", "use", "object_class"]
_ENCODER = msgspec.json.Encoder()
_JSON_PARSE_OPTIONS = pyarrow.json.ParseOptions(
    explicit_schema=CANDIDATE_SCHEMA.remove(CANDIDATE_SCHEMA.get_field_index("source")),
    unexpected_field_behavior="ignore",
)
# It decodes `source` alone, and rejects a record with a user-defined column.
_SOURCE_DECODER: msgspec.json.Decoder[Any] = msgspec.json.Decoder(
    msgspec.defstruct(
        "SourceRecord",
        [(name, Any if name == "source" else msgspec.Raw, None) for name in CANDIDATE_SCHEMA.names],
        forbid_unknown_fields=True,
        gc=False,
    )
)
_RECORD_DECODER = msgspec.json.Decoder(dict[str, Any])


def convert_to_parquet(lines_path: Path, target: Path, *, use_processes: bool = False) -> None:
    """Write the candidates that `encode_candidates` stored in `lines_path` to `target`."""
    worker_count = min(count_usable_cpus(), _MAX_WORKERS)
    workers: Executor = (WorkerPool if use_processes else ThreadPoolExecutor)(worker_count)
    with workers:

        def write_blocks(extra_types: dict[str, pa.DataType]) -> None:
            schema = pa.schema([*CANDIDATE_SCHEMA, *extra_types.items()])
            blocks = map_ordered(
                lambda bounds: workers.submit(_convert_block, lines_path, extra_types, bounds),
                _list_block_ranges(lines_path),
                max_pending=2 * worker_count,
            )
            # Dictionaries and statistics are slow to compute for sentences, and of no use.
            with pq.ParquetWriter(
                target,
                schema,
                compression="zstd",
                use_dictionary=_CATEGORICAL_COLUMNS,
                write_statistics=_CATEGORICAL_COLUMNS,
            ) as writer:
                for columns in blocks:
                    writer.write_table(pa.table(columns, schema=schema))

        try:
            write_blocks({})
        except msgspec.ValidationError:  # user-defined columns, whose types take another pass
            write_blocks(_infer_extra_types(lines_path))


def _list_block_ranges(lines_path: Path) -> list[range]:
    """Partition a file's bytes into blocks of whole lines."""
    offsets, size = [0], lines_path.stat().st_size
    with lines_path.open("rb") as file:
        while offsets[-1] < size:
            file.seek(offsets[-1] + _BLOCK_BYTES)
            file.readline()
            offsets.append(min(file.tell(), size))
    return [range(start, end) for start, end in pairwise(offsets)]


def _read_block(lines_path: Path, byte_range: range) -> bytes:
    with lines_path.open("rb") as file:
        file.seek(byte_range.start)
        return file.read(len(byte_range))


def _convert_block(
    lines_path: Path, extra_types: dict[str, pa.DataType], byte_range: range
) -> dict[str, Any]:
    """Return the columns of a block of JSON Lines, by name."""
    block = _read_block(lines_path, byte_range)
    columns: dict[str, Any] = {}
    if extra_types:
        records = _RECORD_DECODER.decode_lines(block)
        sources = [record["source"] for record in records]
        for name, column_type in extra_types.items():
            columns[name] = _build_extra_column(
                [record.get(name) for record in records], column_type
            )
    else:
        sources = [record.source for record in _SOURCE_DECODER.decode_lines(block)]
    columns["source"] = _build_source_column(sources)
    read_options = pyarrow.json.ReadOptions(use_threads=False, block_size=len(block))
    table = pyarrow.json.read_json(pa.BufferReader(block), read_options, _JSON_PARSE_OPTIONS)
    columns |= zip(table.column_names, table.columns, strict=True)
    columns["generated"] = columns["generated"].fill_null(False)
    return columns


def _build_source_column(sources: list[dict[str, Any]]) -> pa.Array:
    rows = [
        (
            source.pop("path", None),
            source.pop("line", None),
            _ENCODER.encode(source) if source else None,
        )
        for source in sources
    ]
    return pa.array(rows, CANDIDATE_SCHEMA.field("source").type)


def _build_extra_column(values: list[Any], column_type: pa.DataType) -> pa.Array:
    if column_type == pa.string():
        values = [
            value if isinstance(value, str | None) else _ENCODER.encode(value) for value in values
        ]
    return pa.array(values, column_type)


def _infer_extra_types(lines_path: Path) -> dict[str, pa.DataType]:
    """Return a type for each user-defined column. Values with no common type become JSON text."""
    types: dict[str, pa.DataType] = {}
    for byte_range in _list_block_ranges(lines_path):
        records = _RECORD_DECODER.decode_lines(_read_block(lines_path, byte_range))
        for name in dict.fromkeys(name for record in records for name in record):
            if name not in CANDIDATE_SCHEMA.names:
                values = [record.get(name) for record in records]
                types[name] = _widen_type(types.get(name, pa.null()), values)
    return types


def _widen_type(column_type: pa.DataType, values: list[Any]) -> pa.DataType:
    """Return the type that holds both `column_type` and `values`."""
    if any(map(_contains_object, values)):
        return pa.string()  # their keys may differ, and Parquet cannot store an empty struct
    try:
        types = (column_type, pa.array(values).type)
        schemas = [pa.schema({"values": value_type}) for value_type in types]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except (pa.ArrowException, OverflowError):
        return pa.string()


def _contains_object(value: object) -> bool:
    return isinstance(value, dict) or (
        isinstance(value, list) and any(map(_contains_object, value))
    )
