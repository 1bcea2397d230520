"""Whatever stands out: SAM is asked about many points, and the masks that look most like whole things are kept."""

import numpy as np
import torch
from torch import Tensor

from ..meaning.base import failing_as
from .edges import Sketch
from .found import Finder, Found
from .sam import QUICK, SIDE, Sam
from .sam_decoder import Role

MOST_MASKS = 50
# A raster's window is square, and full of small things.
_SIZES = (*QUICK, (SIDE, SIDE))
_POINTS, _ROUNDS = 256, 3
_LEAST_QUALITY, _LEAST_LOGITS = 0.3, 9
# The overlap, as intersection over union, beyond which two masks are one thing.
_SAME = 0.5
# A mask that lies so far within another is a part of it, unless the other covers as much of the picture as a backdrop.
_WITHIN, _BACKDROP = 0.8, 0.25
# What speaks for a whole thing: the weights of a logistic regression on COCO's objects.
_WEIGHTS = {
    "quality": 0.4,
    "steadiness": 3.4,
    "log_area": 0.75,
    "borders": -1.0,
    "is_smallest_reading": 1.4,
    "is_part": -1.8,
}


def _points(cells: Tensor) -> np.ndarray:
    """One for each cluster of cells that look alike, so a small thing has its own, and the sky few."""
    height, width, _ = cells.shape
    cells = cells.flatten(0, 1).float().cpu()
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


def _signs(sketches: list[Sketch], readings: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """What `_WEIGHTS` weighs, and each two masks' overlap."""
    masks = np.array([sketch.logits > 0 for sketch in sketches])
    shared, qualities = _shared(masks), np.array([sketch.quality for sketch in sketches])
    areas = shared.diagonal()
    overlaps = shared / (areas[:, None] + areas - shared)
    holders = (shared > _WITHIN * areas[:, None]) & (overlaps < _SAME) & (areas < _BACKDROP * masks[0].size)
    signs = {
        "quality": qualities,
        "steadiness": np.array([np.count_nonzero(s.logits > 1) / np.count_nonzero(s.logits > -1) for s in sketches]),
        "log_area": np.log(areas / masks[0].size),
        "borders": sum(side.any((1, 2)) for side in (masks[:, :2], masks[:, -2:], masks[..., :2], masks[..., -2:])),
        "is_smallest_reading": readings == 0,
        "is_part": (holders * qualities).max(1),
    }
    return signs, overlaps


def _chosen(signs: dict[str, np.ndarray], overlaps: np.ndarray) -> list[int]:
    merits, chosen = sum(weight * signs[name] for name, weight in _WEIGHTS.items()), list[int]()
    for at in np.argsort(-merits, kind="stable"):
        if len(chosen) < MOST_MASKS and not (overlaps[at, chosen] > _SAME).any():
            chosen.append(at)
    return chosen


class Anything(Finder):
    side = SIDE

    def __init__(self, sam: Sam) -> None:
        self._sam, self.name = sam, sam.name

    def _candidates(self, rgb: np.ndarray) -> tuple[list[Sketch], np.ndarray]:
        """With the reading of its point that each one is."""
        seen, sketches, readings = self._sam.see(rgb, _SIZES), [], []
        for answer in self._sam.ask(seen, _points(seen.coarse)[:, None], [Role.INSIDE]):
            for reading, sketch in enumerate(answer.sketches()[1:]):
                if sketch.quality >= _LEAST_QUALITY and np.count_nonzero(sketch.logits > 0) >= _LEAST_LOGITS:
                    sketches.append(sketch)
                    readings.append(reading)
        return sketches, np.array(readings)

    def find(self, rgb: np.ndarray, size: tuple[int, int]) -> list[Found]:
        with failing_as(f"cannot run {self.name}"):
            sketches, readings = self._candidates(rgb)
        chosen = [sketches[at] for at in _chosen(*_signs(sketches, readings))] if sketches else []
        found = [Found(sketch.without_specks().mask(size), None, sketch.quality) for sketch in chosen]
        return [each for each in found if each.mask]
