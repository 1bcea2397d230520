"""Points sorted into small blocks of neighbours, so that a search can pass over most blocks whole."""

from typing import NamedTuple

import numpy as np

BLOCK = 128


class Blocks(NamedTuple):
    """`rows` is (blocks, BLOCK), padded with -1; `points` is (blocks, axes, BLOCK); the corners are (axes, blocks)."""

    rows: np.ndarray
    points: np.ndarray
    low: np.ndarray
    high: np.ndarray


def sort_into_blocks(points: np.ndarray, importance: np.ndarray) -> Blocks:
    """Split int16 `points`, (n, axes), again and again on the axis that matters most: a k-d tree's leaves."""
    order, pending = np.arange(len(points), dtype=np.int32), [(0, len(points))]
    while pending:
        start, stop = pending.pop()
        if stop - start > BLOCK:
            rows = order[start:stop]
            axis = (points[rows[:: len(rows) // 64]].std(axis=0) * importance).argmax()
            half = -(-len(rows) // (2 * BLOCK)) * BLOCK
            rows[:] = rows[np.argpartition(points[rows, axis], half)]
            pending += [(start, start + half), (start + half, stop)]

    rows = np.pad(order, (0, -len(order) % BLOCK), "edge").reshape(-1, BLOCK)
    blocked = np.empty((len(rows), points.shape[1], BLOCK), np.int16)
    for first in range(0, len(rows), 1024):
        blocked[first : first + 1024] = points[rows[first : first + 1024]].transpose(0, 2, 1)
    rows.reshape(-1)[len(order) :] = -1
    return Blocks(rows, blocked, blocked.min(axis=2).T.copy(), blocked.max(axis=2).T.copy())
