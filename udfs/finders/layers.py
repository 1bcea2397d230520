"""The steps that take a network's time. Where torch has oneDNN, weights are packed once and activations are fused.

torch's own float32 products go to MKL, which runs at under half of oneDNN's speed on AMD's processors.
"""

import platform
from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from ..meaning.torch_engine import Placement

Activation = Literal["none", "relu", "gelu"]
_ACTIVATIONS = {"none": lambda x: x, "relu": functional.relu_, "gelu": functional.gelu}
# So many attention scores at a time stay in the cache.
_SCORES = 1 << 20


def _has_onednn(place: Placement) -> bool:
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return place.device == "cpu" and is_x86 and torch.backends.mkldnn.is_available()


class Dense:
    """A linear layer and its activation."""

    def __init__(self, weight: Tensor, bias: Tensor | None, place: Placement, activation: Activation = "none") -> None:
        self._weight, self.bias = weight.to(*place).contiguous(), None if bias is None else bias.to(*place)
        self._dtype, self._activation, self._is_packed = place.dtype, activation, _has_onednn(place)
        if self._is_packed:
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, 1024)

    def __call__(self, x: Tensor) -> Tensor:
        x = x.to(self._dtype)
        if not self._is_packed:
            return _ACTIVATIONS[self._activation](functional.linear(x, self._weight, self.bias))
        # For GELU, "none" says that it is not approximated.
        variant = "none" if self._activation == "gelu" else ""
        return torch.ops.mkldnn._linear_pointwise(
            x.contiguous(), self._weight, self.bias, self._activation, [], variant
        )


class Convolution:
    """On (batch, channels, height, width), stored with the channels last."""

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None,
        place: Placement,
        *,
        padding: Sequence[int],
        stride: Sequence[int],
        dilation: Sequence[int] = (1, 1),
        groups: int = 1,
        activation: Literal["none", "relu"] = "none",
    ) -> None:
        self._steps = list(padding), list(stride), list(dilation), groups
        self._dtype, self._activation, self._is_packed = place.dtype, activation, _has_onednn(place)
        # For a kernel of one pixel, oneDNN's packing depends on the map's size. To pack it again takes longer than to use it.
        self._dense = None
        if weight.shape[2:] == (1, 1) and groups == 1 and not any(padding):
            self._dense = Dense(weight.flatten(1), bias, place, activation)
            return
        self._weight = weight.to(*place).contiguous(memory_format=torch.channels_last)
        self._bias = None if bias is None else bias.to(*place)
        if self._is_packed:
            usual_shape = [1, weight.shape[1] * groups, 64, 64]
            self._weight = torch.ops.mkldnn._reorder_convolution_weight(self._weight, *self._steps, usual_shape)

    def __call__(self, x: Tensor) -> Tensor:
        padding, stride, dilation, groups = self._steps
        if self._dense:
            return self._dense(x[..., :: stride[0], :: stride[1]].permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        x = x.to(self._dtype).contiguous(memory_format=torch.channels_last)
        if self._is_packed:
            layer = self._weight, self._bias, *self._steps
            return torch.ops.mkldnn._convolution_pointwise(x, *layer, self._activation, [], "")
        x = functional.conv2d(x, self._weight, self._bias, stride, padding, dilation, groups)
        return _ACTIVATIONS[self._activation](x)


def attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Each is (batch, heads, tokens, width), and the queries are already scaled."""
    if queries.device.type != "cpu" or queries.dtype != torch.bfloat16:
        return functional.scaled_dot_product_attention(queries, keys, values, scale=1.0)
    # Without AMX the fused kernel widens to float32, and takes three times as long as plain products.
    step = max(_SCORES // (queries.shape[2] * keys.shape[2]), 1)
    parts = zip(*(each.flatten(0, 1).split(step) for each in (queries, keys, values)), strict=True)
    return torch.cat([(q @ k.mT).softmax(-1) @ v for q, k, v in parts]).unflatten(0, queries.shape[:2])


def as_input(rgb: np.ndarray, size: tuple[int, int], levels: np.ndarray, device: str) -> Tensor:
    """(1, 3, height, width). `levels` holds the mean and the deviation of each channel, out of 255."""
    resized = torch.from_numpy(np.array(Image.fromarray(rgb).resize(size, Image.Resampling.BILINEAR))).to(device)
    # Whole rows are broadcast, since a loop over three channels is not vectorised.
    mean, deviation = torch.tensor(levels, dtype=torch.float32, device=device).repeat(1, size[0])
    return resized.flatten(1).float().sub_(mean).div_(deviation).view(1, size[1], size[0], 3).permute(0, 3, 1, 2)
