"""The polygons of regions in label maps, from their corners alone.

A point of the pixel grid weighs NW − NE − SW + SE, where each of the four pixels around it counts 1 if it is in the
region. That is 0 except at a corner, and ±2 where two corners meet. Weights add, so the corners of regions together
are the sum of theirs: borders and seams cancel, also between label maps of different scales.

In each row of the grid, the corners pair up into level sides, and in each column into upright ones. With the
region on its right, a ring leaves a positive corner along the row and a negative one along the column.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..compiled import kernel
from ..records import starts_of


class Corners(NamedTuple):
    """Region i has the rows starts[i]:starts[i + 1] of `points`, (x, y), in reading order."""

    starts: np.ndarray
    points: np.ndarray
    weights: np.ndarray


class Shapes(NamedTuple):
    """Multipolygons as GeoArrow lays them out: each array of starts cuts up the one before. Rings are closed."""

    points: np.ndarray
    ring_starts: np.ndarray
    polygon_starts: np.ndarray
    shape_starts: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        """How many points each shape has."""
        return np.diff(self.ring_starts[self.polygon_starts[self.shape_starts]])


def corners_of(labels: np.ndarray, wanted: Sequence[int] | np.ndarray) -> Corners:
    """For the regions with these different labels, in that order."""
    return Corners(*_corners(np.ascontiguousarray(labels, np.int32), np.array(wanted, np.int64)))


def all_corners(parts: Sequence[Corners]) -> Corners:
    starts, points, weights = zip(*parts, strict=True)
    sizes = np.concatenate([each[1:] - each[:-1] for each in starts])
    return Corners(starts_of(sizes), np.concatenate(points), np.concatenate(weights))


def trace(corners: Corners, members: np.ndarray, member_starts: np.ndarray) -> Shapes:
    """Shape i is the union of the regions members[member_starts[i]:member_starts[i + 1]], which must not overlap.

    The shapes are valid: pixels that meet only at a corner are apart. A shell has a positive area.
    """
    return Shapes(*_trace(*corners, members, member_starts))


def with_short_sides(shapes: Shapes, longest: np.ndarray) -> Shapes:
    """Each side is cut into equal parts, no longer than its shape's `longest`."""
    points, places = _cut_sides(shapes.points, shapes.ring_starts, np.repeat(longest, shapes.sizes))
    return shapes._replace(points=points, ring_starts=places[shapes.ring_starts])


