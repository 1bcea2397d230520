"""Running a detector over the images that it has not seen. It commits as it goes, so a kill costs a few seconds of work."""

import logging
import time
from contextlib import closing
from functools import partial
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection

from ..db.statements import among, literal, scalar
from ..db.transactions import transaction
from ..errors import ArgumentError, ModelError, one_line
from ..format.layout import Layout
from ..ingest.report import Report
from ..objects.layers import IS_PENDING, OUTDATED, PASSED_OVER, Covered, Layer, layer_name, layers, record
from ..objects.replacing import Sighting
from ..objects.succession import Run, outdate, pass_over_others
from ..udfs.files.paths import is_url
from ..udfs.finders import models
from ..udfs.meaning.model import OWN
from ..udfs.objects.found import Finder
from ..wording import counted
from ..work.clients import Scheduler
from ..work.feeding import made_ahead
from ..work.jobs import Failed, Runner
from ..work.progress import Progress
from ..work.runners import running
from .looking import Look, Looking, Seen
from .writer import ObjectReport, Writer

DETECTED, ANYTHING = "detected", "anything"
_EVERY_IMAGE = "true"
_AHEAD = 32
# The users' functions, by the id of the library and the layer that each fills. Two may have one name.
_functions: dict[tuple[str, str], Finder] = {}


def _finder(connection: DuckDBPyConnection, layer: str, wanted: Any, anything: bool) -> Finder:
    key = Layout.of(connection).library_id, layer
    if isinstance(wanted, str) and wanted.startswith(OWN):
        if key not in _functions or _functions[key].name != wanted:
            raise ModelError(f"the layer is filled by your {wanted}: pass the function to detect first")
        return _functions[key]
    finder = models.open_anything(wanted) if anything else models.open_detector(wanted)
    if callable(wanted):
        _functions[key] = finder
    return finder


def _chosen(connection: DuckDBPyConnection, condition: str) -> list[int]:
    return scalar(connection, f"SELECT list(images.image_id) FROM images WHERE {condition}") or []


def _pending(connection: DuckDBPyConnection, layer: str, source: str | None, chosen: list[int]) -> list[list[int]]:
    """Those that `source` has not seen, or with None that no detector has. Copies go together, and missing files are left out."""
    covered = Layout.of(connection).table("layer_images")
    is_done = f"NOT {IS_PENDING}" if source is None else f"source = {literal(source)}"
    done = f"SELECT image_id FROM {covered} WHERE layer = {literal(layer)} AND {is_done}"
    found = f"""SELECT list(image_id ORDER BY image_id) FROM images ANTI JOIN ({done}) USING (image_id)
        WHERE {among("image_id", chosen)} AND NOT missing
        GROUP BY content_hash, side_hash, if(tile_x IS NULL, NULL, image_id) ORDER BY min(image_id)"""
    return [ids for (ids,) in connection.execute(found).fetchall()]


def _stale(connection: DuckDBPyConnection, layer: Layer, source: str | None, chosen: list[int]) -> list[int]:
    """The tiles that were passed over, and the tiles and edited photos that another detector than `source` has looked at."""
    last_looker = f"coalesce(source, {literal(layer.detector and layer.detector['model'])})"
    is_stale = (
        f"source = '{PASSED_OVER}'" if source is None else f"{last_looker} NOT IN ({literal(source)}, '{OUTDATED}')"
    )
    found = f"""SELECT list(image_id) FROM {Layout.of(connection).table("layer_images")} WHERE layer = {literal(layer.layer)} AND {is_stale}
        AND image_id IN (SELECT image_id FROM images WHERE NOT missing AND {among("image_id", chosen)})
        AND (source IS NULL OR image_id IN (SELECT image_id FROM images WHERE tile_x IS NOT NULL))"""
    return scalar(connection, found) or []


