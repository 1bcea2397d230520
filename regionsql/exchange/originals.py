"""An image's own file, while it is still the one that was ingested; and a folder of such files, or of links."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any, NamedTuple, NoReturn

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from ..db.ids import check_ids, only
from ..errors import ArgumentError, ImageError
from ..format.layout import Layout
from ..pixels.allowed import Allowed
from ..pixels.dataset_images import dataset_bytes
from ..pixels.identity import is_unchanged
from ..pixels.originals import original, stored_image
from ..pixels.virtual_sources import stored_file
from ..storage.blobs import is_blob
from ..storage.named_rows import look_up, regions_or_image
from ..udfs.files.paths import is_url, is_virtual, name_of
from ..udfs.files.virtual import VirtualFile
from ..udfs.imaging.formats import SUFFIXES
from ..udfs.imaging.opening import binary_file, format_at, reading_errors
from ..udfs.imaging.picture import Picture
from ..udfs.imaging.side_files import parts_of, siblings_of, side_files, side_hash
from ..udfs.imaging.sources import source_at
from ..udfs.imaging.vrt import Vrt, is_vrt
from ..udfs.names import text_to_path
from ..udfs.tables import IMAGES
from ..udfs.values import Source
from ..work.ahead import read_ahead

# Images that are equal in these columns come from one file. One that is missing may have left its path to another.
SAME_FILE = "path, content_hash, missing"
_LEAVE_OUT = "leave out the images that are missing, by a query with JOIN images USING (image_id) WHERE NOT missing"
_UNFIT, _LONGEST_NAME = re.compile(r'[\x00-\x1f<>:"/\\|?*]'), 200
_PIECE, _FETCHED_AT_ONCE = 2**23, 8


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
    # For a URL that may be fetched.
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
            {layout.column("band_files")}, tile_x IS NULL, {layout.column("file_version")}
        FROM {only(IMAGES, ids)} images GROUP BY ALL ORDER BY 1"""
    ).fetchall()
    allowed = Allowed(connection)
    return [Original._make((*row, allowed.address(row[1]) if is_url(row[1]) else None)) for row in found]


def whole_picture(connection: DuckDBPyConnection, image_id: int, source: Original) -> Picture:
    """At full size. A plain file must have been verified, and then neither a new time nor an absence in between matters."""
    row = stored_image(connection, image_id)
    if source.is_plain:
        row["modified_ns"] = source.file.stat().st_mtime_ns
    try:
        return original(row, max(row["width"], row["height"]))
    except ImageError as error:
        raise ImageError(f"{row['path']}: {error}") from None


def write_copy(source: Source, destination: Path) -> None:
    if not isinstance(source, bytes | VirtualFile):
        shutil.copy2(source, destination)
        return
    with reading_errors(), binary_file(source) as file, destination.open("wb") as copy:
        shutil.copyfileobj(file, copy, _PIECE)
    if isinstance(source, VirtualFile) and source.content is None:
        source.check_unchanged()


def _chosen(connection: DuckDBPyConnection, rows: DuckDBPyRelation) -> list[Original]:
    found = rows.project(regions_or_image(rows)).fetchall()
    image_ids = {each for _, each in look_up(connection, "image_id", {each for ids, _ in found for each in ids})}
    return originals(connection, image_ids | {each for _, each in found if each is not None})


def _endings(source: Source, name: PurePath) -> list[tuple[Source, str]]:
    """A file and its side files, each with what follows the stem in its name. Without its world file, a raster has no place."""
    if isinstance(source, bytes):
        return [(source, name.suffix)]
    path = os.fspath(source)
    sides = {each.path: each for each in source.sides} if isinstance(source, VirtualFile) else {}
    stem = len(os.path.splitext(path)[0])  # noqa: PTH122
    beside = side_files(path, siblings_of(source))
    return [(source, name.suffix), *((sides.get(each) or Path(each), each[stem:]) for each in beside)]


def _handed_over(chosen: list[Original], by_content: bool) -> Iterator[tuple[Source, str]]:
    """Each file once, with a name that no other has, also where case does not count."""
    taken, seen = set[str](), set[Path]()
    for each, fetched in read_ahead(lambda each: each.verified(by_content), chosen, _FETCHED_AT_ONCE):
        files: list[tuple[Source, PurePath]] = [(fetched, each.name_for(fetched))]
        if each.is_plain and not isinstance(fetched, bytes):
            files = [(file, PurePath(file.name)) for file in (each.file, *parts_of(fetched)) if file not in seen]
            seen.update((each.file, *parts_of(fetched)))
        clashes = Counter[str]()
        for file, name in files:
            endings, stem = _endings(file, name), name.stem
            while taken.intersection((stem + ending).casefold() for _, ending in endings):
                # The sources of a mosaic may all have one name.
                clashes[name.stem] += 1
                stem = f"{name.stem}-{each.image_ids[0]}" + f"-{clashes[name.stem]}" * (clashes[name.stem] > 1)
            for own, ending in endings:
                taken.add((stem + ending).casefold())
                yield own, stem + ending


def write_copies(connection: DuckDBPyConnection, rows: DuckDBPyRelation, folder: Path) -> None:
    names: dict[Path, str] = {}
    for file, name in _handed_over(_chosen(connection, rows), by_content=True):
        if isinstance(file, Path):
            names[file] = name
        if not (isinstance(file, Path) and is_vrt(file)):
            write_copy(file, folder / name)
    for file in filter(is_vrt, names):  # Its copy draws on the copies of its sources.
        (folder / names[file]).write_bytes(Vrt(file).written(lambda source: names[source.file], is_relative=True))


def write_links(connection: DuckDBPyConnection, rows: DuckDBPyRelation, folder: Path) -> None:
    chosen = _chosen(connection, rows)
    if other := next((each for each in chosen if not each.is_plain), None):
        raise ArgumentError(
            f"{other.path} is by URL, in an archive or a blob, so no link can lead to it: export copies"
        )
    for file, name in _handed_over(chosen, by_content=False):
        assert isinstance(file, Path)
        (folder / name).symlink_to(file)
