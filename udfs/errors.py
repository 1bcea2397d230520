"""The errors that name a user's mistake."""


class RegionSQLError(Exception):
    """Something that the user can mend. The message names the cause."""


class ArgumentError(RegionSQLError, ValueError):
    """A bad colour, weight, id, setting or value."""


class ImageError(RegionSQLError):
    """A file that cannot be read as an image. `lasting` is false where a later try may do better."""

    def __init__(self, reason: str, lasting: bool = True) -> None:
        super().__init__(reason)
        self.lasting = lasting
