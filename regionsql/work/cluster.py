"""Running jobs on a Dask cluster. Its workers must see the files at the same paths."""

import copy
import secrets
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from ..errors import ArgumentError, RegionSQLError, one_line
from . import guests
from .clients import CONNECT_SECONDS, Scheduler, client_of
from .jobs import Failed, Job, OnWorkers, Outcome, Work

WATCH_SECONDS = 1.0
# Larger work, such as a function that holds a model, goes to each worker once and not with each job.
_SMALL_BYTES = 100_000


class Cluster(OnWorkers[Job, Outcome]):
    def __init__(self, work: Work[Job, Outcome], scheduler: Scheduler) -> None:
        self._client = client_of(scheduler)
        self._is_own_client, self._address = self._client is not scheduler, self._client.scheduler.address
        self._run, self._submitted, self.workers = secrets.token_hex(8), 0, 2
        self._under_way: set[Any] = set()
        self._closed = threading.Event()
        self._watcher = threading.Thread(target=self._watch_workers, daemon=True)
        try:
            self._work = packed = guests.Packed(work)
        except Exception as error:  # Whatever the user's function holds may object in its own way.
            self.close()
            raise ArgumentError(f"your function cannot be sent to the Dask workers: {one_line(error)}") from error
        if len(packed.pickled) > _SMALL_BYTES:
            self._work = self._client.submit(copy.copy, packed, key=f"regionsql-work-{self._run}")

    def _watch_workers(self) -> None:
        """Having no workers is no error: an adaptive cluster starts some only once it has jobs."""
        had_workers = True
        with suppress(OSError):  # The scheduler is gone, which the jobs report.
            while True:
                threads = sum(self._client.nthreads().values())
                self.workers, has_workers = max(threads, 2), bool(threads)  # The cluster may grow or shrink.
                if had_workers and not has_workers:
                    message = f"The Dask scheduler at {self._address} has no workers. Waiting for one; Ctrl-C stops."
                    print(message, file=sys.stderr, flush=True)
                had_workers = has_workers
                if self._closed.wait(WATCH_SECONDS):
                    return

    def submit(self, job: Job) -> Future[Outcome | Failed]:
        if not self._submitted:
            self._watcher.start()
        self._submitted += 1
        local: Future[Outcome | Failed] = Future()
        key = f"regionsql-{self._run}-{self._submitted}"
        remote = self._client.submit(guests.perform, self._run, self._work, job, key=key)
        self._under_way.add(remote)
        # Once it has ended, the cluster may forget it.
        local.add_done_callback(lambda _: self._under_way.discard(remote))
        remote.add_done_callback(lambda _: _settle(remote, local))
        return local

    def close(self) -> None:
        self._closed.set()
        if self._watcher.is_alive():
            self._watcher.join(CONNECT_SECONDS)
        with suppress(OSError):
            if self._client.status == "running":
                self._client.cancel(list(self._under_way.copy()))
                self._client.run(guests.release, self._run, on_error="ignore")
        if self._is_own_client:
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
