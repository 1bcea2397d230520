"""A kind of job, and what runs it."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from typing import Generic, NamedTuple, TypeVar

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

_MEANWHILE_SECONDS = 0.5


class Failed(NamedTuple):
    """The outcome of a job that could not be done. The others go on."""

    reason: str
    # True where the file's own bytes are at fault, so that trying again is pointless until it changes.
    lasting: bool = False


class Work(ABC, Generic[Job, Outcome]):
    """What is done to each job. It is pickled for the workers, as jobs and outcomes are, so it holds no connection."""

    # A name for the kernels that `prepare` compiles, if it does.
    kernels: str | None = None
    # Whether one job keeps many threads busy, as a model does. A Dask worker then runs one process, and not one a thread.
    is_threaded = False

    @abstractmethod
    def prepare(self) -> None:
        """Load what all jobs need. A worker calls this once, so that a failure here is blamed on no job."""

    @abstractmethod
    def perform(self, job: Job) -> Outcome:
        """A RegionSQLError from here ends the whole run."""

    def perform_in_turn(self, jobs: Iterable[Job]) -> Iterator[tuple[Job, Outcome]]:
        """Where there are no workers."""
        return ((job, self.perform(job)) for job in jobs)


class Runner(ABC, Generic[Job, Outcome]):
    @abstractmethod
    def outcomes(
        self, jobs: Iterable[Job], meanwhile: Callable[[], None] = lambda: None, ahead: int = 8
    ) -> Iterator[tuple[Job, Outcome | Failed]]:
        """In the order of the jobs, so that ids do not depend on the workers.

        Up to `ahead` jobs for each worker are under way. `meanwhile` is called now and then while one is waited for.
        """

    @abstractmethod
    def close(self) -> None: ...


class InProcess(Runner[Job, Outcome]):
    """No workers: quick to start, but a decoder that crashes takes the caller with it."""

    def __init__(self, work: Work[Job, Outcome]) -> None:
        self._work = work

    def outcomes(
        self, jobs: Iterable[Job], meanwhile: Callable[[], None] = lambda: None, ahead: int = 8
    ) -> Iterator[tuple[Job, Outcome | Failed]]:
        return self._work.perform_in_turn(jobs)

    def close(self) -> None:
        pass


class OnWorkers(Runner[Job, Outcome]):
    """A worker that dies costs its job alone, whose outcome is then `Failed`."""

    workers: int

    @abstractmethod
    def submit(self, job: Job) -> Future[Outcome | Failed]: ...

    def outcomes(
        self, jobs: Iterable[Job], meanwhile: Callable[[], None] = lambda: None, ahead: int = 8
    ) -> Iterator[tuple[Job, Outcome | Failed]]:
        under_way: deque[tuple[Job, Future[Outcome | Failed]]] = deque()

        def oldest() -> tuple[Job, Outcome | Failed]:
            job, future = under_way.popleft()
            while not wait([future], _MEANWHILE_SECONDS).done:
                meanwhile()
            return job, future.result()

        for job in jobs:
            under_way.append((job, self.submit(job)))
            if under_way[0][1].done():
                yield oldest()
            while len(under_way) >= ahead * self.workers:
                yield oldest()
        while under_way:
            yield oldest()
