"""Pixels as a few hundred weighted colours, which cluster much faster."""

import numpy as np

from ..compiled import kernel

f32 = np.float32


@kernel
def color_bins(colors: np.ndarray, fineness: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean colour, (3, bins), and share of each occupied cube, for `colors`, (3, n).

    A cube's side is the colours' spread over `fineness`, so a calm sky is binned finely.
    """
    count = colors.shape[1]
    variance = 0.0
    for axis in range(3):
        row, total, squares = colors[axis], 0.0, 0.0
        for j in range(count):
            total += row[j]
            squares += row[j] * row[j]
        variance += max(squares / count - (total / count) ** 2, 0.0)
    scale = f32(1 / max(np.sqrt(variance) / fineness, 1.0))

    keys = np.empty(count, np.uint32)
    l, u, v = colors[0], colors[1], colors[2]  # noqa: E741
    for j in range(count):
        keys[j] = (
            np.int32(l[j] * scale + f32(1.5)) << 20
            | np.int32(u[j] * scale + f32(256.5)) << 10
            | np.int32(v[j] * scale + f32(256.5))
        )

    # Open addressing. At this scale no set of colours fills much over half of the table.
    slots = 16
    while slots < min(2 * count, 1 << 15):
        slots *= 2
    slot_keys, slot_bins = np.zeros(slots, np.uint32), np.empty(slots, np.uint16)
    sums, bins = np.empty((slots, 4)), 0
    for j in range(count):
        slot = (np.uint64(keys[j]) * np.uint64(2654435761) >> np.uint64(17)) & np.uint64(slots - 1)
        while slot_keys[slot] != keys[j]:
            if slot_keys[slot] == 0:
                slot_keys[slot], slot_bins[slot] = keys[j], bins
                for axis in range(4):
                    sums[bins, axis] = 0
                bins += 1
            else:
                slot = (slot + np.uint64(1)) & np.uint64(slots - 1)
        found = slot_bins[slot]
        sums[found, 0] += l[j]
        sums[found, 1] += u[j]
        sums[found, 2] += v[j]
        sums[found, 3] += 1

    means, shares = np.empty((3, bins), f32), np.empty(bins, f32)
    for i in range(bins):
        shares[i] = sums[i, 3] / count
        for axis in range(3):
            means[axis, i] = sums[i, axis] / sums[i, 3]
    return means, shares
