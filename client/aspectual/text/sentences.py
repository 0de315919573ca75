"""Finding the sentence around an offset.

Every boundary is decided from the text near it. So only the text around an anchor is ever
split, and a corpus yields the same sentences however it is cut into blocks.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from aspectual.text.boundaries import (
    CERTAIN_STOP,
    CERTAIN_TITLE,
    CERTAIN_WRAP,
    FOOTNOTE_MARKS,
    REST_OF_STOP,
    is_hard_wrap,
    is_sentence_end,
)
from aspectual.text.normalization import normalize_sentence

type Span = tuple[int, int]

MAX_CONTEXT_SENTENCE_LENGTH = 2_000
"""A longer run of text is no usable context, so context stops before it."""

# A possible sentence end, with the white space after it. The pattern decides the certain cases
# itself, several times faster than the rules in Python, which decide the others.
_BREAK = re.compile(
    r"[.!?…\n]"  # A leading character set lets the search skip ahead.
    rf"(?:(?<=\n)(?!{CERTAIN_WRAP})(?:(?P<blank>(?=[ \r]*\n))|(?P<line>))"
    rf"|{CERTAIN_STOP}(?P<certain>)"
    rf"|(?<!\n)(?!{CERTAIN_TITLE})"
    r"(?<![.!?…].)(?<![.!?…] \.)"  # A run of stops is matched from its first only.
    rf"(?P<stop>(?>{REST_OF_STOP}))(?:{FOOTNOTE_MARKS})?(?P<space>)(?=[\sA-Z]|\Z))"
    r"\s*+"
)
_SPACED_QUOTE = re.compile(r'( ") \s*')
_SENTENCE_GAP = re.compile(rf"(?:(?:{FOOTNOTE_MARKS})(?=[\sA-Z]|\Z))?\s*")
_SPACE = re.compile(r"\s*")
_STOP_WINDOW_SIZE = 400
_QUOTE_WINDOW_SIZE = 2_000


def find_sentence_spans(text: str, offsets: Iterable[int], *, min_start: int = 0) -> list[Span]:
    """Return the span of each sentence that contains one of the ascending `offsets`, once.

    Lines must end in a line feed. A span starts at `min_start` or later, and excludes the
    footnote marks after its final stop.
    """
    spans = []
    next_start = min_start
    for offset in offsets:
        if offset >= next_start:
            start, end, next_start = _locate_sentence(text, offset, next_start)
            spans.append((start, end))
    return spans


def find_sentence_start(text: str, offset: int) -> int:
    """Return the start of the sentence that contains `offset`."""
    return _locate_sentence(text, offset, 0)[0]


def find_line_spans(text: str, offsets: Iterable[int], *, min_start: int = 0) -> list[Span]:
    """Return what `find_sentence_spans` does, for a text that has one sentence on each line."""
    spans = []
    end = min_start
    for offset in offsets:
        if offset >= end:
            start = max(end, text.rfind("\n", end, offset) + 1)
            end = text.find("\n", offset) + 1 or len(text)
            spans.append((start, end))
    return spans


def find_context_sentences(
    text: str, start: int, end: int, count: int
) -> tuple[list[str], list[str]]:
    """Return up to `count` normalized sentences before `start` and after `end`, in text order."""
    # Slicing bounds the work in a text without boundaries.
    window_size = (count + 1) * MAX_CONTEXT_SENTENCE_LENGTH
    window_start = max(0, start - window_size)
    window = text[window_start : end + window_size]
    before = _take_context(_find_sentences_before(window, start - window_start, count), count)
    after = _take_context(_iter_sentences_after(window, end - window_start), count)
    return before[::-1], after


def find_context_lines(text: str, start: int, end: int, count: int) -> tuple[list[str], list[str]]:
    """Return what `find_context_sentences` does, for a text that has one sentence on each line."""
    window_size = (count + 1) * MAX_CONTEXT_SENTENCE_LENGTH
    line_count = 4 * count  # Blank lines may separate the sentences.
    before = text[max(0, start - window_size) : start].rsplit("\n", line_count)[::-1][:line_count]
    after = text[end : end + window_size].split("\n", line_count)[:line_count]
    return (
        _take_context(filter(str.strip, before), count)[::-1],
        _take_context(filter(str.strip, after), count),
    )


def _take_context(sentences: Iterable[str], count: int) -> list[str]:
    context = []
    for sentence in islice(sentences, count):
        if len(sentence) > MAX_CONTEXT_SENTENCE_LENGTH:
            break
        if not sentence.isascii():  # A lone surrogate could not be stored.
            sentence = sentence.encode(errors="replace").decode()
        context.append(normalize_sentence(sentence))
    return context


def _find_sentences_before(text: str, start: int, count: int) -> list[str]:
    """Return at least `count` sentences before `start` if there are so many, nearest first."""
    search_start, stop_count = start, count + 1
    while True:
        # Most full stops end a sentence, so one pass from this far back usually suffices.
        for _ in range(stop_count):
            search_start = _find_previous_stop(text, search_start, 0)
        sentences = []
        sentence_start = None if search_start else _SPACE.match(text).end()  # type: ignore[union-attr]
        next_start = search_start
        while next_start < start:
            end, next_start = _find_next_boundary(text, next_start)
            if sentence_start is not None and sentence_start < end <= start:
                sentences.append(text[sentence_start:end])
            sentence_start = next_start
        if len(sentences) >= count or not search_start:
            return sentences[::-1]
        stop_count *= 2


def _iter_sentences_after(text: str, end: int) -> Iterator[str]:
    """Yield the sentences after the one that ends at `end`."""
    start = _SENTENCE_GAP.match(text, end).end()  # type: ignore[union-attr]
    while start < len(text):
        end, next_start = _find_next_boundary(text, start)
        yield text[start:end]
        start = next_start


def _locate_sentence(text: str, offset: int, min_start: int) -> tuple[int, int, int]:
    """Return the start and the end of the sentence at `offset`, and the start of the next.

    The start is most often just after the last full stop, so the search begins there, and
    doubles its distance from `offset` until it finds a boundary or reaches `min_start`.
    """
    start = None
    search_start = offset
    while start is None:
        search_start = _find_previous_stop(text, offset - 2 * (offset - search_start), min_start)
        if search_start == min_start:
            start = _SPACE.match(text, min_start).end()  # type: ignore[union-attr]
        end, next_start = _find_next_boundary(text, search_start)
        while next_start <= offset < len(text):
            start = next_start
            end, next_start = _find_next_boundary(text, next_start)
    return start, end, next_start


def _find_next_boundary(text: str, offset: int) -> tuple[int, int]:
    """Return the first sentence end from `offset` on, and the start of the next sentence."""
    while match := _BREAK.search(text, offset):
        offset = match.end()
        if (end := match.end("certain")) >= 0:
            return end, offset
        if boundary := _resolve_break(text, match):
            return boundary
    return len(text), len(text)


def _find_previous_stop(text: str, offset: int, min_start: int) -> int:
    """Return the offset of the last full stop in a window before `offset`, or the window's."""
    window_start = offset - _STOP_WINDOW_SIZE
    if window_start < min_start:
        window_start = min_start
    stop = text.rfind(".", window_start, offset) if offset > window_start else -1
    return window_start if stop < 0 else stop


def _resolve_break(text: str, match: re.Match[str]) -> tuple[int, int] | None:
    """Return a sentence's end and the next one's start, or None if `match` is no boundary."""
    start, next_start = match.span()
    if match.lastgroup == "blank":
        return start, next_start
    if match.lastgroup == "line":
        return None if is_hard_wrap(text, start) else (start, next_start)
    end, marks_end = match.end("stop"), match.end("space")
    if (quote := _SPACED_QUOTE.match(text, end)) and _is_inside_quotes(text, end):
        end = marks_end = quote.end(1)
        next_start = quote.end()
    if is_sentence_end(text, start, end, marks_end):
        return end, next_start
    line_break = text.find("\n", marks_end, next_start)
    return None if line_break < 0 or is_hard_wrap(text, line_break) else (line_break, next_start)


def _is_inside_quotes(text: str, offset: int) -> bool:
    """Return whether an odd number of straight quotes precede `offset` on its line."""
    window_start = max(0, offset - _QUOTE_WINDOW_SIZE)
    line_start = max(window_start, text.rfind("\n", window_start, offset))
    return text.count('"', line_start, offset) % 2 == 1
