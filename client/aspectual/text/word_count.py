"""Vectorized counting of words and lines, which is many times faster than `str` methods."""

from collections.abc import Buffer, Sequence

import numpy as np
from numpy.typing import NDArray

from aspectual.text.normalization import SOFT_HYPHEN

type _Bitmap = NDArray[np.uint64]
"""A bit for each character, in little-endian order, and at least one spare bit."""

_OTHER_ALPHANUMERIC = 0xFF


def encode_single_byte(text: str) -> bytes:
    """Return one byte for each character of `text`, so that offsets are the same in both.

    ASCII and the soft hyphen keep their codes. Any other character becomes 0xFF if it is a letter
    or a digit, a space if it is white space, and otherwise "?".
    """
    if text.isascii():
        return text.encode()
    code_points = np.array([text]).view(np.uint32)
    offsets = np.flatnonzero(code_points > 0x7F)
    characters = code_points[offsets].view("U1")
    encoded = code_points.astype(np.uint8)
    encoded[offsets] = np.select(
        [np.strings.isalnum(characters), np.strings.isspace(characters), characters == SOFT_HYPHEN],
        [_OTHER_ALPHANUMERIC, ord(" "), ord(SOFT_HYPHEN)],
        default=ord("?"),
    )
    return encoded.tobytes()


def count_words_before(encoded: bytes, offsets: Sequence[int]) -> list[int]:
    """Count the words before each of `offsets` in the result of `encode_single_byte`.

    A word is a run of characters between white space that has a letter or a digit, in any
    script. Its position is that of its first letter or digit.
    """
    codes = np.frombuffer(encoded, np.uint8)
    # Subtraction wraps around below zero, so one comparison tests both ends of a range.
    is_alphanumeric = (codes | 0x20) - ord("a") < 26
    is_alphanumeric |= codes - ord("0") < 10
    is_alphanumeric |= codes == _OTHER_ALPHANUMERIC
    alphanumerics, visible = _pack_bits(is_alphanumeric), _pack_bits(codes > ord(" "))
    follows_visible = visible << np.uint64(1)
    follows_visible[1:] |= visible[:-1] >> 63
    # The carry of the addition moves each run's start past its leading punctuation.
    moved_starts = _add_bitmaps(visible & ~follows_visible, visible & ~alphanumerics)
    return _count_bits_before(moved_starts & alphanumerics, offsets)


def count_lines_before(encoded: Buffer, offsets: Sequence[int]) -> list[int]:
    """Count the line feeds before each of the ascending `offsets` in single-byte text."""
    codes = np.frombuffer(encoded, np.uint8, offsets[-1])
    counts: list[int] = np.flatnonzero(codes == ord("\n")).searchsorted(offsets).tolist()
    return counts


def _pack_bits(flags: NDArray[np.bool_]) -> _Bitmap:
    bitmap = np.zeros(len(flags) // 64 + 1, "<u8")
    packed = np.packbits(flags, bitorder="little")
    bitmap.view(np.uint8)[: len(packed)] = packed
    return bitmap


def _add_bitmaps(first: _Bitmap, second: _Bitmap) -> _Bitmap:
    """Add two bitmaps as little-endian integers whose sum fits."""
    total: _Bitmap = first + second
    overflowed = np.flatnonzero(total < first)
    while len(overflowed):
        carried = overflowed + 1
        total[carried] += np.uint64(1)
        overflowed = carried[total[carried] == 0]
    return total


def _count_bits_before(bitmap: _Bitmap, offsets: Sequence[int]) -> list[int]:
    limb_indices, bit_indices = np.divmod(np.array(offsets, np.uint64), 64)
    through_limb = np.bitwise_count(bitmap).cumsum()[limb_indices]
    from_offset = np.bitwise_count(bitmap[limb_indices] >> bit_indices)
    counts: list[int] = (through_limb - from_offset).tolist()
    return counts
