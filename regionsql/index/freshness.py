"""What is known of a library's rows. Nothing else decides whether the index is still true.

- Arrays serve only the chunks whose digests, when they were read, are the digests that the rows have now.
- Digests are trusted only while the library's files have the stamp at which they were taken. Every commit, by any program,
  changes that stamp, and no other process can commit while DuckDB holds its lock.
- A file can still be moved or copied over one that is open. So saved digests are used only at a stamp that is known to be of the rows
  which DuckDB shows: one at which it opened the file, or one that a checkpoint of ours has just made.
  Only the connection that opened the file can know the first, so only it and its cursors save digests.
- Between two checkpoints, DuckDB's catalog tells which rows may have changed, and only their chunks are hashed again. We ask it
  just before a checkpoint of our own. After anyone else's, all rows are hashed again.
- The text of a statement is never evidence.
"""

import os
import threading
import time
import weakref
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from ..db.housekeeping import in_little_memory
from ..db.statements import IN_MAIN, connection_count, literal, scalar
from ..format.layout import Layout
from ..udfs.tables import TABLES, Table
from .chunks import CHUNK_BITS, Digests, Reading
from .saved import FileState, Saved, file_state, is_worth_saving
from .unsuited import Changed

# Two writes within one tick of a file system's clock get the same time. Some tick once in two seconds.
_TICK, _SLOW_TICK = 0.02, 2.1
# A commit reaches the log before other connections see it.
_COMMIT_SECONDS = 2.0
# DuckDB should not keep all that it reads of a larger file.
_LARGE_BYTES = 300_000_000


class Stamp(NamedTuple):
    """Of the database, and of its write-ahead log."""

    file: FileState
    log: FileState | None


class Version(NamedTuple):
    """Stays equal only while nothing changes, not even a setting.

    `changes` counts our own cursors' statements other than SELECT, and is None while one runs. A library in memory has no stamp.
    """

    changes: int | None
    stamp: Stamp | None


class _Known(NamedTuple):
    """The digests of the `doubted` chunks may be wrong or absent."""

    digests: Digests
    doubted: frozenset[int] = frozenset()


class _Record(NamedTuple):
    """What is saved for other processes."""

    stamp: Stamp
    known: dict[Reading, _Known]


