"""From a file to its chunks, through the reader of its format."""

from collections.abc import Callable, Iterator
from functools import partial
from zipfile import ZipFile

from aspectual.corpus.chunks import Chunk, build_skip_chunk
from aspectual.corpus.formats import (
    archives,
    chat,
    coca,
    documents,
    markup,
    pdf,
    subtitles,
    tables,
    tagged,
    text,
    vertical,
    wet,
)
from aspectual.corpus.formats.detection import detect_format
from aspectual.corpus.options import ReadOptions
from aspectual.io.streams import CHUNK_BYTES, ParseError, Stream, report_corruption

MAX_ARCHIVE_DEPTH = 4

# A file in one of these formats that yields no text was misread. A table or a page may have none.
_FORMATS_WITH_TEXT = ("xml", "subtitles", "vertical", "conllu", "trees", "chat")


def _read_markdown(stream: Stream, options: ReadOptions) -> Iterator[Chunk]:
    from aspectual.corpus.formats.markdown import read_markdown  # Its parser is slow to import.

    return read_markdown(stream, options)


_READERS: dict[str, Callable[[Stream, ReadOptions], Iterator[Chunk]]] = {
    "text": text.read_text,
    "html": markup.read_html,
    "xml": markup.read_xml,
    "markdown": _read_markdown,
    "subtitles": subtitles.read_subtitles,
    "chat": chat.read_chat,
    "wet": wet.read_wet,
    "vertical": vertical.read_vertical,
    "conllu": vertical.read_vertical,
    "tagged": tagged.read_tagged,
    "trees": tagged.read_trees,
    "coca": coca.read_coca,
    "pdf": pdf.read_pdf,
}


def iter_chunks(stream: Stream, options: ReadOptions, archive_depth: int = 0) -> Iterator[Chunk]:
    """Yield a file's chunks, and then a skip if the rest of it cannot be read.

    `archive_depth` is the number of archives that contain the file.
    """
    try:
        format = detect_format(stream, options)
        if format in ("zip", "tar") and archive_depth == MAX_ARCHIVE_DEPTH:
            raise ParseError(f"this archive is inside {archive_depth} others; unpack those first")
        if format == "zip":
            yield from _read_zip(stream, options, archive_depth)
        elif format == "tar":
            for member in archives.iter_tar_members(stream):
                yield from iter_chunks(member, options, archive_depth + 1)
        else:
            yield from _read_file(stream, format, options)
    except ParseError as error:
        yield build_skip_chunk(stream.name, error.line, str(error))


def _read_file(stream: Stream, format: str, options: ReadOptions) -> Iterator[Chunk]:
    read = _READERS.get(format) or partial(tables.read_corpus_table, format)
    is_empty = True
    for chunk in read(stream, options):
        is_empty = False
        yield chunk._replace(size=len(stream.head))
    if is_empty and format in _FORMATS_WITH_TEXT and stream.sample.strip():
        raise ParseError(
            f"read as {format}, this file has no text; name its format with `format=`, or export"
            " its text as a table"
        )


def _read_zip(stream: Stream, options: ReadOptions, archive_depth: int) -> Iterator[Chunk]:
    """Read a zip archive as the document that it is, or else as a directory."""
    with stream.open_seekable_file() as file:
        with report_corruption("archive"):
            archive = ZipFile(file)
        names = set(archive.namelist())
        if documents.find_docx_body(archive):
            chunks = documents.read_docx(archive, stream.name, options)
        elif documents.EPUB_CONTAINER in names:
            chunks = documents.read_epub(archive, stream.name, options)
        elif "xl/workbook.xml" in names:
            file.seek(0)
            chunks = tables.read_corpus_table("xlsx", Stream(file, stream.name), options)
        elif "[Content_Types].xml" in names or {"mimetype", "content.xml"} <= names:
            raise ParseError("this type of office file is not supported; save it as docx or xlsx")
        else:
            yield from _read_zip_members(archive, stream, options, archive_depth + 1)
            return
        yield from (chunk._replace(size=CHUNK_BYTES // 4) for chunk in chunks)


def _read_zip_members(
    archive: ZipFile, stream: Stream, options: ReadOptions, archive_depth: int
) -> Iterator[Chunk]:
    for member in archives.list_zip_members(archive):
        name = archives.format_member_name(stream.name, member.filename)
        try:
            with archives.open_zip_member(archive, member, name, stream.encoding) as member_stream:
                yield from iter_chunks(member_stream, options, archive_depth)
        except ParseError as error:
            yield build_skip_chunk(name, error.line, str(error))
