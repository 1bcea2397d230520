"""The table `region_tags`."""

import unicodedata
from typing import Any

from duckdb import DuckDBPyConnection

from ..db.ids import check_ids, only
from ..db.statements import among, scalar
from ..errors import ArgumentError
from ..format.layout import Layout
from ..udfs.tables import REGIONS
from .chosen import Chosen

MAX_TAG = 200


def _name(tag: Any) -> str:
    name = unicodedata.normalize("NFC", tag).strip() if isinstance(tag, str) else ""
    if not 0 < len(name) <= MAX_TAG or any(unicodedata.category(letter) in ("Cc", "Cs") for letter in name):
        raise ArgumentError(f"a tag is one line of 1 to {MAX_TAG} characters, not {tag!r:.60}")
    return name


def add(connection: DuckDBPyConnection, what: Chosen, tag: str) -> int:
    table, name = Layout.of(connection).name("region_tags"), _name(tag)
    check_ids(connection, what.table, what.ids)
    new = f"SELECT image_id, {'region_id' if what.table == REGIONS else 'NULL'}, $1 FROM {only(what.table, what.ids)}"
    known = f"SELECT image_id, region_id, tag FROM {table} WHERE tag = $1"
    return scalar(
        connection, f"INSERT INTO {table} (image_id, region_id, tag) {new} EXCEPT {known} ORDER BY 1, 2", [name]
    )


def remove(connection: DuckDBPyConnection, what: Chosen, tag: str | None) -> int:
    check_ids(connection, what.table, what.ids)
    theirs = (
        among("region_id", what.ids)
        if what.table == REGIONS
        else f"region_id IS NULL AND {among('image_id', what.ids)}"
    )
    gone = f"DELETE FROM {Layout.of(connection).name('region_tags')} WHERE {theirs} AND tag = coalesce(?, tag)"
    return scalar(connection, gone, [None if tag is None else _name(tag)])


def tagged_regions(connection: DuckDBPyConnection, layout: Layout) -> dict[str, list[int]]:
    rows = f"SELECT tag, list(region_id) FROM {layout.table('region_tags')} WHERE region_id IS NOT NULL GROUP BY 1 ORDER BY 1"
    return dict(connection.execute(rows).fetchall())
