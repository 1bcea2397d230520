"""Which regions touch, lie near, or enclose one another."""

import numpy as np

from ..compiled import kernel, lean_kernel
from ..values import NEAR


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


def nearby(labels: np.ndarray, count: int, reach: int | None = None) -> np.ndarray:
    """(count, count): whether two regions come within NEAR of the long side, or `reach` pixels, on both axes."""
    near = np.zeros((count, count), bool)
    for first in range(0, count, 16):
        # Each pixel holds one bit a region, so one dilation serves sixteen.
        members = np.arange(first, min(first + 16, count))
        flags = np.zeros(count + 1, np.uint16)
        flags[members] = 1 << members - first
        seen = _seen_flags(labels, flags, reach or round(NEAR * max(labels.shape)))
        near[:, members] = seen[:count, None] & flags[members]
    np.fill_diagonal(near, False)
    return near


@kernel
def _seen_flags(labels: np.ndarray, flags: np.ndarray, reach: int) -> np.ndarray:
    """For each label, the OR of the flags of all pixels within `reach` of one of its own."""
    height, width = labels.shape
    # A margin keeps each row's bits out of the next, so that the passes run over one flat array.
    stride = width + min(reach, width)
    bits = np.zeros(height * stride, np.uint16)
    for y in range(height):
        row, target = labels[y], bits[y * stride :]
        for x in range(width):
            target[x] = flags[row[x]]
    for unit, distance in ((1, min(reach, width)), (stride, min(reach, height))):
        done = 0
        while done < distance:
            step = min(done + 1, distance - done)
            done += step
            before, shift = bits.copy(), min(step * unit, len(bits))
            for target, source in (
                (bits[shift:], before[: len(bits) - shift]),
                (bits[: len(bits) - shift], before[shift:]),
            ):
                for at in range(len(target)):
                    target[at] |= source[at]
    seen = np.zeros_like(flags)
    for y in range(height):
        row, source, x = labels[y], bits[y * stride :], 0
        while x < width:
            label, found = row[x], source[x]
            while x < width and row[x] == label:
                found |= source[x]
                x += 1
            seen[label] |= found
    return seen


@kernel
def _runs(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The label of each run of equal pixels in a row, and the pairs of runs that touch.

    Run 0 is what lies outside the frame.
    """
    height, width = labels.shape
    owners, ends = np.empty(labels.size + 1, np.int32), np.empty(labels.size + 1, np.int32)
    pairs = np.empty((5 * labels.size + 4, 2), np.int32)
    owners[0], runs, used, above = -1, 1, 0, 1
    for y in range(height):
        row, first, x = labels[y], runs, 0
        while x < width:
            start = x
            while x < width and row[x] == row[start]:
                x += 1
            owners[runs], ends[runs] = row[start], x
            if start > 0:
                pairs[used, 0], pairs[used, 1] = runs, runs - 1
                used += 1
            if start == 0 or x == width or y == 0 or y == height - 1:
                pairs[used, 0], pairs[used, 1] = runs, 0
                used += 1
            while above < first:
                pairs[used, 0], pairs[used, 1] = runs, above
                used += 1
                end = ends[above]
                above += end <= x
                if end >= x:
                    break
            runs += 1
        above = first
    return owners[:runs], pairs[:used]


@lean_kernel
def _root(parents: np.ndarray, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@kernel
def enclosures(labels: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """[a, b]: whether every path from region a to the frame crosses region b, for b in `candidates`."""
    count = len(candidates)
    inside = np.zeros((count, count), np.bool_)
    owners, pairs = _runs(labels)
    for b in range(count):
        if not candidates[b]:
            continue
        parents = np.arange(len(owners))
        for pair in range(len(pairs)):
            if owners[pairs[pair, 0]] != b and owners[pairs[pair, 1]] != b:
                one, other = _root(parents, pairs[pair, 0]), _root(parents, pairs[pair, 1])
                parents[max(one, other)] = min(one, other)
        for a in range(count):
            inside[a, b] = a != b
        for run in range(len(owners)):
            if owners[run] >= 0 and _root(parents, run) == 0:
                inside[owners[run], b] = False
    return inside
