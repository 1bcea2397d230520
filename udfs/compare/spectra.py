"""The distance between two spectra: the root mean square of their bands' relative differences.

A band is a point, (mean, deviation). Its difference is |x − y| / √(|x|² + |y|²), which no change of unit alters.
"""

import numpy as np

from ..compiled import kernel, lean_kernel
from ..weights import SPECTRUM_FLOOR, SPECTRUM_GAIN


@lean_kernel
def with_band(
    sums: tuple[float, int], mean: float, deviation: float, other_mean: float, other: float
) -> tuple[float, int]:
    """The sum of the squared differences, and how many bands have one."""
    levels = mean * mean + deviation * deviation + other_mean * other_mean + other * other + SPECTRUM_FLOOR
    squared = ((mean - other_mean) ** 2 + (deviation - other) ** 2) / levels
    return (sums[0] + squared, sums[1] + 1) if squared < np.inf else sums


@lean_kernel
def distance_of(sums: tuple[float, int]) -> float:
    return SPECTRUM_GAIN * np.sqrt(sums[0] / sums[1])


@kernel
def to_rows(
    starts: np.ndarray, bands: np.ndarray, rows: np.ndarray, wanted: np.ndarray, otherwise: float
) -> np.ndarray:
    out = np.empty(len(rows))
    for place, row in enumerate(rows):
        first, sums = np.uint64(starts[row]), (0.0, 0)
        for band in range(np.uint64(len(wanted) if starts[row + 1] - starts[row] == len(wanted) else 0)):
            sums = with_band(sums, bands[first + band, 0], bands[first + band, 1], wanted[band, 0], wanted[band, 1])
        out[place] = distance_of(sums) if sums[1] else otherwise
    return out
