"""Filter and refine in SQL, for a search that has nothing in memory."""

import math

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..storage.statements import literal, registered
from ..udfs.compare.weights import Terms
from ..udfs.values import TIE
from .query import Hits, Query, ranked


class RegionScan:
    """Reads the sketches twice and scores few rows, where a full scan would score them all."""

    def __init__(self, connection: DuckDBPyConnection) -> None:
        self._connection = connection

    def nearest(self, query: Query, k: int, limit: float, allowed: np.ndarray | None) -> Hits:
        if allowed is None:
            return self._nearest(query, k, limit, "regions")
        with registered(self._connection, "_rq_allowed", pa.table({"region_id": allowed})):
            return self._nearest(query, k, limit, "(FROM regions SEMI JOIN _rq_allowed USING (region_id))")

    def _nearest(self, query: Query, k: int, limit: float, source: str) -> Hits:
        wanted, (color, *others) = query.sql("region"), map(literal, query.weights)
        weights = ", ".join(f"{name} := {weight}" for name, weight in zip(Terms._fields, [color, *others], strict=True))
        exact = f"region_dist(r, {wanted}, {weights})"
        bound = f"_rq_color_bound(r.adcs.sketch, ({wanted}).adcs.sketch, {color})"
        bound += f" + _rq_other_cues(r, {wanted}, {', '.join(others)})"
        if k:
            likely = self._connection.sql(
                f"SELECT region_id FROM {source} r ORDER BY {bound} LIMIT {k + 30}"
            ).fetchall()
            first = self._scored(
                f"SELECT region_id, {exact} AS d FROM {only('regions', np.array(likely).ravel())} r", k, limit
            )
            if len(first.ids) >= k:
                limit = min(limit, first.distances[k - 1] + TIE)
        within = "true" if limit == math.inf else f"{bound} <= {literal(float(limit))}"
        return self._scored(f"SELECT region_id, CASE WHEN {within} THEN {exact} END AS d FROM {source} r", k, limit)

    def _scored(self, rows: str, k: int, limit: float) -> Hits:
        found = self._connection.sql(rows).to_arrow_table().drop_null()
        return ranked(found[0].to_numpy(), found[1].to_numpy(), k, limit)


def only(table: str, ids: np.ndarray) -> str:
    """SQL for some rows of `regions` or `images`. The LIMIT keeps DuckDB from scoring rows before it picks them."""
    return f"(FROM {table} WHERE {table[:-1]}_id IN (SELECT unnest('{ids.tolist()}'::BIGINT[])) LIMIT {len(ids)})"
