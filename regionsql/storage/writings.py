"""Which images and regions a user has written on: by a tag, a value in an added column, or an id in a table.

The rule: only `untag` and `prune --force` remove what a user wrote. So whoever else is about to delete rows asks here
first, and gives those that are written on to `aside.py`.
"""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from .layout import Layout
from .statements import among, identifier, scalar
from .theirs import added_columns_of, pointers

# For each of our tables whose rows go with an image: the region that a row is about.
_REGION_OF = {"images": "NULL", "previews": "NULL", "regions": "region_id", "edges": "unnest([src, dst])"}


class Writings(NamedTuple):
    # By image: what was written on it or on a region of it.
    images: dict[int, str]
    regions: set[int]
    # The images that are written on as a whole.
    wholes: set[int]


def writings(connection: DuckDBPyConnection, image_ids: Sequence[int] | None = None) -> Writings:
    """On these images, or on any."""
    found, chosen = Writings({}, set(), set()), "true" if image_ids is None else among("image_id", image_ids)
    for what, rows in _sources(connection, Layout.of(connection)):
        listed = f"SELECT DISTINCT image_id, region_id FROM ({rows}) _rq_w(image_id, region_id) WHERE {chosen}"
        for image_id, region_id in connection.execute(listed).fetchall():
            found.images.setdefault(image_id, what)
            if region_id is None:
                found.wholes.add(image_id)
            else:
                found.regions.add(region_id)
    return found


def _sources(connection: DuckDBPyConnection, layout: Layout) -> Iterator[tuple[str, str]]:
    """Each as a phrase, and a query for the ids of an image and of a region."""
    yield "it is tagged", f"SELECT image_id, region_id FROM {layout.table('region_tags')}"
    for table, region in _REGION_OF.items():
        for column, rows in values_set(connection, layout, table):
            yield f"it has a value in {table}.{column}", f"SELECT image_id, {region} {rows}"
    for pointer in pointers(connection, layout):
        key, region = ("region_id", "region_id") if pointer.target == "regions" else ("image_id", "NULL")
        rows = f"SELECT image_id, {region} FROM {pointer.target} WHERE {key} IN ({pointer.ids_sql()})"
        yield f"the table {pointer.table} points at it", rows


def values_set(connection: DuckDBPyConnection, layout: Layout, table: str) -> Iterator[tuple[str, str]]:
    """Each column that was added to one of our tables, and a FROM clause for the rows that have not its default there."""
    for name, kind, default in added_columns_of(connection, layout, table):
        unset = f"CAST({default} AS {kind})" if default and _is_constant(connection, default) else "NULL"
        yield name, f"FROM {table} WHERE {identifier(name)} IS DISTINCT FROM {unset}"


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
