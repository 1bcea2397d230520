"""SAM 2's prompt encoder and mask decoder, in two steps: to judge a prompt's masks, and to draw a part of them.

A prompt has about eight tokens, and a picture a thousand cells. So where the two attend to each other, the cells'
projections are moved over to the tokens' side, which gives the same result for half the work.
"""

import math
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ..values import Window
from .checkpoint import Checkpoint
from .layers import Dense
from .sam_encoder import Encoding

_EPSILON = 1e-5
# The learned tokens lead each prompt: whether there is an object, the masks' quality, and one for each mask.
_QUALITY, _FIRST_MASK = 1, 2
# Each cell of the coarse map is drawn as so many logits a side.
LOGITS_PER_CELL = 4


class Role(IntEnum):
    """What a point of a prompt stands for. Every prompt ends in one of padding."""

    OUTSIDE = 0
    INSIDE = 1
    TOP_LEFT = 2
    BOTTOM_RIGHT = 3
    PADDING = 4


class Answers(NamedTuple):
    """For each prompt, four masks: the first for a prompt that leaves no doubt, and three readings of one that does."""

    cells: Tensor  # (prompts, height, width, channels)
    brushes: Tensor  # (prompts, 4, channels of the fine map)
    qualities: Tensor  # (prompts, 4): the overlap with the truth that the model expects


class _Perceptron:
    def __init__(self, source: Checkpoint, name: str) -> None:
        hidden = [f"{name}.proj_in"]
        while source.has(layer := f"{name}.layers.{len(hidden) - 1}"):
            hidden.append(layer)
        self._layers = [*(source.dense(layer, "relu") for layer in hidden), source.dense(f"{name}.proj_out")]

    def __call__(self, x: Tensor) -> Tensor:
        for layer in self._layers:
            x = layer(x)
        return x


class _Attention:
    def __init__(self, source: Checkpoint, name: str) -> None:
        self._heads = source.settings["mask_decoder_config"]["num_attention_heads"]
        self._q, self._k, self._v, self._o = (source.dense(f"{name}.{part}_proj") for part in "qkvo")
        # (heads, a head's width, channels)
        self._matrices = {
            part: (weight.T if part == "o" else weight).unflatten(0, (self._heads, -1)).to(source.place.dtype)
            for part in "qkvo"
            for weight in [source.tensor(f"{name}.{part}_proj.weight")]
        }
        self._scale = self._matrices["q"].shape[1] ** -0.5

    def _by_head(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self._heads, -1))

    def _through(self, part: str, tokens: Tensor) -> Tensor:
        """(prompts, tokens × heads, channels), from what each head holds of each token."""
        return torch.einsum("pthd,hdc->pthc", self._by_head(tokens), self._matrices[part]).flatten(1, 2)

    def among_tokens(self, placed: Tensor, tokens: Tensor) -> Tensor:
        parts = (self._by_head(x).transpose(1, 2).float() for x in (self._q(placed), self._k(placed), self._v(tokens)))
        return self._o(functional.scaled_dot_product_attention(*parts).transpose(1, 2).flatten(2))

    def from_cells(self, tokens: Tensor, placed: Tensor, cells: Tensor) -> Tensor:
        """What the tokens read. The keys' bias adds the same to each cell's score, and so changes nothing."""
        shares = (self._through("k", self._q(tokens) * self._scale) @ placed.mT).softmax(-1)
        read = torch.einsum("pthc,hdc->pthd", (shares @ cells).unflatten(1, (-1, self._heads)), self._matrices["v"])
        return self._o(read.flatten(2) + self._v.bias)

    def from_tokens(self, cells: Tensor, placed: Tensor, tokens: Tensor) -> Tensor:
        """What the cells read."""
        keys = self._k(placed) * self._scale
        scores = self._through("q", keys) @ cells.mT
        scores += self._by_head(keys * self._q.bias).sum(-1).flatten(1)[..., None]
        shares = scores.unflatten(1, (-1, self._heads)).softmax(1).flatten(1, 2)
        # Each head's shares add up to one, so each carries its part of the bias.
        assert self._o.bias is not None
        return shares.mT @ (self._through("o", self._v(tokens)) + self._o.bias / self._heads)


