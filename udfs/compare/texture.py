"""Euclidean distances between rows of bytes: texture cues and motif matrices."""

import numpy as np

from ..compiled import kernel


@kernel
def pairwise(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Row by row. The sums are of integers, so they are exact."""
    out = np.empty(len(a))
    for row in range(len(out)):
        total = np.int32(0)
        for column in range(a.shape[1]):
            difference = np.int32(np.int32(a[row, column]) - np.int32(b[row, column]))
            total = np.int32(total + difference * difference)
        out[row] = np.sqrt(np.float64(total))
    return out
