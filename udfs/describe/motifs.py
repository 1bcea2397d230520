"""Locally optimal Peano scans and their co-occurrence (Peano paper, section 3)."""

import numpy as np

from ..compiled import kernel
from .peano import MOTIFS

_PATHS = np.array(MOTIFS)
# Under turns and flips the motifs have three shapes. A step is diagonal where its cells sum to 3.
SHAPES = np.array([0 if b + c == 3 else 2 if a + b == 3 else 1 for a, b, c, _ in MOTIFS])


def _pooling() -> np.ndarray:
    """(144, 9): sums a matrix into classes that no turn changes: each pair of shapes, and each repeat."""
    keys = [(*sorted(SHAPES[[i, j]].tolist()), i == j) for i in range(12) for j in range(12)]
    return np.array([[key == kind for kind in sorted(set(keys))] for key in keys], np.float32)


POOLING = _pooling()


@kernel
def optimal_scans(lightness: np.ndarray) -> np.ndarray:
    """Eq. 3: for each 2×2 block, the motif along which its grey levels change least.

    Grey is CIELUV lightness on 256 levels, so ties are exact. The lowest number wins a tie.
    """
    rows, columns = lightness.shape[0] // 2, lightness.shape[1] // 2
    best = np.empty((rows, columns), np.int32)
    grey = np.empty((4, columns), np.int32)
    for y in range(rows):
        for cell in range(4):
            source, target = lightness[2 * y + cell // 2, cell % 2 :], grey[cell]
            for x in range(columns):
                target[x] = np.int32(source[2 * x] * np.float32(2.55) + np.float32(0.5))
        row = best[y]
        for x in range(columns):
            row[x] = 1 << 30
        for motif in range(12):
            a, b, c, d = grey[_PATHS[motif, 0]], grey[_PATHS[motif, 1]], grey[_PATHS[motif, 2]], grey[_PATHS[motif, 3]]
            for x in range(columns):
                change = np.int32(abs(np.int32(a[x] - b[x])) + abs(np.int32(b[x] - c[x])) + abs(np.int32(c[x] - d[x])))
                row[x] = min(row[x], np.int32(change * 16 + motif))
        for x in range(columns):
            row[x] &= 15
    return best


@kernel
def cooccurrence(motifs: np.ndarray, owners: np.ndarray, mixed: int) -> np.ndarray:
    """(mixed + 1, 144): how often motif i has motif j to its right or below it, by owner.

    `owners` has one label a block. A pair with two owners counts for `mixed`, and none for -1.
    """
    rows, columns = motifs.shape
    counts = np.zeros((mixed + 1, 144), np.int32)
    for y in range(rows):
        for x in range(columns):
            own = owners[y, x]
            for i, j in ((y, x + 1), (y + 1, x)):
                if own >= 0 and i < rows and j < columns and owners[i, j] >= 0:
                    counts[
                        np.uint32(own if owners[i, j] == own else mixed), np.uint32(12 * motifs[y, x] + motifs[i, j])
                    ] += 1
    return counts
