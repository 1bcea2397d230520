"""The regions that touch, or lie near, across the seams between tiles."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ..udfs.describe.neighbors import nearby, shared_borders
from ..udfs.values import NEAR
from .surfaces import Tile

# A seam is looked at in steps of this part of a tile, which is a working pixel.
_STEPS = 256


class Meeting(NamedTuple):
    """By their labels. `border` is in the surface's pixels, and is 0 for two that are only near."""

    a: Tile
    a_label: int
    b: Tile
    b_label: int
    border: float


def _pairs(tiles: list[Tile]) -> Iterator[tuple[Tile, Tile]]:
    _, xs, ys, widths, heights = np.transpose(tiles)
    centers, sizes = np.column_stack([xs + widths / 2, ys + heights / 2]), np.column_stack([widths, heights])
    for a, b in sorted(KDTree(centers).query_pairs((1 + NEAR) * sizes.max(), p=np.inf)):
        if (np.abs(centers[a] - centers[b]) - (sizes[a] + sizes[b]) / 2).max() < NEAR * sizes[[a, b]].max():
            yield tiles[a], tiles[b]


def _sampled(tile: Tile, labels: np.ndarray, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
    """Its labels at some places of the surface, and -1 outside it."""
    rows, columns = (
        np.floor((places - start) / size * count).clip(-1, count).astype(np.intp) + 1
        for places, start, size, count in zip(
            (ys, xs), (tile.y, tile.x), (tile.height, tile.width), labels.shape, strict=True
        )
    )
    is_in = ((rows > 0) & (rows <= len(labels)))[:, None] & (columns > 0) & (columns <= labels.shape[1])
    return np.where(is_in, labels.take(rows - 1, 0, mode="clip").take(columns - 1, 1, mode="clip"), -1)


def meetings(tiles: list[Tile], labels_of: Callable[[int], np.ndarray]) -> Iterator[Meeting]:
    reach = round(NEAR * _STEPS)
    for a, b in _pairs(tiles):
        step = max(a.width, a.height, b.width, b.height) / _STEPS
        # A strip along the seam, whose cells end at it.
        xs, ys = (
            (start := max(a_start, b_start))
            + step * (np.arange(-reach, (min(a_start + a_size, b_start + b_size) - start) / step + reach) + 0.5)
            for a_start, a_size, b_start, b_size in ((a.x, a.width, b.x, b.width), (a.y, a.height, b.y, b.height))
        )
        first, second = (_sampled(tile, labels_of(tile.image_id), xs, ys) for tile in (a, b))
        split = int(first.max(initial=-1)) + 1
        if split and (count := split + int(second.max()) + 1) > split:
            both = np.where(second >= 0, second + split, first).astype(np.int32)
            sides, near = shared_borders(both, count)[:split, split:], nearby(both, count, reach)[:split, split:]
            for own, other in np.argwhere(near | (sides > 0)).tolist():
                yield Meeting(a, own, b, other, step * int(sides[own, other]))
