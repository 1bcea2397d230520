"""How processes get a library from one another. DuckDB's lock admits one writer or any readers, and has no queue.

So two hidden files stand beside the library while they are needed. Whoever waits keeps touching the first, which asks a job or
the page to let go. A job that shares the library holds a lock on the second, and touches it to say that it has heard.
"""

import logging
import math
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import duckdb

from .errors import Locked

Opened = TypeVar("Opened")

_RETRY_SECONDS = 0.02
# A touch counts for so long. One who comes later stands back for as long, at most.
_FRESH_SECONDS = 0.25
# A shorter wait is not worth a message.
_SILENT_SECONDS = 1.0


class Locks:
    def __init__(self, library: Path) -> None:
        self.library, real = library, library.resolve()
        self._wanted, self._job = (real.with_name(f".{real.name}.{kind}") for kind in ("wanted", "job"))

    @property
    def is_wanted(self) -> bool:
        return _is_fresh(self._wanted)

    @property
    def may_have_job(self) -> bool:
        """A job that was killed leaves its file, until the next one."""
        return self._job.exists()

    def promise(self) -> None:
        """Tell those who wait that their turn will come."""
        with suppress(OSError):
            os.utime(self._job)

    def wait_for(self, opening: Callable[[], Opened], seconds: float) -> Opened:
        """Try until the library is free, or raise Locked. Time does not count while a job promises to let go."""
        started, has_asked, has_told = time.monotonic(), False, False
        while self.is_wanted and time.monotonic() < started + _FRESH_SECONDS:
            time.sleep(_RETRY_SECONDS)
        deadline = time.monotonic() + seconds
        try:
            while True:
                try:
                    return opening()
                except duckdb.Error as error:
                    if not (holder := lock_holder(error)):
                        raise
                    if _is_fresh(self._job):
                        deadline = time.monotonic() + seconds
                    if time.monotonic() > deadline:
                        raise Locked(
                            f"{self.library} is locked by {holder}: close it there, or wait for it to end"
                        ) from error
                if seconds == math.inf and not has_told and time.monotonic() > started + _SILENT_SECONDS:
                    has_told = True
                    logging.getLogger("regionsql").warning(
                        f"Waiting for {self.library}, which is open in {holder}. Close it there to go on; Ctrl-C stops."
                    )
                has_asked = True
                with suppress(OSError):  # One who may only read cannot ask, and gets in between two commits.
                    self._wanted.touch()
                time.sleep(_RETRY_SECONDS)
        finally:
            if has_asked:
                with suppress(OSError):
                    self._wanted.unlink()

    @contextmanager
    def only_job(self) -> Iterator[None]:
        """Enter this while the library is open for writing, so that no two processes do so at once."""
        import locket

        lock = locket.lock_file(self._job, timeout=0)
        try:
            lock.acquire()
        except locket.LockError:
            raise Locked(
                f"{self.library} is locked by an ingest, embed or detect that is still running: "
                "wait for it to end. Searches and tags work meanwhile"
            ) from None
        try:
            yield
        finally:
            lock.release()
            with suppress(OSError):
                self._job.unlink()

    def check_no_job(self) -> None:
        """A job that holds the library throughout needs no lock of its own."""
        if self.may_have_job:
            with self.only_job():
                pass


def _is_fresh(file: Path) -> bool:
    try:
        return abs(time.time() - file.stat().st_mtime) < _FRESH_SECONDS
    except OSError:
        return False


def lock_holder(error: duckdb.Error) -> str | None:
    """None if the error is not about a lock. To DuckDB that is an IOException like any other, so only its words tell."""
    if named := re.search(r"(?:lock is held|already open) in\s+(.*?\(PID \d+\))", str(error), re.DOTALL):
        return named[1]
    return "another program" if "Could not set lock" in str(error) else None
