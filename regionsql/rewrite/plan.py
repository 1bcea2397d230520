"""Turning a recognised query into one over a few candidate rows.

The new query is the old text with a table narrowed to a superset of the answer, and with each
constant already evaluated. DuckDB still filters, joins, scores and orders.
"""

import math
import re
from dataclasses import dataclass
from numbers import Real
from typing import Any

import duckdb
import numpy as np

from ..index.query import COLOR_ALONE, FEW, Hits, Query, Unsuited
from ..index.scan import RegionScan, only
from ..index.session import Finder, Session
from ..udfs.compare.weights import DEFAULT_GRAPH_WEIGHTS, DEFAULT_WEIGHTS, GraphTerms, Terms
from ..udfs.values import TIE
from .recognize import Call, Nearest, Shape, Source, recognize
from .text import Span

# Past so many candidates, a full scan is as fast.
MAX_CANDIDATES = 50_000
_DEFAULTS: dict[str, Terms | GraphTerms] = {
    "adcs": COLOR_ALONE,
    "region": DEFAULT_WEIGHTS,
    "graph": DEFAULT_GRAPH_WEIGHTS,
}


@dataclass(frozen=True)
class Plan:
    """How a query runs: `sql` and `parameters` are what DuckDB gets."""

    rewritten: bool
    reason: str
    sql: str
    parameters: Any

    def __str__(self) -> str:
        if not self.rewritten:
            return f"Run as typed: {self.reason}.\n{self.sql}"
        return f"Filter and refine: {self.reason}.\n" + re.sub(r"'([\[{][^']{40})[^']{20,}'", r"'\1…'", self.sql)

    __repr__ = __str__


def plan(session: Session, sql: str, parameters: Any) -> Plan:
    try:
        shape = recognize(sql)
        session.check()
        return _Planner(session, shape, parameters).plan()
    except Unsuited as reason:
        return Plan(False, str(reason), sql, parameters)
    except (duckdb.InterruptException, duckdb.ConnectionException):
        raise
    except duckdb.Error:  # The query as typed will say what is wrong, in its own terms.
        return Plan(False, "a part of it fails when run alone", sql, parameters)


