"""The classes or measurements of a raster's regions and objects as a GeoTIFF on its grid."""

import math
import shutil
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from ..db.statements import scalar
from ..db.types import INTEGERS
from ..draw.shades import distinct_color
from ..errors import ArgumentError
from ..ground.geo_extra import need_geo
from ..ground.masks import Masks
from ..ground.patches import Member, patches
from ..ground.surfaces import Tile, surfaces
from ..pixels.originals import stored_image
from ..udfs.imaging.encode import decode_labels
from ..udfs.imaging.raster import CACHE_MB
from ..udfs.values import MAX_REGIONS, Window
from .classes import Values, classes_or_measurements, numbered

_INTEGERS = ("uint8", "uint16", "int16", "uint32", "int32", "int64", "uint64")
# GDAL is given the value for no data as a double.
_EXACT = 2**53


class _Band(NamedTuple):
    """`samples` has what is written for each value. With `has_names`, those are classes."""

    samples: Mapping[str, float]
    kind: str
    nodata: float
    has_names: bool = False


def _band(values: Values) -> _Band:
    given = values.kind.id
    if given in ("float", "double") or (given == "decimal" and dict(values.kind.children)["scale"]):
        kind = "float32" if given == "float" else "float64"
        return _Band({text: float(text) for _, text in values.rows}, kind, math.nan)
    numbers = numbered(values)
    taken = set(numbers.values())
    is_measured = values.column != "class" and given in (*INTEGERS, "decimal")
    for kind in _INTEGERS:
        low, high = np.iinfo(kind).min, np.iinfo(kind).max
        if low <= min(taken) and max(taken) <= high:
            extremes = range(max(low, -_EXACT), 0) if low else range(min(high, _EXACT), 0, -1)
            if (nodata := next((each for each in chain([0], extremes) if each not in taken), None)) is not None:
                return _Band(numbers, kind, nodata, not is_measured)
    raise ArgumentError(f"{values.column} takes more than 64 bits, which a GeoTIFF does not hold: cast it to DOUBLE")


def _samples(values: Values, band: _Band) -> dict[int, float]:
    """By region_id."""
    given: dict[int, str] = {}
    for ids, value in values.rows:
        for each in ids:
            if given.setdefault(each, value) != value:
                raise ArgumentError(f"region {each} is both {given[each]} and {value}, and a pixel holds one value")
    return {region_id: band.samples[value] for region_id, value in given.items()}


def _painted(
    label_map: bytes, tile: Tile, own: list[Member], samples: dict[int, float], band: _Band, masks: Masks
) -> np.ndarray:
    """Objects lie over regions, and smaller objects over larger ones, so that none vanishes under another."""
    by_label = np.full(MAX_REGIONS + 1, band.nodata, band.kind)  # The last is for -1.
    for region in (each for each in own if not each.box):
        by_label[region.label] = samples[region.region_id]
    pixels, window = by_label[decode_labels(label_map, (tile.width, tile.height))], Window(*tile[1:])
    objects = {each.region_id: masks.of([each]) for each in own if each.box}
    for region_id, mask in sorted(objects.items(), key=lambda item: (-item[1].area, item[0])):
        if part := mask.within(window):
            pixels[part.box.slices(window)][part.pixels()] = samples[region_id]
    return pixels


def _tiles(connection: DuckDBPyConnection, image_ids: set[int]) -> dict[int, Tile]:
    """Of the one surface that holds these images."""
    for tiles in surfaces(connection).values():
        if image_ids <= {tile.image_id for tile in tiles}:
            return {tile.image_id: tile for tile in tiles}
    if len(image_ids) != 1:
        raise ArgumentError(
            "a GeoTIFF takes the regions of one raster, or of rasters that adjoin: choose them by path, and by missing"
        )
    row = stored_image(connection, only := min(image_ids))
    return {only: Tile(only, 0, 0, row["width"], row["height"])}


def write_geotiff(connection: DuckDBPyConnection, rows: DuckDBPyRelation, path: Path) -> None:
    need_geo()
    import rasterio

    values = classes_or_measurements(connection, rows)
    if not values.rows:
        raise ArgumentError("the query gives no region, so a GeoTIFF would have no grid")
    band = _band(values)
    samples, masks = _samples(values, band), Masks(connection)
    [found] = patches(connection, [sorted(samples)])
    by_image = {tile.image_id: (tile, own) for patch in found for tile, own in patch.tiles.items()}
    tiles = _tiles(connection, set(by_image))
    first = tiles[min(by_image)]
    crs, transform = scalar(connection, "SELECT (crs, transform) FROM images WHERE image_id = ?", [first.image_id])
    if not crs:
        raise ArgumentError("these regions have no place: only georeferenced rasters give them one")
    width, height = (
        max(each.x + each.width for each in tiles.values()),
        max(each.y + each.height for each in tiles.values()),
    )
    to_map = rasterio.Affine(*first.from_surface(transform)[:2].flat)
    layout = {"nodata": band.nodata, "tiled": True, "compress": "deflate", "bigtiff": "if_safer"}
    with rasterio.Env(GDAL_CACHEMAX=CACHE_MB * 2**20, GDAL_PAM_ENABLED=False), rasterio.MemoryFile() as memory:
        with memory.open("GTiff", width, height, 1, crs, to_map, band.kind, **layout) as raster:
            raster.set_band_description(1, values.column)
            if band.has_names:
                raster.update_tags(1, **{f"CLASS_{number}": name for name, number in band.samples.items()})
            if band.has_names and band.kind in ("uint8", "uint16"):
                colors = {
                    number: (*distinct_color(place), 255) for place, number in enumerate(band.samples.values(), 1)
                }
                raster.write_colormap(1, {band.nodata: (0, 0, 0, 0)} | colors)
            for image_id, (tile, own) in sorted(by_image.items()):
                _, x, y, columns, lines = tiles[image_id]
                pixels = _painted(stored_image(connection, image_id)["label_map"], tile, own, samples, band, masks)
                raster.write(pixels, 1, window=((y, y + lines), (x, x + columns)))
        with memory.open() as written:
            if not written.crs:
                raise ArgumentError("a GeoTIFF cannot hold this raster's coordinate system: export a GeoPackage")
        with path.open("wb") as file:
            shutil.copyfileobj(memory, file)
