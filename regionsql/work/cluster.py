"""Running jobs on a Dask cluster. Its workers must see the files at the same paths."""

import secrets
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from ..errors import RegionSQLError, one_line
from .jobs import Failed, Job, OnWorkers, Outcome, Work
from .pool import Pool

CONNECT_SECONDS = 10
WATCH_SECONDS = 1.0

# On a Dask worker: the processes of each run. As in a local one, a crash there costs one job.
_pools: dict[str, Pool] = {}
_lock = threading.Lock()


def _perform(run: str, work: Work[Job, Outcome], job: Job) -> Outcome | Failed:
    with _lock:
        pool = _pools[run] = _pools.get(run) or Pool(work, 1)
    return pool.perform(job)


def _release(run: str) -> None:
    with _lock:
        if pool := _pools.pop(run, None):
            pool.close()


class Cluster(OnWorkers[Job, Outcome]):
    def __init__(self, work: Work[Job, Outcome], address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise RegionSQLError("a scheduler needs the dask extra: install regionsql[dask]") from None
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise RegionSQLError(f"cannot reach the Dask scheduler at {address}: {one_line(error)}") from error
        self._work, self._run = work, secrets.token_hex(8)
        self._submitted = 0
        self.workers = 1
        self._address = address
        self._closed = threading.Event()
        self._watcher = threading.Thread(target=self._watch_workers, daemon=True)

    def _watch_workers(self) -> None:
        """Having no workers is no error: an adaptive cluster starts some only once it has jobs."""
        had_workers = True
        with suppress(OSError):  # The scheduler is gone, which the jobs report.
            while True:
                has_workers = bool(self._client.nthreads())
                if had_workers and not has_workers:
                    message = f"The Dask scheduler at {self._address} has no workers. Waiting for one; Ctrl-C stops."
                    print(message, file=sys.stderr, flush=True)
                had_workers = has_workers
                if self._closed.wait(WATCH_SECONDS):
                    return

    def submit(self, job: Job) -> Future[Outcome | Failed]:
        if not self._submitted:
            self._watcher.start()
        if self._submitted % 256 == 0:  # The cluster may grow or shrink.
            self.workers = max(sum(self._client.nthreads().values()), 2)
        self._submitted += 1
        local: Future[Outcome | Failed] = Future()
        key = f"regionsql-{self._run}-{self._submitted}"
        remote = self._client.submit(_perform, self._run, self._work, job, key=key)
        # The callback holds the remote future until it ends, and then lets the cluster forget it.
        remote.add_done_callback(lambda _: _settle(remote, local))
        return local

    def close(self) -> None:
        self._closed.set()
        if self._watcher.is_alive():
            self._watcher.join(CONNECT_SECONDS)
        with suppress(OSError):
            self._client.run(_release, self._run, on_error="ignore")
        self._client.close()


def _settle(remote: Any, local: Future[Outcome | Failed]) -> None:
    from distributed import KilledWorker

    try:
        local.set_result(remote.result())
    except KilledWorker:
        local.set_result(Failed("the Dask workers that held it died"))
    except RegionSQLError as error:
        local.set_exception(error)
    except BaseException as error:
        local.set_exception(RegionSQLError(f"the Dask cluster failed: {type(error).__name__}: {one_line(error)}"))
