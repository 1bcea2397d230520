"""What a library's cursors keep in memory, and how they know that it is still true."""

import os
import threading
import weakref
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..udfs.tables import Table


@dataclass
class Kept:
    """What was loaded from some columns, for the rows with these ids."""

    value: Any
    ids: np.ndarray
    # A hash of those columns. While the files are at `stamp`, it need not be checked.
    fingerprint: int | None
    stamp: object


def _state(file: str) -> tuple[int, int] | None:
    try:
        status = os.stat(file)  # noqa: PTH116
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


class Memory:
    """The files give away a commit by any connection of this process. Another process cannot write while we hold the lock.

    After a commit, each kept thing is held against its fingerprint, which costs far less than loading it.
    """

    def __init__(self, path: Path | None) -> None:
        self._files = sorted({str(path.resolve()), f"{path.resolve()}.wal", f"{path}.wal"}) if path else []
        self.lock = threading.RLock()
        self.kept: dict[tuple[Table, str], Kept] = {}
        # What is made from kept things: by name, those things and the result.
        self.derived: dict[object, tuple[list[Any], Any]] = {}
        # The version at which the catalog was last asked, and the functions that the file redefines.
        self.redefined: tuple[object, frozenset[str]] = None, frozenset()
        self.uses: Counter[object] = Counter()
        self.sessions: weakref.WeakSet[Any] = weakref.WeakSet()
        self._counting = threading.Lock()
        self._changes_begun = self._changes_ended = 0

    def stamp(self) -> object:
        """None for a library with no file, which has no such witness."""
        return [_state(file) for file in self._files] or None

    @contextmanager
    def changing(self, spares_index: bool = False) -> Iterator[None]:
        """Around anything but a plain read, on any of our cursors."""
        with self._counting:
            self._changes_begun += 1
            alone, before = self._changes_begun == self._changes_ended + 1, self.stamp()
            begun = self._changes_begun
        try:
            yield
        finally:
            with self._counting:
                self._changes_ended += 1
                if spares_index and alone and begun == self._changes_begun and before is not None:
                    after = self.stamp()
                    for kept in list(self.kept.values()):
                        kept.stamp = after if kept.stamp == before else kept.stamp

    def version(self) -> tuple[int | None, object]:
        """Stays equal only while nothing changes. The count is None while another thread is changing something."""
        with self._counting:
            return self._changes_ended if self._changes_begun == self._changes_ended else None, self.stamp()
