"""Label images, read as numbers and not as colours."""

import numpy as np

from ..errors import ImageError
from ..values import Source
from .metadata import upright
from .opening import opened


def read_mask(source: Source | np.ndarray) -> np.ndarray:
    """An upright integer array: a palette index, a grey level, or a colour as 0xRRGGBB. Clear pixels are -1."""
    try:
        return _values(source if isinstance(source, np.ndarray) else _pixels(source))
    except ImageError as error:
        raise ImageError(f"its mask {error}", lasting=False) from None


def _pixels(source: Source) -> np.ndarray:
    with opened(source) as image:
        if image.format in ("JPEG", "MPO"):
            raise ImageError("is a JPEG, which blurs its values: save it as a PNG")
        image.load()
        return upright(image)[0](np.asarray(image))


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
