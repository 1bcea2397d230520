"""The DuckDB connection under a library, with the query rewrite in front of it."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, TypeVar

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from .caller import as_caller
from .index.memory import Memory
from .index.query import Unsuited
from .index.session import Session
from .storage.layout import Layout
from .storage.migrate import renew_macros
from .storage.registration import shadow_macros

if TYPE_CHECKING:
    from .rewrite.plan import Plan

Rows = TypeVar("Rows")

# Only such a query is worth loading sqlglot for.
_DISTANCE = re.compile(r"(adcs|region|graph)_dist", re.IGNORECASE)
_ONLY_READS = re.compile(r"fetch\w*|df|pl|to_arrow_\w+|interrupt|query_progress|description|rowcount")


class Connection:
    """What this does not define, such as `fetchall` or `begin`, is DuckDB's own."""

    def __init__(
        self, connection: DuckDBPyConnection, path: Path | None, read_only: bool, memory: Memory | None = None
    ) -> None:
        self._connection, self.path, self.read_only = connection, path, read_only
        self._layout = Layout.of(connection)
        renew_macros(connection, self._layout)
        shadow_macros(connection)
        self._session = Session(connection, memory or Memory(path), read_only)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        found = getattr(self._connection, name)
        return found if _ONLY_READS.fullmatch(name) or not callable(found) else self._watched(found)

    def _watched(self, method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def call(*arguments: Any, **options: Any) -> Any:
            with self._session.running():
                result = as_caller(method, *arguments, **options)
            return self if result is self._connection else result

        return call

    def close(self) -> None:
        self._connection.close()
        self._session.memory = Memory(None)

    def cursor(self) -> Self:
        """Another connection to this library, with the compiled functions. Use one for each thread."""
        return type(self)(self._connection.cursor(), self.path, self.read_only, self._session.memory)

    duplicate = cursor

    def execute(self, query: str, parameters: object = None) -> Self:
        """Run SQL as DuckDB's `execute` does. Fetch the rows from what it returns."""
        with suppress(Unsuited):
            self._fast(query, parameters, self._connection.execute)
            return self
        with self._session.running(query):
            as_caller(self._connection.execute, query, parameters)
        return self

    def sql(self, query: str, *, alias: str = "", params: object = None) -> DuckDBPyRelation:
        """A DuckDB relation for a query."""
        with self._session.running(query):
            relation = as_caller(self._connection.sql, query, alias=alias, params=params)
        if not isinstance(query, str) or not _DISTANCE.search(query) or relation is None:
            return relation
        from .rewrite.relation import planned

        kept = params.copy() if isinstance(params, list | dict) else params
        return planned(relation, partial(self._read_fast, query, kept))

    query = from_query = sql

    def explain(self, query: str, parameters: object = None) -> "Plan":
        """Whether a query would run as filter and refine or as typed, why, and the SQL that DuckDB would get."""
        from .rewrite.plan import plan

        return plan(self._session, query, parameters)

    def _fast(self, query: object, parameters: object, run: Callable[[str, Any], Rows]) -> Rows:
        """Run the rewritten query, or raise Unsuited."""
        if not isinstance(query, str) or not _DISTANCE.search(query):
            raise Unsuited("it has no distance")
        if not (found := self.explain(query, parameters)).rewritten:
            raise Unsuited(found.reason)
        rows = run(found.sql, found.parameters)
        self._session.confirm()
        return rows

    def _read_fast(self, query: str, parameters: object, read: Callable[[DuckDBPyRelation], Rows]) -> Rows:
        return self._fast(query, parameters, lambda sql, values: read(self._connection.sql(sql, params=values or None)))
