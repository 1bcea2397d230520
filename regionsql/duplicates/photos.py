"""The photos that are there to be compared. A raster's tiles are left out."""

import os
import stat
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from ..ingest.changes import is_gone
from ..pixels.dataset_images import source_of
from ..pixels.identity import is_unchanged
from ..storage.blobs import is_blob
from ..udfs.names import text_to_path


class File(NamedTuple):
    """A file or a blob. `is_asked` says whether it passes the user's condition."""

    # How many links lead from its path to the file. One may lead through another.
    links: int
    image_id: int
    path: str
    is_blob: bool
    is_asked: bool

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


def present_photos(connection: DuckDBPyConnection, conditions: list[str]) -> list[Photo]:
    """By the ids of their first files."""
    rows = connection.execute(
        f"""SELECT image_id, path, modified_ns, content_hash, width, height, file_size, taken_at IS NOT NULL OR camera IS NOT NULL,
            image_id IN (SELECT image_id FROM images WHERE {" AND ".join(["true", *conditions])})
        FROM images WHERE tile_x IS NULL AND NOT missing ORDER BY image_id"""
    ).fetchall()
    identical: dict[tuple, list[File]] = defaultdict(list)
    folder_status, is_lost, names = cache(os.stat), cache(is_gone), set()
    for image_id, path, modified_ns, content_hash, width, height, size, has_exif, is_asked in rows:
        links = 0
        if is_blob(modified_ns) and (source := source_of(path)) and is_lost(source.file):
            continue
        if not is_blob(modified_ns):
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
            File(links, image_id, path, is_blob(modified_ns), is_asked)
        )
    photos = (
        Photo(sorted(files, key=lambda file: (file.is_blob, file)), *sizes) for (_, *sizes), files in identical.items()
    )
    return sorted(photos, key=lambda photo: photo.file.image_id)


def _look_at(path: str) -> tuple[int, int]:
    """Its count of links, and its own inode."""
    status = os.lstat(path)
    if not stat.S_ISLNK(status.st_mode):
        return 0, status.st_ino
    return 1 + _look_at(str(Path(path).parent / Path(path).readlink()))[0], status.st_ino
