"""A private Ray cluster of one node, for tests and benchmarks."""

import os
import secrets
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch


@contextmanager
def run_ray_head():
    """Yield the head's process, with its `address` and the `environment` that a driver needs."""
    environment = os.environ | {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        # Whoever reaches Ray's ports can run code. This binds them to loopback on every system.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(),
    }
    with subprocess.Popen(
        [sys.executable, "-P", Path(__file__)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=environment,
        text=True,
    ) as process:
        process.address, process.environment = process.stdout.readline().strip(), environment
        assert process.address, "Ray did not start; on a busy machine, its start times out"
        yield process


def serve():
    import ray
    from ray._private.node import Node

    # The API server queries the clouds' metadata services, and no option prevents that.
    # If a later Ray renames the method, this fails before anything starts.
    with patch.object(Node, "start_api_server"):
        ray.init("local", log_to_driver=False, logging_level="error")
    print(ray.get_runtime_context().gcs_address, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    serve()
