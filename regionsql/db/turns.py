"""Our jobs, such as an ingest, take turns with the user's own writes.

DuckDB changes a list or a key by deleting its row and adding it again. Another transaction's UPDATE of the old row commits all
the same, and is lost. So no transaction of a job overlaps a write or a transaction of the user's.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import wraps
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary, WeakSet, WeakValueDictionary

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from .caller import as_caller
from .errors import Locked
from .statements import in_transaction

# For another thread's transaction. A statement ends by itself, so it is waited for however long it takes.
WAIT_SECONDS = 30.0
# A cursor that is collected ends its transaction, and tells no one.
_POLL_SECONDS = 0.1


def _refusal() -> Locked:
    return Locked("a transaction of yours is open on the library: commit or roll back, and run this again")


class Turns:
    """Who writes to one library."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        # Those in a write or a transaction, and the thread that each last wrote from.
        self._writers: WeakKeyDictionary[User, int] = WeakKeyDictionary()
        self._job_thread: int | None = None
        # Whether anyone may have written since the job's last turn.
        self.has_news = True

    def enter(self, user: "User") -> None:
        """Wait for a job's turn to end, unless it is the job that waits for this writer."""
        thread = threading.get_ident()
        with self._changed:
            while self._job_thread not in (None, thread) and user not in self._writers and not self.is_writing_here:
                if user.is_interrupted:
                    raise duckdb.InterruptException("INTERRUPT Error: Interrupted!")
                self._changed.wait(_POLL_SECONDS)
            self._writers[user], self.has_news = thread, True

    def leave(self, user: "User") -> None:
        with self._changed:
            self._writers.pop(user, None)
            self._changed.notify_all()

    @property
    def is_writing_here(self) -> bool:
        """Then a job in this thread would wait for ever."""
        with self._changed:
            return threading.get_ident() in self._writers.values()

    @contextmanager
    def job_turn(self) -> Iterator[None]:
        """Turns may nest. A library runs one job at a time."""
        outer, deadline = self._job_thread, time.monotonic() + WAIT_SECONDS
        try:
            with self._changed:
                self._job_thread = threading.get_ident()
                while self._writers:
                    is_late = time.monotonic() > deadline and any(user.has_transaction for user in self._writers)
                    if is_late or self.is_writing_here:
                        raise _refusal()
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
        # To ask DuckDB would end a result that is still being read.
        self.has_transaction = self.is_interrupted = False
        _users[id(connection)] = self
        if parent:
            parent._cursors.add(self)

    @contextmanager
    def writing(self, steps: Sequence[str] = ()) -> Iterator[None]:
        """Around statements that may write. `steps` are the first words of those that begin or end a transaction."""
        self.is_interrupted = False
        try:
            self.turns.enter(self)
            yield
            if steps:
                self.has_transaction = steps[-1] in ("begin", "start")
        except BaseException:
            if steps:
                self.has_transaction = self._is_left_in_transaction()
            raise
        finally:
            if not self.has_transaction:
                self.turns.leave(self)

    def _is_left_in_transaction(self) -> bool:
        while True:
            try:
                with suppress(duckdb.InterruptException):  # Ctrl-C is repeated until its statement has ended.
                    return in_transaction(self._connection)
            except duckdb.Error as error:
                return isinstance(error, duckdb.TransactionException)  # One that has failed answers nothing.

    def check_free(self) -> None:
        """Call this before a job."""
        if self.has_transaction or self.turns.is_writing_here:
            raise _refusal()

    def start_job(self, cursor: DuckDBPyConnection) -> None:
        """From now on, this cursor takes turns."""
        _jobs[cursor], self.turns.has_news = self.turns, True

    def close(self) -> None:
        for cursor in list(self._cursors):
            cursor.close()
        self.turns.leave(self)


_by_file: WeakValueDictionary[Path, Turns] = WeakValueDictionary()
# By the id of their connection.
_users: WeakValueDictionary[int, User] = WeakValueDictionary()
_jobs: WeakKeyDictionary[DuckDBPyConnection, Turns] = WeakKeyDictionary()


def turn(cursor: DuckDBPyConnection) -> AbstractContextManager[None]:
    """On a job's cursor, wait for the user's writes and keep new ones waiting. It may raise Locked."""
    return _jobs[cursor].job_turn() if cursor in _jobs else nullcontext()


def take_news(cursor: DuckDBPyConnection) -> bool:
    """Whether this is a job's cursor, and anyone else may have written since it last asked."""
    if not (turns := _jobs.get(cursor)):
        return False
    has_news, turns.has_news = turns.has_news, False
    return has_news


def _taking_turns(write: Callable[..., None]) -> Callable[..., None]:
    @wraps(write)
    def call(relation: DuckDBPyRelation, *arguments: Any, **options: Any) -> None:
        user = _users.get(id(getattr(relation, "_con", None)))
        with user.writing() if user else nullcontext():
            as_caller(write, relation, *arguments, **options)

    return call


# A relation writes past the library that made it, and what is derived from it is always of DuckDB's own class.
for _name in ("insert", "insert_into", "update"):
    setattr(DuckDBPyRelation, _name, _taking_turns(getattr(DuckDBPyRelation, _name)))
