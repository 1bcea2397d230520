"""Our own transactions."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import duckdb
from duckdb import DuckDBPyConnection

from .first_values import clear_the_way, settle
from .interrupts import interruptible
from .turns import take_news, turn


@contextmanager
def transaction(connection: DuckDBPyConnection) -> Iterator[None]:
    with turn(connection):
        if take_news(connection):
            settle(connection)
        connection.begin()
        try:
            with interruptible(connection):
                yield
                clear_the_way(connection)
                connection.commit()
        except BaseException:
            with suppress(duckdb.Error):  # A failed commit has already rolled back.
                connection.rollback()
            raise
