"""Records: the form in which every table format is streamed."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from aspectual.io.blocks import InvalidRecord, iter_lines
from aspectual.io.paths import StrPath
from aspectual.io.streams import CHUNK_BYTES, ParseError, open_stream

type Record = tuple[int, dict[str, Any]]
"""A line number, or a row number in a format without lines, and the fields there."""

ROW_NUMBER = "#row"
"""The name of the column that numbers the rows of a whole table."""
UNNAMED_PREFIX = "Unnamed: "
"""A column with a blank name is called this plus its index, as in pandas."""

_RECORD_OVERHEAD_BYTES = 200


class RecordBatch(Protocol):
    """About `CHUNK_BYTES` of records. It can be pickled, and may defer parsing to `load`."""

    def load(self, fields: tuple[str, ...] = ()) -> list[Record | InvalidRecord]:
        """Return the records. If `fields` are given, other fields may be omitted."""


class Table(NamedTuple):
    """An open table."""

    format: str
    names: list[str]
    """The header. For JSON, the fields of the first records."""
    batches: Iterator[RecordBatch]


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """What a caller knows about a table."""

    sheet: str | None = None
    counts_rows: bool = False
    """Number CSV records as a spreadsheet does, and not by the line on which they start."""
    is_header: Callable[[list[str]], bool] = lambda _: True
    """Tests the first row below any title. Without a header, columns are named 1, 2, 3..."""
    is_known_name: Callable[[str], bool] = lambda _: False
    """Distinguishes the header of a single column from a title."""
    select_columns: Callable[[list[str]], tuple[str, ...]] = lambda _: ()
    """Returns the columns to read from a columnar file's names. Empty means all."""


class _ParsedBatch(NamedTuple):
    records: list[Record | InvalidRecord]

    def load(self, fields: tuple[str, ...] = ()) -> list[Record | InvalidRecord]:
        return self.records


def batch_records(records: Iterable[Record]) -> Iterator[RecordBatch]:
    """Group the records of a format that can only be parsed sequentially."""
    for batch in batch_by_size(records, _estimate_record_bytes):
        yield _ParsedBatch(list(batch))


def batch_by_size[T](items: Iterable[T], get_size: Callable[[T], int]) -> Iterator[list[T]]:
    """Yield lists of about `CHUNK_BYTES`. The items before a `ParseError` are yielded first."""
    batch: list[T] = []
    batch_bytes = 0
    try:
        for item in items:
            batch.append(item)
            batch_bytes += get_size(item) + _RECORD_OVERHEAD_BYTES
            if batch_bytes >= CHUNK_BYTES:
                yield batch
                batch, batch_bytes = [], 0
    except ParseError:
        if batch:
            yield batch
        raise
    if batch:
        yield batch


def iter_valid_records(batch: RecordBatch) -> Iterator[Record]:
    """Yield the records of `batch`, or raise `ParseError` at an invalid one."""
    for record in batch.load():
        if isinstance(record, InvalidRecord):
            raise ParseError(record.reason, record.line)
        yield record


def read_lines(path: StrPath) -> Iterator[tuple[int, str]]:
    """Yield (number, stripped line) for each non-blank line of a local file."""
    with open_stream(path) as stream:
        for number, line in iter_lines(stream):
            if stripped := line.lstrip("\ufeff").strip():
                yield number, stripped


def format_cell(value: object) -> str:
    """Return a typed cell as a CSV file would hold it. A list becomes JSON, and NaN is blank."""
    if isinstance(value, str | int):
        return str(value)
    if isinstance(value, list | tuple | set | frozenset):
        return json.dumps(list(value), ensure_ascii=False, default=str)
    if isinstance(value, float):
        return "" if value != value else str(value).removesuffix(".0")
    return "" if value is None else str(value)


def flatten_record(fields: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return `fields` with nested ones under dotted names, such as `anchor.lemma`."""
    if not prefix and dict not in map(type, fields.values()):
        return fields
    flat_fields: dict[str, Any] = {}
    for name, value in fields.items():
        if isinstance(value, dict):
            flat_fields |= flatten_record(value, f"{prefix}{name}.")
        else:
            flat_fields[prefix + name] = value
    return flat_fields


def _estimate_record_bytes(record: Record) -> int:
    return sum(map(len, map(str, record[1].values())))
