"""Which images, regions and objects a user has written on: by a tag, a value in an added column, or an id in a table.
An object also counts if the user has outlined it, or changed its class or its layer.

The rule: only `untag`, and `prune` or `remove_objects` by force, remove what a user wrote. So whoever else is
about to delete rows asks here first, and gives those that are written on to `aside.py` or `retiring.py`.
"""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from ..db.statements import among, identifier, scalar
from ..format.layout import Layout
from ..udfs.tables import IMAGES
from .theirs import ORIGINALS, added_columns_of, pointers

# For each of our tables whose rows go with an image: the image and the region of the rows that meet a condition.
_OWNERS = {
    "images": "SELECT image_id, NULL FROM images WHERE {}",
    "previews": "SELECT image_id, NULL FROM previews WHERE {}",
    "regions": "SELECT image_id, region_id FROM regions WHERE {}",
    "objects": "SELECT image_id, region_id FROM {objects} WHERE {}",
    "edges": "SELECT image_id, region_id FROM regions WHERE region_id IN (SELECT unnest([src, dst]) FROM edges WHERE {})",
}


class Writings(NamedTuple):
    # By image: what was written on it or on a region of it.
    images: dict[int, str]
    # Objects too.
    regions: set[int]
    # The images that are written on as a whole.
    wholes: set[int]


def writings(
    connection: DuckDBPyConnection,
    image_ids: Sequence[int] | None = None,
    picks_count: bool = True,
    first_new: int | None = None,
) -> Writings:
    """On these images, or on any. From the id `first_new` on, objects are the caller's own, and so is a default such as now().

    `picks_count` says whether to count an object that the user has put in its layer, by an outline or a move.
    """
    found, chosen = Writings({}, set(), set()), "true" if image_ids is None else among("image_id", image_ids)
    for what, rows in _sources(connection, Layout.of(connection), picks_count, first_new):
        listed = f"SELECT DISTINCT image_id, region_id FROM ({rows}) _rq_w(image_id, region_id) WHERE {chosen}"
        for image_id, region_id in connection.execute(listed).fetchall():
            found.images.setdefault(image_id, what)
            if region_id is None:
                found.wholes.add(image_id)
            else:
                found.regions.add(region_id)
    return found


def _sources(
    connection: DuckDBPyConnection, layout: Layout, picks_count: bool, first_new: int | None
) -> Iterator[tuple[str, str]]:
    """Each as a phrase, and a query for the ids of an image and of a region."""
    yield "it is tagged", f"SELECT image_id, region_id FROM {layout.table('region_tags')}"
    objects = f"SELECT image_id, region_id FROM {layout.objects.rows}"
    yield (
        "you set the class of an object in it",
        f"{objects} WHERE {layout.name('class')} IS DISTINCT FROM as_given.name",
    )
    if picks_count:
        yield "you moved an object in it to another layer", f"{objects} WHERE layer != as_given.layer"
        yield "you outlined an object in it", f"{objects} WHERE as_given.by_hand"
    for table in filter(layout.has, _OWNERS):
        for column, is_set in _values_set(connection, layout, table, first_new if table == "objects" else None):
            yield f"it has a value in {table}.{column}", _OWNERS[table].format(is_set, objects=layout.objects.rows)
    for pointer in pointers(connection, layout):
        if str(pointer.table) == ORIGINALS:
            continue
        target, region = (layout.regions_and_objects, "region_id") if pointer.target == "regions" else (IMAGES, "NULL")
        rows = f"SELECT image_id, {region} FROM {target.rows} WHERE {target.key} IN ({pointer.ids_sql()})"
        yield f"the table {pointer.table} points at it", rows


def has_values(connection: DuckDBPyConnection, table: str) -> str:
    """A condition for the rows of one of our tables that are written on. It is empty if no column was added."""
    return " OR ".join(is_set for _, is_set in _values_set(connection, Layout.of(connection), table))


def _values_set(
    connection: DuckDBPyConnection, layout: Layout, table: str, first_new: int | None = None
) -> Iterator[tuple[str, str]]:
    """Each column that was added, and a condition for the rows that have not its default there."""
    for name, kind, default in added_columns_of(connection, layout, table):
        if default and not _is_constant(connection, default):
            yield name, f"{identifier(name)} IS NOT NULL" + (f" AND region_id < {first_new}" if first_new else "")
        else:
            yield name, f"{identifier(name)} IS DISTINCT FROM CAST({default or 'NULL'} AS {kind})"


def _is_constant(connection: DuckDBPyConnection, expression: str) -> bool:
    """A default such as now() cannot be told from a value that was set."""

    def is_constant(node: object) -> bool:
        if isinstance(node, dict):
            is_call = node.get("class") == "FUNCTION" and node["function_name"] not in (
                "list_value",
                "struct_pack",
                "-",
            )
            return not is_call and node.get("class") != "COLUMN_REF" and is_constant(list(node.values()))
        return not isinstance(node, list) or all(map(is_constant, node))

    return is_constant(json.loads(scalar(connection, "SELECT json_serialize_sql(?)", [f"SELECT {expression}"])))
