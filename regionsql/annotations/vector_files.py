"""One layer of a vector file: through GDAL, or through Arrow for GeoParquet, which pyogrio's GDAL lacks."""

import json
import logging
import os
import warnings
import zipfile
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from ..errors import ArgumentError, one_line
from ..udfs.names import path_to_text
from .map_sources import PARQUET_SUFFIXES, VECTOR_SUFFIXES
from .offline import offline
from .well_known import from_wkb

# The columns that may hold a table's shapes.
_WKT_COLUMNS = ("wkt", "geometry", "geom", "the_geom")
_DEGREE_COLUMNS = [(x, y) for x in ("lon", "long", "longitude", "lng") for y in ("lat", "latitude")]
_PLANE_COLUMNS = [("x", "y"), ("easting", "northing")]
_SHAPEFILE_PARTS = {".shx": "its index", ".dbf": "its columns"}


class Content(NamedTuple):
    """A geometry, or None, and a row of `columns` for each feature. `crs` is as the source names it, if it does."""

    geometries: np.ndarray
    columns: dict[str, Any]
    crs: Any = None
    # As in GeoJSON, which is in longitude and latitude unless it says otherwise.
    assumes_degrees: bool = True


def read_vector_file(path: Path, layer: str | None, is_projected: bool) -> Content:
    """`is_projected` says that the user has named such a system, which tells between a table's two pairs of coordinates."""
    name = path_to_text(path)
    # Path's own test raises if text that is nearly WKT is too long for a name.
    if not os.path.exists(path):  # noqa: PTH110
        raise ArgumentError(f"{name:.300} is not there. Shapes are a vector file, or geometries, WKT or GeoJSON")
    try:
        if path.suffix.lower() in PARQUET_SUFFIXES:
            return _read_geoparquet(path, name)
        with offline(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Measured|HTTP|Several features with id")
            return _read_layer(*_chosen_layer(_datasets(path, name), layer, name), name, is_projected)
    except (DataSourceError, DataLayerError, zipfile.BadZipFile, pa.ArrowException, OSError, ValueError) as error:
        if isinstance(error, ArgumentError):
            raise
        cause = one_line(error).partition("; It might help")[0]
        cause = "it leads to the network, and only local files are read" if "offline://" in cause else cause
        raise ArgumentError(f"{name} cannot be read as shapes: {cause}") from None


def _datasets(path: Path, name: str) -> list[str]:
    """What GDAL is to open. It would not look into the folders of an archive."""
    if path.suffix.lower() != ".zip":
        if path.suffix.lower() == ".shp":
            _check_parts(path.name, [each.name for each in path.parent.iterdir()], name)
        # pyogrio would take what comes before a "!" for an archive.
        return [f"/vsicached?file={quote(str(path))}" if "!" in str(path) else str(path)]
    with zipfile.ZipFile(path) as archive:
        members = [each for each in archive.namelist() if not each.startswith("__MACOSX/")]
    places = {place for each in map(PurePosixPath, members) for place in (each, each.parent)}
    found = sorted(str(each) for each in places if each.suffix.lower() in (*VECTOR_SUFFIXES, ".json"))
    # Tables and notes often lie beside the shapes.
    found = [each for each in found if not each.lower().endswith((".csv", ".json"))] or found
    for each in found:
        if each.lower().endswith(".shp"):
            _check_parts(each, members, f"{each} in {name}")
    return [f"/vsizip/{{{path}}}/{each}" for each in found]


def _check_parts(shapefile: str, beside: Collection[str], name: str) -> None:
    present = {each.lower() for each in beside}
    for suffix, content in _SHAPEFILE_PARTS.items():
        if (part := shapefile[: -len(suffix)] + suffix).lower() not in present:
            raise ArgumentError(
                f"{name} lacks {part}, which holds {content}: a shapefile is several files, so copy them all"
            )


def _chosen_layer(datasets: list[str], wanted: str | None, name: str) -> tuple[str, str]:
    listed = [
        (dataset, str(layer))
        for dataset in datasets
        for layer, kind in pyogrio.list_layers(dataset)
        if kind or _is_csv(dataset)
    ]
    if wanted is None and len(listed) > 1:  # GPX lists five, whichever it fills.
        listed = [each for each in listed if _has_features(*each)]
    layers = {layer: (dataset, layer) for dataset, layer in listed}
    if len(layers) < len(listed):
        layers = {f"{dataset.partition('}/')[2]}:{layer}": (dataset, layer) for dataset, layer in listed}
    if not layers:
        advice = ". A VRT's sources must be vector files on this machine" * name.lower().endswith(".vrt")
        raise ArgumentError(f"{name} holds no shapes{advice}")
    if wanted is None and len(layers) == 1:
        return listed[0]
    if wanted not in layers:
        lack = "has several layers" if wanted is None else f"has no layer {wanted!r:.60}"
        raise ArgumentError(
            f"{name} {lack}: choose one of {', '.join(map(repr, layers))} with --shapes-layer (in Python, shapes_layer=)"
        )
    return layers[wanted]


def _has_features(dataset: str, layer: str) -> bool:
    return bool(len(pyogrio.raw.read(dataset, layer=layer, columns=[], max_features=1, return_fids=True)[1]))


def _csv_options(dataset: str, name: str, is_projected: bool) -> dict[str, str]:
    """Given every name, GDAL would pair an x with a latitude. It would also blank the late values that do not fit the early ones."""
    own = {each.lower() for each in pyogrio.read_info(dataset)["fields"]}
    options = {"AUTODETECT_TYPE": "YES", "AUTODETECT_SIZE_LIMIT": "0"}
    if column := next(filter(own.__contains__, _WKT_COLUMNS), None):
        return options | {"GEOM_POSSIBLE_NAMES": column}
    for x, y in _PLANE_COLUMNS + _DEGREE_COLUMNS if is_projected else _DEGREE_COLUMNS + _PLANE_COLUMNS:
        if {x, y} <= own:
            return options | {"X_POSSIBLE_NAMES": x, "Y_POSSIBLE_NAMES": y}
    raise ArgumentError(f"{name} holds no shapes: a table needs the columns lon and lat, x and y, or WKT")


def _read_layer(dataset: str, layer: str, name: str, is_projected: bool) -> Content:
    options = {"layer": layer}
    try:
        if _is_csv(dataset):
            options |= _csv_options(dataset, name, is_projected)
        facts, table = pyogrio.read_arrow(dataset, **options)
        table.validate(full=True)
    except (UnicodeDecodeError, pa.ArrowInvalid):
        if not dataset.lower().endswith((".shp", ".shz")):
            raise ArgumentError(f"{name} is not UTF-8: save it so") from None
        logging.getLogger("regionsql").warning(
            f"The text of {name} is not UTF-8, so it is read as Windows-1252. A .cpg file beside it can name another encoding."
        )
        facts, table = pyogrio.read_arrow(dataset, **(options := options | {"encoding": "cp1252"}))
    # Arrow is given curves as they are, and this reader makes lines of them.
    wkb = pyogrio.raw.read(dataset, columns=[], force_2d=True, **options)[2]
    columns = {each.name: table[place] for place, each in enumerate(table.schema) if not _is_geometry(each)}
    is_default = "json" in PurePosixPath(dataset).suffix.lower() and facts["crs"] in ("EPSG:4326", "EPSG:4979")
    is_undefined = '["Undefined ' in (facts["crs"] or "")[:30]  # GeoPackage's way to say that it has none.
    crs = None if is_default or is_undefined else facts["crs"]
    names_degrees = (options.get("X_POSSIBLE_NAMES"), options.get("Y_POSSIBLE_NAMES")) in _DEGREE_COLUMNS
    return Content(from_wkb(wkb), columns, crs, is_default or names_degrees)


def _is_geometry(field: pa.Field) -> bool:
    extension = getattr(field.type, "extension_name", "").encode() or (field.metadata or {}).get(
        b"ARROW:extension:name", b""
    )
    return extension.endswith(b".wkb")


def _is_csv(dataset: str) -> bool:
    """Its shapes show only once GDAL is told which columns may hold them."""
    return dataset.lower().endswith(".csv")


def _read_geoparquet(path: Path, name: str) -> Content:
    with path.open("rb") as file:
        parquet = pq.ParquetFile(file)
        try:
            geo = json.loads(parquet.metadata.metadata[b"geo"])
            facts = geo["columns"][column := geo["primary_column"]]
        except (KeyError, TypeError):
            raise ArgumentError(f"{name} is plain Parquet, with no shapes that GeoParquet's metadata names") from None
        if str(facts.get("encoding")).upper() != "WKB":
            raise ArgumentError(f"{name} has its shapes as {facts.get('encoding')}: save it with the encoding WKB")
        table = parquet.read()
    crs = facts.get("crs", "OGC:CRS84")
    return Content(
        from_wkb(table[column].to_numpy()),
        {each: table[each] for each in table.column_names if each != column},
        json.dumps(crs) if isinstance(crs, dict) else crs,
        assumes_degrees=False,
    )
