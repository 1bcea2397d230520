"""Committing outcomes in batches, so that a kill costs little finished work."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

from duckdb import DuckDBPyConnection

from ..db.lease import lease_of

Item = TypeVar("Item")
# While another process has the library, the work goes on for so long before it waits.
_PATIENT_SECONDS = 5.0


class BatchWriter(ABC, Generic[Item]):
    """A batch is due after so many seconds, or once it has the `most` items."""

    def __init__(self, connection: DuckDBPyConnection, seconds: float, most: float = math.inf) -> None:
        self._connection, self._lease = connection, lease_of(connection)
        self._seconds, self._most = seconds, most
        self._batch: list[Item] = []
        self._due = time.monotonic() + seconds

    @abstractmethod
    def _write(self, batch: list[Item]) -> None:
        """The batch may be empty."""

    def commit(self) -> None:
        batch, self._batch = self._batch, []
        self._write(batch)
        pause = self._lease.pause if self._lease else 0
        self._due = time.monotonic() + max(self._seconds, pause)

    def commit_if_due(self) -> None:
        late = time.monotonic() - self._due
        if len(self._batch) >= self._most or late > _PATIENT_SECONDS or (late > 0 and self._need_not_wait()):
            self.commit()

    def _need_not_wait(self) -> bool:
        return not (self._lease and self._batch) or self._lease.is_at_hand()

    @contextmanager
    def committing(self) -> Iterator[None]:
        """What is finished is kept, also after Ctrl-C or an error."""
        try:
            yield
        finally:
            self.commit()
