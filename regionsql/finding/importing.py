"""Storing annotations as the objects of a layer, for the images that they have been paired with."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import partial
from itertools import compress, product
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection

from ..annotations.frame import Frame
from ..annotations.masks_of_shapes import found_in, turned
from ..annotations.objects import Annotation, Objects
from ..annotations.stacks import prepared_mask
from ..db.statements import among
from ..db.transactions import transaction
from ..errors import ArgumentError, ImageError
from ..objects.layers import (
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
from ..pixels.originals import stored_image, stored_source
from ..pixels.stage import Stage, holding_most, tiles_of_file
from ..storage.blobs import is_blob
from ..udfs.imaging.direction import UPRIGHT
from ..udfs.imaging.mask_reader import exif_orientation
from ..udfs.imaging.opening import reading_errors
from ..udfs.imaging.raster import open_raster
from ..udfs.objects.found import Found
from ..udfs.objects.mask import Mask
from ..udfs.settings import Settings
from ..udfs.values import MAX_OBJECTS, Row, Window
from ..wording import counted
from ..work.jobs import Failed, Work
from ..work.progress import Progress
from ..work.runners import running
from .digests import Digests, File
from .imported import Imported
from .writer import ObjectReport, Writer

# For fewer files than this, workers take longer to start than they save.
_WORTH_WORKERS = 300
# The same for a map's shapes, of which one raster may have any number.
_SHAPES_WORTH_WORKERS = 3000
# The word of `layer_images.source` that tells which vector file a raster's objects are from.
_ORIGIN = "map"
# In pixels. A larger shape is searched for data in parts.
_CHECKED_SIDE = 512


class _Given(NamedTuple):
    """A file's annotations, and their shapes."""

    file: File
    annotation: Annotation
    mask: Any
    digests: Digests


class _Job(NamedTuple):
    image: Covered
    path: str
    found: list[Found]
    # There is none where there is nothing to describe.
    stage: Stage | None
    is_put_back: bool


class _Describing(Work[_Job, list[Row | None] | Failed]):
    """None stands for a shape that has no data under it."""

    def prepare(self) -> None:
        pass

    def perform(self, job: _Job) -> list[Row | None] | Failed:
        try:
            return [
                described(job.stage, each) if _has_data(job.stage, each.mask) else None
                for each in job.found
                if job.stage
            ]
        except ImageError as error:
            return Failed(str(error))


def _has_data(stage: Stage, mask: Mask) -> bool:
    """Whether any of its pixels on a raster is valid. What is marked in a photo is kept, however clear it is there."""
    if stage.row["tile_x"] is None:
        return True
    left, top, right, bottom = mask.box.corners().tolist()
    corners = product(range(top, bottom, _CHECKED_SIDE), range(left, right, _CHECKED_SIDE))
    parts = filter(None, (mask.within(Window(x, y, _CHECKED_SIDE, _CHECKED_SIDE)) for y, x in corners))
    return any(stage.picture(part.box, part.box[2:]).valid[part.pixels(part.box)].any() for part in parts)


