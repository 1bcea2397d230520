"""Telling a raster's alpha from its infrared, which GDAL tags as alpha in any file of four 8-bit bands."""

import re

import numpy as np

_OPAQUE = (1, 255, 4095, 32767, 65535)


def is_true_alpha(band: np.ndarray, description: str | None) -> bool:
    """Alpha is opaque nearly wherever it is not clear, or fades smoothly. Infrared varies as the ground does."""
    if named := re.search(r"(alpha|mask)|nir|infra", description or "", re.IGNORECASE):
        return bool(named[1])
    shown = band[band > 0]
    if not shown.size or shown.max() not in _OPAQUE:
        return False
    if np.mean(shown == shown.max()) > 0.5:
        return True
    levels = band * (255 / float(shown.max()))
    fading = ((levels > 0) & (levels < 255))[:, 1:-1]
    bends = np.abs(np.diff(levels, 2, axis=1))[fading]
    return len(np.unique(shown)) > 16 and bends.size > 0 and bool(np.mean(bends <= 2) > 0.9)
