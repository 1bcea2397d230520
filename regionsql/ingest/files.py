"""Finding the image files under the paths that the user gave."""

import glob
import os
import stat
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import cache
from itertools import takewhile
from pathlib import Path

import numpy as np

from ..annotations.objects import Objects
from ..pixels.identity import hash_file
from ..storage.blobs import is_blob
from ..udfs.imaging.drivers import ONLY_RASTERS, driver_of
from ..udfs.imaging.formats import SUFFIXES, looks_like_image, missing_extra
from ..udfs.imaging.side_files import Exists, described_by, may_have_sides, side_hash
from ..udfs.imaging.sources import source_at
from ..udfs.names import path_to_text, text_to_path
from ..udfs.settings import Settings
from ..udfs.values import Source
from .exclusions import Exclusions, between, is_housekeeping

# GDAL's side files start as a raster does. Closing a database would drop our own lock on it.
_NEVER_OPENED = frozenset({".ovr", ".msk", ".aux", ".rrd", ".duckdb", ".db", ".wal"})
_DATABASE_PAGE = 4096

# What decides a file's rows: its hash, its mask's and its side files'.
Content = tuple[str, str | None, str | None]


@dataclass(slots=True)
class Entry:
    """A file or a blob to ingest. `path` is the text that `images.path` will hold."""

    path: str
    file_size: int
    modified_ns: int | None = None
    content_hash: str | None = None
    blob: bytes | None = None
    mask: Path | np.ndarray | Objects | None = None
    mask_hash: str | None = None
    side_hash: str | None = None
    # Why a data set's row has no bytes to read.
    fault: str | None = None
    # For the first file of a stack: the others, as that column of `images` has them.
    band_files: tuple[str, ...] = ()
    # Whether it stays a photo, though it has a place.
    is_photo: bool = False

    @property
    def is_blob(self) -> bool:
        return is_blob(self.modified_ns)

    @property
    def source(self) -> Source:
        return source_at(self.path, self.band_files, self.is_photo) if self.blob is None else self.blob

    def read_as(self, band_files: tuple[str, ...] = (), is_photo: bool = False) -> None:
        """That decides which other files count as part of it."""
        self.band_files, self.is_photo = band_files, is_photo
        self.side_hash = side_hash(source_at(self.path, band_files, is_photo))

    def stamp(self, settings: Settings) -> str:
        """Changes when the file does, or the way that it is read."""
        version = self.content_hash if self.is_blob else self.modified_ns
        return f"{self.file_size} {version} {self.side_hash} {settings.bands} {settings.tile_size} {settings.range} {settings.fill}"

    def content(self) -> Content | None:
        """Hashes the file if need be. None if it cannot be read just now."""
        if self.content_hash is None:
            try:
                self.content_hash = hash_file(text_to_path(self.path))
            except OSError:
                return None
        return self.content_hash, self.mask_hash, self.side_hash


def resolve(sources: Iterable[str | os.PathLike[str]]) -> list[str]:
    """Absolute paths that are the same from any directory. A pattern expands if no file has its name.

    A raster's header stands for its data file.
    """
    paths: list[Path] = []
    for source in sources:
        path = Path(source).expanduser()
        matches = [] if os.path.lexists(path) else sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207
        paths += map(Path, matches) if matches else [path]
    paths = [Path(data) if (data := described_by(str(path))) else path for path in paths]
    # A link to a file keeps its own name: its target may be a nameless object in some store.
    return [
        os.path.join(os.path.realpath(path.parent), path.name) if path.is_file() else os.path.realpath(path)  # noqa: PTH118
        for path in paths
    ]


def pattern_folders(sources: Iterable[str | os.PathLike[str]]) -> list[str]:
    """For each source that is a pattern: the folder that it looks in."""
    patterns = [path for source in sources if not os.path.lexists(path := Path(source).expanduser())]
    folders = (Path(*takewhile(lambda part: glob.escape(part) == part, path.parts)) for path in patterns)
    return list(map(os.path.realpath, folders))


@dataclass
class Listing:
    """The result of a walk. Paths are as the library writes them."""

    entries: dict[str, Entry] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)
    # The given paths, and the folders outside them that links led to.
    roots: set[str] = field(default_factory=set)
    # Those of the roots that are folders, and the drives that are mounted in them.
    folders: set[str] = field(default_factory=set)
    # By suffix, in lower case, or by why they were passed over.
    skipped: Counter[str] = field(default_factory=Counter)

    def covers(self, path: str) -> bool:
        while path not in self.roots:
            path, below = os.path.dirname(path), path  # noqa: PTH120
            if path == below:
                return False
        return True

    def add(self, path: str, status: os.stat_result, exists: Exists | None = os.path.isfile) -> None:
        """`exists` finds its side files, and is None where there are known to be none."""
        text, sides = path_to_text(path), side_hash(path, exists) if exists else None
        self.entries[text] = Entry(text, status.st_size, status.st_mtime_ns, side_hash=sides)

    def skip(self, path: str) -> None:
        suffix = path_to_text(Path(path).suffix.lower())
        extra = missing_extra(suffix)
        self.skipped[f"{suffix} (install regionsql[{extra}] to read them)" if extra else suffix] += 1


