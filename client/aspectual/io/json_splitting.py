"""Splitting and measuring JSON before it is parsed, since parsing can take 30 times its size."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aspectual.io.streams import CHUNK_BYTES, ParseError

MAX_DEPTH = 100
MAX_VALUE_BYTES = 64 * 2**20
MAX_ELEMENT_COUNT = 4_000_000

_IS_STRUCTURAL = np.isin(np.arange(256), list(b'"[]{},'))
_DEPTH_CHANGES = np.zeros(256, np.int8)
_DEPTH_CHANGES[list(b"[{")], _DEPTH_CHANGES[list(b"]}")] = 1, -1


class _Structure(NamedTuple):
    """The brackets and commas of one chunk that are outside strings."""

    chunk: bytes
    offsets: NDArray[np.intp]
    depth_changes: NDArray[np.int8]
    depths: NDArray[np.int64]
    """The nesting depth after each."""


def split_json(chunks: Iterable[bytes], *, is_array: bool) -> Iterator[bytes]:
    """Yield the unparsed items of an array, or else the objects that follow one another.

    Raises:
        ParseError: A value exceeds `MAX_VALUE_BYTES`, or the last is incomplete. Its `line` is
            the number of that value.
    """
    pending, value_count, depth = bytearray(), 0, 0
    for chunk, offsets, depth_changes, depths in _iter_structure(chunks):
        is_boundary = (depths == 0) & (depth_changes < 0)
        if is_array:  # An array's own brackets and commas separate its items.
            is_boundary |= (depths == 1) & (depth_changes >= 0)
        start = 0
        for offset in offsets[is_boundary].tolist():
            pending += chunk[start : offset if is_array else offset + 1]
            if value := bytes(pending).strip(b", \t\r\n"):
                value_count += 1
                yield value
            pending.clear()
            start = offset + 1
        pending += chunk[start:]
        depth = depths[-1] if len(depths) else depth
        if len(pending) > MAX_VALUE_BYTES:
            raise ParseError(
                f"record {value_count + 1:,} exceeds the limit of {MAX_VALUE_BYTES >> 20} MB, or"
                " has an unclosed string or bracket; fix it, or save the file as JSON Lines",
                value_count + 1,
            )
    if depth or pending.strip(b", \t\r\n"):
        raise ParseError(
            f"the JSON is not valid from record {value_count + 1:,} on (it is incomplete); fix it,"
            " or fetch the file again",
            value_count + 1,
        )


def find_exceeded_limit(value: bytes) -> str | None:
    """Return a message if `value` exceeds `MAX_DEPTH` or `MAX_ELEMENT_COUNT`, or else None."""
    if len(value) <= MAX_ELEMENT_COUNT and value.count(b"[") + value.count(b"{") <= MAX_DEPTH:
        return None
    element_count = 0
    chunks = (value[start : start + CHUNK_BYTES] for start in range(0, len(value), CHUNK_BYTES))
    for structure in _iter_structure(chunks):
        if structure.depths.max(initial=0) > MAX_DEPTH:
            return f"this record is nested more than {MAX_DEPTH} levels deep; flatten it"
        element_count += int(np.count_nonzero(structure.depth_changes >= 0))
        if element_count > MAX_ELEMENT_COUNT:
            return f"this record has more than {MAX_ELEMENT_COUNT:,} values; split it"
    return None


def _iter_structure(chunks: Iterable[bytes]) -> Iterator[_Structure]:
    depth, quote_count, open_escape = 0, 0, b""
    for chunk in chunks:
        # With escapes masked, every remaining quotation mark opens or closes a string.
        masked = (open_escape + chunk).replace(b"\\\\", b"__").replace(b'\\"', b"__")
        codes = np.frombuffer(masked, np.uint8)[len(open_escape) :]
        offsets = np.flatnonzero(_IS_STRUCTURAL.take(codes))
        is_quote = codes[offsets] == ord('"')
        offsets = offsets[~is_quote & ((quote_count + is_quote.cumsum()) % 2 == 0)]
        depth_changes = _DEPTH_CHANGES[codes[offsets]]
        yield _Structure(
            chunk, offsets, depth_changes, depth + depth_changes.cumsum(dtype=np.int64)
        )
        depth += int(depth_changes.sum())
        quote_count += int(is_quote.sum())
        open_escape = b"\\" if masked.endswith(b"\\") else b""
