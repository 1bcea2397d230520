"""An object's pixels, as runs."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..values import Row, Window

# So many rows are warped at once.
_BAND = 128


@dataclass(frozen=True, eq=False)
class Mask:
    """`x`, `y`, `width` and `height` are its tight box, in the pixels of its image. In a tile, that may reach past the edges.

    `edges` are the places where a run starts and where it ends, in turn. A place is row × (width + 1) + column, within the
    box, so no run goes on into the next row. A mask with no edges is empty, and false.
    """

    x: int
    y: int
    width: int
    height: int
    edges: np.ndarray

    @classmethod
    def of(cls, pixels: np.ndarray, x: int = 0, y: int = 0) -> Self:
        """From booleans whose top left lies at (x, y)."""
        rows, columns = np.divmod(np.flatnonzero(np.diff(pixels, prepend=False, append=False)), pixels.shape[1] + 1)
        return cls._of_places(rows + y, columns + x)

    @classmethod
    def filling(cls, window: Window) -> Self:
        starts = np.arange(window.height) * (window.width + 1)
        return cls(*window, np.column_stack([starts, starts + window.width]).ravel())

    @classmethod
    def _of_places(cls, rows: np.ndarray, columns: np.ndarray) -> Self:
        if not len(rows):
            return cls(0, 0, 0, 0, np.empty(0, np.int64))
        x, y = int(columns.min()), int(rows[0])
        width = int(columns.max()) - x
        return cls(x, y, width, int(rows[-1]) + 1 - y, (rows - y) * (width + 1) + columns - x)

    @classmethod
    def from_row(cls, value: Row) -> Self:
        """From `objects.object_mask`."""
        return cls(value["x"], value["y"], value["width"], value["height"], np.asarray(value["edges"], np.int64))

    def as_row(self) -> Row:
        return self.box._asdict() | {"pixels": self.area, "edges": self.edges.astype(np.int32)}

    def __bool__(self) -> bool:
        return bool(len(self.edges))

    @property
    def box(self) -> Window:
        return Window(self.x, self.y, self.width, self.height)

    @cached_property
    def area(self) -> int:
        return int(self.edges[1::2].sum() - self.edges[::2].sum())

    def _places(self) -> tuple[np.ndarray, np.ndarray]:
        rows, columns = np.divmod(self.edges, self.width + 1)
        return rows + self.y, columns + self.x

    def runs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The row of each, the column where it starts, and that after its end."""
        rows, columns = self._places()
        return rows[::2], columns[::2], columns[1::2]

    def pixels(self, window: Window | None = None) -> np.ndarray:
        """Booleans for its box, or for any other."""
        x, y, width, height = window or self.box
        rows, columns = (self.within(window) if window else self)._places()
        lengths = np.diff((rows - y) * width + columns - x, prepend=0, append=width * height)
        return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths).reshape(height, width)

    def at(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Whether it holds each of some points, in which a pixel's middle is at a half."""
        columns = (np.floor(x).astype(np.int64) - self.x).clip(-1, self.width)
        places = (np.floor(y).astype(np.int64) - self.y) * (self.width + 1) + columns
        return np.searchsorted(self.edges, places, "right") % 2 == 1

    def sampled(self, window: Window, size: tuple[int, int]) -> np.ndarray:
        """Booleans for a window around it, at (width, height). However thin it is, one is true."""
        if size == window[2:]:
            return self.pixels(window)
        x, y = (window[axis] + (np.arange(size[axis]) + 0.5) * window[2 + axis] / size[axis] for axis in (0, 1))
        held = self.at(x, y[:, None])
        if not held.any():
            held[np.abs(y - self.y).argmin(), np.abs(x - self.x - self.edges[0]).argmin()] = True
        return held

    def warped(self, to_old: np.ndarray, frame: Window) -> Self:
        """As it lies in another picture, from whose pixels an affine 3 × 3 matrix leads to its own."""
        left, top, right, bottom = self.x, self.y, self.x + self.width, self.y + self.height
        corners = np.linalg.solve(to_old, [[left, right] * 2, [top, top, bottom, bottom], [1] * 4])[:2]
        low, high = np.floor(corners.min(axis=1)).astype(int), np.ceil(corners.max(axis=1)).astype(int)
        x, y, width, height = Window(*low.tolist(), *(high - low).tolist()).within(frame)
        across, bands = x + 0.5 + np.arange(width), [self.of(np.zeros((1, 1), bool))]
        for first in range(y, y + height, _BAND) if width else ():
            down = np.arange(first, min(first + _BAND, y + height))[:, None] + 0.5
            bands.append(self.of(self.at(*(a * across + b * down + c for a, b, c in to_old[:2])), x, first))
        return self.union(bands)

    def moved(self, x: int, y: int) -> Self:
        return replace(self, x=self.x + x, y=self.y + y)

    def within(self, window: Window) -> Self:
        rows, columns = self._places()
        columns = columns.clip(window.x, window.x + window.width)
        is_left = (columns[::2] < columns[1::2]) & (rows[::2] >= window.y) & (rows[::2] < window.y + window.height)
        return self._of_places(rows[is_left.repeat(2)], columns[is_left.repeat(2)])

    def within_any(self, windows: Iterable[Window]) -> Self:
        return self.union(map(self.within, [Window(0, 0, 0, 0), *windows]))

    def outside(self, window: Window) -> Self:
        (x, y, width, height), (left, top, across, down) = window, Window.around([self.box, window])
        strips = [
            Window(left, top, across, y - top),
            Window(left, y + height, across, top + down - y - height),
            Window(left, y, x - left, height),
            Window(x + width, y, left + across - x - width, height),
        ]
        return self.within_any(strips)

    def covering(self, scale: float) -> Self:
        """At a scale of 1 or less: every pixel that holds any of it, so that nothing vanishes."""
        rows, columns = self._places()
        ends = np.column_stack([np.floor(columns[::2] * scale), np.ceil(columns[1::2] * scale - 1e-9)])
        return self._of_runs(np.floor((rows[::2] + 0.5) * scale).astype(np.int64), ends.astype(np.int64))

    @classmethod
    def union(cls, masks: Iterable["Mask"]) -> Self:
        rows, columns = map(np.concatenate, zip(*(mask._places() for mask in masks), strict=True))
        return cls._of_runs(rows[::2], columns.reshape(-1, 2))

    @classmethod
    def _of_runs(cls, rows: np.ndarray, ends: np.ndarray) -> Self:
        """The runs may overlap, and come in any order."""
        left = ends.min(initial=0)
        stride = ends.max(initial=0) - left + 1
        starts, stops = np.sort(rows[:, None] * stride + ends - left, axis=0).T
        gaps = np.flatnonzero(starts[1:] > stops[:-1])
        places = np.sort(np.concatenate([starts[:1], stops[gaps], starts[gaps + 1], stops[-1:]]))
        return cls._of_places(places // stride, places % stride + left)

    def shared(self, other: "Mask") -> int:
        """How many pixels both hold."""
        return self.area + other.area - Mask.union([self, other]).area if self.box.meets(other.box) else 0

    def iou(self, other: "Mask") -> float:
        shared = self.shared(other)
        return shared and shared / (self.area + other.area - shared)
