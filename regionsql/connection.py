"""The DuckDB connection under a library, with the query rewrite in front of it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial, wraps
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, TypeVar

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from .db.caller import as_caller
from .db.housekeeping import restore_memory_limit
from .db.interrupts import interruptible, was_interrupted
from .db.parser import script_only_reads, writes_in_with
from .db.statements import end_result
from .db.tokens import split, without_ending
from .db.turns import User
from .errors import one_line
from .index.members import JoinedMemory
from .index.memory import Memory
from .index.session import Session
from .index.unsuited import Unsuited
from .macros.registration import shadow_macros
from .opening.attaching import lock_again
from .rewrite.text import fills_table, may_search

if TYPE_CHECKING:
    from .rewrite.plan import Plan

Rows = TypeVar("Rows")

# These and the methods that fetch rows change nothing.
_ONLY_READ = ("df", "pl", "extract_statements", "query_progress")


class Connection:
    """What this does not define, such as `fetchall` or `begin`, is DuckDB's own."""

    def __init__(
        self,
        connection: DuckDBPyConnection,
        path: Path | None,
        read_only: bool,
        memory: Memory | None = None,
        parent: User | None = None,
    ) -> None:
        self._connection, self.path, self.read_only = connection, path, read_only
        joined = memory.members if isinstance(memory, JoinedMemory) else ()
        # The files that it reads: none, one, or several that are open as one. Those have no `path`.
        self.paths = [path] if path else [member.path for member in joined]
        self._is_cursor = parent is not None
        restore_memory_limit(connection)
        self._user = User(connection, path, parent)
        self._session = Session(connection, memory or Memory(path), read_only)
        shadow_macros(connection, self._session.layout)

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
        if name == "executemany":
            return self._executemany
        only_reads = name in _ONLY_READ or name.startswith(("fetch", "to_arrow_"))
        return found if only_reads or not callable(found) else self._watched(name, found)

    def _watched(self, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(method)
        def call(*arguments: Any, **options: Any) -> Any:
            turn = self._user.writing() if name == "append" else nullcontext()
            with turn, self._running(name if name in ("begin", "commit", "rollback") else None):
                result = as_caller(method, *arguments, **options)
            return self if result is self._connection else result

        return call

    def _executemany(self, query: str, parameters: Any = None) -> Self:
        query = self._run_all_but_last(query)
        with self._running(query):
            as_caller(self._connection.executemany, query, parameters)
        return self

    @contextmanager
    def _running(self, sql: object) -> Iterator[None]:
        """Around a statement, or some other call that may change anything."""
        restore_memory_limit(self._connection)  # Ctrl-C may have left it low.
        if not (script := _text_of(sql)):
            with self._session.changing():
                yield
        elif script_only_reads(self._connection, script):
            self._user.before_read()
            yield
        else:
            with self._user.writing(script), self._session.changing(), self._naming_views():
                yield

    @contextmanager
    def _naming_views(self) -> Iterator[None]:
        """DuckDB refuses a write to a view before it looks whether the database is read-only."""
        try:
            yield
        except (duckdb.BinderException, duckdb.CatalogException) as error:
            if not self._session.is_joined or was_interrupted(error):
                raise
            note = "Where several libraries are open as one, their tables are read-only views"
            raise type(error)(f"{one_line(error).rstrip('.!')}. {note}") from error

    def _run_all_but_last(self, script: str) -> str:
        """One by one, so that each commit is watched. Gives the statement that is left."""
        if not isinstance(script, str) or ";" not in script or script_only_reads(self._connection, script):
            return script
        *earlier, last = split(without_ending(script)) or [script]
        for statement in earlier:
            with self._running(statement):  # DuckDB finishes a statement only if another follows.
                as_caller(self._connection.execute, f"{statement} SELECT NULL").fetchall()
        return last if earlier else script

    def close(self) -> None:
        self._session.close()
        self._connection.close()
        self._user.close()
        if self.read_only and not self._is_cursor:
            lock_again(self.paths)

    def interrupt(self) -> None:
        """From another thread: stop this connection's query or search, which then raises InterruptException."""
        self._session.stop[0] = self._user.is_interrupted = True
        self._connection.interrupt()

    def interruptible(self) -> AbstractContextManager[None]:
        """A block in which Ctrl-C stops DuckDB at once, also while rows are fetched."""
        return interruptible(self._connection)

    def cursor(self) -> Self:
        """Another connection to this library, with the compiled functions. Use one for each thread."""
        return type(self)(self._connection.cursor(), self.path, self.read_only, self._session.memory, self._user)

    duplicate = cursor

    def execute(self, query: str, parameters: object = None) -> Self:
        """Run SQL as DuckDB's `execute` does. Fetch the rows from what it returns."""
        with self.interruptible():
            with suppress(Unsuited):
                self._fast(query, parameters, self._connection.execute)
                return self
            query = self._run_all_but_last(query)
            with self._running(query):
                if writes_in_with(_text_of(query)):  # DuckDB's `execute` would commit only at the fetch.
                    _rq_rows = as_caller(self._connection.sql, query, params=parameters)
                    self._connection.execute("FROM _rq_rows")
                else:
                    as_caller(self._connection.execute, query, parameters)
        return self

    def sql(self, query: str, *, alias: str = "", params: object = None) -> DuckDBPyRelation:
        """A DuckDB relation for a query."""
        has_distance = isinstance(query, str) and may_search(query)
        if has_distance and not alias and fills_table(query):  # DuckDB runs such a statement at once.
            with suppress(Unsuited):
                return self._fast(query, params, lambda sql, values: self._connection.sql(sql, params=values))
        last = self._run_all_but_last(query)
        with self._running(last):
            relation = as_caller(self._connection.sql, last, alias=alias, params=params)
        if not has_distance or relation is None:
            return relation
        from .rewrite.relation import planned

        kept = params.copy() if isinstance(params, list | dict) else params
        return planned(relation, partial(self._read_fast, query, kept))

    query = from_query = sql

    def rows(self, query: str, parameters: object = None) -> DuckDBPyRelation | None:
        """As `sql`, for rows that are read at once. Its searches run now, so it stays fast when projected or streamed."""
        query = without_ending(query)  # DuckDB cannot project a query that has a comment after its last semicolon.
        end_result(self._connection)
        with suppress(Unsuited):
            return self._read_fast(query, parameters, lambda rows: rows)
        query = self._run_all_but_last(query)
        with self._running(query):
            return as_caller(self._connection.sql, query, params=parameters)

    def explain(self, query: str, parameters: object = None) -> "Plan":
        """Whether a query would run as filter and refine or as typed, why, and the SQL that DuckDB would get."""
        from .rewrite.plan import plan

        return plan(self._session, query, parameters)

    def _fast(self, query: object, parameters: object, run: Callable[[str, Any], Rows]) -> Rows:
        """Run the rewritten query, or raise Unsuited."""
        if not isinstance(query, str) or not may_search(query):
            raise Unsuited("it has no distance")
        self._user.before_read()
        if not (found := self.explain(query, parameters)).rewritten:
            raise Unsuited(found.reason)
        if found.writes:  # It cannot be run again if the library turns out to have changed.
            self._session.confirm()
        try:
            with self._running(query) if found.writes else nullcontext():
                rows = run(found.sql, found.parameters)
        except duckdb.ProgrammingError as error:  # The query as typed will say it in the user's own terms.
            if was_interrupted(error):
                raise
            raise Unsuited("it fails") from None
        if not found.writes:
            self._session.confirm()
        return rows

    def _read_fast(self, query: str, parameters: object, read: Callable[[DuckDBPyRelation], Rows]) -> Rows:
        with self.interruptible():
            return self._fast(query, parameters, lambda sql, values: read(self._connection.sql(sql, params=values)))


def _text_of(sql: object) -> str:
    return sql.query if isinstance(sql, duckdb.Statement) else sql if isinstance(sql, str) else ""
