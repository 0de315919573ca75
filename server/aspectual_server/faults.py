"""Telling a fault of the engine or the machine from a fault of the text."""

from aspectual.errors import ModelError

# torch's and CuPy's classes are matched by name, since importing torch would take seconds.
_GPU_ERROR_NAMES = {"AcceleratorError", "CUDARuntimeError", "CUDADriverError", "CUBLASError"}

GPU_CHECK_COMMAND = "python -m aspectual_server.card_check"


class EngineError(ModelError):
    """The engine can no longer be trusted, so the server stops serving and exits."""


class WorkerStartError(EngineError):
    """A worker process exited, or raised, before it was ready."""


def is_gpu_error(error: BaseException) -> bool:
    """Return whether `error` comes from CUDA, after which any call in the process may fail."""
    is_from_cublas = isinstance(error, RuntimeError) and str(error).startswith("CUDA error")
    return is_from_cublas or type(error).__name__ in _GPU_ERROR_NAMES


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether the host or the GPU rejected an allocation. The process stays usable."""
    return isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"


def build_gpu_failure(error: BaseException) -> EngineError:
    """Return the error to raise for an `error` of which `is_gpu_error` holds."""
    return EngineError(
        f"the GPU failed ({get_first_line(error)}); restart the server,"
        f" and if it fails again, run `{GPU_CHECK_COMMAND}` or use --device cpu"
    )


def get_first_line(error: BaseException) -> str:
    """Return a library's message without its debugging advice."""
    return str(error).partition("\n")[0] or type(error).__name__
