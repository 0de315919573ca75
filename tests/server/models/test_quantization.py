import numpy as np
import pytest
import torch

from aspectual_server.models.onnx_export import export_module
from aspectual_server.models.quantization import _Int8Linear
from aspectual_server.models.runtime_onnx import OnnxSession


@pytest.mark.parametrize("deviation", [0, 1])
def test_this_cpu_multiplies_the_largest_inputs_exactly(deviation, tmp_path):
    torch.manual_seed(0)
    weight = (1 + deviation * torch.randn(48, 256)) ** 3
    linear = _Int8Linear(weight, torch.zeros(48), zero_point=0).eval()
    export_module(linear, [torch.zeros(3, 256)], tmp_path / "linear.onnx")
    session = OnnxSession(tmp_path / "linear.onnx")
    expected = 255 * linear.weight.sum(0) * linear.weight_scales
    for row_count in (1, 2, 37):  # a single row has a kernel of its own
        (actual,) = session.run(np.full((row_count, 256), 255, np.float32))
        np.testing.assert_allclose(actual, expected.expand(row_count, -1), rtol=1e-6)
