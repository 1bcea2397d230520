"""A model in a folder. One pass over an image serves all its regions, as in TextRegion (Xiao and others, 2025)."""

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np

from ..errors import ModelError
from .base import MaskedView, Model, Vectors, View, failing_as
from .engine import Engine, NumpyEngine
from .towers import Eyes, Tower
from .weights import Weights

SomeTower = TypeVar("SomeTower", bound=Tower)


def patch_shares(view: View, grid: int) -> np.ndarray:
    """(regions, patches): the share of each patch that each region covers."""
    from ..imaging.encode import stretch

    width, height = (max(length, 4 * grid) for length in view.labels.shape[::-1])
    patches = (np.arange(height) * grid // height * grid)[:, None] + np.arange(width) * grid // width
    cells = (stretch(view.labels, (width, height)) + 1) * grid**2 + patches
    counts = np.bincount(cells.ravel(), minlength=(view.count + 1) * grid**2).reshape(-1, grid**2)
    return (counts[1:] / counts.sum(axis=0)).astype(np.float32)


def mask_shares(view: MaskedView, grid: int) -> np.ndarray:
    """(masks, patches): the share of each patch that each mask covers."""
    down, across = (_line_shares(length, grid) for length in view.rgb.shape[:2])
    shares = [
        down[:, mask.y : mask.y + mask.height] @ mask.pixels() @ across[:, mask.x : mask.x + mask.width].T
        for mask in view.masks
    ]
    return np.reshape(shares, (-1, grid**2)).astype(np.float32)


def _line_shares(length: int, grid: int) -> np.ndarray:
    """(grid, length): the share of each patch's side that each pixel covers."""
    ends = np.arange(length + 1) * grid / length - np.arange(grid)[:, None]
    return np.diff(ends.clip(0, 1))


class Pretrained(Model):
    family: ClassVar[str]
    eyes: ClassVar[type[Eyes]]

    def __init__(self, name: str, tag: int, folder: Path) -> None:
        self.name, self.tag, self._folder = name, tag, folder
        with failing_as(f"cannot load the weights of {name}"):
            self._settings, self._weights = self._json("config.json"), Weights(folder, f"{self.family}.")
        self._for_queries = NumpyEngine(self._weights)

    def _json(self, name: str) -> dict[str, Any]:
        file = self._folder / name
        return json.loads(file.read_bytes()) if file.is_file() else {}

    @cached_property
    def _for_jobs(self) -> Engine:
        with failing_as("cannot import torch"):
            from .torch_engine import TorchEngine
        return TorchEngine(self._weights)

    def _tower(self, kind: type[SomeTower], engine: Engine) -> SomeTower:
        with failing_as(f"cannot read the config.json of {self.name}"):
            tower = kind(self._settings, engine)
            wanted, held = tower.shapes(), self._weights.shapes
        if absent := wanted.keys() - held.keys():
            raise ModelError(f"{self.name} lacks {len(absent):,} weights of {kind.title}, such as {min(absent)}")
        if odd := min((name for name in wanted if held[name] != wanted[name]), default=None):
            raise ModelError(
                f"cannot load the weights of {self.name}: {odd} is {held[odd]}, and by config.json {wanted[odd]}"
            )
        return tower

    @cached_property
    def _levels(self) -> np.ndarray:
        with failing_as(f"cannot read image_mean and image_std in the preprocessor_config.json of {self.name}"):
            settings = self._json("processor_config.json").get("image_processor")
            settings = settings or self._json("preprocessor_config.json")
            return 255 * np.array([settings["image_mean"], settings["image_std"]], np.float32)

    def _pixels(self, views: Sequence[View | MaskedView], side: int) -> np.ndarray:
        """Squeezed to a square and never cropped, so that every region is seen."""
        from PIL import Image

        squares = [Image.fromarray(view.rgb).resize((side, side), Image.Resampling.BILINEAR) for view in views]
        return (np.array(squares) - self._levels[0]) / self._levels[1]

    def embed(self, views: Sequence[View]) -> list[Vectors]:
        return self._embed(views, self._for_jobs)

    def embed_query(self, view: View) -> Vectors:
        return self._embed([view], self._for_queries)[0]

    def embed_masks(self, views: Sequence[MaskedView]) -> list[np.ndarray]:
        return [each.regions for each in self._embed(views, self._for_jobs)]

    def _embed(self, views: Sequence[View | MaskedView], engine: Engine) -> list[Vectors]:
        eyes, found = self._tower(self.eyes, engine), []
        with failing_as(f"cannot run {self.name}"):
            for view, patches, scene in zip(views, *eyes.see(self._pixels(views, eyes.side)), strict=True):
                shares = patch_shares(view, eyes.grid) if isinstance(view, View) else mask_shares(view, eyes.grid)
                regions = eyes.pool(engine.array(shares), patches, scene)
                found.append(Vectors(engine.numpy(regions), engine.numpy(scene)))
        return found
