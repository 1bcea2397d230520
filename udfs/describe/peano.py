"""Peano codes (Peano paper, section 2)."""

from itertools import permutations

import numpy as np
from numpy.typing import ArrayLike

# The 12 paths through a 2×2 block, up to reversal. Its cells are 0 1 over 2 3, so motif 0 is the Z.
MOTIFS = [path for path in permutations(range(4)) if path[0] < path[3]]

# Regions are placed on a grid of 2^LEVELS cells a side, laid over the image.
LEVELS = 10


def z_index(x: int, y: int) -> int:
    """Eq. 1 and 2. Reading a number's binary digits in base 4 spreads them to the even places."""
    return int(f"{x:b}", 4) + 2 * int(f"{y:b}", 4)


_SPREAD = np.array([z_index(x, 0) for x in range(1 << LEVELS)], np.int32)


def codes_of(x: ArrayLike, y: ArrayLike) -> np.ndarray:
    """The indices of the cells that hold some points, given in fractions of the image."""
    across, down = _SPREAD.take((np.array([x, y]) * (1 << LEVELS)).astype(np.intp), mode="clip")
    return across + 2 * down


def levels_of(xmin: ArrayLike, ymin: ArrayLike, xmax: ArrayLike, ymax: ArrayLike) -> np.ndarray:
    """The depth of the smallest Z-tree block that holds each box. The tree halves y, then x, in turn."""
    _, bits = np.frexp(codes_of(xmin, ymin) ^ codes_of(*np.array([xmax, ymax]) - 1e-9))
    return 2 * LEVELS - bits
