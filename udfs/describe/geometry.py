"""Where a region is and how large, in fractions of the image (colour paper, section 4.2)."""

import numpy as np

from ..compiled import kernel

GEOMETRY = ("area", "cx", "cy", "xmin", "ymin", "xmax", "ymax", "spread_x", "spread_y")


@kernel
def measure(labels: np.ndarray, count: int) -> np.ndarray:
    """One row a region, with the columns that GEOMETRY names.

    A spread is half the side of the rectangle that has the region's variance on that axis.
    """
    height, width = labels.shape
    out = np.zeros((count, 9))
    for region in range(count):
        out[region, 3], out[region, 4] = width, height
    for y in range(height):
        x = 0
        while x < width:
            region, start = labels[y, x], x
            while x < width and labels[y, x] == region:
                x += 1
            if region < 0:
                continue
            length, mid_x, mid_y = x - start, (start + x) / 2, y + 0.5
            out[region, 0] += length
            out[region, 1] += length * mid_x
            out[region, 2] += length * mid_y
            out[region, 3], out[region, 4] = min(out[region, 3], start), min(out[region, 4], y)
            out[region, 5], out[region, 6] = max(out[region, 5], x), y + 1
            out[region, 7] += length * (mid_x * mid_x + length * length / 12)
            out[region, 8] += length * (mid_y * mid_y + 1 / 12)
    for region in range(count):
        pixels = out[region, 0]
        out[region, 0] = pixels / (height * width)
        for axis, side in enumerate((width, height)):
            center = out[region, 1 + axis] / pixels
            out[region, 1 + axis] = center / side
            out[region, 3 + axis] /= side
            out[region, 5 + axis] /= side
            out[region, 7 + axis] = np.sqrt(3 * (out[region, 7 + axis] / pixels - center * center)) / side
    return out
