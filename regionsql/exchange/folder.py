"""A whole library as a folder of Parquet files, one a table."""

from pathlib import Path

from duckdb import DuckDBPyConnection

from ..storage.rows import IMAGE_TABLES
from ..storage.statements import literal, transaction

TABLES = (*IMAGE_TABLES, "ingest_errors", "ingest_settings", "regionsql_library")


def write_tables(connection: DuckDBPyConnection, folder: Path) -> None:
    with transaction(connection):
        for table in TABLES:
            connection.execute(f"COPY {table} TO {literal(str(folder / f'{table}.parquet'))} (COMPRESSION zstd)")
