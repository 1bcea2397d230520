"""A query's rows as GeoJSON, GeoParquet and GeoPackage, one feature a row."""

import io
import json
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection, DuckDBPyRelation
from duckdb.sqltypes import DuckDBPyType

from ..db.statements import identifier, literal
from ..errors import ArgumentError
from ..format.layout import Layout
from ..ground.geo_extra import need_geo
from ..storage.named_rows import region_ids
from ..udfs.tables import TABLES
from .columns import named_columns, our_columns
from .parquet import ROW_GROUP, read_parquet, write_parquet
from .tabular import json_objects, streamed

if TYPE_CHECKING:
    from .projection import Projection

_GEOMETRY = {"encoding": "WKB", "geometry_types": ["MultiPolygon"], "orientation": "counterclockwise"}
_GEOPACKAGE_TYPES = {
    **dict.fromkeys(
        ("tinyint", "smallint", "integer", "bigint", "utinyint", "usmallint", "uinteger", "ubigint"), "BIGINT"
    ),
    **dict.fromkeys(("float", "double", "decimal"), "DOUBLE"),
    **{kind: kind for kind in ("boolean", "date", "timestamp", "blob")},
}
_BATCH = 8192
_SHAPES = pa.schema([("geometry", pa.binary())])
_AS_GEOJSON = "coalesce(st_asgeojson(st_geomfromwkb(geometry))::VARCHAR, 'null')"


def _projection(connection: DuckDBPyConnection, crs: Any) -> "Projection":
    need_geo()
    from .projection import Projection

    return Projection(connection, crs)


def _with_outlines(
    projection: "Projection", rows: Iterable[tuple[Any, ...]]
) -> Iterator[list[tuple[Any, bytes | None]]]:
    """Batches of (value, geometry) for rows of (value, region ids).

    A row with no georeferenced region has no geometry, and it is an error if no row has one.
    """
    rows, any_row, located = iter(rows), False, False
    while batch := list(islice(rows, _BATCH)):
        outlines = projection.outlines([ids for _, ids in batch])
        any_row, located = True, located or any(outlines)
        yield [(value, outline) for (value, _), outline in zip(batch, outlines, strict=True)]
    if any_row and not located:
        raise ArgumentError(
            "none of these regions has an outline: only georeferenced rasters give them one. For photos, give the format coco"
        )


def _geometries(batch: list[tuple[Any, bytes | None]]) -> pa.Table:
    return pa.table([[outline for _, outline in batch]], schema=_SHAPES)


def _properties(connection: DuckDBPyConnection, rows: DuckDBPyRelation) -> dict[int, str]:
    """All but our outline, which becomes the geometry, and the descriptors that a star brings, which mean nothing to a GIS."""
    ours = {name: kind for table in TABLES for name, kind in our_columns(connection, table).items()}
    named = named_columns(rows)

    def is_left_out(name: str, kind: DuckDBPyType) -> bool:
        is_ours = name in ours and kind == ours[name]
        return is_ours and (name == "outline" or (kind.id == "struct" and name not in named))

    columns = enumerate(zip(rows.columns, rows.types, strict=True))
    return {place: name for place, (name, kind) in columns if not is_left_out(name.lower(), kind)}


def _unused(name: str, columns: Iterable[str]) -> str:
    taken = {each.lower() for each in columns}
    while name.lower() in taken:
        name += "_"
    return name


def write_geojson(connection: DuckDBPyConnection, rows: DuckDBPyRelation, path: Path, crs: Any) -> None:
    projection = _projection(connection, crs)
    objects = json_objects(rows, list(_properties(connection, rows)), region_ids(rows))
    with closing(objects), path.open("w", encoding="utf-8") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        comma = ""
        for batch in _with_outlines(projection, objects):
            geometries = connection.from_arrow(_geometries(batch)).project(_AS_GEOJSON).fetchall()
            for (properties, _), (geometry,) in zip(batch, geometries, strict=True):
                file.write(f'{comma}\n{{"type": "Feature", "properties": {properties}, "geometry": {geometry}}}')
                comma = ","
        file.write(f"\n]{'' if projection.is_usual else _crs_member(projection.crs)}}}\n")


def _crs_member(crs: Any) -> str:
    """As GeoJSON had it before 2016. GDAL still reads it, and takes WKT for a system that has no code."""
    code = crs.to_authority(confidence_threshold=100)
    name = "urn:ogc:def:crs:{}::{}".format(*code) if code else crs.to_wkt()
    return ', "crs": ' + json.dumps({"type": "name", "properties": {"name": name}})


