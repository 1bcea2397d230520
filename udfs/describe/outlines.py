"""Where a tile's regions lie on the Earth: outlines, centroids and areas, in WGS 84."""

from contextlib import suppress
from functools import lru_cache

import numpy as np
import shapely
from rasterio.crs import CRS

from ..records import Records
from ..values import Row
from .chart import Chart
from .globe import OffTheEarthError, equal_area, is_on_earth, to_degrees, to_globe
from .tracing import Shapes, corners_of, trace, with_short_sides

# A straight side bends when it is reprojected, so none stays longer than this many working pixels.
LONGEST_SIDE = 16

_crs = lru_cache(16)(CRS.from_user_input)


def locate(labels: np.ndarray, centroids: np.ndarray, image: Row) -> Records:
    """`outline`, `lon`, `lat` and `area_m2`, for as much of each region as lies on the Earth. Centroids are in fractions."""
    crs, matrix = _crs(image["crs"]), np.reshape(image["transform"], (2, 3))
    pixel, size = np.array([image["width"], image["height"]]) / labels.shape[::-1], np.array(labels.shape[::-1])

    def to_map(points: np.ndarray) -> np.ndarray:
        return (points * pixel) @ matrix[:, :2].T + matrix[:, 2]

    # In a coarse map of the world, a side must also stay well under half the way round.
    longest = min(LONGEST_SIDE, max(labels.shape) / 8)

    def traced(some: np.ndarray, counted: np.ndarray) -> Shapes:
        whole = trace(corners_of(counted, some), np.arange(len(some)), np.arange(len(some) + 1))
        return with_short_sides(whole, np.full(len(some), longest, float))

    everything = np.arange(len(centroids))
    outlines, areas, places = np.full(len(centroids), None), np.full(len(centroids), np.nan), centroids * np.nan

    def place(some: np.ndarray, pixels: Shapes, centres: np.ndarray) -> None:
        shapes = to_globe(multipolygons(pixels._replace(points=to_map(pixels.points))), crs)
        for label, shape, centre in zip(some, shapes, centres, strict=True):
            if shape:
                with suppress(OffTheEarthError):
                    places[label] = to_degrees(to_map(centre[None]), crs)
                    outlines[label], areas[label] = shape.wkb, shapely.transform(shape, equal_area).area

    if chart := Chart.fitted(lambda points: to_degrees(to_map(points), crs), size):
        (outlines, areas), places = chart.outlines(traced(everything, labels)), chart.degrees(centroids * size)
    else:
        place(everything, traced(everything, labels), centroids * size)
    if (astray := np.flatnonzero(np.isnan(areas))).size:
        corners = np.mgrid[: labels.shape[1] + 1, : labels.shape[0] + 1].T
        on = is_on_earth(to_map(corners.reshape(-1, 2)), crs).reshape(corners.shape[:2])
        clipped = np.where(on[:-1, :-1] & on[:-1, 1:] & on[1:, :-1] & on[1:, 1:], labels, -1)
        if (left := np.intersect1d(astray, clipped)).size:
            parts = traced(left, clipped)
            place(left, parts, shapely.get_coordinates(shapely.centroid(multipolygons(parts))))
    return {"lon": places[:, 0].round(9), "lat": places[:, 1].round(9), "area_m2": areas, "outline": outlines}


def pixel_areas(to_map: np.ndarray, crs: str, width: int, height: int) -> np.ndarray:
    """In square metres, of those that lie on the Earth among nine pixels at a window's corners, sides and middle."""
    corners = np.array([(x, y) for x in (0, width // 2, width - 1) for y in (0, height // 2, height - 1)])
    points = (corners[:, None] + [(0, 0), (1, 0), (1, 1), (0, 1)]) @ to_map[:, :2].T + to_map[:, 2]
    points = points[is_on_earth(points.reshape(-1, 2), _crs(crs)).reshape(-1, 4).all(axis=1)]
    if not len(points):
        return np.empty(0)
    degrees = to_degrees(points.reshape(-1, 2), _crs(crs)).reshape(-1, 4, 2)
    degrees[..., 0] = np.unwrap(degrees[..., 0], period=360)
    areas = shapely.area(shapely.polygons(equal_area(degrees.reshape(-1, 2)).reshape(-1, 4, 2)))
    return areas[areas > 0]


def multipolygons(shapes: Shapes) -> np.ndarray:
    return shapely.from_ragged_array(shapely.GeometryType.MULTIPOLYGON, shapes.points, shapes[1:])
