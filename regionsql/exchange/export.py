"""Choosing what an export writes."""

from pathlib import Path

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from ..db.first_values import settle
from ..db.interrupts import interruptible
from ..db.statements import scalar
from ..errors import ArgumentError
from . import coco, gallery, geotiff, originals, pictures, shapes
from .folder import write_tables
from .parquet import write_parquet
from .staging import staged
from .tabular import write_csv, write_json

_OF_REGIONS = {
    "geojson": shapes.write_geojson,
    "geoparquet": shapes.write_geoparquet,
    "geopackage": shapes.write_geopackage,
    "geotiff": geotiff.write_geotiff,
    "masks": pictures.write_masks,
    "cutouts": pictures.write_cutouts,
    "coco": coco.write_coco,
    "copies": originals.write_copies,
    "links": originals.write_links,
    "gallery": gallery.write_gallery,
}
FORMATS = ("parquet", "csv", "json", *_OF_REGIONS)
_BY_SUFFIX = {
    ".geojson": "geojson",
    ".json": "geojson",
    ".geoparquet": "geoparquet",
    ".csv": "csv",
    ".gpkg": "geopackage",
    ".tif": "geotiff",
    ".tiff": "geotiff",
    ".html": "gallery",
}
# Whoever names such a file does not want a folder of Parquet files.
_OTHER_FORMATS = (
    ".shp",
    ".kml",
    ".kmz",
    ".fgb",
    ".gml",
    ".xlsx",
    ".tsv",
    ".jsonl",
    ".zip",
    ".png",
    ".jpg",
    ".jp2",
    ".pdf",
)
_EVERY_REGION = "regions JOIN (SELECT image_id, path FROM images) images USING (image_id) ORDER BY region_id"
_USUAL_COLUMNS = "region_id, image_id, images.path, color, area, lon, lat, area_m2"
_COLUMNS = {"geotiff": "region_id", "gallery": "region_id, color, area, area_m2"}


def export(
    connection: DuckDBPyConnection, path: Path, rows: DuckDBPyRelation | None, form: str | None, overwrite: bool
) -> None:
    """With no rows and no other format, the whole library as Parquet.

    `rows` are read bit by bit while `connection` looks regions up, so they must belong to another connection.
    """
    form = form or _BY_SUFFIX.get(path.suffix.lower())
    if rows is not None:
        _export_rows(connection, path, rows, form, overwrite)
    elif form == "parquet" or (form is None and path.suffix.lower() not in _OTHER_FORMATS):
        with staged(path, is_folder=True) as draft:
            write_tables(connection, draft, own_connections=2)  # The library's, and this cursor.
    else:
        with connection.cursor() as reader, interruptible(reader):
            rows = reader.sql(f"SELECT {_COLUMNS.get(form or '', _USUAL_COLUMNS)} FROM {_EVERY_REGION}")
            _export_rows(connection, path, rows, form, overwrite)


def _export_rows(
    connection: DuckDBPyConnection, path: Path, rows: DuckDBPyRelation, form: str | None, overwrite: bool
) -> None:
    settle(connection)
    names = {name.lower() for name in rows.columns}
    if form is None and path.suffix.lower() == ".parquet":
        located = names & {"region_id", "region_ids"} and scalar(
            connection, "SELECT EXISTS (FROM images WHERE crs IS NOT NULL)"
        )
        form = "geoparquet" if located else "parquet"
    if form not in FORMATS:
        raise ArgumentError(
            f"the format must be one of {', '.join(FORMATS)}"
            + (f", not {form!r}" if form else ": the suffix names none, so give the format")
        )
    if len(names) != len(rows.columns):
        raise ArgumentError("two columns of the query have one name: give one an alias")

    with staged(path, form in ("masks", "cutouts", "copies", "links"), overwrite) as draft:
        if form == "parquet":
            write_parquet(rows, draft)
        elif form == "csv":
            # With the byte order mark, a spreadsheet reads names in any script.
            with draft.open("w", encoding="utf-8-sig", newline="") as file:
                write_csv(rows, file)
        elif form == "json":
            with draft.open("w", encoding="utf-8") as file:
                write_json(rows, file)
        else:
            _OF_REGIONS[form](connection, rows, draft)
