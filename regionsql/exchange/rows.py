"""Whatever a user calls a query, as a DuckDB relation."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import duckdb
from duckdb import DuckDBPyRelation

from ..errors import ArgumentError
from ..index.query import Unsuited

if TYPE_CHECKING:
    from ..connection import Connection


def _without_ending(query: str) -> str:
    """DuckDB cannot project a query that has a comment after its last semicolon."""
    text = query.encode(errors="replace")
    for start, _ in reversed(duckdb.tokenize(query)):  # Places count bytes.
        if text[start : start + 1] == b";":
            text = text[:start]
        elif start < len(text) and not text[start:].startswith((b"--", b"/*")):
            break
    return text.decode()


def run_sql(db: "Connection", query: str) -> DuckDBPyRelation | None:
    """The last statement's rows, to be read at once. Unlike `db.sql`'s, they stay on the fast path when projected."""
    query = _without_ending(query)
    with suppress(Unsuited):
        return db._read_fast(query, None, lambda rows: rows)
    return db.sql(query)


def as_relation(db: "Connection", query: Any) -> DuckDBPyRelation:
    rows: Any = run_sql(db, query) if isinstance(query, str) else query
    if isinstance(rows, DuckDBPyRelation):
        return rows
    if not hasattr(rows, "to_arrow_table"):
        raise ArgumentError(f"the query must give rows, and {query!r:.60} does not")
    return db._connection.from_arrow(rows.to_arrow_table())
