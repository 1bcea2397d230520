"""A picture of four quarters, and the means to write it in many ways. Nothing here comes from the product."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import IFD

COLORS = np.array([(200, 60, 50), (60, 160, 70), (50, 80, 190), (128, 128, 128)], np.uint8)
D65 = (0.3127, 0.329)
BT709 = (*D65, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
ADOBE = (*D65, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06)
P3 = (*D65, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06)
BT2020 = (*D65, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046)


def quarters(colors=COLORS, rows=192, columns=256):
    return np.reshape(colors, (2, 2, -1)).repeat(rows // 2, 0).repeat(columns // 2, 1)


def assert_quarters(picture, within=3):
    corners = picture.rgb[[20, 20, -20, -20], [20, -20, 20, -20]].astype(int)
    assert corners == pytest.approx(COLORS.astype(int), abs=within)


def light_in(primaries):
    """The four colours as linear light, in a space with these primaries."""

    def matrix(points):
        white, *corners = [(x / y, 1, (1 - x - y) / y) for x, y in np.reshape(points, (4, 2))]
        return np.transpose(corners) * np.linalg.solve(np.transpose(corners), white)

    return ((COLORS / 255 + 0.055) / 1.055) ** 2.4 @ np.linalg.solve(matrix(primaries), matrix(BT709)).T


def pq(light):
    power = (np.asarray(light) * 203 / 10_000) ** (2610 / 16384)
    return ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)


def stored(values, dtype=np.uint8):
    return quarters(np.rint(values * np.iinfo(dtype).max).astype(dtype))


def exif(first=(), own=(), gps=()):
    tags = Image.Exif()
    tags.update(first)
    for directory, entries in ((IFD.Exif, own), (IFD.GPSInfo, gps)):
        if entries:
            tags[directory] = dict(entries)
    return tags.tobytes()


def chunk(name, body):
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def with_chunks(png, *chunks, late=False):
    at = len(png) - 12 if late else 33
    return png[:at] + b"".join(chunks) + png[at:]


def box(name, body):
    return struct.pack(">I", 8 + len(body)) + name + body
