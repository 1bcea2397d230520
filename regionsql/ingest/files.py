"""Finding the image files under the paths that the user gave."""

import glob
import hashlib
import os
import stat
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

import numpy as np

from ..udfs.imaging.formats import SUFFIXES, looks_like_image
from ..udfs.imaging.side_files import side_hash
from ..udfs.names import path_to_text, text_to_path
from ..udfs.settings import Settings

# Raw photos and GDAL's side files start as a TIFF does. Closing a database would drop our own lock on it.
_NEVER_OPENED = frozenset(
    ".3fr .arw .cr2 .dcr .dng .erf .iiq .kdc .mef .mos .nef .nrw .pef .sr2 .srw .ovr .msk .duckdb .db .wal".split()  # noqa: SIM905
)
_SYSTEM_FOLDERS = frozenset({"@eaDir", "$RECYCLE.BIN", "System Volume Information", "__MACOSX"})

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
    mask: Path | np.ndarray | None = None
    mask_hash: str | None = None
    side_hash: str | None = None

    def stamp(self, settings: Settings) -> str:
        """Changes when the file does, or the way that it is read."""
        version = self.content_hash if self.modified_ns is None else self.modified_ns
        return f"{self.file_size} {version} {self.side_hash} {settings.bands} {settings.tile_size} {settings.range} {settings.fill}"

    def content(self) -> Content | None:
        """Hashes the file if need be. None if it cannot be read just now."""
        if self.content_hash is None:
            try:
                self.content_hash = hash_file(text_to_path(self.path))
            except OSError:
                return None
        return self.content_hash, self.mask_hash, self.side_hash


def hash_file(path: str | Path) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def resolve(sources: Iterable[str | os.PathLike[str]]) -> list[str]:
    """Absolute paths that are the same from any directory. A pattern expands if no file has its name."""
    paths: list[Path] = []
    for source in sources:
        path = Path(source).expanduser()
        matches = [] if os.path.lexists(path) else sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207
        paths += map(Path, matches) if matches else [path]
    # A link to a file keeps its own name: its target may be a nameless object in some store.
    return [
        os.path.join(os.path.realpath(path.parent), path.name) if path.is_file() else os.path.realpath(path)  # noqa: PTH118
        for path in paths
    ]


def pattern_folders(sources: Iterable[str | os.PathLike[str]]) -> tuple[str, ...]:
    """For each source that is a pattern: the folder that it looks in, with a final slash."""
    patterns = [path for source in sources if not os.path.lexists(path := Path(source).expanduser())]
    folders = (Path(*takewhile(lambda part: glob.escape(part) == part, path.parts)) for path in patterns)
    return tuple(path_to_text(os.path.realpath(folder)).rstrip(os.sep) + os.sep for folder in folders)


@dataclass
class Listing:
    """The result of a walk. Paths are as the library writes them."""

    entries: dict[str, Entry] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)
    # The given paths, and the folders outside them that links led to.
    roots: set[str] = field(default_factory=set)
    # By suffix, in lower case.
    skipped: Counter[str] = field(default_factory=Counter)

    def covers(self, path: str) -> bool:
        while path not in self.roots:
            path, below = os.path.dirname(path), path  # noqa: PTH120
            if path == below:
                return False
        return True

    def add(self, path: str, status: os.stat_result, exists: Callable[[str], bool] = os.path.exists) -> None:
        text = path_to_text(path)
        self.entries[text] = Entry(text, status.st_size, status.st_mtime_ns, side_hash=side_hash(path, exists))

    def skip(self, path: str) -> None:
        self.skipped[path_to_text(Path(path).suffix.lower())] += 1


def walk(roots: list[str], known: Collection[str], excluded: Collection[str]) -> Listing:
    """Every image under `roots`, in a fixed order. No file in `known` or `excluded` is opened."""
    listing = Listing(roots={path_to_text(root) for root in roots})
    visited, pending = set(excluded), roots[::-1]
    while pending:
        path = pending.pop()
        if path in visited:
            continue
        visited.add(path)
        try:
            status = Path(path).stat()
            if stat.S_ISDIR(status.st_mode):
                pending += reversed(_scan(path, listing, known, excluded))
            # Many files are mostly what a pattern matched. One alone was surely meant, so it fails with a cause.
            elif stat.S_ISREG(status.st_mode) and (len(roots) == 1 or _holds_image(path, known)):
                listing.add(path, status)
            else:
                listing.skip(path)
        except FileNotFoundError:
            continue
        except OSError as error:
            listing.unreadable[path_to_text(path)] = error.strerror or str(error)
    return listing


def _scan(folder: str, listing: Listing, known: Collection[str], excluded: Collection[str]) -> list[str]:
    """List one folder's images, and give its subfolders."""
    folders = []
    with os.scandir(folder) as found:
        children = sorted(found, key=lambda child: child.name)
    siblings = {child.path for child in children}
    for child in children:
        try:
            if child.name.startswith(".") or child.name in _SYSTEM_FOLDERS or child.path in excluded:
                listing.skip(child.name)
            elif child.is_dir():
                folders.append(os.path.realpath(child) if child.is_symlink() else child.path)
                if child.is_symlink():
                    listing.roots.add(path_to_text(folders[-1]))
            elif child.is_file() and _holds_image(child.path, known):
                listing.add(child.path, child.stat(), siblings.__contains__)
            else:
                listing.skip(child.name)
        except OSError as error:
            if _suffix(child.name) in SUFFIXES:
                listing.unreadable[path_to_text(child.path)] = error.strerror or str(error)
            else:
                listing.skip(child.name)
    return folders


def _suffix(path: str) -> str:
    return path[path.rfind(".") :].lower()


def _holds_image(path: str, known: Collection[str]) -> bool:
    if _suffix(path) in SUFFIXES or path_to_text(path) in known:
        return True
    if _suffix(path) in _NEVER_OPENED:
        return False
    with Path(path).open("rb", buffering=0) as file:
        return looks_like_image(file.read(32))
