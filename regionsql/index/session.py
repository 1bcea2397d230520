"""One connection's view of the memory index: whether names have their usual meaning, and whether to stop."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from typing import Any, NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..db.caller import as_caller
from ..db.housekeeping import restore_memory_limit
from ..db.statements import end_result, in_transaction, scalar
from ..db.tokens import called_in
from ..format.joined import ATTACHED, attached_name
from ..format.layout import Layout
from ..macros.redefinitions import redefined
from ..macros.scripts import private_schema
from ..storage.models import Recorded, recorded_model, unembedded
from ..udfs.tables import OBJECTS, Table
from .chunks import Reading
from .contents import Contents, contents_of
from .freshness import Stamp, Version
from .members import JoinedMemory, Member, Workers
from .memory import Memory
from .unsuited import Changed, Unsuited


class Embedded(NamedTuple):
    model: Recorded
    # How many regions have no embedding yet.
    missing: int


class Session:
    own_connections = 1

    def __init__(self, connection: DuckDBPyConnection, memory: Memory, read_only: bool) -> None:
        self.connection, self.memory, self.read_only = connection, memory, read_only
        self.layout = Layout.of(connection)
        self._has_only_read = True
        self._version: Version = Version(None, None)
        # Constants by their SQL, where that SQL always gives the same value.
        self.constants: dict[str, Any] = {}
        self.readings: dict[tuple[Table, str], Reading] = {}
        # An array, so that a kernel can watch it.
        self.stop = np.zeros(1, np.int64)
        self._embedded: tuple[object, Embedded | None] = None, None
        self._has_spectra: tuple[object, bool] = None, False
        self._contents: tuple[object, Contents] = None, Contents(OBJECTS)
        self._is_first = self._enter()

    def _enter(self) -> bool:
        """Whether it is the first. The others are its cursors, and end with it."""
        is_first = not self.memory.freshness.cursors
        self.memory.freshness.cursors.add(self)
        if is_first:
            self.memory.freshness.opened(self.connection, self.read_only)
        return is_first

    @property
    def is_joined(self) -> bool:
        """Whether several libraries are open as one."""
        return isinstance(self.memory, JoinedMemory)

    @cached_property
    def members(self) -> list["MemberSession"]:
        """A session on each of those."""
        joined = self.memory.members if isinstance(self.memory, JoinedMemory) else ()
        return [MemberSession(self, member, 1 + len(joined)) for member in joined]

    @property
    def workers(self) -> Workers | None:
        return self.memory.workers if isinstance(self.memory, JoinedMemory) else None

    @property
    def embedded(self) -> Embedded | None:
        """None for a library that has no model."""
        if (version := self.memory.freshness.version()) != self._embedded[0] or version.changes is None:
            model = recorded_model(self.connection, self.layout)
            self._embedded = version, model and Embedded(model, unembedded(self.connection, self.layout))
            self.constants.clear()  # The model may be another, and so may a stored phrase.
        return self._embedded[1]

    @property
    def has_spectra(self) -> bool:
        if (version := self.memory.freshness.version()) != self._has_spectra[0] or version.changes is None:
            found = f"SELECT EXISTS (FROM images WHERE {self.layout.column('band_names')} IS NOT NULL)"
            self._has_spectra = version, scalar(self.connection, found)
        return self._has_spectra[1]

    @property
    def contents(self) -> Contents:
        if (version := self.memory.freshness.version()) != self._contents[0] or version.changes is None:
            self._contents = version, contents_of(self.connection, self.layout)
        return self._contents[1]

    def changing(self) -> AbstractContextManager[None]:
        """Around any call but a SELECT."""
        self._has_only_read = False
        return self.memory.freshness.changing()

    @cached_property
    def in_transaction(self) -> bool:
        return in_transaction(self.connection)

    @cached_property
    def is_plain(self) -> bool:
        """Whether `regions` and `images` are the library's tables, and ORDER BY has its usual meaning."""
        return scalar(
            self.connection,
            """SELECT current_database() = $1 AND current_schema() = 'main'
                AND current_setting('default_order') ILIKE 'asc%' AND current_setting('default_null_order') ILIKE 'nulls_last'
                AND NOT contains(current_setting('search_path'), ',')
                AND (SELECT count(*) < 2 FROM duckdb_schemas() WHERE schema_name = $2)
                AND NOT EXISTS (
                    FROM (SELECT table_name FROM duckdb_tables() WHERE temporary
                        UNION SELECT view_name FROM duckdb_views() WHERE temporary)
                    WHERE lower(table_name) IN ('regions', 'images')
                )""",
            [self.layout.catalog, private_schema(self.layout.library_id)],
        )

    @cached_property
    def columns(self) -> frozenset[tuple[str, str]]:
        """(table, column) in lower case, for each table that a bare name can only mean."""
        views = "SELECT lower(view_name) FROM duckdb_views() WHERE NOT internal"
        if self.layout.joined:  # There, a view of each library's table stands for one.
            views += f" AND (temporary OR database_name = current_database() AND NOT contains(sql, '{ATTACHED}'))"
        found = frozenset(
            self.connection.execute(
                f"""SELECT lower(table_name), lower(column_name) FROM duckdb_columns()
                WHERE database_name IN (current_database(), 'temp') AND schema_name = 'main' AND NOT internal
                    AND lower(table_name) NOT IN ({views})"""
            ).fetchall()
        )
        return (
            found if self.contents.objects == OBJECTS else frozenset(each for each in found if each[0] != OBJECTS.name)
        )

    @cached_property
    def has_embeddings(self) -> bool:
        """A user may have written some, with no model."""
        return bool(
            scalar(
                self.connection,
                f"SELECT count(({self.layout.column('meaning')}).model) FROM {self.contents.parts.source}",
            )
        )

    @cached_property
    def _redefined(self) -> frozenset[str]:
        if not self._has_only_read or self._version.changes is None:
            return redefined(self.connection, self.layout)
        # Such cursors have no macros or transaction of their own, so one asks for all.
        if (shared := self.memory.redefined)[0] != self._version:
            shared = self.memory.redefined = self._version, redefined(self.connection, self.layout)
        return shared[1]

    def check_functions(self, sql: str) -> None:
        """Raise Unsuited if a query calls a function that is not the one which the index knows by that name."""
        if self._redefined:
            self.constants.clear()
            if names := self._redefined & called_in(sql):
                raise Unsuited(f"{min(names)}, or a function that it calls, has been redefined")

    def begin(self) -> None:
        """Call this before a search."""
        self.stop[0] = 0
        restore_memory_limit(self.connection)
        if (version := self.memory.freshness.version()) != self._version or version.changes is None:
            self._version = version
            for name in ("in_transaction", "is_plain", "columns", "has_embeddings", "_redefined"):
                self.__dict__.pop(name, None)

    @property
    def stamp(self) -> Stamp | None:
        """The state of the files, where that decides what this connection sees."""
        sees_files = self.is_plain and (self.read_only or not (self._version.changes is None or self.in_transaction))
        return self._version.stamp if sees_files else None

    def confirm(self) -> None:
        """Raise Unsuited if anything has changed since `begin`: a search's steps must all see one library."""
        version = self.memory.freshness.version()
        if (version != self._version or version.changes is None) and not (self.read_only or self.in_transaction):
            raise Changed

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """For a search that has no other way to run: hold the library still while others write."""
        self.connection.begin()
        self.__dict__["in_transaction"] = True
        try:
            yield
        finally:
            self.connection.rollback()
            self._version = Version(None, None)

    def close(self) -> None:
        """DuckDB would make a checkpoint as its last connection closes. Ours keeps the saved index known to be true."""
        freshness = self.memory.freshness
        if not self.read_only and self._is_first and freshness.has_much_to_lose:
            with suppress(duckdb.Error):
                self.begin()
                if self.stamp and self.stamp.log:
                    with freshness.checkpointing(self.connection):
                        self.connection.execute("CHECKPOINT")
        freshness.cursors.discard(self)
        if self._is_first and self.workers:
            self.workers.close()
        self.memory, self.members = Memory(None), []

    def check_stop(self) -> None:
        if self.stop[0]:
            raise duckdb.InterruptException("INTERRUPT Error: Interrupted!")

    def table(self, sql: str, parameters: object = None) -> pa.Table:
        """A query's rows. It may name the caller's data frames."""
        self.check_stop()
        try:
            return as_caller(self.connection.sql, sql, params=parameters).to_arrow_table()
        except duckdb.ResourceInUseException:
            end_result(self.connection)
            return as_caller(self.connection.sql, sql, params=parameters).to_arrow_table()


class MemberSession(Session):
    """On one of several libraries, through a cursor on which only the index runs SQL."""

    is_plain = True

    def __init__(self, joined: Session, member: Member, connections: int) -> None:
        cursor = joined.connection.cursor()
        super().__init__(cursor.execute(f"USE {attached_name(member.number)}"), member.memory, read_only=True)
        self.member, self.stop, self.own_connections = member, joined.stop, connections
        self._version = member.memory.freshness.version()

    def _enter(self) -> bool:
        """Whoever attached the file has told its freshness."""
        return False
