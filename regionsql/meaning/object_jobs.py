"""Embedding the objects of one image, as any worker does it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection

from ..db.statements import scalar
from ..errors import ImageError
from ..format.layout import Layout
from ..pixels.originals import stored_image
from ..pixels.stage import Stage
from ..storage.stored_objects import in_images, stored_objects
from ..udfs.meaning.windows import embed_objects
from ..udfs.objects.mask import Mask
from ..udfs.values import Window
from ..work.feeding import made_ahead
from ..work.jobs import Failed
from .jobs import WithModel

_AHEAD = 64


class ImageObjects(NamedTuple):
    image_id: int
    labels: list[int]
    masks: list[Mask]
    stage: Stage
    # What the model may see: the photo, or a tile with half of each neighbour.
    frame: Window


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
    def job(image_id: int) -> ImageObjects:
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

    return made_ahead(job, image_ids, _AHEAD)


class EmbeddingObjects(WithModel[ImageObjects, np.ndarray | Failed]):
    def perform(self, job: ImageObjects) -> np.ndarray | Failed:
        try:
            return embed_objects(
                self.model(), job.masks, job.frame, lambda window, side: job.stage.shrunk(window, side).rgb
            )
        except ImageError as error:
            return Failed(str(error))
