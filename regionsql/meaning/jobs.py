"""Embedding a few pictures, as any worker does it."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from ..draw.scene import original
from ..errors import ImageError
from ..storage.aside import is_aside
from ..storage.blobs import is_blob
from ..udfs.imaging.encode import STAND_IN_SIDE, decode_labels, decode_thumbnail
from ..udfs.meaning.model import Model, Own, Vectors, View, model_of, recorded, view_of
from ..udfs.values import Row
from ..work.jobs import Work

_READERS = 2


class Copies(NamedTuple):
    """The stored images of one picture. Any of them that can be read serves for all."""

    image_ids: list[int]
    rows: list[Row]


# By path: why it could not be read.
Unread = dict[str, str]
Batch = list[Copies]
Outcome = list[Vectors | Unread]


class Embedding(Work[Batch, Outcome]):
    def __init__(self, model: Model) -> None:
        # A user's function travels to the workers. A pretrained model they open by its name.
        self._name, self._tag, self._own = model.name, model.tag, model if isinstance(model, Own) else None

    def prepare(self) -> None:
        recorded[self._tag] = self._name
        self._model()

    def perform(self, job: Batch) -> Outcome:
        return self._embed(map(_see, job))

    def perform_in_turn(self, jobs: Iterable[Batch]) -> Iterator[tuple[Batch, Outcome]]:
        """Each is read while the one before it is embedded."""
        with ThreadPoolExecutor(_READERS) as readers:
            started = ((job, readers.map(_see, job)) for job in chain(jobs, [[]]))
            for (job, seen), _ in pairwise(started):
                yield job, self._embed(seen)

    def _model(self) -> Model:
        return self._own or model_of(self._tag)

    def _embed(self, pictures: Iterable[View | Unread]) -> Outcome:
        seen = list(pictures)
        views = [each for each in seen if isinstance(each, View)]
        found = iter(self._model().embed(views) if views else ())
        return [next(found) if isinstance(each, View) else each for each in seen]


def _see(copies: Copies) -> View | Unread:
    unread = {}
    for row in copies.rows:
        try:
            return view_of(*_pixels(row), decode_labels(row["label_map"]))
        except ImageError as error:
            unread[row["path"]] = str(error)
    return unread


def _pixels(row: Row) -> tuple[np.ndarray, np.ndarray]:
    if is_blob(row["modified_ns"]) or is_aside(row["path"]):  # It will never have a file.
        return decode_thumbnail(row["thumbnail"])
    picture = original(row, STAND_IN_SIDE)
    return picture.rgb, picture.valid
