"""Opening a file with a decoder that we allow, and checking its size before any pixel is decoded."""

import io
import mmap
import os
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from PIL import Image, ImageFile, UnidentifiedImageError

from ..errors import ArgumentError, ImageError
from ..files.virtual import VirtualFile
from ..values import Source
from .bmp import open_bmp
from .drivers import driver_of
from .formats import MAX_PIXELS, check_pixels, format_of, unknown_content
from .gif import open_gif
from .heif import open_heif
from .jpeg import open_jpeg
from .jpeg_2000 import open_jpeg_2000
from .jpeg_xl import open_jpeg_xl
from .png import open_png
from .pnm import open_pnm
from .side_files import siblings_of
from .webp import open_webp

# Beside Pillow's own entries in `info`, an opener may leave "signals", a colour space named by numbers, and "deep", a
# function that decodes the samples at their full depth and gives them with their full scale. "highlights" is true
# if those reach well past that scale, and "doubt" says what had to be guessed. "bit_depth" is the file's own, where
# "deep" is no sign of it, and "has_more" a function that tells whether the file has further frames or channels.
_OPENERS: dict[str | None, Callable[[BinaryIO], Image.Image]] = {
    "JPEG": open_jpeg,
    "PNG": open_png,
    "TIFF": lambda file: Image.open(file, formats=["TIFF"]),
    "WEBP": open_webp,
    "HEIF": open_heif,
    "JXL": open_jpeg_xl,
    "JPEG2000": open_jpeg_2000,
    "GIF": open_gif,
    "BMP": open_bmp,
    "PPM": open_pnm,
}


def binary_file(source: Source) -> BinaryIO:
    if isinstance(source, bytes):
        return io.BytesIO(source)
    if isinstance(source, VirtualFile):
        return source.open()
    path = Path(source)
    if not path.is_file() and path.exists():  # A pipe would never end.
        raise ImageError("is not a file")
    return path.open("rb")


def head_of(source: Source) -> bytes:
    with reading_errors(), binary_file(source) as file:
        return file.read(32)


def format_at(source: Source) -> str | None:
    return format_of(head_of(source))


def driver_at(source: Source) -> str | None:
    with reading_errors():
        if isinstance(source, bytes):
            return driver_of(head_of(source))
        return driver_of(head_of(source), os.fspath(source), siblings_of(source))


@contextmanager
def mapped(source: Source) -> Iterator[memoryview]:
    """The whole file. Of a local one, only what is looked at is read. The map closes with its last view."""
    with reading_errors(), binary_file(source) as file:
        if isinstance(source, bytes | VirtualFile):
            yield memoryview(source if isinstance(source, bytes) else source.read())
        else:
            yield memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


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
def _our_pillow() -> Iterator[None]:
    # Pillow's own limit, a global, is below a 200-megapixel photo. Ours stands in for it meanwhile.
    # The host program may also have told Pillow to fill in what a truncated file lacks.
    theirs = Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES
    Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = None, False
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = theirs


class _Readers:
    """The settings are global, so the first thread to read makes them and the last one undoes them."""

    def __init__(self) -> None:
        self._lock, self._count, self._settings = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._count:
                self._settings.enter_context(_our_pillow())
            self._count += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._count -= 1
            if not self._count:
                self._settings.close()


_readers = _Readers()


@contextmanager
def pillow_guarded() -> Iterator[None]:
    with _readers, reading_errors():
        yield


@contextmanager
def opened(source: Source) -> Iterator[Image.Image]:
    """The image, with its pixels not yet decoded. Any failure is an ImageError."""
    with pillow_guarded(), binary_file(source) as file:
        yield open_image(file)


def open_image(file: BinaryIO) -> Image.Image:
    """As `opened`, for a caller that is inside `pillow_guarded`."""
    file.seek(0)
    head = file.read(4096)
    opener = _OPENERS.get(format_of(head))
    if opener is None:
        raise ImageError(unknown_content(head))
    file.seek(0)
    try:
        image = opener(file)
    except (UnidentifiedImageError, SyntaxError):  # Pillow's plugins raise the second for a bad header.
        raise ImageError(unknown_content(head)) from None
    check_pixels(*image.size, MAX_PIXELS)
    return image