@kernel
def _corners(labels: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    height, width = labels.shape
    padded, highest = np.full((height + 2, width + 2), -1, np.int32), np.int32(-1)
    for y in range(height):
        source, target = labels[y], padded[y + 1, 1:]
        for x in range(width):
            target[x], highest = source[x], max(highest, source[x])
    region_of = np.full(highest + 2, -1)  # The last is for the label -1.
    for region, label in enumerate(wanted):
        if 0 <= label <= highest:
            region_of[label] = region

    found, starts, is_turn = [], np.zeros(len(wanted) + 1, np.int64), np.zeros(width + 8 - width % 8, np.uint8)
    for y in range(height + 1):
        above, below = padded[y], padded[y + 1]
        for x in range(width + 1):  # This loop vectorises, and the next passes over eight points at a time.
            nw, ne, sw, se = above[x], above[x + 1], below[x], below[x + 1]
            is_turn[x] = ((nw != ne) | (sw != se)) & ((nw != sw) | (ne != se))
        for eighth, turns in enumerate(is_turn.view(np.uint64)):
            for x in range(8 * eighth, 8 * eighth + 8 * (turns != 0)):
                if is_turn[x]:
                    nw, ne, sw, se = around = above[x], above[x + 1], below[x], below[x + 1]
                    for place, label in enumerate(around):
                        weight = int(label == nw) - int(label == ne) - int(label == sw) + int(label == se)
                        if weight and around.index(label) == place and region_of[label] >= 0:
                            found.append((region_of[label], x, y, weight))
                            starts[region_of[label] + 1] += 1

    starts = np.cumsum(starts)
    points, weights, cursors = np.empty((len(found), 2)), np.empty(len(found), np.int8), starts.copy()
    for region, x, y, weight in found:
        points[cursors[region], 0], points[cursors[region], 1], weights[cursors[region]] = x, y, weight
        cursors[region] += 1
    return starts, points, weights


@kernel
def _summed(
    starts: np.ndarray, points: np.ndarray, weights: np.ndarray, regions: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The x, y and sign of the corners of some regions together, in reading order. Where two meet, both are given."""
    rows, count = np.empty((starts[regions + 1] - starts[regions]).sum(), np.int64), 0
    for region in regions:
        for row in range(starts[region], starts[region + 1]):
            rows[count] = row
            count += 1
    if len(regions) > 1:
        for axis in range(2):
            rows = rows[np.argsort(points[:, axis][rows], kind="mergesort")]

    xs, ys, is_positive = np.empty(2 * len(rows)), np.empty(2 * len(rows)), np.empty(2 * len(rows), np.bool_)
    count = weight = 0
    for place, row in enumerate(rows):
        x, y = points[row, 0], points[row, 1]
        weight += weights[row]
        if place + 1 == len(rows) or points[rows[place + 1], 0] != x or points[rows[place + 1], 1] != y:
            for _ in range(abs(weight)):
                xs[count], ys[count], is_positive[count] = x, y, weight > 0
                count += 1
            weight = 0
    return xs[:count], ys[:count], is_positive[:count]


@kernel
def _cycles(following: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each corner's ring, and each ring's first corner."""
    ring_of, firsts, count = np.full(len(following), -1), np.empty(len(following), np.int64), 0
    for corner in range(len(following)):
        if ring_of[corner] < 0:
            firsts[count] = corner
            while ring_of[corner] < 0:
                ring_of[corner], corner = count, following[corner]
            count += 1
    return ring_of, firsts[:count]


@kernel
def _linked(xs: np.ndarray, ys: np.ndarray, is_positive: np.ndarray, by_column: np.ndarray) -> np.ndarray:
    """The corner that follows each in its ring. No ring touches itself."""
    following = np.arange(len(xs)) ^ 1
    for place in range(len(xs) - 1):
        upper, lower = by_column[place], by_column[place + 1]
        # Of two corners that meet, the first has the side to the left. Each must turn round a pixel of the region.
        if lower == upper + 1 and ys[lower] == ys[upper] and xs[lower] == xs[upper] and not is_positive[upper]:
            by_column[place], by_column[place + 1] = lower, upper
    for place, corner in enumerate(by_column):
        if not is_positive[corner]:
            following[corner] = by_column[place ^ 1]
    ring_of = _cycles(following)[0]
    for a in range(len(xs) - 1):
        if xs[a] == xs[a + 1] and ys[a] == ys[a + 1] and ring_of[a] == ring_of[a + 1]:
            following[a], following[a + 1] = following[a + 1], following[a]  # This cuts the ring in two.
    return following


@kernel
def _shells(
    xs: np.ndarray, is_positive: np.ndarray, by_column: np.ndarray, ring_of: np.ndarray, rings: int
) -> np.ndarray:
    """For each ring, the shell of its polygon. A hole has that of the side straight above its first corner."""
    column_of, column = np.zeros(len(xs), np.int64), 0
    for place in range(1, len(xs)):
        column += xs[by_column[place]] != xs[by_column[place - 1]]
        column_of[by_column[place]] = column
    shell_of, shell_above = np.full(rings, -1), np.zeros(column + 1, np.int64)
    for left in range(0, len(xs), 2):
        is_top = is_positive[left]  # The region lies below this side.
        ring = ring_of[left + 1 if is_top else left]  # Where it ends: its start may have passed to another ring.
        if shell_of[ring] < 0:
            shell_of[ring] = ring if is_top else shell_above[column_of[left]]
        if is_top:
            shell_above[column_of[left] : column_of[left + 1]] = shell_of[ring]
    return shell_of


@kernel
def _trace(
    starts: np.ndarray, points: np.ndarray, weights: np.ndarray, members: np.ndarray, member_starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    # A point may be two corners, and a ring repeats one. Memory that is not written costs nothing.
    out, count = np.empty((4 * (starts[members + 1] - starts[members]).sum(), 2)), 0
    ring_starts, polygon_starts, shape_starts = [0], [0][:0], [0]
    for shape in range(len(member_starts) - 1):
        xs, ys, is_positive = _summed(starts, points, weights, members[member_starts[shape] : member_starts[shape + 1]])
        by_column = np.argsort(xs, kind="mergesort")
        following = _linked(xs, ys, is_positive, by_column)
        ring_of, firsts = _cycles(following)
        shell_of, sizes = _shells(xs, is_positive, by_column, ring_of, len(firsts)), np.bincount(ring_of)
        for ring in np.argsort(shell_of.astype(np.float64), kind="mergesort"):
            if shell_of[ring] == ring:
                polygon_starts.append(len(ring_starts) - 1)
            corner = firsts[ring]
            for _ in range(sizes[ring] + 1):
                out[count, 0], out[count, 1] = xs[corner], ys[corner]
                count, corner = count + 1, following[corner]
            ring_starts.append(count)
        shape_starts.append(len(polygon_starts))
    polygon_starts.append(len(ring_starts) - 1)
    return out[:count], np.array(ring_starts), np.array(polygon_starts), np.array(shape_starts)


@kernel
def _cut_sides(points: np.ndarray, ring_starts: np.ndarray, longest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The new points, and where each old one lies among them."""
    parts = np.ones(len(points), np.int64)
    for ring in range(len(ring_starts) - 1):
        for a in range(ring_starts[ring], ring_starts[ring + 1] - 1):
            length = abs(points[a + 1, 0] - points[a, 0]) + abs(points[a + 1, 1] - points[a, 1])
            parts[a] = max(1, np.ceil(length / longest[a]))
    places = np.zeros(len(points) + 1, np.int64)
    places[1:] = np.cumsum(parts)
    out = np.empty((places[-1], 2))
    for a in range(len(points)):
        for axis in range(2):
            out[places[a], axis] = points[a, axis]
            for part in range(1, parts[a]):
                out[places[a] + part, axis] = (
                    points[a, axis] + (points[a + 1, axis] - points[a, axis]) * part / parts[a]
                )
    return out, places
