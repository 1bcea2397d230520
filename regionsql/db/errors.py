"""DuckDB's errors as ours."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from ..errors import ArgumentError, ImageError, LibraryError, ModelError, one_line
from ..udfs.errors import kernel_raised
from .interrupts import was_interrupted


class QueryError(ArgumentError, duckdb.InvalidInputException):
    """A mistake that SQL could have found too, such as an unknown id. It is the same on every route."""


class QueryImageError(ImageError, duckdb.InvalidInputException):
    """A query's file that cannot be read."""


class Locked(LibraryError):
    """A library that is in use for now, so that a later try may do better."""


class OpenInOtherMode(LibraryError):
    """A file that this process has open already, for writing where it is wanted read-only or the other way round."""


@contextmanager
def plain_errors() -> Iterator[None]:
    """DuckDB's complaints about a search, without the SQL around them."""
    try:
        yield
    except (duckdb.ProgrammingError, duckdb.DataError) as error:
        if isinstance(error, QueryError | QueryImageError) or was_interrupted(error):
            raise
        if kernel_raised(error, ImageError):
            raise QueryImageError(one_line(error)) from None
        if kernel_raised(error, ModelError):
            raise ModelError(one_line(error)) from None
        raise QueryError(one_line(error)) from None
