"""How a server is set up. `aspectual serve --help` describes each field."""

from dataclasses import dataclass, field
from pathlib import Path

from aspectual.system import count_usable_cpus


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `aspectual serve`."""

    host: str
    port: int
    metrics_host: str
    metrics_port: int | None
    model: str
    rank_model: str
    device: str
    exact: bool
    threads: int | None
    batch_tokens: int | None
    cache_mb: int
    drain_seconds: float
    token: str | None = field(repr=False)
    tls_cert: Path | None
    tls_key: Path | None
    tls_client_ca: Path | None
    allow_unauthenticated: bool

    @property
    def cpu_count(self) -> int:
        """The number of CPUs that the server may keep busy."""
        return self.threads or count_usable_cpus()

    @property
    def is_unix_socket(self) -> bool:
        """Whether `host` is "unix:PATH", which has no port."""
        return self.host.startswith("unix:")

    def format_address(self, port: int) -> str:
        """Join the host and a port."""
        if self.is_unix_socket:
            return self.host
        return f"[{self.host.strip('[]')}]:{port}" if ":" in self.host else f"{self.host}:{port}"
