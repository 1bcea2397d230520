"""What one source says of a photo, and how several sources add up."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from ..errors import ImageError

# Of a side file, or of a block of metadata in a photo.
MAX_BYTES = 32_000_000
# XML holds no such character, and DuckDB no lone surrogate.
_UNPRINTABLE = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

# Its levels, from the widest: ("Places", "France", "Paris").
Keyword = tuple[str, ...]


class Facts(NamedTuple):
    """None stands for what is not said. An empty list of keywords says that there are none."""

    keywords: tuple[Keyword, ...] | None = None
    rating: int | None = None
    caption: str | None = None
    creator: str | None = None
    city: str | None = None
    rights: str | None = None
    taken_at: datetime | None = None
    # Longitude and latitude, in degrees.
    gps: tuple[float, float] | None = None


def first_said(sources: Iterable[Facts]) -> Facts:
    """Each fact from the first source that has it."""
    by_fact = zip(Facts(), *sources, strict=True)
    return Facts._make(next((value for value in values if value is not None), None) for values in by_fact)


def pooled(sources: list[Facts]) -> Facts:
    """The same, but with the keywords of all."""
    lists = [each.keywords for each in sources if each.keywords is not None]
    return first_said(sources)._replace(keywords=sum(lists, ()) if lists else None)


def clean(text: str) -> str:
    return unicodedata.normalize("NFC", _UNPRINTABLE.sub("", text)).strip()


def keyword(text: str, separator: str = "|") -> Keyword:
    return tuple(filter(None, map(clean, text.split(separator))))


def levels(keywords: Iterable[Keyword]) -> list[str]:
    """Each once, in the spelling that came first."""
    found: dict[str, str] = {}
    for each in keywords:
        for level in each:
            found.setdefault(level.casefold(), level)
    return list(found.values())


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ImageError(f"is over the limit of {MAX_BYTES // 10**6} MB")
