"""Coordinate systems, and shapes from one to another. x is always the easting or the longitude, whatever a system's own order."""

import re
from typing import Any

import numpy as np
import rasterio
import shapely
from rasterio import warp
from rasterio.crs import CRS

from ..errors import ArgumentError

WGS84 = CRS.from_epsg(4326)
# GDAL would fetch these, also after a prefix such as ESRI::. It knows OGC's own addresses by heart, and those within the
# brackets of WKT or JSON are only remarks.
_REMOTE = re.compile(r"[^\[{]*(/vsi|://(?!(www\.)?opengis\.net/def/crs/))", re.IGNORECASE)


def checked_crs(given: Any) -> CRS:
    try:
        if isinstance(given, str) and _REMOTE.match(given):
            raise ValueError
        with rasterio.Env():  # Or GDAL prints its error too.
            crs = CRS.from_user_input(int(given) if isinstance(given, str) and given.isdecimal() else given)
        if not crs:
            raise ValueError
    except (ValueError, TypeError):
        raise ArgumentError(
            f"{given!r:.60} is no coordinate system: give one such as 'EPSG:32631', or its WKT"
        ) from None
    return WGS84 if crs.to_wkt() == CRS.from_user_input("OGC:CRS84").to_wkt() else crs


def is_in_degrees(crs: CRS) -> bool:
    return bool(crs.is_geographic and crs.units_factor[0] == "degree")


def reprojected(shapes: np.ndarray, source: CRS, target: CRS) -> np.ndarray:
    """Point by point, so cut long sides first. None for a shape that has no place in the target."""
    points, owners = shapely.get_coordinates(shapes, return_index=True)
    if not len(points):
        return shapes
    try:
        with rasterio.Env():
            moved = np.transpose(warp.transform(source, target, *points.T.tolist()))
    except Exception:  # GDAL's errors have no public base class, and one point fails the whole call.
        if len(shapes) == 1:
            return np.array([None])
        return np.concatenate([reprojected(half, source, target) for half in np.array_split(shapes, 2)])
    is_lost = ~np.isfinite(moved).all(axis=1)
    found = shapely.set_coordinates(shapes.copy(), np.where(is_lost[:, None], 0, moved))
    found[owners[is_lost]] = None
    return found


def bounds_in(target: CRS, source: CRS, bounds: np.ndarray) -> np.ndarray | None:
    """West, south, east and north, or None where they have no place. Over the antimeridian, east lies beyond 180."""
    if source == target:
        return bounds
    try:
        with rasterio.Env():
            found = np.array(warp.transform_bounds(source, target, *bounds))
    except Exception:  # As above.
        return None
    found[2] += 360 * (found[2] < found[0])
    return found if np.isfinite(found).all() else None


def mended(shapes: np.ndarray) -> np.ndarray:
    """Valid ones. Both halves of a bow tie count, and so does the ground where two parts overlap."""
    shapes, invalid = shapes.copy(), ~shapely.is_valid(shapes) & ~shapely.is_missing(shapes)
    shapes[invalid] = shapely.make_valid(shapes[invalid], method="structure")
    return shapes
