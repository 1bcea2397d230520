"""The errors that regionsql raises, and how any error reads on one line."""

import re

from .udfs.errors import ArgumentError, ImageError, RegionSQLError

__all__ = ["ArgumentError", "ImageError", "LibraryError", "RegionSQLError", "one_line"]


class LibraryError(RegionSQLError):
    """A library that cannot be opened or changed as asked."""


def one_line(error: BaseException) -> str:
    """The cause, without DuckDB's excerpt of the query or a kernel's traceback."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    text = re.split(r"\n\s*(?:At:|LINE \d+:)", str(error))[0]
    text = re.sub(r"^.*executing the UDF: \w+: |^Invalid Input Error: ", "", text, flags=re.DOTALL)
    if carried := re.match(r"Conversion Error: Could not convert string '(.* .*)' to BOOL", text, re.DOTALL):
        text = carried[1]  # From the macro _rq_fail.
    return " ".join(text.split())
