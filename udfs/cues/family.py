"""The share of a region that is not of a colour's family, as `color_name` draws them. Compositions use it.

Next to nothing in a photo is near a pure colour, and by `adcs_dist` alone pale sand is as near to pure green as
grass is.
"""

from collections.abc import Iterable

import numpy as np

from ..arrow import SHADES, offsets, shade_columns
from ..values import COLOR_TERMS, Row
from .base import Batch, Columns, Cue


class Family(Cue):
    name, title = "family", "colour family"
    fields = {"adcs.shades": SHADES}

    def distance_sql(self, a: Columns, b: Columns) -> str:
        return f"(1 - color_share({a('adcs')}, {b('term')}))"

    def load(self, batches: Iterable[Batch]) -> np.ndarray:
        """(terms, rows), in millionths, to which `color_share` rounds."""
        from ..describe.color_terms import term_shares

        return np.hstack([term_shares(offsets(lists), shade_columns(lists)) for (lists,) in batches])

    def wanted(self, value: Row) -> int:
        return COLOR_TERMS.index(value["term"])

    def pick(self, held: np.ndarray, row: int) -> int:
        return int(held[:, row].argmax())

    def score(self, held: np.ndarray, rows: np.ndarray, wanted: int) -> np.ndarray:
        return 1 - held[wanted, rows] / 1e6

    def add_bounds(self, held: np.ndarray, wanted: int, weight: float, start: int, out: np.ndarray) -> None:
        from ..compare.euclidean import add_distances

        add_distances(held[wanted, start:].reshape(-1, 1), np.full((1, 1), 10**6, np.int32), weight / 1e6, 0.0, out)


FAMILY = Family()
