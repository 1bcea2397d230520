"""Bringing a database's tables to the current format, and its macros to the current version."""

import logging
import secrets
from contextlib import nullcontext

from duckdb import DuckDBPyConnection

from ..db.foreign_keys import foreign_keys_aside
from ..db.statements import IN_MAIN
from ..db.tokens import mentioned_in
from ..db.transactions import transaction
from ..errors import LibraryError
from ..format.additions import added_columns, added_tables
from ..format.layout import Layout, stored_format
from ..format.schema import migrations
from ..macros import scripts
from ..macros.catalog import drop_macros, names_in_use, our_macros, replaced_macros, stored_macros


def _known_format(connection: DuckDBPyConnection, name: str) -> Layout | None:
    if (stored := stored_format(connection)) and stored.format_version > (newest := len(migrations())):
        raise LibraryError(
            f"{name} has format {stored.format_version}, and this regionsql reads formats up to {newest}: "
            "upgrade regionsql"
        )
    return stored


def readable_format(connection: DuckDBPyConnection, name: str) -> Layout:
    if not (stored := _known_format(connection, name)):
        raise LibraryError(f"{name} is a DuckDB database, but not a regionsql library")
    return stored


def migrate(connection: DuckDBPyConnection, name: str, read_only: bool, new_id: str | None = None) -> bool:
    """Apply the missing migrations and renew older macros, all in one transaction. Read-only, a library stays as it is.

    A macro that the user has redefined stays theirs. Gives whether anything changed. `new_id` is for a database that is no
    library yet.
    """
    stored, steps = readable_format(connection, name) if read_only else _known_format(connection, name), migrations()
    if read_only or (stored and stored.format_version == len(steps) and stored.macro_version >= scripts.MACRO_VERSION):
        return False

    old = stored or Layout(0, new_id or secrets.token_hex(6))
    old_macros = stored_macros(connection) if stored else set()
    replaced = replaced_macros(connection) if stored else set()
    theirs = names_in_use(connection) - old_macros
    if not stored:
        _refuse_clashes(name, theirs)
    new = old._replace(renamed=old.renamed | _taken(connection, old, theirs))
    macros = scripts.with_names(scripts.pure_macros(), new.name)
    lookups = scripts.with_names(scripts.lookups(new.library_id, **new.later_names()), new.name)
    tables = [_migration(version, new) for version in range(old.format_version + 1, len(steps) + 1)]
    made = scripts.created_names(macros) | scripts.created_names(lookups)
    with transaction(connection), foreign_keys_aside(connection) if tables else nullcontext():
        connection.execute(f"DROP SCHEMA IF EXISTS {scripts.private_schema(new.library_id)} CASCADE")
        for sql in (macros, *tables, lookups):
            # Ours hide the user's meanwhile, so that their callers bind and new columns get the values of an ingest.
            connection.execute(scripts.renewing(sql, replaced))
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


def _migration(version: int, layout: Layout) -> str:
    """The script that makes this format out of the one before, and fills its new columns."""
    fills = (
        f"UPDATE {column.table} SET {layout.name(name)} = {column.derived};"
        for name, column in added_columns().items()
        if column.since == version and column.derived
    )
    return "\n".join([scripts.script(migrations()[version - 1], layout.library_id, **layout.later_names()), *fills])


def _refuse_clashes(name: str, theirs: set[str]) -> None:
    """A database that is to become a library must have none of the names that cannot be changed."""
    fixed = our_macros() | scripts.created_names(scripts.script(migrations()[0]))
    if clashes := sorted(theirs & fixed):
        raise LibraryError(
            f"{name} already has a table, view or macro named {', '.join(clashes)}, which regionsql needs: "
            "rename it, or use another file"
        )


def _taken(connection: DuckDBPyConnection, old: Layout, theirs: set[str]) -> set[str]:
    """The new names that the user has already."""
    taken = theirs & ({name for name in added_tables() if not old.has(name)} | our_macros())
    columns = connection.execute(
        f"SELECT lower(column_name) FROM duckdb_columns() WHERE {IN_MAIN} AND table_name IN ('images', 'regions')"
    ).fetchall()
    views = connection.execute(
        "SELECT sql FROM duckdb_views() WHERE database_name = current_database() AND schema_name NOT LIKE 'use_this%'"
    ).fetchall()
    words = [mentioned_in(sql) for (sql,) in views]
    for name, column in added_columns().items():
        # In a view that joins our table to one of theirs, a second column of that name would be ambiguous.
        if not old.has(name) and ((name,) in columns or any({name, column.table} <= view for view in words)):
            taken.add(name)
    return taken
