"""Having what is pending analysed, and handing the outcomes to the writer."""

from collections.abc import Iterator
from functools import partial

from ..errors import ImageError
from ..work.jobs import Failed
from .entry import Entry
from .jobs import Done
from .pending import Ingest, Pending


class Storing:
    def __init__(self, ingest: Ingest, pending: Pending) -> None:
        self._writer, self._analyser, self._progress = ingest.writer, ingest.analyser, ingest.progress
        self._pending, self._errors = pending, ingest.report.errors
        # Each entry that needs no analysis, with the path of its original. It fails as that does.
        self._copies: list[tuple[Entry, str]] = []
        self._failures: dict[str, Failed] = {}

    def run(self) -> None:
        for entry, outcome in self._analyser.outcomes(self._originals()):
            if isinstance(outcome, Failed) or not self._pending.holds_back(entry, outcome):
                self._store(entry, outcome)
        self._writer.commit()
        for entry, outcome in self._analyser.outcomes(self._pending.release()):
            self._store(entry, outcome)
        self._writer.commit()
        for entry, original in self._copies:
            if original in self._errors:
                self._writer.fail(entry, self._failures.get(original) or Failed(self._errors[original]))
        self._writer.copy([(entry, original) for entry, original in self._copies if original not in self._errors])

    def _originals(self) -> Iterator[Entry]:
        for entry in self._pending.entries():
            if (original := self._pending.original_of(entry)) is None:
                yield entry
            else:
                entry.blob = None
                self._copies.append((entry, original))
                self._progress.advance()

    def _store(self, entry: Entry, outcome: Done | Failed) -> None:
        if isinstance(outcome, Done):
            if outcome.warning:
                self._writer.warn(entry.path, outcome.warning)
            try:
                if outcome.rest:
                    tiles = sum(len(run.cells) for run in outcome.rest)
                    self._writer.add_in_parts(entry, partial(self._analyser.tiles, entry, outcome.rest), tiles)
                else:
                    self._writer.add(entry, outcome.images)
            except ImageError as error:
                outcome = Failed(str(error), error.lasting)
        if isinstance(outcome, Failed):
            self._failures[entry.path] = outcome
            self._writer.fail(entry, outcome)
        self._progress.advance()
        self._writer.commit_if_due()
