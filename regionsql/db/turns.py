"""Our jobs, such as an ingest, take turns with the user's own writes.

DuckDB changes a list or a key by deleting its row and adding it again. Another transaction's UPDATE of the old row commits all
the same, and is lost. So no transaction of a job overlaps a write or a transaction of the user's.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from enum import Enum, auto
from functools import wraps
from pathlib import Path
from threading import Condition, Thread, current_thread
from typing import Any
from weakref import WeakKeyDictionary, WeakSet, WeakValueDictionary

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from .caller import as_caller
from .errors import Locked
from .first_values import Watch
from .lease import holding, lease_of
from .locks import Locks
from .parser import script_only_reads
from .statements import in_transaction
from .tokens import code, split, words

# For another thread's transaction. A statement ends by itself, so it is waited for however long it takes.
WAIT_SECONDS = 30.0
# A cursor that is collected ends its transaction, and tells no one.
_POLL_SECONDS = 0.1


class _Kind(Enum):
    """Of a statement."""

    BEGIN = auto()
    BEGIN_READING = auto()
    END = auto()
    # It changes no rows.
    UPKEEP = auto()
    OTHER = auto()


def _kind(statement: str) -> _Kind:
    match next((token.text.lower() for token in code(statement)), ";"):
        case "begin" | "start":
            return _Kind.BEGIN_READING if "only" in words(statement) else _Kind.BEGIN
        case "commit" | "end" | "rollback" | "abort":
            return _Kind.END
        case "checkpoint" | "force" | "pragma" | "reset" | "set" | "use" | ";":
            return _Kind.UPKEEP
    return _Kind.OTHER


def _refusal(state: str = "is open on the library") -> Locked:
    return Locked(f"a transaction of yours {state}: commit or roll back, and run this again")


class Turns:
    """Who writes to one library."""

    def __init__(self) -> None:
        self._changed = Condition()
        # The thread of each write that is running, and that which last used each transaction that may write.
        self._writes: list[Thread] = []
        self._transactions: WeakKeyDictionary[User, Thread] = WeakKeyDictionary()
        self._job_thread: Thread | None = None
        # Whether anyone may have written since the job's last turn.
        self.has_news = True
        self.first_values = Watch()

    def has_transaction(self, user: "User | None") -> bool:
        """One that may write."""
        return user is not None and user in self._transactions

    def would_block_a_job(self, user: "User | None" = None) -> bool:
        """Whether a job would wait for this thread, or for this connection."""
        with self._changed:
            is_here = current_thread() in (*self._writes, *self._transactions.values())
            return is_here or self.has_transaction(user)

    @contextmanager
    def user_turn(self, user: "User") -> Iterator[None]:
        """Wait for a job's turn to end, unless it is the job that waits for this writer."""
        thread, user.is_interrupted = current_thread(), False
        with self._changed:
            while self._job_thread not in (None, thread) and not self.would_block_a_job(user):
                if user.is_interrupted:
                    raise duckdb.InterruptException("INTERRUPT Error: Interrupted!")
                self._changed.wait(_POLL_SECONDS)
            self._writes.append(thread)
            self.has_news = True
        try:
            yield
        finally:
            with self._changed:
                self._writes.remove(thread)
                self.note_transaction(user, self.has_transaction(user))

    def note_transaction(self, user: "User", is_open: bool) -> None:
        with self._changed:
            if is_open:
                self._transactions[user] = current_thread()
            else:
                self._transactions.pop(user, None)
            self._changed.notify_all()

    @contextmanager
    def job_turn(self) -> Iterator[None]:
        """Turns may nest. A library runs one job at a time."""
        outer, deadline = self._job_thread, time.monotonic() + WAIT_SECONDS
        try:
            with self._changed:
                self._job_thread = current_thread()
                while self._writes or self._transactions:
                    if self.would_block_a_job():
                        raise _refusal()
                    if self._transactions and time.monotonic() > deadline:
                        raise _refusal(f"has been open in another thread for {WAIT_SECONDS:g} seconds")
                    self._changed.wait(_POLL_SECONDS)
            yield
        finally:
            with self._changed:
                self._job_thread = outer
                self._changed.notify_all()


