"""DuckDB's errors as ours."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from ..errors import ArgumentError, ImageError, ModelError, one_line
from .interrupts import was_interrupted


class QueryError(ArgumentError, duckdb.InvalidInputException):
    """A mistake that SQL could have found too, such as an unknown id. It is the same on every route."""


class QueryImageError(ImageError, duckdb.InvalidInputException):
    """A query's file that cannot be read."""


@contextmanager
def plain_errors() -> Iterator[None]:
    """DuckDB's complaints about a search, without the SQL around them."""
    try:
        yield
    except (duckdb.ProgrammingError, duckdb.DataError) as error:
        if isinstance(error, QueryError | QueryImageError) or was_interrupted(error):
            raise
        kinds = {"ImageError": QueryImageError, "ModelError": ModelError}
        raise next((kinds[name] for name in kinds if name in str(error)), QueryError)(one_line(error)) from None
