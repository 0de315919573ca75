import asyncio
from types import SimpleNamespace

import grpc

from aspectual_server.app import _drain


def test_drain_that_ends_on_its_deadline_does_not_crash_grpc(tmp_path):
    async def drain(seconds):
        server = grpc.aio.server()
        server.add_insecure_port(f"unix:{tmp_path}/grpc")
        await server.start()
        await _drain(server, SimpleNamespace(open_call_count=0), asyncio.Future(), seconds=seconds)
        return await server.wait_for_termination(0.1)

    async def drain_many():
        return [await drain(seconds) for seconds in (0, 1e-4, 1e-3) * 500]

    assert not any(asyncio.run(drain_many()))  # True means that the wait timed out
