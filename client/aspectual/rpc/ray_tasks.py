"""The code that runs in Ray's workers: reading files, and extracting from shards."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import NamedTuple

from aspectual.corpus.discovery import InputFile, find_files
from aspectual.corpus.options import ReadOptions
from aspectual.corpus.scan import scan_shards
from aspectual.corpus.shards import Position, Shard, group_shards, iter_shards
from aspectual.errors import InputError, ServerError
from aspectual.rpc.connection import Connection, ConnectOptions
from aspectual.rpc.extraction import extract_items
from aspectual.rpc.results import EncodedStep, encode_step
from aspectual.rpc.server_pool import check_same_model
from aspectual.v1 import aspectual_pb2 as pb
from aspectual.v1 import format_model_identity

type ShardBatch = Sequence[Shard]

_connections: dict[ConnectOptions, Connection] = {}


class FileGroup(NamedTuple):
    """Consecutive files of a corpus, which one process reads."""

    files: Sequence[InputFile]
    start: Position
    """Where to begin. Its `file` is the index of `files[0]` in the whole corpus."""
    working_directory: str
    """The directory that relative paths refer to."""

    def iter_batches(self, options: ReadOptions, batch_bytes: int) -> Iterator[ShardBatch]:
        """Yield the files' shards, in batches of about `batch_bytes`."""
        shards = iter_shards(self.files, options, self.start._replace(file=0))
        return group_shards(map(self._renumber_shard, shards), batch_bytes)

    def _renumber_shard(self, shard: Shard) -> Shard:
        position = shard.position._replace(file=self.start.file + shard.position.file)
        return shard._replace(position=position)


class FileReader:
    """The actor that opens and decompresses file groups, one batch per call."""

    def __init__(self) -> None:
        self._batches: Iterator[ShardBatch] = iter(())
        self._next_key: tuple[Position, int] | None = None

    def can_read(self, group: FileGroup) -> bool:
        """Return whether this node has the same files that the driver found."""
        with suppress(OSError):  # absolute paths and URLs may be reachable without it
            os.chdir(group.working_directory)
        try:
            return find_files([file.path for file in group.files]) == list(group.files)
        except InputError:
            return False

    def read_batch(
        self, group: FileGroup, options: ReadOptions, batch_bytes: int, index: int
    ) -> tuple[bool, ShardBatch]:
        """Return whether `group` has a batch at `index`, and that batch.

        The result depends on the arguments alone, so Ray can repeat a call on a restarted actor.
        """
        if self._next_key != (group.start, index):
            if not self.can_read(group):
                raise ServerError("Ray lost the node that was reading the files; run again")
            self._batches = islice(group.iter_batches(options, batch_bytes), index, None)
        self._next_key = (group.start, index + 1)
        batch = next(self._batches, ())
        return bool(batch), batch


def get_encoded_info(connect_options: ConnectOptions, verbs: Sequence[str]) -> bytes:
    """Return the serialized description of this worker's engine."""
    with _use_connection(connect_options) as connection:
        return connection.get_info(verbs).SerializeToString()


def extract_shards(
    connect_options: ConnectOptions, encoded_info: bytes, options: ReadOptions, shards: ShardBatch
) -> list[EncodedStep]:
    """Scan and parse `shards`. Raise `ServerError` if the engine differs from `encoded_info`."""
    info = pb.InfoResponse.FromString(encoded_info)
    with _use_connection(connect_options) as connection:
        check_same_model(set(map(format_model_identity, (info, connection.get_info()))))
        items = scan_shards(shards, tuple(info.forms), options)
        return list(map(encode_step, extract_items(connection, info, items)))


@contextmanager
def _use_connection(options: ConnectOptions) -> Iterator[Connection]:
    """Yield this worker's connection, which is kept between tasks unless its server fails."""
    if options not in _connections:
        _connections[options] = Connection(options)
    try:
        yield _connections[options]
    except ServerError:
        _connections.pop(options).close()
        raise
