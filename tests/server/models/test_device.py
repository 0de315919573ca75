from unittest.mock import Mock

import pytest
import torch

from aspectual.errors import ModelError
from aspectual_server.models import device


@pytest.fixture
def gpu(monkeypatch):
    """A healthy GPU, as far as `find_gpu_problem` can tell."""
    gpu = Mock()
    gpu.memory.return_value = (20e9, 24e9)
    gpu.ones.return_value = torch.ones(8, 8)
    monkeypatch.setattr(device, "CDLL", Mock())
    monkeypatch.setattr(device, "run_in_subprocess", lambda function: function())
    monkeypatch.setattr(device, "find_spec", gpu.find_spec)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "mem_get_info", gpu.memory)
    monkeypatch.setattr(torch, "ones", gpu.ones)
    return gpu


def assert_unusable(problem):
    assert device.choose_device("auto") == "cpu"
    with pytest.raises(ModelError, match=f"{problem}.*--device cpu"):
        device.choose_device("cuda")


def test_healthy_gpu_is_chosen(gpu):
    assert [device.choose_device(each) for each in ("auto", "cpu")] == ["cuda", "cpu"]


def test_full_gpu_is_passed_over(gpu):
    gpu.memory.return_value = (0.3e9, 24e9)
    assert_unusable("0.3 GB free")


def test_old_gpu_is_passed_over(gpu):
    gpu.ones.side_effect = torch.AcceleratorError("no kernel image is available")
    assert_unusable("too old .*no kernel image")


def test_gpu_without_cupy_is_passed_over(gpu):
    gpu.find_spec.return_value = None
    assert_unusable("CuPy is missing, which the extra cuda13 installs")


def test_machine_with_no_driver_uses_the_cpu(gpu):
    device.CDLL.side_effect = OSError
    assert_unusable("no NVIDIA driver")
