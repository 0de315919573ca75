"""A corpus as a sequence of shards, each of which can be scanned in any process."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import tee
from typing import NamedTuple

from more_itertools import constrained_batches
from msgspec.structs import replace

from aspectual.corpus.chunks import ATTRIBUTE_NAMES_FIELD, Chunk, Loader, build_skip_chunk
from aspectual.corpus.discovery import InputFile
from aspectual.corpus.formats.dispatch import iter_chunks
from aspectual.corpus.option_validation import OptionValidator, sample_files
from aspectual.corpus.options import ReadOptions
from aspectual.errors import InputError
from aspectual.io.paths import redact_url
from aspectual.io.streams import CHUNK_BYTES, Stream

type _SizedChunk = tuple[int, Chunk]
"""A chunk, after the number of stored bytes that it accounts for."""

_SHARD_OVERHEAD_BYTES = 2048
_FILE_CHANGED = (
    "this file changed during the run, so some of its text may be missing; extract it again when"
    " nothing writes to it"
)


class Position(NamedTuple):
    """A point from which reading can resume: a shard, and a number of its items that are done.

    The shard may be one past its file's last. The items are then those of the next file's first.
    """

    file: int = 0
    shard: int = 0
    entries: int = 0


class Shard(NamedTuple):
    """About a megabyte of one file."""

    position: Position
    stored_bytes: int
    load: Loader
    detected_format: str = ""
    size: int = CHUNK_BYTES
    """Its approximate bytes after decompression."""


def iter_shards(
    files: Sequence[InputFile], options: ReadOptions, start: Position
) -> Iterator[Shard]:
    """Cut `files` into shards, from `start` on. The cuts depend only on the files and `options`.

    Raises:
        InputError: A disk or network failure, after which the run can resume.
    """
    done_count = start.entries
    for file_index in range(start.file, len(files)):
        chunks: Iterator[_SizedChunk] = _iter_file_chunks(files[file_index], options)
        if len(files) == 1 and files[0].size is None:
            chunks = _validate_pipe_options(chunks, options)
        for shard_index, (stored_bytes, chunk) in enumerate(chunks):
            if (file_index, shard_index) >= start[:2]:
                position = Position(file_index, shard_index, done_count)
                yield Shard(position, stored_bytes, chunk.load, chunk.detected_format, chunk.size)
                done_count = 0


def group_shards(shards: Iterable[Shard], size: int = CHUNK_BYTES) -> Iterator[Sequence[Shard]]:
    """Yield groups of about `size` bytes, so that small files do not each cost a worker's task."""
    return constrained_batches(
        shards, size, get_len=lambda shard: shard.size + _SHARD_OVERHEAD_BYTES, strict=False
    )


def check_read_options(files: Sequence[InputFile], options: ReadOptions) -> None:
    """Raise `InputError` for an option that applies to nothing in a sample of the corpus.

    A pipe can be read only once, so `iter_shards` checks it instead.
    """
    validator = OptionValidator(options)
    if validator.is_satisfied or any(file.size is None for file in files):
        return
    if options.keep:
        options = replace(options, keep=(*options.keep, ATTRIBUTE_NAMES_FIELD))
    for file in sample_files(files):
        with closing(_iter_file_chunks(file, options)) as chunks:
            validator.inspect_file(chunk for _, chunk in chunks)
        if validator.is_satisfied:
            return
    validator.check()


def _validate_pipe_options(
    chunks: Iterator[_SizedChunk], options: ReadOptions
) -> Iterator[_SizedChunk]:
    validator = OptionValidator(options)
    inspected_chunks, chunks = tee(chunks)
    validator.inspect_file(chunk for _, chunk in inspected_chunks)
    validator.check()
    return chunks


def _iter_file_chunks(file: InputFile, options: ReadOptions) -> Generator[_SizedChunk]:
    counted_bytes, size = 0, file.size or 0
    try:
        with file.open() as raw:
            for chunk in iter_chunks(Stream(raw, file.name, options.encoding), options):
                offset = max(counted_bytes, raw.tell()) if size else 0
                yield offset - counted_bytes, chunk
                counted_bytes = offset
    except (PermissionError, FileNotFoundError, IsADirectoryError) as error:
        yield size, build_skip_chunk(file.name, 1, f"{error.strerror}; check the file")
        return
    except OSError as error:
        cause = redact_url(str(error))
        raise InputError(f"cannot read {file.name}: {cause}; fix that and run again") from error
    if counted_bytes < size:  # Not every format is read to its end.
        yield size - counted_bytes, Chunk(list)
    if file.has_changed():
        yield 0, build_skip_chunk(file.name, 1, _FILE_CHANGED)
