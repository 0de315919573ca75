"""The CPU runtime. It imports no torch."""

from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from aspectual_server.models.runtime import Arrays
from aspectual_server.models.spans import Ints, compute_positions, iter_span_groups

# ONNX Runtime never frees the memory of its largest call, and a small call stays in the cache.
_MAX_CALL_TOKENS = 640


class OnnxSession:
    """An exported graph. Each call has one thread, so results do not depend on the CPU count."""

    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # it would keep a plan for every shape ever seen
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self._input_names = [node.name for node in self._session.get_inputs()]

    def run(self, *inputs: NDArray[Any]) -> Arrays:
        """Return the graph's outputs, or raise `MemoryError`."""
        try:
            return tuple(self._session.run(None, dict(zip(self._input_names, inputs, strict=True))))
        except Exception as error:  # its classes do not tell a lack of memory from other faults
            if "Failed to allocate memory" in str(error) or "bad_alloc" in str(error):
                raise MemoryError from error
            raise


class OnnxRuntime:
    """A network that `onnx_export.export_network` wrote."""

    def __init__(self, path: Path) -> None:
        self._session = OnnxSession(path)

    def run(self, span_lengths: Ints, token_ids: Ints, *inputs: NDArray[Any]) -> Arrays:
        """Run groups of spans in turn and join their outputs.

        Each of `inputs` has one row for each token, or one for each span.
        """
        arrays = (span_lengths, compute_positions(span_lengths), token_ids, *inputs)
        outputs = [
            self._session.run(
                *(array[tokens if len(array) == len(token_ids) else spans] for array in arrays)
            )
            for spans, tokens in iter_span_groups(span_lengths, _MAX_CALL_TOKENS)
        ]
        return tuple(map(np.concatenate, zip(*outputs, strict=True)))
