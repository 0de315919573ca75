"""Linear layers in int8 for the CPU. They name ONNX operators, so they can only be exported."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from aspectual_server.models.encoder import Layer

_SMOOTHING_EXPONENT = 0.5
# Room for inputs that are larger than any in the sample. Those past it are clipped.
_HEADROOM = 1.1
# GELU returns nothing below -0.17, so all but a few of the 256 levels can go to positive values.
_GELU_MINIMUM, _GELU_NEGATIVE_LEVELS = 0.17, 20
_SIGNED_ZERO_POINT = 128


def quantize_rows(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Return a matrix as int8, and the scale of each row: (rows, 1).

    Without VNNI, x86 adds each pair of adjacent products in 16 bits. So two adjacent weights of
    one sign sum to 128 at most, and 255 * 128 fits: they have seven bits each on average, and every
    CPU computes the same products at full speed. Seven bits for each would add a fifth more error.
    """
    pairs = torch.unflatten(weight, 1, (-1, 2))
    pair_sums = torch.maximum(pairs.clamp(min=0).sum(2), -pairs.clamp(max=0).sum(2))
    scales = pair_sums.amax(dim=1, keepdim=True).clamp(min=1e-12) / 127  # rounding may add 1
    return (weight / scales).round().to(torch.int8), scales


class _Int8Linear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor, *, zero_point: int) -> None:
        super().__init__()
        levels, scales = quantize_rows(weight)
        self.weight = nn.Buffer(levels.T.contiguous())
        self.weight_scales = nn.Buffer(scales[:, 0])
        self.bias = nn.Buffer(bias.detach())
        self.one = nn.Buffer(torch.tensor(1.0))
        self.zero_point = nn.Buffer(torch.tensor(zero_point, dtype=torch.uint8))

    def forward(self, hidden: Tensor) -> Tensor:
        """(tokens, inputs) -> (tokens, outputs), for inputs that are scaled to levels."""
        return self._multiply(_quantize(hidden, self.one, self.zero_point), self.bias)

    def _multiply(self, levels: Tensor, bias: Tensor | None) -> Tensor:
        """Multiply, scale back and add `bias` in one operator."""
        return torch.onnx.ops.symbolic(
            "com.microsoft::MatMulIntegerToFloat",
            (levels, self.weight, self.one, self.weight_scales, self.zero_point, None, bias),
            dtype=torch.float32,
            shape=(levels.shape[0], self.weight.shape[1]),
            version=1,
        )


class _SmoothedLinear(_Int8Linear):
    """For inputs of a steady magnitude, a few of whose channels are far larger than the rest.

    They would use up the int8 range, so part of their magnitude is moved into the weights
    (SmoothQuant, Xiao et al. 2023).
    """

    def __init__(self, linear: nn.Linear, sample: Tensor) -> None:
        magnitudes = _compute_column_rms(sample / sample.abs().amax(dim=1, keepdim=True))
        smoothing = (magnitudes / _compute_column_rms(linear.weight)) ** _SMOOTHING_EXPONENT
        steps = smoothing * _compute_step(sample / smoothing)
        weight = linear.weight * steps
        super().__init__(weight, linear.bias, zero_point=_SIGNED_ZERO_POINT)
        self.levels_per_unit = nn.Buffer(1 / steps)

    def forward(self, hidden: Tensor) -> Tensor:
        return super().forward(hidden * self.levels_per_unit)


class _PerTokenLinear(_Int8Linear):
    """For GELU's output, whose magnitude varies. Each token has its own scale."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__(linear.weight, linear.bias, zero_point=_GELU_NEGATIVE_LEVELS)

    def forward(self, hidden: Tensor) -> Tensor:
        steps = hidden.amax(dim=1) / (255 - _GELU_NEGATIVE_LEVELS)
        steps = steps.clamp(min=_GELU_MINIMUM / _GELU_NEGATIVE_LEVELS)
        levels = _quantize(hidden, steps, self.zero_point.expand(hidden.shape[0]))
        return self._multiply(levels, None) * steps[:, None] + self.bias


def quantize_layers(network: nn.Module, run_sample: Callable[[], object]) -> None:
    """Replace the linear layers of each `Layer` in `network`, calibrating on `run_sample`."""
    layers = [module for module in network.modules() if isinstance(module, Layer)]
    samples: dict[nn.Module, Tensor] = {}

    def record_input(linear: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        samples[linear] = inputs[0]

    names = ("attention_in", "attention_out", "expand")
    for layer in layers:
        for name in names:
            layer.get_submodule(name).register_forward_pre_hook(record_input)
    run_sample()
    for layer in layers:
        for name in names:
            linear = getattr(layer, name)
            layer.set_submodule(name, _SmoothedLinear(linear, samples[linear]))
        layer.set_submodule("contract", _PerTokenLinear(layer.contract))


def _quantize(hidden: Tensor, step: Tensor, zero_point: Tensor) -> Tensor:
    return torch.onnx.ops.symbolic(
        "QuantizeLinear",
        (hidden, step, zero_point),
        {"axis": 0},
        dtype=torch.uint8,
        shape=hidden.shape,
    )


def _compute_step(sample: Tensor) -> float:
    return float(sample.abs().max()) * _HEADROOM / 127


def _compute_column_rms(matrix: Tensor) -> Tensor:
    return matrix.square().mean(dim=0).sqrt()
