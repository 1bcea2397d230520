"""Keeping `regions.tile_frame`, and the edges between tiles, true to the tiles that the library holds."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..db.foreign_keys import foreign_keys_aside
from ..db.housekeeping import in_little_memory
from ..db.statements import among, registered, scalar, upsert
from ..db.transactions import transaction
from ..db.turns import turn
from ..format.layout import Layout
from ..storage.new_rows import table_of, update
from ..storage.retiring import NO_BORDER, TOUCHING, retire_edges
from ..storage.stored_objects import in_images
from ..udfs.arrow import EDGE, TILE_FRAME
from .surfaces import Tile, are_near, surfaces

if TYPE_CHECKING:
    from .seams import Side

_TILES_AT_ONCE = 64


def stitch(connection: DuckDBPyConnection) -> list[int]:
    """Tiles that have changed are worked out anew, with those around them. Gives the ids of the tiles that it has done."""
    with turn(connection):
        retire_edges(connection, f"border = {NO_BORDER}")  # Those that have lost their values, or their regions.
    if not scalar(connection, "SELECT count(tile_x) FROM images"):
        return []
    column, found = Layout.of(connection).name("tile_frame"), surfaces(connection)
    frames = {tile.image_id: [surface, *tile[1:]] for surface, tiles in found.items() for tile in tiles}
    listed = f"""SELECT image_id, nullif([id, x, y, width, height], [NULL, NULL, NULL, NULL, NULL]), listed = coalesce(held, 0)
        FROM (
            SELECT image_id, {column}.id, {column}.x, {column}.y, {column}.width, {column}.height,
                sum(len(neighbors) + coalesce(len({column}.touching), 0)) AS listed
            FROM regions SEMI JOIN (FROM images WHERE tile_x IS NOT NULL) USING (image_id) GROUP BY 1, 2, 3, 4, 5, 6
        ) LEFT JOIN (SELECT image_id, count(*) AS held FROM edges WHERE {TOUCHING} GROUP BY 1) USING (image_id)"""
    stored = _scanned(connection, listed)
    stale = {
        image_id for image_id, frame, has_edges in stored if frame != frames.get(image_id) or (frame and not has_edges)
    }
    stale |= _with_lost_neighbours(connection, column, frames)
    if done := sorted(stale - frames.keys()):
        with transaction(connection), foreign_keys_aside(connection):
            _retire_seams(connection, done)
            connection.execute(f"UPDATE regions SET {column} = NULL WHERE {among('image_id', done)}")
    for surface in {frames[each][0] for each in stale & frames.keys()}:
        changed = around([tile for tile in found[surface] if tile.image_id in stale], found[surface])
        with transaction(connection), foreign_keys_aside(connection):
            for sides in met(connection, changed, around(changed, found[surface])):
                _store(connection, column, surface, sides)
        done += [tile.image_id for tile in changed]
    return done


def _scanned(connection: DuckDBPyConnection, query: str) -> list[tuple]:
    return in_little_memory(
        connection, lambda: connection.execute(query).fetchall(), own_connections=2, mb=32, mb_a_thread=8
    )


def _with_lost_neighbours(connection: DuckDBPyConnection, column: str, frames: dict[int, list[int]]) -> set[int]:
    """The tiles that list a region which is gone, or has left their surface."""
    linked = f"""SELECT DISTINCT own, image_id FROM (
        SELECT DISTINCT image_id AS own, unnest({column}.touching || {column}.nearby) AS region_id FROM regions
    ) LEFT JOIN (SELECT region_id, image_id FROM regions) USING (region_id)"""
    pairs = _scanned(connection, linked)
    return {
        own for own, other in pairs if own in frames and (other not in frames or frames[other][0] != frames[own][0])
    }


def around(some: list[Tile], tiles: list[Tile]) -> list[Tile]:
    """Those among `tiles` that are some of these, or near one."""
    own, places = set(some), np.array(some)
    return [tile for tile in tiles if tile in own or are_near(places, tile).any()]


def met(connection: DuckDBPyConnection, wanted: list[Tile], tiles: list[Tile]) -> Iterator[list["Side"]]:
    """The wanted ones, a few at a time, once they have met the others."""
    from .seams import COLUMNS, Seams, Side

    tiles, chosen = sorted(tiles, key=lambda tile: (tile.y, tile.x)), set(wanted)
    seams, done = Seams(max(max(tile[3:]) for tile in tiles)), list[Side]()
    for start in range(0, len(tiles), _TILES_AT_ONCE):
        some = tiles[start : start + _TILES_AT_ONCE]
        theirs = in_images([tile.image_id for tile in some])
        maps = dict(connection.execute(f"SELECT image_id, label_map FROM previews WHERE {theirs}").fetchall())
        regions = connection.execute(f"SELECT image_id, {', '.join(COLUMNS)} FROM regions WHERE {theirs}").fetchnumpy()
        for tile in some:
            if tile.image_id in maps and (own := np.flatnonzero(regions["image_id"] == tile.image_id)).size:
                done += seams.add(Side(tile, maps[tile.image_id], {name: regions[name][own] for name in COLUMNS}))
        if start + _TILES_AT_ONCE >= len(tiles):
            done += seams.waiting
        if ready := [side for side in done if side.tile in chosen]:
            yield ready
        done = []


def _retire_seams(connection: DuckDBPyConnection, image_ids: list[int], but: str = "false") -> None:
    own = f"SELECT image_id, region_id FROM regions WHERE {in_images(image_ids)}"
    retire_edges(connection, f"{in_images(image_ids)} AND (image_id, dst) NOT IN ({own}) AND NOT {but}")


def rows_of_sides(column: str, surface: int, sides: list["Side"]) -> tuple[pa.Table, pa.Table]:
    """Their regions' ids, with their frames in `column`; and the edges that lead out of them."""
    frames, edges = zip(*(side.finished(surface) for side in sides), strict=True)
    rows = [{"region_id": side.ids, column: frame} for side, frame in zip(sides, frames, strict=True)]
    return (
        table_of(rows, pa.schema({"region_id": pa.int64(), column: TILE_FRAME})),
        table_of([each for own in edges for each in own], pa.schema([("image_id", pa.int64()), *EDGE])),
    )


def _store(connection: DuckDBPyConnection, column: str, surface: int, sides: list["Side"]) -> None:
    frames, new = rows_of_sides(column, surface, sides)
    with registered(connection, "_rq_new", new):
        leaving = [side.tile.image_id for side in sides]
        _retire_seams(connection, leaving, but="(src, dst) IN (SELECT src, dst FROM _rq_new)")
    upsert(connection, "edges", new, "src", "dst")
    with registered(connection, "_rq_new", frames):
        update(connection, "regions", ["region_id"], frames.schema)
