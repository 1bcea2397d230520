"""Choosing what an export writes."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from ..errors import ArgumentError
from ..storage.statements import scalar
from . import pictures, shapes
from .parquet import write_tables
from .staging import staged
from .tabular import write_csv

_OF_REGIONS = {
    "geojson": shapes.write_geojson,
    "geoparquet": shapes.write_geoparquet,
    "masks": pictures.write_masks,
    "cutouts": pictures.write_cutouts,
}
FORMATS = ("parquet", "csv", *_OF_REGIONS)
_BY_SUFFIX = {".geojson": "geojson", ".json": "geojson", ".geoparquet": "geoparquet", ".csv": "csv"}
_EVERY_REGION = "SELECT region_id, image_id, path, color, area, lon, lat, area_m2 FROM regions JOIN images USING (image_id) ORDER BY 1"


def export(
    connection: DuckDBPyConnection, path: Path, rows: pa.Table | None, form: str | None, overwrite: bool
) -> None:
    """With no rows and no other format, the whole library as Parquet."""
    form = form or _BY_SUFFIX.get(path.suffix.lower())
    if rows is None and form in (None, "parquet"):
        with staged(path, is_folder=True) as draft:
            return write_tables(connection, draft)
    if rows is None:
        rows = connection.sql(_EVERY_REGION).to_arrow_table()
    if form is None and path.suffix.lower() == ".parquet":
        located = "region_id" in rows.column_names and scalar(
            connection, "SELECT EXISTS (FROM images WHERE crs IS NOT NULL)"
        )
        form = "geoparquet" if located else "parquet"
    if form not in FORMATS:
        raise ArgumentError(
            f"the format must be one of {', '.join(FORMATS)}"
            + (f", not {form!r}" if form else ": the suffix names none, so give the format")
        )
    if len(set(rows.column_names)) != rows.num_columns:
        raise ArgumentError("two columns of the query have one name: give one an alias")

    with staged(path, form in ("masks", "cutouts"), overwrite) as draft:
        if form == "parquet":
            pq.write_table(rows, draft, compression="zstd")
        elif form == "csv":
            # With the byte order mark, a spreadsheet reads names in any script.
            with draft.open("w", encoding="utf-8-sig", newline="") as file:
                values = (list(row.values()) for batch in rows.to_batches(2048) for row in batch.to_pylist())
                write_csv(rows.column_names, values, file)
        else:
            _OF_REGIONS[form](connection, _one_region_a_row(connection, rows, form), draft)
    return None


def _one_region_a_row(connection: DuckDBPyConnection, rows: pa.Table, form: str) -> pa.Table:
    if "region_id" not in rows.column_names and "region_ids" in rows.column_names:
        ids = rows["region_ids"].combine_chunks()
        rows = (
            rows.drop_columns("region_ids").take(pc.list_parent_indices(ids)).append_column("region_id", ids.flatten())
        )
    if "region_id" not in rows.column_names or not pa.types.is_integer(rows["region_id"].type):
        raise ArgumentError(f"for {form}, the query must give a region_id column")
    rows = rows.filter(rows["region_id"].is_valid())
    unknown = "SELECT min(id) FROM unnest(?::BIGINT[]) t(id) ANTI JOIN regions ON region_id = id"
    if (absent := scalar(connection, unknown, [pc.unique(rows["region_id"]).to_pylist()])) is not None:
        raise ArgumentError(f"no region has the id {absent}")
    return rows
