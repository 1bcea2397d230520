"""Reading a file on another grid than its own, by nearest neighbour.

GDAL's warper has one mask for all bands, and takes infrared for alpha. Here samples and masks are picked alike.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise, product

import numpy as np

from ..values import Window
from .stack_grid import Frame, Points

# In pixels of the grid. So much is read at once, and another projection is followed exactly at such steps.
_BLOCK, _STEP = 1024, 32

# Gives (bands, rows, columns) of a window of the file, at a shape.
Read = Callable[[Window, tuple[int, int]], np.ndarray]


class Resampling:
    def __init__(self, grid: Frame, file: Frame) -> None:
        self._grid, self._file = grid, file
        self._offset, self._is_affine = grid.offset_in(file), grid.affine_to(file) is not None

    @property
    def is_exact(self) -> bool:
        return self._offset is not None

    def fill(self, planes: np.ndarray, read: Read, window: Window) -> None:
        """`planes` are (bands, rows, columns) over a window of the grid. They stay as they are outside the file."""
        height, width = planes.shape[1:]
        if self._offset is not None:
            planes[:] = read(window.moved(*self._offset), (height, width))
            return
        x, y = _middles(window.x, window.width, width), _middles(window.y, window.height, height)
        for rows, columns in product(_blocks(y), _blocks(x)):
            across, down = self._points(x[columns], y[rows])
            if not (inside := self._file.holds(across, down)).any():
                continue
            (left, across), (top, down) = _pixels(across, self._file.width), _pixels(down, self._file.height)
            part = Window(left, top, int(across.max()) + 1, int(down.max()) + 1)
            samples = read(part, (part.height, part.width))
            picked = samples.reshape(len(samples), -1).take(down * part.width + across, axis=1)
            np.copyto(planes[:, rows, columns], picked, where=inside)

    def _points(self, x: np.ndarray, y: np.ndarray) -> Points:
        if self._is_affine:
            return self._grid.points_in(self._file, x[None], y[:, None])
        (node_x, column, right), (node_y, row, below) = _nodes(x), _nodes(y)

        def between(nodes: np.ndarray) -> np.ndarray:
            rows = nodes[:, column] * (1 - right) + nodes[:, column + 1] * right
            return rows[row] * (1 - below[:, None]) + rows[row + 1] * below[:, None]

        across, down = self._grid.points_in(self._file, node_x[None], node_y[:, None])
        return between(across), between(down)


def _middles(start: int, length: int, count: int) -> np.ndarray:
    """Of the pixels that GDAL picks when it reads `length` of them as `count`."""
    return start + np.floor((np.arange(count) + 0.5) * (length / count)) + 0.5


def _blocks(places: np.ndarray) -> Iterator[slice]:
    starts = np.flatnonzero(np.diff((places - places[0]) // _BLOCK, prepend=-1)).tolist()
    return (slice(start, end) for start, end in pairwise([*starts, len(places)]))


def _nodes(places: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The steps around some places, the one before each place, and how far that is on to the next.

    They count from the grid's corner, so a pixel comes out the same in any window.
    """
    before, rest = np.divmod(places, _STEP)
    return np.arange(before[0], before[-1] + 2) * _STEP, (before - before[0]).astype(int), rest / _STEP


def _pixels(places: np.ndarray, length: int) -> tuple[int, np.ndarray]:
    """The first of the pixels that hold them, and each one's from there."""
    # A middle that falls on a border must not go either way by rounding.
    pixels = np.nan_to_num(places + 1e-6, nan=np.nanmin(places)).clip(0, length - 1).astype(np.intp)
    return int(pixels.min()), pixels - pixels.min()
