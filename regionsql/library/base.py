"""What a library's methods share: the turns that they take, and the names that they read."""

import os
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from ..analyze.features import Rows
from ..connection import Connection
from ..db.errors import plain_errors
from ..db.first_values import unstored_until_commit
from ..db.housekeeping import appending
from ..db.statements import end_result, literal, scalar
from ..errors import ArgumentError, LibraryError
from ..index.session import Session
from ..objects.layers import known_layer
from ..search.arguments import whole_number
from ..udfs.files.addresses import public
from ..udfs.names import path_to_text

AnyPath = str | os.PathLike[str]
# By library id. Two jobs would each take the other's files for new ones, and two small writes each add the same tag.
_JOBS: defaultdict[str, threading.RLock] = defaultdict(threading.RLock)
_SMALL_WRITES: defaultdict[str, threading.RLock] = defaultdict(threading.RLock)


class LibraryBase(Connection):
    def image_id(self, path: AnyPath) -> int:
        """The id of the image at a path, or of the blob with that name."""
        from ..ingest.files import resolve

        names = [public(path_to_text(path)), *map(path_to_text, resolve([path]))]
        found = scalar(self._connection, "SELECT min(image_id) FROM images WHERE path IN (?, ?)", names[:2])
        if found is None:
            raise ArgumentError(f"no image has the path {names[0]}")
        return found

    def allow(self, *origins: str, dry_run: bool = False) -> dict[str, int]:
        """Let this library fetch its files from the hosts and buckets that it names, or from some of them.

        Gives those, each with its number of files. An ingest allows what it reads, so this is for a library that came
        from someone else, or that has moved. A dry run only lists them.
        """
        from ..pixels.allowed import allow

        return allow(self._connection, origins, dry_run)

    def _image_id_of(self, image: int | AnyPath) -> int:
        return self.image_id(image) if isinstance(image, str | os.PathLike) else whole_number("image", image)

    def _objects_in(self, layer: str | None) -> Rows:
        if layer is None:
            return Rows(self._session.contents.objects, [])
        known_layer(self._connection, layer)
        return Rows(self._session.contents.objects, [f"objects.layer = {literal(layer)}"])

    def _relation(self, query: Any, parameters: object = None) -> DuckDBPyRelation:
        """SQL, a relation, a search's results or a data frame."""
        end_result(self._connection)
        rows: Any = self.rows(query, parameters) if isinstance(query, str) else query
        if hasattr(rows, "iloc"):
            return self._connection.from_df(rows)
        if not hasattr(rows, "to_arrow_table"):
            if hasattr(rows, "__arrow_c_stream__"):
                return self._connection.from_arrow(pa.table(rows))
            raise ArgumentError(f"the query must give rows, and {query!r:.60} does not")
        return rows if isinstance(rows, DuckDBPyRelation) else self._connection.from_arrow(rows.to_arrow_table())

    @contextmanager
    def _searching(self) -> Iterator[Session]:
        with self.interruptible(), plain_errors():
            yield self._session

    def _own_cursor(self) -> DuckDBPyConnection:
        """Clear of the user's transaction and temporary tables."""
        return self._connection.cursor()

    @contextmanager
    def _changing(self, action: str, locks: Mapping[str, threading.RLock]) -> Iterator[DuckDBPyConnection]:
        if self.read_only:
            raise LibraryError(f"cannot {action}: the library is open read-only")
        with (
            self._own_cursor() as cursor,
            self._session.memory.freshness.changing(),
            locks[scalar(cursor, "SELECT library_id FROM regionsql_library")],
        ):
            yield cursor

    @contextmanager
    def _writing(self, action: str) -> Iterator[DuckDBPyConnection]:
        """A small write, which goes between two turns of a job as the user's own do."""
        with self._user.turns.user_turn(self._user), self._changing(action, _SMALL_WRITES) as cursor:
            yield cursor

    @contextmanager
    def _job(self, action: str) -> Iterator[DuckDBPyConnection]:
        if not self.read_only:
            self._user.check_free()
        with self._changing(action, _JOBS) as cursor, unstored_until_commit(cursor):
            self._user.start_job(cursor)
            yield cursor

    @contextmanager
    def _appending(self, action: str) -> Iterator[DuckDBPyConnection]:
        freshness = self._session.memory.freshness
        with self._job(action) as cursor, appending(cursor, freshness.checkpointing(cursor, writers=1)):
            yield cursor
