import json
import os
import subprocess
import threading
from itertools import count, islice

import grpc
import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from aspectual.v1 import RETRY_HINT
from aspectual.v1 import aspectual_pb2 as pb
from aspectual.v1.aspectual_pb2_grpc import AspectualServiceStub
from aspectual_server.limits import LIMITS
from tests.support import (
    COMMAND,
    find_free_port,
    generate_sentences,
    get_metric,
    run_cli,
    wait_until,
)

Code = grpc.StatusCode


def build_request(texts, message_type=pb.ExtractRequest, **fields):
    return message_type(passages=[pb.Passage(text=text) for text in texts], **fields)


def count_candidates(results):
    return [sum(len(sentence.candidates) for sentence in result.sentences) for result in results]


@pytest.fixture
def stub(server):
    with grpc.insecure_channel(server.address) as channel:
        yield AspectualServiceStub(channel)


@pytest.fixture(scope="module")
def slow_stub(slow_server):
    with grpc.insecure_channel(slow_server.address) as channel:
        yield AspectualServiceStub(channel)


def test_plain_passages_are_split_and_only_anchors_sentences_come_back(stub):
    text = "It rained.  I began\nthe book. So it began."
    found, nothing = stub.Extract(build_request([text, "No anchor."])).results
    assert [text[s.start : s.end] for s in found.sentences] == [
        "I began\nthe book.",
        "So it began.",
    ]
    assert count_candidates([found, nothing]) == [1, 0]


def test_stream_keeps_its_order_and_each_requests_verbs(stub):
    texts = ["I enjoyed the book.", "I began the book."]
    requests = [
        build_request(texts * n, pb.ExtractStreamRequest, verbs=["enjoy"][: n % 2])
        for n in (3, 0, 2, 1)
    ]
    answers = [
        count_candidates(response.results) for response in stub.ExtractStream(iter(requests))
    ]
    assert answers == [[1, 0] * 3, [], [0, 1] * 2, [1, 0]]


def test_cache_answers_a_sentence_in_another_passage(server, stub):
    (sentence,) = generate_sentences(1, "cache")
    stub.Extract(build_request([sentence]))
    hits = get_metric(server, "cache_hits_total")
    assert count_candidates(stub.Extract(build_request([f"Hello. {sentence}"])).results) == [1]
    assert get_metric(server, "cache_hits_total") == hits + 1


def test_hostile_text_costs_bounded_memory_and_fails_no_neighbour(server, stub):
    rejected = [
        "began " + "x" * 900_000,
        "we began and " * 70_000,
        "start " * 800,
        "began" + " a" * 600_000,
    ]
    parsed = [
        "I began\0 it \x1b.",
        "began " + "😀" * 4000,
        "I began" + " " * 500_000 + "it",
        "began" + "." * 4000,
    ]
    for text in rejected + parsed + ["." * 900_000 + "a began", "\n" * 900_000 + "began"]:
        hostile, clean = stub.Extract(
            build_request([text, "I began the book."]), timeout=120
        ).results
        assert count_candidates([clean]) == [1]
        assert len(hostile.skips) + len(hostile.sentences) == 1
        assert text not in rejected or "past the limit" in hostile.skips[0].reason
        assert text not in parsed or hostile.sentences
    together = stub.Extract(
        build_request([f"began {n} " + "😀" * 2000 for n in range(4)]), timeout=120
    )
    assert all(result.sentences for result in together.results)
    assert get_metric(server, "resident_memory_bytes") < 1.5e9


@pytest.mark.parametrize(
    ("message", "code"),
    [
        (build_request(["a"] * (LIMITS.passages + 1)), Code.INVALID_ARGUMENT),
        (build_request([], verbs=["go"] * (LIMITS.verbs + 1)), Code.INVALID_ARGUMENT),
        (build_request(["a" * LIMITS.message_bytes]), Code.RESOURCE_EXHAUSTED),
    ],
    ids=["passages", "verbs", "bytes"],
)
def test_limits_are_rejected_with_no_retry_hint(stub, message, code):
    streamed = pb.ExtractStreamRequest.FromString(message.SerializeToString())
    for call in (lambda: stub.Extract(message), lambda: list(stub.ExtractStream(iter([streamed])))):
        with pytest.raises(grpc.RpcError) as raised:
            call()
        assert raised.value.code() == code
        assert RETRY_HINT not in dict(raised.value.trailing_metadata())


