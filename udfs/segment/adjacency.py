"""Merging neighbours on the region adjacency graph (colour paper, section 3.3)."""

from typing import NamedTuple

import numpy as np

from ..compiled import kernel
from .ldqc import embedding

# The paper's smallest region, as a share of the pixels.
MIN_AREA = 0.015
# A smaller one is dropped when its closest neighbour is further than this quadratic distance.
CLOSE = 0.62

# The weights of `_cost`'s terms, in order. `benchmarks/fit_merging.py` fits them.
WEIGHTS = np.array([3.14, 0.96, 1.37, 0.95, 3.67, 1.89, -1.84, 0.42, -1.85, 0.61, -0.01, -0.77, -0.56])
# Those lean on chroma, and would leave most black-and-white photos in one piece.
MONOCHROME_WEIGHTS = np.array([1.23, 1.35, 0, 0, 4.16, 0, -3.45, -0.71, 0, 0.52, -0.01, -0.77, -0.43])

# The columns of `Adjacency.nodes` and `Adjacency.borders`. All are sums, so a merge adds them.
PIXELS, L, U, V, GRAIN, CHROMA_GRAIN, PERIMETER = range(7)
LENGTH, STRENGTH, CHROMA_STRENGTH = range(3)


class Adjacency(NamedTuple):
    nodes: np.ndarray
    borders: np.ndarray
    # Colour histograms, embedded for the quadratic distance: whole, and with little lightness.
    colors: np.ndarray
    hues: np.ndarray


