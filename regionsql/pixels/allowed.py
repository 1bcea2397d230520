"""Which hosts and buckets a library may fetch from.

A path in a library is anyone's to write. So that is known by a file of the user's own, for each library where it lies,
and only an ingest or `allow` adds to it.
"""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from platformdirs import user_data_path

from ..db.statements import Executes, file_of, scalar
from ..errors import ArgumentError
from ..format.joined import SPAN, attached_name
from ..format.layout import Layout
from ..storage.blobs import IS_BLOB
from ..udfs.files.addresses import address_of, public
from ..udfs.files.paths import is_url, origin_of

NOT_ALLOWED = "is not fetched until you allow that, with `regionsql allow LIBRARY` or db.allow()"
# By the name of each library's list. It also serves one in memory, and a user with no folder to write in.
_known: defaultdict[str, set[str]] = defaultdict(set)


class Allowed:
    """One library's. Among several that are open as one, `number` says which."""

    def __init__(self, connection: Executes, number: int | None = None) -> None:
        if number is None:
            library, table = file_of(connection), "regionsql_library"
        else:
            library = scalar(
                connection, "SELECT path FROM duckdb_databases() WHERE database_name = ?", [attached_name(number)]
            )
            table = f"{attached_name(number)}.main.regionsql_library"
        key = f"{library and Path(library).resolve()} {scalar(connection, f'SELECT min(library_id) FROM {table}')}"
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


class Permissions:
    """Of a library, or of each among several."""

    def __init__(self, connection: Executes) -> None:
        self._connection, self._by_number = connection, cache(lambda number: Allowed(connection, number))

    @cached_property
    def _is_joined(self) -> bool:
        return Layout.of(self._connection).joined is not None

    def of(self, image_id: int) -> Allowed:
        return self._by_number(image_id // SPAN if self._is_joined else None)

    def address(self, image_id: int, path: str) -> str | None:
        """None if the image's file may not be fetched."""
        return address_of(path) if not is_url(path) or path in self.of(image_id) else None


def allow(connection: Executes, named: Iterable[str], dry_run: bool) -> dict[str, int]:
    """Gives the number of files at each host or bucket that is chosen."""
    starts = connection.execute(
        f"""SELECT array_to_string(string_split(path, '/')[:3], '/'), min(image_id), count(DISTINCT path) FROM images
        WHERE contains(path, '://') AND NOT {IS_BLOB} GROUP BY 1, image_id // {SPAN} ORDER BY 1"""
    ).fetchall()
    stored = [(origin, image_id, count) for start, image_id, count in starts if (origin := origin_of(start))]
    origins = dict.fromkeys(origin for origin, _, _ in stored)
    chosen = {origin_of(public(str(each))) or str(each) for each in named} or set(origins)
    if unknown := min(chosen - origins.keys(), default=None):
        raise ArgumentError(
            f"the library has no file at {unknown}. It names {', '.join(list(origins)[:10]) or 'no URL'}"
        )
    counts, permissions = Counter[str](), Permissions(connection)
    for origin, image_id, count in stored:
        if origin in chosen:
            counts[origin] += count
            if not dry_run:
                permissions.of(image_id).add([origin])
    return dict(counts)
