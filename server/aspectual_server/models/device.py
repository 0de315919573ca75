"""Whether the networks run on the CPU or on a GPU."""

import sys
from ctypes import CDLL
from importlib.util import find_spec

import structlog

from aspectual.errors import ModelError
from aspectual_server.faults import get_first_line
from aspectual_server.workers import WorkerCrashError, run_in_subprocess

log = structlog.get_logger()

_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
# The parser's and the ranker's weights, and room for a batch.
_MIN_FREE_BYTES = 1.5e9


def choose_device(requested: str) -> str:
    """Resolve "auto" to "cpu" or "cuda". Raises `ModelError` for "cuda" where it cannot run."""
    if requested == "cpu":
        return requested
    if not _has_driver():
        problem = "no NVIDIA driver is installed"
    elif problem := _find_gpu_problem_in_subprocess():
        log.warning("gpu_unusable", problem=problem)
    else:
        return "cuda"
    if requested == "cuda":
        raise ModelError(f"--device cuda cannot run: {problem}; fix that, or use --device cpu")
    return "cpu"


def find_gpu_problem() -> str:
    """Do a little arithmetic on the GPU, and return what prevents its use, or ""."""
    import torch

    if not torch.version.cuda:
        return "this torch is a CPU build"
    if not torch.cuda.is_available():
        return f"torch sees no GPU, or the driver is too old for CUDA {torch.version.cuda}"
    if find_spec("cupy") is None:
        return f"CuPy is missing, which the extra cuda{torch.version.cuda[:2]} installs"
    try:
        free_bytes, _ = torch.cuda.mem_get_info()
        if free_bytes < _MIN_FREE_BYTES:
            return f"the GPU has {free_bytes / 1e9:.1f} GB free, of {_MIN_FREE_BYTES / 1e9} needed"
        ones = torch.ones(8, 8, dtype=torch.float16, device="cuda")
        (ones @ ones).cpu()
    except RuntimeError as error:
        return f"the GPU is too old for this build of torch, full or busy ({get_first_line(error)})"
    return ""


def _has_driver() -> bool:
    """Ask the loader, which is far quicker than importing torch."""
    try:
        CDLL(_DRIVER)
    except OSError:
        return False
    return True


def _find_gpu_problem_in_subprocess() -> str:
    """A process that has used a GPU holds memory on it, and may lock others out."""
    try:
        return run_in_subprocess(find_gpu_problem)
    except WorkerCrashError:
        return "a trial of the GPU crashed"
