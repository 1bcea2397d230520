"""Regions that are drawn as one: those in one photo, or on one surface."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, cast

from duckdb import DuckDBPyConnection

from ..db.statements import Executes, among
from ..format.layout import Layout
from ..storage.named_rows import look_up
from .surfaces import Tile


class Patch(NamedTuple):
    """`labels` has the regions' labels in each tile. A photo is one tile. The tiles' frame starts at 0, 0."""

    region_ids: list[int]
    labels: dict[Tile, list[int]]

    @property
    def size(self) -> tuple[int, int]:
        return max(tile.x + tile.width for tile in self.labels), max(tile.y + tile.height for tile in self.labels)

    @property
    def image_id(self) -> int:
        return next(iter(self.labels)).image_id


class Placed(NamedTuple):
    """Where a region's image lies on its surface. An image that adjoins none is its own."""

    image_id: int
    label: int
    surface: int
    x: int
    y: int


def placed(connection: Executes) -> str:
    """SQL for the fields of `Placed`, in a row of regions."""
    frame = Layout.of(cast(DuckDBPyConnection, connection)).column("tile_frame")
    return f"image_id, label, coalesce(({frame}).id, image_id), coalesce(({frame}).x, 0), coalesce(({frame}).y, 0)"


def patches(connection: Executes, groups: Sequence[Sequence[int]]) -> list[list[Patch]]:
    """For each group of regions: a patch for each photo or surface that it lies on."""
    found = look_up(connection, f"({placed(connection)})", {each for ids in groups for each in ids})
    places = {region_id: Placed(*row) for region_id, row in found}
    theirs = among("image_id", sorted({each.image_id for each in places.values()}))
    sizes = dict(connection.execute(f"SELECT image_id, (width, height) FROM images WHERE {theirs}").fetchall())

    def patch(ids: list[int]) -> Patch:
        own, labels = [places[each] for each in ids], defaultdict(list)
        left, top = min(each.x for each in own), min(each.y for each in own)
        for each in own:
            labels[Tile(each.image_id, each.x - left, each.y - top, *sizes[each.image_id])].append(each.label)
        return Patch(ids, dict(labels))

    def split(ids: Sequence[int]) -> list[Patch]:
        by_surface = defaultdict(list)
        for each in ids:
            by_surface[places[each].surface].append(each)
        return list(map(patch, by_surface.values()))

    return list(map(split, groups))
