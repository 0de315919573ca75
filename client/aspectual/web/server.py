"""Listening sockets and the HTTP server. Requires the `study` extra."""

import re
import socket

import uvicorn
from starlette.types import ASGIApp

from aspectual.errors import InvalidParameterError

_BACKLOG = 2048
_ORIGIN = re.compile(r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d+)?/?")


def open_listener(host: str, port: int) -> socket.socket:
    """Bind and return a listening socket, so that its port is known before serving starts.

    Raise `InvalidParameterError` if `host` and `port` cannot be bound.
    """
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        expected = f"a port that can be bound on {host or 'all addresses'} ({error.strerror})"
        raise InvalidParameterError("port", port, expected) from error


def get_origin(listener: socket.socket, url: str | None = None) -> str:
    """Return the scheme, host and port of every link: `url` if given, or else the listener's."""
    if url is not None:
        return parse_origin(url)
    host, port = listener.getsockname()[:2]
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def parse_origin(url: str) -> str:
    """Return `url` without a trailing slash. Raise `InvalidParameterError` if it has a path."""
    if not _ORIGIN.fullmatch(url):
        expected = "a scheme and a host, like https://study.example.org"
        raise InvalidParameterError("url", url, expected)
    return url.removesuffix("/")


def run_server(app: ASGIApp, listener: socket.socket) -> None:
    """Serve `app` on `listener` until interrupted."""
    config = uvicorn.Config(
        app,
        access_log=False,  # URLs contain secrets
        log_level="warning",
        ws="none",
        backlog=_BACKLOG,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=5,
    )
    uvicorn.Server(config).run([listener])
