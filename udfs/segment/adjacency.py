"""Merging neighbours on the region adjacency graph (colour paper, section 3.3)."""

from typing import Any, NamedTuple

import numpy as np

from ..compiled import kernel
from .ldqc import embedding

# The paper's smallest region, as a share of the pixels.
MIN_AREA = 0.015
# A smaller one is dropped when its closest neighbour is further than this quadratic distance.
CLOSE = 0.62


class CostWeights(NamedTuple):
    """Each but `bias` weighs the logarithm of one fact about two neighbours. `benchmarks/fit_merging.py` fits them."""

    bias: float
    # How far apart they are.
    colors: float
    hues: float
    saturation: float
    # The mean gradient along their border.
    edge: float
    chroma_edge: float
    # The mean gradient inside them.
    smoother_grain: float
    rougher_grain: float
    chroma_grain: float
    # Their shares of the picture.
    smaller_area: float
    larger_area: float
    # Their border's length: against the shorter perimeter, and against the root of the smaller area.
    border_share: float
    border_span: float


WEIGHTS = CostWeights(
    bias=3.14,
    colors=0.96, hues=1.37, saturation=0.95,
    edge=3.67, chroma_edge=1.89,
    smoother_grain=-1.84, rougher_grain=0.42, chroma_grain=-1.85,
    smaller_area=0.61, larger_area=-0.01,
    border_share=-0.77, border_span=-0.56,
)  # fmt: skip
# Those lean on chroma, and would leave most black-and-white photos in one piece.
MONOCHROME_WEIGHTS = CostWeights(
    bias=1.23,
    colors=1.35, hues=0.0, saturation=0.0,
    edge=4.16, chroma_edge=0.0,
    smoother_grain=-3.45, rougher_grain=-0.71, chroma_grain=0.0,
    smaller_area=0.52, larger_area=-0.01,
    border_share=-0.77, border_span=-0.43,
)  # fmt: skip
# Where each lies in the array that the kernels take.
PLACE: Any = CostWeights._make(range(len(WEIGHTS)))
# Added before a logarithm, so that what is too slight to see counts as nothing.
FAINT_COLOR, FAINT_GRADIENT = 0.03, 0.3
# Added to lightness, or the noise of a dark region would pass for saturation.
DARK = 15
# How much lightness counts in `Adjacency.hues`.
HUE_LIGHTNESS = 0.15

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
    return Adjacency(nodes, borders, histograms @ embedding(colors, 1.0), histograms @ embedding(colors, HUE_LIGHTNESS))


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
    return colorful * np.array(WEIGHTS) + (1 - colorful) * np.array(MONOCHROME_WEIGHTS)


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
    weights: np.ndarray,
) -> float:
    """Negative where two neighbours look like one thing. The scale is absolute, not the image's."""
    size_a, size_b, length = nodes[a, PIXELS], nodes[b, PIXELS], borders[a, b, LENGTH]
    light_a, light_b = nodes[a, L] + DARK * size_a, nodes[b, L] + DARK * size_b
    saturation = np.hypot(nodes[a, U] / light_a - nodes[b, U] / light_b, nodes[a, V] / light_a - nodes[b, V] / light_b)
    grain_a, grain_b = nodes[a, GRAIN] / size_a, nodes[b, GRAIN] / size_b
    return (
        weights[PLACE.bias]
        + weights[PLACE.colors] * np.log(_apart(colors, nodes, a, b) + FAINT_COLOR)
        + weights[PLACE.hues] * np.log(_apart(hues, nodes, a, b) + FAINT_COLOR)
        + weights[PLACE.saturation] * np.log(saturation + FAINT_COLOR)
        + weights[PLACE.edge] * np.log(borders[a, b, STRENGTH] / length + FAINT_GRADIENT)
        + weights[PLACE.chroma_edge] * np.log(borders[a, b, CHROMA_STRENGTH] / length + FAINT_GRADIENT)
        + weights[PLACE.smoother_grain] * np.log(min(grain_a, grain_b) + FAINT_GRADIENT)
        + weights[PLACE.rougher_grain] * np.log(max(grain_a, grain_b) + FAINT_GRADIENT)
        + weights[PLACE.chroma_grain]
        * np.log(nodes[a, CHROMA_GRAIN] / size_a + nodes[b, CHROMA_GRAIN] / size_b + 2 * FAINT_GRADIENT)
        + weights[PLACE.smaller_area] * np.log(min(size_a, size_b) / total)
        + weights[PLACE.larger_area] * np.log(max(size_a, size_b) / total)
        + weights[PLACE.border_share] * np.log(length / min(nodes[a, PERIMETER], nodes[b, PERIMETER]))
        + weights[PLACE.border_span] * np.log(length / np.sqrt(min(size_a, size_b)))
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
