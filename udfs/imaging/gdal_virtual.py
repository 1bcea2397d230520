"""Handing GDAL a file by URL or in an archive. It reads through us, and sees nothing but that file and its sides."""

import io
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any, BinaryIO

import rasterio
from PIL import Image
from rasterio.abc import FileContainer

from ..files.virtual import VirtualFile
from .amended import Amended
from .side_files import COMPANIONS

_STEM = "raster"


def _by_name(file: VirtualFile) -> dict[str, VirtualFile]:
    """GDAL takes only plain names. The file itself comes first."""
    suffix = PurePosixPath(file.name).suffix
    stem = file.name.removesuffix(suffix) if suffix[1:].isalnum() and suffix.isascii() else file.name
    return {_STEM + each.name[len(stem) :]: each for each in (file, *file.sides)}


def companions(file: VirtualFile) -> list[VirtualFile]:
    return [each for each in file.sides if each.name.lower().endswith(COMPANIONS)]


def in_memory(file: VirtualFile, held: ExitStack) -> str:
    """Gives GDAL's name for it."""
    folder = secrets.token_hex(8)
    named = [(name, each.read()) for name, each in _by_name(file).items() if each.size]
    files = [held.enter_context(rasterio.MemoryFile(content, dirname=folder, filename=name)) for name, content in named]
    return str(files[0].name)


def with_world_file(dataset: Any, file: VirtualFile) -> Any:
    """Through an opener, rasterio 1.4 takes a world file for empty. So GDAL reads it beside a stand-in of one pixel."""
    if not (file.sides and dataset.driver == "GTiff" and dataset.transform.is_identity):
        return dataset
    Image.new("L", (1, 1)).save(pixel := io.BytesIO(), "TIFF")
    sides = tuple(each for each in file.sides if each not in companions(file))
    with ExitStack() as held:
        name = in_memory(replace(file, content=pixel.getvalue(), sides=sides), held)
        stand_in = held.enter_context(rasterio.open(name, driver="GTiff"))
        return Amended(
            dataset,
            transform=stand_in.transform,
            crs=dataset.crs or stand_in.crs,
            gcps=stand_in.gcps if stand_in.gcps[0] else dataset.gcps,
        )


class _Guarded:
    """GDAL cannot take an exception, and may read a failure as zeros. So a fault is kept, and raised after it."""

    def __init__(self, file: BinaryIO, faults: list[BaseException]) -> None:
        self._file, self._faults = file, faults
        self.seek, self.tell, self.close = file.seek, file.tell, file.close

    def __enter__(self) -> "_Guarded":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def read(self, count: int = -1) -> bytes:
        try:
            return b"" if self._faults else self._file.read(count)
        except BaseException as error:
            self._faults.append(error)
            return b""


class _Folder(FileContainer):
    def __init__(self, files: dict[str, VirtualFile], faults: list[BaseException]) -> None:
        self._files, self._faults = files, faults

    def _file(self, path: str) -> VirtualFile:
        if not self.isfile(path):
            raise FileNotFoundError(path)
        return self._files[PurePosixPath(path).name]

    def open(self, path: str, mode: str = "r", **_: Any) -> _Guarded:
        if set(mode) & set("wa+"):
            raise FileNotFoundError(path)
        return _Guarded(self._file(path).open(), self._faults)

    def isfile(self, path: str) -> bool:
        return PurePosixPath(path).name in self._files

    def isdir(self, path: str) -> bool:
        return not PurePosixPath(path).name.startswith(_STEM)

    def ls(self, path: str) -> list[str]:
        return list(self._files)

    def mtime(self, path: str) -> int:
        return 0

    def size(self, path: str) -> int:
        return self._file(path).size

    def rm(self, path: str) -> None:
        raise PermissionError(path)


@contextmanager
def by_windows(file: VirtualFile) -> Iterator[tuple[str, FileContainer]]:
    """A name and an opener for rasterio."""
    files, faults = _by_name(file), list[BaseException]()
    try:
        yield f"{secrets.token_hex(8)}/{next(iter(files))}", _Folder(files, faults)
    finally:
        if faults:
            raise faults[0]
