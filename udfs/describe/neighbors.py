"""Which regions touch, lie near, or enclose one another."""

import numpy as np

from ..compiled import kernel


@kernel
def shared_borders(labels: np.ndarray, count: int) -> np.ndarray:
    """(count, count): how many pixel sides each two regions share."""
    height, width = labels.shape
    sides = np.zeros((count, count), np.int32)
    for y in range(height):
        row, below = labels[y], labels[min(y + 1, height - 1)]
        for x in range(width):
            a = row[x]
            for b in (below[x], row[min(x + 1, width - 1)]):
                if a != b and a >= 0 and b >= 0:
                    sides[a, b] += 1
                    sides[b, a] += 1
    return sides
