"""A real gRPC server with no model, whose faults a test scripts.

`python -m tests.rpc.scripted` serves in a process of its own until its input closes.
"""

import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from aspectual.v1 import IDENTITY, format_model_identity
from aspectual.v1 import aspectual_pb2 as pb
from aspectual.v1 import aspectual_pb2_grpc as rpc

FORMS = {"began": "begin", "started": "start", "finished": "finish"}
INFO = pb.InfoResponse(
    model="scripted",
    rank_model="scripted",
    verbs=sorted(FORMS.values()),
    forms=FORMS,
    lemmas=FORMS,
    window_bytes=16_384,
    limits=pb.Limits(passage_characters=1_000_000, sentence_characters=5_000),
)


class ScriptedServer(rpc.AspectualServiceServicer):
    """Finds a candidate at each passage's first anchor form.

    `before(context)` runs before a stream is accepted, and `during(texts, context)` after.
    The engine fails on each text for which `fails_on` is true. Every other premise gets
    `score`. `texts` and `premises` record the input.
    """

    def __init__(self, address="127.0.0.1:0", *, is_ready=True):
        self.before = self.during = lambda *_: None
        self.fails_on = lambda _: False
        self.texts, self.premises = [], []
        self.score = pb.Score(naturalness=0.5, use=pb.USE_COERCION, coercion=0.5)
        self._health = health.HealthServicer()
        self._server = grpc.server(ThreadPoolExecutor(32), options=[("grpc.so_reuseport", 0)])
        rpc.add_AspectualServiceServicer_to_server(self, self._server)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        self.port = self._server.add_insecure_port(address)
        self.address = f"{address.partition(':')[0]}:{self.port}"
        self.set_ready(is_ready)
        self._server.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.stop(0).wait()

    def set_ready(self, is_ready):
        self._is_ready = is_ready
        status = health_pb2.HealthCheckResponse
        self._health.set("", status.SERVING if is_ready else status.NOT_SERVING)

    def Info(self, request, context):  # noqa: N802
        self._require_ready(context)
        return INFO

    def ExtractStream(self, requests, context):  # noqa: N802
        self._accept(context)
        for request in requests:
            texts = self._receive(request.passages, context)
            yield pb.ExtractStreamResponse(results=map(self._build_result, texts))

    def Rank(self, requests, context):  # noqa: N802
        self._accept(context)
        for request in requests:
            self.premises += request.premises
            yield pb.RankResponse(
                scores=map(self._build_score, self._receive(request.premises, context))
            )

    def _require_ready(self, context):
        if not self._is_ready:
            context.abort(grpc.StatusCode.UNAVAILABLE, "the server is still loading its model")

    def _accept(self, context):
        self._require_ready(context)
        self.before(context)
        context.send_initial_metadata([(IDENTITY, format_model_identity(INFO))])

    def _receive(self, messages, context):
        texts = [" ".join(message.text.split()) for message in messages]
        self.during(texts, context)
        self.texts += texts
        return texts

    def _build_result(self, text):
        if self.fails_on(text):
            return pb.PassageResult(skips=[pb.Skip(reason="the engine failed", failed=True)])
        if not (form := re.search("|".join(FORMS), text.lower())):
            return pb.PassageResult()
        anchor = pb.Word(text=form[0], lemma=FORMS[form[0]], start=form.start(), end=form.end())
        candidate = pb.Candidate(id=text[:24], task=pb.TASK_EXPLICIT, anchor=anchor)
        return pb.PassageResult(sentences=[pb.Sentence(text=text, candidates=[candidate])])

    def _build_score(self, text):
        if self.fails_on(text):
            return pb.Score(error="the engine failed", failed=True)
        return self.score


if __name__ == "__main__":
    with ScriptedServer() as server:
        is_noisy = "--supervised" in sys.argv
        if is_noisy:
            print("a library's output, with no line end", end="")
        print(json.dumps({"address": server.address, "metrics_port": None}), flush=True)
        if is_noisy:
            print("more than a pipe holds\n" * 10_000, flush=True)
        sys.stdin.read()
