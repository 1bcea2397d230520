"""Rasters that adjoin, and lie in different libraries. As in a merge, they become one surface, and their regions meet across the seam.

What differs from the libraries' own rows goes into tables of the front, which the views lay over those.
"""

from collections import defaultdict

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..db.statements import among, registered, scalar
from ..format.joined import SCHEMA, SPAN
from ..ground.stitch import around, met, rows_of_sides
from ..ground.surfaces import Tile, are_near, surfaces
from ..storage.retiring import TOUCHING

# The frame of each tile that has another now; the whole `tile_frame` of the regions at a seam; and the edges that come and go there.
FRAMES, LINKS, NEW_EDGES, LOST_EDGES = (f"{SCHEMA}.{name}" for name in ("frames", "links", "new_edges", "lost_edges"))
FRAME = ("id", *Tile._fields[1:])


def stitch_libraries(connection: DuckDBPyConnection) -> set[int]:
    """Call this once the views are there. Gives the numbers of the libraries whose tiles it has changed."""
    if not scalar(connection, "SELECT count(tile_x) FROM images"):
        return set()
    found = surfaces(connection)
    frames: dict[int, tuple[int, ...]] = {
        tile.image_id: (surface, *tile[1:]) for surface, tiles in found.items() for tile in tiles
    }
    listed = f"""SELECT DISTINCT image_id, {", ".join(f"tile_frame.{name}" for name in FRAME)} FROM regions
        WHERE tile_frame.id IS NOT NULL"""
    stored = {image_id: tuple(frame) for image_id, *frame in connection.execute(listed).fetchall()}
    if not (moved := [each for each in frames.keys() | stored.keys() if frames.get(each) != stored.get(each)]):
        return set()
    rows = [dict(zip(("image_id", *FRAME), (each, *frames.get(each, ())), strict=False)) for each in moved]
    schema = pa.schema(dict.fromkeys(("image_id", *FRAME), pa.int64()))
    with registered(connection, "_rq_new", pa.Table.from_pylist(rows, schema)):
        connection.execute(
            f"""CREATE TABLE {FRAMES} AS FROM _rq_new;
            CREATE TABLE {LINKS} AS SELECT region_id, tile_frame FROM regions LIMIT 0;
            CREATE TABLE {NEW_EDGES} AS FROM edges LIMIT 0"""
        )
    redone = _on_broken_surfaces(stored, frames)
    for surface, tiles in found.items():
        if changed := sorted({*_at_seams(tiles, stored), *(tile for tile in tiles if tile.image_id in redone)}):
            redone |= {tile.image_id for tile in changed}
            for sides in met(connection, changed, around(changed, tiles)):
                for table, new in zip((LINKS, NEW_EDGES), rows_of_sides("tile_frame", surface, sides), strict=True):
                    with registered(connection, "_rq_new", new):
                        connection.execute(f"INSERT INTO {table} BY NAME FROM _rq_new")
    connection.execute(
        f"""CREATE TABLE {LOST_EDGES} AS SELECT src, dst FROM edges ANTI JOIN {NEW_EDGES} USING (src, dst)
        ANTI JOIN regions ON regions.region_id = dst AND regions.image_id = edges.image_id
        WHERE {among("edges.image_id", list(redone))} AND {TOUCHING};
        DELETE FROM {NEW_EDGES} WHERE (src, dst) IN (SELECT src, dst FROM edges)"""
    )
    return {image_id // SPAN for image_id in (*moved, *redone)}


def _on_broken_surfaces(stored: dict[int, tuple[int, ...]], frames: dict[int, tuple[int, ...]]) -> set[int]:
    """The tiles of a library's surface that is now in parts, as where another library's raster takes the place of one."""
    parts = defaultdict(set)
    for image_id, (surface, *_) in stored.items():
        parts[surface].add(frames.get(image_id, (image_id,))[0])
    return {image_id for image_id, (surface, *_) in stored.items() if len(parts[surface]) > 1}


def _at_seams(tiles: list[Tile], stored: dict[int, tuple[int, ...]]) -> list[Tile]:
    """Those of one surface that are near a tile which their own library has not joined to them."""
    places, former = np.array(tiles), np.array([stored.get(tile.image_id, tile)[0] for tile in tiles])
    if (former == former[0]).all():
        return []
    return [tile for tile, own in zip(tiles, former, strict=True) if (are_near(places, tile) & (former != own)).any()]
