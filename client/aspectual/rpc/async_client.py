"""The asyncio client. It drives the synchronous one from threads, so the loop never blocks."""

import asyncio
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Callable,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, asynccontextmanager
from functools import cache, partial
from typing import Any

from aspectual.candidates.files import CandidateSource
from aspectual.corpus.options import ReadOptions
from aspectual.io.paths import StrPath
from aspectual.rpc.client import Client, SkipHandler, parse_verbs, unpack_steps, warn_of_skip
from aspectual.rpc.connection import Connection, ConnectOptions
from aspectual.rpc.texts import TextExtractor, Texts
from aspectual.schema.candidate import Candidate
from aspectual.v1 import aspectual_pb2 as pb

_READ_AHEAD_CHARACTERS = 8_000_000
_ITEM_OVERHEAD_CHARACTERS = 1_000


class AsyncClient:
    """The methods of `Client`, for `await` and `async for`."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._client = connection, Client(connection)

    async def info(self, verbs: str | Sequence[str] = ()) -> pb.InfoResponse:
        """Return the server's description, with the forms of `verbs`."""
        return await asyncio.to_thread(self._client.info, verbs)

    def extract(
        self,
        texts: Texts | AsyncIterable[str | Mapping[str, Any]],
        *,
        verbs: str | Sequence[str] = (),
        options: ReadOptions | None = None,
        on_skip: SkipHandler = warn_of_skip,
        **read_options: Any,
    ) -> AsyncIterator[Candidate]:
        """Yield the candidates of `texts`, also while an asynchronous source is waiting."""
        options = ReadOptions.from_keywords(options, **read_options)
        # Created in the first batch's thread, because it calls the server.
        get_extractor = cache(partial(TextExtractor, self._connection, parse_verbs(verbs), options))

        def extract_batch(batch: Texts, *, is_last: bool) -> Iterator[Candidate]:
            return unpack_steps(get_extractor().extract(batch, is_last=is_last), on_skip)

        if isinstance(texts, AsyncIterable):
            return _process_batches(texts, lambda batch: extract_batch(batch, is_last=not batch))  # type: ignore[arg-type]
        return _iter_in_thread(partial(extract_batch, texts, is_last=True))

    def extract_paths(
        self, paths: StrPath | Iterable[StrPath], **options: Any
    ) -> AsyncIterator[Candidate]:
        """Yield the candidates of files, directories, globs and URLs."""
        return _iter_in_thread(partial(self._client.extract_paths, paths, **options))

    def rank(
        self, candidates: CandidateSource | AsyncIterable[Candidate], **options: Any
    ) -> AsyncIterator[Candidate]:
        """Yield `candidates` with their scores, also while an asynchronous source is waiting."""
        rank_batch = partial(self._client.rank, **options)
        if isinstance(candidates, AsyncIterable):
            return _process_batches(candidates, rank_batch)
        return _iter_in_thread(partial(rank_batch, candidates))


@asynccontextmanager
async def connect_async(
    server: str | Sequence[str] | None = None, **options: Any
) -> AsyncIterator[AsyncClient]:
    """Connect as `connect` does, for an `async with` block."""
    connect_options = ConnectOptions.from_keywords(server=server, **options)
    connection = await asyncio.to_thread(Connection, connect_options)
    try:
        yield AsyncClient(connection)
    finally:
        await asyncio.to_thread(connection.close)


async def _iter_in_thread(
    create_iterator: Callable[[], Iterator[Candidate]],
) -> AsyncGenerator[Candidate]:
    # A dedicated thread, because a source that needs the loop's default executor could deadlock.
    thread = ThreadPoolExecutor(1)
    try:
        candidates = await asyncio.wrap_future(thread.submit(create_iterator))
        while candidate := await asyncio.wrap_future(thread.submit(lambda: next(candidates, None))):
            yield candidate
    finally:
        thread.shutdown(wait=False)


async def _process_batches[T](
    source: AsyncIterable[T], process_batch: Callable[[list[T]], Iterator[Candidate]]
) -> AsyncIterator[Candidate]:
    """Process the items that `source` has produced so far, so that no thread waits for it."""
    async with aclosing(_iter_available_batches(source)) as batches:
        async for batch in batches:
            async with aclosing(_iter_in_thread(partial(process_batch, batch))) as candidates:
                async for candidate in candidates:
                    yield candidate


async def _iter_available_batches[T](source: AsyncIterable[T]) -> AsyncGenerator[list[T]]:
    """Yield the items that have arrived since the previous batch. An empty batch marks the end."""
    buffer: list[T] = []
    buffered_size = 0
    buffer_changed, buffer_drained = asyncio.Event(), asyncio.Event()

    async def read_ahead() -> None:
        nonlocal buffered_size
        async for item in source:
            buffer.append(item)
            buffered_size += _estimate_size(item)
            buffer_changed.set()
            if buffered_size > _READ_AHEAD_CHARACTERS:
                buffer_drained.clear()
                await buffer_drained.wait()

    read_task = asyncio.create_task(read_ahead())
    read_task.add_done_callback(lambda _: buffer_changed.set())
    try:
        while buffer or not read_task.done():
            if not buffer:
                buffer_changed.clear()
                await buffer_changed.wait()
                continue
            batch, buffered_size = buffer.copy(), 0
            buffer.clear()
            buffer_drained.set()
            yield batch
        read_task.result()  # raises the source's error, after the results that precede it
        yield []
    finally:
        read_task.cancel()


def _estimate_size(item: object) -> int:
    values = item.values() if isinstance(item, Mapping) else [item]
    return _ITEM_OVERHEAD_CHARACTERS + sum(len(value) for value in values if isinstance(value, str))