class Import:
    """`orientations` says how EXIF turned those blobs of which that is known.

    One that `restores` brings back what the user has removed, even from annotations that have not changed.
    `origin` names the vector file that they are from. A raster that had objects from it, and now gets none, loses them.
    """

    def __init__(
        self,
        connection: DuckDBPyConnection,
        layer: str,
        settings: Settings,
        orientations: Mapping[str, int],
        *,
        restores: bool,
        origin: str | None = None,
    ) -> None:
        self._connection, self._settings, self._orientations = connection, settings, orientations
        # By path, why a file's annotations no longer lead to where their objects are. Those are left alone.
        self.astray: dict[str, str] = {}
        # By path: what could not be drawn, and the shapes that have no data under them.
        self._faults: dict[str, list[str]] = defaultdict(list)
        self._on_no_data: dict[str, list[Found]] = defaultdict(list)
        self._layer = layers(connection).get(layer) or Layer(layer)
        if self._layer.detector:
            raise ArgumentError(f"the layer {layer!r} is filled by detect: give these objects another layer")
        self._imported, self.report = Imported(connection, layer, restores), ObjectReport(layer=layer)
        self._origin = origin and hashlib.sha256(origin.encode()).hexdigest()[:16]
        recorded = sources(connection, layer) if origin else {}
        self._from_origin = {key for key, source in recorded.items() if words_of(source).get(_ORIGIN) == self._origin}

    def run(self, paired: Mapping[str, Annotation], workers: int, progress: Progress) -> ObjectReport:
        """`paired` is by path."""
        pending, layer = list(self._pending({**self._emptied(), **paired})), self._layer
        for categories in {id(each.categories): each.categories for each in paired.values()}.values():
            layer = layer.with_categories(categories)
        writer, jobs = (
            Writer(self._connection, layer, self.report),
            (job for each in pending for job in self._jobs(each)),
        )
        progress.begin(len(pending))
        begun, shapes = set[str](), sum(len(each.mask.shapes) for each in pending if _is_from_map(each.mask))
        is_much = len(pending) >= _WORTH_WORKERS or shapes >= _SHAPES_WORTH_WORKERS
        with (
            writer.committing(),
            closing(progress),
            running(_Describing(), workers * is_much, None) as runner,
        ):
            for job, outcome in runner.outcomes(jobs, writer.commit_if_due):
                if isinstance(outcome, Failed):
                    self.report.errors[job.path] = outcome.reason
                else:
                    self._on_no_data[job.path] += compress(job.found, (row is None for row in outcome))
                    writer.add(Sighting(job.image, list(filter(None, outcome)), is_put_back=job.is_put_back))
                progress.advance(job.path not in begun)
                begun.add(job.path)
                writer.commit_if_due()
        for given in pending:
            self._tell_left_out(given)
        if self.report.images or (self.report.unchanged and layer.categories != self._layer.categories):
            with transaction(self._connection):
                record(self._connection, layer)
                drop_renamed_categories(self._connection, layer)
        return self.report

    def _tell_left_out(self, given: _Given) -> None:
        faults = self._faults[path := given.file.path]
        if blank := self._on_no_data[path]:
            first = (
                f"number {min(each.given['mask_value'] for each in blank if each.given)}"
                if _is_from_map(given.mask)
                else blank[0].name
            )
            lying = f"{counted(len(blank), 'shape', ('lies', 'lie'))} where the raster has no data"
            faults = [f"{lying}, such as {first}" if first else lying, *faults]
        if faults and path not in self.report.errors:
            self.report.warnings[path] = given.annotation.left_out(faults)

    def _emptied(self) -> dict[str, Annotation]:
        """No shapes, for each raster that has been given those of the origin."""
        theirs = f"SELECT DISTINCT path FROM images WHERE {among('image_id', list(self._from_origin))} AND NOT missing"
        none = Objects([], (0, 0), are_from_map=True)
        return {
            path: Annotation(path, [PurePath(path)], none) for (path,) in self._connection.execute(theirs).fetchall()
        }

    def _pending(self, paired: Mapping[str, Annotation]) -> Iterator[_Given]:
        """Those that their files have not got yet."""
        readable = list(self._readable(paired))
        by_path = {each.file.path: each.digests for each in readable}
        for given in readable:
            file, digests = given.file, given.digests
            if reason := self._why_astray(given, by_path):
                self.astray[file.path] = reason
            has_origin = not self._origin or self._from_origin.issuperset(file.image_ids)
            if reason or (has_origin and self._imported.has(file, digests)):
                self.report.unchanged += len(file.image_ids)
            else:
                yield given

    def _why_astray(self, given: _Given, by_path: Mapping[str, Digests]) -> str | None:
        if _is_from_map(given.mask):
            return None
        reason = self._imported.why_anothers(given.file, given.annotation, by_path)
        return reason or self._imported.why_outdated(given.file, given.digests, partial(self._drawn, given.mask, []))

    def _readable(self, paired: Mapping[str, Annotation]) -> Iterator[_Given]:
        files = """SELECT path, any_value(content_hash), list(image_id ORDER BY image_id),
            (max(coalesce(tile_x, 0) + width), max(coalesce(tile_y, 0) + height)) FROM images GROUP BY path ORDER BY 3"""
        for file in map(File._make, self._connection.execute(files).fetchall()):
            if not (annotation := paired.get(file.path)):
                continue
            try:
                if annotation.refusal:
                    raise ImageError(f"its annotations cannot be used: {annotation.refusal}")
                mask = prepared_mask(annotation.mask)
                yield _Given(file, annotation, mask, Digests.of(mask, annotation, self._settings))
            except ImageError as error:
                self.report.errors[file.path] = str(error)

    def _jobs(self, given: _Given) -> Iterator[_Job]:
        """One for each of a file's images."""
        (path, _, (first, *_), _), annotation = given.file, given.annotation
        row = stored_image(self._connection, first)
        places = tiles_of_file(self._connection, first, row)
        try:
            drawn = self._drawn(given.mask, self._faults[path], row)
            by_image = _shared_out(drawn, places, self._on_no_data[path], row["tile_x"] is not None)
        except ImageError as error:
            self.report.errors[path] = str(error)
            return
        source, is_put_back = given.digests.source(given.file), self._imported.is_put_back(given.file, given.digests)
        source += f" {_ORIGIN}={self._origin}" if self._origin else ""
        given_name = None if annotation.given_id is None or annotation.title == path else annotation.title
        for image_id in places:
            own = by_image[image_id]
            stage = Stage.of(self._connection, image_id, Window.around(each.mask.box for each in own)) if own else None
            image = (
                Covered(image_id, source, annotation.given_id, given_name)
                if image_id == first
                else Covered(image_id, source)
            )
            yield _Job(image, path, own, stage, is_put_back)

    def _drawn(self, mask: Any, faults: list[str], row: Row) -> list[Found]:
        """On the image of this row."""
        if _is_from_map(mask):
            from ..annotations.burning import burnt

            return [_moved(each, -(row["tile_x"] or 0), -(row["tile_y"] or 0)) for each in burnt(mask, faults)]
        with reading_errors():
            return (self._in_photo if row["tile_x"] is None else self._in_raster)(row, mask, faults)

    def _in_photo(self, row: Row, mask: Any, faults: list[str]) -> list[Found]:
        path = row["path"]
        if not is_blob(row["modified_ns"]):
            orientation = exif_orientation(stored_source(row))
        elif self._settings.drawn_on == "stored" and path not in self._orientations:
            raise ImageError("was given as a blob, so how its pixels were stored is no longer known")
        else:
            orientation = self._orientations.get(path, UPRIGHT)
        return found_in(mask, Frame(row["width"], row["height"]), orientation, self._settings, faults)

    def _in_raster(self, row: Row, mask: Any, faults: list[str]) -> list[Found]:
        """In the pixels of this tile. Annotations lie as the raster is stored."""
        if is_blob(row["modified_ns"]):
            raise ImageError("is a raster that was given as a blob, so its size and direction are no longer known")
        with open_raster(stored_source(row), Settings(**row["settings"])) as raster:
            turn, size = raster.turn, (raster.width, raster.height)
        found = found_in(mask, Frame(*turn.size(*size)), UPRIGHT, self._settings, faults)
        return [
            _moved(turned(each, turn, *size) if any(turn) else each, -row["tile_x"], -row["tile_y"]) for each in found
        ]


