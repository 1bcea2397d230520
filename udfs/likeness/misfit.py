"""How far two pictures that lie pixel on pixel differ, as a share of what resizing and compression explain.

Those make pictures differ a little everywhere, and more at edges. One other digit, or one other shade, is too much.
"""

import numpy as np

from ..compiled import kernel
from .planes import plane_of

# Differences are summed over cells of this side, and judged in blocks of so many cells a side.
CELL, _SMALL, _ODD, _LARGE = 4, 2, 3, 8
# In levels, by plane: the most that pixels may differ on a plain ground, and the means of small and of large blocks.
_PIXEL, _SMALL_BLOCK, _LARGE_BLOCK = (16, 20, 20), (5, 8, 8), (3, 4, 4)
# By plane: the share of an edge's height that a pixel on it may differ by, and a block's mean.
_ON_EDGE, _BLOCK_ON_EDGE = (0.3, 0.6, 0.6), (0.06, 0.2, 0.2)
# A pixel may also differ by no more than so many levels, and so many times what is usual for the pair.
_UNUSUAL_LEVELS, _UNUSUAL_TIMES = 11, 10
# A block may differ so many times as much as others with such edges, or as rounding makes luma and chroma differ.
_ODD_TIMES, _LUMA_ROUNDING, _CHROMA_ROUNDING = 2.5, 0.5, 1.0
# The more cells there are, the odder the oddest is by chance.
_USUAL_CELLS, _BY_CHANCE = 5000, 0.07
# Kinds of blocks, by the logarithm of their edges' squared height. That of both chromas together reaches 510.
_KINDS = 19
# How far compression moves the mean saturation.
_SATURATION_LEVELS, _SATURATION_SHARE = 1.5, 0.08


@kernel
def ranges_of(plane: np.ndarray) -> np.ndarray:
    """From the darkest to the lightest of each pixel and its neighbours."""
    rows, columns = plane.shape
    out = np.empty_like(plane)
    least, most = np.empty(columns + 2, np.uint8), np.empty(columns + 2, np.uint8)
    for y in range(rows):
        above, here, below = plane[max(y - 1, 0)], plane[y], plane[min(y + 1, rows - 1)]
        for x in range(columns):
            least[x + 1], most[x + 1] = min(above[x], here[x], below[x]), max(above[x], here[x], below[x])
        least[0], most[0], least[-1], most[-1] = least[1], most[1], least[-2], most[-2]
        for x in range(columns):
            out[y, x] = max(most[x], most[x + 1], most[x + 2]) - min(least[x], least[x + 1], least[x + 2])
    return out


