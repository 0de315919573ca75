"""Extraction from the strings and records that a program holds in memory."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from aspectual.corpus.fields import RecordReader
from aspectual.corpus.options import ReadOptions
from aspectual.corpus.passages import Document, find_passages
from aspectual.corpus.scan import ScanItem
from aspectual.errors import InputError
from aspectual.io.frames import iter_rows
from aspectual.rpc.connection import Connection
from aspectual.rpc.extraction import extract_items
from aspectual.rpc.results import Step
from aspectual.schema.candidate import Skip
from aspectual.text.anchors import get_scanner

type Texts = str | Iterable[str] | Iterable[Mapping[str, Any]] | Mapping[str, Any]


class TextExtractor:
    """Extracts from texts that may arrive in several batches, and numbers them consecutively."""

    def __init__(self, connection: Connection, verbs: Sequence[str], options: ReadOptions) -> None:
        if "index" in options.keep:
            raise InputError("cannot keep 'index', which `source` already has; rename the field")
        self._connection, self._options = connection, options
        self._info = connection.get_info(verbs)
        self._record_reader = RecordReader(options)
        self._text_count = 0

    def extract(self, texts: Texts, *, is_last: bool = True) -> Iterator[Step]:
        """Return the lazy results of `texts`. After the last batch, the options are checked."""
        items = self._scan_rows(_iter_texts(texts), is_last)
        return extract_items(self._connection, self._info, items)

    def _scan_rows(self, rows: Iterable[Any], is_last: bool) -> Iterator[ScanItem]:
        scanner = get_scanner(tuple(self._info.forms))
        for document in map(self._read_row, rows):
            if isinstance(document, Skip):
                yield document
            else:
                yield from find_passages(document, scanner, self._options)
        if is_last:
            self._record_reader.check_kept_fields()

    def _read_row(self, row: object) -> Document | Skip:
        source = {"index": self._text_count}
        self._text_count += 1
        if isinstance(row, Mapping):
            return self._record_reader.read_record(row, source)
        if not isinstance(row, str):
            return Skip(source, f"expected a string or a dict, but got {type(row).__name__}")
        if self._options.keep or self._options.text_field:
            raise InputError("strings have no fields for `keep=` or `text_field=`; pass dicts")
        return Document(row, {**source, "line": 1}, counts_lines=True)


def _iter_texts(texts: Any) -> Iterable[Any]:
    """Return the strings or records of a string, a record, a table or an iterable."""
    if isinstance(texts, str):
        return [texts]
    if isinstance(texts, os.PathLike):
        raise InputError(f"`extract` takes texts; read {texts} with `extract_paths`")
    if isinstance(texts, bytes | bytearray):
        raise InputError("`extract` takes text, not bytes; decode them")
    return iter_rows(texts, "strings or records")