class Freshness:
    def __init__(self, path: Path | None, saved: Saved) -> None:
        self._file = path and str(path.resolve())
        # DuckDB may name the log after a link to the file.
        self._logs = sorted({f"{self._file}.wal", f"{path}.wal"})
        self._saved, self._lock, self._counting = saved, threading.RLock(), threading.Lock()
        self._begun = self._ended = 0
        # The cursors whose changes are counted.
        self.cursors: weakref.WeakSet[object] = weakref.WeakSet()
        # The last stamp that DuckDB vouches for. If another connection opened the file before us, ours may be of a later one.
        self._vouched: Stamp | None = None
        self._is_read_only = self._is_first_to_open = False
        self._known: dict[Reading, _Known] = {}
        # The stamp at which that holds; whether no commit can have been under way then; and what the tables were.
        self._stamp: Stamp | None = None
        self._is_final = False
        self._definitions: object = None

    def opened(self, connection: DuckDBPyConnection, read_only: bool) -> None:
        """Call this for the first cursor, each time that the library is opened."""
        with self._lock, suppress(Changed):
            stamp = self._stamp_on_disk()
            self._vouched = stamp if stamp and _is_open_here(stamp.file) else None
            self._is_read_only, self._is_first_to_open = read_only, connection_count(connection) == 1
            # A writer takes up what earlier processes knew, while the files are as they left them.
            if self._vouched and not read_only and self._saved.exists:
                self._catch_up(connection, self._vouched)

    def leaving(self, connection: DuckDBPyConnection) -> None:
        """Call this before a job lets go of the file, so that other processes hash only what it has changed."""
        with self._lock:
            with suppress(Changed):
                before = self._stamp
                if self.has_much_to_lose and (stamp := self._stamp_now()) and self._catch_up(connection, stamp):
                    self._is_final = True  # The job is alone, and between two commits.
                    if stamp != before:
                        self._save()
            self._vouched, self._stamp, self._known = None, None, {}

    def returned(self, connection: DuckDBPyConnection) -> None:
        """And this once it has the file again. Others may have changed the rows meanwhile, or hashed them."""
        with self._lock, suppress(Changed):
            self._vouched = self._stamp_on_disk()
            if self._vouched and self._saved.exists:
                self._catch_up(connection, self._vouched)

    def version(self) -> Version:
        with self._counting:
            return Version(self._ended if self._begun == self._ended else None, self._stamp_now())

    def _stamp_now(self) -> Stamp | None:
        """None if the file at the path is not the one that is open."""
        if self._is_read_only or not self._vouched:
            return self._vouched
        stamp = self._stamp_on_disk()
        return stamp if stamp and stamp.file.inode == self._vouched.file.inode else None

    def _stamp_on_disk(self) -> Stamp | None:
        if not (file := self._file and file_state(self._file)):
            return None
        # Most often there is no log, and that is far faster to ask.
        logs = [file_state(log) for log in self._logs if os.access(log, os.F_OK)]
        return Stamp(file, logs[0] if logs else None)

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Around anything but a plain read, on any of our cursors."""
        with self._counting:
            self._begun += 1
        try:
            yield
        finally:
            with self._counting:
                self._ended += 1

    def digests(self, connection: DuckDBPyConnection, reading: Reading, stamp: Stamp | None) -> Digests:
        """The same object for as long as they hold. Give no stamp where the files do not decide what the connection sees."""
        with self._lock:
            if not (stamp and self._catch_up(connection, stamp)):
                return reading.digests(connection)
            known = self._known.get(reading)
            if known and not known.doubted:
                return known.digests
            if known:
                found = {chunk: each for chunk, each in known.digests.items() if chunk not in known.doubted}
                found |= reading.digests(connection, known.doubted)
            else:
                scan = partial(reading.digests, connection)
                found = in_little_memory(connection, scan) if stamp.file.size > _LARGE_BYTES else scan()
            self._confirm(stamp)
            self._known[reading] = _Known(known.digests if known and found == known.digests else found)
            if is_worth_saving(found):
                self._save()
            return self._known[reading].digests

    def forget(self, reading: Reading) -> None:
        """For digests that turn out not to be those of the rows."""
        with self._lock:
            self._known.pop(reading, None)

    @property
    def has_much_to_lose(self) -> bool:
        return bool(self._worth_saving())

    @contextmanager
    def checkpointing(self, connection: DuckDBPyConnection, writers: int = 0) -> Iterator[None]:
        """Around a checkpoint, to carry what is known across it.

        `writers` is 1 for a caller that is inside `changing`, on a cursor of its own.
        """

        def is_undisturbed() -> bool:
            is_idle = self._begun == begun and self._begun - self._ended == writers
            return is_idle and connection_count(connection) <= len(self.cursors) + writers

        with self._lock:
            begun, before, is_known = self._begun, self._stamp_now(), False
            with suppress(Changed):
                if before and self.has_much_to_lose and is_undisturbed():
                    is_known = self._catch_up(connection, before)
            yield
            if before and (after := self._stamp_now()) and after.file != before.file:
                self._vouched = after
                if is_known and is_undisturbed() and has_settled(after.file):
                    self._stamp, self._is_final = after, True
                    self._save()

    def _catch_up(self, connection: DuckDBPyConnection, stamp: Stamp) -> bool:
        """Make what is known hold at this stamp. False if the stamp could yet hide a change."""
        if stamp == self._stamp and self._is_final:
            return True
        if not has_settled(stamp.file):
            return False
        is_final = not stamp.log or stamp.log.age > _COMMIT_SECONDS or connection_count(connection) <= len(self.cursors)
        definitions = _definitions(connection)
        if definitions and self._stamp and (stamp.file, definitions) == (self._stamp.file, self._definitions):
            known = self._since_the_checkpoint(connection) if stamp.log else self._known
        else:
            records = [file.value for file in self._saved.read("digests")] if self._is_vouched(stamp) else []
            known = dict(ChainMap(*(record.known for record in records if record.stamp == stamp)))
        self._confirm(stamp)
        self._known, self._stamp, self._is_final, self._definitions = known, stamp, is_final, definitions
        return True

    def _since_the_checkpoint(self, connection: DuckDBPyConnection) -> dict[Reading, _Known]:
        known = {}
        for table in {reading.table for reading in self._known}:
            own = {reading: each for reading, each in self._known.items() if reading.table == table}
            updated, counts, written = _changes(connection, table, {name for each in own for name in each.columns})
            for reading, (digests, doubted) in own.items():
                if not reading.columns & updated:
                    thinned = {chunk for chunk, digest in digests.items() if digest.rows != counts.get(chunk)}
                    known[reading] = _Known(digests, doubted | written | thinned | (counts.keys() - digests.keys()))
        return known

    def _confirm(self, stamp: Stamp) -> None:
        if self._stamp_now() != stamp:
            raise Changed

    def _is_vouched(self, stamp: Stamp) -> bool:
        return bool(self._vouched and stamp.file == self._vouched.file)

    def _worth_saving(self) -> dict[Reading, _Known]:
        return {reading: each for reading, each in self._known.items() if is_worth_saving(each.digests)}

    def _save(self) -> None:
        if not (self._stamp and self._is_final and self._is_vouched(self._stamp) and self._is_first_to_open):
            return
        if known := self._worth_saving():
            older = self._saved.read("digests")
            self._saved.write("digests", _Record(self._stamp, known))
            for file in older:
                file.remove()


def _is_open_here(file: FileState) -> bool:
    """DuckDB hands out a database that is still open, though another file may have taken its path. Windows forbids that."""
    try:
        handles = os.listdir("/dev/fd")  # noqa: PTH208
    except OSError:
        return True
    for handle in handles:
        with suppress(OSError):  # That of the listing is closed by now.
            if os.fstat(int(handle)).st_ino == file.inode:
                return True
    return False


def has_settled(file: FileState) -> bool:
    """Whether any later write will get another time. A short tick is waited out."""
    if file.modified % 10**7 == 0:
        return file.age > _SLOW_TICK
    time.sleep(min(max(_TICK - file.age, 0), _TICK))
    return True


def _definitions(connection: DuckDBPyConnection) -> object:
    """These change when a table or column takes another's name. None if one is a view, or the library is read-only."""
    found = f"""SELECT list((table_oid, sql) ORDER BY table_name) FROM duckdb_tables() JOIN duckdb_databases() USING (database_name)
        WHERE {IN_MAIN} AND table_name IN ? AND NOT readonly"""
    names = list(map(Layout.of(connection).name, TABLES))
    tables = scalar(connection, found, [names]) or []
    return tables if len(tables) == len(names) else None


