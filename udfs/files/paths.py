"""What a path says by its text: `s3://bucket/a.jpg` is by URL, and `/data/shard.tar!/a.jpg` lies in an archive."""

import os
import re
from urllib.parse import unquote

from ..errors import ArgumentError

ZIP_SUFFIXES = (".zip", ".cbz")
TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
# After an archive's path. With it, the archive reads as a folder.
INSIDE = "!"

_SUFFIXES = "|".join(map(re.escape, (*ZIP_SUFFIXES, *TAR_SUFFIXES)))
# Two letters at least, since C:// is a drive.
_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]+://[^/?#]*", re.IGNORECASE)
_MEMBER = re.compile(rf"(.*?(?:{_SUFFIXES})(?:\?[^!]*)?){INSIDE}(?:/(.*))?", re.IGNORECASE | re.DOTALL)
_RANGE = re.compile(r"\{(\d+)\.\.(\d+)\}")
_MOST_EXPANDED = 10**6


def origin_of(path: str) -> str | None:
    """The scheme of a URL, with its host or bucket."""
    found = _ORIGIN.match(path)
    return found[0] if found else None


def is_url(path: object) -> bool:
    return isinstance(path, str) and origin_of(path) is not None


def is_web(path: str) -> bool:
    return path[:8].lower().startswith(("http://", "https://"))


def split_member(path: str) -> tuple[str, str | None]:
    """The file that holds a path, and the name in it, which is empty for the whole archive. Any other path has None."""
    found = _MEMBER.fullmatch(path) if INSIDE in path else None
    if not found or (not is_url(path) and os.path.isdir(found[1] + INSIDE)):  # noqa: PTH112
        return path, None
    return found[1], found[2] or ""


def is_virtual(path: str) -> bool:
    return is_url(path) or split_member(path)[1] is not None


def name_of(path: str) -> str:
    """The last part, as a download would be named."""
    outer, member = split_member(path)
    if member is None and is_web(outer):
        return unquote(outer.partition("?")[0]).rpartition("/")[2]
    return (member or outer).rpartition("/")[2]


def with_ranges_expanded(pattern: str) -> list[str]:
    """As WebDataset names its shards: `train-{000..127}.tar`."""
    if not (found := _RANGE.search(pattern)):
        return [pattern]
    first, last = int(found[1]), int(found[2])
    numbers = (str(each).zfill(len(found[1])) for each in range(first, last + 1))
    tails = with_ranges_expanded(pattern[found.end() :])
    if (last - first + 1) * len(tails) > _MOST_EXPANDED:
        raise ArgumentError(f"{found[0]} stands for over {_MOST_EXPANDED:,} files")
    return [pattern[: found.start()] + number + tail for number in numbers for tail in tails] or [pattern]


def is_zip(path: str) -> bool:
    return name_of(path).lower().endswith(ZIP_SUFFIXES)


def is_archive(path: str) -> bool:
    return name_of(path).lower().endswith((*ZIP_SUFFIXES, *TAR_SUFFIXES))
