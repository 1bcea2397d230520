"""How finely a raster is cut: its least region and its tiles, in pixels, from the size of its pixels on the ground."""

import math
from typing import NamedTuple

import numpy as np

from .settings import Settings
from .values import Row

# By default the least region has so many pixels where they are a metre wide, and this power of their width more or fewer.
_LEAST_AT_A_METRE, _POWER = 128, -1 / 3
_LEAST_RANGE, _LEAST_UNPLACED = (32, 400), 64
# A tile has room for at most so many of the least regions, and so many samples in all its bands.
_MOST_REGIONS, _MOST_SAMPLES, _FEWEST_BANDS = 4096, 2**24, 8
_MOST_IN_ANY_TILE = 4 * _MOST_REGIONS
# Even the half tiles at a raster's edges hold the least region.
_FEWEST_REGIONS = 4
_SMALLEST_TILE = 32
# A `min_area` of fewer pixels was likely meant for a finer raster.
_FEWEST_PIXELS = 2


class Grain(NamedTuple):
    """`least` is in pixels."""

    least: int
    tile_size: int
    warning: str | None = None


def is_a_tile(strip: int, side: int) -> bool:
    """A strip of less than half a tile joins its neighbour."""
    return 2 * strip >= side


def least_pixels(settings: Settings, place: Row, width: int, height: int) -> int:
    """For a tile that has these columns of `images`. One that was kept from a finer cut may be too large for `min_area`."""
    least = _least(settings, _pixel_areas(place, width, height))
    return max(least, math.ceil(width * height / _MOST_IN_ANY_TILE))


def _least(settings: Settings, areas: np.ndarray | None) -> int:
    if settings.min_area and areas is not None:
        # Towards a pole, pixels of degrees shrink to nothing.
        return math.ceil(settings.min_area / max(areas.min(), np.median(areas) / 4) - 1e-9)
    usual = _LEAST_UNPLACED if areas is None else _LEAST_AT_A_METRE * np.median(areas) ** (_POWER / 2)
    return math.ceil(np.clip(usual, *_LEAST_RANGE) / settings.granularity)


def grain_of(settings: Settings, place: Row, width: int, height: int, bands: int) -> Grain:
    """For a whole raster."""
    areas, side = _pixel_areas(place, width, height), settings.tile_size
    # On a map of the world, the tiles with the largest pixels have the most regions.
    least = _least(settings, None if areas is None else areas.max(keepdims=True))
    largest = math.isqrt(_MOST_SAMPLES // max(bands, _FEWEST_BANDS))
    while side * side < _FEWEST_REGIONS * least and side < max(width, height) and 2 * side <= largest:
        side *= 2
    while side > _SMALLEST_TILE and (side * side > _MOST_REGIONS * least or side > largest):
        side = max(side // 2, _SMALLEST_TILE)
    warning = None
    if settings.min_area and areas is None:
        warning = f"its pixels have no size on the ground, so its least region is {least} pixels and not min_area"
    elif settings.min_area and 2 * least > min(side, width) * min(side, height):
        warning = f"min_area is {least:,} of its pixels, so each of its tiles is one region"
    elif settings.min_area and areas is not None and settings.min_area < _FEWEST_PIXELS * np.median(areas):
        warning = (
            f"min_area is under {_FEWEST_PIXELS} of its pixels of {np.median(areas):,.4g} m², so its regions are specks: "
            "give it a library of its own, with a larger min_area or none"
        )
    return Grain(least, side, warning)


def _pixel_areas(place: Row, width: int, height: int) -> np.ndarray | None:
    """In square metres, at some places all over a window."""
    from .describe.outlines import pixel_areas

    if not place["transform"]:
        return None
    matrix = np.reshape(place["transform"], (2, 3))
    if place["crs"] and (areas := pixel_areas(matrix, place["crs"], width, height)).size:
        return areas
    # A world file names no unit. It is taken for metres, unless its numbers are like degrees.
    area = abs(np.linalg.det(matrix[:, :2]))
    return None if not area or (area < 1e-4 and np.abs(matrix[:, 2]).max() <= 360) else np.array([area])
