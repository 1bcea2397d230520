"""A library's record of the model that made its embeddings."""

from typing import NamedTuple

from duckdb import DuckDBPyConnection

from ..db.statements import scalar
from ..format.layout import Layout
from ..udfs.meaning.model import recorded


class Recorded(NamedTuple):
    tag: int
    name: str


def recorded_model(connection: DuckDBPyConnection, layout: Layout) -> Recorded | None:
    """This also lets SQL in this process use that model."""
    rows = connection.execute(f"SELECT model, name FROM {layout.table('meaning_model')}").fetchall()
    recorded.update(rows)
    return Recorded(*rows[0]) if rows else None


def unembedded(connection: DuckDBPyConnection, layout: Layout) -> int:
    """How many regions and objects."""
    rows = layout.regions_and_objects.source
    return scalar(connection, f"SELECT count(*) - count(({layout.column('meaning')}).model) FROM {rows}")
