"""Storing annotations as the objects of a layer, for the images that they have been paired with."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection

from ..annotations.frame import Frame
from ..annotations.masks_of_shapes import found_in, turned
from ..annotations.objects import Annotation, Objects
from ..annotations.stacks import prepared_mask
from ..db.statements import scalar
from ..db.transactions import transaction
from ..errors import ArgumentError, ImageError
from ..format.layout import Layout
from ..objects.layers import (
    MOVED_FROM,
    THINNED,
    Covered,
    Layer,
    drop_renamed_categories,
    layers,
    record,
    sources,
    words_of,
)
from ..objects.replacing import Sighting
from ..objects.rows import described
from ..pixels.identity import hash_file
from ..pixels.originals import stored_image
from ..pixels.stage import Stage, holding_most, tiles_of_file
from ..storage.blobs import is_blob
from ..udfs.imaging.direction import UPRIGHT
from ..udfs.imaging.mask_reader import exif_orientation
from ..udfs.imaging.opening import reading_errors
from ..udfs.imaging.raster import open_raster
from ..udfs.names import text_to_path
from ..udfs.objects.found import Found
from ..udfs.settings import Settings
from ..udfs.values import MAX_OBJECTS, Row, Window
from ..work.jobs import Failed, Work
from ..work.progress import Progress
from ..work.runners import running
from .writer import ObjectReport, Writer

# For fewer files than this, workers take longer to start than they save.
_WORTH_WORKERS = 300


class _Digests(NamedTuple):
    """Of where an image's annotations lie, and of all else that they say."""

    shapes: str
    facts: str

    @property
    def source(self) -> str:
        return f"shapes={self.shapes} facts={self.facts}"


class _Job(NamedTuple):
    image: Covered
    path: str
    found: list[Found]
    # There is none where there is nothing to describe.
    stage: Stage | None


class _Describing(Work[_Job, list[Row] | Failed]):
    def prepare(self) -> None:
        pass

    def perform(self, job: _Job) -> list[Row] | Failed:
        try:
            return [described(job.stage, each) for each in job.found if job.stage]
        except ImageError as error:
            return Failed(str(error))


