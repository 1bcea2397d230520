"""The generalized quadratic distance (colour paper, eq. 12).

With a_ij = 1 − d_ij/d_max and shares that sum to 1, eq. 12 is the energy distance:
d² = (2 S(X,Y) − S(X,X) − S(Y,Y)) / d_max, where S(X,Y) = Σ p_i q_j |c_i − c_j|.
"""

import numpy as np

from ..compiled import kernel, lean_kernel
from ..imaging.color import GAMUT_DIAMETER
from ..values import SHARE_TOLERANCE, Signatures
from .lanes import cross_term

# Below this d², the subtraction cancels too many of float32's digits.
_CANCELS = 1e-3


@lean_kernel
def _precise_cross_term(a: Signatures, i: int, b: Signatures, j: int) -> float:
    total = 0.0
    for x in range(a.offsets[i], a.offsets[i + 1]):
        for y in range(b.offsets[j], b.offsets[j + 1]):
            squared = 0.0
            for axis in range(3):
                squared += (np.float64(a.shades[axis][x]) - np.float64(b.shades[axis][y])) ** 2
            total += np.float64(a.shades[3][x]) * np.float64(b.shades[3][y]) * np.sqrt(squared)
    return total


@lean_kernel
def distance(a: Signatures, i: int, b: Signatures, j: int) -> float:
    """Between signature i of `a` and j of `b`. NaN where a number or a self term is wrong."""
    own = a.self_terms[i] + b.self_terms[j]
    cross = cross_term(a.shades, a.offsets[i], a.offsets[i + 1], b.shades, b.offsets[j], b.offsets[j + 1])
    squared = (2 * np.float64(cross) - own) / GAMUT_DIAMETER
    if squared < _CANCELS:
        squared = (2 * _precise_cross_term(a, i, b, j) - own) / GAMUT_DIAMETER
        if -1e-6 < squared < 1e-12:
            return 0.0
    return np.sqrt(squared) if squared < np.inf else np.nan


@lean_kernel
def is_distribution(a: Signatures, i: int) -> bool:
    total, magnitude = np.float32(0), np.float32(0)
    shares = a.shades[3]
    for x in range(np.uint64(a.offsets[i]), np.uint64(a.offsets[i + 1])):
        total += shares[x]
        magnitude += abs(shares[x])
    return bool(abs(total - 1) <= SHARE_TOLERANCE and magnitude - total <= SHARE_TOLERANCE)


@kernel
def pairwise(a: Signatures, b: Signatures) -> np.ndarray:
    """Row by row. NaN marks a malformed pair."""
    out = np.empty(len(a.self_terms))
    _fill_pairwise(a, b, out)
    return out


@lean_kernel
def _fill_pairwise(a: Signatures, b: Signatures, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = distance(a, i, b, i) if is_distribution(a, i) and is_distribution(b, i) else np.nan
