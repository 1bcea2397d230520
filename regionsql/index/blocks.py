"""Points sorted into small blocks of neighbours, so that a search can pass over most blocks whole.

A row is a point whose axes fall into groups, one a cue. The weighted sum of the groups' Euclidean
distances, less a slack, never exceeds the true distance.
"""

from typing import NamedTuple

import numpy as np

from ..udfs.compiled import kernel, lean_kernel

BLOCK = 128
f32 = np.float32


class Blocks(NamedTuple):
    """`rows` is (blocks, BLOCK), padded with -1; `points` is (blocks, axes, BLOCK); the corners are (axes, blocks).

    Group g has the axes spans[g, 0]:spans[g, 1].
    """

    rows: np.ndarray
    points: np.ndarray
    low: np.ndarray
    high: np.ndarray
    spans: np.ndarray


class Probe(NamedTuple):
    """A query as points. Term t has the axes spans[t, 0]:spans[t, 1] of points[t], and the weight scales[t]."""

    points: np.ndarray
    spans: np.ndarray
    scales: np.ndarray
    slack: float


def sort_into_blocks(groups: list[np.ndarray], weights: list[float]) -> Blocks:
    """Split int16 points, (n, axes) for each group, again and again on the axis that matters most: a k-d tree's leaves."""
    points, widths = np.hstack(groups), [group.shape[1] for group in groups]
    importance, ends = np.repeat(weights, widths), np.cumsum(widths)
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
    return Blocks(
        rows,
        blocked,
        blocked.min(axis=2).T.copy(),
        blocked.max(axis=2).T.copy(),
        np.column_stack([ends - widths, ends]),
    )


@lean_kernel
def _bounds(low: np.ndarray, high: np.ndarray, probe: Probe, squares: np.ndarray, out: np.ndarray) -> None:
    """For boxes with the corners `low` and `high`, (axes, n). A point is a box with one corner."""
    for j in range(len(out)):
        out[j] = -probe.slack
    for term in range(len(probe.scales)):
        for j in range(len(out)):
            squares[j] = 0
        for axis in range(probe.spans[term, 0], probe.spans[term, 1]):
            lows, highs, center = low[axis], high[axis], probe.points[term, axis]
            for j in range(len(out)):
                gap = max(f32(lows[j]) - center, center - f32(highs[j]), f32(0))
                squares[j] += gap * gap
        scale = probe.scales[term]
        for j in range(len(out)):
            out[j] += scale * np.sqrt(squares[j])


@kernel
def block_bounds(blocks: Blocks, probe: Probe) -> np.ndarray:
    out = np.empty(len(blocks.rows), f32)
    _bounds(blocks.low, blocks.high, probe, np.empty(len(out), f32), out)
    return out


@kernel
def rows_within(blocks: Blocks, chosen: np.ndarray, probe: Probe, limit: float) -> tuple[np.ndarray, np.ndarray]:
    """The rows of some blocks whose bounds are within a limit, with those bounds."""
    rows, bounds = np.empty(len(chosen) * BLOCK + 1, np.int64), np.empty(len(chosen) * BLOCK + 1, f32)
    found = _visit(blocks, chosen, probe, limit, np.empty(BLOCK, f32), np.empty(BLOCK, f32), rows, bounds)
    return rows[:found], bounds[:found]


@lean_kernel
def _visit(
    blocks: Blocks,
    chosen: np.ndarray,
    probe: Probe,
    limit: float,
    squares: np.ndarray,
    inner: np.ndarray,
    rows: np.ndarray,
    bounds: np.ndarray,
) -> int:
    found = 0
    for block in chosen:
        _bounds(blocks.points[block], blocks.points[block], probe, squares, inner)
        for lane in range(BLOCK):
            if inner[lane] <= limit and blocks.rows[block, lane] >= 0:
                rows[found], bounds[found] = blocks.rows[block, lane], inner[lane]
                found += 1
    return found
