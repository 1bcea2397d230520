"""The row kernel of the spectrum."""

import numpy as np

from ..causes import BAD_SPECTRUM, SOUND
from ..columns import Lists, Structs, Values
from ..compare.spectra import distance_of, with_band
from ..compiled import lean_kernel
from .nulls import is_valid, set_null, span

_NONE, _MALFORMED = -1, -2


@lean_kernel
def _bands(spectra: Structs, row: int) -> tuple[int, int, int]:
    """Where its means and its deviations start, and how many there are."""
    means, deviations = spectra.fields
    if not is_given(spectra, row):
        return 0, 0, _NONE
    if not is_valid(deviations.valid, row):
        return 0, 0, _MALFORMED
    (i, stop), (j, end) = span(means, row, len(means.items.data)), span(deviations, row, len(deviations.items.data))
    return i, j, stop - i if stop - i == end - j else _MALFORMED


@lean_kernel
def is_given(spectra: Structs, row: int) -> bool:
    return is_valid(spectra.valid, row) and is_valid(spectra.fields[0].valid, row)


@lean_kernel
def _item(lists: Lists, place: int) -> float:
    return lists.items.data[place] if is_valid(lists.items.valid, place) else np.nan


@lean_kernel
def spectrum_dist(count: int, arguments: tuple[Structs, Structs], out: Values) -> int:
    a, b = arguments
    for row in range(count):
        (i, j, bands), (k, m, others), sums = _bands(a, row), _bands(b, row), (0.0, 0)
        if min(bands, others) == _MALFORMED:
            return BAD_SPECTRUM
        for band in range(bands if bands == others else 0):
            own, theirs = _item(a.fields[0], i + band), _item(b.fields[0], k + band)
            sums = with_band(sums, own, _item(a.fields[1], j + band), theirs, _item(b.fields[1], m + band))
        if sums[1]:
            out.data[row] = distance_of(sums)
        else:
            set_null(out, row)
    return SOUND
