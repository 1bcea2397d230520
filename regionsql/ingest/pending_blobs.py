"""A relation of blobs as a source, and the rows of Parquet data sets."""

from collections.abc import Iterator

from ..errors import ArgumentError
from ..work.jobs import Failed
from .dataset_changes import DatasetChanges
from .datasets import Dataset, store_other_columns
from .entry import Entry
from .pending import Ingest, Pending
from .side_facts import BlobFacts
from .stored_files import stored_files


class PendingBlobs(Pending):
    def __init__(self, ingest: Ingest, blobs: Iterator[Entry]) -> None:
        super().__init__(ingest)
        self._blobs, self._facts = blobs, BlobFacts(self._connection)
        self._stored |= stored_files(self._connection)  # A stream's names are not known ahead.

    def entries(self) -> Iterator[Entry]:
        names: dict[str, str | None] = {}
        for entry in self._blobs:
            if entry.path in names:
                if names[entry.path] != entry.content_hash:
                    raise ArgumentError(f"two different images have the name {entry.path!r}: names must be unique")
                self._report.skipped += 1
                continue
            names[entry.path] = entry.content_hash
            if entry.fault:
                self._writer.fail(entry, Failed(entry.fault))
            elif self._attach_mask(entry) and (self._has_changed(entry) or self._ingest.rescan):
                yield entry
            elif entry.path not in self._report.errors:
                self._report.unchanged += 1
                self._facts.look_at(entry)

    def finish(self) -> None:
        self._facts.store(self._report)


class PendingRows(PendingBlobs):
    def __init__(self, ingest: Ingest, datasets: list[Dataset]) -> None:
        self._datasets, self._changes = datasets, DatasetChanges(datasets, ingest.stored, ingest.writer)
        super().__init__(ingest, self._changes.entries())

    def entries(self) -> Iterator[Entry]:
        analysed = set()
        for entry in super().entries():
            analysed.add(entry.path)
            yield entry
        self.absent = self._changes.absent
        self._report.moved = len(self._changes.arrivals - analysed - self._report.errors.keys())
        self._report.unchanged -= self._report.moved

    def finish(self) -> None:
        super().finish()
        store_other_columns(self._connection, self._datasets)
