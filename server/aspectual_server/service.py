"""The gRPC methods: who may call them, and the status codes of their errors."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import grpc

from aspectual.errors import AspectualError, InputError, ModelError
from aspectual.v1 import FAULT, IDENTITY, RETRY_HINT, format_model_identity
from aspectual.v1 import aspectual_pb2 as pb
from aspectual_server import metrics
from aspectual_server.backend import Answer, Backend
from aspectual_server.backpressure import OverloadError, Quota, compute_cost, relay_stream
from aspectual_server.faults import EngineError
from aspectual_server.limits import LIMITS
from aspectual_server.security import is_authorized

Context = grpc.aio.ServicerContext[Any, Any]

SERVICE_NAME = pb.DESCRIPTOR.services_by_name["AspectualService"].full_name
_MAX_UNARY_FRACTION = 0.3
_RETRY_MILLISECONDS = 500
_NO_MEMORY = "the server ran out of memory; free some on its machine or GPU, or lower --threads"


class Service:
    """`aspectual.v1.AspectualService`. Only the messages of `Info` are decoded in this process."""

    def __init__(self, backend: Backend, *, token: str | None) -> None:
        self._backend, self._token = backend, token
        self._window_bytes = backend.info.window_bytes
        self._unary_bytes = Quota(self._window_bytes, "calls waiting")
        self._streams = Quota(LIMITS.streams, "open streams")
        self._interrupters: set[asyncio.Timeout] = set()
        self.is_ready = False
        self.open_call_count = 0
        self.failure: asyncio.Future[ModelError] = asyncio.Future()
        """Why the engine has failed, once it has."""

    def build_handler(self) -> grpc.GenericRpcHandler:
        """Return the methods, for `Server.add_generic_rpc_handlers`."""
        streams = {"ExtractStream": self._backend.extract, "Rank": self._backend.rank}
        methods: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
            name: grpc.stream_stream_rpc_method_handler(partial(self._answer_stream, name, answer))
            for name, answer in streams.items()
        }
        methods["Extract"] = grpc.unary_unary_rpc_method_handler(self._extract)
        methods["Info"] = grpc.unary_unary_rpc_method_handler(
            self._get_info, pb.InfoRequest.FromString, pb.InfoResponse.SerializeToString
        )
        return grpc.method_handlers_generic_handler(SERVICE_NAME, methods)

    def fail(self, error: ModelError) -> None:
        """End every open call and reject new ones, saying that their text is not at fault."""
        if self.failure.done():
            return
        self.failure.set_result(error)
        for interrupter in self._interrupters:
            interrupter.reschedule(0)

    async def _get_info(self, request: pb.InfoRequest, context: Context) -> pb.InfoResponse:
        async with self._handle_call("Info", context):
            verbs = await self._backend.get_verbs(request.verbs)
            response = pb.InfoResponse(verbs=verbs.lemmas, forms=verbs.forms, lemmas=verbs.forms)
            response.MergeFrom(self._backend.info)
            return response

    async def _extract(self, request: bytes, context: Context) -> bytes:
        # Capping one call's cost always leaves room for small calls beside large ones.
        cost = min(compute_cost(request), int(self._window_bytes * _MAX_UNARY_FRACTION))
        async with self._handle_call("Extract", context):
            with self._unary_bytes.hold(cost):
                return await self._backend.extract(request, object())

    async def _answer_stream(
        self, method: str, answer: Answer, requests: AsyncIterator[bytes], context: Context
    ) -> None:
        client = context.peer()  # a connection is one client, however many streams it opens
        async with self._handle_call(method, context):
            with self._streams.hold(1), metrics.STREAMS.track_inprogress():
                try:
                    await relay_stream(
                        requests,
                        lambda request: answer(request, client),
                        context.write,
                        window_bytes=self._window_bytes,
                    )
                except* (AspectualError, MemoryError) as errors:
                    raise errors.exceptions[0] from None

    @asynccontextmanager
    async def _handle_call(self, method: str, context: Context) -> AsyncIterator[None]:
        """Check the caller, turn errors into status codes, and count the call."""
        started, code, details = time.monotonic(), grpc.StatusCode.UNKNOWN, ""
        self.open_call_count += 1
        try:
            if not is_authorized(context.invocation_metadata(), self._token):
                code = grpc.StatusCode.UNAUTHENTICATED
                details = "the server needs its token; set ASPECTUAL_TOKEN or use --token-file"
            elif not self.is_ready:
                code, details = grpc.StatusCode.UNAVAILABLE, "the server is still loading its model"
            else:
                async with self._interrupt_on_failure():
                    identity = format_model_identity(self._backend.info)
                    await context.send_initial_metadata([(IDENTITY, identity)])
                    yield
                code = grpc.StatusCode.OK
        except (EngineError, MemoryError) as error:
            code = grpc.StatusCode.UNAVAILABLE
            details = _NO_MEMORY if isinstance(error, MemoryError) else str(error)
            context.set_trailing_metadata([(FAULT, "engine")])
        except InputError as error:
            code, details = grpc.StatusCode.INVALID_ARGUMENT, str(error)
        except ModelError as error:
            code, details = grpc.StatusCode.FAILED_PRECONDITION, str(error)
        except OverloadError as error:
            code, details = grpc.StatusCode.RESOURCE_EXHAUSTED, str(error)
            context.set_trailing_metadata([(RETRY_HINT, str(_RETRY_MILLISECONDS))])
        except asyncio.CancelledError:
            is_late = context.time_remaining() == 0
            code = grpc.StatusCode.DEADLINE_EXCEEDED if is_late else grpc.StatusCode.CANCELLED
            raise
        finally:
            self.open_call_count -= 1
            metrics.REQUESTS.labels(method, code.name).inc()
            metrics.REQUEST_DURATION.labels(method).observe(time.monotonic() - started)
        if details:
            await context.abort(code, details)

    @asynccontextmanager
    async def _interrupt_on_failure(self) -> AsyncIterator[None]:
        """Run a call's body, and raise `EngineError` in it as soon as the engine fails."""
        if not self.failure.done():
            # A timeout with no deadline is asyncio's way to interrupt a block from outside.
            interrupter = asyncio.timeout(None)
            try:
                async with interrupter:
                    self._interrupters.add(interrupter)
                    try:
                        yield
                    finally:
                        self._interrupters.remove(interrupter)
                return
            except EngineError as error:
                self.fail(error)
            except TimeoutError:
                if not interrupter.expired():
                    raise
        raise EngineError(str(self.failure.result()))
