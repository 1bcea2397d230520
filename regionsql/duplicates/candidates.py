"""The pairs of photos whose thumbnails are alike. Each photo is tried against its few nearest, by three measures."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection
from scipy.linalg import eigh
from scipy.spatial import KDTree

from ..db.statements import registered
from ..format.layout import Layout
from ..udfs.arrow import matrix
from ..udfs.likeness.placement import Placement, placements
from ..udfs.likeness.summaries import Look, look_at, waves_of
from ..work.pool import usable_cores

# The correlation of two glances below which neither is a copy of the other.
LEAST_FIT = 0.65
# A tree finds neighbours quickly only among few dimensions. The axes come from a sample.
_AXES, _SAMPLE = 16, 1000
_RUN = 32
Item = TypeVar("Item")
Result = TypeVar("Result")


class Measure(NamedTuple):
    """How many neighbours it offers, and the farthest that a copy's unit vector is taken to move."""

    neighbors: int
    reach: float


_BY_COLORS, _BY_WAVES, _BY_MEANING = Measure(4, 0.3), Measure(3, 0.15), Measure(2, 0.35)


class Pair(NamedTuple):
    """Two ids, and how the other picture may lie in the one, the likeliest first."""

    one: int
    other: int
    placements: list[Placement]


def _in_runs(pool: Executor, work: Callable[[Item], Result], items: list[Item]) -> Iterator[Result]:
    """As `pool.map`, whose cost for each item would be much of the work."""
    runs = (items[start : start + _RUN] for start in range(0, len(items), _RUN))
    return chain.from_iterable(pool.map(lambda run: list(map(work, run)), runs))


def _batches(connection: DuckDBPyConnection, ids: list[int], rows: str) -> Iterator[pa.RecordBatch]:
    with registered(connection, "_rq_wanted", pa.table({"image_id": pa.array(ids, pa.int64())})):
        yield from connection.sql(f"FROM ({rows}) SEMI JOIN _rq_wanted USING (image_id)").to_arrow_reader(2048)


def looks_of(connection: DuckDBPyConnection, ids: list[int], pool: Executor) -> dict[int, Look]:
    """By id."""
    found: dict[int, Look] = {}
    for batch in _batches(connection, ids, "SELECT image_id, thumbnail FROM previews"):
        found.update(zip(batch[0].to_pylist(), _in_runs(pool, look_at, batch[1].to_pylist()), strict=True))
    return found


def _meanings(connection: DuckDBPyConnection, ids: list[int]) -> tuple[np.ndarray, np.ndarray]:
    vector = f"({Layout.of(connection).column('scene_meaning')}).vector"
    rows = f"SELECT image_id, {vector} FROM images WHERE {vector} IS NOT NULL"
    found = [
        (batch[0].to_numpy(), matrix(batch[1], len(batch[1][0]), "malformed meaning value"))
        for batch in _batches(connection, ids, rows)
    ]
    return (
        (np.hstack([each[0] for each in found]), np.vstack([each[1] for each in found]))
        if found
        else (np.empty(0),) * 2
    )


def _nearest(ids: np.ndarray, vectors: np.ndarray, measure: Measure) -> np.ndarray:
    """Pairs of ids."""
    if len(ids) < 2:
        return np.empty((0, 2), int)

    def unit(rows: np.ndarray) -> np.ndarray:
        return rows / np.linalg.norm(rows.astype(np.float32), axis=1, keepdims=True).clip(1e-6)

    spread = np.atleast_2d(np.cov(unit(vectors[:: len(ids) // _SAMPLE + 1]).T, dtype=np.float32))
    _, axes = eigh(spread, subset_by_index=(max(len(spread) - _AXES, 0), len(spread) - 1))
    points = np.vstack([unit(vectors[start : start + 10_000]) @ axes for start in range(0, len(ids), 10_000)])
    _, found = KDTree(points).query(
        points, measure.neighbors + 1, eps=1, distance_upper_bound=measure.reach, workers=usable_cores()
    )
    rows, places = np.nonzero(found < len(ids))
    return ids[np.column_stack([rows, found[rows, places]])]


def alike_pairs(connection: DuckDBPyConnection, looks: dict[int, Look], pool: Executor) -> list[Pair]:
    """Each once."""
    if len(ids := np.array(sorted(looks))) < 2:
        return []
    near = [
        _nearest(ids, np.array([looks[each].colors for each in ids]), _BY_COLORS),
        _nearest(ids, waves_of([looks[each] for each in ids]), _BY_WAVES),
        _nearest(*_meanings(connection, ids.tolist()), _BY_MEANING),
    ]
    pairs = np.unique(np.sort(np.vstack(near)), axis=0)
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]

    def aligned(ids: list[int]) -> Pair | None:
        one, other = ids
        found = placements(looks[one].glance, looks[other].glance, LEAST_FIT)
        return Pair(one, other, found) if found else None

    return list(filter(None, _in_runs(pool, aligned, pairs.tolist())))
