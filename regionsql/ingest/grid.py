"""Where a raster is cut into tiles.

Tiles count from its corner, so trimming it would move them all to other ground. A raster that a user has written on keeps
its tiles where they were instead.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..udfs.grain import is_a_tile
from ..udfs.imaging.crs_names import is_same_system
from ..udfs.imaging.transforms import pixel_map
from ..udfs.values import Corner, Row, Window
from .cuts import Cut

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
    """The columns and rows of a raster's stored tiles, of which some may be absent, and one of those tiles."""

    columns: list[_Span]
    rows: list[_Span]
    witness: Cut

    @classmethod
    def of(cls, windows: Sequence[Window], witness: Cut) -> "Grid":
        columns = sorted({_Span(x, x + width, x) for x, _, width, _ in windows})
        return cls(columns, sorted({_Span(y, y + height, y) for _, y, _, height in windows}), witness)

    @property
    def size(self) -> int:
        return len(self.columns) * len(self.rows)

    def laid_on(self, whole: Window, place: Row, is_unmoved: Callable[[Cut], bool]) -> "Grid | None":
        """What is left of it in a raster of that size and place. `is_unmoved` tells whether a tile's window still shows it."""
        between, tile = np.eye(3), self.witness
        if tile.transform and place["transform"]:
            to_tile = [[1, 0, -tile.window.x], [0, 1, -tile.window.y], [0, 0, 1]]
            between = pixel_map(tile.transform, place["transform"]) @ to_tile
        # With the same pixels, another place is a correction.
        has_its_crs = is_same_system(tile.crs, place["crs"])
        if (not has_its_crs or not np.allclose(between, np.eye(3), atol=1e-3)) and is_unmoved(tile):
            between = np.eye(3)
        elif not has_its_crs:
            return None
        (across, x_skew, left), (y_skew, down, top) = between[:2]
        is_turned = max(abs(x_skew), abs(y_skew)) > 1e-6
        if is_turned or min(across, down) < _LEAST_SCALE or max(across, down) > _MOST_SCALE:
            return None
        columns, rows = _moved(self.columns, across, left, whole.width), _moved(self.rows, down, top, whole.height)
        return Grid(columns, rows, tile) if columns and rows else None


def _moved(spans: list[_Span], scale: float, offset: float, length: int) -> list[_Span]:
    def at(place: int) -> int:
        return min(max(round(place * scale + offset), 0), length)

    moved = (_Span(at(start), at(end), former) for start, end, former in spans)
    return [span for span in moved if span.end - span.start >= min(_SLIVER, length)]


def _spans(length: int, side: int, fixed: list[_Span], stored: list[_Span]) -> list[_Span]:
    """What lies beside the `fixed` ones is cut into whole tiles."""
    least = min(side, max((each.end - each.start for each in fixed), default=side))

    def beside(start: int, end: int) -> list[int]:
        return [at for at in range(start, end, side) if is_a_tile(end - at, least if at == start else side)]

    def former(start: int, end: int) -> int:
        within = (each.former for each in stored if start <= (each.start + each.end) / 2 < end)
        return next(within, _NEW) if stored else start

    starts, reached = [], 0
    for span in fixed:
        starts += [*beside(reached, span.start), span.start]
        reached = span.end
    borders = [0, *[*starts, *beside(reached, length)][1:], length]
    return [_Span(start, end, former(start, end)) for start, end in pairwise(borders)]


def cells_of(whole: Window, side: int, stored: Grid | None = None, restored: Grid | None = None) -> list[list[Cell]]:
    """Row by row. `stored` is laid on this raster, and `restored` is how these very bytes were cut before."""
    fixed = restored or stored
    columns = _spans(whole.width, side, fixed.columns if fixed else [], stored.columns if stored else [])
    rows = _spans(whole.height, side, fixed.rows if fixed else [], stored.rows if stored else [])
    return [
        [Cell(Window(x.start, y.start, x.end - x.start, y.end - y.start), (x.former, y.former)) for x in columns]
        for y in rows
    ]
