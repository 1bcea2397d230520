"""Local distributions of quantised colours (colour paper, sections 3.1 and 3.2)."""

import numpy as np

from ..compiled import kernel
from ..imaging.color import GAMUT_DIAMETER
from ..quantize.agglomeration import agglomerate, nearest
from ..quantize.bins import color_bins
from .cells import scattered, window_sums

# Shadows change lightness more than hue, so lightness counts for less between windows.
WINDOW_LIGHTNESS = 0.5


def quantize(luv: np.ndarray, valid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The image's own few colours, (n, 3), and each pixel's index among them."""
    pixels = luv.reshape(3, -1)
    bins, shares = color_bins(pixels.take(scattered(valid, 6000), axis=1), 5.0)
    colors = agglomerate(bins, shares, most=16, competition=0.5, min_share=0.003, spacing=2.0, rounds=5)
    return colors, nearest(pixels, colors).reshape(valid.shape)


def embedding(colors: np.ndarray, lightness: float) -> np.ndarray:
    """A matrix E such that |(x − y) E| is the quadratic distance (eq. 6) of histograms x and y."""
    scaled = colors * np.array([lightness, 1, 1])
    apart = np.linalg.norm(scaled[:, None] - scaled, axis=2) / GAMUT_DIAMETER
    # On vectors that sum to zero, this matrix acts as A = 1 − d/d_max does, and it has a root.
    similarity = apart[1:, :1] + apart[:1, 1:] - apart[1:, 1:]
    root = np.zeros((len(colors), max(len(colors) - 1, 1)), np.float32)
    root[1:, : len(colors) - 1] = np.linalg.cholesky(similarity + 1e-9 * np.eye(len(colors) - 1))
    return root


@kernel
def _cell_histograms(quantized: np.ndarray, valid: np.ndarray, colors: int, side: int) -> np.ndarray:
    height, width = quantized.shape
    counts = np.zeros((colors, -(-height // side), -(-width // side)), np.float32)
    column = np.arange(width) // side
    for y in range(height):
        row = y // side
        for x in range(width):
            counts[quantized[y, x], row, column[x]] += valid[y, x]
    return counts


@kernel
def _embed(histograms: np.ndarray, root: np.ndarray) -> np.ndarray:
    """rootᵀ × histograms. BLAS would wake its threads for this, which costs more than the product."""
    points = np.zeros((root.shape[1], histograms.shape[1]), np.float32)
    for axis in range(root.shape[1]):
        for color in range(len(root)):
            target, source, weight = points[axis], histograms[color], root[color, axis]
            for j in range(len(target)):
                target[j] += weight * source[j]
    return points


def classify_cells(colors: np.ndarray, quantized: np.ndarray, valid: np.ndarray, side: int) -> np.ndarray:
    """Cluster the windows around the cells. Gives each cell's class, or -1 for an empty cell."""
    counts = _cell_histograms(quantized, valid, len(colors), side)
    occupied = counts.sum(axis=0) > 0
    windows = window_sums(counts).reshape(len(colors), -1)
    points = _embed(windows / np.maximum(windows.sum(axis=0), 1), embedding(colors, WINDOW_LIGHTNESS))
    sample = scattered(occupied, 900)
    weights = np.full(len(sample), 1 / len(sample), np.float32)
    centers = agglomerate(
        points.take(sample, axis=1),
        weights,
        most=20,
        competition=0.5,
        min_share=0.005,
        spacing=0.02,
        rounds=4,
    )
    return np.where(occupied, nearest(points, centers).reshape(occupied.shape), np.int32(-1))
