"""Running jobs on a Dask cluster. Its workers must see the files at the same paths."""

import secrets
import threading
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from ..errors import RegionSQLError, one_line
from .jobs import Failed, Job, Outcome
from .pool import Pool

CONNECT_SECONDS = 10

# On a Dask worker: the processes of each ingest. As in a local run, a crash there costs one file.
_pools: dict[str, Pool] = {}
_lock = threading.Lock()


def _perform(run: str, job: Job) -> Outcome:
    with _lock:
        pool = _pools[run] = _pools.get(run) or Pool(1, job.settings)
    return pool.perform(job)


def _release(run: str) -> None:
    with _lock:
        if pool := _pools.pop(run, None):
            pool.close()


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise RegionSQLError("a scheduler needs the dask extra: install regionsql[dask]") from None
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise RegionSQLError(f"cannot reach the Dask scheduler at {address}: {one_line(error)}") from error
        self._run = secrets.token_hex(8)
        self._submitted = 0
        self.window = 1

    def submit(self, job: Job) -> "Future[Outcome]":
        if self._submitted % 256 == 0:  # The cluster may grow or shrink.
            self.window = 8 * max(sum(self._client.nthreads().values()), 2)
        self._submitted += 1
        local: Future[Outcome] = Future()
        remote = self._client.submit(_perform, self._run, job, key=f"regionsql-{self._run}-{self._submitted}")
        # The callback holds the remote future until it ends, and then lets the cluster forget it.
        remote.add_done_callback(lambda _: _settle(remote, local))
        return local

    def close(self) -> None:
        with suppress(OSError):
            self._client.run(_release, self._run, on_error="ignore")
        self._client.close()


def _settle(remote: Any, local: "Future[Outcome]") -> None:
    from distributed import KilledWorker

    try:
        local.set_result(remote.result())
    except KilledWorker:
        local.set_result(Failed("the Dask workers that held it died"))
    except BaseException as error:
        local.set_exception(RegionSQLError(f"the Dask cluster failed: {type(error).__name__}: {one_line(error)}"))
