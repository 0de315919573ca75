"""Cutting a stream's text into blocks that can be parsed independently."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from aspectual.io.decoding import decode_text
from aspectual.io.streams import ParseError, Stream

MAX_RECORD_BYTES = 32 * 2**20
RECORD_TOO_LONG = f"this record exceeds the limit of {MAX_RECORD_BYTES >> 20} MB; split it"


class Block(NamedTuple):
    """Bytes for `decode_text` that start and end at a record or sentence boundary."""

    data: bytes
    line: int
    """The number of the first line."""


class InvalidRecord(NamedTuple):
    """A record that cannot be read. The records after it can."""

    line: int
    reason: str


def find_last_line_end(buffer: bytes) -> int:
    """Return the offset just after the last line feed, or 0."""
    return buffer.rfind(b"\n") + 1


def iter_blocks(
    stream: Stream, find_end: Callable[[bytes], int] = find_last_line_end
) -> Iterator[Block | InvalidRecord]:
    """Yield blocks of about `CHUNK_BYTES`. `find_end` returns a buffer's last boundary, or 0.

    More than `MAX_RECORD_BYTES` without a boundary yields an `InvalidRecord`, and reading resumes
    at the next line. The complete records before a corruption precede its `ParseError`.
    """
    chunks = stream.iter_utf8_chunks()
    buffer, line = next(chunks), 1
    try:
        for chunk in chunks:
            if end := find_end(buffer):
                yield Block(buffer[:end], line)
                line += _count_lines(buffer, end)
            elif len(buffer) > MAX_RECORD_BYTES:
                yield InvalidRecord(line, RECORD_TOO_LONG)
                line += _count_lines(buffer, len(buffer))
                buffer, chunk = b"", _skip_to_line_end(chunk, chunks)
            buffer = buffer[end:] + chunk
    except ParseError as error:
        end = find_end(buffer)
        yield Block(buffer[:end], line)
        error.line = line + _count_lines(buffer, end)
        raise
    yield Block(buffer, line)


def iter_lines(stream: Stream) -> Iterator[tuple[int, str]]:
    """Yield (number, line), or raise `ParseError` at a line longer than `MAX_RECORD_BYTES`."""
    for block in iter_blocks(stream):
        if isinstance(block, InvalidRecord):
            raise ParseError(block.reason, block.line)
        yield from enumerate(decode_text(block.data).removesuffix("\n").split("\n"), block.line)


def _count_lines(buffer: bytes, end: int) -> int:
    # Five times as fast as bytes.count.
    return int(np.count_nonzero(np.frombuffer(buffer, np.uint8, end) == ord("\n")))


def _skip_to_line_end(chunk: bytes, chunks: Iterator[bytes]) -> bytes:
    while b"\n" not in chunk:
        chunk = next(chunks, b"\n")
    return chunk[chunk.index(b"\n") :]
