"""The files that count as part of a raster: those beside it that say where it lies or what its samples mean, the
sources of a VRT, and the band files of a stack. This module imports no decoder."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ..errors import ImageError
from ..files.virtual import VirtualFile
from .formats import SUFFIXES
from .sources import Stack, stays_a_photo
from .vrt import Vrt, is_vrt


class Siblings(NamedTuple):
    """The files beside one, by their paths."""

    exists: Callable[[str], bool] = os.path.isfile
    open: Callable[[str], BinaryIO] = lambda path: Path(path).open("rb")  # noqa: SIM115

    def read(self, path: str, most: int = -1) -> bytes:
        with self.open(path) as file:
            return file.read(most)


ON_DISK = Siblings()

_FOR_PHOTOS = {
    **dict.fromkeys((".jpg", ".jpeg", ".jpe", ".jfif"), (".jgw", ".jpgw", ".jpegw", ".wld")),
    ".png": (".pgw", ".pngw", ".wld"),
}
_WORLD_FILES = {
    **dict.fromkeys((".tif", ".tiff"), (".tfw", ".tifw", ".tiffw", ".wld", ".tab")),
    ".jp2": (".j2w", ".jp2w", ".wld", ".tab"),
    ".j2k": (".jkw", ".j2kw", ".wld", ".tab"),
    **_FOR_PHOTOS,
}
# Of files of bare samples, whose header may take the place of the suffix.
_BARE_SUFFIXES = ("", ".img", ".dat", ".bsq", ".bil", ".bip", ".raw", ".bin", ".envi", ".flt")
ASCII_GRID = ".asc"
_AUX, _MASK, _HEADER, _PRJ = ".aux.xml", ".msk", ".hdr", ".prj"
_ENDINGS = (*{each for endings in _WORLD_FILES.values() for each in endings}, _AUX, _MASK, _HEADER, ".vrt", ASCII_GRID)
# Overviews and masks, which GDAL opens by itself.
COMPANIONS = (".ovr", _MASK)

# A GIS adds statistics to .aux.xml whenever it shows the raster. Those change nothing here.
_PLACE = rb"GeoTransform|GCPList|SourceGCPs"
_MEANING = re.compile(
    rb"<(%s|SRS|NoDataValue|ColorInterp|ColorTable|Description|Scale|Offset)\b.*?</\1>" % _PLACE, re.DOTALL
)
_SIX_NUMBERS = re.compile(rb"(\s*[-+]?[\d.,]+([eE][-+]?\d+)?(\s|$)){6}")
# By GDAL's driver. Radiance pictures and medical volumes have a .hdr too.
_HEADERS = {"ENVI": re.compile(rb"\A\s*ENVI\b"), "EHdr": re.compile(rb"^\s*ncols\s+\d", re.IGNORECASE | re.MULTILINE)}
_SAMPLES, _SAMPLE_BYTES = 16, 4096


def may_have_sides(names: Iterable[str]) -> bool:
    """Whether any file in a folder of these names may have a `side_hash`. A folder of photos is spared the search."""
    return any(name.lower().endswith(_ENDINGS) for name in names)


def siblings_of(source: str | os.PathLike[str]) -> Siblings:
    if not isinstance(source, VirtualFile):
        return ON_DISK
    sides = {each.path: each for each in source.sides}
    return Siblings(sides.__contains__, lambda path: sides[path].open())


def possible_sides(path: str) -> list[str]:
    """All the paths that `side_files` may ask for, and that of its overviews."""
    stem, suffix = _split(path)
    is_bare = suffix not in SUFFIXES
    by_stem = [*_WORLD_FILES.get(suffix, ()), _PRJ, *[_HEADER] * (suffix in _BARE_SUFFIXES)]
    names = [*_spellings(stem, by_stem), *_spellings(path, [_AUX, *COMPANIONS, *[_HEADER] * is_bare])]
    return list(dict.fromkeys(name for each in names for name in each)) if is_bare or suffix in _WORLD_FILES else []


def _split(path: str) -> tuple[str, str]:
    stem, suffix = os.path.splitext(path)  # noqa: PTH122
    return stem, suffix.lower()


def _spellings(base: str, endings: Iterable[str]) -> list[tuple[str, ...]]:
    return [(base + each, base + each.upper(), base + each.title()) for each in endings]


def _found(base: str, endings: Iterable[str], siblings: Siblings) -> list[str]:
    return [name for names in _spellings(base, endings) if (name := next(filter(siblings.exists, names), None))]


def header_of(path: str, siblings: Siblings = ON_DISK) -> tuple[str, str] | None:
    """For a file of bare samples: its header, and the driver of GDAL that reads the two."""
    stem, suffix = _split(path)
    if suffix in SUFFIXES:
        return None
    for base in (path, stem) if suffix in _BARE_SUFFIXES else (path,):
        for header in _found(base, [_HEADER], siblings):
            head = siblings.read(header, 4096)
            if driver := next((name for name, start in _HEADERS.items() if start.search(head)), None):
                return header, driver
    return None


def described_by(path: str) -> str | None:
    """For a header: its file of samples."""
    stem, suffix = _split(path)
    files = _found(stem, _BARE_SUFFIXES, ON_DISK) if suffix == _HEADER else []
    return next((file for file in files if header_of(file)), None)


def _world_files(path: str, siblings: Siblings) -> list[str]:
    stem, suffix = _split(path)
    return _found(stem, _WORLD_FILES.get(suffix, ()), siblings)


def prj_of(path: str, siblings: Siblings = ON_DISK) -> str | None:
    """With no world file or header, a .prj is that of a shapefile of the same name."""
    stem, suffix = _split(path)
    found = _found(stem, [_PRJ], siblings)
    return (
        found[0]
        if found and (suffix == ASCII_GRID or _world_files(path, siblings) or header_of(path, siblings))
        else None
    )


def is_placed_photo(path: str, siblings: Siblings = ON_DISK) -> bool:
    """Whether a JPEG or a PNG has a place, and the geo extra is there to read it."""
    if _split(path)[1] not in _FOR_PHOTOS:
        return False
    has_place = any(_SIX_NUMBERS.match(siblings.read(each)) for each in _world_files(path, siblings)) or any(
        re.search(rb"<(%s)\b" % _PLACE, siblings.read(each)) for each in _found(path, [_AUX], siblings)
    )
    return has_place and find_spec("rasterio") is not None


def side_files(path: str, siblings: Siblings = ON_DISK) -> list[str]:
    """Those that lie beside a file, under its name."""
    suffix, header = _split(path)[1], header_of(path, siblings)
    if not (
        is_placed_photo(path, siblings)
        if suffix in _FOR_PHOTOS
        else header or suffix in (*_WORLD_FILES, ".img", ASCII_GRID)
    ):
        return []
    others = filter(None, [header and header[0], prj_of(path, siblings)])
    return [*_world_files(path, siblings), *_found(path, (_AUX, _MASK), siblings), *others]


def parts_of(source: str | os.PathLike[str]) -> list[Path]:
    """The other files that hold the pixels of a stack or a VRT, also through further VRTs. One that is refused has none."""
    if isinstance(source, VirtualFile):
        return []
    pending = source.files if isinstance(source, Stack) else [Path(source)]
    found = dict.fromkeys(pending[1:])
    while pending:
        with suppress(ImageError, OSError):
            if is_vrt(file := pending.pop()):
                new = dict.fromkeys(each.file for each in Vrt(file).sources if each.file not in found)
                found |= new
                pending += new
    return list(found)


def side_hash(source: str | os.PathLike[str], siblings: Siblings | None = None) -> str | None:
    """A digest of all that counts as part of a file, or None if nothing does."""
    path = os.fspath(source)
    if stays_a_photo(source) and _split(path)[1] in _FOR_PHOTOS:
        return None
    digests = [*_said_beside(path, siblings or siblings_of(source)), *map(_fingerprint, parts_of(source))]
    if isinstance(source, Stack):
        digests.append("\0".join(source.band_files).encode())
    return hashlib.sha256(b"".join(digests)).hexdigest() if digests else None


def _said_beside(path: str, siblings: Siblings) -> list[bytes]:
    digests = []
    for name in side_files(path, siblings):
        content = siblings.read(name)
        if name.lower().endswith(_AUX):
            content = b"".join(found[0] for found in _MEANING.finditer(content))
        digests += [hashlib.sha256(content).digest()] if content else []
    return digests


def _fingerprint(file: Path) -> bytes:
    """Its size and time tell of a change without reading it all. Some of its bytes tell it from the same band of
    another scene, which may have both."""
    with suppress(OSError):
        if file.is_file():
            status = file.stat()
            digest = hashlib.sha256(f"{status.st_size} {status.st_mtime_ns}".encode())
            with file.open("rb", buffering=0) as content:
                for start in range(0, status.st_size, max(status.st_size // _SAMPLES, _SAMPLE_BYTES)):
                    content.seek(start)
                    digest.update(content.read(_SAMPLE_BYTES))
            return b"".join([digest.digest(), *_said_beside(os.fspath(file), ON_DISK)])
    return b"out of reach"
