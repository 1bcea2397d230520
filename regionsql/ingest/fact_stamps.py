"""A photo's facts as columns of `images`, and the stamp by which a later reading leaves alone what the user wrote.

A stamp is the digest of the side files that were read, and then a checksum of each fact as the files last gave it. A stored value
with another checksum is the user's, or EXIF's, and stays.
"""

import hashlib
from typing import Any

from ..metadata.facts import Facts, levels
from ..udfs.values import Row

COLUMNS = ("taken_at", "gps_lon", "gps_lat", "xmp", "xmp_stamp")
# The fields of `images.xmp`. The other facts have columns of their own.
_IN_XMP = [name for name in Facts._fields if name not in ("taken_at", "gps")]
NO_SIDE_FILES = "none"
# No value has this checksum. So nothing takes the place of EXIF's, even once the user has erased it.
_FROM_EXIF = "exif"


def digest(value: object, size: int) -> str:
    return hashlib.blake2b(repr(value).encode(), digest_size=size).hexdigest()


def _checksum(value: object) -> str | None:
    """Too short to give a position away."""
    return None if value is None else digest(value, 3)


def _stored(row: Row) -> dict[str, Any]:
    xmp, gps = row.get("xmp") or {}, (row["gps_lon"], row["gps_lat"])
    own = {
        "keywords": xmp.get("keywords") or None,
        "taken_at": row["taken_at"],
        "gps": None if gps == (None, None) else gps,
    }
    return {name: xmp.get(name) for name in _IN_XMP} | own


def first_columns(image: Row, facts: Facts) -> Row:
    """For an analysis, which has only EXIF's."""
    taken = [f"{name}={_FROM_EXIF}" for name, value in _stored(image).items() if value is not None]
    return later_columns(image | {"xmp_stamp": " ".join([NO_SIDE_FILES, *taken])}, facts, NO_SIDE_FILES)


def later_columns(row: Row, facts: Facts, side_files: str) -> Row:
    """The `COLUMNS` of a stored row, after a reading."""
    values = _stored(row)
    checksums: dict[str, str | None] = dict(each.partition("=")[::2] for each in (row["xmp_stamp"] or "").split()[1:])
    for name, value in (facts._asdict() | {"keywords": levels(facts.keywords or ()) or None}).items():
        if _checksum(values[name]) == checksums.get(name):
            values[name], checksums[name] = value, _checksum(value)
    xmp, (longitude, latitude) = {name: values[name] for name in _IN_XMP}, values["gps"] or (None, None)
    return {
        "taken_at": values["taken_at"],
        "gps_lon": longitude,
        "gps_lat": latitude,
        "xmp": xmp | {"keywords": xmp["keywords"] or []} if any(each is not None for each in xmp.values()) else None,
        "xmp_stamp": " ".join([side_files, *(f"{name}={checksums[name]}" for name in values if checksums.get(name))]),
    }
