"""A gRPC server that replays a candidate file, so that a benchmark measures the client alone."""

import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import grpc
import msgspec
from more_itertools import map_reduce, unique_everseen

from aspectual.candidates.files import read_candidates
from aspectual.candidates.manifests import read_manifest
from aspectual.schema.candidate import Candidate, Task
from aspectual.text.normalization import normalize_sentence
from aspectual.v1 import IDENTITY, format_model_identity
from aspectual.v1 import aspectual_pb2 as pb

_GPU_WINDOW_BYTES = 8 * 2**20
_THREAD_COUNT = 32
_SPAN_FIELDS = ("anchor", "verb", "object", "object_phrase", "subject")


@contextmanager
def run_feed_server(candidates_path: Path) -> Iterator[str]:
    """Yield the address of a replay server in another process. The file needs its manifest."""
    command = [sys.executable, "-m", "loadtest.feed_server", str(candidates_path)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        yield process.stdout.readline().decode().strip()


def serve(candidates_path: Path) -> None:
    """Print the server's address, and serve on loopback until standard input closes."""
    manifest = read_manifest(candidates_path)
    assert manifest and manifest.server and manifest.word_counts, "the manifest is missing"
    info = pb.InfoResponse(
        **manifest.server, lemmas=manifest.word_counts.lemmas, window_bytes=_GPU_WINDOW_BYTES
    )
    candidates = unique_everseen(read_candidates(candidates_path), lambda candidate: candidate.id)
    messages = map_reduce(candidates, lambda candidate: candidate.sentence, _build_message)

    @cache
    def encode_result(text: str) -> bytes:
        """Return a response with one result. Concatenated, such responses merge into one."""
        sentence = normalize_sentence(text)
        parsed = pb.Sentence(text=sentence, end=len(text), candidates=messages.get(sentence))
        result = pb.PassageResult(sentences=[parsed])
        return pb.ExtractStreamResponse(results=[result]).SerializeToString()

    def extract_stream(requests: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
        context.send_initial_metadata(((IDENTITY, format_model_identity(info)),))
        for request in map(pb.ExtractStreamRequest.FromString, requests):
            yield b"".join([encode_result(passage.text) for passage in request.passages])

    handlers = {
        "Info": grpc.unary_unary_rpc_method_handler(lambda *_: info.SerializeToString()),
        "ExtractStream": grpc.stream_stream_rpc_method_handler(extract_stream),
    }
    service = grpc.method_handlers_generic_handler("aspectual.v1.AspectualService", handlers)
    server = grpc.server(ThreadPoolExecutor(_THREAD_COUNT), [service])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(f"127.0.0.1:{port}", flush=True)
    sys.stdin.read()
    server.stop(0)


def _build_message(candidate: Candidate) -> pb.Candidate:
    return pb.Candidate(
        id=candidate.id,
        task=pb.TASK_NLI if candidate.task == Task.NLI else pb.TASK_EXPLICIT,
        premise=candidate.premise,
        flags=candidate.flags,
        **{name: msgspec.to_builtins(getattr(candidate, name)) for name in _SPAN_FIELDS},
    )


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
