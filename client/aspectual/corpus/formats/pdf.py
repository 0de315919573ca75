"""PDF."""

import re
from collections.abc import Iterator
from contextlib import closing

from aspectual.corpus.chunks import Chunk, build_chunks, build_source, iter_with_neighbors
from aspectual.corpus.options import ReadOptions
from aspectual.corpus.passages import Document
from aspectual.errors import MissingExtraError
from aspectual.io.streams import ParseError, Stream, report_corruption
from aspectual.text.sentences import find_sentence_start

_MARGIN_LINE_COUNT = 2
_MAX_CARRIED_LENGTH = 2_000
# PDFium joins the lines of a hyphenated word, and leaves a mark for the hyphen.
_HYPHENATION_MARK = re.compile("[\x02\ufffe](?:\r\n)?")
_PAGE_NUMBER = re.compile(r"\W*(?:(?i:page )?\d+(?: of \d+)?|[ivx]+)\W*")


def read_pdf(stream: Stream, options: ReadOptions) -> Iterator[Chunk]:
    """Read the text layer, without running heads. A page's number is its line."""
    return build_chunks(_iter_documents(stream, options), "pdf", options)


def _iter_documents(stream: Stream, options: ReadOptions) -> Iterator[Document]:
    fields: dict[str, str] = {}
    carried, has_text = "", False
    pages = iter_with_neighbors(_iter_pages(stream, fields))
    for number, (previous, page, following) in enumerate(pages, 1):
        lines = _remove_running_heads(page, previous or [], following or [])
        text = "\n".join(filter(None, [carried, *lines]))
        has_text = has_text or bool(text)
        # The last sentence may continue on the next page, so it is read with that one.
        cut = find_sentence_start(text, max(0, len(text) - 1))
        is_finished = text.rstrip("\"'”’)").endswith((".", "!", "?"))
        if is_finished or following is None or len(text) - cut > _MAX_CARRIED_LENGTH:
            cut = len(text)
        carried = text[cut:]
        yield Document(text[:cut], build_source(stream.name, number, fields, options))
    if not has_text:
        raise ParseError("this PDF has no text, only pictures; run OCR on it first")


def _iter_pages(stream: Stream, fields: dict[str, str]) -> Iterator[list[str]]:
    """Yield the lines of each page, after adding the title, author and so on to `fields`."""
    try:
        import pypdfium2
    except ImportError:
        raise ParseError(str(MissingExtraError("formats", "reading PDF"))) from None

    number = 0
    # A copy, since PDFium would report a failing network as corruption.
    with stream.open_temporary_copy() as file, report_corruption("PDF", lambda: number + 1):
        try:
            pdf = pypdfium2.PdfDocument(file)
        except pypdfium2.PdfiumError as error:
            if "password" in str(error):
                raise ParseError("this PDF has a password; save a copy without one") from None
            raise
        with closing(pdf):
            fields |= {name.lower(): value for name, value in pdf.get_metadata_dict(True).items()}
            for number in range(len(pdf)):
                with closing(pdf[number]) as page:
                    text = _HYPHENATION_MARK.sub("-\n", page.get_textpage().get_text_range())
                yield [line.strip() for line in text.splitlines() if line.strip()]


def _remove_running_heads(page: list[str], previous: list[str], following: list[str]) -> list[str]:
    """Drop the page's number, and lines at its edges that the adjacent pages repeat."""
    repeated = set()
    for other in (previous, following):
        margin_lines = other[:_MARGIN_LINE_COUNT] + other[-_MARGIN_LINE_COUNT:]
        repeated |= set(map(_strip_numbers, margin_lines))

    def is_running_head(line: str) -> bool:
        is_sentence = line.endswith((".", "!", "?"))
        is_repeated = _strip_numbers(line) in repeated and not is_sentence
        return is_repeated or bool(_PAGE_NUMBER.fullmatch(line))

    start, end = 0, len(page)
    while start < min(end, _MARGIN_LINE_COUNT) and is_running_head(page[start]):
        start += 1
    while end > max(start, len(page) - _MARGIN_LINE_COUNT) and is_running_head(page[end - 1]):
        end -= 1
    return page[start:end]


def _strip_numbers(line: str) -> str:
    return line.strip("0123456789 ")
