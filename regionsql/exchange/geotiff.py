"""The classes of a raster's regions as a GeoTIFF on its grid."""

import colorsys
from collections import defaultdict
from pathlib import Path

import numpy as np
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from ..draw.scene import stored_image
from ..errors import ArgumentError
from ..ground.surfaces import Tile, surfaces
from ..storage.statements import scalar
from ..udfs.imaging.encode import decode_labels
from ..udfs.values import MAX_REGIONS
from .chosen import classed, look_up
from .shapes import need_geo


def _tiles(connection: DuckDBPyConnection, image_ids: set[int]) -> dict[int, Tile]:
    """Of the one surface that holds these images."""
    for tiles in surfaces(connection).values():
        if image_ids <= {tile.image_id for tile in tiles}:
            return {tile.image_id: tile for tile in tiles}
    if len(image_ids) != 1:
        raise ArgumentError("a GeoTIFF takes the regions of one raster, or of rasters that adjoin: choose them by path")
    row = stored_image(connection, only := min(image_ids))
    return {only: Tile(only, 0, 0, row["width"], row["height"])}


def _color(number: int) -> tuple[int, ...]:
    """Hues a golden angle apart."""
    return *(round(255 * each) for each in colorsys.hsv_to_rgb(number * 0.382 % 1, 0.6, 0.9)), 255


def write_geotiff(connection: DuckDBPyConnection, rows: DuckDBPyRelation, path: Path) -> None:
    """Classes count from 1 in the order of their names, which the band's tags give. 0 is no class."""
    need_geo()
    import rasterio

    found = classed(connection, rows)
    numbers = {name: number for number, name in enumerate(sorted({name for name, _ in found}), 1)}
    if not 0 < len(numbers) < 2**16:
        raise ArgumentError(f"a GeoTIFF takes 1 to 65,535 classes, and the query gives {len(numbers):,}")
    places = dict(look_up(connection, "[image_id, label]", {each for _, ids in found for each in ids}))
    kind = np.uint8 if len(numbers) < 256 else np.uint16
    by_image: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(MAX_REGIONS + 1, kind))
    for name, ids in found:
        for each in ids:
            image_id, label = places[each]
            if by_image[image_id][label] not in (0, numbers[name]):
                raise ArgumentError(f"region {each} has two classes, and a pixel holds one")
            by_image[image_id][label] = numbers[name]
    tiles = _tiles(connection, set(by_image))
    first = tiles[min(by_image)]
    crs, transform = scalar(connection, "SELECT (crs, transform) FROM images WHERE image_id = ?", [first.image_id])
    if not crs:
        raise ArgumentError("these regions have no place: only georeferenced rasters give them one")
    width, height = (
        max(each.x + each.width for each in tiles.values()),
        max(each.y + each.height for each in tiles.values()),
    )
    to_map = rasterio.Affine(*transform) @ rasterio.Affine.translation(-first.x, -first.y)
    layout = {"nodata": 0, "tiled": True, "compress": "deflate", "bigtiff": "if_safer"}
    with rasterio.open(path, "w", "GTiff", width, height, 1, crs, to_map, kind, **layout) as raster:
        raster.write_colormap(1, {0: (0, 0, 0, 0)} | {number: _color(number) for number in numbers.values()})
        raster.update_tags(1, **{f"CLASS_{number}": name for name, number in numbers.items()})
        for image_id, classes in sorted(by_image.items()):
            _, x, y, columns, lines = tiles[image_id]
            labels = decode_labels(stored_image(connection, image_id)["label_map"], (columns, lines))
            raster.write(classes[labels], 1, window=((y, y + lines), (x, x + columns)))
