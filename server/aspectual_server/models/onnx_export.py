"""Export of a network to ONNX, with attention that runs span by span and so needs no padding."""

import logging
import warnings
from collections.abc import Sequence
from pathlib import Path

import onnx.parser
import onnx_ir
import torch
from torch import Tensor, nn

from aspectual_server.models.runtime import Arrays
from aspectual_server.models.spans import compute_positions

_DOMAIN, _OPSET = "aspectual", 20
# Each span gets its own call of the fused operator, so its result cannot depend on its batch.
_ATTENTION_FUNCTION = """
<domain: "{domain}", opset_import: ["": {opset}, "com.microsoft": 1]>
{name} (projections, lengths{bias_parameter}) => (attended) {{
    zero = Constant<value_ints=[0]>()
    one = Constant<value_ints=[1]>()
    first_axis = Constant<value_int=0>()
    bias_starts = Constant<value_ints=[0, 0]>()
    bias_axes = Constant<value_ints=[2, 3]>()
    row = Unsqueeze(projections, zero)
    sizes = Unsqueeze(lengths, one)
    squares = Concat<axis=1>(sizes, sizes)
    stops = CumSum(sizes, first_axis)
    starts = Sub(stops, sizes)
    span_count = Size(lengths)
    empty = SequenceEmpty<dtype=1>()
    outputs = Loop(span_count, "", empty) <
        body = attend (int64 index, bool condition, seq(float) before)
                => (bool next_condition, seq(float) after) {{
            next_condition = Identity(condition)
            start = Gather(starts, index)
            stop = Gather(stops, index)
            span = Slice(row, start, stop, one)
            query, key, value = Split<axis=2, num_outputs=3>(span)
            {bias_slice}
            output = com.microsoft.MultiHeadAttention<num_heads={head_count}>(
                query, key, value{bias_argument})
            after = SequenceInsert(before, output)
        }}>
    joined = ConcatFromSequence<axis=1>(outputs)
    attended = Squeeze(joined, zero)
}}
"""
_BIAS_SLICE = """square = Gather(squares, index)
            span_bias = Slice(bias, bias_starts, square, bias_axes)"""


class _OnnxLayout:
    """An `AttentionLayout` that names ONNX functions, and adds their source to `functions`."""

    def __init__(self, lengths: Tensor, positions: Tensor, functions: set[str]) -> None:
        self.lengths, self.positions, self._functions = lengths, positions, functions

    def attend(self, projections: Tensor, head_count: int, bias: Tensor | None) -> Tensor:
        has_bias = bias is not None
        name = f"Attention{head_count}{'WithBias' * has_bias}"
        self._functions.add(
            _ATTENTION_FUNCTION.format(
                domain=_DOMAIN,
                opset=_OPSET,
                name=name,
                head_count=head_count,
                bias_parameter=", bias" * has_bias,
                bias_slice=_BIAS_SLICE * has_bias,
                bias_argument=', "", "", span_bias' * has_bias,
            )
        )
        return torch.onnx.ops.symbolic(
            f"{_DOMAIN}::{name}",
            (projections, self.lengths, *([] if bias is None else [bias[None]])),
            dtype=torch.float32,
            shape=(projections.shape[0], projections.shape[1] // 3),
            version=1,
        )


def export_network(network: nn.Module, example: Arrays, path: Path) -> None:
    """Write `network` for `OnnxRuntime`. `example` holds the arguments of one `Runtime.run`."""
    functions: set[str] = set()

    class WithLayout(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = network

        def forward(self, *inputs: Tensor) -> object:
            lengths, positions, *token_inputs = inputs
            return self.network(_OnnxLayout(lengths, positions, functions), *token_inputs)

    span_lengths, *token_inputs = example
    arrays = (span_lengths, compute_positions(span_lengths), *token_inputs)
    inputs = tuple(torch.tensor(array) for array in arrays)
    program = _trace(WithLayout().eval(), inputs, (_get_dynamic_shapes(inputs),))
    for source in sorted(functions):
        function = onnx_ir.serde.deserialize_function(onnx.parser.parse_function(source))
        program.model.functions[function.identifier()] = function
    program.model.opset_imports["com.microsoft"] = 1
    program.save(path, external_data=True)  # the runtime maps these from disk, so it starts fast


def export_module(module: nn.Module, example: Sequence[Tensor], path: Path) -> None:
    """Write a module with no attention for `OnnxSession`."""
    _trace(module, tuple(example), _get_dynamic_shapes(example)).save(path)


def _get_dynamic_shapes(inputs: Sequence[Tensor]) -> tuple[object, ...]:
    return tuple({0: torch.export.Dim.DYNAMIC} for _ in inputs)


def _trace(
    module: nn.Module, inputs: tuple[Tensor, ...], dynamic_shapes: tuple[object, ...]
) -> torch.onnx.ONNXProgram:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # torch's notes on its own internals
        program = torch.onnx.export(
            module, inputs, dynamic_shapes=dynamic_shapes, opset_version=_OPSET, verbose=False
        )
    assert program is not None
    return program
