"""Our own transactions."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

import duckdb
from duckdb import DuckDBPyConnection

from .first_values import committing
from .turns import turns_at


@contextmanager
def transaction(connection: DuckDBPyConnection, moves_rows: bool = False) -> Iterator[None]:
    """It `moves_rows` if it deletes any, or updates a list or a key. Then it waits for its turn, or raises Locked."""
    turns = turns_at(connection)
    with turns.moving() if moves_rows else nullcontext():
        since = turns.count
        connection.begin()
        try:
            yield
            with committing(connection, turns.moving(since)):
                connection.commit()
        except BaseException:
            with suppress(duckdb.Error):  # A failed commit has already rolled back.
                connection.rollback()
            raise
