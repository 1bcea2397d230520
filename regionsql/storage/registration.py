"""Putting the compiled functions on a connection."""

import json
from contextlib import suppress

import duckdb
from duckdb import DuckDBPyConnection

from ..errors import LibraryError
from ..udfs.settings import Settings
from . import scripts
from .kernels import add_kernels
from .migrate import stored_format
from .settings import stored_settings
from .statements import scalar


def register(connection: DuckDBPyConnection) -> DuckDBPyConnection:
    """Put regionsql's functions on a DuckDB connection of your own, and return it.

    Nothing is written to the database. DuckDB gives a cursor none of this, so register each one.
    """
    add_kernels(connection)
    if not stored_format(connection):
        connection.execute(scripts.temporary(scripts.pure_macros()))
    shadow_macros(connection)
    return connection


def shadow_macros(connection: DuckDBPyConnection) -> None:
    """Temporary macros belong to one connection, so every cursor needs its own."""
    connection.execute(f"CREATE OR REPLACE TEMP MACRO _rq_reading() AS {_reading(connection)}")
    connection.execute(scripts.compiled_macros())


def _reading(connection: DuckDBPyConnection) -> str:
    """SQL for how the library reads samples, as JSON. It looks at each query, since an ingest may fix the range."""
    # A library whose settings are damaged must still open, for `check` to say so.
    with suppress(duckdb.CatalogException, duckdb.BinderException, LibraryError, TypeError, ValueError):
        if stored_format(connection):
            database = scalar(connection, "SELECT current_database()").replace('"', '""')
            # A library of version 0.1.0 has no row for its range. In JSON, a later entry overrides this one.
            first = json.dumps(Settings(**stored_settings(connection)).measured_range)
            return f"""(
                SELECT concat('{{"measured_range": {first}', string_agg(', "' || name || '": ' || value, ''), '}}')
                FROM "{database}".main.ingest_settings WHERE name IN ('bands', 'range', 'measured_range', 'fill')
            )"""
    return "'{}'"
