"""Competitive agglomeration (colour paper, section 2): clustering that finds its own count."""

import numpy as np

from ..compiled import kernel, lean_kernel

f32 = np.float32
# τ in eq. 5.
DECAY = 10.0


@lean_kernel
def squared_distances(points: np.ndarray, center: np.ndarray, out: np.ndarray) -> None:
    for j in range(len(out)):
        out[j] = 0
    for axis in range(len(center)):
        row, coordinate = points[axis], center[axis]
        for j in range(len(out)):
            difference = row[j] - coordinate
            out[j] += difference * difference


@kernel
def seed(points: np.ndarray, weights: np.ndarray, most: int, spacing: float) -> np.ndarray:
    """Up to `most` prototypes, drawn as in k-means++ but from a fixed sequence."""
    dimensions, count = points.shape
    centers = np.empty((most, dimensions), f32)
    gaps, latest = np.full(count, f32(1e9)), np.empty(count, f32)
    for found in range(most):
        total = 0.0
        for j in range(count):
            total += weights[j] * gaps[j]
        if total == 0:
            return centers[:found]
        remaining, pick = total * ((0.5 + found * 0.6180339887) % 1), 0
        for j in range(count):
            if gaps[j] > 0:
                pick = j
                remaining -= weights[j] * gaps[j]
                if remaining <= 0:
                    break
        for axis in range(dimensions):
            centers[found, axis] = points[axis, pick]
        squared_distances(points, centers[found], latest)
        for j in range(count):
            gaps[j] = min(gaps[j], latest[j]) if latest[j] > spacing * spacing else f32(0)
    return centers


@kernel
def memberships(squared: np.ndarray, sizes: np.ndarray, alpha: float, out: np.ndarray) -> None:
    """u_ij = (1/d²_ij) / Σ_k 1/d²_kj + α (N_i − N̄_j) / d²_ij, clipped to [0, 1] and renormalised.

    `squared` and `out` are (clusters, points); `sizes` holds N_i.
    """
    clusters, count = squared.shape
    closeness, mean_size, total = np.zeros(count, f32), np.zeros(count, f32), np.zeros(count, f32)
    for i in range(clusters):
        row, u, size = squared[i], out[i], sizes[i]
        for j in range(count):
            u[j] = f32(1) / (row[j] + f32(1e-6))
            closeness[j] += u[j]
            mean_size[j] += size * u[j]
    for j in range(count):
        closeness[j] = f32(1) / closeness[j]
        mean_size[j] *= closeness[j]
    for i in range(clusters):
        u, size = out[i], sizes[i]
        for j in range(count):
            u[j] = min(max(u[j] * (closeness[j] + f32(alpha) * (size - mean_size[j])), f32(0)), f32(1))
            total[j] += u[j]
    for j in range(count):
        total[j] = f32(1) / (total[j] + f32(1e-20))
    for i in range(clusters):
        u = out[i]
        for j in range(count):
            u[j] *= total[j]


@kernel
def _discard(centers: np.ndarray, sizes: np.ndarray, clusters: int, min_share: float) -> int:
    """Drop the clusters under `min_share`, and give the new count.

    The smallest goes first and leaves its size to its nearest rival. Dropping them all at once
    would lose a small object that several clusters share.
    """
    while clusters > 1:
        weakest = 0
        for i in range(clusters):
            if sizes[i] < sizes[weakest]:
                weakest = i
        if sizes[weakest] >= min_share:
            break
        heir, closest = 0, np.inf
        for i in range(clusters):
            squared = 0.0
            for axis in range(centers.shape[1]):
                squared += (centers[i, axis] - centers[weakest, axis]) ** 2
            if i != weakest and squared < closest:
                heir, closest = i, squared
        sizes[heir] += sizes[weakest]
        clusters -= 1
        sizes[weakest] = sizes[clusters]
        for axis in range(centers.shape[1]):
            centers[weakest, axis] = centers[clusters, axis]
    return clusters


@kernel
def agglomerate(
    points: np.ndarray,
    weights: np.ndarray,
    most: int,
    competition: float,
    min_share: float,
    spacing: float,
    rounds: int,
) -> np.ndarray:
    """The prototypes, (clusters, dimensions), of float32 `points`, (dimensions, n).

    `weights` sum to 1. `most` is the first guess at C, `competition` is η₀ and `min_share` is ε.
    No two prototypes start closer than `spacing`.
    """
    dimensions, count = points.shape
    centers = seed(points, weights, most, spacing)
    clusters = len(centers)
    squared, u = np.empty((clusters, count), f32), np.empty((clusters, count), f32)
    sizes, pull = np.zeros(clusters, f32), np.empty(count, f32)
    alpha = 0.0
    for k in range(rounds):
        for i in range(clusters):
            squared_distances(points, centers[i], squared[i])
        memberships(squared[:clusters], sizes, alpha, u[:clusters])
        scatter, concentration = 0.0, 0.0
        for i in range(clusters):
            size, mass, spread = f32(0), f32(0), f32(0)
            member, row = u[i], squared[i]
            for j in range(count):
                size += weights[j] * member[j]
                pull[j] = weights[j] * member[j] * member[j]
                mass += pull[j]
                spread += pull[j] * row[j]
            for axis in range(dimensions if mass > 0 else 0):
                moment, row = f32(0), points[axis]
                for j in range(count):
                    moment += pull[j] * row[j]
                centers[i, axis] = moment / mass
            sizes[i] = size
            scatter += float(spread)
            concentration += float(size) ** 2
        clusters = _discard(centers, sizes, clusters, min_share)
        alpha = competition * np.exp(-k / DECAY) * scatter / concentration
    return centers[:clusters]


@kernel
def nearest(points: np.ndarray, centers: np.ndarray) -> np.ndarray:
    """For each of `points`, (dimensions, n), the index of the closest of at most 256 `centers`."""
    dimensions, count = points.shape
    owners, block = np.full(count, np.iinfo(np.int32).max, np.int32), 1024
    squared, part = np.empty(block, f32), np.zeros((dimensions, block), f32)
    # Floats that are not negative sort as their bits do. With the index in the lowest bits, the
    # search is one integer minimum, which vectorises.
    bits = squared.view(np.int32)
    for start in range(0, count, block):
        owner = owners[start : start + block]
        for axis in range(dimensions):
            source, target = points[axis, start : start + block], part[axis]
            for j in range(len(owner)):
                target[j] = source[j]
        for i in range(len(centers)):
            squared_distances(part, centers[i], squared[: len(owner)])
            for j in range(len(owner)):
                owner[j] = min(owner[j], np.int32(bits[j] & ~255 | i))
        for j in range(len(owner)):
            owner[j] &= 255
    return owners
