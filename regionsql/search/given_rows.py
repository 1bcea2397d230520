"""Rows that a user gives, and the ids in those that are a filter."""

from typing import Any

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyRelation

from ..db.statements import identifier
from ..errors import ArgumentError
from ..storage.named_rows import KEYS
from ..udfs.arrow import whole
from ..udfs.tables import IMAGES, REGIONS


def is_query(given: Any) -> bool:
    """SQL, a relation, a search's results or a data frame. One column of a frame is not."""
    return isinstance(given, str) or hasattr(given, "to_arrow_table") or hasattr(given, "columns")


def ids_in(rows: Any) -> tuple[str, np.ndarray]:
    """The key that they are of, and the different ids. Rows that name no region stand for their images."""
    if isinstance(rows, list) and all(hasattr(each, "_asdict") for each in rows):  # As a slice of Results is.
        rows = pa.Table.from_pylist([each._asdict() for each in rows]) if rows else pa.table({REGIONS.key: []})
    elif hasattr(rows, "__arrow_c_stream__") and not isinstance(rows, DuckDBPyRelation) and not hasattr(rows, "iloc"):
        rows = pa.table(rows)
    if not hasattr(rows, "columns"):
        raise ArgumentError(f"where must be an SQL condition, or rows with a region_id, not {rows!r:.60}")
    names = {str(name).lower(): name for name in (rows.column_names if isinstance(rows, pa.Table) else rows.columns)}
    if (key := next(filter(names.__contains__, KEYS), None)) is None:
        raise ArgumentError("the rows given as where must have a region_id, region_ids or image_id")
    try:
        ids = _column(rows, names[key])
        ids = whole(ids).flatten() if key == "region_ids" else ids
        return IMAGES.key if key == IMAGES.key else REGIONS.key, np.unique(ids.drop_null().cast(pa.int64()).to_numpy())
    except (pa.ArrowException, AttributeError):
        raise ArgumentError(f"the {key} of the rows given as where must hold whole numbers") from None


def _column(rows: Any, name: str) -> pa.Array | pa.ChunkedArray:
    """Only that one is read: the others may be large, or of types that Arrow lacks."""
    if isinstance(rows, DuckDBPyRelation):
        return rows.project(identifier(name)).to_arrow_table()[0]
    return rows[name] if isinstance(rows, pa.Table) else pa.array(rows[name], from_pandas=True)
