"""Committing an ingest's results in batches. A file is stored whole or not at all."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from typing import Any

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..db.housekeeping import drop_cached_blocks, in_bulk
from ..db.lease import holding
from ..db.statements import registered, scalar, upsert
from ..db.transactions import transaction
from ..db.turns import turn
from ..errors import ImageError
from ..format.layout import Layout
from ..storage.copying import copy_images
from ..storage.last_rows import reopen_last_rows
from ..storage.refusals import change_what_can, refusal
from ..storage.retiring import retire_errors
from ..storage.rows import FILE, IMAGE_TABLES
from ..storage.settings import store_settings, stored_settings
from ..udfs.imaging.heap import keep_freed_memory
from ..udfs.settings import Settings
from ..udfs.values import Analysis, Row
from ..work.batches import BatchWriter
from ..work.jobs import Failed
from ..work.spool import spooled
from . import former
from .entry import Entry
from .report import Report
from .returns import PathsAside
from .revision import Revision
from .stored_files import Stored

# A crash costs at most this much finished work.
BATCH_SECONDS = 1.0
BATCH_IMAGES = 512
_REGIONS_A_TILE = 1000
_REPLACED = "shows another picture now"


def _file_row(entry: Entry) -> Row:
    return {name: getattr(entry, name) for name in FILE.names if name != "missing"} | {"missing": False}


def _with_origins(pairs: list[tuple[str, Entry]]) -> pa.Table:
    rows = [_file_row(entry) | {"origin": origin, "place": place} for place, (origin, entry) in enumerate(pairs)]
    return pa.Table.from_pylist(rows, pa.schema([*FILE, ("origin", pa.string()), ("place", pa.int64())]))


class Writer(BatchWriter[tuple[Entry, list[Analysis]]]):
    def __init__(
        self,
        connection: DuckDBPyConnection,
        settings: Settings,
        stored: dict[str, Stored],
        report: Report,
        rescan: bool,
    ) -> None:
        super().__init__(connection, BATCH_SECONDS, BATCH_IMAGES)
        self._stored, self._report, self._rescan = stored, report, rescan
        self.settings, self._settings_saved = settings, False
        self._failures: list[tuple[str, str, str | None]] = []
        # The paths under which rows were set aside.
        self.set_aside: list[str] = []
        self._paths_aside = PathsAside(stored)
        self._reopened: set[str] = set()

    def use(self, settings: Settings) -> None:
        self.settings, self._settings_saved = settings, False

    def add(self, entry: Entry, images: list[Analysis]) -> None:
        self._batch.append((entry, images))

    def add_in_parts(self, entry: Entry, parts: Callable[[], Iterable[list[Analysis]]], tiles: int) -> None:
        """Store a large raster as its tiles arrive, in one transaction. If its parts raise, nothing changes.

        Where the library is shared, they gather on disk first, so that it is held only while they are written.
        """

        def store() -> None:
            self._store([entry], ([(_file_row(entry), tile) for tile in part] for part in ready()))

        self.commit()
        keep_freed_memory()
        try:
            with (
                spooled(parts(), self._lease.folder) if self._lease else nullcontext(parts) as ready,
                holding(self._connection),
            ):
                in_bulk(self._connection, store, tiles * _REGIONS_A_TILE, own_connections=2)
        except duckdb.ConstraintException as error:
            raise ImageError(refusal(error), lasting=False) from None

    def fail(self, entry: Entry, failure: Failed) -> None:
        """List the error. Rows that the file already has stay."""
        reason = self._report.errors[entry.path] = failure.reason.encode(errors="backslashreplace").decode()
        self._failures.append((entry.path, reason, entry.stamp(self.settings) if failure.lasting else None))

    def _write(self, batch: list[tuple[Entry, list[Analysis]]]) -> None:
        if not (batch or self._failures):
            return
        with holding(self._connection):
            self._store_what_can(batch, self._store_files)
            # A relation of blobs is a query that is still running, and needs its memory.
            if batch and not any(entry.is_blob for entry, _ in batch):
                drop_cached_blocks(self._connection, own_connections=2)

    def _store_what_can(self, batch: list[tuple[Entry, Any]], store: Callable[[list[tuple[Entry, Any]]], None]) -> None:
        """A user's constraint costs only the files that break it."""
        if refused := change_what_can(batch, store):
            for (entry, _), reason in refused:
                self.fail(entry, Failed(reason))
            self._store([], [])

    def _store_files(self, files: list[tuple[Entry, list[Analysis]]]) -> None:
        images = [(_file_row(entry), image) for entry, analyses in files for image in analyses]
        self._store([entry for entry, _ in files], [images])

    def _store(self, entries: list[Entry], parts: Iterable[list[tuple[Row, Analysis]]]) -> None:
        revised = [entry.path for entry in entries if entry.path in self._stored]
        revision = Revision(self._connection, revised, self._paths_aside.of(entries))
        self._reopen(IMAGE_TABLES if entries else ())
        self._reopen(["ingest_errors"] if self._failures else ())
        with transaction(self._connection), revision.begun():
            regions = revision.store(parts, self._rescan)
            self._note_stored(entries)
            self._list_errors(self._failures)
        self._failures, self._settings_saved = [], self._settings_saved or bool(entries)
        self._note_aside(revision)
        self._count(entries, regions)

    def _reopen(self, tables: Iterable[str]) -> None:
        """Before their first new rows."""
        for table in tables:
            if table not in self._reopened:
                reopen_last_rows(self._connection, table)
                self._reopened.add(table)

    def _note_aside(self, revision: Revision, why: str = _REPLACED) -> None:
        for path, aside in revision.aside.items():
            self._stored[aside] = self._stored[path]._replace(missing=True)
            self.set_aside.append(aside)
            self._paths_aside.add(aside)
            if path in revision.replaced:
                del self._stored[path]
            change = why if path in revision.replaced else "has lost a part that you wrote on"
            self.warn(path, f"{change}. What you wrote stays with a missing image, {aside}")
        for path in revision.returns.emptied:
            self._stored.pop(path, None)

    def warn(self, path: str, note: str) -> None:
        self._report.warn(path, note)

    def copy(self, copies: list[tuple[Entry, str]]) -> None:
        """Give each new entry its own rows, like those of the path beside it."""
        for start in range(0, len(copies), 10_000):
            self._store_what_can(copies[start : start + 10_000], self._store_copies)

    def _store_copies(self, copies: list[tuple[Entry, str]]) -> None:
        entries, rows = [entry for entry, _ in copies], _with_origins([(origin, entry) for entry, origin in copies])
        self._reopen(IMAGE_TABLES)
        with transaction(self._connection), registered(self._connection, "_rq_copies", rows):
            _, regions = copy_images(
                self._connection,
                "SELECT c.*, i.image_id AS old_id FROM _rq_copies c JOIN images i ON i.path = c.origin",
            )
            self._note_stored(entries)
        self._count(entries, regions)

    def move(self, moves: dict[str, Entry], unreachable: Sequence[str] = ()) -> None:
        """Point rows at their files' new paths, all at once, since files may have swapped names.

        `unreachable` lists the origins whose files may still exist.
        """
        if not moves:
            return
        # Others were moved over these.
        self.give_up([entry.path for entry in moves.values() if entry.path in self._stored and entry.path not in moves])
        layout = Layout.of(self._connection)
        changes = ", ".join(f"{layout.name(name)} = m.{name}" for name in FILE.names)
        with (
            transaction(self._connection),
            registered(self._connection, "_rq_moves", _with_origins([*moves.items()])),
        ):
            former.record(self._connection, {origin: entry.path for origin, entry in moves.items()}, list(unreachable))
            self._connection.execute(f"UPDATE images SET {changes} FROM _rq_moves m WHERE images.path = m.origin")
            self.forget_errors([entry.path for entry in moves.values()])
        rows = {entry.path: self._stored.pop(origin) for origin, entry in moves.items()}
        self._stored |= {path: row._replace(missing=False) for path, row in rows.items()}

    def give_up(self, paths: list[str], why: str = _REPLACED) -> None:
        """The rows of these files are not theirs."""
        if paths:
            revision = Revision(self._connection, paths)
            with transaction(self._connection), revision.begun():
                revision.clear()
            self._note_aside(revision, why)
            for path in paths:
                self._stored.pop(path, None)

    def take_back(self, paths: list[str]) -> None:
        """Files that this very ingest has added."""
        if paths:
            own = "SELECT count(*) FROM regions JOIN images USING (image_id) WHERE path IN (SELECT unnest(?))"
            self._report.regions -= scalar(self._connection, own, [paths])
            self._report.added -= len(paths)
            self.give_up(paths)

    def keep_settings(self) -> None:
        """Call this only once a file has gone through: a mistake that fails them all is not to be remembered."""
        if not self._settings_saved and Settings(**stored_settings(self._connection)) != self.settings:
            with transaction(self._connection):
                store_settings(self._connection, self.settings)

    def mark_missing(self, paths: list[str], missing: bool) -> None:
        if paths := [path for path in paths if self._stored[path].missing != missing]:
            with transaction(self._connection):
                self._connection.execute(
                    "UPDATE images SET missing = ? WHERE path IN (SELECT unnest(?))", [missing, paths]
                )
            self._stored |= {path: self._stored[path]._replace(missing=missing) for path in paths}

    def forget_errors(self, paths: list[str]) -> None:
        with turn(self._connection):
            retire_errors(self._connection, paths)

    def _note_stored(self, entries: list[Entry]) -> None:
        if entries and not self._settings_saved:
            store_settings(self._connection, self.settings)
        self.forget_errors([entry.path for entry in entries])

    def _list_errors(self, failures: list[tuple[str, str, str | None]]) -> None:
        if failures:
            rows = {path: {"path": path, "reason": reason, "stamp": stamp} for path, reason, stamp in failures}
            upsert(self._connection, "ingest_errors", pa.Table.from_pylist(list(rows.values())), "path")

    def _count(self, entries: list[Entry], regions: int) -> None:
        updated = sum(entry.path in self._stored for entry in entries)
        self._report.updated += updated
        self._report.added += len(entries) - updated
        self._report.regions += regions
