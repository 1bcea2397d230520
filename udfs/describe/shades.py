"""The adaptive distribution of colour shades, ADCS (colour paper, section 4.1)."""

from typing import NamedTuple

import numpy as np

from ..compiled import kernel
from ..quantize.agglomeration import agglomerate, nearest
from ..quantize.bins import color_bins
from ..records import Ragged, Records
from ..values import SKETCH_SIZE
from .sketch import sketch_of

# Shares are whole ten-thousandths and colours are whole tenths, which DuckDB stores in few bits.
SHARE_STEPS = 10_000
MOST_SHADES = 16


class Palettes(NamedTuple):
    """Value i has shades[starts[i]:starts[i + 1]], which are rows of (l, u, v, share)."""

    shades: np.ndarray
    starts: np.ndarray
    self_terms: np.ndarray
    sketches: np.ndarray

    @property
    def adcs(self) -> Records:
        shades = Ragged(self.starts, dict(zip(("l", "u", "v", "share"), self.shades.T, strict=True)))
        return {"shades": shades, "self": self.self_terms, "sketch": self.sketches.astype(np.float32)}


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
def palettes(pixels: np.ndarray, sizes: np.ndarray, most: np.ndarray) -> tuple[np.ndarray, ...]:
    """The `Palettes` of the regions that `by_region` has laid out, each of its `most` shades or fewer; and their mean colours."""
    count, first = len(sizes), 0
    shades, starts = np.empty((most.sum(), 4), np.float32), np.zeros(count + 1, np.int64)
    self_terms, sketches, means = np.empty(count), np.empty((count, SKETCH_SIZE)), np.zeros((count, 3))
    for region in range(count):
        colors = pixels[first : first + 3 * sizes[region]].reshape(3, -1)
        first += colors.size
        bins, weights = color_bins(colors, 8.0 if most[region] == MOST_SHADES else 2.0)
        own = reduce_colors(bins, weights, most[region])
        starts[region + 1], self_terms[region] = starts[region] + len(own), self_term(own)
        for axis, value in enumerate(sketch_of(own, self_terms[region])):
            sketches[region, axis] = value
        for shade in range(len(own)):
            for axis in range(4):
                shades[starts[region] + shade, axis] = own[shade, axis]
        for axis in range(3):
            for value in colors[axis]:
                means[region, axis] += value
            means[region, axis] /= sizes[region]
    return shades[: starts[count]], starts, self_terms, sketches, means


@kernel
def reduce_colors(bins: np.ndarray, weights: np.ndarray, most: int) -> np.ndarray:
    """Rows of (l, u, v, share), commonest first, for colours, (3, n), whose weights sum to 1."""
    rounds = 4 if most == MOST_SHADES else 0  # A few shades have little to compete for.
    centers = agglomerate(bins, weights, most=most, competition=1.0, min_share=0.005, spacing=2.5, rounds=rounds)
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
