"""One search's view of a table: its rows, and each part of the index when it is first needed."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from ..db.housekeeping import drop_cached_blocks
from ..db.ids import only
from ..db.statements import end_result, scalar
from ..udfs.arrow import whole
from ..udfs.cues import Cue
from ..udfs.cues.base import SEGMENT_ROWS, Batch
from ..udfs.tables import Table
from .chunks import Digests, OutOfOrder, Reading, Scan, count_rows, no_rows
from .memory import Recipe
from .parts import Array, Part, Segment
from .rows import Rows, find, load_ids
from .session import Session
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
    if session.memory.uses[table] > 1 or session.memory.saved.has_room:
        return True
    return scalar(session.connection, f"SELECT count(*) FROM {table.rows}") <= LOAD_AT_ONCE


class Index:
    def __init__(self, session: Session, table: Table) -> None:
        self.session, self.table = session, table
        self.ids = self._part("ids", {table.key: pa.int64(), "image_id": pa.int64()}, load_ids, SEGMENT_ROWS)
        self.rows = self._rows()
        self._parts: dict[str, Part[Any]] = {}

    def _rows(self) -> Rows:
        return self.session.memory.derived((self.table, "rows"), [self.ids], lambda: Rows.of(self.ids))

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
            drop_cached_blocks(self.session.connection, own_connections=1)
        return value


class Excerpt(Index):
    """A few rows, which are read afresh and not kept. Read them in a transaction."""

    def __init__(self, session: Session, table: Table, ids: Sequence[int]) -> None:
        self._source = only(table, ids)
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


def paths(images: Index, image_ids: np.ndarray) -> pa.Array:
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
