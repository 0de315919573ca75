"""What Extract and Rank each offer the dispatcher. Worker processes import this module."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

from google.protobuf.message import DecodeError, Message
from more_itertools import divide

from aspectual.errors import InputError
from aspectual_server.measurements import Measurements
from aspectual_server.models.runtime import Runtime

# For the server's process and a client on the same machine.
_RESERVED_CPUS = 3
# More would only use memory, since these outpace the fastest GPU.
_MAX_GPU_WORKERS = 24


class Handler(Protocol):
    """The state of a worker that answers requests."""

    def answer(self, requests: list[bytes], measurements: Measurements) -> list[bytes | InputError]:
        """Return each request's response, or the reason that it is invalid."""

    def check_health(self) -> None:
        """Raise unless input that is known to work gives the expected result."""


class Method(NamedTuple):
    """What the dispatcher needs of Extract or Rank. Both functions run in a splitter process."""

    split: Callable[[bytes, int, Measurements], tuple[bytes, list[bytes]]]
    """From a request and a size in bytes to an opaque layout and requests of about that size.

    A size of 0 gives one request for each sentence or premise.
    """
    merge: Callable[[bytes, list[bytes | None], Measurements], bytes]
    """From a layout and its parts' responses to one response. None marks a part that failed."""


@dataclass(frozen=True, kw_only=True)
class PoolSpec:
    """The worker pool that serves a model."""

    model_directory: Path
    process_count: int
    max_concurrent_batches: int
    max_batch_tokens: int
    has_small_job_slot: bool = True
    """False for a model that only one thread may use."""
    hidden_modules: tuple[str, ...] = ("torch", "cupy")
    gpu_runtimes: Mapping[str, Callable[[], Runtime]] = field(default_factory=dict)
    """Loaders that run in the server's process, by the name that a `ServerRuntime` calls."""

    @classmethod
    def for_cpu(cls, model_directory: Path, cpu_count: int, max_batch_tokens: int) -> Self:
        """Run a batch on each CPU. Two share a process and so one copy of the weights."""
        return cls(
            model_directory=model_directory,
            process_count=(cpu_count + 1) // 2,
            max_concurrent_batches=cpu_count,
            max_batch_tokens=max_batch_tokens,
        )

    @classmethod
    def for_gpu(
        cls,
        model_directory: Path,
        cpu_count: int,
        max_batch_tokens: int,
        gpu_runtimes: Mapping[str, Callable[[], Runtime]],
    ) -> Self:
        """Run two batches in each process, so that it works on one while the GPU has the other."""
        process_count = min(max(1, cpu_count - _RESERVED_CPUS), _MAX_GPU_WORKERS)
        return cls(
            model_directory=model_directory,
            process_count=process_count,
            max_concurrent_batches=2 * process_count,
            max_batch_tokens=max_batch_tokens,
            gpu_runtimes=gpu_runtimes,
        )


def answer_batch(
    handler: Handler, requests: list[bytes]
) -> tuple[list[bytes | InputError], Measurements]:
    """Run a worker's `handler`, and return its measurements too."""
    measurements = Measurements()
    return handler.answer(requests, measurements), measurements


def check_health(handler: Handler) -> None:
    """Run a worker's `Handler.check_health`."""
    handler.check_health()


def run_measured(
    _state: object, function: Callable[..., Any], *arguments: object
) -> tuple[Any, Measurements]:
    """Run `Method.split` or `Method.merge`, and return its measurements too."""
    measurements = Measurements()
    return function(*arguments, measurements), measurements


def decode_request[M: Message](message_type: type[M], request: bytes) -> M:
    """Return the decoded `request`, or raise `InputError`."""
    try:
        return message_type.FromString(request)
    except DecodeError as error:
        raise InputError(
            f"the request is not a valid {message_type.__name__}; regenerate the client's stubs"
        ) from error


def capture_input_error[**P, T](
    function: Callable[P, T], *args: P.args, **kwargs: P.kwargs
) -> T | InputError:
    """Return a call's result or its `InputError`, which must not fail the rest of a batch."""
    try:
        return function(*args, **kwargs)
    except InputError as error:
        return error


def divide_evenly[T](items: Sequence[T], *, total_bytes: int, part_bytes: int) -> Iterator[list[T]]:
    """Cut `items` into runs of equal count and about `part_bytes`, or into single items for 0."""
    part_count = min(len(items), total_bytes // part_bytes + 1) if part_bytes else len(items)
    return map(list, divide(part_count, items)) if items else iter(())
