"""Cosine distances between vectors of signed bytes. Their sums are of integers, so they are exact."""

import numpy as np

from ..compiled import kernel, lean_kernel
from .lanes import prefetch

# Rows that lie far apart in memory are asked for so many steps early.
_AHEAD = 4
i32 = np.int32
u64 = np.uint64


@lean_kernel
def dot(a: np.ndarray, i: int, b: np.ndarray, j: int, width: int) -> i32:
    """Of a[i:i + width] and b[j:j + width]."""
    total = i32(0)
    for axis in range(width):
        total = i32(total + i32(a[u64(i + axis)]) * i32(b[u64(j + axis)]))
    return total


@lean_kernel
def cosine_distance(product: i32, a_squared: i32, b_squared: i32) -> float:
    """A vector of zeros is as far as can be from any other."""
    if a_squared == 0 or b_squared == 0:
        return 2.0
    return 1 - np.float64(product) / np.sqrt(np.float64(a_squared) * np.float64(b_squared))


@kernel
def squared_lengths(vectors: np.ndarray) -> np.ndarray:
    flat, width = vectors.ravel(), vectors.shape[1]
    return np.array([dot(flat, row * width, flat, row * width, width) for row in range(len(vectors))], i32)


@lean_kernel
def _distance(flat: np.ndarray, squared: np.ndarray, row: int, wanted: np.ndarray, own: i32) -> float:
    """A negative length stands for a row that has no vector."""
    found = cosine_distance(dot(flat, row * len(wanted), wanted, 0, len(wanted)), squared[row], own)
    return np.inf if squared[row] < 0 else found


@kernel
def to_rows(flat: np.ndarray, squared: np.ndarray, rows: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    own = dot(wanted, 0, wanted, 0, len(wanted))
    out = np.empty(len(rows))
    for place in range(len(rows)):
        ahead = rows[min(place + _AHEAD, len(rows) - 1)]
        prefetch(squared, ahead)
        for line in range(0, len(wanted), 64):
            prefetch(flat, ahead * len(wanted) + line)
        out[place] = _distance(flat, squared, rows[place], wanted, own)
    return out


@lean_kernel
def add_distances(
    flat: np.ndarray, squared: np.ndarray, start: int, wanted: np.ndarray, weight: float, out: np.ndarray
) -> None:
    own = dot(wanted, 0, wanted, 0, len(wanted))
    for place in range(len(out)):
        out[place] += weight * _distance(flat, squared, start + place, wanted, own)
