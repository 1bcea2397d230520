"""Two kernel ridge regressions from examples to classes.

The first tells the examples from a sample of the library, and says how familiar a region is. The second says which class
that goes to, with the cues weighed so that the examples best predict one another. Examples that were drawn together, as
by one polygon, are left out together, or any cue that tells where a region lies would seem to tell its class.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

# One matrix for each cue, with a row for each region.
Blocks = Sequence[np.ndarray]

# What a region's scores must add up to, for it to get a class.
FAMILIAR = 0.4
# How many other rows the examples are told from. So many weigh as much as one class.
OTHERS = 200
# The ridge of a row, for each row of its class.
_FAMILIAR_RIDGE = 0.015
_FAMILIAR_SHARPNESS = 0.6
# Each further class leaves less that is of none.
_BAR_PER_CLASS, _LOWEST_BAR = 0.78, 0.15
# Rows that are nearer than this differ by noise.
_LEAST_SPREAD = 0.3
_JUDGING_RIDGE = 0.2
# How far a weight's logarithm is expected to stray, and the most that it may.
_PRIOR, _FURTHEST = 1.0, 5.0
_MOST_TUNED_ON, _MOST_STEPS = 300, 25


class Temper(NamedTuple):
    """`bar` is the share of the examples' own score that makes a row familiar. `sharpness` starts the judging kernel."""

    bar: float
    sharpness: float


# Embeddings keep classes well apart.
BY_LOOKS, EMBEDDED = Temper(0.72, 0.3), Temper(0.6, 0.55)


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
    def classes(self) -> np.ndarray:
        return self.targets.argmax(axis=1)

    @property
    def has_other_sites(self) -> np.ndarray:
        """Whether each example's class is shown somewhere else too."""
        return ((self.classes[:, None] == self.classes) & (self.sites[:, None] != self.sites)).any(axis=1)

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

    def __init__(
        self, examples: Blocks, targets: np.ndarray, sites: np.ndarray, sharpness: np.ndarray, ridges: np.ndarray
    ) -> None:
        self._scales = np.sqrt(sharpness).astype(np.float32)
        self._examples = self._points(examples)
        points = self._examples.astype(float)
        inverse = np.linalg.inv(np.exp(-_squared_distances(points, points)) + np.diag(ridges))
        factors = inverse @ targets
        # Each example's scores from the other sites alone.
        self.left_out = targets - _by_site(inverse, sites) @ factors
        self._factors = factors.astype(np.float32)

    def _points(self, blocks: Blocks) -> np.ndarray:
        return np.hstack([block * scale for block, scale in zip(blocks, self._scales, strict=True)])

    def scores(self, blocks: Blocks) -> np.ndarray:
        kernel = _squared_distances(self._points(blocks), self._examples)
        return np.exp(np.negative(kernel, out=kernel), out=kernel) @ self._factors


class _Familiarity:
    """From 0 to 1. By nearness to the examples alone, each one more would claim more of the library."""

    def __init__(self, examples: Blocks, taught: Taught, others: Blocks, spreads: np.ndarray, bar: float) -> None:
        count, extra = len(taught.sites), len(others[0])
        shares = taught.weights / np.bincount(taught.classes, taught.weights)[taught.classes]
        sites = taught.with_lone_sites_split().sites
        self._ridge = _Ridge(
            [np.vstack(each) for each in zip(examples, others, strict=True)],
            np.repeat([[1.0], [0.0]], [count, extra], axis=0),
            np.append(sites, sites.max() + 1 + np.arange(extra)),
            # With nothing to learn weights from, the widest cue must not drown the others.
            _FAMILIAR_SHARPNESS / spreads.clip(_LEAST_SPREAD) / max(spreads.sum(), _LEAST_SPREAD),
            _FAMILIAR_RIDGE * np.append(1 / shares, np.full(extra, OTHERS)),
        )
        seen, unseen = self._ridge.scores(examples), self._ridge.left_out[:count]
        # A class's other rows score less than its examples. Allow for that as far as there are others to hold the border.
        allowed = np.sqrt(extra / OTHERS) / 2
        usual = np.average((1 - allowed) * seen[:, 0] + allowed * unseen[:, 0], weights=shares)
        bar = max(bar * _BAR_PER_CLASS ** (len(np.unique(taught.classes)) - 1), _LOWEST_BAR)
        self._scale = [0, bar * usual, seen.max()], [0, FAMILIAR, 1]
        self.left_out = np.interp(unseen, *self._scale)

    def scores(self, blocks: Blocks) -> np.ndarray:
        return np.interp(self._ridge.scores(blocks), *self._scale).astype(np.float32)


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


def _spreads(examples: Blocks, others: Blocks) -> np.ndarray:
    """By cue, the root mean square distance between two rows. In a small library the examples make up the number."""
    rows = (np.vstack(each)[:OTHERS] for each in zip(others, examples, strict=True))
    return np.sqrt([2 * each.var(axis=0, dtype=float).sum() for each in rows])


class Learner:
    """`cue_weights` says what it has learnt: for each cue, a factor on its usual weight, the largest being 1."""

    def __init__(self, examples: Blocks, taught: Taught, others: Blocks, temper: Temper) -> None:
        spreads = _spreads(examples, others)
        usual = temper.sharpness / max(spreads @ spreads, _LEAST_SPREAD**2)
        judging = np.full(len(examples), usual)
        self._is_taught = taught.targets.any(axis=0)
        if np.count_nonzero(self._is_taught) > 1 and taught.has_other_sites.any():
            judging = _tuned(examples, taught, usual)
        sites = taught.with_lone_sites_split().sites
        self._judge = _Ridge(examples, taught.targets, sites, judging, _JUDGING_RIDGE / taught.weights)
        self._familiarity = _Familiarity(examples, taught, others, spreads, temper.bar)
        self.cue_weights = np.sqrt(judging / judging.max())

    def scores(self, blocks: Blocks) -> np.ndarray:
        """(rows, classes). A row's add up to its familiarity."""
        return self._familiarity.scores(blocks) * self._shares(self._judge.scores(blocks))

    @property
    def left_out(self) -> np.ndarray:
        return self._familiarity.left_out * self._shares(self._judge.left_out)

    def _shares(self, judged: np.ndarray) -> np.ndarray:
        found = judged.clip(1e-9) * self._is_taught
        return found / found.sum(axis=1, keepdims=True)
