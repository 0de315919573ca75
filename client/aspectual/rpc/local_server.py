"""A server in a child process, which exits when its parent does."""

import json
import os
import re
import secrets
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

from aspectual.errors import ServerError

SERVER_COMMAND = (sys.executable, "-P", "-m", "aspectual_server")
# Other ASPECTUAL_ variables configure a shared server: its ports or its TLS files, for example.
_INHERITED_VARIABLES = tuple(
    f"ASPECTUAL_{name}"
    for name in ("CACHE_DIR", "MODEL", "RANK_MODEL", "DEVICE", "EXACT", "THREADS")
)
_LOCAL_ARGUMENTS = ("--host=127.0.0.1", "--port=0", "--log-level=warning", "--drain-seconds=0")
# A library may print anything around a status message, with or without a line break.
_STATUS_MESSAGE = re.compile(rb'\{"(?:address|error)": .*\}')
_POLL_INTERVAL_SECONDS = 0.2
_STOP_TIMEOUT_SECONDS = 5


class LocalServer:
    """Runs `aspectual serve` with `arguments` on a loopback port, and waits until it is ready.

    The machine's other users can reach that port, so a private server requires a random `token`.
    """

    def __init__(self, arguments: Sequence[str] = (), *, is_private: bool = True) -> None:
        self.token = secrets.token_hex() if is_private else None
        self._status: dict[str, Any] = {}
        self._ready = threading.Event()
        command = [*SERVER_COMMAND, "--supervised", *_LOCAL_ARGUMENTS, *arguments]
        self.process = _start_process(command, self.token)
        self._output_thread = threading.Thread(target=self._read_output, daemon=True)
        try:
            self._output_thread.start()
            while not self._ready.wait(_POLL_INTERVAL_SECONDS):
                if exit_reason := self.get_exit_reason():
                    raise ServerError(exit_reason)
        except BaseException:
            self.close()
            raise
        self.address: str = self._status["address"]
        self.metrics_port: int | None = self._status["metrics_port"]

    def get_exit_reason(self) -> str | None:
        """Return why the server exited, or None while it is running."""
        if (exit_status := self.process.poll()) is None:
            return None
        self._output_thread.join(1)  # for its last status message
        default = f"the local server exited with status {exit_status}; if memory ran out, free some"
        return str(self._status.get("error", default))

    def close(self) -> None:
        """Stop the server, and kill it if it has not exited after a timeout."""
        assert self.process.stdin is not None
        try:
            self.process.stdin.close()  # the stop request, on any operating system
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(_STOP_TIMEOUT_SECONDS)
        finally:
            self.process.kill()
            self.process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read_output(self) -> None:
        """Collect status messages. All output is read, because a full pipe blocks the server."""
        assert self.process.stdout is not None
        with self.process.stdout as output:
            for line in output:
                if match := _STATUS_MESSAGE.search(line):
                    with suppress(ValueError):
                        self._status |= json.loads(match[0])
                if "address" in self._status:
                    self._ready.set()


def _start_process(command: list[str], token: str | None) -> subprocess.Popen[bytes]:
    environment = {
        name: value
        for name, value in os.environ.items()
        if name in _INHERITED_VARIABLES or not name.startswith("ASPECTUAL_")
    }
    if token:
        environment["ASPECTUAL_TOKEN"] = token  # a command line is visible to every user
    # In its own process group, because the client handles SIGINT.
    group_options: dict[str, Any]
    if sys.platform == "win32":
        group_options = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    else:
        group_options = {"start_new_session": True}
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, **group_options
    )