def write_geoparquet(connection: DuckDBPyConnection, rows: DuckDBPyRelation, path: Path, crs: Any) -> None:
    _write_geoparquet(connection, rows, path, _projection(connection, crs))


def _write_geoparquet(
    connection: DuckDBPyConnection, rows: DuckDBPyRelation, path: Path, projection: "Projection"
) -> None:
    """The properties and the shapes are written apart and then joined, so that no value passes through Python."""
    properties, shapes = path.with_name("properties"), path.with_name("shapes")
    ids = region_ids(rows)
    columns = (
        f"#{place + 1} AS {identifier(_unused(name, rows.columns) if name.lower() == 'geometry' else name)}"
        for place, name in _properties(connection, rows).items()
    )
    write_parquet(rows.project(", ".join(columns)), properties)
    with (
        connection.cursor() as reader,
        pq.ParquetWriter(shapes, _SHAPES, compression="none", use_dictionary=False) as writer,
    ):
        for batch in _with_outlines(
            projection, streamed(reader.sql(f"SELECT NULL, {ids} FROM {read_parquet(properties)}"))
        ):
            writer.write_table(_geometries(batch))
    column = _GEOMETRY | ({} if projection.is_usual else {"crs": projection.crs.to_dict(projjson=True)})
    metadata = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}
    connection.execute(
        f"""COPY (FROM {read_parquet(properties)} POSITIONAL JOIN {read_parquet(shapes)}) TO {literal(str(path))} (
            FORMAT parquet, COMPRESSION zstd, ROW_GROUP_SIZE {ROW_GROUP},
            GEOPARQUET_VERSION 'NONE', KV_METADATA {{geo: {literal(json.dumps(metadata))}}})"""
    )


def _plain_column(stored: DuckDBPyRelation, name: str, kind: DuckDBPyType) -> str:
    """SQL for a column in a type that GeoPackage has, or as text if that would change one of its values."""
    column, plain = identifier(name), _GEOPACKAGE_TYPES.get(kind.id, "VARCHAR")
    if kind.id == "decimal" and not dict(kind.children)["scale"]:
        plain = "BIGINT"
    fits = None
    if kind.id in ("ubigint", "decimal"):
        fits = f"TRY_CAST(TRY_CAST({column} AS {plain})::VARCHAR AS {kind}) IS NOT DISTINCT FROM {column}"
    elif kind.id in ("date", "timestamp"):
        fits = f"isfinite({column}) AND year({column}) BETWEEN 1 AND 9999 AND microsecond({column}) % 1000 = 0"
    if fits and stored.filter(f"NOT ({fits})").limit(1).fetchall():
        plain = "VARCHAR"
    return f"{column}::{plain} AS {column}"


def write_geopackage(connection: DuckDBPyConnection, rows: DuckDBPyRelation, path: Path, crs: Any) -> None:
    """It has only plain types, so lists and the like become text. GDAL would take a column `fid` for its own."""
    projection = _projection(connection, crs)
    from pyogrio import write_arrow

    _write_geoparquet(connection, rows, both := path.with_name("both"), projection)
    stored = connection.sql(f"FROM {read_parquet(both)}")
    columns = [_plain_column(stored, name, kind) for name, kind in zip(stored.columns[:-1], stored.types, strict=False)]
    table = (
        stored.project(", ".join(columns))
        .to_arrow_table()
        .append_column("geometry", pq.read_table(both, columns=["geometry"])[0])
    )
    options = {"geometry_name": "geometry", "geometry_type": "MultiPolygon", "driver": "GPKG"}
    names = {"FID": _unused("feature_number", stored.columns), "GEOMETRY_NAME": "geometry"}
    layer = "objects" if _are_objects(connection, stored) else "regions"
    write_arrow(table, memory := io.BytesIO(), layer=layer, crs=projection.crs.to_wkt(), layer_options=names, **options)
    path.write_bytes(memory.getbuffer())


def _are_objects(connection: DuckDBPyConnection, rows: DuckDBPyRelation) -> bool:
    ids = rows.project(f"unnest({region_ids(rows)}) AS _rq_id")
    objects = connection.sql(f"SELECT region_id AS _rq_id FROM {Layout.of(connection).objects.rows}")
    return bool(ids.limit(1).fetchall()) and not ids.join(objects, "_rq_id", "anti").limit(1).fetchall()
