"""Regions and objects that are drawn as one: those in one photo, or on one surface. All places are in its pixels."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from ..db.statements import among
from ..storage.named_rows import look_up
from ..udfs.values import Window
from .columns import place_sql
from .surfaces import Tile


class Member(NamedTuple):
    """A region or an object. `x` and `y` are where its image lies. An image that adjoins none is its own surface."""

    region_id: int
    image_id: int
    label: int
    surface: int
    x: int
    y: int
    # Only an object has one, and it may reach into other tiles.
    box: Window | None


class Patch(NamedTuple):
    """`tiles` has the members that lie on each. A photo is one tile."""

    members: list[Member]
    tiles: dict[Tile, list[Member]]

    @property
    def region_ids(self) -> list[int]:
        return [each.region_id for each in self.members]

    @property
    def objects(self) -> list[Member]:
        return [each for each in self.members if each.box]

    @property
    def image_id(self) -> int:
        return self.members[0].image_id

    @property
    def frame(self) -> Window:
        """Around its tiles. An object may also lie where a raster has no data, and so no tile."""
        return Window.around([*(Window(*tile[1:]) for tile in self.tiles), *(m.box for m in self.members if m.box)])


def members(connection: DuckDBPyConnection, ids: Collection[int]) -> dict[int, Member]:
    place = place_sql(connection)
    own_box = "[object_mask.x, object_mask.y, object_mask.width, object_mask.height]"
    found = look_up(connection, f"({place}, NULL)", ids, of_objects=f"({place}, {own_box})")
    return {
        region_id: Member(region_id, image_id, label, surface, x, y, box and Window(*box).moved(x, y))
        for region_id, (image_id, label, surface, x, y, box) in found
    }


def patches(connection: DuckDBPyConnection, groups: Sequence[Sequence[int]]) -> list[list[Patch]]:
    """For each group of ids: a patch for each photo or surface that it lies on."""
    known = members(connection, {each for ids in groups for each in ids})
    corners = {each.image_id: (each.x, each.y) for each in known.values()}
    sizes = f"SELECT image_id, width, height FROM images WHERE {among('image_id', sorted(corners))}"
    homes = {key: Tile(key, *corners[key], *size) for key, *size in connection.execute(sizes).fetchall()}

    @cache
    def tiles_of_file(home: Tile) -> list[Tile]:
        found = connection.execute(
            """SELECT other.image_id, other.tile_x - own.tile_x + ?, other.tile_y - own.tile_y + ?, other.width, other.height
            FROM images own JOIN images other USING (path) WHERE own.image_id = ? AND own.tile_x IS NOT NULL ORDER BY 1""",
            [home.x, home.y, home.image_id],
        )
        return list(map(Tile._make, found.fetchall())) or [home]

    def under(member: Member) -> list[Tile]:
        home, box = homes[member.image_id], member.box
        if not box or box.within(Window(*home[1:])) == box:
            return [home]
        return [tile for tile in tiles_of_file(home) if tile == home or box.meets(Window(*tile[1:]))]

    def patch(own: list[Member]) -> Patch:
        tiles = defaultdict(list)
        for member in own:
            for tile in under(member):
                tiles[tile].append(member)
        return Patch(own, dict(tiles))

    def split(ids: Sequence[int]) -> list[Patch]:
        by_surface = defaultdict(list)
        for each in ids:
            by_surface[known[each].surface].append(known[each])
        return list(map(patch, by_surface.values()))

    return list(map(split, groups))
