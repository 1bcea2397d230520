"""Staying clear of a fault in DuckDB 2.0, which misreads the first values in a struct column.

Where a row group is stored with nothing but NULL in such a column, a scan of those rows does not advance through its fields. So
the group's new rows get the values of other rows until the next checkpoint, which any open transaction may hold off. But deleted
rows are skipped as they should be. So a transaction of ours that brings first values also moves the NULL rows. We have no hand in
the user's own commits, so a checkpoint follows those.
"""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
from duckdb import DuckDBPyConnection

from ..udfs.tables import OBJECTS, TABLES
from .errors import Locked
from .foreign_keys import foreign_keys_aside
from .statements import IN_MAIN, end_result, file_of, identifier, literal, scalar, setting

# DuckDB numbers the rows that a transaction has added from here.
_FIRST_NEW_ROW = 36028797018960000
_GROUP_ROWS = 122_880
_VECTOR_ROWS = 2048


class _Struct(NamedTuple):
    """A column, or a field of one."""

    table: str
    column: str
    # What follows the column's number, in the path of its validity mask.
    path: str
    # SQL for the table's `key`, this `value`, and the row id as `place`, even where a user's column has the name rowid.
    rows: str
    # The name of the key, in a searched table. Any other is made anew.
    key: str | None


class _Nulls(NamedTuple):
    """The stored rows of a row group, where those are all NULL and not all deleted."""

    struct: _Struct
    # A condition on the struct's `rows`, for as many as fill whole vectors.
    places: str
    has_values_behind: bool
    takes_new_rows: bool


def unstored_until_commit(connection: DuckDBPyConnection) -> AbstractContextManager[None]:
    """Around a job. DuckDB would store a large INSERT at once, and misread what the same transaction adds behind it."""
    return setting(connection, "enable_optimistic_write", False)


def clear_the_way(connection: DuckDBPyConnection) -> None:
    """Call this last before a commit."""
    structs = [each for each in _structs(connection) if _has_new_values_beside_null(connection, each, _FIRST_NEW_ROW)]
    found = [nulls for nulls in _stored_nulls(connection, structs) if nulls.takes_new_rows]
    if found:
        with foreign_keys_aside(connection, remade={nulls.struct.table for nulls in found if not nulls.struct.key}):
            for nulls in found:
                if nulls.struct.key:
                    _move(connection, nulls)


def settle(connection: DuckDBPyConnection) -> None:
    """Mend what the user's SQL or another program has left misread, before we copy it for good."""
    if _misread(connection):
        with suppress(duckdb.TransactionException):
            connection.execute("CHECKPOINT")
        if column := _misread(connection):
            raise Locked(
                f"DuckDB misreads the new values of {column} in {file_of(connection)} until it can make a checkpoint: "
                "end each transaction and unfinished result on that file, or run CHECKPOINT on it"
            )


class Watch:
    """Over the user's writes to one library."""

    def __init__(self) -> None:
        # As of the last time that all was read right: the tables' names, ids and SQL, with their numbers of stored rows.
        self._sizes: dict[tuple[str, int, str], int] = {}
        self._structs: list[_Struct] = []
        self._is_held_off, self._lock = False, threading.Lock()

    def before_statement(self, connection: DuckDBPyConnection) -> None:
        """It may raise Locked, since a SELECT would misread, and an UPDATE store what it misreads."""
        if self._is_held_off:
            with suppress(duckdb.Error):
                end_result(connection)  # As the statement would. That may be all that holds it off.
                self._settle(connection)

    def after_commit(self, connection: DuckDBPyConnection) -> None:
        with suppress(Locked, duckdb.Error):
            self._settle(connection)

    def _settle(self, connection: DuckDBPyConnection) -> None:
        listed = f"""SELECT (table_name, table_oid, sql), estimated_size FROM duckdb_tables()
            WHERE {IN_MAIN} AND index_count > 0 AND sql LIKE '%STRUCT(%'"""
        with self._lock, connection.cursor() as cursor:
            sizes = dict(cursor.execute(listed).fetchall())
            if self._is_held_off or sizes.keys() != self._sizes.keys() or self._may_have_first_values(cursor, sizes):
                self._is_held_off = True
                settle(cursor)
                self._structs = _structs(cursor)
            self._sizes, self._is_held_off = sizes, False

    def _may_have_first_values(self, connection: DuckDBPyConnection, sizes: dict[tuple[str, int, str], int]) -> bool:
        """Only added rows are misread. DuckDB updates a list by adding its row."""
        grown = {table[0]: size for table, size in self._sizes.items() if sizes[table] != size}
        structs = (struct for struct in self._structs if struct.table in grown)
        return any(_has_new_values_beside_null(connection, struct, grown[struct.table]) for struct in structs)


def _misread(connection: DuckDBPyConnection) -> str | None:
    has_log = Path(f"{file_of(connection)}.wal").exists()
    found = _stored_nulls(connection, _structs(connection) if has_log else [])
    return next((f"{each.struct.table}.{each.struct.column}" for each in found if each.has_values_behind), None)


