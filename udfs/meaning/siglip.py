"""SigLIP 1 and 2 (Zhai and others, 2023): a tower for pictures and one for sentences, with the same blocks."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from .base import failing_as
from .engine import Array, Engine
from .pretrained import Pretrained
from .tokens import token_ids
from .towers import Eyes, Shapes, Tower, layer_shapes, summing_to_one, unit_rows

# A patch counts for its region only if it is this much more like that region's patches than like the others.
DISTINCT = 0.04
# How much of the whole image's embedding goes into each region's. Much more blurs the regions together.
CONTEXT = 0.2
_SENTENCES = 8
_WORDS = "text_model.embeddings.token_embedding.weight"
_PATCHES, _HEAD = "vision_model.embeddings.patch_embedding", "vision_model.head"
# The thirds of the pooling head's first layer.
_QUERY, _KEY, _VALUE = range(3)


class _Encoder(Tower):
    defaults = Tower.defaults | {"intermediate_size": 3072, "hidden_act": "gelu_pytorch_tanh"}
    part: ClassVar[str]

    def __init__(self, settings: dict[str, Any], engine: Engine) -> None:
        super().__init__(settings.get(f"{self.part}_config") or {}, engine)
        self._positions = f"{self.part}_model.embeddings.position_embedding.weight"
        self._layers = [f"{self.part}_model.encoder.layers.{n}" for n in range(self.settings["num_hidden_layers"])]

    def encoded(self, x: Array) -> Array:
        x = x + self.engine.weight(self._positions)
        for layer in self._layers:
            normed = self.norm(x, f"{layer}.layer_norm1")
            attended = self.attention(*(self.linear(normed, f"{layer}.self_attn.{role}_proj") for role in "qkv"))
            x = x + self.linear(attended, f"{layer}.self_attn.out_proj")
            x = x + self.mlp(self.norm(x, f"{layer}.layer_norm2"), f"{layer}.mlp")
        return x

    def encoder_shapes(self, tokens: int) -> Shapes:
        shapes: Shapes = {self._positions: (tokens, self.width)}
        for layer in self._layers:
            for number in (1, 2):
                shapes |= layer_shapes(f"{layer}.layer_norm{number}", self.width)
            for role in ("q", "k", "v", "out"):
                shapes |= layer_shapes(f"{layer}.self_attn.{role}_proj", self.width, self.width)
            shapes |= self.mlp_shapes(f"{layer}.mlp", self.settings["intermediate_size"])
        return shapes


class _Reader(_Encoder):
    title, part = "SigLIP's text tower", "text"
    defaults = _Encoder.defaults | {"vocab_size": 32_000, "max_position_embeddings": 64, "projection_size": None}

    @property
    def length(self) -> int:
        return self.settings["max_position_embeddings"]

    def shapes(self) -> Shapes:
        return {
            _WORDS: (self.settings["vocab_size"], self.width),
            **self.encoder_shapes(self.length),
            **layer_shapes("text_model.final_layer_norm", self.width),
            **layer_shapes("text_model.head", self.settings["projection_size"] or self.width, self.width),
        }

    def read(self, words: np.ndarray) -> np.ndarray:
        """From (sentences, length, width). It was trained on padded sentences, and gives its answer at the last place."""
        last = self.encoded(self.engine.narrow(self.engine.array(words)))[:, -1]
        return self.engine.numpy(self.linear(self.norm(last, "text_model.final_layer_norm"), "text_model.head"))


class _Eyes(_Encoder, Eyes):
    title, part = "SigLIP's vision tower", "vision"
    defaults = _Encoder.defaults | {"image_size": 224, "patch_size": 16}

    @property
    def side(self) -> int:
        return self.settings["image_size"]

    def shapes(self) -> Shapes:
        return {
            **self.patch_shapes(_PATCHES),
            **self.encoder_shapes(self.grid**2),
            **layer_shapes("vision_model.post_layernorm", self.width),
            f"{_HEAD}.probe": (1, 1, self.width),
            f"{_HEAD}.attention.in_proj_weight": (3 * self.width, self.width),
            f"{_HEAD}.attention.in_proj_bias": (3 * self.width,),
            **layer_shapes(f"{_HEAD}.attention.out_proj", self.width, self.width),
            **layer_shapes(f"{_HEAD}.layernorm", self.width),
            **self.mlp_shapes(f"{_HEAD}.mlp", self.settings["intermediate_size"]),
        }

    def see(self, pixels: np.ndarray) -> tuple[Array, Array]:
        patches = self.norm(self.encoded(self.patches(pixels, _PATCHES)), "vision_model.post_layernorm")
        probes = self.engine.arrays.tile(self.engine.weight(f"{_HEAD}.probe"), (len(pixels), 1, 1))
        attended = self.attention(
            self._into_head(probes, _QUERY), self._into_head(patches, _KEY), self._into_head(patches, _VALUE)
        )
        return self.engine.wide(patches), self._out_of_head(attended[:, 0])

    def pool(self, shares: Array, patches: Array, scene: Array) -> Array:
        """The pooling head, with a region's own patches in place of its attention."""
        directions = unit_rows(patches)
        own, others = (summing_to_one(side) @ directions @ directions.T for side in (shares, 1 - shares))
        distinct = shares**2 * (own - others > DISTINCT)
        weights = self.engine.arrays.where(distinct.sum(axis=1, keepdims=True) > 0, distinct, shares**2)
        means = self.engine.narrow(summing_to_one(weights) @ patches)
        return self._out_of_head(self._into_head(means, _VALUE)) + CONTEXT * scene

    def _into_head(self, x: Array, third: int) -> Array:
        rows = slice(third * self.width, (third + 1) * self.width)
        weight, bias = (self.engine.weight(f"{_HEAD}.attention.in_proj_{each}")[rows] for each in ("weight", "bias"))
        return self.engine.linear(x, weight, bias)

    def _out_of_head(self, attended: Array) -> Array:
        x = self.linear(attended, f"{_HEAD}.attention.out_proj")
        return unit_rows(self.engine.wide(x + self.mlp(self.norm(x, f"{_HEAD}.layernorm"), f"{_HEAD}.mlp")))


class Siglip(Pretrained):
    family, eyes, has_words = "siglip", _Eyes, True

    def encode(self, sentences: Sequence[str]) -> np.ndarray:
        reader = self._tower(_Reader, self._for_queries if len(sentences) == 1 else self._for_jobs)
        with failing_as(f"cannot load the tokenizer of {self.name}"):
            settings = self._json("special_tokens_map.json") | self._json("tokenizer_config.json")
            ids = token_ids(self._folder, settings, sentences, reader.length)
        with failing_as(f"cannot run {self.name}"):
            batches = (ids[start : start + _SENTENCES] for start in range(0, len(ids), _SENTENCES))
            return unit_rows(np.concatenate([reader.read(self._weights.read(_WORDS, each)) for each in batches]))
