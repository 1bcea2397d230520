"""The photos that are there to be compared. A raster's tiles are left out."""

import os
import stat
from collections import defaultdict
from collections.abc import Container
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from ..db.statements import among
from ..errors import ImageError
from ..format.layout import Layout
from ..ingest.absence import is_gone
from ..pixels.allowed import Permissions
from ..pixels.dataset_images import source_of
from ..pixels.identity import is_unchanged
from ..storage.blobs import is_blob
from ..udfs.files.paths import is_virtual
from ..udfs.files.stores import CONNECTIONS
from ..udfs.files.virtual import VirtualFile
from ..udfs.names import text_to_path
from ..work.ahead import read_ahead


class File(NamedTuple):
    """A file or a blob. `is_asked` says whether it passes the user's condition."""

    # How many links lead from its path to the file. One may lead through another.
    links: int
    image_id: int
    path: str
    is_blob: bool
    is_asked: bool
    is_virtual: bool = False

    @property
    def remoteness(self) -> int:
        """No file is given up for a copy that is harder to get at: by URL or in an archive, or a blob."""
        return 2 if self.is_blob else self.is_virtual

    @property
    def is_link(self) -> bool:
        return self.links > 0


class Photo(NamedTuple):
    """Identical files, the best to keep first."""

    files: list[File]
    width: int
    height: int
    file_size: int
    has_exif: bool

    @property
    def file(self) -> File:
        return self.files[0]

    @property
    def side(self) -> int:
        return max(self.width, self.height)


def present_photos(connection: DuckDBPyConnection, conditions: list[str], stale: Container[int] = ()) -> list[Photo]:
    """By the ids of their first files. One by URL or in an archive is not looked at, and counts unless it is `stale`."""
    rows = connection.execute(
        f"""SELECT image_id, path, modified_ns, content_hash, width, height, file_size, taken_at IS NOT NULL OR camera IS NOT NULL,
            image_id IN (SELECT image_id FROM images WHERE {" AND ".join(["true", *conditions])})
        FROM images WHERE tile_x IS NULL AND NOT missing ORDER BY image_id"""
    ).fetchall()
    identical: dict[tuple, list[File]] = defaultdict(list)
    folder_status, is_lost, names = cache(os.stat), cache(is_gone), set()
    for image_id, path, modified_ns, content_hash, width, height, size, has_exif, is_asked in rows:
        links, virtual = 0, not is_blob(modified_ns) and is_virtual(path)
        if image_id in stale or (is_blob(modified_ns) and (source := source_of(path)) and is_lost(source.file)):
            continue
        if not (is_blob(modified_ns) or virtual):
            try:
                if not is_unchanged(file := text_to_path(path), size, modified_ns, content_hash):
                    continue
                (links, inode), (folder, name) = _look_at(file), os.path.split(file)
                # Through a link to its folder, or in another case, one file has two paths. Deleting either deletes it.
                identity = folder_status(folder).st_dev, folder_status(folder).st_ino, name.casefold(), inode
            except OSError:
                continue
            if identity in names:
                continue
            names.add(identity)
        identical[content_hash, width, height, size, has_exif].append(
            File(links, image_id, path, is_blob(modified_ns), is_asked, virtual)
        )
    photos = (
        Photo(sorted(files, key=lambda file: (file.remoteness, file)), *sizes)
        for (_, *sizes), files in identical.items()
    )
    return sorted(photos, key=lambda photo: photo.file.image_id)


def stale_among(connection: DuckDBPyConnection, image_ids: list[int]) -> set[int]:
    """Those by URL or in an archive that are out of reach, or have changed."""
    version, permissions = Layout.of(connection).column("file_version"), Permissions(connection)
    rows = connection.execute(
        f"SELECT image_id, path, file_size, {version} FROM images WHERE {version} IS NOT NULL AND {among('image_id', image_ids)}"
    ).fetchall()

    addresses = {image_id: permissions.address(image_id, path) for image_id, path, _, _ in rows}

    def is_there(row: tuple[int, str, int, str]) -> bool:
        image_id, path, size, version = row
        with suppress(OSError, ImageError):
            if address := addresses[image_id]:
                return VirtualFile.now_at(path, address).has_bytes_of(
                    VirtualFile.as_stored(path, address, size, version)
                )
        return False

    return {row[0] for row, there in read_ahead(is_there, rows, CONNECTIONS) if not there} if rows else set()


def _look_at(path: str) -> tuple[int, int]:
    """Its count of links, and its own inode."""
    status = os.lstat(path)
    if not stat.S_ISLNK(status.st_mode):
        return 0, status.st_ino
    return 1 + _look_at(str(Path(path).parent / Path(path).readlink()))[0], status.st_ino
