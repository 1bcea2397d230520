"""A job's cursor that holds the library's file only while it is in use, so that other processes get in between.

- To let go is to DETACH. The database stays, with its settings, its kernels and all that is temporary.
- It never lets go within a statement, while a result may yet be read, or within `holding`, which every turn is. So the writes
  of another process fall where those of the user's own threads may. Other jobs are kept out by `Locks.only_job`.
- It makes no checkpoint to let go, since each rewrites a row group and leaves blocks half empty. The log stays, and is read back.
"""

import math
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any, Protocol, cast

import duckdb
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from ..errors import LibraryError
from .interrupts import interruptible
from .locks import Locks, lock_holder
from .statements import connection_count, file_of, identifier, literal, scalar, setting

# The job's cursor needs some database to be in.
_ELSEWHERE = "_rq_elsewhere"
# The library's, and the job's.
_OWN_CONNECTIONS = 2
_POLL_SECONDS = 0.04
# To be refused the file takes less. So an attempt that lasts longer has it, and is reading the log.
_REFUSAL_SECONDS = 0.15
# A job that is busy with the file has it for so long before it heeds a request.
_LEAST_HOLD_SECONDS = 0.2
# The share of its time that a job may spend on letting go unasked and coming back, and the most that it can save up for that.
_ALLOWANCE, _MOST_SAVED_SECONDS = 0.03, 1.0
# Commits leave some of the allowance for reading, and are never further apart than this for its sake.
_COMMITS_SHARE, _LONGEST_PAUSE_SECONDS = 0.02, 30.0
# As DuckDB's own threshold.
_LOG_BYTES = 16 * 2**20


class Knowing(Protocol):
    """What is known of the rows, and is to be handed to other processes and taken up from them."""

    def leaving(self, connection: DuckDBPyConnection) -> None: ...
    def returned(self, connection: DuckDBPyConnection) -> None: ...
    def checkpointing(self, connection: DuckDBPyConnection, writers: int) -> AbstractContextManager[None]: ...