class _Exchange:
    """One layer of the two-way transformer."""

    def __init__(self, source: Checkpoint, name: str, is_first: bool) -> None:
        self._is_first, self._mlp = is_first, _Perceptron(source, f"{name}.mlp")
        self._own = _Attention(source, f"{name}.self_attn")
        self._read = _Attention(source, f"{name}.cross_attn_token_to_image")
        self._write = _Attention(source, f"{name}.cross_attn_image_to_token")
        self._norms = [source.norm(f"{name}.layer_norm{number}", _EPSILON, torch.float32) for number in (1, 2, 3)]
        self._cell_norm = source.norm(f"{name}.layer_norm4", _EPSILON)

    def __call__(self, tokens: Tensor, prompts: Tensor, cells: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        if self._is_first:
            tokens = self._own.among_tokens(tokens, tokens).float()
        else:
            tokens = tokens + self._own.among_tokens(tokens + prompts, tokens)
        tokens, placed = self._norms[0](tokens), cells + positions
        tokens = self._norms[1](tokens + self._read.from_cells(tokens + prompts, placed, cells))
        tokens = self._norms[2](tokens + self._mlp(tokens))
        return tokens, self._cell_norm(self._write.from_tokens(placed, tokens + prompts, tokens).add_(cells))


def _doubling(source: Checkpoint, name: str) -> Dense:
    """A transposed convolution that makes four cells of each, as a linear layer."""
    weight, bias = source.pair(name)
    return Dense(weight.permute(2, 3, 1, 0).flatten(0, 2), bias.repeat(4), source.place)


class Decoder:
    def __init__(self, source: Checkpoint) -> None:
        def rows(*names: str) -> Tensor:
            return torch.cat([source.tensor(f"{name}.weight") for name in names])

        name, self._dtype = "mask_decoder.transformer", source.place.dtype
        self._point_waves = source.tensor("prompt_encoder.shared_embedding.positional_embedding")
        self._cell_waves = source.tensor("shared_image_embedding.positional_embedding")
        self._positions = lru_cache(4)(self._positions_for)
        self._roles = rows("prompt_encoder.point_embed", "prompt_encoder.not_a_point_embed")
        self._leading = rows("mask_decoder.obj_score_token", "mask_decoder.iou_token", "mask_decoder.mask_tokens")
        depth = source.settings["mask_decoder_config"]["num_hidden_layers"]
        self._layers = [_Exchange(source, f"{name}.layers.{number}", number == 0) for number in range(depth)]
        self._last = _Attention(source, f"{name}.final_attn_token_to_image")
        self._last_norm = source.norm(f"{name}.layer_norm_final_attn", _EPSILON, torch.float32)
        self._quality = _Perceptron(source, "mask_decoder.iou_prediction_head")
        self._brushes = [
            _Perceptron(source, f"mask_decoder.output_hypernetworks_mlps.{number}")
            for number in range(len(self._leading) - _FIRST_MASK)
        ]
        self._doublings = [_doubling(source, f"mask_decoder.upscale_conv{number}") for number in (1, 2)]
        self._between = source.norm("mask_decoder.upscale_layer_norm", 1e-6)

    @staticmethod
    def _placed(points: Tensor, waves: Tensor) -> Tensor:
        angles = (2 * points.to(waves.device) - 1) @ waves * (2 * math.pi)
        return torch.cat([angles.sin(), angles.cos()], -1)

    def _positions_for(self, height: int, width: int) -> Tensor:
        middles = torch.cartesian_prod((torch.arange(height) + 0.5) / height, (torch.arange(width) + 0.5) / width)
        return self._placed(middles.flip(1), self._cell_waves).to(self._dtype)

    def ask(self, seen: Encoding, points: Tensor, roles: list[Role]) -> Answers:
        """`points` is (prompts, roles, 2): x and y, as fractions of the picture."""
        count, shape = len(points), seen.coarse.shape
        marks = self._placed(points, self._point_waves) + self._roles[[int(role) for role in roles]]
        padding = self._roles[int(Role.PADDING)].expand(count, 1, -1)
        tokens = prompts = torch.cat([self._leading.expand(count, -1, -1), marks, padding], 1)
        cells, positions = seen.coarse.flatten(0, 1), self._positions(*shape[:2])
        for layer in self._layers:
            tokens, cells = layer(tokens, prompts, cells, positions)
        tokens = self._last_norm(tokens + self._last.from_cells(tokens + prompts, cells + positions, cells))
        brushes = torch.stack([brush(tokens[:, _FIRST_MASK + at]) for at, brush in enumerate(self._brushes)], 1)
        return Answers(cells.view(count, *shape), brushes, self._quality(tokens[:, _QUALITY]).float().sigmoid().cpu())

    def draw(self, seen: Encoding, cells: Tensor, brushes: Tensor, part: Window) -> Tensor:
        """One prompt's logits, as (masks, height, width), for a `part` of the coarse map."""
        x, y, width, height = part
        # A cell's finer cells stay together, as further axes, and only the logits are put in order.
        middle = seen.middle[2 * y : 2 * (y + height), 2 * x : 2 * (x + width)].unflatten(1, (width, 2))
        middle = middle.unflatten(0, (height, 2)).transpose(1, 2)
        fine = seen.fine[4 * y : 4 * (y + height), 4 * x : 4 * (x + width)].unflatten(1, (width, 2, 2))
        fine = fine.unflatten(0, (height, 2, 2)).permute(0, 3, 1, 4, 2, 5, 6)
        grown = self._doublings[0](cells[y : y + height, x : x + width]).view(middle.shape).add_(middle)
        grown = self._doublings[1](functional.gelu(self._between(grown))).view(fine.shape).add_(fine)
        logits = (functional.gelu(grown).view(-1, fine.shape[-1]) @ brushes.T).view(*fine.shape[:-1], -1)
        return logits.permute(6, 0, 2, 4, 1, 3, 5).reshape(-1, 4 * height, 4 * width).float().cpu()
