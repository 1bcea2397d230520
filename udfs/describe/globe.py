"""Polygons from a map to longitude and latitude: within ±180°, cut there, and closed over a pole."""

import math
from functools import lru_cache

import numpy as np
import shapely
from rasterio import warp
from rasterio.crs import CRS

_WGS84 = CRS.from_epsg(4326)
# Near a pole a short side spans many degrees. It is halved until it spans no more than this.
_WIDEST_STEP = 0.5
_HALVINGS = 24
_RADIUS, _ECCENTRICITY = 6_378_137.0, 0.0818191908426


class OffTheEarthError(Exception):
    """A point of the map has no longitude and latitude, as beside the disc in a weather satellite's view."""


def to_degrees(points: np.ndarray, crs: CRS) -> np.ndarray:
    """(n, 2) map coordinates to longitude and latitude."""
    lon, lat = _transformed(points, crs)
    if not _exists(lon, lat).all():
        raise OffTheEarthError
    return np.column_stack([np.where(abs(lon) > 180, _wrapped(lon), lon), lat.clip(-90, 90)])


def equal_area(points: np.ndarray) -> np.ndarray:
    """Longitude and latitude to metres on a cylindrical projection that keeps the ellipsoid's areas."""
    sine, e = np.sin(np.radians(points[:, 1])), _ECCENTRICITY
    q = (1 - e * e) * (sine / (1 - (e * sine) ** 2) + np.arctanh(e * sine) / e)
    return _RADIUS * np.column_stack([np.radians(points[:, 0]), q / 2])


def is_on_earth(points: np.ndarray, crs: CRS) -> np.ndarray:
    """Which of (n, 2) map coordinates have a longitude and a latitude."""
    try:
        return _exists(*_transformed(points, crs))
    except OffTheEarthError:
        # GDAL fails a whole call for its first few such points, and gives infinity for later ones.
        if len(points) == 1:
            return np.array([False])
        return np.concatenate([is_on_earth(half, crs) for half in np.array_split(points, 2)])


def _transformed(points: np.ndarray, crs: CRS) -> np.ndarray:
    if crs.is_geographic and crs.units_factor[0] == "degree":
        # A global grid with its cells centred on the poles reaches half a cell past them.
        points = np.column_stack([points[:, 0], np.where(abs(points[:, 1]) < 93, points[:, 1].clip(-90, 90), np.nan)])
    try:
        degrees = np.array(warp.transform(crs, _WGS84, *points.T.tolist()))  # It reads lists faster than arrays.
        if _wraps_beyond_its_edge(crs.to_wkt()) and (found := np.isfinite(degrees).all(axis=0)).any():
            back, _ = warp.transform(_WGS84, crs, *degrees[:, found])
            degrees[:, np.flatnonzero(found)[~np.isclose(back, points[found, 0], rtol=1e-3, atol=1)]] = np.nan
        return degrees
    except Exception as error:  # GDAL's errors have no public base class.
        raise OffTheEarthError from error


@lru_cache(maxsize=16)
def _wraps_beyond_its_edge(wkt: str) -> bool:
    """In these maps of the world, such as MODIS's, PROJ gives the empty corners places on the far side."""
    return CRS.from_wkt(wkt).to_dict().get("proj", "").startswith(("sinu", "eck", "eqearth", "natearth", "wag", "kav"))


def _exists(lon: np.ndarray, lat: np.ndarray) -> np.ndarray:
    return np.isfinite(lon) & (abs(lat) < 90.001)


def to_globe(on_map: np.ndarray, crs: CRS) -> np.ndarray:
    """MultiPolygons as valid ones in WGS 84. None for one that is not wholly on the Earth."""
    try:
        outlines = shapely.transform(on_map, lambda points: to_degrees(points, crs))
        west, _, east, _ = shapely.bounds(outlines).T
        for place in np.flatnonzero((east - west > _WIDEST_STEP) | ~shapely.is_valid(outlines)):
            outlines[place] = _ring_by_ring(on_map[place], crs)
    except OffTheEarthError:
        return np.concatenate([to_globe(each, crs) for each in on_map[:, None]] if len(on_map) > 1 else [[None]])
    return shapely.orient_polygons(outlines)


def _ring_by_ring(on_map: shapely.MultiPolygon, crs: CRS) -> shapely.MultiPolygon:
    """For a shape that may cross ±180° or hold a pole."""
    parts = []
    for polygon in shapely.get_parts(on_map):
        inside, *holes = (_enclosed(ring, crs) for ring in shapely.get_rings(polygon))
        parts.append(inside.difference(shapely.union_all(holes)) if holes else inside)
    return shapely.MultiPolygon(_polygons(shapely.union_all(parts)))


def _polygons(geometry: shapely.Geometry) -> list[shapely.Polygon]:
    parts = shapely.get_parts(shapely.get_parts(geometry))
    return [part for part in parts if part.geom_type == "Polygon" and not part.is_empty]


def _wrapped(degrees: np.ndarray) -> np.ndarray:
    return (degrees + 180) % 360 - 180


def _enclosed(ring: shapely.LinearRing, crs: CRS) -> shapely.Geometry:
    lon, lat = _followed(shapely.get_coordinates(ring), crs).T
    lon = np.unwrap(lon, period=360)
    if abs(lon[-1] - lon[0]) > 180:  # The ring goes round a pole.
        middle = to_degrees(shapely.get_coordinates(shapely.Polygon(ring).centroid), crs)
        pole = math.copysign(90, middle[0, 1])
        # From the point nearest the pole, the way there crosses no other part of the ring.
        start, lap = np.argmax(lat * pole), lon[-1] - lon[0]
        lon, lat = np.append(lon[start:-1], lon[: start + 1] + lap), np.append(lat[start:-1], lat[: start + 1])
        lon, lat = np.append(lon, lon[[-1, 0]]), np.append(lat, [pole, pole])
    whole = _valid(shapely.Polygon(np.column_stack([lon, lat])))
    pieces = []
    for laps in range(math.floor((lon.min() + 180) / 360), math.ceil((lon.max() + 180) / 360)):
        piece = whole.intersection(shapely.box(360 * laps - 180, -90, 360 * laps + 180, 90))
        # Rounding makes the two sides of a seam meet.
        pieces += _polygons(
            _valid(shapely.transform(piece, lambda points, by=360 * laps: (points - [by, 0]).round(10)))
        )
    return shapely.union_all(pieces)


def _valid(geometry: shapely.Geometry) -> shapely.Geometry:
    return shapely.make_valid(geometry, method="structure", keep_collapsed=False)


def _followed(points: np.ndarray, crs: CRS) -> np.ndarray:
    """A ring in degrees, with points added wherever its longitude changes fast."""
    degrees = to_degrees(points, crs)
    for _ in range(_HALVINGS):
        wide = np.flatnonzero(abs(_wrapped(np.diff(degrees[:, 0]))) > _WIDEST_STEP)
        if not wide.size:
            break
        middles = (points[wide] + points[wide + 1]) / 2
        points = np.insert(points, wide + 1, middles, axis=0)
        degrees = np.insert(degrees, wide + 1, to_degrees(middles, crs), axis=0)
    return degrees
