"""HEIC and AVIF files, which share a container (ISO/IEC 23008-12)."""

import io
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

import numpy as np
import pillow_heif
from PIL import Image
from PIL.AvifImagePlugin import AvifImageFile

from ..errors import ImageError
from .boxes import box_spans, boxes, find_box
from .formats import MAX_PIXELS, TRUNCATED, check_pixels
from .signals import from_codes

_NEEDED = (b"meta", b"mdat", b"moov")
_FAULTS = (SyntaxError, ValueError, RuntimeError, OSError, EOFError, struct.error)

# With no options: they are globals, and the host program's to set.
pillow_heif.register_heif_opener()


def open_heif(file: BinaryIO) -> Image.Image:
    content = file.read()
    is_cut = any(name in _NEEDED and end > len(content) for name, _, end in box_spans(memoryview(content)))
    try:
        try:
            image = _open(content)
        except _FAULTS:
            image = _open(_without_metadata(content))
        if is_cut:  # Only decoding tells whether pixels were lost, and a thumbnail would hide it.
            check_pixels(*image.size, MAX_PIXELS)
            image.load()
    except _FAULTS:
        if is_cut:
            raise ImageError(TRUNCATED) from None
        raise
    return image


def _open(content: bytes) -> Image.Image:
    view = memoryview(content)
    brands = bytes(find_box(view, b"ftyp"))
    is_avif = b"avif" in brands or b"avis" in brands
    return _open_avif(content) if is_avif else _open_heic(content)


def _open_heic(content: bytes) -> Image.Image:
    image = pillow_heif.HeifImageFile(io.BytesIO(content))
    if codes := image.info.get("nclx_profile"):
        image.info["signals"] = from_codes(codes["color_primaries"], codes["transfer_characteristics"])
    if image.info["bit_depth"] > 8:
        image.info["deep"] = lambda: _deep_heic(content)
    return image


def _deep_heic(content: bytes) -> tuple[np.ndarray, float]:
    image = pillow_heif.open_heif(content, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    return np.asarray(image), 2 ** image.info["bit_depth"] - 1


def _open_avif(content: bytes) -> Image.Image:
    """Pillow passes on neither the colour codes nor more than eight bits."""
    image = AvifImageFile(io.BytesIO(content))
    depth = 8
    with suppress(struct.error, IndexError):
        for name, body in _primary_properties(find_box(memoryview(content), b"meta")[4:]):
            if name == b"colr" and body[:4] == b"nclx" and not image.info.get("signals"):
                image.info["signals"] = from_codes(*struct.unpack_from(">HH", body, 4))
            elif name == b"av1C" and body[2] & 0x40:
                depth = 12 if body[2] & 0x20 else 10
    if depth > 8 and not image.is_animated:
        image.info["deep"] = lambda: (_deep_avif(content), 2**depth - 1)
    return image


def _deep_avif(content: bytes) -> np.ndarray:
    from imagecodecs import avif_decode

    return avif_decode(content)


def _primary_properties(meta: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """Those of the primary item and then, if it is a grid, of its first tile. Alpha and gain maps have their own."""
    primary = int.from_bytes(find_box(meta, b"pitm")[4:])
    items, references = [primary], find_box(meta, b"iref")
    for name, body in boxes(references[4:]):
        if name == b"dimg":
            derived, _, first = struct.unpack_from(">IHI" if references[0] else ">HHH", body)
            items += [first] * (derived == primary)
    container = find_box(meta, b"iprp")
    properties, places = list(boxes(find_box(container, b"ipco"))), _associations(find_box(container, b"ipma"))
    return (properties[place - 1] for item in items for place in places.get(item, []) if place)


def _associations(table: memoryview) -> dict[int, list[int]]:
    """Each item's properties, by their places from 1."""
    entry, (code, mask) = struct.Struct(">IB" if table[0] else ">HB"), ("H", 0x7FFF) if table[3] & 1 else ("B", 0x7F)
    places, at = {}, 8
    while at < len(table):
        item, count = entry.unpack_from(table, at)
        row = struct.Struct(f">{count}{code}")
        places[item] = [each & mask for each in row.unpack_from(table, at + entry.size)]
        at += entry.size + row.size
    return places


def _without_metadata(content: bytes) -> bytes:
    """The file with nothing after its last box, and its EXIF and XMP items given a type that decoders pass over."""
    view = memoryview(bytearray(content))
    last = max((end for name, _, end in box_spans(view) if name in _NEEDED), default=0)
    items = find_box(find_box(view, b"meta")[4:], b"iinf")
    for _, entry in boxes(items[6 if items[:1] == b"\0" else 8 :]):
        kind = entry[10:14] if entry[:1] == b"\3" else entry[8:12]
        if kind in (b"Exif", b"mime"):
            kind[:] = b"skip"
    return bytes(view[:last])