def _structs(connection: DuckDBPyConnection) -> list[_Struct]:
    """In a table with no index, or a file of DuckDB 2's own storage version, new rows start a row group and are safe."""
    listed = f"""SELECT table_name, list(column_name ORDER BY column_index),
            list((column_name, is_nullable)) FILTER (data_type LIKE 'STRUCT%)' AND NOT is_generated) AS structs
        FROM duckdb_columns() SEMI JOIN (FROM duckdb_tables() WHERE index_count > 0) USING (table_oid)
            SEMI JOIN (FROM duckdb_databases() WHERE tags['storage_version'] LIKE 'v1.%') USING (database_name)
        WHERE {IN_MAIN} GROUP BY table_name HAVING structs IS NOT NULL"""
    found = []
    for table, names, columns in connection.execute(listed).fetchall():
        aliases = {name: f"c{place}" for place, name in enumerate(names)}
        source = f"main.{identifier(table)} _rq_row({', '.join(aliases.values())})"
        is_users = table == OBJECTS.name and "object_links" not in names
        key = TABLES[table].key if table in TABLES and not is_users else None
        types = {alias: kind for alias, kind, *_ in connection.execute(f"FROM {source} LIMIT 0").description}
        for name, is_nullable in columns:
            for path, value in _within(aliases[name], types[aliases[name]], "", is_nullable):
                rows = f"(SELECT {aliases.get(key, 'NULL')} AS key, {value} AS value, rowid AS place FROM {source})"
                found.append(_Struct(table, name, path, rows, key))
    return found


def _within(value: str, kind: Any, path: str, is_nullable: bool) -> Iterator[tuple[str, str]]:
    """The path and the SQL of a struct that may be NULL, and of the structs among its fields."""
    if kind.id == "struct":
        if is_nullable:
            yield f"{path}, 0]", value
        for number, (field, inner) in enumerate(kind.children, start=1):
            yield from _within(f"{value}[{literal(field)}]", inner, f"{path}, {number}", is_nullable=True)


def _has_new_values_beside_null(connection: DuckDBPyConnection, struct: _Struct, first_new: int) -> bool:
    """The storage takes long to list, so the rows are asked first."""
    if not scalar(connection, f"SELECT count(value) FROM {struct.rows} WHERE place >= {first_new}"):
        return False
    last_old = scalar(
        connection, f"SELECT coalesce(max(place), {first_new}) FROM {struct.rows} WHERE place < {first_new}"
    )
    return scalar(connection, f"SELECT count(value) < count(*) FROM {struct.rows} WHERE place >= {last_old}")


def _stored_nulls(connection: DuckDBPyConnection, structs: list[_Struct]) -> Iterator[_Nulls]:
    for table in sorted({struct.table for struct in structs}):
        masks = {f"{struct.column}{struct.path}": struct for struct in structs if struct.table == table}
        groups = f"""SELECT column_name || column_path[len(column_id::VARCHAR) + 2:] AS mask,
                sum(sum(count)) OVER (PARTITION BY mask ORDER BY row_group_id) - sum(count) AS first,
                sum(count) FILTER (persistent AND NOT stats.has_no_null::BOOLEAN) // {_VECTOR_ROWS} * {_VECTOR_ROWS} AS nulls,
                bool_or(stats.has_no_null::BOOLEAN) AS has_values,
                row_group_id = max(row_group_id) OVER () AND sum(count) < {_GROUP_ROWS} AS takes_new_rows
            FROM pragma_storage_info({literal(f"main.{identifier(table)}")}) WHERE mask IN ? GROUP BY mask, row_group_id"""
        for mask, first, nulls, has_values, takes_new_rows in connection.execute(groups, [list(masks)]).fetchall():
            if nulls and (has_values or takes_new_rows):
                places = f"place BETWEEN {first} AND {first + nulls - 1}"
                if scalar(connection, f"SELECT count(*) FROM {masks[mask].rows} WHERE {places}"):
                    yield _Nulls(masks[mask], places, has_values, takes_new_rows)


def _move(connection: DuckDBPyConnection, nulls: _Nulls) -> None:
    """A new value goes last. Else the next row group might hold nothing but these rows, and they would move again.

    Other processes wait for this, and an UPDATE would take five times as long. Files of this version can have no trigger.
    """
    table, key = nulls.struct.table, nulls.struct.key
    listed = f"SELECT list(column_name) FROM duckdb_columns() WHERE {IN_MAIN} AND table_name = ? AND NOT is_generated"
    stored = ", ".join(map(identifier, scalar(connection, listed, [table])))
    old, new = (
        f"{key} IN (SELECT key FROM {nulls.struct.rows} WHERE {chosen})"
        for chosen in (nulls.places, f"place >= {_FIRST_NEW_ROW} AND value IS NOT NULL LIMIT 1")
    )
    column = identifier(nulls.struct.column)
    connection.execute(
        f"""CREATE TEMP TABLE _rq_moving AS SELECT {stored} FROM main.{table} WHERE {old};
        DELETE FROM main.{table} WHERE {old}; INSERT INTO main.{table} BY NAME FROM _rq_moving; DROP TABLE _rq_moving;
        UPDATE main.{table} SET {key} = {key}, {column} = {column} WHERE {new}"""
    )
