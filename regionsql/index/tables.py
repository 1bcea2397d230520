"""One search's view of a table: its rows, and each part of the index when it is first needed."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from ..db.housekeeping import drop_cached_blocks
from ..db.statements import end_result, scalar
from ..udfs.arrow import whole
from ..udfs.cues import Cue
from ..udfs.cues.base import SEGMENT_ROWS, Batch
from ..udfs.tables import IMAGES, OBJECTS, Table
from .chunks import Digests, OutOfOrder, Reading, Scan, count_rows, no_rows
from .memory import Recipe
from .parts import Array, Part, Segment
from .rows import Rows, find, load_ids
from .session import MemberSession, Session
from .unsuited import Changed

Value = TypeVar("Value")
Fields = Mapping[str, pa.DataType]

# Where the index cannot be saved, loading a larger table is worth it only from the second search on.
LOAD_AT_ONCE = 20_000
# From so many rows on, DuckDB's own copy of what was loaded is worth freeing.
_LARGE = 100_000
# Enough to tell what words are like.
_PHRASES = 5000


def worth_loading(session: Session, table: Table) -> bool:
    """Call this once a search."""
    session.memory.uses[table] += 1
    if session.memory.uses[table] > 1 or session.memory.can_be_saved:
        return True
    return scalar(session.connection, f"SELECT count(*) FROM {table.rows}") <= LOAD_AT_ONCE


class Index:
    def __init__(self, session: Session, table: Table) -> None:
        self.session, self.table = session, table
        self.ids = self._part("ids", {table.key: pa.int64(), "image_id": pa.int64()}, load_ids, SEGMENT_ROWS)
        self.rows = self._rows()
        self._parts: dict[str, Part[Any]] = {}

    def _rows(self) -> Rows:
        make = self._joined_rows if self.session.is_joined else partial(Rows.of, self.ids)
        return self.session.memory.derived((self.table, "rows"), [self.ids], make)

    @cached_property
    def _libraries(self) -> list[tuple[MemberSession, "Index", list[slice]]]:
        """Where several are open as one: each one's own index, and the stretches of its rows that count."""
        found = []
        for session in self.session.members:
            own = Index(session, session.layout.objects if self.table.name == OBJECTS.name else self.table)
            found.append((session, own, own.rows.without(session.member.hidden)))
        return found

    def _joined_rows(self) -> Rows:
        columns, start = np.empty((2, self.ids.count), np.int64), 0
        for session, own, stretches in self._libraries:
            for rows in stretches:
                for column, ids in zip(columns, (own.rows.ids[rows], own.rows.image_ids[rows]), strict=True):
                    np.add(ids, session.member.offset, out=column[start : start + len(ids)])
                start += rows.stop - rows.start
        return Rows(columns)

    def of_libraries(self, name: str, part_of: Callable[["Index"], Part[Value] | None]) -> Part[Value] | None:
        """From the part of each library that has rows. It is kept, since a library cannot change while it is open."""
        memory, key = self.session.memory, (self.table, name)
        with memory.lock:
            if not ((held := memory.parts.get(key)) and all(segment.is_intact for segment in held.segments)):
                with_rows = [each for each in self._libraries if len(each[1].rows)] or self._libraries[:1]
                parts = [(part, stretches) for _, own, stretches in with_rows if (part := part_of(own))]
                if len(parts) < len(with_rows):
                    return None
                held = memory.parts[key] = Part.joined(parts)
            return held

    @property
    def members(self) -> list["Index"]:
        """The tables that its rows come from."""
        return [self]

    def gather(self, rows: np.ndarray, read: Callable[["Index", np.ndarray], Array]) -> Array:
        """What `read` gives for some rows, from each member and their places in it."""
        return read(self, rows)

    def held(self, cue: Cue) -> Part[Any]:
        return self.part(
            cue.name, cue.fields, lambda rows: cue.readied(cue.load(rows), self._phrases), cue.segment_rows
        )

    def _phrases(self) -> pa.Array:
        return whole(
            self.session.table(f"SELECT vector FROM {self.session.layout.table('phrases')} LIMIT {_PHRASES}")[0]
        )

    def part(
        self, name: str, fields: Fields, load: Callable[[Iterable[Batch]], Value], most_rows: int = SEGMENT_ROWS
    ) -> Part[Value]:
        """What `load` makes of some fields of every row."""
        if name not in self._parts:
            part = self._part(name, fields, load, most_rows)
            if part.count != self.ids.count:  # Kernels do not check their indices.
                raise Changed
            self._parts[name] = part
        return self._parts[name]

    def column(self, name: str, kind: pa.DataType, rows: np.ndarray) -> pa.Array:
        """The values of some rows."""
        part = self.part(name, {name: kind}, lambda batches: pa.concat_arrays([each for (each,) in batches]).cast(kind))
        return part.gather(rows, pa.Array.take)

    def _part(self, name: str, fields: Fields, load: Callable[[Iterable[Batch]], Any], most_rows: int) -> Part[Any]:
        session = self.session
        if session.is_joined:
            joined = self.of_libraries(name, lambda own: own.part(name, fields, load, most_rows))
            assert joined
            return joined
        if not (reading := session.readings.get((self.table, name))):
            reading = session.readings[self.table, name] = Reading.of(self.table, fields, session.layout)

        def make(digests: Digests) -> Any:
            if not digests:
                return load(no_rows(fields))
            with suppress(OutOfOrder):
                return self._load(reading, load, digests, sort=False)
            with suppress(OutOfOrder):
                return self._load(reading, load, digests, sort=True)
            raise Changed

        digests = session.memory.freshness.digests(session.connection, reading, session.stamp)
        return session.memory.part(Recipe(self.table, name, make, most_rows), digests, bool(session.stamp))

    def _load(self, reading: Reading, load: Callable[[Iterable[Batch]], Any], digests: Digests, sort: bool) -> Any:
        def batches() -> Iterator[Batch]:
            for batch in scan:
                self.session.check_stop()
                yield batch
            if scan.digests != digests:
                self.session.memory.freshness.forget(reading)
                raise Changed

        end_result(self.session.connection)
        scan = Scan(reading, self.session.connection, digests, sort)
        value = load(batches())
        if count_rows(digests) > _LARGE:
            drop_cached_blocks(self.session.connection, self.session.own_connections)
        return value


