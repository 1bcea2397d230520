"""Bringing a database to the current format."""

import re
import secrets

from duckdb import DuckDBPyConnection

from ..errors import LibraryError
from . import scripts
from .statements import transaction


def stored_format(connection: DuckDBPyConnection) -> tuple[int, str] | None:
    """The format version and the library's id, or None for a database that is not a library."""
    found = connection.execute(
        """SELECT count(*) FROM duckdb_columns()
        WHERE database_name = current_database() AND schema_name = 'main'
            AND table_name = 'regionsql_library' AND column_name IN ('format_version', 'library_id')"""
    ).fetchall()
    if found != [(2,)]:
        return None
    rows = connection.execute("SELECT format_version, library_id FROM regionsql_library").fetchall()
    if len(rows) != 1 or not re.fullmatch(r"\w+", rows[0][1]):
        raise LibraryError("the table regionsql_library is damaged: it must hold one row")
    return rows[0]


def migrate(connection: DuckDBPyConnection, name: str, read_only: bool) -> None:
    """Apply the missing migrations and renew the macros, all in one transaction."""
    version, library_id = stored_format(connection) or (0, secrets.token_hex(6))
    steps = scripts.migrations()
    if version == len(steps):
        return
    if version > len(steps):
        raise LibraryError(
            f"{name} has format {version}, and this regionsql reads formats up to {len(steps)}: upgrade regionsql"
        )
    if read_only:
        raise LibraryError(
            f"{name} has the older format {version}: open it once for writing to upgrade it"
            if version
            else f"{name} is a DuckDB database, but not a regionsql library"
        )

    macros, lookups = scripts.pure_macros(), scripts.lookups(library_id)
    tables = [scripts.script(path, library_id) for path in steps[version:]]
    _refuse_clashes(connection, name, scripts.created_names("\n".join([macros, lookups, *tables])))
    with transaction(connection):
        connection.execute(f"DROP SCHEMA IF EXISTS {scripts.private_schema(library_id)} CASCADE")
        for sql in (macros, *tables, lookups):
            connection.execute(sql.replace("CREATE MACRO", "CREATE OR REPLACE MACRO"))
        connection.execute("UPDATE regionsql_library SET format_version = ?", [len(steps)])
        made = sorted(scripts.created_names(macros + "\n" + lookups))
        connection.execute("UPDATE regionsql_library SET macros = ?", [made])


def _refuse_clashes(connection: DuckDBPyConnection, name: str, wanted: set[str]) -> None:
    existing = connection.execute(
        """SELECT lower(name) FROM (
            SELECT database_name, schema_name, table_name AS name FROM duckdb_tables()
            UNION SELECT database_name, schema_name, view_name FROM duckdb_views()
            UNION SELECT database_name, schema_name, function_name FROM duckdb_functions()
        ) WHERE database_name = current_database() AND schema_name = 'main'"""
    ).fetchall()
    theirs = {found for (found,) in existing}
    if stored_format(connection):
        theirs -= set(connection.execute("SELECT macros FROM regionsql_library").fetchall()[0][0])
    if clashes := sorted(theirs & wanted):
        raise LibraryError(
            f"{name} already has a table, view or macro named {', '.join(clashes)}, which regionsql needs: "
            "rename it, or use another file"
        )
