"""Reading objects with their masks."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..db.statements import among
from ..format.layout import Layout
from ..udfs.arrow import numbers, offsets, whole
from ..udfs.objects.found import Found
from ..udfs.objects.mask import Mask
from ..udfs.values import Row

# The columns that describing an object does not give.
GIVEN = ("class", "score", "iscrowd", "mask_value", "as_given")


def in_images(image_ids: Sequence[int]) -> str:
    """A condition that also lets DuckDB pass over most of a table."""
    return f"image_id BETWEEN {min(image_ids, default=0)} AND {max(image_ids, default=0)} AND {among('image_id', image_ids)}"


def masks_in(column: pa.ChunkedArray) -> list[Mask]:
    """From values of `object_mask`."""
    *box, _, lists = whole(column).flatten()
    edges = np.split(numbers(lists.values).astype(np.int64), offsets(lists))[1:-1]
    return list(map(Mask, *(each.to_pylist() for each in box), edges))


def stored_objects(connection: DuckDBPyConnection, chosen: str, *columns: str, rows: str | None = None) -> list[Row]:
    """Those that meet a condition, in order: each with its ids, its label, some columns, and its `mask`.

    `rows` is SQL for another table of objects than the library's.
    """
    layout = Layout.of(connection)
    names = [f'{layout.name(name)} AS "{name}"' for name in ("region_id", "image_id", "label", *columns)]
    found = (
        f"SELECT {', '.join(names)}, object_mask FROM {rows or layout.objects.rows} WHERE {chosen} ORDER BY region_id"
    )
    table = connection.sql(found).to_arrow_table()
    masks = masks_in(table["object_mask"]) if len(table) else []
    return [
        row | {"mask": mask} for row, mask in zip(table.drop_columns("object_mask").to_pylist(), masks, strict=True)
    ]


def as_found(row: Row) -> Found:
    """A stored object with its `GIVEN` columns, to be described anew under its id."""
    return Found(row["mask"], given={name: row[name] for name in ("region_id", *GIVEN)})
