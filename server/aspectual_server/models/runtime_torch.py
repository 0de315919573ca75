"""The torch runtime: half precision on a GPU, and full precision on any device."""

import threading
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention.varlen import varlen_attn

from aspectual_server import metrics
from aspectual_server.models.runtime import Arrays
from aspectual_server.models.spans import Ints, compute_offsets, compute_positions

_MIN_FLASH_ATTENTION_CAPABILITY = (8, 0)


class PaddedLayout:
    """Pads the spans for attention alone. It works on every device and in every precision."""

    def __init__(self, span_lengths: Ints, device: str) -> None:
        self.max_length = int(span_lengths.max())
        self.lengths = upload(span_lengths, device)
        self.positions = upload(compute_positions(span_lengths), device)
        self.offsets = upload(compute_offsets(span_lengths).astype(np.int32), device)

    def attend(self, projections: Tensor, head_count: int, bias: Tensor | None) -> Tensor:
        """See `AttentionLayout.attend`."""
        columns = torch.arange(self.max_length, device=projections.device)
        is_token = columns < self.lengths[:, None]
        padded = projections[(self.offsets[:-1, None] + columns) * is_token]
        mask = torch.where(is_token, 0, -1e4).to(padded.dtype)[:, None, None, :]
        if bias is not None:
            mask = mask + bias[:, : self.max_length, : self.max_length]
        return attend_rows(padded, head_count, mask)[is_token]


class VarlenLayout(PaddedLayout):
    """Attends over the flat batch itself. It needs half precision and an Ampere GPU or later."""

    def attend(self, projections: Tensor, head_count: int, bias: Tensor | None) -> Tensor:
        """See `AttentionLayout.attend`."""
        assert bias is None
        query, key, value = projections.view(len(projections), 3, head_count, -1).unbind(1)
        bounds = self.offsets, self.offsets, self.max_length, self.max_length
        attended = varlen_attn(query, key, value, *bounds)
        assert isinstance(attended, Tensor)
        return attended.flatten(1)


def attend_rows(projections: Tensor, head_count: int, mask: Tensor) -> Tensor:
    """Run self-attention on rows: (rows, length, 3 * width) -> (rows, length, width)."""
    heads = torch.unflatten(projections, -1, (3, head_count, -1)).permute(2, 0, 3, 1, 4)
    query, key, value = heads.unbind()
    attended = functional.scaled_dot_product_attention(query, key, value, attn_mask=mask)
    return attended.transpose(1, 2).flatten(2)


def upload(array: NDArray[Any], device: str) -> Tensor:
    """Copy `array` to `device` without waiting for the work that is queued there."""
    tensor = torch.from_numpy(array)
    return tensor if device == "cpu" else tensor.pin_memory().to(device, non_blocking=True)


class TorchRuntime:
    """A network on `device`. Only its `encoder` takes half precision; its heads stay in fp32."""

    def __init__(self, network: nn.Module, *, device: str, precision: str) -> None:
        self.device, self.precision = device, precision
        self.layout_type = PaddedLayout
        if precision == "fp16":
            network.get_submodule("encoder").half()
        self.network = network.to(device)
        # One thread queues its kernels at a time, and the others wait for their results meanwhile.
        self._launch_lock = threading.Lock()
        if device == "cuda":
            metrics.GPU_MEMORY.set_function(torch.cuda.memory_reserved)
            # cuDNN's attention builds a plan for each new shape in each thread.
            torch.backends.cuda.enable_cudnn_sdp(False)
            if precision == "fp16" and _has_flash_attention():
                self.layout_type = VarlenLayout

    def run(self, span_lengths: Ints, token_ids: Ints, *inputs: NDArray[Any]) -> Arrays:
        """See `Runtime.run`. An input with no axes stays on the host, as a Python number."""
        try:
            with self._launch_lock, torch.inference_mode():
                spans = self.layout_type(span_lengths, self.device)
                tensors = [
                    upload(array, self.device) if array.ndim else array.item()
                    for array in (token_ids, *inputs)
                ]
                outputs = [
                    output.to("cpu", non_blocking=True) for output in self.network(spans, *tensors)
                ]
                copied = _record_event() if self.device == "cuda" else None
        except torch.OutOfMemoryError as error:
            raise MemoryError from error
        if copied is not None:
            copied.synchronize()
        return tuple(output.numpy() for output in outputs)


def _record_event() -> torch.cuda.Event:
    """Mark the end of the queued work. Waiting blocks, since spinning would occupy a core."""
    event = torch.cuda.Event(blocking=True)  # type: ignore[no-untyped-call]
    event.record()
    return event


def _has_flash_attention() -> bool:
    is_supported = torch.cuda.get_device_capability() >= _MIN_FLASH_ATTENTION_CAPABILITY
    return is_supported and torch.backends.cuda.is_flash_attention_available()
