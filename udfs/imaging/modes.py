"""Pillow's pixel modes and colour profiles, brought to 8-bit sRGB."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms
from PIL.PngImagePlugin import PngImageFile

from .deep import to_bytes

_SRGB = ImageCms.createProfile("sRGB")


def to_eight_bits(image: Image.Image) -> tuple[Image.Image, Image.Image | None]:
    """Decode to mode L, RGB or CMYK, with the alpha channel apart if there is one."""
    key = _transparent_key(image)
    image.load()
    if image.mode.startswith(("I", "F")):
        return _from_deep_grey(image, key)
    if key is not None:
        image.info["transparency"] = key
    grey = image.mode in ("1", "L", "LA", "La")
    if image.has_transparency_data:
        image = _converted(image, "LA" if grey else "RGBA")
        return image.convert(image.mode[:-1]), image.getchannel("A")
    return _converted(image, "L" if grey else "CMYK" if image.mode == "CMYK" else "RGB"), None


def _converted(image: Image.Image, mode: str) -> Image.Image:
    return image if image.mode == mode else image.convert(mode)


def _transparent_key(image: Image.Image) -> int | tuple[int, ...] | None:
    """A PNG's transparent colour, on the scale of the decoded pixels and not of the file."""
    key = image.info.get("transparency")
    stored = image.tile[0].args if isinstance(image, PngImageFile) and image.tile else None
    stored = stored[0] if isinstance(stored, tuple) else stored  # An interlaced file's has a flag beside it.
    if isinstance(key, tuple) and stored == "RGB;16B":
        return tuple(channel >> 8 for channel in key)
    if isinstance(key, int) and stored in ("L;2", "L;4"):
        top = 3 if stored == "L;2" else 15
        return key * 255 // top if key <= top else key
    return key if isinstance(key, int | tuple) else None


def _from_deep_grey(image: Image.Image, key: object) -> tuple[Image.Image, Image.Image | None]:
    values = np.asarray(image)
    valid = np.isfinite(values) if key is None else values != key
    grey = to_bytes(values, 1 if image.mode == "F" else 65535)
    return Image.fromarray(grey), None if valid.all() else Image.fromarray(valid).convert("L")


def to_srgb(image: Image.Image, profile: object) -> Image.Image:
    transform = _transform(profile, image.mode) if profile and isinstance(profile, bytes) else None
    return transform.apply(image) if transform else _converted(image, "RGB")


def is_usable(profile: bytes) -> bool:
    mode = {b"GRAY": "L", b"CMYK": "CMYK"}.get(profile[16:20], "RGB")
    return _transform(profile, mode) is not None


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        return ImageCms.buildTransform(ImageCms.ImageCmsProfile(io.BytesIO(profile)), _SRGB, mode, "RGB")
    except (OSError, ImageCms.PyCMSError):
        # A damaged profile, or one for another mode. Viewers ignore it too.
        return None
