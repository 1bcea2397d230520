"""Fuzzy c-means with a spatial term (Peano paper, section 4)."""

import numpy as np

from ..compiled import kernel
from ..describe.motifs import SHAPES, optimal_scans
from ..quantize.agglomeration import seed, squared_distances
from .cells import scattered, window_sums

f32 = np.float32
CLASSES, ROUNDS = 16, 5
# α in eq. 4, as a multiple of the mean squared distance from a cell to its nearest class.
SPATIAL_WEIGHT = 8.0
# Where the planes of `_cell_sums` start. The first three groups have three each: L, u and v, or the shapes of motif.
COLOR, SQUARES, MOTIFS, PIXELS = 0, 3, 6, 9
# What the features count, in CIELUV units.
_MEAN_WEIGHTS, _DEVIATION_WEIGHT, _MOTIF_WEIGHT = (0.7, 1, 1), 0.7, 6
_FEATURE_WEIGHTS = np.array([*_MEAN_WEIGHTS, *[_DEVIATION_WEIGHT] * 3, *[_MOTIF_WEIGHT] * 3], f32)[:, None, None]


@kernel
def _cell_sums(luv: np.ndarray, shapes: np.ndarray, valid: np.ndarray, side: int) -> np.ndarray:
    """By cell: the sums of each plane, of its squares, of each shape of motif, and of the pixels."""
    height, width = valid.shape
    sums = np.zeros((PIXELS + 1, -(-height // side), -(-width // side)), f32)
    column = np.arange(width) // side
    for y in range(height):
        row = y // side
        for x in range(width):
            if valid[y, x]:
                for plane in range(3):
                    sums[COLOR + plane, row, column[x]] += luv[plane, y, x]
                    sums[SQUARES + plane, row, column[x]] += luv[plane, y, x] * luv[plane, y, x]
                if y // 2 < shapes.shape[0] and x // 2 < shapes.shape[1]:
                    sums[MOTIFS + shapes[y // 2, x // 2], row, column[x]] += 1
                sums[PIXELS, row, column[x]] += 1
    return sums


@kernel
def memberships(squared: np.ndarray, support: np.ndarray, alpha: float, out: np.ndarray) -> None:
    """u_ij ∝ 1 / (d²_ij + α exp(−support_ij)), which minimises eq. 4 with m = 2 and fixed neighbours.

    All are (classes, cells), and `support` is Σ u² over each cell's neighbours.
    """
    classes, count = squared.shape
    total = np.zeros(count, f32)
    for i in range(classes):
        u, row, near = out[i], squared[i], support[i]
        for j in range(count):
            # exp(−s) as a polynomial to the 16th power, which vectorises where a call would not.
            t = near[j] * f32(-1 / 16)
            decay = f32(1) + t * (f32(1) + t * (f32(1 / 2) + t * (f32(1 / 6) + t * f32(1 / 24))))
            for _ in range(4):
                decay *= decay
            u[j] = f32(1) / (row[j] + f32(alpha) * decay + f32(1e-6))
            total[j] += u[j]
    for i in range(classes):
        u = out[i]
        for j in range(count):
            u[j] /= total[j]


def classify_cells(luv: np.ndarray, valid: np.ndarray, side: int) -> np.ndarray:
    """Each cell's class, or -1 for an empty cell."""
    sums = _cell_sums(luv, SHAPES[optimal_scans(luv[0])], valid, side)
    occupied, windows = sums[PIXELS] > 0, window_sums(sums)
    features = windows[:PIXELS] / np.maximum(windows[PIXELS], 1)
    features[SQUARES:MOTIFS] = np.sqrt(np.maximum(features[SQUARES:MOTIFS] - features[COLOR:SQUARES] ** 2, 0))
    points = (features * _FEATURE_WEIGHTS).reshape(len(features), -1)

    sample = points.take(scattered(occupied, 900), axis=1)
    centers = seed(sample, np.ones(sample.shape[1], f32), CLASSES, 3.0)
    squared, u, support = (np.zeros((len(centers), occupied.size), f32) for _ in range(3))
    for step in range(ROUNDS):
        for center, row in zip(centers, squared, strict=True):
            squared_distances(points, center, row)
        alpha = SPATIAL_WEIGHT * float(squared.min(axis=0).mean(where=occupied.ravel())) if step else 0.0
        memberships(squared, support, alpha, u)
        pull = u * u * occupied.ravel()
        centers = np.einsum("ij,kj->ik", pull, points) / (pull.sum(axis=1, keepdims=True) + f32(1e-20))
        support = window_sums(pull.reshape(-1, *occupied.shape)).reshape(pull.shape) - pull
    return np.where(occupied, u.argmax(axis=0).reshape(occupied.shape), -1).astype(np.int32)
