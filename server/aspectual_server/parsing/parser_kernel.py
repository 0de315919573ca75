"""spaCy's transition system as one CuPy kernel, so that trees and not features leave the GPU."""

import ctypes
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from aspectual_server.parsing import CONTEXT_SIZE

KERNEL_SOURCE = Path(__file__).with_name("arc_eager.cu").read_text(encoding="utf-8")
MOVE_TYPES = "SDLRB"
"""The first letters of spaCy's move names, in the order of the kernel's `MoveType`."""

_Launch = Callable[[int, list[Tensor | int]], None]
_SLOT_BYTES, _WARP_SIZE = 12, 32
_HOST_HEADER = """
#define __global__
#define __syncwarp()
#define __shfl_sync(mask, value, lane) value
#define __shfl_xor_sync(mask, value, distance) value
struct Index { int x; } threadIdx{0}, blockDim{1};
extern "C" { Index blockIdx; }
"""


class ParserKernel(nn.Module):
    """Greedy decoding with the `weight` and `bias` of a `MoveScorer`."""

    def __init__(self, weight: Tensor, bias: Tensor, move_names: list[str]) -> None:
        super().__init__()
        self.word_weight = nn.Buffer(weight[:, :-1].transpose(0, 1).flatten(1).contiguous())
        self.padding_scores = nn.Buffer(weight[:, -1].contiguous())
        self.bias = nn.Buffer(bias)
        move_types = [MOVE_TYPES.index(name[0]) for name in move_names]
        self.move_types = nn.Buffer(torch.tensor(move_types, dtype=torch.int32))

    def forward(self, vectors: Tensor, word_offsets: Tensor, trace: Tensor | None = None) -> Tensor:
        """Return the first two rows of `pipeline.Trees` from (words, width) `vectors`.

        `word_offsets` is int32. `trace` is int16 zeros, (words, steps, CONTEXT_SIZE + 1). From each
        sentence's first word on, it gets every state's context words and bit set of valid moves.
        """
        word_count = len(vectors)
        slots = vectors.new_empty(word_count * _SLOT_BYTES, dtype=torch.uint8)
        arcs = vectors.new_empty(2, word_count, dtype=torch.int16)
        if trace is None:
            trace = arcs.new_empty(word_count, 0, CONTEXT_SIZE + 1)
        scores = [vectors @ self.word_weight, self.padding_scores, self.bias]
        moves: list[Tensor | int] = [self.move_types, word_offsets, len(self.move_types)]
        launch = _compile_for_gpu() if vectors.is_cuda else _compile_for_host()
        launch(len(word_offsets) - 1, [*scores, *moves, slots, *arcs, trace, trace.shape[1]])
        return arcs


@cache
def _compile_for_gpu() -> _Launch:
    import cupy

    kernel = cupy.RawKernel(KERNEL_SOURCE, "parse_sentences", options=("--std=c++17",))

    def launch(block_count: int, arguments: list[Tensor | int]) -> None:
        values = [
            np.int32(value) if isinstance(value, int) else np.uint64(value.data_ptr())
            for value in arguments
        ]
        kernel((block_count,), (_WARP_SIZE,), tuple(values))  # on the default stream, as torch is

    return launch


@cache
def _compile_for_host() -> _Launch:
    """For tests and benchmarks on a machine with a C++ compiler and no GPU."""
    with tempfile.TemporaryDirectory() as directory:
        path = str(Path(directory, "kernel.so"))
        command = ["c++", "-O2", "-std=c++17", "-shared", "-fPIC", "-xc++", "-", "-o", path]
        subprocess.run(command, input=_HOST_HEADER + KERNEL_SOURCE, text=True, check=True)
        library = ctypes.CDLL(path)
    block_index = ctypes.c_int.in_dll(library, "blockIdx")

    def launch(block_count: int, arguments: list[Tensor | int]) -> None:
        values = [
            value if isinstance(value, int) else ctypes.c_void_p(value.data_ptr())
            for value in arguments
        ]
        for index in range(block_count):
            block_index.value = index
            library.parse_sentences(*values)

    return launch
