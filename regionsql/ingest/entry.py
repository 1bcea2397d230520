"""One file or blob to ingest. It travels to the workers, so this imports no database."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from ..annotations.objects import Objects
from ..errors import ImageError
from ..pixels.identity import hash_file
from ..storage.blobs import is_blob
from ..udfs.files.virtual import VirtualFile
from ..udfs.imaging.side_files import side_hash
from ..udfs.imaging.sources import source_at
from ..udfs.settings import Settings
from ..udfs.values import Source

# What decides a file's rows: its hash, its mask's and its side files'.
Content = tuple[str, str | None, str | None]


@dataclass(slots=True)
class Entry:
    """A file or a blob to ingest. `path` is the text that `images.path` will hold."""

    path: str
    file_size: int
    modified_ns: int | None = None
    content_hash: str | None = None
    # A blob's bytes, or those of a virtual file once it is fetched.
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
    # For a file by URL or in an archive.
    virtual: VirtualFile | None = None
    file_version: str | None = None

    @classmethod
    def of(cls, file: VirtualFile) -> Self:
        return cls(file.path, file.size, file.modified_ns, virtual=file, file_version=file.version)

    @property
    def is_blob(self) -> bool:
        return is_blob(self.modified_ns)

    @property
    def source(self) -> Source:
        return self.blob if self.blob is not None and self.is_blob else self._file

    @property
    def _file(self) -> os.PathLike[str]:
        if self.virtual:
            return replace(self.virtual, content=self.blob, is_photo=self.is_photo)
        return source_at(self.path, self.band_files, self.is_photo)

    def read_as(self, band_files: tuple[str, ...] = (), is_photo: bool = False) -> None:
        """That decides which other files count as part of it."""
        self.band_files, self.is_photo = band_files, is_photo
        self.side_hash = side_hash(self._file)

    def stamp(self, settings: Settings) -> str:
        """Changes when the file does, or the way that it is read."""
        version = self.content_hash if self.is_blob else self.file_version or self.modified_ns
        return f"{self.file_size} {version} {self.side_hash} {settings.bands} {settings.tile_size} {settings.range} {settings.fill}"

    def content(self) -> Content | None:
        """Hashes the file if need be. None if it cannot be read just now."""
        if self.content_hash is None:
            try:
                self.content_hash = hash_file(self._file)
            except (OSError, ImageError):
                return None
        return self.content_hash, self.mask_hash, self.side_hash
