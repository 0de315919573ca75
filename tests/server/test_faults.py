import json
import os
import signal
import subprocess
import sys
import threading

import grpc
import psutil
import pytest
import torch

from aspectual.errors import ModelError
from aspectual.v1 import FAULT
from aspectual.v1 import aspectual_pb2 as pb
from aspectual.v1.aspectual_pb2_grpc import AspectualServiceStub
from aspectual_server.faults import EngineError, WorkerStartError
from aspectual_server.models.runtime import explain_load_errors
from tests.support import COMMAND, ROOT, wait_until


def call_extract(stub, noun):
    return stub.Extract(pb.ExtractRequest(passages=[pb.Passage(text=f"I began the {noun}.")]))


def call_rank(stub, noun):
    premise = pb.Premise(
        text=f"I began the {noun}.",
        anchor=pb.Word(text="began", lemma="begin", start=2, end=7),
        object=pb.Word(text=noun, lemma=noun, start=12, end=12 + len(noun)),
    )
    return list(stub.Rank(iter([pb.RankRequest(premises=[premise])])))


@pytest.mark.parametrize(
    ("call", "options"),
    [(call_extract, []), (call_extract, ["--model=en_core_web_sm"]), (call_rank, [])],
    ids=["tuned", "stock", "ranker"],
)
def test_error_of_the_gpu_ends_every_call_and_the_server(call, options, tmp_path):
    command = [sys.executable, "-m", "tests.server.faulty_server", "--supervised", "--port=0"]
    broken, release = tmp_path / "broken", threading.Event()
    with subprocess.Popen(
        [*command, "--device=cpu", "--drain-seconds=0", *options],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=ROOT,
        env={**os.environ, "BROKEN": str(broken)},
    ) as server:
        with grpc.insecure_channel(json.loads(server.stdout.readline())["address"]) as channel:
            stub = AspectualServiceStub(channel)
            call(stub, "book")
            bystander = stub.ExtractStream(iter(release.wait, True))
            bystander.initial_metadata()
            broken.touch()
            try:
                with pytest.raises(grpc.RpcError) as failure:
                    call(stub, "song")
                for ended in (failure.value, bystander):
                    assert ended.code() == grpc.StatusCode.UNAVAILABLE
                    assert FAULT in dict(ended.trailing_metadata())
                    assert "the GPU failed (an illegal memory access" in ended.details()
            finally:
                release.set()
        assert server.wait(60) == 1
        assert "the GPU failed" in json.loads(server.stdout.read())["error"]


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 0), (signal.SIGINT, 130)])
def test_signal_ends_a_conversion_and_leaves_nonoun(number, status, model, tmp_path):
    with subprocess.Popen(
        [*COMMAND, "serve", "--port=0", "--device=cpu", f"--model={model}"],
        stderr=subprocess.PIPE,
        text=True,
        env={**os.environ, "ASPECTUAL_CACHE_DIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's & ignores it
    ) as server:
        try:
            assert "Converting" in server.stderr.readline()
            wait_until(lambda: len(psutil.Process(server.pid).children()) == 2)
        finally:
            server.send_signal(number)
        assert server.wait() == status
    assert not [path for path in tmp_path.glob("parser-*") if path.is_dir()]


@pytest.mark.parametrize(
    ("failure", "error_type", "hint"),
    [
        (torch.AcceleratorError("no kernel image is available"), EngineError, "--device cpu"),
        (torch.OutOfMemoryError("tried to allocate 2 GiB"), ModelError, "does not fit"),
        (ValueError("unexpected end of data"), ModelError, "delete that directory"),
        (WorkerStartError("unexpected end of data"), ModelError, "delete that directory"),
    ],
)
def test_only_what_may_be_damage_is_attributed_to_the_directory(
    failure, error_type, hint, tmp_path
):
    with pytest.raises(error_type, match=hint) as explained, explain_load_errors(tmp_path):
        raise failure
    assert (str(tmp_path) in str(explained.value)) == ("delete" in hint)
