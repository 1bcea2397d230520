"""What every kind of source does: settle all that needs no analysis, and give the entries that do."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from ..errors import ImageError
from ..storage.retiring import NO_ERROR
from ..work.jobs import Failed
from ..work.progress import Progress
from .analyser import Analyser
from .entry import Content, Entry
from .jobs import Done
from .masks import Masks
from .report import Report
from .stored_files import Stored
from .writer import Writer


class Ingest(NamedTuple):
    """What the parts of one ingest share."""

    connection: DuckDBPyConnection
    masks: Masks | None
    rescan: bool
    # Whether workers are better placed to fetch their files, as those of a cluster are.
    workers_fetch: bool
    # By path, the stored files that bear on it. The source reads them in, and the writer keeps them true.
    stored: dict[str, Stored]
    writer: Writer
    analyser: Analyser
    progress: Progress
    report: Report


class Pending(ABC):
    def __init__(self, ingest: Ingest) -> None:
        self._ingest, self._connection, self._masks = ingest, ingest.connection, ingest.masks
        self._stored, self._writer, self._report = ingest.stored, ingest.writer, ingest.report
        errors = self._connection.execute("SELECT path, reason, stamp FROM ingest_errors WHERE reason != ?", [NO_ERROR])
        self._listed_errors = {path: (reason, stamp) for path, reason, stamp in errors.fetchall()}
        # For each content: the path whose rows a copy can take.
        self._originals: dict[Content, str] = {}
        # Sizes that several files have. Only such a file can be a copy, so only it is hashed ahead.
        self._shared_sizes: set[int] = set()
        # The stored paths that the source no longer has.
        self.absent: list[str] = []

    @abstractmethod
    def entries(self) -> Iterable[Entry]:
        """Those that are new or have changed."""

    def original_of(self, entry: Entry) -> str | None:
        """The path whose rows a new entry can copy. One that has rows is analysed, to see which of its ids stay."""
        is_worth_hashing = entry.file_size in self._shared_sizes and not entry.virtual
        content = entry.content() if entry.content_hash or is_worth_hashing else None
        original = self._originals.setdefault(content, entry.path) if content else entry.path
        return None if original == entry.path or entry.path in self._stored else original

    def holds_back(self, entry: Entry, outcome: Done) -> bool:
        """Whether an entry cannot be stored until all have been seen."""
        return False

    def release(self) -> list[Entry]:
        """Those that were held back."""
        return []

    def finish(self) -> None:  # noqa: B027
        """Store what else the source holds, once its images are in."""

    def _attach_mask(self, entry: Entry) -> bool:
        if self._masks:
            try:
                self._masks.attach(entry)
            except ImageError as error:
                self._writer.fail(entry, Failed(str(error)))
                row = self._stored.get(entry.path)
                if self._ingest.rescan and row and self._masks.is_anothers(entry.path, row.mask_hash):
                    self._writer.give_up([entry.path], "had the regions of another image")
                return False
        return True

    def _has_changed(self, entry: Entry) -> bool:
        """Whether a file differs from its rows, or from when it failed."""
        stored = self._stored.get(entry.path)
        reason, stamp = self._listed_errors.get(entry.path, ("", None))
        if stored and stored.matches(entry):
            if reason:
                self._writer.forget_errors([entry.path])
        elif reason and stamp == entry.stamp(self._writer.settings) and not self._ingest.rescan:
            self._report.errors[entry.path] = reason
        else:
            return True
        return False
