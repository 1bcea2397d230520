"""Keeping `regions.tile_frame`, and the edges between tiles, true to the tiles that the library holds."""

import math
from collections import defaultdict
from functools import lru_cache

import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..db.foreign_keys import foreign_keys_aside
from ..db.statements import among, registered, scalar, upsert
from ..db.transactions import transaction
from ..db.turns import turn
from ..format.layout import Layout
from ..storage.retiring import NO_BORDER, TOUCHING, retire_edges
from ..udfs.arrow import EDGE
from ..udfs.values import Row
from .surfaces import Tile, surfaces


def stitch(connection: DuckDBPyConnection) -> list[int]:
    """A surface whose tiles have changed is worked out anew, whole. Gives the ids of the tiles that it has done."""
    with turn(connection):
        retire_edges(connection, f"border = {NO_BORDER}")  # Those that have lost their values, or their regions.
    if not scalar(connection, "SELECT count(tile_x) FROM images"):
        return []
    column, found = Layout.of(connection).name("tile_frame"), surfaces(connection)
    owners = {tile.image_id: surface for surface, tiles in found.items() for tile in tiles}
    stored = connection.execute(
        f"""SELECT DISTINCT image_id, {column}.id, len(neighbors) + coalesce(len({column}.touching), 0) = coalesce(_rq_edges, 0)
        FROM regions SEMI JOIN (FROM images WHERE tile_x IS NOT NULL) USING (image_id)
        LEFT JOIN (SELECT src, count(*) AS _rq_edges FROM edges WHERE {TOUCHING} GROUP BY src) own ON own.src = region_id"""
    ).fetchall()
    stale = {
        image_id
        for image_id, surface, has_edges in stored
        if surface != owners.get(image_id) or (surface and not has_edges)
    }
    if alone := sorted(stale - owners.keys()):
        with transaction(connection), foreign_keys_aside(connection):
            _retire_seams(connection, alone)
            connection.execute(f"UPDATE regions SET {column} = NULL WHERE {among('image_id', alone)}")
    changed = {owners[each] for each in stale & owners.keys()}
    for surface in changed:
        _store(connection, column, surface, found[surface])
    return alone + [tile.image_id for surface in changed for tile in found[surface]]


def _retire_seams(connection: DuckDBPyConnection, image_ids: list[int], but: str = "false") -> None:
    own = "FROM regions WHERE regions.region_id = edges.dst AND regions.image_id = edges.image_id"
    retire_edges(connection, f"{among('image_id', image_ids)} AND NOT EXISTS ({own}) AND NOT {but}")


def _edge(src: Row, tile: Tile, dst: Row, other: Tile, border: float) -> Row:
    """As within an image, lengths are in fractions of the first one's long side."""
    side = max(tile.width, tile.height)
    across = other.x + other.width * dst["cx"] - tile.x - tile.width * src["cx"]
    down = other.y + other.height * dst["cy"] - tile.y - tile.height * src["cy"]
    return {
        "image_id": tile.image_id,
        "src": src["region_id"],
        "dst": dst["region_id"],
        "border": round(border / side, 6),
        "distance": round(math.hypot(across, down) / side, 6),
        "angle": round(math.degrees(math.atan2(down, across)), 3),
        "peano_dist": abs(dst["peano"] - src["peano"]),
    }


def _store(connection: DuckDBPyConnection, column: str, surface: int, tiles: list[Tile]) -> None:
    from ..udfs.imaging.encode import decode_labels
    from .seams import meetings

    frames = {tile.image_id: tile for tile in tiles}
    theirs = among("image_id", list(frames))
    maps = dict(connection.execute(f"SELECT image_id, label_map FROM previews WHERE {theirs}").fetchall())
    rows = connection.sql(
        f"SELECT image_id, label, region_id, cx, cy, peano FROM regions WHERE {theirs}"
    ).to_arrow_table()
    regions = {(row["image_id"], row["label"]): row for row in rows.to_pylist()}
    touching, near, edges = defaultdict(list), defaultdict(list), []
    labels_of = lru_cache(500)(lambda image_id: decode_labels(maps[image_id]))
    for a, a_label, b, b_label, border in meetings([tile for tile in tiles if tile.image_id in maps], labels_of):
        ends = (regions.get((a.image_id, a_label)), a), (regions.get((b.image_id, b_label)), b)
        for (src, tile), (dst, other) in (ends, ends[::-1]):
            if src and dst:
                near[src["region_id"]].append(dst["region_id"])
                if border:
                    touching[src["region_id"]].append(dst["region_id"])
                    edges.append(_edge(src, tile, dst, other, border))
    values = [
        frames[image_id]._asdict()
        | {"region_id": (own := row["region_id"]), "touching": sorted(touching[own]), "nearby": sorted(near[own])}
        for (image_id, _), row in regions.items()
    ]
    with transaction(connection), foreign_keys_aside(connection):
        new = pa.Table.from_pylist(edges, pa.schema([("image_id", pa.int64()), *EDGE]))
        with registered(connection, "_rq_new", new):
            _retire_seams(connection, list(frames), but="(src, dst) IN (SELECT src, dst FROM _rq_new)")
        upsert(connection, "edges", new, "src", "dst")
        with registered(connection, "_rq_new", pa.Table.from_pylist(values)):
            connection.execute(
                f"""UPDATE regions SET {column} = ({surface}, n.x, n.y, n.width, n.height, n.touching, n.nearby)
                FROM _rq_new n WHERE regions.region_id = n.region_id"""
            )