class _Walk:
    def __init__(self, known: Collection[str], avoided: Collection[str], exclusions: Exclusions) -> None:
        self.listing, self._known, self._avoided, self._exclusions = Listing(), known, avoided, exclusions

    def run(self, roots: list[str]) -> Listing:
        self.listing.roots = set(map(path_to_text, roots))
        visited, pending = set(self._avoided), [(root, -1) for root in reversed(roots)]
        while pending:
            path, parent_device = pending.pop()
            if path in visited:
                continue
            visited.add(path)
            try:
                status = Path(path).stat()
                if stat.S_ISDIR(status.st_mode):
                    if status.st_dev != parent_device or path_to_text(path) in self.listing.roots:
                        self.listing.folders.add(path_to_text(path))
                    pending += [(folder, status.st_dev) for folder in reversed(self._scan(path))]
                # Many files are mostly what a pattern matched. One alone was surely meant, so it fails with a cause.
                elif stat.S_ISREG(status.st_mode) and (
                    not _is_open_database(path) if len(roots) == 1 else self._holds_image(path)
                ):
                    self.listing.add(path, status)
                else:
                    self.listing.skip(path)
            except FileNotFoundError:
                continue
            except OSError as error:
                self.listing.unreadable[path_to_text(path)] = error.strerror or str(error)
        return self.listing

    def passes_over(self, path: str, is_folder: bool) -> bool:
        if is_folder and is_housekeeping(path):
            self.listing.skipped[path_to_text(Path(path).name)] += 1
        elif self._exclusions and self._exclusions.match(path):
            self.listing.skipped["excluded"] += 1
        else:
            return False
        return True

    def _scan(self, folder: str) -> list[str]:
        """List one folder's images, and give its subfolders."""
        listing, folders = self.listing, []
        with os.scandir(folder) as found:
            children = sorted(found, key=lambda child: child.name)
        siblings = {child.path for child in children}
        beside = siblings.__contains__ if may_have_sides(siblings) else None
        for child in children:
            try:
                if child.name.startswith(".") or child.path in self._avoided:
                    listing.skip(child.name)
                elif self.passes_over(child.path, is_folder := child.is_dir()):
                    continue
                elif is_folder:
                    # A junction on Windows leads elsewhere as a link does, and does not call itself one.
                    may_lead_away = child.is_symlink() or os.name == "nt"
                    folders.append(os.path.realpath(child) if may_lead_away else child.path)
                    if folders[-1] != child.path:
                        listing.roots.add(path_to_text(folders[-1]))
                elif child.is_file() and self._holds_image(child.path, siblings.__contains__):
                    listing.add(child.path, child.stat(), beside)
                else:
                    listing.skip(child.name)
            except OSError as error:
                if _suffix(child.name) in SUFFIXES:
                    listing.unreadable[path_to_text(child.path)] = error.strerror or str(error)
                else:
                    listing.skip(child.name)
        return folders

    def _holds_image(self, path: str, exists: Exists = os.path.isfile) -> bool:
        if _suffix(path) in SUFFIXES:
            return not missing_extra(_suffix(path)) or path_to_text(path) in self._known
        if path_to_text(path) in self._known:
            return True
        if _suffix(path) in _NEVER_OPENED or _is_open_database(path):
            return False
        with Path(path).open("rb", buffering=0) as file:
            head = file.read(32)
        return looks_like_image(head) or driver_of(head, path, exists) in ONLY_RASTERS


def walk(
    roots: list[str],
    known: Collection[str] = (),
    avoided: Collection[str] = (),
    exclusions: Exclusions | None = None,
    within: str | None = None,
) -> Listing:
    """Every image under `roots`, in a fixed order. No file in `known` or `avoided` is opened.

    Roots that a pattern gave are judged as if they had been found by a walk from the folder `within`.
    """
    walker = _Walk(known, avoided, exclusions or Exclusions({}))

    @cache
    def is_barred(folder: str) -> bool:
        return any(walker.passes_over(each, True) for each in between(within or folder, folder))

    def is_wanted(root: str) -> bool:
        return root == within or not (is_barred(str(Path(root).parent)) or walker.passes_over(root, True))

    return walker.run(roots if within is None else list(filter(is_wanted, roots)))


def _is_open_database(path: str) -> bool:
    """Whether this process may hold a lock on the file, which closing any other handle to it would drop."""
    status = Path(path).stat()
    if not status.st_size or status.st_size % _DATABASE_PAGE:
        return False
    import psutil

    held = (Path(file.path) for file in psutil.Process().open_files())
    return any(file.exists() and os.path.samestat(file.stat(), status) for file in held)


def _suffix(path: str) -> str:
    return path[path.rfind(".") :].lower()
