"""A distance with marks on it: its bounds, and its exact values."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .distance import Distance
from .rows import find

# Bounds are summed in float32, and the marks' terms may nearly cancel.
_ROUNDING = 1e-5


class Bump(NamedTuple):
    """`added` gives what a mark adds, from the distances to it. That only shrinks with distance, and has one sign."""

    distance: Distance
    added: Callable[[np.ndarray], np.ndarray]


class Marked(Distance):
    """The sum of the bumps is never under `floor`. They may be on the images of the query's regions.

    `steps` are added after that, to the rows with those ids.
    """

    def __init__(self, query: Distance, bumps: Sequence[Bump], floor: float, steps: Mapping[int, float]) -> None:
        super().__init__(query.index, query.terms)
        self._query, self._bumps, self._floor, self._marked = query, bumps, floor, bumps[0].distance.index
        self._steps = np.zeros(len(self._marked.rows))
        places = find(self._marked.rows.ids, np.array(list(steps), np.int64))
        self._steps[places[places >= 0]] = np.array(list(steps.values()))[places >= 0]

    def _places(self, rows: np.ndarray | slice) -> np.ndarray | slice:
        """Of some rows, among those that bear the marks."""
        is_own = self._marked.table == self.index.table
        return rows if is_own else find(self._marked.rows.ids, self.index.rows.image_ids[rows])

    def score(self, rows: np.ndarray) -> np.ndarray:
        places, total = np.asarray(self._places(rows)), np.zeros(len(rows))
        for distance, added in self._bumps:
            found = distance.score(places)
            total += np.where(found < np.inf, added(found), np.inf)
        return self._query.score(rows) + np.maximum(total, self._floor) + self._steps[places]

    def bounds(self) -> np.ndarray:
        total, slack = np.zeros(len(self._marked.rows), np.float32), 0.0
        for distance, added in self._bumps:
            self.index.session.check_stop()
            peak = float(added(np.zeros(1))[0])
            total += added(np.maximum(distance.bounds() if peak < 0 else distance.upper_bounds(), 0))
            slack += _ROUNDING * abs(peak)
        least = np.maximum(total, self._floor) + (self._steps - _ROUNDING * np.abs(self._steps) - slack)
        return self._query.bounds() + least.astype(np.float32)[self._places(slice(None))]

    def blocks(self) -> None:
        return None
