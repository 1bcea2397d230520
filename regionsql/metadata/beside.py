"""What lies beside photos by URL or in an archive, where no listing has told."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress

from ..errors import ImageError
from ..pixels.virtual_sources import asked_beside
from ..udfs.files import archives, outer, stores
from ..udfs.files.addresses import address_of
from ..udfs.files.paths import is_archive, is_url, is_web, split_member
from ..udfs.files.retries import Unanswered
from ..udfs.files.virtual import VirtualFile
from ..udfs.names import path_to_text, text_to_path
from .facts import MAX_BYTES
from .side_names import Kind, bearing_on_side_files, may_be_parted, side_files_of, split_name, split_path, without_part

Files = dict[str, VirtualFile]


def by_folder(files: Files) -> dict[str, Files]:
    """Those that bear on whose side file is which."""
    return {
        folder: {path: files[path] for path in bearing_on_side_files(paths)}
        for folder, paths in _in_folders(files).items()
    }


def _in_folders(paths: Iterable[str]) -> dict[str, list[str]]:
    folders = defaultdict(list)
    for path in paths:
        folders[split_path(path)[0]].append(path)
    return folders


def files_beside(photo: VirtualFile) -> Files:
    """For a URL that is named alone, its store is asked for the usual names."""
    found, stem = asked_beside(photo, _usual_paths(photo.path)), split_name(photo.path)[0]
    if any(split_name(path)[0] == stem for path in found):  # That a.xmp may be a raw file's.
        namesakes = [path for path in _listed(split_path(photo.path)[0]) if split_name(path)[0] == stem]
        found |= asked_beside(photo, [path for path in namesakes if path not in found and path != photo.path])
    return found


def _usual_paths(photo: str) -> list[str]:
    folder, name = split_path(photo)
    names = [base + suffix for base in (name, split_name(name)[0]) for suffix in (".xmp", ".XMP")]
    return [folder + each for each in (*names, f"{name}.json", f"{name}.supplemental-metadata.json")]


def _listed(folder: str) -> list[str]:
    """The paths in it, or none where it cannot be listed. It ends in a slash."""
    names: Iterable[str]
    try:
        if not is_url(folder):
            names = map(path_to_text, os.listdir(text_to_path(folder)))  # noqa: PTH208
        else:
            names = (stores.links_on if is_web(folder) else stores.names_in)(address_of(folder[:-1]))
    except Unanswered:
        raise
    except (ImageError, OSError):
        return []
    return [folder + name for name in names if name and "/" not in name]


def other_parts(photos: Iterable[str]) -> list[str]:
    """The archives, beside those of these photos, over which Takeout has split the same folders."""
    own = {split_member(photo)[0] for photo in photos if may_be_parted(photo)}
    wholes = {without_part(archive) for archive in own if without_part(archive) != archive}
    found = (path for folder in _in_folders(wholes) for path in _listed(folder))
    return sorted(path for path in found if is_archive(path) and without_part(path) in wholes and path not in own)


def beside_in(archive: str) -> Files:
    """The members that bear on whose side file is which."""
    address = address_of(archive)
    members = VirtualFile.all_inside(archive, address, archives.contents(archive, address, outer.status(address)))
    return {path: file for own in by_folder(members).values() for path, file in own.items()}


def fetched_in_order(files: Iterable[VirtualFile]) -> Files:
    """The side files in compressed tar files. To fetch each beside its photo would unpack those over and over."""
    found, streamed = Files(), {file for file in files if file.is_streamed and file.size <= MAX_BYTES}
    for file in sorted(streamed, key=lambda file: (file.address, file.place)):
        with suppress(ImageError, OSError):  # Reading it again will tell why.
            found[file.path] = file.fetched()
    return found


class Surroundings:
    """The side files of stored photos, which must be allowed. Each of their archives and folders is listed once."""

    def __init__(self, photos: Collection[str], kinds: Collection[Kind] = tuple(Kind)) -> None:
        self._files, urls = Files(), [photo for photo in photos if split_member(photo)[1] is None]
        for archive in {split_member(photo)[0] for photo in photos}.difference(urls).union(other_parts(photos)):
            with suppress(FileNotFoundError):  # Reading its photo will tell so.
                self._files |= beside_in(archive)
        found = side_files_of(photos, [*self._files, *(path for each in _in_folders(urls) for path in _listed(each))])
        unlisted = [url for url in urls if url not in found]
        found |= side_files_of(unlisted, {path for url in unlisted for path in _usual_paths(url)})
        self._sides = {photo: [side for side in sides if side.kind in kinds] for photo, sides in found.items()}
        wanted = (side.path for sides in self._sides.values() for side in sides)
        self._files |= fetched_in_order(self._files[path] for path in wanted if path in self._files)

    def side_files(self, photo: str) -> list[tuple[VirtualFile, Kind]]:
        sides, files = self._sides.get(photo, []), self._files
        if sides and split_member(photo)[1] is None:
            files = asked_beside(VirtualFile(photo, 0, "", address=address_of(photo)), [side.path for side in sides])
        return [(files[path], kind) for path, kind in sides if path in files]