def test_overload_is_shed_and_a_storm_of_cancellations_frees_its_work(slow_server, slow_stub):
    parsed = get_metric(slow_server, "sentences_parsed_total")
    calls = [
        slow_stub.Extract.future(build_request(generate_sentences(60, f"storm{n}")))
        for n in range(100)
    ]
    shed = wait_until(lambda: [call for call in calls if call.done() and call.code() != Code.OK])
    assert shed[0].code() == Code.RESOURCE_EXHAUSTED
    assert int(dict(shed[0].trailing_metadata())[RETRY_HINT]) > 0
    for call in calls:
        call.cancel()
    wait_until(lambda: get_metric(slow_server, "queue_depth") == 0)
    assert count_candidates(
        slow_stub.Extract(build_request(generate_sentences(1, "calm"))).results
    ) == [1]
    assert get_metric(slow_server, "sentences_parsed_total") < parsed + 500


def test_deadline_frees_its_work(slow_server, slow_stub):
    with pytest.raises(grpc.RpcError):
        slow_stub.Extract(build_request(generate_sentences(5000, "late")), timeout=1)
    wait_until(lambda: get_metric(slow_server, "queue_depth") == 0, seconds=10)


def test_streams_past_the_limit_are_rejected(server, stub):
    hold = threading.Event()
    calls = [stub.ExtractStream(iter(hold.wait, True)) for _ in range(LIMITS.streams)]
    try:
        wait_until(lambda: get_metric(server, "open_streams") == LIMITS.streams)
        assert stub.ExtractStream(iter([])).code() == Code.RESOURCE_EXHAUSTED
    finally:
        hold.set()
    assert {call.code() for call in calls if not list(call)} == {Code.OK}


def test_client_that_never_reads_is_held_back_and_stalls_no_one(server, stub):
    sent, message = (
        count(),
        build_request(["I began the book. " * 100] * 10, pb.ExtractStreamRequest),
    )
    with grpc.insecure_channel(server.address, [("grpc.use_local_subchannel_pool", 1)]) as channel:
        call = AspectualServiceStub(channel).ExtractStream(message for _ in islice(sent, 20_000))
        seen = []

        def has_stalled():
            seen.append(get_metric(server, "sentences_received_total"))
            return len(seen) > 20 and seen[-1] == seen[-20]

        wait_until(has_stalled)
        assert next(sent) < 500
        assert count_candidates(stub.Extract(build_request(["I began the song."])).results) == [1]
        call.cancel()


def test_killed_workers_are_replaced_and_nothing_is_lost(slow_server, slow_stub):
    call = slow_stub.Extract.future(build_request(generate_sentences(600, "workers")))
    wait_until(lambda: get_metric(slow_server, "queue_depth"))
    for worker in psutil.Process(slow_server.process.pid).children():
        if "spawn_main" in "".join(worker.cmdline()):
            worker.kill()
    assert count_candidates(call.result().results) == [1] * 600
    assert get_metric(slow_server, "worker_restarts_total") >= 1


def test_health_follows_warm_up_and_sigterm_finishes_accepted_work():
    address = f"127.0.0.1:{(port := find_free_port())}"
    options = [("grpc.initial_reconnect_backoff_ms", 100), ("grpc.max_reconnect_backoff_ms", 100)]
    command = [*COMMAND, "serve", "--device=cpu"]
    with (
        subprocess.Popen(
            command, env={**os.environ, "ASPECTUAL_PORT": str(port)}, stderr=-1
        ) as process,
        grpc.insecure_channel(address, options) as channel,
    ):
        try:
            watch = health_pb2_grpc.HealthStub(channel).Watch(
                health_pb2.HealthCheckRequest(), wait_for_ready=True
            )
            states = (
                health_pb2.HealthCheckResponse.ServingStatus.Name(response.status)
                for response in watch
            )
            assert [next(states), next(states)] == ["NOT_SERVING", "SERVING"]
            texts = generate_sentences(100, "secret")
            call = AspectualServiceStub(channel).ExtractStream(
                iter([build_request(texts, pb.ExtractStreamRequest)])
            )
            call.initial_metadata()
        finally:
            process.terminate()
        assert next(states) == "NOT_SERVING"
        assert [count_candidates(response.results) for response in call] == [[1] * 100]
        # The health watch is still open, as a load balancer's would be.
        assert process.wait(30) == 0
        log = process.stderr.read().decode()
    assert [json.loads(line)["event"] for line in log.splitlines()] == ["serving", "stopping"]
    assert "secret" not in log


def test_port_in_use_is_an_error(server):
    result = run_cli("serve", "--port", server.address.rpartition(":")[2], timeout=60)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "in use" in result.stderr
