"""The server's life cycle: bind, warm up, serve, drain."""

import asyncio
import math
import multiprocessing
import signal
import time
from collections.abc import Callable
from typing import Any

import grpc
import structlog
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from aspectual.errors import ModelError, ServerError
from aspectual.v1 import aspectual_pb2 as pb
from aspectual_server import metrics, security
from aspectual_server.backend import Backend
from aspectual_server.limits import LIMITS
from aspectual_server.parsing.engines import EngineSpec, choose_engine
from aspectual_server.service import SERVICE_NAME, Service
from aspectual_server.settings import Settings

OnReady = Callable[[str, int | None], None]
log = structlog.get_logger()

_LAST_WRITES_SECONDS = 3
_OPTIONS = [
    ("grpc.so_reuseport", 0),  # or a second server would share the port in silence
    ("grpc.max_receive_message_length", LIMITS.message_bytes),
    # Left to grow, the transport's own buffers would hold megabytes for each stalled stream.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 2**20),
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),  # under the client's keepalive
    ("grpc.keepalive_time_ms", 60_000),
]


def serve(settings: Settings, *, on_ready: OnReady) -> None:
    """Serve until SIGTERM or SIGINT, or raise `ModelError` if the engine fails.

    `on_ready` gets the address and the metrics port.
    """
    security.check_exposure(settings)
    asyncio.run(_serve(settings, choose_engine(settings), on_ready))


async def _serve(settings: Settings, engine: EngineSpec, on_ready: OnReady) -> None:
    backend = Backend(settings, engine)
    service = Service(backend, token=settings.token)
    checks = health.aio.HealthServicer()
    server = grpc.aio.server(handlers=[service.build_handler()], options=_OPTIONS)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    reflection.enable_server_reflection(
        [SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )
    address, metrics_port = _bind(server, settings), _serve_metrics(settings)

    async def report_health(status: int) -> None:
        for name in ("", SERVICE_NAME):
            await checks.set(name, status)

    async def run_backend() -> None:
        try:
            await backend.start()
            service.is_ready = True
            _log_model(backend.info, address)
            await report_health(health_pb2.HealthCheckResponse.SERVING)
            metrics.READY.set(1)
            on_ready(address, metrics_port)
            await backend.serve()
        except ModelError as error:
            service.fail(error)

    signalled = asyncio.create_task(_wait_for_signal())
    await report_health(health_pb2.HealthCheckResponse.NOT_SERVING)
    await server.start()
    working = asyncio.create_task(run_backend())
    try:
        endings: list[asyncio.Future[Any]] = [working, signalled, service.failure]
        await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
        log.info("stopping")
        await checks.enter_graceful_shutdown()
        metrics.READY.set(0)
        # Calls whose engine failed need only the time to say so.
        seconds = _LAST_WRITES_SECONDS if service.failure.done() else settings.drain_seconds
        await _drain(server, service, working, seconds=seconds)
        if service.failure.done():
            raise service.failure.result()
        if working.done():
            working.result()
    finally:
        working.cancel()
        backend.close()
        for process in multiprocessing.active_children():  # the ranker may be converting
            process.kill()


async def _wait_for_signal() -> None:
    """Wait for SIGTERM or SIGINT. It polls, since Windows has no `loop.add_signal_handler`."""
    received: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, _: received.append(number))
    while not received:
        await asyncio.sleep(0.1)


async def _drain(
    server: grpc.aio.Server, service: Service, working: asyncio.Task[None], *, seconds: float
) -> None:
    """Reject new calls and wait for ours. gRPC alone would wait for health watchers too."""
    # The time is kept here: a grace that runs out just as another `stop` ends crashes gRPC.
    closing, deadline = asyncio.create_task(server.stop(math.inf)), time.monotonic() + seconds
    while service.open_call_count and not working.done() and time.monotonic() < deadline:
        await asyncio.sleep(0.05)
    await asyncio.wait([closing], timeout=min(deadline - time.monotonic(), _LAST_WRITES_SECONDS))
    await server.stop(None)
    await closing


def _bind(server: grpc.aio.Server, settings: Settings) -> str:
    address, credentials = (
        settings.format_address(settings.port),
        security.load_credentials(settings),
    )
    try:
        if credentials:
            return settings.format_address(server.add_secure_port(address, credentials))
        return settings.format_address(server.add_insecure_port(address))
    except RuntimeError:
        also = ", and check the certificate and key" if credentials else ""
        raise ServerError(
            f"cannot listen on {address}: it is in use or not this machine's;"
            f" choose another --port or --host{also}"
        ) from None


def _serve_metrics(settings: Settings) -> int | None:
    if settings.metrics_port is None:
        return None
    try:
        return metrics.serve(settings.metrics_host, settings.metrics_port)
    except OSError as error:
        raise ServerError(
            f"cannot serve metrics on {settings.metrics_host}:{settings.metrics_port}:"
            f" {error.strerror}; choose another --metrics-port"
        ) from None


def _log_model(info: pb.InfoResponse, address: str) -> None:
    fields = ("model", "model_version", "engine", "device", "precision")
    model = {field: getattr(info, field) for field in fields}
    metrics.BUILD.info({"version": info.version})
    metrics.MODEL.info(model)
    log.info("serving", address=address, version=info.version, **model)
