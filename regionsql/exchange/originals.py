"""An image's own file, while it is still the one that was ingested."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any, NamedTuple, NoReturn

from duckdb import DuckDBPyConnection

from ..db.ids import check_ids, only
from ..errors import ImageError
from ..format.layout import Layout
from ..ingest.fact_stamps import NO_SIDE_FILES
from ..pixels.allowed import Permissions
from ..pixels.dataset_images import dataset_bytes
from ..pixels.identity import is_unchanged
from ..pixels.originals import original, stored_image
from ..pixels.virtual_sources import stored_file
from ..storage.blobs import is_blob
from ..udfs.files.paths import is_virtual, name_of
from ..udfs.imaging.formats import SUFFIXES
from ..udfs.imaging.opening import format_at
from ..udfs.imaging.picture import Picture
from ..udfs.imaging.side_files import side_hash
from ..udfs.imaging.sources import source_at
from ..udfs.names import text_to_path
from ..udfs.tables import IMAGES
from ..udfs.values import Source

# Images that are equal in these columns come from one file. One that is missing may have left its path to another.
SAME_FILE = "path, content_hash, missing"
_LEAVE_OUT = "leave out the images that are missing, by a query with JOIN images USING (image_id) WHERE NOT missing"
_UNFIT, _LONGEST_NAME = re.compile(r'[\x00-\x1f<>:"/\\|?*]'), 200


def fit_name(name: str) -> str:
    """A name in a store or an archive may hold what no file system takes, or what leads out of a folder."""
    return _UNFIT.sub("_", name).strip(". ").encode()[-_LONGEST_NAME:].decode(errors="ignore") or "image"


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
    file_version: str | None
    # Whether it was read with side files of a photo tool.
    is_described: bool
    # None for a URL that may not be fetched.
    address: str | None

    @property
    def is_plain(self) -> bool:
        """Whether it is a file that any program can open."""
        return not (is_blob(self.modified_ns) or is_virtual(self.path))

    @property
    def file(self) -> Path:
        return Path(text_to_path(self.path))

    @property
    def is_in_reach(self) -> bool:
        return self.is_plain and self.file.is_file()

    def verified(self, by_content: bool = False) -> Source:
        """As in ingest, a plain file of the same size and time counts as the same, unless `by_content`."""
        if is_blob(self.modified_ns):
            return dataset_bytes(self.path, self.content_hash) or self._refuse(
                "is a blob, or is gone from its Parquet file"
            )
        if not self.is_plain:
            try:
                return stored_file(self._asdict() | {"tile_x": None if self.is_photo else 0})
            except ImageError as error:
                self._refuse(str(error))
        if not self.is_in_reach:
            self._refuse("is out of reach")
        trusted_time = None if by_content or self.missing else self.modified_ns
        source = source_at(self.path, self.band_files, self.is_photo)
        try:
            is_same = is_unchanged(self.file, self.file_size, trusted_time, self.content_hash)
            is_same &= side_hash(source) == self.side_hash
        except OSError as error:
            raise ImageError(f"{self.path}: {error.strerror}") from None
        if not is_same:
            advice = _LEAVE_OUT if self.missing else "ingest it again, and mend any fault that this reports"
            raise ImageError(f"{self.path}: has changed since it was ingested as image {self.image_ids[0]}: {advice}")
        return source

    def _refuse(self, cause: str) -> NoReturn:
        raise ImageError(
            f"{self.path}: {cause}, and this format needs its file{f': {_LEAVE_OUT}' * self.missing}"
        ) from None

    @property
    def name(self) -> PurePath:
        return PurePath(self.file.name if self.is_plain else fit_name(name_of(self.path)))

    def name_for(self, source: Source) -> PurePath:
        """For a copy. One by URL or from a Parquet file may have no suffix."""
        kind = None if self.is_plain or self.name.suffix.lower() in SUFFIXES else format_at(source)
        return PurePath(f"{self.name}.{kind.lower()}") if kind else self.name

    @contextmanager
    def dataset(self) -> Iterator[Any]:
        """A raster's file, verified and open in rasterio."""
        from ..udfs.imaging.raster import open_raster
        from ..udfs.settings import Settings
        from ..udfs.values import Look, Scale, Survey

        with open_raster(self.verified(), Settings(), Survey(Scale(Look([1], 0, 1)), alpha_cuts=False)) as raster:
            yield raster.dataset


def originals(connection: DuckDBPyConnection, image_ids: Collection[int]) -> list[Original]:
    check_ids(connection, IMAGES, ids := sorted(image_ids))
    layout = Layout.of(connection)
    found = connection.execute(
        f"""SELECT list(image_id ORDER BY image_id), path, file_size, modified_ns, content_hash, side_hash, missing,
            {layout.column("band_files")}, tile_x IS NULL, {layout.column("file_version")},
            NOT starts_with(coalesce({layout.column("xmp_stamp")}, '{NO_SIDE_FILES}'), '{NO_SIDE_FILES}')
        FROM {only(IMAGES, ids)} images GROUP BY ALL ORDER BY 1"""
    ).fetchall()
    permissions = Permissions(connection)
    return [Original._make((*row, permissions.address(row[0][0], row[1]))) for row in found]


def whole_picture(connection: DuckDBPyConnection, image_id: int, source: Original) -> Picture:
    """At full size. A plain file must have been verified, and then neither a new time nor an absence in between matters."""
    row = stored_image(connection, image_id)
    if source.is_plain:
        row["modified_ns"] = source.file.stat().st_mtime_ns
    try:
        return original(row, max(row["width"], row["height"]))
    except ImageError as error:
        raise ImageError(f"{row['path']}: {error}") from None
