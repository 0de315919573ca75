"""A cache in memory that all worker processes share, with no lock."""

import ctypes
import struct
from hashlib import blake2b
from multiprocessing.sharedctypes import RawArray
from zlib import crc32

_KEY_BYTES = 16
_HEADER = struct.Struct(f"<{_KEY_BYTES}sII")  # key, the value's length, checksum
_BYTES_PER_INDEX_ENTRY = 64


class SentenceCache:
    """A ring buffer of values under a hash index. The oldest values are overwritten first.

    A worker can be killed at any moment, so none may hold a lock. Instead each entry stores its
    key and a checksum, and one that is overwritten or half written reads as a miss. Pass the
    cache to a process when it is spawned.
    """

    def __init__(self, size_bytes: int) -> None:
        index_size = size_bytes // _BYTES_PER_INDEX_ENTRY
        # The last element is the offset at which the next entry is written.
        self._offsets = RawArray(ctypes.c_uint64, index_size + 1)
        self._ring = RawArray(ctypes.c_ubyte, size_bytes - 8 * index_size)
        self._index_size, self._ring_size = index_size, len(self._ring)

    @staticmethod
    def compute_key(text: str) -> bytes:
        """Return the key of `text`."""
        return blake2b(text.encode(), digest_size=_KEY_BYTES).digest()

    def get(self, key: bytes) -> bytes | None:
        """Return the value of `key`, if it is still stored."""
        if not self._index_size:
            return None
        offset = self._offsets[self._get_index(key)]
        stored_key, length, checksum = _HEADER.unpack_from(self._ring, offset)
        if stored_key != key:
            return None
        start = offset + _HEADER.size
        value = bytes(memoryview(self._ring)[start : start + length])
        return value if crc32(key + value) == checksum else None

    def put(self, key: bytes, value: bytes) -> None:
        """Store `value`, unless it is larger than the cache."""
        entry = _HEADER.pack(key, len(value), crc32(key + value)) + value
        if len(entry) > self._ring_size:
            return
        offset = self._offsets[-1]
        if offset + len(entry) > self._ring_size:
            offset = 0
        self._offsets[-1] = offset + len(entry)
        struct.pack_into(f"{len(entry)}s", self._ring, offset, entry)
        self._offsets[self._get_index(key)] = offset

    def _get_index(self, key: bytes) -> int:
        return int.from_bytes(key[:8]) % self._index_size
