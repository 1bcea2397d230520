"""Embedding a few pictures, or the objects of one, as any worker does it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..errors import ImageError, ModelError, RegionSQLError, one_line
from ..pixels.stage import Stage, seen
from ..udfs.imaging.encode import STAND_IN_SIDE, decode_labels
from ..udfs.meaning.model import Model, Own, Vectors, View, model_of, recorded, view_of
from ..udfs.meaning.windows import embed_objects
from ..udfs.objects.mask import Mask
from ..udfs.values import Row, Window
from ..work.ahead import read_ahead
from ..work.jobs import Failed, Work


class Copies(NamedTuple):
    """The stored images of one picture. Any of them that can be read serves for all."""

    image_ids: list[int]
    rows: list[Row]


class ImageObjects(NamedTuple):
    image_id: int
    labels: list[int]
    masks: list[Mask]
    stage: Stage
    # What the model may see: the photo, or a tile with half of each neighbour.
    frame: Window


# By path: why it could not be read.
Unread = dict[str, str]
Batch = list[Copies]
Job = Batch | ImageObjects
Outcome = list[Vectors | Unread] | np.ndarray | Failed


class Embedding(Work[Job, Outcome]):
    """One work does both kinds of job, so that a worker loads the model once."""

    is_threaded = True

    def __init__(self, model: Model) -> None:
        # A user's function travels to the workers. A pretrained model they open by its name.
        self._name, self._tag, self._own = model.name, model.tag, model if isinstance(model, Own) else None

    def prepare(self) -> None:
        recorded[self._tag] = self._name
        self._model()

    def _model(self) -> Model:
        return self._own or model_of(self._tag)

    def perform(self, job: Job) -> Outcome:
        pictures = [] if isinstance(job, ImageObjects) else [picture for _, picture in read_ahead(_see, job)]
        try:
            return self._embed(job, pictures)
        except RegionSQLError:
            raise
        except Exception as error:  # A fault in the user's function ends the run, as it does with no workers.
            raise ModelError(
                f"{self._name} failed on a worker, with {type(error).__name__}: {one_line(error)}"
            ) from None

    def perform_in_turn(self, jobs: Iterable[Job]) -> Iterator[tuple[Job, Outcome]]:
        def read(job: Job) -> list[View | Unread]:
            return [] if isinstance(job, ImageObjects) else list(map(_see, job))

        return ((job, self._embed(job, pictures)) for job, pictures in read_ahead(read, jobs))

    def _embed(self, job: Job, pictures: list[View | Unread]) -> Outcome:
        if isinstance(job, ImageObjects):
            return self._embed_objects(job)
        views = [each for each in pictures if isinstance(each, View)]
        found = iter(self._model().embed(views) if views else ())
        return [next(found) if isinstance(each, View) else each for each in pictures]

    def _embed_objects(self, job: ImageObjects) -> np.ndarray | Failed:
        try:
            return embed_objects(
                self._model(), job.masks, job.frame, lambda window, side: job.stage.shrunk(window, side).rgb
            )
        except ImageError as error:
            return Failed(str(error))


def _see(copies: Copies) -> View | Unread:
    unread = {}
    for row in copies.rows:
        try:
            picture = seen(row, STAND_IN_SIDE)
            return view_of(picture.rgb, picture.valid, decode_labels(row["label_map"]))
        except ImageError as error:
            unread[row["path"]] = str(error)
    return unread
