"""The generalized quadratic distance (colour paper, eq. 12).

With a_ij = 1 − d_ij/d_max and shares that sum to 1, eq. 12 is the energy distance:
d² = (2 S(X,Y) − S(X,X) − S(Y,Y)) / d_max, where S(X,Y) = Σ p_i q_j |c_i − c_j|.
"""

import numpy as np

from ..compiled import lean_kernel, strict_kernel
from ..imaging.color import GAMUT_DIAMETER
from ..values import SHARE_TOLERANCE
from .lanes import cross_term, share_sums

# The columns l, u, v and share of many signatures. One signature is a range of places in them.
Shades = tuple[np.ndarray, ...]

# Below this d², the subtraction cancels too many of float32's digits.
_CANCELS = 1e-3


@strict_kernel
def _precise_cross_term(a: Shades, a_start: int, a_stop: int, b: Shades, b_start: int, b_stop: int) -> float:
    total = 0.0
    for x in range(a_start, a_stop):
        for y in range(b_start, b_stop):
            squared = 0.0
            for axis in range(3):
                squared += (np.float64(a[axis][x]) - np.float64(b[axis][y])) ** 2
            total += np.float64(a[3][x]) * np.float64(b[3][y]) * np.sqrt(squared)
    return total


@lean_kernel
def _comes_after(a: Shades, a_start: int, a_stop: int, b: Shades, b_start: int, b_stop: int) -> bool:
    """By length, and then by values."""
    if a_stop - a_start == b_stop - b_start:
        for axis in range(4):
            for place in range(a_stop - a_start):
                if a[axis][a_start + place] != b[axis][b_start + place]:
                    return bool(a[axis][a_start + place] > b[axis][b_start + place])
    return a_stop - a_start > b_stop - b_start


@strict_kernel
def _in_order(a: Shades, a_start: int, a_stop: int, b: Shades, b_start: int, b_stop: int, self_terms: float) -> float:
    cross = cross_term(a, a_start, a_stop, b, b_start, b_stop)
    squared: float = (2 * np.float64(cross) - self_terms) / GAMUT_DIAMETER
    if not _CANCELS <= squared < np.inf:
        squared = (2 * _precise_cross_term(a, a_start, a_stop, b, b_start, b_stop) - self_terms) / GAMUT_DIAMETER
        if -1e-6 < squared < 1e-12:
            return 0.0
    return np.sqrt(squared) if squared < np.inf else np.nan


@lean_kernel
def between(a: Shades, a_start: int, a_stop: int, b: Shades, b_start: int, b_stop: int, self_terms: float) -> float:
    """`self_terms` is S(X,X) + S(Y,Y). NaN where that is wrong."""
    # The longer list goes into the lanes. The sum's rounding must not depend on which was given first.
    if _comes_after(a, a_start, a_stop, b, b_start, b_stop):
        return _in_order(b, b_start, b_stop, a, a_start, a_stop, self_terms)
    return _in_order(a, a_start, a_stop, b, b_start, b_stop, self_terms)


@lean_kernel
def is_finite(shades: Shades, start: int, stop: int) -> bool:
    return bool(share_sums(shades, start, stop)[1] == 0)


@lean_kernel
def sums_to_one(shades: Shades, start: int, stop: int) -> bool:
    return bool(abs(share_sums(shades, start, stop)[0] - 1) <= SHARE_TOLERANCE)
