"""Where a tile's regions lie on the Earth: outlines, centroids and areas, in WGS 84."""

from collections import defaultdict
from typing import Any

import numpy as np
import shapely
from rasterio import features
from rasterio.crs import CRS
from shapely.geometry import shape

from ..values import Row
from .globe import OffTheEarthError, to_degrees, to_globe

_RADIUS, _ECCENTRICITY = 6_378_137.0, 0.0818191908426
# A straight side bends when it is reprojected, so none stays longer than this many working pixels.
_LONGEST_SIDE = 16


def _equal_area(points: np.ndarray) -> np.ndarray:
    """Longitude and latitude to metres on a cylindrical projection that keeps the ellipsoid's areas."""
    sine, e = np.sin(np.radians(points[:, 1])), _ECCENTRICITY
    q = (1 - e * e) * (sine / (1 - (e * sine) ** 2) + np.arctanh(e * sine) / e)
    return _RADIUS * np.column_stack([np.radians(points[:, 0]), q / 2])


def locate(regions: list[Row], labels: np.ndarray, image: Row) -> None:
    """Fill in `outline`, `lon`, `lat` and `area_m2`. A region that is partly off the Earth keeps NULLs."""
    crs, matrix = CRS.from_user_input(image["crs"]), np.reshape(image["transform"], (2, 3))
    size = np.array([image["width"], image["height"]])

    def to_map(fractions: np.ndarray) -> np.ndarray:
        return (fractions * size) @ matrix[:, :2].T + matrix[:, 2]

    pieces: dict[int, list[Any]] = defaultdict(list)
    for polygon, label in features.shapes(labels, labels >= 0):
        pieces[int(label)].append(shape(polygon))
    # In a coarse map of the world, a side must also stay well under half the way round.
    longest = min(_LONGEST_SIDE, max(labels.shape) / 8)
    for region in regions:
        pixels = shapely.segmentize(shapely.MultiPolygon(pieces[region["label"]]), longest)
        on_map = shapely.transform(pixels, lambda points: to_map(points / labels.shape[::-1]))
        try:
            outline = to_globe(on_map, crs)
            [[lon, lat]] = to_degrees(to_map(np.array([[region["cx"], region["cy"]]])), crs).tolist()
        except OffTheEarthError:
            continue
        if not outline.is_empty:
            area = shapely.transform(outline, _equal_area).area
            region |= {"outline": outline.wkb, "lon": round(lon, 9), "lat": round(lat, 9), "area_m2": area}
