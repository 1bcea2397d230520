"""A file by URL or in an archive, with the side files that belong to it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..errors import ImageError
from ..udfs.files import outer
from ..udfs.files.addresses import address_of, remember
from ..udfs.files.paths import INSIDE, is_url, split_member
from ..udfs.files.spans import Recent
from ..udfs.files.stores import CONNECTIONS, Refused
from ..udfs.files.virtual import VirtualFile, sides_in
from ..udfs.imaging.formats import looks_like_image
from ..udfs.imaging.opening import reading_errors
from ..udfs.imaging.side_files import possible_sides
from ..udfs.names import path_to_text
from ..udfs.values import Row
from ..work.ahead import read_ahead
from .allowed import NOT_ALLOWED

CHANGED = "has changed since it was ingested"
_rasters = Recent[VirtualFile](16)


def with_sides(file: VirtualFile, others: Mapping[str, VirtualFile]) -> VirtualFile:
    sides = tuple(others[path] for path in possible_sides(file.path) if path in others)
    return replace(file, sides=sides) if sides else file


def asked_beside(file: VirtualFile, paths: list[str]) -> dict[str, VirtualFile]:
    """Those that are there, where no listing tells. A signature is good for one file alone."""
    is_member = split_member(file.path)[1] is not None

    def ask(path: str) -> VirtualFile | None:
        # Where one may not list, a store refuses a name that it does not have.
        with suppress(FileNotFoundError, Refused):
            if is_member:
                return VirtualFile.now_at(path, file.address)
            address = file.address.rpartition("/")[0] + path[path.rindex("/") :]
            status = outer.status(address)
            return None if status.is_page or status.is_folder else VirtualFile.of(path, address, status)
        return None

    asked = read_ahead(ask, paths, CONNECTIONS) if is_member or "?" not in file.address else ()
    return {path: found for path, found in asked if found}


def with_sides_asked_for(file: VirtualFile) -> VirtualFile:
    return with_sides(file, asked_beside(file, possible_sides(file.path)))


def stored_file(row: Row) -> VirtualFile:
    """The file that was ingested. A photo comes whole, in one request, and a raster is read by its windows."""
    address, version, is_photo = row["address"], row["file_version"] or "", row["tile_x"] is None
    if not address:
        raise ImageError(NOT_ALLOWED, lasting=False)
    stored = replace(VirtualFile.as_stored(row["path"], address, row["file_size"], version), is_photo=is_photo)
    with reading_errors():
        if not is_photo:
            return _rasters.get((stored, version), lambda: _unchanged(stored, version))
        with suppress(*[ImageError] * bool(stored.place)):
            return _fetched_as(stored, row["content_hash"])
        # Its archive may have been written again.
        return _fetched_as(replace(VirtualFile.now_at(stored.path, address), is_photo=True), row["content_hash"])


def _fetched_as(file: VirtualFile, content_hash: str) -> VirtualFile:
    if (file := file.fetched()).content_hash() != content_hash:
        raise ImageError(CHANGED)
    return file


def _unchanged(stored: VirtualFile, version: str) -> VirtualFile:
    now = VirtualFile.now_at(stored.path, stored.address)
    now = with_sides_asked_for(now) if sides_in(version) else now
    if not now.has_bytes_of(stored) or sides_in(now.version) != sides_in(version):
        raise ImageError(CHANGED)
    return now


def fetch_named(source: str) -> bytes:
    """A URL or a member that the user has given, as the example for a search."""
    file, member = split_member(source)
    path = remember(source) if is_url(file) else f"{path_to_text(Path(file).expanduser())}{INSIDE}/{member}"
    try:
        with reading_errors():
            if member is not None:
                return VirtualFile.now_at(path, address_of(path)).fetched().read()
            status = outer.status(address_of(path))
            content = b"" if status.is_folder else VirtualFile.of(path, address_of(path), status).fetched().read()
            if status.is_folder or (status.is_page and not looks_like_image(content[:32])):
                raise ImageError("is a folder or a web page, not an image")
            return content
    except ImageError as error:
        raise ImageError(f"{path}: {error}") from None