def _is_from_map(mask: Any) -> bool:
    return isinstance(mask, Objects) and mask.are_from_map


def _moved(found: Found, x: int, y: int) -> Found:
    return found.with_mask(found.mask.moved(x, y), np.array([[1, 0, x], [0, 1, y], [0, 0, 1]]))


def _shared_out(
    found: list[Found], places: dict[int, Window], homeless: list[Found], is_raster: bool
) -> dict[int, list[Found]]:
    """Each goes to the tile that holds most of it. `homeless` gains those that lie on none."""
    by_image, ids, boxes = defaultdict(list), list(places), np.array(list(places.values()))
    for each in found:
        low, high = np.split(each.mask.box.corners(), 2)
        meeting = np.flatnonzero(((boxes[:, :2] < high) & (boxes[:, :2] + boxes[:, 2:] > low)).all(axis=1))
        if (home := holding_most(each.mask, {ids[at]: places[ids[at]] for at in meeting})) is None:
            homeless.append(each)
            continue
        by_image[home].append(_moved(each, -places[home].x, -places[home].y))
    if (most := max(map(len, by_image.values()), default=0)) > MAX_OBJECTS:
        side = boxes[:, 2:].max()  # A fine cut has smaller tiles than the setting says.
        advice = f", or in a tile: share them among layers, or ingest with a tile_size below {side}" * is_raster
        raise ImageError(f"has {most:,} objects, and a layer takes {MAX_OBJECTS:,} in an image{advice}")
    return by_image