class Listed(Index):
    """Rows that workers have found, of which only the ids are here."""

    def __init__(self, session: Session, table: Table, rows: Rows) -> None:
        self.session, self.table, self.rows = session, table, rows


class Excerpt(Index):
    """A few rows, which are read afresh and not kept. Read them in a transaction."""

    def __init__(self, session: Session, table: Table, ids: Sequence[int] | np.ndarray) -> None:
        self._source = session.layout.only(table, ids)
        super().__init__(session, table)

    def _rows(self) -> Rows:
        return Rows.of(self.ids)

    def _part(self, name: str, fields: Fields, load: Callable[[Iterable[Batch]], Any], most_rows: int) -> Part[Any]:
        end_result(self.session.connection)
        scan = Scan(
            Reading.of(self.table, fields, self.session.layout, self._source), self.session.connection, None, True
        )
        value = load(list(scan) or no_rows(fields))
        return Part([Segment(scan.digests, value)], scan.digests)


def paths(session: Session, image_ids: np.ndarray) -> pa.Array:
    images = Excerpt(session, IMAGES, image_ids) if session.workers else Index(session, IMAGES)
    rows = find(images.rows.ids, image_ids)
    if rows.min(initial=0) < 0:
        raise Changed
    return images.column("path", pa.string(), rows)


def with_images(regions: Index, images: Index) -> np.ndarray | None:
    """Which regions have an image, or None if all have. A DELETE FROM images leaves some that have not."""

    def owned() -> np.ndarray | None:
        found = find(images.rows.ids, regions.rows.image_ids) >= 0
        return None if found.all() else found

    sources = [*(member.ids for member in regions.members), images.ids]
    return regions.session.memory.derived((regions.table, "owned"), sources, owned)
