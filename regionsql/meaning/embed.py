"""Embedding what has no embedding yet. It commits as it goes, so a kill costs a few seconds of work."""

import logging
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..db.foreign_keys import foreign_keys_aside
from ..db.statements import among, registered, scalar
from ..db.transactions import transaction
from ..errors import ArgumentError, ModelError
from ..format.layout import Layout
from ..storage.models import recorded_model, unembedded
from ..udfs.arrow import MEANING
from ..udfs.meaning.hub import DEFAULT_MODEL
from ..udfs.meaning.model import Model, Vectors, as_bytes, model_of, open_model, unit
from ..udfs.meaning.words import vocabulary, vocabulary_vectors
from ..wording import counted
from ..work.batches import BatchWriter
from ..work.jobs import Failed
from ..work.progress import Progress
from ..work.runners import running
from . import phrases
from .jobs import Batch, Embedding, Outcome
from .object_jobs import EmbeddingObjects, ImageObjects, object_jobs, pending_objects
from .pending import batches, pending

COMMIT_SECONDS = 5.0
# The label under which an image's own embedding travels with those of its regions.
_SCENE = -1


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


class _Writer(BatchWriter[pa.Table]):
    """Nothing changes before the first commit, so a model that fails at once costs no old embedding."""

    def __init__(self, connection: DuckDBPyConnection, layout: Layout, model: Model, is_new: bool) -> None:
        super().__init__(connection, COMMIT_SECONDS)
        self._layout, self._model, self._is_new = layout, model, is_new
        self._tables = ("regions", layout.name("objects"))
        self._words = unit(vocabulary_vectors(model)) if model.has_words else None
        stored = (
            f"SELECT len(({layout.column('meaning')}).vector) AS _rq_width FROM regions WHERE _rq_width > 0 LIMIT 1"
        )
        self._width = None if is_new else scalar(connection, f"SELECT ({stored})")

    def add(self, image_ids: list[int], labels: Sequence[int], found: np.ndarray) -> None:
        vectors = as_bytes(found)
        count, width = vectors.shape
        if width != (self._width or width):
            raise ArgumentError(f"{self._model.name} gave vectors of {width} numbers, after others of {self._width}")
        self._width, best, subjects = width, pa.nulls(count, pa.float32()), pa.nulls(count, pa.string())
        if self._words is not None:
            # Not by BLAS, whose threads would go on spinning against those of the model.
            cosines = np.einsum("rd,wd->rw", unit(vectors), self._words)
            best, subjects = pa.array(cosines.max(axis=1)), pa.array(vocabulary()[at] for at in cosines.argmax(axis=1))
        lists = pa.ListArray.from_arrays(np.arange(count + 1) * width, vectors.ravel())
        meanings = pa.StructArray.from_arrays(
            [pa.array([self._model.tag] * count, pa.int32()), lists, best], fields=MEANING
        )
        rows = {"label": np.array(labels, np.int64), "meaning": meanings, "subject": subjects}
        self._batch += [pa.table({"image_id": [each] * count, **rows}) for each in image_ids]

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
                WHERE {among("images.image_id", ids)} AND images.image_id = new.image_id AND new.label = {_SCENE}"""
            )


def _take(batch: Batch, outcome: Outcome | Failed, writer: _Writer, report: EmbedReport) -> None:
    if isinstance(outcome, Failed):
        report.left |= {row["path"]: outcome.reason for copies in batch for row in copies.rows}
        return
    for (image_ids, _), found in zip(batch, outcome, strict=True):
        if isinstance(found, Vectors):
            writer.add(image_ids, range(_SCENE, len(found.regions)), np.vstack([found.scene, found.regions]))
            report.images += len(image_ids)
            report.regions += len(image_ids) * len(found.regions)
        else:
            report.left |= found


def _take_objects(job: ImageObjects, outcome: np.ndarray | Failed, writer: _Writer, report: EmbedReport) -> None:
    if isinstance(outcome, Failed):
        report.left[job.stage.row["path"]] = outcome.reason
    elif job.labels:
        writer.add([job.image_id], job.labels, outcome)
        report.objects += len(job.labels)


def embed(
    connection: DuckDBPyConnection,
    wanted: Any,
    replace: bool,
    progress: Progress,
    workers: int = 0,
    scheduler: str | None = None,
) -> EmbedReport:
    """By default in this process: a model uses every core by itself, and each worker would hold a copy of it."""
    started, layout = time.monotonic(), Layout.of(connection)
    recorded = recorded_model(connection, layout)
    groups, with_objects = pending(connection, layout, replace), pending_objects(connection, layout, replace)
    if wanted is None and recorded and not replace:
        if not (groups or with_objects):
            return EmbedReport(recorded.name, seconds=time.monotonic() - started)
        model = model_of(recorded.tag)
    else:
        model = open_model(wanted if wanted is not None else recorded.name if recorded else DEFAULT_MODEL)
        if recorded and model.tag != recorded.tag and not replace:
            raise ModelError(
                f"this library's embeddings come from {recorded.name}. To drop them for {model.name}, "
                "embed with --replace, or replace=True"
            )
    report, writer = EmbedReport(model.name), _Writer(connection, layout, model, replace or not recorded)
    with writer.committing(), closing(progress):
        progress.begin(len(groups))
        with running(Embedding(model), workers, scheduler) as runner:
            for batch, outcome in runner.outcomes(batches(connection, groups), writer.commit_if_due):
                _take(batch, outcome, writer, report)
                progress.advance(len(batch))
                writer.commit_if_due()
        if with_objects:
            progress.begin(len(with_objects), "images with objects")
            with running(EmbeddingObjects(model), workers, scheduler) as others:
                for job, vectors in others.outcomes(
                    object_jobs(connection, layout, with_objects, replace), writer.commit_if_due
                ):
                    _take_objects(job, vectors, writer, report)
                    progress.advance()
                    writer.commit_if_due()
    if not (recorded and report.left):  # With every file out of reach, to replace would only lose what there is.
        writer.adopt_model()
    if recorded and recorded.name != model.name and recorded.tag == model.tag:  # The same weights, in another place.
        connection.execute(f"UPDATE {layout.name('meaning_model')} SET name = ?", [model.name])
    recorded_model(connection, layout)
    report.unembedded, report.seconds = unembedded(connection, layout), time.monotonic() - started
    return report


def keep_up(connection: DuckDBPyConnection, progress: Progress) -> tuple[int, float]:
    """After a job that adds rows, which stands even where the model is not to be had. Gives `unembedded` and `seconds`."""
    try:
        done = embed(connection, None, False, progress)
        return done.unembedded, done.seconds
    except ModelError as error:
        logging.getLogger("regionsql").warning(f"The new images have no embeddings yet: {error}")
        return unembedded(connection, Layout.of(connection)), 0.0
