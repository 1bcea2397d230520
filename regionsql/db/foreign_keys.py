"""DuckDB updates a list by deleting its row, which a user's foreign key to that row forbids."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from graphlib import TopologicalSorter

from duckdb import DuckDBPyConnection

from ..udfs.tables import TABLES
from .statements import IN_MAIN, identifier, literal, scalar, sequence_definition


@contextmanager
def foreign_keys_aside(connection: DuckDBPyConnection, remade: Collection[str] = ()) -> Iterator[None]:
    """Drop the tables that reference a searched table, and make them again as they were. The caller holds a transaction.

    So it goes for the `remade` tables too, and for those that reference them.
    """
    keys = f"""SELECT table_name, referenced_table FROM duckdb_constraints()
        WHERE {IN_MAIN} AND constraint_type = 'FOREIGN KEY'"""
    own = set(map(_folded, remade))
    spelled, targets = {_folded(name): name for name in remade}, {name: set[str]() for name in own}
    for table, target in connection.execute(keys).fetchall():
        spelled[_folded(table)] = table
        targets.setdefault(_folded(table), set()).update({_folded(target)} - {_folded(table)})
    names: list[str] = []
    for name in TopologicalSorter(targets).static_order():
        if name in own or targets.get(name, set()) & {*TABLES, "regionsql_objects", *names}:
            names.append(name)
    restoring = [_set_aside(connection, spelled[name], place) for place, name in enumerate(names)]
    owned = [sequence for name in reversed(names) for sequence in _drop(connection, spelled[name])]
    yield
    for restore in restoring:
        restore()
    for statement in owned:
        connection.execute(statement)


def _folded(name: str) -> str:
    """DuckDB ignores the case of ASCII letters alone."""
    return name.encode().lower().decode()


def _drop(connection: DuckDBPyConnection, table: str) -> list[str]:
    """Keep the sequences that it owns, and give the statements that make them its own again."""

    def sequences() -> dict[str, list[str]]:
        listed = "SELECT schema_name, sequence_name, sql, comment FROM duckdb_sequences() WHERE database_name = current_database()"
        rows = connection.execute(listed).fetchall()
        return {f"{identifier(schema)}.{identifier(name)}": rest for schema, name, *rest in rows}

    before = sequences()  # The catalog does not always tell who owns one.
    connection.execute(f"DROP TABLE {identifier(table)}")
    gone = sorted(before.keys() - sequences().keys())
    for name in gone:
        printed, comment = before[name]
        connection.execute(f"{sequence_definition(name, printed)}; COMMENT ON SEQUENCE {name} IS {literal(comment)}")
    return [f"ALTER SEQUENCE {name} OWNED BY main.{identifier(table)}" for name in gone]


def insert_parents_first(insert: Callable[[str], int], table: str, keys: Sequence[tuple[list[str], list[str]]]) -> None:
    """DuckDB checks a row that references its own table against earlier statements only.

    `insert` adds those of the rows of `_rq_rows` that are left and meet a condition, and gives their number. Each of the
    `keys` from the table to itself is its columns, and those that they reference.
    """
    conditions = []
    for columns, referenced in keys:
        own = [f"_rq_rows.{identifier(name)}" for name in columns]
        match = " AND ".join(
            f"_rq_parent.{identifier(name)} = {mine}" for name, mine in zip(referenced, own, strict=True)
        )
        conditions.append(f"({' IS NULL OR '.join(own)} IS NULL OR EXISTS (FROM {table} _rq_parent WHERE {match}))")
    while conditions and insert(" AND ".join(conditions)):
        pass
    insert("true")


def _set_aside(connection: DuckDBPyConnection, name: str, place: int) -> Callable[[], None]:
    """Copy a table's rows, and give a function that brings it back."""

    def about(columns: str, catalog: str) -> list[tuple]:
        found = f"SELECT {columns} FROM duckdb_{catalog}() WHERE {IN_MAIN} AND table_name = ?"
        return connection.execute(found, [name]).fetchall()

    table, copy = identifier(name), f"_rq_aside_{place}"
    [(definition, comment)], columns = (
        about("sql, comment", "tables"),
        about("column_name, comment, is_generated", "columns"),
    )
    stored = ", ".join(identifier(column) for column, _, is_generated in columns if not is_generated)
    connection.execute(f"CREATE TEMP TABLE {copy} AS SELECT {stored}, row_number() OVER () AS _rq_order FROM {table}")
    keys = about("constraint_column_names, referenced_column_names, coalesce(referenced_table, '')", "constraints")
    own_keys = [(own, referenced) for own, referenced, target in keys if _folded(target) == _folded(name)]
    finishing = [
        f"DROP TABLE {copy}",
        *([f"COMMENT ON TABLE {table} IS {literal(comment)}"] if comment else []),
        *(f"COMMENT ON COLUMN {table}.{identifier(column)} IS {literal(text)}" for column, text, _ in columns if text),
        *(sql for (sql,) in about("sql", "indexes") + about("sql", "triggers")),
        *(
            f"COMMENT ON INDEX {identifier(index)} IS {literal(text)}"
            for index, text in about("index_name, comment", "indexes")
            if text
        ),
    ]

    def insert(condition: str) -> int:
        connection.execute(
            f"""CREATE OR REPLACE TEMP TABLE _rq_next AS FROM {copy} _rq_rows WHERE {condition};
            DELETE FROM {copy} WHERE _rq_order IN (SELECT _rq_order FROM _rq_next)"""
        )
        return scalar(connection, f"INSERT INTO {table} BY NAME SELECT {stored} FROM _rq_next ORDER BY _rq_order")

    def restore() -> None:
        connection.execute(definition)
        insert_parents_first(insert, table, own_keys)
        for statement in finishing:
            connection.execute(statement)

    return restore
