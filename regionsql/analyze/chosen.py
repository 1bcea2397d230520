"""The regions, objects or images that a user points at."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple

from duckdb import DuckDBPyRelation

from ..errors import ArgumentError
from ..format.layout import Layout
from ..search.arguments import whole_number
from ..storage.named_rows import region_ids
from ..udfs.tables import IMAGES, REGIONS, Table


class Chosen(NamedTuple):
    table: Table
    ids: list[int]

    def rows(self, layout: Layout) -> Table:
        """Where its ids are found."""
        return layout.regions_and_objects if self.table == REGIONS else self.table


def chosen(what: Any, are_images: bool = False) -> Chosen:
    """From a relation, or from ids or rows of results. Rows that name no region stand for their images."""
    if isinstance(what, DuckDBPyRelation):
        names = {name.lower() for name in what.columns}
        are_images |= not names & {"region_id", "region_ids"}
        if are_images and "image_id" not in names:
            raise ArgumentError("the rows must have a region_id, region_ids or image_id")
        rows = what.project("image_id" if are_images else f"unnest({region_ids(what)})").fetchall()
        found = [each for (each,) in rows if each is not None]
    else:
        is_one = isinstance(what, Integral) or hasattr(what, "_fields") or not isinstance(what, Iterable)
        items = [what] if is_one else list(what)
        are_images |= any(hasattr(item, "image_id") and not _regions_of(item, []) for item in items)
        found = [
            each
            for item in items
            for each in ([getattr(item, "image_id", item)] if are_images else _regions_of(item, [item]))
        ]
    return Chosen(IMAGES if are_images else REGIONS, sorted({whole_number("an id", each) for each in found}))


def _regions_of(row: Any, otherwise: list[Any]) -> list[Any]:
    return [row.region_id] if hasattr(row, "region_id") else getattr(row, "region_ids", otherwise)