@kernel
def _measure(
    labels: np.ndarray, count: int, quantized: np.ndarray, colors: int, luv: np.ndarray, gradient: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    height, width = labels.shape
    nodes, borders = np.zeros((count, 7)), np.zeros((count, count, 3), np.float32)
    histograms = np.zeros((count, colors), np.float32)
    # Roots keep one strong edge from standing for a whole region or border.
    roots = np.sqrt(gradient)
    for y in range(height):
        for x in range(width):
            a = labels[y, x]
            if a < 0:
                continue
            own = np.uint32(a)
            histograms[own, np.uint32(quantized[y, x])] += 1
            nodes[own, PIXELS] += 1
            for plane in range(3):
                nodes[own, L + plane] += luv[plane, y, x]
            for plane in range(2):
                nodes[own, GRAIN + plane] += roots[plane, y, x]
            for i, j in ((min(y + 1, height - 1), x), (y, min(x + 1, width - 1))):
                b = labels[np.uint32(i), np.uint32(j)]
                if b != a and b >= 0:
                    for one, other in ((a, b), (b, a)):
                        nodes[one, PERIMETER] += 1
                        borders[one, other, LENGTH] += 1
                        for plane in range(2):
                            borders[one, other, STRENGTH + plane] += max(roots[plane, y, x], roots[plane, i, j])
    return nodes, borders, histograms


def adjacency(
    labels: np.ndarray,
    count: int,
    colors: np.ndarray,
    quantized: np.ndarray,
    luv: np.ndarray,
    gradient: np.ndarray,
) -> Adjacency:
    nodes, borders, histograms = _measure(labels, count, quantized, len(colors), luv, gradient)
    return Adjacency(nodes, borders, histograms @ embedding(colors, 1.0), histograms @ embedding(colors, 0.15))


def weights_for(nodes: np.ndarray) -> np.ndarray:
    """The weights that suit a picture. They blend, so that a slight tint changes little.

    A picture is monochrome when its chroma follows its lightness, and gently: grey, sepia or cyanotype.
    """
    nodes = nodes[nodes[:, PIXELS] > 0]
    shares, means = nodes[:, PIXELS] / nodes[:, PIXELS].sum(), nodes[:, L : V + 1] / nodes[:, [PIXELS]]
    roots, offsets = np.sqrt(shares)[:, None], means - shares @ means
    tones, chroma = roots * np.vander(offsets[:, 0], 3), roots * offsets[:, 1:]
    unexplained = np.linalg.norm(chroma - tones @ np.linalg.lstsq(tones, chroma, rcond=1e-9)[0])
    slope = np.linalg.norm(chroma) / (np.linalg.norm(tones[:, 1]) + 0.1)
    colorful = max(np.interp(unexplained, [1.5, 3], [0, 1]), np.interp(slope, [0.6, 0.9], [0, 1]))
    return colorful * WEIGHTS + (1 - colorful) * MONOCHROME_WEIGHTS


@kernel
def _apart(sums: np.ndarray, nodes: np.ndarray, a: int, b: int) -> float:
    """The quadratic distance between two regions' mean histograms."""
    squared, per_a, per_b = 0.0, 1 / nodes[a, PIXELS], 1 / nodes[b, PIXELS]
    for axis in range(sums.shape[1]):
        squared += (sums[a, axis] * per_a - sums[b, axis] * per_b) ** 2
    return np.sqrt(squared)


@kernel
def _cost(
    nodes: np.ndarray,
    borders: np.ndarray,
    colors: np.ndarray,
    hues: np.ndarray,
    a: int,
    b: int,
    total: float,
    w: np.ndarray,
) -> float:
    """Negative where two neighbours look like one thing. The scale is absolute, not the image's."""
    size_a, size_b, length = nodes[a, PIXELS], nodes[b, PIXELS], borders[a, b, LENGTH]
    light_a, light_b = nodes[a, L] + 15 * size_a, nodes[b, L] + 15 * size_b
    saturation = np.hypot(nodes[a, U] / light_a - nodes[b, U] / light_b, nodes[a, V] / light_a - nodes[b, V] / light_b)
    grain_a, grain_b = nodes[a, GRAIN] / size_a, nodes[b, GRAIN] / size_b
    return (
        w[0]
        + w[1] * np.log(_apart(colors, nodes, a, b) + 0.03)
        + w[2] * np.log(_apart(hues, nodes, a, b) + 0.03)
        + w[3] * np.log(saturation + 0.03)
        + w[4] * np.log(borders[a, b, STRENGTH] / length + 0.3)
        + w[5] * np.log(borders[a, b, CHROMA_STRENGTH] / length + 0.3)
        + w[6] * np.log(min(grain_a, grain_b) + 0.3)
        + w[7] * np.log(max(grain_a, grain_b) + 0.3)
        + w[8] * np.log(nodes[a, CHROMA_GRAIN] / size_a + nodes[b, CHROMA_GRAIN] / size_b + 0.6)
        + w[9] * np.log(min(size_a, size_b) / total)
        + w[10] * np.log(max(size_a, size_b) / total)
        + w[11] * np.log(length / min(nodes[a, PERIMETER], nodes[b, PERIMETER]))
        + w[12] * np.log(length / np.sqrt(min(size_a, size_b)))
    )


@kernel
def _cheapest(costs: np.ndarray, a: int) -> int:
    best = 0
    for b in range(len(costs)):
        if costs[a, b] < costs[a, best]:
            best = b
    return best


@kernel
def merge(
    nodes: np.ndarray,
    borders: np.ndarray,
    colors: np.ndarray,
    hues: np.ndarray,
    weights: np.ndarray,
    threshold: float,
) -> np.ndarray:
    """For each region of an `Adjacency`, which this uses up: the region that it joins, or -1.

    First the cheapest pair merges, while its cost is under `threshold`. Then each region under
    MIN_AREA joins its cheapest close neighbour, or is dropped.
    """
    count, total = len(nodes), 0.0
    for a in range(count):
        total += nodes[a, PIXELS]
    costs, owners, partners = np.full((count, count), np.float32(np.inf)), np.arange(count), np.arange(count)
    for a in range(count):
        for b in range(a):
            if borders[a, b, LENGTH] > 0:
                costs[a, b] = costs[b, a] = _cost(nodes, borders, colors, hues, a, b, total, weights)
    for a in range(count):
        partners[a] = _cheapest(costs, a)

    only_small = False
    while True:
        a, lowest = -1, np.inf if only_small else threshold
        for i in range(count):
            eligible = owners[i] == i and not (only_small and nodes[i, PIXELS] >= MIN_AREA * total)
            if eligible and costs[i, partners[i]] < lowest:
                a, lowest = i, costs[i, partners[i]]
        if a < 0:
            if only_small:
                break
            only_small = True
            continue
        b = partners[a]
        if only_small and _apart(colors, nodes, a, b) > CLOSE:
            costs[a, b] = np.inf
            partners[a] = _cheapest(costs, a)
            continue

        for k in range(nodes.shape[1]):
            nodes[a, k] += nodes[b, k]
        nodes[a, PERIMETER] -= 2 * borders[a, b, LENGTH]
        for k in range(colors.shape[1]):
            colors[a, k] += colors[b, k]
            hues[a, k] += hues[b, k]
        for i in range(count):
            costs[i, b] = np.inf
            if owners[i] == b:
                owners[i] = a
            elif owners[i] == i and i != a and borders[a, i, LENGTH] + borders[b, i, LENGTH] > 0:
                for k in range(3):
                    borders[i, a, k] = borders[a, i, k] = borders[a, i, k] + borders[b, i, k]
                costs[a, i] = costs[i, a] = _cost(nodes, borders, colors, hues, a, i, total, weights)
                partners[i] = _cheapest(costs, i)
        partners[a] = _cheapest(costs, a)

    for i in range(count):
        if nodes[owners[i], PIXELS] < MIN_AREA * total:
            owners[i] = -1
    return owners
