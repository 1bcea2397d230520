"""A model's folder: its settings, and its weights as layers."""

import json
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..meaning.torch_engine import Placement
from ..meaning.weights import Weights
from .layers import Activation, Dense

Layer = Callable[[Tensor], Tensor]
_IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}


class Checkpoint:
    def __init__(self, name: str, folder: Path, place: Placement) -> None:
        self.name, self.folder, self.place = name, folder, place
        self.settings = self._json("config.json")
        self.processing = self._json("processor_config.json").get("image_processor") or self._json(
            "preprocessor_config.json"
        )

    def _json(self, name: str) -> dict[str, Any]:
        file = self.folder / name
        return json.loads(file.read_bytes()) if file.is_file() else {}

    @property
    def levels(self) -> np.ndarray:
        """The mean and the deviation of each channel, out of 255."""
        scale = (self.processing.get("rescale_factor") or 1 / 255) if self.processing.get("do_rescale", True) else 1
        if self.processing.get("do_normalize") is False:
            return np.array([[0] * 3, [1] * 3]) / scale
        return np.array([np.broadcast_to(self.processing.get(key) or _IMAGENET[key], 3) for key in _IMAGENET]) / scale

    @cached_property
    def weights(self) -> Weights:
        return Weights(self.folder, "")

    def has(self, layer: str) -> bool:
        return f"{layer}.weight" in self.weights.shapes

    def tensor(self, name: str) -> Tensor:
        """In float32, on the device."""
        if name not in self.weights.shapes:
            raise ValueError(f"it lacks the weight {name}")
        return torch.tensor(self.weights.read(name), device=self.place.device)

    def pair(self, layer: str) -> tuple[Tensor, Tensor]:
        return self.tensor(f"{layer}.weight"), self.tensor(f"{layer}.bias")

    def dense(self, layer: str, activation: Activation = "none") -> Dense:
        """Also from a convolution of one pixel."""
        weight, bias = self.pair(layer)
        return Dense(weight.flatten(1), bias, self.place, activation)

    def norm(self, layer: str, epsilon: float, dtype: torch.dtype | None = None) -> Layer:
        weight, bias = (each.to(dtype or self.place.dtype) for each in self.pair(layer))
        return partial(functional.layer_norm, normalized_shape=weight.shape, weight=weight, bias=bias, eps=epsilon)
