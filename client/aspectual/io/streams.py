"""The decompressed bytes of one file, whether it is on a disk, in an archive or in a pipe."""

import bz2
import io
import lzma
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import chain
from typing import IO, Any

from more_itertools import peekable

from aspectual.errors import AspectualError, InputError
from aspectual.io.decoding import detect_wide_encoding, transcode_to_utf8
from aspectual.io.paths import StrPath

CHUNK_BYTES = 2**20
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zstd")

_SAMPLE_BYTES = 16_384
_READ_BYTES = 65_536


class ParseError(Exception):
    """A file cannot be read from `line` on. The message names the cause and the fix."""

    def __init__(self, reason: str, line: int = 1) -> None:
        super().__init__(reason)
        self.line = line


def _open_gzip(file: IO[bytes]) -> Any:
    from isal import igzip  # zlib would limit the whole scan to 200 MB/s.

    return igzip.open(file)  # type: ignore[no-untyped-call]


def _open_zstd(file: IO[bytes]) -> Any:
    from compression import zstd

    # Reddit's dumps are compressed with `zstd --long=31`.
    return zstd.open(file, options={zstd.DecompressionParameter.window_log_max: 31})


_DECOMPRESSORS: dict[tuple[bytes, ...], Callable[[IO[bytes]], Any]] = {
    (b"\x1f\x8b",): _open_gzip,
    tuple(b"BZh%d" % level for level in range(1, 10)): bz2.open,
    (b"\xfd7zXZ\0",): lzma.open,
    (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18"): _open_zstd,  # The second signature is pzstd's.
}


class Stream:
    """A file that is read once. Compression is detected from its content.

    `head` (the first chunk), `sample` and `is_binary` consume nothing.

    Args:
        raw: The stored bytes.
        name: The path to report, whose extension hints at the format.
        encoding: The text's encoding, or None to detect it.
        is_member: Whether `raw` is an archive member, whose read errors mean corruption.
    """

    def __init__(
        self, raw: IO[bytes], name: str, encoding: str | None = None, *, is_member: bool = False
    ) -> None:
        self.name, self.encoding = name, encoding
        self._seekable_raw = raw if not is_member and raw.seekable() else None
        self._chunks = peekable(
            _read_until_corrupt(raw) if is_member else iter(partial(raw.read, CHUNK_BYTES), b"")
        )
        self.head: bytes = self._chunks.peek(b"")
        for signatures, open_compressed in _DECOMPRESSORS.items():
            if self.head.startswith(signatures):
                self._chunks = peekable(_read_until_corrupt(open_compressed(self.open_file())))
                self.head = self._chunks.peek()
                self._seekable_raw = None

    @cached_property
    def extension(self) -> str:
        """The extension under any compression suffix, in lower case and without its dot."""
        name = self.name.lower()
        if "://" in name:  # Drop the rest of an fsspec chain, or a fragment.
            name = name.rpartition("!/")[2].partition("::")[0].partition("#")[0]
        stem, suffix = os.path.splitext(name)
        if suffix in COMPRESSED_SUFFIXES:
            suffix = os.path.splitext(stem)[1]
        return suffix.removeprefix(".")

    @cached_property
    def sample(self) -> str:
        """The start of the text, for format detection."""
        encoding = self.encoding or self._wide_encoding or "utf-8"
        sample = self.head[:_SAMPLE_BYTES].decode(encoding, "replace").removeprefix("\ufeff")
        return sample if "\n" in sample else sample.replace("\r", "\n")

    @property
    def is_binary(self) -> bool:
        """Whether the sample has more than stray null characters, or only resembles UTF-16."""
        if "\0" in self.sample and self.sample.count("\0") > 2 + len(self.sample) // 1000:
            return True
        is_wide = not self.encoding and self._wide_encoding
        return bool(is_wide) and sum(map(str.isascii, self.sample)) < len(self.sample) // 2

    def iter_utf8_chunks(self) -> Iterator[bytes]:
        """Yield the text as chunks for `decode_text`, with a line feed at the end of each line."""
        chunks = transcode_to_utf8(self._chunks, self.encoding or self._wide_encoding)
        try:
            first = next(chunks)
            # With classic Mac OS line ends, a CSV cell may still contain line feeds.
            has_mac_line_ends = b"\r" in first.partition(b"\n")[0] and b"\r\n" not in first
            for chunk in chain([first], chunks):
                yield chunk.replace(b"\r", b"\n") if has_mac_line_ends else chunk
        except UnicodeError as error:
            raise ParseError(f"the text cannot be decoded ({error}); pass `encoding=`") from error

    def open_file(self) -> IO[bytes]:
        """Return the bytes as a sequential file."""
        return io.BufferedReader(_ChunkFile(self._chunks))

    @contextmanager
    def open_seekable_file(self) -> Iterator[IO[bytes]]:
        """Yield the bytes as a seekable file, which is a temporary copy unless `raw` is one."""
        if self._seekable_raw:
            self._seekable_raw.seek(0)
            yield self._seekable_raw
        else:
            with self.open_temporary_copy() as copy:
                yield copy

    @contextmanager
    def open_temporary_copy(self) -> Iterator[IO[bytes]]:
        """Yield the bytes as a temporary file."""
        with tempfile.TemporaryFile() as copy:
            copy.writelines(self._chunks)
            copy.seek(0)
            yield copy

    @cached_property
    def _wide_encoding(self) -> str | None:
        return detect_wide_encoding(self.head)


@contextmanager
def open_stream(path: StrPath, encoding: str | None = None) -> Iterator[Stream]:
    """Open a local file. An `OSError` or a `ParseError` in the block becomes an `InputError`."""
    try:
        with open(path, "rb") as raw:
            yield Stream(raw, os.fspath(path), encoding)
    except ParseError as error:
        raise InputError(f"{path}:{error.line}: {error}") from error
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"cannot read {path}: {cause}; check the path") from error


@contextmanager
def report_corruption(file_type: str, get_line: Callable[[], int] = lambda: 1) -> Iterator[None]:
    """Convert any exception that a library raises for a corrupt file into a `ParseError`."""
    try:
        yield
    except Exception as error:
        if isinstance(error, ParseError | AspectualError) or _is_system_error(error):
            raise
        reason = f"this {file_type} is damaged ({error}); save or fetch it again"
        raise ParseError(reason, get_line()) from error


def _is_system_error(error: Exception) -> bool:
    """Distinguish a failing disk or network from corruption that is raised as an `OSError`."""
    return isinstance(error, MemoryError) or (isinstance(error, OSError) and bool(error.errno))


class _ChunkFile(io.RawIOBase):
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._current = filter(None, chunks), io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if size := self._current.readinto(buffer):
            return size
        self._current = io.BytesIO(next(self._chunks, b""))
        return self._current.readinto(buffer)


def _read_until_corrupt(file: Any) -> Iterator[bytes]:
    """Yield full chunks and then a partial one, after which corruption raises `ParseError`."""
    chunk = io.BytesIO()
    try:
        with report_corruption("archive"):
            # One large read would lose the valid bytes before the corruption.
            while chunk.write(file.read1(min(_READ_BYTES, CHUNK_BYTES - chunk.tell()))):
                if chunk.tell() == CHUNK_BYTES:
                    yield chunk.getvalue()
                    chunk = io.BytesIO()
    except ParseError:
        yield chunk.getvalue()
        raise
    yield chunk.getvalue()
