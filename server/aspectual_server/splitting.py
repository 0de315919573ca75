"""From a request's passages to the sentences that need a parse."""

from bisect import bisect_left
from collections.abc import Sequence

import msgspec

from aspectual.text.anchors import get_scanner
from aspectual.text.normalization import normalize_line_breaks, normalize_sentence
from aspectual.text.sentences import find_sentence_spans
from aspectual_server.limits import LIMITS

# Reading a message's field each time would cost as much as the checks themselves.
_MAX_PASSAGE_LENGTH, _MAX_SENTENCE_LENGTH = LIMITS.passage_characters, LIMITS.sentence_characters
_MAX_SENTENCES, _MAX_ANCHORS = LIMITS.sentences, LIMITS.sentence_anchors


class Segment(msgspec.Struct, gc=False, array_like=True):
    """A sentence with an anchor form, or a range that has a `skip_reason` and is not parsed."""

    passage_index: int
    start: int
    end: int
    text: str = ""
    skip_reason: str = ""


def split_passages(passages: Sequence[tuple[str, bool]], forms: tuple[str, ...]) -> list[Segment]:
    """Return the sentences that contain one of `forms`, from each (text, is one sentence)."""
    scanner = get_scanner(forms)
    segments: list[Segment] = []
    for index, (text, is_one_sentence) in enumerate(passages):
        if len(text) > _MAX_PASSAGE_LENGTH:
            reason = _format_excess("passage", len(text), "characters", _MAX_PASSAGE_LENGTH)
            segments.append(Segment(index, 0, len(text), skip_reason=reason))
            continue
        text = normalize_line_breaks(text)
        anchors = list(scanner.find(text))
        if not anchors:
            continue
        spans = [(0, len(text))] if is_one_sentence else find_sentence_spans(text, anchors)
        for start, end in spans:
            if len(segments) >= _MAX_SENTENCES:
                reason = f"the request is past {_MAX_SENTENCES:,} sentences; send the rest anew"
                segments.append(Segment(index, start, len(text), skip_reason=reason))
                break
            anchor_count = bisect_left(anchors, end) - bisect_left(anchors, start)
            segments.append(_build_segment(index, text, start, end, anchor_count))
    return segments


def _build_segment(index: int, passage: str, start: int, end: int, anchor_count: int) -> Segment:
    raw = passage[start:end]
    start, end = end - len(raw.lstrip()), start + len(raw.rstrip())
    sentence = normalize_sentence(raw)
    if len(sentence) > _MAX_SENTENCE_LENGTH:
        reason = _format_excess("sentence", len(sentence), "characters", _MAX_SENTENCE_LENGTH)
    elif anchor_count > _MAX_ANCHORS:
        reason = _format_excess("sentence", anchor_count, "anchor forms", _MAX_ANCHORS)
    else:
        return Segment(index, start, end, sentence)
    return Segment(index, start, end, skip_reason=reason)


def _format_excess(unit: str, count: int, elements: str, limit: int) -> str:
    return f"a {unit} of {count:,} {elements} is past the limit of {limit:,}; break it up"
