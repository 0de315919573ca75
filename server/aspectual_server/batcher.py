"""One queue for all clients, cut into batches by token count."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import dataclass, field

import structlog

from aspectual.errors import ModelError
from aspectual_server import faults, metrics

log = structlog.get_logger()

_MAX_SMALL_JOB_TOKENS = 256


@dataclass(eq=False)
class _Job[Item, Result]:
    waiting: deque[tuple[int, Item, int]]
    """(position, item, tokens)"""
    results: dict[int, Result | Exception] = field(default_factory=dict)
    done: asyncio.Event = field(default_factory=asyncio.Event)
    queued_at: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        self.size = len(self.waiting)


type _Queue[Item, Result] = dict[Hashable, deque[_Job[Item, Result]]]
type _Batch[Item, Result] = list[tuple[_Job[Item, Result], int, Item]]


class Batcher[Item, Result]:
    """Runs up to `max_concurrent_batches` at once, taking from each client in turn, with no timer.

    Small jobs have a queue and one more slot of their own, so they never wait for a full batch.
    `check_health` raises if the engine fails on known input, which tells a bad item from a broken
    engine.
    """

    def __init__(
        self,
        run_batch: Callable[[list[Item]], Awaitable[Sequence[Result]]],
        *,
        count_tokens: Callable[[Item], int],
        max_batch_tokens: int,
        max_concurrent_batches: int,
        check_health: Callable[[], Awaitable[object]],
    ) -> None:
        self._run_batch, self._count_tokens = run_batch, count_tokens
        self._max_batch_tokens = max_batch_tokens
        self._max_concurrent_batches = max_concurrent_batches
        self._check_health = check_health
        self._small: _Queue[Item, Result] = {}
        self._large: _Queue[Item, Result] = {}
        self._arrival = asyncio.Event()

    async def serve(self) -> None:
        """Work until cancelled, or until the engine fails for good with a `ModelError`."""
        priorities = [[self._small]] + [[self._large, self._small]] * self._max_concurrent_batches
        slots = [asyncio.create_task(self._serve_slot(queues)) for queues in priorities]
        try:
            await asyncio.gather(*slots)
        finally:
            for slot in slots:
                slot.cancel()

    async def submit(self, items: Sequence[Item], *, client: Hashable) -> list[Result | Exception]:
        """Return each item's result or its own error, in order. Cancelling drops queued items."""
        if not items:
            return []
        sizes = [self._count_tokens(item) for item in items]
        job = _Job[Item, Result](deque(zip(range(len(items)), items, sizes, strict=True)))
        queue = self._small if sum(sizes) <= _MAX_SMALL_JOB_TOKENS else self._large
        queue.setdefault(client, deque()).append(job)
        metrics.QUEUE_DEPTH.inc(job.size)
        self._arrival.set()
        try:
            await job.done.wait()
        finally:
            metrics.QUEUE_DEPTH.dec(len(job.waiting))
            job.waiting.clear()
        return [job.results[position] for position in range(job.size)]

    async def _serve_slot(self, queues: list[_Queue[Item, Result]]) -> None:
        while True:
            queue = next(filter(None, queues), None)
            if queue is None:
                self._arrival.clear()
                await self._arrival.wait()
                continue
            max_tokens = self._max_batch_tokens
            if queue is self._small:
                max_tokens = min(max_tokens, _MAX_SMALL_JOB_TOKENS)
            if batch := self._take_batch(queue, max_tokens):
                await self._complete_batch(batch)

    def _take_batch(self, queue: _Queue[Item, Result], max_tokens: int) -> _Batch[Item, Result]:
        batch: _Batch[Item, Result] = []
        token_count = 0
        while queue:
            client, jobs = next(iter(queue.items()))
            job = jobs[0]
            if job.waiting:
                position, item, tokens = job.waiting[0]
                if batch and token_count + tokens > max_tokens:
                    break
                job.waiting.popleft()
                batch.append((job, position, item))
                token_count += tokens
                if position == 0:
                    metrics.QUEUE_WAIT.observe(time.monotonic() - job.queued_at)
            if not job.waiting:
                jobs.popleft()
            del queue[client]
            if jobs:
                queue[client] = jobs  # to the end of the queue
        metrics.QUEUE_DEPTH.dec(len(batch))
        return batch

    async def _complete_batch(self, batch: _Batch[Item, Result]) -> None:
        results = await self._run_with_bisection([item for *_, item in batch])
        for (job, position, _), result in zip(batch, results, strict=True):
            job.results[position] = result
            if len(job.results) == job.size:
                job.done.set()

    async def _run_with_bisection(self, items: list[Item]) -> Sequence[Result | Exception]:
        """Run a batch, halving it on failure until an item stands alone."""
        outcome = await self._try_batch(items)
        if not isinstance(outcome, Exception):
            return outcome
        if len(items) == 1:
            return [await self._retry_single_item(items[0])]
        middle = len(items) // 2
        first_half = await self._run_with_bisection(items[:middle])
        return [*first_half, *await self._run_with_bisection(items[middle:])]

    async def _retry_single_item(self, item: Item) -> Result | Exception:
        """Return an error only if `item` fails again between two passing health checks."""
        await self._require_healthy_engine()
        outcome = await self._try_batch([item])
        if not isinstance(outcome, Exception):
            return outcome[0]
        await self._require_healthy_engine()
        log.error("item_failed", error=type(outcome).__name__)  # its message may quote the text
        return outcome

    async def _require_healthy_engine(self) -> None:
        try:
            await self._check_health()
        except Exception as error:
            raise faults.EngineError(
                f"the engine fails on text that is known to work ({faults.get_first_line(error)});"
                " check the machine's memory, and restart the server"
            ) from error

    async def _try_batch(self, items: list[Item]) -> Sequence[Result] | Exception:
        """Return a batch's results or its error, but raise an error that leaves no engine."""
        try:
            return await self._run_batch(items)
        except ModelError:
            raise
        except Exception as error:
            if isinstance(error, MemoryError):
                metrics.OUT_OF_MEMORY.inc()
            return error
