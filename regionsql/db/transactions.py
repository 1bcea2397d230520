"""Our transactions, whose commits stay clear of a fault in DuckDB 2.0.

Where a table's last row group is stored with nothing but NULL in a struct column, new rows with values in it read those of
other rows until the next checkpoint, also after a kill. So the commit that brings the first such values is itself a checkpoint.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import duckdb
from duckdb import DuckDBPyConnection

from ..udfs.tables import TABLES
from .statements import IN_MAIN, identifier, scalar, setting

# DuckDB numbers the rows that a transaction has added from here.
_FIRST_NEW_ROW = 36028797018960000


@contextmanager
def transaction(connection: DuckDBPyConnection) -> Iterator[None]:
    connection.begin()
    try:
        yield
        with ExitStack() as settings:
            if any(_would_be_misread(connection, table) for table in TABLES):
                settings.enter_context(setting(connection, "checkpoint_threshold", "0b"))
                settings.enter_context(setting(connection, "auto_checkpoint_skip_wal_threshold", 0))
            connection.commit()
    except BaseException:
        with suppress(duckdb.Error):  # A failed commit has already rolled back.
            connection.rollback()
        raise


def in_transaction(connection: DuckDBPyConnection) -> bool:
    # Outside a transaction, each statement has one of its own, with a new id.
    return scalar(connection, "SELECT txid_current()") == scalar(connection, "SELECT txid_current()")


def _would_be_misread(connection: DuckDBPyConnection, table: str) -> bool:
    columns = connection.execute(
        f"""SELECT column_name, is_nullable AND data_type LIKE 'STRUCT%' FROM duckdb_columns()
        WHERE {IN_MAIN} AND table_name = '{table}'"""
    ).fetchall()
    structs = [name for name, is_struct in columns if is_struct]
    if all(name.lower() != "rowid" for name, _ in columns):  # The storage takes long to list, so rows are asked first.
        structs = [name for name in structs if _has_new_values_after_null(connection, table, identifier(name))]
    stored_as_null = f"""FROM pragma_storage_info('main.{table}') QUALIFY row_group_id = max(row_group_id) OVER ()
        AND column_name IN ? AND column_path = '[' || column_id || ', 0]' AND persistent AND NOT stats.has_no_null::BOOLEAN"""
    return bool(structs and connection.execute(stored_as_null, [structs]).fetchall())


def _has_new_values_after_null(connection: DuckDBPyConnection, table: str, column: str) -> bool:
    values = f"SELECT count({column}) FROM main.{table} WHERE rowid"
    if not scalar(connection, f"{values} >= {_FIRST_NEW_ROW}"):
        return False
    last_old = scalar(connection, f"SELECT max(rowid) FROM main.{table} WHERE rowid < {_FIRST_NEW_ROW}")
    return last_old is not None and not scalar(connection, f"{values} = {last_old}")
