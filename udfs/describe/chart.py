"""A tile's way from pixels to longitude and latitude, as a polynomial.

Over a small tile that is true to a millionth of a pixel, and far faster than to reproject each corner of each region.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyvander2d

from ..compiled import kernel, lean_kernel
from .globe import OffTheEarthError, equal_area
from .tracing import Shapes

_TERMS = 5
# In pixels.
_TOLERANCE = 1e-6
# From −1 to 1 on both axes.
_LATTICE = np.mgrid[-1:1:9j, -1:1:9j].reshape(2, -1).T
_POWERS = polyvander2d(_LATTICE[:, 0], _LATTICE[:, 1], [_TERMS - 1] * 2)
_FIT = np.linalg.pinv(_POWERS)
# Well-known binary: the byte that says little-endian, and the codes of two types.
_LITTLE_ENDIAN, _POLYGON, _MULTIPOLYGON = 1, 3, 6


class Chart(NamedTuple):
    """`factors` give longitude, latitude and both equal-area coordinates, less those of the `middle`."""

    size: np.ndarray
    middle: np.ndarray
    factors: np.ndarray

    @classmethod
    def fitted(cls, to_degrees: Callable[[np.ndarray], np.ndarray], size: np.ndarray) -> "Chart | None":
        """None where no polynomial fits: on a large part of the globe, across ±180°, or at a pole."""
        try:
            degrees = to_degrees((_LATTICE + 1) / 2 * size)
        except OffTheEarthError:
            return None
        known = np.hstack([degrees, equal_area(degrees)])
        middle = known[len(known) // 2]
        factors = _FIT @ (known - middle)
        allowed = _TOLERANCE * np.ptp(known, axis=0) / size.max() + 16 * np.spacing(np.abs(known).max(axis=0))
        if not (np.abs(_POWERS @ factors + middle - known) <= allowed).all() or np.ptp(degrees[:, 0]) > 180:
            return None
        return cls(size.astype(float), middle[:2].copy(), factors)

    def degrees(self, points: np.ndarray) -> np.ndarray:
        return _placed(np.ascontiguousarray(points), self.size, self.factors)[:, :2] + self.middle

    def outlines(self, pixels: Shapes) -> tuple[np.ndarray, np.ndarray]:
        """As WKB, with shells counterclockwise; and their areas in square metres."""
        placed = _placed(pixels.points, self.size, self.factors)
        (across, down) = self.factors[[_TERMS, 1], :2]
        is_mirrored = bool(across[0] * down[1] < across[1] * down[0])
        content, ends, areas = _written(placed, self.middle, *pixels[1:], is_mirrored)
        whole = content.tobytes()
        return np.array([whole[start:stop] for start, stop in pairwise(ends.tolist())], object), areas


@kernel
def _placed(points: np.ndarray, size: np.ndarray, factors: np.ndarray) -> np.ndarray:
    out = np.empty((len(points), 4))
    for point in range(len(points)):
        x, y = 2 * points[point, 0] / size[0] - 1, 2 * points[point, 1] / size[1] - 1
        for axis in range(4):
            total = 0.0
            for i in range(_TERMS - 1, -1, -1):
                inner = 0.0
                for j in range(_TERMS - 1, -1, -1):
                    inner = inner * y + factors[i * _TERMS + j, axis]
                total = total * x + inner
            out[point, axis] = total
    return out


@lean_kernel
def _put(content: np.ndarray, at: int, value: int | np.integer, size: int) -> int:
    for byte in range(size):
        content[at + byte] = np.uint64(value) >> np.uint64(8 * byte)
    return at + size


@lean_kernel
def _put_head(content: np.ndarray, at: int, kind: int, parts: int) -> int:
    return _put(content, _put(content, _put(content, at, _LITTLE_ENDIAN, 1), kind, 4), parts, 4)


@kernel
def _written(
    placed: np.ndarray,
    middle: np.ndarray,
    ring_starts: np.ndarray,
    polygon_starts: np.ndarray,
    shape_starts: np.ndarray,
    is_mirrored: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    count, at = len(shape_starts) - 1, 0
    content = np.empty(16 * len(placed) + 4 * len(ring_starts) + 9 * (len(polygon_starts) + count), np.uint8)
    ends, areas = np.zeros(count + 1, np.int64), np.zeros(count)
    for shape in range(count):
        at = _put_head(content, at, _MULTIPOLYGON, shape_starts[shape + 1] - shape_starts[shape])
        for polygon in range(shape_starts[shape], shape_starts[shape + 1]):
            at = _put_head(content, at, _POLYGON, polygon_starts[polygon + 1] - polygon_starts[polygon])
            for ring in range(polygon_starts[polygon], polygon_starts[polygon + 1]):
                first, last = ring_starts[ring], ring_starts[ring + 1] - 1
                at = _put(content, at, last + 1 - first, 4)
                for step in range(last + 1 - first):
                    point = last - step if is_mirrored else first + step
                    for axis in range(2):
                        at = _put(content, at, np.float64(placed[point, axis] + middle[axis]).view(np.uint64), 8)
                for point in range(first, last):
                    heights = placed[point, 3] + placed[point + 1, 3] - 2 * placed[first, 3]
                    areas[shape] += (placed[point, 2] - placed[point + 1, 2]) * heights / 2
        ends[shape + 1] = at
    return content[:at], ends, np.abs(areas)
