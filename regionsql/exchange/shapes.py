"""A query's rows as GeoJSON and GeoParquet, one feature a row. Both are in longitude and latitude, as outlines are."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from ..errors import ArgumentError, RegionSQLError
from ..storage.statements import identifier, literal
from .chosen import look_up, region_ids
from .parquet import read_parquet, write_parquet
from .tabular import json_objects, streamed

# Descriptors mean nothing to a GIS, and the outline becomes the geometry.
_LEFT_OUT = ("adcs", "texture", "graph", "stretch", "outline", "geometry")
_GEOMETRY = {"encoding": "WKB", "geometry_types": ["MultiPolygon"], "orientation": "counterclockwise"}
_METADATA = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": _GEOMETRY}}


def _shapely() -> ModuleType:
    try:
        import shapely
    except ImportError:
        raise RegionSQLError("shapes need the geo extra: install regionsql[geo]") from None
    return shapely


def _union(outlines: list[bytes]) -> bytes | None:
    if len(outlines) < 2:
        return outlines[0] if outlines else None
    shapely = _shapely()
    valid = shapely.make_valid(shapely.from_wkb(outlines), method="structure", keep_collapsed=False)
    parts = shapely.get_parts(shapely.union_all(valid))
    return shapely.to_wkb(shapely.orient_polygons(shapely.MultiPolygon(list(parts))))


def _with_outlines(
    connection: DuckDBPyConnection, rows: Iterable[tuple[Any, ...]]
) -> Iterator[list[tuple[Any, bytes | None]]]:
    """Batches of (value, geometry) for rows of (value, region ids).

    A row with no georeferenced region has no geometry, and it is an error if no row has one.
    """
    rows, any_row, located = iter(rows), False, False
    while batch := list(islice(rows, 2048)):
        outlines = dict(look_up(connection, "outline", {each for _, ids in batch for each in ids}))
        any_row, located = True, located or any(outlines.values())
        yield [(value, _union([outlines[each] for each in ids if outlines[each]])) for value, ids in batch]
    if any_row and not located:
        raise ArgumentError("none of these regions has an outline: only georeferenced rasters give them one")


def _properties(rows: DuckDBPyRelation) -> dict[int, str]:
    return {place: name for place, name in enumerate(rows.columns) if name.lower() not in _LEFT_OUT}


def write_geojson(connection: DuckDBPyConnection, rows: DuckDBPyRelation, path: Path) -> None:
    shapely = _shapely()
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
