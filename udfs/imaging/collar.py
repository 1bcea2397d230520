"""The black or white collar round an 8-bit raster.

A collar holds a corner of the raster and ends in a step. It has straight sides, or else goes round most of the raster.
Water, cloud and snow reach black or white by degrees, or along a ragged line. A collar is one exact colour, unless lossy
coding has made it noisy and given it a fringe. Pixels are (rows, columns, bands) of bytes.
"""

import math

import numpy as np
import scipy  # It loads ndimage when that is first used.

from ..values import Collar, Window

LEVELS = (0, 255)
# In levels from the collar's own: the most that coding moves it by, the least that is a step, and the most in a fringe.
_NOISE, _STEP, _FRINGE = 3, 8, 24
_FRINGE_PIXELS = 8
# Less than this share of a raster, and than these pixels, would be no region and is as likely a shadow.
_LEAST_SHARE, _LEAST_PIXELS = 0.01, 4000
# A raster's ground is solid. Lines and print on blank paper are a map, and the paper is part of it.
_SOLID_SHARE = 0.9
# In cells of the sample: a straight side strays no further than this, and is at least so long.
_STRAY, _STRAIGHT = 1.5, 40
_CORNERS = ([0, 0, -1, -1], [0, -1, 0, -1])
_AROUND = np.ones((3, 3), bool)


def is_near(pixels: np.ndarray, level: int) -> np.ndarray:
    return _distance(pixels, level) <= _NOISE


def find_collar(sample: np.ndarray, level: int, whole: Window) -> Collar | None:
    """From a sample that covers the raster evenly."""
    distance = _distance(sample, level)
    if distance.max() <= _NOISE:  # A sheet that lies wholly outside its mosaic. All white may be snow.
        return Collar(level, np.ones((1, 1), bool), whole) if level == 0 else None
    cells = _outer_patches(distance == 0)
    if not _ends_in_step(cells, distance, gap=0):
        cells = _outer_patches(distance <= _NOISE)
        if not _ends_in_step(cells, distance, gap=2):
            return None
        cells = _with_fringe(cells, distance, whole)
    if cells[_CORNERS].sum() < 3:
        cells = _straight_patches(cells)
    if cells.mean() < min(_LEAST_SHARE, _LEAST_PIXELS / (whole.width * whole.height)):
        return None
    is_solid = scipy.ndimage.binary_opening(~cells, iterations=2).sum() >= _SOLID_SHARE * np.sum(~cells)
    return Collar(level, cells, whole) if is_solid else None


def in_collar(collar: Collar, pixels: np.ndarray, window: Window) -> np.ndarray:
    """Which of these pixels, which cover the window evenly."""
    zone = _zone(collar, window, pixels.shape[:2])
    if not zone.any():
        return zone
    distance = _distance(pixels, collar.level)
    exact = zone & (distance == 0)
    if exact.all() or _ends_in_step(exact, distance, gap=0):
        return exact
    return _with_fringe(zone & (distance <= _NOISE), distance, window)


def _with_fringe(patch: np.ndarray, distance: np.ndarray, window: Window) -> np.ndarray:
    """And with the specks that ringing leaves in the fringe."""
    reach = math.ceil(_FRINGE_PIXELS * len(patch) / window.height)
    grown = scipy.ndimage.binary_dilation(patch, _AROUND, reach, mask=distance <= _FRINGE)
    return scipy.ndimage.binary_erosion(scipy.ndimage.binary_dilation(grown, _AROUND), _AROUND, border_value=1)


def _distance(pixels: np.ndarray, level: int) -> np.ndarray:
    bands = np.moveaxis(pixels, -1, 0)
    return level - np.minimum.reduce(bands) if level else np.maximum.reduce(bands)


def _outer_patches(flat: np.ndarray) -> np.ndarray:
    """The patches that hold a corner. Where a footprint touches a side twice, also the bay between."""
    patches, _ = scipy.ndimage.label(flat)
    held = np.setdiff1d(patches[_CORNERS], 0)
    if len(held) > 1:
        for side in (patches[0], patches[-1], patches[:, 0], patches[:, -1]):
            held = np.union1d(held, np.flatnonzero(np.bincount(side)[1:] >= len(side) / 10) + 1)
    return np.isin(patches, held)


def _straight_patches(cells: np.ndarray) -> np.ndarray:
    """Those whose outline, within the raster, is at least half made of straight sides."""
    from skimage.measure import approximate_polygon, find_contours

    patches, count = scipy.ndimage.label(cells, _AROUND)
    straight = []
    for label in range(1, count + 1):
        outline = max(find_contours(patches == label), key=len, default=np.zeros((2, 2)))
        sides = np.hypot(*np.diff(approximate_polygon(outline, _STRAY), axis=0).T)
        if len(sides) <= 2 or 2 * sides[sides >= _STRAIGHT].sum() >= sides.sum():
            straight.append(label)
    return np.isin(patches, straight)


def _ends_in_step(patch: np.ndarray, distance: np.ndarray, gap: int) -> bool:
    """Whether most pixels that lie just over `gap` pixels outside it are of another colour."""
    inner = scipy.ndimage.binary_dilation(patch, _AROUND, gap) if gap else patch
    ring = distance[scipy.ndimage.binary_dilation(inner, _AROUND) & ~inner]
    return bool(ring.size and np.mean(ring > _STEP) > 0.6)


def _zone(collar: Collar, window: Window, shape: tuple[int, ...]) -> np.ndarray:
    """The window's pixels in the collar's cells, or in a cell beside one."""

    def places(axis: int, start: int, length: int, whole: int) -> np.ndarray:
        centres = start + (np.arange(shape[axis]) + 0.5) * length / shape[axis]
        return (centres * collar.cells.shape[axis] / whole).astype(np.intp)

    rows = places(0, window.y - collar.extent.y, window.height, collar.extent.height)
    columns = places(1, window.x - collar.extent.x, window.width, collar.extent.width)
    top, left = max(0, rows[0] - 1), max(0, columns[0] - 1)
    widened = scipy.ndimage.binary_dilation(collar.cells[top : rows[-1] + 2, left : columns[-1] + 2], _AROUND)
    return widened.take(rows - top, axis=0).take(columns - left, axis=1)
