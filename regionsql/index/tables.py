"""`regions` or `images` in memory. Each part is loaded when first needed, and again only if its columns change."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from ..db.housekeeping import drop_cached_blocks
from ..db.ids import only
from ..db.statements import scalar
from ..errors import ArgumentError
from ..format.additions import added_columns
from ..udfs.arrow import numbers
from ..udfs.cues import Cue
from ..udfs.cues.base import Batch
from ..udfs.tables import Table
from .memory import Kept
from .rows import Rows, find
from .session import Session
from .unsuited import Changed, Unsuited

Value = TypeVar("Value")

# Loading a larger table is worth it only from the second search on.
LOAD_AT_ONCE = 20_000
# From so many rows on, DuckDB's own copy of what was loaded is worth freeing.
_LARGE = 200_000
# For the part that says which ids there are.
_ANY_IDS = np.empty(0, np.int64)


class _OutOfOrder(Exception):
    pass


def worth_loading(session: Session, table: Table) -> bool:
    """Call this once a search."""
    session.memory.uses[table] += 1
    return session.memory.uses[table] > 1 or scalar(session.connection, f"SELECT count(*) FROM {table}") <= LOAD_AT_ONCE


class Index:
    """One search's view of a table."""

    def __init__(self, session: Session, table: Table) -> None:
        self.session, self.table, self._key = session, table, table.key
        self._parts: dict[str, Any] = {}
        self.rows: Rows = self._part("rows", {self._key: pa.int64(), "image_id::BIGINT": pa.int64()}, Rows, _ANY_IDS)

    def held(self, cue: Cue) -> Any:
        return self.part(cue.name, cue.fields, cue.load)

    def part(self, name: str, fields: Mapping[str, pa.DataType], load: Callable[[Iterable[Batch]], Value]) -> Value:
        """What `load` makes of some fields of every row."""
        if name not in self._parts:
            self._parts[name] = self._part(name, fields, load, self.rows.ids)
        return self._parts[name]

    def derived(self, name: object, sources: list[Any], make: Callable[[], Value]) -> Value:
        """What `make` gives, kept for as long as the parts that it is made from."""
        memory = self.session.memory
        with memory.lock:
            before, value = memory.derived.get((self.table, name), ([], None))
            if list(map(id, before)) != list(map(id, sources)):
                memory.derived[self.table, name] = sources, (value := make())
            return value

    def _part(
        self,
        name: str,
        fields: Mapping[str, pa.DataType],
        load: Callable[[Iterable[Batch]], Any],
        ids: np.ndarray,
    ) -> Any:
        memory, stamp = self.session.memory, self.session.stamp
        with memory.lock:
            kept = memory.kept.get((self.table, name))
            if not (kept and stamp is not None and kept.stamp == stamp and kept.ids is ids):
                if not (kept and np.array_equal(kept.ids, ids) and self._holds(kept, list(fields))):
                    self._forget(name)
                    kept = memory.kept[self.table, name] = self._load(fields, load, ids)
                # A commit in the meantime may be in what was read, and is not in the stamp.
                kept.ids, kept.stamp = ids, stamp if memory.stamp() == stamp else None
        if isinstance(kept.value, ArgumentError):
            raise Unsuited(f"some {self.table} hold a {kept.value}")
        return kept.value

    def _forget(self, name: str) -> None:
        memory = self.session.memory
        if kept := memory.kept.pop((self.table, name), None):
            stale = [key for key, (sources, _) in memory.derived.items() if any(each is kept.value for each in sources)]
            for key in stale:
                del memory.derived[key]

    def _holds(self, kept: Kept, fields: list[str]) -> bool:
        return kept.fingerprint is not None and kept.fingerprint == scalar(
            self.session.connection, f"SELECT coalesce(bit_xor({self._hash(fields)}), 0) FROM {self._source(fields)}"
        )

    def _hash(self, fields: Sequence[str]) -> str:
        # Hashed again, or two rows that swap their values would leave the XOR as it was.
        return f"hash(hash({', '.join(dict.fromkeys([self._key, *fields]))}))"

    def _source(self, fields: Sequence[str]) -> str:
        columns = {field.partition(".")[0] for field in fields}
        later = [f"{self.session.layout.column(name)} AS {name}" for name in columns if name in added_columns()]
        plain = sorted({self._key} | columns - added_columns().keys())
        return f"(SELECT {', '.join(plain + later)} FROM {self._rows_sql})" if later else self._rows_sql

    @property
    def _rows_sql(self) -> str:
        return self.table.name

    def _load(self, fields: Mapping[str, pa.DataType], load: Callable[[Iterable[Batch]], Any], ids: np.ndarray) -> Kept:
        # Nothing in this process can write to a library that is open read-only.
        kept = Kept(None, ids, None if self.session.read_only else 0, None)
        try:
            try:
                kept.value = load(self._batches(fields, kept, ""))
            except _OutOfOrder:  # An UPDATE of a list moves its row to the end.
                kept.value = load(self._batches(fields, kept, "ORDER BY 1"))
        except _OutOfOrder:
            raise Changed from None
        except ArgumentError as error:
            kept.value, kept.fingerprint = error, None
        if len(ids) > _LARGE:
            drop_cached_blocks(self.session.connection, own_connections=1)
        return kept

    def _batches(self, fields: Mapping[str, pa.DataType], kept: Kept, order: str) -> Iterator[Batch]:
        """Also works out the fingerprint, from the very rows that are loaded."""
        digest = "0::UBIGINT" if kept.fingerprint is None else self._hash(list(fields))
        sql = f"SELECT {self._key}, {digest}, {', '.join(fields)} FROM {self._source(list(fields))} {order}"
        self.session.end_result()
        done = fingerprint = 0
        with self.session.connection.sql(sql).to_arrow_reader(16_384) as reader:
            for batch in reader:
                self.session.check_stop()
                if kept.ids is not _ANY_IDS and not np.array_equal(batch[0], kept.ids[done : done + len(batch)]):
                    raise _OutOfOrder
                done += len(batch)
                fingerprint ^= int(np.bitwise_xor.reduce(numbers(batch[1])))
                yield batch.columns[2:]
        if kept.ids is not _ANY_IDS and done != len(kept.ids):
            raise _OutOfOrder
        if not done:
            yield [pa.array([], kind) for kind in fields.values()]
        kept.fingerprint = None if kept.fingerprint is None else fingerprint


class Excerpt(Index):
    """A few rows, which are read afresh and not kept. Read them in a transaction."""

    def __init__(self, session: Session, table: Table, ids: Sequence[int]) -> None:
        self._ids = ids
        super().__init__(session, table)

    @property
    def _rows_sql(self) -> str:
        return f"{only(self.table, self._ids)} AS {self.table}"

    def _part(
        self,
        name: str,
        fields: Mapping[str, pa.DataType],
        load: Callable[[Iterable[Batch]], Any],
        ids: np.ndarray,
    ) -> Any:
        return load(self._batches(fields, Kept(None, ids, None, None), "ORDER BY 1"))


def paths(images: Index, image_ids: np.ndarray) -> pa.Array:
    held = images.part("path", {"path": pa.string()}, lambda batches: pa.concat_arrays([each for (each,) in batches]))
    return held.take(find(images.rows.ids, image_ids))


def with_images(regions: Index, images: Index) -> np.ndarray | None:
    """Which regions have an image, or None if all have. A DELETE FROM images leaves some that have not."""

    def owned() -> np.ndarray | None:
        found = find(images.rows.ids, regions.rows.image_ids) >= 0
        return None if found.all() else found

    return regions.derived("owned", [regions.rows, images.rows], owned)
