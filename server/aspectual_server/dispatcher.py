"""A request's way through the server's process, which only moves its bytes.

Workers decode a request, keep its contents until they are answered, and encode the response.
"""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

from aspectual.errors import InputError
from aspectual_server import metrics
from aspectual_server.batcher import Batcher
from aspectual_server.method import Handler, Method, answer_batch, check_health, run_measured
from aspectual_server.workers import WorkerCrashError, Workers

BYTES_PER_TOKEN = 4


class Dispatcher:
    """Batches one method's requests for `workers`, and splits those that are large or fail."""

    def __init__(
        self,
        method: Method,
        workers: Workers[Handler],
        splitters: Workers[Any],
        *,
        max_batch_tokens: int,
        max_concurrent_batches: int,
    ) -> None:
        self._method, self._workers, self._splitters = method, workers, splitters
        self._max_batch_bytes = max_batch_tokens * BYTES_PER_TOKEN
        self.batcher = Batcher(
            self._run_batch,
            count_tokens=lambda request: len(request) // BYTES_PER_TOKEN + 1,
            max_batch_tokens=max_batch_tokens,
            max_concurrent_batches=max_concurrent_batches,
            check_health=partial(workers.call, check_health),
        )

    async def answer(self, request: bytes, *, client: Hashable) -> bytes:
        """Return the response to `request`, in which a text that fails alone is marked as failed.

        Raises `InputError` for an invalid request, and `MemoryError` if one text does not fit.
        """
        if len(request) > self._max_batch_bytes:
            return await self._answer_in_parts(request, self._max_batch_bytes, client)
        (result,) = await self.batcher.submit([request], client=client)
        if isinstance(result, InputError):
            raise result
        if isinstance(result, Exception):
            return await self._answer_in_parts(request, 0, client)
        return result

    async def _answer_in_parts(self, request: bytes, part_bytes: int, client: Hashable) -> bytes:
        layout, parts = await self._call_splitter(self._method.split, request, part_bytes)
        results = await self.batcher.submit(parts, client=client)
        responses: list[bytes | None] = []
        for part, result in zip(parts, results, strict=True):
            if isinstance(result, bytes):
                responses.append(result)
            elif part_bytes:
                responses.append(await self._answer_in_parts(part, 0, client))
            elif isinstance(result, MemoryError):
                raise result
            else:
                responses.append(None)
        return await self._call_splitter(self._method.merge, layout, responses)

    async def _run_batch(self, requests: list[bytes]) -> list[bytes | InputError]:
        responses, measurements = await self._workers.call(answer_batch, requests)
        metrics.publish(measurements)
        return responses

    async def _call_splitter[T](self, function: Callable[..., T], *arguments: object) -> T:
        try:
            result, measurements = await self._splitters.call(run_measured, function, *arguments)
        except WorkerCrashError as error:
            # The limits bound this work, so what ends two processes in a row is the system,
            # which kills them when it is short of memory.
            raise MemoryError from error
        metrics.publish(measurements)
        return result  # type: ignore[no-any-return]
