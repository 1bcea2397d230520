"""Pillow's pixel modes and colour profiles, brought to 8-bit sRGB."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms
from PIL.PngImagePlugin import PngImageFile
from PIL.TiffImagePlugin import PHOTOMETRIC_INTERPRETATION, TiffImageFile

_SRGB = ImageCms.createProfile("sRGB")


def to_eight_bits(image: Image.Image) -> tuple[Image.Image, Image.Image | None]:
    """Decode to mode L, RGB or CMYK, with the alpha channel apart if there is one."""
    key = _transparent_key(image)
    image.load()
    if image.mode.startswith(("I", "F")):
        return _from_deep_grey(image, key)
    if image.mode == "LAB":
        lab = ImageCms.buildTransform(ImageCms.createProfile("LAB"), _SRGB, "LAB", "RGB")
        return lab.apply(image), None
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
    if isinstance(key, tuple) and stored == "RGB;16B":
        return tuple(channel >> 8 for channel in key)
    if isinstance(key, int) and stored in ("L;2", "L;4"):
        top = 3 if stored == "L;2" else 15
        return key * 255 // top if key <= top else key
    return key if isinstance(key, int | tuple) else None


def _from_deep_grey(image: Image.Image, key: object) -> tuple[Image.Image, Image.Image | None]:
    values = np.asarray(image)
    valid = np.isfinite(values) if key is None else values != key
    low = float(values.min(initial=0, where=valid))
    high = float(values.max(initial=0, where=valid))
    if image.mode == "F" and low >= 0 and high <= 1:
        high = 1
    elif image.mode != "F" and low >= 0 and high <= 65535:
        # Scanners and microscopes put 12 bits in a TIFF's 16. Widened 8-bit data repeats its byte.
        twelve_bits = image.format == "TIFF" and high < 4096 and (values % 257).any()
        high = 4095 if twelve_bits else 65535
    grey = np.empty(values.shape, np.uint8)
    for top in range(0, len(values), 256):  # In strips, to hold few floats at once.
        strip = np.where(valid[top : top + 256], values[top : top + 256], np.float64(low))
        grey[top : top + 256] = (strip - low) * (255 / (high - low)) + 0.5
    if isinstance(image, TiffImageFile) and image.tag_v2.get(PHOTOMETRIC_INTERPRETATION) == 0:
        grey = 255 - grey  # White is zero, which Pillow undoes only for 8 bits and fewer.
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
