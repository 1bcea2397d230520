"""Putting the compiled functions on a connection."""

import json
from contextlib import suppress

import duckdb
from duckdb import DuckDBPyConnection

from ..db.statements import identifier, scalar
from ..errors import LibraryError
from ..format.layout import Layout, stored_format
from ..storage.models import recorded_model
from ..storage.settings import READING, stored_settings
from ..udfs.native.names import PREFIX as NATIVE
from ..udfs.settings import Settings
from . import scripts
from .catalog import drop_macros, replaced_macros, taken_macros
from .kernels import add_kernels
from .redefinitions import LAST_OF_OURS

_ARROW = "_rq_kernel_"
# In a library of an older format, these say how to get embeddings.
_NO_PHRASES = """CREATE OR REPLACE TEMP MACRO phrase(text) AS _rq_new_phrase(text, NULL);
CREATE OR REPLACE TEMP MACRO shows(region, text) AS _rq_new_phrase(text, NULL).model > 0;"""


def register(connection: DuckDBPyConnection) -> DuckDBPyConnection:
    """Put regionsql's functions on a DuckDB connection of your own, and return it.

    Nothing is written to the database. DuckDB gives a cursor none of this, so register each one.
    """
    add_kernels(connection)
    layout = stored_format(connection) or Layout(0, "")
    _add_all_macros(connection, layout, _kernel_prefix(connection))
    _add_python_macros(connection, layout)
    return connection


def shadow_macros(connection: DuckDBPyConnection, layout: Layout, native: bool = True) -> None:
    """For a library's own connection. Temporary macros belong to one connection, so every cursor needs its own."""
    prefix = _kernel_prefix(connection) if native else _ARROW
    if layout.macro_version == scripts.MACRO_VERSION:
        connection.execute(scripts.compiled_macros(prefix))
    else:  # The stored macros could not be renewed, so this connection gets our version of all.
        layout = layout._replace(renamed=layout.renamed | taken_macros(connection))
        _add_all_macros(connection, layout, prefix)
    connection.execute(f"CREATE OR REPLACE TEMP MACRO _rq_table(library, name) AS 'main.' || name; {scripts.scans()}")
    if not layout.has("phrases"):
        connection.execute(scripts.with_names(_NO_PHRASES, layout.name))
    _add_python_macros(connection, layout)


def _add_all_macros(connection: DuckDBPyConnection, layout: Layout, prefix: str) -> None:
    """None hides a stored one that the user has redefined."""
    connection.execute(scripts.with_names(scripts.for_any_connection(prefix, layout.later_names()), layout.name))
    connection.execute(scripts.with_names(scripts.temporary(scripts.geometry()), layout.name))
    if layout.format_version:
        drop_macros(connection, replaced_macros(connection), temporary=True)


def _kernel_prefix(connection: DuckDBPyConnection) -> str:
    """A database that was opened before the extension was linked in does not have it."""
    probe = f"SELECT starts_with(json_serialize_plan('SELECT {NATIVE}hex_name(NULL)'), '{{\"error\":false')"
    return NATIVE if scalar(connection, probe) else _ARROW


def _add_python_macros(connection: DuckDBPyConnection, layout: Layout) -> None:
    recorded_model(connection, layout)
    connection.execute(f"CREATE OR REPLACE TEMP MACRO _rq_reading() AS {_reading(connection)}")
    connection.execute(
        f"CREATE OR REPLACE TEMP MACRO _rq_model() AS (SELECT min(model) FROM {layout.table('meaning_model')})"
    )
    connection.execute(scripts.with_names(scripts.python_macros(), layout.name))
    connection.execute(f"CREATE OR REPLACE TEMP MACRO {LAST_OF_OURS}() AS true")


def _reading(connection: DuckDBPyConnection) -> str:
    """SQL for how the library reads and cuts rasters, as JSON. It looks at each query, since an ingest may fix the range."""
    # A library whose settings are damaged must still open, for `check` to say so.
    with suppress(duckdb.CatalogException, duckdb.BinderException, LibraryError, TypeError, ValueError):
        if stored_format(connection):
            database = identifier(scalar(connection, "SELECT current_database()"))
            # An older library has no row for these. In JSON, a later entry overrides an earlier one.
            stored = Settings(**stored_settings(connection))
            first = f'"measured_range": {json.dumps(stored.measured_range)}, "min_area": {json.dumps(stored.min_area)}'
            names = (*READING, "other_band_names", "measured_range", "segmenter", "min_area", "tile_size")
            return f"""(
                SELECT concat('{{{first}', string_agg(', "' || name || '": ' || value, ''), '}}')
                FROM {database}.main.ingest_settings WHERE name IN {names}
            )"""
    return "'{}'"
