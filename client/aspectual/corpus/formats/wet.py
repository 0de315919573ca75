"""WET, Common Crawl's format for the plain text of web pages, through warcio."""

from collections.abc import Iterator
from functools import partial

from aspectual.corpus.chunks import Chunk, build_source
from aspectual.corpus.options import ReadOptions
from aspectual.corpus.passages import Document
from aspectual.errors import MissingExtraError
from aspectual.io.blocks import MAX_RECORD_BYTES, RECORD_TOO_LONG
from aspectual.io.decoding import decode_text
from aspectual.io.records import batch_by_size
from aspectual.io.streams import ParseError, Stream, report_corruption
from aspectual.schema.candidate import Skip

_HEADERS_BY_FIELD = {
    "url": "WARC-Target-URI",
    "date": "WARC-Date",
    "language": "WARC-Identified-Content-Language",
}


def read_wet(stream: Stream, options: ReadOptions) -> Iterator[Chunk]:
    """Read each page as a record, whose number is its line. `_HEADERS_BY_FIELD` can be kept."""
    pages = _iter_pages(stream, options)
    for batch in batch_by_size(pages, lambda page: 0 if isinstance(page, Skip) else len(page.text)):
        yield Chunk(partial(list, batch), "wet")


def _iter_pages(stream: Stream, options: ReadOptions) -> Iterator[Document | Skip]:
    try:
        from warcio.archiveiterator import WARCIterator  # type: ignore[import-untyped]
    except ImportError:
        raise ParseError(str(MissingExtraError("formats", "reading WET"))) from None

    number = 0
    with report_corruption("WET file", lambda: number + 1):
        for record in WARCIterator(stream.open_file(), no_record_parse=True):
            if record.rec_type == "response":
                raise ParseError("this is a WARC file of whole responses; use its WET file")
            if record.rec_type != "conversion":
                continue
            content = record.raw_stream.read(MAX_RECORD_BYTES)
            if len(content) < min(record.length, MAX_RECORD_BYTES):
                raise EOFError("it is truncated")
            number += 1
            fields = {name: record.rec_headers[key] for name, key in _HEADERS_BY_FIELD.items()}
            source = build_source(stream.name, number, fields, options)
            if record.length > MAX_RECORD_BYTES:
                yield Skip(source, RECORD_TOO_LONG)
            else:
                yield Document(decode_text(content), source, first_line=number)
