"""The interface of whatever runs a network, and the checks made when one is loaded."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from aspectual.errors import AspectualError, ModelError
from aspectual_server import faults
from aspectual_server.models.spans import Floats, Ints
from aspectual_server.workers import call_server

Arrays = tuple[NDArray[Any], ...]

MAX_RELATIVE_ERRORS = {"fp32": 1e-3, "fp16": 0.02, "int8": 0.15}
"""The error against fp32 that is normal for each precision, relative to the output's norm."""


class Runtime(Protocol):
    """Runs a network, from any number of threads."""

    def run(self, span_lengths: Ints, token_ids: Ints, *inputs: NDArray[Any]) -> Arrays:
        """Return the outputs of `network(spans, token_ids, *inputs)`, or raise `MemoryError`."""


class ServerRuntime(NamedTuple):
    """A worker's handle on a runtime in the server's process, which alone uses the GPU."""

    service: str

    def run(self, span_lengths: Ints, token_ids: Ints, *inputs: NDArray[Any]) -> Arrays:
        """Run the network that the server offers as `service`."""
        outputs: Arrays = call_server(self.service, span_lengths, token_ids, *inputs)
        return outputs


def compute_relative_error(output: Floats, reference: Floats) -> float:
    """Return the norm of the difference, as a fraction of the norm of `reference`."""
    return float(np.linalg.norm(output - reference) / np.linalg.norm(reference))


def check_parity(error: float, *, precision: str, model_directory: Path) -> None:
    """Raise `ModelError` if a network's `error` against fp32 is abnormal for its `precision`."""
    if error <= MAX_RELATIVE_ERRORS[precision]:  # false for NaN too
        return
    hint = f"delete {model_directory} to convert it again"
    if precision == "fp16":
        hint = f"run `{faults.GPU_CHECK_COMMAND}`, and if the GPU passes, {hint}"
    raise ModelError(
        f"the {precision} network differs from the fp32 reference by {error:.1%}; {hint}"
    )


@contextmanager
def explain_load_errors(model_directory: Path) -> Iterator[None]:
    """Turn any failure to load or first run the model in `model_directory` into a `ModelError`."""
    try:
        yield
    except Exception as error:  # each runtime has its own error classes
        if faults.is_gpu_error(error):
            raise faults.build_gpu_failure(error) from error
        if faults.is_out_of_memory(error):
            raise ModelError(
                "the model does not fit in the free memory of this machine or its GPU;"
                " stop what else uses it, or choose another --device"
            ) from error
        if isinstance(error, AspectualError) and not isinstance(error, faults.WorkerStartError):
            raise
        raise ModelError(
            f"cannot load the model in {model_directory} ({faults.get_first_line(error)});"
            " if its files are corrupt, delete that directory and fetch or convert the model again"
        ) from error
