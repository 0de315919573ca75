"""A connection that returns a result for every input, and isolates inputs that crash a server."""

import secrets
import threading
import time
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import accumulate
from typing import Annotated, Literal

from msgspec import Meta

from aspectual.errors import InputError, ServerError
from aspectual.options import CommaSeparated, Options
from aspectual.rpc.batching import MIN_BATCH_LENGTH, map_batches
from aspectual.rpc.channel import Credentials
from aspectual.rpc.local_server import LocalServer
from aspectual.rpc.server_pool import ServerPool, StreamResetError
from aspectual.v1 import aspectual_pb2 as pb

_ENGINE_OPTIONS = ("model", "device", "exact", "threads")
# A server's worker takes a request of up to this fraction of the window without splitting it.
_REQUESTS_PER_WINDOW = 64
_MIN_REQUEST_BYTES, _MAX_REQUEST_BYTES = 4096, 2**17
_MAX_REQUEST_INPUTS = 4096
# Calls are round-robin, so one faulty server does not reset two consecutive calls.
_SINGLE_INPUT_ATTEMPTS = 2
# An engine is considered faulty if the failures in one batch exceed both limits.
_MAX_FAILURE_COUNT, _MAX_FAILURE_FRACTION = 2, 0.05
_POISON_REASON = "this text keeps crashing the server; please report it"
_PROBE_ANCHOR = pb.Word(text="began", lemma="begin", start=3, end=8)


class ConnectOptions(Options, frozen=True, kw_only=True):
    """Which servers to call, or how to start a local one. See docs/python.md."""

    server: CommaSeparated = ()
    credentials: Credentials | None = None
    patience: Annotated[float, Meta(ge=0)] = 60
    """Seconds to wait for a server that is loading, overloaded or unavailable."""
    model: str | None = None
    device: Literal["auto", "cpu", "cuda"] | None = None
    exact: bool = False
    threads: Annotated[int, Meta(ge=1)] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.server and (names := [name for name in _ENGINE_OPTIONS if getattr(self, name)]):
            raise InputError(
                f"`{names[0]}=` configures a local server, and cannot be combined with `server=`;"
                " pass it to `aspectual serve`"
            )


