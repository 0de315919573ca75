import asyncio
import os
import time
from functools import partial

import pytest
import torch

from aspectual.errors import ModelError
from aspectual_server.faults import EngineError
from aspectual_server.workers import WorkerCrashError, Workers, call_server, call_without_state


def run_scenario(scenario, create_state=os.getpid, **options):
    async def run():
        workers = Workers(create_state, process_count=1, slot_count=2, **options)
        try:
            await workers.start()
            await scenario(partial(workers.call, call_without_state))
        finally:
            workers.close()

    asyncio.run(run())


@pytest.mark.parametrize("poison", [(os._exit, 1), (time.sleep, 60)], ids=["exits", "hangs"])
def test_poison_call_fails_alone_though_it_shares_its_process(poison):
    async def scenario(call):
        innocent = call(time.sleep, 0.5)
        results = await asyncio.gather(innocent, call(*poison), return_exceptions=True)
        assert list(map(type, results)) == [type(None), WorkerCrashError]
        assert await call(abs, -1) == 1

    run_scenario(scenario, timeout_seconds=2)


def test_worker_that_cannot_be_replaced_is_fatal(tmp_path):
    async def scenario(call):
        for _ in range(2):
            with pytest.raises(ModelError):
                await call(os._exit, 1)

    run_scenario(scenario, partial(os.mkdir, tmp_path / "only once"))


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (torch.AcceleratorError("an illegal memory access\nFor debugging, consider"), EngineError),
        (RuntimeError("CUDA error: CUBLAS_STATUS_EXECUTION_FAILED"), EngineError),
        (type("CUDARuntimeError", (RuntimeError,), {})("cudaErrorIllegalAddress"), EngineError),
        (torch.OutOfMemoryError(), MemoryError),
        (OSError("not the pipe's"), OSError),
    ],
)
def test_service_runs_in_the_server_and_its_errors_reach_the_caller(error, expected):
    def raise_error():
        raise error

    async def scenario(call):
        assert await call(call_server, "pid") == os.getpid()
        with pytest.raises(expected) as raised:
            await call(call_server, "fail")
        assert "\n" not in str(raised.value)

    run_scenario(scenario, services={"pid": os.getpid, "fail": raise_error})
