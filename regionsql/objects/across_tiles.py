"""A layer's objects on a raster, as one of its tiles sees them."""

from collections.abc import Collection
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from ..db.statements import literal
from ..format.layout import Layout
from ..storage.stored_objects import GIVEN, stored_objects
from ..udfs.objects.mask import Mask
from ..udfs.values import Row, Window


class Placed(NamedTuple):
    """`mask` is in the pixels of the tile that sees it, as is `corner`, which is that of its `home`."""

    region_id: int
    home: int
    corner: tuple[int, int]
    mask: Mask
    row: Row

    @property
    def is_outlined(self) -> bool:
        return bool(self.row["as_given"]["by_hand"])


def homes_within(
    connection: DuckDBPyConnection, layer: str, image_id: int, box: Window
) -> dict[int, tuple[int, int, int]]:
    """By id, for the objects whose boxes meet one in a tile's pixels: their own tile, and its corner."""
    left, top, right, bottom = box.corners()
    found = f"""SELECT region_id, (image_id, _rq_x, _rq_y) FROM {Layout.of(connection).name("objects")} JOIN (
            SELECT other.image_id, other.tile_x - own.tile_x AS _rq_x, other.tile_y - own.tile_y AS _rq_y
            FROM images own JOIN images other USING (path) WHERE own.image_id = {image_id}
        ) USING (image_id) WHERE layer = {literal(layer)}
            AND _rq_x + object_mask.x < {right} AND _rq_x + object_mask.x + object_mask.width > {left}
            AND _rq_y + object_mask.y < {bottom} AND _rq_y + object_mask.y + object_mask.height > {top}"""
    return dict(connection.execute(found).fetchall())


def placed_within(connection: DuckDBPyConnection, layer: str, image_id: int, box: Window) -> list[Placed]:
    """Those objects, in the order of their ids."""
    homes = homes_within(connection, layer, image_id, box)
    return [
        Placed(row["region_id"], home, (x, y), row["mask"].moved(x, y), row)
        for row in with_ids(connection, homes)
        for home, x, y in [homes[row["region_id"]]]
    ]


def with_ids(connection: DuckDBPyConnection, region_ids: Collection[int]) -> list[Row]:
    chosen = f"list_contains({literal(list(region_ids))}::BIGINT[], region_id)"
    return stored_objects(connection, chosen, *GIVEN) if region_ids else []
