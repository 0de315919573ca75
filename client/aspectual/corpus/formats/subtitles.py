"""Subtitles: SubRip, WebVTT and SubStation Alpha. A sentence may span several cues."""

import html
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from aspectual.corpus.chunks import Chunk, build_chunks, build_source
from aspectual.corpus.options import ReadOptions
from aspectual.corpus.passages import Document
from aspectual.io.blocks import iter_lines
from aspectual.io.streams import Stream

_TIME = r"((?:\d+:)?\d+:\d+[.,]\d+)"
CUE_TIMING = re.compile(
    rf"^\s*{_TIME}\s*-->\s*{_TIME}|^Dialogue:[^,\n]*,{_TIME},{_TIME}", re.MULTILINE
)

_MAX_PAUSE_SECONDS = 3
_MAX_ROLL_UP_GAP_SECONDS = 0.1
_MAX_ROLL_UP_LINES = 4
_MAX_UTTERANCE_LENGTH = 600  # Automatic captions have no stops.
_VOICE = re.compile(r"<v(?:\.[^\s<>]*)?\s+([^<>]*)>")
_MARKUP = re.compile(r"<[^<>]*>|\{[^{}]*\}")
_SOUND = re.compile(r"\[[^\[\]]*\]|^\([^()]*\)|[♪♫]")
_SPEAKER = re.compile(r"(?:[-–—]|>>+)\s*(?:[A-Z][A-Z\d .#'-]+:)?|[A-Z][A-Z\d .#'-]+:(?!\d)")
_ELLIPSES = ("...", "…")
_FINAL_STOP = re.compile(r"""(?:[!?]|(?<!\.)(?<!\bMr|\bMs|\bDr|\bSt)(?<!\bMrs)\.)["'”’)]*$""")


class _Line(NamedTuple):
    """What one speaker says on one line of a cue."""

    text: str
    number: int
    is_new_speaker: bool = False


@dataclass(slots=True)
class _Cue:
    start: str
    end: str
    lines: list[_Line] = field(default_factory=list)


def read_subtitles(stream: Stream, options: ReadOptions) -> Iterator[Chunk]:
    """Read what is said, without sounds and speakers. `start` and `end` can be kept."""
    cues = _drop_repeated_lines(_remove_markup(_iter_cues(stream)))
    documents = (
        Document(
            " ".join(line.text for line in utterance.lines),
            build_source(
                stream.name,
                utterance.lines[0].number,
                {"start": utterance.start, "end": utterance.end},
                options,
            ),
        )
        for utterance in _iter_utterances(cues)
    )
    return build_chunks(documents, "subtitles", options)


def _iter_cues(stream: Stream) -> Iterator[_Cue]:
    """Yield the lines under each timing, without the numbers, notes and styles between cues."""
    cue = None
    for number, line in iter_lines(stream):
        if timing := CUE_TIMING.match(line):
            if cue:  # No blank line ended it, so its last line may be this cue's number.
                if cue.lines and cue.lines[-1].text.strip().isdecimal():
                    cue.lines.pop()
                yield cue
            start, end = filter(None, timing.groups())
            cue = _Cue(start, end)
            if line.startswith("Dialogue"):
                texts = re.split(r"\\[Nn]", line.split(",", 9)[-1].replace("\\h", " "))
                yield _Cue(start, end, [_Line(text, number) for text in texts])
                cue = None
        elif cue and line.strip("\r"):  # Automatic captions have lines of one space in a cue.
            cue.lines.append(_Line(line, number))
        elif cue:
            yield cue
            cue = None
    if cue:
        yield cue


def _remove_markup(cues: Iterable[_Cue]) -> Iterator[_Cue]:
    """Remove tags, sounds and speakers' names, and mark each change of speaker."""
    previous_voice = ""
    for cue in cues:
        lines = []
        for line in cue.lines:
            untagged_text, *voices_and_texts = _VOICE.split(line.text)
            voices = [previous_voice, *voices_and_texts[::2]]
            for voice, text in zip(voices, [untagged_text, *voices_and_texts[1::2]], strict=True):
                text = _SOUND.sub("", html.unescape(_MARKUP.sub("", text)).strip()).strip()
                if label := _SPEAKER.match(text):
                    text = text[label.end() :].strip()
                if text:
                    lines.append(_Line(text, line.number, bool(label) or voice != previous_voice))
                    previous_voice = voice
        if lines:
            cue.lines = lines
            yield cue


def _drop_repeated_lines(cues: Iterable[_Cue]) -> Iterator[_Cue]:
    """Drop the lines that roll-up captions repeat from the end of the previous cue."""
    previous_texts: list[str] = []
    previous_end = 0.0
    for cue in cues:
        texts = [line.text for line in cue.lines]
        repeated_count = 0
        if _parse_seconds(cue.start) - previous_end <= _MAX_ROLL_UP_GAP_SECONDS:
            for count in range(1, min(len(texts), _MAX_ROLL_UP_LINES) + 1):
                if texts[:count] == previous_texts[-count:]:
                    repeated_count = count
        previous_texts, previous_end = texts, _parse_seconds(cue.end)
        del cue.lines[:repeated_count]
        yield cue


def _iter_utterances(cues: Iterable[_Cue]) -> Iterator[_Cue]:
    """Regroup lines into cues that end at a stop, a pause or a change of speaker."""
    utterance = None
    for cue in cues:
        for line in cue.lines:
            if utterance and (line.is_new_speaker or _is_finished(utterance, cue.start)):
                yield utterance
                utterance = None
            if utterance is None:
                utterance = _Cue(cue.start, cue.end)
            elif (
                utterance.lines[-1].text.endswith(_ELLIPSES)
                and line.text.lstrip(".… ")[:1].islower()
            ):
                # These dots only show that the sentence continues in the next cue.
                last_line = utterance.lines.pop()
                utterance.lines.append(last_line._replace(text=last_line.text.rstrip(".… ")))
                line = line._replace(text=line.text.lstrip(".… "))
            utterance.lines.append(line)
            utterance.end = cue.end
        if utterance and not cue.lines:  # Its last lines stay on the screen.
            utterance.end = cue.end
    if utterance:
        yield utterance


def _is_finished(utterance: _Cue, next_start: str) -> bool:
    return (
        bool(_FINAL_STOP.search(utterance.lines[-1].text[-12:]))
        or _parse_seconds(next_start) - _parse_seconds(utterance.end) > _MAX_PAUSE_SECONDS
        or sum(len(line.text) for line in utterance.lines) > _MAX_UTTERANCE_LENGTH
    )


def _parse_seconds(time: str) -> float:
    seconds = 0.0
    for part in time.replace(",", ".").split(":"):
        seconds = 60 * seconds + float(part)
    return seconds
