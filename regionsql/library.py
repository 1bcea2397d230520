"""The library object: a DuckDB connection, with ingest and search."""

import os
import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from .analyze import tags
from .analyze.check import problems
from .analyze.chosen import Chosen, chosen
from .analyze.features import Features, Rows, features
from .connection import Connection
from .db.errors import plain_errors
from .db.first_values import unstored_until_commit
from .db.housekeeping import appending
from .db.interrupts import interruptible
from .db.statements import end_result, literal, scalar
from .db.turns import turn
from .draw.shades import Palette
from .errors import ArgumentError, LibraryError
from .format.additions import added_tables
from .index.session import Session
from .ingest.report import Report
from .objects.layers import known_layer
from .opening.files import open_library
from .search import build
from .search.answers import answer, answer_batch, answer_composition
from .search.arguments import amount, condition, whole_number
from .search.examples import image_example, region_example, region_examples, several, unliked
from .search.parts import composition
from .search.results import Results
from .search.terms import Weights
from .search.text import Text
from .storage.models import recorded_model
from .storage.retiring import NO_ERROR
from .storage.settings import stored_settings
from .udfs.names import path_to_text, text_to_path
from .udfs.tables import REGIONS
from .work.progress import Progress

if TYPE_CHECKING:
    from PIL.Image import Image

    from .analyze.classify import Classes
    from .finding.removing import Removed
    from .finding.writer import ObjectReport
    from .ingest.prune import Pruned
    from .meaning.embed import EmbedReport

AnyPath = str | os.PathLike[str]
AnyReport = TypeVar("AnyReport", Report, "ObjectReport")
# By library id. Two jobs would each take the other's files for new ones, and two small writes each add the same tag.
_JOBS: defaultdict[str, threading.RLock] = defaultdict(threading.RLock)
_SMALL_WRITES: defaultdict[str, threading.RLock] = defaultdict(threading.RLock)


def connect(path: AnyPath = ":memory:", read_only: bool = False, *, create: bool = True) -> "Library":
    """Open a library. A file that does not exist is created, unless `read_only` or not `create`."""
    file = None if path == ":memory:" else Path(path).expanduser().absolute()
    return Library(open_library(file, read_only and file is not None, create), file, read_only)


def _worker_count(workers: int | None) -> int:
    from .work.pool import usable_cores

    return usable_cores() if workers is None else whole_number("workers", workers)


def _restitch(cursor: DuckDBPyConnection) -> None:
    from .objects.relations import restitch

    restitch(cursor)


