"""Whether a library has objects, and how one connection reaches them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from ..db.statements import identifier, scalar
from ..format.layout import Layout
from ..udfs.tables import REGIONS, Table


class Contents(NamedTuple):
    """`parts` has the whole rows of both regions and objects. It is `REGIONS` where there is no object.

    It also has an object's layer and score as `_rq_layer` and `_rq_score`, which no column of the user's hides.
    """

    objects: Table
    parts: Table = REGIONS
    # Gives the classes that objects have.
    classes: Callable[[], Sequence[str]] = tuple


def contents_of(connection: DuckDBPyConnection, layout: Layout) -> Contents:
    if not layout.has("objects"):
        return Contents(layout.objects)
    objects = layout.objects
    hiding = """SELECT count(*) FROM (SELECT table_name FROM duckdb_tables() WHERE temporary
        UNION ALL SELECT view_name FROM duckdb_views() WHERE temporary) WHERE lower(table_name) = 'objects'"""
    if scalar(connection, hiding) or scalar(connection, "SELECT current_database()") != layout.catalog:
        objects = replace(objects, stand_in=layout.own_objects)
    if not scalar(connection, f"SELECT EXISTS (FROM {objects.rows})"):
        return Contents(objects)

    def types(table: str) -> dict[str, object]:
        return {name.lower(): kind for name, kind, *_ in connection.execute(f"FROM {table} LIMIT 0").description}

    # A column of the user's may have the name of one of an object's, and mean something else.
    theirs, regions, images = map(types, (objects.rows, "regions", "images"))
    ours = set(layout.stored_columns("objects")) - set(layout.stored_columns("regions"))
    clashing = [
        identifier(name)
        for name, kind in theirs.items()
        if (name in images and name not in regions) or (name in regions and (name in ours or kind != regions[name]))
    ]
    kept = f"* EXCLUDE ({', '.join(clashing)})" if clashing else "*"
    both = f"(FROM regions UNION ALL BY NAME SELECT {kept}, layer AS _rq_layer, score AS _rq_score FROM {objects.rows})"
    named = f"SELECT list_sort(list_distinct(list(DISTINCT {layout.name('class')}))) FROM {objects.rows}"
    return Contents(objects, replace(REGIONS, stand_in=both), cache(lambda: scalar(connection, named) or ()))