@kernel
def _edges(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """The greater of their ranges."""
    edges = ranges_of(ours)
    out, others = edges.reshape(-1), ranges_of(theirs).reshape(-1)
    for place in range(len(out)):
        out[place] = max(out[place], others[place])
    return edges


@kernel
def cell_sums(ours: np.ndarray, theirs: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """(3, rows, columns) of cells: the sums of the differences, of their squares, and of the edges' heights."""
    rows, columns = ours.shape
    sums = np.empty((3, -(-rows // CELL), -(-columns // CELL)), np.int32)
    lines = np.empty((3, sums.shape[2] * CELL), np.int32)
    differences, squares, heights = lines[0], lines[1], lines[2]
    for row in range(sums.shape[1]):
        lines[:] = 0
        for y in range(row * CELL, min((row + 1) * CELL, rows)):
            our, their, edge = ours[y], theirs[y], edges[y]
            for x in range(columns):
                apart = np.int32(our[x]) - np.int32(their[x])
                differences[x] += apart
                squares[x] += apart * apart
                heights[x] += edge[x]
        for kind in range(3):
            line, out = lines[kind], sums[kind, row]
            for column in range(len(out)):
                total = 0
                for x in range(CELL):
                    total += line[CELL * column + x]
                out[column] = total
    return sums


@kernel
def _pixel_misfit(first: np.ndarray, other: np.ndarray, ranges: np.ndarray, plane: int, unusual: float) -> float:
    peaks, differences, heights = np.zeros(256, np.uint8), 0, 1
    ours, theirs, edges = first.reshape(-1), other.reshape(-1), ranges.reshape(-1)
    gaps = np.empty_like(ours)
    for place in range(len(gaps)):
        gaps[place] = max(ours[place], theirs[place]) - min(ours[place], theirs[place])
    for place in range(len(gaps) if plane == 0 else 0):
        differences += int(np.int32(gaps[place]) * np.int32(edges[place]))
        heights += (edges[place] + np.int32(16)) * edges[place]
    for place in range(len(gaps)):
        if gaps[place] > _UNUSUAL_LEVELS:  # Few are, and no lesser one could be a misfit.
            peaks[edges[place]] = max(peaks[edges[place]], gaps[place])
    worst = 0.0
    for edge in range(256):
        allowed = _PIXEL[plane] + _ON_EDGE[plane] * edge
        if plane == 0:
            allowed = min(allowed, unusual * (_UNUSUAL_LEVELS + _UNUSUAL_TIMES * (edge + 16) * differences / heights))
        worst = max(worst, peaks[edge] / allowed)
    return worst


@kernel
def _block_misfit(sums: np.ndarray, plane: int, cells: int, levels: int) -> float:
    _, rows, columns = sums.shape
    worst = 0.0
    for top in range(0, rows, cells):
        for left in range(0, columns, cells):
            difference = edges = 0
            for y in range(top, min(top + cells, rows)):
                for x in range(left, min(left + cells, columns)):
                    difference, edges = difference + sums[0, y, x], edges + sums[2, y, x]
            worst = max(worst, abs(difference) / (levels * (cells * CELL) ** 2 + _BLOCK_ON_EDGE[plane] * edges))
    return worst


@kernel
def odd_misfit(sums: np.ndarray, rounding: float) -> float:
    """A stamp or a smudge is one block that differs far more than the others whose edges are about as high.

    The outermost cells are left out, since each program resamples a border in its own way.
    """
    _, rows, columns = sums.shape
    totals, counts, peaks, pixels = np.zeros(_KINDS), np.zeros(_KINDS), np.zeros(_KINDS), (_ODD * CELL) ** 2
    for top in range(1, rows - _ODD):
        for left in range(1, columns - _ODD):
            squares = edges = 0
            for y in range(_ODD):
                for x in range(_ODD):
                    squares, edges = squares + sums[1, top + y, left + x], edges + sums[2, top + y, left + x]
            # A float's exponent is a logarithm that costs nothing.
            kind = int(np.float32(1 + (edges / pixels) ** 2).view(np.int32) >> 23) - 127
            totals[kind] += squares
            counts[kind] += 1
            peaks[kind] = max(peaks[kind], squares)
    usual, worst = totals[0] / max(counts[0], 1), 0.0
    for kind in range(len(totals) - 1):
        usual = max(usual, totals[kind + 1] / max(counts[kind + 1], 1))
        worst = max(worst, peaks[kind] / (usual + rounding**2 * pixels))
    return np.sqrt(worst) / (_ODD_TIMES * max(rows * columns / _USUAL_CELLS, 1) ** _BY_CHANCE)


@kernel
def _mean_chroma(plane: np.ndarray) -> float:
    total, levels = 0, plane.reshape(-1)
    for place in range(len(levels)):
        total += int(abs(np.int64(levels[place]) - 128))
    return total / len(levels)


@kernel
def misfit(first: np.ndarray, other: np.ndarray, unusual: float) -> float:
    """The worst difference. `unusual` scales how far a pixel may stand out from the rest."""
    worst = saturation = other_saturation = 0.0
    chroma = np.zeros((3, -(-first.shape[0] // CELL), -(-first.shape[1] // CELL)), np.int32)
    for plane in range(3):
        ours, theirs = plane_of(first, plane), plane_of(other, plane)
        edges = _edges(ours, theirs)
        sums = cell_sums(ours, theirs, edges)
        worst = max(
            worst,
            _pixel_misfit(ours, theirs, edges, plane, unusual),
            _block_misfit(sums, plane, _SMALL, _SMALL_BLOCK[plane]),
            _block_misfit(sums, plane, _LARGE, _LARGE_BLOCK[plane]),
        )
        if plane == 0:
            worst = max(worst, odd_misfit(sums, _LUMA_ROUNDING))
        else:
            both, more = chroma.reshape(-1), sums.reshape(-1)
            for place in range(len(both)):
                both[place] += more[place]
            saturation, other_saturation = saturation + _mean_chroma(ours), other_saturation + _mean_chroma(theirs)
    faded = abs(other_saturation - saturation) / (_SATURATION_LEVELS + _SATURATION_SHARE * saturation)
    return max(worst, odd_misfit(chroma, _CHROMA_ROUNDING), faded)


@kernel
def fine_misfit(first: np.ndarray, other: np.ndarray) -> float:
    """Of two that were not shrunk, and so still show their compression. Only an odd block of luma counts."""
    ours, theirs = plane_of(first, 0), plane_of(other, 0)
    return odd_misfit(cell_sums(ours, theirs, _edges(ours, theirs)), _LUMA_ROUNDING)
