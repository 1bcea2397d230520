"""Finding rows in memory by their ids."""

import numpy as np


class RowsById:
    def __init__(self, ids: np.ndarray) -> None:
        self.ids = ids
        self._order = None if (ids[1:] > ids[:-1]).all() else np.argsort(ids)
        self._sorted = ids if self._order is None else ids[self._order]

    def find(self, wanted: np.ndarray) -> np.ndarray:
        """The row of each id, or -1."""
        if not len(self.ids):
            return np.full(len(wanted), -1)
        # Until rows are deleted, ids have no gaps and need no search.
        gapless = self._sorted[-1] - self._sorted[0] == len(self.ids) - 1
        places = wanted - self._sorted[0] if gapless else np.searchsorted(self._sorted, wanted)
        places = np.minimum(np.maximum(places, 0), len(self.ids) - 1)
        return np.where(self._sorted[places] == wanted, places if self._order is None else self._order[places], -1)

    def present(self, wanted: np.ndarray) -> np.ndarray:
        """The rows of those ids that exist, each once."""
        if len(wanted) < len(self.ids) // 50:
            rows = np.unique(self.find(wanted))
            return rows[rows >= 0]
        flags = np.zeros(len(self.ids) + 1, bool)
        flags[self.find(wanted)] = True
        return np.flatnonzero(flags[:-1])
