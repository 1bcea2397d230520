"""What samples mean where each band is an amount of light."""

import numpy as np
from PIL import Image

from .samples import Range, to_levels
from .signals import Signals


class BandForm:
    """Bands count from 1. `bands` are those that show by default."""

    is_premultiplied = False

    def __init__(self, kind: np.dtype, bits: int, bands: list[int], space: bytes | Signals | None = None) -> None:
        self.kind, self.bits, self.bands, self._space = kind, bits, bands, space

    @property
    def space(self) -> bytes | Signals | None:
        """That of what `colors` gives."""
        return self._space

    @property
    def is_light(self) -> bool:
        """Whether each band is an amount of light, and not an index, an ink or a colour difference."""
        return True

    @property
    def is_deep(self) -> bool:
        """Whether a range applies."""
        return self.is_light and self.bits > 8

    @property
    def full_range(self) -> Range:
        if self.kind.kind == "f":
            return 0.0, 1.0
        if self.kind.kind == "i":
            return -(2.0 ** (self.bits - 1)), 2.0 ** (self.bits - 1) - 1
        return 0.0, 2.0**self.bits - 1

    def straight(self, samples: np.ndarray, alpha: np.ndarray | None) -> np.ndarray:
        """The samples as they were before any multiplying by alpha."""
        if alpha is None or not self.is_premultiplied:
            return samples
        samples = samples * np.float64(self.full_range[1]) / np.where(alpha > 0, alpha, np.inf)[..., None]
        return samples if self.kind.kind == "f" else np.floor(samples)

    def colors(self, samples: np.ndarray, span: Range | None, alpha: np.ndarray | None = None) -> Image.Image:
        """(rows, columns, bands) in mode L, RGB or CMYK. `span` is for deep samples."""
        levels = self._levels(samples, span, alpha)
        mode = {1: "L", 3: "RGB", 4: "CMYK"}[levels.shape[2]]
        return Image.frombytes(mode, levels.shape[1::-1], np.ascontiguousarray(levels))

    def _levels(self, samples: np.ndarray, span: Range | None, alpha: np.ndarray | None) -> np.ndarray:
        return to_levels(self.straight(samples, alpha), *(span if span and self.is_deep else self.full_range))
