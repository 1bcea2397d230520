"""Label images, read as numbers and not as colours."""

from pathlib import Path

import numpy as np
from PIL import ExifTags
from tifffile import PHOTOMETRIC

from ..errors import ImageError
from ..values import Source
from .direction import UPRIGHT, Turn
from .formats import MAX_PIXELS
from .metadata import tag, upright
from .opening import binary_file, check_pixels, opened, pillow_guarded
from .raw_layout import is_camera_raw
from .tiff_exif import exif_carrier
from .tiff_form import Form
from .tiff_page import JPEGS, first_page, is_tiff, needs_libtiff, strips

_LOSSY = "is a JPEG, which blurs its values: save it as a PNG"


def read_mask(source: Path | np.ndarray, may_be_ragged: bool = False) -> np.ndarray:
    """An upright integer array: a palette index, a grey level, or a colour as 0xRRGGBB. Clear pixels are -1.

    Many thin values are taken for soft edges, unless `may_be_ragged`.
    """
    try:
        if isinstance(source, np.ndarray):
            return _values(source)
        return _from_tiff(source) if is_tiff(source) else _from_file(source, may_be_ragged)
    except ImageError as error:
        raise ImageError(f"its mask {error}", lasting=False) from None


def exif_orientation(source: Source) -> int:
    """How EXIF turns an image, or a mask. A camera RAW file is only ever seen upright."""
    with pillow_guarded(), binary_file(source) as file:
        if is_camera_raw(file):
            return UPRIGHT
    if is_tiff(source):
        with first_page(source) as page:
            found = page.tags.valueof("Orientation")
    else:
        with opened(source) as image:
            found = tag(image, ExifTags.Base.Orientation)
    return int(found) if any(Turn.to_upright(found)) else UPRIGHT


def _from_tiff(path: Path) -> np.ndarray:
    with first_page(path) as page:
        check_pixels(page.imagewidth, page.imagelength, MAX_PIXELS)
        if page.compression in JPEGS:
            raise ImageError(_LOSSY)
        if needs_libtiff(page):
            return _from_file(path)
        form, pixels = Form(page), np.concatenate(list(strips(page)))
        if form.photometric == PHOTOMETRIC.MINISWHITE and form.bits <= 8:  # As a viewer shows it.
            pixels[..., 0] ^= 2**form.bits - 1
        pixels = pixels[..., [band - 1 for band in (*form.bands, form.alpha) if band]]
        if pixels.dtype.kind == "f":
            pixels = np.where(np.abs(pixels) < 2.0**63, pixels, -1)  # NaN and the type's extremes stand for no data.
        values = _values(upright(exif_carrier(page)).pixels(pixels[..., 0] if pixels.shape[2] == 1 else pixels))
        return _sharp(values) if form.bits == 8 and form.is_light else values


def _from_file(source: Path, may_be_ragged: bool = False) -> np.ndarray:
    with opened(source) as image:
        if image.format in ("JPEG", "MPO"):
            raise ImageError(_LOSSY)
        image.load()
        values = _values(upright(image).pixels(np.asarray(image)))
        return _sharp(values) if image.mode in ("L", "LA", "RGB", "RGBA") and not may_be_ragged else values


def _sharp(values: np.ndarray) -> np.ndarray:
    if _is_blurred(values):
        raise ImageError("has soft edges, whose every shade would be a region: threshold it, or save it indexed")
    return values


def _is_blurred(values: np.ndarray) -> bool:
    """Whether most values lie only along borders, as after anti-aliasing or a smooth resize."""
    own = values[:-1, :-1]
    inner = (own == values[1:, :-1]) & (own == values[:-1, 1:])
    solid = np.unique(own[inner & np.diff(inner, axis=1, prepend=False)])
    return len(np.setdiff1d(own[~inner], solid)) >= max(8, len(solid))


def _values(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype.kind == "f" and np.isfinite(pixels).all() and (pixels == np.rint(pixels)).all():
        pixels = pixels.astype(np.int64)
    if pixels.dtype.kind not in "biu":
        raise ImageError(f"must hold whole numbers, not {pixels.dtype}")
    if pixels.ndim == 2:
        return pixels.astype(np.uint8) if pixels.dtype == bool else pixels
    if pixels.ndim != 3 or not 1 <= pixels.shape[2] <= 4:
        raise ImageError(f"must have the shape (height, width) or (height, width, 3), not {pixels.shape}")
    channels = pixels.shape[2]
    values: np.ndarray = pixels[..., 0].astype(np.int32 if pixels.itemsize == 1 else np.int64)
    if channels >= 3:
        values = values << 16 | pixels[..., 1].astype(values.dtype) << 8 | pixels[..., 2].astype(values.dtype)
    if channels % 2 == 0:
        values[pixels[..., -1] == 0] = -1
    return values
