"""The arithmetic of a long job."""

from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from .engine import Array, Engine
from .weights import Weights


def _device() -> tuple[str, torch.dtype]:
    """bfloat16 changes no result, and pays only where the processor has it."""
    if torch.cuda.is_available():
        # On ROCm, torch says yes for every card.
        has_it = not torch.version.hip and torch.cuda.is_bf16_supported(including_emulation=False)
        return "cuda", torch.bfloat16 if has_it else torch.float32
    if torch.backends.mps.is_available():
        return "mps", torch.float32
    return "cpu", torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


class Placement(NamedTuple):
    """Where a model runs, and the type in which it multiplies."""

    device: str
    dtype: torch.dtype


def placement() -> Placement:
    return Placement(*_device())


class TorchEngine(Engine):
    arrays = torch

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._device, self._dtype = placement()
        self._loaded: dict[str, Array] = {}

    def weight(self, name: str) -> Array:
        if name not in self._loaded:
            self._loaded[name] = torch.tensor(self._weights.read(name), dtype=self._dtype, device=self._device)
        return self._loaded[name]

    def array(self, values: np.ndarray) -> Array:
        return torch.tensor(values, device=self._device)

    def numpy(self, x: Array) -> np.ndarray:
        return x.float().cpu().numpy()

    def narrow(self, x: Array) -> Array:
        return x.to(self._dtype)

    def wide(self, x: Array) -> Array:
        return x.float()

    def linear(self, x: Array, weight: Array, bias: Array | None) -> Array:
        return functional.linear(x, weight, bias)

    def layer_norm(self, x: Array, weight: Array, bias: Array, epsilon: float) -> Array:
        return functional.layer_norm(x, weight.shape, weight, bias, epsilon)

    def attend(self, queries: Array, keys: Array, values: Array) -> Array:
        return functional.scaled_dot_product_attention(queries, keys, values)

    def gelu(self, x: Array, by_tanh: bool) -> Array:
        return functional.gelu(x, approximate="tanh" if by_tanh else "none")

    def silu(self, x: Array) -> Array:
        return functional.silu(x)
