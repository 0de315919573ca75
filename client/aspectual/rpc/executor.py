"""The interface through which a job extracts from files, and its implementation for one machine.

With a large corpus, the job's own process only relays bytes. Scanner processes encode the
requests, and builder processes turn the responses into JSON Lines.
"""

import math
import pickle
from collections.abc import Generator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, nullcontext
from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple, Protocol

from aspectual.corpus.discovery import InputFile
from aspectual.corpus.options import ReadOptions
from aspectual.corpus.scan import ScanItem, ShardEnd, choose_scanner_count, scan_files
from aspectual.corpus.shards import Position
from aspectual.errors import AspectualError
from aspectual.rpc.batching import MIN_BATCH_LENGTH
from aspectual.rpc.connection import Connection
from aspectual.rpc.extraction import build_steps, encode_items
from aspectual.rpc.results import EncodedResult, EncodedStep, encode_step, has_skips
from aspectual.system import WorkerPool
from aspectual.v1 import aspectual_pb2 as pb

_SCANNERS_PER_BUILDER = 4


class Executor(Protocol):
    """Runs an extraction: on this machine, or on a Ray cluster."""

    def get_info(self, verbs: Sequence[str]) -> pb.InfoResponse:
        """Return the engine's description, with the forms of `verbs`."""

    def extract_files(
        self,
        files: Sequence[InputFile],
        start: Position,
        info: pb.InfoResponse,
        options: ReadOptions,
    ) -> Generator[EncodedStep]:
        """Yield the steps of `files` from `start` on, in order."""

    def close(self) -> None:
        """Cancel the remaining work, and release the servers or workers."""


class _Chunk(NamedTuple):
    """A few consecutive items of a shard: the smallest batch."""

    encoded_passages: list[bytes]
    request_size: int
    pickled_items: bytes
    shard_bytes_done: int


class LocalExecutor:
    """The `Executor` that scans in this machine's processes, and parses through `connection`."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def get_info(self, verbs: Sequence[str]) -> pb.InfoResponse:
        """Return the engine's description, with the forms of `verbs`."""
        return self._connection.get_info(verbs)

    def extract_files(
        self,
        files: Sequence[InputFile],
        start: Position,
        info: pb.InfoResponse,
        options: ReadOptions,
    ) -> Generator[EncodedStep]:
        """Yield the steps of `files` from `start` on, in order, with `shard_bytes_done` set."""
        builder_count = math.ceil(choose_scanner_count(files) / _SCANNERS_PER_BUILDER)
        split_shard = partial(_split_shard, info.limits.SerializeToString())
        chunks = scan_files(files, start, tuple(info.forms), options, convert_shard=split_shard)
        # If the interpreter's exit closed the scan, its processes would print tracebacks.
        with closing(chunks), WorkerPool(builder_count) if builder_count else nullcontext() as pool:
            extract_batch = partial(self._extract_batch, info.verbs, pool)
            batches = self._connection.map_batches(
                extract_batch, chunks, lambda chunk: chunk.request_size, has_skips, min_length=1
            )
            yield from chain.from_iterable(batches)

    def close(self) -> None:
        """Close the connection."""
        self._connection.close()

    def _extract_batch(
        self, verbs: Sequence[str], builders: WorkerPool | None, chunks: list[_Chunk]
    ) -> list[EncodedStep]:
        passages = list(chain.from_iterable(chunk.encoded_passages for chunk in chunks))
        response = self._connection.extract(passages, verbs)
        build = partial(_build_encoded_steps, [chunk.pickled_items for chunk in chunks], response)
        try:
            steps = builders.submit(build).result() if builders else build()
        except BrokenExecutor as error:
            raise AspectualError("a worker process was killed; run again to resume") from error
        for step, next_step in pairwise([*steps, None]):
            if isinstance(step, EncodedResult):
                step.shard_bytes_done = (
                    next_step.stored_bytes
                    if isinstance(next_step, ShardEnd)
                    else chunks[-1].shard_bytes_done
                )
        return steps


def _split_shard(encoded_limits: bytes, items: list[ScanItem]) -> list[_Chunk]:
    """Split a shard's items, which end with its `ShardEnd`, into chunks."""
    limits, shard_end = pb.Limits.FromString(encoded_limits), items[-1]
    assert isinstance(shard_end, ShardEnd)
    chunks = []
    for start in range(0, len(items), MIN_BATCH_LENGTH):
        chunk_items, passages = encode_items(items[start : start + MIN_BATCH_LENGTH], limits)
        bytes_done = shard_end.stored_bytes * (start + len(chunk_items)) // len(items)
        request_size = sum(map(len, passages))
        chunks.append(_Chunk(passages, request_size, pickle.dumps(chunk_items), bytes_done))
    return chunks


def _build_encoded_steps(pickled_chunks: list[bytes], response: bytes) -> list[EncodedStep]:
    items = list(chain.from_iterable(map(pickle.loads, pickled_chunks)))
    return list(map(encode_step, build_steps(items, response)))
