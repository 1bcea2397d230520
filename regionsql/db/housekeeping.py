"""Keeping the file small in a long ingest, and DuckDB's cache from holding what is not needed again."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from typing import TypeVar

import duckdb
from duckdb import DuckDBPyConnection

from .interrupts import interruptible
from .statements import connection_count, file_of, in_transaction, scalar, setting

Found = TypeVar("Found")

_MEMORY_LIMIT = "SELECT current_setting('memory_limit')"
# What a row takes in the index of its key, which cannot be set aside on disk.
_KEY_BYTES = 16
_changing_limit = threading.Lock()
# By file: a limit that is lowered now, as it reads back, or None until that is known.
_lowered: dict[str, str | None] = {}


@contextmanager
def appending(connection: DuckDBPyConnection, around_checkpoint: AbstractContextManager[None]) -> Iterator[None]:
    """Checkpoints leave old rows where they are. Merging them would leave half of the file empty.

    One ends the block, also after Ctrl-C, so that none is left to merge them later.
    """

    def checkpoint() -> None:
        # A transaction or an unfinished result of the user's may hold it off.
        with suppress(duckdb.TransactionException), around_checkpoint, interruptible(connection):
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


def _home_file(connection: DuckDBPyConnection) -> str:
    """Whatever USE has chosen, a new cursor is in the database that was opened."""
    with connection.cursor() as cursor:
        return file_of(cursor)


@contextmanager
def _low_memory_limit(connection: DuckDBPyConnection, own_connections: int, limit: str) -> Iterator[bool]:
    """False if it must stay. So it does where the settings are locked, or more is in use than would fit."""
    is_tried = is_lowered = False
    try:
        with _changing_limit, suppress(duckdb.InvalidInputException, duckdb.OutOfMemoryException):
            if is_tried := bool(file := _home_file(connection)) and _is_limit_ours(connection, own_connections):
                _lowered[file] = None
                connection.execute(f"SET memory_limit = '{limit}'")
                _lowered[file], is_lowered = scalar(connection, _MEMORY_LIMIT), True
        yield is_lowered
    finally:
        if is_tried:
            restore_memory_limit(connection)


def restore_memory_limit(connection: DuckDBPyConnection) -> None:
    """Call this for each new connection too, which would otherwise share a limit that another thread has lowered."""
    if not _lowered:
        return
    # After Ctrl-C the connection may take no statement, and after a fatal error none does.
    with _changing_limit, suppress(duckdb.Error), connection.cursor() as cursor:
        if (file := file_of(cursor)) in _lowered:
            now = scalar(cursor, _MEMORY_LIMIT)
            if _lowered[file] in (None, now) and now != _default_memory_limit():
                cursor.execute("RESET memory_limit")
            del _lowered[file]


def drop_cached_blocks(connection: DuckDBPyConnection, own_connections: int) -> None:
    """DuckDB keeps every block that it has read or written, and lets go only when its limit falls."""
    with _low_memory_limit(connection, own_connections, "32MB"):
        pass


def in_little_memory(
    connection: DuckDBPyConnection,
    scan: Callable[[], Found],
    own_connections: int = 1,
    mb: int = 0,
    mb_a_thread: int = 64,
) -> Found:
    """Run a scan of a whole file without keeping its blocks. If its rows are too large for that, it is run again."""
    limit = scalar(connection, f"SELECT {mb} + {mb_a_thread} * current_setting('threads') || 'MB'")
    with _low_memory_limit(connection, own_connections, limit) as is_lowered:
        if is_lowered:
            # DuckDB may also have no disk to set rows aside on.
            # A commit that runs out says only that it has failed.
            with suppress(duckdb.OutOfMemoryException, duckdb.IOException, duckdb.TransactionException):
                return scan()
    return scan()


def in_bulk(connection: DuckDBPyConnection, write: Callable[[], None], rows: int, own_connections: int) -> None:
    """Run a transaction that adds about so many rows, each row group going to the file as soon as it is full.

    Its rows must be NULL in the same structs, for the reason that `unstored_until_commit` gives.
    """
    with (
        setting(connection, "enable_optimistic_write", True),
        setting(connection, "write_buffer_row_group_count", 1),
        # To look for repeats in outlines takes a third of the time, and saves an eighth of the room.
        setting(connection, "disabled_compression_methods", "dictionary,dict_fsst,fsst"),
        # A checkpoint that ran out of memory would end the connection, so none starts under the low limit.
        setting(connection, "checkpoint_threshold", "1TB"),
    ):
        in_little_memory(connection, write, own_connections, mb=96 + rows * _KEY_BYTES // 10**6, mb_a_thread=16)
