"""Waiting for many slow reads at once."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from queue import SimpleQueue
from threading import Thread
from typing import TypeVar

Item = TypeVar("Item")
Read = TypeVar("Read")


def read_ahead(
    read: Callable[[Item], Read], items: Iterable[Item], readers: int = 2, ahead: int = 0
) -> Iterator[tuple[Item, Read]]:
    """In order. Other threads read while the caller works. With more `ahead` than `readers`, one slow read holds up no other.

    Unlike an executor's, these threads are not waited for, so Ctrl-C does not sit out a store's timeouts.
    """
    waiting: SimpleQueue[tuple[Item, Future[Read]] | None] = SimpleQueue()
    under_way: deque[tuple[Item, Future[Read]]] = deque()
    started = 0

    def oldest() -> tuple[Item, Read]:
        item, future = under_way.popleft()
        return item, future.result()

    try:
        for item in items:
            under_way.append((item, Future()))
            waiting.put(under_way[-1])
            if started < readers:
                Thread(target=_keep_reading, args=[read, waiting], daemon=True).start()
                started += 1
            if len(under_way) > max(readers, ahead):
                yield oldest()
        while under_way:
            yield oldest()
    finally:
        for _, future in under_way:
            future.cancel()
        for _ in range(started):
            waiting.put(None)


def _keep_reading(read: Callable[[Item], Read], waiting: "SimpleQueue[tuple[Item, Future[Read]] | None]") -> None:
    for item, future in iter(waiting.get, None):
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(read(item))
            except BaseException as error:
                future.set_exception(error)
