"""Points sorted into small blocks of neighbours, so that a search can pass over most blocks whole.

A row is a point whose axes fall into groups, one a cue. The weighted sum of the groups' Euclidean
distances, less a slack, never exceeds the true distance.
"""

from typing import NamedTuple

import numpy as np

from ..udfs.compare.lanes import on_stack, prefetch
from ..udfs.compiled import kernel, lean_kernel

BLOCK = 128
f32 = np.float32
_block_of_floats, _block_of_lanes = on_stack(f32, BLOCK), on_stack(np.uint8, BLOCK)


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


@kernel
def block_bounds(blocks: Blocks, probe: Probe) -> np.ndarray:
    """For the box around each block."""
    out, squares = np.full(len(blocks.rows), f32(-probe.slack)), np.empty(len(blocks.rows), f32)
    for term in range(len(probe.scales)):
        squares[:] = 0
        for axis in range(probe.spans[term, 0], probe.spans[term, 1]):
            lows, highs, center = blocks.low[axis], blocks.high[axis], probe.points[term, axis]
            for block in range(len(out)):
                gap = max(f32(lows[block]) - center, center - f32(highs[block]), f32(0))
                squares[block] += gap * gap
        scale = probe.scales[term]
        for block in range(len(out)):
            out[block] += scale * np.sqrt(squares[block])
    return out


@kernel
def rows_within(blocks: Blocks, chosen: np.ndarray, probe: Probe, limit: float) -> tuple[np.ndarray, np.ndarray]:
    """The rows of some blocks whose bounds are within a limit, with those bounds."""
    rows, bounds = np.empty(len(chosen) * BLOCK + 1, np.int64), np.empty(len(chosen) * BLOCK + 1, f32)
    found = _visit(blocks, chosen, probe, f32(limit), rows, bounds)
    return rows[:found], bounds[:found]


@lean_kernel
def _visit(blocks: Blocks, chosen: np.ndarray, probe: Probe, limit: f32, rows: np.ndarray, bounds: np.ndarray) -> int:
    """Loops of a fixed length over arrays on the stack stay in the processor's registers."""
    squares, sums, lanes, found = _block_of_floats(), _block_of_floats(), _block_of_lanes(), 0
    for place in range(len(chosen)):
        block, following = chosen[place], chosen[min(place + 1, len(chosen) - 1)]
        points, hopeful = blocks.points[block], 0
        for lane in range(0, BLOCK, 16):
            prefetch(blocks.rows, block * BLOCK + lane)
        for lane in range(BLOCK):
            sums[lane] = -probe.slack
        for term in range(len(probe.scales)):
            for lane in range(BLOCK):
                squares[lane] = 0
            for axis in range(probe.spans[term, 0], probe.spans[term, 1]):
                for lane in range(0, BLOCK, 32):
                    prefetch(blocks.points, (following * len(points) + axis) * BLOCK + lane)
                own, center = points[axis], probe.points[term, axis]
                for lane in range(BLOCK):
                    squares[lane] += (f32(own[lane]) - center) ** 2
            scale, hopeful = probe.scales[term], 0
            for lane in range(BLOCK):
                sums[lane] += scale * np.sqrt(squares[lane])
                hopeful += sums[lane] <= limit
            if not hopeful:
                break
        count = np.uint64(0)
        for lane in range(BLOCK if hopeful else 0):  # With no branch to foresee.
            lanes[count] = lane
            count += np.uint64(sums[lane] <= limit)
        for lane in lanes[:count]:
            rows[found], bounds[found] = blocks.rows[block, lane], sums[lane]
            found += blocks.rows[block, lane] >= 0
    return found
