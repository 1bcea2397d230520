"""Each band's mean and standard deviation, for the regions of a raster."""

from collections.abc import Iterable

import numpy as np

from ..compiled import kernel
from ..imaging.encode import stretch
from ..records import Ragged, Records
from ..values import Samples
from .neighbors import runs_by_label


def spectra(parts: Iterable[tuple[Samples, np.ndarray]], count: int) -> Records | None:
    """For each of `count` labels, over some windows of one raster. Each has a label map, which is stretched to fit it."""
    moments = None
    for samples, labels in parts:
        values, known, scales, offsets = samples
        moments = np.zeros((len(values), count, 4)) if moments is None else moments
        labels = labels if labels.shape == values.shape[1:] else stretch(labels, values.shape[:0:-1])
        runs = runs_by_label(labels, count)
        for band, own in enumerate(moments):
            # One type for all, so that one kernel serves. It holds all but the largest 64-bit integers exactly.
            _add(values[band].astype(np.float64, order="C"), np.array(known[band], order="C"), *runs, own)
    if moments is None:
        return None
    sizes, pivots, sums, squares = moments.T
    with np.errstate(invalid="ignore"):
        shifts = sums / sizes
        deviations = np.sqrt(np.maximum(squares / sizes - shifts * shifts, 0))
    return {"mean": Ragged.of((pivots + shifts) * scales + offsets), "std": Ragged.of(deviations * np.abs(scales))}


@kernel
def _add(values: np.ndarray, known: np.ndarray, starts: np.ndarray, runs: np.ndarray, moments: np.ndarray) -> None:
    """A region's sums count from its first sample, or a small deviation of large samples would be lost in rounding."""
    for label in range(len(moments)):
        size, pivot, total, squares = moments[label, 0], moments[label, 1], moments[label, 2], moments[label, 3]
        for run in range(starts[label], starts[label + 1]):
            y, start, stop = np.uint64(runs[run, 0]), np.uint64(runs[run, 1]), np.uint64(runs[run, 2] + 1)
            while size == 0 and start < stop:
                size, pivot, start = np.float64(known[y, start]), values[y, start], start + np.uint64(1)
            for x in range(start, stop):
                offset = values[y, x] - pivot if known[y, x] else 0.0
                size, total, squares = size + known[y, x], total + offset, squares + offset * offset
        moments[label, 0], moments[label, 1], moments[label, 2], moments[label, 3] = size, pivot, total, squares
