"""DuckDB updates a list by deleting its row, which a user's foreign key to that row forbids."""

from collections.abc import Iterator
from contextlib import contextmanager
from graphlib import TopologicalSorter

from duckdb import DuckDBPyConnection

from .statements import identifier, literal

_HERE = "database_name = current_database() AND schema_name = 'main'"


@contextmanager
def foreign_keys_aside(connection: DuckDBPyConnection) -> Iterator[None]:
    """Drop the tables that reference `images` or `regions`, and make them again as they were. The caller holds a transaction."""
    keys = connection.execute(
        f"SELECT table_name, lower(referenced_table) FROM duckdb_constraints() WHERE {_HERE} AND constraint_type = 'FOREIGN KEY'"
    ).fetchall()

    sorter = TopologicalSorter[str]()
    for table, target in keys:
        sorter.add(table.lower(), *{target} - {table.lower()})
    names: list[str] = []
    for name in sorter.static_order():
        if any(table.lower() == name and target in ("images", "regions", *names) for table, target in keys):
            names.append(name)
    restoring = [statement for place, name in enumerate(names) for statement in _set_aside(connection, name, place)]
    for name in reversed(names):
        connection.execute(f"DROP TABLE {identifier(name)}")
    yield
    for statement in restoring:
        connection.execute(statement)


def _set_aside(connection: DuckDBPyConnection, name: str, place: int) -> list[str]:
    """Copy a table's rows, and give the statements that bring it back."""

    def about(columns: str, catalog: str) -> list[tuple]:
        found = f"SELECT {columns} FROM duckdb_{catalog}() WHERE {_HERE} AND lower(table_name) = ?"
        return connection.execute(found, [name]).fetchall()

    table, copy = identifier(name), f"_rq_aside_{place}"
    [(definition, comment)], columns = (
        about("sql, comment", "tables"),
        about("column_name, comment, is_generated", "columns"),
    )
    stored = ", ".join(identifier(column) for column, _, is_generated in columns if not is_generated)
    connection.execute(f"CREATE TEMP TABLE {copy} AS SELECT {stored} FROM {table}")
    return [
        definition,
        f"INSERT INTO {table} BY NAME FROM {copy}; DROP TABLE {copy}",
        *([f"COMMENT ON TABLE {table} IS {literal(comment)}"] if comment else []),
        *(f"COMMENT ON COLUMN {table}.{identifier(column)} IS {literal(text)}" for column, text, _ in columns if text),
        *(sql for (sql,) in about("sql", "indexes") + about("sql", "triggers")),
    ]
