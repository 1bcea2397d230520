"""Cutting a raster on all its bands: neighbours merge, round after round, by Ward's criterion.

Ward's cost of a merge is what it adds to the squared differences between pixels and their regions' means. In each round
a region joins its cheapest neighbour if it is under that round's size, or if the cost is slight. The size grows slowly
to the least that is wanted, so that cheap merges mostly come first, with no heap.
"""

import numpy as np

from ..compiled import kernel, lean_kernel
from ..forests import root
from .strays import with_every_pixel

f32 = np.float32
u32 = np.uint32
_GROWTH = 1.5
# A slight cost, for each band and each pixel of the least region, in the bands' variances.
_SLIGHT = 0.03


def cut_bands(samples: np.ndarray, valid: np.ndarray, least: int, granularity: float) -> np.ndarray:
    """Labels count from 0, largest region first, and every valid pixel has one.

    `samples` is (height, width, bands) of standardised float32, and is used up. No region has under `least` pixels,
    unless all together have.
    """
    means = samples.reshape(-1, samples.shape[2])
    owners, sizes = _merged(means, _pairs(valid), f32(least), f32(_SLIGHT * samples.shape[2] / granularity))
    is_kept = np.zeros(len(sizes), bool)
    is_kept[owners[valid.ravel()]] = True
    numbers = np.where(is_kept & (sizes >= least), np.arange(len(sizes), dtype=np.int32), np.int32(-1))
    return with_every_pixel(numbers[owners].reshape(valid.shape), valid)


@kernel
def _pairs(valid: np.ndarray) -> np.ndarray:
    """The places of the valid pixels that share a side."""
    height, width = valid.shape
    pairs, count = np.empty((2 * valid.size, 2), u32), 0
    for y in range(height):
        for x in range(width):
            if valid[y, x]:
                if x + 1 < width and valid[y, x + 1]:
                    pairs[count, 0], pairs[count, 1] = y * width + x, y * width + x + 1
                    count += 1
                if y + 1 < height and valid[y + 1, x]:
                    pairs[count, 0], pairs[count, 1] = y * width + x, (y + 1) * width + x
                    count += 1
    return pairs[:count]


@kernel
def _merged(means: np.ndarray, pairs: np.ndarray, least: f32, slight: f32) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's region, and the regions' sizes."""
    count = len(means)
    sizes, joint_sizes, offers = np.ones(count, f32), np.empty(count, f32), np.empty(count, np.uint64)
    rounds, size = [np.empty(0, u32)], f32(1)
    while True:
        size = min(size * f32(_GROWTH), least)
        _make_offers(means, sizes, pairs, offers[:count])
        parents = np.empty(count, u32)
        if not _join(offers[:count], sizes, size, slight * size, parents, joint_sizes) and size == least:
            break
        count = _contract(parents, means, sizes)
        pairs = pairs[: _renumber(pairs, parents, offers[:count])]
        rounds.append(parents)
    owners = np.arange(count).astype(u32)
    for numbers in rounds[:0:-1]:
        for node in range(len(numbers)):
            numbers[node] = owners[numbers[node]]
        owners = numbers
    return owners, sizes[:count]


_NO_OFFER = np.uint64(2**64 - 1)


@lean_kernel
def _make_offers(means: np.ndarray, sizes: np.ndarray, pairs: np.ndarray, offers: np.ndarray) -> None:
    """An offer has a cost's bits above a neighbour's number. Such floats sort as their bits do, so the least is the best."""
    for node in range(len(offers)):
        offers[node] = _NO_OFFER
    for pair in range(len(pairs)):
        a, b, squared = pairs[pair, 0], pairs[pair, 1], f32(0)
        for band in range(means.shape[1]):
            squared += (means[a, band] - means[b, band]) ** 2
        cost = np.uint64(f32(squared * sizes[a] * sizes[b] / (sizes[a] + sizes[b])).view(u32)) << np.uint64(32)
        offers[a], offers[b] = min(offers[a], cost | b), min(offers[b], cost | a)


@lean_kernel
def _join(
    offers: np.ndarray, sizes: np.ndarray, size: f32, slight: f32, parents: np.ndarray, joint_sizes: np.ndarray
) -> bool:
    """Whether any did. A parent comes before its child."""
    for node in range(len(offers)):
        parents[node], joint_sizes[node] = node, sizes[node]
    has_joined = False
    for node in range(len(offers)):
        if offers[node] == _NO_OFFER:
            continue
        own, cost = root(parents, u32(node)), u32(offers[node] >> np.uint64(32)).view(f32)
        # Once it has been joined, the offer is for something that it no longer is.
        if joint_sizes[own] < size or (cost < slight and joint_sizes[own] == sizes[node]):
            other = root(parents, u32(offers[node]))
            if other != own:
                parents[max(own, other)], has_joined = min(own, other), True
                joint_sizes[min(own, other)] = joint_sizes[own] + joint_sizes[other]
    return has_joined


@lean_kernel
def _contract(parents: np.ndarray, means: np.ndarray, sizes: np.ndarray) -> int:
    """Number the joint regions in `parents`, move their means and sizes to the front, and count them."""
    count = 0
    for node in range(len(parents)):
        if parents[node] == node:
            parents[node], sizes[count] = count, sizes[node]
            for band in range(means.shape[1]):
                means[count, band] = means[node, band]
            count += 1
        else:
            joint = parents[node] = parents[parents[node]]
            sizes[joint] += sizes[node]
            share = sizes[node] / sizes[joint]
            for band in range(means.shape[1]):
                means[joint, band] += share * (means[node, band] - means[joint, band])
    return count


@lean_kernel
def _renumber(pairs: np.ndarray, numbers: np.ndarray, recent: np.ndarray) -> int:
    """Gives how many are left. Each region remembers two neighbours in `recent`, which catches most repeats."""
    for node in range(len(recent)):
        recent[node] = _NO_OFFER
    count = 0
    for pair in range(len(pairs)):
        one, other = numbers[pairs[pair, 0]], numbers[pairs[pair, 1]]
        low, high = min(one, other), max(one, other)
        seen = recent[high]
        is_new = (low != high) & (u32(seen) != low) & (u32(seen >> np.uint64(32)) != low)
        pairs[count, 0], pairs[count, 1] = low, high
        recent[high] = seen << np.uint64(32) | low if is_new else seen
        count += is_new
    return count
