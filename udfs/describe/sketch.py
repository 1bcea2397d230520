"""A short vector that stands for a signature, and bounds its distances from below."""

import numpy as np

from ..compiled import kernel
from ..imaging.color import GAMUT_DIAMETER
from .landmarks import LANDMARKS, PROJECTION, SKETCH_STEPS


@kernel
def sketch_of(shades: np.ndarray, self_term: float) -> np.ndarray:
    """For rows of (l, u, v, share). `landmarks.py` gives the formula."""
    size = len(LANDMARKS)
    reach = np.zeros(size + 1)
    reach[size] = 1
    for i in range(size):
        for s in range(len(shades)):
            squared = 0.0
            for axis in range(3):
                squared += (shades[s, axis] - LANDMARKS[i, axis]) ** 2
            reach[i] += shades[s, 3] * np.sqrt(squared)
    sketch, rest = np.zeros(size), (2 * reach[0] - self_term) / GAMUT_DIAMETER
    for i in range(size - 1):
        for j in range(size + 1):
            sketch[i] += PROJECTION[i, j] * reach[j]
        rest -= sketch[i] * sketch[i]
    sketch[size - 1] = np.sqrt(max(rest, 0.0))
    return np.rint(sketch * SKETCH_STEPS) / SKETCH_STEPS
