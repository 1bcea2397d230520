"""Label images, read as numbers and not as colours."""

from pathlib import Path

import numpy as np

from ..errors import ImageError
from .formats import MAX_PIXELS
from .metadata import upright
from .opening import check_pixels, opened, reading_errors


def read_mask(source: Path | np.ndarray) -> np.ndarray:
    """An upright integer array: a palette index, a grey level, or a colour as 0xRRGGBB. Clear pixels are -1."""
    try:
        if isinstance(source, np.ndarray):
            return _values(source)
        wide = _from_wide_tiff(source)
        return _from_file(source) if wide is None else wide
    except ImageError as error:
        raise ImageError(f"its mask {error}", lasting=False) from None


def _from_wide_tiff(path: Path) -> np.ndarray | None:
    """NumPy's default integers have 64 bits, which Pillow does not read. None for any other file."""
    if path.suffix.lower() not in (".tif", ".tiff"):
        return None
    import tifffile

    with reading_errors(), tifffile.TiffFile(path) as file:
        page = file.pages.first
        check_pixels(page.imagewidth, page.imagelength, MAX_PIXELS)
        return _values(page.asarray()) if page.bitspersample == 64 else None


def _from_file(source: Path) -> np.ndarray:
    with opened(source) as image:
        if image.format in ("JPEG", "MPO"):
            raise ImageError("is a JPEG, which blurs its values: save it as a PNG")
        image.load()
        values = _values(upright(image)[0](np.asarray(image)))
        if image.mode in ("L", "LA", "RGB", "RGBA") and _is_blurred(values):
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
