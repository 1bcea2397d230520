"""Finding the image files under the paths that the user gave."""

import glob
import os
import stat
from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import takewhile
from pathlib import Path
from urllib.parse import urlsplit

from ..errors import ImageError
from ..metadata.side_names import bearing_on_side_files
from ..udfs.files.addresses import remember
from ..udfs.files.paths import INSIDE, is_archive, is_url, is_virtual, split_member, with_ranges_expanded
from ..udfs.files.virtual import VirtualFile
from ..udfs.imaging.drivers import ONLY_RASTERS, driver_of
from ..udfs.imaging.formats import SUFFIXES, looks_like_image, missing_extra
from ..udfs.imaging.side_files import ON_DISK, Siblings, described_by, may_have_sides, side_hash
from ..udfs.names import path_to_text
from .absence import Absences
from .entry import Entry
from .exclusions import Exclusions, between, is_housekeeping

# GDAL's side files start as a raster does. Closing a database would drop our own lock on it. XMP files are many.
_NEVER_OPENED = frozenset({".xmp", ".ovr", ".msk", ".aux", ".rrd", ".duckdb", ".db", ".wal"})
_DATABASE_PAGE = 4096


def resolve(sources: Iterable[str | os.PathLike[str]]) -> list[str]:
    """Absolute paths that are the same from any directory. A pattern expands if no file has its name.

    A raster's header stands for its data file. A URL loses its secrets, which this process then remembers.
    """
    return [path for source in _spelt_out(sources) for path in _resolved(source)]


def _spelt_out(sources: Iterable[str | os.PathLike[str]]) -> Iterator[str]:
    for source in (os.fspath(each) for each in sources):
        if source.lower().startswith("file://"):
            from urllib.request import url2pathname

            source = url2pathname(urlsplit(source).path)
        yield from [source] if not is_url(source) and os.path.lexists(source) else with_ranges_expanded(source)


def _resolved(source: str) -> list[str]:
    file, member = split_member(source)
    inside = "" if member is None else f"{INSIDE}/{path_to_text(member)}".rstrip("/")
    if is_url(file):
        return [remember(file) + inside]
    return [path_to_text(path) + inside if inside else path for path in _on_disk(Path(file).expanduser())]


def _on_disk(given: Path) -> list[str]:
    matches = [] if os.path.lexists(given) else sorted(glob.glob(str(given), recursive=True))  # noqa: PTH207
    paths = [Path(described_by(path) or path) for path in matches or [str(given)]]
    # A link to a file keeps its own name: its target may be a nameless object in some store.
    return [
        os.path.join(os.path.realpath(path.parent), path.name) if path.is_file() else os.path.realpath(path)  # noqa: PTH118
        for path in paths
    ]


def _patterns(sources: Iterable[str | os.PathLike[str]]) -> Iterator[tuple[str, Path]]:
    """For each local source that is not there: the folder that it looks in, and the rest of it."""
    for path in (Path(source).expanduser() for source in _spelt_out(sources) if not is_virtual(source)):
        if not os.path.lexists(path) and (glob.has_magic(str(path)) or not is_archive(str(path))):
            folder = Path(*takewhile(lambda part: glob.escape(part) == part, path.parts))
            yield os.path.realpath(folder), path.relative_to(folder)


def pattern_folders(sources: Iterable[str | os.PathLike[str]]) -> list[str]:
    return [folder for folder, _ in _patterns(sources)]


def local_patterns(sources: Iterable[str | os.PathLike[str]]) -> list[str]:
    """As they hold from any directory."""
    return [path_to_text(Path(glob.escape(folder), rest)) for folder, rest in _patterns(sources) if rest.parts]


def nearest_among(folders: Container[str], path: str) -> str | None:
    """The deepest that is, or holds, a path."""
    while path not in folders:
        path, below = os.path.dirname(path), path  # noqa: PTH120
        if path == below:
            return None
    return path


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
    # The local archives that lie in the folders.
    archives: list[str] = field(default_factory=list)
    # The URLs and members that were named, and are not there.
    not_found: dict[str, str] = field(default_factory=dict)
    # For an image in a shard: its sample's other files, by their suffixes.
    samples: dict[str, dict[str, VirtualFile]] = field(default_factory=dict)
    # The side files and unlisted photos that lie beside the entries, each with what to open.
    beside: dict[str, str | VirtualFile] = field(default_factory=dict)
    # The URLs that no listing has shown with all that lies beside them.
    lone: set[str] = field(default_factory=set)
    absences: Absences = field(default_factory=Absences)

    @contextmanager
    def blaming(self, path: str) -> Iterator[None]:
        """A fault costs that URL or archive alone."""
        try:
            yield
        except FileNotFoundError as error:
            self.not_found[path] = error.strerror or str(error)
            self.absences.note_gone(path)
        except (OSError, ImageError) as error:
            self.unreadable[path] = getattr(error, "strerror", None) or str(error)

    def root_of(self, path: str) -> str | None:
        return nearest_among(self.roots, path)

    def covers(self, path: str) -> bool:
        return self.root_of(path) is not None

    def add(self, path: str, status: os.stat_result, siblings: Siblings | None = ON_DISK) -> None:
        """`siblings` is None where there are known to be no side files."""
        text, sides = path_to_text(path), side_hash(path, siblings) if siblings else None
        self.entries[text] = Entry(text, status.st_size, status.st_mtime_ns, side_hash=sides)

    def note_beside(self, paths: Collection[str]) -> None:
        """`paths` are all that one folder holds."""
        for path in bearing_on_side_files(paths):
            if path not in self.entries:
                self.beside[path_to_text(path)] = path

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
        for folder in {Path(root).parent for root in roots if path_to_text(root) in self.listing.entries}:
            with suppress(OSError), os.scandir(folder) as found:
                self.listing.note_beside([child.path for child in found])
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
        listing, folders, listed_before = self.listing, [], len(self.listing.entries)
        with os.scandir(folder) as found:
            children = sorted(found, key=lambda child: child.name)
        paths = {child.path for child in children}
        siblings = Siblings(paths.__contains__)
        beside = siblings if may_have_sides(paths) else None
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
                elif child.is_file() and self._holds_image(child.path, siblings):
                    listing.add(child.path, child.stat(), beside)
                elif child.is_file() and is_archive(child.name):
                    listing.archives.append(path_to_text(child.path))
                else:
                    listing.skip(child.name)
            except OSError as error:
                if _suffix(child.name) in SUFFIXES:
                    listing.unreadable[path_to_text(child.path)] = error.strerror or str(error)
                else:
                    listing.skip(child.name)
        if len(listing.entries) > listed_before:
            listing.note_beside(paths)
        return folders

    def _holds_image(self, path: str, siblings: Siblings = ON_DISK) -> bool:
        if _suffix(path) in SUFFIXES:
            return not missing_extra(_suffix(path)) or path_to_text(path) in self._known
        if path_to_text(path) in self._known:
            return True
        if _suffix(path) in _NEVER_OPENED or _is_open_database(path):
            return False
        with Path(path).open("rb", buffering=0) as file:
            head = file.read(32)
        return looks_like_image(head) or driver_of(head, path, siblings) in ONLY_RASTERS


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
