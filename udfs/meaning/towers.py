"""What the towers of the pretrained models share: each is a stack of transformer blocks. The names are the checkpoints'."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from .engine import Array, Engine

Shapes = dict[str, tuple[int, ...]]
_TANH_GELUS = ("gelu_pytorch_tanh", "gelu_new", "gelu_fast")


def layer_shapes(name: str, outputs: int, *inputs: int) -> Shapes:
    """With no inputs, it is a layer norm."""
    return {f"{name}.weight": (outputs, *inputs), f"{name}.bias": (outputs,)}


def unit_rows(x: Array) -> Array:
    return x / ((x * x).sum(axis=-1, keepdims=True) ** 0.5).clip(1e-12)


def summing_to_one(shares: Array) -> Array:
    return shares / shares.sum(axis=-1, keepdims=True).clip(1e-12)


class Tower(ABC):
    title: ClassVar[str]
    # A config.json may leave out what equals these.
    defaults: ClassVar[dict[str, Any]] = {
        "hidden_size": 768,
        "num_hidden_layers": 12,
        "num_attention_heads": 12,
        "layer_norm_eps": 1e-6,
    }

    def __init__(self, settings: dict[str, Any], engine: Engine) -> None:
        self.settings, self.engine = self.defaults | settings, engine
        self.width = self.settings["hidden_size"]
        if (activation := self.settings["hidden_act"]) not in ("gelu", *_TANH_GELUS):
            raise ValueError(f"its hidden_act is {activation}, and not a kind of gelu")

    @abstractmethod
    def shapes(self) -> Shapes:
        """Of the weights that it reads."""

    def linear(self, x: Array, name: str, has_bias: bool = True) -> Array:
        """A convolution counts as one, over a patch's values."""
        weight, bias = self.engine.weight(f"{name}.weight"), self.engine.weight(f"{name}.bias") if has_bias else None
        return self.engine.linear(x, weight.reshape(len(weight), -1), bias)

    def norm(self, x: Array, name: str) -> Array:
        weight, bias = self.engine.weight(f"{name}.weight"), self.engine.weight(f"{name}.bias")
        return self.engine.layer_norm(x, weight, bias, self.settings["layer_norm_eps"])

    def attention(self, queries: Array, keys: Array, values: Array) -> Array:
        """Each is (batch, tokens, width)."""
        heads = self.settings["num_attention_heads"]
        apart = (x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2) for x in (queries, keys, values))
        return self.engine.attend(*apart).swapaxes(1, 2).reshape(queries.shape)

    def mlp(self, x: Array, name: str) -> Array:
        hidden = self.engine.gelu(self.linear(x, f"{name}.fc1"), self.settings["hidden_act"] in _TANH_GELUS)
        return self.linear(hidden, f"{name}.fc2")

    def mlp_shapes(self, name: str, hidden: int) -> Shapes:
        return layer_shapes(f"{name}.fc1", hidden, self.width) | layer_shapes(f"{name}.fc2", self.width, hidden)


class Eyes(Tower):
    """A tower for pictures, which it sees as a square grid of patches."""

    @property
    @abstractmethod
    def side(self) -> int: ...

    @property
    def grid(self) -> int:
        return self.side // self.settings["patch_size"]

    @abstractmethod
    def see(self, pixels: np.ndarray) -> tuple[Array, Array]:
        """From (pictures, side, side, 3), the vectors of each one's patches and that of its whole, in float32."""

    @abstractmethod
    def pool(self, shares: Array, patches: Array, scene: Array) -> Array:
        """The vectors of one picture's regions, from the share of each patch that each covers."""

    def patches(self, pixels: np.ndarray, name: str) -> Array:
        size, grid = self.settings["patch_size"], self.grid
        cells = pixels[:, : grid * size, : grid * size].reshape(-1, grid, size, grid, size, 3)
        rows = cells.transpose(0, 1, 3, 5, 2, 4).reshape(len(pixels), grid**2, -1)
        return self.linear(self.engine.narrow(self.engine.array(rows)), name)

    def patch_shapes(self, name: str) -> Shapes:
        return layer_shapes(name, self.width, 3, self.settings["patch_size"], self.settings["patch_size"])
