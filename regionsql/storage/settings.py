"""The ingest settings that a library remembers."""

import json
from dataclasses import asdict
from typing import Any

from duckdb import DuckDBPyConnection

from ..errors import LibraryError
from ..udfs.settings import Settings
from .statements import scalar


def stored_settings(connection: DuckDBPyConnection, table: str = "ingest_settings") -> dict[str, Any]:
    rows = connection.execute(f"SELECT name, value FROM {table} ORDER BY name").fetchall()
    return {name: json.loads(value) for name, value in rows}


def has_rasters(connection: DuckDBPyConnection, table: str = "images") -> bool:
    return scalar(connection, f"SELECT EXISTS (FROM {table} WHERE tile_x IS NOT NULL)")


def settle(connection: DuckDBPyConnection, asked: dict[str, Any]) -> Settings:
    """The stored settings plus those asked for, which may differ only while there are no images."""
    stored = stored_settings(connection)
    settings = Settings(**stored | {name: value for name, value in asked.items() if value is not None})
    if scalar(connection, "SELECT EXISTS (FROM images)") and (
        conflict := settings.conflict(Settings(**stored), has_rasters(connection))
    ):
        raise LibraryError(
            f"this library was made with {conflict}, and the two kinds of region do not compare. "
            "Leave the option out to add to it, or rebuild by ingesting into a new file"
        )
    return settings


def store_settings(connection: DuckDBPyConnection, settings: Settings) -> None:
    """Call this inside a transaction."""
    connection.execute("DELETE FROM ingest_settings")
    rows = [(name, json.dumps(value)) for name, value in asdict(settings).items()]
    connection.executemany("INSERT INTO ingest_settings VALUES (?, ?)", rows)
