"""A query's rows as GeoJSON, GeoParquet and GeoPackage, one feature a row. All are in longitude and latitude, as outlines are."""

import json
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from ..errors import ArgumentError, RegionSQLError
from ..storage.statements import identifier, literal
from .chosen import region_ids
from .parquet import read_parquet, write_parquet
from .tabular import json_objects, streamed

# Descriptors mean nothing to a GIS, and the outline becomes the geometry.
_LEFT_OUT = (
    "adcs",
    "texture",
    "graph",
    "meaning",
    "scene_meaning",
    "scene_adcs",
    "tile_frame",
    "stretch",
    "outline",
    "geometry",
)
_GEOMETRY = {"encoding": "WKB", "geometry_types": ["MultiPolygon"], "orientation": "counterclockwise"}
_GEOPACKAGE_TYPES = {
    **dict.fromkeys(("tinyint", "smallint", "integer", "bigint", "utinyint", "usmallint", "uinteger"), "BIGINT"),
    **dict.fromkeys(("float", "double", "decimal"), "DOUBLE"),
    **{kind: kind for kind in ("boolean", "date", "timestamp", "blob")},
}
_METADATA = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": _GEOMETRY}}


def need_geo() -> None:
    if not all(map(find_spec, ("shapely", "rasterio", "pyogrio"))):
        raise RegionSQLError("shapes need the geo extra: install regionsql[geo]")


def _with_outlines(
    connection: DuckDBPyConnection, rows: Iterable[tuple[Any, ...]]
) -> Iterator[list[tuple[Any, bytes | None]]]:
    """Batches of (value, geometry) for rows of (value, region ids).

    A row with no georeferenced region has no geometry, and it is an error if no row has one.
    """
    need_geo()
    from ..ground.outlines import joined

    rows, any_row, located = iter(rows), False, False
    while batch := list(islice(rows, 2048)):
        outlines = joined(connection, [ids for _, ids in batch])
        any_row, located = True, located or any(outlines)
        yield [(value, outline) for (value, _), outline in zip(batch, outlines, strict=True)]
    if any_row and not located:
        raise ArgumentError("none of these regions has an outline: only georeferenced rasters give them one")


def _properties(rows: DuckDBPyRelation) -> dict[int, str]:
    return {place: name for place, name in enumerate(rows.columns) if name.lower() not in _LEFT_OUT}


def write_geojson(connection: DuckDBPyConnection, rows: DuckDBPyRelation, path: Path) -> None:
    need_geo()
    import shapely

    with path.open("w", encoding="utf-8") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        comma = ""
        for batch in _with_outlines(connection, json_objects(rows, list(_properties(rows)), region_ids(rows))):
            for properties, outline in batch:
                geometry = shapely.to_geojson(shapely.from_wkb(outline)) or "null"
                file.write(f'{comma}\n{{"type": "Feature", "properties": {properties}, "geometry": {geometry}}}')
                comma = ","
        file.write("\n]}\n")


def write_geoparquet(connection: DuckDBPyConnection, rows: DuckDBPyRelation, path: Path) -> None:
    """The properties and the shapes are written apart and then joined, so that no value passes through Python."""
    properties, shapes = path.with_name("properties"), path.with_name("shapes")
    ids = region_ids(rows)
    write_parquet(rows.project(", ".join(map(identifier, _properties(rows).values()))), properties)
    schema = pa.schema([("geometry", pa.binary())])
    with connection.cursor() as reader, pq.ParquetWriter(shapes, schema) as writer:
        for batch in _with_outlines(
            connection, streamed(reader.sql(f"SELECT NULL, {ids} FROM {read_parquet(properties)}"))
        ):
            writer.write_table(pa.table([[outline for _, outline in batch]], schema=schema))
    connection.execute(
        f"""COPY (FROM {read_parquet(properties)} POSITIONAL JOIN {read_parquet(shapes)}) TO {literal(str(path))} (
            FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE 16384,
            GEOPARQUET_VERSION 'NONE', KV_METADATA {{geo: {literal(json.dumps(_METADATA))}}})"""
    )


def write_geopackage(connection: DuckDBPyConnection, rows: DuckDBPyRelation, path: Path) -> None:
    """It has only plain types, so lists and the like become text. GDAL would take a column `fid` for its own."""
    need_geo()
    from pyogrio import write_arrow

    write_geoparquet(connection, rows, both := path.with_name("both"))
    stored = connection.sql(f"FROM {read_parquet(both)}")
    columns = [
        f"{identifier(name)}::{_GEOPACKAGE_TYPES.get(kind.id, 'VARCHAR')} AS {identifier(name)}"
        for name, kind in zip(stored.columns[:-1], stored.types, strict=False)
    ]
    table = (
        stored.project(", ".join(columns))
        .to_arrow_table()
        .append_column("geometry", pq.read_table(both, columns=["geometry"])[0])
    )
    options = {"geometry_name": "geometry", "geometry_type": "MultiPolygon", "crs": "EPSG:4326", "driver": "GPKG"}
    write_arrow(
        table,
        draft := path.with_name("draft.gpkg"),
        layer="regions",
        layer_options={"FID": "feature_number", "GEOMETRY_NAME": "geometry"},
        **options,
    )
    draft.replace(path)
