"""How a camera RAW file is laid out: whether a TIFF is one, and how long it should be."""

import io
import struct
from collections.abc import Iterator
from itertools import islice
from pathlib import PurePath
from typing import BinaryIO, NamedTuple

from PIL.ExifTags import Base

from .boxes import box_spans
from .formats import RAW_SIGNATURE, RAW_SUFFIXES

# A colour filter array, and DNG's linear raw.
_SENSOR_PHOTOMETRICS = (32803, 34892)
# Sony, Epson, Samsung (two), Nikon, Kodak and Pentax.
_SENSOR_COMPRESSIONS = (32767, 32769, 32770, 32772, 34713, 65000, 65535)
_PIECES = ((Base.StripOffsets, Base.StripByteCounts), (Base.TileOffsets, Base.TileByteCounts))
# TIFF's types of unsigned whole numbers.
_WHOLE_NUMBERS = {1: "B", 3: "H", 4: "I", 13: "I"}
_MOST_DIRECTORIES, _MOST_NUMBERS = 32, 2**20
# Panasonic's tags for the sensor's width and height, the depth, the coding and the start of the data.
_PANASONIC_TAGS = (0x02, 0x03, 0x0A, 0x2D, 0x118)
# How many pixels it packs in 16 bytes, by coding and depth.
_PANASONIC_PACKING = {(4, 12): 14, (5, 12): 10, (5, 14): 9, (6, 12): 14, (6, 14): 11, (7, 12): 10, (7, 14): 9}

# Each tag's whole numbers, which are none for a tag of another type.
Directory = dict[int, tuple[int, ...]]


class Length(NamedTuple):
    """What a file says of its length. Some makers overstate a compressed strip, so not every claim `is_sure`."""

    is_short: bool
    is_sure: bool = True


def is_camera_raw(file: BinaryIO) -> bool:
    """Most raw files start as TIFFs do, and differ in that one of their directories holds a sensor's data."""
    file.seek(0)
    head = file.read(32)
    if RAW_SIGNATURE.match(head):
        return True
    if not head.startswith((b"II*\0", b"MM\0*")):
        return False
    directories = _directories(file, follows_chain=False)
    if not (first := next(directories)):
        return False
    has_raw_suffix = PurePath(getattr(file, "name", "")).suffix.lower() in RAW_SUFFIXES
    if Base.DNGVersion in first or (Base.Make in first and has_raw_suffix) or _holds_sensor_data(first):
        return True
    # Where the rest is cut off, a camera's thumbnail must not pass for the photo.
    is_thumbnail = Base.Make in first and first.get(Base.NewSubfileType) == (1,)
    return any(is_thumbnail if each is None else _holds_sensor_data(each) for each in directories)


def _holds_sensor_data(directory: Directory) -> bool:
    return any(each in _SENSOR_PHOTOMETRICS for each in directory.get(Base.PhotometricInterpretation, ())) or any(
        each in _SENSOR_COMPRESSIONS for each in directory.get(Base.Compression, ())
    )


def claimed_length(content: bytes) -> Length | None:
    """None if the file does not say where its sensor's data ends."""
    size = len(content)
    if content[4:8] == b"ftyp":  # Canon's CR3.
        ends = {name: end for name, _, end in box_spans(memoryview(content))}
        return Length(ends.get(b"mdat", size + 1) > size)
    if content.startswith(b"FUJIFILM"):
        return Length(size < 108 or sum(struct.unpack_from(">II", content, 100)) > size)
    if content.startswith(b"FOVb"):  # Sigma's X3F ends with the place of its directory.
        return Length(not content.startswith(b"SECd", int.from_bytes(content[-4:], "little")))
    if content[6:14] == b"HEAPCCDR":  # So does Canon's CRW, counted from the end of its header.
        at = int.from_bytes(content[2:6], "little") + int.from_bytes(content[-4:], "little")
        entries = int.from_bytes(content[at : at + 2], "little")
        return Length(not 0 <= size - (at + 2 + 10 * entries + 4) < 16)
    return _tiff_length(io.BytesIO(content), size) if content.startswith((b"II", b"MM")) else None


def _tiff_length(file: BinaryIO, size: int) -> Length | None:
    directories = list(_directories(file, follows_chain=True))
    if not (first := directories[0]):
        return Length(is_short=True)
    if all(first.get(tag) for tag in _PANASONIC_TAGS):
        width, height, depth, coding, start = (first[tag][0] for tag in _PANASONIC_TAGS)
        packed = _PANASONIC_PACKING.get((coding, depth))
        return Length(start + width * height // packed * 16 > size, is_sure=False) if packed else None
    pieces = [
        piece
        for directory in filter(None, directories)
        for starts, counts in _PIECES
        for piece in zip(directory.get(starts, ()), directory.get(counts, ()), strict=False)
    ]
    if beyond := [start for start, count in pieces if count and start + count > size]:
        return Length(is_short=True, is_sure=len(beyond) > 1 or Base.DNGVersion in first)
    if None in directories:
        return Length(is_short=True, is_sure=False)
    return Length(is_short=False) if pieces and all(count for _, count in pieces) else None


def _directories(file: BinaryIO, follows_chain: bool) -> Iterator[Directory | None]:
    """The first, and those below it. None stands for one that reaches past the end of the file."""
    file.seek(0)
    head = file.read(8)
    order = "<" if head.startswith(b"II") else ">"
    waiting = [int.from_bytes(head[4:], "little" if order == "<" else "big")]
    for offset in islice(waiting, _MOST_DIRECTORIES):
        try:
            directory, following = _directory(file, order, offset)
        except struct.error:
            yield None
        else:
            yield directory
            waiting += [*directory.get(Base.SubIFDs, ()), *([following] if following and follows_chain else [])]


def _directory(file: BinaryIO, order: str, offset: int) -> tuple[Directory, int]:
    """And where the next one lies. Pillow and tifffile would pass over what is cut off."""
    file.seek(offset)
    (count,) = struct.unpack(f"{order}H", file.read(2))
    entries, following = struct.unpack(f"{order}{12 * count}sI", file.read(12 * count + 4))
    fields = {tag: field for tag, *field in struct.iter_unpack(f"{order}HHI4s", entries)}
    directory: Directory = dict.fromkeys(fields, ())
    for tag, (kind, length, value) in fields.items():
        if kind in _WHOLE_NUMBERS and length <= _MOST_NUMBERS:
            numbers = struct.Struct(f"{order}{length}{_WHOLE_NUMBERS[kind]}")
            if numbers.size <= len(value):
                directory[tag] = numbers.unpack_from(value)
            elif tag == Base.SubIFDs or any(tag in pair for pair in _PIECES):
                file.seek(*struct.unpack(f"{order}I", value))
                directory[tag] = numbers.unpack(file.read(numbers.size))
    return directory, following
