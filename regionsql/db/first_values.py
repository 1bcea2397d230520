"""Staying clear of a fault in DuckDB 2.0, which misreads the first values in a struct column.

Where a row group is stored with nothing but NULL in such a column, its new rows read the values of other rows until the next
checkpoint, also after a kill. So the commit that brings them is itself a checkpoint. An older transaction or an unfinished
result can hold that off. Then it is owed, and until it is made, whatever could read such a value is refused.
"""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress

import duckdb
from duckdb import DuckDBPyConnection

from ..udfs.tables import TABLES
from .errors import Locked
from .statements import IN_MAIN, file_of, identifier, scalar, setting

# DuckDB numbers the rows that a transaction has added from here.
_FIRST_NEW_ROW = 36028797018960000
_VALIDITY = "column_path = '[' || column_id || ', 0]'"
# It takes a whole vector of them.
_STORED_AS_NULL = "persistent AND NOT stats.has_no_null::BOOLEAN AND count >= 2048"
# By file: the (table, column) pairs that are misread until it has a checkpoint, and how many values each had by then.
_owed: dict[str, dict[tuple[str, str], int]] = {}


@contextmanager
def committing(connection: DuckDBPyConnection) -> Iterator[None]:
    """Around a commit."""
    is_first = any(_brings_first_values(connection, table) for table in TABLES)
    with ExitStack() as settings:
        if is_first:
            settings.enter_context(setting(connection, "checkpoint_threshold", "0b"))
            settings.enter_context(setting(connection, "auto_checkpoint_skip_wal_threshold", 0))
        yield
    if is_first:
        look_for_misread(connection)


def look_for_misread(connection: DuckDBPyConnection) -> None:
    """Call this where the library may have such values, as when a killed process has left its log."""
    if columns := _misread(connection):
        file = file_of(connection)
        _owed[file] = {each: _count(connection, *each) for each in columns} | _owed.get(file, {})
        settle(connection)


def settle(connection: DuckDBPyConnection) -> dict[tuple[str, str], int]:
    """Make a checkpoint if one is owed, which ends the connection's result. Gives the columns that are still misread."""
    if not _owed:
        return {}
    with connection.cursor() as cursor:
        if (file := file_of(cursor)) not in _owed:
            return {}
        with suppress(duckdb.TransactionException, duckdb.InvalidInputException):  # Or it is read-only.
            connection.execute("")  # After this one, to fetch more is an error, and not a quiet end.
            cursor.execute("CHECKPOINT")
        if not _misread(cursor):
            _owed.pop(file, None)
    return _owed.get(file, {})


def check_readable(
    connection: DuckDBPyConnection,
    tables: Collection[str] = TABLES,
    overwritten: Collection[str] = (),
    may_end_transaction: bool = False,
) -> None:
    """Call this before rows are read. An UPDATE of a struct copies all but the `overwritten` columns.

    A transaction that is older than the values does not see them, so it may go on.
    """
    for (table, name), count in settle(connection).items():
        is_read = table in tables and name not in overwritten
        if is_read and (may_end_transaction or _count(connection, table, name) >= count):
            raise Locked(
                f"DuckDB misreads the new values of {name} until it can make a checkpoint: "
                "end each transaction and unfinished result on the library, or open it once for writing"
            )


def _count(connection: DuckDBPyConnection, table: str, column: str) -> int:
    return scalar(connection, f"SELECT count({identifier(column)}) FROM main.{table}")


def _columns(connection: DuckDBPyConnection, table: str) -> dict[str, bool]:
    """For each column, whether it is a struct that may be NULL."""
    found = f"""SELECT column_name, is_nullable AND data_type LIKE 'STRUCT%' FROM duckdb_columns()
        WHERE {IN_MAIN} AND table_name = '{table}'"""
    return dict(connection.execute(found).fetchall())


def _misread(connection: DuckDBPyConnection) -> set[tuple[str, str]]:
    found = set()
    for table in TABLES:
        if structs := [name for name, is_struct in _columns(connection, table).items() if is_struct]:
            mixed = f"""SELECT column_name FROM pragma_storage_info('main.{table}') WHERE column_name IN ? AND {_VALIDITY}
                GROUP BY column_name, row_group_id HAVING bool_or({_STORED_AS_NULL}) AND bool_or(stats.has_no_null::BOOLEAN)"""
            found |= {(table, name) for (name,) in connection.execute(mixed, [structs]).fetchall()}
    return found


def _brings_first_values(connection: DuckDBPyConnection, table: str) -> bool:
    columns = _columns(connection, table)
    structs = [name for name, is_struct in columns.items() if is_struct]
    if "rowid" not in map(str.lower, columns):  # The storage takes long to list, so rows are asked first.
        structs = [name for name in structs if _has_new_values_after_null(connection, table, identifier(name))]
    last_group = f"""FROM pragma_storage_info('main.{table}')
        QUALIFY row_group_id = max(row_group_id) OVER () AND column_name IN ? AND {_VALIDITY} AND {_STORED_AS_NULL}"""
    return bool(structs and connection.execute(last_group, [structs]).fetchall())


def _has_new_values_after_null(connection: DuckDBPyConnection, table: str, column: str) -> bool:
    values = f"SELECT count({column}) FROM main.{table} WHERE rowid"
    if not scalar(connection, f"{values} >= {_FIRST_NEW_ROW}"):
        return False
    last_old = scalar(connection, f"SELECT max(rowid) FROM main.{table} WHERE rowid < {_FIRST_NEW_ROW}")
    return last_old is not None and not scalar(connection, f"{values} = {last_old}")
