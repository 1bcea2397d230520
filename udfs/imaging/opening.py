"""Opening a file with a decoder that we allow, and checking its size before any pixel is decoded."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import pillow_heif
from PIL import Image, UnidentifiedImageError

from ..errors import ArgumentError, ImageError
from ..values import Source
from .formats import FORMATS, MAX_PIXELS, unknown_content
from .signals import find_signals

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
_decoding = threading.RLock()


def binary_file(source: Source) -> BinaryIO:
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
def pillow_guarded() -> Iterator[None]:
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
    with pillow_guarded(), binary_file(source) as file:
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
