"""From a coarse map of logits to a mask with a smooth edge, at any size."""

import math
from typing import NamedTuple, Self

import numpy as np
from PIL import Image
from scipy import ndimage

from ..objects.mask import Mask
from ..values import Window
from .boxes import Corners

# A piece or a hole under this share of the mask is taken for noise.
_SPECK = 0.02
# How many logits a cubic reads to each side.
_REACH = 2
# A box is seldom exact, so a mask may pass it by so many logits. It ends there about as steeply as SAM's own edges.
_SLACK, _STEEPNESS = 1, 4
_NOTHING = Mask.of(np.zeros((1, 1), bool))


class Sketch(NamedTuple):
    """`logits` are positive on the object. They start at `corner` of a map of the size `grid` over the picture."""

    logits: np.ndarray
    corner: tuple[int, int]
    grid: tuple[int, int]
    # The overlap with the truth that the model expects.
    quality: float = 1.0

    def within(self, box: Corners) -> Self:
        depths = []
        for axis in (0, 1):
            middles = self.corner[axis] + np.arange(self.logits.shape[1 - axis], dtype=np.float32) + 0.5
            depths.append(np.minimum(middles - box[axis] * self.grid[axis], box[axis + 2] * self.grid[axis] - middles))
        depth = np.minimum(depths[0], depths[1][:, None])
        return self._replace(logits=np.minimum(self.logits, _STEEPNESS * (depth + _SLACK)))

    def without_specks(self) -> Self:
        is_inside = self.logits > 0
        least = _SPECK * np.count_nonzero(is_inside)
        pieces, _ = ndimage.label(is_inside, np.ones((3, 3)))
        areas = np.bincount(pieces.ravel())
        is_crumb = areas < min(least, areas[1:].max(initial=0))
        gaps, _ = ndimage.label(~is_inside)
        is_hole = np.bincount(gaps.ravel()) < least
        is_hole[gaps[[0, -1]]] = is_hole[gaps[:, [0, -1]]] = False
        is_speck = np.where(is_inside, is_crumb[pieces], is_hole[gaps])
        return self._replace(logits=np.where(is_speck, -self.logits, self.logits))

    def mask(self, size: tuple[int, int]) -> Mask:
        """In a picture of that size. Only the part around the object is enlarged."""
        spans, ends = [], []
        for axis, corner in enumerate(self.corner):
            if not len(held := np.flatnonzero((self.logits > 0).any(axis))):
                return _NOTHING
            first, last = max(int(held[0]) - _REACH, 0), min(int(held[-1]) + 1 + _REACH, self.logits.shape[1 - axis])
            # The pixels that lie wholly on those logits.
            start = -(-(corner + first) * size[axis] // self.grid[axis])
            stop = (corner + last) * size[axis] // self.grid[axis]
            if stop <= start:
                return _NOTHING
            spans.append((start, stop - start))
            ends.append([pixel * self.grid[axis] / size[axis] - corner for pixel in (start, stop)])
        ((x, width), (y, height)), ((left, right), (top, bottom)) = spans, ends
        coarse = Image.fromarray(np.ascontiguousarray(self.logits, np.float32))
        fine = coarse.resize((width, height), Image.Resampling.BICUBIC, (left, top, right, bottom))
        return Mask.of(np.asarray(fine) > 0, x, y)


def around(box: Corners, grid: tuple[int, int], margin: int) -> Window:
    """The cells of a `grid` that hold the box, and a `margin` of cells."""
    left, top = (max(math.floor(box[axis] * grid[axis]) - margin, 0) for axis in (0, 1))
    right, bottom = (min(math.ceil(box[axis + 2] * grid[axis]) + margin, grid[axis]) for axis in (0, 1))
    return Window(left, top, right - left, bottom - top)
