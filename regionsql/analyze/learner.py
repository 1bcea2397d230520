"""Kernel ridge regression from examples to classes, which learns how much each cue counts.

A class's score is near 1 at its examples, and falls to 0 far from all of them. With the cues weighed as usual, the scores'
sum says how familiar a region is. Which class that goes to is judged with the weights under which the examples best
predict one another. Examples that were drawn together, as by one polygon, are left out together, or any cue that tells
where a region lies would seem to tell its class.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

# One matrix for each cue, with a row for each region.
Blocks = Sequence[np.ndarray]

_RIDGE = 0.1
# To tell classes apart, the kernel starts this much flatter, and so gets a little more ridge.
_FLATTER, _JUDGING_RIDGE = 0.25, 0.2
# How far a weight's logarithm is expected to stray, and the most that it may.
_PRIOR, _FURTHEST = 1.0, 5.0
_MOST_TUNED_ON, _MOST_STEPS = 300, 25


def _squared_distances(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    found = rows @ (-2 * others).T
    found += np.einsum("ij,ij->i", rows, rows)[:, None]
    found += np.einsum("ij,ij->i", others, others)
    return found.clip(0, out=found)


class Taught(NamedTuple):
    """For each example: its shares of the classes, how much it counts, up to 1, and the site that it is from."""

    targets: np.ndarray
    weights: np.ndarray
    sites: np.ndarray

    @property
    def has_other_sites(self) -> np.ndarray:
        """Whether each example's class is shown somewhere else too."""
        classes = self.targets.argmax(axis=1)
        return ((classes[:, None] == classes) & (self.sites[:, None] != self.sites)).any(axis=1)

    def with_lone_sites_split(self) -> "Taught":
        """Each example of a class that has one site becomes a site."""
        own = self.sites.max() + 1 + np.arange(len(self.sites))
        return self._replace(sites=np.where(self.has_other_sites, self.sites, own))


def _by_site(inverse: np.ndarray, sites: np.ndarray) -> np.ndarray:
    """Times a kernel's factors, this gives how far the examples of each site are missed from the other sites alone."""
    found = np.diag(1 / np.diag(inverse))
    for site in np.flatnonzero(np.bincount(sites) > 1):
        own = np.ix_(*[np.flatnonzero(sites == site)] * 2)
        found[own] = np.linalg.inv(inverse[own])
    return found


class _Ridge:
    """The kernel is exp(−Σ sharpness × squared distance), over the cues."""

    def __init__(self, examples: Blocks, taught: Taught, sharpness: np.ndarray, ridges: np.ndarray) -> None:
        self._scales = np.sqrt(sharpness).astype(np.float32)
        self._examples = self._points(examples)
        points = self._examples.astype(float)
        inverse = np.linalg.inv(np.exp(-_squared_distances(points, points)) + np.diag(ridges))
        factors = inverse @ taught.targets
        # Each example's scores from the other sites alone or, if its class has none, from the other examples.
        self.left_out = taught.targets - _by_site(inverse, taught.with_lone_sites_split().sites) @ factors
        self._factors = factors.astype(np.float32)

    def _points(self, blocks: Blocks) -> np.ndarray:
        return np.hstack([block * scale for block, scale in zip(blocks, self._scales, strict=True)])

    def scores(self, blocks: Blocks) -> np.ndarray:
        kernel = _squared_distances(self._points(blocks), self._examples)
        return np.exp(np.negative(kernel, out=kernel), out=kernel) @ self._factors


def _tuned(examples: Blocks, taught: Taught, sharpness: float) -> np.ndarray:
    """Each cue's sharpness, for the least squared error of the examples when each site is left out in turn."""
    some = np.random.default_rng(0).permutation(len(taught.sites))[:_MOST_TUNED_ON]
    distances = np.array([_squared_distances(*[block[some].astype(float)] * 2) for block in examples])
    targets, weights, sites = taught = Taught._make(each[some] for each in taught)
    # No weights could predict the only site of a class.
    ridges, counted = _JUDGING_RIDGE / weights, weights * taught.has_other_sites
    count = np.count_nonzero(counted)

    def error(logarithms: np.ndarray) -> tuple[float, np.ndarray]:
        own = sharpness * np.exp(logarithms)
        kernel = np.exp(-np.tensordot(own, distances, 1))
        inverse = np.linalg.inv(kernel + np.diag(ridges))
        factors, by_site = inverse @ targets, _by_site(inverse, sites)
        misses = by_site @ factors
        squares, pulls = counted @ (misses**2).sum(axis=1) + 1e-9, by_site @ (counted[:, None] * misses)
        by_kernel = inverse @ ((pulls @ misses.T * (sites[:, None] == sites)) @ inverse - pulls @ factors.T)
        slopes = -own * np.tensordot(distances, by_kernel * kernel, 2) * count / squares
        return (count * np.log(squares) + logarithms @ logarithms / _PRIOR**2) / 2, slopes + logarithms / _PRIOR**2

    bounds = [(-_FURTHEST, _FURTHEST)] * len(examples)
    best = minimize(error, np.zeros(len(examples)), jac=True, bounds=bounds, options={"maxiter": _MOST_STEPS})
    return sharpness * np.exp(best.x)


class Learner:
    """`cue_weights` says what it has learnt: for each cue, a factor on its usual weight, the largest being 1."""

    def __init__(self, examples: Blocks, taught: Taught, sharpness: float) -> None:
        usual = np.full(len(examples), sharpness)
        self._ridges = [_Ridge(examples, taught, usual, np.full(len(taught.sites), _RIDGE))]
        self.cue_weights = np.ones(len(examples))
        if np.count_nonzero(taught.targets.any(axis=0)) > 1 and taught.has_other_sites.any():
            tuned = _tuned(examples, taught, _FLATTER * sharpness)
            self._ridges.append(_Ridge(examples, taught, tuned, _JUDGING_RIDGE / taught.weights))
            self.cue_weights = np.sqrt(tuned / tuned.max())

    def scores(self, blocks: Blocks) -> np.ndarray:
        return _shared_out(*(each.scores(blocks) for each in self._ridges))

    @property
    def left_out(self) -> np.ndarray:
        return _shared_out(*(each.left_out for each in self._ridges))


def _shared_out(familiar: np.ndarray, judged: np.ndarray | None = None) -> np.ndarray:
    if judged is None:
        return familiar
    shares = judged.clip(1e-9)
    return shares * (familiar.sum(axis=1, keepdims=True) / shares.sum(axis=1, keepdims=True))
