"""The worker pools behind the service, and the networks that they call on a GPU."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from aspectual.v1 import aspectual_pb2 as pb
from aspectual_server import metrics
from aspectual_server.dispatcher import Dispatcher
from aspectual_server.extraction import EXTRACT, Extractor
from aspectual_server.limits import LIMITS
from aspectual_server.method import Handler, Method, PoolSpec, check_health
from aspectual_server.models.runtime import explain_load_errors
from aspectual_server.parsing.engines import EngineSpec
from aspectual_server.ranking.ranker import RANK, plan_ranker
from aspectual_server.sentence_cache import SentenceCache
from aspectual_server.settings import Settings
from aspectual_server.verbs import (
    DEFAULT_LEMMAS,
    DEFAULT_VERBS,
    Verbs,
    inflect_lemmas,
    normalize_lemmas,
)
from aspectual_server.workers import Workers, call_without_state

Answer = Callable[[bytes, Hashable], Coroutine[None, None, bytes]]
"""From a request and its client to the response."""

# A passage may have several sentences besides the one that is parsed.
_WINDOW_BYTES_PER_TOKEN = 32
_CPUS_PER_SPLITTER = 12


class Backend:
    """Everything that the service does, without the transport."""

    def __init__(self, settings: Settings, engine: EngineSpec) -> None:
        self._settings, pool = settings, engine.pool
        batch_tokens = pool.max_concurrent_batches * pool.max_batch_tokens
        self.info = pb.InfoResponse(
            version=version("aspectual"),
            limits=LIMITS,
            window_bytes=batch_tokens * _WINDOW_BYTES_PER_TOKEN,
            rank_model=Path(settings.rank_model).name,
        )
        self.info.MergeFrom(engine.info)
        splitter_count = 1 + settings.cpu_count // _CPUS_PER_SPLITTER
        self._splitters = Workers(
            object,
            process_count=splitter_count,
            slot_count=splitter_count,
            hidden_modules=("spacy",),
            on_restart=metrics.report_worker_restart,
        )
        self._pools: list[Workers[Any]] = [self._splitters]
        cache = SentenceCache(settings.cache_mb * 2**20)
        self._engine_pool, self._create_extractor = pool, partial(Extractor, engine.load, cache)
        self._dispatchers: dict[Method, Dispatcher] = {}
        self._ranker_start: asyncio.Task[None] | None = None
        self._ranker_ready = asyncio.Event()

    async def start(self) -> None:
        """Load the parser and check it, or raise `ModelError`."""
        parser = self._start_dispatcher(EXTRACT, self._create_extractor, self._engine_pool)
        await asyncio.gather(parser, self._splitters.start())

    async def serve(self) -> None:
        """Run batches until cancelled, or until an engine fails with a `ModelError`."""

        async def serve_ranker() -> None:
            await self._ranker_ready.wait()
            await self._dispatchers[RANK].batcher.serve()

        await asyncio.gather(self._dispatchers[EXTRACT].batcher.serve(), serve_ranker())

    def close(self) -> None:
        """Kill every worker."""
        for workers in self._pools:
            workers.close()

    async def get_verbs(self, lemmas: Sequence[str]) -> Verbs:
        """Return the forms of a request's `lemmas`, or raise `InputError`."""
        normalized = normalize_lemmas(lemmas)
        if normalized == DEFAULT_LEMMAS:
            return DEFAULT_VERBS
        return await self._splitters.call(call_without_state, inflect_lemmas, normalized)

    async def extract(self, request: bytes, client: Hashable) -> bytes:
        """Return the `ExtractResponse` to an `ExtractRequest`."""
        return await self._dispatchers[EXTRACT].answer(request, client=client)

    async def rank(self, request: bytes, client: Hashable) -> bytes:
        """Return the `RankResponse` to a `RankRequest`. The first call loads the model."""
        if not self._ranker_ready.is_set():
            if self._ranker_start is None or self._ranker_start.done():  # or try again
                self._ranker_start = asyncio.create_task(self._start_ranker())
            start = self._ranker_start
            await asyncio.wait([start])  # which goes on if this caller is cancelled
            start.result()
        return await self._dispatchers[RANK].answer(request, client=client)

    async def _start_ranker(self) -> None:
        create_ranker, pool = await asyncio.to_thread(
            plan_ranker, self._settings.rank_model, self.info.device, self._settings.cpu_count
        )
        await self._start_dispatcher(RANK, create_ranker, pool)
        self._ranker_ready.set()

    async def _start_dispatcher(
        self, method: Method, create_handler: Callable[[], Handler], pool: PoolSpec
    ) -> None:
        services: dict[str, Callable[..., object]] = {}
        workers = Workers(
            create_handler,
            process_count=pool.process_count,
            slot_count=pool.max_concurrent_batches + pool.has_small_job_slot,
            services=services,
            hidden_modules=pool.hidden_modules,
            on_restart=metrics.report_worker_restart,
        )
        self._pools.append(workers)
        self._dispatchers[method] = Dispatcher(
            method,
            workers,
            self._splitters,
            max_batch_tokens=pool.max_batch_tokens,
            max_concurrent_batches=pool.max_concurrent_batches,
        )

        def load_gpu_runtimes() -> None:
            services.update({name: load().run for name, load in pool.gpu_runtimes.items()})

        try:
            with explain_load_errors(pool.model_directory):
                await asyncio.gather(workers.start(), asyncio.to_thread(load_gpu_runtimes))
                await workers.call(check_health)
        except BaseException:
            workers.close()
            raise