class _Result:
    """The file stays until its rows are fetched, or it is dropped."""

    def __init__(self, cursor: DuckDBPyConnection) -> None:
        self._cursor, self.is_read = cursor, False

    def __getattr__(self, name: str) -> Any:
        """A method keeps this alive for as long as it runs."""
        found = getattr(self._cursor, name)
        return partial(self._call, found) if callable(found) else found

    def _call(self, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        return method(*arguments, **options)

    def fetchall(self) -> list[Any]:
        rows, self.is_read = self._cursor.fetchall(), True
        return rows


class Lease:
    """What this does not define is the cursor's own, and takes the file first."""

    def __init__(self, cursor: DuckDBPyConnection, locks: Locks, knowing: Knowing) -> None:
        self._cursor, self._locks, self._knowing = cursor, locks, knowing
        self._file, self._name = Path(file_of(cursor)), identifier(scalar(cursor, "SELECT current_database()"))
        self.folder = self._file.parent
        self._log = Path(f"{self._file}.wal")
        self._lock, self._depth = threading.RLock(), 0
        self._lent: list[weakref.ref[Any]] = []
        self.is_held, self._is_asked = True, False
        # When the attempt to take the file began, while one is under way.
        self._trying_since = math.inf
        self._taken = self._used = time.monotonic()
        # In seconds: what it last took to leave and return, and what is left of the allowance.
        self._trip, self._saved = 0.0, _MOST_SAVED_SECONDS
        self._left_as: object = None
        self._identity: object = None
        # Why it gave up waiting, so that cleaning up does not wait again.
        self._stop: BaseException | None = None
        # Whether another process may have written. Whoever has heard resets it.
        self.has_news = False

    def __getattr__(self, name: str) -> Any:
        def call(*arguments: Any, **options: Any) -> Any:
            with self._having():
                result = found(*arguments, **options)
                if result is self._cursor:
                    result = _Result(result)
                if isinstance(result, _Result | DuckDBPyConnection | DuckDBPyRelation):
                    self._lent = [*filter(_is_in_use, self._lent), weakref.ref(result)]
                return result

        return call if callable(found := getattr(self._cursor, name)) else found

    def interrupt(self) -> None:
        self._cursor.interrupt()

    @contextmanager
    def holding(self) -> Iterator[None]:
        """Every commit is made within this. So it ends with a checkpoint, if the log has grown too long to read back often."""
        with self._having():
            yield
            if self._depth == 1 and not any(map(_is_in_use, self._lent)) and _size(self._log) > _LOG_BYTES:
                around = self._knowing.checkpointing(self._cursor, writers=1)
                with suppress(duckdb.TransactionException), around, interruptible(self._cursor):
                    self._cursor.execute("CHECKPOINT")

    @contextmanager
    def _having(self) -> Iterator[None]:
        with self._lock:
            if self._is_asked and time.monotonic() > self._taken + _LEAST_HOLD_SECONDS:
                self._let_go()
            if not self.is_held:
                self._wait()
            self._depth += 1
            try:
                yield
            finally:
                self._depth, self._used = self._depth - 1, time.monotonic()

    def is_at_hand(self) -> bool:
        """Take the file, if that needs no wait."""
        with self._lock:
            if not self.is_held and not self._locks.is_wanted:
                try:
                    self._take()
                except duckdb.Error as error:
                    return not lock_holder(error)  # The next statement will report any other.
            return self.is_held

    @property
    def pause(self) -> float:
        """The seconds after a commit before the next one is worth taking the file for."""
        return min(self._trip / _COMMITS_SHARE, _LONGEST_PAUSE_SECONDS)

    def listen(self, ended: threading.Event) -> None:
        """In a thread of its own, so that those who ask get an answer also while the file is being taken or let go."""
        while not ended.wait(_POLL_SECONDS):
            has_file = self.is_held or time.monotonic() > self._trying_since + _REFUSAL_SECONDS
            self._is_asked = has_file and self._locks.is_wanted
            if self._is_asked:
                self._locks.promise()

    def watch(self, ended: threading.Event) -> None:
        """In another. It lets go of the file while the job is at its work."""
        before = time.monotonic()
        while not ended.wait(_POLL_SECONDS):
            now = time.monotonic()
            self._saved, before = min(self._saved + _ALLOWANCE * (now - before), _MOST_SAVED_SECONDS), now
            is_idle = self.is_held and now > self._used + _POLL_SECONDS
            if is_idle and (self._is_asked or self._saved > 0) and self._lock.acquire(blocking=False):
                try:
                    with suppress(duckdb.Error):  # The job will meet it too.
                        self._let_go()
                finally:
                    self._lock.release()

    def _let_go(self) -> None:
        if not self.is_held or self._depth or any(map(_is_in_use, self._lent)):
            return
        started = time.monotonic()
        self._knowing.leaving(self._cursor)
        self._identity = self._identity_now()
        self.is_held, self._is_asked, self._left_as = False, False, self._files_now()
        self._cursor.execute(f"ATTACH ':memory:' AS {_ELSEWHERE}; USE {_ELSEWHERE}; DETACH {self._name}")
        self._trip = time.monotonic() - started

    def _wait(self) -> None:
        try:
            self._locks.wait_for(self._take, 0 if self._stop else math.inf)
        except BaseException as error:
            self._stop = self._stop or error
            raise self._stop from None

    def _take(self) -> None:
        started = self._trying_since = time.monotonic()
        try:
            self._attach()
            self._taken = self._used = time.monotonic()
            self._trip += self._taken - started
            self.is_held, self._saved = True, self._saved - self._trip
        finally:
            self._trying_since = math.inf

    def _attach(self) -> None:
        """It may be repeated after Ctrl-C at any point."""
        if not self._file.exists():  # ATTACH would make one.
            raise LibraryError(f"{self._file} was moved or deleted while this job was running")
        self._cursor.execute(
            f"""ATTACH IF NOT EXISTS {literal(str(self._file))} AS {self._name}; USE {self._name};
            DETACH DATABASE IF EXISTS {_ELSEWHERE}"""
        )
        if self._files_now() != self._left_as:
            self.has_news = True
            self._check_identity()
        self._knowing.returned(self._cursor)

    def _check_identity(self) -> None:
        with suppress(duckdb.CatalogException):
            if self._identity_now() == self._identity:
                return
        raise LibraryError(f"{self._file} was replaced while this job was running")

    def _identity_now(self) -> object:
        """Only a job gives out ids, so an older copy of the library is told by them."""
        return scalar(self._cursor, "SELECT (library_id, next_image_id, next_region_id) FROM regionsql_library")

    def _files_now(self) -> object:
        with suppress(OSError):
            status = self._file.stat()
            return status.st_ino, status.st_size, status.st_ctime_ns, _size(self._log)
        return None


def _size(file: Path) -> int:
    try:
        return file.stat().st_size
    except OSError:
        return 0


def _is_in_use(lent: "weakref.ref[Any]") -> bool:
    return (held := lent()) is not None and not (isinstance(held, _Result) and held.is_read)


def _can_let_go(cursor: DuckDBPyConnection) -> bool:
    """Another connection would lose the library, and another attached database would become the one that new cursors are in."""
    may_return = """SELECT current_setting('enable_external_access') AND NOT current_setting('lock_configuration') AND count(*) = 1
        FROM duckdb_databases() WHERE NOT internal"""
    return connection_count(cursor) <= _OWN_CONNECTIONS and scalar(cursor, may_return)


@contextmanager
def leased(cursor: DuckDBPyConnection, library: Path, knowing: Knowing) -> Iterator[DuckDBPyConnection]:
    """The file is held again at the end, unless that raises."""
    if not _can_let_go(cursor):
        yield cursor
        return
    locks, ended = Locks(library), threading.Event()
    lease = Lease(cursor, locks, knowing)
    threads = [
        threading.Thread(target=each, args=[ended], name="regionsql-lease", daemon=True)
        for each in (lease.listen, lease.watch)
    ]
    # The lease makes the checkpoints, since what is known of the rows is lost in one of DuckDB's own.
    with locks.only_job(), setting(cursor, "checkpoint_threshold", "1TB"):
        cursor.execute("PRAGMA disable_checkpoint_on_shutdown")
        try:
            for thread in threads:
                thread.start()
            yield cast(DuckDBPyConnection, lease)
        finally:
            try:
                with lease.holding():
                    ended.set()
                    for thread in filter(threading.Thread.is_alive, threads):
                        thread.join()
                    cursor.execute("PRAGMA enable_checkpoint_on_shutdown")
            finally:
                ended.set()


def lease_of(connection: object) -> Lease | None:
    return connection if isinstance(connection, Lease) else None


def holding(connection: DuckDBPyConnection) -> AbstractContextManager[None]:
    """A block in which no other process gets the library."""
    return lease.holding() if (lease := lease_of(connection)) else nullcontext()
