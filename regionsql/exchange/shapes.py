"""A query's regions as GeoJSON and GeoParquet. Both are in longitude and latitude, as the outlines are."""

import json
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from ..errors import ArgumentError, RegionSQLError
from ..index.scan import only
from .tabular import plain

# Descriptors mean nothing to a GIS, and the outline becomes the geometry.
_LEFT_OUT = ("adcs", "texture", "graph", "stretch", "outline", "geometry")


def _with_outlines(connection: DuckDBPyConnection, rows: pa.Table) -> Iterator[pa.Table]:
    """In batches. A region that is not georeferenced has a NULL geometry, and it is an error if none is."""
    properties, located = rows.select([n for n, name in enumerate(rows.column_names) if name not in _LEFT_OUT]), False
    for start in range(0, max(len(rows), 1), 1000):
        batch = properties.slice(start, 1000)
        ids = batch["region_id"].to_numpy()
        outlines = dict(connection.execute(f"SELECT region_id, outline FROM {only('regions', ids)}").fetchall())
        located |= any(outlines.values())
        yield batch.append_column("geometry", pa.array([outlines.get(each) for each in ids.tolist()], pa.binary()))
    if len(rows) and not located:
        raise ArgumentError("none of these regions has an outline: only georeferenced rasters give them one")


def write_geojson(connection: DuckDBPyConnection, rows: pa.Table, path: Path) -> None:
    try:
        import shapely
    except ImportError:
        raise RegionSQLError("GeoJSON needs the geo extra: install regionsql[geo]") from None
    with path.open("w", encoding="utf-8") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        comma = ""
        for batch in _with_outlines(connection, rows):
            for row in batch.to_pylist():
                geometry = shapely.to_geojson(shapely.from_wkb(row.pop("geometry"))) or "null"
                file.write(
                    f'{comma}\n{{"type": "Feature", "properties": {json.dumps(plain(row))}, "geometry": {geometry}}}'
                )
                comma = ","
        file.write("\n]}\n")


def write_geoparquet(connection: DuckDBPyConnection, rows: pa.Table, path: Path) -> None:
    column = {"encoding": "WKB", "geometry_types": ["MultiPolygon"], "orientation": "counterclockwise"}
    metadata = {"geo": json.dumps({"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}})}
    batches = _with_outlines(connection, rows)
    first = next(batches)
    with pq.ParquetWriter(path, first.schema.with_metadata(metadata), compression="zstd") as writer:
        writer.write_table(first)
        for batch in batches:
            writer.write_table(batch)
