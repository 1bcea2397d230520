"""Euclidean distances between rows of bytes: texture cues, motif matrices and graph colours."""

import numpy as np

from ..compiled import kernel, lean_kernel


@lean_kernel
def byte_distance(a: np.ndarray, i: int, b: np.ndarray, j: int, width: int) -> float:
    """Between row i of `a` and row j of `b`. The sum is of integers, so it is exact.

    A constant `width` unrolls into a few vector instructions.
    """
    total = np.int32(0)
    for column in range(width):
        difference = np.int16(np.int16(a[i, column]) - np.int16(b[j, column]))
        total = np.int32(total + np.int32(np.int32(difference) * np.int32(difference)))
    return np.sqrt(np.float64(total))


@kernel
def pairwise(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    out = np.empty(len(a))
    for row in range(len(out)):
        out[row] = byte_distance(a, row, b, row, a.shape[1])
    return out
