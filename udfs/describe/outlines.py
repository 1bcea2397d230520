"""Where a tile's regions lie on the Earth: outlines, centroids and areas, in WGS 84."""

from contextlib import suppress

import numpy as np
import shapely
from rasterio.crs import CRS

from ..values import Row
from .globe import OffTheEarthError, is_on_earth, to_degrees, to_globe
from .tracing import Shapes, corners_of, trace, with_short_sides

_RADIUS, _ECCENTRICITY = 6_378_137.0, 0.0818191908426
# A straight side bends when it is reprojected, so none stays longer than this many working pixels.
LONGEST_SIDE = 16


def _equal_area(points: np.ndarray) -> np.ndarray:
    """Longitude and latitude to metres on a cylindrical projection that keeps the ellipsoid's areas."""
    sine, e = np.sin(np.radians(points[:, 1])), _ECCENTRICITY
    q = (1 - e * e) * (sine / (1 - (e * sine) ** 2) + np.arctanh(e * sine) / e)
    return _RADIUS * np.column_stack([np.radians(points[:, 0]), q / 2])


def locate(regions: list[Row], labels: np.ndarray, image: Row) -> None:
    """Fill in `outline`, `lon`, `lat` and `area_m2`, for as much of each region as lies on the Earth."""
    crs, matrix = CRS.from_user_input(image["crs"]), np.reshape(image["transform"], (2, 3))
    pixel = np.array([image["width"], image["height"]]) / labels.shape[::-1]

    def to_map(points: np.ndarray) -> np.ndarray:
        return (points * pixel) @ matrix[:, :2].T + matrix[:, 2]

    # In a coarse map of the world, a side must also stay well under half the way round.
    longest = min(LONGEST_SIDE, max(labels.shape) / 8)

    def traced(some: list[Row], counted: np.ndarray) -> Shapes:
        corners = corners_of(counted, [region["label"] for region in some])
        return trace(corners, np.arange(len(some)), np.arange(len(some) + 1))

    def place(some: list[Row], pixels: Shapes, centres: np.ndarray) -> None:
        fine = with_short_sides(pixels, np.full(len(some), longest, float))
        outlines = to_globe(multipolygons(fine._replace(points=to_map(fine.points))), crs)
        for region, outline, centre in zip(some, outlines, centres, strict=True):
            if outline:
                with suppress(OffTheEarthError):
                    [[lon, lat]] = to_degrees(to_map(centre[None]), crs).tolist()
                    area = shapely.transform(outline, _equal_area).area
                    region |= {"outline": outline.wkb, "lon": round(lon, 9), "lat": round(lat, 9), "area_m2": area}

    centroids = np.reshape([(region["cx"], region["cy"]) for region in regions], (-1, 2))
    place(regions, traced(regions, labels), centroids * labels.shape[::-1])
    if astray := [region for region in regions if not region.get("outline")]:
        corners = np.mgrid[: labels.shape[1] + 1, : labels.shape[0] + 1].T
        on = is_on_earth(to_map(corners.reshape(-1, 2)), crs).reshape(corners.shape[:2])
        clipped = np.where(on[:-1, :-1] & on[:-1, 1:] & on[1:, :-1] & on[1:, 1:], labels, -1)
        if left := [region for region in astray if region["label"] in clipped]:
            parts = traced(left, clipped)
            place(left, parts, shapely.get_coordinates(shapely.centroid(multipolygons(parts))))


def multipolygons(shapes: Shapes) -> np.ndarray:
    return shapely.from_ragged_array(shapely.GeometryType.MULTIPOLYGON, shapes.points, shapes[1:])
