"""One row of the concordance, and the segments of its sentence that the page marks."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import msgspec

from aspectual.schema.candidate import Context, Event

_MAX_SIDE_LENGTH = 140


class Segment(NamedTuple):
    """A substring of a sentence, and its roles: any of anchor, verb, object and phrase."""

    text: str
    roles: str


class Row(msgspec.Struct, frozen=True):
    """The columns of the view `candidates` that the list shows."""

    row_index: int
    file_index: int
    id: str
    task: str
    sentence: str
    anchor_start: int
    anchor_end: int
    verb_start: int | None
    verb_end: int | None
    object_start: int | None
    object_end: int | None
    object_phrase_start: int | None
    object_phrase_end: int | None
    use: str
    object_class: str | None
    event: str
    is_use_corrected: bool
    is_class_corrected: bool
    is_event_corrected: bool
    is_disputed: bool

    def iter_left_segments(self) -> Iterator[Segment]:
        """Yield the text just before the anchor."""
        return self.iter_segments(max(self.anchor_start - _MAX_SIDE_LENGTH, 0), self.anchor_start)

    def iter_right_segments(self) -> Iterator[Segment]:
        """Yield the text just after the anchor."""
        return self.iter_segments(self.anchor_end, self.anchor_end + _MAX_SIDE_LENGTH)

    def iter_segments(self, start: int = 0, end: int | None = None) -> Iterator[Segment]:
        """Yield `sentence[start:end]`, split wherever a marked word or phrase starts or ends."""
        end = len(self.sentence) if end is None else end
        spans = {
            "anchor": range(self.anchor_start, self.anchor_end),
            "verb": range(self.verb_start or 0, self.verb_end or 0),
            "object": range(self.object_start or 0, self.object_end or 0),
            "phrase": range(self.object_phrase_start or 0, self.object_phrase_end or 0),
        }
        edges = {edge for span in spans.values() for edge in (span.start, span.stop)}
        offsets = sorted({start, end} | {edge for edge in edges if start < edge < end})
        for segment_start, segment_end in pairwise(offsets):
            roles = [role for role, span in spans.items() if segment_start in span]
            yield Segment(self.sentence[segment_start:segment_end], " ".join(roles))


class RowDetails(Row, frozen=True):
    """A row, with the columns that are shown when it is selected."""

    flags: list[str]
    source: dict[str, str | None]
    premise: str | None
    context: Context | None
    events: list[Event] | None
    """The first of those in the file."""
    model_use: str
    model_class: str
    file_coercion: float | None
    naturalness: float | None
    context_shift: float | None
