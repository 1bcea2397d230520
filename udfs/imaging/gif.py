"""GIF files. Pillow refuses one for a fault in any extension, so it is given only the one that shapes the pixels."""

import io
from typing import BinaryIO

from PIL import Image

from ..errors import ImageError
from .formats import TRUNCATED

_EXTENSION, _FRAME = b"!,"
_TRANSPARENCY = b"!\xf9\x04"


def open_gif(file: BinaryIO) -> Image.Image:
    content = file.read()
    flags = int.from_bytes(content[10:11])
    at = 13 + (6 << (flags & 7) if flags & 0x80 else 0)
    header, control = content[:at], b""
    while at < len(content) and content[at] != _FRAME:
        if content.startswith(_TRANSPARENCY, at):
            control = content[at : at + 7] + b"\0"
        if content[at] == _EXTENSION:
            at += 2
            while at < len(content) and content[at]:
                at += 1 + content[at]
        at += 1
    if at >= len(content):
        raise ImageError(TRUNCATED)
    return Image.open(io.BytesIO(header + control + content[at:]), formats=["GIF"])
