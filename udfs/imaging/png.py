"""PNG files. Pillow refuses one for a fault in any chunk, so it is given only those that hold the pixels."""

import io
import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngImageFile

from ..errors import ImageError
from .formats import TRUNCATED
from .signals import SRGB, Signals, from_codes, from_measures

_END = b"\0\0\0\0IEND\xae\x42\x60\x82"
_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"IDAT")
_TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt")
_METADATA_CHUNKS = (b"tRNS", b"cICP", b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"eXIf", *_TEXT_CHUNKS)
# ImageMagick and exiv2 write these as text, in hexadecimal.
_RAW_PROFILES = {
    b"Raw profile type exif": "exif",
    b"Raw profile type APP1": "exif",
    b"Raw profile type icc": "icc_profile",
    b"Raw profile type icm": "icc_profile",
}
_XMP = b"XML:com.adobe.xmp"
# The length of the transparent colour, in a grey and in an RGB file.
_KEY_BYTES = {0: 2, 2: 6}
_MOST_INFLATED = 64 * 2**20


def open_png(file: BinaryIO) -> Image.Image:
    header, pixels = bytearray(file.read(8)), []
    metadata: dict[bytes, bytes] = {}
    for name, chunk in _chunks(file):
        if name == b"IDAT":
            pixels.append(chunk)
        elif name in _PIXEL_CHUNKS:
            header += chunk
        elif zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:]):  # Viewers pass over the others too.
            body = chunk[8:-4]
            if name == b"tRNS" and len(header) > 25 and _KEY_BYTES.get(header[25], len(body)) == len(body):
                header += chunk
            metadata.setdefault(name + body[:80].partition(b"\0")[0] if name in _TEXT_CHUNKS else name, body)
    # After a chunk that is cut short, the end marker would be taken for pixels.
    is_cut = pixels and len(pixels[-1]) < 12 + int.from_bytes(pixels[-1][:4])
    content = b"".join([header, *pixels, b"" if is_cut else _END])
    if not pixels:
        raise ImageError(TRUNCATED)
    image = _Png(io.BytesIO(content))
    _describe(image.info, metadata)
    if header[24] == 16 and not image.info.get("interlace"):  # imagecodecs logs a warning for an interlaced file.
        image.info["deep"] = lambda: _deep_samples(bytes(header), pixels)
    return image


class _Png(PngImageFile):
    # All metadata is read by now. Pillow would decode the pixels to find more, and fail on an unfinished last chunk.
    getexif = Image.Image.getexif

    def load_read(self, read_bytes: int) -> bytes:
        with suppress(struct.error):
            if content := super().load_read(read_bytes):
                return content
        raise ImageError(TRUNCATED)

    def load_end(self) -> None:
        pass


def _chunks(file: BinaryIO) -> Iterator[tuple[bytes, bytes]]:
    """The chunks that we use, each whole, up to the end marker or anything that is not a chunk."""
    at, size = file.tell(), file.seek(0, os.SEEK_END)
    while at + 8 <= size:
        file.seek(at)
        length, name = struct.unpack(">I4s", file.read(8))
        if name == b"IEND":
            return
        if name in _PIXEL_CHUNKS or name in _METADATA_CHUNKS:
            file.seek(at)
            yield name, file.read(min(length + 12, size - at))
        elif length == 0 and not name.isalpha():
            return
        at += length + 12


def _describe(info: dict, metadata: dict[bytes, bytes]) -> None:
    """The colour chunks rank cICP, iCCP, sRGB, then gAMA with cHRM (PNG, third edition)."""
    for name, body in metadata.items():
        with suppress(ValueError, IndexError, zlib.error):
            if name == b"iCCP":
                info["icc_profile"] = _inflated(body.partition(b"\0")[2][1:])
            elif name == b"eXIf":
                info["exif"] = body
            elif name[4:] == _XMP:
                info["xmp"] = _text(name[:4], body)
            elif name[4:] in _RAW_PROFILES:
                digits = _text(name[:4], body).split(b"\n", 3)[3]
                info.setdefault(_RAW_PROFILES[name[4:]], bytes.fromhex(digits.decode()))
    codes = metadata.get(b"cICP", b"")
    if len(codes) == 4 and (signals := from_codes(codes[0], codes[1], narrow=not codes[3])):
        info.update(signals=signals, icc_profile=None)
    else:
        info["signals"] = SRGB if b"sRGB" in metadata else _measured(metadata)


def _measured(metadata: dict[bytes, bytes]) -> Signals | None:
    if b"cHRM" not in metadata and b"gAMA" not in metadata:
        return None
    points, exponent = metadata.get(b"cHRM", b""), int.from_bytes(metadata.get(b"gAMA", b"")[:4])
    primaries = [each / 100_000 for each in struct.unpack(">8i", points)] if len(points) == 32 else None
    return from_measures(primaries, 100_000 / exponent if exponent else None)


def _text(name: bytes, body: bytes) -> bytes:
    rest = body.partition(b"\0")[2]
    if name == b"iTXt":
        content = rest[2:].split(b"\0", 2)[2]
        return _inflated(content) if rest[0] else content
    return _inflated(rest[1:]) if name == b"zTXt" else rest


def _inflated(packed: bytes) -> bytes:
    return zlib.decompressobj().decompress(packed, _MOST_INFLATED)


def _deep_samples(header: bytes, pixels: list[bytes]) -> tuple[np.ndarray, float]:
    from imagecodecs import PngError, png_decode

    # libpng insists on the last checksum, which a file that ends early lacks.
    data = b"IDAT" + b"".join(chunk[8 : 8 + int.from_bytes(chunk[:4])] for chunk in pixels)
    parts = [header, (len(data) - 4).to_bytes(4), data, zlib.crc32(data).to_bytes(4), _END]
    try:
        return png_decode(b"".join(parts)), 65535
    except PngError as error:
        raise ImageError(f"is truncated or damaged ({error})") from None