class Import:
    """`orientations` says how EXIF turned those blobs of which that is known.

    One that `restores` brings back what the user has removed, even from annotations that have not changed.
    """

    def __init__(
        self,
        connection: DuckDBPyConnection,
        layer: str,
        settings: Settings,
        orientations: Mapping[str, int],
        *,
        restores: bool,
    ) -> None:
        self._connection, self._settings, self._orientations = connection, settings, orientations
        self._restores = restores
        # The files whose objects an edit has moved. The annotations that those came from would only put them back.
        self.moved: list[str] = []
        self._layer = layers(connection).get(layer) or Layer(layer)
        if self._layer.detector:
            raise ArgumentError(f"the layer {layer!r} is filled by detect: give these objects another layer")
        self._sources, self.report = sources(connection, layer), ObjectReport(layer=layer)

    def run(self, paired: Mapping[str, Annotation], workers: int, progress: Progress) -> ObjectReport:
        """`paired` is by path."""
        pending, layer = list(self._pending(paired)), self._layer
        for categories in {id(each.categories): each.categories for each in paired.values()}.values():
            layer = layer.with_categories(categories)
        writer, jobs = (
            Writer(self._connection, layer, self.report),
            (job for each in pending for job in self._jobs(*each)),
        )
        progress.begin(len(pending))
        counted = set[str]()
        with (
            writer.committing(),
            closing(progress),
            running(_Describing(), workers * (len(pending) >= _WORTH_WORKERS), None) as runner,
        ):
            for job, outcome in runner.outcomes(jobs, writer.commit_if_due):
                if isinstance(outcome, Failed):
                    self.report.errors[job.path] = outcome.reason
                else:
                    writer.add(Sighting(job.image, outcome))
                progress.advance(job.path not in counted)
                counted.add(job.path)
                writer.commit_if_due()
        if self.report.images or (self.report.unchanged and layer.categories != self._layer.categories):
            with transaction(self._connection):
                record(self._connection, layer)
                drop_renamed_categories(self._connection, layer)
        return self.report

    def _pending(self, paired: Mapping[str, Annotation]) -> Iterator[tuple[str, Annotation, Any, Covered]]:
        """Each file that has not these very annotations yet, with their shapes and its first image."""
        held = f"SELECT list(DISTINCT image_id) FROM {Layout.of(self._connection).name('objects')} WHERE layer = ?"
        filled = set(scalar(self._connection, held, [self._layer.layer]) or ())
        files = "SELECT path, any_value(content_hash), list(image_id ORDER BY image_id) FROM images GROUP BY path ORDER BY 3"
        for path, content_hash, image_ids in self._connection.execute(files).fetchall():
            if not (annotation := paired.get(path)):
                continue
            try:
                if annotation.refusal:
                    raise ImageError(f"its annotations cannot be used: {annotation.refusal}")
                mask = prepared_mask(annotation.mask)
                digests = self._digests_for(mask, annotation)
            except ImageError as error:
                self.report.errors[path] = str(error)
                continue
            before = [words_of(self._sources.get(each)) for each in image_ids]
            is_emptied = filled.isdisjoint(image_ids) and not (isinstance(mask, Objects) and not mask.shapes)
            has_moved = any(
                words.get("shapes") == digests.shapes and words.get(MOVED_FROM, content_hash) != content_hash
                for words in before
            )
            if has_moved and not (is_emptied and any(THINNED in words for words in before)):
                self.moved.append(path)
            elif (self._restores and is_emptied) or not all(self._is_stored(digests, words) for words in before):
                given_name = None if annotation.given_id is None or annotation.title == path else annotation.title
                yield path, annotation, mask, Covered(image_ids[0], digests.source, annotation.given_id, given_name)
                continue
            self.report.unchanged += len(image_ids)

    def _is_stored(self, digests: _Digests, words: dict[str, str]) -> bool:
        """Here, objects that have moved were on a picture that has since been put back."""
        if (words.get("shapes"), words.get("facts")) != digests:
            return False
        return not self._restores if THINNED in words else MOVED_FROM not in words

    def _digests_for(self, mask: Any, annotation: Annotation) -> _Digests:
        settings, shapes, facts = self._settings, list[object](), list[object]([annotation.given_id])
        if isinstance(mask, Objects):
            shapes += (
                [(shape.form, shape.data) for shape in mask.shapes],
                mask.size,
                mask.panoptic and _hash(mask.panoptic),
            )
            facts += [(shape.value, shape.name, shape.facts) for shape in mask.shapes]
        else:
            shapes += _hash(mask), settings.instances, settings.ignore
            facts.append(settings.classes)
        return _Digests(_digest((shapes, settings.drawn_on)), _digest(facts))

    def _jobs(self, path: str, annotation: Annotation, mask: Any, first: Covered) -> Iterator[_Job]:
        """One for each of a file's images."""
        row, faults = stored_image(self._connection, first.image_id), list[str]()
        places = tiles_of_file(self._connection, first.image_id, row)
        try:
            with reading_errors():
                found = (self._in_photo if row["tile_x"] is None else self._in_raster)(row, mask, faults)
            by_image = _shared_out(found, places, faults)
        except ImageError as error:
            self.report.errors[path] = str(error)
            return
        if faults:
            self.report.warnings[path] = annotation.left_out(faults)
        for image_id in places:
            own = by_image[image_id]
            stage = Stage.of(self._connection, image_id, Window.around(each.mask.box for each in own)) if own else None
            yield _Job(first if image_id == first.image_id else Covered(image_id, first.source), path, own, stage)

    def _in_photo(self, row: Row, mask: Any, faults: list[str]) -> list[Found]:
        path = row["path"]
        if not is_blob(row["modified_ns"]):
            orientation = exif_orientation(Path(text_to_path(path)))
        elif self._settings.drawn_on == "stored" and path not in self._orientations:
            raise ImageError("was given as a blob, so how its pixels were stored is no longer known")
        else:
            orientation = self._orientations.get(path, UPRIGHT)
        return found_in(mask, Frame(row["width"], row["height"]), orientation, self._settings, faults)

    def _in_raster(self, row: Row, mask: Any, faults: list[str]) -> list[Found]:
        """In the pixels of this tile. Annotations lie as the raster is stored."""
        if is_blob(row["modified_ns"]):
            raise ImageError("is a raster that was given as a blob, so its size and direction are no longer known")
        with open_raster(Path(text_to_path(row["path"])), Settings(**row["settings"])) as raster:
            turn, size = raster.turn, (raster.width, raster.height)
        found = found_in(mask, Frame(*turn.size(*size)), UPRIGHT, self._settings, faults)
        return [
            _moved(turned(each, turn, *size) if any(turn) else each, -row["tile_x"], -row["tile_y"]) for each in found
        ]


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _hash(mask: Path | np.ndarray) -> str:
    with reading_errors():
        return (
            hash_file(mask) if isinstance(mask, Path) else f"{mask.shape}{hashlib.sha256(mask.tobytes()).hexdigest()}"
        )


def _moved(found: Found, x: int, y: int) -> Found:
    return found.with_mask(found.mask.moved(x, y), np.array([[1, 0, x], [0, 1, y], [0, 0, 1]]))


def _shared_out(found: list[Found], places: dict[int, Window], faults: list[str]) -> dict[int, list[Found]]:
    """Each goes to the tile that holds most of it."""
    by_image, ids, boxes = defaultdict(list), list(places), np.array(list(places.values()))
    for each in found:
        low, high = np.split(each.mask.box.corners(), 2)
        meeting = np.flatnonzero(((boxes[:, :2] < high) & (boxes[:, :2] + boxes[:, 2:] > low)).all(axis=1))
        if (home := holding_most(each.mask, {ids[at]: places[ids[at]] for at in meeting})) is None:
            faults.append(f"{each.name or 'an object'} lies where the raster has no data")
            continue
        by_image[home].append(_moved(each, -places[home].x, -places[home].y))
    if (most := max(map(len, by_image.values()), default=0)) > MAX_OBJECTS:
        raise ImageError(f"has {most:,} objects, and a layer takes {MAX_OBJECTS:,} in an image")
    return by_image