class Library(Connection):
    """An open library: a DuckDB connection that also ingests and searches."""

    def __repr__(self) -> str:
        return f"<regionsql library {self.path or ':memory:'}>"

    def ingest(
        self,
        source: Any,
        *,
        segmenter: str | None = None,
        granularity: float | None = None,
        masks: Any = None,
        classes: AnyPath | Sequence[str] | None = None,
        ignore: int | Sequence[int] | None = None,
        instances: bool | None = None,
        drawn_on: str | None = None,
        yolo_shapes: str | None = None,
        image_column: str | None = None,
        bands: Sequence[int] | None = None,
        tile_size: int | None = None,
        range: Sequence[float] | None = None,
        fill: float | None = None,
        exclude: AnyPath | Sequence[AnyPath] | None = None,
        rescan: bool = False,
        workers: int | None = None,
        scheduler: str | None = None,
        progress: bool | None = None,
    ) -> Report:
        """Add the images in a folder, a file, a list of those, or a relation of names and blobs.

        `masks` is a folder of label images or YOLO files, a COCO file, or a dict of arrays by name. `classes` names
        their numbers. `ignore` is a value that is no region, and `instances` splits a value into its patches.
        `drawn_on`, `yolo_shapes` and `image_column` settle what a data set leaves open, and a message asks for them.
        `bands`, `tile_size`, `range` and `fill` are for rasters.
        `exclude` lists patterns of names to pass over. `rescan` reads unchanged files too.
        A setting that is left out is the one that the library was made with. `workers` defaults to
        every core, and 0 works in this process. `scheduler` is the address of a Dask cluster to use
        in their place. Progress shows in a terminal or a notebook.
        """
        from .ingest.exclusions import checked_patterns
        from .ingest.masks import with_masks
        from .ingest.run import ingest_source

        count = _worker_count(workers)
        patterns = None if exclude is None else checked_patterns(exclude)
        with self._appending("ingest") as cursor:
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
                    "tile_size": tile_size,
                    "range": range,
                    "fill": fill,
                },
                rescan,
            )
            report = ingest_source(
                cursor,
                source,
                settings,
                masks=found,
                exclude=patterns,
                image_column=image_column,
                rescan=rescan,
                workers=count,
                scheduler=scheduler,
                progress=Progress(progress),
            )
            _restitch(cursor)
            if found:
                from .finding.adding import keep_uncarved

                keep_uncarved(cursor, found, settings, report, count, Progress(progress, "files of objects"))
            if scalar(cursor, f"SELECT count(detector) FROM {self._session.layout.name('object_layers')}"):
                from .finding.detect import keep_up

                keep_up(cursor, report, Progress(progress, "images searched for objects"))
            return self._embedded_too(cursor, report, progress)

    def _embedded_too(self, cursor: DuckDBPyConnection, report: AnyReport, progress: bool | None) -> AnyReport:
        if recorded_model(cursor, self._session.layout):
            from .meaning.embed import keep_up

            report.unembedded, seconds = keep_up(cursor, Progress(progress, "images embedded"))
            report.seconds += seconds
        return report

    def detect(
        self,
        model: Any = None,
        *,
        anything: bool = False,
        where: str | None = None,
        layer: str | None = None,
        replace: bool = False,
        progress: bool | None = None,
    ) -> "ObjectReport":
        """Find and outline the objects in the images that have not been looked at yet. Later ingests keep up.

        `model` is a detector's hub name or folder, or a function from a Pillow image to a list of dicts, each with a `box`
        or a `mask`, and perhaps a `class` and a `score`. The default is the layer's own, or else DETR. `anything`
        outlines whatever stands out, with no class. `where` is an SQL condition on `images`. `replace` looks again.
        """
        from .finding.detect import detect

        with self._appending("detect") as cursor, plain_errors():
            report = detect(cursor, model, anything, condition(where), layer, replace, Progress(progress, "images"))
            return self._embedded_too(cursor, report, progress)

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
        """
        from .finding.outline import outline
        from .finding.writer import ObjectReport

        image_id = self._image_id_of(image)
        with self._job("outline") as cursor:
            region_id = outline(cursor, image_id, box, points, name, layer)
            self._embedded_too(cursor, ObjectReport(), None)
            return region_id

    def add_objects(
        self,
        source: Any,
        layer: str | None = None,
        *,
        ids_from: AnyPath | None = None,
        classes: AnyPath | Sequence[str] | None = None,
        drawn_on: str | None = None,
        yolo_shapes: str | None = None,
        workers: int | None = None,
        progress: bool | None = None,
    ) -> "ObjectReport":
        """Add annotations or predictions to images that the library holds, in place of any that the layer has for them.

        `source` is a COCO file or results list, a YOLO set, a folder of SAM's output or of label images, or a dict of
        stacks of masks by image name. The layer is named for it by default. `ids_from` is the COCO file, or the layer,
        whose ids a results list uses. The other arguments are those of `ingest`.
        """
        from .finding.adding import add_objects

        options, count = {"classes": classes, "drawn_on": drawn_on, "yolo_shapes": yolo_shapes}, _worker_count(workers)
        with self._appending("add objects") as cursor:
            report = add_objects(cursor, source, layer, ids_from, options, count, Progress(progress))
            return self._embedded_too(cursor, report, progress)

    def remove_objects(self, layer: str, *, where: str | None = None, force: bool = False) -> "Removed":
        """Remove a layer, or those of its objects that meet a condition on `objects` and `images`, and give their ids.

        One that you have tagged or written on stays unless `force`. The list's `kept` gives those.
        """
        from .finding.removing import remove_objects

        with self._job("remove objects") as cursor, plain_errors():
            return remove_objects(cursor, layer, condition(where), force)

    def embed(self, model: Any = None, *, replace: bool = False, progress: bool | None = None) -> "EmbedReport":
        """Embed what has no embedding yet, so that it can be found by meaning.

        `model` is a hub name, a folder, or a function from an image and its label map to one vector a label. The
        default is the library's own, or else SigLIP 2. Another model takes `replace`, which drops the old embeddings.
        """
        from .meaning.embed import embed

        with self._appending("embed") as cursor:
            return embed(cursor, model, replace, Progress(progress, "images"))

    def save_phrases(self, *phrases: str) -> None:
        """Store the embeddings of some phrases, so that `phrase` and `shows` know them with no model."""
        from .meaning.phrases import save

        with self._job("save phrases") as cursor:
            save(cursor, phrases)

    def similar_regions(
        self,
        query: Any,
        k: int = 20,
        *,
        unlike: Any = None,
        box: Sequence[float] | None = None,
        where: str | None = None,
        per_image: int | None = None,
        max_area_diff: float | None = None,
        max_centroid_dist: float | None = None,
        **weights: float | None,
    ) -> Results:
        """The k nearest regions, as (region_id, image_id, path, distance).

        `query` is a region id; a colour, a list of colours or a dict of colours and shares; or an
        image's path or bytes, with `box` as (xmin, ymin, xmax, ymax) in fractions; or an adcs
        value, an embedding or a region fetched from SQL; or a `Text`; or a list of such examples.
        `where` is an SQL condition on `regions` and `images`. `per_image` is the most that one image may give.
        The list's regions and images are results marked right, and `unlike` holds the wrong ones.
        The weights are those of `region_dist`.
        """
        most = {"max_area_diff": max_area_diff, "max_centroid_dist": max_centroid_dist}
        return self._similar_parts(Rows(REGIONS, condition(where)), query, k, unlike, box, per_image, most, weights)

    def similar_objects(
        self,
        query: Any,
        k: int = 20,
        *,
        layer: str | None = None,
        unlike: Any = None,
        box: Sequence[float] | None = None,
        where: str | None = None,
        per_image: int | None = None,
        **weights: float | None,
    ) -> Results:
        """The k nearest objects, of one layer or of all, as (region_id, image_id, path, distance).

        The arguments are those of `similar_regions`, and `where` is a condition on `objects` and `images`. Size and
        position count only if you give them a weight. Words that name a class bring its objects forward.
        """
        rows = self._objects_in(layer).meeting(*condition(where))
        return self._similar_parts(rows, query, k, unlike, box, per_image, {}, weights)

    def _objects_in(self, layer: str | None) -> Rows:
        if layer is None:
            return Rows(self._session.contents.objects, [])
        known_layer(self._connection, layer)
        return Rows(self._session.contents.objects, [f"objects.layer = {literal(layer)}"])

    def _similar_parts(
        self,
        rows: Rows,
        query: Any,
        k: int,
        unlike: Any,
        box: Sequence[float] | None,
        per_image: int | None,
        most: Weights,
        weights: Weights,
    ) -> Results:
        with self._searching() as session:
            examples = region_examples(session, query, box)
            others = [region_example(session, each) for each in unliked(unlike)]
            search = build.region_search(
                session, rows.table, examples, others, k, rows.conditions, per_image, most, weights
            )
            return answer(session, search)

    def similar_regions_batch(
        self,
        ids: Iterable[int] | None = None,
        k: int = 20,
        *,
        max_distance: float | None = None,
        other_images: bool = False,
        where: str | None = None,
        per_image: int | None = None,
        **weights: float | None,
    ) -> Results:
        """The k nearest to each of many regions, or to all, as (query_id, region_id, image_id, path, distance).

        `where` and `per_image` limit what is found, as in `similar_regions`.
        """
        with self._searching() as session:
            return answer_batch(
                session, build.batch(session, ids, k, max_distance, other_images, where, per_image, weights)
            )

    def similar_images(
        self,
        query: Any,
        k: int = 20,
        *,
        unlike: Any = None,
        where: str | None = None,
        candidates: int | None = None,
        **weights: float | None,
    ) -> Results:
        """The k nearest images, as (image_id, path, distance).

        `query` is an image's id, path, bytes or graph value, and the weights are those of `graph_dist`.
        With `candidates`, that many are chosen by appearance alone and then ranked with `layout`.
        Colours, as in `similar_regions`, are compared with `scene_adcs`, and a `Text` with the whole image and its best
        region or object.
        `where` is an SQL condition on `images`.
        """
        with self._searching() as session:
            examples = [image_example(session, self._stored_if_masked(each)) for each in several(query)]
            others = [image_example(session, self._stored_if_masked(each)) for each in unliked(unlike)]
            return answer(session, build.image_search(session, examples, others, k, where, candidates, weights))

    def _stored_if_masked(self, image: Any) -> Any:
        """Only the stored graph has the mask's regions."""
        if isinstance(image, str | os.PathLike) and stored_settings(self._connection).get("segmenter") == "masks":
            with suppress(ArgumentError):
                return self.image_id(image)
        return image

    def compose(
        self,
        want: Any,
        *,
        without: Any = (),
        relations: Sequence[str | tuple[Any, str, Any]] = (),
        k: int = 20,
        where: str | None = None,
    ) -> Results:
        """The k images that best hold every wanted region, as (image_id, path, region_ids, distance).

        `want` and `without` are lists or dicts, by name, of `Part`s or of queries as in
        `similar_regions`. A relation reads "sky above field"; in a list, the names count from 1.
        """
        with self._searching() as session:
            return answer_composition(session, composition(session, want, without, relations, k, where))

    def tag(self, what: Any, tag: str, *, images: bool = False) -> int:
        """Tag regions, or whole images, and give the number of new tags.

        `what` is ids, results or SQL. Ids are of regions unless `images`, and rows that name no region are images.
        """
        wanted = self._chosen(what, images)
        with self._writing("tag") as cursor:
            return tags.add(cursor, wanted, tag)

    def untag(self, what: Any, tag: str | None = None, *, images: bool = False) -> int:
        """Take one tag, or all, off what `tag` takes. Gives how many went."""
        wanted = self._chosen(what, images)
        with self._writing("untag") as cursor:
            return tags.remove(cursor, wanted, tag)

    def _chosen(self, what: Any, images: bool = False) -> Chosen:
        has_rows = isinstance(what, str) or hasattr(what, "to_arrow_table")
        with self._searching():
            return chosen(self._relation(what) if has_rows else what, images)

    def classify(
        self,
        examples: Mapping[str, Any] | Sequence[str] | None = None,
        *,
        layer: str | None = None,
        where: str | None = None,
        save_as: str | None = None,
    ) -> "Classes":
        """(region_id, class, confidence) for every region, or every object of a layer, from examples by class.

        An example is an id or a `Text`, and a list of names stands for those words. The default is the tags. If all the
        examples are objects, their layers are classified. What is like none of them gets no class. `save_as` names a
        table for the answer.
        """
        from .analyze.classify import Given, classify, save

        def given(some: Any) -> Given:
            items = [some] if isinstance(some, Text) else some if isinstance(some, list | tuple) else []
            words = [each for each in items if isinstance(each, Text)]
            return Given(self._chosen([each for each in items if not isinstance(each, Text)] if words else some), words)

        if isinstance(examples, list | tuple) and all(isinstance(each, str) for each in examples):
            examples = {name: Text(name) for name in examples}
        if not isinstance(examples, Mapping | None):
            raise ArgumentError(f"examples are a dict of region ids by class, or a list of words, not {examples!r:.60}")
        by_class = tags.tagged_regions(self._connection, self._session.layout) if examples is None else examples
        with self._searching() as session:
            rows = None if layer is None else self._objects_in(layer)
            found = classify(
                session, {str(name): given(each) for name, each in by_class.items()}, rows, condition(where)
            )
        if save_as is not None:
            with self._writing("save classes") as cursor:
                save(cursor, found, save_as)
        return found

    def features(self, where: str | None = None, *, layer: str | None = None) -> Features:
        """The ids of the regions, or of a layer's objects, and a scaled float32 matrix with a row for each."""
        with self._searching() as session:
            rows = Rows(REGIONS, []) if layer is None else self._objects_in(layer)
            return features(session, rows.meeting(*condition(where)))

    def dissolve(self, query: Any, *, outlines: bool = True) -> Results:
        """Join the regions of a query that touch and whose other columns are equal: those, region_ids, area_m2 and outline.

        Objects join too, and what overlaps counts once.
        The outline is WKB, in longitude and latitude, or in a photo's pixels. It takes most of the time.
        """
        from .ground.dissolve import dissolve

        with self._own_cursor() as cursor, interruptible(self._connection, cursor):
            return Results(self._connection, dissolve(cursor, self._relation(query), outlines), "", "dissolve")

    def near_duplicates(self, *, where: str | None = None, max_distance: float | None = None) -> Results:
        """Groups of copies of one photo, as (group_id, image_id, path, distance), each with the one to keep first.

        The others show nothing that the first lacks. The distance is to the first, and is 0 only for an identical file.
        A group counts if any of its images meets `where`.
        """
        from .duplicates.groups import near_duplicates

        most = 1 if max_distance is None else amount("max_distance", max_distance)
        with self._own_cursor() as cursor, interruptible(cursor), plain_errors():
            return Results(self._connection, near_duplicates(cursor, condition(where), most), "", "thumbnails")

    def results(self, query: str, parameters: object = None) -> Results:
        """Any query's rows as `Results`, which draw themselves if they have a region_id or an image_id."""
        with self.interruptible():
            return Results(self._connection, self._relation(query, parameters).to_arrow_table(), query, "SQL")

    def _relation(self, query: Any, parameters: object = None) -> DuckDBPyRelation:
        """SQL, a relation or a search's results."""
        end_result(self._connection)
        rows: Any = self.rows(query, parameters) if isinstance(query, str) else query
        if not hasattr(rows, "to_arrow_table"):
            raise ArgumentError(f"the query must give rows, and {query!r:.60} does not")
        return rows if isinstance(rows, DuckDBPyRelation) else self._connection.from_arrow(rows.to_arrow_table())

    def palette(self, query: Any, box: Sequence[float] | None = None) -> Palette:
        """The shades of any query that `similar_regions` takes: colours, a region's id, or a box in an image."""
        with self._searching() as session:
            shades = f"({region_example(session, query, box).column('adcs')}).shades"
            return Palette(scalar(self._connection, f"SELECT _rq_signature(_rq_s) FROM (SELECT {shades} AS _rq_s)"))

    @contextmanager
    def _searching(self) -> Iterator[Session]:
        with self.interruptible(), plain_errors():
            yield self._session

    def labels(self, image_id: int) -> np.ndarray:
        """An integer array of shape (height, width): `regions.label`, or -1 where there is no region."""
        from .pixels.originals import stored_image
        from .udfs.imaging.encode import decode_labels

        row = stored_image(self._connection, whole_number("image_id", image_id))
        return decode_labels(row["label_map"], (row["width"], row["height"]))

    def file(self, image_id: int) -> Path:
        """The image's file, ready to open whatever bytes its name holds."""
        return Path(
            text_to_path(scalar(self._connection, "SELECT image(?).path", [whole_number("image_id", image_id)]))
        )

    def image_id(self, path: AnyPath) -> int:
        """The id of the image at a path, or of the blob with that name."""
        from .ingest.files import resolve

        names = [path_to_text(path), *map(path_to_text, resolve([path]))]
        found = scalar(self._connection, "SELECT min(image_id) FROM images WHERE path IN (?, ?)", names[:2])
        if found is None:
            raise ArgumentError(f"no image has the path {names[0]}")
        return found

    def show(self, image: int | AnyPath, *, triplet: bool = False, layer: str | None = None) -> "Image":
        """A Pillow image of the numbered regions; of the original, its mean colours and its shades; or of a layer's objects."""
        from .draw import objects, regions

        if layer is not None:
            if triplet:
                raise ArgumentError("a triplet shows regions, so it takes no layer")
            return objects.named(self._connection, self._image_id_of(image), known_layer(self._connection, layer).layer)
        draw = regions.triplet if triplet else regions.numbered
        return draw(self._connection, self._image_id_of(image))

    def _image_id_of(self, image: int | AnyPath) -> int:
        return self.image_id(image) if isinstance(image, str | os.PathLike) else whole_number("image", image)

    def export(
        self,
        destination: AnyPath,
        query: Any = None,
        *,
        format: str | None = None,
        layer: str | None = None,
        shapes: str | None = None,
        overwrite: bool = False,
    ) -> Path:
        """Write the whole library as a folder of Parquet files, or write a query's rows or a layer's objects.

        `query` is SQL, a relation or a search's results. `format` is "parquet", "csv", "json", "geojson", "geoparquet",
        "geopackage", "geotiff", "coco", "yolo", "masks", "cutouts", "copies", "links" or "gallery". By default it follows
        the suffix. For COCO and YOLO, `shapes` is "outlines" or "boxes". By default, only what came as a box is one.
        """
        from .exchange.export import export
        from .exchange.labelled import Wishes

        path = Path(destination).expanduser().absolute()
        if path.exists() and self.path and path.samefile(self.path):
            raise ArgumentError(f"{path} is the library itself")
        with self._own_cursor() as cursor, interruptible(self._connection, cursor):
            export(
                cursor, path, None if query is None else self._relation(query), format, overwrite, Wishes(layer, shapes)
            )
        return path

    def check(self) -> list[str]:
        """Verify every invariant. Gives a line for each that does not hold, so none means a sound library."""
        with self._own_cursor() as cursor, interruptible(cursor):
            return problems(cursor)

    def prune(self, *folders: AnyPath, dry_run: bool = False, force: bool = False) -> "Pruned":
        """Remove the rows of files that are gone, and give their paths. A dry run only lists them.

        A whole ingested folder that is gone or empty stays unless it is among `folders`. An image that
        you have tagged or written on stays unless `force`. The list's `kept` gives those, with the reasons.
        """
        from .ingest import prune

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
        from .exchange.merge import merge

        started = time.monotonic()
        with self._job("merge") as cursor, interruptible(cursor):
            report = merge(cursor, self.path, [Path(source).expanduser().absolute() for source in sources])
            _restitch(cursor)
        report.seconds = time.monotonic() - started
        return report

    def source(self, name: str) -> str:
        """SQL for one of regionsql's later tables or columns, such as `region_tags`, that works in a library of any format."""
        layout = self._session.layout
        if name not in layout.later_names():
            raise ArgumentError(f"source takes one of {', '.join(layout.later_names())}, not {name!r}")
        return layout.table(name) if name in added_tables() else layout.column(name)

    def info(self) -> dict[str, Any]:
        """Counts, the format version and the ingest settings."""
        queries = {
            "format_version": "SELECT format_version FROM regionsql_library",
            "images": "SELECT count(*) FROM images",
            "regions": "SELECT count(*) FROM regions",
            "missing": "SELECT count(*) FROM images WHERE missing",
            "errors": f"SELECT count(*) FROM ingest_errors WHERE reason != {literal(NO_ERROR)}",
        }
        counts = {name: scalar(self._connection, query) for name, query in queries.items()}
        by_layer = f"SELECT layer, count(*) FROM {self._session.contents.objects.rows} GROUP BY 1 ORDER BY 1"
        if objects := dict(self._connection.execute(by_layer).fetchall()):
            counts["objects"] = objects
        if embedded := self._session.embedded:
            counts |= {"model": embedded.model.name, "unembedded": embedded.missing}
        file = {"path": str(self.path), "bytes": self.path.stat().st_size} if self.path else {}
        return file | counts | stored_settings(self._connection)

    def _own_cursor(self) -> DuckDBPyConnection:
        """Clear of the user's transaction and temporary tables."""
        return self._connection.cursor()

    @contextmanager
    def _changing(self, action: str, locks: Mapping[str, threading.RLock]) -> Iterator[DuckDBPyConnection]:
        if self.read_only:
            raise LibraryError(f"cannot {action}: the library is open read-only")
        with (
            self._own_cursor() as cursor,
            self._session.memory.freshness.changing(),
            locks[scalar(cursor, "SELECT library_id FROM regionsql_library")],
        ):
            yield cursor

    @contextmanager
    def _writing(self, action: str) -> Iterator[DuckDBPyConnection]:
        """A small write, which goes between two turns of a job as the user's own do."""
        with self._user.turns.user_turn(self._user), self._changing(action, _SMALL_WRITES) as cursor:
            yield cursor

    @contextmanager
    def _job(self, action: str) -> Iterator[DuckDBPyConnection]:
        if not self.read_only:
            self._user.check_free()
        with self._changing(action, _JOBS) as cursor, unstored_until_commit(cursor):
            self._user.start_job(cursor)
            yield cursor

    @contextmanager
    def _appending(self, action: str) -> Iterator[DuckDBPyConnection]:
        freshness = self._session.memory.freshness
        with self._job(action) as cursor, appending(cursor, freshness.checkpointing(cursor, writers=1)):
            yield cursor
