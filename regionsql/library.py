"""The library object: a DuckDB connection, with ingest and search."""

import os
from collections.abc import Sequence
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from .errors import ArgumentError, LibraryError
from .ingest.files import resolve
from .ingest.masks import with_masks
from .ingest.pool import InProcess, Pool, usable_cores
from .ingest.report import Progress, Report
from .ingest.run import Ingest
from .search.arguments import whole_number
from .search.composition import Composition
from .search.images import ImageSearch
from .search.regions import RegionSearch
from .search.results import Results
from .search.targets import target
from .storage.files import open_library
from .storage.registration import add_kernels, shadow_macros
from .storage.settings import stored_settings
from .storage.statements import scalar
from .udfs.names import path_to_text, text_to_path

if TYPE_CHECKING:
    from PIL.Image import Image

AnyPath = str | os.PathLike[str]


def connect(path: AnyPath = ":memory:", read_only: bool = False, *, create: bool = True) -> "Library":
    """Open a library. A file that does not exist is created, unless `read_only` or not `create`."""
    file = None if path == ":memory:" else Path(path).expanduser().absolute()
    connection = open_library(file, read_only and file is not None, create)
    add_kernels(connection)
    return Library(connection, file, read_only)


class Library:
    """An open library. What it does not define, such as `fetchall` or `begin`, is DuckDB's own."""

    def __init__(self, connection: DuckDBPyConnection, path: Path | None, read_only: bool) -> None:
        self.connection, self.path, self.read_only = connection, path, read_only
        shadow_macros(connection)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "connection":
            raise AttributeError(name)
        return getattr(self.connection, name)

    def __repr__(self) -> str:
        return f"<regionsql library {self.path or ':memory:'}>"

    def close(self) -> None:
        self.connection.close()

    def cursor(self) -> "Library":
        """Another connection to this library, with the compiled functions. Use one a thread."""
        return Library(self.connection.cursor(), self.path, self.read_only)

    duplicate = cursor

    def execute(self, query: str, parameters: object = None) -> Self:
        """Run SQL as DuckDB's `execute` does. Fetch the rows from what it returns."""
        self.connection.execute(query, parameters)
        return self

    def sql(self, query: str, *, params: object = None) -> DuckDBPyRelation:
        """A DuckDB relation for a query."""
        return self.connection.sql(query, params=params)

    def ingest(
        self,
        source: Any,
        *,
        segmenter: str | None = None,
        granularity: float | None = None,
        masks: Any = None,
        workers: int | None = None,
        progress: bool | None = None,
    ) -> Report:
        """Add the images in a folder, a file, a list of those, or a relation of names and blobs.

        `masks` is a folder of label images named as the images are, or a dict of arrays by name.
        A setting that is left out is the one that the library was made with. `workers` defaults to
        every core, and 0 works in this process. Progress shows in a terminal or a notebook.
        """
        self._must_write("ingest")
        count = usable_cores() if workers is None else whole_number("workers", workers)
        with self.connection.cursor() as cursor:
            settings, found = with_masks(cursor, masks, {"segmenter": segmenter, "granularity": granularity})
            runner = Pool(count, settings) if count else InProcess()
            return Ingest(cursor, settings, found, runner, Progress(progress)).run(source, self.path)

    def similar_regions(
        self,
        query: Any,
        k: int = 20,
        *,
        box: Sequence[float] | None = None,
        where: str | None = None,
        color: float | None = None,
        texture: float | None = None,
        area: float | None = None,
        centroid: float | None = None,
        max_area_diff: float | None = None,
        max_centroid_dist: float | None = None,
    ) -> Results:
        """The k nearest regions, as (region_id, image_id, path, distance).

        `query` is a region id; a colour, a list of colours or a dict of colours and shares; or an
        image's path or bytes, with `box` as (xmin, ymin, xmax, ymax) in fractions. `where` is an SQL
        condition on `regions` and `images`. The weights are those of `region_dist`.
        """
        wanted = target(query, box)
        weights = wanted.weights({"color": color, "texture": texture, "area": area, "centroid": centroid})
        sql = RegionSearch(wanted, weights, k, where, max_area_diff, max_centroid_dist).sql()
        return self._results(sql, [wanted.sql])

    def similar_images(
        self,
        query: int | AnyPath | bytes,
        k: int = 20,
        *,
        where: str | None = None,
        color: float | None = None,
        texture: float | None = None,
        layout: float | None = None,
        candidates: int | None = None,
    ) -> Results:
        """The k nearest images to an image's id, path or bytes, as (image_id, path, distance).

        With `candidates`, that many are chosen by appearance alone and then ranked with `layout`.
        `where` is an SQL condition on `images`. The weights are those of `graph_dist`.
        """
        weights = {"color": color, "texture": texture, "layout": layout}
        search = ImageSearch.of(query, stored_settings(self.connection), weights, k, where, candidates)
        return self._results(search.sql(), [search.graph])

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
        composition = Composition.of(want, without, relations, k, where)
        return self._results(composition.sql(), composition.constants())

    def _results(self, sql: str, constants: list[str]) -> Results:
        table = self.connection.sql(sql).to_arrow_table()
        if not table.num_rows:  # With no rows to compare, DuckDB may never notice a bad id or colour.
            self.connection.execute(f"SELECT {', '.join(constants)}").fetchall()
        return Results(self, table, sql)

    def labels(self, image_id: int) -> np.ndarray:
        """An integer array of shape (height, width): `regions.label`, or -1 where there is no region."""
        from .draw.scene import stored_image
        from .udfs.imaging.encode import decode_labels

        row = stored_image(self.connection, whole_number("image_id", image_id))
        return decode_labels(row["label_map"], (row["width"], row["height"]))

    def file(self, image_id: int) -> Path:
        """The image's file, ready to open whatever bytes its name holds."""
        return Path(text_to_path(scalar(self.connection, "SELECT image(?).path", [whole_number("image_id", image_id)])))

    def image_id(self, path: AnyPath) -> int:
        """The id of the image at a path, or of the blob with that name."""
        names = [path_to_text(path), *map(path_to_text, resolve([path]))]
        found = scalar(self.connection, "SELECT min(image_id) FROM images WHERE path IN (?, ?)", names[:2])
        if found is None:
            raise ArgumentError(f"no image has the path {names[0]}")
        return found

    def show(self, image_id: int, *, triplet: bool = False) -> "Image":
        """A Pillow image of the numbered regions, or of the original, its mean colours and its shades."""
        from .draw import regions

        draw = regions.triplet if triplet else regions.numbered
        return draw(self.connection, whole_number("image_id", image_id))

    def info(self) -> dict[str, Any]:
        """Counts, the format version and the ingest settings."""
        queries = {
            "format_version": "SELECT format_version FROM regionsql_library",
            "images": "SELECT count(*) FROM images",
            "regions": "SELECT count(*) FROM regions",
            "missing": "SELECT count(*) FROM images WHERE missing",
            "errors": "SELECT count(*) FROM ingest_errors",
        }
        counts = {name: scalar(self.connection, query) for name, query in queries.items()}
        file = {"path": str(self.path), "bytes": self.path.stat().st_size} if self.path else {}
        return file | counts | stored_settings(self.connection)

    def _must_write(self, action: str) -> None:
        if self.read_only:
            raise LibraryError(f"cannot {action}: the library is open read-only")
