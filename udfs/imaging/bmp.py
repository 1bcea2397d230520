"""BMP files, whose longer headers name a colour space that Pillow does not read."""

import struct
from typing import BinaryIO

from PIL import Image

from .signals import Signals, from_measures

# From the start of the file: the header's size; the kind of space, its endpoints and gammas; the profile's place.
_HEADER = struct.Struct("<14xI52x4s9i3I4xII")
_CALIBRATED, _EMBEDDED = bytes(4), b"DEBM"
_MOST_PROFILE = 64 * 2**20


def open_bmp(file: BinaryIO) -> Image.Image:
    size, kind, *measures, profile_at, profile_size = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size, b"\0"))
    image = Image.open(file, formats=["BMP"])
    if size >= 124 and kind == _EMBEDDED:
        file.seek(14 + profile_at)
        image.info["icc_profile"] = file.read(min(profile_size, _MOST_PROFILE))
    elif size >= 108 and kind == _CALIBRATED:
        image.info["signals"] = _calibrated(measures[:9], measures[9:])
    return image


def _calibrated(endpoints: list[int], gammas: list[int]) -> Signals | None:
    corners = [[each / 2**30 for each in endpoints[start : start + 3]] for start in (0, 3, 6)]
    if not all(sum(corner) > 0 for corner in corners):
        return None
    # The endpoints should be XYZ, and so add up to white. Many writers put xyz there, and mean D65.
    are_xyz = all(abs(sum(corner) - 1) < 0.01 for corner in corners)
    white = [0.3127, 0.3290, 0.3583] if are_xyz else [sum(axis) for axis in zip(*corners, strict=True)]
    primaries = [each / sum(point) for point in (white, *corners) for each in point[:2]]
    return from_measures(primaries, sum(gammas) / 3 / 2**16)
