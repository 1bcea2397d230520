"""Opening a file with a decoder that we allow, and checking its size before any pixel is decoded."""

import io
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import pillow_heif
from PIL import Image, TiffImagePlugin, UnidentifiedImageError

from ..errors import ArgumentError, ImageError
from ..values import Source
from .formats import FORMATS, MAX_PIXELS, unknown_content
from .side_files import side_hash
from .signals import find_signals

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
_decoding = threading.RLock()

# GeoTIFF's pixel scale, tie points, transformation and keys, and GDAL's nodata.
_RASTER_TAGS = {33550, 33922, 34264, 34735, 42113}


def _file(source: Source) -> BinaryIO:
    if isinstance(source, bytes):
        return io.BytesIO(source)
    if Path(source).exists() and not Path(source).is_file():  # A pipe would never end.
        raise ImageError("is not a file")
    return Path(source).open("rb")


@contextmanager
def reading_errors() -> Iterator[None]:
    """Turn whatever a decoder raises on a damaged file, which is nearly any type, into an ImageError."""
    try:
        yield
    except (ImageError, ArgumentError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise ImageError(error.strerror, lasting=False) from error
        raise ImageError(f"cannot be decoded: {error.__cause__ or error}") from error


@contextmanager
def _pillow() -> Iterator[None]:
    # Pillow's own limit, a global, is below a 200-megapixel photo. Ours stands in for it meanwhile.
    with _decoding, warnings.catch_warnings(action="ignore"), reading_errors():
        theirs, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = theirs


@contextmanager
def opened(source: Source) -> Iterator[Image.Image]:
    """The image, with its pixels not yet decoded. Any failure is an ImageError."""
    with _pillow(), _file(source) as file:
        head = file.read(4096)
        try:
            image = Image.open(file, formats=FORMATS)
        except UnidentifiedImageError:
            raise ImageError(unknown_content(head)) from None
        check_pixels(*image.size, MAX_PIXELS)
        if image.format in ("AVIF", "HEIF"):
            image.info["signals"] = find_signals(head)
        yield image


def check_pixels(width: int, height: int, most: int) -> None:
    if width * height > most:
        raise ImageError(f"is {width:,} × {height:,} pixels, over the limit of {most:,}")


def is_raster(source: Source, any_tiff: bool = False) -> bool:
    """Whether this is a TIFF for rasterio: one that is georeferenced, or has samples that Pillow cannot read."""
    with _pillow(), _file(source) as file:
        head = file.read(16)
        if head[:4] not in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"):
            return False
        tags = set()
        with suppress(Exception):  # The reader says what is wrong with a damaged file.
            directory = TiffImagePlugin.ImageFileDirectory_v2(head if b"+" in head[2:4] else head[:8])
            file.seek(directory.next)
            directory.load(file)
            tags = set(directory)
        if any_tiff or tags & _RASTER_TAGS or (not isinstance(source, bytes) and side_hash(os.fspath(source))):
            return True
        try:
            file.seek(0)
            layout = TiffImagePlugin.TiffImageFile(file).tag_v2
        except SyntaxError:
            return TiffImagePlugin.IMAGEWIDTH in tags
        # Pillow scrambles deep samples that are stored plane by plane, unless libtiff decompresses them.
        planar, bits = layout.get(TiffImagePlugin.PLANAR_CONFIGURATION), layout.get(TiffImagePlugin.BITSPERSAMPLE, [1])
        return planar == 2 and len(bits) > 1 and max(bits) > 8 and layout.get(TiffImagePlugin.COMPRESSION, 1) == 1
