"""Telling a map's shapes from other annotations. This needs no geo extra."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

PARQUET_SUFFIXES = (".parquet", ".geoparquet")
VECTOR_SUFFIXES = (
    *(".shp", ".shz", ".gpkg", ".gdb", ".sqlite", ".fgb", ".geojson", ".geojsonl", ".geojsons", ".topojson"),
    *(".kml", ".kmz", ".gml", ".gpx", ".tab", ".mif", ".dxf", ".dgn", ".gmt", ".jml", ".vrt", ".csv"),
)
_KINDS = "(?:Multi)?(?:Point|LineString|Polygon)|GeometryCollection"
_ONLY_IN_WKT = "TIN|Triangle|PolyhedralSurface|CircularString|(?:Compound|Multi)Curve|CurvePolygon|MultiSurface"
_WKT = re.compile(
    rf"\s*(?:SRID\s*=\s*\d+\s*;\s*)?(?:{_KINDS}|{_ONLY_IN_WKT})\s*(?:Z|M|ZM)?\s*(?:\(.*\)|EMPTY)\s*",
    re.IGNORECASE | re.DOTALL,
)
_JSON_OF_SHAPES = re.compile(
    rf'"type"\s*:\s*"(?:Feature|FeatureCollection|Topology)"|"esriGeometry|^\W*"type"\s*:\s*"(?:{_KINDS})"'
    # With sorted keys, "type" comes after all the coordinates.
    r'|"features"\s*:\s*\[\s*\{\s*"(?:geometry|bbox)"|^\W*"coordinates"\s*:\s*\['
)
_HEAD_BYTES = 4096


def is_wkt(given: Any) -> bool:
    return isinstance(given, str) and bool(_WKT.fullmatch(given))


def is_geojson_text(given: Any) -> bool:
    return isinstance(given, str) and given.lstrip().startswith("{") and given.rstrip().endswith("}")


def is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike) and not is_wkt(given) and not is_geojson_text(given)


def is_of_map(given: Any) -> bool:
    """Whether it is a vector file, or geometries."""
    if is_path(given):
        return _is_vector_file(Path(given).expanduser())
    if isinstance(given, Mapping):
        return isinstance(given.get("type"), str) and not {
            "coordinates",
            "geometry",
            "geometries",
            "features",
        }.isdisjoint(given)
    if isinstance(given, list | tuple) or getattr(given, "ndim", None) == 1:
        first = next((each for each in given if each is not None), None)
        return not is_path(first) and is_of_map(first)
    return isinstance(given, str | bytes) or hasattr(given, "__geo_interface__")


def _is_vector_file(path: Path) -> bool:
    suffix = path.suffix.lower()
    if suffix == ".json" and path.is_file():  # As COCO's files end too.
        with path.open("rb") as file:
            return bool(_JSON_OF_SHAPES.search(file.read(_HEAD_BYTES).decode(errors="ignore")))
    return suffix == ".gdb" or (suffix in (*VECTOR_SUFFIXES, *PARQUET_SUFFIXES, ".zip") and not path.is_dir())
