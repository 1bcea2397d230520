"""What users have added to a library: tables, columns, and references to our ids."""

from typing import NamedTuple

from duckdb import DuckDBPyConnection

from .layout import Layout
from .statements import identifier

KEYS = {"image_id": "images", "image_ids": "images", "region_id": "regions", "region_ids": "regions"}


class Table(NamedTuple):
    schema: str
    name: str

    @property
    def sql(self) -> str:
        return f"{identifier(self.schema)}.{identifier(self.name)}"

    def __str__(self) -> str:
        return self.name if self.schema == "main" else f"{self.schema}.{self.name}"


class Pointer(NamedTuple):
    """A column of the user's that holds ids of `target`, which is "images" or "regions"."""

    table: Table
    column: str
    target: str
    is_list: bool

    def ids_sql(self) -> str:
        value = identifier(self.column)
        return f"SELECT TRY_CAST({f'unnest({value})' if self.is_list else value} AS BIGINT) AS id FROM {self.table.sql}"


def user_tables(connection: DuckDBPyConnection, layout: Layout) -> list[Table]:
    """In the order of their creation, so each comes after those that it references."""
    ours = {Table("main", layout.name(name)) for name in layout.tables}
    rows = connection.execute(
        """SELECT schema_name, table_name FROM duckdb_tables()
        WHERE database_name = current_database() AND NOT temporary ORDER BY table_oid"""
    ).fetchall()
    return [table for table in map(Table._make, rows) if table not in ours]


def user_columns(connection: DuckDBPyConnection, layout: Layout, table: str) -> list[str]:
    """The columns that the user has added to `images`, `regions` or another of our tables."""
    ours = {layout.name(name) if table in ("images", "regions") else name for name in layout.columns(table)}
    described = connection.execute(f"FROM {layout.name(table)} LIMIT 0").description
    return [name for name, *_ in described if name not in ours] if table != "regionsql_library" else []


def pointers(connection: DuckDBPyConnection, layout: Layout) -> list[Pointer]:
    """The columns of users' tables that are named for our ids, or that are foreign keys to them."""
    here = "database_name = current_database()"
    keys = connection.execute(
        f"""SELECT schema_name, table_name, constraint_column_names[1], lower(referenced_table) FROM duckdb_constraints()
        WHERE {here} AND constraint_type = 'FOREIGN KEY' AND schema_name = 'main'
            AND lower(referenced_table) IN ('images', 'regions')"""
    ).fetchall()
    targets = {(Table(schema, name), column): target for schema, name, column, target in keys}
    tables, found = set(user_tables(connection, layout)), []
    columns = f"SELECT schema_name, table_name, column_name, data_type FROM duckdb_columns() WHERE {here}"
    for schema, name, column, kind in connection.execute(columns).fetchall():
        table = Table(schema, name)
        if table in tables and (target := targets.get((table, column)) or KEYS.get(column.lower())):
            found.append(Pointer(table, column, target, kind.endswith("]")))
    return found
