"""Adding, copying and deleting an image's rows across the tables. The caller holds the transaction."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..db.statements import among
from ..format.layout import Layout
from ..udfs.arrow import EDGE, GROUND, IMAGE, REGION, TILE_FRAME
from ..udfs.records import Records
from ..udfs.values import Analysis, Row
from .new_rows import as_new, same_row, table_of, update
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
        ("file_version", pa.string()),
        ("missing", pa.bool_()),
    ]
)
_SCHEMAS = {
    "images": pa.schema([_ID, *FILE, *IMAGE]),
    "regions": pa.schema(
        [_ID, ("region_id", pa.int64()), *REGION, *GROUND, ("class", pa.string()), ("tile_frame", TILE_FRAME)]
    ),
    "edges": pa.schema([_ID, *EDGE]),
    "previews": pa.schema([_ID, ("label_map", pa.binary()), ("thumbnail", pa.binary())]),
}
_KEYS = {"images": ["image_id"], "regions": ["region_id"], "edges": ["src", "dst"], "previews": ["image_id"]}
_METADATA = ("width", "height", "taken_at", "camera", "gps_lon", "gps_lat", "xmp", "xmp_stamp")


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


class Numbered(NamedTuple):
    """An image's rows with their ids. `added` counts the regions whose ids are new."""

    image: Row
    regions: Records
    edges: Records
    previews: Row
    is_revised: bool
    added: int


def numbered(connection: DuckDBPyConnection, images: Sequence[tuple[Row, Analysis, Kept | None]]) -> list[Numbered]:
    """Analyses, each with the FILE columns of its file."""
    if not images:
        return []
    counts = [analysis.size - (len(kept.region_ids) if kept else 0) for _, analysis, kept in images]
    first_image, next_region = take_ids(connection, sum(not kept for _, _, kept in images), sum(counts))
    image_ids, found = itertools.count(first_image), []
    for (file, analysis, kept), count in zip(images, counts, strict=True):
        image_id, old_ids = kept or (next(image_ids), {})
        ids = np.zeros(analysis.size, np.int64)
        ids[list(old_ids)] = list(old_ids.values())
        ids[ids == 0], next_region = np.arange(next_region, next_region + count), next_region + count
        key, src, dst = {"image_id": image_id}, ids[analysis.edges["src"]], ids[analysis.edges["dst"]]
        regions = analysis.regions | {"image_id": np.full(len(ids), image_id), "region_id": ids}
        edges = analysis.edges | {"image_id": np.full(len(src), image_id), "src": src, "dst": dst}
        found.append(Numbered(key | file | analysis.image, regions, edges, key | analysis.previews, bool(kept), count))
    return found


def write_images(connection: DuckDBPyConnection, images: Sequence[Numbered]) -> int:
    """Gives the number of new regions."""
    if not images:
        return 0
    revised = [each.image["image_id"] for each in images if each.is_revised]
    layout = Layout.of(connection)
    for place, (table, schema) in enumerate(_SCHEMAS.items()):
        parts: list[Any] = [each[place] for each in images]
        with as_new(
            connection, table_of(parts, schema) if table in ("regions", "edges") else parts, schema, layout
        ) as new:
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
                frame = layout.name("tile_frame")
                update(connection, table, _KEYS[table], pa.schema(each for each in new if each.name != frame))
                unstored = f"NOT EXISTS (FROM {table} WHERE {theirs} AND {is_same})"
            connection.execute(f"INSERT INTO {table} BY NAME FROM _rq_new WHERE {unstored}")
    return sum(each.added for each in images)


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
