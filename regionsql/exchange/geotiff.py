"""The classes or measurements of a raster's regions as a GeoTIFF on its grid."""

import colorsys
import math
import shutil
from collections import defaultdict
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from ..db.statements import scalar
from ..db.types import INTEGERS
from ..errors import ArgumentError
from ..ground.geo_extra import need_geo
from ..ground.surfaces import Tile, surfaces
from ..pixels.originals import stored_image
from ..storage.named_rows import look_up
from ..udfs.imaging.encode import decode_labels
from ..udfs.imaging.raster import CACHE_MB
from ..udfs.values import MAX_REGIONS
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


def _by_label(connection: DuckDBPyConnection, values: Values, band: _Band) -> dict[int, np.ndarray]:
    """For each image: the sample of each label. The last is for -1."""
    given: dict[int, str] = {}
    for ids, value in values.rows:
        for each in ids:
            if given.setdefault(each, value) != value:
                raise ArgumentError(f"region {each} is both {given[each]} and {value}, and a pixel holds one value")
    by_image: dict[int, np.ndarray] = defaultdict(lambda: np.full(MAX_REGIONS + 1, band.nodata, band.kind))
    for region_id, (image_id, label) in look_up(connection, "[image_id, label]", given):
        by_image[image_id][label] = band.samples[given[region_id]]
    return by_image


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


def _color(place: int) -> tuple[int, ...]:
    """Hues a golden angle apart."""
    return *(round(255 * each) for each in colorsys.hsv_to_rgb(place * 0.382 % 1, 0.6, 0.9)), 255


def write_geotiff(connection: DuckDBPyConnection, rows: DuckDBPyRelation, path: Path) -> None:
    need_geo()
    import rasterio

    values = classes_or_measurements(connection, rows)
    if not values.rows:
        raise ArgumentError("the query gives no region, so a GeoTIFF would have no grid")
    band = _band(values)
    by_image = _by_label(connection, values, band)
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
                colors = {number: _color(place) for place, number in enumerate(band.samples.values(), 1)}
                raster.write_colormap(1, {band.nodata: (0, 0, 0, 0)} | colors)
            for image_id, samples in sorted(by_image.items()):
                _, x, y, columns, lines = tiles[image_id]
                labels = decode_labels(stored_image(connection, image_id)["label_map"], (columns, lines))
                raster.write(samples[labels], 1, window=((y, y + lines), (x, x + columns)))
        with memory.open() as written:
            if not written.crs:
                raise ArgumentError("a GeoTIFF cannot hold this raster's coordinate system: export a GeoPackage")
        with path.open("wb") as file:
            shutil.copyfileobj(memory, file)
