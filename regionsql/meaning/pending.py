"""The images that have no embedding yet, as jobs."""

from collections.abc import Iterator
from itertools import islice

from duckdb import DuckDBPyConnection

from ..format.layout import Layout
from ..pixels.originals import stored_image
from ..work.feeding import made_ahead
from .jobs import Batch, Copies

BATCH = 8
_AHEAD = 32 * BATCH


def pending(connection: DuckDBPyConnection, layout: Layout, everything: bool = False) -> list[list[int]]:
    """Their ids, with copies together."""
    found = f"""SELECT list(image_id ORDER BY missing, image_id) FROM images
        JOIN (SELECT image_id, label_map AS _rq_cut FROM previews) USING (image_id)
        WHERE {everything} OR ({layout.column("scene_meaning")}).model IS NULL
            OR image_id IN (SELECT image_id FROM regions WHERE ({layout.column("meaning")}).model IS NULL)
        GROUP BY content_hash, side_hash, tile_x, tile_y, md5(_rq_cut) ORDER BY min(image_id)"""
    return [ids for (ids,) in connection.execute(found).fetchall()]


def batches(connection: DuckDBPyConnection, groups: list[list[int]]) -> Iterator[Batch]:
    def copies(ids: list[int]) -> Copies:
        return Copies(ids, [stored_image(connection, each) for each in ids])

    made = made_ahead(copies, groups, _AHEAD)
    while batch := list(islice(made, BATCH)):
        yield batch
