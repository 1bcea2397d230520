"""Reading a library's catalog for all that its users have added."""

import re
import secrets
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from duckdb import DuckDBPyConnection

from ..db.statements import identifier, literal, scalar, sequence_definition
from ..db.tokens import statement
from ..format.joined import SCHEMA
from ..format.layout import Layout
from ..format.schema import migrations
from ..macros import scripts
from ..storage.theirs import KEYS, Table, user_columns, user_tables
from .manifest import Column, Definition, ForeignKey, Manifest, UserTable

# Where several libraries are open as one, the tables are views. This holds their manifest, as JSON.
MANIFEST = f"{SCHEMA}.manifest"
_HERE = "database_name = current_database()"


def describe(connection: DuckDBPyConnection, layout: Layout) -> Manifest:
    """Call this outside any transaction."""
    keys: defaultdict[Table, list[ForeignKey]] = defaultdict(list)
    for schema, name, *key in connection.execute(
        f"""SELECT schema_name, table_name, constraint_column_names, referenced_table, referenced_column_names
        FROM duckdb_constraints() WHERE {_HERE} AND constraint_type = 'FOREIGN KEY'"""
    ).fetchall():
        keys[Table(schema, name)].append(ForeignKey(*key))

    columns: defaultdict[Table, list[Column]] = defaultdict(list)
    for schema, name, *facts in connection.execute(
        f"""SELECT schema_name, table_name, column_name, data_type, column_default, comment, is_nullable, is_generated
        FROM duckdb_columns() WHERE {_HERE} ORDER BY column_index"""
    ).fetchall():
        table, column = Table(schema, name), Column(*facts)
        columns[table].append(column._replace(points_at=_points_at(table, column.name, keys)))

    listed = f"SELECT schema_name, table_name, sql, comment FROM duckdb_tables() WHERE {_HERE}"
    made = {Table(schema, name): rest for schema, name, *rest in connection.execute(listed).fetchall()}
    manifest = Manifest(definitions=list(_definitions(connection, layout)))
    for table in user_tables(connection, layout):
        sql, comment = made[table]
        manifest.tables.append(UserTable(*table, _file_name(table), sql, comment, columns[table], keys[table]))
    for ours in layout.tables:
        if added := user_columns(connection, layout, ours):
            stored = columns[Table("main", layout.name(ours))]
            manifest.added_columns[ours] = [column for column in stored if column.name in added]
    return manifest


def _points_at(table: Table, column: str, keys: dict[Table, list[ForeignKey]]) -> str | None:
    """A column holds our ids if it is named for them, or if its foreign keys lead to one that is."""
    waiting, seen = [(table.name.lower(), column.lower())], set()
    while waiting:
        seen.add(place := waiting.pop())
        if place[1] in KEYS:
            return KEYS[place[1]]
        links = {
            (key.table.lower(), referenced.lower())
            for owner, owned in keys.items()
            for key in owned
            for own, referenced in zip(key.columns, key.referenced, strict=True)
            if owner.schema == table.schema and (owner.name.lower(), own.lower()) == place
        }
        waiting += sorted(links - seen)
    return None


def _file_name(table: Table) -> str:
    parts = [table.name] if table.schema == "main" else table
    safe = (re.sub(r"[^\w -]", lambda found: quote(found[0], safe="").replace(".", "%2E"), part) for part in parts)
    return f"{'.'.join(safe)}.parquet"


def _definitions(connection: DuckDBPyConnection, layout: Layout) -> Iterator[Definition]:
    theirs = f"{_HERE} AND schema_name != {literal(scripts.private_schema(layout.library_id))}"
    for schema, name, comment in connection.execute(
        f"SELECT schema_name, type_name, comment FROM duckdb_types() WHERE {theirs} AND NOT internal ORDER BY type_oid"
    ).fetchall():
        place = Table(schema, name).sql
        spelled_out = scalar(connection, f"SELECT typeof(NULL::{place})")
        yield Definition("TYPE", schema, name, f"CREATE TYPE {place} AS {spelled_out}", comment)

    first_names = scripts.created_names(scripts.script(migrations()[0]))
    for kind, catalog, only in (
        ("SEQUENCE", "sequences", "true"),
        ("INDEX", "indexes", "true"),
        ("VIEW", "views", "NOT internal"),
        ("TRIGGER", "triggers", "true"),
    ):
        for schema, name, sql, comment in connection.execute(
            f"SELECT schema_name, {kind}_name, sql, comment FROM duckdb_{catalog}() WHERE {theirs} AND {only} ORDER BY {kind}_oid"
        ).fetchall():
            if kind == "SEQUENCE":
                sql = sequence_definition(Table(schema, name).sql, sql)
            if not (kind == "VIEW" and schema == "main" and name in first_names):
                yield Definition(kind, schema, name, sql, comment)

    macros = connection.execute(
        f"""SELECT DISTINCT if(function_type = 'macro', 'MACRO', 'MACRO TABLE'), schema_name, function_name, comment
        FROM duckdb_functions() WHERE {theirs}
            AND NOT (schema_name = 'main' AND function_name IN (SELECT unnest(macros) FROM regionsql_library))
        ORDER BY ALL"""
    ).fetchall()
    statements = _macro_statements(connection) if macros else {}
    for kind, schema, name, comment in macros:
        yield Definition(kind, schema, name, statements[Table(schema, name)], comment)


def _macro_statements(connection: DuckDBPyConnection) -> dict[Table, str]:
    """Only EXPORT DATABASE tells a macro's defaults. It is run on a copy of the catalog, which has no rows."""
    home, copy = scalar(connection, "SELECT current_database()"), f"_rq_catalog_{secrets.token_hex(4)}"
    connection.execute(f"ATTACH ':memory:' AS {copy} (READ_WRITE)")
    try:
        connection.execute(f"COPY FROM DATABASE {identifier(home)} TO {copy} (SCHEMA)")
        # It would refuse a table that references itself.
        tables = "SELECT schema_name, table_name FROM duckdb_tables() WHERE database_name = ? ORDER BY table_oid DESC"
        for table in map(Table._make, connection.execute(tables, [home]).fetchall()):
            connection.execute(f"DROP TABLE {copy}.{table.sql} CASCADE")
        with tempfile.TemporaryDirectory(prefix="regionsql-") as folder:
            connection.execute(f"EXPORT DATABASE {copy} TO {literal(folder)}")
            script = Path(folder, "schema.sql").read_bytes().decode()
    finally:
        connection.execute(f"DETACH {copy}")
    made = ((statement(each.query), each.query.strip()) for each in connection.extract_statements(script))
    return {Table(each.schema or "main", each.name): sql for each, sql in made if each.opening == "CREATE MACRO"}
