"""Files and folders as a source."""

import os
from collections import Counter
from collections.abc import Iterable
from contextlib import closing

from ..errors import ImageError
from ..pixels.allowed import Allowed
from ..storage.aside import is_aside
from ..storage.settings import refuse_partial_change
from ..udfs.files.paths import is_url
from ..work.jobs import Failed
from .entry import Entry
from .fetching import fetched, take_stored_hashes
from .folders import Folders, parent
from .jobs import Done
from .pending import Ingest, Pending
from .placed_photos import keep_photos
from .relocation import Relocation
from .shard_samples import store_samples
from .side_facts import SideFacts
from .sources import list_sources, shared_paths
from .stacks import files_to_stack, join, keep_stacks
from .stored_files import StoredPaths, stored_near


class PendingFiles(Pending):
    # Whether each path is one file, with no side files.
    stand_alone = False

    def __init__(
        self, ingest: Ingest, paths: list[str | os.PathLike[str]], exclude: list[str] | None, stack: bool
    ) -> None:
        super().__init__(ingest)
        if files := files_to_stack(paths, exclude) if stack else []:
            paths, exclude = [files[0]], None
        self._folders, self._touched = Folders(self._connection), set[str]()
        known = StoredPaths(self._connection)
        self._listing = list_sources(
            paths, known, self._listed_errors, self._folders, exclude, self._masks, self.stand_alone, ingest.progress
        )
        Allowed(self._connection).add(self._listing.roots)
        for path in shared_paths(paths):
            self._report.warn(
                path, "stands for several URLs that differ only in what may be a secret. The last is taken"
            )
        self._stored |= stored_near(self._connection, self._listing)
        take_stored_hashes(self._listing, self._stored, ingest.rescan)
        if files:
            self._warnings = join(self._listing, self._stored, files)
        else:
            keep_stacks(self._listing, self._stored)
            self._warnings = keep_photos(self._connection, self._listing, self._stored)
        self._relocation = Relocation(
            self._connection, self._stored, self._listing, self._folders, self._writer, ingest.analyser.look_at
        )
        self._side_facts, self._unchanged = SideFacts(self._listing), set[str]()

    def entries(self) -> Iterable[Entry]:
        listing, relocation, report, rescan = self._listing, self._relocation, self._report, self._ingest.rescan
        if rescan:
            refuse_partial_change(self._connection, self._writer.settings, listing.entries)
        self._folders.save()
        listing.skipped -= self._side_facts.suffixes()
        listing.skipped -= Counter(f".{suffix}" for sample in listing.samples.values() for suffix in sample)
        report.skipped, report.skipped_suffixes = listing.skipped.total(), dict(listing.skipped.most_common())
        for path, reason in listing.unreadable.items():
            self._writer.fail(Entry(path, 0), Failed(reason))
        if self._masks:
            self._masks.hash_likely_copies(listing.entries.values())
        entries = list(filter(self._attach_mask, listing.entries.values()))

        relocation.follow_links()
        relocation.return_home()
        touched = list(filter(self._has_changed, entries))
        self._touched = {entry.path for entry in (entries if rescan else touched)}
        changed = relocation.follow_contents(touched)
        changed = entries if rescan else changed
        self._mark_absences()
        relocation.note_vanished(changed)

        kept = {entry.path for entry in entries} - {entry.path for entry in changed} - report.errors.keys()
        self._unchanged = kept - relocation.arrivals
        report.moved, report.unchanged = len(kept & relocation.arrivals), len(self._unchanged)
        if changed:
            self._find_originals(changed)
        self._ingest.progress.begin(len(changed), "files")
        changed = sorted(changed, key=lambda entry: entry.path not in self._stored)
        return changed if self._ingest.workers_fetch else fetched(changed, self._fail)

    def _fail(self, entry: Entry, error: ImageError) -> None:
        self._writer.fail(entry, Failed(str(error), error.lasting))
        self._ingest.progress.advance()

    def holds_back(self, entry: Entry, outcome: Done) -> bool:
        if not self._relocation.may_hold_back(entry):
            return False
        images = self._ingest.analyser.first_images(entry, outcome)
        return bool(images) and self._relocation.holds_back(entry, images)

    def release(self) -> list[Entry]:
        return self._relocation.release()

    def finish(self) -> None:
        store_samples(self._connection, self._listing.samples, self._touched, self._report)
        with closing(self._ingest.progress) as progress:
            self._side_facts.store(self._connection, self._report, progress, self._unchanged)
        for path, warning in self._warnings.items():
            if path not in self._report.errors:
                self._report.warn(path, warning)

    def _mark_absences(self) -> None:
        listing = self._listing
        unlisted = (path for path, row in self._stored.items() if path not in listing.entries and not row.is_blob)
        covered = list(filter(listing.covers, unlisted))
        for path in covered:
            if is_url(path) and self._stored[path].missing and path not in listing.unreadable:
                listing.absences.note_gone(path)  # Or every ingest would ask for it again.
        silent = set(filter(is_url, listing.unreadable))  # They have been asked for already.
        gone = set(listing.absences.among(path for path in covered if path not in silent))
        self.absent = [path for path in covered if path in gone or self._folders.is_binned(parent(path))]
        self._writer.mark_missing(self.absent, True)
        self._writer.mark_missing([path for path in listing.entries if path in self._stored], False)
        stale = self._listed_errors.keys() - listing.entries.keys() - listing.unreadable.keys()
        self._writer.forget_errors([path for path in stale if listing.covers(path)])

    def _find_originals(self, changed: list[Entry]) -> None:
        stale = self._stored if self._ingest.rescan else {entry.path for entry in changed}
        self._originals = {
            row.content(): path for path, row in self._stored.items() if path not in stale and not is_aside(path)
        }
        sizes = Counter(file.file_size for files in (changed, self._stored.values()) for file in files)
        self._shared_sizes = {size for size, count in sizes.items() if count > 1}
