"""One ingest, from its sources to its report."""

import os
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

from ..errors import ArgumentError, ImageError
from ..udfs.imaging.formats import NO_VALID_PIXEL
from ..udfs.names import path_to_text
from ..udfs.settings import Settings
from ..udfs.values import Analysis
from .blobs import is_table, read_blobs
from .changes import find_moves, find_relinked, is_gone, stored_files
from .files import Content, Entry, Listing, pattern_folders, resolve, walk
from .jobs import Done, Failed, Job, Measured, Outcome, Tiles
from .masks import Masks
from .pool import Runner
from .report import Progress, Report
from .writer import Writer


class Ingest:
    def __init__(
        self,
        connection: DuckDBPyConnection,
        settings: Settings,
        masks: Masks | None,
        runner: Runner,
        progress: Progress,
    ) -> None:
        self._started = time.monotonic()
        self.settings, self.masks, self.runner, self.progress = settings, masks, runner, progress
        self.report = Report()
        self.stored = stored_files(connection)
        self.writer = Writer(connection, settings, self.stored, self.report)
        errors = connection.execute("SELECT path, reason, stamp FROM ingest_errors").fetchall()
        self.listed_errors = {path: (reason, stamp) for path, reason, stamp in errors}
        # Sizes that several files have. Only such a file can be a copy, so only it is hashed ahead.
        self.shared_sizes: set[int] = set()
        # For each content: the path whose rows a copy can take, and why it failed, if it did.
        self.originals: dict[Content, str] = {}
        self.failures: dict[str, Failed] = {}
        self.relinked: set[str] = set()

    def run(self, source: Any, library: Path | None) -> Report:
        try:
            entries = self._new_blobs(read_blobs(source)) if is_table(source) else self._new_files(source, library)
            self._analyze(entries)
        finally:
            self.runner.close()
            self.progress.close()
            self.writer.commit()
        self.report.seconds = time.monotonic() - self._started
        return self.report

    def _new_files(self, source: Any, library: Path | None) -> list[Entry]:
        """Settle all that needs no analysis, and give the files that do."""
        listing = self._list(source, library)
        self.writer.move(relinked := find_relinked(self.stored, listing))
        self.relinked = {entry.path for entry in relinked.values()}
        changed = [entry for entry in listing.entries.values() if self._has_changed(entry)]
        moves = find_moves(changed, self.stored, listing)
        self.writer.move(moves)
        for origin, entry in moves.items():
            self._count_kept(entry, origin)
        self._mark_absences(listing)

        settled = {entry.path for entry in moves.values()}
        changed = [entry for entry in changed if entry.path not in settled]
        replaced = {entry.path for entry in changed}
        self.originals = {row.content(): path for path, row in self.stored.items() if path not in replaced}
        sizes = Counter(file.file_size for files in (changed, self.stored.values()) for file in files)
        self.shared_sizes = {size for size, count in sizes.items() if count > 1}
        self.progress.begin(len(changed))
        return changed

    def _list(self, source: Any, library: Path | None) -> Listing:
        sources = list(source) if isinstance(source, Iterable) and not isinstance(source, str | bytes) else [source]
        for each in sources:
            if not isinstance(each, str | os.PathLike) or each == "":
                raise ArgumentError(f"ingest takes paths, or a relation of names and blobs, not {each!r:.60}")
        roots = resolve(sources)
        for root in roots:
            absent = Listing(roots={path_to_text(root)})
            # A folder that the library knows may be on an unplugged drive. Any other is a typing mistake.
            if not Path(root).exists() and not any(map(absent.covers, self.stored)):
                raise ArgumentError(f"no such file or folder: {path_to_text(root)}")
        masks_folder = self.masks and self.masks.folder not in roots and self.masks.folder
        listing = walk(roots, self.stored, [os.path.realpath(path) for path in (library, masks_folder) if path])
        if self.masks:
            self.masks.tell_from_images(listing)
        # A pattern cannot match a file that has gone.
        folders, unlisted = pattern_folders(sources), {*self.stored, *self.listed_errors} - listing.entries.keys()
        listing.roots |= {path for path in unlisted if path.startswith(folders) and is_gone(path)}
        self.report.skipped, self.report.skipped_suffixes = listing.skipped.total(), dict(listing.skipped.most_common())
        for path, reason in listing.unreadable.items():
            self.writer.fail(Entry(path, 0), Failed(reason))
        return listing

    def _has_changed(self, entry: Entry) -> bool:
        """Whether a file needs a look. Counts it if it does not."""
        if self.masks:
            try:
                self.masks.attach(entry)
            except ImageError as error:
                self.writer.fail(entry, Failed(str(error)))
                return False
        stored = self.stored.get(entry.path)
        reason, stamp = self.listed_errors.get(entry.path, ("", None))
        if stored and stored.matches(entry):
            self._count_kept(entry, entry.path)
            if reason:
                self.writer.forget_errors([entry.path])
        elif reason and stamp == entry.stamp(self.settings):
            self.report.errors[entry.path] = reason
        else:
            return True
        return False

    def _count_kept(self, entry: Entry, origin: str) -> None:
        if origin != entry.path or entry.path in self.relinked:
            self.report.moved += 1
        else:
            self.report.unchanged += 1

    def _mark_absences(self, listing: Listing) -> None:
        files = (path for path, row in self.stored.items() if row.modified_ns is not None)
        gone = [path for path in files if path not in listing.entries and listing.covers(path) and is_gone(path)]
        self.report.missing = len(gone)
        self.writer.mark_missing(gone, True)
        self.writer.mark_missing([path for path in listing.entries if path in self.stored], False)
        unlisted = self.listed_errors.keys() - listing.entries.keys() - listing.unreadable.keys()
        self.writer.forget_errors([path for path in unlisted if listing.covers(path)])

    def _new_blobs(self, entries: Iterator[Entry]) -> Iterator[Entry]:
        names: dict[str, str | None] = {}
        for entry in entries:
            if entry.path in names:
                if names[entry.path] != entry.content_hash:
                    raise ArgumentError(f"two different images have the name {entry.path!r}: names must be unique")
                self.report.skipped += 1
                continue
            names[entry.path] = entry.content_hash
            if self._has_changed(entry):
                yield entry

    def _analyze(self, entries: Iterable[Entry]) -> None:
        """Results are stored in the order of the files, so ids do not depend on the workers."""
        in_flight: deque[tuple[Entry, Future[Outcome]]] = deque()
        copies: list[tuple[str, Entry]] = []
        for entry in entries:
            content = entry.content() if entry.content_hash or entry.file_size in self.shared_sizes else None
            original = self.originals.setdefault(content, entry.path) if content else entry.path
            if original != entry.path:
                entry.blob = None
                copies.append((original, entry))
                self.progress.advance()
                continue
            in_flight.append((entry, self.runner.submit(Job(entry, self.settings))))
            while in_flight and (len(in_flight) >= self.runner.window or in_flight[0][1].done()):
                self._store(*in_flight.popleft())
        while in_flight:
            self._store(*in_flight.popleft())

        for original, entry in copies:
            if original in self.failures:
                self.writer.fail(entry, self.failures[original])
        self.writer.commit()
        self.writer.copy([(original, entry) for original, entry in copies if original not in self.failures])

    def _store(self, entry: Entry, future: "Future[Outcome]") -> None:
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
            return self._store(entry, self.runner.submit(Job(entry, self.settings)))
        entry.blob = None
        if isinstance(outcome, Done):
            if outcome.warning:
                self.report.warnings[entry.path] = outcome.warning
            entry.content_hash = outcome.content_hash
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
        return self.writer.commit_if_due()

    def _tiles(self, entry: Entry, runs: tuple[Tiles, ...]) -> Iterator[list[Analysis]]:
        """A large raster's tiles in order, from all the workers."""
        futures = (self.runner.submit(Job(entry, self.settings, run)) for run in runs)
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
