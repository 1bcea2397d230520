"""Attaching a library's file, to be read beside others."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from ..db.errors import OpenInOtherMode
from ..db.locks import Locks
from ..db.statements import literal
from ..errors import LibraryError, one_line
from . import files


def attach(connection: DuckDBPyConnection, path: Path, name: str, wait: float | None = None) -> None:
    files.check_path(path)
    sql = f"ATTACH {literal(str(path))} AS {name} (TYPE duckdb, READ_ONLY)"
    try:
        Locks(path).wait_for(lambda: connection.execute(sql), files.LOCK_WAIT_SECONDS if wait is None else wait)
    except duckdb.ResourceInUseException as error:
        raise OpenInOtherMode(
            f"this program has {path} open for writing: close it, or open it read-only there"
        ) from error
    except duckdb.Error as error:
        raise LibraryError(f"cannot open {path}: {one_line(error)}") from error


class WriterGotIn(Exception):
    """A library was unlocked for a moment, and what has been read of it may be out of date."""


def detach(connection: DuckDBPyConnection, path: Path, name: str) -> None:
    """For a file that stays attached elsewhere. To close the whole database would leave it unlocked for much longer."""
    connection.execute(f"USE memory; DETACH {name}")
    if not lock_again([path]):
        raise WriterGotIn


def lock_again(paths: Iterable[Path]) -> bool:
    """Call this after closing files that another of this process's databases may be reading.

    To close one handle ends all of a process's locks on that file, so that a writer could get in under the other readers.
    False if one has.
    """
    if os.name != "posix":
        return True
    import fcntl

    closed, handles, is_locked = [], [], True
    for path in paths:
        with suppress(OSError):
            closed.append(path.stat())
    with suppress(OSError):
        handles = list(map(int, os.listdir("/dev/fd")))  # noqa: PTH208
    for handle in handles:
        with suppress(OSError):  # That of the listing is closed by now.
            status = os.fstat(handle)
            is_read = fcntl.fcntl(handle, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
            if is_read and any(os.path.samestat(status, each) for each in closed):
                try:
                    fcntl.lockf(handle, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except (BlockingIOError, PermissionError):
                    is_locked = False
    return is_locked
