"""Embedding what has no embedding yet. It commits as it goes, so a kill costs a few seconds of work."""

import logging
import time
from collections.abc import Iterable
from contextlib import closing
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection

from ..errors import ModelError
from ..format.layout import Layout
from ..storage.models import recorded_model, unembedded
from ..udfs.meaning.hub import DEFAULT_MODEL
from ..udfs.meaning.model import Vectors, is_given, model_of, open_model
from ..work.clients import Scheduler
from ..work.jobs import Failed, Runner
from ..work.progress import Progress
from ..work.runners import running
from .jobs import Batch, Embedding, ImageObjects, Job, Outcome
from .pending import batches, object_jobs, pending, pending_objects
from .writer import SCENE, EmbedReport, Writer, check_same_model


def _take(batch: Batch, outcome: Outcome, writer: Writer, report: EmbedReport) -> None:
    if isinstance(outcome, Failed):
        report.left |= {row["path"]: outcome.reason for copies in batch for row in copies.rows}
        return
    for (image_ids, _), found in zip(batch, outcome, strict=True):
        if isinstance(found, Vectors):
            writer.add(image_ids, range(SCENE, len(found.regions)), np.vstack([found.scene, found.regions]))
            report.images += len(image_ids)
            report.regions += len(image_ids) * len(found.regions)
        else:
            report.left |= found


def _take_objects(job: ImageObjects, outcome: Outcome, writer: Writer, report: EmbedReport) -> None:
    if isinstance(outcome, Failed):
        report.left[job.stage.row["path"]] = outcome.reason
    elif job.labels:
        writer.add([job.image_id], job.labels, np.asarray(outcome))
        report.objects += len(job.labels)


def _run(
    runner: Runner[Job, Outcome], jobs: Iterable[Job], writer: Writer, report: EmbedReport, progress: Progress
) -> None:
    for job, outcome in runner.outcomes(jobs, writer.commit_if_due):
        if isinstance(job, ImageObjects):
            _take_objects(job, outcome, writer, report)
            progress.advance()
        elif isinstance(outcome, Failed) and len(job) > 1:  # A picture that crashes a worker must not cost its batch.
            _run(runner, ([copies] for copies in job), writer, report, progress)
        else:
            _take(job, outcome, writer, report)
            progress.advance(len(job))
        writer.commit_if_due()


def embed(
    connection: DuckDBPyConnection,
    wanted: Any,
    replace: bool,
    progress: Progress,
    workers: int = 0,
    scheduler: Scheduler = None,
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
        check_same_model(recorded, model, replace)
    report, writer = EmbedReport(model.name), Writer(connection, layout, model, replace or not recorded)
    with writer.committing(), closing(progress), running(Embedding(model), workers, scheduler) as runner:
        progress.begin(len(groups))
        _run(runner, batches(connection, groups), writer, report, progress)
        if with_objects:
            progress.begin(len(with_objects), "images with objects")
            _run(runner, object_jobs(connection, layout, with_objects, replace), writer, report, progress)
    if not (recorded and report.left):  # With every file out of reach, to replace would only lose what there is.
        writer.adopt_model()
    if recorded and recorded.name != model.name and recorded.tag == model.tag:  # The same weights, in another place.
        connection.execute(f"UPDATE {layout.name('meaning_model')} SET name = ?", [model.name])
    recorded_model(connection, layout)
    report.unembedded, report.seconds = unembedded(connection, layout), time.monotonic() - started
    return report


def keep_up(connection: DuckDBPyConnection, progress: Progress, scheduler: Scheduler) -> tuple[int, float]:
    """After a job that adds rows, which stands even where the model is not to be had. Gives `unembedded` and `seconds`."""
    layout = Layout.of(connection)
    if (recorded := recorded_model(connection, layout)) and is_given(recorded.name):
        return unembedded(connection, layout), 0.0
    try:
        done = embed(connection, None, False, progress, scheduler=scheduler)
        return done.unembedded, done.seconds
    except ModelError as error:
        logging.getLogger("regionsql").warning(f"The new images have no embeddings yet: {error}")
        return unembedded(connection, layout), 0.0
