"""Making jobs from a library's rows."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

from ..db.errors import QueryError
from .jobs import Job

Key = TypeVar("Key")


def made_ahead(make: Callable[[Key], Job], keys: Sequence[Key], count: int) -> Iterator[Job]:
    """So many at a time, so that a shared library is seldom taken. An image that the user has deleted meanwhile gets none."""
    for start in range(0, len(keys), count):
        made = deque[Job]()
        for key in keys[start : start + count]:
            with suppress(QueryError):
                made.append(make(key))
        while made:  # A job that is done may hold its pixels, so none is kept here.
            yield made.popleft()
