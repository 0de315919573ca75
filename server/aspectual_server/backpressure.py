"""Bounding the work in flight: quotas that shed load, and backpressure for streams."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager

_REQUEST_OVERHEAD_BYTES = 512


class OverloadError(Exception):
    """A call that is worth trying again later."""


class Quota:
    """A capacity that calls hold parts of, and are rejected past."""

    def __init__(self, capacity: int, resource_name: str) -> None:
        self._free, self._resource_name = capacity, resource_name

    @contextmanager
    def hold(self, amount: int) -> Iterator[None]:
        """Hold `amount`, or raise `OverloadError` at once."""
        if amount > self._free:
            raise OverloadError(f"the server has too many {self._resource_name}; try again shortly")
        self._free -= amount
        try:
            yield
        finally:
            self._free += amount


def compute_cost(request: bytes) -> int:
    """Return a request's size with an overhead, so that even empty ones add up."""
    return len(request) + _REQUEST_OVERHEAD_BYTES


async def relay_stream(
    requests: AsyncIterator[bytes],
    answer: Callable[[bytes], Coroutine[None, None, bytes]],
    write: Callable[[bytes], Awaitable[None]],
    *,
    window_bytes: int,
) -> None:
    """Answer requests concurrently and write in order, reading at most `window_bytes` ahead."""
    pending = asyncio.Queue[tuple[asyncio.Task[bytes], int] | None]()
    written, unwritten_bytes = asyncio.Event(), 0

    async def write_in_order() -> None:
        nonlocal unwritten_bytes
        while entry := await pending.get():
            response, cost = entry
            await write(await response)
            unwritten_bytes -= cost
            written.set()

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(write_in_order())
        async for request in requests:
            cost = compute_cost(request)
            pending.put_nowait((tasks.create_task(answer(request)), cost))
            unwritten_bytes += cost
            while unwritten_bytes >= window_bytes:
                written.clear()
                await written.wait()
        pending.put_nowait(None)
