"""Edges and errors that have ceased to be true. They go, but one that a user wrote on stays and says that it is past."""

from duckdb import DuckDBPyConnection

from .writings import has_values

# The `border` of an edge whose regions no longer touch, and the `reason` of a file that no longer fails.
NO_BORDER = 0
NO_ERROR = "no longer fails"
# A condition on `edges`, for those that are still true.
TOUCHING = f"border > {NO_BORDER}"


def retire_edges(connection: DuckDBPyConnection, chosen: str) -> None:
    """`chosen` is a condition on `edges`. One whose region was removed by force goes with it."""
    regions = "(SELECT region_id FROM regions)"
    written = has_values(connection, "edges")
    stays = f"({written}) AND src IN {regions} AND dst IN {regions}" if written else "false"
    connection.execute(f"DELETE FROM edges WHERE ({chosen}) AND NOT ({stays})")
    if written:
        connection.execute(f"UPDATE edges SET border = {NO_BORDER} WHERE ({chosen}) AND border != {NO_BORDER}")


def retire_errors(connection: DuckDBPyConnection, paths: list[str]) -> None:
    if not paths:
        return
    chosen, written = "path IN (SELECT unnest(?))", has_values(connection, "ingest_errors")
    connection.execute(f"DELETE FROM ingest_errors WHERE {chosen} AND NOT ({written or 'false'})", [paths])
    if written:
        connection.execute(f"UPDATE ingest_errors SET reason = ?, stamp = NULL WHERE {chosen}", [NO_ERROR, paths])
