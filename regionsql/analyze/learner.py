"""Kernel ridge regression from examples to classes, which learns how much each cue counts.

A row's familiarity is shared out among the classes, with the weights under which the examples best predict one another.
Examples that were drawn together, as by one polygon, are left out together, or any cue that tells where a region lies
would seem to tell its class.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from ..udfs.cues.place import CENTROID
from .familiarity import LEAST_SPREAD, Familiarity, spreads_of
from .ridge import Blocks, Kernel, Taught, by_site, fit, squared_distances

_RIDGE = 0.2
# A class with fewer examples than this could be smoothed away by a larger one.
_FEW = 3
# How far a weight's logarithm is expected to stray, and the most that it may.
_PRIOR, _FURTHEST = 1.0, 5.0
_MOST_TUNED_ON, _MOST_STEPS = 300, 25


class Temper(NamedTuple):
    """The `bar` of `Familiarity`, and the sharpness from which the weights are learnt."""

    bar: float
    sharpness: float


# Embeddings keep classes well apart.
BY_LOOKS, EMBEDDED = Temper(0.72, 0.3), Temper(0.6, 0.55)


def _ridges(taught: Taught) -> np.ndarray:
    counts = np.bincount(taught.classes).clip(max=_FEW)
    return _RIDGE / taught.weights * (counts / counts.max())[taught.classes]


def _tuned(examples: Blocks, taught: Taught, sharpness: float) -> np.ndarray:
    """Each cue's sharpness, for the least squared error of the examples when each site is left out in turn."""
    # No weights could predict the only site of a class, and it would draw them to whatever blurs it away.
    some = np.random.default_rng(0).permutation(np.flatnonzero(taught.has_other_sites))[:_MOST_TUNED_ON]
    distances = np.array([squared_distances(*[block[some].astype(float)] * 2) for block in examples.values()])
    taught = Taught._make(each[some] for each in taught)
    targets, weights, sites = taught
    ridges, counted = _ridges(taught), weights * taught.has_other_sites
    count = np.count_nonzero(counted)

    def error(logarithms: np.ndarray) -> tuple[float, np.ndarray]:
        own = sharpness * np.exp(logarithms)
        kernel = np.exp(-np.tensordot(own, distances, 1))
        inverse = np.linalg.inv(kernel + np.diag(ridges))
        factors, missing = inverse @ targets, by_site(inverse, sites)
        misses = missing @ factors
        squares, pulls = counted @ (misses**2).sum(axis=1) + 1e-9, missing @ (counted[:, None] * misses)
        by_kernel = inverse @ ((pulls @ misses.T * (sites[:, None] == sites)) @ inverse - pulls @ factors.T)
        slopes = -own * np.tensordot(distances, by_kernel * kernel, 2) * count / squares
        return (count * np.log(squares) + logarithms @ logarithms / _PRIOR**2) / 2, slopes + logarithms / _PRIOR**2

    bounds = [(-_FURTHEST, _FURTHEST)] * len(examples)
    best = minimize(error, np.zeros(len(examples)), jac=True, bounds=bounds, options={"maxiter": _MOST_STEPS})
    return sharpness * np.exp(best.x)


class Learner:
    """`cue_weights` says what it has learnt: for each cue, a factor on its usual weight, the largest being 1."""

    def __init__(self, examples: Blocks, taught: Taught, others: Blocks, temper: Temper) -> None:
        variance = sum(each**2 for each in spreads_of(examples, others).values())
        sharpness = np.full(len(examples), usual := temper.sharpness / max(variance, LEAST_SPREAD**2))
        self.classes, self._is_taught = taught.classes, taught.targets.any(axis=0)
        if len(np.unique(taught.classes[taught.has_other_sites])) > 1:
            sharpness = _tuned(examples, taught, usual)
        self.cue_weights = dict(zip(examples, np.sqrt(sharpness / sharpness.max()).round(2).tolist(), strict=True))
        self._kernel = Kernel(examples, dict(zip(examples, sharpness, strict=True)))
        taught = taught.with_lone_sites_split()  # Or nothing would be left of such a class to score its examples by.
        self._factors, left_out = fit(self._kernel, taught.targets, taught.sites, _ridges(taught))
        # A thing is as familiar in another place.
        looks = {name: block for name, block in examples.items() if name != CENTROID.name}
        self._familiarity = Familiarity(looks, taught, others, temper.bar)
        self.left_out = self._shared_out(self._familiarity.left_out, left_out)

    def scores(self, blocks: Blocks) -> np.ndarray:
        """(rows, classes)."""
        return self._shared_out(self._familiarity.of(blocks), self._kernel.of(blocks) @ self._factors)

    def _shared_out(self, familiarity: np.ndarray, judged: np.ndarray) -> np.ndarray:
        shares = judged.clip(1e-9) * self._is_taught
        return shares * (familiarity / shares.sum(axis=1))[:, None]
