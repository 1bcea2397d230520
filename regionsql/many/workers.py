"""Searching each library on a worker, and merging the best of all.

All SQL runs here, where the user's own tables and data frames are. So a request leaves with the values of its examples in place of
their ids, and with the ids that pass in place of its filters. This process holds no index.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..db.ids import unknown_id
from ..format.joined import SPAN
from ..index.members import Member
from ..index.nearest import Best
from ..index.rows import Rows
from ..index.session import Session
from ..index.tables import Index, Listed
from ..search.compose import Matches
from ..search.request import Batch, Composition, Example, Filter, Search, Slot, Term, Terms
from ..search.run import Hits, empty_best, first_spares, spare_candidates, with_costly_filter
from ..udfs.cues import Cue
from ..udfs.tables import REGIONS, Table
from ..udfs.values import Row
from ..work.clients import Scheduler
from . import on_worker
from .dispatch import Dispatch
from .on_worker import Found, Passing

ROUTE = "workers"
_QUERIES_AT_ONCE = 2000


def _stored(session: Session, table: Table, ids: Sequence[int], cues: Iterable[Cue]) -> dict[int, Row]:
    """What some cues read of some rows, by their ids."""
    columns = dict.fromkeys([table.key, "image_id", *(column for cue in cues for column in cue.columns)])
    rows = session.table(f"SELECT {', '.join(columns)} FROM {session.layout.only(table, ids)}").to_pylist()
    if unknown := set(ids) - (found := {row[table.key]: row for row in rows}).keys():
        raise unknown_id(table, min(unknown))
    return found


def _by_value(session: Session, table: Table, terms: Terms) -> Terms:
    values: dict[Example, Row] = {}
    for own in dict.fromkeys(term.example for term in terms):
        cues = [term.cue for term in terms if term.example is own]
        home = own.home or (table if table.key == cues[0].table.key else cues[0].table)
        values[own] = _stored(session, home, [own.value], cues)[own.value] if isinstance(own.value, int) else own.value
    return tuple(term._replace(example=Example(values[term.example], factor=term.example.factor)) for term in terms)


def _shared_out(session: Session, test: Filter | None) -> Callable[[int], Passing | None]:
    """Gives a library's share of the ids that pass, from its number."""
    if test is None:
        return lambda _: None
    ids = np.unique(test.passing(session, None))
    return lambda number: Passing(ids[slice(*ids.searchsorted([number * SPAN, (number + 1) * SPAN]))])


def _in_order(found: Sequence[Found]) -> tuple[Rows, np.ndarray]:
    """By id, as rows are, since ties go by that."""
    ids, distances = np.hstack([each.ids for each in found]), np.concatenate([each.distances for each in found])
    order = np.argsort(ids[0])
    return Rows(ids[:, order]), distances[order]


class DaskWorkers:
    def __init__(self, scheduler: Scheduler, members: Sequence[Member]) -> None:
        self._dispatch = Dispatch(scheduler, members)
        self._whole: dict[tuple[Table, Cue], bool] = {}

    def close(self) -> None:
        self._dispatch.close()

    def nearest(self, session: Session, search: Search) -> Hits:
        by_value, test = partial(_by_value, session), search.filter
        if marks := search.marks:
            marks = marks._replace(
                each=tuple(mark._replace(terms=by_value(marks.table, mark.terms)) for mark in marks.each)
            )
        search = replace(search, terms=by_value(search.table, search.terms), marks=marks, filter=None)
        unfiltered = partial(self._nearest, session)
        if test is None:
            return unfiltered(search)
        if test.is_costly:
            return with_costly_filter(unfiltered, search, test)
        return spare_candidates(unfiltered, search, test, 4 * first_spares(search)) or unfiltered(search, test)

    def _nearest(self, session: Session, search: Search, test: Filter | None = None) -> Hits:
        passing = _shared_out(session, test)
        found = self._dispatch.ask(
            session, on_worker.nearest, lambda number: (replace(search, filter=passing(number)),)
        )
        rows, distances = _in_order(found)
        best = empty_best(index := Listed(session, search.table, rows), search)
        best.offer(np.arange(len(rows)), distances)
        return Hits(index, best, f"filter first, {ROUTE}" if test else ROUTE)

    def nearest_to_each(self, session: Session, batch: Batch) -> tuple[Index, np.ndarray, np.ndarray, np.ndarray]:
        search, passing = batch.search, _shared_out(session, batch.search.filter)

        def arguments(examples: list[Row], number: int) -> tuple[Batch, list[Row]]:
            return replace(batch, ids=None, search=replace(search, filter=passing(number))), examples

        all_ids = session.table("SELECT region_id FROM regions")[0].to_numpy() if batch.ids is None else batch.ids
        queries = np.unique(np.asarray(all_ids, np.int64)).tolist()
        best = [Found(np.empty((2, 0), np.int64), np.empty(0))]
        for start in range(0, len(queries), _QUERIES_AT_ONCE):
            some = queries[start : start + _QUERIES_AT_ONCE]
            rows = _stored(session, REGIONS, some, [term.cue for term in search.terms])
            sent = partial(arguments, [rows[each] for each in some])
            for found in zip(*self._dispatch.ask(session, on_worker.nearest_to_each, sent), strict=True):
                hits, distances = _in_order(found)
                first = np.argsort(distances, kind="stable")[: search.k]
                best.append(Found(np.array([hits.ids[first], hits.image_ids[first]]), distances[first]))
        hits, counts = Rows(np.hstack([each.ids for each in best])), [len(each.distances) for each in best[1:]]
        query_ids = np.repeat(np.array(queries, np.int64), np.array(counts, np.int64))
        distances = np.concatenate([each.distances for each in best])
        return Listed(session, REGIONS, hits), query_ids, np.arange(len(hits)), distances

    def matches(self, session: Session, composition: Composition) -> Matches:
        def sent(slot: Slot) -> Callable[[int], Slot]:
            look, extra = (_by_value(session, slot.table, terms) for terms in (slot.look, slot.extra))
            passing = _shared_out(session, slot.filter)
            return lambda number: slot._replace(look=look, extra=extra, filter=passing(number))

        wanted, absent = list(map(sent, composition.wanted)), list(map(sent, composition.absent))
        images = _shared_out(session, composition.filter)

        def arguments(number: int) -> tuple[Composition]:
            own = [tuple(slot(number) for slot in slots) for slots in (wanted, absent)]
            return (replace(composition, wanted=own[0], absent=own[1], filter=images(number)),)

        *found, candidates = zip(*self._dispatch.ask(session, on_worker.matches, arguments), strict=True)
        image_ids, totals, region_ids = map(np.concatenate, found)
        # Among equals, each library's are in the order of their ids, and so are the libraries.
        best = Best(composition.k, np.inf, composition.margin, None, image_ids)
        best.offer(np.arange(len(totals)), totals)
        first = best.rows[best.ranked()]
        by_slot = list(map(np.concatenate, zip(*candidates, strict=True)))
        return Matches(best, image_ids[first], totals[first], region_ids[first], by_slot)

    def is_whole(self, session: Session, table: Table, cue: Cue, example: Example | None) -> bool:
        if example:
            [term] = _by_value(session, table, (Term(cue, 1.0, example),))
            return cue.is_whole(cue.wanted(term.example.row))
        if (table, cue) not in self._whole:
            self._whole[table, cue] = all(self._dispatch.ask(session, on_worker.is_whole, lambda _: (table, cue)))
        return self._whole[table, cue]
