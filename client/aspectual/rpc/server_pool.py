"""Calls to a set of servers, retried while they are loading, overloaded or unavailable."""

import logging
import random
import re
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from weakref import WeakSet

import grpc

from aspectual.errors import AspectualError, InputError, ServerError
from aspectual.rpc.channel import Credentials, Target
from aspectual.v1 import FAULT, IDENTITY, RETRY_HINT, format_model_identity
from aspectual.v1 import aspectual_pb2 as pb
from aspectual.v1.aspectual_pb2_grpc import AspectualServiceStub

log = logging.getLogger("aspectual")

_SERVICE_NAME = pb.DESCRIPTOR.services_by_name["AspectualService"].full_name
_RESOLVE_INTERVAL_SECONDS = 10
_INFO_TIMEOUT_SECONDS = 30
_BACKEND_QUERY_TIMEOUT_SECONDS = 5
_MAX_CONCURRENT_BACKEND_QUERIES = 32
_RETRY_DELAY_SECONDS = 0.2
_WARNING_DELAY_SECONDS = 2
_TRANSIENT_CODES = (
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.DEADLINE_EXCEEDED,
    grpc.StatusCode.CANCELLED,
    grpc.StatusCode.INTERNAL,
    grpc.StatusCode.UNKNOWN,
)
_TLS_FAILURE = re.compile(r"SSL_ERROR_SSL|certificate|verification", re.IGNORECASE)
_CODE_AND_ADDRESS = re.compile(r"^[A-Z_]+: (ipv[46]|unix):\S+: ")


class StreamResetError(Exception):
    """A server accepted a stream and then reset it, so the stream's input may be the cause."""


