"""The WKB and WKT that GEOS does not read: surfaces of flat faces, such as a TIN, and PostGIS's SRID before a text."""

import re
import struct

import numpy as np
import shapely

_POLYGON, _COLLECTION, _POLYHEDRAL_SURFACE, _TIN, _TRIANGLE = 3, 7, 15, 16, 17
_READ_AS = {_POLYHEDRAL_SURFACE: _COLLECTION, _TIN: _COLLECTION, _TRIANGLE: _POLYGON}
_POINT, _LINE = 1, 2
# EWKB's flags in a type. ISO's thousands say the same of Z and M.
_HAS_Z, _HAS_M, _HAS_SRID = 1 << 31, 1 << 30, 1 << 29
_SRID = re.compile(r"\s*SRID\s*=\s*(\d{1,9})\s*;", re.IGNORECASE)
_WORDS = {"TIN": "MULTIPOLYGON", "POLYHEDRALSURFACE": "MULTIPOLYGON", "TRIANGLE": "POLYGON"}
_WORD = re.compile(rf"\b(?:{'|'.join(_WORDS)})", re.IGNORECASE)


def from_wkt(text: str) -> shapely.Geometry:
    prefix = _SRID.match(text)
    plain = _WORD.sub(lambda word: _WORDS[word[0].upper()], text[prefix.end() if prefix else 0 :])
    return shapely.set_srid(shapely.from_wkt(plain, on_invalid="raise"), int(prefix[1]) if prefix else 0)


def from_wkb(blobs: np.ndarray) -> np.ndarray:
    """None for what is no shape."""
    found = shapely.from_wkb(blobs, on_invalid="fix")
    for place in np.flatnonzero(shapely.is_missing(found)):
        if blobs[place]:
            found[place] = shapely.from_wkb(as_polygons(blobs[place]), on_invalid="fix")
    return found


def as_polygons(wkb: bytes) -> bytes:
    """A surface is laid out as a collection of polygons is, so only the types change. Damaged WKB stays as it is."""
    changed = bytearray(wkb)
    try:
        _retype(changed, 0)
    except (struct.error, IndexError, RecursionError):
        return wkb
    return bytes(changed)


def _retype(wkb: bytearray, start: int) -> int:
    """The geometry that starts there. Gives its end."""
    number = struct.Struct("<I" if wkb[start] else ">I")
    [code] = number.unpack_from(wkb, start + 1)
    thousands, own = divmod(code & 0xFFFF, 1000)
    kind = _READ_AS.get(own, own)
    number.pack_into(wkb, start + 1, code - own + kind)
    point_bytes = 8 * (2 + thousands.bit_count() + (code & (_HAS_Z | _HAS_M)).bit_count())
    at = start + (9 if code & _HAS_SRID else 5)
    if kind == _POINT:
        return at + point_bytes
    [count], at = number.unpack_from(wkb, at), at + 4
    if kind == _LINE:
        return at + count * point_bytes
    for _ in range(count):
        at = at + 4 + number.unpack_from(wkb, at)[0] * point_bytes if kind == _POLYGON else _retype(wkb, at)
    return at