class User:
    """One of the user's connections to a library. A cursor has a `parent`, and ends with it."""

    def __init__(self, connection: DuckDBPyConnection, path: Path | None, parent: "User | None") -> None:
        self._connection, self._cursors = connection, WeakSet[User]()
        self.turns: Turns = (
            parent.turns if parent else _by_file.setdefault(path.resolve(), Turns()) if path else Turns()
        )
        self._path, self.is_interrupted = path, False
        _users[id(connection)] = self
        if parent:
            parent._cursors.add(self)

    @contextmanager
    def writing(self, script: str = "") -> Iterator[None]:
        """Around a call that may write. Its SQL tells of transactions: to ask DuckDB would end a result that is still to be read."""
        turns, kinds = self.turns, list(map(_kind, split(script))) or [_Kind.OTHER]
        steps = [kind for kind in kinds if kind in (_Kind.BEGIN, _Kind.BEGIN_READING, _Kind.END)]
        with turns.user_turn(self):
            if {_Kind.BEGIN, _Kind.OTHER}.intersection(kinds):
                self.before_read()
            try:
                yield
                if steps:
                    turns.note_transaction(self, steps[-1] is _Kind.BEGIN)
            except BaseException:
                if steps:
                    turns.note_transaction(self, self._is_left_in_transaction())
                raise
            finally:
                if _Kind.END in steps or not turns.has_transaction(self):
                    turns.first_values.after_commit(self._connection)

    def before_read(self) -> None:
        """It may raise Locked. A transaction that may write began before any values that are misread, and does not see them."""
        if not self.turns.has_transaction(self):
            self.turns.first_values.before_statement(self._connection)

    def _is_left_in_transaction(self) -> bool:
        while True:
            try:
                with suppress(duckdb.InterruptException):  # Ctrl-C is repeated until its statement has ended.
                    return in_transaction(self._connection)
            except duckdb.Error as error:
                return isinstance(error, duckdb.TransactionException)  # One that has failed answers nothing.

    def check_free(self) -> None:
        """Call this before a job."""
        if self.turns.would_block_a_job(self):
            raise _refusal()

    def start_job(self, cursor: DuckDBPyConnection) -> None:
        """From now on, this cursor takes turns. It raises Locked if another process is in the middle of a job."""
        if self._path and not lease_of(cursor):
            Locks(self._path).check_no_job()
        _jobs[cursor], self.turns.has_news = self.turns, True

    def close(self) -> None:
        for cursor in list(self._cursors):
            cursor.close()
        self.turns.note_transaction(self, False)


_by_file: WeakValueDictionary[Path, Turns] = WeakValueDictionary()
# By the id of their connection.
_users: WeakValueDictionary[int, User] = WeakValueDictionary()
_jobs: WeakKeyDictionary[DuckDBPyConnection, Turns] = WeakKeyDictionary()


@contextmanager
def turn(cursor: DuckDBPyConnection) -> Iterator[None]:
    """On a job's cursor, wait for the user's writes and keep new ones waiting. It may raise Locked."""
    with _jobs[cursor].job_turn() if cursor in _jobs else nullcontext(), holding(cursor):
        yield


def take_news(cursor: DuckDBPyConnection) -> bool:
    """Whether this is a job's cursor, and anyone else may have written since it last asked."""
    if not (turns := _jobs.get(cursor)):
        return False
    has_news, turns.has_news = turns.has_news, False
    if (lease := lease_of(cursor)) and lease.has_news:
        has_news, lease.has_news = True, False
    return has_news


def _taking_turns(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def call(relation: DuckDBPyRelation, *arguments: Any, **options: Any) -> Any:
        user = _users.get(id(getattr(relation, "_con", None)))
        script = str(options.get("sql_query") or "".join(arguments[1:2])) if method.__name__ == "query" else ""
        if not user or (script and script_only_reads(user._connection, script)):
            return as_caller(method, relation, *arguments, **options)
        with user.writing(script):
            return as_caller(method, relation, *arguments, **options)

    return call


# A relation writes past the library that made it, and what is derived from it is always of DuckDB's own class.
for _name in ("insert", "insert_into", "query", "update"):
    setattr(DuckDBPyRelation, _name, _taking_turns(getattr(DuckDBPyRelation, _name)))
