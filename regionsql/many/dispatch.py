"""Asking the same of every library, each on the Dask worker that keeps it. All answer, or it is an error."""

import secrets
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from itertools import cycle
from typing import Any

from ..errors import ArgumentError, LibraryError, one_line
from ..index.members import Member
from ..index.session import Session
from ..index.unsuited import Unsuited
from ..work.clients import Scheduler, client_of
from . import on_worker

# A cluster may be starting a worker, or replacing one.
NO_WORKER_SECONDS = 30.0
_POLL_SECONDS = 0.2


class Dispatch:
    def __init__(self, scheduler: Scheduler, members: Sequence[Member]) -> None:
        self._client, self._id = client_of(scheduler), secrets.token_hex(8)
        self._is_own_client = self._client is not scheduler
        self._shares = [
            on_worker.Share(self._id, each.number, each.path, each.hidden, on_worker.contents_of(each.path))
            for each in members
        ]
        # For each library: the worker that last had it.
        self._homes: list[str] = []

    def ask(
        self, session: Session, action: Callable[..., Any], arguments: Callable[[int], tuple[Any, ...]]
    ) -> list[Any]:
        """What `action` gives for each library. `arguments` gives those for a library's number."""
        sent = [(share, action, arguments(share.number)) for share in self._shares]
        futures = []
        try:
            if self._client.status != "running":
                raise OSError("its client is closed")
            self._homes = self._homes or [home for _, home in zip(sent, cycle(self._workers(session)), strict=False)]
            for task, home in zip(sent, self._homes, strict=True):
                key = f"regionsql-{secrets.token_hex(8)}"
                futures.append(self._client.submit(_Call(task), key=key, workers=[home], allow_other_workers=True))
            self._wait(session, futures)
            answers = self._results(futures)
        except (OSError, CancelledError) as error:
            raise LibraryError(f"the Dask cluster failed, so there is no answer: {one_line(error)}") from error
        finally:
            for future in futures:
                future.release()
        self._homes = [home for home, _ in answers]
        return [answer for _, answer in answers]

    def _workers(self, session: Session) -> list[str]:
        deadline = time.monotonic() + NO_WORKER_SECONDS
        while not (found := sorted(self._client.nthreads())):
            session.check_stop()
            if time.monotonic() > deadline:
                raise OSError(f"it has had no worker for {NO_WORKER_SECONDS:g} seconds")
            time.sleep(_POLL_SECONDS)
        return found

    def _wait(self, session: Session, futures: list[Any]) -> None:
        """Dask gives a lost worker's tasks to another, and would wait for one for ever."""
        from distributed import wait

        while True:
            with suppress(TimeoutError), self._client.as_current():
                wait(futures, timeout=_POLL_SECONDS)
                return
            session.check_stop()
            self._workers(session)

    def _results(self, futures: list[Any]) -> list[tuple[str, Any]]:
        for share, future in zip(self._shares, futures, strict=True):
            if future.status == "error":
                if isinstance(error := future.exception(), Unsuited | ArgumentError):
                    raise error
                raise LibraryError(f"a Dask worker cannot search {share.path}: {one_line(error)}") from error
        return self._client.gather(futures)

    def close(self) -> None:
        with suppress(OSError):
            if self._client.status == "running":
                self._client.run(on_worker.release, self._id, on_error="ignore")
        if self._is_own_client:
            self._client.close()


class _Call:
    """Dask would take apart any tuple among a task's arguments, in search of other tasks."""

    def __init__(self, task: tuple[Any, ...]) -> None:
        self._task = task

    def __call__(self) -> tuple[str, Any]:
        return on_worker.perform(*self._task)
