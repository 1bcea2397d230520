"""Finding the image files in stores and in archives."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cache, cached_property
from glob import has_magic
from itertools import takewhile

from ..errors import ImageError, one_line
from ..metadata.beside import Files, by_folder, files_beside
from ..metadata.side_names import split_path
from ..pixels.virtual_sources import with_sides, with_sides_asked_for
from ..udfs.files import archives, outer, stores
from ..udfs.files.addresses import address_of
from ..udfs.files.paths import INSIDE, is_archive, is_url, is_virtual, is_web, name_of, origin_of, split_member
from ..udfs.files.retries import Unanswered
from ..udfs.files.stores import ANSWERS_AHEAD, CONNECTIONS, Status
from ..udfs.files.virtual import VirtualFile
from ..udfs.imaging.drivers import ONLY_RASTERS, driver_of
from ..udfs.imaging.formats import SUFFIXES, looks_like_image, missing_extra
from ..udfs.imaging.side_files import ASCII_GRID, siblings_of
from ..udfs.names import path_to_text
from ..work.ahead import read_ahead
from ..work.progress import Progress
from .entry import Entry
from .exclusions import Exclusions, between, is_housekeeping
from .files import Listing, walk
from .shard_samples import samples_among

_PASSED_OVER = "archives (name them to look inside)"
_ARCHIVES_AT_ONCE = 4
# A link on a server may lead round in a circle.
_DEEPEST_PAGE = 32
# Of more named photos than these, none is thought to have a world file: each would take twenty requests.
_FEW = 16


def fixed_part(pattern: str) -> str:
    """The folder that a pattern looks in. Any other path is given back."""
    if is_web(pattern) and "?" in pattern:
        return pattern
    start = origin_of(pattern) or ""
    return start + "/".join(takewhile(lambda part: not has_magic(part), pattern[len(start) :].split("/")))


def _stem(path: str) -> str:
    folder, name = split_path(path)
    return folder + name.partition(".")[0]


def _suffix(path: str) -> str:
    return os.path.splitext(name_of(path))[1].lower()  # noqa: PTH122


class _VirtualWalk:
    def __init__(self, listing: Listing, known: Collection[str], exclusions: Exclusions, stand_alone: bool) -> None:
        self._listing, self._known, self._exclusions, self._stand_alone = listing, known, exclusions, stand_alone
        # By archive, the parts of it that are asked for.
        self._to_open: defaultdict[str, dict[str, None]] = defaultdict(dict)

    def run(self, roots: list[str], progress: Progress) -> None:
        urls = [root for root in roots if split_member(root)[1] is None and not self._is_excluded(root)]
        progress.begin(len(urls), "URLs looked up")
        for url, found in read_ahead(self._look_up, urls, CONNECTIONS, ANSWERS_AHEAD):
            if len(urls) > _FEW:
                progress.advance()
            with self._listing.blaming(url if self._stand_alone else url.rstrip("/")):
                self._take_url(url, found, len(urls) <= _FEW)
        progress.close()
        for root in roots:
            if split_member(root)[1] is not None:
                self._open_later(root)
        self._listing.folders.update(root for root in roots if root.endswith(INSIDE))
        self._choose_local_archives()
        for archive, inside in read_ahead(self._look_inside, self._to_open, _ARCHIVES_AT_ONCE):
            with self._listing.blaming(archive):
                self._take_archive(archive, inside)

    def _open_later(self, root: str) -> None:
        self._to_open[split_member(root)[0]][root] = None

    def _look_up(self, url: str) -> Status | Exception | None:
        """None for what can only be a folder."""
        if not is_web(url) and (url.endswith("/") or url == origin_of(url)):
            return None
        try:
            return stores.status(address_of(url))
        except (OSError, ImageError) as error:
            return None if fixed_part(url) != url and not self._stand_alone else error

    def _take_url(self, url: str, found: Status | Exception | None, is_few: bool) -> None:
        stand_alone = self._stand_alone
        if isinstance(found, Exception):
            raise found
        # Some tools mark a folder by an empty object of its name.
        is_marker = found and not found.size and not is_web(url) and not stand_alone
        if found is None or found.is_folder or is_marker:
            if stand_alone:
                raise ImageError("is a folder or a web page, not an image", lasting=False)
            self._take_folder(url.rstrip("/"))
            return
        if is_archive(url):
            self._listing.folders.add(url + INSIDE)
            self._open_later(url + INSIDE)
            return
        file = VirtualFile.of(url, address_of(url), found)
        has_no_sides = stand_alone or (_suffix(url) in (".jpg", ".jpeg", ".png") and not is_few)
        self._listing.roots.add(url)
        self._listing.lone.add(url)
        if is_few and not stand_alone:
            self._listing.beside |= files_beside(file)
        self._add(file if has_no_sides else with_sides_asked_for(file))

    def _take_folder(self, url: str) -> None:
        """Or a pattern, if no folder has that name."""
        folder, files = url, {}
        if fixed_part(url) == url or "*" not in url:
            files = self._files_under(url)
        if not files and fixed_part(url) != url:
            files = self._files_under(folder := fixed_part(url))
        self._listing.folders.add(folder)
        self._note_beside(files)
        if not self._take(files, folder, url if folder != url else None):
            self._listing.not_found[url] = "holds no file"

    def _files_under(self, folder: str) -> Files:
        if not is_web(folder):
            found = {f"{folder}/{name}": each for name, each in stores.files_under(address_of(folder)).items()}
            return {path: VirtualFile.of(path, address_of(path), status) for path, status in found.items()}
        files, failed = Files(), dict[str, Exception]()
        for path, status in read_ahead(self._look_up, list(self._linked(folder, 0)), CONNECTIONS, ANSWERS_AHEAD):
            if isinstance(status, Status):
                files[path] = VirtualFile.of(path, address_of(path), status)
            elif status and not isinstance(status, FileNotFoundError):
                failed[path] = status
        # Without its side file, a raster would lose its place.
        reasons = {_stem(path): error for path, error in failed.items() if isinstance(error, Unanswered)}
        for path in (*files, *failed):
            error = failed.get(path) or reasons.get(_stem(path))
            if error and (_suffix(path) in SUFFIXES or path in self._known):
                self._listing.unreadable[path] = one_line(error)
        return {path: file for path, file in files.items() if _stem(path) not in reasons}

    def _linked(self, folder: str, depth: int) -> Iterator[str]:
        if depth > _DEEPEST_PAGE:
            raise ImageError(f"has folders over {_DEEPEST_PAGE} deep, which may lead round in a circle", False)
        for name in stores.links_on(address_of(folder)):
            if not name.endswith("/"):
                yield f"{folder}/{name}"
            elif not self._why_barred(below := f"{folder}/{name[:-1]}"):
                yield from self._linked(below, depth + 1)

    def _look_inside(self, archive: str) -> archives.Contents | Exception:
        try:
            return archives.contents(archive, address_of(archive), outer.status(address_of(archive)))
        except (OSError, ImageError) as error:
            return error

    def _take_archive(self, archive: str, inside: archives.Contents | Exception) -> None:
        if isinstance(inside, Exception):
            raise inside
        files = VirtualFile.all_inside(archive, address_of(archive), inside)
        if inside.fault:  # Their side files may lie in what is lost.
            files = {path: file for path, file in files.items() if path not in self._known}
        self._note_beside(files)
        self._listing.roots.add(archive)
        folders = {each for folder in {path.rpartition("/")[0] for path in files} for each in between(archive, folder)}
        for root in self._to_open[archive]:
            if root in files:
                self._listing.roots.add(root)
                self._add(with_sides(files[root], files))
            elif root in folders or root == archive + INSIDE:
                self._take({path: each for path, each in files.items() if path.startswith(f"{root}/")}, root, None)
            elif has_magic(root[len(archive) :]) and self._take(files, archive + INSIDE, root):
                continue
            elif not inside.fault:
                self._listing.not_found[root] = "is not in its archive"
        self._listing.samples |= samples_among([path for path in files if path in self._listing.entries], files)
        if inside.fault:
            raise ImageError(inside.fault, lasting=False)

    def _note_beside(self, files: Files) -> None:
        for own in by_folder(files).values():
            self._listing.beside |= own

    def _take(self, files: Files, folder: str, pattern: str | None) -> bool:
        """Judge all that lies in a folder. False if nothing does, or nothing matches."""
        from fsspec.utils import glob_translate

        matches = re.compile(glob_translate(pattern[len(folder) + 1 :]) if pattern else "").match

        def is_wanted(path: str) -> bool:
            return not pattern or any(matches(each[len(folder) + 1 :]) for each in between(folder, path))

        # A pattern cannot match a file that has gone.
        stored = [path for path in self._known if path.startswith(f"{folder}/") and is_wanted(path)] if pattern else []
        barred, wanted = cache(self._why_barred), list(filter(is_wanted, files))
        self._listing.roots |= {*stored, *wanted} if pattern else {folder}
        count, held = len(self._listing.entries), []
        for path in wanted:
            if why := next(filter(None, map(barred, between(folder, path.rpartition("/")[0]))), None):
                self._listing.skipped[why] += 1
            elif name_of(path).startswith("."):
                self._listing.skip(name_of(path))
            elif self._is_excluded(path):
                continue
            elif is_archive(path) and split_member(path)[1] is None:
                held.append(path)
            else:
                self._consider(files[path], files)
        self._choose_archives(held, len(self._listing.entries) > count and not pattern)
        return bool(wanted or stored)

    def _is_excluded(self, path: str) -> bool:
        if is_excluded := bool(self._exclusions) and self._exclusions.match(path):
            self._listing.skipped["excluded"] += 1
        return is_excluded

    def _why_barred(self, folder: str) -> str | None:
        if name_of(folder).startswith("."):
            return "in hidden folders"
        if is_housekeeping(folder.replace("/", os.sep)):
            return name_of(folder)
        return "excluded" if self._exclusions and self._exclusions.match(folder) else None

    def _choose_local_archives(self) -> None:
        """Each by the folder that was given for it, whatever was given beside that."""
        if not self._listing.archives:
            return
        root_of = self._listing.root_of
        with_loose_images = set(map(root_of, {os.path.dirname(path) for path in self._listing.entries}))  # noqa: PTH120
        for path in self._listing.archives:
            self._choose_archives([path], root_of(path) in with_loose_images)

    def _choose_archives(self, paths: list[str], has_loose_images: bool) -> None:
        """Among photos an archive is mostly a backup of them. A folder of nothing else is one of shards."""
        for path in paths:
            if has_loose_images and path not in self._known_archives:
                self._listing.skipped[_PASSED_OVER] += 1
            else:
                self._open_later(path + INSIDE)

    @cached_property
    def _known_archives(self) -> set[str]:
        return {split_member(path)[0] for path in self._known if INSIDE in path}

    def _consider(self, file: VirtualFile, others: Mapping[str, VirtualFile]) -> None:
        with self._listing.blaming(file.path):
            if self._holds_image(file := with_sides(file, others)):
                self._add(file)
            else:
                self._listing.skip(file.name)

    def _holds_image(self, file: VirtualFile) -> bool:
        """Each look at a file's first bytes is a request, so few names earn one."""
        if (suffix := _suffix(file.path)) in SUFFIXES:
            return not missing_extra(suffix) or file.path in self._known
        has_header = any(_suffix(each.path) == ".hdr" for each in file.sides)
        if not file.size or not (suffix in ("", ".img", ASCII_GRID) or has_header):
            return False
        if file.path in self._known:
            return True
        head = file.first_bytes(32)
        return looks_like_image(head) or driver_of(head, file.path, siblings_of(file)) in ONLY_RASTERS

    def _add(self, file: VirtualFile) -> None:
        self._listing.entries[file.path] = Entry.of(file)


def as_root(path: str) -> str:
    """A local archive as a folder, and any other path as the library writes it."""
    if is_virtual(path):
        return path
    return path_to_text(path) + INSIDE * (is_archive(path) and not os.path.isdir(path))  # noqa: PTH112


def walk_anywhere(
    roots: list[str],
    known: Collection[str] = (),
    avoided: Collection[str] = (),
    exclusions: Exclusions | None = None,
    within: str | None = None,
    *,
    stand_alone: bool = False,
    progress: Progress | None = None,
) -> Listing:
    """As `walk`, also for URLs and archives. The URLs of a table `stand_alone`: each is one file, with no side files."""
    virtual = {root: as_root(root) for root in roots if is_url(root) or is_virtual(as_root(root))}
    listing = walk([root for root in roots if root not in virtual], known, avoided, exclusions, within)
    if virtual or listing.archives:
        walker = _VirtualWalk(listing, known, exclusions or Exclusions({}), stand_alone)
        walker.run(list(dict.fromkeys(virtual.values())), progress or Progress(False))
    return listing
