"""Stored summaries, worked out again for many rows at once."""

import numpy as np

from ..compiled import kernel
from ..values import SKETCH_SIZE
from .shades import self_term
from .sketch import sketch_of


@kernel
def self_terms_and_sketches(shades: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Signature i is the rows offsets[i]:offsets[i + 1] of `shades`, (l, u, v, share)."""
    selves, sketches = np.empty(len(offsets) - 1), np.empty((len(offsets) - 1, SKETCH_SIZE))
    for row in range(len(selves)):
        own = shades[offsets[row] : offsets[row + 1]]
        selves[row] = self_term(own)
        for axis, value in enumerate(sketch_of(own, selves[row])):
            sketches[row, axis] = value
    return selves, sketches


@kernel
def has_areas(labels: np.ndarray, areas: np.ndarray, tolerance: float) -> bool:
    """Whether a label map's last label is len(areas) − 1, and each label covers its share of it."""
    flat, counts, start = labels.ravel(), np.zeros(len(areas), np.int64), 0
    while start < len(flat):
        label, stop = flat[start], start + 1
        while stop < len(flat) and flat[stop] == label:
            stop += 1
        if label >= len(areas):
            return False
        if label >= 0:
            counts[label] += stop - start
        start = stop
    for label in range(len(areas)):
        if not abs(counts[label] / len(flat) - areas[label]) < tolerance:
            return False
    return counts[-1] > 0
