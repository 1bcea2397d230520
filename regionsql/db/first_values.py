"""Staying clear of a fault in DuckDB 2.0, which misreads the first values in a struct column.

Where a row group is stored with nothing but NULL in such a column, a scan of those rows does not advance through its fields. So
the group's new rows get the values of other rows until the next checkpoint, also after a kill. No commit of ours leaves that:
it is itself a checkpoint. Or, where another transaction may hold that off, it moves the NULL rows, since deleted ones are skipped.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from ..udfs.tables import TABLES, Table
from .foreign_keys import foreign_keys_aside
from .statements import IN_MAIN, identifier, scalar, setting
from .turns import is_alone

# DuckDB numbers the rows that a transaction has added from here.
_FIRST_NEW_ROW = 36028797018960000
_GROUP_ROWS = 122_880
_VECTOR_ROWS = 2048


class _Column(NamedTuple):
    """`rows` has its `key`, `value` and `place`, which is the row id even where a user's column has that name."""

    table: Table
    name: str
    rows: str


class _Nulls(NamedTuple):
    """A row group's stored rows, as far as they fill whole vectors."""

    column: _Column
    places: str
    has_values_behind: bool
    is_filling: bool


@contextmanager
def committing(connection: DuckDBPyConnection, turn: AbstractContextManager[None]) -> Iterator[None]:
    """Around a commit. Rows are moved only within the `turn`."""
    # The storage takes long to list, so the rows are asked first.
    columns = [column for column in _struct_columns(connection) if _has_new_values_after_null(connection, column)]
    if not (found := [nulls for nulls in _stored_nulls(connection, columns) if nulls.is_filling]):
        yield
    elif is_alone(connection) and not scalar(connection, "SELECT current_setting('lock_configuration')"):
        with (
            setting(connection, "checkpoint_threshold", "0b"),
            setting(connection, "auto_checkpoint_skip_wal_threshold", 0),
        ):
            yield
    else:
        with turn:
            with foreign_keys_aside(connection):
                for nulls in found:
                    _move(connection, nulls)
            yield


def is_misread(connection: DuckDBPyConnection) -> bool:
    """So it can be by the log of another program that was killed."""
    return any(nulls.has_values_behind for nulls in _stored_nulls(connection, _struct_columns(connection)))


def _struct_columns(connection: DuckDBPyConnection) -> list[_Column]:
    """None in a file of DuckDB 2's own storage version, where new rows start a row group."""
    listed = f"""SELECT table_name, list(column_name ORDER BY column_index),
            list(column_name) FILTER (is_nullable AND data_type LIKE 'STRUCT%)' AND NOT is_generated)
        FROM duckdb_columns() SEMI JOIN duckdb_tables() USING (table_oid)
            SEMI JOIN (FROM duckdb_databases() WHERE tags['storage_version'] LIKE 'v1.%') USING (database_name)
        WHERE {IN_MAIN} AND table_name IN ? GROUP BY 1"""
    columns = []
    for table_name, names, structs in connection.execute(listed, [list(TABLES)]).fetchall():
        table, aliases = TABLES[table_name], {name: f"c{place}" for place, name in enumerate(names)}
        source = f"main.{table} _rq_row({', '.join(aliases.values())})"
        for name in structs or ():
            rows = f"(SELECT {aliases[table.key]} AS key, {aliases[name]} AS value, rowid AS place FROM {source})"
            columns.append(_Column(table, name, rows))
    return columns


def _has_new_values_after_null(connection: DuckDBPyConnection, column: _Column) -> bool:
    if not scalar(connection, f"SELECT count(value) FROM {column.rows} WHERE place >= {_FIRST_NEW_ROW}"):
        return False
    last_old = scalar(connection, f"SELECT max(place) FROM {column.rows} WHERE place < {_FIRST_NEW_ROW}")
    return last_old is not None and not scalar(
        connection, f"SELECT count(value) FROM {column.rows} WHERE place = {last_old}"
    )


def _stored_nulls(connection: DuckDBPyConnection, columns: list[_Column]) -> Iterator[_Nulls]:
    """But for those that are all deleted."""
    for table in {column.table for column in columns}:
        by_name = {column.name: column for column in columns if column.table == table}
        groups = f"""SELECT column_name, sum(sum(count)) OVER (PARTITION BY column_name ORDER BY row_group_id) - sum(count),
                sum(count) FILTER (persistent AND NOT stats.has_no_null::BOOLEAN) // {_VECTOR_ROWS} * {_VECTOR_ROWS} AS nulls,
                bool_or(stats.has_no_null::BOOLEAN), row_group_id = max(row_group_id) OVER () AND sum(count) < {_GROUP_ROWS}
            FROM pragma_storage_info('main.{table}') WHERE column_name IN ? AND column_path = '[' || column_id || ', 0]'
            GROUP BY column_name, row_group_id"""
        for name, first, count, has_values, is_filling in connection.execute(groups, [list(by_name)]).fetchall():
            if count and (has_values or is_filling):
                column, places = by_name[name], f"place BETWEEN {first} AND {first + count - 1}"
                if scalar(connection, f"SELECT count(*) FROM {column.rows} WHERE {places}"):
                    yield _Nulls(column, places, has_values, is_filling)


def _move(connection: DuckDBPyConnection, nulls: _Nulls) -> None:
    """A new value goes last. Else the next row group might hold nothing but these rows, and they would move again."""
    table, name, rows = nulls.column
    same = ", ".join(f"{each} = {each}" for each in (table.key, identifier(name)))
    for chosen in (nulls.places, f"place >= {_FIRST_NEW_ROW} AND value IS NOT NULL LIMIT 1"):
        connection.execute(
            f"UPDATE main.{table} SET {same} WHERE {table.key} IN (SELECT key FROM {rows} WHERE {chosen})"
        )
