"""Which masks touch, lie near, or enclose one another, where they may overlap."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..values import Window
from .mask import Mask

# The share of one that must lie in another, or in its holes.
_INSIDE = 0.9


class Meetings(NamedTuple):
    """The places of the other masks that one touches, is near, and encloses."""

    touching: np.ndarray
    nearby: np.ndarray
    enclosed: np.ndarray


class _Runs:
    """Those of all the masks, from the top down."""

    def __init__(self, masks: Sequence[Mask]) -> None:
        runs = [np.array(mask.runs()) for mask in masks]
        owners = np.repeat(np.arange(len(masks)), [each.shape[1] for each in runs])
        table = np.vstack([np.hstack(runs), owners])
        self._table, self._count = table[:, np.argsort(table[0], kind="stable")], len(masks)

    def shared_with(self, pixels: np.ndarray, window: Window) -> np.ndarray:
        """For each mask: how many it holds of some pixels, which are booleans over a window."""
        first, last = np.searchsorted(self._table[0], [window.y, window.y + window.height])
        rows, starts, stops, owners = self._table[:, first:last]
        sums = np.zeros((window.height, window.width + 1), np.int32)
        np.cumsum(pixels, axis=1, out=sums[:, 1:])
        ends = sums[rows - window.y, np.clip([starts - window.x, stops - window.x], 0, window.width)]
        return np.bincount(owners, ends[1] - ends[0], self._count)


def meetings(masks: Sequence[Mask], sizes: np.ndarray, reach: int, is_object: np.ndarray) -> Iterator[Meetings]:
    """For each of some masks at working size. `sizes` are their true areas, and `reach` is that of `near`.

    Of a region, all that matters is which objects it encloses.
    """
    runs, areas = _Runs(masks), np.array([mask.area for mask in masks])
    boxes, none = np.array([mask.box.corners() for mask in masks])[is_object], np.empty(0, np.int64)
    for place, mask in enumerate(masks):
        low, high = np.split(mask.box.corners(), 2)
        overlapping = ((boxes[:, :2] < high) & (boxes[:, 2:] > low)).all(axis=1)
        if not is_object[place] and not (overlapping & (sizes[is_object] < sizes[place])).any():
            yield Meetings(none, none, none)
            continue
        close, wide = mask.box.grown(1), mask.box.grown(reach)
        pixels, is_other = mask.pixels(close), np.arange(len(masks)) != place
        beside = (
            pixels | np.roll(pixels, 1, 0) | np.roll(pixels, -1, 0) | np.roll(pixels, 1, 1) | np.roll(pixels, -1, 1)
        )
        around = ndimage.maximum_filter(mask.pixels(wide), 2 * reach + 1, mode="constant")
        gaps, _ = ndimage.label(~pixels)
        is_held = runs.shared_with(gaps != gaps[0, 0], close) >= _INSIDE * areas
        yield Meetings(
            np.flatnonzero(is_other & (runs.shared_with(beside, close) > 0)),
            np.flatnonzero(is_other & (runs.shared_with(around, wide) > 0)),
            np.flatnonzero(is_held & (sizes < sizes[place])),
        )
