"""Committing outcomes in batches, so that a kill costs little finished work."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

Item = TypeVar("Item")


class BatchWriter(ABC, Generic[Item]):
    """A batch is due after so many seconds, or once it has the `most` items."""

    def __init__(self, seconds: float, most: float = math.inf) -> None:
        self._seconds, self._most = seconds, most
        self._batch: list[Item] = []
        self._due = time.monotonic() + seconds

    @abstractmethod
    def _write(self, batch: list[Item]) -> None:
        """The batch may be empty."""

    def commit(self) -> None:
        batch, self._batch = self._batch, []
        self._write(batch)
        self._due = time.monotonic() + self._seconds

    def commit_if_due(self) -> None:
        if len(self._batch) >= self._most or time.monotonic() > self._due:
            self.commit()

    @contextmanager
    def committing(self) -> Iterator[None]:
        """What is finished is kept, also after Ctrl-C or an error."""
        try:
            yield
        finally:
            self.commit()
