"""The one image reader: a file or its bytes to a `Picture`."""

import io
import math
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pillow_heif
from PIL import Image, UnidentifiedImageError

from ..errors import ArgumentError, ImageError
from ..values import Box, Source
from .formats import FORMATS, MAX_PIXELS, unknown_content
from .metadata import camera, taken_at, upright
from .modes import to_eight_bits, to_srgb
from .picture import Picture, working_size

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
_decoding = threading.RLock()


@contextmanager
def opened(source: Source) -> Iterator[Image.Image]:
    """The image, its size checked and its pixels not yet decoded. Any failure is an ImageError."""
    # Pillow's own limit, a global, is below a 200-megapixel photo. Ours stands in for it meanwhile.
    with _decoding, warnings.catch_warnings(action="ignore"):
        theirs, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
                image = _identify(file)
                if image.width * image.height > MAX_PIXELS:
                    raise ImageError(f"{image.width:,} × {image.height:,} pixels is over the limit of {MAX_PIXELS:,}")
                yield image
        except (ImageError, ArgumentError, MemoryError):
            raise
        except Exception as error:  # Decoders raise nearly every type on a damaged file.
            if isinstance(error, OSError) and error.strerror:
                raise ImageError(error.strerror, lasting=False) from error
            raise ImageError(f"cannot be decoded: {error}") from error
        finally:
            Image.MAX_IMAGE_PIXELS = theirs


def _identify(file: BinaryIO) -> Image.Image:
    try:
        return Image.open(file, formats=FORMATS)
    except UnidentifiedImageError:
        file.seek(0)
        raise ImageError(unknown_content(file.read(512))) from None


def read(source: Source) -> Picture:
    """The first frame at working size, upright and in sRGB."""
    with opened(source) as image:
        return shrink(image, working_size(*image.size))


def read_unchanged(path: str, size: int, modified_ns: int | None, side: int) -> Picture:
    """For drawing: the file at about this long side, if it is still the one that was analysed."""
    status = Path(path).stat()
    if (status.st_size, status.st_mtime_ns) != (size, modified_ns):
        raise ImageError("has changed")
    with opened(path) as image:
        scale = min(1.0, side / max(image.size))
        return shrink(image, (max(1, round(image.width * scale)), max(1, round(image.height * scale))))


def shrink(image: Image.Image, size: tuple[int, int]) -> Picture:
    """Decode `image` to about `size`, which is given before the image is turned upright."""
    width, height = image.size
    # A JPEG decodes several times faster at 1/2, 1/4 or 1/8, which is worth a tenth of the size.
    drafted = image.draft(None, (math.ceil(0.9 * size[0]), math.ceil(0.9 * size[1])))
    profile = image.info.get("icc_profile")
    color, alpha = to_eight_bits(image)
    if image.size == (height, width) != (width, height):
        size, (width, height) = size[::-1], image.size  # Pillow turned it while decoding.
    if color.width > size[0] or color.height > size[1]:
        color, alpha = _resize(color, alpha, size, drafted[1] if drafted else None)
    color = to_srgb(color, profile)

    turn, swaps_sides = upright(image)
    rgb = turn(np.asarray(color))
    valid = np.ones(rgb.shape[:2], bool) if alpha is None else _opaque(turn(np.asarray(alpha)))
    if swaps_sides:
        width, height = height, width
    return Picture(np.array(rgb, order="C"), valid, width, height, taken_at(image), camera(image))


def _resize(
    color: Image.Image,
    alpha: Image.Image | None,
    size: tuple[int, int],
    box: tuple[float, float, float, float] | None,
) -> tuple[Image.Image, Image.Image | None]:
    def resized(image: Image.Image) -> Image.Image:
        return image.resize(size, Image.Resampling.HAMMING, box, reducing_gap=3)

    if alpha is None:
        return resized(color), None
    # Premultiplied, so that the colour hidden under clear pixels does not bleed into the rest.
    color.putalpha(alpha)
    small = resized(color)
    return small.convert(small.mode[:-1]), small.getchannel("A")


def _opaque(alpha: np.ndarray) -> np.ndarray:
    """Half as opaque as the most opaque pixel counts, so an evenly faded picture keeps its pixels."""
    if not alpha.any():
        raise ImageError("has no valid pixel: all are transparent or nodata")
    return np.ascontiguousarray(alpha > alpha.max() // 2)


def read_box(source: Source, box: Box) -> Picture:
    """A part of the image, at the scale at which the whole is analysed."""
    picture = read(source)
    rows, columns = picture.valid.shape
    xmin, ymin, xmax, ymax = box
    top, left = min(round(ymin * rows), rows - 1), min(round(xmin * columns), columns - 1)
    valid = np.zeros_like(picture.valid)
    valid[top : max(round(ymax * rows), top + 1), left : max(round(xmax * columns), left + 1)] = True
    valid &= picture.valid
    if not valid.any():
        raise ImageError(f"has only transparent pixels in the box {list(box)}")
    return Picture(picture.rgb, valid, picture.width, picture.height)
