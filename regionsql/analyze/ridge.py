"""Kernel ridge regression on the cues of some examples, and what it makes of each site when that is left out."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

# By the cue's name, a matrix with a row for each region.
Blocks = Mapping[str, np.ndarray]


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


def squared_distances(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    found = rows @ (-2 * others).T
    found += np.einsum("ij,ij->i", rows, rows)[:, None]
    found += np.einsum("ij,ij->i", others, others)
    return found.clip(0, out=found)


def by_site(inverse: np.ndarray, sites: np.ndarray) -> np.ndarray:
    """Times a kernel's factors, this gives how far the examples of each site are missed from the other sites alone."""
    found = np.diag(1 / np.diag(inverse))
    for site in np.flatnonzero(np.bincount(sites) > 1):
        own = np.ix_(*[np.flatnonzero(sites == site)] * 2)
        found[own] = np.linalg.inv(inverse[own])
    return found


class Kernel:
    """exp(−Σ sharpness × squared distance) to each of some rows, over the cues that have a sharpness."""

    def __init__(self, rows: Blocks, sharpness: Mapping[str, float]) -> None:
        self._scales = {name: np.float32(np.sqrt(each)) for name, each in sharpness.items()}
        self._rows = self._points(rows)
        self.within = np.exp(-squared_distances(*[self._rows.astype(float)] * 2))

    def _points(self, blocks: Blocks) -> np.ndarray:
        return np.hstack([blocks[name] * scale for name, scale in self._scales.items()])

    def of(self, blocks: Blocks) -> np.ndarray:
        found = squared_distances(self._points(blocks), self._rows)
        return np.exp(np.negative(found, out=found), out=found)


class Fit(NamedTuple):
    """A kernel times `factors` gives scores. `left_out` has each row's from the other sites alone."""

    factors: np.ndarray
    left_out: np.ndarray


def fit(kernel: Kernel, targets: np.ndarray, sites: np.ndarray, ridges: np.ndarray) -> Fit:
    inverse = np.linalg.inv(kernel.within + np.diag(ridges))
    factors = inverse @ targets
    return Fit(factors.astype(np.float32), targets - by_site(inverse, sites) @ factors)
