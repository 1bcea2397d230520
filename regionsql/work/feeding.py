"""Making jobs from a library's rows."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from duckdb import DuckDBPyConnection

from ..db.errors import QueryError
from ..db.lease import holding
from ..db.statements import among, scalar
from .jobs import Job


def still_there(connection: DuckDBPyConnection, image_ids: list[int]) -> list[int]:
    """Those that the user has not deleted since the job began, in their order."""
    there = set(scalar(connection, f"SELECT list(image_id) FROM images WHERE {among('image_id', image_ids)}") or ())
    return [each for each in image_ids if each in there]


def made_ahead(
    connection: DuckDBPyConnection, make: Callable[[list[int]], Job], groups: Sequence[list[int]], count: int
) -> Iterator[Job]:
    """One for the ids of each picture's copies, if any is left. So many at a time, so that a shared library is seldom taken."""
    for start in range(0, len(groups), count):
        made = deque[Job]()
        for group in groups[start : start + count]:
            with holding(connection), suppress(QueryError):
                if image_ids := still_there(connection, group) if len(group) > 1 else group:
                    made.append(make(image_ids))
        while made:  # A job that is done may hold its pixels, so none is kept here.
            yield made.popleft()
