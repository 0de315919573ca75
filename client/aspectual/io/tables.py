"""The one reader of tables: CSV, TSV, xlsx, JSON, JSON Lines, Parquet and Arrow.

Format, compression and encoding are detected from the content. `open_table` is for corpora, which
continue past an invalid record. `read_table` and `read_records` raise an error at one.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from aspectual.errors import InputError
from aspectual.io.delimited import read_delimited
from aspectual.io.json_records import read_json
from aspectual.io.paths import StrPath
from aspectual.io.records import (
    ROW_NUMBER,
    UNNAMED_PREFIX,
    Record,
    Table,
    TableOptions,
    batch_records,
    iter_valid_records,
)
from aspectual.io.streams import ParseError, Stream, open_stream

if TYPE_CHECKING:
    import pyarrow as pa

__all__ = [
    "ROW_NUMBER",
    "UNNAMED_PREFIX",
    "build_table",
    "detect_table_format",
    "open_table",
    "read_records",
    "read_table",
]

_SIGNATURES = {
    b"PAR1": "parquet",
    b"ARROW1": "arrow",
    b"\xff\xff\xff\xff": "arrow",
    b"PK\x03\x04": "xlsx",
}
_EXTENSIONS = {"json": "json", "jsonl": "json", "ndjson": "json", "parquet": "parquet"}
_JSON_START = re.compile(r'\s*(?:\[\s*)*\{\s*"[^\n]*"\s*:|\s*\[\s*\[?\s*"[^"\n]*"\s*[,\]]')


def read_table(
    path: StrPath, *, sheet: str | None = None, encoding: str | None = None
) -> "pa.Table":
    """Return a whole local table as columns of trimmed strings.

    Blank cells are null, nested fields have dotted names, and a list becomes JSON. The last
    column, `ROW_NUMBER`, numbers the rows as a spreadsheet does.

    Args:
        path: A file in any table format, compressed or not.
        sheet: The worksheet to read, in a workbook that has several.
        encoding: The encoding of a text file, or None to detect it.

    Raises:
        InputError: The file or any of its rows cannot be read.
    """
    from aspectual.io.string_columns import build_string_table

    with _open_local_table(path, sheet, encoding) as table:
        header = table.names if table.format in ("csv", "tsv", "xlsx") else []
        return build_string_table(table.batches, header)


def build_table(records: Iterable[Mapping[str, Any]]) -> "pa.Table":
    """Return `records` as the table that `read_table` would return, numbered from 1."""
    from aspectual.io.string_columns import build_string_table

    try:
        return build_string_table(batch_records(enumerate(map(dict, records), 1)), [])
    except ParseError as error:
        raise InputError(f"record {error.line}: {error}") from error


def read_records(
    path: StrPath, *, sheet: str | None = None, encoding: str | None = None
) -> Iterator[Record]:
    """Yield (row number, fields) for a local table, with the arguments and errors of `read_table`.

    The cells of CSV and xlsx are strings. Other formats keep their types and their nesting.
    """
    with _open_local_table(path, sheet, encoding) as table:
        for batch in table.batches:
            yield from iter_valid_records(batch)


def detect_table_format(stream: Stream) -> str | None:
    """Return the format that the signature or the extension identifies. For CSV it is None."""
    for signature, format in _SIGNATURES.items():
        if stream.head.startswith(signature):
            return format
    return "json" if _JSON_START.match(stream.sample) else _EXTENSIONS.get(stream.extension)


@contextmanager
def open_table(stream: Stream, format: str | None, options: TableOptions) -> Iterator[Table]:
    """Open `stream` in a format of `detect_table_format`, or else as CSV."""
    if format in ("parquet", "arrow"):
        from aspectual.io.columnar import read_arrow, read_parquet

        with stream.open_seekable_file() as file:
            yield (read_parquet if format == "parquet" else read_arrow)(file, options)
    elif format == "xlsx":
        from aspectual.io.workbooks import read_workbook

        with stream.open_seekable_file() as file:
            yield read_workbook(file, options)
    elif stream.is_binary:
        raise ParseError("this is not text; save it as CSV, xlsx, JSON Lines or Parquet")
    elif format in ("json", "jsonl"):
        yield read_json(stream)
    else:
        yield read_delimited(stream, options)


@contextmanager
def _open_local_table(path: StrPath, sheet: str | None, encoding: str | None) -> Iterator[Table]:
    options = TableOptions(sheet=sheet, counts_rows=True)
    with (
        open_stream(path, encoding) as stream,
        open_table(stream, detect_table_format(stream), options) as table,
    ):
        yield table
