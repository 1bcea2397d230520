"""Where each format keeps its XMP and IPTC. Only headers are read, and no decoder is needed."""

import io
import struct
import zlib
from collections import defaultdict
from collections.abc import Iterator
from typing import BinaryIO, Literal

from ..udfs.imaging.boxes import box_spans
from ..udfs.imaging.formats import format_of
from ..udfs.imaging.heif_items import xmp_pieces
from .facts import MAX_BYTES, check_size

Kind = Literal["xmp", "iptc"]
Blocks = Iterator[tuple[Kind, bytes]]

_JPEG_XMP, _JPEG_MORE_XMP = b"http://ns.adobe.com/xap/1.0/\0", b"http://ns.adobe.com/xmp/extension/\0"
_JPEG_RESOURCES = b"Photoshop 3.0\0"
_APP1, _APP13, _JPEG_ENDS = 0xE1, 0xED, (0xDA, 0xD9)
# XMP, IPTC, and Photoshop's resources.
_TIFF_TAGS: dict[int, Kind] = {700: "xmp", 33723: "iptc", 34377: "iptc"}
_PANASONIC_PREVIEW = 0x2E
_TIFF_SIZES = {3: 2, 4: 4, 8: 2, 9: 4}
_PNG_XMP = b"XML:com.adobe.xmp"
# ImageMagick and Exiv2 write these in hexadecimal.
_PNG_PROFILES: dict[bytes, Kind] = {
    b"Raw profile type xmp": "xmp",
    b"Raw profile type iptc": "iptc",
    b"Raw profile type 8bim": "iptc",
}
_XMP_UUID = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")


class _Content:
    """A file, sliced as bytes are."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._size = file, file.seek(0, io.SEEK_END)

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, span: slice) -> bytes:
        start, stop, _ = span.indices(self._size)
        check_size(stop - start)
        self._file.seek(start)
        return self._file.read(max(stop - start, 0))


def blocks_in(file: BinaryIO) -> Blocks:
    """On a damaged file, this may raise any error."""
    content = _Content(file)
    head = content[:32]
    if head.startswith(b"FUJIFILM"):  # A raw file, whose preview has its metadata.
        return _in_jpeg(content, int.from_bytes(content[84:88]))
    if head.startswith((b"II", b"MM")):
        return _in_tiff(content)
    if head[4:8] in (b"ftyp", b"JXL ", b"jP  "):
        return _in_boxes(content)
    reader = {"JPEG": _in_jpeg, "PNG": _in_png, "WEBP": _in_webp}.get(format_of(head) or "")
    return reader(content) if reader else iter(())


def _segments(content: _Content, at: int) -> Iterator[bytes]:
    """The bodies of a JPEG's APP1 and APP13."""
    while len(head := content[at : at + 4]) == 4 and head[0] == 0xFF and head[1] not in _JPEG_ENDS:
        if head[1] == 0xFF:  # Padding.
            at += 1
            continue
        end = at + 2 + int.from_bytes(head[2:])
        if head[1] in (_APP1, _APP13):
            yield content[at + 4 : end]
        at = end


def _in_jpeg(content: _Content, start: int = 0) -> Blocks:
    packets, resources, extensions = [], [], defaultdict[bytes, dict[int, bytes]](dict)
    for body in _segments(content, start + 2):
        if body.startswith(_JPEG_XMP):
            packets.append(body[len(_JPEG_XMP) :])
        elif body.startswith(_JPEG_MORE_XMP):
            name, offset = struct.unpack_from(">32s4xI", body, len(_JPEG_MORE_XMP))
            extensions[name][offset] = body[len(_JPEG_MORE_XMP) + 40 :]
        elif body.startswith(_JPEG_RESOURCES):
            resources.append(body[len(_JPEG_RESOURCES) :])
    # An extension that no packet names was left behind by an editor.
    named = [parts for name, parts in extensions.items() if any(name in packet for packet in packets)]
    for packet in (*packets, *(b"".join(parts[offset] for offset in sorted(parts)) for parts in named)):
        yield "xmp", packet
    yield "iptc", b"".join(resources)


def _in_tiff(content: _Content) -> Blocks:
    """Also BigTIFF, and the raw files that change only TIFF's magic number."""
    order = "<" if content[:2] == b"II" else ">"

    def number(code: str, at: int) -> int:
        return struct.unpack(order + code, content[at : at + struct.calcsize(code)])[0]

    if content[6:14] == b"HEAPCCDR":  # Canon's CRW is no TIFF.
        return
    place_code, count_code, width = ("Q", "Q", 8) if number("H", 2) == 43 else ("I", "H", 4)
    directory, entry = number(place_code, width), struct.Struct(f"{order}HH2{place_code}")
    first = directory + struct.calcsize(count_code)
    for tag, kind, count, place in entry.iter_unpack(
        content[first : first + entry.size * number(count_code, directory)]
    ):
        size = count * _TIFF_SIZES.get(kind, 1)
        if tag in _TIFF_TAGS and size > width:
            yield _TIFF_TAGS[tag], content[place : place + size]
        elif tag == _PANASONIC_PREVIEW:
            yield from _in_jpeg(content, place)


def _in_png(content: _Content) -> Blocks:
    """Text may come after the pixels."""
    at = 8
    while len(head := content[at : at + 8]) == 8 and (name := head[4:]).isalpha() and name != b"IEND":
        start, end = at + 8, at + 8 + int.from_bytes(head[:4])
        if name in (b"iTXt", b"zTXt", b"tEXt"):
            key = content[start : min(start + 80, end)].partition(b"\0")[0]
            if key == _PNG_XMP:
                yield "xmp", _png_text(name, content[start + len(key) + 1 : end])
            elif key in _PNG_PROFILES:
                _title, size, digits = _png_text(name, content[start + len(key) + 1 : end]).lstrip().split(b"\n", 2)
                yield _PNG_PROFILES[key], bytes.fromhex(b"".join(digits.split())[: 2 * int(size)].decode())
        at = end + 4


def _png_text(chunk: bytes, body: bytes) -> bytes:
    if chunk == b"tEXt":
        return body
    is_packed, text = (True, body[1:]) if chunk == b"zTXt" else (body[0] == 1, body[2:].split(b"\0", 2)[2])
    if is_packed:
        check_size(len(text := zlib.decompressobj().decompress(text, MAX_BYTES + 1)))
    return text


def _in_webp(content: _Content) -> Blocks:
    at = 12
    while len(head := content[at : at + 8]) == 8 and head[:4].strip().isalnum():
        size = int.from_bytes(head[4:], "little")
        if head[:4] == b"XMP ":
            yield "xmp", content[at + 8 : at + 8 + size]
        at += 8 + size + size % 2


def _in_boxes(content: _Content) -> Blocks:
    """HEIF and AVIF have an item, Canon's CR3 and JPEG 2000 a box with a UUID, and JPEG XL one that may be packed."""
    is_jpeg_xl = content[4:8] == b"JXL "
    for name, start, end in box_spans(content):
        if name == b"meta":
            yield "xmp", b"".join(xmp_pieces(content, memoryview(content[start + 4 : end])))
        elif name == b"uuid" and content[start : start + 16] == _XMP_UUID:
            yield "xmp", content[start + 16 : end]
        elif name == b"xml " and is_jpeg_xl:
            yield "xmp", content[start:end]
        elif name == b"brob" and content[start : start + 4] == b"xml ":
            from imagecodecs import brotli_decode

            yield "xmp", bytes(brotli_decode(content[start + 4 : end], out=MAX_BYTES))
