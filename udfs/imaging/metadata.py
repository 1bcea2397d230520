"""What EXIF says: which way is up, when, and with what camera."""

from collections.abc import Callable
from datetime import datetime

import numpy as np
from PIL import ExifTags, Image

_TURNS: dict[object, Callable[[np.ndarray], np.ndarray]] = {
    2: lambda pixels: pixels[:, ::-1],
    3: lambda pixels: pixels[::-1, ::-1],
    4: lambda pixels: pixels[::-1],
    5: lambda pixels: pixels.swapaxes(0, 1),
    6: lambda pixels: pixels.swapaxes(0, 1)[:, ::-1],
    7: lambda pixels: pixels.swapaxes(0, 1)[::-1, ::-1],
    8: lambda pixels: pixels.swapaxes(0, 1)[::-1],
}


def _tag(image: Image.Image, tag: int, directory: int | None = None) -> object:
    try:
        exif = image.getexif()
        return (exif if directory is None else exif.get_ifd(directory)).get(tag)
    except Exception:  # Damaged EXIF is common, and does not spoil the pixels.
        return None


def _text(value: object) -> str:
    return value.partition("\0")[0].strip() if isinstance(value, str) else ""


def upright(image: Image.Image) -> tuple[Callable[[np.ndarray], np.ndarray], bool]:
    """How to turn a decoded image's pixels upright, and whether that swaps its sides."""
    orientation = _tag(image, ExifTags.Base.Orientation)
    return _TURNS.get(orientation, lambda pixels: pixels), orientation in (5, 6, 7, 8)


def taken_at(image: Image.Image) -> datetime | None:
    """The capture time on the camera's own clock."""
    for tag in (ExifTags.Base.DateTimeOriginal, ExifTags.Base.DateTimeDigitized):
        text = _text(_tag(image, tag, ExifTags.IFD.Exif) or _tag(image, tag))
        try:
            return datetime.fromisoformat(text[:10].replace(":", "-").replace("/", "-") + text[10:19])
        except ValueError:
            continue
    return None


def camera(image: Image.Image) -> str | None:
    """Make and model, without the make twice: "NIKON D90", "Apple iPhone 15"."""
    make, model = _text(_tag(image, ExifTags.Base.Make)), _text(_tag(image, ExifTags.Base.Model))
    if make and model.lower().startswith(make.split()[0].lower()):
        return model
    return f"{make} {model}".strip() or None
