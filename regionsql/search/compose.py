"""From a `Composition` to its images, with no join.

The sum of an image's least bounds, one for each slot, bounds the image. Images are visited in that order, until
the bound passes the k-th best.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..index import relations
from ..index.assignment import NEVER, Problem, add_least, solve
from ..index.distance import in_parallel
from ..index.joint import index_of
from ..index.nearest import Best, rings
from ..index.rows import find, flags
from ..index.session import Session
from ..index.tables import Index
from ..index.unsuited import Unsuited
from ..udfs.tables import IMAGES, REGIONS
from .request import Composition, Relation, Slot
from .run import distance_of
from .sql import DECIMALS

_STEPS = 10**DECIMALS
# One step of the search holds about so many pairs of regions.
_PAIRS = 1_000_000


class Matches(NamedTuple):
    """Images, best first, with their sums, and the ids of their regions, (images, slots). None within `best.limit` is left out."""

    best: Best
    image_ids: np.ndarray
    totals: np.ndarray
    region_ids: np.ndarray
    # For each slot: the regions that it could take in any assignment within the limit.
    candidates: list[np.ndarray]


class _Costs:
    """One slot's distances."""

    def __init__(self, index: Index, slot: Slot) -> None:
        self._look, self._extra = distance_of(index, slot.look, slot.table), distance_of(index, slot.extra)
        self._whole, self._within = distance_of(index, slot.look + slot.extra, slot.table), slot.within
        self._allowed = flags(index.rows.ids, slot.filter.passing(index.session, None)) if slot.filter else None

    @cached_property
    def bounds(self) -> np.ndarray:
        bounds = self._whole.bounds()
        if self._within < np.inf:
            bounds[self._look.bounds() > self._within] = np.inf
        return bounds if self._allowed is None else np.where(self._allowed, bounds, np.float32(np.inf))

    def of(self, rows: np.ndarray) -> np.ndarray:
        """In whole steps."""
        look, extra = self._look.score(rows), self._extra.score(rows)
        fits = (look <= self._within) & (look + extra < np.inf)
        steps = np.floor(np.where(fits, look + extra, 0) * _STEPS + 0.5)
        if steps.max(initial=0) > NEVER / 16:
            raise Unsuited("its weights are too large")
        return np.where(fits if self._allowed is None else fits & self._allowed[rows], steps.astype(np.int64), NEVER)


def _ceiling(limit: float) -> int:
    return round(min(limit * _STEPS, NEVER // 2))


def _within_reach(costs: np.ndarray, starts: np.ndarray, limit: float) -> np.ndarray:
    """For each slot and region: whether it is within the limit if every other slot gets its image's best."""
    least = np.repeat(np.minimum.reduceat(costs, starts[:-1], axis=1), np.diff(starts), axis=1)
    return costs - least + least.sum(axis=0) <= limit


class _Matcher:
    def __init__(self, session: Session, composition: Composition) -> None:
        self._session, self._composition = session, composition
        tables = {slot.table for slot in composition.wanted + composition.absent}
        both = replace(
            REGIONS, stand_in=session.layout.regions_and_objects.rows
        )  # Also in a format that has no objects.
        self._index = index_of(session, tables.pop() if len(tables) == 1 else both)
        self._groups = self._index.rows.groups
        self._slots = [_Costs(self._index, slot) for slot in composition.wanted + composition.absent]
        self._wanted = self._slots[: len(composition.wanted)]
        self._links = [
            Relation(b, relations.CONVERSES[kind], a) if kind in relations.CONVERSES else Relation(a, kind, b)
            for a, kind, b in composition.relations
        ]

    def run(self) -> Matches:
        best = Best(self._composition.k, np.inf, self._composition.margin, None, self._groups.image_ids)
        chosen = np.empty((len(self._groups.image_ids), len(self._wanted)), np.int64)
        for ring in rings(self._bounds(), 4 * best.k + 50, best):
            for step in self._steps(ring):
                images, totals, rows = self._assign(step, _ceiling(best.limit))
                chosen[images] = rows
                best.offer(images[totals < NEVER], totals[totals < NEVER] / _STEPS)
        order = best.ranked()
        images, ids = best.rows[order], self._index.rows.ids
        candidates = [ids[rows] for rows in self._candidates(images, best.limit)]
        return Matches(best, self._groups.image_ids[images], best.distances[order], ids[chosen[images]], candidates)

    def _bounds(self) -> np.ndarray:
        groups, composition = self._groups, self._composition
        total = np.zeros(len(groups.image_ids), np.float32)
        if composition.filter or composition.needs_image:
            test = composition.filter
            passing = test.passing(self._session, None) if test else Index(self._session, IMAGES).rows.ids
            total[find(np.sort(passing), groups.image_ids) < 0] = np.inf
        if composition.distinct:
            total[np.diff(groups.starts) < len(self._wanted)] = np.inf
        for slot in self._wanted:
            self._session.check_stop()
            add_least(slot.bounds, groups.rows, groups.starts, total)
        return total

    def _steps(self, images: np.ndarray) -> Iterator[np.ndarray]:
        pairs = np.cumsum((self._groups.starts[images + 1] - self._groups.starts[images]) ** 2) // _PAIRS
        return (step for step in np.split(images, np.flatnonzero(np.diff(pairs)) + 1) if len(step))

    def _wanted_costs(self, rows: np.ndarray, starts: np.ndarray, ceiling: int) -> np.ndarray:
        """NEVER for the regions that are out of reach, most of which are not even scored."""
        bounds = np.array([slot.bounds[rows] for slot in self._wanted], float).clip(None, NEVER / _STEPS)
        costs = np.full(bounds.shape, NEVER)
        for slot, own, likely in zip(self._wanted, costs, _within_reach(bounds, starts, ceiling / _STEPS), strict=True):
            own[likely] = slot.of(rows[likely])
        return np.where(_within_reach(costs, starts, ceiling), costs, NEVER)

    def _assign(self, images: np.ndarray, ceiling: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Those of some images that may be within the ceiling, with their least costs and their regions."""
        self._session.check_stop()
        rows, starts = self._groups.rows_of(images)
        costs = self._wanted_costs(rows, starts, ceiling)
        is_hopeful = np.minimum.reduceat(costs[0], starts[:-1]) < NEVER
        images, costs = images[is_hopeful], costs[:, np.repeat(is_hopeful, np.diff(starts))]
        rows, starts = self._groups.rows_of(images)
        if not len(images):
            return images, images, np.empty((0, len(self._wanted)), np.int64)
        costs = np.array([*costs, *(slot.of(rows) for slot in self._slots[len(self._wanted) :])])
        kinds = {kind: relations.holds(self._index, kind, rows, starts) for kind in {link.kind for link in self._links}}
        holds = np.array([kinds[link.kind] for link in self._links] or np.empty((0, 0), bool))
        ends = np.array([(a, b) for a, _, b in self._links], np.int64).reshape(-1, 2)
        problem = Problem(costs, len(self._wanted), ends, holds, self._composition.distinct)
        stop = self._session.stop
        [(totals, places)] = in_parallel(1, 1, lambda _: solve(problem, starts, ceiling, stop), stop)
        self._session.check_stop()
        return images, totals, rows[places]

    def _candidates(self, images: np.ndarray, limit: float) -> list[np.ndarray]:
        rows, starts = self._groups.rows_of(images)
        return [rows[own < NEVER] for own in self._wanted_costs(rows, starts, _ceiling(limit))]


def matches(session: Session, composition: Composition) -> Matches:
    if session.workers:
        return session.workers.matches(session, composition)
    return _Matcher(session, composition).run()
