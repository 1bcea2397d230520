"""Growing the cores of regions out to the edges of objects."""

import numpy as np

from ..compiled import kernel, lean_kernel

f32 = np.float32
UNCLAIMED = -2
LEVELS = 256
# A pixel this far from its core's mean colour is left for the flood to decide.
FOREIGN = 60
# A core of so few cells may straddle an edge. Its mean then lies halfway, so half as far is foreign.
FEW_CELLS = 4
# In a pixel's cost, beside the gradient of its lightness: that of its chroma, and its distance from the core's colour.
CHROMA_WEIGHT, COLOR_WEIGHT = 2, 1.5
# A cost's level is this many times its root, so that cheap pixels are told apart most finely.
LEVELS_PER_ROOT = 7


@kernel
def gradients(luv: np.ndarray) -> np.ndarray:
    """Sobel magnitudes, (2, height, width): of lightness, and of chroma. A step of s gives s."""
    _, height, width = luv.shape
    out = np.zeros((2, height, width), f32)
    smooth, slope = np.empty(width + 2, f32), np.empty(width + 2, f32)
    for y in range(height):
        for plane in range(3):
            upper, middle, lower = (
                luv[plane, max(y - 1, 0)],
                luv[plane, y],
                luv[plane, min(y + 1, height - 1)],
            )
            for x in range(width):
                smooth[x + 1] = upper[x] + f32(2) * middle[x] + lower[x]
                slope[x + 1] = lower[x] - upper[x]
            smooth[0], smooth[width + 1], slope[0], slope[width + 1] = (
                smooth[1],
                smooth[width],
                slope[1],
                slope[width],
            )
            target = out[min(plane, 1), y]
            for x in range(width):
                across = smooth[x + 2] - smooth[x]
                down = slope[x] + f32(2) * slope[x + 1] + slope[x + 2]
                target[x] += across * across + down * down
    flat = out.reshape(-1)
    for j in range(len(flat)):
        flat[j] = f32(0.25) * np.sqrt(flat[j])
    return out


@lean_kernel
def _squared(pixels: np.ndarray, at: np.uint32, means: np.ndarray, core: int) -> np.float32:
    dl, du, dv = pixels[at, 0] - means[core, 0], pixels[at, 1] - means[core, 1], pixels[at, 2] - means[core, 2]
    return dl * dl + du * du + dv * dv


@kernel
def grow(
    cores: np.ndarray, count: int, side: int, luv: np.ndarray, gradient: np.ndarray, valid: np.ndarray
) -> np.ndarray:
    """Flood the pixels from `cores`, a map of cells, cheapest first.

    A pixel costs its gradient plus its distance from the core's mean colour, so that fronts meet
    on edges. Invalid pixels are -1, and valid ones that no core can reach are UNCLAIMED.
    """
    height, width = valid.shape
    # A frame of -1 spares the flood every test for the image's edge.
    stride = width + 2
    labels = np.full((height + 2) * stride, -1, np.int32)
    pixels = np.empty(((height + 2) * stride, 4), f32)
    means = np.zeros((count, 4), f32)
    column = np.arange(width) // side
    for y in range(height):
        row = cores[y // side]
        for x in range(width):
            if valid[y, x]:
                at, core = np.uint32((y + 1) * stride + x + 1), row[column[x]]
                labels[at] = core if core >= 0 else UNCLAIMED
                for plane in range(3):
                    pixels[at, plane] = luv[plane, y, x]
                pixels[at, 3] = gradient[0, y, x] + f32(CHROMA_WEIGHT) * gradient[1, y, x]
                if core >= 0:
                    for plane in range(3):
                        means[core, plane] += luv[plane, y, x]
                    means[core, 3] += 1
    for core in range(count):
        for plane in range(3):
            means[core, plane] /= max(means[core, 3], f32(1))

    # A window misses the tip of a corner, so a rim cell may hold a few pixels of its neighbour.
    rows, columns = cores.shape
    for i in range(rows):
        for j in range(columns):
            core = cores[i, j]
            rim = min(
                cores[max(i - 1, 0), j],
                cores[min(i + 1, rows - 1), j],
                cores[i, max(j - 1, 0)],
                cores[i, min(j + 1, columns - 1)],
            )
            if core < 0 or rim >= 0:
                continue
            reach = FOREIGN / 2 if means[core, 3] <= FEW_CELLS * side * side else FOREIGN
            for y in range(i * side, min(i * side + side, height)):
                for x in range(j * side, min(j * side + side, width)):
                    at = np.uint32((y + 1) * stride + x + 1)
                    if labels[at] == core and _squared(pixels, at, means, core) > reach * reach:
                        labels[at] = UNCLAIMED

    # One first-in, first-out list a level. An offer is (pixel, core, next offer).
    offers = np.empty((4 * height * width + LEVELS, 3), np.int32)
    tails = np.arange(LEVELS)
    heads = np.arange(LEVELS)
    offered = np.full(len(labels), -1, np.int32)
    frontier = np.zeros(len(labels), np.bool_)
    own, up, down, left, right = (
        labels[stride:-stride],
        labels,
        labels[2 * stride :],
        labels[stride - 1 :],
        labels[stride + 1 :],
    )
    inner = frontier[stride:]
    for j in range(len(own)):
        inner[j] = (own[j] >= 0) & (min(up[j], down[j], left[j], right[j]) == UNCLAIMED)
    used, level, scan = LEVELS, 0, stride
    while level < LEVELS:
        if scan < len(labels) - stride:
            at, core = np.uint32(scan), labels[scan]
            scan += 1
            if not frontier[at]:
                continue
        elif heads[level] == tails[level]:
            level += 1
            continue
        else:
            heads[level] = offers[heads[level], 2]
            at, core = np.uint32(offers[heads[level], 0]), offers[heads[level], 1]
            if labels[at] != UNCLAIMED:
                continue
            labels[at] = core
        for step in (-stride, -1, 1, stride):
            other = np.uint32(at + step)
            if labels[other] == UNCLAIMED and offered[other] != core:
                offered[other] = core
                cost = pixels[other, 3] + f32(COLOR_WEIGHT) * np.sqrt(_squared(pixels, other, means, core))
                queue = max(min(int(f32(LEVELS_PER_ROOT) * np.sqrt(cost)), LEVELS - 1), level)
                offers[used, 0], offers[used, 1] = other, core
                offers[tails[queue], 2] = used
                tails[queue] = used
                used += 1
    return labels.reshape(height + 2, stride)[1:-1, 1:-1].copy()
