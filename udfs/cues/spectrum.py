"""The spectrum: `spectrum_dist`, on the mean and the deviation of each band of a raster."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .. import arrow
from ..causes import BAD_SPECTRUM, CAUSES
from ..errors import ArgumentError
from ..records import starts_of
from ..weights import OTHER_BANDS
from .base import Batch, Columns, Cue


class Spectra(NamedTuple):
    """Row i has bands[starts[i]:starts[i + 1]], each a mean and a deviation, or NaN. `is_given` is false for NULL."""

    starts: np.ndarray
    bands: np.ndarray
    is_given: np.ndarray


class Wanted(NamedTuple):
    bands: np.ndarray
    is_given: bool


class Spectrum(Cue):
    """As `region_dist` weighs it: 0 between two rows that have none, and `OTHER_BANDS` where they do not compare."""

    name, title, weight, is_optional = "spectrum", "spectrum", 2.0, True
    fields = {"spectrum": arrow.SPECTRUM}

    def distance_sql(self, a: Columns, b: Columns) -> str:
        return f"_rq_spectrum_term({a('spectrum')}, {b('spectrum')})"

    def term_sql(self, a: str, b: str) -> str:
        return f"_rq_spectrum_term(_rq_spectrum_field({a}), _rq_spectrum_field({b}))"

    def field_sql(self, row: str, path: str) -> str:
        return f"_rq_spectrum_in({row})"

    def load(self, batches: Iterable[Batch]) -> Spectra:
        sizes, bands, is_given = [], [], []
        for (column,) in batches:
            means, deviations = arrow.whole(column).flatten()
            is_given.append(means.is_valid())
            sizes.append(np.asarray(means.value_lengths().fill_null(0)))
            means, deviations = means.filter(is_given[-1]), deviations.filter(is_given[-1])
            if not means.value_lengths().equals(deviations.value_lengths()):
                raise ArgumentError(CAUSES[BAD_SPECTRUM])
            bands.append(np.column_stack([arrow.numbers(each.flatten()) for each in (means, deviations)]))
        return Spectra(starts_of(np.concatenate(sizes)), np.concatenate(bands), np.array(pa.concat_arrays(is_given)))

    def pick(self, held: Spectra, row: int) -> Wanted:
        return Wanted(held.bands[held.starts[row] : held.starts[row + 1]].copy(), bool(held.is_given[row]))

    def score(self, held: Spectra, rows: np.ndarray, wanted: Wanted) -> np.ndarray:
        if not wanted.is_given:
            return held.is_given[rows] * OTHER_BANDS
        return self._distances(held, rows, wanted, OTHER_BANDS)

    @staticmethod
    def _distances(held: Spectra, rows: np.ndarray, wanted: Wanted, otherwise: float) -> np.ndarray:
        from ..compare.spectra import to_rows

        return to_rows(held.starts, held.bands, rows, wanted.bands, otherwise)


class SpectrumAlone(Spectrum):
    """As `spectrum_dist` gives it: a row that does not compare is infinitely far off. It shares the arrays."""

    function = "spectrum_dist"

    def is_whole(self, held: Spectra | Wanted) -> bool:
        """Which rows have a distance depends on the query too."""
        return isinstance(held, Wanted) and held.is_given

    def score(self, held: Spectra, rows: np.ndarray, wanted: Wanted) -> np.ndarray:
        return self._distances(held, rows, wanted, np.inf)


SPECTRUM, SPECTRUM_ALONE = Spectrum(), SpectrumAlone()
