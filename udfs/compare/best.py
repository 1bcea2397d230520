"""Keeping the k best distances of a search, and every row that ties with them."""

import numpy as np

from ..compiled import lean_kernel
from ..values import TIE


@lean_kernel
def tighten(best: np.ndarray, distance: float, limit: float) -> float:
    """Offer a distance to `best`, a max-heap of the k smallest. Gives the new limit for a row to count."""
    if len(best) == 0 or distance >= best[0]:
        return limit
    place = 0
    while 2 * place + 1 < len(best):
        child = 2 * place + 1
        if child + 1 < len(best) and best[child + 1] > best[child]:
            child += 1
        if best[child] <= distance:
            break
        best[place], place = best[child], child
    best[place] = distance
    return min(limit, best[0] + TIE)
