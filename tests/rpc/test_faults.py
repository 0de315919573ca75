"""No fault of a server ends as skipped text or as a hang."""

import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

import aspectual
from aspectual import read_candidates
from aspectual.errors import ServerError
from aspectual.rpc import channel, local_server, server_pool
from aspectual.v1 import FAULT, RETRY_HINT
from tests.rpc.scripted import ScriptedServer
from tests.support import ROOT, find_free_port, generate_sentences, run_cli, wait_until

TEXTS = generate_sentences(300, "faults")
UNAVAILABLE = grpc.StatusCode.UNAVAILABLE


def list_indices(client, texts=TEXTS, on_skip=lambda skip: pytest.fail(str(skip))):
    return [candidate.source["index"] for candidate in client.extract(texts, on_skip=on_skip)]


@pytest.fixture
def scripted_local_server(monkeypatch):
    """Make the local server a scripted one."""
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(
        local_server, "SERVER_COMMAND", (sys.executable, "-m", "tests.rpc.scripted")
    )


def test_loading_server_gets_no_work(scripted):
    with (
        ScriptedServer(is_ready=False) as loading,
        aspectual.connect([scripted.address, loading.address], patience=0) as client,
    ):
        assert list_indices(client) == list(range(300))
        loading.set_ready(True)
        wait_until(lambda: list_indices(client) and loading.texts)


def test_client_waits_for_server_start_with_a_warning(caplog, monkeypatch):
    monkeypatch.setattr(server_pool, "_WARNING_DELAY_SECONDS", 0)
    address = f"127.0.0.1:{find_free_port()}"
    with ThreadPoolExecutor() as threads:
        connecting = threads.submit(aspectual.connect, address)
        wait_until(lambda: f"Waiting up to 60 s for a server at {address}" in caplog.text)
        with ScriptedServer(address, is_ready=False) as server:
            threading.Timer(0.5, server.set_ready, [True]).start()
            with connecting.result() as client:
                assert list_indices(client, TEXTS[:1]) == [0]


def test_wait_for_loading_server_times_out():
    with ScriptedServer(is_ready=False) as server, pytest.raises(ServerError, match="loading"):
        aspectual.connect(server.address, patience=0.1)


@pytest.mark.parametrize("rejection", ["unavailable", "busy", "engine"])
def test_rejected_calls_are_retried_without_skips(scripted, rejection):
    remaining = [1, 2, 3, 4]

    def reject_call(*arguments):
        if remaining and remaining.pop():
            context = arguments[-1]
            trailers = {"busy": [(RETRY_HINT, "10")], "engine": [(FAULT, "engine")]}
            context.set_trailing_metadata(trailers.get(rejection, []))
            is_busy = rejection == "busy"
            context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED if is_busy else UNAVAILABLE, "no")

    setattr(scripted, "during" if rejection == "engine" else "before", reject_call)
    with aspectual.connect(scripted.address) as client:
        assert list_indices(client, TEXTS[:1]) == [0]
    assert not remaining


def test_poison_input_is_isolated(scripted):
    texts, skips = [*TEXTS[:17], "I began the poison.", *TEXTS[18:30]], []
    scripted.during = lambda batch, call: texts[17] in batch and call.abort(UNAVAILABLE, "gone")
    with aspectual.connect(scripted.address) as client:
        assert list_indices(client, texts, skips.append) == [*range(17), *range(18, 30)]
    assert [(skip.source["index"], "crashing" in skip.reason) for skip in skips] == [(17, True)]


@pytest.mark.parametrize("has_healthy_server", [False, True])
def test_server_that_always_crashes_causes_no_skips(scripted, has_healthy_server):
    scripted.during = lambda _, call: call.abort(UNAVAILABLE, "gone")
    with ScriptedServer() as healthy:
        addresses = [scripted.address, healthy.address] if has_healthy_server else scripted.address
        with aspectual.connect(addresses) as client:
            try:
                assert list_indices(client) == list(range(300))
                assert has_healthy_server
            except ServerError as error:
                assert "during a health probe" in str(error)


