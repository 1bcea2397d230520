"""Paths that say how they are to be read. Each stands for one file wherever only a file is wanted."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..files.virtual import VirtualFile
from ..names import path_to_text, text_to_path


@dataclass(frozen=True)
class Photo:
    """A file that is read as a photo, though a world file lies beside it."""

    file: Path

    def __fspath__(self) -> str:
        return os.fspath(self.file)


@dataclass(frozen=True)
class Stack:
    """Files whose bands make one raster. `band_files` are those after the first, as that column of `images` has them."""

    first: Path
    band_files: tuple[str, ...]

    def __fspath__(self) -> str:
        return os.fspath(self.first)

    @property
    def files(self) -> list[Path]:
        return [
            self.first,
            *(Path(os.path.normpath(self.first.parent / text_to_path(each))) for each in self.band_files),
        ]


def stays_a_photo(source: object) -> bool:
    return isinstance(source, Photo) or (isinstance(source, VirtualFile) and source.is_photo)


def band_files_of(first: str, others: Sequence[str]) -> tuple[str, ...]:
    """From the first one's folder, so that they hold when it moves. Windows has no way there from another drive."""
    folder = Path(first).parent
    paths = (Path(os.path.relpath(each, folder) if Path(each).anchor == folder.anchor else each) for each in others)
    return tuple(path_to_text(path.as_posix()) for path in paths)


def source_at(path: str, band_files: Sequence[str] | None, is_photo: bool) -> os.PathLike[str]:
    """`path` is as the library writes it."""
    file = Path(text_to_path(path))
    if band_files:
        return Stack(file, tuple(band_files))
    return Photo(file) if is_photo else file