class Connection:
    """A connection to `options.server`, or else to a local server that it starts. Thread-safe."""

    def __init__(self, options: ConnectOptions) -> None:
        self._recovery_lock = threading.Lock()
        self._last_failure: tuple[float, str] = (0, "")
        """The time and the message of the last recovery that failed."""
        with ExitStack() as stack:
            if options.server:
                addresses = " ".join(options.server).split()
                credentials = (options.credentials or Credentials()).add_default_token()
                self._pool = ServerPool(addresses, credentials, timeout_seconds=options.patience)
            else:
                server = stack.enter_context(LocalServer(_format_engine_arguments(options)))
                self._pool = ServerPool(
                    [server.address],
                    Credentials(token=server.token),
                    timeout_seconds=options.patience,
                    get_exit_reason=server.get_exit_reason,
                )
            stack.callback(self._pool.close)
            self._window_bytes = self._pool.get_info().window_bytes
            self._resources = stack.pop_all()

    def close(self) -> None:
        """Cancel open calls, and stop the local server if there is one."""
        self._resources.close()

    def get_info(self, verbs: Sequence[str] = ()) -> pb.InfoResponse:
        """Return a server's description, with the forms of `verbs`."""
        return self._pool.get_info(verbs)

    def map_batches[Item, Result](
        self,
        process_batch: Callable[[list[Item]], Result],
        items: Iterable[Item],
        get_size: Callable[[Item], int],
        has_skips: Callable[[Result], bool],
        min_length: int = MIN_BATCH_LENGTH,
    ) -> Iterator[Result]:
        """Call `batching.map_batches` with this connection's servers.

        A result that `has_skips` waits for the next one. If the engine is at fault, the run then
        stops before its first few failures are saved as skipped input.
        """
        results = map_batches(
            process_batch,
            items,
            get_size=get_size,
            min_length=min_length,
            window_bytes=self._window_bytes,
            count_servers=self._pool.__len__,
        )
        delayed: list[Result] = []
        for result in results:
            yield from delayed
            delayed = [result] if has_skips(result) else []
            if not delayed:
                yield result
        yield from delayed

    def extract(self, passages: Sequence[bytes], verbs: Sequence[str]) -> bytes:
        """Return the serialized `ExtractStreamResponse` for results of `encode_passage`."""
        poison_result = pb.PassageResult(skips=[pb.Skip(reason=_POISON_REASON, failed=True)])
        return self._send_with_recovery(
            "ExtractStream",
            passages,
            header=pb.ExtractStreamRequest(verbs=verbs).SerializeToString(),
            encode_probe=encode_passage,
            poison_response=pb.ExtractStreamResponse(results=[poison_result]).SerializeToString(),
        )

    def rank(self, premises: Sequence[pb.Premise]) -> list[pb.Score]:
        """Return the score of each premise. Raise `ServerError` if too many fail."""
        poison_score = pb.Score(error=_POISON_REASON, failed=True)
        response = self._send_with_recovery(
            "Rank",
            list(map(_encode_premise, premises)),
            encode_probe=lambda text: _encode_premise(pb.Premise(text=text, anchor=_PROBE_ANCHOR)),
            poison_response=pb.RankResponse(scores=[poison_score]).SerializeToString(),
        )
        scores = pb.RankResponse.FromString(response).scores[:]
        pairs = zip(premises, scores, strict=True)
        failed_texts = {premise.text for premise, score in pairs if score.failed}
        check_failure_count(len(failed_texts), len(premises))
        return scores

    def _send_with_recovery(
        self,
        method: str,
        inputs: Sequence[bytes],
        *,
        header: bytes = b"",
        encode_probe: Callable[[str], bytes],
        poison_response: bytes,
    ) -> bytes:
        """Return one response for all `inputs`, each of which is a request with a single text.

        Concatenated protobuf messages merge, so requests and responses are built by joining bytes.
        After a stream reset, the inputs are bisected down to a single one. If every server then
        survives a probe, that input is poison, and its result is `poison_response`.
        """
        poison_inputs: set[bytes] = set()

        def send(batch: Sequence[bytes]) -> bytes:
            requests = [header + b"".join(chunk) for chunk in self._split_into_requests(batch)]
            return b"".join(self._pool.call_stream(method, requests))

        def retry_with_bisection(batch: Sequence[bytes]) -> bytes:
            for _ in range(_SINGLE_INPUT_ATTEMPTS if len(batch) == 1 else 1):
                with suppress(StreamResetError):
                    return send(batch)
            if middle := len(batch) // 2:
                return retry_with_bisection(batch[:middle]) + retry_with_bisection(batch[middle:])
            self._check_server_health(method, encode_probe)
            poison_inputs.add(batch[0])
            check_failure_count(len(poison_inputs), len(inputs))
            return poison_response

        if not inputs:
            return b""
        # No new stream starts during a recovery, so another reset is due to the retried inputs.
        with self._lock_recovery():
            pass
        with suppress(StreamResetError):
            return send(inputs)
        with self._lock_recovery():
            return retry_with_bisection(inputs)

    def _split_into_requests(self, inputs: Sequence[bytes]) -> Iterator[Sequence[bytes]]:
        max_bytes = self._window_bytes // _REQUESTS_PER_WINDOW
        max_bytes = min(max(max_bytes, _MIN_REQUEST_BYTES), _MAX_REQUEST_BYTES)
        offsets, start = list(accumulate(map(len, inputs), initial=0)), 0
        while start < len(inputs):
            end = bisect_right(offsets, offsets[start] + max_bytes) - 1
            end = min(max(end, start + 1), start + _MAX_REQUEST_INPUTS)
            yield inputs[start:end]
            start = end

    def _check_server_health(self, method: str, encode_probe: Callable[[str], bytes]) -> None:
        try:
            for _ in range(len(self._pool)):
                self._pool.call_stream(method, [encode_probe(_generate_probe_sentence())])
        except StreamResetError:
            raise ServerError(
                "a server reset the stream during a health probe; see its log, fix the cause and"
                " run again"
            ) from None

    @contextmanager
    def _lock_recovery(self) -> Iterator[None]:
        """Admit one thread at a time. If it raises `ServerError`, so do the threads that waited."""
        arrival_time = time.monotonic()
        with self._recovery_lock:
            failure_time, message = self._last_failure
            if failure_time >= arrival_time:
                raise ServerError(message)
            try:
                yield
            except ServerError as error:
                self._last_failure = time.monotonic(), str(error)
                raise


def encode_passage(sentence: str) -> bytes:
    """Return `sentence` as an input of `Connection.extract`."""
    passage = pb.Passage(text=sentence, one_sentence=True)
    return pb.ExtractStreamRequest(passages=[passage]).SerializeToString()


def _encode_premise(premise: pb.Premise) -> bytes:
    return pb.RankRequest(premises=[premise]).SerializeToString()


def _format_engine_arguments(options: ConnectOptions) -> list[str]:
    """Return the engine options as arguments of `aspectual serve`."""
    return [
        f"--{name}" if value is True else f"--{name}={value}"
        for name in _ENGINE_OPTIONS
        if (value := getattr(options, name))
    ]


def check_failure_count(failure_count: int, input_count: int) -> None:
    """Raise `ServerError` before a faulty engine's failures are recorded as skipped input."""
    if failure_count > max(_MAX_FAILURE_COUNT, _MAX_FAILURE_FRACTION * input_count):
        raise ServerError(
            f"the engine failed on {failure_count:,} of {input_count:,} texts, which is too many"
            " for the texts to be the cause; see the server's log, fix or restart it, and run again"
        )


def _generate_probe_sentence() -> str:
    """Return a sentence that no server has cached."""
    return f"We began the book on day {secrets.randbelow(10**9)}."
