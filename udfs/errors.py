"""The errors that name a user's mistake, and how any error reads on one line."""

import re


class RegionSQLError(Exception):
    """Something that the user can mend. The message names the cause."""


class ArgumentError(RegionSQLError, ValueError):
    """A bad colour, weight, id, setting or value."""


class ImageError(RegionSQLError):
    """A file that cannot be read as an image. `lasting` is false where a later try may do better."""

    def __init__(self, reason: str, lasting: bool = True) -> None:
        super().__init__(reason)
        self.lasting = lasting


class ModelError(RegionSQLError):
    """A model that is not installed, cannot be fetched, or is not the library's."""


def one_line(error: BaseException) -> str:
    """The cause, without DuckDB's excerpt of the query or a kernel's traceback."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    text = re.split(r"\n\s*(?:At:|LINE \d+:)", str(error))[0]
    text = re.sub(r"^.*executing the UDF: \w+: |^Invalid Input Error: ", "", text, flags=re.DOTALL)
    if carried := re.match(r"Conversion Error: Could not convert string '(.* .*)' to BOOL", text, re.DOTALL):
        text = carried[1]  # From the macro _rq_fail.
    return " ".join(text.split())
