"""Committing embeddings in batches."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..db.foreign_keys import foreign_keys_aside
from ..db.statements import among, registered, scalar
from ..db.transactions import transaction
from ..errors import ArgumentError, ModelError
from ..format.layout import Layout
from ..storage.models import Recorded
from ..udfs.arrow import MEANING
from ..udfs.meaning.model import Model, as_bytes, unit
from ..udfs.meaning.words import vocabulary, vocabulary_vectors
from ..wording import counted
from ..work.batches import BatchWriter
from . import phrases

COMMIT_SECONDS = 5.0
# The label under which an image's own embedding travels with those of its regions.
SCENE = -1


@dataclass
class EmbedReport:
    """`left` maps each file that was out of reach to the cause. `unembedded` counts the regions and objects that still wait."""

    model: str
    images: int = 0
    regions: int = 0
    unembedded: int = 0
    seconds: float = 0.0
    left: dict[str, str] = field(default_factory=dict)
    objects: int = 0

    def __str__(self) -> str:
        done = f"{counted(self.images, 'image')} and {counted(self.regions, 'region')}"
        left = f"; {counted(len(self.left), 'file')} and {counted(self.unembedded, 'region')} left for later"
        objects = f", with {counted(self.objects, 'object')}," if self.objects else ""
        return f"{done}{objects} embedded in {self.seconds:.1f} s{left if self.left else ''}"


def check_same_model(recorded: Recorded | None, model: Model, replace: bool) -> None:
    if recorded and model.tag != recorded.tag and not replace:
        raise ModelError(
            f"this library's embeddings come from {recorded.name}. To drop them for {model.name}, "
            "embed with --replace, or replace=True"
        )


def as_lists(vectors: np.ndarray) -> pa.Array:
    return pa.ListArray.from_arrays(np.arange(len(vectors) + 1) * vectors.shape[1], vectors.ravel())


class Writer(BatchWriter[pa.Table]):
    """Nothing changes before the first commit, so a model that fails at once costs no old embedding."""

    def __init__(self, connection: DuckDBPyConnection, layout: Layout, model: Model, is_new: bool) -> None:
        super().__init__(connection, COMMIT_SECONDS)
        self._layout, self._model, self._is_new = layout, model, is_new
        self._tables = ("regions", layout.name("objects"))
        if is_new:
            phrases.warm_up(connection, layout, model)
        self._words = unit(vocabulary_vectors(model)) if model.has_words else None
        stored = (
            f"SELECT len(({layout.column('meaning')}).vector) AS _rq_width FROM regions WHERE _rq_width > 0 LIMIT 1"
        )
        self._width = None if is_new else scalar(connection, f"SELECT ({stored})")

    def add(self, image_ids: list[int], labels: Sequence[int], found: np.ndarray) -> None:
        """For each of some copies of a picture."""
        rows = self._rows(labels, found)
        self._batch += [pa.table({"image_id": [each] * len(found), **rows}) for each in image_ids]

    def _rows(self, labels: Sequence[int] | np.ndarray, found: np.ndarray) -> dict[str, pa.Array]:
        vectors = as_bytes(found)
        count, width = vectors.shape
        if width != (self._width or width):
            raise ArgumentError(f"{self._model.name} gave vectors of {width} numbers, after others of {self._width}")
        self._width, best, subjects = width, pa.nulls(count, pa.float32()), pa.nulls(count, pa.string())
        if self._words is not None:
            # Not by BLAS, whose threads would go on spinning against those of the model.
            cosines = np.einsum("rd,wd->rw", unit(vectors), self._words)
            best, subjects = pa.array(cosines.max(axis=1)), pa.array(vocabulary()[at] for at in cosines.argmax(axis=1))
        meanings = pa.StructArray.from_arrays(
            [pa.array([self._model.tag] * count, pa.int32()), as_lists(vectors), best], fields=MEANING
        )
        return {"label": pa.array(np.array(labels, np.int64)), "meaning": meanings, "subject": subjects}

    def adopt_model(self) -> None:
        """Make it the library's, though it has embedded nothing."""
        if self._is_new:
            self._change([])

    def _write(self, batch: list[pa.Table]) -> None:
        if batch:
            self._change(batch)

    def _change(self, tables: list[pa.Table]) -> None:
        with transaction(self._connection), foreign_keys_aside(self._connection):
            if self._is_new:
                self._adopt()
            if tables:
                self._store(pa.concat_tables(tables))
        self._is_new = False

    def _adopt(self) -> None:
        meaning, subject, scene, record = map(
            self._layout.name, ("meaning", "subject", "scene_meaning", "meaning_model")
        )
        self._connection.execute(f"UPDATE images SET {scene} = NULL WHERE {scene} IS NOT NULL; DELETE FROM {record}")
        for table in self._tables:
            self._connection.execute(
                f"UPDATE {table} SET {meaning} = NULL, {subject} = NULL WHERE {meaning} IS NOT NULL"
            )
        self._connection.execute(
            f"INSERT INTO {record} (model, name) VALUES (?, ?)", [self._model.tag, self._model.name]
        )
        phrases.renew(self._connection, self._layout, self._model)

    def _store(self, new: pa.Table) -> None:
        meaning, subject, scene = map(self._layout.name, ("meaning", "subject", "scene_meaning"))
        ids = np.unique(new["image_id"])
        with registered(self._connection, "_rq_new", new):
            for table in self._tables:
                self._connection.execute(
                    f"""UPDATE {table} own SET {meaning} = new.meaning, {subject} = new.subject FROM _rq_new new
                    WHERE {among("own.image_id", ids)} AND own.image_id = new.image_id AND own.label = new.label"""
                )
            self._connection.execute(
                f"""UPDATE images SET {scene} = new.meaning FROM _rq_new new
                WHERE {among("images.image_id", ids)} AND images.image_id = new.image_id AND new.label = {SCENE}"""
            )
