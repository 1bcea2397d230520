"""HEIC and AVIF files, which share a container (ISO/IEC 23008-12)."""

import io
import struct
from typing import BinaryIO

import numpy as np
import pillow_heif
from PIL import Image
from PIL.AvifImagePlugin import AvifImageFile

from ..errors import ImageError
from .boxes import box_spans, boxes, find_box
from .formats import MAX_PIXELS, TRUNCATED, check_pixels
from .heif_items import av1_depth, meta_boxes, primary_signals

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
    image = _open_avif(content) if is_avif else _open_heic(content)
    image.info["signals"] = primary_signals(content)
    return image


def _open_heic(content: bytes) -> Image.Image:
    image = pillow_heif.HeifImageFile(io.BytesIO(content))
    if image.info["bit_depth"] > 8:
        image.info["deep"] = lambda: _deep_heic(content)
    return image


def _deep_heic(content: bytes) -> tuple[np.ndarray, float]:
    image = pillow_heif.open_heif(content, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    return np.asarray(image), 2 ** image.info["bit_depth"] - 1


def _open_avif(content: bytes) -> Image.Image:
    """Pillow passes on no more than eight bits."""
    image, depth = AvifImageFile(io.BytesIO(content)), av1_depth(content)
    if depth > 8 and not image.is_animated:
        image.info["deep"] = lambda: (_deep_avif(content), 2**depth - 1)
    return image


def _deep_avif(content: bytes) -> np.ndarray:
    from imagecodecs import avif_decode

    return avif_decode(content)


def _without_metadata(content: bytes) -> bytes:
    """The file with nothing after its last box, and its EXIF and XMP items given a type that decoders pass over."""
    copy = bytearray(content)
    last = max((end for name, _, end in box_spans(memoryview(copy)) if name in _NEEDED), default=0)
    items = find_box(meta_boxes(copy), b"iinf")
    for _, entry in boxes(items[6 if items[:1] == b"\0" else 8 :]):
        kind = entry[10:14] if entry[:1] == b"\3" else entry[8:12]
        if kind in (b"Exif", b"mime"):
            kind[:] = b"skip"
    return bytes(copy[:last])
