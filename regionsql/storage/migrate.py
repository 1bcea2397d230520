"""Bringing a database's tables to the current format, and its macros to the current version."""

import logging
import re
import secrets
from contextlib import nullcontext

from duckdb import DuckDBPyConnection

from ..errors import LibraryError
from . import scripts
from .additions import added_columns, added_tables
from .foreign_keys import foreign_keys_aside
from .layout import Layout
from .statements import scalar, transaction

_HERE = "database_name = current_database() AND schema_name = 'main'"


def stored_format(connection: DuckDBPyConnection) -> Layout | None:
    """None for a database that is not a library."""
    found = f"""SELECT count(*) FROM duckdb_columns()
        WHERE {_HERE} AND table_name = 'regionsql_library' AND column_name IN ('format_version', 'library_id')"""
    return Layout.of(connection) if scalar(connection, found) == 2 else None


def migrate(connection: DuckDBPyConnection, name: str, read_only: bool) -> bool:
    """Apply the missing migrations and renew older macros, all in one transaction. Read-only, a library stays as it is.

    A macro that the user has redefined stays theirs. Gives whether anything changed.
    """
    stored, steps = stored_format(connection), scripts.migrations()
    if stored and stored.format_version > len(steps):
        raise LibraryError(
            f"{name} has format {stored.format_version}, and this regionsql reads formats up to {len(steps)}: "
            "upgrade regionsql"
        )
    if read_only and not stored:
        raise LibraryError(f"{name} is a DuckDB database, but not a regionsql library")
    if read_only or (stored and stored.format_version == len(steps) and stored.macro_version >= scripts.MACRO_VERSION):
        return False

    old = stored or Layout(0, secrets.token_hex(6))
    old_macros = _stored_macros(connection) if stored else set()
    replaced = replaced_macros(connection) if stored else set()
    theirs = _names(connection) - old_macros
    if not stored:
        _refuse_clashes(name, theirs)
    new = old._replace(renamed=old.renamed | _taken(connection, old, theirs))
    macros = scripts.with_names(scripts.pure_macros(), new.name)
    lookups = scripts.with_names(scripts.lookups(new.library_id, **new.later_names()), new.name)
    tables = [scripts.script(path, new.library_id, **new.later_names()) for path in steps[old.format_version :]]
    made = scripts.created_names(f"{macros}\n{lookups}")
    with transaction(connection), foreign_keys_aside(connection) if tables else nullcontext():
        connection.execute(f"DROP SCHEMA IF EXISTS {scripts.private_schema(new.library_id)} CASCADE")
        for sql in (macros, *tables, lookups):
            # Ours hide the user's meanwhile, so that their callers bind and new columns get the values of an ingest.
            connection.execute(scripts.temporary(sql, replaced).replace("CREATE MACRO", "CREATE OR REPLACE MACRO"))
        drop_macros(connection, replaced, temporary=True)
        drop_macros(connection, old_macros - made - replaced)
        connection.execute(
            "UPDATE regionsql_library SET format_version = ?, macro_version = ?, macros = ?, renamed = ?",
            [len(steps), scripts.MACRO_VERSION, sorted(made), sorted(new.renamed)],
        )
    if replaced:
        logging.getLogger("regionsql").warning(
            f"Renewed the macros of {name}, but for those that you redefined: {', '.join(sorted(replaced))}"
        )
    return True


def _stored_macros(connection: DuckDBPyConnection) -> set[str]:
    return set(scalar(connection, "SELECT macros FROM regionsql_library"))


def replaced_macros(connection: DuckDBPyConnection) -> set[str]:
    """The stored macros, of whatever version, that were ours until the user redefined them. That drops a comment."""
    rows = connection.execute(
        f"""SELECT lower(function_name) FROM duckdb_functions() WHERE {_HERE}
        GROUP BY 1 HAVING NOT list_has_any(list(comment), ?)""",
        [our_comments()],
    ).fetchall()
    return {name for (name,) in rows} & _stored_macros(connection)


def taken_macros(connection: DuckDBPyConnection) -> set[str]:
    """The names of our macros that the user of an older library has used already."""
    return (_names(connection) - _stored_macros(connection)) & our_macros()


def _names(connection: DuckDBPyConnection) -> set[str]:
    """Of the tables, views and macros in the main schema."""
    rows = connection.execute(
        f"""SELECT lower(name) FROM (
            SELECT database_name, schema_name, table_name AS name FROM duckdb_tables()
            UNION SELECT database_name, schema_name, view_name FROM duckdb_views()
            UNION SELECT database_name, schema_name, function_name FROM duckdb_functions()
        ) WHERE {_HERE}"""
    ).fetchall()
    return {name for (name,) in rows}


def _our_script() -> str:
    return f"{scripts.pure_macros()}\n{scripts.lookups('', **Layout(0, '').later_names())}"


def our_macros() -> set[str]:
    return scripts.created_names(_our_script())


def our_comments() -> list[str]:
    """Those that any release has given to a macro."""
    return [*scripts.comments(_our_script()).values(), *scripts.former_comments()]


def _refuse_clashes(name: str, theirs: set[str]) -> None:
    """A database that is to become a library must have none of the names that cannot be changed."""
    fixed = our_macros() | scripts.created_names(scripts.script(scripts.migrations()[0]))
    if clashes := sorted(theirs & fixed):
        raise LibraryError(
            f"{name} already has a table, view or macro named {', '.join(clashes)}, which regionsql needs: "
            "rename it, or use another file"
        )


def _taken(connection: DuckDBPyConnection, old: Layout, theirs: set[str]) -> set[str]:
    """The new names that the user has already."""
    taken = theirs & ({name for name in added_tables() if not old.has(name)} | our_macros())
    columns = connection.execute(
        f"SELECT lower(column_name) FROM duckdb_columns() WHERE {_HERE} AND table_name IN ('images', 'regions')"
    ).fetchall()
    views = connection.execute(
        "SELECT sql FROM duckdb_views() WHERE database_name = current_database() AND schema_name NOT LIKE 'use_this%'"
    ).fetchall()
    words = [set(re.findall(r"\w+", sql.lower())) for (sql,) in views]
    for name, column in added_columns().items():
        # In a view that joins our table to one of theirs, a second column of that name would be ambiguous.
        if not old.has(name) and ((name,) in columns or any({name, column.table} <= view for view in words)):
            taken.add(name)
    return taken


def drop_macros(connection: DuckDBPyConnection, names: set[str], temporary: bool = False) -> None:
    if not names:
        return
    place = "database_name = 'temp'" if temporary else _HERE
    found = connection.execute(f"SELECT DISTINCT function_name, function_type FROM duckdb_functions() WHERE {place}")
    for name, kind in found.fetchall():
        if name in names:
            connection.execute(f"DROP MACRO {'TABLE' * (kind == 'table_macro')} {name}")
