"""Camera RAW files, read by the preview that the camera put in them."""

import hashlib
import io
import random
import re
from contextlib import suppress
from typing import TYPE_CHECKING, BinaryIO

from PIL import Image
from PIL.ExifTags import IFD, Base

from ..errors import ImageError
from .boxes import boxes, find_box
from .direction import UPRIGHT, Turn
from .formats import MAX_PIXELS, TRUNCATED, check_pixels
from .jpeg import open_jpeg
from .metadata import tag, taken_at
from .raw_layout import Length, claimed_length
from .signals import SRGB

if TYPE_CHECKING:
    import rawpy

# LibRaw's codes for a turn, as EXIF's.
_ORIENTATIONS = {1: 2, 3: 3, 2: 4, 4: 5, 6: 6, 7: 7, 5: 8}
# EXIF's thumbnail has this long side. It is too coarse to analyse, and often has black bars.
_THUMBNAIL_SIDE = 160
_CANON_METADATA = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48")


def open_camera_raw(file: BinaryIO) -> tuple[Image.Image, tuple[int, int]]:
    """The preview, with the raw file's EXIF, and the photo's full size."""
    try:
        import rawpy
    except ImportError:
        raise ImageError(
            "is a camera RAW file, which needs the raw extra: install regionsql[raw]", lasting=False
        ) from None
    file.seek(0)
    content = file.read()
    if _ends_early(content, claimed_length(content)):  # A preview would hide it, and LibRaw fills in black.
        raise ImageError(TRUNCATED)
    with rawpy.RawPy() as raw:
        try:
            raw.open_buffer(io.BytesIO(content))
        except rawpy.LibRawError:  # A camera that is newer than LibRaw still has a preview.
            preview, sensor, orientation = _largest_jpeg(content), (0, 0), None
        else:
            sizes = raw.sizes
            sensor, orientation = (sizes.width, sizes.height), _ORIENTATIONS.get(sizes.flip)
            check_pixels(*sensor, MAX_PIXELS)
            preview = _preview(raw) or _largest_jpeg(content)
            if preview is None or max(preview.size) <= _THUMBNAIL_SIDE:
                preview = _developed(raw) or preview
    if preview is None:
        raise ImageError("is a camera RAW file with no preview, whose data is truncated or not supported")
    check_pixels(*preview.size, MAX_PIXELS)
    _adopt_exif(preview, content, orientation)
    if (preview.width - preview.height) * (sensor[0] - sensor[1]) < 0 and Turn.to_upright(orientation).swaps:
        preview.getexif()[Base.Orientation] = UPRIGHT  # This preview was stored upright.
        sensor = sensor[::-1]
    return preview, _full_size(preview.size, sensor)


def _ends_early(content: bytes, claim: Length | None) -> bool:
    """By the file's own word where that serves. Otherwise: if LibRaw runs out of data, more data changes the samples."""
    if claim and (claim.is_sure or not claim.is_short):
        return claim.is_short
    import rawpy

    def samples(ending: bytes) -> bytes:
        with rawpy.RawPy() as raw:
            raw.open_buffer(io.BytesIO(content + ending))
            check_pixels(raw.sizes.width, raw.sizes.height, MAX_PIXELS)
            return hashlib.sha1(raw.raw_image.tobytes()).digest()

    try:
        return samples(b"") != samples(random.Random(0).randbytes(2**16))
    except (rawpy.LibRawIOError, rawpy.LibRawDataError):
        return True
    except rawpy.LibRawError:  # It does not know this camera.
        return claim is not None


def _preview(raw: "rawpy.RawPy") -> Image.Image | None:
    with suppress(Exception):  # There is none, or it is damaged.
        data = raw.extract_thumb().data
        return open_jpeg(io.BytesIO(data)) if isinstance(data, bytes) else Image.fromarray(data)
    return None


def _developed(raw: "rawpy.RawPy") -> Image.Image | None:
    with suppress(Exception):
        image = Image.fromarray(raw.postprocess(half_size=True, use_camera_wb=True, user_flip=0, gamma=(2.4, 12.92)))
        image.info["signals"] = SRGB
        return image
    return None


def _largest_jpeg(content: bytes) -> Image.Image | None:
    previews = []
    for start in re.finditer(rb"\xff\xd8\xff[\xc0\xc4\xdb\xe0-\xef]", content):
        with suppress(Exception):  # Sensor data holds these bytes by chance, or is itself a lossless JPEG.
            width, height = open_jpeg(io.BytesIO(content[start.start() : start.start() + 2**20])).size
            previews.append((width * height, start.start()))
    return open_jpeg(io.BytesIO(content[max(previews)[1] :])) if previews else None


def _full_size(preview: tuple[int, int], sensor: tuple[int, int]) -> tuple[int, int]:
    """The sensor's size, cut to the preview's shape if the camera was set to another."""
    scales = sorted(whole / part for whole, part in zip(sensor, preview, strict=True))
    if scales[0] < 1:
        return preview
    return sensor if scales[1] < 1.02 * scales[0] else (round(preview[0] * scales[0]), round(preview[1] * scales[0]))


def _adopt_exif(preview: Image.Image, content: bytes, orientation: int | None) -> None:
    """Most previews have no EXIF, or little. Fujifilm's and Panasonic's have all of it."""
    if not taken_at(preview) and (own := _own_exif(content)):
        preview.getexif = lambda: own  # type: ignore[method-assign]
    if tag(preview, Base.DNGVersion):
        preview.info["signals"] = SRGB  # A DNG's preview is rendered anew, whatever the camera was set to.
    if orientation:
        preview.getexif()[Base.Orientation] = orientation


def _own_exif(content: bytes) -> Image.Exif | None:
    exif = Image.Exif()
    with suppress(Exception):  # Damaged EXIF does not spoil the pixels.
        if content[4:8] == b"ftyp":
            # A CR3 keeps each directory as a TIFF of its own.
            movie = find_box(memoryview(content), b"moov")
            canon = next(body for name, body in boxes(movie) if name == b"uuid" and body[:16] == _CANON_METADATA)[16:]
            exif.load(bytes(find_box(canon, b"CMT1")))
            for name, directory in ((b"CMT2", IFD.Exif), (b"CMT4", IFD.GPSInfo)):
                part = Image.Exif()
                part.load(bytes(find_box(canon, name)))
                exif.get_ifd(directory).update(part)
        elif content[:2] in (b"II", b"MM"):
            # Olympus and Panasonic change only TIFF's magic number.
            exif.load((b"II*\0" if content[:2] == b"II" else b"MM\0*") + content[4:])
        return exif
    return None
