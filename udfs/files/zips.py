"""The members of a zip file. Each is read by itself, in one request, so that many can be under way at once."""

import calendar
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from ..errors import ImageError
from .spans import Read, as_file

# A member's own header: its mark, and the lengths of its name and of its extra field.
_HEADER = struct.Struct("<4s22xHH")
# Enough for nearly any header, so that it comes with the content.
_USUAL_HEADER = 1024
_IS_ENCRYPTED, _IS_UTF8 = 0x1, 0x800
_ENCRYPTED = -1
MOVED = "is no longer at its place in its archive: ingest that again"


class Place(NamedTuple):
    offset: int
    method: int
    packed_size: int

    @property
    def is_compressed(self) -> bool:
        return self.method != zipfile.ZIP_STORED


class Packed(NamedTuple):
    name: str
    size: int
    modified_ns: int
    checksum: str
    place: tuple[int, ...]


def _name(info: zipfile.ZipInfo) -> str:
    with suppress(UnicodeError):  # macOS and most tools on Linux write UTF-8, and do not say so.
        if not info.flag_bits & _IS_UTF8:
            return info.filename.encode("cp437").decode()
    return info.filename


def _modified_ns(info: zipfile.ZipInfo) -> int:
    with suppress(ValueError):
        return calendar.timegm(info.date_time) * 10**9
    return 0


def members(file: BinaryIO) -> Iterator[Packed]:
    try:
        listed = zipfile.ZipFile(file).infolist()
    except (zipfile.BadZipFile, NotImplementedError, UnicodeError, struct.error) as error:
        raise ImageError(f"is a damaged or incomplete zip file: {error}") from None
    for info in listed:
        name, is_link = _name(info).replace("\\", "/"), info.external_attr >> 28 == 0o12
        if not name.endswith("/") and not is_link:
            method = _ENCRYPTED if info.flag_bits & _IS_ENCRYPTED else info.compress_type
            place = Place(info.header_offset, method, info.compress_size)
            yield Packed(name, info.file_size, _modified_ns(info), f"{info.CRC:08x}", place)


def packed_bytes(read: Read, place: Place, expected: int) -> Read:
    """As they lie in the archive. The first `expected` of them come with the header."""
    if place.method == _ENCRYPTED:
        raise ImageError("is encrypted in its zip file")
    if place.method not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        method = zipfile.compressor_names.get(place.method, place.method)  # type: ignore[attr-defined]
        raise ImageError(f"is packed by the method {method}, which is not read: pack it again with deflate or none")
    first = read(place.offset, _USUAL_HEADER + min(expected, place.packed_size))
    mark, *lengths = _HEADER.unpack_from(first.ljust(_HEADER.size))
    if mark != b"PK\3\4":
        raise ImageError(MOVED, lasting=False)
    skip = _HEADER.size + sum(lengths)

    def span(start: int, length: int) -> bytes:
        end = skip + start + length
        return first[skip + start : end] if end <= len(first) else read(place.offset + skip + start, length)

    return span


def unpacked(packed: BinaryIO, place: Place, size: int, checksum: str, count: int) -> bytes:
    """The first so many bytes. zipfile stops at the size that was declared, and checks the sum there."""
    info = zipfile.ZipInfo()
    info.compress_type, info.compress_size, info.file_size = place.method, place.packed_size, size
    info.CRC = int(checksum, 16)
    try:
        return zipfile.ZipExtFile(packed, "r", info).read(count)
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise ImageError("is damaged in its zip file, or that has changed since it was listed", lasting=False) from None


def first_bytes(read: Read, place: Place, size: int, checksum: str, count: int) -> bytes:
    expected = place.packed_size if count >= size else count
    return unpacked(as_file(packed_bytes(read, place, expected), place.packed_size), place, size, checksum, count)
