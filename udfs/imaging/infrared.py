"""Telling alpha from infrared, which GDAL tags as alpha in any file of four 8-bit bands."""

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
    return bool(np.mean(shown == shown.max()) > 0.5) or (_is_graded(shown) and _is_smooth(band))


def is_clearly_infrared(band: np.ndarray) -> bool:
    """In a file with no place, the band is alpha unless it is rough, and hardly anywhere clear or opaque."""
    rows = band[:: max(1, len(band) // 64)]
    is_between = np.mean(rows == 0) < 0.05 and np.mean(rows == rows.max()) < 0.5
    return bool(is_between) and _is_graded(rows) and not _is_smooth(rows)


def _is_graded(samples: np.ndarray) -> bool:
    return len(np.unique(samples)) > 16


def _is_smooth(band: np.ndarray) -> bool:
    levels = band * (255 / float(band.max()))
    fading = ((levels > 0) & (levels < 255))[:, 1:-1]
    bends = np.abs(np.diff(levels, 2, axis=1))[fading]
    return bends.size > 0 and bool(np.mean(bends <= 2) > 0.9)
