"""The adaptive distribution of colour shades, ADCS (colour paper, section 4.1)."""

import numpy as np

from ..compiled import kernel
from ..quantize.agglomeration import agglomerate, nearest
from ..quantize.bins import color_bins

# Shares are whole ten-thousandths and colours are whole tenths, which DuckDB stores in few bits.
SHARE_STEPS = 10_000


@kernel
def by_region(luv: np.ndarray, labels: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The pixels' colours, region after region: for each, all its L, then its U, then its V."""
    height, width = labels.shape
    cursors, total = np.empty(len(sizes), np.uint64), 0
    for region in range(len(sizes)):
        cursors[region] = total
        total += 3 * sizes[region]
    out = np.empty(total, np.float32)
    for y in range(height):
        x = 0
        while x < width:
            region, start = labels[y, x], x
            while x < width and labels[y, x] == region:
                x += 1
            if region >= 0:
                for plane in range(3):
                    source, target = (
                        luv[plane, y, start:x],
                        out[np.int64(cursors[region]) + plane * sizes[region] :],
                    )
                    for j in range(len(source)):
                        target[j] = source[j]
                cursors[region] += x - start
    return out


@kernel
def shades_of(colors: np.ndarray) -> np.ndarray:
    """Rows of (l, u, v, share), commonest first, for one region's `colors`, (3, n)."""
    bins, weights = color_bins(colors, 8.0)
    return reduce_colors(bins, weights)


@kernel
def reduce_colors(bins: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The shades of colours, (3, n), whose weights sum to 1."""
    centers = agglomerate(bins, weights, most=16, competition=1.0, min_share=0.005, spacing=2.5, rounds=4)
    owners = nearest(bins, centers)
    # Each shade is the plain mean of its pixels: fuzzy prototypes lean towards each other.
    sums = np.zeros((len(centers), 4))
    for j in range(len(owners)):
        sums[owners[j], 3] += weights[j]
        for axis in range(3):
            sums[owners[j], axis] += np.float64(weights[j]) * bins[axis, j]

    shades, count, remaining = np.empty((len(centers), 4), np.float32), 0, SHARE_STEPS
    while count < len(centers):
        largest = 0
        for i in range(len(centers)):
            if sums[i, 3] > sums[largest, 3]:
                largest = i
        steps = np.floor(sums[largest, 3] * SHARE_STEPS)
        if steps < 1:
            break
        for axis in range(3):
            shades[count, axis] = np.floor(10 * sums[largest, axis] / sums[largest, 3] + 0.5) / 10
        shades[count, 3] = steps
        remaining -= int(steps)
        sums[largest, 3] = 0
        count += 1
    for i in range(count):
        extra = (remaining + count - 1 - i) // count
        shades[i, 3] = np.float64(shades[i, 3] + extra) / SHARE_STEPS
    return shades[:count]


@kernel
def self_term(shades: np.ndarray) -> float:
    """S(X, X) = Σ p_i p_j |c_i − c_j|: the part of eq. 12 that one signature decides."""
    total = 0.0
    for i in range(len(shades)):
        for j in range(i):
            squared = 0.0
            for axis in range(3):
                squared += (np.float64(shades[i, axis]) - np.float64(shades[j, axis])) ** 2
            total += 2 * np.float64(shades[i, 3]) * np.float64(shades[j, 3]) * np.sqrt(squared)
    return total
