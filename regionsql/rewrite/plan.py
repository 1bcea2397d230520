"""Running a query's searches, and narrowing its tables to their hits.

The new query is the old one with each table narrowed to a superset of the answer, and each constant already
evaluated. DuckDB still filters, joins and orders. It also scores, unless the index knows the very same number or order.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import duckdb
import numpy as np

from ..db.ids import ids_are_quicker_scanned
from ..db.interrupts import was_interrupted
from ..db.statements import scalar
from ..db.tokens import named_in
from ..errors import ArgumentError, one_line
from ..index.session import Session
from ..index.tables import Index, worth_loading
from ..index.unsuited import Unsuited
from ..search.examples import evaluate, remembered, stored_sql
from ..search.request import Composition, Example, Relation, Search, Slot, Term
from ..udfs.cues import MEANING, REGION_CUES, SPECTRUM, Cue
from ..udfs.tables import IMAGES, Table
from ..udfs.values import TIE, Row
from .each_row import EachRow
from .given import Given
from .known import distance_sql, rank_sql
from .outer_rows import Pin
from .recognize import Nearest, Radius, Top
from .scope import Source
from .shape import Shape, shape_of
from .sums import Call
from .template import Template
from .text import abbreviated

if TYPE_CHECKING:
    from ..index.nearest import Best

# Past so many outer rows, to pick them by id saves nothing, and to search for them in vain costs seconds.
FEW_OUTER_ROWS = 2000


@dataclass(frozen=True)
class Plan:
    """How a query runs: `sql` and `parameters` are what DuckDB gets."""

    rewritten: bool
    reason: str
    sql: str
    parameters: Any
    writes: bool = False

    def __str__(self) -> str:
        if not self.rewritten:
            return f"Run as typed: {self.reason}.\n{self.sql}"
        return f"Filter and refine: {self.reason}.\n{abbreviated(self.sql)}"

    __repr__ = __str__


def plan(session: Session, sql: str, parameters: Any) -> Plan:
    try:
        session.begin()
        if session.in_transaction:  # There, a part that fails when run alone would end it.
            raise Unsuited("a transaction is open")
        if not session.is_plain:
            raise Unsuited("names or the sort order do not have their usual meaning on this connection")
        if theirs := session.layout.renamed and session.layout.renamed & named_in(sql):
            raise Unsuited(f"{min(theirs)} is a name of your own in this library")
        session.check_functions(sql)
        return _Planner(session, *shape_of(sql, session.columns), parameters).plan()
    except Unsuited as reason:
        return Plan(False, str(reason), sql, parameters)
    except (duckdb.Error, ArgumentError) as error:  # The query as typed will say what is wrong, in its own terms.
        if was_interrupted(error) or isinstance(error, duckdb.ConnectionException):
            raise
        return Plan(False, f"a part of it fails when run alone: {one_line(error)}", sql, parameters)


@dataclass(frozen=True)
class _TypedFilter:
    planner: "_Planner"
    source: Source
    query: Template
    is_costly: bool
    is_joined: bool

    def passing(self, session: Session, among: np.ndarray | None, most: int | None = None) -> np.ndarray:
        sql, values = self.planner.fill(self.query, {} if among is None else {self.source: among})
        # A join may give an id many times over, and then there are more of them than memory holds.
        distinct = "DISTINCT " if self.is_joined and not most else ""
        ids = f"SELECT {distinct}_rq_id FROM ({sql}) LIMIT {most or 'ALL'}"
        return np.asarray(session.connection.execute(ids, values).fetchnumpy()["_rq_id"])


class _Planner:
    def __init__(self, session: Session, shape: Shape, ids: dict[str, str], parameters: Any) -> None:
        self._session, self._shape, self._given = session, shape, Given(ids, parameters)
        if self._given.values.keys() != shape.parameters:
            raise Unsuited("its parameters do not match")
        self._slots = shape.typed | {slot: Template(text) for slot, text in ids.items()}
        self._examples: dict[str, Example] = {}
        # SQL for the stored examples, which is worked out only if the query still has their slots.
        self._stored: dict[str, Callable[[], str]] = {}
        self._chosen: dict[Source, np.ndarray] = {}
        self._is_embedded, self._may_be_null = bool(session.embedded) or session.has_embeddings, False

    def plan(self) -> Plan:
        searches = self._shape.searches
        for table in {call.source.searched for search in searches for call in search.sum.calls}:
            if not worth_loading(self._session, table):
                raise Unsuited(f"this is the first search of {table}, and the next will load them into memory")
        done, left = [], []
        for search in searches:
            try:
                if isinstance(search, Nearest):
                    done.append(self._nearest(search))
                elif isinstance(search, EachRow):
                    done.append(self._each_row(search))
                elif search.sum.calls[0].source not in self._chosen:
                    done.append(self._within(search))
            except Unsuited as reason:
                left.append(str(reason))
        if not done:
            raise Unsuited("; ".join(left))
        sql, values = self.fill(self._shape.whole, {})
        return Plan(
            True,
            ", and ".join(done),
            self.fill(Template(self._shape.prefix), {})[0] + sql,
            values,
            bool(self._shape.prefix),
        )

    def fill(self, query: Template, trying: dict[Source, np.ndarray]) -> tuple[str, dict[str, Any] | None]:
        narrowed = {
            self._shape.slots[source]: (source.searched, ids) for source, ids in (self._chosen | trying).items()
        }

        def content(slot: str) -> Template:
            if slot in self._stored:
                self._slots[slot] = Template(self._stored.pop(slot)(), has_slots=False)
            return Template(self._session.layout.only(*narrowed[slot])) if slot in narrowed else self._slots[slot]

        return query.fill(content, self._given.values)

    def _within(self, search: Radius) -> str:
        from ..search.run import MAX_CANDIDATES, nearest

        source = search.sum.calls[0].source
        radius = self._given.number(search.radius) + TIE
        hits = nearest(
            self._session, Search(source.searched, self._terms(search, source), None, radius, needs_image=False)
        )
        if len(hits.ids) > MAX_CANDIDATES:
            raise Unsuited(f"{len(hits.ids):,} {source.table} lie within the radius, so a full scan is as fast")
        self._chosen[source] = hits.ids
        return f"{len(hits.ids):,} {source.table} lie within the radius, found in memory ({hits.route})"

    def _nearest(self, search: Nearest) -> str:
        """If a hit may give no row, ask for more and more, until the query gives its rows from within their limit."""
        from ..search.run import MAX_CANDIDATES

        if search.may_cross_tiles and scalar(self._session.connection, "SELECT count(tile_x) FROM images"):
            raise Unsuited("its relations may reach across tiles, unless it joins on image_id")
        counts, margin = self._given.counts(search), self._given.margin(search)
        k = sum(counts) if search.is_direct else 2 * sum(counts) + 10
        while k <= MAX_CANDIDATES:
            chosen, best, limit, route = self._hits(search, k, margin)
            if limit == math.inf and self._may_be_null:
                raise Unsuited("its LIMIT may reach the rows that have no embedding yet")
            if (count := sum(map(len, chosen.values()))) > MAX_CANDIDATES:
                break
            if search.is_direct or limit == math.inf or self._fills(search, chosen, counts[0], limit - margin / 2):
                self._chosen |= chosen
                [source, *_] = search.sources
                self._tell(search, chosen[source], best.distances, source.key_sql, margin)
                return (
                    f"the nearest {search.sources[0].table} are among {count:,} candidates, found in memory ({route})"
                )
            k *= 10
        raise Unsuited(f"more than {MAX_CANDIDATES:,} rows would have to be scored, so a full scan is as fast")

    def _tell(self, search: Top, keys: np.ndarray, distances: np.ndarray, key_sql: str, margin: float) -> bool:
        """Put what the index knows of the hits in place of their distance. False if the query must work it out."""
        if not (known := self._shape.known.get(id(search))):
            return False
        sql = rank_sql(keys, distances, key_sql, margin) if known.is_rank else distance_sql(keys, distances, key_sql)
        if sql:
            self._slots[known.slot] = Template(sql, has_slots=False)
        return bool(sql)

    def _each_row(self, search: EachRow) -> str:
        from .pairs import Examples, Holds, Wanted, find_pairs

        batched, target = self._shape.batches[id(search)], search.target
        terms, wanted, unheld = [], [], []
        for number, (call, stored) in enumerate(zip(search.sum.calls, search.stored_ids, strict=True)):
            holds = Holds.IDS if stored else Holds.VALUES if call.cue else Holds.ROWS
            of_call = partial(Wanted, column=f"_rq_example{number}", holds=holds)
            for cue, weight in self._given.weights(call, self._cues()):
                self._check_nulls(target.searched, cue, None, is_searched=True)
                terms.append(Term(cue, weight, Example({})))  # Each outer row stands in for the example.
                wanted.append(of_call(cue))
            unheld += [of_call(cue) for cue in REGION_CUES if holds is Holds.ROWS and cue not in self._cues()]
        if not terms or not all(term.weight for term in terms):
            raise Unsuited("a distance for each row is multiplied by 0")
        request = Search(
            target.searched,
            tuple(terms),
            k=sum(self._given.counts(search)) + search.barred_rows,
            radius=min((self._given.number(radius) + TIE for radius in search.radii), default=math.inf),
            filter=batched.filter and _TypedFilter(self, target.base, batched.filter, is_costly=False, is_joined=True),
            per_image=search.per_image,
            margin=self._given.margin(search),
            needs_image=search.joins_images,
        )
        outer_rows, index = self._outer_rows(search), Index(self._session, request.table)
        examples = Examples(index, *outer_rows, wanted, unheld)
        pairs = find_pairs(index, request, examples, self._may_be_null)
        self._slots |= {batched.slot: batched.own_hits, batched.pairs_slot: Template(pairs.sql, has_slots=False)}
        is_told = not examples.share_a_hash and self._tell(
            search, pairs.keys, pairs.distances, batched.pair_key, request.margin
        )
        if not (is_told and batched.reads_only_ids and ids_are_quicker_scanned(len(pairs.ids), len(index.rows))):
            self._chosen[target.base] = np.unique(pairs.ids)
        return (
            f"the nearest {request.table} to each of {len(examples.hashes):,} rows"
            f" are among {len(pairs.ids):,} candidates, found in memory (batch)"
        )

    def _outer_rows(self, search: EachRow) -> tuple[str, dict[str, Any] | None]:
        batched = self._shape.batches[id(search)]
        for pin, ids in zip(search.outer.pins, batched.pins, strict=True):
            self._pin(pin, ids)
        sql, values = self.fill(batched.outer, {})
        counted = f"SELECT count(*) FROM ({sql} LIMIT {FEW_OUTER_ROWS + 1})"
        if not search.outer.are_all_wanted and scalar(self._session.connection, counted, values) > FEW_OUTER_ROWS:
            raise Unsuited(f"it has over {FEW_OUTER_ROWS:,} outer rows, and may drop most of them later")
        return sql, values

    def _pin(self, pin: Pin, query: Template) -> None:
        most = None if pin.is_needed else FEW_OUTER_ROWS + 1
        ids = _TypedFilter(self, pin.source, query, is_costly=False, is_joined=False).passing(self._session, None, most)
        if len(ids) != most:
            self._chosen[pin.source] = np.unique(ids)

    def _hits(self, search: Nearest, k: int, margin: float) -> tuple[dict[Source, np.ndarray], "Best", float, str]:
        """Each source's rows, their scores, the distance up to which they are all there is, and the route."""
        from ..search.compose import matches
        from ..search.run import nearest

        if len(search.sources) > 1:
            slots = tuple(Slot(self._terms(search, source), table=source.searched) for source in search.sources)
            links = tuple(map(Relation._make, search.relations))
            found = matches(self._session, Composition(slots, (), links, k, None, False, margin, search.joins_images))
            chosen, best, route = (
                dict(zip(search.sources, found.candidates, strict=True)),
                found.best,
                "branch and bound",
            )
        else:
            [source] = search.sources
            is_joined = len(search.sum.scopes[-1].sources) > 1
            test = (
                _TypedFilter(self, source, *self._shape.filters[id(search)], is_joined) if search.is_filtered else None
            )
            radii = [self._given.number(each.radius) + TIE for each in self._shape.radii if self._limits(each, search)]
            radius, terms = min(radii, default=math.inf), self._terms(search, source)
            request = Search(source.searched, terms, k, radius, test, search.per_image, margin, search.joins_images)
            hits = nearest(self._session, request)
            if hits.best.limit == radius:
                return {source: hits.ids}, hits.best, math.inf, hits.route
            chosen, best, route = {source: hits.ids}, hits.best, hits.route
        return chosen, best, math.inf if best.is_everything else best.limit, route

    @staticmethod
    def _limits(radius: Radius, search: Nearest) -> bool:
        return radius.sum.scopes[0] in search.sum.scopes and radius.sum.same(search.sum)

    def _fills(self, search: Nearest, chosen: dict[Source, np.ndarray], count: float, limit: float) -> bool:
        sql, values = self.fill(self._shape.trials[id(search)], chosen)
        [(found, last)] = self._session.connection.execute(
            f"SELECT count(*), max(_rq_key) FROM ({sql})", values
        ).fetchall()
        return found == count and last <= limit

    def _terms(self, search: Nearest | Radius, source: Source) -> tuple[Term, ...]:
        terms = []
        for call in (call for call in search.sum.calls if call.source is source):
            example = self._example(call)
            terms += [Term(cue, weight, example) for cue, weight in self._given.weights(call, self._cues(example))]
        for cue, weight, example in terms:
            if cue.is_optional or not weight:
                self._check_nulls(source.searched, cue, example, is_searched=bool(weight))
        if not (terms := [term for term in terms if term.weight]):
            raise Unsuited("all its weights are 0")
        return tuple(terms)

    def _check_nulls(self, table: Table, cue: Cue, example: Example | None, is_searched: bool) -> None:
        """A distance that is multiplied by 0 is not searched by, but its NULLs and errors still reach the sum."""
        from ..search.run import is_whole

        if example and not is_whole(self._session, table, cue, example):
            raise Unsuited(f"what it compares with has no {'embedding' if cue.needs_model else cue.title}")
        if not is_whole(self._session, table, cue):
            if not is_searched:
                raise Unsuited("a distance that is multiplied by 0 is NULL for the rows that have no embedding yet")
            self._may_be_null = True

    def _cues(self, example: Example | None = None) -> list[Cue]:
        """Those that `region_dist` weighs here."""
        given = example.value if example and not isinstance(example.value, int) else None
        has_spectrum = self._session.layout.has(SPECTRUM.name) and bool(given and given.get(SPECTRUM.name))
        is_held = {MEANING: self._is_embedded, SPECTRUM: self._session.has_spectra or has_spectrum}
        if is_held[SPECTRUM] and SPECTRUM.name in self._session.layout.renamed:
            raise Unsuited(f"{SPECTRUM.name} is a name of your own in this library")
        return [cue for cue in REGION_CUES if is_held.get(cue, True) and (given is None or cue.columns[0] in given)]

    def _example(self, call: Call) -> Example:
        constant = self._shape.constants[id(call.constant)]
        if constant.slot not in self._examples:
            cues, column = ([call.cue], call.cue.columns[0]) if call.cue else (self._cues(), None)
            value: int | Row
            home = None
            if constant.lookup and (stored := self._given.number(constant.lookup.id)).is_integer():
                homes = {
                    "region": self._session.contents.parts,
                    "object": self._session.contents.objects,
                    "image": IMAGES,
                }
                value, home = int(stored), homes[constant.lookup.noun]
                self._stored[constant.slot] = partial(stored_sql, self._session, home, value, cues, column)
            else:
                find = remembered if constant.is_fixed else evaluate
                if not call.cue and SPECTRUM not in cues and SPECTRUM.name not in self._session.layout.renamed:
                    cues = [*cues, SPECTRUM]  # A raster's counts against rows that have none.
                value, text = find(self._session, *self.fill(constant.query, {}), cues, column)
                self._slots[constant.slot] = Template(text, has_slots=False)
            self._examples[constant.slot] = Example(value, home=home)
        return self._examples[constant.slot]
