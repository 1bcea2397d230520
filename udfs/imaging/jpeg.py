"""JPEG files, also those with damaged metadata or no end marker."""

import hashlib
import io
import random
import re
from collections.abc import Iterator
from typing import BinaryIO

from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from ..errors import ImageError
from .formats import TRUNCATED

_START, _END = b"\xff\xd8", b"\xff\xd9"
# A marker that has a length, or the end marker. Others are restarts, padding, or part of the coded data.
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")
_ANY_MARKER = re.compile(rb"\xff[^\0\xd0-\xd7\xff]")
_FRAMES, _SCAN = (0xC0, 0xC1, 0xC2, 0xC9, 0xCA), 0xDA


def open_jpeg(file: BinaryIO) -> Image.Image:
    """Only the first picture is wanted, so the index of further ones (MPF), which is often broken, is not read."""
    try:
        image = _Jpeg(file)
        metadata = [body for _, body in image.applist]
    except (SyntaxError, ValueError, OSError):  # Pillow parses all metadata, and gives up on what is malformed.
        file.seek(0)
        segments = list(_segments(file.read()))
        image = _Jpeg(io.BytesIO(_START + b"".join(each for each in segments if _shapes_pixels(each))))
        metadata = [each[4:] for each in segments if each[1] >= 0xE0]
        image.info["exif"] = next((body for body in metadata if body.startswith(b"Exif\0\0")), b"")
    # Pillow drops a profile that follows the frame header, is there twice, or miscounts its parts.
    parts = {body[12:13]: body[14:] for body in reversed(metadata) if body.startswith(b"ICC_PROFILE\0")}
    if parts and not image.info.get("icc_profile"):
        image.info["icc_profile"] = b"".join(part for _, part in sorted(parts.items()))
    return image


class _Jpeg(JpegImageFile):
    def load(self) -> "Image.core.PixelAccess | None":
        file, tile = self.fp, self.tile
        try:
            return super().load()
        except OSError:
            assert file is not None
            file.seek(0)
            self.fp, self.tile = io.BytesIO(_ended(file.read())), tile
            return super().load()


def _segments(content: bytes) -> Iterator[bytes]:
    """The marker segments, a scan with its coded data, up to the end marker."""
    at = 2
    while (found := _MARKER.search(content, at)) and found[0] != _END:
        at = found.end() + max(2, int.from_bytes(content[found.end() : found.end() + 2]))
        if found[0][1] == _SCAN:
            following = _ANY_MARKER.search(content, at)
            at = following.start() if following else len(content)
        yield content[found.start() : at]


def _shapes_pixels(segment: bytes) -> bool:
    """Of the metadata, only JFIF's and Adobe's segments say how the colour is coded."""
    return segment[1] < 0xE0 or (segment[4:9] in (b"JFIF\0", b"Adobe") and len(segment) >= 16)


def _ended(content: bytes) -> bytes:
    """The file up to its last scan and with an end marker, provided that every pixel is there."""
    kept, components, finished = [_START], 0, set()
    for segment in filter(_shapes_pixels, _segments(content)):
        kept.append(segment)
        if segment[1] in _FRAMES and len(segment) > 9:
            components, progressive = segment[9], segment[1] in (0xC2, 0xCA)
        elif segment[1] == _SCAN and components and len(segment) > 4 and len(segment) > 7 + 2 * segment[4]:
            options = 5 + 2 * segment[4]
            first, last, bits = segment[options : options + 3] if progressive else (0, 63, 0)
            if bits & 15 == 0:  # This scan brings these coefficients' last bit.
                finished |= {(each, term) for each in segment[5:options:2] for term in range(first, last + 1)}
            if len(finished) >= 64 * components:
                whole = b"".join(kept).rstrip(b"\xff")
                if _last_scan_is_whole(whole):
                    return whole + _END
                break
    raise ImageError(TRUNCATED)


def _last_scan_is_whole(content: bytes) -> bool:
    """libjpeg does not tell whether it ran out of data. But if it did, then more data changes the pixels."""

    def pixels(ending: bytes) -> bytes:
        image = JpegImageFile(io.BytesIO(content + ending + _END))
        if not image.info.get("progressive"):  # A progressive file's last scan shows only at full size.
            image.draft(None, (1, 1))
        return hashlib.sha1(image.tobytes()).digest()

    noise = random.Random(0).randbytes(512).replace(b"\xff", b"")
    # With each restart marker, in case the file was cut just before one.
    return pixels(b"") == pixels(noise + b"".join(bytes([0xFF, restart]) + noise for restart in range(0xD0, 0xD8)))
