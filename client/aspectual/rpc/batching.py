"""Concurrent batches, sized by their measured latency.

Results are saved in order, so an interrupted job loses the work that is in flight. Batches are
therefore sized to keep `_TARGET_LATENCY_SECONDS` of work in flight, whatever the servers' speed.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from aspectual.system import map_ordered

MIN_BATCH_LENGTH = 8
"""Enough texts for a faulty engine to exceed the failures that one batch may have."""

_TARGET_LATENCY_SECONDS = 1.5
_BATCHES_PER_SERVER = 8
_BATCHES_PER_WINDOW = 4
"""At the maximum batch size, two of the server's windows are in flight."""
_INITIAL_BATCH_BYTES = 1024
_MAX_GROWTH_FACTOR = 1.5
"""Per completed batch. A small batch can overtake others, and so overstate the throughput."""
_MAX_FILL_SECONDS = 0.25
"""A slow source's batch is sent before it is full."""
_MAX_THREADS = 4096


class BatchSizer:
    """Derives `batch_bytes` from the throughput that completed batches had. Thread-safe."""

    def __init__(self, window_bytes: int) -> None:
        self._max_batch_bytes = max(_INITIAL_BATCH_BYTES, window_bytes // _BATCHES_PER_WINDOW)
        self.batch_bytes: float = _INITIAL_BATCH_BYTES
        self._bytes_in_flight = 0
        self._lock = threading.Lock()

    def start_batch(self, size: int) -> int:
        """Register a batch, and return the bytes in flight, which include its own."""
        with self._lock:
            self._bytes_in_flight += size
            return self._bytes_in_flight

    def finish_batch(self, size: int, queued_bytes: int, latency: float, max_pending: int) -> None:
        """Adjust `batch_bytes` after a batch for which `start_batch` returned `queued_bytes`."""
        with self._lock:
            self._bytes_in_flight -= size
            if size and latency:
                # Servers work in arrival order, so all those bytes took `latency` seconds.
                target_bytes = queued_bytes / latency * _TARGET_LATENCY_SECONDS / max_pending
                limit = min(self.batch_bytes * _MAX_GROWTH_FACTOR, self._max_batch_bytes)
                self.batch_bytes = min(target_bytes, limit)


def map_batches[Item, Result](
    process_batch: Callable[[list[Item]], Result],
    items: Iterable[Item],
    *,
    get_size: Callable[[Item], int],
    min_length: int = MIN_BATCH_LENGTH,
    window_bytes: int,
    count_servers: Callable[[], int],
) -> Iterator[Result]:
    """Yield `process_batch` of consecutive batches of `items`, in order, running several at once.

    Args:
        process_batch: Sends a batch to a server. It runs in a thread.
        items: The input, which is read lazily.
        get_size: Returns the bytes that an item adds to a request.
        min_length: The fewest items in a full batch.
        window_bytes: The bytes in flight that saturate one server.
        count_servers: Returns the current number of servers.
    """
    sizer = BatchSizer(window_bytes)
    threads = ThreadPoolExecutor(_MAX_THREADS)  # they are started on demand

    def get_max_pending() -> int:
        return _BATCHES_PER_SERVER * count_servers()

    def run_batch(batch: list[Item], size: int) -> Result:
        queued_bytes, start = sizer.start_batch(size), time.monotonic()
        result = process_batch(batch)
        sizer.finish_batch(size, queued_bytes, time.monotonic() - start, get_max_pending())
        return result

    def submit(sized_batch: tuple[list[Item], int]) -> Future[Result]:
        return threads.submit(run_batch, *sized_batch)

    try:
        batches = _iter_batches(items, get_size, min_length, sizer)
        yield from map_ordered(submit, batches, max_pending=get_max_pending)
    finally:
        threads.shutdown(wait=False)


def _iter_batches[Item](
    items: Iterable[Item], get_size: Callable[[Item], int], min_length: int, sizer: BatchSizer
) -> Iterator[tuple[list[Item], int]]:
    batch: list[Item] = []
    size, deadline = 0, time.monotonic() + _MAX_FILL_SECONDS
    for item in items:
        batch.append(item)
        size += get_size(item)
        is_full = size >= sizer.batch_bytes and len(batch) >= min_length
        if is_full or time.monotonic() > deadline:
            yield batch, size
            batch, size, deadline = [], 0, time.monotonic() + _MAX_FILL_SECONDS
    if batch:
        yield batch, size
