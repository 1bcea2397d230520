"""A map's shapes, from a file or from memory: valid, flat geometries, with their columns and their coordinate system."""

import json
import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import shapely
from rasterio.crs import CRS
from shapely.errors import ShapelyError
from shapely.geometry import shape

from ..errors import ArgumentError, one_line
from ..udfs.names import path_to_text
from .crs import WGS84, checked_crs, is_in_degrees, mended
from .map_sources import is_geojson_text, is_path
from .vector_files import Content, read_vector_file
from .well_known import as_polygons, from_wkt

_NAME_IT = "name it with --shapes-crs (in Python, crs=)"
# In degrees. A shape that stays so near the antimeridian, and is no taller, is taken to cross it and not to span the world.
_BESIDE_ANTIMERIDIAN = 10


class Features(NamedTuple):
    """A feature's number is its place in `geometries`, which has None for one with no shape. `title` is for messages."""

    geometries: np.ndarray
    columns: dict[str, pa.Array | pa.ChunkedArray]
    crs: CRS
    title: str


def read_features(given: Any, crs: Any = None, layer: str | None = None) -> Features:
    """`crs` is for shapes that name none, and `layer` for a file that has several."""
    named = None if crs is None else checked_crs(crs)
    if is_path(given):
        path = Path(given).expanduser().absolute()
        title, content = path_to_text(path), read_vector_file(path, layer, bool(named and named.is_projected))
    elif layer is not None:
        raise ArgumentError("shapes_layer chooses a layer of a file, and these shapes are in none")
    else:
        title, content = "the input", _from_memory(given)
    geometries = shapely.force_2d(content.geometries)
    points, owners = shapely.get_coordinates(geometries, return_index=True)
    geometries[owners[~np.isfinite(points).all(axis=1)]] = None
    geometries[shapely.is_empty(geometries)] = None
    if shapely.is_missing(geometries).all():
        raise ArgumentError(f"{title} holds no shapes")
    system = _system(content, named, title)
    if is_in_degrees(system):
        _check_degrees(geometries, title)
        geometries = _over_antimeridian(geometries)
    return Features(mended(geometries), content.columns, system, title)


def _system(content: Content, given: CRS | None, title: str) -> CRS:
    if content.crs is None:
        if given is None and not content.assumes_degrees:
            kept_in = ", which a shapefile keeps in its .prj" * title.lower().endswith((".shp", ".shz", ".zip"))
            raise ArgumentError(f"{title} has no coordinate system{kept_in}: {_NAME_IT}")
        return given or WGS84
    own = checked_crs(content.crs)
    if given and given != own:
        logging.getLogger("regionsql").warning(f"{title} names its own coordinate system, which is used: {own!s:.60}")
    return own


def _check_degrees(geometries: np.ndarray, title: str) -> None:
    points = shapely.get_coordinates(geometries)
    if len(beyond := points[(np.abs(points) > (360.001, 90.001)).any(axis=1)]):
        raise ArgumentError(
            f"{title} has the point ({beyond[0, 0]:.10g}, {beyond[0, 1]:.10g}), which is no longitude and latitude, "
            f"in that order. If it is in another coordinate system, {_NAME_IT}"
        )


def _over_antimeridian(geometries: np.ndarray) -> np.ndarray:
    """One that steps from 179° to −179° goes on to 181°."""
    west, south, east, north = shapely.bounds(geometries).T
    for place in np.flatnonzero((east - west > 180) & (north - south < 2 * _BESIDE_ANTIMERIDIAN)):
        points = shapely.get_coordinates(geometries[place])
        points[:, 0] %= 360
        if 0 < np.abs(points[:, 0] - 180).max() < _BESIDE_ANTIMERIDIAN:
            geometries[place] = shapely.set_coordinates(geometries[place], points)
    return geometries


def _from_memory(given: Any) -> Content:
    try:
        whole = json.loads(given) if is_geojson_text(given) else given
        found = list(_features(whole))
    except NotImplementedError:
        raise ArgumentError(
            "curves are read only from a vector file: save them in one, or make lines of them"
        ) from None
    except (ShapelyError, ValueError, TypeError, KeyError, IndexError, AttributeError) as error:
        raise ArgumentError(
            f"shapes are a vector file, or geometries, WKT or GeoJSON, and {given!r:.60} is none: {one_line(error)}"
        ) from None
    names = dict.fromkeys(name for _, properties in found for name in properties)
    columns = {str(name): _column([properties.get(name) for _, properties in found]) for name in names}
    geometries = np.fromiter((each for each, _ in found), object)
    return Content(geometries, columns, _named_crs(whole) or _crs_by_srid(geometries))


def _crs_by_srid(geometries: np.ndarray) -> str | None:
    """That of EWKT or EWKB."""
    codes = [f"EPSG:{each}" for each in np.unique(shapely.get_srid(geometries)) if each > 0]
    if len(codes) > 1:
        raise ArgumentError(f"the shapes are in several coordinate systems, {' and '.join(codes[:2])}: give each apart")
    return codes[0] if codes else None


def _named_crs(given: Any) -> Any:
    """That of a GeoDataFrame, or the member that GeoJSON had before 2016."""
    crs = given.get("crs") if isinstance(given, Mapping) else getattr(given, "crs", None)
    return crs["properties"].get("name", crs) if isinstance(crs, Mapping) and "properties" in crs else crs


def _features(given: Any) -> Iterable[tuple[shapely.Geometry | None, Mapping[Any, Any]]]:
    if given is None or isinstance(given, shapely.Geometry):
        return [(given, {})]
    if isinstance(given, str):
        return [(from_wkt(given), {})]
    if isinstance(given, bytes):
        return [(shapely.from_wkb(as_polygons(given), on_invalid="raise"), {})]
    given = getattr(given, "__geo_interface__", given)
    if not isinstance(given, Mapping):
        return [feature for each in given for feature in _features(each)]
    if given["type"] == "FeatureCollection":
        return _features(given["features"])
    if given["type"] == "Feature":
        return [(shape(given["geometry"]) if given.get("geometry") else None, given.get("properties") or {})]
    return [(shape(given), {})]


def _column(values: list[Any]) -> pa.Array:
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # Values of several types.
        return pa.array([None if each is None else str(each) for each in values], pa.string())
