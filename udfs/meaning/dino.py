"""DINOv2 (Oquab and others, 2023), which knows no words."""

import numpy as np

from .engine import Array
from .pretrained import Pretrained
from .towers import Eyes, Shapes, layer_shapes, summing_to_one

_PATCHES, _POSITIONS = "embeddings.patch_embeddings.projection", "embeddings.position_embeddings"
_ROLES = ("query", "key", "value")
# The parameter of Keys' cubic that torch uses, with which the model was trained.
_KEYS_A = -0.75


def _bicubic(old: int, new: int) -> np.ndarray:
    """(new, old): the weights that resample a line."""
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    gaps, weights = np.abs(taps - centres), np.zeros((new, old), np.float32)
    near, far = ((_KEYS_A + 2) * gaps - (_KEYS_A + 3)) * gaps**2 + 1, _KEYS_A * (gaps - 1) * (gaps - 2) ** 2
    np.add.at(weights, (np.arange(new)[:, None], taps.clip(0, old - 1)), np.where(gaps <= 1, near, far))
    return weights


class _Eyes(Eyes):
    title, side = "DINOv2", 224
    defaults = Eyes.defaults | {
        "hidden_act": "gelu",
        "image_size": 224,
        "patch_size": 14,
        "mlp_ratio": 4,
        "qkv_bias": True,
        "use_swiglu_ffn": False,
    }

    @property
    def _layers(self) -> list[str]:
        return [f"encoder.layer.{n}" for n in range(self.settings["num_hidden_layers"])]

    @property
    def _trained_grid(self) -> int:
        return self.settings["image_size"] // self.settings["patch_size"]

    def shapes(self) -> Shapes:
        width, hidden = self.width, int(self.width * self.settings["mlp_ratio"])
        shapes: Shapes = {"embeddings.cls_token": (1, 1, width), _POSITIONS: (1, 1 + self._trained_grid**2, width)}
        shapes |= self.patch_shapes(_PATCHES) | layer_shapes("layernorm", width)
        for layer in self._layers:
            for number in (1, 2):
                shapes |= layer_shapes(f"{layer}.norm{number}", width)
                shapes[f"{layer}.layer_scale{number}.lambda1"] = (width,)
            for role in _ROLES:
                shapes |= layer_shapes(f"{layer}.attention.attention.{role}", width, width)
                if not self.settings["qkv_bias"]:
                    del shapes[f"{layer}.attention.attention.{role}.bias"]
            shapes |= layer_shapes(f"{layer}.attention.output.dense", width, width)
            if self.settings["use_swiglu_ffn"]:
                gated = (hidden * 2 // 3 + 7) // 8 * 8
                shapes |= layer_shapes(f"{layer}.mlp.weights_in", 2 * gated, width)
                shapes |= layer_shapes(f"{layer}.mlp.weights_out", width, gated)
            else:
                shapes |= self.mlp_shapes(f"{layer}.mlp", hidden)
        return shapes

    def see(self, pixels: np.ndarray) -> tuple[Array, Array]:
        arrays, weight, has_bias = self.engine.arrays, self.engine.weight, self.settings["qkv_bias"]
        wholes = arrays.tile(weight("embeddings.cls_token"), (len(pixels), 1, 1))
        x = arrays.concatenate([wholes, self.patches(pixels, _PATCHES)], axis=1) + self._positions()
        for layer in self._layers:
            normed = self.norm(x, f"{layer}.norm1")
            roles = (self.linear(normed, f"{layer}.attention.attention.{role}", has_bias) for role in _ROLES)
            attended = self.linear(self.attention(*roles), f"{layer}.attention.output.dense")
            x = x + attended * weight(f"{layer}.layer_scale1.lambda1")
            x = x + self.mlp(self.norm(x, f"{layer}.norm2"), f"{layer}.mlp") * weight(f"{layer}.layer_scale2.lambda1")
        tokens = self.engine.wide(self.norm(x, "layernorm"))
        return tokens[:, 1:], tokens[:, 0]

    def pool(self, shares: Array, patches: Array, scene: Array) -> Array:
        return summing_to_one(shares**2) @ patches

    def mlp(self, x: Array, name: str) -> Array:
        if not self.settings["use_swiglu_ffn"]:
            return super().mlp(x, name)
        both = self.linear(x, f"{name}.weights_in")
        half = both.shape[-1] // 2
        return self.linear(self.engine.silu(both[..., :half]) * both[..., half:], f"{name}.weights_out")

    def _positions(self) -> Array:
        """Those of the patches are resampled from the grid that it was trained on."""
        [trained] = self.engine.wide(self.engine.weight(_POSITIONS))
        line = _bicubic(self._trained_grid, self.grid)
        resampled = self.engine.array(np.kron(line, line)) @ trained[1:]
        return self.engine.narrow(self.engine.arrays.concatenate([trained[:1], resampled]))


class Dino(Pretrained):
    family, eyes = "dinov2", _Eyes
