"""What a file holds beside the eight bits of colour that are compared."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from PIL import Image

from ..errors import ImageError
from ..udfs.imaging.color_space import named_space
from ..udfs.imaging.opening import binary_file, open_image, pillow_guarded
from ..udfs.imaging.picture import valid_pixels
from ..udfs.imaging.raw_layout import is_camera_raw
from ..udfs.imaging.signals import SRGB, Signals
from ..udfs.values import Source
from .extras import holds_more

_LOSSLESS = ("PNG", "BMP", "PPM", "TIFF")
_SAME_OPACITY = 10
# Alpha between clear and opaque may take this share of a picture, as soft rims do.
_SOFT_RIMS = 0.05
# The mean step of JPEG's quantisation at quality 75.
_GOOD_STEP = 29


class Traits(NamedTuple):
    """`holds_more` stands for anything that is not compared: a video, layers, deep samples or graded alpha."""

    holds_more: bool = False
    # The mean level of alpha where it shows, in a picture that has any.
    opacity: float | None = None
    space: bytes | Signals = SRGB
    # Pillow's mode, in a format that compression has not touched.
    lossless_mode: str | None = None
    # From 0 to 1: how much of each pixel a palette or compression has left.
    fidelity: float = 1.0
    # A JPEG's table of quantisation for luma.
    steps: np.ndarray | None = None

    def is_as_opaque(self, other: "Traits") -> bool:
        if self.opacity is None or other.opacity is None:
            return self.opacity == other.opacity
        return abs(self.opacity - other.opacity) < _SAME_OPACITY

    @property
    def coarseness(self) -> float:
        """A JPEG's mean step. Other formats do not say, and have 0."""
        return 0.0 if self.steps is None else float(self.steps.sum()) / self.steps.size


def traits_of(source: Source) -> Traits:
    with suppress(ImageError), pillow_guarded(), binary_file(source) as file:
        if not is_camera_raw(file):
            image = open_image(file)
            is_lossless = image.format in _LOSSLESS and "jpeg" not in str(image.info.get("compression"))
            has_extras, steps = holds_more(image, source, file.tell()), _steps(image)
            opacity, is_graded = _opacity(image)
            return Traits(
                has_extras or is_graded,
                opacity,
                named_space(image) if image.mode in ("RGB", "RGBA") else SRGB,
                image.mode if is_lossless else None,
                _fidelity(image, steps),
                steps,
            )
    return Traits(holds_more=True)


def _opacity(image: Image.Image) -> tuple[float | None, bool]:
    """Also whether it is graded. Pixels are compared only as shown or clear."""
    if not image.has_transparency_data:
        return None, False
    alpha = np.asarray(image.convert("RGBA").getchannel("A"))
    if alpha.min() == 255:
        return None, False
    is_between = (alpha > _SAME_OPACITY) & (alpha < int(alpha.max()) - _SAME_OPACITY)
    return float(alpha[valid_pixels(alpha)].mean()), bool(is_between.mean() > _SOFT_RIMS)


def _steps(image: Image.Image) -> np.ndarray | None:
    tables = getattr(image, "quantization", None)
    return np.array(tables[min(tables)], np.float32).reshape(8, 8).clip(1) if tables else None


def _fidelity(image: Image.Image, steps: np.ndarray | None) -> float:
    if steps is not None:
        return min(_GOOD_STEP * steps.size / float(steps.sum()), 1) ** 0.5
    return 0.5 if image.mode == "P" else 1.0
