"""Which of the names in a library's catalog are ours, and which the user's."""

from duckdb import DuckDBPyConnection

from ..db.statements import IN_MAIN, scalar
from ..format.layout import Layout
from . import scripts


def stored_macros(connection: DuckDBPyConnection) -> set[str]:
    return set(scalar(connection, "SELECT macros FROM regionsql_library"))


def replaced_macros(connection: DuckDBPyConnection) -> set[str]:
    """The stored macros, of whatever version, that were ours until the user redefined them. That drops a comment."""
    rows = connection.execute(
        f"""SELECT lower(function_name) FROM duckdb_functions() WHERE {IN_MAIN}
        GROUP BY 1 HAVING NOT list_has_any(list(comment), ?)""",
        [our_comments()],
    ).fetchall()
    return {name for (name,) in rows} & stored_macros(connection)


def taken_macros(connection: DuckDBPyConnection) -> set[str]:
    """The names of our macros that the user of an older library has used already."""
    return (names_in_use(connection) - stored_macros(connection)) & our_macros()


def names_in_use(connection: DuckDBPyConnection) -> set[str]:
    """Of the tables, views and macros in the main schema."""
    rows = connection.execute(
        f"""SELECT lower(name) FROM (
            SELECT database_name, schema_name, table_name AS name FROM duckdb_tables()
            UNION SELECT database_name, schema_name, view_name FROM duckdb_views()
            UNION SELECT database_name, schema_name, function_name FROM duckdb_functions()
        ) WHERE {IN_MAIN}"""
    ).fetchall()
    return {name for (name,) in rows}


def _our_scripts() -> tuple[str, str]:
    return scripts.pure_macros(), scripts.lookups("", **Layout(0, "").later_names())


def our_macros() -> set[str]:
    return {name for script in _our_scripts() for name in scripts.created_names(script)}


def our_comments() -> list[str]:
    """Those that any release has given to a macro."""
    return [
        *(text for script in _our_scripts() for text in scripts.comments(script).values()),
        *scripts.former_comments(),
    ]


def drop_macros(connection: DuckDBPyConnection, names: set[str], temporary: bool = False) -> None:
    if not names:
        return
    place = "database_name = 'temp'" if temporary else IN_MAIN
    found = connection.execute(f"SELECT DISTINCT function_name, function_type FROM duckdb_functions() WHERE {place}")
    for name, kind in found.fetchall():
        if name in names:
            connection.execute(f"DROP MACRO {'TABLE' * (kind == 'table_macro')} {name}")
