"""Where a tile's regions lie on the Earth: outlines, centroids and areas, in WGS 84."""

from collections import defaultdict
from contextlib import suppress
from typing import Any

import numpy as np
import shapely
from rasterio import features
from rasterio.crs import CRS
from shapely.geometry import shape

from ..values import Row
from .globe import OffTheEarthError, is_on_earth, to_degrees, to_globe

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

    def place(region: Row, pixels: shapely.MultiPolygon, centre: np.ndarray) -> None:
        outline = to_globe(shapely.transform(shapely.segmentize(pixels, longest), to_map), crs)
        [[lon, lat]] = to_degrees(to_map(centre), crs).tolist()
        if not outline.is_empty:
            area = shapely.transform(outline, _equal_area).area
            region |= {"outline": outline.wkb, "lon": round(lon, 9), "lat": round(lat, 9), "area_m2": area}

    whole, clipped = shapes_by_label(labels, labels >= 0), None
    for region in regions:
        try:
            place(region, whole[region["label"]], np.array([[region["cx"], region["cy"]]]) * labels.shape[::-1])
        except OffTheEarthError:
            if clipped is None:
                corners = np.mgrid[: labels.shape[1] + 1, : labels.shape[0] + 1].T
                on = is_on_earth(to_map(corners.reshape(-1, 2)), crs).reshape(corners.shape[:2])
                clipped = shapes_by_label(labels, (labels >= 0) & on[:-1, :-1] & on[:-1, 1:] & on[1:, :-1] & on[1:, 1:])
            if part := clipped.get(region["label"]):
                with suppress(OffTheEarthError):
                    place(region, part, shapely.get_coordinates(part.centroid))


def shapes_by_label(labels: np.ndarray, counted: np.ndarray) -> dict[int, shapely.MultiPolygon]:
    """By label, in working pixels."""
    pieces: dict[int, list[Any]] = defaultdict(list)
    for polygon, label in features.shapes(labels, counted):
        pieces[int(label)].append(shape(polygon))
    return {label: shapely.MultiPolygon(polygons) for label, polygons in pieces.items()}
