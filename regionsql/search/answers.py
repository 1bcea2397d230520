"""From a request to the API's `Results`: from memory where that can be, and otherwise by its SQL."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

import duckdb
import numpy as np
import pyarrow as pa

from ..db.errors import QueryError
from ..db.ids import check_ids
from ..errors import ArgumentError
from ..index.session import Session
from ..index.tables import Index, paths, worth_loading
from ..index.unsuited import Changed, Unsuited
from ..udfs.cues.graph import Graph
from ..udfs.tables import IMAGES, REGIONS, Table
from ..wording import without_embedding
from .request import Batch, Composition, Search, Term
from .results import Results
from .sql import batch_sql, composition_sql, distance_sql, marks_sql, search_sql

FULL_SCAN = "full scan"
Answer = tuple[pa.Table, str]


def answer(session: Session, search: Search) -> Results:
    sql = search_sql(search, session.layout)

    def from_memory() -> Answer:
        # Each mark is one more distance to every row, so a few cost more in a full scan than loading does.
        if not (worth_loading(session, search.table) or search.marks):
            raise Unsuited("the index cannot be saved, and nothing is in memory yet")
        from .run import nearest

        hits = nearest(session, search)
        places = hits.best.ranked()[: search.k]
        table = pa.table(_columns(hits.index, hits.best.rows[places], hits.best.distances[places]))
        return table.drop_columns("region_id") if search.as_images else table, hits.route

    # While another thread writes, one full scan costs less than loading what it has written.
    table, route = _either(session, from_memory if search.k else None, sql, search.all_terms, hold_still=False)
    by_cue = partial(_by_best_region if search.as_images else _by_cue, session, search, table)
    return Results(session.connection, table, sql, route, by_cue, _left_out(session, search.all_terms))


def answer_batch(session: Session, batch: Batch) -> Results:
    def from_memory() -> Answer:
        from .batch import nearest_to_each

        index, query_ids, rows, distances = nearest_to_each(session, batch)
        return pa.table({"query_id": query_ids, **_columns(index, rows, distances)}), "batch"

    sql = batch_sql(batch, session.layout)
    table, route = _either(session, from_memory, sql, [], hold_still=True)
    if route == FULL_SCAN:
        check_ids(session.connection, REGIONS, batch.ids or [])
    return Results(session.connection, table, sql, route, unembedded=_left_out(session, batch.search.terms))


def answer_composition(session: Session, composition: Composition) -> Results:
    def from_memory() -> Answer:
        from .compose import matches

        found, count, first = matches(session, composition), len(composition.wanted), slice(composition.k)
        columns = {
            "image_id": found.image_ids[first],
            "path": paths(session, found.image_ids[first]),
            "region_ids": pa.array(found.region_ids[first].tolist(), pa.list_(pa.int64())),
            "distance": found.totals[first] / count,
        }
        return pa.table(columns), "branch and bound"

    sql, terms = (
        composition_sql(composition, session.layout),
        [term for slot in composition.wanted + composition.absent for term in slot.look],
    )
    table, route = _either(session, from_memory if composition.k else None, sql, terms, hold_still=True)
    return Results(session.connection, table, sql, route, unembedded=_left_out(session, terms))


def _left_out(session: Session, terms: Iterable[Term]) -> int:
    """How many regions a search by meaning cannot see."""
    embedded = any(term.cue.needs_model for term in terms) and session.embedded
    if embedded and embedded.missing:
        note = f"{without_embedding(embedded.missing)}, and will not be found until you run embed."
        logging.getLogger("regionsql").warning(note)
    return embedded.missing if embedded else 0


def _either(
    session: Session, from_memory: Callable[[], Answer] | None, sql: str, terms: Iterable[Term], hold_still: bool
) -> Answer:
    with suppress(Unsuited):
        try:
            session.begin()
            session.check_functions(sql)
            if from_memory:
                session.confirm()
                found = from_memory()
                session.confirm()
                return found
        except Changed:
            if from_memory and hold_still:
                with session.snapshot():
                    return from_memory()
        except QueryError:
            raise
        except (duckdb.BinderException, ArgumentError):
            pass  # A filter may bind only in the whole query, or keep out a faulty row. If not, that says what is wrong.
    stored = {(own.home or cue.table, own.value) for cue, _, own in terms if isinstance(own.value, int)}
    for table, value in stored:
        # With no rows to compare, DuckDB may never notice a bad id.
        check_ids(session.connection, table, [value])
    return session.table(sql), FULL_SCAN


def _columns(index: Index, rows: np.ndarray, distances: np.ndarray) -> dict[str, object]:
    own = {"region_id": index.rows.ids[rows]} if index.table.is_within_images else {}
    image_ids = index.rows.image_ids[rows]
    return {**own, "image_id": image_ids, "path": paths(index.session, image_ids), "distance": distances}


def _by_best_region(session: Session, search: Search, table: pa.Table) -> list[dict[str, float]]:
    """The rows do not name their regions, but all that marks do not add is meaning."""
    added = _shares(session, IMAGES, table, {"marks": marks_sql(search.marks, session.layout)} if search.marks else {})
    distances = table["distance"].to_pylist()
    return [{"meaning": distance - sum(own.values()), **own} for distance, own in zip(distances, added, strict=True)]


def _by_cue(session: Session, search: Search, table: pa.Table) -> list[dict[str, float]]:
    def sql(term: Term) -> str:
        return distance_sql([term], search.table, session.layout)

    parts = defaultdict(list)
    for term in search.terms:
        if isinstance(term.cue, Graph):
            appearance = sql(term._replace(cue=Graph(term.cue.weights._replace(layout=0.0))))
            parts["appearance"].append(appearance)
            parts["layout"].append(f"({sql(term)}) - ({appearance})")
        else:
            parts[term.cue.name.removeprefix("scene_")].append(sql(term))
    shares = {name: " + ".join(own) for name, own in parts.items()}
    if search.marks:
        shares["marks"] = marks_sql(search.marks, session.layout)
    return _shares(session, search.table, table, shares)


def _shares(session: Session, source: Table, table: pa.Table, shares: dict[str, str]) -> list[dict[str, float]]:
    """The values of some SQL, by name, for each row of results."""
    ids = table[0].to_numpy()
    rows = f"SELECT {', '.join([table.column_names[0], *shares.values()])} FROM {session.layout.only(source, ids)} AS {source}"
    found = {
        key: dict(zip(shares, values, strict=True)) for key, *values in session.connection.execute(rows).fetchall()
    }
    return [found.get(key, {}) for key in ids.tolist()]
