"""Small tools for running and writing SQL."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Protocol

import duckdb
import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

_LARGE_BYTES = 100_000
# A condition on the rows of DuckDB's catalog functions.
IN_MAIN = "database_name = current_database() AND schema_name = 'main'"


class Executes(Protocol):
    """A DuckDB connection, or a library."""

    def execute(self, query: str, parameters: object = None, /) -> Any: ...


@contextmanager
def setting(connection: DuckDBPyConnection, name: str, value: object) -> Iterator[None]:
    """For a block, unless the user has locked the settings."""
    before, is_locked = scalar(connection, f"SELECT (current_setting('{name}'), current_setting('lock_configuration'))")
    if is_locked:
        yield
        return
    try:
        connection.execute(f"SET {name} = {literal(value)}")
        yield
    finally:
        with suppress(duckdb.Error):  # After a fatal error, such as a full disk, nothing can be set.
            connection.execute(f"RESET {name}")
            if scalar(connection, f"SELECT current_setting('{name}')") != before:
                connection.execute(f"SET {name} = {literal(before)}")


class _Lent:
    """A table that can be taken back. DuckDB holds on to what was registered until the transaction ends."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.table.__arrow_c_stream__(requested_schema)


@contextmanager
def registered(connection: DuckDBPyConnection, name: str, table: pa.Table) -> Iterator[None]:
    lent = _Lent(table) if table.nbytes > _LARGE_BYTES else None
    connection.register(name, lent or table)
    try:
        yield
    finally:
        if lent:
            lent.table = table.schema.empty_table()
        with suppress(duckdb.Error):  # An aborted transaction takes the view with it.
            connection.unregister(name)


def upsert(connection: DuckDBPyConnection, table: str, rows: pa.Table, *keys: str) -> None:
    """A row that is there already is changed in place, so the columns that a user added keep their values."""
    same = " AND ".join(f"_rq_old.{key} = _rq_new.{key}" for key in keys)
    changes = ", ".join(f"{name} = _rq_new.{name}" for name in map(identifier, rows.column_names))
    with registered(connection, "_rq_new", rows):
        connection.execute(
            f"""MERGE INTO {table} _rq_old USING _rq_new ON {same}
            WHEN MATCHED THEN UPDATE SET {changes} WHEN NOT MATCHED THEN INSERT BY NAME"""
        )


def scalar(connection: Executes, sql: str, parameters: object = None) -> Any:
    return connection.execute(sql, parameters).fetchall()[0][0]


def end_result(connection: Executes) -> None:
    """One that is unfinished, as after `fetchone`, holds a transaction open, and DuckDB makes no relation beside it."""
    connection.execute("SELECT NULL").fetchall()


def connection_count(connection: Executes) -> int:
    """To its database, in this process, cursors included."""
    return scalar(connection, "FROM duckdb_connection_count()")


def in_transaction(connection: Executes) -> bool:
    # Outside a transaction, each statement has one of its own, with a new id.
    return scalar(connection, "SELECT txid_current()") == scalar(connection, "SELECT txid_current()")


def file_of(connection: Executes) -> str:
    """Empty for a database in memory."""
    return scalar(connection, "SELECT path FROM duckdb_databases() WHERE database_name = current_database()") or ""


def literal(value: object) -> str:
    """A value as SQL text, for queries that users print and paste. Text stays text."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    match value:
        case None:
            return "NULL"
        case str():
            return " || chr(0) || ".join("'" + part.replace("'", "''") + "'" for part in value.split("\0"))
        case bool() | int():
            return str(value).lower()
        case float() if not math.isfinite(value):
            return f"'{value}'::DOUBLE"
        case float():
            # A long decimal does not always cast to the nearest double. An exponent makes it one.
            text = repr(value)
            return text if len(text) < 12 or "e" in text else f"{text}e0"
        case list() | tuple():
            return f"[{', '.join(map(literal, value))}]"
        case dict():
            return "{" + ", ".join(f"{literal(key)}: {literal(item)}" for key, item in value.items()) + "}"
    raise TypeError(f"no SQL form for {value!r}")


def sequence_definition(name: str, printed: str) -> str:
    """DuckDB prints a sequence's name with no schema and no quotes, so its own SQL may not even parse."""
    return f"CREATE SEQUENCE {name} {printed[printed.rindex('INCREMENT BY') :]}"


def among(column: str, ids: Sequence[int] | np.ndarray) -> str:
    """An SQL condition. One string binds far faster than a list of numbers."""
    return f"{column} IN (SELECT unnest('{np.asarray(ids, np.int64).tolist()}'::BIGINT[]))"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
