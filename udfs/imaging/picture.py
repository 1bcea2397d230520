"""An image at working size."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

# Images are analysed with this long side. A panorama keeps more, up to WORKING_PIXELS.
WORKING_SIDE = 256
WORKING_PIXELS = 32_768


@dataclass(frozen=True)
class Picture:
    """Upright 8-bit sRGB, (rows, columns, 3), and which pixels count. The size is the original's."""

    rgb: np.ndarray
    valid: np.ndarray
    width: int
    height: int
    taken_at: datetime | None = None
    camera: str | None = None


def working_size(width: int, height: int) -> tuple[int, int]:
    scale = min(1.0, max(WORKING_SIDE / max(width, height), (WORKING_PIXELS / (width * height)) ** 0.5))
    return max(1, round(width * scale)), max(1, round(height * scale))
