"""What a file holds beside the eight bits of colour that are compared."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from PIL.TiffImagePlugin import BITSPERSAMPLE

from ..errors import ImageError
from ..udfs.imaging.color_space import named_space
from ..udfs.imaging.opening import open_image, pillow_guarded
from ..udfs.imaging.raw_layout import is_camera_raw
from ..udfs.imaging.signals import SRGB, Signals

_LOSSLESS = ("PNG", "BMP", "PPM", "TIFF")
_SAME_OPACITY = 10
_MP_ENTRIES = 0xB002
# The mean step of JPEG's quantisation at quality 75.
_GOOD_STEP = 29


class Traits(NamedTuple):
    """`holds_more` stands for further pictures, or samples of over eight bits."""

    holds_more: bool = False
    # The mean level of alpha where it shows, in a picture that has any.
    opacity: float | None = None
    space: bytes | Signals = SRGB
    # Pillow's mode, in a format that compression has not touched.
    lossless_mode: str | None = None
    # From 0 to 1: how much of each pixel a palette or compression has left.
    fidelity: float = 1.0

    def is_as_opaque(self, other: "Traits") -> bool:
        if self.opacity is None or other.opacity is None:
            return self.opacity == other.opacity
        return abs(self.opacity - other.opacity) < _SAME_OPACITY


def traits_of(path: Path) -> Traits:
    with suppress(ImageError), pillow_guarded(), path.open("rb") as file:
        if not is_camera_raw(file):
            image = open_image(file)
            is_lossless = image.format in _LOSSLESS and "jpeg" not in str(image.info.get("compression"))
            return Traits(
                _is_deep(image) or (_may_have_more(image) and _has_more_pictures(path)),
                _opacity(image),
                named_space(image) if image.mode in ("RGB", "RGBA") else SRGB,
                image.mode if is_lossless else None,
                _fidelity(image),
            )
    return Traits(holds_more=True)


def _opacity(image: Image.Image) -> float | None:
    if not image.has_transparency_data:
        return None
    alpha = np.asarray(image.convert("RGBA").getchannel("A"))
    return None if alpha.min() == 255 else float(alpha[alpha >= alpha.max() // 2].mean())


def _fidelity(image: Image.Image) -> float:
    if tables := getattr(image, "quantization", None):
        return min(_GOOD_STEP / max(float(np.mean(tables[min(tables)])), 1), 1) ** 0.5
    return 0.5 if image.mode == "P" else 1.0


def _is_deep(image: Image.Image) -> bool:
    bits = getattr(image, "tag_v2", {}).get(BITSPERSAMPLE, (8,))
    return "deep" in image.info or image.mode[0] in "IF" or max(bits) > 8


def _may_have_more(image: Image.Image) -> bool:
    return image.format != "JPEG" or "mp" in image.info


def _has_more_pictures(path: Path) -> bool:
    """Our readers see only a first frame. A phone's JPEG has previews too, and grey maps of gain or depth."""
    with suppress(OSError), Image.open(path, formats=["JPEG", "PNG", "GIF", "WEBP", "TIFF", "AVIF", "HEIF"]) as image:
        for frame in range(1, getattr(image, "n_frames", 1)):
            image.seek(frame)
            entries = getattr(image, "mpinfo", {}).get(_MP_ENTRIES)
            if not entries or not (image.mode == "L" or "Thumbnail" in entries[frame]["Attribute"]["MPType"]):
                return True
    return False
