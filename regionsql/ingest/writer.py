"""Committing an ingest's results in batches. A file is stored whole or not at all."""

import time
from collections.abc import Iterable

import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..storage.housekeeping import drop_cached_blocks
from ..storage.rows import FILE, copy_images, delete_files, insert_images
from ..storage.settings import store_settings
from ..storage.statements import registered, transaction
from ..udfs.settings import Settings
from ..udfs.values import Analysis, Row
from .changes import Stored
from .files import Entry
from .jobs import Failed
from .report import Report

# A crash costs at most this much finished work.
BATCH_SECONDS = 1.0
BATCH_IMAGES = 512


def _file_row(entry: Entry) -> Row:
    return {name: getattr(entry, name) for name in FILE.names if name != "missing"} | {"missing": False}


def _with_origins(pairs: list[tuple[str, Entry]]) -> pa.Table:
    rows = [_file_row(entry) | {"origin": origin, "place": place} for place, (origin, entry) in enumerate(pairs)]
    return pa.Table.from_pylist(rows, pa.schema([*FILE, ("origin", pa.string()), ("place", pa.int64())]))


class Writer:
    def __init__(
        self, connection: DuckDBPyConnection, settings: Settings, stored: dict[str, Stored], report: Report
    ) -> None:
        self._connection, self._stored, self._report = connection, stored, report
        self._settings, self._settings_saved = settings, False
        self._files: list[tuple[Entry, list[Analysis]]] = []
        self._failures: list[tuple[str, str, str | None]] = []
        self._due = time.monotonic() + BATCH_SECONDS

    def use(self, settings: Settings) -> None:
        self._settings, self._settings_saved = settings, False

    def add(self, entry: Entry, images: list[Analysis]) -> None:
        self._files.append((entry, images))

    def add_in_parts(self, entry: Entry, parts: Iterable[list[Analysis]]) -> None:
        """Store a large raster as its tiles arrive, in one transaction. If `parts` raises, nothing changes."""
        self.commit()
        with transaction(self._connection):
            self._make_room([entry])
            regions = sum(
                insert_images(self._connection, [(_file_row(entry), tile) for tile in part]) for part in parts
            )
        self._count([entry], regions)

    def fail(self, entry: Entry, failure: Failed) -> None:
        """List the error. Rows that the file already has stay."""
        reason = self._report.errors[entry.path] = failure.reason.encode(errors="backslashreplace").decode()
        self._failures.append((entry.path, reason, entry.stamp(self._settings) if failure.lasting else None))

    def commit_if_due(self) -> None:
        if len(self._files) >= BATCH_IMAGES or time.monotonic() > self._due:
            self.commit()

    def commit(self) -> None:
        files, failures, self._files, self._failures = self._files, self._failures, [], []
        if files or failures:
            entries = [entry for entry, _ in files]
            with transaction(self._connection):
                self._make_room(entries)
                regions = insert_images(
                    self._connection,
                    [(_file_row(entry), image) for entry, images in files for image in images],
                )
                self._list_errors(failures)
            self._count(entries, regions)
            self._settings_saved = True
            # A relation of blobs is a query that is still running, and needs its memory.
            if all(entry.modified_ns is not None for entry in entries) and entries:
                drop_cached_blocks(self._connection, own_connections=2)
        self._due = time.monotonic() + BATCH_SECONDS

    def copy(self, copies: list[tuple[str, Entry]]) -> None:
        """Give each entry its own rows, like those of the path beside it."""
        for start in range(0, len(copies), 10_000):
            batch = copies[start : start + 10_000]
            entries = [entry for _, entry in batch]
            with (
                transaction(self._connection),
                registered(self._connection, "_rq_copies", _with_origins(batch)),
            ):
                self._make_room(entries)
                _, regions = copy_images(
                    self._connection,
                    "SELECT c.*, i.image_id AS old_id FROM _rq_copies c JOIN images i ON i.path = origin",
                )
            self._count(entries, regions)

    def move(self, moves: dict[str, Entry]) -> None:
        """Point rows at their files' new paths, all at once, since files may have swapped names."""
        if not moves:
            return
        targets = [entry.path for entry in moves.values()]
        changes = ", ".join(f"{name} = m.{name}" for name in FILE.names)
        with (
            transaction(self._connection),
            registered(self._connection, "_rq_moves", _with_origins([*moves.items()])),
        ):
            delete_files(self._connection, [path for path in targets if path in self._stored and path not in moves])
            self._connection.execute(f"UPDATE images SET {changes} FROM _rq_moves m WHERE images.path = m.origin")
            self.forget_errors(targets)
        rows = {entry.path: self._stored.pop(origin) for origin, entry in moves.items()}
        self._stored |= {path: row._replace(missing=False) for path, row in rows.items()}

    def mark_missing(self, paths: list[str], missing: bool) -> None:
        if paths := [path for path in paths if self._stored[path].missing != missing]:
            self._connection.execute("UPDATE images SET missing = ? WHERE path IN (SELECT unnest(?))", [missing, paths])

    def forget_errors(self, paths: list[str]) -> None:
        if paths:
            self._connection.execute("DELETE FROM ingest_errors WHERE path IN (SELECT unnest(?))", [paths])

    def _make_room(self, entries: list[Entry]) -> None:
        if not self._settings_saved:
            store_settings(self._connection, self._settings)
        delete_files(self._connection, [entry.path for entry in entries if entry.path in self._stored])
        self.forget_errors([entry.path for entry in entries])

    def _list_errors(self, failures: list[tuple[str, str, str | None]]) -> None:
        if failures:
            columns = [list(column) for column in zip(*failures, strict=True)]
            self.forget_errors([path for path, _, _ in failures])
            self._connection.execute(
                "INSERT INTO ingest_errors (path, reason, stamp) SELECT unnest(?), unnest(?), unnest(?)",
                columns,
            )

    def _count(self, entries: list[Entry], regions: int) -> None:
        updated = sum(entry.path in self._stored for entry in entries)
        self._report.updated += updated
        self._report.added += len(entries) - updated
        self._report.regions += regions
