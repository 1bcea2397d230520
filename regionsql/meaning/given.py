"""Storing the embeddings that a user has made. All are checked before any is stored."""

import time
from collections.abc import Iterable
from contextlib import closing, suppress

import duckdb
import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..db.statements import among, registered, scalar
from ..errors import ArgumentError
from ..format.layout import Layout
from ..storage.models import recorded_model, unembedded
from ..storage.names import checked_name
from ..udfs.meaning.model import GivenVectors, as_bytes, unit
from ..wording import counted
from ..work.progress import Progress
from .vector_rows import Given
from .writer import SCENE, EmbedReport, Writer, as_lists, check_same_model

# In a commit. An image's rows stay together, so there may be some more.
ROWS_AT_ONCE = 50_000


def _matrix(lists: pa.ChunkedArray) -> np.ndarray:
    return lists.combine_chunks().flatten().to_numpy().reshape(len(lists), -1).astype(np.float32)


class _GivenWriter(Writer):
    """An image that has no vector of its own gets the mean of its regions', as under a user's function."""

    def add_rows(self, rows: pa.Table) -> None:
        self._batch.append(
            pa.table({"image_id": rows["image_id"], **self._rows(rows["label"].to_numpy(), _matrix(rows["vector"]))})
        )

    def _store(self, new: pa.Table) -> None:
        image_ids, labels = new["image_id"].to_numpy(), new["label"].to_numpy()
        others = np.setdiff1d(image_ids, image_ids[labels == SCENE])
        # One that is not the mean of its regions' is the user's, from an earlier call.
        before, scenes = self._means(others), self._scenes(others)
        averaged = [each for each in others if each not in scenes or np.array_equal(scenes[each], before.get(each, ()))]
        super()._store(new)
        if means := self._means(np.array(averaged)):
            rows = self._rows([SCENE] * len(means), np.array(list(means.values()), np.float32))
            super()._store(pa.table({"image_id": list(means), **rows}))

    def _vectors(self, table: str, column: str, weight: str, image_ids: np.ndarray, order: str) -> pa.Table:
        return self._connection.sql(
            f"""SELECT image_id, {weight} AS weight, {self._layout.name(column)}.vector AS _rq_vector FROM {table}
            WHERE {among("image_id", image_ids)} AND _rq_vector IS NOT NULL ORDER BY {order}"""
        ).to_arrow_table()

    def _scenes(self, image_ids: np.ndarray) -> dict[int, np.ndarray]:
        rows = self._vectors("images", "scene_meaning", "1", image_ids, "image_id")
        return dict(zip(rows[0].to_pylist(), _matrix(rows[2]), strict=True)) if len(rows) else {}

    def _means(self, image_ids: np.ndarray) -> dict[int, np.ndarray]:
        if not len(rows := self._vectors("regions", "meaning", "area", image_ids, "image_id, label")):
            return {}
        owners, starts = np.unique(rows[0].to_numpy(), return_index=True)
        sums = np.add.reduceat(unit(_matrix(rows[2])) * rows[1].to_numpy()[:, None], starts)
        return dict(zip(owners.tolist(), as_bytes(sums), strict=True))


def store_given(
    connection: DuckDBPyConnection, batches: Iterable[Given], name: str | None, replace: bool, progress: Progress
) -> EmbedReport:
    started, layout = time.monotonic(), Layout.of(connection)
    name, recorded = None if name is None else checked_name("name", name), recorded_model(connection, layout)
    try:
        with closing(progress):
            if not (width := _gather(connection, batches)):
                raise ArgumentError("there are no rows, so no vector was stored")
            model = GivenVectors.of(name, width, None if replace or not recorded else recorded.name)
            check_same_model(recorded, model, replace)
            report = _place(connection, layout, model)
            writer = _GivenWriter(connection, layout, model, replace or not recorded)
            progress.begin(report.images + report.regions + report.objects)
            parts = f"""SELECT min(image_id), max(image_id) FROM (SELECT image_id, min(rowid) AS first FROM _rq_placed GROUP BY 1)
                GROUP BY first // {ROWS_AT_ONCE} ORDER BY 1"""
            for first, last in connection.execute(parts).fetchall():
                rows = connection.sql(f"FROM _rq_placed WHERE image_id BETWEEN {first} AND {last}").to_arrow_table()
                writer.add_rows(rows)
                writer.commit()
                progress.advance(len(rows))
    finally:
        with suppress(duckdb.Error):
            connection.execute("DROP TABLE IF EXISTS temp._rq_given; DROP TABLE IF EXISTS temp._rq_placed")
    recorded_model(connection, layout)
    report.unembedded, report.seconds = unembedded(connection, layout), time.monotonic() - started
    return report


def _gather(connection: DuckDBPyConnection, batches: Iterable[Given]) -> int:
    """Into a table that DuckDB can set aside on disk. Gives their width, or 0 if there are none."""
    connection.execute("CREATE TEMP TABLE _rq_given (id BIGINT, is_image BOOLEAN, vector TINYINT[])")
    width = 0
    for ids, is_image, vectors in batches:
        width, scaled = vectors.shape[1], vectors / np.abs(vectors).max(axis=1, keepdims=True)
        with registered(
            connection, "_rq_new", pa.table({"id": ids, "is_image": is_image, "vector": as_lists(as_bytes(scaled))})
        ):
            connection.execute("INSERT INTO _rq_given FROM _rq_new")
    return width


def _place(connection: DuckDBPyConnection, layout: Layout, model: GivenVectors) -> EmbedReport:
    """Make `_rq_placed`, which names each row as the writer does, or refuse."""
    known = f"""(
        SELECT region_id AS id, false AS is_image, image_id, label, 'regions' AS kind FROM regions
        UNION ALL SELECT region_id, false, image_id, label, 'objects' FROM {layout.name("objects")}
        UNION ALL SELECT image_id, true, image_id, {SCENE}, 'images' FROM images
    )"""
    faults = {
        "given more than once": "FROM _rq_given GROUP BY id, is_image HAVING count(*) > 1",
        "not in this library": f"FROM _rq_given ANTI JOIN {known} USING (id, is_image)",
    }
    for fault, rows in faults.items():
        count, first = scalar(connection, f"SELECT (count(*), min((is_image, id))) FROM (SELECT id, is_image {rows})")
        if count:
            example = f"{'image_id' if first[0] else 'region_id'} {first[1]}"
            raise ArgumentError(f"{counted(count, 'id', ('is', 'are'))} {fault}, such as {example}. Nothing was stored")
    connection.execute(
        f"""CREATE TEMP TABLE _rq_placed AS SELECT image_id, label, kind, vector
        FROM _rq_given JOIN {known} USING (id, is_image) ORDER BY image_id, label; DROP TABLE _rq_given"""
    )
    return EmbedReport(
        model.name, **dict(connection.execute("SELECT kind, count(*) FROM _rq_placed GROUP BY 1").fetchall())
    )
