"""The grid of the rasters that some tiles belong to: all of it, also where no tile was stored for lack of data."""

from typing import NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection

from ..db.statements import among
from ..errors import ArgumentError
from ..pixels.originals import raster_size, stored_image
from ..udfs.values import Window
from .surfaces import Tile, surfaces


class Grid(NamedTuple):
    """`to_map` is the 3 × 3 matrix from its pixels to the map, and `windows` has where each tile lies in it."""

    crs: str
    to_map: np.ndarray
    width: int
    height: int
    windows: dict[int, Window]


def grid_of(connection: DuckDBPyConnection, image_ids: list[int]) -> Grid:
    """They must lie on one surface."""
    tiles, first = _surface(connection, set(image_ids)), stored_image(connection, image_ids[0])
    if not first["crs"]:
        raise ArgumentError("these regions have no place: only georeferenced rasters give them one")
    rasters = connection.execute(
        f"""SELECT min(image_id), bool_or(missing), max(coalesce(tile_x, 0) + width), max(coalesce(tile_y, 0) + height)
        FROM images WHERE path IN (SELECT path FROM images WHERE {among("image_id", image_ids)}) GROUP BY path"""
    ).fetchall()
    frame = Window.around(_frame(connection, tiles[image_id], *facts) for image_id, *facts in rasters)
    own = {key: tile._replace(x=tile.x - frame.x, y=tile.y - frame.y) for key, tile in tiles.items()}
    to_map = own[image_ids[0]].from_surface(first["transform"])
    return Grid(first["crs"], to_map, frame.width, frame.height, {key: Window(*tile[1:]) for key, tile in own.items()})


def _frame(connection: DuckDBPyConnection, tile: Tile, is_missing: bool, width: int, height: int) -> Window:
    """All of a tile's raster, on their surface. Its tiles reach to `width` and `height`, and only its file knows of more."""
    row = stored_image(connection, tile.image_id)
    if not is_missing and (size := raster_size(row, row["settings"])):
        width, height = max(width, size[0]), max(height, size[1])
    return Window(tile.x - (row["tile_x"] or 0), tile.y - (row["tile_y"] or 0), width, height)


def _surface(connection: DuckDBPyConnection, image_ids: set[int]) -> dict[int, Tile]:
    for tiles in surfaces(connection).values():
        if image_ids <= {tile.image_id for tile in tiles}:
            return {tile.image_id: tile for tile in tiles}
    if len(image_ids) != 1:
        raise ArgumentError(
            "a GeoTIFF takes the regions of one raster, or of rasters that adjoin: choose them by path, and by missing"
        )
    row = stored_image(connection, only := min(image_ids))
    return {only: Tile(only, 0, 0, row["width"], row["height"])}
