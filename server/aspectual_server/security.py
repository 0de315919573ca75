"""Who may connect: addresses, TLS and the bearer token."""

import hmac
from collections.abc import Iterable
from typing import Any

import grpc

from aspectual.errors import InputError
from aspectual.system import is_loopback
from aspectual_server.settings import Settings


def check_exposure(settings: Settings) -> None:
    """Raise `InputError` for settings that would open the server to a network by accident."""
    if bool(settings.tls_cert) != bool(settings.tls_key):
        raise InputError("--tls-cert and --tls-key go together; give both")
    if settings.tls_client_ca and not settings.tls_cert:
        raise InputError("--tls-client-ca needs --tls-cert and --tls-key")
    is_protected = settings.token or settings.tls_client_ca or settings.allow_unauthenticated
    if not is_loopback(settings.host) and not is_protected:
        raise InputError(
            f"{settings.host} is reachable from other machines; set ASPECTUAL_TOKEN, or require"
            " client certificates with --tls-client-ca, or pass --open-to-anyone"
        )


def load_credentials(settings: Settings) -> grpc.ServerCredentials | None:
    """Return the TLS credentials, if TLS is on."""
    if not (settings.tls_cert and settings.tls_key):
        return None
    return grpc.ssl_server_credentials(
        [(settings.tls_key.read_bytes(), settings.tls_cert.read_bytes())],
        root_certificates=settings.tls_client_ca.read_bytes() if settings.tls_client_ca else None,
        require_client_auth=settings.tls_client_ca is not None,
    )


def is_authorized(metadata: Iterable[Any] | None, token: str | None) -> bool:
    """Return whether a call carries the server's token, if it has one."""
    given = dict(metadata or ()).get("authorization", "")
    return token is None or hmac.compare_digest(given.encode(), f"Bearer {token}".encode())
