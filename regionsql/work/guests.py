"""On a Dask worker: the processes that it runs for us. As in a local pool, a crash there costs one job."""

import pickle
import threading
from typing import Any

from .jobs import Failed, Job, Outcome, Work
from .pool import Pool

# A run that was killed cannot say that it has ended, and its model must not stay in memory for good.
IDLE_SECONDS = 120.0


class Packed(Work[Job, Outcome]):
    """Work that only its own process unpacks. It may hold a function from a notebook, which plain pickle cannot send."""

    def __init__(self, work: Work[Job, Outcome]) -> None:
        import cloudpickle

        self.kernels, self.is_threaded, self.pickled = work.kernels, work.is_threaded, cloudpickle.dumps(work)

    def prepare(self) -> None:
        self._work: Work[Job, Outcome] = pickle.loads(self.pickled)
        self._work.prepare()

    def perform(self, job: Job) -> Outcome:
        return self._work.perform(job)


class _Guest:
    def __init__(self, work: Work[Any, Any], threads: int) -> None:
        self.pool = Pool(work, 1, threads) if work.is_threaded else Pool(work, threads)
        self.jobs = 0
        self.timer: threading.Timer | None = None


# By run and worker. Several workers may share a process.
_guests: dict[tuple[str, str], _Guest] = {}
_lock = threading.Lock()


def perform(run: str, work: Work[Job, Outcome], job: Job) -> Outcome | Failed:
    from distributed import get_worker

    worker = get_worker()
    with _lock:
        guest = _guests[run, worker.id] = _guests.get((run, worker.id)) or _Guest(work, worker.state.nthreads)
        guest.jobs += 1
        if guest.timer:
            guest.timer.cancel()
    try:
        return guest.pool.submit(job).result()
    finally:
        with _lock:
            guest.jobs -= 1
            if not guest.jobs and (run, worker.id) in _guests:
                guest.timer = threading.Timer(IDLE_SECONDS, _release_if_idle, [(run, worker.id)])
                guest.timer.daemon = True
                guest.timer.start()


def _release_if_idle(key: tuple[str, str]) -> None:
    with _lock:
        if key in _guests and not _guests[key].jobs:
            _guests.pop(key).pool.close()


def release(run: str) -> None:
    with _lock:
        for guest in [_guests.pop(key) for key in list(_guests) if key[0] == run]:
            if guest.timer:
                guest.timer.cancel()
            guest.pool.close()