@pytest.mark.parametrize("command", ["extract", "rank"])
def test_failing_engine_stops_a_resumable_run(scripted, tmp_path, command):
    def run_command(name, source, output):
        return run_cli(name, source, "-o", output, "--server", scripted.address, cwd=tmp_path)

    (tmp_path / "a.txt").write_text("\n\n".join(TEXTS))
    source = "a.txt"
    if command == "rank":
        run_command("extract", source, source := "in.jsonl")
    scripted.fails_on = lambda text: text in TEXTS[100::2]
    stopped = run_command(command, source, "o.jsonl")
    assert (stopped.returncode, stopped.stderr.count("\n")) == (1, 1)
    assert "the engine failed on" in stopped.stderr
    assert not [path for path in tmp_path.glob("o.jsonl*") if path.is_file()]

    scripted.fails_on = lambda _: False
    resumed = run_command(command, source, "o.jsonl")
    assert (resumed.returncode, "Resuming after" in resumed.stderr) == (0, True)
    assert [candidate.sentence for candidate in read_candidates(tmp_path / "o.jsonl")] == TEXTS


def test_single_failure_is_skipped(scripted):
    scripted.fails_on, skips = TEXTS[5].__eq__, []
    with aspectual.connect(scripted.address) as client:
        assert len(list_indices(client, on_skip=skips.append)) == 299
    assert [skip.source["index"] for skip in skips] == [5]


def test_server_added_behind_a_name_gets_work(monkeypatch):
    def mock_getaddrinfo(host, port, family):
        assert host == "pods.test"
        return [(family, socket.SOCK_STREAM, 0, "", ("127.0.0.1", pod.port)) for pod in pods]

    monkeypatch.setattr(socket, "getaddrinfo", mock_getaddrinfo)
    monkeypatch.setattr(server_pool, "_RESOLVE_INTERVAL_SECONDS", 0)
    with ScriptedServer() as first, ScriptedServer() as second, ScriptedServer() as added:
        pods, texts = [first, second], generate_sentences(3000, "pods")
        with aspectual.connect("pods.test") as client:
            candidates = client.extract(texts)
            head = next(candidates)
            pods.append(added)
            assert [candidate.sentence for candidate in [head, *candidates]] == texts
    assert added.texts


def test_local_server_may_print_and_its_exit_ends_the_wait(scripted_local_server, monkeypatch):
    with local_server.LocalServer() as server:
        monkeypatch.setattr("aspectual.rpc.connection.LocalServer", lambda _: server)
        with aspectual.connect(patience=600) as client:
            assert list_indices(client, TEXTS[:1]) == [0]
            server.process.kill()
            with pytest.raises(ServerError, match="the local server exited"):
                list_indices(client)


@pytest.mark.timeout(50)  # gRPC by itself takes over a minute
@pytest.mark.skipif(sys.platform == "win32", reason="it has no SIGSTOP")
def test_frozen_server_times_out_and_is_killed(scripted_local_server, monkeypatch):
    # The same timers, made shorter.
    short_timers = [
        (name, 1_500 if "_ms" in name else value) for name, value in channel._CHANNEL_OPTIONS
    ]
    monkeypatch.setattr(channel, "_CHANNEL_OPTIONS", short_timers)
    monkeypatch.setattr(local_server, "_STOP_TIMEOUT_SECONDS", 0.1)
    with (
        local_server.LocalServer() as server,
        aspectual.connect(server.address, patience=1) as client,
    ):
        candidates = client.extract(TEXTS * 10)
        next(candidates)
        server.process.send_signal(signal.SIGSTOP)
        with pytest.raises(ServerError, match="lost the server"):
            list(candidates)
    assert server.process.returncode == -signal.SIGKILL


def test_client_waits_for_a_name_that_does_not_resolve_yet(monkeypatch, caplog):
    def mock_getaddrinfo(host, port, family):
        if f"cannot resolve {host}" not in caplog.text:
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return [(family, socket.SOCK_STREAM, 0, "", ("127.0.0.1", pod.port)) for pod in pods]

    monkeypatch.setattr(socket, "getaddrinfo", mock_getaddrinfo)
    monkeypatch.setattr(server_pool, "_WARNING_DELAY_SECONDS", 0)
    # Two addresses, because gRPC would resolve a single server's name itself.
    with ScriptedServer() as first, ScriptedServer() as second:
        pods = [first, second]
        with pytest.raises(ServerError, match=r"cannot resolve pods\.test; check the spelling"):
            aspectual.connect("pods.test", patience=0)
        with aspectual.connect("pods.test") as client:
            assert list_indices(client, TEXTS[:1]) == [0]
