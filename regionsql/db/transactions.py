"""Our own transactions, and whether the user has one."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import duckdb
from duckdb import DuckDBPyConnection

from .first_values import committing
from .statements import scalar


@contextmanager
def transaction(connection: DuckDBPyConnection) -> Iterator[None]:
    connection.begin()
    try:
        yield
        with committing(connection):
            connection.commit()
    except BaseException:
        with suppress(duckdb.Error):  # A failed commit has already rolled back.
            connection.rollback()
        raise


def in_transaction(connection: DuckDBPyConnection) -> bool:
    # Outside a transaction, each statement has one of its own, with a new id.
    return scalar(connection, "SELECT txid_current()") == scalar(connection, "SELECT txid_current()")
