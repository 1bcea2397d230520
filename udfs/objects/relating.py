"""Which masks touch, lie near, or enclose one another, where they may overlap."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..values import Window
from .mask import Mask

# The share of one that must lie in another, or in its holes.
_INSIDE = 0.9
# Longer than any row, so that one number orders places as they are read.
_ROW = 2**32


class Meetings(NamedTuple):
    """The places of the other masks that one touches, is near, encloses, and is enclosed by."""

    touching: np.ndarray
    nearby: np.ndarray
    enclosed: np.ndarray
    enclosing: np.ndarray


class _Runs:
    """Those of all the masks, in reading order."""

    def __init__(self, masks: Sequence[Mask]) -> None:
        runs = [np.array(mask.runs()) for mask in masks]
        owners = np.repeat(np.arange(len(masks)), [each.shape[1] for each in runs])
        table = np.vstack([np.hstack(runs), owners])
        self._table = table[:, np.argsort(table[0] * _ROW + table[1])]
        self._starts = self._table[0] * _ROW + self._table[1]
        # The furthest that any run up to each has reached.
        self._reached = np.maximum.accumulate(self._table[0] * _ROW + self._table[2])

    def shared_with(self, pixels: np.ndarray, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The masks that hold any of some pixels, which are booleans over a window, and how many each holds."""
        lefts = np.arange(window.y, window.y + window.height) * _ROW + window.x
        firsts = np.searchsorted(self._reached, lefts, "right")
        counts = np.maximum(np.searchsorted(self._starts, lefts + window.width) - firsts, 0)
        places = np.arange(counts.sum()) + np.repeat(firsts - counts.cumsum() + counts, counts)
        rows, starts, stops, owners = self._table[:, places]
        sums = np.zeros((window.height, window.width + 1), np.int32)
        np.cumsum(pixels, axis=1, out=sums[:, 1:])
        ends = sums[rows - window.y, np.clip([starts - window.x, stops - window.x], 0, window.width)]
        held = ends[1] - ends[0]
        found, which = np.unique(owners[held > 0], return_inverse=True)
        return found, np.bincount(which, held[held > 0])


def meetings(masks: Sequence[Mask], sizes: np.ndarray, reach: int, wanted: np.ndarray) -> dict[int, Meetings]:
    """By place, for the `wanted` among some masks at working size. `sizes` are their true areas, and `reach` is that of `near`."""
    runs, areas = _Runs(masks), np.array([mask.area for mask in masks])
    boxes = np.array([(mask.x, mask.y, mask.x + mask.width, mask.y + mask.height) for mask in masks])

    @cache
    def enclosed_in(place: int) -> np.ndarray:
        close = masks[place].box.grown(1)
        gaps, _ = ndimage.label(~masks[place].pixels(close))
        others, held = runs.shared_with(gaps != gaps[0, 0], close)
        return others[(held >= _INSIDE * areas[others]) & (sizes[others] < sizes[place])]

    by_left = np.argsort(boxes[:, 0])
    lefts, reached = boxes[by_left, 0], np.maximum.accumulate(boxes[by_left, 2])

    def enclosing(place: int) -> np.ndarray:
        left, top, right, bottom = boxes[place]
        others = by_left[np.searchsorted(reached, left, "right") : np.searchsorted(lefts, right)]
        shared = np.minimum(boxes[others, 2:], (right, bottom)) - np.maximum(boxes[others, :2], (left, top))
        others = others[(shared.clip(0).prod(axis=1) >= _INSIDE * areas[place]) & (sizes[others] > sizes[place])]
        return np.array([other for other in others.tolist() if place in enclosed_in(other)], int)

    def of(place: int) -> Meetings:
        mask = masks[place]
        close, wide = mask.box.grown(1), mask.box.grown(reach)
        pixels = mask.pixels(close)
        beside = (
            pixels | np.roll(pixels, 1, 0) | np.roll(pixels, -1, 0) | np.roll(pixels, 1, 1) | np.roll(pixels, -1, 1)
        )
        around = ndimage.maximum_filter(mask.pixels(wide), 2 * reach + 1, mode="constant")
        touching, nearby = runs.shared_with(beside, close)[0], runs.shared_with(around, wide)[0]
        return Meetings(touching[touching != place], nearby[nearby != place], enclosed_in(place), enclosing(place))

    return {place: of(place) for place in np.flatnonzero(wanted).tolist()}
