"""A worker process: it answers each pickled job on standard input with a pickled outcome.

It is a program of its own, not a fork or a re-import of the caller. So it works from a notebook
and from a script with no `__main__` guard. Its argument is the caller's process id.

Only the thread that works may read standard input. On Windows, loading a library such as OpenBLAS
hangs while a read of that pipe is pending (numpy issue 24290), and any job may load one.
"""

import gc
import os
import pickle
import sys
import threading
import time
from contextlib import suppress

import psutil

from ..ingest.jobs import Job, Outcome, perform, warm_up
from ..udfs.settings import Settings

WATCH_SECONDS = 0.5


def _end_with(parent: int) -> None:
    """However the parent ends, and even in the middle of a job."""
    with suppress(psutil.NoSuchProcess):
        while psutil.Process(parent).status() != psutil.STATUS_ZOMBIE:
            time.sleep(WATCH_SECONDS)
    os._exit(0)


def _answer(request: Settings | Job) -> Outcome | None:
    if isinstance(request, Job):
        return perform(request)
    gc.disable()  # Loading numba makes many objects that last, and no garbage.
    warm_up(request)
    gc.freeze()
    gc.enable()
    return None


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a decoder prints must not land among the replies.
    threading.Thread(target=_end_with, args=[int(sys.argv[1])], daemon=True).start()
    requests = os.fdopen(0, "rb")
    while requests.peek():
        pickle.dump(_answer(pickle.load(requests)), replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()


if __name__ == "__main__":
    main()
