"""Aerial and satellite rasters, read window by window through rasterio."""

import base64
import os
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..errors import ImageError
from ..values import Look, Source, Window
from .formats import MAX_PIXELS, MAX_RASTER_PIXELS, NO_VALID_PIXEL
from .modes import to_srgb
from .opening import check_pixels, reading_errors
from .picture import WORKING_SIDE, Picture, resized

CACHE_MB = 200
# The stretch spans these percentiles of a sample of so many pixels a side.
STRETCH_PERCENTILES = (0.5, 99.5)
SAMPLE_SIDE = 1024


@contextmanager
def open_raster(source: Source, bands: Sequence[int] | None = None, look: Look | None = None) -> Iterator["Raster"]:
    """`look` saves measuring the stretch again."""
    try:
        import rasterio
    except ImportError:
        raise ImageError(
            "is a GeoTIFF or a many-band TIFF, which needs the geo extra: install regionsql[geo]", lasting=False
        ) from None
    with reading_errors(), warnings.catch_warnings(action="ignore"), ExitStack() as stack:
        stack.enter_context(rasterio.Env(GDAL_CACHEMAX=CACHE_MB * 2**20))
        if isinstance(source, bytes):
            dataset, size = stack.enter_context(rasterio.MemoryFile(source)).open(driver="GTiff"), len(source)
        else:
            path = Path(source).absolute()
            if any("\udc80" <= letter <= "\udcff" for letter in os.fspath(path)):  # GDAL takes only UTF-8 names.
                link = Path(stack.enter_context(tempfile.TemporaryDirectory()), "raster.tif")
                link.symlink_to(path)
                path = link
            dataset, size = rasterio.open(path, driver="GTiff"), path.stat().st_size
        stack.enter_context(dataset)
        _check_size(dataset, size)
        yield Raster(dataset, bands, look)


def _check_size(dataset: Any, file_size: int) -> None:
    width, height = dataset.width, dataset.height
    check_pixels(width, height, MAX_RASTER_PIXELS)
    if width * height > max(10**9, 2000 * file_size):
        raise ImageError(f"declares {width:,} × {height:,} pixels, but holds only {file_size:,} bytes")
    rows, columns = dataset.block_shapes[0]
    if rows * columns * dataset.count * np.dtype(dataset.dtypes[0]).itemsize > 4 * MAX_PIXELS:
        raise ImageError(f"is stored in blocks of {columns:,} × {rows:,} pixels, too large to read: save it tiled")


def tile_windows(width: int, height: int, side: int) -> list[list[Window]]:
    """Row by row. A strip of less than half a tile joins its neighbour."""

    def cuts(length: int) -> list[tuple[int, int]]:
        starts = [start for start in range(0, length, side) if start == 0 or 2 * (length - start) >= side]
        return list(zip(starts, np.diff(starts, append=length).tolist(), strict=True))

    return [[Window(x, y, columns, rows) for x, columns in cuts(width)] for y, rows in cuts(height)]


