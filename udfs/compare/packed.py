"""`adcs_dist` on shades that are packed in memory."""

import numpy as np

from ..compiled import kernel, lean_kernel
from ..describe.landmarks import SKETCH_STEPS
from ..describe.sketch import fill_sketch
from ..values import SKETCH_SIZE, PackedShades, Signatures
from .euclidean import AHEAD
from .lanes import SHADE_LANES, cross_term, prefetch, unpack_shades
from .quadratic import between, sums_to_one

f32 = np.float32
# A sketch's slack covers a self term and a sum of shares that are this far off.
_SELF_TOLERANCE, _SUM_TOLERANCE = 4e-5, 2e-7
# No colour's sketch is this long. The square of twice as much, in steps, fits 31 bits.
_LONGEST_SKETCH = 2.0


@kernel
def summarize(values: Signatures, units: np.ndarray) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    """The first malformed row or -1; the shades in `units`, or none if they do not fit; sketches; and which of those hold."""
    count, first = len(values.self_terms), values.offsets[0]
    packed, fits = np.empty((values.offsets[count] - first, 4), np.int16), True
    for axis in range(4):
        column, unit = values.shades[axis][first:], units[axis]
        for shade in range(len(packed)):
            steps = min(max(np.rint(column[shade] / unit), -32000.0), 32000.0)
            packed[shade, axis] = steps
            fits &= f32(steps * unit) == column[shade]

    sketches, is_bounded = np.zeros((count, SKETCH_SIZE), np.int16), np.empty(count, np.bool_)
    reach, sketch = np.empty(SKETCH_SIZE + 1), np.empty(SKETCH_SIZE)
    for row in range(count):
        start, stop = values.offsets[row], values.offsets[row + 1]
        own = cross_term(values.shades, start, stop, values.shades, start, stop)
        if not (sums_to_one(values.shades, start, stop) and np.isfinite(own + values.self_terms[row])):
            return row, packed, sketches, is_bounded
        fill_sketch(values.shades, start, stop, values.self_terms[row], reach, sketch)
        length = total = 0.0
        for axis in range(SKETCH_SIZE):
            length += sketch[axis] * sketch[axis]
        for shade in range(start, stop):
            total += values.shades[3][shade]
        is_true = abs(own - values.self_terms[row]) < _SELF_TOLERANCE and abs(total - 1) < _SUM_TOLERANCE
        is_bounded[row] = is_true and length < _LONGEST_SKETCH**2
        for axis in range(SKETCH_SIZE if is_bounded[row] else 0):
            sketches[row, axis] = np.rint(sketch[axis] * SKETCH_STEPS)
    return -1, packed if fits else packed[:0], sketches, is_bounded


@kernel
def to_rows(values: PackedShades, rows: np.ndarray, wanted: Signatures) -> np.ndarray:
    out, columns = np.empty(len(rows)), np.empty((4, values.longest + SHADE_LANES), f32)
    scratch = columns[0], columns[1], columns[2], columns[3]
    _fill(values, rows, wanted, scratch, out)
    return out


@lean_kernel
def _fill(
    values: PackedShades, rows: np.ndarray, wanted: Signatures, scratch: tuple[np.ndarray, ...], out: np.ndarray
) -> None:
    last = len(rows) - 1
    for place in range(len(rows)):
        prefetch(values.offsets, rows[min(place + 2 * AHEAD, last)])
        prefetch(values.self_terms, rows[min(place + AHEAD, last)])
        for step in (0, 32, 63):
            prefetch(values.shades, 4 * values.offsets[rows[min(place + AHEAD, last)]] + step)
        row = rows[place]
        count = values.offsets[row + 1] - values.offsets[row]
        unpack_shades(values.shades, values.offsets[row], count, values.units, scratch)
        self_terms = values.self_terms[row] + wanted.self_terms[0]
        out[place] = between(scratch, 0, count, wanted.shades, 0, wanted.offsets[1], self_terms)
