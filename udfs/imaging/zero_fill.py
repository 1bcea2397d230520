"""In which bands of a deep raster zero stands for no data, though the file does not say so."""

from typing import NamedTuple

import numpy as np

from .samples import FEWEST_LEVELS, PERCENTILES, zero_is_fill

# Where zero is seen to be a raster's fill, a band's range need only start above this share of its top.
_CLEAR_OF_ZERO = 0.01
# Fewer zeros than this share of a band are not worth a warning.
_NOTABLE = 0.01


class Zeros(NamedTuple):
    """Bands, from 1, in which zero is fill, and those in which it counts but may be fill."""

    fill: list[int]
    doubtful: list[int]


def judge_zeros(bands: list[int], values: np.ndarray, known: np.ndarray) -> Zeros:
    """From a sample of the whole raster, as (pixels, bands)."""
    is_lit = known & (values != 0)
    # No sensor records exactly nothing in three bands.
    has_blanks = len(bands) >= 3 and bool((known & ~is_lit).all(axis=1).any())
    found, on_ground = Zeros([], []), is_lit.any(axis=1)
    for at, band in enumerate(bands):
        lit = values[is_lit[:, at], at].astype(float)
        if len(np.unique(lit)) < FEWEST_LEVELS:  # These are classes, and zero is one.
            continue
        low, high = np.percentile(lit, PERCENTILES)
        if zero_is_fill(1, low, high) or (has_blanks and low > _CLEAR_OF_ZERO * high):
            found.fill.append(band)
        elif low > 0 and np.mean((known & ~is_lit)[on_ground, at]) > _NOTABLE:
            found.doubtful.append(band)
    return found