class _Planner:
    def __init__(self, session: Session, shape: Shape, parameters: Any) -> None:
        self.session, self.shape, self.text = session, shape, shape.text
        self.values = self.text.values(parameters)
        if shape.tables - {"regions", "images"} or shape.not_columns:
            if unknown := shape.tables - session.columns.keys():
                raise Unsuited(f"{unknown.pop()} is not a table of the library")
            if any(shape.not_columns & session.columns[table] for table in shape.joined):
                raise Unsuited("an alias has the name of a column")
        self.finders: dict[str, Finder] = {}
        self.constants: dict[str, Query] = {}
        self.edits: dict[Span, str] = {}

    def plan(self) -> Plan:
        chosen: dict[Source, np.ndarray] = {}
        reasons = []
        nearest = self.shape.nearest
        if nearest and (ids := self._top(nearest)) is not None:
            chosen[nearest.call.source] = ids
            reasons.append(f"the nearest {nearest.call.source.table} are among {len(ids):,} candidates")
        for call, value in self.shape.radii:
            if call.source not in chosen:
                ids = self._finder(call).nearest(self._query(call), 0, self._number(value) + TIE, None).ids
                if len(ids) <= MAX_CANDIDATES:
                    chosen[call.source] = ids
                    reasons.append(f"{len(ids):,} {call.source.table} lie within the radius")
        if not chosen:
            raise Unsuited("too many rows would have to be scored")
        edits = self.edits | self._names() | dict(self._narrowed(*pair) for pair in chosen.items())
        where = "in SQL" if any(isinstance(finder, RegionScan) for finder in self.finders.values()) else "in memory"
        return Plan(
            True, f"{' and '.join(reasons)}, found {where}", *self.text.render(self.text.whole, self.values, edits)
        )

    def _top(self, nearest: Nearest) -> np.ndarray | None:
        """Ids among which are the k nearest that pass the filter. Each such id gives a row or more."""
        call, counts = nearest.call, [self._number(span) for span in nearest.counts]
        if not all(count.is_integer() for count in counts) or not 0 < (k := int(sum(counts))) <= MAX_CANDIDATES:
            return None
        finder, query = self._finder(call), self._query(call)
        limit = min(
            (
                self._number(value) + TIE
                for other, value in self.shape.radii
                if other.source == call.source and self._query(other) == query
            ),
            default=math.inf,
        )
        if not self.shape.is_filtered:
            return self._few(finder.nearest(query, k, limit, None))
        if self.shape.has_where and not self.shape.filter_reads_distance:
            # This ends early if the filter keeps many rows. If it keeps few, they are all there is to score.
            allowed = self._passing(call.source, None, f"LIMIT {FEW + 1}")
            if len(allowed) <= FEW:
                return (
                    np.unique(allowed)
                    if isinstance(finder, RegionScan)
                    else finder.nearest(query, k, limit, allowed).ids
                )
        if self.shape.filter_reads_distance or not isinstance(finder, RegionScan):
            # Most filters keep most rows. Trying a few spare candidates saves running the filter on all.
            hits = finder.nearest(query, 2 * k + 10, limit, None)
            if len(hits.ids) < 2 * k + 10:
                return hits.ids
            if len(hits.ids) <= MAX_CANDIDATES:
                passed = np.isin(hits.ids, self._passing(call.source, hits.ids))
                if passed.sum() >= k and (last := hits.distances[passed][k - 1] + TIE) < hits.distances[-1]:
                    return hits.ids[passed & (hits.distances <= last)]
        if self.shape.filter_reads_distance:
            return None
        allowed = self._passing(call.source, None)
        if isinstance(finder, RegionScan) and len(allowed) <= MAX_CANDIDATES:
            return np.unique(allowed)
        return self._few(finder.nearest(query, k, limit, allowed))

    @staticmethod
    def _few(hits: Hits) -> np.ndarray | None:
        return hits.ids if len(hits.ids) <= MAX_CANDIDATES else None

    def _passing(self, source: Source, among: np.ndarray | None, limit: str = "") -> np.ndarray:
        """The ids that the query's joins and WHERE keep."""
        edits = self.edits | ({} if among is None else dict([self._narrowed(source, among)]))
        parts = [
            self.text.render(span, self.values, edits) for span in self.shape.items if self.shape.filter_reads_items
        ]
        rows, used = self.text.render(self.shape.rows, self.values, edits)
        columns = ", ".join([f"{source.alias}.{source.table[:-1]}_id AS _rq_id", *(text for text, _ in parts)])
        values = [value for _, own in parts for value in own] + used
        found = self.session.connection.execute(f"SELECT _rq_id FROM (SELECT {columns} {rows}\n) {limit}", values)
        return np.asarray(found.fetchnumpy()["_rq_id"])

    def _narrowed(self, source: Source, ids: np.ndarray) -> tuple[Span, str]:
        return source.span, only(source.table, ids) + ("" if source.has_alias else f" AS {source.alias}")

    def _names(self) -> dict[Span, str]:
        """A column with no alias is named by its text, so one whose text changes keeps its name by AS."""
        names = {}
        for item in self.shape.unnamed_items:
            if any(item.holds(span) for span in (*self.edits, *self.text.parameters)):
                if self.text.tokens[item.start].text.lower() in ("distinct", "all"):
                    raise Unsuited("its select list is not plain")
                name = duckdb.SQLExpression(self.text.render(item, None)[0]).get_name()
                names[Span(item.stop, item.stop)] = ' AS "' + name.replace('"', '""') + '"'
        return names

    def _number(self, span: Span) -> float:
        key = self.text.parameters.get(span)
        try:
            value = float(self.text.tokens[span.start].text) if key is None else self.values[key]
        except ValueError:
            value = None
        if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < 1e9:
            raise Unsuited("a limit, radius or weight is not a plain number")
        return float(value)

    def _finder(self, call: Call) -> Finder:
        if call.source.table not in self.finders:
            self.finders[call.source.table] = self.session.finder(call.source.table)
        return self.finders[call.source.table]

    def _query(self, call: Call) -> Query:
        defaults = _DEFAULTS[call.kind]
        given = {name: self._number(span) for name, span in call.weights}
        if (
            len(given) != len(call.weights)
            or not given.keys() <= set(defaults._fields)
            or (given and call.kind == "adcs")
        ):
            raise Unsuited("its distance has unknown arguments")
        sql, used = self.text.render(call.constant, self.values)
        key = repr((call.kind, sql, [id(value) if not isinstance(value, int | str) else value for value in used]))
        if key not in self.constants:
            self.constants[key] = self.session.query(self._finder(call), call.kind, sql, used, defaults)
            for other in self.shape.calls:
                if other.kind == call.kind and self._same_constant(other, sql, used):
                    self.edits[other.constant] = self.constants[key].sql()
        return self.constants[key]._replace(weights=defaults._replace(**given))

    def _same_constant(self, call: Call, sql: str, used: list[Any]) -> bool:
        text, values = self.text.render(call.constant, self.values)
        return text == sql and all(
            a is b or (isinstance(a, int | str) and type(a) is type(b) and a == b)
            for a, b in zip(values, used, strict=True)
        )
