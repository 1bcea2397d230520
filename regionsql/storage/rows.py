"""Adding, copying and deleting an image's rows across the tables. The caller holds the transaction."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..db.statements import among
from ..format.layout import Layout
from ..udfs.arrow import EDGE, GROUND, IMAGE, REGION
from ..udfs.values import Analysis, Row
from .new_rows import as_new, same_row, update
from .retiring import retire_edges

IMAGE_TABLES = ("images", "regions", "edges", "previews")
LATER_IMAGE_TABLES = ("former_paths", "region_tags", "objects", "layer_images")

_ID = pa.field("image_id", pa.int64())
FILE = pa.schema(
    [
        ("path", pa.string()),
        ("file_size", pa.int64()),
        ("modified_ns", pa.int64()),
        ("content_hash", pa.string()),
        ("mask_hash", pa.string()),
        ("side_hash", pa.string()),
        ("missing", pa.bool_()),
    ]
)
_SCHEMAS = {
    "images": pa.schema([_ID, *FILE, *IMAGE]),
    "regions": pa.schema([_ID, ("region_id", pa.int64()), *REGION, *GROUND, ("class", pa.string())]),
    "edges": pa.schema([_ID, *EDGE]),
    "previews": pa.schema([_ID, ("label_map", pa.binary()), ("thumbnail", pa.binary())]),
}
_KEYS = {"images": ["image_id"], "regions": ["region_id"], "edges": ["src", "dst"], "previews": ["image_id"]}
_METADATA = ("width", "height", "taken_at", "camera", "gps_lon", "gps_lat")


def take_ids(connection: DuckDBPyConnection, images: int, regions: int) -> tuple[int, int]:
    """The first of so many new image ids, and of so many new region ids."""
    return connection.execute(
        f"""UPDATE regionsql_library
        SET next_image_id = next_image_id + {images}, next_region_id = next_region_id + {regions}
        RETURNING next_image_id - {images}, next_region_id - {regions}"""
    ).fetchall()[0]


class Kept(NamedTuple):
    """The ids that a new analysis takes over. Those of regions are by their new labels."""

    image_id: int
    region_ids: dict[int, int]


def write_images(connection: DuckDBPyConnection, images: Sequence[tuple[Row, Analysis, Kept | None]]) -> int:
    """Store analyses, each with the FILE columns of its file. Gives the number of new regions."""
    if not images:
        return 0
    revised = [kept.image_id for _, _, kept in images if kept]
    count = sum(len(analysis.regions) - (len(kept.region_ids) if kept else 0) for _, analysis, kept in images)
    image_ids, region_ids = map(itertools.count, take_ids(connection, len(images) - len(revised), count))
    rows: dict[str, list[Row]] = {table: [] for table in IMAGE_TABLES}
    for file, analysis, kept in images:
        image_id, old_ids = kept or (next(image_ids), {})
        ids = {region["label"]: old_ids.get(region["label"]) or next(region_ids) for region in analysis.regions}
        key = {"image_id": image_id}
        rows["images"].append(key | file | analysis.image)
        rows["regions"] += [{**key, **region, "region_id": ids[region["label"]]} for region in analysis.regions]
        rows["edges"] += [{**key, **edge, "src": ids[edge["src"]], "dst": ids[edge["dst"]]} for edge in analysis.edges]
        rows["previews"].append(key | analysis.previews)
    for table, schema in _SCHEMAS.items():
        with as_new(connection, rows[table], schema) as new:
            unstored = "true"
            if revised:
                is_same, theirs = same_row(table, _KEYS[table]), among(f"{table}.image_id", revised)
                obsolete = f"{theirs} AND NOT EXISTS (FROM _rq_new WHERE {is_same})"
                if table == "edges":  # `stitch` makes those between tiles anew.
                    retire_edges(connection, obsolete)
                else:
                    connection.execute(f"DELETE FROM {table} WHERE {obsolete}")
                if table == "previews":
                    _forget_derived(connection, theirs)
                update(connection, table, _KEYS[table], new)
                unstored = f"NOT EXISTS (FROM {table} WHERE {theirs} AND {is_same})"
            connection.execute(f"INSERT INTO {table} BY NAME FROM _rq_new WHERE {unstored}")
    return count


def _forget_derived(connection: DuckDBPyConnection, revised: str) -> None:
    """The embeddings and the seams of the images whose previews are about to change."""
    meaning, subject, scene, frame = map(
        Layout.of(connection).name, ("meaning", "subject", "scene_meaning", "tile_frame")
    )
    changed = f"""image_id IN (SELECT image_id FROM previews JOIN _rq_new USING (image_id)
        WHERE {revised} AND (previews.label_map, previews.thumbnail) != (_rq_new.label_map, _rq_new.thumbnail))"""
    connection.execute(
        f"""UPDATE regions SET {meaning} = NULL, {subject} = NULL WHERE {changed} AND {meaning} IS NOT NULL;
        UPDATE regions SET {frame} = NULL WHERE {changed} AND {frame} IS NOT NULL;
        UPDATE images SET {scene} = NULL WHERE {changed} AND {scene} IS NOT NULL"""
    )


def update_metadata(connection: DuckDBPyConnection, images: Sequence[tuple[Row, Analysis, Kept]]) -> None:
    if images:
        rows = [{"image_id": kept.image_id} | file | analysis.image for file, analysis, kept in images]
        with as_new(connection, rows, pa.schema([_ID, *FILE, *(IMAGE[name] for name in _METADATA)])) as new:
            update(connection, "images", _KEYS["images"], new)


def delete_files(connection: DuckDBPyConnection, paths: list[str]) -> None:
    if not paths:
        return
    found = connection.execute("SELECT image_id FROM images WHERE path IN (SELECT unnest(?))", [paths]).fetchall()
    delete_images(connection, [image_id for (image_id,) in found])


def delete_images(connection: DuckDBPyConnection, ids: list[int]) -> None:
    for table in (*IMAGE_TABLES, *map(Layout.of(connection).name, LATER_IMAGE_TABLES)) if ids else ():
        connection.execute(f"DELETE FROM {table} WHERE {among('image_id', ids)}")
