"""Running jobs on this machine's cores, each worker in a process that may crash alone."""

import os
import pickle
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from ..errors import RegionSQLError
from ..udfs.kernel_cache import announce_compiling, cache_folder
from .jobs import Failed, Job, OnWorkers, Outcome, Work


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def python_command(module: str, threads: int = 1) -> tuple[list[str], dict[str, str]]:
    """The command and the environment that run a module with this process's packages, and so many threads for BLAS or torch."""
    search_path = os.pathsep.join(os.path.abspath(folder) for folder in sys.path)  # noqa: PTH100
    limits = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(threads))
    return [sys.executable, "-P", "-m", module], {**os.environ, **limits, "PYTHONPATH": search_path}


class _Worker:
    def __init__(self, threads: int) -> None:
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        command, environment = python_command(f"{__package__}.worker", threads)
        self.process = subprocess.Popen(
            [*command, str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            env=environment,
            # Ctrl-C goes to the parent alone, which decides. The first is for POSIX, and the second for Windows.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )

    def ask(self, request: object) -> Any:
        """The reply, or EOFError if the process has died."""
        assert self.process.stdin and self.process.stdout
        try:
            pickle.dump(request, self.process.stdin, pickle.HIGHEST_PROTOCOL)
            self.process.stdin.flush()
            reply = pickle.load(self.process.stdout)
        except (OSError, pickle.UnpicklingError) as error:
            raise EOFError from error
        if isinstance(reply, RegionSQLError):
            raise reply
        return reply

    def last_words(self) -> str:
        code = self.process.wait()
        self.log.seek(0)
        lines = self.log.read().decode(errors="replace").strip().splitlines()
        return lines[-1] if code > 0 and lines else f"signal {-code}" if code < 0 else f"exit code {code}"

    def close(self) -> None:
        with suppress(OSError), self.log, self.process:
            self.process.kill()


class Pool(OnWorkers[Job, Outcome]):
    """One thread for each worker hands it a job and waits. Workers start as they are needed."""

    def __init__(self, work: Work[Job, Outcome], workers: int, threads_each: int = 1) -> None:
        self._work, self.workers, self._threads_each = work, workers, threads_each
        self._threads = ThreadPoolExecutor(workers, "regionsql-work")
        self._mine = threading.local()
        self._workers: list[_Worker] = []
        self._spawning, self._compiling = threading.Lock(), threading.Lock()
        self._closed = False

    def submit(self, job: Job) -> Future[Outcome | Failed]:
        return self._threads.submit(self._perform, job)

    def _perform(self, job: Job) -> Outcome | Failed:
        """Run a job in the calling thread's own worker."""
        # A worker may be killed from outside, so a file is blamed only for a second death.
        for _ in range(2):
            worker = self._mine.worker = getattr(self._mine, "worker", None) or self._start()
            try:
                return worker.ask(job)
            except EOFError:
                cause = worker.last_words()
                self._mine.worker = None
                with self._spawning:
                    self._workers = [other for other in self._workers if other is not worker]
                worker.close()
        return Failed(f"crashed its decoder ({cause})")

    def _start(self) -> _Worker:
        """The first worker on a machine compiles alone. The others then load what it saved."""
        if not self._work.kernels:
            return self._spawn()
        folder = cache_folder()
        marker = folder / f"{self._work.kernels}.ready" if folder else None
        with self._compiling:
            if not (marker and marker.exists()):
                announce_compiling()
                if marker:
                    worker = self._spawn()
                    marker.touch()
                    return worker
        return self._spawn()

    def _spawn(self) -> _Worker:
        with self._spawning:
            if self._closed:
                raise RegionSQLError("the work has stopped")
            worker = _Worker(self._threads_each)
            self._workers.append(worker)
        try:
            worker.ask(self._work)
        except EOFError:
            raise RegionSQLError(f"a worker could not start: {worker.last_words()}") from None
        return worker

    def close(self) -> None:
        with self._spawning:
            self._closed = True
            for worker in self._workers:
                worker.process.kill()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers:
            worker.close()
