"""Adding other libraries, or their exports, to a library."""

import glob
import tempfile
from pathlib import Path

from duckdb import DuckDBPyConnection

from ..errors import ArgumentError, LibraryError
from ..ingest.report import Report
from ..storage import scripts
from ..storage.copying import copy_images
from ..storage.files import open_library
from ..storage.interrupts import interruptible
from ..storage.rows import FILE
from ..storage.settings import merged_settings, store_settings
from ..storage.statements import literal, scalar, transaction
from .folder import TABLES, write_tables

_PREFIX = "_rq_other_"


def merge(connection: DuckDBPyConnection, home: Path | None, sources: list[Path]) -> Report:
    """All the sources are added, or none is."""
    report = Report()
    with transaction(connection):
        for source in sources:
            if home and source.exists() and source.samefile(home):
                raise ArgumentError(f"cannot merge {source} into itself")
            with tempfile.TemporaryDirectory(prefix=".regionsql-", dir=home and home.parent) as scratch:
                if not source.is_dir():
                    _export(source, Path(scratch))
                _open(connection, source if source.is_dir() else Path(scratch), source)
                _add(connection, source, report)
    return report


def _export(source: Path, folder: Path) -> None:
    """Through Parquet and not ATTACH, since DuckDB cannot attach a file that this process has open."""
    try:
        other = open_library(source, read_only=True)
    except LibraryError as error:
        if "different configuration" not in str(error):
            raise
        other = open_library(source, read_only=False, create=False)
    with other, interruptible(other):
        write_tables(other, folder)


def _open(connection: DuckDBPyConnection, folder: Path, source: Path) -> None:
    for table in TABLES:
        if not (file := folder / f"{table}.parquet").is_file():
            raise LibraryError(f"{source} is not a regionsql export: it has no {file.name}")
        path = literal(glob.escape(str(file)))
        connection.execute(
            f"CREATE OR REPLACE TEMP VIEW {_PREFIX}{table} AS FROM read_parquet({path}, hive_partitioning = false)"
        )
    version = scalar(connection, f"SELECT max(format_version) FROM {_PREFIX}regionsql_library")
    if version != len(scripts.migrations()):
        raise LibraryError(
            f"{source} has format {version}, and this regionsql merges format {len(scripts.migrations())}"
        )


def _add(connection: DuckDBPyConnection, source: Path, report: Report) -> None:
    if scalar(connection, f"SELECT EXISTS (FROM {_PREFIX}images)"):
        store_settings(connection, merged_settings(connection, _PREFIX, source))

    shared = connection.execute(
        f"""SELECT count(DISTINCT path), min(path) FILTER (a.content IS DISTINCT FROM b.content)
        FROM (SELECT DISTINCT path, [content_hash, mask_hash, side_hash] AS content FROM images) a
        JOIN (SELECT DISTINCT path, [content_hash, mask_hash, side_hash] AS content FROM {_PREFIX}images) b USING (path)"""
    ).fetchall()
    [(unchanged, clash)] = shared
    if clash is not None:
        raise LibraryError(
            f"{source} holds another image at {clash}: ingest that file again in both, or rename it in one"
        )

    new = f"FROM {_PREFIX}images ANTI JOIN images USING (path)"
    report.unchanged += unchanged
    report.added += scalar(connection, f"SELECT count(DISTINCT path) {new}")
    connection.execute(f"DELETE FROM ingest_errors WHERE path IN (SELECT path {new})")
    report.regions += copy_images(
        connection, f"SELECT image_id AS old_id, 0 AS place, {', '.join(FILE.names)} {new}", _PREFIX
    )[1]
    connection.execute(
        f"""INSERT INTO ingest_errors BY NAME SELECT path, reason, stamp
        FROM {_PREFIX}ingest_errors ANTI JOIN ingest_errors USING (path) ANTI JOIN images USING (path)"""
    )