class Raster:
    def __init__(self, dataset: Any, bands: Sequence[int] | None, look: Look | None) -> None:
        self.dataset, self.width, self.height = dataset, dataset.width, dataset.height
        self._meanings = [meaning.name for meaning in dataset.colorinterp]
        if np.dtype(dataset.dtypes[0]).kind not in "uif":
            raise ImageError(f"holds {dataset.dtypes[0]} samples, which are not colours")
        # A plain RGB picture that came here only for its kind of sample: it is neither tiled nor stretched.
        self.is_photo = (
            not bands
            and not dataset.crs
            and dataset.transform.is_identity
            and self._meanings[:3] == ["red", "green", "blue"]
        )
        self.look = look or self._measure(self._choose(bands))

    def _choose(self, bands: Sequence[int] | None) -> list[int]:
        if bands:
            if max(bands) > self.dataset.count:
                raise ImageError(f"has no band {max(bands)}: it has {self.dataset.count}", lasting=False)
            return list(bands)
        # A description was typed by someone, while an interpretation is often only GDAL's default.
        for names in ([(text or "").strip().lower() for text in self.dataset.descriptions], self._meanings):
            if {"red", "green", "blue"} <= set(names):
                return [names.index(name) + 1 for name in ("red", "green", "blue")]
        others = [band for band, meaning in enumerate(self._meanings, 1) if meaning != "alpha"] or [1]
        return others[:3] if len(others) >= 3 else others[:1]

    def _measure(self, bands: list[int]) -> Look:
        """One stretch for all the chosen bands and all the tiles, so that colours keep their balance and tiles compare."""
        if self.dataset.dtypes[0] == "uint8" or self._meanings[bands[0] - 1] == "palette":
            return Look(bands, 0.0, 255.0)
        shape = (min(self.height, SAMPLE_SIDE), min(self.width, SAMPLE_SIDE))
        values, known = self._read(bands, Window(0, 0, self.width, self.height), shape)
        sample = values[known].astype(float) if known.any() else np.zeros(1)
        if self.is_photo and (values.dtype == np.uint16 or 0 <= sample.min() <= sample.max() <= 1):
            return Look(bands, 0.0, 65535.0 if values.dtype == np.uint16 else 1.0)
        low, high = np.percentile(sample, STRETCH_PERCENTILES)
        if low == high:
            low, high = sample.min(), sample.max()
        if low == high:
            low, high = low - max(abs(low), 1), high + max(abs(high), 1)
        return Look(bands, float(low), float(high))

    def _read(
        self, bands: list[int], window: Window, shape: tuple[int, int] | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The samples, (bands, rows, columns), and which of them are data."""
        place = {"window": ((window.y, window.y + window.height), (window.x, window.x + window.width))}
        shape = shape or (window.height, window.width)
        values = self.dataset.read(bands, out_shape=(len(bands), *shape), **place)
        known = np.isfinite(values)
        flags = {flag.name for band in bands for flag in self.dataset.mask_flag_enums[band - 1]}
        if not flags & {"all_valid", "alpha"}:
            known &= self.dataset.read_masks(bands, out_shape=values.shape, **place) > 0
        # A fourth band is often infrared that is marked as alpha. Choosing it as a colour says so.
        for band, meaning in enumerate(self._meanings, 1):
            if meaning == "alpha" and band not in bands:
                known &= self.dataset.read(band, out_shape=shape, **place) > 0
        return values, known

    def picture(self, window: Window, size: tuple[int, int]) -> Picture | None:
        """A window at (width, height), or None if it has no valid pixel."""
        bands, low, high = self.look
        # Beyond a few times the size wanted, a sample of the pixels serves.
        values, known = self._read(bands, window, (min(window.height, 8 * size[1]), min(window.width, 8 * size[0])))
        # With nodata 0, pure red is still data. NaN in any band is not.
        valid = known.any(axis=0) & np.isfinite(values).all(axis=0)
        if not valid.any():
            return None
        if len(bands) == 1 and self._meanings[bands[0] - 1] == "palette":
            entries = self.dataset.colormap(bands[0])
            table = np.array([entries.get(n, (0, 0, 0, 255)) for n in range(int(values.max()) + 1)], np.uint8)
            rgb = table[values[0], :3]
        else:
            if (values.dtype, low, high) != (np.uint8, 0, 255):
                values = (
                    np.nan_to_num((values - np.float64(low)) * (255 / (high - low)) + 0.5).clip(0, 255).astype(np.uint8)
                )
            rgb = np.dstack(list(values) * (3 // len(bands)))
        color, alpha = resized(Image.fromarray(rgb), None if valid.all() else Image.fromarray(valid).convert("L"), size)
        if self.is_photo:
            color = to_srgb(
                color, base64.b64decode(self.dataset.tags(ns="COLOR_PROFILE").get("SOURCE_ICC_PROFILE", ""))
            )
        valid = np.ones(size[::-1], bool) if alpha is None else np.asarray(alpha) > 127
        return Picture(np.array(color), valid, window.width, window.height) if valid.any() else None

    def tile(self, window: Window, side: int) -> Picture | None:
        """Every tile is shrunk by the same factor, whatever its size, so that textures compare."""
        scale = min(1, WORKING_SIDE / min(side, max(self.width, self.height)))
        return self.picture(window, (max(1, round(window.width * scale)), max(1, round(window.height * scale))))

    def overview(self, size: tuple[int, int]) -> Picture:
        if picture := self.picture(Window(0, 0, self.width, self.height), size):
            return picture
        raise ImageError(NO_VALID_PIXEL)

    def place(self, window: Window) -> dict[str, Any]:
        """The columns of `images` that say where a tile lies. With no CRS, it lies only in its raster."""
        crs, (a, b, c, d, e, f) = self.dataset.crs, self.dataset.transform[:6]
        transform = [a, b, c + a * window.x + b * window.y, d, e, f + d * window.x + e * window.y]
        located = crs and not self.dataset.transform.is_identity
        return {
            "tile_x": window.x,
            "tile_y": window.y,
            "crs": crs.to_string() if located else None,
            "transform": None if self.dataset.transform.is_identity else transform,
            "stretch": self.look._asdict(),
        }
