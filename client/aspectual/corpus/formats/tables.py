"""Tables in any format, one of whose fields is the text."""

from collections.abc import Iterator
from functools import partial

from aspectual.corpus.chunks import Chunk
from aspectual.corpus.fields import (
    build_document,
    detect_text_field,
    find_field,
    find_outer_field,
    find_text_field_by_name,
    is_prose,
)
from aspectual.corpus.options import ReadOptions
from aspectual.corpus.passages import Document
from aspectual.io.blocks import InvalidRecord
from aspectual.io.records import RecordBatch, TableOptions
from aspectual.io.streams import ParseError, Stream
from aspectual.io.tables import open_table
from aspectual.schema.candidate import Skip

_FIELD_SAMPLE_SIZE = 100
# The fields that identify a candidate file, its CSV form and a manifest.
_OUTPUT_SIGNATURES = (
    {"version", "id", "task", "sentence", "anchor"},
    {"version", "id", "task", "sentence", "anchor_text"},
    {"version", "aspectual", "options", "counts"},
)


def read_corpus_table(format: str, stream: Stream, options: ReadOptions) -> Iterator[Chunk]:
    """Read a table in one of the formats that `open_table` accepts."""
    table_options = TableOptions(
        sheet=options.sheet,
        is_header=partial(_is_header, options),
        is_known_name=lambda name: bool(find_text_field_by_name([name], options)),
        select_columns=partial(_select_columns, options, options.text_field or "text"),
    )
    with open_table(stream, format, table_options) as table:
        names = tuple(table.names)
        if not options.text_field and any(fields <= set(names) for fields in _OUTPUT_SIGNATURES):
            raise ParseError(
                "this is an earlier output and not a corpus; move it away, or read its sentences"
                ' with `text_field="sentence"`'
            )
        text_field = None
        for batch in table.batches:
            text_field = text_field or _detect_batch_text_field(batch, table.names, options)
            if text_field:
                columns = _select_columns(options, text_field, table.names)
                has_lines = table.format in ("csv", "tsv")
                load = partial(
                    _load_batch, stream.name, batch, columns, text_field, options, has_lines
                )
                yield Chunk(load, table.format, text_field, names)


def _is_header(options: ReadOptions, cells: list[str]) -> bool:
    """Return False for a row with a sentence, unless it also names the text column."""
    text_field = options.text_field or "text"
    has_name = bool(find_field(cells, text_field))
    has_sentence = any(map(is_prose, cells))
    if text_field.isdecimal():  # It is a column's number, unless a header has it as a name.
        return has_name and not has_sentence
    return has_name or not has_sentence


def _select_columns(options: ReadOptions, text_field: str, names: list[str]) -> tuple[str, ...]:
    """Return the columns that hold the text and the metadata, or () if the text's is not there."""
    if not find_outer_field(names, text_field):
        return ()
    return tuple(find_outer_field(names, path) or path for path in (text_field, *options.keep))


def _detect_batch_text_field(
    batch: RecordBatch, names: list[str], options: ReadOptions
) -> str | None:
    """Return the text field of a file's first batch, or None if the batch is empty."""
    sample = batch.load()[:_FIELD_SAMPLE_SIZE]
    if not sample:
        return None
    if not names and isinstance(sample[0], InvalidRecord):
        raise ParseError(sample[0].reason, sample[0].line)
    records = [record[1] for record in sample if not isinstance(record, InvalidRecord)]
    return detect_text_field(names, records, options)


def _load_batch(
    path: str,
    batch: RecordBatch,
    columns: tuple[str, ...],
    text_field: str,
    options: ReadOptions,
    has_lines: bool,
) -> Iterator[Document | Skip]:
    for line, cells in batch.load(columns):
        source = {"path": path, "line": line}
        if isinstance(cells, str):  # The reason of an `InvalidRecord`
            yield Skip(source, cells)
            continue
        document = build_document(cells, text_field, source, options)
        if has_lines and isinstance(document, Document):
            document.counts_lines = True
            # The cells before the text may contain line breaks too.
            for name, cell in cells.items():
                if name == text_field:
                    break
                document.source["line"] += cell.count("\n")
        yield document
