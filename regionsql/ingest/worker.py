"""A worker process: it answers each pickled job on standard input with a pickled outcome.

It is a program of its own, not a fork or a re-import of the caller. So it works from a notebook
and from a script with no `__main__` guard.
"""

import gc
import os
import pickle
import queue
import sys
import threading
from typing import Any

from ..udfs.settings import Settings
from .jobs import perform, warm_up


def _listen(requests: "queue.SimpleQueue[Any]") -> None:
    try:
        while True:
            requests.put(pickle.load(sys.stdin.buffer))
    finally:
        # The pipe closes when the parent ends, however it ends, and even in the middle of a job.
        os._exit(0)


def main() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a decoder prints must not land among the replies.
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[requests], daemon=True).start()
    while True:
        request = requests.get()
        if isinstance(request, Settings):
            gc.disable()  # Loading numba makes many objects that last, and no garbage.
            warm_up(request)
            gc.freeze()
            gc.enable()
            reply = None
        else:
            reply = perform(request)
        pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()


if __name__ == "__main__":
    main()
