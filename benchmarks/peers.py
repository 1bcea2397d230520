"""The histograms that the peers search."""

from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

import regionsql
from regionsql.db.statements import literal
from regionsql.udfs.arrow import signatures

BY_BINS = "SELECT id FROM peer.bins ORDER BY array_distance(v, '{}'::FLOAT[216]) LIMIT 20"
BY_BINS_IN_MEMORY = "SELECT id FROM bins ORDER BY array_distance(v, ?::FLOAT[216]) LIMIT 20"


def histograms(db: regionsql.Library, count: int) -> np.ndarray:
    """The colour paper's 216 bins, from each region's shades."""
    out, done = np.zeros((count, 216), np.float32), 0
    for batch in db.sql("SELECT adcs.shades, adcs.self FROM regions").to_arrow_reader(100_000):
        offsets, (*axes, shares), _ = signatures(batch[0], batch[1])
        cells = ((np.array(axes).T - [0, -83.1, -134.2]) / [100, 258.2, 241.7] * 6).astype(int).clip(0, 5) @ [36, 6, 1]
        np.add.at(out, (done + np.repeat(np.arange(len(batch)), np.diff(offsets)), cells), shares)
        done += len(batch)
    return out


def saved_bins(vectors: np.ndarray, file: Path | None = None) -> duckdb.DuckDBPyConnection:
    """A database in memory with the table `bins`, of which a copy is left in `file`."""
    connection = duckdb.connect()
    rows = pa.table({"id": np.arange(len(vectors)), "v": pa.FixedSizeListArray.from_arrays(vectors.ravel(), 216)})
    connection.from_arrow(rows).create("bins")
    if file:
        connection.execute(f"ATTACH {literal(str(file))} AS saved; CREATE TABLE saved.bins AS FROM bins; DETACH saved")
    return connection
