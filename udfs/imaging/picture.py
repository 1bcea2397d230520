"""An image at working size."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
from PIL import Image

from ..errors import ImageError
from ..settings import Settings
from ..values import Samples, Scale, Window
from .formats import NO_VALID_PIXEL

# Images are analysed with this long side. A panorama keeps more, up to WORKING_PIXELS.
WORKING_SIDE = 256
WORKING_PIXELS = 32_768


@dataclass(frozen=True)
class Picture:
    """Upright 8-bit sRGB, (rows, columns, 3), and which pixels count. The size is the original's."""

    rgb: np.ndarray
    valid: np.ndarray
    width: int
    height: int
    taken_at: datetime | None = None
    camera: str | None = None
    # Longitude and latitude, in degrees.
    gps: tuple[float, float] | None = None
    # For a TIFF's deep samples.
    scale: Scale | None = None
    # What had to be guessed in reading it.
    warning: str | None = None
    # Of a raster: all its bands, often at a finer scale, and the `levels` of its survey.
    samples: Samples | None = None
    levels: np.ndarray | None = None


def opaque(alpha: np.ndarray, full: int = 255) -> np.ndarray:
    """A pixel counts if it has over half of the `full` opacity."""
    return alpha > full // 2


def valid_pixels(alpha: np.ndarray) -> np.ndarray:
    """Of a whole picture. Its most opaque pixel is the measure, so an evenly faded picture keeps its pixels."""
    if not alpha.any():
        raise ImageError(NO_VALID_PIXEL)
    return opaque(alpha, alpha.max())


def working_scale(width: int, height: int, raster: Settings | None = None) -> float:
    """Of a photo, or of a raster. Its tiles all shrink by the same factor, whatever their size, so that textures compare."""
    if raster:
        return 1 if raster.cuts_by_bands else min(1, WORKING_SIDE / min(raster.tile_size, max(width, height)))
    return min(1.0, max(WORKING_SIDE / max(width, height), (WORKING_PIXELS / (width * height)) ** 0.5))


def working_size(width: int, height: int) -> tuple[int, int]:
    return Window(0, 0, width, height).scaled_size(working_scale(width, height))


def resized(
    color: Image.Image,
    alpha: Image.Image | None,
    size: tuple[int, int],
    box: tuple[float, float, float, float] | None = None,
) -> tuple[Image.Image, Image.Image | None]:
    """An image and its alpha channel at `size`. This uses `color` up."""
    if color.size == size:
        return color, alpha
    if alpha is None:
        return color.resize(size, Image.Resampling.HAMMING, box, reducing_gap=3), None
    # Pillow premultiplies, so the colour hidden under clear pixels does not bleed into the rest.
    color.putalpha(alpha)
    small = color.resize(size, Image.Resampling.HAMMING, box)
    return small.convert(small.mode[:-1]), small.getchannel("A")
