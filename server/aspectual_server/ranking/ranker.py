"""Rank, as the workers do it: from a request's bytes to its response's bytes."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

from aspectual.errors import InputError
from aspectual.v1 import aspectual_pb2 as pb
from aspectual_server.limits import LIMITS
from aspectual_server.measurements import Measurements
from aspectual_server.method import (
    Handler,
    Method,
    PoolSpec,
    capture_input_error,
    decode_request,
    divide_evenly,
)
from aspectual_server.models.runtime import ServerRuntime
from aspectual_server.ranking.model import list_conversions
from aspectual_server.ranking.scorer import Scorer
from aspectual_server.workers import defer_call

# In units of four bytes of a request. Most of a premise's context is never tokenized, so the
# network sees about a quarter as many tokens.
_MAX_BATCH_TOKENS = {"cpu": 3072, "cuda": 131072}
_FAILURE = pb.Score(error="the server failed on this premise; please report it", failed=True)


class Ranker:
    """The state of a ranker's worker. `directories` are the conversions that `Scorer` needs."""

    def __init__(self, directories: list[Path], device: str) -> None:
        if device == "cpu":
            from aspectual_server.models.runtime_onnx import OnnxRuntime

            self._scorer = Scorer(directories, lambda path: OnnxRuntime(path / "network.onnx"))
        else:
            self._scorer = Scorer(directories, lambda path: ServerRuntime(path.name))
        self._precision = "int8" if device == "cpu" else "fp16"

    def check_health(self) -> None:
        """Raise unless each network's output is near that of fp32."""
        self._scorer.check_health(self._precision)

    def answer(self, requests: list[bytes], measurements: Measurements) -> list[bytes | InputError]:
        """Return each request's response, or the reason that it is invalid."""
        decoded = [capture_input_error(_decode_rank_request, request) for request in requests]
        valid = [request for request in decoded if not isinstance(request, InputError)]
        premises = [premise for request in valid for premise in request.premises]
        with measurements.time_stage("rank"):
            scores = self._scorer.score_premises(premises)
        scored_count = sum(1 for score in scores if score.object_class)
        measurements.add("BATCH_SIZE", len(premises))
        measurements.add("PREMISES", scored_count, "scored")
        measurements.add("PREMISES", len(premises) - scored_count, "ruled_out")
        remaining = iter(scores)
        return [
            request
            if isinstance(request, InputError)
            else pb.RankResponse(
                scores=islice(remaining, len(request.premises))
            ).SerializeToString()
            for request in decoded
        ]


def plan_ranker(model: str, device: str, cpu_count: int) -> tuple[Callable[[], Handler], PoolSpec]:
    """Return what creates each worker's state, and their pool. Converts `model` on first use."""
    directories, max_batch_tokens = list_conversions(model, device), _MAX_BATCH_TOKENS[device]
    if device == "cpu":
        pool = PoolSpec.for_cpu(directories[0], cpu_count, max_batch_tokens)
    else:
        load = "aspectual_server.ranking.network:load_gpu_runtime"
        runtimes = {path.name: defer_call(load, path) for path in directories}
        pool = PoolSpec.for_gpu(directories[0], cpu_count, max_batch_tokens, runtimes)
    return partial(Ranker, directories, device), pool


def _decode_rank_request(request: bytes) -> pb.RankRequest:
    message = decode_request(pb.RankRequest, request)
    if len(message.premises) > LIMITS.passages:
        raise InputError(
            f"{len(message.premises):,} premises are too many; send {LIMITS.passages:,} at most"
        )
    return message


def _split_request(request: bytes, part_bytes: int, _: Measurements) -> tuple[bytes, list[bytes]]:
    groups = divide_evenly(
        _decode_rank_request(request).premises, total_bytes=len(request), part_bytes=part_bytes
    )
    return b"", [pb.RankRequest(premises=group).SerializeToString() for group in groups]


def _merge_responses(_layout: bytes, responses: list[bytes | None], _: Measurements) -> bytes:
    """Concatenating messages joins their repeated fields. A part that failed has one premise."""
    failure = pb.RankResponse(scores=[_FAILURE]).SerializeToString()
    return b"".join(failure if response is None else response for response in responses)


RANK = Method(_split_request, _merge_responses)
