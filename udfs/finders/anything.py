"""Whatever stands out: SAM is asked about many points, and the masks that look most like whole things are kept."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..meaning.base import failing_as
from ..objects.found import Finder, Found
from .edges import Sketch
from .sam import QUICK, SIDE, Sam
from .sam_decoder import Role

MOST_MASKS = 50
# A raster's window is square, and full of small things.
_SIZES = (*QUICK, (SIDE, SIDE))
_POINTS, _ROUNDS = 256, 3
_LEAST_QUALITY, _LEAST_STEADINESS, _LEAST_LOGITS = 0.3, 0.5, 9
# Out of 255. SAM answers every point, even on a blank wall.
_LEAST_CONTRAST = 4
# The overlap, as intersection over union, beyond which two masks are one thing.
_SAME = 0.5
# A mask that lies so far within another is a part of it, unless the other covers as much of the picture as a backdrop.
_WITHIN, _BACKDROP = 0.8, 0.25
# A part is a scrap if its quality is so far below that of its whole.
_SCRAP = 0.15
# What speaks for a whole thing: the weights of a logistic regression on COCO's objects.
_WEIGHTS = {
    "quality": 1.1,
    "steadiness": 1.7,
    "log_area": 2.0,
    "log_contrast": 0.6,
    "borders": -0.4,
    "is_smallest_reading": 1.6,
    "is_part": -1.8,
}


def _points(cells: Tensor, apart: float) -> np.ndarray:
    """One for each cluster of cells that look alike, so a small thing has its own, and the sky few.

    The picture's width counts as `apart` times the spread of its looks.
    """
    height, width, _ = cells.shape
    cells = cells.flatten(0, 1).float().cpu()
    places = torch.cartesian_prod(torch.linspace(0, 1, height), torch.linspace(0, 1, width))
    cells = torch.cat([cells, apart * cells.std(0).norm() * places], 1)
    distances = torch.cdist(cells, cells).numpy()
    seeds, gaps = [0], distances[0]
    while len(seeds) < _POINTS:
        seeds.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, distances[seeds[-1]])
    centers = cells[seeds]
    for _ in range(_ROUNDS):
        nearest = torch.cdist(cells, centers).argmin(1)
        counts = torch.bincount(nearest, minlength=_POINTS).clamp(min=1)
        centers = torch.zeros_like(centers).index_add_(0, nearest, cells) / counts[:, None]
    rows, columns = np.divmod(np.unique(torch.cdist(centers, cells).argmin(1).numpy()), width)
    return np.column_stack([(columns + 0.5) / width, (rows + 0.5) / height])


def _shared(masks: np.ndarray) -> np.ndarray:
    """For each two, how many cells both hold."""
    words = np.packbits(masks.reshape(len(masks), -1), axis=1).view(np.uint64)
    return np.array([np.bitwise_count(words & each).sum(1) for each in words], np.float32)


def _steadiness(logits: np.ndarray) -> float:
    """How little the mask changes with its threshold: SAM's stability score."""
    return int(np.count_nonzero(logits > 1)) / max(int(np.count_nonzero(logits > -1)), 1)


def _contrast(logits: np.ndarray, steps: list[np.ndarray]) -> float:
    """The mean step in colour across the mask's edge."""
    crossed = np.concatenate([each[np.diff(logits > 0, axis=axis)] for axis, each in enumerate(steps)])
    return float(crossed.mean()) if len(crossed) else 0


class _Candidate(NamedTuple):
    sketch: Sketch
    steadiness: float
    contrast: float
    is_smallest_reading: bool


def _chosen(candidates: list[_Candidate], most: int, large_enough: float) -> list[Sketch]:
    sketches, steadiness, contrasts, is_smallest_reading = zip(*candidates, strict=True)
    masks = np.array([sketch.logits > 0 for sketch in sketches])
    shared, qualities = _shared(masks), np.array([sketch.quality for sketch in sketches])
    areas = shared.diagonal()
    overlaps = shared / (areas[:, None] + areas - shared)
    holders = (shared > _WITHIN * areas[:, None]) & (overlaps < _SAME) & (areas < _BACKDROP * masks[0].size)
    signs: dict[str, Any] = {
        "quality": qualities,
        "steadiness": steadiness,
        "log_area": np.log(np.minimum(areas / masks[0].size, large_enough)),
        "log_contrast": np.log1p(contrasts),
        "borders": sum(side.any((1, 2)) for side in (masks[:, :2], masks[:, -2:], masks[..., :2], masks[..., -2:])),
        "is_smallest_reading": is_smallest_reading,
        "is_part": (holders * qualities).max(1),
    }
    merits, chosen = sum(weight * np.array(signs[name]) for name, weight in _WEIGHTS.items()), list[int]()
    # Where there are few things, the list would fill up with their scraps, and with what surrounds them.
    is_wanted = (signs["is_part"] - qualities < _SCRAP) & (signs["borders"] < 4)
    for at in np.argsort(-merits, kind="stable"):
        if is_wanted[at] and len(chosen) < most and not (overlaps[at, chosen] > _SAME).any():
            chosen.append(at)
    return [sketches[at] for at in chosen]


class Anything(Finder):
    side, _most, _apart = SIDE, MOST_MASKS, 0
    # A speck is seldom a thing. Beyond this share of the picture size counts no more, or fields would crowd out houses.
    _large_enough = 0.003

    def __init__(self, sam: Sam) -> None:
        self._sam, self.name = sam, sam.name

    def over_rasters(self) -> Finder:
        return _FromAbove(self._sam)

    def _candidates(self, rgb: np.ndarray) -> Iterator[_Candidate]:
        seen = self._sam.see(rgb, _SIZES)
        colors = np.array(Image.fromarray(rgb).resize(seen.fine.shape[1::-1], Image.Resampling.BOX), np.float32)
        steps = [np.abs(np.diff(colors, axis=axis)).max(2) for axis in (0, 1)]
        # A collar of no data, or a calm sea.
        if max(each.max() for each in steps) < _LEAST_CONTRAST:
            return
        for answer in self._sam.ask(seen, _points(seen.coarse, self._apart)[:, None], [Role.INSIDE]):
            for reading, sketch in enumerate(answer.sketches()[1:]):
                if sketch.quality < _LEAST_QUALITY or np.count_nonzero(sketch.logits > 0) < _LEAST_LOGITS:
                    continue
                steadiness, contrast = _steadiness(sketch.logits), _contrast(sketch.logits, steps)
                if steadiness >= _LEAST_STEADINESS and contrast >= _LEAST_CONTRAST:
                    yield _Candidate(sketch, steadiness, contrast, reading == 0)

    def find(self, rgb: np.ndarray, size: tuple[int, int]) -> list[Found]:
        with failing_as(f"cannot run {self.name}"):
            candidates = list(self._candidates(rgb))
        chosen = _chosen(candidates, self._most, self._large_enough) if candidates else []
        found = [Found(sketch.without_specks().mask(size), None, sketch.quality) for sketch in chosen]
        return [each for each in found if each.mask]


class _FromAbove(Anything):
    """There things are many and alike, so each needs a point of its own, and a pool is a dozen pixels across."""

    raster_side, _most, _apart, _large_enough = 288, 200, 6, 0.0007
