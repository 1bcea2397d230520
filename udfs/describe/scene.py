"""The shades of a whole image, from those of its regions. So a migration gives the very values that an ingest does."""

import numpy as np

from ..compiled import kernel
from ..values import SKETCH_SIZE
from .shades import MOST_SHADES, reduce_colors, self_term
from .sketch import sketch_of


@kernel
def scenes(
    shades: np.ndarray, offsets: np.ndarray, areas: np.ndarray, firsts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Region r has shades[offsets[r]:offsets[r + 1]], and image i the regions firsts[i]:firsts[i + 1].

    Gives the images' `Palettes`.
    """
    count = len(firsts) - 1
    out, ends = np.empty_like(shades), np.zeros(count + 1, np.int64)
    self_terms, sketches = np.empty(count), np.empty((count, SKETCH_SIZE))
    for image in range(count):
        first, last = firsts[image], firsts[image + 1]
        own = shades[offsets[first] : offsets[last]].copy()
        if last - first > 1:
            colors, weights, total = np.empty((3, len(own)), np.float32), np.empty(len(own), np.float32), 0.0
            for region in range(first, last):
                total += max(areas[region], 1e-9)
            for region in range(first, last):
                for shade in range(offsets[region] - offsets[first], offsets[region + 1] - offsets[first]):
                    weights[shade] = own[shade, 3] * max(areas[region], 1e-9) / total
                    for axis in range(3):
                        colors[axis, shade] = own[shade, axis]
            own = reduce_colors(colors, weights, MOST_SHADES)
        ends[image + 1], self_terms[image] = ends[image] + len(own), self_term(own)
        sketch = sketch_of(own, self_terms[image])
        for axis in range(SKETCH_SIZE):
            sketches[image, axis] = sketch[axis]
        for shade in range(len(own)):
            for axis in range(4):
                out[ends[image] + shade, axis] = own[shade, axis]
    return out[: ends[count]], ends, self_terms, sketches
