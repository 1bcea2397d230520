"""Choosing what an export writes."""

from pathlib import Path

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from ..db.first_values import settle
from ..db.interrupts import interruptible
from ..db.statements import literal, scalar
from ..errors import ArgumentError
from ..finding.adding import MASKS
from ..format.layout import Layout
from ..objects.layers import known_layer, layers
from ..storage.aside import IS_ASIDE
from ..udfs.tables import REGIONS
from . import coco, copies, gallery, geotiff, pictures, shapes, yolo
from .folder import write_tables
from .keywords import write_keywords
from .labelled import Wishes
from .parquet import write_parquet
from .staging import staged
from .tabular import write_csv, write_json

_OF_SHAPES = {
    "geojson": shapes.write_geojson,
    "geoparquet": shapes.write_geoparquet,
    "geopackage": shapes.write_geopackage,
}
_OF_REGIONS = {
    "geotiff": geotiff.write_geotiff,
    "masks": pictures.write_masks,
    "cutouts": pictures.write_cutouts,
    "copies": copies.write_copies,
    "links": copies.write_links,
    "gallery": gallery.write_gallery,
}
_OF_LABELS = {"coco": coco.write_coco, "yolo": yolo.write_yolo}
FORMATS = ("parquet", "csv", "json", *_OF_SHAPES, *_OF_REGIONS, *_OF_LABELS, "xmp")
_FOLDERS = ("masks", "cutouts", "copies", "links", "yolo")
_OF_FILES = ("cutouts", "copies", "links", "xmp", *_OF_LABELS)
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
_USUAL_COLUMNS = "region_id, image_id, images.path, color, area, lon, lat, area_m2"
_COLUMNS = dict.fromkeys(("geotiff", *_OF_LABELS), "region_id") | {"gallery": "region_id, color, area, area_m2"}


def export(
    connection: DuckDBPyConnection,
    path: Path,
    rows: DuckDBPyRelation | None,
    form: str | None,
    overwrite: bool,
    wishes: Wishes,
    where: list[str],
) -> None:
    """With no rows, no layer, no condition and no other format, the whole library as Parquet.

    `where` holds conditions on the regions or objects to write and on their images, and goes with no `rows`.
    `rows` are read bit by bit while `connection` looks regions up, so they must belong to another connection.
    """
    form = form or _BY_SUFFIX.get(path.suffix.lower())
    _check(connection, wishes, form, has_rows=rows is not None)
    is_parquet = form == "parquet" or (form is None and path.suffix.lower() not in _OTHER_FORMATS)
    if rows is not None:
        _export_rows(connection, path, rows, form, overwrite, wishes)
    elif is_parquet and wishes.layer is None and not where:
        _check_crs(wishes, "parquet")
        with staged(path, is_folder=True) as draft:
            write_tables(connection, draft, own_connections=2)  # The library's, and this cursor.
    elif form == "xmp" and wishes.layer is None and not where:
        _check_crs(wishes, form)
        write_keywords(connection, None, path)
    else:
        if form in _OF_LABELS and wishes.layer is None:
            layer = _only_layer(connection)
            # After an ingest with masks, programs count on a mask in each annotation, also where it was a box.
            wishes = wishes._replace(
                layer=layer, shapes=wishes.shapes or ("outlines" if (form, layer) == ("coco", MASKS) else None)
            )
        with connection.cursor() as reader, interruptible(reader):
            rows = reader.sql(_everything(Layout.of(connection), form, wishes.layer, where))
            _export_rows(connection, path, rows, form, overwrite, wishes)


def _check(connection: DuckDBPyConnection, wishes: Wishes, form: str | None, has_rows: bool) -> None:
    if wishes.shapes not in (None, "outlines", "boxes"):
        raise ArgumentError(f"shapes must be 'outlines' or 'boxes', not {wishes.shapes!r:.60}")
    if wishes.shapes and form not in _OF_LABELS:
        raise ArgumentError("only the formats coco and yolo take shapes")
    if wishes.layer is not None:
        if has_rows:
            raise ArgumentError("give a query or a layer, not both: a query can choose with WHERE layer = '…'")
        known_layer(connection, wishes.layer)


def _check_crs(wishes: Wishes, form: str | None) -> None:
    if wishes.crs is not None and form not in _OF_SHAPES and (form, wishes.crs) != ("geotiff", "raster"):
        raise ArgumentError(f"only the formats {', '.join(_OF_SHAPES)} take a crs. A GeoTIFF is in its raster's")


def _only_layer(connection: DuckDBPyConnection) -> str | None:
    """None in a library with no objects."""
    filled = scalar(connection, f"SELECT list(DISTINCT layer) FROM {Layout.of(connection).objects.rows}") or []
    if len(filled) > 1:
        names = ", ".join(repr(name) for name in layers(connection) if name in filled)
        raise ArgumentError(
            f"the library has the layers {names}: choose one with --layer (in Python, layer=), "
            "or give a query, such as FROM regions"
        )
    return next(iter(filled), None)


def _everything(layout: Layout, form: str | None, layer: str | None, where: list[str]) -> str:
    """SQL for the objects of a layer, or else for the regions."""
    columns, rows = _COLUMNS.get(form or "", _USUAL_COLUMNS), "regions"
    if layer is not None:
        # No file shows what an edit has taken away.
        shown = f" AND image_id NOT IN (SELECT image_id FROM images WHERE {IS_ASIDE})" * (form in _OF_FILES)
        rows = f"(FROM {layout.objects.rows} WHERE layer = {literal(layer)}{shown})"
        columns += f", {layout.name('class')} AS class, score, iscrowd" * (form not in _COLUMNS)
    table = layout.objects if layer is not None else REGIONS
    meeting = f"SELECT region_id FROM {table.source} JOIN images USING (image_id) WHERE {' AND '.join(where)}"
    chosen = f" WHERE region_id IN ({meeting})" if where else ""
    return f"""SELECT {columns} FROM {rows} JOIN (SELECT image_id, path FROM images) images USING (image_id){chosen} ORDER BY region_id"""


def _export_rows(
    connection: DuckDBPyConnection,
    path: Path,
    rows: DuckDBPyRelation,
    form: str | None,
    overwrite: bool,
    wishes: Wishes,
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
    _check_crs(wishes, form)
    if len(names) != len(rows.columns):
        raise ArgumentError("two columns of the query have one name: give one an alias")

    if form == "xmp":  # Each side file is staged by itself.
        write_keywords(connection, rows, path)
        return
    with staged(path, form in _FOLDERS, overwrite) as draft:
        if form == "parquet":
            write_parquet(rows, draft)
        elif form == "csv":
            # With the byte order mark, a spreadsheet reads names in any script.
            with draft.open("w", encoding="utf-8-sig", newline="") as file:
                write_csv(rows, file)
        elif form == "json":
            with draft.open("w", encoding="utf-8") as file:
                write_json(rows, file)
        elif form in _OF_SHAPES:
            _OF_SHAPES[form](connection, rows, draft, wishes.crs)
        elif form in _OF_LABELS:
            _OF_LABELS[form](connection, rows, draft, wishes)
        else:
            _OF_REGIONS[form](connection, rows, draft)
