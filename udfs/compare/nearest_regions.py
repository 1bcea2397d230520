"""The exact nearest regions, by filter and refine.

A region is a point whose axes fall into groups: its sketch, and perhaps its texture, area and
centroid. The weighted sum of the groups' Euclidean distances, less a slack, never exceeds the true
distance. So a block or a row whose bound is over the k-th best distance so far is never read.
"""

from typing import NamedTuple

import numpy as np

from ..compiled import kernel, lean_kernel
from ..values import CUES, MAX_PALETTE, Signatures
from .best import tighten
from .blocks import BLOCK, Blocks
from .lanes import prefetch, squared_bytes
from .quadratic import distance
from .weights import AREA_SCALE, TEXTURE_STEPS

f32 = np.float32
_cues = squared_bytes(CUES)


class Regions(NamedTuple):
    """Row i has shades[offsets[i]:offsets[i + 1]], in `units`, and places[i]: its area, cx and cy."""

    offsets: np.ndarray
    shades: np.ndarray
    units: np.ndarray
    self_terms: np.ndarray
    cues: np.ndarray
    places: np.ndarray


class Wanted(NamedTuple):
    """One region, and the weights of colour, texture, area and centroid."""

    signature: Signatures
    cues: np.ndarray
    place: np.ndarray
    weights: np.ndarray


class Bound(NamedTuple):
    """The query as a point. Group g has the axes ends[g]:ends[g + 1] and the weight scales[g]."""

    point: np.ndarray
    ends: np.ndarray
    scales: np.ndarray
    slack: float


@lean_kernel
def _exact(regions: Regions, row: int, wanted: Wanted, scratch: Signatures) -> float:
    """`region_dist`."""
    color, texture, area, centroid = wanted.weights[0], wanted.weights[1], wanted.weights[2], wanted.weights[3]
    total = 0.0
    if color:
        start, count = regions.offsets[row], regions.offsets[row + 1] - regions.offsets[row]
        shades, (out_l, out_u, out_v, out_share) = regions.shades[start : start + count], scratch.shades
        unit, share_unit = regions.units[0], regions.units[3]
        for shade in range(len(shades)):
            out_l[shade], out_u[shade] = shades[shade, 0] * unit, shades[shade, 1] * unit
            out_v[shade], out_share[shade] = shades[shade, 2] * unit, shades[shade, 3] * share_unit
        scratch.offsets[1], scratch.self_terms[0] = count, regions.self_terms[row]
        total = color * distance(scratch, 0, wanted.signature, 0)
    if texture:
        total += texture * (np.sqrt(np.float64(_cues(regions.cues, row, wanted.cues, 0))) / TEXTURE_STEPS)
    if area or centroid:
        across, down = regions.places[row, 1] - wanted.place[1], regions.places[row, 2] - wanted.place[2]
        total += area * (abs(regions.places[row, 0] - wanted.place[0]) / AREA_SCALE)
        total += centroid * np.sqrt(across * across + down * down)
    return total


@lean_kernel
def _bounds(low: np.ndarray, high: np.ndarray, bound: Bound, squares: np.ndarray, out: np.ndarray) -> None:
    """For boxes with the corners `low` and `high`, (axes, n). A point is a box with one corner."""
    for j in range(len(out)):
        out[j] = -bound.slack
    for group in range(len(bound.scales)):
        scale = bound.scales[group]
        if scale == 0:
            continue
        for j in range(len(out)):
            squares[j] = 0
        for axis in range(bound.ends[group], bound.ends[group + 1]):
            lows, highs, center = low[axis], high[axis], bound.point[axis]
            for j in range(len(out)):
                gap = max(f32(lows[j]) - center, center - f32(highs[j]), f32(0))
                squares[j] += gap * gap
        for j in range(len(out)):
            out[j] += scale * np.sqrt(squares[j])


@lean_kernel
def _shortlist(
    regions: Regions, rows: np.ndarray, bounds: np.ndarray, limit: float, allowed: np.ndarray, lanes: np.ndarray
) -> int:
    """List the lanes of a block that need a score. Their rows lie far apart in memory, so all are fetched at once."""
    count = 0
    for lane in range(BLOCK):
        lanes[count] = lane
        count += bounds[lane] <= limit
    kept = 0
    for lane in lanes[:count]:
        if rows[lane] >= 0 and (len(allowed) == 0 or allowed[rows[lane]]):
            lanes[kept] = lane
            kept += 1
            prefetch(regions.offsets, rows[lane])
            prefetch(regions.self_terms, rows[lane])
    for lane in lanes[:kept]:
        for step in (0, 32, 63):
            prefetch(regions.shades, 4 * regions.offsets[rows[lane]] + step)
    return kept


@kernel
def _scratch() -> Signatures:
    columns = np.empty((4, MAX_PALETTE), f32)
    return Signatures(np.zeros(2, np.int64), (columns[0], columns[1], columns[2], columns[3]), np.zeros(1))


@kernel
def score(regions: Regions, rows: np.ndarray, wanted: Wanted) -> np.ndarray:
    """The distance to each of a few rows."""
    out, scratch = np.empty(len(rows)), _scratch()
    for place in range(len(rows)):
        out[place] = _exact(regions, rows[place], wanted, scratch)
    return out


@kernel
def search(
    regions: Regions, blocks: Blocks, wanted: Wanted, bound: Bound, k: int, limit: float, allowed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Rows and distances, in no order, among which are the k nearest within `limit` and their ties.

    k = 0 asks for all within the limit. An empty `allowed` allows every row.
    """
    count = len(blocks.rows)
    rows, distances = np.empty(count * BLOCK, np.int64), np.empty(count * BLOCK)
    room = np.empty(count, f32), np.empty(BLOCK, f32), np.empty(max(count, BLOCK), f32), np.empty(BLOCK, np.int64)
    found = _visit(
        regions, blocks, wanted, bound, limit, allowed, np.full(k, np.inf), room, _scratch(), rows, distances
    )
    return rows[:found].copy(), distances[:found].copy()


@lean_kernel
def _visit(
    regions: Regions,
    blocks: Blocks,
    wanted: Wanted,
    bound: Bound,
    limit: float,
    allowed: np.ndarray,
    best: np.ndarray,
    room: tuple[np.ndarray, ...],
    scratch: Signatures,
    rows: np.ndarray,
    distances: np.ndarray,
) -> int:
    (outer, inner, squares, lanes), count, found = room, len(blocks.rows), 0
    _bounds(blocks.low, blocks.high, bound, squares, outer)

    # The nearest blocks go first, so that the limit is tight early. Rings of growing radius are
    # order enough, and cheaper than a sort.
    nearest = np.inf
    for block in range(count):
        nearest = min(nearest, outer[block])
    done, width = -np.inf, max(bound.slack, 1e-6)
    while done < limit and done < np.inf:
        reach = nearest + width if width < 1e4 * max(bound.slack, 1e-6) else np.inf
        for block in range(count):
            if done < outer[block] <= min(reach, limit):
                _bounds(blocks.points[block], blocks.points[block], bound, squares, inner)
                for lane in lanes[: _shortlist(regions, blocks.rows[block], inner, limit, allowed, lanes)]:
                    row = blocks.rows[block, lane]
                    apart = _exact(regions, row, wanted, scratch) if inner[lane] <= limit else np.inf
                    if apart <= limit:
                        rows[found], distances[found] = row, apart
                        found += 1
                        limit = tighten(best, apart, limit)
        done, width = reach, 2 * width
    return found
