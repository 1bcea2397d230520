"""The table `region_tags`."""

from duckdb import DuckDBPyConnection

from ..db.ids import check_ids, only
from ..db.statements import among, scalar
from ..format.layout import Layout
from ..storage.names import checked_name
from ..udfs.tables import REGIONS
from .chosen import Chosen


def add(connection: DuckDBPyConnection, what: Chosen, tag: str) -> int:
    layout = Layout.of(connection)
    table, name = layout.name("region_tags"), checked_name("tag", tag)
    check_ids(connection, what.rows(layout), what.ids)
    new = f"SELECT image_id, {'region_id' if what.table == REGIONS else 'NULL'}, $1 FROM {only(what.rows(layout), what.ids)}"
    known = f"SELECT image_id, region_id, tag FROM {table} WHERE tag = $1"
    return scalar(
        connection, f"INSERT INTO {table} (image_id, region_id, tag) {new} EXCEPT {known} ORDER BY 1, 2", [name]
    )


def remove(connection: DuckDBPyConnection, what: Chosen, tag: str | None) -> int:
    check_ids(connection, what.rows(Layout.of(connection)), what.ids)
    theirs = (
        among("region_id", what.ids)
        if what.table == REGIONS
        else f"region_id IS NULL AND {among('image_id', what.ids)}"
    )
    gone = f"DELETE FROM {Layout.of(connection).name('region_tags')} WHERE {theirs} AND tag = coalesce(?, tag)"
    return scalar(connection, gone, [None if tag is None else checked_name("tag", tag)])


def tagged_regions(connection: DuckDBPyConnection, layout: Layout) -> dict[str, list[int]]:
    rows = f"SELECT tag, list(region_id) FROM {layout.table('region_tags')} WHERE region_id IS NOT NULL GROUP BY 1 ORDER BY 1"
    return dict(connection.execute(rows).fetchall())
