"""The library object: a DuckDB connection, with ingest and search."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..analyze.check import problems
from ..db.interrupts import interruptible
from ..db.statements import literal, scalar
from ..errors import ArgumentError
from ..format.additions import added_tables
from ..format.joined import attached_name
from ..index.members import JoinedMemory
from ..objects.layers import known_layer
from ..opening.files import open_library
from ..opening.patterns import files_named, is_pattern
from ..search.arguments import condition, whole_number
from ..storage.retiring import NO_ERROR
from ..storage.settings import stored_settings
from ..udfs.files.paths import is_virtual
from ..udfs.names import text_to_path
from .analyzing import Analyzing
from .base import AnyPath
from .filling import Filling
from .searching import Searching

if TYPE_CHECKING:
    from PIL.Image import Image


def connect(
    path: AnyPath | Iterable[AnyPath] = ":memory:",
    read_only: bool = False,
    *,
    create: bool = True,
    scheduler: Any = None,
) -> "Library":
    """Open a library. A file that does not exist is created, unless `read_only` or not `create`.

    A list of libraries, or a pattern, opens them as one, read-only. With `scheduler`, each is searched on a Dask worker.
    """
    if not isinstance(path, str | os.PathLike):
        return _connect_many(path, scheduler)
    if scheduler is not None or is_pattern(Path(path)):
        return _connect_many([path], scheduler)
    file = None if path == ":memory:" else Path(path).expanduser().absolute()
    return Library(open_library(file, read_only and file is not None, create), file, read_only)


def _connect_many(names: Iterable[AnyPath], scheduler: Any) -> "Library":
    from ..many.opening import open_joined

    library = Library(open_joined(files_named(names), memory := JoinedMemory()), None, True, memory)
    if scheduler is not None:
        from ..many.workers import DaskWorkers

        try:
            memory.workers = DaskWorkers(scheduler, memory.members)
        except BaseException:
            library.close()
            raise
    return library


class Library(Filling, Searching, Analyzing):
    """An open library: a DuckDB connection that also ingests and searches."""

    def __repr__(self) -> str:
        return f"<regionsql library {', '.join(map(str, self.paths)) or ':memory:'}>"

    def labels(self, image_id: int) -> np.ndarray:
        """An integer array of shape (height, width): `regions.label`, or -1 where there is no region."""
        from ..pixels.originals import stored_image
        from ..udfs.imaging.encode import decode_labels

        row = stored_image(self._connection, whole_number("image_id", image_id))
        return decode_labels(row["label_map"], (row["width"], row["height"]))

    def file(self, image_id: int) -> Path:
        """The image's file, ready to open whatever bytes its name holds."""
        path = scalar(self._connection, "SELECT image(?).path", [whole_number("image_id", image_id)])
        if is_virtual(path):
            raise ArgumentError(f"{path} is by URL or in an archive, so it has no plain file: export it as copies")
        return Path(text_to_path(path))

    def show(self, image: int | AnyPath, *, triplet: bool = False, layer: str | None = None) -> "Image":
        """A Pillow image of the numbered regions; of the original, its mean colours and its shades; or of a layer's objects."""
        from ..draw import objects, regions

        if layer is not None:
            if triplet:
                raise ArgumentError("a triplet shows regions, so it takes no layer")
            return objects.named(self._connection, self._image_id_of(image), known_layer(self._connection, layer).layer)
        draw = regions.triplet if triplet else regions.numbered
        return draw(self._connection, self._image_id_of(image))

    def export(
        self,
        destination: AnyPath,
        query: Any = None,
        *,
        format: str | None = None,
        layer: str | None = None,
        shapes: str | None = None,
        crs: Any = None,
        where: Any = None,
        overwrite: bool = False,
    ) -> Path:
        """Write the whole library as a folder of Parquet files, or write a query's rows or a layer's objects.

        `query` is SQL, a relation or a search's results. `format` is "parquet", "csv", "json", "geojson", "geoparquet",
        "geopackage", "geotiff", "coco", "yolo", "masks", "cutouts", "copies", "links", "gallery" or "xmp". By default
        it follows the suffix. "xmp" writes tags as keywords in side files, beside the originals if `destination` holds them.
        For COCO and YOLO, `shapes` is "outlines" or "boxes". By default, only what came as a box is one.
        Shapes are in WGS 84, unless `crs` is another system, or "raster" for the raster's own. With no query, `where`
        chooses among the regions or the layer's objects, as in a search.
        """
        from ..exchange.export import export
        from ..exchange.labelled import Wishes

        path = Path(destination).expanduser().absolute()
        if path.exists() and any(each.exists() and path.samefile(each) for each in self.paths):
            raise ArgumentError(f"{path} is the library itself")
        if query is not None and where is not None:
            raise ArgumentError("give a query or where, not both: a query can choose by itself")
        conditions = condition(where)
        with self._own_cursor() as cursor, interruptible(self._connection, cursor):
            rows = None if query is None else self._relation(query)
            export(cursor, path, rows, format, overwrite, Wishes(layer, shapes, crs), conditions)
        return path

    def check(self) -> list[str]:
        """Verify every invariant. Gives a line for each that does not hold, so none means a sound library."""
        with self._own_cursor() as cursor, interruptible(cursor):
            if not self._session.layout.joined:
                return problems(cursor)
            return [
                f"{path}: {line}"
                for number, path in enumerate(self.paths)
                for line in problems(cursor.execute(f"USE {attached_name(number)}"))
            ]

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
        named = {"path": str(self.path)} if self.path else {"libraries": list(map(str, self.paths))}
        file = named | {"bytes": sum(path.stat().st_size for path in self.paths)} if self.paths else {}
        return file | counts | stored_settings(self._connection)
