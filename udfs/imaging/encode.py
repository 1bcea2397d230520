"""Label maps and thumbnails, as the library stores them."""

import io
import zlib
from typing import Any

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngImageFile

from .picture import Picture, opaque

THUMBNAIL_SIDE = 192
# Pictures are read at about this size for a model, which is twice what the models see.
STAND_IN_SIDE = 448


def encode_labels(labels: np.ndarray) -> bytes:
    """A grey PNG of label + 1, with 16 bits where 8 are too few."""
    buffer = io.BytesIO()
    depth = np.uint8 if labels.max() < 255 else np.uint16
    options: dict[str, Any] = {"compress_level": 3} if depth == np.uint8 else {"compress_type": zlib.Z_RLE}
    Image.fromarray((labels + 1).astype(depth)).save(buffer, "PNG", **options)
    return buffer.getvalue()


def decode_labels(png: bytes, size: tuple[int, int] | None = None) -> np.ndarray:
    """The labels, at their stored size or stretched to (width, height)."""
    labels = np.asarray(PngImageFile(io.BytesIO(png))).astype(np.int32) - 1
    return labels if size is None else stretch(labels, size)


def stretch(labels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resample to (width, height) by the nearest pixel."""
    columns, rows = (
        ((np.arange(new) + 0.5) * (old / new)).astype(np.intp)
        for new, old in zip(size, labels.shape[::-1], strict=True)
    )
    return labels.take(rows, axis=0).take(columns, axis=1)


def encode_thumbnail(picture: Picture, side: int = THUMBNAIL_SIDE, lossless: bool = False) -> bytes:
    """A small WebP, clear where the picture is."""
    image = Image.fromarray(picture.rgb)
    if not picture.valid.all():
        image.putalpha(Image.fromarray(picture.valid))
    # Edits are told by a thumbnail's bytes, so its size must round as Pillow's does. But that may leave a thin one no pixels.
    if min(image.size) * side <= max(image.size):
        image = image.resize(
            (side, 1) if image.width > image.height else (1, side), Image.Resampling.HAMMING, reducing_gap=2
        )
    image.thumbnail((side, side), Image.Resampling.HAMMING)
    buffer = io.BytesIO()
    image.save(buffer, "WEBP", lossless=lossless, quality=0 if lossless else 60, method=0)
    return buffer.getvalue()


def encode_stand_in(picture: Picture) -> bytes:
    """A blob's thumbnail. There is no file to go back to, and even slight compression changes what a model sees."""
    return encode_thumbnail(picture, STAND_IN_SIDE, lossless=True)


def thumbnail_pixels(webp: bytes) -> np.ndarray:
    """RGB, or RGBA if any is clear. A damaged one raises OSError."""
    from imagecodecs import WebpError, webp_decode  # Three times as fast as Pillow's, on so small a picture.

    try:
        return webp_decode(webp)
    except (WebpError, ValueError) as error:
        raise OSError("the thumbnail is damaged") from error


def decode_thumbnail(webp: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Its colours, and which pixels count."""
    pixels = thumbnail_pixels(webp)
    return pixels[..., :3], opaque(pixels[..., 3]) if pixels.shape[2] == 4 else np.ones(pixels.shape[:2], bool)
