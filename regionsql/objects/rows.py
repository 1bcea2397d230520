"""Adding, changing and deleting rows of `objects`. The caller is within `relations.changing`."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence

import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..db.statements import among
from ..format.layout import Layout
from ..pixels.stage import Stage
from ..storage.new_rows import as_new, update
from ..storage.rows import take_ids
from ..storage.stored_objects import in_images
from ..udfs.arrow import GROUND, OBJECT, REGION
from ..udfs.objects.found import Found
from ..udfs.objects.mask import Mask
from ..udfs.values import OBJECT_LABELS, Row
from .relations import RELATIONS, UNRELATED

_SCHEMA = pa.schema(
    [("region_id", pa.int64()), ("image_id", pa.int64()), *REGION, *GROUND, ("class", pa.string()), *OBJECT]
)
_REVISED = pa.schema(each for each in _SCHEMA if each.name not in (*RELATIONS.names, "image_id", "label", "layer"))


def described(stage: Stage, found: Found) -> Row:
    from ..udfs.objects import describing

    row = describing.described(found, stage.row, stage.frame, stage.scale, stage.picture)
    return row | {"spectrum": stage.spectrum(found.mask)}


def free_labels(connection: DuckDBPyConnection, image_ids: Sequence[int]) -> dict[int, "itertools.count[int]"]:
    """By image: the labels that its next objects may take."""
    last = (
        f"SELECT image_id, max(label) FROM {Layout.of(connection).objects.rows} WHERE {in_images(image_ids)} GROUP BY 1"
    )
    known = {image_id: itertools.count(label + 1) for image_id, label in connection.execute(last).fetchall()}
    return defaultdict(lambda: itertools.count(OBJECT_LABELS), known)


def insert(connection: DuckDBPyConnection, rows: list[Row]) -> list[int]:
    """Descriptions, each with its image_id and layer. Gives their ids."""
    if not rows:
        return []
    first, labels = take_ids(connection, 0, len(rows))[1], free_labels(connection, [row["image_id"] for row in rows])
    ids = list(range(first, first + len(rows)))
    rows = [
        row
        | UNRELATED
        | {
            "region_id": own,
            "label": next(labels[row["image_id"]]),
            "as_given": row["as_given"] | {"layer": row["layer"]},
        }
        for own, row in zip(ids, rows, strict=True)
    ]
    with as_new(connection, rows, _SCHEMA):
        connection.execute(f"INSERT INTO {Layout.of(connection).name('objects')} BY NAME FROM _rq_new")
    return ids


def revise(connection: DuckDBPyConnection, rows: list[Row]) -> None:
    """Descriptions, each with the region_id that it is for. One that now looks otherwise loses its embedding."""
    if not rows:
        return
    objects, meaning, subject = map(Layout.of(connection).name, ("objects", "meaning", "subject"))
    with as_new(connection, rows, _REVISED) as new:
        connection.execute(
            f"""UPDATE {objects} own SET {meaning} = NULL, {subject} = NULL FROM _rq_new new
            WHERE own.region_id = new.region_id AND own.{meaning} IS NOT NULL
                AND (own.object_mask, own.texture, own.color) != (new.object_mask, new.texture, new.color)"""
        )
        update(connection, objects, ["region_id"], new)


def reshape(connection: DuckDBPyConnection, masks: Mapping[int, Mask]) -> None:
    """By id. Only their masks change, so describe them anew before the transaction ends."""
    if not masks:
        return
    objects, meaning, subject = map(Layout.of(connection).name, ("objects", "meaning", "subject"))
    connection.execute(
        f"UPDATE {objects} SET {meaning} = NULL, {subject} = NULL WHERE {among('region_id', list(masks))}"
    )
    rows = [{"region_id": region_id, "object_mask": mask.as_row()} for region_id, mask in masks.items()]
    with as_new(connection, rows, pa.schema([_SCHEMA.field("region_id"), OBJECT["object_mask"]])) as new:
        update(connection, objects, ["region_id"], new)


def delete(connection: DuckDBPyConnection, region_ids: Sequence[int]) -> None:
    """With their tags."""
    for table in map(Layout.of(connection).name, ("objects", "region_tags")) if region_ids else ():
        connection.execute(f"DELETE FROM {table} WHERE {among('region_id', region_ids)}")
