"""What a library's cursors keep in memory, and how they know that it is still true."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from duckdb import DuckDBPyConnection

from ..storage.statements import scalar
from .query import Unsuited

Kept = TypeVar("Kept")

# Loading a larger table is worth it only from the second search on.
LOAD_AT_ONCE = 20_000


class Memory:
    """Everything is dropped when one of our cursors may have written, or when the files change.

    The files give away a commit by any other connection of this process. Another process cannot
    write while we hold the lock. A library with no file has no such witness, so it keeps nothing.
    """

    def __init__(self, path: Path | None) -> None:
        self._files = [path.resolve(), Path(f"{path.resolve()}.wal"), Path(f"{path}.wal")] if path else []
        self._lock = threading.RLock()
        self._stamp: object = None
        self._kept: dict[type, Any] = {}
        self._searches: Counter[str] = Counter()
        self._changes_begun = self._changes_ended = 0

    def stamp(self) -> object:
        stats = [file.stat() if file.exists() else None for file in self._files]
        return [status and (status.st_size, status.st_mtime_ns) for status in stats]

    def forget(self) -> None:
        with self._lock:
            self._kept.clear()
            self._searches.clear()

    @contextmanager
    def changing(self, writes: bool) -> Iterator[None]:
        """Around anything but a plain read, on any of our cursors."""
        with self._lock:
            self._changes_begun += 1
        try:
            yield
        finally:
            with self._lock:
                self._changes_ended += 1
                if writes:
                    self.forget()

    def refresh(self) -> object:
        """Drop what is stale. Gives a version, which stays equal only while nothing changes."""
        with self._lock:
            if (stamp := self.stamp()) != self._stamp:
                self._stamp = stamp
                self.forget()
            if self._changes_begun != self._changes_ended:
                raise Unsuited("another thread is changing the library")
            return self._changes_ended, stamp

    def is_warm(self, table: str) -> bool:
        """Whether the table has been searched since it last changed."""
        return bool(self._files and self._searches[table])

    def worth_loading(self, connection: DuckDBPyConnection, table: str) -> bool:
        """Call this once a search, after `refresh`."""
        with self._lock:
            warm = self.is_warm(table)
            self._searches[table] += 1
            return warm or (bool(self._files) and scalar(connection, f"SELECT count(*) FROM {table}") <= LOAD_AT_ONCE)

    def get(self, kind: type[Kept], connection: DuckDBPyConnection) -> Kept:
        """The one `kind(connection)`, loaded if need be."""
        with self._lock:
            if kind not in self._kept:
                try:
                    loaded: Any = kind(connection)  # type: ignore[call-arg]
                except Unsuited as reason:
                    loaded = reason
                if not self._files and not isinstance(loaded, Unsuited):
                    return loaded
                self._kept[kind] = loaded
            if isinstance(kept := self._kept[kind], Unsuited):
                raise Unsuited(*kept.args)
            return kept
