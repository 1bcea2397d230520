"""What each pixel's neighbourhood looks like at one scale, counted by region.

A pixel counts for a region only when all that it looks at lies in the region. Otherwise it counts
for the label `mixed`, which only the whole image includes, or for nothing if it sees a -1.
"""

import numpy as np

from ..compiled import kernel, lean_kernel

f32, i32 = np.float32, np.int32
RANGES, CHROMA_RANGES, COHERENCES, JUMPS = 7, 5, 5, 3
# The columns of the sums that `count_patterns` gives, after cos and sin of 2θ, 4θ and 6θ.
WEIGHT, RANGE = 6, 7


@lean_kernel
def _shared(low: int, high: int, mixed: int) -> np.int32:
    return i32(low if low == high or low < 0 else mixed)


@kernel
def halve(luv: np.ndarray, labels: np.ndarray, mixed: int) -> tuple[np.ndarray, np.ndarray]:
    """The next scale: the mean and the owner of each 2×2 block."""
    rows, columns = labels.shape[0] // 2, labels.shape[1] // 2
    means, owners = np.empty((3, rows, columns), f32), np.empty((rows, columns), i32)
    for y in range(rows):
        for plane in range(3):
            upper, lower, target = luv[plane, 2 * y], luv[plane, 2 * y + 1], means[plane, y]
            for x in range(columns):
                target[x] = f32(0.25) * (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1])
        upper, lower, target = labels[2 * y], labels[2 * y + 1], owners[y]
        for x in range(columns):
            a, b, c, d = upper[2 * x], upper[2 * x + 1], lower[2 * x], lower[2 * x + 1]
            target[x] = _shared(min(a, b, c, d), max(a, b, c, d), mixed)
    return means, owners


@kernel
def _window_owners(labels: np.ndarray, mixed: int) -> np.ndarray:
    """The owner of each whole 3×3 window: two rows and two columns fewer."""
    rows, columns = max(labels.shape[0] - 2, 0), max(labels.shape[1] - 2, 0)
    owners, low, high = np.empty((rows, columns), i32), np.empty(columns + 2, i32), np.empty(columns + 2, i32)
    for y in range(rows if columns else 0):
        a, b, c, target = labels[y], labels[y + 1], labels[y + 2], owners[y]
        for x in range(columns + 2):
            low[x], high[x] = min(a[x], b[x], c[x]), max(a[x], b[x], c[x])
        for x in range(columns):
            target[x] = _shared(min(low[x], low[x + 1], low[x + 2]), max(high[x], high[x + 1], high[x + 2]), mixed)
    return owners


@kernel
def _tints(luv: np.ndarray) -> np.ndarray:
    """Chroma as it would be at middle lightness. Dyeing or shading a surface leaves its variation alone."""
    tints = np.empty((2, *luv.shape[1:]), f32)
    lightness = luv[0].reshape(-1)
    for plane in range(2):
        source, target = luv[1 + plane].reshape(-1), tints[plane].reshape(-1)
        for j in range(len(target)):
            target[j] = f32(50) * source[j] / max(lightness[j], f32(15))
    return tints


@lean_kernel
def _span(upper: np.ndarray, lower: np.ndarray, x: int) -> np.float32:
    a, b, c, d = upper[x], upper[x + 1], lower[x], lower[x + 1]
    return max(a, b, c, d) - min(a, b, c, d)


@lean_kernel
def _range_row(
    lightness: np.ndarray, tints: np.ndarray, y: int, spans: np.ndarray, grey: np.ndarray, chroma: np.ndarray
) -> None:
    """For the 2×2 blocks that start in row y: the range of lightness, and log bins of it and of chroma's."""
    l0, l1, u0, u1, v0, v1 = lightness[y], lightness[y + 1], tints[0, y], tints[0, y + 1], tints[1, y], tints[1, y + 1]
    for x in range(len(spans)):
        span, level = _span(l0, l1, x), i32(0)
        for edge in (f32(0.5), f32(1.3), f32(2.8), f32(5.5), f32(11), f32(22)):
            level = i32(level + (span > edge))
        spans[x], grey[x] = span, level
    for x in range(len(spans)):
        u, v, level = _span(u0, u1, x), _span(v0, v1, x), i32(0)
        for edge in (f32(0.8), f32(2), f32(4.5), f32(10)):
            level = i32(level + (u * u + v * v > edge * edge))
        chroma[x] = level


@lean_kernel
def _ring_row(lightness: np.ndarray, y: int, rings: np.ndarray, across: np.ndarray, down: np.ndarray) -> None:
    """For the 3×3 windows that start in row y: which of the ring outshine the centre, and the gradient."""
    a, b, c = lightness[y], lightness[y + 1], lightness[y + 2]
    for x in range(len(rings)):
        center, code = b[x + 1] + f32(0.02), i32(0)
        for value in (a[x], a[x + 1], a[x + 2], b[x + 2], c[x + 2], c[x + 1], c[x], b[x]):
            code = i32(code + code + (value > center))
        rings[x] = code
    for x in range(len(rings)):
        rising, falling = c[x + 2] - a[x], a[x + 2] - c[x]
        across[x] = f32(0.25) * (rising + falling) + f32(0.5) * (b[x + 2] - b[x])
        down[x] = f32(0.25) * (rising - falling) + f32(0.5) * (c[x + 1] - a[x + 1])


