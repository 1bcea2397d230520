"""Embedding a few pictures, as any worker does it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..errors import ImageError
from ..pixels.stage import seen
from ..udfs.imaging.encode import STAND_IN_SIDE, decode_labels
from ..udfs.meaning.model import Model, Own, Vectors, View, model_of, recorded, view_of
from ..udfs.values import Row
from ..work import jobs as kinds
from ..work.jobs import Work, read_ahead


class Copies(NamedTuple):
    """The stored images of one picture. Any of them that can be read serves for all."""

    image_ids: list[int]
    rows: list[Row]


# By path: why it could not be read.
Unread = dict[str, str]
Batch = list[Copies]
Outcome = list[Vectors | Unread]


class WithModel(Work[kinds.Job, kinds.Outcome]):
    def __init__(self, model: Model) -> None:
        # A user's function travels to the workers. A pretrained model they open by its name.
        self._name, self._tag, self._own = model.name, model.tag, model if isinstance(model, Own) else None

    def prepare(self) -> None:
        recorded[self._tag] = self._name
        self.model()

    def model(self) -> Model:
        return self._own or model_of(self._tag)


class Embedding(WithModel[Batch, Outcome]):
    def perform(self, job: Batch) -> Outcome:
        return self._embed(map(_see, job))

    def perform_in_turn(self, jobs: Iterable[Batch]) -> Iterator[tuple[Batch, Outcome]]:
        return ((job, self._embed(read)) for job, read in read_ahead(lambda job: list(map(_see, job)), jobs))

    def _embed(self, pictures: Iterable[View | Unread]) -> Outcome:
        read = list(pictures)
        views = [each for each in read if isinstance(each, View)]
        found = iter(self.model().embed(views) if views else ())
        return [next(found) if isinstance(each, View) else each for each in read]


def _see(copies: Copies) -> View | Unread:
    unread = {}
    for row in copies.rows:
        try:
            picture = seen(row, STAND_IN_SIDE)
            return view_of(picture.rgb, picture.valid, decode_labels(row["label_map"]))
        except ImageError as error:
            unread[row["path"]] = str(error)
    return unread
