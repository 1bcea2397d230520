"""Peano codes (Peano paper, section 2)."""

from itertools import permutations

# The 12 paths through a 2×2 block, up to reversal. Its cells are 0 1 over 2 3, so motif 0 is the Z.
MOTIFS = [path for path in permutations(range(4)) if path[0] < path[3]]

# Regions are placed on a grid of 2^LEVELS cells a side, laid over the image.
LEVELS = 10


def z_index(x: int, y: int) -> int:
    """Eq. 1 and 2. Reading a number's binary digits in base 4 spreads them to the even places."""
    return int(f"{x:b}", 4) + 2 * int(f"{y:b}", 4)


_SPREAD = [z_index(x, 0) for x in range(1 << LEVELS)]


def code_of(x: float, y: float) -> int:
    """The index of the cell that holds a point, given in fractions of the image."""
    side = 1 << LEVELS
    return _SPREAD[min(max(int(x * side), 0), side - 1)] + 2 * _SPREAD[min(max(int(y * side), 0), side - 1)]


def level_of(xmin: float, ymin: float, xmax: float, ymax: float) -> int:
    """The depth of the smallest Z-tree block that holds a box. The tree halves y, then x, in turn."""
    return 2 * LEVELS - (code_of(xmin, ymin) ^ code_of(xmax - 1e-9, ymax - 1e-9)).bit_length()
