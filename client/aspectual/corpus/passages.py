"""Documents, and the passages in them that the server parses: sentences with an anchor form."""

from collections.abc import Buffer, Iterable
from typing import Any

import msgspec

from aspectual.corpus.options import ReadOptions
from aspectual.schema.candidate import Context
from aspectual.text.anchors import AnchorScanner
from aspectual.text.normalization import normalize_line_breaks
from aspectual.text.sentences import (
    find_context_lines,
    find_context_sentences,
    find_line_spans,
    find_sentence_spans,
)
from aspectual.text.word_count import count_lines_before


class Document(msgspec.Struct, gc=False):
    """A record's text, a paragraph or a sentence of a marked-up file, or a block of plain text."""

    text: str
    source: dict[str, Any]
    counts_lines: bool = False
    """Its line breaks are those of the file, unlike those in a JSON string."""
    is_sentence_per_line: bool = False
    before: str = ""
    """The preceding text, which decides the first sentence boundary and supplies context."""
    after: str = ""
    """The following text."""
    first_line: int | None = None
    """The line on which its record starts, or None if the whole file is one record."""


class Passage(msgspec.Struct, gc=False):
    """A sentence exactly as in its document, with the source of its first line."""

    text: str
    source: dict[str, Any]
    counts_lines: bool
    document: int | None
    """The `first_line` of its document."""
    context: Context | None = None


def find_passages(
    document: Document, scanner: AnchorScanner, options: ReadOptions
) -> list[Passage]:
    """Return the sentences of `document` in which `scanner` finds an anchor form."""
    document.text = normalize_line_breaks(document.text)
    encoded = document.text.encode("latin-1", "replace")
    anchors = scanner.find(document.text, encoded)
    return build_passages(document, anchors, options, encoded) if anchors else []


def build_passages(
    document: Document, anchor_offsets: Iterable[int], options: ReadOptions, encoded: Buffer
) -> list[Passage]:
    """Return the sentences of `document` that contain the ascending `anchor_offsets`.

    `encoded` starts with the document's text, at one byte for each character.
    """
    # With the adjacent text, a block's sentences do not depend on where the file was cut.
    text, shift = f"{document.before}{document.text}{document.after}", len(document.before)
    offsets = [offset + shift for offset in anchor_offsets] if shift else anchor_offsets
    is_by_line = options.sentence_per_line or document.is_sentence_per_line
    spans = (find_line_spans if is_by_line else find_sentence_spans)(text, offsets, min_start=shift)
    text_end = shift + len(document.text)
    passages = [
        Passage(
            text[start : min(end, text_end)],
            document.source,
            document.counts_lines,
            document.first_line,
        )
        for start, end in spans
    ]
    if document.counts_lines and "\n" in document.text:
        starts = [start - shift for start, _ in spans]
        _set_line_numbers(passages, count_lines_before(encoded, starts))
    if options.context:
        find_context = find_context_lines if is_by_line else find_context_sentences
        for passage, (start, end) in zip(passages, spans, strict=True):
            passage.context = Context(*find_context(text, start, end, options.context))
    return passages


def _set_line_numbers(passages: list[Passage], line_feed_counts: list[int]) -> None:
    for passage, count in zip(passages, line_feed_counts, strict=True):
        if count:
            passage.source = {**passage.source, "line": passage.source["line"] + count}
