"""Removing the rows of files that are gone."""

import os
from functools import cache
from pathlib import Path

from duckdb import DuckDBPyConnection

from ..storage.rows import IMAGE_TABLES, delete_files
from ..storage.statements import transaction
from ..udfs.names import text_to_path
from .changes import is_gone, stored_files
from .files import walk


def missing_files(connection: DuckDBPyConnection, library: Path | None) -> list[str]:
    """The files that are gone now, and that an ingest marked or whose folder is still in use.

    So a drive that was only unplugged since the last ingest loses nothing. Nor does a file that
    has only moved within the library's folders.
    """

    @cache
    def in_use(folder: str) -> bool:
        try:
            with os.scandir(text_to_path(folder)) as children:
                return any(children)
        except OSError:
            return False

    files = {path: row for path, row in stored_files(connection).items() if row.modified_ns is not None}
    folder_of = {path: os.path.dirname(path) for path in files}  # noqa: PTH120
    gone = [path for path, row in files.items() if is_gone(path) and (row.missing or in_use(folder_of[path]))]
    if not gone:
        return []
    excluded = [os.path.realpath(library)] if library else []
    sizes = {files[path].file_size for path in gone}
    listing = walk(sorted(map(text_to_path, set(folder_of.values()))), files, excluded)
    strangers = (entry for entry in listing.entries.values() if entry.path not in files and entry.file_size in sizes)
    moved = {entry.content_hash for entry in strangers if entry.content()}
    return [path for path in gone if files[path].content_hash not in moved]


def remove(connection: DuckDBPyConnection, paths: list[str]) -> None:
    """Also clears what a user's DELETE FROM images left in the other tables."""
    with transaction(connection):
        delete_files(connection, paths)
        connection.execute("DELETE FROM ingest_errors WHERE path IN (SELECT unnest(?::VARCHAR[]))", [paths])
        for table in IMAGE_TABLES[1:]:
            connection.execute(f"DELETE FROM {table} WHERE image_id NOT IN (SELECT image_id FROM images)")
