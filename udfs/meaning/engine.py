"""The arithmetic of a model. The towers are written once, on these steps and on what NumPy and torch spell alike.

A query runs on NumPy, which is done before torch would be imported. A long job runs on torch, for bfloat16 and GPUs.
"""

import math
from abc import ABC, abstractmethod
from types import ModuleType
from typing import Any

import numpy as np

from .weights import Weights

# NumPy's or torch's.
Array = Any


class Engine(ABC):
    arrays: ModuleType

    @abstractmethod
    def weight(self, name: str) -> Array: ...

    @abstractmethod
    def array(self, values: np.ndarray) -> Array:
        """From NumPy's float32 to the engine's."""

    @abstractmethod
    def numpy(self, x: Array) -> np.ndarray: ...

    @abstractmethod
    def narrow(self, x: Array) -> Array:
        """In the precision of the weights."""

    @abstractmethod
    def wide(self, x: Array) -> Array:
        """In float32."""

    @abstractmethod
    def linear(self, x: Array, weight: Array, bias: Array | None) -> Array: ...

    @abstractmethod
    def layer_norm(self, x: Array, weight: Array, bias: Array, epsilon: float) -> Array: ...

    @abstractmethod
    def attend(self, queries: Array, keys: Array, values: Array) -> Array:
        """Each is (batch, heads, tokens, channels)."""

    @abstractmethod
    def gelu(self, x: Array, by_tanh: bool) -> Array: ...

    @abstractmethod
    def silu(self, x: Array) -> Array: ...


class NumpyEngine(Engine):
    arrays = np

    def __init__(self, weights: Weights) -> None:
        self._weights = weights

    def weight(self, name: str) -> Array:
        return self._weights.read(name)

    def array(self, values: np.ndarray) -> Array:
        return values

    numpy = narrow = wide = array  # type: ignore[assignment]

    def linear(self, x: Array, weight: Array, bias: Array | None) -> Array:
        product = x @ weight.T
        return product if bias is None else np.add(product, bias, out=product)

    def layer_norm(self, x: Array, weight: Array, bias: Array, epsilon: float) -> Array:
        centred = x - x.mean(axis=-1, keepdims=True)
        return centred / np.sqrt((centred * centred).mean(axis=-1, keepdims=True) + epsilon) * weight + bias

    def attend(self, queries: Array, keys: Array, values: Array) -> Array:
        scores = queries / math.sqrt(keys.shape[-1]) @ keys.swapaxes(-1, -2)
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        return shares @ values / shares.sum(axis=-1, keepdims=True)

    def gelu(self, x: Array, by_tanh: bool) -> Array:
        if by_tanh:  # Hendrycks and Gimpel's approximation, in an order that lets NumPy reuse its temporary arrays.
            return (np.tanh((x * x * 0.044715 + 1) * x * math.sqrt(2 / math.pi)) + 1) * x * 0.5
        from scipy.special import ndtr

        return x * ndtr(x)

    def silu(self, x: Array) -> Array:
        return 0.5 * x * (1 + np.tanh(0.5 * x))
