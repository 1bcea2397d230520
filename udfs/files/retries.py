"""Asking a store again after a timeout or throttling, and giving up quickly on one that is down."""

import random
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import nullcontext
from typing import TypeVar

from ..errors import ImageError

Answer = TypeVar("Answer")

# A request is made so often at most, and not again after so many seconds. The wait between two doubles.
TRIES, PATIENCE, FIRST_WAIT = 5, 20.0, 0.3
# After so many files in a row with no answer, a store is asked only now and then.
_SILENCES, _PAUSE = 8, 10.0


class Unanswered(ImageError):
    """A request that may succeed if it is made again. `wait` is what the store asks for, in seconds."""

    def __init__(self, reason: str, is_silent: bool = False, wait: float = 0.0) -> None:
        super().__init__(reason, lasting=False)
        self.is_silent, self.wait = is_silent, wait


class _Health:
    def __init__(self) -> None:
        self.silences, self.next_try, self.reason = 0, 0.0, ""
        self.one_at_a_time = threading.Lock()

    @property
    def is_down(self) -> bool:
        return self.silences >= _SILENCES


_by_origin: defaultdict[str, _Health] = defaultdict(_Health)


def forget_outages() -> None:
    _by_origin.clear()


def retried(origin: str, ask: Callable[[], Answer]) -> Answer:
    """Or a million files in a store that has died would each wait out their tries."""
    health = _by_origin[origin]
    with health.one_at_a_time if health.is_down else nullcontext():
        if health.is_down:
            if time.monotonic() < health.next_try:
                raise Unanswered(health.reason)
            try:
                return _noted(health, ask)
            finally:
                health.next_try = time.monotonic() + _PAUSE
    return _noted(health, lambda: _with_patience(ask))


def _noted(health: _Health, ask: Callable[[], Answer]) -> Answer:
    is_silent = False
    try:
        return ask()
    except Unanswered as error:
        is_silent, health.reason = error.is_silent, str(error)
        raise
    finally:
        health.silences = health.silences + 1 if is_silent else 0


def _with_patience(ask: Callable[[], Answer]) -> Answer:
    deadline = time.monotonic() + PATIENCE
    for earlier in range(TRIES - 1):
        try:
            return ask()
        except Unanswered as error:
            if time.monotonic() > deadline:
                raise
            time.sleep(max(FIRST_WAIT * 2**earlier * random.uniform(0.7, 1.3), min(error.wait, PATIENCE)))
    return ask()
