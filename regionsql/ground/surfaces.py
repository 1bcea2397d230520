"""Which tiles form one surface: those of a raster, and those of rasters that adjoin on one grid."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection

from ..udfs.imaging.transforms import pixel_map
from ..udfs.values import NEAR

# In pixels: how far off a grid a raster's corner may lie.
_OFF_GRID = 0.05


class Tile(NamedTuple):
    image_id: int
    x: int
    y: int
    width: int
    height: int

    def from_surface(self, transform: Sequence[float]) -> np.ndarray:
        """The 3 × 3 matrix from its surface's pixels to the map, given its own `images.transform`."""
        return np.reshape([*transform, 0, 0, 1], (3, 3)) @ [[1, 0, -self.x], [0, 1, -self.y], [0, 0, 1]]


def are_near(tiles: np.ndarray, tile: Tile) -> np.ndarray:
    """Which of some tiles, as rows, are close enough to another for regions of both to be near."""
    corners, sizes = tiles[:, 1:3], tiles[:, 3:]
    gaps = np.maximum(corners - tile[1:3] - tile[3:], tile[1:3] - corners - sizes).max(axis=1)
    return gaps < NEAR * np.maximum(sizes.max(axis=1), max(tile[3:]))


def surface_id(tiles: Sequence[Tile]) -> int:
    """It is negative, as no image's is, and stays when a later raster joins."""
    return -min(tile.image_id for tile in tiles)


class _Raster(NamedTuple):
    tiles: list[Tile]
    crs: str | None
    # From its own pixels to the map.
    to_map: np.ndarray | None
    # Where its own first pixel lies, in the pixels of its tiles.
    corner: tuple[int, int] = (0, 0)

    def box(self) -> tuple[int, int, int, int]:
        _, xs, ys, widths, heights = np.transpose(self.tiles)
        return xs.min(), ys.min(), (xs + widths).max(), (ys + heights).max()


def _rasters(connection: DuckDBPyConnection) -> list[_Raster]:
    """A raster that has replaced a missing one has the first choice of neighbours."""
    rows = connection.execute(
        """SELECT list([image_id, tile_x, tile_y, width, height] ORDER BY image_id), any_value(crs), arg_min(transform, image_id)
        FROM images WHERE tile_x IS NOT NULL
        GROUP BY path ORDER BY bool_or(missing), min(image_id)"""
    ).fetchall()
    found = []
    for tiles, crs, transform in rows:
        to_map = Tile(*tiles[0]).from_surface(transform) if crs else None
        found.append(_Raster(list(map(Tile._make, tiles)), crs, to_map))
    return found


def _on_grid_of(first: _Raster, raster: _Raster) -> _Raster | None:
    """With its tiles counted in the pixels of `first`, if it lies on that grid."""
    if first.to_map is None or raster.to_map is None or not np.linalg.det(first.to_map):
        return None
    between = pixel_map(raster.to_map, first.to_map)[:2]
    x, y = np.rint(between[:, 2]).astype(int).tolist()
    if np.abs((between - [[1, 0, x], [0, 1, y]]) * [*raster.box()[2:], 1]).max() > _OFF_GRID:
        return None
    return raster._replace(tiles=[tile._replace(x=tile.x + x, y=tile.y + y) for tile in raster.tiles], corner=(x, y))


def _grids(rasters: list[_Raster]) -> list[list[_Raster]]:
    by_pixel: dict[object, list[list[_Raster]]] = defaultdict(list)
    for place, raster in enumerate(rasters):
        # Rasters with another pixel need no closer look. Scattered ones are held against the latest few grids.
        key = (
            place
            if raster.to_map is None
            else (raster.crs, *(f"{each + 0:.4g}" for each in raster.to_map[:2, :2].flat))
        )
        for grid in by_pixel[key][-50:]:
            if placed := _on_grid_of(grid[0], raster):
                grid.append(placed)
                break
        else:
            by_pixel[key].append([raster])
    return [grid for grids in by_pixel.values() for grid in grids]


def _adjoining(grid: list[_Raster]) -> list[list[_Raster]]:
    """Rasters that cover the same ground, such as those of two years, never share a surface."""
    boxes, owners = np.array([raster.box() for raster in grid]), np.arange(len(grid))

    def overlap(row: int) -> np.ndarray:
        return np.minimum(boxes[:, 2:], boxes[row, 2:]) - np.maximum(boxes[:, :2], boxes[row, :2])

    covered = [np.flatnonzero(overlap(row).min(axis=1) > 0) for row in range(len(grid))]
    for row in range(len(grid)):
        shared = overlap(row)[:row]
        for other in np.flatnonzero((shared.min(axis=1) == 0) & (shared.max(axis=1) > 0)):
            ours = np.flatnonzero(owners == owners[row])
            if owners[other] != owners[row] and not any(owners[other] in owners[covered[each]] for each in ours):
                owners[ours] = owners[other]
    return [[grid[row] for row in np.flatnonzero(owners == owner)] for owner in np.unique(owners)]


def surfaces(connection: DuckDBPyConnection) -> dict[int, list[Tile]]:
    """Those of several tiles, by id. Pixels count from the rasters' own corners, also where no tile was stored."""
    found = {}
    for rasters in (each for grid in _grids(_rasters(connection)) for each in _adjoining(grid)):
        left, top = map(min, zip(*(raster.corner for raster in rasters), strict=True))
        tiles = sorted(tile._replace(x=tile.x - left, y=tile.y - top) for raster in rasters for tile in raster.tiles)
        if len(tiles) > 1:
            found[surface_id(tiles)] = tiles
    return found
