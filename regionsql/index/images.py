"""Every image's path, and its graph, held in memory."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..errors import ArgumentError
from ..ingest.pool import usable_cores
from ..udfs.arrow import GRAPH, graphs, numbers, whole
from ..udfs.compare.weights import GraphTerms
from ..udfs.values import Row
from .query import Hits, Query, Unsuited, ranked
from .rows import RowsById

# Fewer images than this are not worth a thread of their own.
THREAD_SHARE = 10_000


class Paths:
    def __init__(self, connection: DuckDBPyConnection) -> None:
        table = connection.sql("SELECT image_id, path FROM images").to_arrow_table()
        self.rows, self._paths = RowsById(numbers(table[0])), whole(table[1])
        [(self.has_orphans,)] = connection.sql(
            "SELECT EXISTS (FROM regions ANTI JOIN images USING (image_id))"
        ).fetchall()

    def of(self, image_ids: np.ndarray) -> pa.Array:
        return self._paths.take(self.rows.find(image_ids))


class ImageIndex:
    def __init__(self, connection: DuckDBPyConnection) -> None:
        table = connection.sql("SELECT image_id, graph FROM images").to_arrow_table()
        self.rows, self._values = RowsById(numbers(table[0])), whole(table[1])
        try:
            self._graphs = graphs(self._values)
        except ArgumentError:
            raise Unsuited("some images hold malformed graphs") from None

    def value(self, image_id: int) -> Row | None:
        [row] = self.rows.find(np.array([image_id]))
        return None if row < 0 else {"graph": self._values[int(row)].as_py()}

    def nearest(self, query: Query, k: int, limit: float, allowed: np.ndarray | None) -> Hits:
        from ..udfs.compare.nearest_images import search

        rows = np.arange(len(self.rows.ids)) if allowed is None else self.rows.present(allowed)
        wanted = graphs(pa.array([query.value], GRAPH))
        among = partial(search, self._graphs, wanted, GraphTerms(*query.weights), min(k, len(rows)), limit)
        if (count := min(usable_cores(), len(rows) // THREAD_SHARE)) > 1:
            with ThreadPoolExecutor(count) as threads:
                found = list(threads.map(among, np.array_split(rows, count)))
            rows, distances = map(np.concatenate, zip(*found, strict=True))
        else:
            rows, distances = among(rows)
        return ranked(self.rows.ids[rows], distances, k, limit)
