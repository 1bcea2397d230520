"""One ingest, from its sources to its report."""

import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from duckdb import DuckDBPyConnection

from ..errors import ArgumentError, ImageError
from ..storage.aside import is_aside
from ..storage.retiring import NO_ERROR
from ..storage.settings import refuse_partial_change
from ..udfs.imaging.formats import NO_VALID_PIXEL
from ..udfs.settings import Settings
from ..udfs.values import Analysis
from ..work.pool import Runner
from .blobs import is_table, read_blobs
from .changes import is_gone, stored_files
from .dataset_changes import DatasetChanges
from .datasets import Dataset, open_datasets, store_other_columns
from .files import Content, Entry, Listing
from .folders import Folders, parent
from .jobs import Done, Failed, Job, Measured, Outcome, Tiles
from .kept_cuts import KeptCuts
from .masks import Masks
from .relocation import Relocation
from .report import Progress, Report
from .sources import list_sources, listed
from .writer import Writer


class Ingest:
    def __init__(
        self,
        connection: DuckDBPyConnection,
        settings: Settings,
        masks: Masks | None,
        runner: Runner,
        progress: Progress,
        rescan: bool,
    ) -> None:
        self._started, self._connection = time.monotonic(), connection
        self.settings, self.masks, self.runner, self.progress, self.rescan = settings, masks, runner, progress, rescan
        self.report = Report()
        self.stored = stored_files(connection)
        self.writer = Writer(connection, settings, self.stored, self.report, rescan)
        self._kept_cuts = KeptCuts(connection, self.stored, rescan)
        errors = connection.execute(
            "SELECT path, reason, stamp FROM ingest_errors WHERE reason != ?", [NO_ERROR]
        ).fetchall()
        self.listed_errors = {path: (reason, stamp) for path, reason, stamp in errors}
        # Sizes that several files have. Only such a file can be a copy, so only it is hashed ahead.
        self.shared_sizes: set[int] = set()
        # For each content: the path whose rows a copy can take, and why it failed, if it did.
        self.originals: dict[Content, str] = {}
        self.failures: dict[str, Failed] = {}
        self.absent: list[str] = []
        self.relocation: Relocation | None = None

    def run(self, source: Any, exclude: list[str] | None, image_column: str | None) -> Report:
        datasets = [] if is_table(source) else open_datasets(source := listed(source), image_column, self.report)
        try:
            entries: Iterable[Entry]
            if datasets:
                entries = self._new_rows(datasets)
            elif is_table(source):
                entries = self._new_blobs(read_blobs(source, image_column))
            else:
                entries = self._new_files(source, exclude)
            self._analyze(entries)
        finally:
            self.runner.close()
            self.progress.close()
            self.writer.commit()
        self.report.missing = len({*self.absent, *self.writer.set_aside} & self.stored.keys())
        if self.report.succeeded:
            self.writer.keep_settings()
            store_other_columns(self._connection, datasets)
        if self.masks:
            self.masks.add_findings(self.report, stored_files(self._connection))
        self.report.seconds = time.monotonic() - self._started
        return self.report

    def _new_files(self, source: Any, exclude: list[str] | None) -> list[Entry]:
        """Settle all that needs no analysis, and give the files that do."""
        folders = Folders(self._connection)
        listing = list_sources(source, self.stored, self.listed_errors, folders, exclude, self.masks)
        if self.rescan:
            refuse_partial_change(self._connection, self.settings, listing.entries)
        folders.save()
        self.report.skipped, self.report.skipped_suffixes = listing.skipped.total(), dict(listing.skipped.most_common())
        for path, reason in listing.unreadable.items():
            self.writer.fail(Entry(path, 0), Failed(reason))
        entries = list(filter(self._attach_mask, listing.entries.values()))

        relocation = Relocation(self._connection, self.stored, listing, folders, self.writer, self._look_at)
        relocation.follow_links()
        relocation.return_home()
        changed = relocation.follow_contents(list(filter(self._has_changed, entries)))
        changed = entries if self.rescan else changed
        self._mark_absences(listing, folders)
        relocation.note_vanished(changed)
        self.relocation = relocation

        replaced = {entry.path for entry in changed}
        kept = {entry.path for entry in entries} - replaced - self.report.errors.keys()
        self.report.moved, self.report.unchanged = len(kept & relocation.arrivals), len(kept - relocation.arrivals)
        if changed:
            stale = self.stored if self.rescan else replaced
            self.originals = {
                row.content(): path for path, row in self.stored.items() if path not in stale and not is_aside(path)
            }
            sizes = Counter(file.file_size for files in (changed, self.stored.values()) for file in files)
            self.shared_sizes = {size for size, count in sizes.items() if count > 1}
        self.progress.begin(len(changed))
        return sorted(changed, key=lambda entry: entry.path not in self.stored)

    def _attach_mask(self, entry: Entry) -> bool:
        if self.masks:
            try:
                self.masks.attach(entry)
            except ImageError as error:
                self.writer.fail(entry, Failed(str(error)))
                if (
                    self.rescan
                    and (row := self.stored.get(entry.path))
                    and self.masks.is_anothers(entry.path, row.mask_hash)
                ):
                    self.writer.give_up([entry.path], "had the regions of another image")
                return False
        return True

    def _has_changed(self, entry: Entry) -> bool:
        """Whether a file differs from its rows, or from when it failed."""
        stored = self.stored.get(entry.path)
        reason, stamp = self.listed_errors.get(entry.path, ("", None))
        if stored and stored.matches(entry):
            if reason:
                self.writer.forget_errors([entry.path])
        elif reason and stamp == entry.stamp(self.settings) and not self.rescan:
            self.report.errors[entry.path] = reason
        else:
            return True
        return False

    def _mark_absences(self, listing: Listing, folders: Folders) -> None:
        unlisted = (
            path for path, row in self.stored.items() if path not in listing.entries and row.modified_ns is not None
        )
        gone = [
            path for path in unlisted if listing.covers(path) and (is_gone(path) or folders.is_binned(parent(path)))
        ]
        self.absent = gone
        self.writer.mark_missing(gone, True)
        self.writer.mark_missing([path for path in listing.entries if path in self.stored], False)
        stale = self.listed_errors.keys() - listing.entries.keys() - listing.unreadable.keys()
        self.writer.forget_errors([path for path in stale if listing.covers(path)])

    def _new_rows(self, datasets: list[Dataset]) -> Iterator[Entry]:
        changes, analysed = DatasetChanges(datasets, self.stored, self.writer), set()
        for entry in self._new_blobs(changes.entries()):
            analysed.add(entry.path)
            yield entry
        self.absent = changes.absent
        self.report.moved = len(changes.arrivals - analysed - self.report.errors.keys())
        self.report.unchanged -= self.report.moved

    def _new_blobs(self, entries: Iterator[Entry]) -> Iterator[Entry]:
        names: dict[str, str | None] = {}
        for entry in entries:
            if entry.path in names:
                if names[entry.path] != entry.content_hash:
                    raise ArgumentError(f"two different images have the name {entry.path!r}: names must be unique")
                self.report.skipped += 1
                continue
            names[entry.path] = entry.content_hash
            if entry.fault:
                self.writer.fail(entry, Failed(entry.fault))
            elif self._attach_mask(entry) and (self._has_changed(entry) or self.rescan):
                yield entry
            elif entry.path not in self.report.errors:
                self.report.unchanged += 1

    def _analyze(self, entries: Iterable[Entry]) -> None:
        copies: list[tuple[Entry, str]] = []

        def originals() -> Iterator[Entry]:
            for entry in entries:
                content = entry.content() if entry.content_hash or entry.file_size in self.shared_sizes else None
                original = self.originals.setdefault(content, entry.path) if content else entry.path
                # A file that has rows is analysed even so, to see which of its ids stay.
                if original == entry.path or entry.path in self.stored:
                    yield entry
                else:
                    entry.blob = None
                    copies.append((entry, original))
                    self.progress.advance()

        for entry, outcome in self._outcomes(originals()):
            if not self._must_wait(entry, outcome):
                self._store(entry, outcome)
        self.writer.commit()
        for entry, outcome in self._outcomes(self.relocation.release() if self.relocation else ()):
            self._store(entry, outcome)
        self.writer.commit()
        for entry, original in copies:
            if original in self.report.errors:
                self.writer.fail(entry, self.failures.get(original) or Failed(self.report.errors[original]))
        self.writer.copy([(entry, original) for entry, original in copies if original not in self.report.errors])

    def _outcomes(self, entries: Iterable[Entry]) -> Iterator[tuple[Entry, Done | Failed]]:
        """Results come in the order of the files, so ids do not depend on the workers."""
        in_flight: deque[tuple[Entry, Future[Outcome]]] = deque()
        for entry in entries:
            in_flight.append((entry, self.runner.submit(self._job(entry))))
            while in_flight and (len(in_flight) >= self.runner.window or in_flight[0][1].done()):
                yield self._finish(*in_flight.popleft())
        while in_flight:
            yield self._finish(*in_flight.popleft())

    def _must_wait(self, entry: Entry, outcome: Done | Failed) -> bool:
        if not self.relocation or isinstance(outcome, Failed) or not self.relocation.may_hold_back(entry):
            return False
        images = self._first_images(entry, outcome)
        return bool(images) and self.relocation.holds_back(entry, images)

    def _job(self, entry: Entry, tiles: Tiles | None = None) -> Job:
        return Job(entry, self.settings, tiles, *self._kept_cuts.of(entry, tiles))

    def _finish(self, entry: Entry, future: "Future[Outcome]") -> tuple[Entry, Done | Failed]:
        while True:
            try:
                outcome = future.result(timeout=0.5)
                break
            except TimeoutError:  # One slow file must not hold back the finished ones.
                self.writer.commit_if_due()
        if isinstance(outcome, Measured):
            if self.settings.measured_range is None:
                self.settings = replace(self.settings, measured_range=outcome.range)
                self.writer.use(self.settings)
            return self._finish(entry, self.runner.submit(self._job(entry)))
        entry.blob = None
        if isinstance(outcome, Done):
            entry.content_hash = outcome.content_hash
        return entry, outcome

    def _look_at(self, entries: Iterable[Entry]) -> Iterator[tuple[Entry, list[Analysis]]]:
        for entry, outcome in self._outcomes(entries):
            self.progress.advance()
            if isinstance(outcome, Done) and (images := self._first_images(entry, outcome)):
                yield entry, images

    def _first_images(self, entry: Entry, outcome: Done) -> list[Analysis]:
        """For a large raster, the first tiles that hold anything stand for the whole."""
        with suppress(ImageError):
            return outcome.images or next(filter(None, self._tiles(entry, outcome.rest)))
        return []

    def _store(self, entry: Entry, outcome: Done | Failed) -> None:
        if isinstance(outcome, Done):
            if outcome.warning:
                self.writer.warn(entry.path, outcome.warning)
            try:
                if outcome.rest:
                    self.writer.add_in_parts(entry, self._tiles(entry, outcome.rest))
                else:
                    self.writer.add(entry, outcome.images)
            except ImageError as error:
                outcome = Failed(str(error), error.lasting)
        if isinstance(outcome, Failed):
            self.failures[entry.path] = outcome
            self.writer.fail(entry, outcome)
        self.progress.advance()
        self.writer.commit_if_due()

    def _tiles(self, entry: Entry, runs: tuple[Tiles, ...]) -> Iterator[list[Analysis]]:
        """A large raster's tiles in order, from all the workers."""
        futures = (self.runner.submit(self._job(entry, run)) for run in runs)
        in_flight, found = deque(islice(futures, max(self.runner.window // 4, 1))), 0
        for done in range(1, len(runs) + 1):
            outcome = in_flight.popleft().result()
            if isinstance(outcome, Failed):
                raise ImageError(*outcome)
            assert isinstance(outcome, Done)
            in_flight.extend(islice(futures, 1))
            found += len(outcome.images)
            self.progress.within(done / len(runs))
            yield outcome.images
        if not found:
            raise ImageError(NO_VALID_PIXEL)
