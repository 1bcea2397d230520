"""Which hosts and buckets a library may fetch from.

A path in a library is anyone's to write. So that is known by a file of the user's own, for each library where it lies,
and only an ingest or `allow` adds to it.
"""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_data_path

from ..db.statements import Executes, file_of, scalar
from ..errors import ArgumentError
from ..storage.blobs import IS_BLOB
from ..udfs.files.addresses import address_of, public
from ..udfs.files.paths import origin_of

NOT_ALLOWED = "is not fetched until you allow that, with `regionsql allow LIBRARY` or db.allow()"
# By the name of each library's list. It also serves one in memory, and a user with no folder to write in.
_known: defaultdict[str, set[str]] = defaultdict(set)


class Allowed:
    def __init__(self, connection: Executes) -> None:
        library = file_of(connection)
        key = f"{library and Path(library).resolve()} {scalar(connection, 'SELECT min(library_id) FROM regionsql_library')}"
        name = hashlib.sha256(os.fsencode(key)).hexdigest()
        folder = os.environ.get("REGIONSQL_ALLOWED") or user_data_path("regionsql") / "allowed"
        self._file, self._origins, self._is_read = Path(folder, name) if library else None, _known[name], False

    def __contains__(self, path: str) -> bool:
        """True for any that is no URL."""
        origin = origin_of(path)
        if origin and origin not in self._origins and self._file and not self._is_read:
            self._is_read = True
            with suppress(OSError):
                self._origins.update(self._file.read_text("utf-8", "replace").split("\n"))
        return origin is None or origin in self._origins

    def add(self, paths: Iterable[str]) -> None:
        new = {origin for path in paths if (origin := origin_of(path)) and origin not in self}
        self._origins.update(new)
        if new and self._file:
            with suppress(OSError):
                self._file.parent.mkdir(0o700, parents=True, exist_ok=True)
                with self._file.open("a", encoding="utf-8", errors="replace") as file:
                    file.writelines(f"{origin}\n" for origin in sorted(new) if origin.isprintable())

    def address(self, path: str) -> str | None:
        return address_of(path) if path in self else None


def allow(connection: Executes, named: Iterable[str], dry_run: bool) -> dict[str, int]:
    stored = _stored_origins(connection)
    chosen = [origin_of(public(str(each))) or str(each) for each in named] or list(stored)
    if unknown := next((each for each in chosen if each not in stored), None):
        raise ArgumentError(
            f"the library has no file at {unknown}. It names {', '.join(list(stored)[:10]) or 'no URL'}"
        )
    if not dry_run:
        Allowed(connection).add(chosen)
    return {each: stored[each] for each in chosen}


def _stored_origins(connection: Executes) -> dict[str, int]:
    """Each host or bucket that a library's files lie at, with the number of those."""
    found = f"""SELECT array_to_string(string_split(path, '/')[:3], '/'), count(DISTINCT path) FROM images
        WHERE contains(path, '://') AND NOT starts_with(path, '/') AND NOT {IS_BLOB}
        GROUP BY 1 ORDER BY 1"""
    counts: defaultdict[str, int] = defaultdict(int)
    for start, count in connection.execute(found).fetchall():
        if origin := origin_of(start):
            counts[origin] += count
    return dict(counts)
