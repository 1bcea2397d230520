"""The tables and columns of each format. A test holds these lists to what the migrations make."""

from functools import cache
from typing import NamedTuple

from ..udfs.arrow import GROUND, OBJECT, REGION, TEXTURE, sql_type


class AddedColumn(NamedTuple):
    table: str
    name: str
    type: str
    since: int
    # SQL that works out its value in an older library's row, which it calls by the table's name.
    derived: str | None = None

    @property
    def fill(self) -> str:
        """SQL for what a migration puts in an older row."""
        return self.derived or f"NULL::{self.type}"


class AddedTable(NamedTuple):
    name: str
    types: dict[str, str]
    since: int


_FIRST_TABLES = {
    "regionsql_library": "format_version library_id next_image_id next_region_id macros",
    "ingest_settings": "name value",
    "images": """image_id path width height taken_at camera file_size modified_ns content_hash mask_hash side_hash missing
        tile_x tile_y crs transform stretch graph""",
    "regions": """region_id image_id label mask_value area cx cy xmin ymin xmax ymax spread_x spread_y color contrast
        directionality orientation peano peano_level neighbors nearby enclosed_by lon lat area_m2 outline adcs texture""",
    "edges": "image_id src dst border distance angle peano_dist",
    "previews": "image_id label_map thumbnail",
    "ingest_errors": "path reason stamp",
}

_ADCS = "STRUCT(shades STRUCT(l FLOAT, u FLOAT, v FLOAT, share FLOAT)[], self DOUBLE, sketch FLOAT[])"
_MEANING = "STRUCT(model INTEGER, vector TINYINT[], best FLOAT)"
_TILE_FRAME = "STRUCT(id BIGINT, x BIGINT, y BIGINT, width INTEGER, height INTEGER, touching BIGINT[], nearby BIGINT[])"
_SPECTRUM = "STRUCT(mean DOUBLE[], std DOUBLE[])"
_XMP = "STRUCT(keywords VARCHAR[], rating INTEGER, caption VARCHAR, creator VARCHAR, city VARCHAR, rights VARCHAR)"
_REGION = {
    "region_id": "BIGINT",
    "image_id": "BIGINT",
    **{
        each.name: sql_type(each.type)
        for each in (*REGION, *GROUND)
        if each.name not in ("adcs", "texture", "spectrum")
    },
    "adcs": _ADCS,
    "texture": sql_type(TEXTURE),
    "meaning": _MEANING,
    "subject": "VARCHAR",
    "class": "VARCHAR",
    "tile_frame": _TILE_FRAME,
    "spectrum": _SPECTRUM,
}
_LAYER = {
    "layer": "VARCHAR",
    "step": "INTEGER",
    "detector": "STRUCT(model VARCHAR, anything BOOLEAN, conditions VARCHAR[])",
    "categories": "STRUCT(id BIGINT, name VARCHAR, supercategory VARCHAR)[]",
}
_COVERED = {
    "image_id": "BIGINT",
    "layer": "VARCHAR",
    "source": "VARCHAR",
    "given_id": "BIGINT",
    "given_name": "VARCHAR",
}
_SHADES_OF_ALL_REGIONS = """(
    SELECT _rq_kernel_scene_adcs(list(area ORDER BY label), list(adcs.shades ORDER BY label))
    FROM regions WHERE regions.image_id = images.image_id
)"""
_LATER_COLUMNS = [
    AddedColumn("images", "gps_lon", "DOUBLE", since=2),
    AddedColumn("images", "gps_lat", "DOUBLE", since=2),
    AddedColumn("images", "scene_adcs", _ADCS, since=2, derived=_SHADES_OF_ALL_REGIONS),
    AddedColumn("regions", "meaning", _MEANING, since=2),
    AddedColumn("regions", "subject", "VARCHAR", since=2),
    AddedColumn("images", "scene_meaning", _MEANING, since=2),
    AddedColumn("regions", "class", "VARCHAR", since=2),
    AddedColumn("regions", "tile_frame", _TILE_FRAME, since=2),
    AddedColumn("regions", "spectrum", _SPECTRUM, since=3),
    AddedColumn("images", "band_names", "VARCHAR[]", since=3),
    AddedColumn("images", "band_files", "VARCHAR[]", since=3),
    AddedColumn("images", "file_version", "VARCHAR", since=3),
    AddedColumn("images", "xmp", _XMP, since=3),
    AddedColumn("images", "xmp_stamp", "VARCHAR", since=3),
]
_LATER_TABLES = [
    AddedTable("ingested_folders", {"path": "VARCHAR", "exclude": "VARCHAR[]"}, since=2),
    AddedTable("former_paths", {"image_id": "BIGINT", "path": "VARCHAR", "step": "INTEGER"}, since=2),
    AddedTable("meaning_model", {"model": "INTEGER", "name": "VARCHAR"}, since=2),
    AddedTable("phrases", {"text": "VARCHAR", "vector": "TINYINT[]", "in_vocabulary": "BOOLEAN"}, since=2),
    AddedTable("region_tags", {"image_id": "BIGINT", "region_id": "BIGINT", "tag": "VARCHAR"}, since=2),
    AddedTable("ingested_sources", {"source": "VARCHAR", "is_whole": "BOOLEAN"}, since=3),
    AddedTable("objects", _REGION | {each.name: sql_type(each.type) for each in OBJECT}, since=3),
    AddedTable("object_layers", _LAYER, since=3),
    AddedTable("layer_images", _COVERED, since=3),
]


@cache
def first_columns() -> dict[str, list[str]]:
    """The tables of format 1, with their columns."""
    return {table: columns.split() for table, columns in _FIRST_TABLES.items()}


@cache
def added_columns() -> dict[str, AddedColumn]:
    return {column.name: column for column in _LATER_COLUMNS}


@cache
def added_tables() -> dict[str, AddedTable]:
    return {table.name: table for table in _LATER_TABLES}
