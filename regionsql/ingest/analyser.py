"""Making jobs of files, and seeing each through until it has its images."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from ..errors import ImageError
from ..udfs.imaging.formats import NO_VALID_PIXEL
from ..udfs.values import Analysis
from ..work.jobs import Failed, Runner
from ..work.progress import Progress
from .entry import Entry
from .jobs import Done, Job, Measured, Outcome, Tiles
from .kept_cuts import KeptCuts
from .writer import Writer

# For each worker. The outcome of a run of tiles is large.
_RUNS_AHEAD = 2


class Analyser:
    def __init__(self, runner: Runner[Job, Outcome], writer: Writer, kept_cuts: KeptCuts, progress: Progress) -> None:
        self._runner, self._writer, self._kept_cuts, self._progress = runner, writer, kept_cuts, progress

    def outcomes(self, entries: Iterable[Entry]) -> Iterator[tuple[Entry, Done | Failed]]:
        """In the order of the entries. One slow file does not keep the finished ones from being committed."""
        for job, outcome in self._runner.outcomes(map(self._job, entries), self._writer.commit_if_due):
            if isinstance(outcome, Measured):
                if self._writer.settings.measured_range is None:
                    self._writer.use(replace(self._writer.settings, measured_range=outcome.range))
                yield from self.outcomes([job.entry])
                continue
            job.entry.blob = None
            if isinstance(outcome, Done):
                job.entry.content_hash = outcome.content_hash
            yield job.entry, outcome

    def look_at(self, entries: Iterable[Entry]) -> Iterator[tuple[Entry, list[Analysis]]]:
        """Those that can be read, each with its first images."""
        for entry, outcome in self.outcomes(entries):
            self._progress.advance()
            if isinstance(outcome, Done) and (images := self.first_images(entry, outcome)):
                yield entry, images

    def first_images(self, entry: Entry, outcome: Done) -> list[Analysis]:
        """For a large raster, the first tiles that hold anything stand for the whole."""
        with suppress(ImageError):
            return outcome.images or next(filter(None, self.tiles(entry, outcome.rest)))
        return []

    def tiles(self, entry: Entry, runs: tuple[Tiles, ...]) -> Iterator[list[Analysis]]:
        """A large raster's tiles in order, from all the workers."""
        jobs, found = (self._job(entry, run) for run in runs), 0
        for done, (_, outcome) in enumerate(self._runner.outcomes(jobs, ahead=_RUNS_AHEAD), 1):
            if isinstance(outcome, Failed):
                raise ImageError(*outcome)
            assert isinstance(outcome, Done)
            found += len(outcome.images)
            self._progress.within(done / len(runs))
            yield outcome.images
        if not found:
            raise ImageError(NO_VALID_PIXEL)

    def _job(self, entry: Entry, tiles: Tiles | None = None) -> Job:
        return Job(entry, self._writer.settings, tiles, *self._kept_cuts.of(entry, tiles))
