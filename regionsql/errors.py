"""The errors that regionsql raises."""

from .udfs.errors import ArgumentError, ImageError, ModelError, RegionSQLError, one_line

__all__ = ["ArgumentError", "ImageError", "LibraryError", "ModelError", "RegionSQLError", "one_line"]


class LibraryError(RegionSQLError):
    """A library that cannot be opened or changed as asked."""
