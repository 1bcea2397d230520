"""Keeping one thing open from one use to the next, for a short while."""

import threading
from contextlib import ExitStack
from typing import Generic, NamedTuple, TypeVar

Thing = TypeVar("Thing")


class _Idle(NamedTuple, Generic[Thing]):
    key: object
    thing: Thing
    held: ExitStack
    timer: threading.Timer


class KeptOpen(Generic[Thing]):
    """Whoever takes the thing has it alone. It is closed after `seconds` with no use, or when another takes its place."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._lock = seconds, threading.Lock()
        self._idle: _Idle[Thing] | None = None

    def holds(self, key: object) -> bool:
        return (idle := self._idle) is not None and idle.key == key

    def take(self, key: object) -> tuple[Thing, ExitStack] | None:
        """The thing, and what closes it."""
        with self._lock:
            if not (idle := self._idle) or idle.key != key:
                return None
            self._idle = None
        idle.timer.cancel()
        return idle.thing, idle.held

    def keep(self, key: object, thing: Thing, held: ExitStack) -> None:
        """Takes over what `held` would close."""
        timer = threading.Timer(self._seconds, self.close)
        timer.daemon = True
        self._replace(_Idle(key, thing, held.pop_all(), timer))
        timer.start()

    def close(self) -> None:
        self._replace(None)

    def _replace(self, new: _Idle[Thing] | None) -> None:
        with self._lock:
            old, self._idle = self._idle, new
        if old:
            old.timer.cancel()
            old.held.close()
