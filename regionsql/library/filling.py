"""The jobs that add to a library, or take from it."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import pyarrow as pa
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from ..db.errors import plain_errors
from ..db.interrupts import interruptible
from ..db.lease import lease_of, leased
from ..db.statements import end_result, scalar
from ..db.turns import turn
from ..errors import ArgumentError
from ..ingest.report import Report
from ..search.arguments import condition, whole_number
from ..storage.models import recorded_model
from ..work.progress import Progress
from .base import AnyPath, LibraryBase

if TYPE_CHECKING:
    from ..finding.removing import Removed
    from ..finding.writer import ObjectReport
    from ..ingest.prune import Pruned
    from ..meaning.writer import EmbedReport
    from ..work.clients import Scheduler

AnyReport = TypeVar("AnyReport", Report, "ObjectReport")


def _worker_count(workers: int | None) -> int:
    from ..work.pool import usable_cores

    return usable_cores() if workers is None else whole_number("workers", workers)


def _restitch(cursor: DuckDBPyConnection) -> None:
    from ..objects.relations import restitch

    restitch(cursor)


class Filling(LibraryBase):
    @contextmanager
    def _long_job(self, action: str, share: bool) -> Iterator[DuckDBPyConnection]:
        lease = None
        try:
            with self._appending(action) as cursor:
                if not (share and self.path):
                    yield cursor
                    return
                end_result(self._connection)  # It would keep the file open.
                with leased(cursor, self.path, self._session.memory.freshness) as shared:
                    lease = lease_of(shared)
                    self._user.start_job(shared)
                    yield shared
        finally:
            if lease and not lease.is_held:  # DuckDB would hand the next `connect` this database, which has no library.
                self.close()

    def ingest(
        self,
        source: Any = None,
        *,
        segmenter: str | None = None,
        granularity: float | None = None,
        masks: Any = None,
        classes: AnyPath | Sequence[str] | Mapping[int, str] | None = None,
        ignore: int | Sequence[int] | None = None,
        instances: bool | None = None,
        drawn_on: str | None = None,
        yolo_shapes: str | None = None,
        image_column: str | None = None,
        stack: bool = False,
        bands: Sequence[int | str] | None = None,
        band_names: Sequence[str] | None = None,
        min_area: float | None = None,
        tile_size: int | None = None,
        range: Sequence[float] | None = None,
        fill: float | None = None,
        exclude: AnyPath | Sequence[AnyPath] | None = None,
        rescan: bool = False,
        workers: int | None = None,
        scheduler: "Scheduler" = None,
        share: bool = False,
        progress: bool | None = None,
    ) -> Report:
        """Add the images in a folder, a file, an archive or a URL, a list of those, or a table of URLs or of names and blobs.

        With no source it goes over all that the library knows.

        `masks` is a folder of label images or YOLO files, a COCO file, or a dict of arrays by name. `classes` names
        their numbers. `ignore` is a value that is no region, and `instances` splits a value into its patches.
        `drawn_on`, `yolo_shapes` and `image_column` settle what a data set leaves open, and a message asks for them.
        `bands`, `band_names`, `min_area`, `tile_size`, `range` and `fill` are for rasters, and `stack` joins the files as
        the bands of one.
        `exclude` lists patterns of names to pass over. `rescan` reads unchanged files too.
        A setting that is left out is the one that the library was made with. `workers` defaults to
        every core, and 0 works in this process. `scheduler` is the address or the `Client` of a Dask
        cluster to use in their place. `share` lets other processes use the library meanwhile.
        Progress shows in a terminal or a notebook.
        """
        from ..ingest.exclusions import checked_patterns
        from ..ingest.masks import with_masks
        from ..ingest.run import ingest_source
        from ..ingest.unlike_spectra import kinds_of_spectra, warn_of_unlike_spectra

        count = _worker_count(workers)
        patterns = None if exclude is None else checked_patterns(exclude)
        # It may be a query on this very library, which runs for as long as the ingest.
        is_stream = isinstance(source, DuckDBPyRelation | pa.RecordBatchReader)
        with self._long_job("ingest", share and not is_stream) as cursor:
            settings, found = with_masks(
                cursor,
                masks,
                {
                    "segmenter": segmenter,
                    "granularity": granularity,
                    "classes": classes,
                    "ignore": ignore,
                    "instances": instances,
                    "drawn_on": drawn_on,
                    "yolo_shapes": yolo_shapes,
                    "bands": bands,
                    "band_names": band_names,
                    "min_area": min_area,
                    "tile_size": tile_size,
                    "range": range,
                    "fill": fill,
                },
                rescan,
            )
            kinds = kinds_of_spectra(cursor)
            report = ingest_source(
                cursor,
                source,
                settings,
                masks=found,
                exclude=patterns,
                image_column=image_column,
                stack=stack,
                rescan=rescan,
                workers=count,
                scheduler=scheduler,
                progress=Progress(progress),
            )
            _restitch(cursor)
            warn_of_unlike_spectra(cursor, report, kinds, band_names and settings.band_names)
            if found:
                from ..finding.adding import keep_uncarved

                keep_uncarved(cursor, found, settings, report, count, Progress(progress, "files of objects"))
            if scalar(cursor, f"SELECT count(detector) FROM {self._session.layout.name('object_layers')}"):
                from ..finding.detect import keep_up

                keep_up(cursor, report, Progress(progress, "images searched for objects"), scheduler)
            return self._embedded_too(cursor, report, progress, scheduler)

    def _embedded_too(
        self, cursor: DuckDBPyConnection, report: AnyReport, progress: bool | None, scheduler: "Scheduler" = None
    ) -> AnyReport:
        if recorded_model(cursor, self._session.layout):
            from ..meaning.embed import keep_up

            report.unembedded, seconds = keep_up(cursor, Progress(progress, "images embedded"), scheduler)
            report.seconds += seconds
        return report

    def detect(
        self,
        model: Any = None,
        *,
        anything: bool = False,
        where: Any = None,
        layer: str | None = None,
        replace: bool = False,
        scheduler: "Scheduler" = None,
        share: bool = False,
        progress: bool | None = None,
    ) -> "ObjectReport":
        """Find and outline the objects in the images that have not been looked at yet. Later ingests keep up.

        `model` is a detector's hub name or folder, or a function from a Pillow image to a list of dicts, each with a `box`
        or a `mask`, and perhaps a `class` and a `score`. The default is the layer's own, or else DETR. `anything`
        outlines whatever stands out, with no class. `where` is an SQL condition on `images`. `replace` looks again.
        `scheduler` and `share` are as in `ingest`.
        """
        from ..finding.detect import detect

        with self._long_job("detect", share) as cursor, plain_errors():
            report = detect(
                cursor,
                model,
                anything,
                condition(where, images_of=cursor),
                layer,
                replace,
                Progress(progress, "images"),
                scheduler,
            )
            return self._embedded_too(cursor, report, progress, scheduler)

    def outline(
        self,
        image: int | AnyPath,
        box: Sequence[float] | None = None,
        points: Sequence[Any] | None = None,
        *,
        name: str | None = None,
        layer: str = "outlined",
    ) -> int:
        """Make one object from a box or some points, and give its id. `name` becomes its class.

        `box` is (xmin, ymin, xmax, ymax), and a point (x, y), in fractions. (x, y, False) lies outside the thing.
        With a raster's path they are fractions of all of it, and with an id of that tile.
        """
        from ..finding.outline import outline
        from ..finding.writer import ObjectReport

        image_id = self._image_id_of(image)
        with self._job("outline") as cursor:
            region_id = outline(cursor, image_id, isinstance(image, str | os.PathLike), box, points, name, layer)
            self._embedded_too(cursor, ObjectReport(), None)
            return region_id

    def add_objects(
        self,
        source: Any,
        layer: str | None = None,
        *,
        by: str | None = None,
        crs: Any = None,
        shapes_layer: str | None = None,
        ids_from: AnyPath | None = None,
        classes: AnyPath | Sequence[str] | Mapping[int, str] | None = None,
        drawn_on: str | None = None,
        yolo_shapes: str | None = None,
        workers: int | None = None,
        progress: bool | None = None,
    ) -> "ObjectReport":
        """Add annotations or predictions to images that the library holds, in place of any that the layer has for them.

        `source` is a COCO file or results list, a YOLO set, a folder of SAM's output or of label images, or a dict of
        stacks of masks by image name. The layer is named for it by default. `ids_from` is the COCO file, or the layer,
        whose ids a results list uses. `source` may also be any shapes that `regions_in` takes, with its `crs` and
        `shapes_layer`, and `by` is then the column of their class. The other arguments are those of `ingest`.
        """
        from ..finding.adding import MapOptions, add_objects

        options, count = {"classes": classes, "drawn_on": drawn_on, "yolo_shapes": yolo_shapes}, _worker_count(workers)
        with self._appending("add objects") as cursor:
            reading = MapOptions(by, crs, shapes_layer)
            report = add_objects(cursor, source, layer, ids_from, reading, options, count, Progress(progress))
            return self._embedded_too(cursor, report, progress)

    def remove_objects(self, layer: str, *, where: Any = None, force: bool = False) -> "Removed":
        """Remove a layer, or those of its objects that meet a condition on `objects` and `images`, and give their ids.

        One that you have tagged or written on stays unless `force`. The list's `kept` gives those.
        """
        from ..finding.removing import remove_objects

        with self._job("remove objects") as cursor, plain_errors():
            return remove_objects(cursor, layer, condition(where), force)

    def embed(
        self,
        model: Any = None,
        *,
        name: str | None = None,
        replace: bool = False,
        scheduler: "Scheduler" = None,
        share: bool = False,
        progress: bool | None = None,
    ) -> "EmbedReport":
        """Embed what has no embedding yet, so that it can be found by meaning, or store vectors that you have made.

        `model` is a hub name, a folder, or a function from an image and its label map to one vector a label. The
        default is the library's own, or else SigLIP 2. Or it is rows of a `region_id` or an `image_id` and a vector: SQL, a
        relation, a data frame, or a Parquet, CSV or JSON file. `name` then says what made them.
        Another model takes `replace`, which drops the old embeddings. `scheduler` and `share` are as in `ingest`.
        """
        from ..meaning import vector_rows
        from ..meaning.embed import embed
        from ..meaning.given import store_given

        if vector_rows.is_model(model):
            if name is not None:
                raise ArgumentError("name goes with vectors of your own: a model has its name already")
            with self._long_job("embed", share) as cursor:
                return embed(cursor, model, replace, Progress(progress, "images"), scheduler=scheduler)
        if scheduler:
            raise ArgumentError("vectors of your own need no model, so they take no scheduler")
        is_file = vector_rows.is_file(model)
        with self.interruptible(), plain_errors():
            # Any other rows are read through this library's own connection.
            rows = None if is_file else self._relation(model)
            with self._long_job("embed", share and is_file) as cursor:
                rows = vector_rows.read_file(model) if is_file else rows
                return store_given(cursor, vector_rows.batches(rows), name, replace, Progress(progress, "vectors"))

    def save_phrases(self, *phrases: str) -> None:
        """Store the embeddings of some phrases, so that `phrase` and `shows` know them with no model."""
        from ..meaning.phrases import save

        with self._job("save phrases") as cursor:
            save(cursor, phrases)

    def prune(self, *folders: AnyPath, dry_run: bool = False, force: bool = False) -> "Pruned":
        """Remove the rows of files that are gone, and give their paths. A dry run only lists them.

        A whole ingested folder that is gone or empty stays unless it is among `folders`. An image that
        you have tagged or written on stays unless `force`. The list's `kept` gives those, with the reasons.
        """
        from ..ingest import prune

        if dry_run:
            with self._own_cursor() as cursor:
                return prune.find(cursor, folders, force)
        with self._job("prune") as cursor, turn(cursor):  # What it finds must not be written on before it goes.
            prune.remove(cursor, pruned := prune.find(cursor, folders, force))
            _restitch(cursor)
        return pruned

    def merge(self, *sources: AnyPath) -> Report:
        """Add other libraries or exports, under new ids. Files that are already here are passed over.

        Users' tables and columns come too, renumbered. The report's `ids` maps old ids to new ones,
        and its `warnings` name what was left behind.
        """
        from ..exchange.merge import merge

        started = time.monotonic()
        with self._job("merge") as cursor, interruptible(cursor):
            report = merge(cursor, self.path, [Path(source).expanduser().absolute() for source in sources])
            _restitch(cursor)
        report.seconds = time.monotonic() - started
        return report
