"""Whether a row is of any class that was taught: a regression that tells the examples from other rows of the library.

By nearness to the examples alone, each one more would claim more of the library.
"""

import numpy as np

from .ridge import Blocks, Kernel, Taught, fit

# The familiarity, from 0 to 1, that earns a class.
FAMILIAR = 0.4
# How many other rows are sampled. So many weigh as much as one class.
OTHERS = 200
# Rows that are nearer than this differ by noise.
LEAST_SPREAD = 0.3
_SHARPNESS, _RIDGE = 0.6, 0.015
# The kernel to these powers says whether two rows are of one look, and whether they are all but the same.
_ONE_LOOK, _TWINS = 4, 30
# Each further class leaves less that is of none.
_BAR_PER_CLASS, _LOWEST_BAR = 0.78, 0.15


def spreads_of(examples: Blocks, others: Blocks) -> dict[str, float]:
    """By cue, the root mean square distance between two rows. In a small library the examples make up the number."""
    rows = {name: np.vstack([others[name], own])[:OTHERS] for name, own in examples.items()}
    return {name: np.sqrt(2 * own.var(axis=0, dtype=float).sum()) for name, own in rows.items()}


def _parts_of_class(taught: Taught, kernel: np.ndarray) -> np.ndarray:
    """Each class's add up to 1. A look that is shown once counts about as much as one that is shown often."""
    alike = kernel**_ONE_LOOK * (taught.classes[:, None] == taught.classes)
    parts = taught.weights / np.maximum(alike @ taught.weights, 1)
    return parts / np.bincount(taught.classes, parts)[taught.classes]


class Familiarity:
    """With one class, a row is familiar if it scores the share `bar` of what is usual for the class."""

    def __init__(self, examples: Blocks, taught: Taught, others: Blocks, bar: float) -> None:
        spreads = spreads_of(examples, others)
        # With nothing to learn weights from, the widest cue must not drown the others.
        total = max(sum(spreads.values()), LEAST_SPREAD)
        sharpness = {name: _SHARPNESS / (max(own, LEAST_SPREAD) * total) for name, own in spreads.items()}
        self._kernel = Kernel({name: np.vstack([own, others[name]]) for name, own in examples.items()}, sharpness)
        self._is_sure, count = taught.weights > 0.5, len(taught.sites)
        within, sampled = self._kernel.within[:count], len(self._kernel.within) - count
        parts = _parts_of_class(taught, within[:, :count])
        self._factors, left_out = fit(
            self._kernel,
            np.repeat([1.0, 0.0], [count, sampled]),
            np.append(taught.sites, taught.sites.max() + 1 + np.arange(sampled)),
            _RIDGE / np.append(parts, np.full(sampled, 1 / OTHERS)),
        )
        seen, unseen = within @ self._factors, left_out[:count]
        # A class's other rows score less than its examples. Allow for that as far as there are others to hold the border.
        allowed = np.sqrt(sampled / OTHERS) / 2
        usual = np.average((1 - allowed) * seen + allowed * unseen, weights=parts)
        self._least = usual * max(bar * _BAR_PER_CLASS ** (len(np.unique(taught.classes)) - 1), _LOWEST_BAR)
        self._most = seen.max()
        # A new row would have all the sites to go by, and one that is left out has only the rest.
        rest = 1 - np.bincount(taught.sites, parts)[taught.sites]
        to_other_sites = within[:, :count] * (taught.sites[:, None] != taught.sites)
        self.left_out = self._from(unseen / rest.clip(0.5), to_other_sites)

    def of(self, blocks: Blocks) -> np.ndarray:
        kernel = self._kernel.of(blocks)
        return self._from(kernel @ self._factors, kernel[:, : len(self._is_sure)])

    def _from(self, scores: np.ndarray, to_examples: np.ndarray) -> np.ndarray:
        """The twin of an example is familiar, however common its look is."""
        twin = to_examples.max(axis=1, where=self._is_sure, initial=0) ** _TWINS
        return np.maximum(np.interp(scores, [0, self._least, self._most], [0, FAMILIAR, 1]), twin, dtype=np.float32)
