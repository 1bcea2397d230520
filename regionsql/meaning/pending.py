"""The images and objects that have no embedding yet, as jobs."""

from collections.abc import Iterator
from itertools import islice

from duckdb import DuckDBPyConnection

from ..db.statements import scalar
from ..format.layout import Layout
from ..pixels.originals import stored_image
from ..pixels.stage import Stage
from ..storage.stored_objects import in_images, stored_objects
from ..udfs.values import Window
from ..work.feeding import made_ahead
from .jobs import Batch, Copies, ImageObjects

BATCH = 8
# In images.
_AHEAD, _OBJECTS_AHEAD = 32 * BATCH, 64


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

    made = made_ahead(connection, copies, groups, _AHEAD)
    while batch := list(islice(made, BATCH)):
        yield batch


def _lacking(layout: Layout, everything: bool) -> str:
    return "true" if everything else f"{layout.name('meaning')}.model IS NULL"


def pending_objects(connection: DuckDBPyConnection, layout: Layout, everything: bool = False) -> list[int]:
    """The ids of their images."""
    found = f"""SELECT list(DISTINCT image_id ORDER BY image_id) FROM {layout.objects.rows} SEMI JOIN images USING (image_id)
        WHERE {_lacking(layout, everything)}"""
    return scalar(connection, found) or []


def object_jobs(
    connection: DuckDBPyConnection, layout: Layout, image_ids: list[int], everything: bool
) -> Iterator[ImageObjects]:
    def job(alone: list[int]) -> ImageObjects:
        [image_id] = alone
        rows = stored_objects(connection, f"{in_images([image_id])} AND {_lacking(layout, everything)}")
        row = stored_image(connection, image_id)
        around = Window(0, 0, row["width"], row["height"]).grown(max(row["width"], row["height"]) // 2)
        stage = Stage.of(connection, image_id, around)
        return ImageObjects(
            image_id,
            [each["label"] for each in rows],
            [each["mask"] for each in rows],
            stage,
            around.within(stage.frame),
        )

    return made_ahead(connection, job, [[each] for each in image_ids], _OBJECTS_AHEAD)