class ServerPool:
    """Servers that run the same model, called as one. Thread-safe.

    Args:
        addresses: The servers, as `Target` accepts them.
        credentials: The token and the TLS settings.
        timeout_seconds: How long a call waits for any server to accept it.
        get_exit_reason: Returns a message once no server ever will, which ends the wait.
    """

    def __init__(
        self,
        addresses: Sequence[str],
        credentials: Credentials,
        *,
        timeout_seconds: float,
        get_exit_reason: Callable[[], str | None] = lambda: None,
    ) -> None:
        self._target = Target(addresses, credentials)
        self._timeout_seconds, self._get_exit_reason = timeout_seconds, get_exit_reason
        token = credentials.token
        self._metadata = [("authorization", f"Bearer {token}")] if token else []
        self._closed, self._resolve_lock = threading.Event(), threading.Lock()
        self._model_identity: str | None = None
        self._next_warning_time = 0.0
        # A replaced channel stays open until its calls have ended.
        self._channels = WeakSet[grpc.Channel]()
        self._open_channel(self._wait_for_backends())
        try:
            self._model_identity = format_model_identity(self.get_info())
            if len(self) > 1:
                check_same_model(self._query_backends())
        except BaseException:
            self.close()
            raise

    def __len__(self) -> int:
        return len(self._backends)

    def close(self) -> None:
        """Cancel every call."""
        self._closed.set()
        for channel in list(self._channels):
            channel.close()

    def get_info(self, verbs: Sequence[str] = ()) -> pb.InfoResponse:
        """Return a server's description, with the forms of `verbs`."""
        request = pb.InfoRequest(verbs=verbs)
        info: pb.InfoResponse = self._call_with_retry(
            lambda channel: _create_stub(channel).Info(
                request, _INFO_TIMEOUT_SECONDS, self._metadata
            )
        )
        return info

    def call_stream(self, method: str, requests: Sequence[bytes]) -> list[bytes]:
        """Send serialized `requests` as one stream, and return the serialized responses.

        Streams are kept short because gRPC balances calls, not messages. Raises
        `StreamResetError` if a server resets the stream after accepting it.
        """

        def send(channel: grpc.Channel) -> list[bytes]:
            start_call: Any = channel.stream_stream(f"/{_SERVICE_NAME}/{method}")
            call = start_call(iter(requests), metadata=self._metadata)
            try:
                responses = list(call)
            except grpc.RpcError as error:
                # A server sends its identity when it accepts a call, before it reads any input.
                was_accepted = IDENTITY in dict(call.initial_metadata() or ())
                if was_accepted and _is_transient(error) and not _is_engine_fault(error):
                    raise StreamResetError from None
                raise
            check_same_model({str(self._model_identity), dict(call.initial_metadata())[IDENTITY]})
            return responses

        return self._call_with_retry(send)

    def _call_with_retry[T](self, call: Callable[[grpc.Channel], T]) -> T:
        """Repeat `call` while its errors are transient, until the timeout."""
        wait_start = None
        cause: grpc.RpcError | None = None
        while not self._closed.is_set():
            self._refresh_backends()
            call_start = time.monotonic()
            try:
                return call(self._channel)
            except ValueError:  # gRPC's error for a closed channel
                if not self._closed.is_set():
                    raise
            except grpc.RpcError as error:
                if self._closed.is_set():
                    break
                # An engine fault is more informative than the refused connections that follow it.
                if not (cause and _is_engine_fault(cause) and _is_transient(error)):
                    cause = error
                now = time.monotonic()
                # The time until an engine fault was spent working, so it is not part of the wait.
                wait_start = wait_start or (now if _is_engine_fault(error) else call_start)
                self._wait_before_retry(cause, elapsed_seconds=now - wait_start)
        raise InputError("this client is closed; use it, and its lazy results, inside `with`")

    def _wait_before_retry(self, error: grpc.RpcError, *, elapsed_seconds: float) -> None:
        """Sleep for the retry delay, or raise if `error` is permanent or the timeout has passed."""
        if exit_reason := self._get_exit_reason():
            raise ServerError(exit_reason) from None
        retry_milliseconds = _get_trailers(error).get(RETRY_HINT)
        is_misconfigured = not self._model_identity and _TLS_FAILURE.search(error.details() or "")
        is_retryable = retry_milliseconds or (_is_transient(error) and not is_misconfigured)
        # An overloaded server is alive, so it gets one second even with a timeout of 0.
        timeout_seconds = max(self._timeout_seconds, 1 if retry_milliseconds else 0)
        if not is_retryable or elapsed_seconds >= timeout_seconds:
            raise self._convert_error(error) from None
        if retry_milliseconds:
            self._closed.wait(int(retry_milliseconds) / 1000 * random.uniform(1, 1.5))
        else:
            self._warn_of_wait(_format_cause(error), elapsed_seconds)
            self._closed.wait(_RETRY_DELAY_SECONDS)

    def _warn_of_wait(self, cause: str, elapsed_seconds: float) -> None:
        if elapsed_seconds > _WARNING_DELAY_SECONDS and time.monotonic() > self._next_warning_time:
            self._next_warning_time = time.monotonic() + self._timeout_seconds
            message = "Waiting up to %g s for a server at %s (%s)."
            log.warning(message, self._timeout_seconds, self._target.name, cause)

    def _wait_for_backends(self) -> list[str]:
        """Resolve the target. A headless Kubernetes Service has no address until a pod is ready."""
        wait_start = time.monotonic()
        while True:
            backends, unresolved_hosts = self._target.resolve()
            cause = f"cannot resolve {', '.join(unresolved_hosts)}"
            if backends:
                if unresolved_hosts:
                    log.warning("Using the other servers for now: %s.", cause)
                return backends
            elapsed_seconds = time.monotonic() - wait_start
            if elapsed_seconds >= self._timeout_seconds:
                raise ServerError(f"{cause}; check the spelling, or wait longer with `patience=`")
            self._warn_of_wait(cause, elapsed_seconds)
            time.sleep(_RETRY_DELAY_SECONDS)

    def _open_channel(self, backends: list[str]) -> None:
        self._backends, self._resolve_time = backends, time.monotonic()
        self._channel = self._target.open_channel(backends)
        self._channels.add(self._channel)

    def _refresh_backends(self) -> None:
        """Add the servers that are new behind a name. gRPC resolves again only after a failure."""
        is_due = time.monotonic() - self._resolve_time > _RESOLVE_INTERVAL_SECONDS
        if not (is_due and self._resolve_lock.acquire(blocking=False)):
            return
        try:
            self._resolve_time = time.monotonic()
            backends, unresolved_hosts = self._target.resolve()
            if unresolved_hosts:  # the known servers outlast a DNS failure
                scheme = self._backends[0].partition(":")[0]
                new_backends = [backend for backend in backends if backend.startswith(scheme)]
                backends = sorted({*self._backends, *new_backends})
            if backends != self._backends:
                self._open_channel(backends)
        finally:
            self._resolve_lock.release()

    def _query_backends(self) -> set[str]:
        """Return the model identities of the backends that are up."""

        def query_backend(backend: str) -> str | None:
            with self._target.open_channel([backend], is_subset=True) as channel:
                try:
                    info = _create_stub(channel).Info(
                        pb.InfoRequest(), _BACKEND_QUERY_TIMEOUT_SECONDS, self._metadata
                    )
                except grpc.RpcError as error:
                    if error.code() == grpc.StatusCode.UNAUTHENTICATED:
                        raise self._convert_error(error) from None
                    return None
            return format_model_identity(info)

        with ThreadPoolExecutor(_MAX_CONCURRENT_BACKEND_QUERIES) as threads:
            return set(filter(None, threads.map(query_backend, self._backends)))

    def _convert_error(self, error: grpc.RpcError) -> AspectualError:
        name, cause = self._target.name, _format_cause(error)
        if error.code() == grpc.StatusCode.INVALID_ARGUMENT:
            return InputError(cause)
        if _is_engine_fault(error):
            return ServerError(f"the engine of the server at {name} failed: {cause}")
        if not _is_transient(error):
            return ServerError(f"the server at {name} refused: {cause}")
        if self._model_identity:
            return ServerError(f"lost the server at {name} ({cause}); restart it and run again")
        return ServerError(
            f"cannot reach a server at {name} ({cause}); check the address and the TLS options,"
            " and that `aspectual serve` is running, or wait longer with `patience=`"
        )


def check_same_model(model_identities: set[str]) -> None:
    """Raise `ServerError` for more than one identity, since their results must not be mixed."""
    if len(model_identities) > 1:
        names = " and ".join(sorted(model_identities))
        raise ServerError(f"the servers differ: {names}; use servers with the same configuration")


def _create_stub(channel: grpc.Channel) -> Any:
    return AspectualServiceStub(channel)  # type: ignore[no-untyped-call]


def _get_trailers(error: grpc.RpcError) -> dict[str, Any]:
    trailers: Any = error.trailing_metadata() or ()
    return dict(trailers)


def _is_transient(error: grpc.RpcError) -> bool:
    return error.code() in _TRANSIENT_CODES


def _is_engine_fault(error: grpc.RpcError) -> bool:
    return FAULT in _get_trailers(error)


def _format_cause(error: grpc.RpcError) -> str:
    """Return the part of gRPC's error details that a user can act on."""
    cause = (error.details() or "").partition("\n")[0].rpartition("last error: ")[2]
    if "backend unhealthy" in cause:
        return "it is still loading, or is stopping"
    return _CODE_AND_ADDRESS.sub("", cause)
