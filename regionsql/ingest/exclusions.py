"""What an ingest passes over: bins, snapshots and preview caches, and what the user excludes."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

from ..errors import ArgumentError
from ..udfs.files.addresses import public
from ..udfs.files.paths import is_url, is_virtual
from ..udfs.names import path_to_text

# Most others are hidden, and so are passed over already. Each pattern matches the end of a path.
_HOUSEKEEPING = {
    "bins": r"[#@]recycle|\$recycle\.bin|(?-i:RECYCLE[RD])|network trash folder|trashbox|files_trashbin|lost\+found",
    "snapshots": r"[#~]snapshot|@recently-snapshot|@sharesnap|backups\.backupdb|files_versions",
    "systems": r"@eadir|@__thumb|@transcode|@tmp|@synologydrive|system volume information|__macosx",
    "editors": r"[^/]*\.(lrdata|lrcat-data)|[^/]*\.lrlibrary/[^/]*/(previews|proxies)|(captureone|[^/]*\.cocatalog)/cache",
    "albums": r"[^/]*\.(photoslibrary|photolibrary|aplibrary)/(resources|private|previews|thumbnails)",
}
_IS_HOUSEKEEPING = re.compile(f"/({'|'.join(_HOUSEKEEPING.values())})$".replace("/", re.escape(os.sep)), re.IGNORECASE)


def is_housekeeping(folder: str) -> bool:
    return bool(_IS_HOUSEKEEPING.search(folder))


def between(folder: str, path: str) -> list[str]:
    """`path`, and the folders above it that lie under `folder`."""
    found = []
    while len(path) > len(folder):
        found.append(path)
        path = os.path.dirname(path)  # noqa: PTH120
    return found


def checked_patterns(exclude: Any) -> list[str]:
    patterns = [exclude] if isinstance(exclude, str | os.PathLike) else exclude
    if not isinstance(patterns, list | tuple | set) or not all(isinstance(p, str | os.PathLike) for p in patterns):
        raise ArgumentError(f"exclude takes patterns such as 'drafts' or '*_small.jpg', not {exclude!r:.60}")
    paths = (Path(pattern).expanduser() for pattern in patterns if not is_url(pattern))
    return [public(str(each)).rstrip("/") for each in patterns if is_url(each)] + [
        path_to_text(os.path.realpath(path) if path.is_absolute() or ".." in path.parts else path)
        for path in paths
        if path.parts
    ]


class Exclusions:
    """The user's patterns, by the folder that each was given for."""

    def __init__(self, patterns: Mapping[str, Sequence[str]]) -> None:
        self._rules = [
            (f"{folder}/" if is_virtual(folder) else os.path.join(folder, ""), pattern.lower())  # noqa: PTH118
            for folder, own in patterns.items()
            for pattern in own
        ]

    def __bool__(self) -> bool:
        return bool(self._rules)

    def match(self, path: str) -> bool:
        """A pattern matches the end of a path, in any case. Brackets in it may be meant as they stand."""
        text = path_to_text(path)
        return any(
            PurePath(text.lower()).match(pattern) or text.lower().endswith(os.sep + pattern.lstrip(os.sep))
            for folder, pattern in self._rules
            if text.startswith(folder)
        )
