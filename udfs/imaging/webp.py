"""WebP files, also those whose container is damaged around the pixels."""

import io
import struct
from typing import BinaryIO

from PIL import Image

from ..errors import ImageError
from .formats import TRUNCATED

_PIXEL_CHUNKS = (b"VP8X", b"ANIM", b"ANMF", b"ALPH", b"VP8 ", b"VP8L")
_METADATA_CHUNKS = {b"ICCP": "icc_profile", b"EXIF": "exif", b"XMP ": "xmp"}


def open_webp(file: BinaryIO) -> Image.Image:
    """libwebp wants every length right, and overlooks metadata that is not announced. So it gets only the pixels."""
    content, at = file.read(), 12
    pixels: list[bytes] = []
    metadata = {}
    while at + 8 <= len(content):
        name, length = struct.unpack_from("<4sI", content, at)
        body = content[at + 8 : at + 8 + length]
        if name in _METADATA_CHUNKS:
            metadata[_METADATA_CHUNKS[name]] = body
        elif name in _PIXEL_CHUNKS and not (pixels and pixels[-1][:4] in (b"VP8 ", b"VP8L", b"ANMF")):
            if len(body) < length:
                raise ImageError(TRUNCATED)
            pixels.append(content[at : at + 8] + body + bytes(length % 2))
        elif not name.strip().isalnum():
            break
        at += 8 + length + length % 2
    size = struct.pack("<I", 4 + sum(map(len, pixels)))
    image = Image.open(io.BytesIO(b"".join([b"RIFF", size, b"WEBP", *pixels])), formats=["WEBP"])
    image.info.update(metadata.items())
    return image
