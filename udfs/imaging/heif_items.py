"""What the boxes of a HEIC or an AVIF say of its primary item (ISO/IEC 23008-12)."""

import struct
from collections.abc import Iterator
from contextlib import suppress

from .boxes import Sliceable, boxes, find_box
from .signals import SRGB, Signals, from_codes
from .video_headers import Codes, av1_codes, hevc_codes

# A sequence header lies this near the start of an item's data.
_HEAD_BYTES = 4096
_IN_THE_META_BOX = 1


def primary_signals(content: bytes) -> Signals | None:
    """The colour box outranks the coded stream, unless it leaves the colour open."""
    with suppress(struct.error, IndexError):
        properties = list(_primary_properties(content))
        for _, name, body in properties:
            if name == b"colr" and body[:4] == b"nclx" and (named := from_codes(*struct.unpack_from(">HH", body, 4))):
                return named
        for item, name, body in properties:
            if codes := _stream_codes(content, item, name, bytes(body)):
                # Encoders write sRGB when they are told nothing, so that leaves the word to EXIF.
                return None if (named := from_codes(*codes)) == SRGB else named
    return None


def _stream_codes(content: bytes, item: int, name: bytes, configuration: bytes) -> Codes | None:
    if name == b"av1C":
        return av1_codes(configuration[4:]) or av1_codes(_head_of(content, item))
    return hevc_codes(configuration) if name == b"hvcC" else None


def av1_depth(content: bytes) -> int:
    with suppress(struct.error, IndexError):
        for _, name, body in _primary_properties(content):
            if name == b"av1C" and body[2] & 0x40:
                return 12 if body[2] & 0x20 else 10
    return 8


def meta_boxes(content: bytes | bytearray) -> memoryview:
    return find_box(memoryview(content), b"meta")[4:]


def _primary(meta: memoryview) -> int:
    return int.from_bytes(find_box(meta, b"pitm")[4:])


def _references(meta: memoryview, kind: bytes) -> Iterator[tuple[int, int]]:
    """Each item that refers to others in this way, with the first of them."""
    references = find_box(meta, b"iref")
    for name, body in boxes(references[4:]):
        if name == kind:
            yield struct.unpack_from(">I2xI" if references[0] else ">H2xH", body)


def _primary_properties(content: bytes) -> Iterator[tuple[int, bytes, memoryview]]:
    """Those of the primary item and then, if it is a grid, of its first tile. Alpha and gain maps have their own."""
    meta = meta_boxes(content)
    primary = _primary(meta)
    items = [primary, *(first for derived, first in _references(meta, b"dimg") if derived == primary)]
    container = find_box(meta, b"iprp")
    properties, places = list(boxes(find_box(container, b"ipco"))), _associations(find_box(container, b"ipma"))
    return ((item, *properties[place - 1]) for item in items for place in places.get(item, []) if place)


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


def _head_of(content: bytes, item: int) -> bytes:
    holder, start, _ = next(_extents(content, meta_boxes(content), item), (content, len(content), 0))
    return bytes(holder[start : start + _HEAD_BYTES])


def xmp_pieces(content: Sliceable, meta: memoryview) -> Iterator[bytes]:
    """The primary item's XMP. A gain map or a depth map has its own, which is said to describe that."""
    primary, described, infos = _primary(meta), dict(_references(meta, b"cdsc")), find_box(meta, b"iinf")
    for _, info in boxes(infos[8 if infos and infos[0] else 6 :]):
        item = int.from_bytes(info[4 : 8 if info[0] > 2 else 6])
        if b"application/rdf+xml" in bytes(info) and described.get(item, primary) == primary:
            for holder, start, length in _extents(content, meta, item):
                yield bytes(holder[start : start + length])


def _extents(content: Sliceable, meta: memoryview, wanted: int) -> Iterator[tuple[Sliceable, int, int]]:
    """What holds an item's data, where and how much of it, by the table of locations (ISO/IEC 14496-12, section 8.11.3)."""
    table, at = find_box(meta, b"iloc"), 6
    version = table[0]
    (offset_size, length_size), (base_size, index_size) = divmod(table[4], 16), divmod(table[5], 16)
    id_size, index_size = 4 if version == 2 else 2, index_size if version else 0

    def take(size: int) -> int:
        nonlocal at
        at += size
        return int.from_bytes(table[at - size : at])

    take(id_size)  # The number of items.
    while at < len(table):
        item, method, _ = take(id_size), take(2 if version else 0), take(2)
        base, extents = take(base_size), take(2)
        if item == wanted:
            holder: Sliceable = find_box(meta, b"idat") if method == _IN_THE_META_BOX else content
            for _ in range(extents):
                take(index_size)
                yield holder, base + take(offset_size), take(length_size)
            return
        at += extents * (index_size + offset_size + length_size)
