"""The one grid of pixels on which the files of a stack are read."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import ImageError

# Pixels whose areas differ by less are equally fine. Two projections may differ so at one place.
_AS_FINE = 1.01
# In pixels: a file that is nowhere farther off a grid lies on it.
_ON_THE_GRID = 1e-3
# Below this share of the largest file's ground, the user is told what was dropped.
_MUCH_KEPT = 0.8
_POINTS_A_SIDE = 65

Points = tuple[np.ndarray, np.ndarray]


class Frame(NamedTuple):
    """Some pixels, and where they lie. `to_map` is 3 × 3, and `crs` is rasterio's."""

    name: str
    width: int
    height: int
    to_map: np.ndarray | None
    crs: Any

    def affine_to(self, other: "Frame") -> np.ndarray | None:
        """From its pixels to the other's, unless they are in different projections."""
        if self.to_map is None or other.to_map is None:
            return np.eye(3)
        return np.linalg.solve(other.to_map, self.to_map) if self.crs == other.crs else None

    def points_in(self, other: "Frame", x: np.ndarray, y: np.ndarray) -> Points:
        """From its pixels to the other's. NaN where the other's projection does not reach."""
        if (affine := self.affine_to(other)) is not None:
            return moved(affine, x, y)
        assert self.to_map is not None
        assert other.to_map is not None
        on_the_map = _projected(self.crs, other.crs, *np.broadcast_arrays(*moved(self.to_map, x, y)))
        return moved(np.linalg.inv(other.to_map), *on_the_map)

    def offset_in(self, other: "Frame") -> tuple[int, int] | None:
        """Where its corner lies in the other, if their pixels are the same."""
        if (affine := self.affine_to(other)) is None:
            return None
        corners = np.array([[0, self.width, 0], [0, 0, self.height], [1, 1, 1]])
        left, top = map(round, affine[:2, 2].tolist())
        return (left, top) if np.abs(affine @ corners - corners - [[left], [top], [0]]).max() < _ON_THE_GRID else None

    def holds(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return (x >= 0) & (x < self.width) & (y >= 0) & (y < self.height)

    def lattice(self, margin: float) -> Points:
        x, y = (np.linspace(margin, side - margin, _POINTS_A_SIDE) for side in (self.width, self.height))
        return x[None], y[:, None]


def moved(affine: np.ndarray, x: np.ndarray, y: np.ndarray) -> Points:
    """With no turn, a row of x and a column of y stay a row and a column."""
    (a, b, c), (d, e, f) = affine[:2]
    return (a * x + c, e * y + f) if b == d == 0 else (a * x + b * y + c, d * x + e * y + f)


def _projected(source: Any, target: Any, x: np.ndarray, y: np.ndarray) -> Points:
    from rasterio._err import CPLE_BaseError
    from rasterio.warp import transform

    def halves(points: np.ndarray) -> np.ndarray:
        try:
            return np.array(transform(source, target, *points))
        except CPLE_BaseError:  # One point out of reach fails them all.
            if points.shape[1] <= _POINTS_A_SIDE:
                return np.full(points.shape, np.nan)
            return np.hstack([halves(half) for half in np.array_split(points, 2, axis=1)])

    found = halves(np.array([x.ravel(), y.ravel()]))
    found[~np.isfinite(found)] = np.nan
    return found[0].reshape(x.shape), found[1].reshape(x.shape)


def shared_grid(frames: Sequence[Frame]) -> tuple[Frame, str | None]:
    """The finest file's pixels on the ground that all of them share, and a warning if that leaves out much."""
    _check_places(frames)
    areas = [_pixel_area(frames[0], frame) for frame in frames]
    finest = next(number for number, area in enumerate(areas) if area <= _AS_FINE * min(areas))
    grid = frames[finest]
    for frame in frames:
        if (clipped := _clipped(grid, frame)) is None:
            apart = next(([each] for each in frames if _clipped(each, frame) is None), None)
            others = apart or [each for each in frames if each is not frame]
            raise ImageError(f"{frame.name} does not overlap {_the_ground_of(others)}, so they cannot be stacked")
        grid = clipped
    ground, largest = max(
        (frame.width * frame.height * area, frame.name) for frame, area in zip(frames, areas, strict=True)
    )
    kept = grid.width * grid.height * areas[finest] / ground
    warning = f"the stack covers only the ground that all its files share, which is {kept:.0%} of {largest}"
    return grid, warning if kept < _MUCH_KEPT else None


def _the_ground_of(frames: Sequence[Frame]) -> str:
    names = ", ".join(frame.name for frame in frames)
    return names if len(frames) == 1 else f"the ground shared by {names}"


def _check_places(frames: Sequence[Frame]) -> None:
    for lacked, has in (
        ("place", lambda frame: frame.to_map is not None),
        ("coordinate system", lambda frame: frame.crs),
    ):
        having, lacking = next(filter(has, frames), None), next((each for each in frames if not has(each)), None)
        if having and lacking:
            raise ImageError(f"{lacking.name} has no {lacked}, so it cannot be stacked with {having.name}")
    first = frames[0]
    if first.to_map is None and (odd := next((each for each in frames if each[1:3] != first[1:3]), None)):
        raise ImageError(f"{first.name} and {odd.name} have no place and differ in size, so they cannot be stacked")


def _pixel_area(first: Frame, frame: Frame) -> float:
    """In pixels of the first file, at its middle."""
    x, y = first.points_in(frame, first.width / 2 + np.array([0, 1, 0]), first.height / 2 + np.array([0, 0, 1]))
    area = abs((x[1] - x[0]) * (y[2] - y[0]) - (x[2] - x[0]) * (y[1] - y[0]))
    return 1 / float(area) if area > 0 else math.inf


def _clipped(grid: Frame, frame: Frame) -> Frame | None:
    """The box of the grid's pixels whose middles lie in a file. None if there are none."""
    if frame.holds(*grid.points_in(frame, *grid.lattice(0.5))).all():
        return grid
    x, y = frame.points_in(grid, *frame.lattice(0))
    if np.isnan(x).all():
        return None
    left, top = (max(math.ceil(np.nanmin(each) - 0.5), 0) for each in (x, y))
    right, bottom = (min(math.ceil(np.nanmax(each) - 0.5), side) for each, side in ((x, grid.width), (y, grid.height)))
    if right <= left or bottom <= top or grid.to_map is None:
        return None
    to_map = grid.to_map @ [[1, 0, left], [0, 1, top], [0, 0, 1]]
    box = grid._replace(width=right - left, height=bottom - top, to_map=to_map)
    # The box of a turned file may meet the grid where the file does not.
    return box if frame.holds(*box.points_in(frame, *box.lattice(0.5))).any() else None
