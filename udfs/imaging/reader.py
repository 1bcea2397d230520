"""The one image reader: a file or its bytes to a `Picture`."""

import math

import numpy as np
from PIL import Image

from ..errors import ImageError
from ..settings import Settings
from ..values import Box, Source
from .camera_raw import open_camera_raw
from .color_space import in_srgb, named_space
from .deep import shrunk_samples
from .heap import keep_freed_memory
from .metadata import camera, gps, taken_at, upright
from .modes import to_eight_bits
from .opening import binary_file, driver_at, open_image, pillow_guarded
from .picture import Picture, resized, valid_pixels, working_size
from .raster import open_raster
from .raw_layout import is_camera_raw
from .signals import SRGB, Signals, signalled_to_srgb
from .sources import Stack
from .tiff import read_tiff
from .tiff_page import first_page
from .tiling import is_raster, is_raster_page

keep_freed_memory()


def read(source: Source, side: int | None = None, settings: Settings | None = None) -> Picture:
    """The first frame, upright and in sRGB: at working size, or with a long side of about `side` at most."""

    def size_for(width: int, height: int) -> tuple[int, int]:
        scale = min(1.0, (side or 0) / max(width, height))
        return (max(1, round(width * scale)), max(1, round(height * scale))) if side else working_size(width, height)

    settings = settings or Settings()
    is_tiff = driver_at(source) == "GTiff" and not isinstance(source, Stack)
    if is_tiff or not is_raster(source, settings):
        with pillow_guarded(), binary_file(source) as file:
            if is_camera_raw(file):
                preview, full_size = open_camera_raw(file)
                return _shrink(preview, size_for(*full_size), full_size)
            if not is_tiff:
                image = open_image(file)
                return _shrink(image, size_for(*image.size))
        with first_page(source) as page:
            if not is_raster_page(page, source, settings):
                return read_tiff(page, source, size_for, settings)
    with open_raster(source, settings) as raster:
        return raster.overview(size_for(raster.width, raster.height))


def _shrink(image: Image.Image, size: tuple[int, int], full_size: tuple[int, int] | None = None) -> Picture:
    """Decode `image`, which may be a preview of `full_size`, to about `size`. Sizes are before it is turned upright."""
    stored_size = full_size or image.size  # Decoding may shrink the image.
    rgb, alpha = _srgb_pixels(image, size)
    turn, valid = upright(image), np.ones(rgb.shape[:2], bool) if alpha is None else valid_pixels(np.asarray(alpha))
    width, height = turn.size(*stored_size)
    rgb, valid = (np.array(turn.pixels(each), order="C") for each in (rgb, valid))
    return Picture(
        rgb, valid, width, height, taken_at(image), camera(image), gps(image), warning=image.info.get("doubt")
    )


def _srgb_pixels(image: Image.Image, size: tuple[int, int]) -> tuple[np.ndarray, Image.Image | np.ndarray | None]:
    # A JPEG decodes several times faster at 1/2, 1/4 or 1/8, and a HEIC's thumbnail faster yet than the whole.
    # That is worth a tenth of the size.
    drafted = image.draft(None, (math.ceil(0.9 * size[0]), math.ceil(0.9 * size[1])))
    space = named_space(image)
    is_plain = space == SRGB and not image.info.get("highlights")
    if isinstance(space, Signals) and not is_plain and "deep" in image.info and not drafted:
        # Eight bits are too few for linear light or HDR.
        samples, full_scale = image.info["deep"]()
        shades, opacity = shrunk_samples(samples, full_scale, size)
        return signalled_to_srgb(shades, space), opacity
    color, alpha = to_eight_bits(image)
    if color.width > size[0] or color.height > size[1]:
        color, alpha = resized(color, alpha, size, drafted[1] if drafted else None)
    return np.asarray(in_srgb(color, space)), alpha


def keep_box(picture: Picture, box: Box) -> Picture:
    """A part of the image, at the scale at which the whole is analysed."""
    rows, columns = picture.valid.shape
    xmin, ymin, xmax, ymax = box
    top, left = min(round(ymin * rows), rows - 1), min(round(xmin * columns), columns - 1)
    valid = np.zeros_like(picture.valid)
    valid[top : max(round(ymax * rows), top + 1), left : max(round(xmax * columns), left + 1)] = True
    valid &= picture.valid
    if not valid.any():
        raise ImageError(f"has only transparent pixels in the box {list(box)}")
    return Picture(picture.rgb, valid, picture.width, picture.height)
