"""The pretrained models. One pass over an image serves all its regions, as in TextRegion (Xiao and others, 2025)."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image
from torch.nn.functional import linear, normalize

from ..errors import ModelError
from ..imaging.encode import stretch
from .model import Model, Vectors, View, failing_as

# A patch counts for its region only if it is this much more like that region's patches than like the others.
DISTINCT = 0.04
# How much of the whole image's embedding goes into each region's. Much more blurs the regions together.
CONTEXT = 0.2
_SENTENCES = 32
_loading = threading.Lock()


def _device() -> tuple[str, torch.dtype]:
    """bfloat16 changes no result, and pays only where the processor has it."""
    if torch.cuda.is_available():
        # On ROCm, torch says yes for every card.
        has_it = not torch.version.hip and torch.cuda.is_bf16_supported(including_emulation=False)
        return "cuda", torch.bfloat16 if has_it else torch.float32
    if torch.backends.mps.is_available():
        return "mps", torch.float32
    return "cpu", torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


@contextmanager
def _quietly() -> Iterator[None]:
    """transformers would list each weight of the tower that is not asked for."""
    log = transformers.utils.logging
    with _loading:
        level, has_bars = log.get_verbosity(), log.is_progress_bar_enabled()
        log.set_verbosity_error(), log.disable_progress_bar()
        try:
            yield
        finally:
            log.set_verbosity(level)
            if has_bars:
                log.enable_progress_bar()


def patch_shares(view: View, grid: int) -> torch.Tensor:
    """(regions, patches): the share of each patch that each region covers."""
    width, height = (max(length, 4 * grid) for length in view.labels.shape[::-1])
    patches = (np.arange(height) * grid // height * grid)[:, None] + np.arange(width) * grid // width
    cells = (stretch(view.labels, (width, height)) + 1) * grid**2 + patches
    counts = np.bincount(cells.ravel(), minlength=(view.count + 1) * grid**2).reshape(-1, grid**2)
    return torch.from_numpy(counts[1:] / counts.sum(axis=0)).float()


def _summing_to_one(weights: torch.Tensor) -> torch.Tensor:
    return normalize(weights, p=1, dim=1)


class Pretrained(Model):
    def __init__(self, name: str, tag: int, folder: Path) -> None:
        self.name, self.tag, self._folder = name, tag, folder
        self._device, self._dtype = _device()

    def _load(self, kind: str) -> Any:
        """By the name of its class in transformers, whose import may fail too."""
        with _quietly(), failing_as(f"cannot load the weights of {self.name}"):
            tower, report = getattr(transformers, kind).from_pretrained(
                self._folder, dtype=self._dtype, use_safetensors=True, local_files_only=True, output_loading_info=True
            )
            if absent := report["missing_keys"]:  # transformers has put random numbers in their place.
                raise ModelError(f"{self.name} lacks {len(absent):,} weights of a {kind}, such as {min(absent)}")
            return tower.to(self._device).eval()

    @cached_property
    def _levels(self) -> torch.Tensor:
        with failing_as(f"cannot read image_mean and image_std in the preprocessor_config.json of {self.name}"):
            settings, _ = transformers.ImageProcessingMixin.get_image_processor_dict(self._folder)
            return 255 * torch.tensor([settings["image_mean"], settings["image_std"]])

    def _pixels(self, views: Sequence[View], side: int) -> torch.Tensor:
        """Squeezed to a square and never cropped, so that every region is seen."""
        squares = [Image.fromarray(view.rgb).resize((side, side), Image.Resampling.BILINEAR) for view in views]
        pixels = (torch.from_numpy(np.array(squares)) - self._levels[0]) / self._levels[1]
        return pixels.permute(0, 3, 1, 2).to(self._device, self._dtype)


class Siglip(Pretrained):
    has_words = True

    @cached_property
    def _eyes(self) -> Any:
        tower = self._load("SiglipVisionModel")
        return getattr(tower, "vision_model", tower)  # Up to transformers 5.5, it wraps the tower.

    @cached_property
    def _reader(self) -> tuple[Any, Any]:
        with _quietly(), failing_as(f"cannot load the tokenizer of {self.name}"):
            # Left to choose, transformers would read SigLIP 1's other file, which takes sentencepiece.
            has_json = (self._folder / "tokenizer.json").is_file()
            kind = transformers.PreTrainedTokenizerFast if has_json else transformers.AutoTokenizer
            tokenizer = kind.from_pretrained(self._folder, trust_remote_code=False)
        return tokenizer, self._load("SiglipTextModel")

    @torch.inference_mode()
    def embed(self, views: Sequence[View]) -> list[Vectors]:
        settings, head = self._eyes.config, self._eyes.head
        seen, found = self._eyes(pixel_values=self._pixels(views, settings.image_size)), []
        for view, patches, whole in zip(views, seen.last_hidden_state, seen.pooler_output, strict=True):
            shares = patch_shares(view, settings.image_size // settings.patch_size).to(self._device)
            # The pooling head, with these weights in place of its attention.
            means = (self._weights(shares, patches.float()) @ patches.float()).to(self._dtype)
            values = linear(means, head.attention.in_proj_weight.chunk(3)[2], head.attention.in_proj_bias.chunk(3)[2])
            pooled = head.attention.out_proj(values)
            scene = normalize(whole.float(), dim=0)
            regions = normalize((pooled + head.mlp(head.layernorm(pooled))).float()) + CONTEXT * scene
            found.append(Vectors(regions.cpu().numpy(), scene.cpu().numpy()))
        return found

    @staticmethod
    def _weights(shares: torch.Tensor, patches: torch.Tensor) -> torch.Tensor:
        directions = normalize(patches)
        own, others = (_summing_to_one(side) @ directions @ directions.T for side in (shares, 1 - shares))
        kept = shares**2 * (own - others > DISTINCT)
        return _summing_to_one(torch.where(kept.sum(dim=1, keepdim=True) > 0, kept, shares**2))

    @torch.inference_mode()
    def encode(self, sentences: Sequence[str]) -> np.ndarray:
        tokenizer, tower = self._reader
        # It was trained on padded sentences, and reads its answer at the last place.
        length = tower.config.max_position_embeddings
        tokens = tokenizer(
            list(sentences), padding="max_length", max_length=length, truncation=True, return_tensors="pt"
        )
        parts = [tower(input_ids=each.to(self._device)).pooler_output for each in tokens.input_ids.split(_SENTENCES)]
        return normalize(torch.cat(parts).float()).cpu().numpy()


class Dino(Pretrained):
    SIDE = 224

    @cached_property
    def _eyes(self) -> Any:
        return self._load("Dinov2Model")

    @torch.inference_mode()
    def embed(self, views: Sequence[View]) -> list[Vectors]:
        seen = self._eyes(pixel_values=self._pixels(views, self.SIDE)).last_hidden_state.float().cpu()
        grid = self.SIDE // self._eyes.config.patch_size
        return [
            Vectors((_summing_to_one(patch_shares(view, grid) ** 2) @ tokens[1:]).numpy(), tokens[0].numpy())
            for view, tokens in zip(views, seen, strict=True)
        ]


FAMILIES: dict[str, type[Pretrained]] = {"siglip": Siglip, "dinov2": Dino}
