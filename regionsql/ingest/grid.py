"""Where a raster is cut into tiles.

Tiles count from its corner, so trimming it would move them all to other ground. A raster that a user has written on keeps
its tiles where they were instead.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..udfs.values import Corner, Row, Window

# Of a tile that takes the place of none.
_NEW = -1
# In pixels: the least that is left of a tile.
_SLIVER = 16
# Resampled further, the old tiles would be specks, or too large to read.
_LEAST_SCALE, _MOST_SCALE = 1 / 8, 2.01


class Cell(NamedTuple):
    """A tile's window, and the corner of the stored tile whose place it takes."""

    window: Window
    former: Corner


class _Span(NamedTuple):
    """A column or a row of tiles, and where it started before."""

    start: int
    end: int
    former: int


class Grid(NamedTuple):
    """The stored tiles of a raster, of which some may be absent. `transform` is that of the tile at `corner`."""

    columns: list[_Span]
    rows: list[_Span]
    crs: str | None
    transform: Sequence[float] | None
    corner: tuple[int, int]

    @classmethod
    def of(cls, windows: Sequence[Window], crs: str | None, transform: Sequence[float] | None) -> "Grid":
        """`transform` is that of the first window."""
        columns = sorted({_Span(x, x + width, x) for x, _, width, _ in windows})
        rows = sorted({_Span(y, y + height, y) for _, y, _, height in windows})
        return cls(columns, rows, crs, transform, windows[0][:2])

    @property
    def size(self) -> int:
        return len(self.columns) * len(self.rows)

    def moved_to(self, width: int, height: int, place: Row) -> tuple[list[_Span], list[_Span]]:
        """What is left of its columns and rows in a raster of that size and place."""
        between = np.eye(3)
        # At the same size, another place is a correction.
        if (width, height) != (self.columns[-1].end, self.rows[-1].end) and self.transform:
            if place["crs"] != self.crs or not place["transform"]:
                return [], []
            between = pixel_map(self.transform, place["transform"]) @ [
                [1, 0, -self.corner[0]],
                [0, 1, -self.corner[1]],
                [0, 0, 1],
            ]
        (across, x_skew, left), (y_skew, down, top) = between[:2]
        is_turned = max(abs(x_skew), abs(y_skew)) > 1e-6
        if is_turned or min(across, down) < _LEAST_SCALE or max(across, down) > _MOST_SCALE:
            return [], []
        return _moved(self.columns, across, left, width), _moved(self.rows, down, top, height)


def pixel_map(source: Sequence[float], target: Sequence[float]) -> np.ndarray:
    """The 3 × 3 matrix from one image's pixels to another's, by their values of `images.transform`."""
    start, end = np.reshape(source, (2, 3)), np.reshape(target, (2, 3))
    return np.vstack([np.linalg.pinv(end[:, :2]) @ (start - end * (0, 0, 1)), (0, 0, 1)])


def _moved(spans: list[_Span], scale: float, offset: float, length: int) -> list[_Span]:
    def at(place: int) -> int:
        return min(max(round(place * scale + offset), 0), length)

    moved = (_Span(at(start), at(end), former) for start, end, former in spans)
    return [span for span in moved if span.end - span.start >= min(_SLIVER, length)]


def _spans(length: int, side: int, kept: list[_Span], stored: list[_Span]) -> list[_Span]:
    """What lies beside those that are `kept` is cut into whole tiles. A strip of less than half a tile joins its neighbour."""

    def whole(start: int, end: int) -> list[int]:
        return [at for at in range(start, end, side) if 2 * (end - at) >= side]

    def former(start: int, end: int) -> int:
        within = (each.former for each in stored if start <= (each.start + each.end) / 2 < end)
        return next(within, _NEW) if stored else start

    starts, reached = [], 0
    for span in kept:
        starts += [*whole(reached, span.start), span.start]
        reached = span.end
    borders = [0, *[*starts, *whole(reached, length)][1:], length]
    return [_Span(start, end, former(start, end)) for start, end in pairwise(borders)]


def cells_of(whole: Window, place: Row, side: int, stored: Grid | None, restored: Grid | None) -> list[list[Cell]]:
    """Row by row. `place` has the raster's `crs` and `transform`, and `restored` is how these very bytes were cut before."""
    old = stored.moved_to(whole.width, whole.height, place) if stored else ([], [])
    old = old if all(old) else ([], [])
    kept = (restored.columns, restored.rows) if restored else old
    columns, rows = _spans(whole.width, side, kept[0], old[0]), _spans(whole.height, side, kept[1], old[1])
    return [
        [Cell(Window(x.start, y.start, x.end - x.start, y.end - y.start), (x.former, y.former)) for x in columns]
        for y in rows
    ]
