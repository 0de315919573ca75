"""The gRPC contract: stubs generated from proto/aspectual/v1, and the metadata keys."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aspectual.v1.aspectual_pb2 import InfoResponse

DEFAULT_PORT = 50051
RETRY_HINT = "grpc-retry-pushback-ms"
"""Trailing metadata: the milliseconds to wait before a retry."""
IDENTITY = "aspectual-identity"
"""Initial metadata: the server's `format_model_identity`."""
FAULT = "aspectual-fault"
"""Trailing metadata: the server's engine failed, and the call's input is not the cause."""


def format_model_identity(info: InfoResponse) -> str:
    """Return the ASCII string that must be equal on two servers for their results to be merged."""
    build = f"{info.engine}, {info.precision}, ranker {info.rank_model}, aspectual {info.version}"
    return f"{info.model} {info.model_version} ({build})".encode("ascii", "replace").decode()
