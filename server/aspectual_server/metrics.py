"""Every Prometheus metric. The server's process publishes them all, the workers' included."""

import asyncio
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from wsgiref.types import StartResponse, WSGIEnvironment

import psutil
import structlog
from prometheus_client import (
    REGISTRY,
    Counter,
    Gauge,
    Histogram,
    Info,
    make_wsgi_app,
    start_http_server,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from aspectual_server.measurements import Measurements

_SECONDS_BUCKETS = (0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)

BUILD = Info("aspectual_build", "The version of aspectual.")
MODEL = Info("aspectual_model", "The model, engine, device and precision.")
READY = Gauge("aspectual_ready", "1 while health says SERVING.")
REQUESTS = Counter("aspectual_requests", "Finished calls.", ["method", "code"])
REQUEST_DURATION = Histogram(
    "aspectual_request_duration_seconds", "Length of a call.", ["method"], buckets=_SECONDS_BUCKETS
)
STREAMS = Gauge("aspectual_open_streams", "Streams open now.")
SENTENCES_RECEIVED = Counter("aspectual_sentences_received", "Sentences with an anchor form.")
SENTENCES_SKIPPED = Counter(
    "aspectual_sentences_skipped", "Sentences past a limit, or that failed.", ["reason"]
)
SENTENCES_PARSED = Counter("aspectual_sentences_parsed", "Sentences that the engine answered.")
FALLBACKS = Counter(
    "aspectual_fallbacks", "Sentences that the early exits passed on to the full encoder."
)
CACHE_HITS = Counter("aspectual_cache_hits", "Sentences answered without the engine.")
CANDIDATES = Counter("aspectual_candidates", "Candidates returned.", ["task"])
PREMISES = Counter("aspectual_premises", "Premises given to Rank.", ["outcome"])
QUEUE_DEPTH = Gauge("aspectual_queue_depth", "Requests, or parts of them, waiting for a batch.")
QUEUE_WAIT = Histogram(
    "aspectual_queue_wait_seconds",
    "A request's wait for its first batch.",
    buckets=_SECONDS_BUCKETS,
)
BATCH_SIZE = Histogram(
    "aspectual_batch_size", "Sentences or premises in a batch.", buckets=[2**n for n in range(12)]
)
PIECES = Counter("aspectual_pieces", "Word pieces given to the encoder.", ["kind"])
STAGE_DURATION = Histogram(
    "aspectual_stage_duration_seconds",
    "A batch's time in a stage.",
    ["stage"],
    buckets=_SECONDS_BUCKETS,
)
WORKER_RESTARTS = Counter("aspectual_worker_restarts", "Worker processes replaced.")
OUT_OF_MEMORY = Counter("aspectual_out_of_memory", "Batches that did not fit in memory.")
GPU_MEMORY = Gauge("aspectual_gpu_memory_bytes", "GPU memory that the server's process holds.")

for _reason in ("limit", "failure"):
    SENTENCES_SKIPPED.labels(_reason)


def publish(measurements: Measurements) -> None:
    """Add a worker's `measurements` to the metrics that they name."""
    for name, label, value in measurements.values:
        metric = globals()[name] if label is None else globals()[name].labels(label)
        if isinstance(metric, Histogram):
            metric.observe(value)
        else:
            metric.inc(value)


def report_worker_restart(pid: int | None) -> None:
    """Log and count the replacement of the worker process `pid`."""
    structlog.get_logger().warning("worker_replaced", pid=pid)
    WORKER_RESTARTS.inc()


class _ProcessTree(Collector):
    def collect(self) -> Iterator[Metric]:
        memory, seconds = 0, 0.0
        server = psutil.Process()
        for process in (server, *server.children(recursive=True)):
            with suppress(psutil.Error):  # it may have ended meanwhile
                memory += process.memory_info().rss
                seconds += sum(process.cpu_times()[:4])
        scope = "of the server and its workers."
        yield GaugeMetricFamily("aspectual_resident_memory_bytes", f"Memory {scope}", memory)
        yield CounterMetricFamily("aspectual_cpu_seconds", f"CPU time {scope}", seconds)


def serve(host: str, port: int) -> int:
    """Serve /metrics and /ready from a background thread, and return the port.

    /ready is for probes that cannot ask gRPC's health service, as Kubernetes' cannot under TLS.
    """
    REGISTRY.register(_ProcessTree())
    loop, metrics_page = asyncio.get_running_loop(), make_wsgi_app()

    def answer(request: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if request["PATH_INFO"] != "/ready":
            return metrics_page(request, start_response)  # type: ignore[no-any-return]
        start_response("200 OK" if _is_ready(loop) else "503 Service Unavailable", [])
        return []

    server, _ = start_http_server(port, host)
    server.set_app(answer)
    return server.server_port


def _is_ready(loop: asyncio.AbstractEventLoop) -> bool:
    """Return whether health says SERVING and the event loop responds."""
    if not REGISTRY.get_sample_value("aspectual_ready"):
        return False
    responded = threading.Event()
    loop.call_soon_threadsafe(responded.set)
    return responded.wait(timeout=4)
