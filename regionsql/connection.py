"""The DuckDB connection under a library, with the query rewrite in front of it."""

import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from .index.memory import Memory
from .index.session import Session
from .storage.registration import shadow_macros

if TYPE_CHECKING:
    from .rewrite.plan import Plan

# Only such a query is worth loading sqlglot for.
_DISTANCE = re.compile(r"(adcs|region|graph)_dist", re.IGNORECASE)
_ONLY_READS = re.compile(r"fetch\w*|df|pl|to_arrow_\w+|interrupt|query_progress|description|rowcount")


class Connection:
    """What this does not define, such as `fetchall` or `begin`, is DuckDB's own."""

    def __init__(
        self, connection: DuckDBPyConnection, path: Path | None, read_only: bool, memory: Memory | None = None
    ) -> None:
        self._connection, self.path, self.read_only = connection, path, read_only
        shadow_macros(connection)
        # A query may name one of the caller's data frames, and our frames lie between.
        connection.execute("SET python_scan_all_frames = true")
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
            try:
                result = method(*arguments, **options)
            finally:
                self._session.ran(None)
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
        _rq_plan = self._rewritten(query, parameters)
        try:
            self._connection.execute(*((_rq_plan.sql, _rq_plan.parameters) if _rq_plan else (query, parameters)))
        finally:
            if not _rq_plan:
                self._session.ran(query)
        return self

    def sql(self, query: str, *, alias: str = "", params: object = None) -> DuckDBPyRelation:
        """A DuckDB relation for a query."""
        try:
            _rq_relation = self._connection.sql(query, alias=alias, params=params)
        finally:
            self._session.ran(query)
        if not isinstance(query, str) or not _DISTANCE.search(query) or _rq_relation is None:
            return _rq_relation
        from .rewrite.relation import planned

        kept = params.copy() if isinstance(params, list | dict) else params
        return planned(_rq_relation, lambda: self._fast_relation(query, kept))

    query = from_query = sql

    def explain(self, query: str, parameters: object = None) -> "Plan":
        """Whether a query would run as filter and refine or as typed, why, and the SQL that DuckDB would get."""
        from .rewrite.plan import plan

        return plan(self._session, query, parameters)

    def _rewritten(self, query: object, parameters: object) -> "Plan | None":
        if not isinstance(query, str) or not _DISTANCE.search(query):
            return None
        found = self.explain(query, parameters)
        return found if found.rewritten else None

    def _fast_relation(self, query: str, parameters: object) -> DuckDBPyRelation | None:
        found = self._rewritten(query, parameters)
        return self._connection.sql(found.sql, params=found.parameters or None) if found else None
