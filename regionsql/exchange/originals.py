"""An image's own file, while it is still the one that was ingested; and a folder of such files, or of links."""

import os
import shutil
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from ..db.ids import check_ids, only
from ..errors import ImageError
from ..format.layout import Layout
from ..pixels.identity import is_unchanged
from ..pixels.originals import original, stored_image
from ..storage.blobs import is_blob
from ..storage.named_rows import look_up, regions_or_image
from ..udfs.imaging.picture import Picture
from ..udfs.imaging.side_files import parts_of, side_files, side_hash
from ..udfs.imaging.sources import source_at
from ..udfs.imaging.vrt import Vrt, is_vrt
from ..udfs.names import text_to_path
from ..udfs.tables import IMAGES

# Images that are equal in these columns come from one file. One that is missing may have left its path to another.
SAME_FILE = "path, content_hash, missing"
_LEAVE_OUT = "leave out the images that are missing, by a query with JOIN images USING (image_id) WHERE NOT missing"


class Original(NamedTuple):
    """A file as it was ingested, with some of the images that it gave."""

    image_ids: list[int]
    path: str
    file_size: int
    modified_ns: int | None
    content_hash: str
    side_hash: str | None
    missing: bool
    band_files: list[str] | None
    is_photo: bool

    @property
    def source(self) -> os.PathLike[str]:
        return source_at(self.path, self.band_files, self.is_photo)

    @property
    def file(self) -> Path:
        return Path(text_to_path(self.path))

    @property
    def is_in_reach(self) -> bool:
        return not is_blob(self.modified_ns) and self.file.is_file()

    def verified(self, by_content: bool = False) -> Path:
        """As in ingest, a file of the same size and time counts as the same, unless `by_content`."""
        if not self.is_in_reach:
            cause = "is a blob or a row of a Parquet file" if is_blob(self.modified_ns) else "is out of reach"
            advice = f": {_LEAVE_OUT}" * self.missing
            raise ImageError(f"{self.path}: {cause}, and this format needs its file{advice}")
        trusted_time = None if by_content or self.missing else self.modified_ns
        try:
            is_same = is_unchanged(self.file, self.file_size, trusted_time, self.content_hash)
            is_same &= side_hash(self.source) == self.side_hash
        except OSError as error:
            raise ImageError(f"{self.path}: {error.strerror}") from None
        if not is_same:
            advice = _LEAVE_OUT if self.missing else "ingest it again, and mend any fault that this reports"
            raise ImageError(f"{self.path}: has changed since it was ingested as image {self.image_ids[0]}: {advice}")
        return self.file

    @contextmanager
    def dataset(self) -> Iterator[Any]:
        """A raster's file, open in rasterio."""
        from ..udfs.imaging.raster import open_raster
        from ..udfs.settings import Settings
        from ..udfs.values import Look, Scale, Survey

        with open_raster(self.source, Settings(), Survey(Scale(Look([1], 0, 1)), alpha_cuts=False)) as raster:
            yield raster.dataset


def originals(connection: DuckDBPyConnection, image_ids: Collection[int]) -> list[Original]:
    check_ids(connection, IMAGES, ids := sorted(image_ids))
    found = connection.execute(
        f"""SELECT list(image_id ORDER BY image_id), path, file_size, modified_ns, content_hash, side_hash, missing,
            {Layout.of(connection).column("band_files")}, tile_x IS NULL
        FROM {only(IMAGES, ids)} images GROUP BY ALL ORDER BY 1"""
    )
    return list(map(Original._make, found.fetchall()))


def whole_picture(connection: DuckDBPyConnection, image_id: int, file: Path) -> Picture:
    """At full size, from a file that has been verified, so neither a new time nor an absence in between matters."""
    row = stored_image(connection, image_id) | {"modified_ns": file.stat().st_mtime_ns}
    try:
        return original(row, max(row["width"], row["height"]))
    except ImageError as error:
        raise ImageError(f"{row['path']}: {error}") from None


def _handed_over(
    connection: DuckDBPyConnection, rows: DuckDBPyRelation, by_content: bool
) -> Iterator[tuple[Path, str]]:
    """Each file once, with a name that no other has, also where case does not count."""
    found = rows.project(regions_or_image(rows)).fetchall()
    image_ids = {each for _, each in look_up(connection, "image_id", {each for ids, _ in found for each in ids})}
    taken, seen = set[str](), set[Path]()
    for source in originals(connection, image_ids | {each for _, each in found if each is not None}):
        clashes = Counter[str]()
        for file in (source.verified(by_content), *parts_of(source.source)):
            if file in seen:
                continue
            seen.add(file)
            # Without its world file, a raster has no place.
            files, stem = [file, *map(Path, side_files(str(file)))], file.stem
            while taken.intersection((stem + each.name[len(file.stem) :]).casefold() for each in files):
                # The sources of a mosaic may all have one name.
                clashes[file.stem] += 1
                stem = f"{file.stem}-{source.image_ids[0]}" + f"-{clashes[file.stem]}" * (clashes[file.stem] > 1)
            for each in files:
                taken.add((name := stem + each.name[len(file.stem) :]).casefold())
                yield each, name


def write_copies(connection: DuckDBPyConnection, rows: DuckDBPyRelation, folder: Path) -> None:
    names = dict(files := list(_handed_over(connection, rows, by_content=True)))
    for file, name in files:
        if is_vrt(file):  # Its copy draws on the copies of its sources.
            (folder / name).write_bytes(Vrt(file).written(lambda source: names[source.file], is_relative=True))
        else:
            shutil.copy2(file, folder / name)


def write_links(connection: DuckDBPyConnection, rows: DuckDBPyRelation, folder: Path) -> None:
    for file, name in _handed_over(connection, rows, by_content=False):
        (folder / name).symlink_to(file)
