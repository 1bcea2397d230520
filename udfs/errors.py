"""The errors that name a user's mistake, and how any error reads on one line.

DuckDB hands on nothing but the text of an error, also of one that a kernel raised. How it frames that text is known here.
"""

import re

_FROM_KERNEL = re.compile(r"Python exception occurred while executing the UDF: (\w+): ?")
# The macro _rq_fail carries its message in a cast that fails.
_FROM_MACRO = re.compile(r"Conversion Error: Could not convert string '(.* .*)' to BOOL", re.DOTALL)
_EXCERPT = re.compile(r"^LINE \d+:.*\n *\^+", re.MULTILINE)
_AFTER_CAUSE = re.compile(r"\n\s*(?:At:|LINE \d+:)")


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


def kernel_raised(error: BaseException, kind: type[BaseException]) -> bool:
    """Whether DuckDB's error stands for one of this class in a kernel."""
    frame = _FROM_KERNEL.search(str(error))
    return frame is not None and frame[1] == kind.__name__


def excerpt(error: BaseException) -> str | None:
    """The line of the query where DuckDB's error lies, with a caret under it."""
    found = _EXCERPT.search(str(error))
    return found[0] if found else None


def one_line(error: BaseException) -> str:
    """The cause, without DuckDB's excerpt of the query or a kernel's traceback."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    text = _AFTER_CAUSE.split(str(error))[0]
    text = _FROM_KERNEL.split(text)[-1].removeprefix("Invalid Input Error: ")
    if carried := _FROM_MACRO.match(text):
        text = carried[1]
    return " ".join(text.split())