def detect(
    connection: DuckDBPyConnection,
    wanted: Any,
    anything: bool,
    conditions: list[str],
    name: Any,
    replace: bool,
    progress: Progress,
    scheduler: Scheduler = None,
    follows_ingest: bool = False,
) -> ObjectReport:
    """An image is looked at if it meets any of the `conditions`, or if there is none.

    One that `follows_ingest` lets another model's work stand.
    """
    started, name = time.monotonic(), layer_name((ANYTHING if anything else DETECTED) if name is None else name)
    layer = layers(connection).get(name)
    if layer and not layer.detector:
        raise ArgumentError(f"the layer {name!r} holds objects that you added: give detect another layer")
    before = layer.detector if layer and layer.detector else {"conditions": []}
    if layer and before["anything"] != anything:
        raise ArgumentError(
            f"the layer {name!r} was detected {'without' if anything else 'with'} anything: give another layer"
        )
    conditions = conditions or [_EVERY_IMAGE]
    chosen = _chosen(connection, " OR ".join(conditions))
    source = before["model"] if wanted is None and layer else _finder(connection, name, wanted, anything).name
    required = None if follows_ingest else source
    if layer and (outdated := chosen if replace else _stale(connection, layer, required, chosen)):
        _finder(connection, name, source, anything)
        with transaction(connection):
            outdate(connection, name, outdated)

    remembered = list(dict.fromkeys([*before["conditions"], *conditions]))
    detector = {
        "model": source,
        "anything": anything,
        "conditions": [_EVERY_IMAGE] if _EVERY_IMAGE in remembered else remembered,
    }
    layer, groups = (layer or Layer(name))._replace(detector=detector), _pending(connection, name, required, chosen)
    report = ObjectReport(layer=name, unchanged=len(chosen) - sum(map(len, groups)))
    if groups:
        finder, pending = _finder(connection, name, source, anything), [each for ids in groups for each in ids]
        if follows_ingest:
            with transaction(connection):
                pass_over_others(connection, name, pending)
        run = Run.over(connection, name, pending)
        with running(Looking(finder, anything), 0, scheduler) as runner:
            _look(connection, runner, finder, layer, groups, run, report, progress)
    else:
        with transaction(connection):
            record(connection, layer)
    report.seconds = time.monotonic() - started
    return report


def _look(
    connection: DuckDBPyConnection,
    runner: Runner[Look, Seen | Failed],
    finder: Finder,
    layer: Layer,
    groups: list[list[int]],
    run: Run,
    report: ObjectReport,
    progress: Progress,
) -> None:
    classes = [{"id": number, "name": name, "supercategory": None} for number, name in finder.classes.items()]
    writer = Writer(connection, layer._replace(categories=classes), report, run)
    coarse = 0
    progress.begin(len(groups))
    with writer.committing(), closing(progress):
        looks = made_ahead(connection, partial(Look.at, connection), groups, _AHEAD)
        for look, outcome in runner.outcomes(looks, writer.commit_if_due):
            if isinstance(outcome, Failed):
                report.errors[look.stage.row["path"]] = outcome.reason
            else:
                coarse += outcome.is_coarse * len(look.image_ids)
                window = None if look.window == look.stage.frame == look.stage.own else look.window
                for image_id in look.image_ids:
                    writer.add(
                        Sighting(
                            Covered(image_id, finder.name), outcome.objects, window, may_grow=image_id in run.edited
                        )
                    )
            progress.advance()
            writer.commit_if_due()
    if not report.images and any(map(is_url, report.errors)):  # An ingest that brings signed URLs is to fill it.
        with transaction(connection):
            record(connection, layer._replace(categories=classes))
    if coarse:
        report.warnings["blobs"] = (
            f"{counted(coarse, 'image', ('was', 'were'))} seen only as a thumbnail, which is all that is kept of a blob: "
            "small things are missed"
        )


def keep_up(connection: DuckDBPyConnection, report: Report, progress: Progress, scheduler: Scheduler) -> None:
    """After an ingest, which stands even where a model is not to be had."""
    for name, detector, _ in layers(connection).values():
        try:
            if detector and detector["conditions"]:
                anything, conditions = detector["anything"], detector["conditions"]
                done = detect(
                    connection, None, anything, conditions, name, False, progress, scheduler, follows_ingest=True
                )
                report.objects, report.seconds = report.objects + done.added, report.seconds + done.seconds
                report.warnings |= done.warnings
                for path, reason in done.errors.items():
                    report.warn(path, f"has no objects in the layer {name!r} yet: {reason}")
        except (ModelError, ArgumentError, duckdb.ProgrammingError, duckdb.DataError) as error:
            logging.getLogger("regionsql").warning(
                f"The new images have no objects in the layer {name!r} yet: {one_line(error)}"
            )
