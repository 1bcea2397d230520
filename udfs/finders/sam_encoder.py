"""SAM 2's image encoder (Ravi and others, 2024): a Hiera and its pyramid, for any sides that 32 divides.

Maps are (height, width, channels).
"""

from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from .checkpoint import Checkpoint
from .layers import Convolution, Dense, attend

_BACKBONE = "vision_encoder.backbone"


class Encoding(NamedTuple):
    """With a cell for each 16, 8 and 4 pixels."""

    coarse: Tensor
    middle: Tensor
    fine: Tensor


def _halved(x: Tensor) -> Tensor:
    rows = torch.maximum(x[..., ::2, :, :], x[..., 1::2, :, :])
    return torch.maximum(rows[..., ::2, :], rows[..., 1::2, :])


class _Block:
    def __init__(self, source: Checkpoint, name: str, heads: int, window: int | None, epsilon: float) -> None:
        self._heads, self._window = heads, window
        self._norms = source.norm(f"{name}.layer_norm1", epsilon), source.norm(f"{name}.layer_norm2", epsilon)
        weight, bias = source.pair(f"{name}.attn.qkv")
        width = len(bias) // 3
        for each in (weight, bias):
            each[:width] *= (width // heads) ** -0.5
        self._qkv, self._out = Dense(weight, bias, source.place), source.dense(f"{name}.attn.proj")
        self._up, self._down = source.dense(f"{name}.mlp.proj_in", "gelu"), source.dense(f"{name}.mlp.proj_out")
        # The first block of a later stage widens the map, and halves its sides.
        self._widen = source.dense(f"{name}.proj") if source.has(f"{name}.proj") else None

    def __call__(self, x: Tensor) -> Tensor:
        normed = self._norms[0](x)
        if self._widen:
            x = _halved(self._widen(normed))
        x = self._out(self._attended(self._qkv(normed))[: x.shape[0], : x.shape[1]]).add_(x)
        return self._down(self._up(self._norms[1](x))).add_(x)

    def _attended(self, qkv: Tensor) -> Tensor:
        height, width, _ = qkv.shape
        tall, wide = self._window or height, self._window or width
        rows, columns = -(-height // tall), -(-width // wide)
        if (rows * tall, columns * wide) != (height, width):
            # The model pads with zeros before it projects, and those become the bias.
            assert self._qkv.bias is not None
            qkv, inner = self._qkv.bias.repeat(rows * tall, columns * wide, 1), qkv
            qkv[:height, :width] = inner
        queries, keys, values = qkv.chunk(3, -1)
        if self._widen:
            queries = _halved(queries)

        def in_windows(x: Tensor) -> Tensor:
            x = x.unflatten(2, (self._heads, -1)).unflatten(1, (columns, -1)).unflatten(0, (rows, -1))
            return x.permute(0, 2, 4, 1, 3, 5).reshape(rows * columns, self._heads, -1, x.shape[-1])

        mixed = attend(in_windows(queries), in_windows(keys), in_windows(values))
        mixed = mixed.reshape(rows, columns, self._heads, len(queries) // rows, -1, mixed.shape[-1])
        return mixed.permute(0, 3, 1, 4, 2, 5).reshape(queries.shape)


def _stages(source: Checkpoint, settings: dict[str, Any]) -> list[list[_Block]]:
    stages: list[list[_Block]] = []
    for stage, count in enumerate(settings["blocks_per_stage"]):
        first, heads = sum(map(len, stages)), settings["num_attention_heads_per_stage"][stage]
        stages.append([])
        for number in range(first, first + count):
            # A block that halves the map still has the windows of the stage before.
            window = settings["window_size_per_stage"][max(stage - (number == first), 0)]
            window = None if number in settings["global_attention_blocks"] else window
            stages[-1].append(_Block(source, f"{_BACKBONE}.blocks.{number}", heads, window, settings["layer_norm_eps"]))
    return stages


class Encoder:
    def __init__(self, source: Checkpoint) -> None:
        settings, self._dtype = source.settings["vision_config"]["backbone_config"], source.place.dtype
        self._patches = Convolution(
            *source.pair(f"{_BACKBONE}.patch_embed.projection"),
            source.place,
            padding=settings["patch_padding"],
            stride=settings["patch_stride"],
        )
        self._background = source.tensor(f"{_BACKBONE}.pos_embed")
        self._tile = source.tensor(f"{_BACKBONE}.pos_embed_window")
        self._positions = lru_cache(4)(self._positions_for)
        self._stages = _stages(source, settings)
        self._top = source.dense("vision_encoder.neck.convs.0")
        weight, bias = source.pair("vision_encoder.neck.convs.1")
        # There is never a video's memory, nor a mask as a prompt.
        bias += source.tensor("no_memory_embedding")[0, 0] + source.tensor("prompt_encoder.no_mask_embed.weight")[0]
        self._coarse = Dense(weight.flatten(1), bias, source.place)
        self._middle = self._joined(source, "vision_encoder.neck.convs.2", "mask_decoder.conv_s1")
        self._fine = self._joined(source, "vision_encoder.neck.convs.3", "mask_decoder.conv_s0")

    @staticmethod
    def _joined(source: Checkpoint, first: str, second: str) -> Dense:
        """Two linear steps as one, so the wide map between them is never made."""
        (inner, inner_bias), (outer, outer_bias) = source.pair(first), source.pair(second)
        return Dense(outer.flatten(1) @ inner.flatten(1), outer.flatten(1) @ inner_bias + outer_bias, source.place)

    def _positions_for(self, height: int, width: int) -> Tensor:
        positions = functional.interpolate(self._background, (height, width), mode="bicubic")
        positions += self._tile.tile(height // self._tile.shape[2], width // self._tile.shape[3])
        return positions[0].permute(1, 2, 0).to(self._dtype).contiguous()

    def __call__(self, pixels: Tensor) -> Encoding:
        x = self._patches(pixels)[0].permute(1, 2, 0)
        x, maps = x + self._positions(*x.shape[:2]), []
        for stage in self._stages:
            for block in stage:
                x = block(x)
            maps.append(x)
        top = self._top(maps[3]).repeat_interleave(2, 0).repeat_interleave(2, 1)
        return Encoding(self._coarse(maps[2]) + top, self._middle(maps[1]), self._fine(maps[0]))