def _changes(
    connection: DuckDBPyConnection, table: Table, columns: set[str]
) -> tuple[set[str], dict[int, int], set[int]]:
    """Since the last checkpoint: the columns with updates in place, each chunk's count, and the chunks with new values.

    New values lie in a column's last rows, or in all of them after an ALTER. Its validity mask counts them.
    """
    rows = connection.execute(
        f"""SELECT column_name, bool_or(has_updates),
            sum(if(NOT persistent AND column_path = '[' || column_id || ', 0]', count, 0))
        FROM pragma_storage_info({literal(table.rows)}, loaded_segments_only := true) WHERE lower(column_name) IN ? GROUP BY 1""",
        [sorted(columns)],
    ).fetchall()
    last_rows = f"SELECT {table.key} >> {CHUNK_BITS}, count(*), max(rowid) FROM {table.rows} GROUP BY 1"
    chunks = connection.execute(last_rows).fetchall()
    new_values = max((new for _, _, new in rows), default=0)
    is_all_new = new_values >= sum(count for _, count, _ in chunks)  # Row ids may have gaps.
    last_old = -1 if is_all_new else max(last for _, _, last in chunks) - new_values
    return (
        {name.lower() for name, has_updates, _ in rows if has_updates},
        {chunk: count for chunk, count, _ in chunks},
        {chunk for chunk, _, last in chunks if last > last_old},
    )
