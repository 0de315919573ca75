"""The options of `aspectual serve`."""

import json
import os
import signal
import sys
import threading
from pathlib import Path
from typing import Any, TextIO

import click

from aspectual.credentials import read_token
from aspectual.errors import AspectualError, MissingExtraError
from aspectual.v1 import DEFAULT_PORT
from aspectual_server.parsing import DEFAULT_MODEL, DEFAULT_RANK_MODEL
from aspectual_server.settings import Settings

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_PORT = click.IntRange(0, 65535)
_POSITIVE = click.IntRange(min=1)


@click.command(context_settings={"show_default": True, "help_option_names": ["-h", "--help"]})
@click.option("--host", default="127.0.0.1", help="Where to listen: an address, or unix:PATH.")
@click.option(
    "--port", type=_PORT, default=DEFAULT_PORT, help="The port to listen on; 0 takes any free port."
)
@click.option("--metrics-host", default="127.0.0.1", help="The address that serves metrics.")
@click.option("--metrics-port", type=_PORT, help="Serve /metrics on this port.")
@click.option(
    "--model", default=DEFAULT_MODEL, help="An English spaCy pipeline: a name or a directory."
)
@click.option(
    "--rank-model", default=DEFAULT_RANK_MODEL, help="A RoBERTa model: a hub name or a directory."
)
@click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda"]),
    default="auto",
    help="Where the networks run; auto tries the GPU first.",
)
@click.option(
    "--exact", is_flag=True, help="Run the full encoder in fp32, under spaCy's own parser."
)
@click.option("--threads", type=_POSITIVE, help="CPUs to use.  [default: all that it may]")
@click.option(
    "--batch-tokens", type=_POSITIVE, help="The maximum tokens in a batch.  [default: the engine's]"
)
@click.option(
    "--cache-mb",
    type=click.IntRange(min=0),
    default=64,
    help="The size of the cache of repeated sentences.",
)
@click.option("--drain-seconds", default=60.0, help="Time for open calls to end after SIGTERM.")
@click.option("--token-file", type=_FILE, help="Require this token; or set ASPECTUAL_TOKEN.")
@click.option("--tls-cert", type=_FILE, help="The server's certificate chain, in PEM.")
@click.option("--tls-key", type=_FILE, help="The server's private key, in PEM.")
@click.option("--tls-client-ca", type=_FILE, help="Require client certificates signed by this CA.")
@click.option(
    "--open-to-anyone",
    "allow_unauthenticated",
    envvar="ASPECTUAL_OPEN_TO_ANYONE",
    is_flag=True,
    help="Serve a network with no authentication.",
)
@click.option(
    "--log-level",
    type=click.Choice(["info", "warning", "error"]),
    default="info",
    help="The least severe level that is logged.",
)
@click.option("--supervised", is_flag=True, hidden=True)
def serve(token_file: Path | None, log_level: str, supervised: bool, **options: Any) -> None:
    """Run the gRPC server.

    Every option is also an environment variable: --metrics-port is ASPECTUAL_METRICS_PORT.

    \b
    Example:
      aspectual serve --port 50051 --metrics-port 9464
    """  # noqa: D301
    # Until the server listens there is nothing to drain, only a download or conversion to clear.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    supervisor = _take_standard_output()

    def notify_supervisor(**message: object) -> None:
        if supervised:
            print(json.dumps(message), file=supervisor, flush=True)

    if supervised:
        parent_pipe = _take_standard_input()
        threading.Thread(target=_stop_when_closed, args=[parent_pipe], daemon=True).start()
    # gRPC's own log is unstructured, and BLAS threads would fight the engine's for the CPUs.
    for name, value in (("GRPC_VERBOSITY", "NONE"), ("OPENBLAS_NUM_THREADS", "1")):
        os.environ.setdefault(name, value)
    try:
        try:
            from aspectual_server import app
        except ModuleNotFoundError as error:
            purpose = "a run without --server HOST:PORT" if supervised else "running a server"
            raise MissingExtraError("server", purpose) from error
        _configure_logging(log_level)
        settings = Settings(token=read_token(token_file), **options)
        app.serve(
            settings, on_ready=lambda at, port: notify_supervisor(address=at, metrics_port=port)
        )
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except AspectualError as error:
        if not supervised:
            raise click.ClickException(str(error)) from None
        notify_supervisor(error=str(error))
        sys.exit(1)


def _take_standard_output() -> TextIO:
    """Keep it for the supervisor. What libraries print, in workers too, then goes to the log."""
    private = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    return private


def _take_standard_input() -> int:
    """Give a copy of it: on Windows, a read that waits on the original blocks loading of DLLs."""
    private = os.dup(sys.stdin.fileno())
    with open(os.devnull, "rb") as null_device:
        os.dup2(null_device.fileno(), sys.stdin.fileno())
    return private


def _stop_when_closed(parent_pipe: int) -> None:
    """The supervisor holds the other end of standard input for as long as it wants a server."""
    while os.read(parent_pipe, 1024):
        pass
    signal.raise_signal(signal.SIGTERM)


def _configure_logging(level: str) -> None:
    import structlog

    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.JSONRenderer(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )
