"""Zeros in one band of a deep raster, where others have data. They may be a gap, or water, or bare ground, so they count."""

import numpy as np

from .samples import FEWEST_LEVELS

# Fewer zeros than this share of a band are not worth a warning.
_NOTABLE = 0.01


def may_be_fill(samples: np.ndarray) -> bool:
    """From a band's samples all over the ground. Among a few classes, or beside many negative values, zero is plainly one more."""
    return len(np.unique(samples)) > FEWEST_LEVELS and bool(np.mean(samples < 0) < _NOTABLE < np.mean(samples == 0))
