"""From a `Search` to its hits, by strategies that have names.

| strategy | does |
|---|---|
| sweep | bounds every row, and scores those with the lowest bounds |
| blocks | the same, but passes over blocks of rows that all lie too far off |
| few pass | finds that the filter keeps few rows, and scores just those |
| spare candidates | searches with no filter for more than it needs, and filters those |
| filter first | runs the filter on every row, and searches among those that pass |
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..db.ids import unknown_id
from ..index.distance import Distance, Weighed
from ..index.joint import Joint, JointDistance, index_of
from ..index.marked import Bump, Marked
from ..index.nearest import Best, by_blocks, by_sweep
from ..index.rows import find, flags
from ..index.session import Session
from ..index.tables import Excerpt, Index, with_images
from ..index.unsuited import Unsuited
from ..index.with_scene import WithScene
from ..udfs.cues import Cue
from ..udfs.tables import IMAGES, OBJECTS, Table
from .request import Example, Filter, Search, Term

# Up to this many rows, scoring each is faster than any bound.
FEW = 3000
# Past so many candidates, DuckDB is as fast with a full scan.
MAX_CANDIDATES = 50_000


@dataclass(frozen=True)
class Hits:
    """`best` holds every row that passes and lies within its limit."""

    index: Index
    best: Best
    route: str

    @property
    def ids(self) -> np.ndarray:
        return self.index.rows.ids[self.best.rows]


def row_of(index: Index, wanted: int) -> int:
    row = index.rows.ids.searchsorted(wanted)
    if row == len(index.rows) or index.rows.ids[row] != wanted:
        raise unknown_id(index.table, wanted)
    return int(row)


def wanted_of(index: Index, cue: Cue, example: Example) -> Any:
    if not isinstance(value := example.value, int):
        return cue.wanted(value)
    home = example.home or index.table
    if home != index.table and not (home.is_joint and find(index.rows.ids, np.array([value]))[0] >= 0):
        index = Excerpt(index.session, home, [value])
    return cue.pick(*index.held(cue).at(row_of(index, value)))


def is_whole(session: Session, table: Table, cue: Cue, example: Example | None = None) -> bool:
    """Whether an example has a distance by this cue, and not NULL. With none, whether every row has."""
    if session.workers:
        return session.workers.is_whole(session, table, cue, example)
    index = Index(session, table)
    return all(map(cue.is_whole, [wanted_of(index, cue, example)] if example else index.held(cue).values))


def distance_of(index: Index, terms: Sequence[Term], only: Table | None = None) -> Distance:
    """Terms may be on the rows' images. Of regions and objects together, `only` one table may count."""
    if index.table.is_within_images and (scene := [term for term in terms if term.cue.table == IMAGES]):
        own = distance_of(index, [term for term in terms if term not in scene], only)
        return WithScene(own, distance_of(Index(index.session, IMAGES), scene))
    if isinstance(index, Joint):
        members = [member for member in index.members if not only or only.is_joint or only == member.table]
        return JointDistance(index, {member: distance_of(member, terms) for member in members})
    return Distance(
        index,
        [
            Weighed(cue, weight * own.factor, index.held(cue), wanted_of(index, cue, own))
            for cue, weight, own in terms
            if cue.table != OBJECTS or index.table.name == OBJECTS.name
        ],
    )


def _owned(index: Index, search: Search) -> np.ndarray | None:
    return (
        with_images(index, Index(index.session, IMAGES))
        if search.needs_image and search.table.is_within_images
        else None
    )


def _passing(index: Index, test: Filter) -> np.ndarray:
    return flags(index.rows.ids, test.passing(index.session, None))


def allowed_rows(index: Index, search: Search) -> np.ndarray | None:
    """Which rows count, or None if all do."""
    return _passing(index, search.filter) if search.filter else _owned(index, search)


def empty_best(index: Index, search: Search) -> Best:
    return Best(search.k or 0, search.radius, search.margin, search.per_image, index.rows.image_ids)


def nearest_among(
    distance: Distance, search: Search, allowed: np.ndarray | None, barred_image: int | None = None
) -> Hits:
    best = empty_best(distance.index, search)
    best.barred_image = barred_image
    if blocks := distance.blocks():
        by_blocks(distance, *blocks, allowed, best)
    else:
        by_sweep(distance, allowed, best)
    return Hits(distance.index, best, "blocks" if blocks else "sweep")


def _few_pass(distance: Distance, search: Search, rows: np.ndarray) -> Hits:
    best = empty_best(distance.index, search)
    best.offer(rows, distance.score(rows))
    return Hits(distance.index, best, "few pass")


def spare_candidates(unfiltered: Callable[[Search], Hits], search: Search, test: Filter, spares: int) -> Hits | None:
    hits = unfiltered(replace(search, k=spares))
    best = empty_best(hits.index, search)
    if len(hits.ids) > MAX_CANDIDATES:
        return None
    passed = np.isin(hits.ids, test.passing(hits.index.session, hits.ids))
    best.offer(hits.best.rows[passed], hits.best.distances[passed])
    return Hits(hits.index, best, f"spare candidates, {hits.route}") if best.limit <= hits.best.limit else None


def _filter_first(distance: Distance, search: Search, test: Filter) -> Hits:
    hits = nearest_among(distance, search, _passing(distance.index, test))
    return replace(hits, route=f"filter first, {hits.route}")


def first_spares(search: Search) -> int:
    return 2 * (search.k or 0) + 10


def with_costly_filter(unfiltered: Callable[[Search], Hits], search: Search, test: Filter) -> Hits:
    for count in first_spares(search) * 10 ** np.arange(4):
        if count <= MAX_CANDIDATES and (hits := spare_candidates(unfiltered, search, test, int(count))):
            return hits
    raise Unsuited("its filter computes distances too, and few of the nearest rows pass it")


def _filtered(distance: Distance, search: Search, test: Filter) -> Hits:
    index, unfiltered = distance.index, partial(nearest_among, distance, allowed=None)
    if test.is_costly:
        return with_costly_filter(unfiltered, search, test)
    # The filter ends early if it keeps many rows, and how far it got says what share it keeps.
    ids = test.passing(index.session, None, FEW + 1)
    rows = np.unique(find(index.rows.ids, ids))
    if len(ids) <= FEW:
        return _few_pass(distance, search, rows[rows >= 0])
    spares = first_spares(search) * int(rows[-1] + 1) // len(rows)
    hits = spare_candidates(unfiltered, search, test, spares) if spares <= FEW else None
    return hits or _filter_first(distance, search, test)


def nearest(session: Session, search: Search) -> Hits:
    """Raises Unsuited where only a full scan will do."""
    if session.workers:
        return session.workers.nearest(session, search)
    index = index_of(session, search.table)
    distance = distance_of(index, search.terms)
    if marks := search.marks:
        marked = index if marks.table == search.table else Index(session, marks.table)
        bumps = [Bump(distance_of(marked, mark.terms), mark.added) for mark in marks.each]
        floor = -math.inf if marks.floor is None else marks.floor
        steps = dict.fromkeys(marks.right, -marks.step) | dict.fromkeys(marks.wrong, marks.step)
        distance = Marked(distance, bumps, floor, steps)
    if search.filter is None:
        return nearest_among(distance, search, _owned(index, search))
    return _filtered(distance, search, search.filter)
