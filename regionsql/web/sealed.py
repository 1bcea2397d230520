"""A server's way into a library: read-only but for tags, sealed off from files, and held only while in use."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..db.errors import Locked
from ..db.locks import Locks
from ..index.members import JoinedMemory
from ..index.memory import Memory
from ..library import Library
from ..many.opening import open_joined
from ..opening.files import open_library
from ..opening.patterns import files_named, is_pattern

# A reader's lock keeps an ingest out, so the file is closed this soon after the last request.
LINGER_SECONDS = 0.3
TAG_WAIT_SECONDS = 5.0
# For another process that waits, new requests stand back this long at most, and no more often than this.
_GIVE_WAY_SECONDS = 1.0


def open_sealed(path: Path | list[Path], memory: Memory | None = None, memory_limit: str | None = None) -> Library:
    """A library on which SQL reaches no other file, no extension, no network and no Python variable."""
    if isinstance(path, list):
        memory = memory if isinstance(memory, JoinedMemory) else JoinedMemory()
        connection = open_joined(path, memory, wait=1.0, with_files=False)
    else:
        connection = open_library(path, read_only=True, wait=1.0, with_files=False)
    settings = {
        **({"memory_limit": f"'{memory_limit}'"} if memory_limit else {}),
        "temp_directory": "''",
        "allow_persistent_secrets": "false",
        "autoinstall_known_extensions": "false",
        "autoload_known_extensions": "false",
        "python_enable_replacements": "false",
        "enable_external_access": "false",
    }
    connection.execute("; ".join(f"SET GLOBAL {name} = {value}" for name, value in settings.items()))
    return Library(connection, None if isinstance(path, list) else path, True, memory)


class Access:
    def __init__(self, path: Path) -> None:
        self.path = path
        # A pattern is matched once, since another match could give the ids on the page to other pictures.
        self.files = files_named([path]) if is_pattern(path) else path
        # This outlives each connection, and notices by itself when the file has changed.
        self._memory = Memory(path) if self.files == path else JoinedMemory()
        self._lock = threading.Condition()
        self._library: Library | None = None
        self._idle: list[Library] = []
        self._users = 0
        self._locks = list(map(Locks, self.files if isinstance(self.files, list) else [path]))
        self._opened = 0.0
        self._timer: threading.Timer | None = None

    @contextmanager
    def library(self) -> Iterator[Library]:
        with self._lock:
            self._give_way()
            if not self._library:
                self._library, self._opened = open_sealed(self.files, self._memory), time.monotonic()
            cursor = self._idle.pop() if self._idle else self._library.cursor()
            self._users += 1
        try:
            yield cursor
        finally:
            with self._lock:
                self._idle.append(cursor)
                self._users -= 1
                self._lock.notify_all()
                if self._timer:
                    self._timer.cancel()
                self._timer = threading.Timer(LINGER_SECONDS, self._close_if_idle)
                self._timer.daemon = True
                self._timer.start()

    @contextmanager
    def tagging(self) -> Iterator[Library]:
        """Open for writing, once the readers have finished. New ones wait meanwhile."""
        with self._lock:
            if not self._lock.wait_for(lambda: not self._users, TAG_WAIT_SECONDS):
                raise Locked("the library is locked by a search that is still running")
            self._close_if_idle()
            connection = open_library(self.path, read_only=False, create=False, wait=1.0, with_files=False)
            with Library(connection, self.path, False) as library:
                yield library

    def _give_way(self) -> None:
        """Requests that overlap would otherwise keep a job out for good."""
        opened = self._opened
        is_due = self._library and time.monotonic() > opened + _GIVE_WAY_SECONDS
        if is_due and any(each.is_wanted for each in self._locks):
            self._lock.wait_for(lambda: not self._users or self._opened != opened, _GIVE_WAY_SECONDS)
            if self._opened == opened:
                self._close_if_idle()

    def _close_if_idle(self) -> None:
        with self._lock:
            if self._library and not self._users:
                for each in (*self._idle, self._library):
                    each.close()
                self._library, self._idle = None, []
