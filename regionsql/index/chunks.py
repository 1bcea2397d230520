"""Reading a table by chunks of neighbouring ids. A chunk's digest says whether its rows are still the same."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..db.statements import among
from ..format.additions import added_columns
from ..format.layout import Layout
from ..udfs.arrow import numbers
from ..udfs.cues.base import Batch
from ..udfs.tables import Table

# A row's chunk is its id without so many of the lowest bits.
CHUNK_BITS = 10
_BATCH_ROWS, _MOST_RANGES = 16_384, 16


class Digest(NamedTuple):
    rows: int
    hash: int


# By chunk, for the chunks that have rows.
Digests = Mapping[int, Digest]


class OutOfOrder(Exception):
    """An UPDATE of a list moves its row to the end of the table."""


class Reading(NamedTuple):
    """Some fields of a table's rows, such as "adcs.shades". `source` is SQL that has them, from the stored `columns`."""

    table: Table
    fields: tuple[str, ...]
    columns: frozenset[str]
    source: str
    values: str
    row_hash: str

    @classmethod
    def of(cls, table: Table, fields: Mapping[str, pa.DataType], layout: Layout, rows: str | None = None) -> Self:
        """`rows` is SQL that stands for the table."""
        names = sorted({table.key, *(field.partition(".")[0] for field in fields)})
        values = [f"{layout.column(name, table)} AS {name}" if name in added_columns() else name for name in names]
        source = f"(SELECT {', '.join(values)} FROM {rows or table.rows} AS {table})"
        leaves = [leaf.name for field in pa.schema(fields) for leaf in field.flatten()]
        # Hashed again, or two rows that swap their values would leave the XOR as it was.
        row_hash = f"hash(hash({', '.join(dict.fromkeys([table.key, *leaves]))}))"
        return cls(
            table,
            tuple(fields),
            frozenset(map(layout.name, names)),
            source,
            ", ".join(map(_by_leaves, pa.schema(fields))),
            row_hash,
        )

    def rows_in(self, chunks: Collection[int] | None) -> str:
        if chunks is None:
            return self.source
        key, listed = self.table.key, np.sort(list(chunks))
        # Ranges let DuckDB pass over the other rows unread. They break at the widest gaps.
        gaps = np.diff(listed)
        widest = np.argsort(gaps)[-_MOST_RANGES:]
        runs = np.split(listed, np.sort(widest[gaps[widest] > 1]) + 1)
        ranges = (
            f"{key} BETWEEN {int(run[0]) << CHUNK_BITS} AND {(int(run[-1]) + 1 << CHUNK_BITS) - 1}" for run in runs
        )
        return f"{self.source} WHERE ({' OR '.join(ranges)}) AND {among(f'{key} >> {CHUNK_BITS}', listed)}"

    def digests(self, connection: DuckDBPyConnection, chunks: Collection[int] | None = None) -> dict[int, Digest]:
        """Of some chunks, or of all."""
        found = (
            f"SELECT {self.table.key} >> {CHUNK_BITS}, count(*), bit_xor({self.row_hash}) FROM {self.rows_in(chunks)}"
        )
        return {chunk: Digest(*digest) for chunk, *digest in connection.execute(f"{found} GROUP BY 1").fetchall()}


def _by_leaves(field: pa.Field) -> str:
    """Until a checkpoint, DuckDB 2.0 may read a whole struct as NULLs where the rows before it are NULL. Its fields read right."""
    if not pa.types.is_struct(field.type):
        return field.name
    return "{" + ", ".join(f"{leaf.name}: {field.name}.{leaf.name}" for leaf in field.type) + "}"


class Scan:
    """The rows of some chunks, or of all, as batches in the order of their ids. Then `digests` are those of these very rows."""

    def __init__(self, rows: Reading, connection: DuckDBPyConnection, chunks: Collection[int] | None, sort: bool):
        values = f"{rows.table.key}, {rows.row_hash}, {rows.values}"
        self._rows = connection.sql(f"SELECT {values} FROM {rows.rows_in(chunks)} {'ORDER BY 1' * sort}")
        self.digests: dict[int, Digest] = defaultdict(lambda: Digest(0, 0))

    def __iter__(self) -> Iterator[Batch]:
        last = np.empty(0, np.int64)
        with self._rows.to_arrow_reader(_BATCH_ROWS) as reader:
            for batch in filter(len, reader):
                ids = numbers(batch[0])
                if (np.diff(ids, prepend=last) <= 0).any():
                    raise OutOfOrder
                self._add(ids, numbers(batch[1]))
                last = ids[-1:]
                yield batch.columns[2:]

    def _add(self, ids: np.ndarray, hashes: np.ndarray) -> None:
        chunks, starts, counts = np.unique(ids >> CHUNK_BITS, return_index=True, return_counts=True)
        found = zip(chunks.tolist(), counts.tolist(), np.bitwise_xor.reduceat(hashes, starts).tolist(), strict=True)
        for chunk, count, digest in found:
            self.digests[chunk] = Digest(self.digests[chunk].rows + count, self.digests[chunk].hash ^ digest)


def count_rows(digests: Digests) -> int:
    return sum(digest.rows for digest in digests.values())


def no_rows(fields: Mapping[str, pa.DataType]) -> list[Batch]:
    return [[pa.array([], kind) for kind in fields.values()]]
