"""The classes or measurements of a raster's regions and objects as a GeoTIFF on its grid."""

import math
import shutil
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from ..db.types import INTEGERS
from ..draw.shades import distinct_color
from ..errors import ArgumentError
from ..ground.columns import Places, grouped, label_maps
from ..ground.geo_extra import need_geo
from ..ground.grids import grid_of
from ..ground.masks import Masks
from ..ground.patches import patches
from ..udfs.imaging.encode import decode_labels
from ..udfs.imaging.raster import CACHE_MB
from ..udfs.values import Window
from .classes import Values, classes_or_measurements, numbered

_TILES_AT_ONCE = 256
_INTEGERS = ("uint8", "uint16", "int16", "uint32", "int32", "int64", "uint64")
# GDAL is given the value for no data as a double.
_EXACT = 2**53


class _Band(NamedTuple):
    """`samples` has what is written for each row. `names` has the number of each class, if those are classes."""

    samples: np.ndarray
    nodata: float
    names: Mapping[str, int] | None = None


def _band(values: Values) -> _Band:
    given = values.kind.id
    if given in ("float", "double") or (given == "decimal" and dict(values.kind.children)["scale"]):
        return _Band(values.texts.cast("float32" if given == "float" else "float64").to_numpy(), math.nan)
    numbers = numbered(values)
    taken = set(numbers.values())
    is_measured = values.column != "class" and given in (*INTEGERS, "decimal")
    for kind in _INTEGERS:
        low, high = np.iinfo(kind).min, np.iinfo(kind).max
        if low <= min(taken) and max(taken) <= high:
            extremes = range(max(low, -_EXACT), 0) if low else range(min(high, _EXACT), 0, -1)
            if (nodata := next((each for each in chain([0], extremes) if each not in taken), None)) is not None:
                places = pc.index_in(values.texts, pa.array(list(numbers))).to_numpy()
                return _Band(np.array(list(numbers.values()), kind)[places], nodata, None if is_measured else numbers)
    raise ArgumentError(f"{values.column} takes more than 64 bits, which a GeoTIFF does not hold: cast it to DOUBLE")


def _samples(values: Values, band: _Band) -> tuple[np.ndarray, np.ndarray]:
    """The different ids, in order, and what is written for each."""
    ids = pc.list_flatten(values.groups).to_numpy()
    rows = np.arange(len(values.groups)).repeat(pc.list_value_length(values.groups).to_numpy())
    different, firsts, which = np.unique(ids, return_index=True, return_inverse=True)
    if len(different) < len(ids):
        earlier, own = values.texts.take(rows[firsts][which]), values.texts.take(rows)
        if (at := pc.index(pc.not_equal(earlier, own), True).as_py()) >= 0:
            raise ArgumentError(f"region {ids[at]} is both {earlier[at]} and {own[at]}, and a pixel holds one value")
    return different, band.samples[rows[firsts]]


class _Painter:
    """Objects lie over regions, and smaller objects over larger ones, so that none vanishes under another."""

    def __init__(self, connection: DuckDBPyConnection, ids: np.ndarray, samples: np.ndarray, nodata: float) -> None:
        self._connection, self._masks, self._nodata = connection, Masks(connection), nodata
        places = Places.of(connection, ids)
        self._labels, self._samples = places.label[~places.is_object], samples[~places.is_object]
        self._regions = grouped(places.image_id[~places.is_object])
        self._of_objects = dict(zip(ids[places.is_object].tolist(), samples[places.is_object], strict=True))
        [found] = patches(connection, [list(self._of_objects)])
        self._objects = {tile.image_id: (tile, own) for patch in found for tile, own in patch.tiles.items()}
        self.image_ids = sorted({*self._regions, *self._objects})

    def tiles(self, windows: Mapping[int, Window]) -> Iterator[tuple[Window, np.ndarray]]:
        for batch in (
            self.image_ids[start : start + _TILES_AT_ONCE] for start in range(0, len(self.image_ids), _TILES_AT_ONCE)
        ):
            for image_id, label_map in sorted(label_maps(self._connection, batch).items()):
                labels = decode_labels(label_map, windows[image_id][2:])
                yield windows[image_id], self._with_objects(self._of_regions(image_id, labels), image_id)

    def _of_regions(self, image_id: int, labels: np.ndarray) -> np.ndarray:
        own = self._regions.get(image_id, np.empty(0, int))
        highest = max(labels.max(), self._labels[own].max(initial=0))
        by_label = np.full(highest + 2, self._nodata, self._samples.dtype)  # The last is for -1.
        by_label[self._labels[own]] = self._samples[own]
        return by_label[labels]

    def _with_objects(self, pixels: np.ndarray, image_id: int) -> np.ndarray:
        if image_id in self._objects:
            tile, own = self._objects[image_id]
            window, masks = Window(*tile[1:]), {each.region_id: self._masks.of([each]) for each in own}
            for region_id, mask in sorted(masks.items(), key=lambda item: (-item[1].area, item[0])):
                if part := mask.within(window):
                    pixels[part.box.slices(window)][part.pixels()] = self._of_objects[region_id]
        return pixels


def write_geotiff(connection: DuckDBPyConnection, rows: DuckDBPyRelation, path: Path) -> None:
    need_geo()
    import rasterio

    values = classes_or_measurements(connection, rows)
    if not len(values.groups):
        raise ArgumentError("the query gives no region, so a GeoTIFF would have no grid")
    band = _band(values)
    painter = _Painter(connection, *_samples(values, band), band.nodata)
    grid, kind = grid_of(connection, painter.image_ids), band.samples.dtype.name
    to_map = rasterio.Affine(*grid.to_map[:2].flat)
    layout = {"nodata": band.nodata, "tiled": True, "compress": "deflate", "bigtiff": "if_safer"}
    with rasterio.Env(GDAL_CACHEMAX=CACHE_MB * 2**20, GDAL_PAM_ENABLED=False), rasterio.MemoryFile() as memory:
        with memory.open("GTiff", grid.width, grid.height, 1, grid.crs, to_map, kind, **layout) as raster:
            raster.set_band_description(1, values.column)
            if band.names:
                raster.update_tags(1, **{f"CLASS_{number}": name for name, number in band.names.items()})
            if band.names and kind in ("uint8", "uint16"):
                colors = {number: (*distinct_color(place), 255) for place, number in enumerate(band.names.values(), 1)}
                raster.write_colormap(1, {band.nodata: (0, 0, 0, 0)} | colors)
            for (x, y, width, height), pixels in painter.tiles(grid.windows):
                raster.write(pixels, 1, window=((y, y + height), (x, x + width)))
        with memory.open() as written:
            if not written.crs:
                raise ArgumentError("a GeoTIFF cannot hold this raster's coordinate system: export a GeoPackage")
        with path.open("wb") as file:
            shutil.copyfileobj(memory, file)
