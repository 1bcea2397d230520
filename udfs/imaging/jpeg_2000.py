"""JPEG 2000 files. Pillow reads their pixels, but not their colour space or EXIF."""

import io
import struct
from typing import BinaryIO

import numpy as np
from PIL import Image

from ..errors import ImageError
from .boxes import boxes, find_box
from .deep import to_bytes
from .formats import MAX_PIXELS, TRUNCATED, check_pixels
from .signals import Signals, from_codes

_CODESTREAM, _END = b"\xff\x4f\xff\x51", b"\xff\xd9"
# The methods of a colour box.
_NUMBERED, _PROFILES, _CODE_POINTS = 1, (2, 3), 5
_EXIF = b"JpgTiffExif->JP2"
# Of the enumerated spaces, ROMM RGB (ProPhoto) is the one in use that is not sRGB.
_ENUMERATED = {21: Signals((0.3457, 0.3585, 0.7347, 0.2653, 0.1596, 0.8404, 0.0366, 0.0001), gamma=1.8)}


def open_jpeg_2000(file: BinaryIO) -> Image.Image:
    content = file.read()
    view = memoryview(content)
    stream = view if content.startswith(_CODESTREAM) else find_box(view, b"jp2c")
    end = _parts_end(stream)
    if end > len(stream):
        raise ImageError(TRUNCATED)
    if end == len(stream) and content.endswith(stream[-16:]):
        content += _END
    image: Image.Image = Image.open(io.BytesIO(content), formats=["JPEG2000"])
    check_pixels(*image.size, MAX_PIXELS)
    colors = [body for name, body in boxes(find_box(view, b"jp2h")) if name == b"colr" and len(body) >= 7]
    if (depth := (stream[42] & 0x7F) + 1) > 8:  # The first component's, in the SIZ segment.
        # Given the boxes, imagecodecs applies a profile itself, and it would be applied twice.
        has_profile = any(body[0] in _PROFILES for body in colors)
        image = _from_deep(bytes(stream) if has_profile else content, depth, image.mode)
    for name, body in boxes(view):
        if name == b"uuid" and body[:16] == _EXIF:
            image.info["exif"] = bytes(body[16:])
    for body in colors:
        if body[0] in _PROFILES:
            image.info.setdefault("icc_profile", bytes(body[3:]))
        elif body[0] == _NUMBERED:
            image.info.setdefault("signals", _ENUMERATED.get(int.from_bytes(body[3:7])))
        elif body[0] == _CODE_POINTS:
            image.info["signals"] = from_codes(*struct.unpack_from(">HH", body, 3))
    return image


def _parts_end(stream: memoryview) -> int:
    """Where the last tile-part ends, by the lengths in the headers."""
    at = 2
    while at + 10 <= len(stream) and stream[at] == 0xFF:
        is_part = stream[at + 1] == 0x90
        length = int.from_bytes(stream[at + 6 : at + 10]) if is_part else 2 + int.from_bytes(stream[at + 2 : at + 4])
        if length == 0:
            break
        at += length
    return at


def _from_deep(content: bytes, depth: int, mode: str) -> Image.Image:
    """Pillow's rounding of deep colour wraps the brightest samples round to black."""
    from imagecodecs import jpeg2k_decode

    samples, full_scale = jpeg2k_decode(content, planar=False), 2**depth - 1
    if samples.dtype.kind == "i":
        samples = samples.astype(np.int32) + 2 ** (depth - 1)
    image = Image.fromarray(to_bytes(samples, full_scale))
    if mode == "CMYK":
        return Image.frombytes("CMYK", image.size, image.tobytes())
    image.info["deep"] = lambda: (samples, full_scale)
    return image
