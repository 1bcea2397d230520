"""JPEG 2000 files. Pillow reads their pixels, but not their colour space or EXIF."""

import io
import struct
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from ..errors import ImageError
from .boxes import boxes, find_box
from .deep import to_bytes
from .formats import MAX_PIXELS, TRUNCATED, check_pixels
from .infrared import is_clearly_infrared, is_true_alpha
from .signals import Signals, from_codes

_CODESTREAM, _END = b"\xff\x4f\xff\x51", b"\xff\xd9"
# The methods of a colour box.
_NUMBERED, _PROFILES, _CODE_POINTS = 1, (2, 3), 5
_EXIF = b"JpgTiffExif->JP2"
_GEOJP2 = bytes.fromhex("b14bf8bd083d4b43a5ae8cd7d5a6ce03")
# Of the enumerated spaces, ROMM RGB (ProPhoto) is the one in use that is not sRGB.
_ENUMERATED = {21: Signals((0.3457, 0.3585, 0.7347, 0.2653, 0.1596, 0.8404, 0.0366, 0.0001), gamma=1.8)}


def open_jpeg_2000(file: BinaryIO) -> Image.Image:
    content = file.read()
    view = memoryview(content)
    stream = whole_codestream(view)
    if _parts_end(stream) == len(stream) and content.endswith(stream[-16:]):
        content += _END
    image: Image.Image = Image.open(io.BytesIO(content), formats=["JPEG2000"])
    check_pixels(*image.size, MAX_PIXELS)
    notes = color_notes(view)
    if (depth := (stream[42] & 0x7F) + 1) > 8:  # The first component's, in the SIZ segment.
        # Given the boxes, imagecodecs applies a profile itself, and it would be applied twice.
        image = _from_deep(bytes(stream) if "icc_profile" in notes else content, depth, image.mode)
    if image.mode in ("LA", "RGBA") and not _is_alpha(np.asarray(image.getchannel("A")), view):
        image = image.convert(image.mode[:-1])
        image.info.pop("deep", None)
    image.info.update(notes)
    for name, body in boxes(view):
        if name == b"uuid" and body[:16] == _EXIF:
            image.info["exif"] = bytes(body[16:])
    return image


def _is_alpha(band: np.ndarray, content: memoryview) -> bool:
    """Pillow takes any last band for alpha, also where no channel definition box says so."""
    is_declared = bool(find_box(find_box(content, b"jp2h"), b"cdef"))
    return not is_clearly_infrared(band) if is_declared else is_true_alpha(band[:: max(1, len(band) // 256)], None)


def color_notes(content: memoryview) -> dict[str, Any]:
    """The colour space, as entries of an image's `info`."""
    notes: dict[str, Any] = {}
    for name, body in boxes(find_box(content, b"jp2h")):
        method = body[0] if name == b"colr" and len(body) >= 7 else None
        if method in _PROFILES:
            notes.setdefault("icc_profile", bytes(body[3:]))
        elif method == _NUMBERED:
            notes.setdefault("signals", _ENUMERATED.get(int.from_bytes(body[3:7])))
        elif method == _CODE_POINTS:
            notes["signals"] = from_codes(*struct.unpack_from(">HH", body, 3))
    return notes


def is_placed(content: memoryview) -> bool:
    """Whether the file has a GeoJP2 or a GMLJP2 box."""
    return any(
        (name == b"uuid" and body[:16] == _GEOJP2) or (name == b"asoc" and find_box(body, b"lbl ")[:8] == b"gml.data")
        for name, body in boxes(content)
    )


def band_count(content: memoryview) -> int:
    return int.from_bytes(_codestream(content)[40:42])


def whole_codestream(content: memoryview) -> memoryview:
    stream = _codestream(content)
    if _parts_end(stream) > len(stream):
        raise ImageError(TRUNCATED)
    return stream


def _codestream(content: memoryview) -> memoryview:
    return content if content[:4] == _CODESTREAM else find_box(content, b"jp2c")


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