@lean_kernel
def _add_run(across: np.ndarray, down: np.ndarray, spans: np.ndarray, sums: np.ndarray) -> None:
    """Add a run of pixels to the harmonics of their region's gradient directions."""
    c2 = s2 = c4 = s4 = c6 = s6 = weights = ranges = f32(0)
    for x in range(len(across)):
        dx, dy = across[x], down[x]
        energy = dx * dx + dy * dy
        weight, inverse = np.sqrt(np.sqrt(energy)), f32(1) / (energy + f32(1e-6))
        cos, sin = (dx * dx - dy * dy) * inverse, f32(2) * dx * dy * inverse
        cos4, sin4 = cos * cos - sin * sin, f32(2) * cos * sin
        c2 += weight * cos
        s2 += weight * sin
        c4 += weight * cos4
        s4 += weight * sin4
        c6 += weight * (cos4 * cos - sin4 * sin)
        s6 += weight * (sin4 * cos + cos4 * sin)
        weights += weight
        ranges += spans[x]
    for column, total in enumerate((c2, s2, c4, s4, c6, s6, weights, ranges)):
        sums[column] += total


@lean_kernel
def _coherence_row(across: np.ndarray, down: np.ndarray, y: int, tensor: np.ndarray, out: np.ndarray) -> None:
    """Bins of how well the nine gradients in each window agree on one direction."""
    x0, x1, x2, y0, y1, y2 = across[y], across[y + 1], across[y + 2], down[y], down[y + 1], down[y + 2]
    xx, yy, xy = tensor[0], tensor[1], tensor[2]
    for x in range(len(xx)):
        xx[x] = x0[x] * x0[x] + x1[x] * x1[x] + x2[x] * x2[x]
        yy[x] = y0[x] * y0[x] + y1[x] * y1[x] + y2[x] * y2[x]
        xy[x] = x0[x] * y0[x] + x1[x] * y1[x] + x2[x] * y2[x]
    for x in range(len(out)):
        a, b, c = xx[x] + xx[x + 1] + xx[x + 2], yy[x] + yy[x + 1] + yy[x + 2], xy[x] + xy[x + 1] + xy[x + 2]
        agreement, level = ((a - b) * (a - b) + f32(4) * c * c) / ((a + b + f32(4.5)) * (a + b + f32(4.5))), i32(0)
        for edge in (f32(0.4), f32(0.7), f32(0.87), f32(0.96)):
            level = i32(level + (agreement > edge * edge))
        out[x] = level


@kernel
def count_patterns(
    luv: np.ndarray, labels: np.ndarray, mixed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """By label, from 0 to `mixed`:

    - counts of (lightness range, chroma range) in 2×2 blocks;
    - counts of the 256 local binary patterns;
    - counts of (coherence, jump in range across, jump in range down);
    - sums of the direction harmonics, their WEIGHT, and the lightness RANGE.
    """
    ranges, rings = np.zeros((mixed + 1, RANGES * CHROMA_RANGES), i32), np.zeros((mixed + 1, 256), i32)
    structure, sums = np.zeros((mixed + 1, COHERENCES * JUMPS * JUMPS), i32), np.zeros((mixed + 1, 8))
    owners, tints = _window_owners(labels, mixed), _tints(luv)
    rows, columns = owners.shape
    across, down, grey = np.empty((rows, columns), f32), np.empty((rows, columns), f32), np.empty((rows, columns), i32)
    spans, chroma, codes = np.empty(columns, f32), np.empty(columns, i32), np.empty(columns, i32)
    for y in range(rows if columns else 0):
        row, levels = owners[y], grey[y]
        _range_row(luv[0], tints, y, spans, levels, chroma)
        _ring_row(luv[0], y, codes, across[y], down[y])
        start = 0
        while start < columns:
            own, stop = row[start], start + 1
            while stop < columns and row[stop] == own:
                stop += 1
            if own >= 0:
                own_ranges, own_rings = ranges[own], rings[own]
                for x in range(np.uint64(start), np.uint64(stop)):
                    own_ranges[np.uint32(levels[x] * CHROMA_RANGES + chroma[x])] += 1
                    own_rings[np.uint32(codes[x])] += 1
                _add_run(across[y, start:stop], down[y, start:stop], spans[start:stop], sums[own])
            start = stop

    owners, tensor = _window_owners(owners, mixed), np.empty((3, columns), f32)
    rows, columns = owners.shape
    codes = np.empty(columns, i32)
    for y in range(rows if columns else 0):
        _coherence_row(across, down, y, tensor, codes)
        row, upper, middle, lower = owners[y], grey[y], grey[y + 1], grey[y + 2]
        for x in range(columns):
            jump_across = min(abs(i32(middle[x + 2] - middle[x])), i32(JUMPS - 1))
            jump_down = min(abs(i32(lower[x + 1] - upper[x + 1])), i32(JUMPS - 1))
            codes[x] = (codes[x] * JUMPS + jump_across) * JUMPS + jump_down
        for x in range(columns):
            if row[x] >= 0:
                structure[np.uint32(row[x]), np.uint32(codes[x])] += 1
    return ranges, rings, structure, sums
