"""Keeping the file small in a long ingest, and DuckDB's cache from holding what is not needed again."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from typing import TypeVar

import duckdb
from duckdb import DuckDBPyConnection

from .statements import connection_count, scalar, setting
from .transactions import in_transaction

Found = TypeVar("Found")

_MEMORY_LIMIT = "SELECT current_setting('memory_limit')"
_FILE = "SELECT path FROM duckdb_databases() WHERE database_name = current_database()"
_changing_limit = threading.Lock()
# By file: a limit that is lowered now, as it reads back.
_lowered: dict[str, str] = {}


@contextmanager
def appending(connection: DuckDBPyConnection, around_checkpoint: AbstractContextManager[None]) -> Iterator[None]:
    """Checkpoints leave old rows where they are. Merging them would leave half of the file empty.

    One ends the block, also after Ctrl-C, so that none is left to merge them later.
    """

    def checkpoint() -> None:
        with suppress(duckdb.TransactionException), around_checkpoint:  # The user has a transaction open.
            connection.execute("CHECKPOINT")

    with setting(connection, "max_vacuum_tasks", 0):
        try:
            yield
        except BaseException:
            with suppress(duckdb.Error):
                checkpoint()
            raise
        checkpoint()


@cache
def _default_memory_limit() -> str:
    with duckdb.connect() as connection:
        return scalar(connection, _MEMORY_LIMIT)


def _is_limit_ours(connection: DuckDBPyConnection, own_connections: int) -> bool:
    """The memory limit is the whole database's, so it may be lowered only when the caller has that to itself.

    A limit that the user has set stays: it reads back rounded, so it could not be restored. In a transaction it stays too,
    since a failure under the lower one would end that.
    """
    alone = connection_count(connection) <= own_connections and not in_transaction(connection)
    return alone and scalar(connection, _MEMORY_LIMIT) == _default_memory_limit()


def _lower_memory_limit(connection: DuckDBPyConnection, own_connections: int, limit: str) -> bool:
    """False if it must stay. So it does where the settings are locked, or more is in use than would fit."""
    with _changing_limit, suppress(duckdb.Error):
        if (file := scalar(connection, _FILE)) and _is_limit_ours(connection, own_connections):
            connection.execute(f"SET memory_limit = '{limit}'")
            _lowered[file] = scalar(connection, _MEMORY_LIMIT)
            return True
    return False


def restore_memory_limit(connection: DuckDBPyConnection) -> None:
    """Call this for each new connection too, which would otherwise share a limit that another thread has lowered."""
    with _changing_limit, suppress(duckdb.Error):  # After a fatal error, nothing can be set.
        if _lowered and _lowered.pop(scalar(connection, _FILE), None) == scalar(connection, _MEMORY_LIMIT):
            connection.execute("RESET memory_limit")


def drop_cached_blocks(connection: DuckDBPyConnection, own_connections: int) -> None:
    """DuckDB keeps every block that it has read or written, and lets go only when its limit falls."""
    if _lower_memory_limit(connection, own_connections, "32MB"):
        restore_memory_limit(connection)


def in_little_memory(connection: DuckDBPyConnection, scan: Callable[[], Found], own_connections: int = 1) -> Found:
    """Run a scan of a whole file without keeping its blocks. If its rows are too large for that, it is run again."""
    limit = scalar(connection, "SELECT 64 * current_setting('threads') || 'MB'")
    if _lower_memory_limit(connection, own_connections, limit):
        try:
            # DuckDB may also have no disk to set rows aside on.
            with suppress(duckdb.OutOfMemoryException, duckdb.IOException):
                return scan()
        finally:
            restore_memory_limit(connection)
    return scan()
