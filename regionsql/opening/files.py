"""Opening and creating the DuckDB file."""

import tempfile
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from ..db.errors import OpenInOtherMode
from ..db.first_values import settle
from ..db.locks import Locks
from ..db.statements import connection_count, scalar
from ..errors import LibraryError, one_line
from ..ground.stitch import stitch
from ..macros.kernels import add_kernels
from ..udfs.names import path_to_text
from ..udfs.native.cached import link_into_duckdb
from .migrate import migrate

# DuckDB 2's own default cannot be opened from 1.4 and 1.5 shells.
STORAGE_VERSION = "v1.4.0"
LOCK_WAIT_SECONDS = 5.0
# From this many bytes on, a library's scans are slow enough to be worth the one wait for the native functions.
WORTH_A_BUILD = 20_000_000


def open_library(
    path: Path | None, read_only: bool, create: bool = True, wait: float | None = None, with_files: bool = True
) -> DuckDBPyConnection:
    """A connection to a library with the kernels on it. With no path, it lives in memory. An endless `wait` is announced."""
    link_into_duckdb(may_build=path is not None and path.is_file() and path.stat().st_size > WORTH_A_BUILD)
    if path is None:
        connection = duckdb.connect()
    else:
        if not check_path(path, may_be_absent=create and not read_only):
            _create(path.resolve())
        connection = _connect(path, read_only, LOCK_WAIT_SECONDS if wait is None else wait)
    try:
        # DuckDB would also open a CSV, Parquet or SQLite file as if it were a database.
        kind = "SELECT type = 'duckdb' AND path IS NOT NULL FROM duckdb_databases() WHERE database_name = current_database()"
        if path and not scalar(connection, kind):
            raise LibraryError(f"{path} is not a valid DuckDB database")
        if path and connection_count(connection) == 1:
            settle(connection)  # A killed program may have left its log.
        add_kernels(connection, with_files)
        if migrate(connection, str(path), read_only):
            stitch(connection)
    except BaseException:
        connection.close()
        raise
    return connection


def check_path(path: Path, may_be_absent: bool = False) -> bool:
    """Refuse one that no library can have. Gives whether a file is there."""
    if path_to_text(path) != str(path):
        raise LibraryError(f"DuckDB cannot open {path_to_text(path)}: its path must be UTF-8")
    if path.is_dir():
        raise LibraryError(f"{path} is a folder, not a library file")
    is_there = path.exists() and path.stat().st_size > 0
    if not (is_there or may_be_absent):
        raise LibraryError(f"there is no library at {path}")
    return is_there


def _create(path: Path) -> None:
    """Build the file aside and move it in, so that a crash leaves a whole library or none."""
    if not path.parent.is_dir():
        raise LibraryError(f"cannot create {path}: the folder {path.parent} does not exist")
    try:
        with tempfile.TemporaryDirectory(prefix=".regionsql-", dir=path.parent) as folder:
            draft = Path(folder, "draft.duckdb")
            with duckdb.connect(draft, config={"storage_compatibility_version": STORAGE_VERSION}) as connection:
                add_kernels(connection)
                migrate(connection, str(path), read_only=False)
                connection.execute("CHECKPOINT")
            _publish(draft, path)
    except (OSError, duckdb.IOException) as error:
        raise LibraryError(f"cannot create {path}: {getattr(error, 'strerror', None) or one_line(error)}") from error


def _publish(draft: Path, path: Path) -> None:
    if path.exists() and path.stat().st_size:
        return
    # The log of a deleted library must not be replayed into this one.
    Path(f"{path}.wal").unlink(missing_ok=True)
    try:
        path.hardlink_to(draft)  # Unlike a rename, this cannot replace a library that another process just made.
    except OSError:
        if not path.exists() or not path.stat().st_size:
            draft.replace(path)


def _connect(path: Path, read_only: bool, wait: float) -> DuckDBPyConnection:
    locks = Locks(path)
    try:
        connection = locks.wait_for(lambda: duckdb.connect(path, read_only=read_only), wait)
    except duckdb.Error as error:
        kind = OpenInOtherMode if isinstance(error, duckdb.ConnectionException) else LibraryError
        raise kind(f"cannot open {path}: {one_line(error)}") from error
    if not read_only and locks.may_have_job and connection_count(connection) == 1:
        connection.execute("SET max_vacuum_tasks = 0")  # As the job itself has it: see `appending`.
    return connection
