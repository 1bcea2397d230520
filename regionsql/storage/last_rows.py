"""Keeping many small ingests from filling the file with blocks that are nearly empty.

In a table with no index, the first new row after a checkpoint starts a row group, and so a block of 256 KB. DuckDB would merge
such groups, but only together with all older ones, which `appending` forbids.
"""

from duckdb import DuckDBPyConnection

from ..db.statements import IN_MAIN, connection_count, scalar
from ..db.transactions import transaction

# A row group of fewer blocks is cheap to write again. One of more has little of its room unused.
_FEW_BLOCKS = 10
# The library's, and the writer's.
_OWN_CONNECTIONS = 2


def reopen_last_rows(connection: DuckDBPyConnection, table: str) -> None:
    """Move a small last row group to where the next rows will go. The next checkpoint frees its blocks."""
    if not _may_move_rows(connection, table):
        return
    last_group = f"""SELECT sum(count) FILTER (column_path = '[0]'), bool_and(persistent AND NOT has_updates),
            list_unique(flatten(list([block_id] || coalesce(additional_block_ids, []))))
        FROM pragma_storage_info('{table}') GROUP BY row_group_id ORDER BY row_group_id DESC LIMIT 1"""
    rows, is_as_on_disk, blocks = connection.execute(last_group).fetchone() or (0, False, 0)
    if is_as_on_disk and blocks < _FEW_BLOCKS:
        with transaction(connection):
            last = scalar(connection, f"SELECT coalesce(max(rowid), -1) FROM {table}")
            moved = f"FROM {table} WHERE rowid BETWEEN {last - rows + 1} AND {last}"
            connection.execute(f"INSERT INTO {table} {moved}; DELETE {moved}")


def _may_move_rows(connection: DuckDBPyConnection, table: str) -> bool:
    """With an index there is no need, and a trigger would fire.

    Nor beside another connection, which may be a plain one of DuckDB's that takes no turns.
    """
    its = f"{IN_MAIN} AND table_name = '{table}'"
    obstacles = f"""SELECT 1 FROM duckdb_tables() WHERE {its} AND index_count > 0
        UNION ALL SELECT 1 FROM duckdb_triggers() WHERE {its}
        UNION ALL SELECT 1 FROM duckdb_columns() WHERE {its} AND lower(column_name) = 'rowid'"""
    return connection_count(connection) <= _OWN_CONNECTIONS and not connection.execute(obstacles).fetchall()
