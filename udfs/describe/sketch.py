"""A short vector that stands for a signature, and bounds its distances from below."""

import numpy as np

from ..compiled import kernel, lean_kernel
from ..imaging.color import GAMUT_DIAMETER
from .landmarks import LANDMARKS, PROJECTION, SKETCH_STEPS

# By columns, so that the inner loops run over landmarks and vectorise.
_L, _U, _V = (axis.copy() for axis in LANDMARKS.T)
_TURNED = np.pad(PROJECTION.T, ((0, 0), (0, 1)))


@lean_kernel
def fill_sketch(
    shades: tuple[np.ndarray, ...], start: int, stop: int, self_term: float, reach: np.ndarray, out: np.ndarray
) -> None:
    """For some places of the columns (l, u, v, share). `landmarks.py` gives the formula, and `reach` is scratch."""
    size = len(out)
    for i in range(size):
        reach[i] = out[i] = 0
    reach[size] = 1
    for s in range(start, stop):
        light, u, v, share = shades[0][s], shades[1][s], shades[2][s], shades[3][s]
        for i in range(size):
            reach[i] += share * np.sqrt((light - _L[i]) ** 2 + (u - _U[i]) ** 2 + (v - _V[i]) ** 2)
    for j in range(size + 1):
        amount, column = reach[j], _TURNED[j]
        for i in range(size):
            out[i] += column[i] * amount
    rest = (2 * reach[0] - self_term) / GAMUT_DIAMETER
    for i in range(size - 1):
        rest -= out[i] * out[i]
    out[size - 1] = np.sqrt(max(rest, 0.0))


@kernel
def sketch_of(shades: np.ndarray, self_term: float) -> np.ndarray:
    """For rows of (l, u, v, share)."""
    sketch = np.empty(len(LANDMARKS))
    columns = shades[:, 0], shades[:, 1], shades[:, 2], shades[:, 3]
    fill_sketch(columns, 0, len(shades), self_term, np.empty(len(LANDMARKS) + 1), sketch)
    return np.rint(sketch * SKETCH_STEPS) / SKETCH_STEPS
