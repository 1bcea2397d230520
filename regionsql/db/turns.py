"""Taking turns with the user's own writes.

DuckDB changes a list or a key by moving its row: it deletes the row and adds it again. Another transaction's UPDATE of the old row
commits all the same, and is lost. So a transaction of ours that moves rows never overlaps a write or a transaction of the user's.
"""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from weakref import WeakKeyDictionary, WeakValueDictionary

import duckdb
from duckdb import DuckDBPyConnection

from .errors import Locked
from .statements import connection_count, in_transaction

# For another thread's transaction.
WAIT_SECONDS = 5.0
# A cursor that is collected ends its transaction, and tells no one.
_POLL_SECONDS = 0.1


class Turns:
    """Who writes to one library."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        # Those in a write or a transaction, and the thread that each last wrote from.
        self._writers: WeakKeyDictionary[User, int] = WeakKeyDictionary()
        self._moving_thread: int | None = None
        # How often a writer has come or gone.
        self.count = 0

    def enter(self, user: "User") -> None:
        thread = threading.get_ident()
        with self._changed:
            self._changed.wait_for(lambda: user in self._writers or self._moving_thread in (None, thread))
            self._writers[user] = thread
            self.count += 1

    def leave(self, user: "User") -> None:
        with self._changed:
            if self._writers.pop(user, None):
                self.count += 1
                self._changed.notify_all()

    @contextmanager
    def moving(self, since: int | None = None) -> Iterator[None]:
        """New writers wait for this block, and it waits for the others. The library lets one thread in at a time.

        A transaction that has begun already gives the `count` of that time, `since` when no one may have written.
        """
        before, deadline = self._moving_thread, time.monotonic() + WAIT_SECONDS
        try:
            with self._changed:
                self._moving_thread = threading.get_ident()
                while self._writers and not self._is_held(is_late=time.monotonic() > deadline):
                    self._changed.wait(_POLL_SECONDS)
                if self._writers or since not in (None, self.count):
                    raise Locked(
                        "stored rows cannot be rewritten beside a transaction of yours, whose changes DuckDB would lose: "
                        "commit or roll back, and run this again"
                    )
            yield
        finally:
            with self._changed:
                self._moving_thread = before
                self._changed.notify_all()

    def _is_held(self, is_late: bool) -> bool:
        """A statement ends by itself, but a transaction may not."""
        own = threading.get_ident()
        return any(thread == own or (is_late and user.has_transaction) for user, thread in self._writers.items())


class User:
    """One of the user's connections to a library."""

    def __init__(self, connection: DuckDBPyConnection, turns: Turns) -> None:
        self._connection, self.turns = connection, turns
        # To ask DuckDB would end a result that is still being read.
        self.has_transaction = False

    @contextmanager
    def writing(self, steps: Sequence[str]) -> Iterator[None]:
        """Around statements that may write. `steps` are the first words of those that begin or end a transaction."""
        try:
            self.turns.enter(self)
            yield
            if steps:
                self.has_transaction = steps[-1] in ("begin", "start")
        except BaseException:
            if steps:
                self.has_transaction = True  # One that has failed answers nothing.
                with suppress(duckdb.Error):
                    self.has_transaction = in_transaction(self._connection)
            raise
        finally:
            if not self.has_transaction:
                self.turns.leave(self)

    @contextmanager
    def own_cursor(self) -> Iterator[DuckDBPyConnection]:
        """For our work, clear of the user's transaction and temporary tables."""
        with self._connection.cursor() as cursor:
            _served[cursor] = self
            yield cursor

    def is_idle(self) -> bool:
        """A result that is not read to its end holds a transaction too."""
        if self.has_transaction:
            return False
        try:
            self._connection.sql("SELECT NULL").to_arrow_table()
        except duckdb.ResourceInUseException:
            return False
        return True


_by_file: WeakValueDictionary[Path, Turns] = WeakValueDictionary()
# By our own cursor. While a library is opened, it has no user yet.
_served: WeakKeyDictionary[DuckDBPyConnection, User] = WeakKeyDictionary()


def turns_of(path: Path | None) -> Turns:
    return _by_file.setdefault(path.resolve(), Turns()) if path else Turns()


def turns_at(cursor: DuckDBPyConnection) -> Turns:
    return user.turns if (user := _served.get(cursor)) else Turns()


def is_alone(cursor: DuckDBPyConnection) -> bool:
    """Whether it is sure that no other transaction is open on the file."""
    if user := _served.get(cursor):
        return connection_count(cursor) == 2 and user.is_idle()
    return connection_count(cursor) == 1
