"""Annotations for images that the library holds, or is just ingesting."""

import os
import time
from pathlib import Path
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection

from ..annotations.coco import read_coco
from ..annotations.map_sources import is_of_map, is_path
from ..annotations.objects import Annotation, Objects, summary
from ..annotations.pairing import Pairing, as_named
from ..annotations.stacks import is_stack
from ..annotations.text import is_yaml, read_names
from ..db.statements import among
from ..errors import ArgumentError, ImageError
from ..ground.geo_extra import need_geo
from ..ingest.annotation_sources import AnnotationSet, Source, checked_source, read_source
from ..ingest.masks import Masks
from ..ingest.report import Report
from ..objects.layers import layer_name, sources
from ..storage.blobs import is_blob
from ..udfs.files.paths import is_virtual
from ..udfs.names import path_to_text
from ..udfs.settings import Settings
from ..wording import counted
from ..work.progress import Progress
from .importing import Import
from .results_lists import as_coco, as_json, is_results_list
from .writer import ObjectReport

# The layer that an ingest with masks fills, and those of masks and of results that come from no file.
MASKS, ADDED, RESULTS = "masks", "added", "results"


class MapOptions(NamedTuple):
    """How a map's shapes are read: the column of their class, their coordinate system, and their file's layer."""

    by: str | None
    crs: Any
    shapes_layer: str | None


def add_objects(
    connection: DuckDBPyConnection,
    given: Any,
    layer: Any,
    ids_from: Any,
    reading: MapOptions,
    options: dict[str, Any],
    workers: int,
    progress: Progress,
) -> ObjectReport:
    """`options` are those of `Settings` that say how annotations are read."""
    if is_of_map(given):
        return _add_shapes(connection, given, layer, reading, options, workers, progress)
    if any(each is not None for each in reading):
        raise ArgumentError("by, crs and shapes_layer go with a vector file or geometries, and the source is neither")
    started, are_results = time.monotonic(), False
    if not isinstance(ids_from, str | os.PathLike | None):
        raise ArgumentError(f"ids_from is a layer's name or a COCO file, not {ids_from!r:.60}")
    settings = _settings(options)

    def completed(content: Any) -> Any:
        nonlocal are_results
        are_results = is_results_list(content)
        return as_coco(connection, content, ids_from, settings.classes) if are_results else content

    source: Source = {} if isinstance(given, list) and is_results_list(given) else checked_source(given, "source")
    usual = RESULTS if isinstance(given, list) else _usual_layer(source)
    job = Import(connection, layer_name(usual if layer is None else layer), settings, {}, restores=True)
    if isinstance(given, list):
        found = AnnotationSet(*read_coco(Path("the list"), completed(as_json(given))))
    else:
        found = read_source(source, settings, "source", completed)
    title = path_to_text(source) if isinstance(source, Path) else "the source"
    paired = _paired(connection, found, title, job.report)
    if are_results:  # A list does not name the images in which nothing was found.
        covered = among("image_id", list(sources(connection, job.report.layer)))
        for (path,) in connection.execute(
            f"SELECT DISTINCT path FROM images WHERE {covered} AND NOT missing"
        ).fetchall():
            if path not in job.report.errors:
                paired.setdefault(path, Annotation(path, [], Objects([])))
    report = job.run(paired, workers, progress)
    for path, reason in job.astray.items():
        report.warn(path, f"{reason}. If they are for the picture as it is now, add them to another layer")
    report.seconds = time.monotonic() - started
    return report


def _add_shapes(
    connection: DuckDBPyConnection,
    given: Any,
    layer: Any,
    reading: MapOptions,
    options: dict[str, Any],
    workers: int,
    progress: Progress,
) -> ObjectReport:
    need_geo()
    from ..annotations.features import read_features
    from .from_maps import paired_by_place

    started, settings = time.monotonic(), _settings(options)
    usual = reading.shapes_layer or (path_to_text(Path(given).stem) if is_path(given) else ADDED)
    origin = repr((Path(given).expanduser().resolve().as_posix(), reading.shapes_layer)) if is_path(given) else None
    job = Import(connection, layer_name(usual if layer is None else layer), settings, {}, restores=True, origin=origin)
    features = read_features(given, reading.crs, reading.shapes_layer)
    report = job.run(paired_by_place(connection, features, reading.by, settings.classes, job.report), workers, progress)
    report.seconds = time.monotonic() - started
    return report


def _settings(options: dict[str, Any]) -> Settings:
    if isinstance(options["classes"], str | Path):
        options = options | {"classes": read_names(Path(options["classes"]).expanduser())}
    return Settings(**{name: value for name, value in options.items() if value is not None})


def _usual_layer(source: Source) -> str:
    if not isinstance(source, Path):
        return ADDED
    return path_to_text(source.name if source.is_dir() else source.parent.name if is_yaml(source) else source.stem)


def _paired(
    connection: DuckDBPyConnection, found: AnnotationSet, title: str, report: ObjectReport
) -> dict[str, Annotation]:
    """By path. What is wrong goes into the report."""
    files = "SELECT path, any_value(modified_ns), any_value(content_hash) FROM images WHERE NOT missing GROUP BY 1 ORDER BY 1"
    rows = connection.execute(files).fetchall()

    pairing, paired = Pairing(found.annotations, lambda *_: False), {}
    for path, time_ns, own in rows:
        pairing.add_listed(as_named(path), own if is_blob(time_ns) or is_virtual(path) else None, is_blob(time_ns))
    for path, _, _ in rows:
        try:
            if annotation := pairing.find(as_named(path)):
                paired[path] = annotation
                if annotation.faults:
                    report.warnings[path] = annotation.left_out()
        except ImageError as error:
            report.errors[path] = str(error)
    if not found.annotations:
        raise ArgumentError(f"{title} holds no annotations. For a COCO file, give the file and not its folder")
    if not paired and not report.errors:
        raise ArgumentError(
            f"{title} is for images that are not in the library, such as {found.annotations[0].title}: ingest them first. "
            "Where a file of that name lies beside the annotations, they are taken to be for that one"
        )
    used = set(paired.values())
    notes = [f"left out: {summary(found.faults)}"] if found.faults else []
    if unused := [each.title for each in found.annotations if each not in used]:
        notes.append(
            f"{counted(len(unused), 'annotated image', ('is', 'are'))} not in the library under that name, such as {unused[0]}"
        )
    if notes:
        report.warnings[title] = "; ".join(notes)
    return paired


def keep_uncarved(
    connection: DuckDBPyConnection, masks: Masks, settings: Settings, report: Report, workers: int, progress: Progress
) -> None:
    """After an ingest whose regions come from annotations. It has reported what is wrong with them."""
    started = time.monotonic()
    paired = {
        path: each
        for path, each in masks.given.items()
        if path not in report.errors and (isinstance(each.mask, Objects) or is_stack(each.mask))
    }
    if paired:
        job = Import(connection, MASKS, settings, masks.orientations, restores=False)
        done = job.run(paired, workers, progress)
        for path, reason in job.astray.items():
            report.warn(path, f"{reason}. Its regions lie where the annotations say")
        for path, reason in done.errors.items():
            report.warn(path, f"has regions, but no objects: {reason}")
        report.objects, report.seconds = report.objects + done.added, report.seconds + time.monotonic() - started
