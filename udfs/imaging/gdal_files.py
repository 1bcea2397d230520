"""Handing a file to GDAL so that it opens nothing but the rasters that we allow, each with the driver that we choose."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from ..errors import ImageError
from ..files.virtual import VirtualFile
from ..names import path_to_text
from ..values import Source
from .envi import check_length
from .erdas import check_names, is_erdas
from .formats import TRUNCATED, check_bands
from .opening import driver_at, head_of, reading_errors
from .side_files import side_files
from .vrt import Vrt, VrtSource

# In a folder of up to so many files, GDAL finds a side file whatever its case.
_MOST_LISTED = 1000
_DEEPEST_VRT = 16
# These have no windows to fetch: they are decoded from the top, or were read whole to be checked.
_READ_WHOLE = ("JPEG", "PNG", "AAIGrid", "JP2OpenJPEG")
_NO_TIFF = "is not a TIFF, as overviews and masks must be"
OPTIONS = {
    "GDAL_VRT_ENABLE_PYTHON": "NO",
    "GDAL_READDIR_LIMIT_ON_OPEN": str(_MOST_LISTED),
    # Workers already take every core.
    "GDAL_NUM_THREADS": "1",
}


@contextmanager
def naming(role: str, file: Path) -> Iterator[None]:
    """A fault in a file that is part of another says which."""
    named = f"its {role} {path_to_text(file)}"
    if not file.exists():
        raise ImageError(f"{named} is missing", lasting=False)
    try:
        with reading_errors():
            yield
    except ImageError as error:
        raise ImageError(f"{named}: {error}", error.lasting) from error


class GdalFiles:
    """`held` keeps what GDAL needs while a dataset is open. `size` counts the bytes of all that it has been handed."""

    def __init__(self, held: ExitStack) -> None:
        self._held, self.size = held, 0
        self._sources: dict[Path, str] = {}
        self._open_vrts: list[Path] = []
        self._listing = cache(_listing)

    def open(self, source: Source, driver: str, prefix: str = "") -> Any:
        if driver == "HFA":
            check_names(source)
        if isinstance(source, VirtualFile):
            return self._open_virtual(source, driver, prefix)
        return self._held.enter_context(self._opened(source, prefix + self._name(source, driver), driver))

    def _open_virtual(self, file: VirtualFile, driver: str, prefix: str) -> Any:
        from .gdal_virtual import by_windows, companions, in_memory, with_world_file

        self.size += file.size
        for each in companions(file):
            if each.size and driver_at(each) != "GTiff":
                raise ImageError(f"its side file {each.path}: {_NO_TIFF}")
        if prefix or driver in _READ_WHOLE or file.content is not None:  # An opener takes no prefix.
            return self._held.enter_context(self._opened(file, prefix + in_memory(file, self._held), driver))
        name, opener = self._held.enter_context(by_windows(file))
        return with_world_file(self._held.enter_context(self._opened(file, name, driver, opener)), file)

    @contextmanager
    def _opened(self, source: Source, name: str, driver: str, opener: Any = None) -> Iterator[Any]:
        import rasterio

        with rasterio.open(name, driver=driver, opener=opener) as dataset:
            check_bands(dataset.count)
            if elsewhere := dataset.get_tag_item("OVERVIEW_FILE", "OVERVIEWS"):
                raise ImageError(f"says that its overviews are in {elsewhere:.200}, and only a .ovr beside it is read")
            if driver == "ENVI" and not isinstance(source, bytes):
                check_length(dataset, source)
            yield dataset

    def _name(self, source: Source, driver: str) -> str:
        if isinstance(source, bytes):
            self.size += len(source)
            return self._in_memory(source)
        path = Path(source).absolute()
        self.size += path.stat().st_size
        if driver == "VRT":
            return self._vrt(path)
        self._check_companions(path)
        return self._plain_name(path)

    def _in_memory(self, content: bytes) -> str:
        import rasterio

        return self._held.enter_context(rasterio.MemoryFile(content)).name

    def _plain_name(self, path: Path) -> str:
        """GDAL takes only UTF-8 names, and in the name of a VRT's source a question mark starts the options."""
        if not any("\udc80" <= letter <= "\udcff" or letter == "?" for letter in os.fspath(path)):
            return os.fspath(path)
        folder = Path(self._held.enter_context(tempfile.TemporaryDirectory()))
        suffix = path.suffix if path.suffix[1:].isalnum() and path.suffix.isascii() else ""
        stem = path.name.removesuffix(suffix)
        for file in (path, *map(Path, side_files(os.fspath(path)))):
            (folder / f"raster{file.name.removeprefix(stem)}").symlink_to(file)
        return os.fspath(folder / f"raster{suffix}")

    def _vrt(self, path: Path) -> str:
        if path.resolve() in self._open_vrts or len(self._open_vrts) >= _DEEPEST_VRT:
            raise ImageError("is a VRT that holds itself, or lies too deep in others")
        self._open_vrts.append(path.resolve())
        name = self._in_memory(Vrt(path).written(self._source_name))
        self._open_vrts.pop()
        return name

    def _source_name(self, source: VrtSource) -> str:
        """Each is opened once here, since GDAL reads some faults of a source as zeros."""
        file = source.file
        with naming("source", file):
            if source.bare_length is not None:
                if not file.is_file() or file.stat().st_size < source.bare_length:
                    raise ImageError(TRUNCATED)
                self.size += source.bare_length
                return self._plain_name(file)
            if file not in self._sources:
                name = self._checked_name(file, driver := known_driver(file))
                self._sources[file] = name if driver == "VRT" else f"vrt://{name}?if={driver}"
        return self._sources[file]

    def _checked_name(self, file: Path, driver: str) -> str:
        if driver == "HFA":
            check_names(file)
        with self._opened(file, name := self._name(file, driver), driver):
            return name

    def _check_companions(self, path: Path) -> None:
        """GDAL opens a file's overviews and mask with whichever driver takes them, also one for a VRT or a service."""
        listed = self._listing(path.parent)
        for base, ending in ((path.name, ".ovr"), (path.name, ".msk"), (path.name, ".aux"), (path.stem, ".aux")):
            names = {base + ending, base + ending.upper(), *listed.get((base + ending).lower(), ())}
            for file in filter(Path.is_file, map(path.with_name, names - {path.name})):
                head = head_of(file)
                # GDAL leaves a .aux alone unless it starts as Erdas's do.
                if head and (ending != ".aux" or is_erdas(head)):
                    with naming("side file", file):
                        if (driver := driver_at(file)) not in ("GTiff", "HFA"):
                            raise ImageError(_NO_TIFF)
                        if file not in self._sources:
                            self._sources[file] = f"vrt://{self._plain_name(file)}?if={driver}"
                            self._checked_name(file, driver)


def known_driver(source: Source) -> str:
    if driver := driver_at(source):
        return driver

    raise ImageError("is not in a format that is read as a raster")


def _listing(folder: Path) -> dict[str, list[str]]:
    """Names by their lower case."""
    found: dict[str, list[str]] = {}
    try:
        with os.scandir(folder) as children:
            for child in islice(children, _MOST_LISTED + 1):
                found.setdefault(child.name.lower(), []).append(child.name)
    except PermissionError:  # Nor can GDAL list it.
        return {}
    return found
