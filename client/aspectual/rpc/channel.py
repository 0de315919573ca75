"""From server addresses and credentials to a gRPC channel."""

import json
import socket
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import urlsplit

import grpc
import msgspec

from aspectual.credentials import read_token
from aspectual.errors import InputError
from aspectual.options import Options
from aspectual.system import is_loopback
from aspectual.v1 import DEFAULT_PORT

# Calls go round-robin to the servers that report SERVING, so not to one that loads or drains.
_SERVICE_CONFIG = {
    "loadBalancingConfig": [{"round_robin": {}}],
    "healthCheckConfig": {"serviceName": ""},
}
_CHANNEL_OPTIONS: list[tuple[str, object]] = [
    ("grpc.service_config", json.dumps(_SERVICE_CONFIG)),
    ("grpc.max_receive_message_length", -1),
    # A frozen server keeps its connections open. Only pings and a connect timeout detect it.
    ("grpc.keepalive_time_ms", 6_000),
    ("grpc.keepalive_timeout_ms", 6_000),
    ("grpc.http2.ping_timeout_ms", 6_000),
    ("grpc.min_reconnect_backoff_ms", 5_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 2_000),
    ("grpc.use_local_subchannel_pool", 1),  # the server schedules fairly between connections
]
_ADDRESS_FAMILIES = {"ipv4": socket.AF_INET, "ipv6": socket.AF_INET6}


class Credentials(Options, frozen=True, kw_only=True):
    """The client's bearer token and TLS settings. Any TLS file enables TLS."""

    token: str | None = None
    tls: bool = False
    tls_ca: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    allow_cleartext_token: bool = False

    def __repr__(self) -> str:
        fields = msgspec.structs.asdict(self) | {"token": self.token and "..."}
        return f"Credentials({', '.join(f'{name}={fields[name]!r}' for name in fields)})"

    def add_default_token(self) -> Self:
        """Return these credentials with the token in ASPECTUAL_TOKEN, if they have none."""
        return msgspec.structs.replace(self, token=self.token or read_token(None))

    def load_tls(self) -> grpc.ChannelCredentials | None:
        """Return the channel's TLS credentials, or None if TLS is disabled."""
        if bool(self.tls_cert) != bool(self.tls_key):
            raise InputError("`tls_cert=` and `tls_key=` are used together; pass both")
        paths = (self.tls_ca, self.tls_key, self.tls_cert)
        if not (self.tls or any(paths)):
            return None
        try:
            contents = [path.read_bytes() if path else None for path in paths]
        except OSError as error:
            raise InputError(
                f"cannot read {error.filename}: {error.strerror}; check the path"
            ) from error
        return grpc.ssl_channel_credentials(*contents)


class Resolution(NamedTuple):
    """The result of resolving a target's host names."""

    backends: list[str]
    """Each server's address, such as "ipv4:10.0.0.7:50051"."""
    unresolved_hosts: list[str]


class Target:
    """One or more servers: "unix:PATH", or hosts with an optional port."""

    def __init__(self, addresses: Sequence[str], credentials: Credentials) -> None:
        self.name = ", ".join(addresses)
        self._tls = credentials.load_tls()
        is_socket = addresses[0].startswith("unix:") and len(addresses) == 1
        self._endpoints = [] if is_socket else [_parse_address(address) for address in addresses]
        self._is_local = all(is_loopback(host) for host, _ in self._endpoints)
        may_send_token = self._is_local or self._tls or credentials.allow_cleartext_token
        if credentials.token and not may_send_token:
            raise InputError(
                f"the token would be sent to {self.name} in clear text; pass `tls=True`, or"
                " `allow_cleartext_token=True` on a network that you trust"
            )

    def resolve(self) -> Resolution:
        """Return the servers' current addresses, all in one IP version as gRPC requires."""
        if not self._endpoints:
            return Resolution([self.name], [])
        resolutions = []
        for scheme in _ADDRESS_FAMILIES:
            resolutions.append(_resolve_endpoints(self._endpoints, scheme))
            if not resolutions[-1].unresolved_hosts:
                break
        return min(resolutions, key=lambda resolution: len(resolution.unresolved_hosts))

    def open_channel(self, backends: Sequence[str], *, is_subset: bool = False) -> grpc.Channel:
        """Open a channel that balances over `backends`: those from `resolve`, or a subset."""
        scheme = backends[0].partition(":")[0]
        target = f"{scheme}:" + ",".join(backend.partition(":")[2] for backend in backends)
        options = list(_CHANNEL_OPTIONS)
        if self._endpoints:
            options.append(("grpc.default_authority", _format_address(*self._endpoints[0])))
        if self._is_local or len(backends) > 1:
            options.append(("grpc.enable_http_proxy", 0))
        if not is_subset and len(self._endpoints) == 1 and len(backends) == 1:
            # By its name, a single server is also reachable over IPv6 or through a proxy.
            target = f"dns:///{_format_address(*self._endpoints[0])}"
        if self._tls:
            return grpc.secure_channel(target, self._tls, options)
        return grpc.insecure_channel(target, options)


def _parse_address(address: str) -> tuple[str, int]:
    with suppress(ValueError):
        parts = urlsplit("//" + address.removeprefix("dns:///"))
        if parts.hostname and not parts.path and parts.hostname.encode("idna"):
            return parts.hostname, parts.port or DEFAULT_PORT
    raise InputError(f"{address!r} is not a server address; expected HOST:PORT")


def _format_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _resolve_endpoints(endpoints: list[tuple[str, int]], scheme: str) -> Resolution:
    backends, unresolved_hosts = set(), []
    for host, port in endpoints:
        try:
            for *_, address in socket.getaddrinfo(host, port, _ADDRESS_FAMILIES[scheme]):
                backends.add(f"{scheme}:{_format_address(str(address[0]), int(address[1]))}")
        except OSError:
            unresolved_hosts.append(host)
    return Resolution(sorted(backends), unresolved_hosts)
