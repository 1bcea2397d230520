"""What tells where a picture was taken, or where it is kept.

A view, a struct or a user's own table may carry that under any name, so a value is judged by its content too.
"""

import re
from collections.abc import Sequence

_PRIVATE_WORDS = re.compile(
    r"gps\w*|lat|lon|lng|long|latitude|longitude|easting|northing|coord\w*|crs|transform|outline|geom\w*|wk[bt]"
    r"|address|city|location|place|\w*paths?|dir|directory|folder|filename|ur[il]"
)
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# From a root, a home, a drive or a share.
_ABSOLUTE_PATH = re.compile(r"""(?:^|[\s"'=:(\[,])(?:~?/[^/\s][^/]*/|[A-Za-z]:[\\/]|\\\\\w|file:/)""")
_FRACTION = re.compile(r"\d+\.(\d{2,})")
# A FLOAT holds a longitude to about so many decimals.
_DECIMALS = 5


def is_private_name(name: str) -> bool:
    """Of a column, or of a type with its fields."""
    return any(_PRIVATE_WORDS.fullmatch(word.lower()) for word in _WORDS.findall(name))


def is_private_text(text: str, file_name: str, degrees: Sequence[float]) -> bool:
    """Whether it holds a path, or one of a picture's own longitudes and latitudes, however rounded."""
    if _ABSOLUTE_PATH.search(text) or any(slash + file_name in text for slash in "/\\"):
        return True
    return any(
        abs(float(number[0]) - abs(each)) < 10.0 ** -min(len(number[1]), _DECIMALS)
        for number in _FRACTION.finditer(text)
        for each in degrees
    )
