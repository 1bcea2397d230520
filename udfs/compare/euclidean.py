"""Euclidean distances from one row, `wanted`, to the rows of a matrix."""

import numpy as np

from ..compiled import kernel, lean_kernel
from ..values import CUES, SKETCH_SIZE
from .lanes import prefetch, squared_distance

f32 = np.float32
_sketches, _cues = squared_distance(SKETCH_SIZE), squared_distance(CUES)
# Rows that lie far apart in memory are asked for so many steps early.
AHEAD = 8


@kernel
def to_rows(matrix: np.ndarray, rows: np.ndarray, wanted: np.ndarray, scale: float) -> np.ndarray:
    out = np.empty(len(rows))
    for place in range(len(rows)):
        prefetch(matrix, rows[min(place + AHEAD, len(rows) - 1)] * matrix.shape[1])
        total = 0.0
        for axis in range(matrix.shape[1]):
            total += (np.float64(matrix[rows[place], axis]) - np.float64(wanted[0, axis])) ** 2
        out[place] = np.sqrt(total) / scale
    return out


def add_distances(matrix: np.ndarray, wanted: np.ndarray, weight: float, slack: float, out: np.ndarray) -> None:
    """Add weight × distance − slack for the first rows, in float32."""
    shape = matrix.dtype, matrix.shape[1]
    add = _add_sketches if shape == (np.int16, SKETCH_SIZE) else _add_cues if shape == (np.uint8, CUES) else _add_any
    add(matrix, wanted, f32(weight), f32(slack), out)


@lean_kernel
def _add_sketches(matrix: np.ndarray, wanted: np.ndarray, weight: f32, slack: f32, out: np.ndarray) -> None:
    for row in range(len(out)):
        out[row] += weight * np.sqrt(f32(_sketches(matrix, row, wanted, 0))) - slack


@lean_kernel
def _add_cues(matrix: np.ndarray, wanted: np.ndarray, weight: f32, slack: f32, out: np.ndarray) -> None:
    for row in range(len(out)):
        out[row] += weight * np.sqrt(f32(_cues(matrix, row, wanted, 0))) - slack


@lean_kernel
def _add_any(matrix: np.ndarray, wanted: np.ndarray, weight: f32, slack: f32, out: np.ndarray) -> None:
    if matrix.shape[1] == 1:
        center = wanted[0, 0]
        for row in range(len(out)):
            out[row] += weight * abs(f32(matrix[row, 0] - center)) - slack
        return
    for row in range(len(out)):
        total = f32(0)
        for axis in range(matrix.shape[1]):
            total += f32(np.float64(matrix[row, axis]) - np.float64(wanted[0, axis])) ** 2
        out[row] += weight * np.sqrt(total) - slack
