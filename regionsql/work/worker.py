"""A worker process: it reads a pickled `Work` from standard input, and then answers each job with its outcome.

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
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO

import psutil

from ..errors import RegionSQLError

WATCH_SECONDS = 0.5


def _end_with(parent: int) -> None:
    """However the parent ends, and even in the middle of a job."""
    with suppress(psutil.NoSuchProcess):
        while psutil.Process(parent).status() != psutil.STATUS_ZOMBIE:
            time.sleep(WATCH_SECONDS)
    os._exit(0)


def _reply(replies: BinaryIO, step: Callable[..., object], *arguments: object) -> None:
    try:
        answer = step(*arguments)
    except RegionSQLError as error:  # The parent raises it.
        answer = error
    pickle.dump(answer, replies, pickle.HIGHEST_PROTOCOL)
    replies.flush()


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a decoder prints must not land among the replies.
    threading.Thread(target=_end_with, args=[int(sys.argv[1])], daemon=True).start()
    requests = os.fdopen(0, "rb")
    gc.disable()  # Loading numba or a model makes many objects that last, and no garbage.
    work = pickle.load(requests)
    _reply(replies, work.prepare)
    gc.freeze()
    gc.enable()
    while requests.peek():
        _reply(replies, work.perform, pickle.load(requests))


if __name__ == "__main__":
    main()
