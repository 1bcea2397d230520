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
def _moments(
    points: np.ndarray, weights: np.ndarray, members: np.ndarray, center: np.ndarray, axis: np.ndarray
) -> float:
    """Fill in the mean and the principal axis of some points, and give their scatter along it."""
    dimensions, mass = len(center), 0.0
    offsets, pull = np.empty((dimensions, len(members)), f32), np.empty(len(members), f32)
    for j in range(len(members)):
        pull[j] = weights[members[j]]
        mass += pull[j]
    for d in range(dimensions):
        row, source, total = offsets[d], points[d], f32(0)
        for j in range(len(members)):
            row[j] = source[np.uint32(members[j])]
        for j in range(len(members)):
            total += pull[j] * row[j]
        center[d], spread = total / mass, f32(0)
        for j in range(len(members)):
            row[j] -= center[d]
            spread += pull[j] * row[j] * row[j]
        # A first guess to which no spread of points is likely to be square.
        axis[d] = spread * (1 + 0.1 * d)

    along, scatter = np.empty(len(members), f32), 0.0
    for _ in range(3):  # Power iteration.
        length = 1e-30
        for d in range(dimensions):
            length += np.float64(axis[d]) ** 2
        for j in range(len(along)):
            along[j] = 0
        for d in range(dimensions):
            row, part = offsets[d], f32(axis[d] / np.sqrt(length))
            for j in range(len(along)):
                along[j] += part * pull[j] * row[j]
        scatter = 0.0
        for d in range(dimensions):
            row, total = offsets[d], f32(0)
            for j in range(len(along)):
                total += along[j] * row[j]
            axis[d] = total
            scatter += float(total) ** 2
    return np.sqrt(scatter) / mass


@kernel
def seed(points: np.ndarray, weights: np.ndarray, most: int, spacing: float) -> np.ndarray:
    """Up to `most` prototypes: the group that scatters most is cut in two across its axis, again and again.

    Unlike a random draw, this changes little when the points do, so a photo saved again keeps its shades.
    """
    dimensions, count = points.shape
    centers, axes = np.empty((most, dimensions), f32), np.empty((most, dimensions), f32)
    order, starts, stops, merits = np.arange(count), np.zeros(most, np.int64), np.full(most, count), np.zeros(most)
    groups, widest = 1, 0
    while True:
        for group in (widest, groups - 1):
            members, mass = order[starts[group] : stops[group]], 0.0
            for j in members:
                mass += weights[j]
            variance = _moments(points, weights, members, centers[group], axes[group])
            merits[group] = mass * variance if 4 * variance > spacing * spacing else 0
        for group in range(groups):
            if merits[group] > merits[widest]:
                widest = group
        if groups == most or merits[widest] == 0:
            return centers[:groups]
        middle = starts[widest]
        for place in range(starts[widest], stops[widest]):
            side = f32(0)
            for d in range(dimensions):
                side += (points[d, order[place]] - centers[widest, d]) * axes[widest, d]
            order[middle], order[place] = order[place], order[middle]
            middle += side < 0
        if not starts[widest] < middle < stops[widest]:
            return centers[:groups]
        starts[groups], stops[groups], stops[widest] = middle, stops[widest], middle
        groups += 1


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
    A group narrower than `spacing` starts as one cluster.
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
    owners, block = np.full(count, np.iinfo(np.int32).max, np.int32), min(max(count, 1), 1024)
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
