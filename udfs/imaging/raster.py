"""Aerial and satellite rasters, read north-up and window by window through rasterio."""

import os
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from tifffile import PHOTOMETRIC

from ..errors import ImageError
from ..settings import Settings
from ..values import Look, Scale, Source, Survey, Window
from .color_space import in_srgb
from .direction import Turn
from .formats import MAX_PIXELS, MAX_RASTER_PIXELS, NO_VALID_PIXEL
from .infrared import is_true_alpha
from .opening import check_pixels, reading_errors
from .picture import WORKING_SIDE, Picture, resized
from .samples import (
    SAMPLE_SIDE,
    choose_scale,
    equal_to,
    undeclared_fill,
    without_fill,
    without_zero_border,
    zero_is_fill,
)
from .tiff_form import Form
from .tiff_page import first_page

CACHE_MB = 200


@contextmanager
def open_raster(source: Source, settings: Settings, survey: Survey | None = None) -> Iterator["Raster"]:
    """`survey` saves sampling the raster again."""
    try:
        import rasterio
    except ImportError:
        raise ImageError("is a GeoTIFF, which needs the geo extra: install regionsql[geo]", lasting=False) from None
    with reading_errors(), warnings.catch_warnings(action="ignore"), ExitStack() as stack:
        form = Form(stack.enter_context(first_page(source)))
        stack.enter_context(rasterio.Env(GDAL_CACHEMAX=CACHE_MB * 2**20))
        if isinstance(source, bytes):
            name, size = stack.enter_context(rasterio.MemoryFile(source)).name, len(source)
        else:
            path = Path(source).absolute()
            if any("\udc80" <= letter <= "\udcff" for letter in os.fspath(path)):  # GDAL takes only UTF-8 names.
                link = Path(stack.enter_context(tempfile.TemporaryDirectory()), "raster.tif")
                link.symlink_to(path)
                path = link
            name, size = os.fspath(path), path.stat().st_size
        # GDAL would convert inks and Lab in its own way, and only at 8 bits.
        raw = form.photometric in (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB)
        dataset = stack.enter_context(rasterio.open(f"GTIFF_RAW:{name}" if raw else name, driver="GTiff"))
        if form.photometric == PHOTOMETRIC.YCBCR and dataset.colorinterp[0].name == "red":
            form.photometric = PHOTOMETRIC.RGB
        _check_size(dataset, size)
        yield Raster(dataset, form, settings, survey)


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
    """Sizes and windows are those of the raster after `turn`."""

    def __init__(self, dataset: Any, form: Form, settings: Settings, survey: Survey | None) -> None:
        self.dataset, self._form = dataset, form
        self._fills = [] if settings.fill is None else [settings.fill]
        self._meanings = [meaning.name for meaning in dataset.colorinterp]
        self.alpha = self._meanings.index("alpha") + 1 if "alpha" in self._meanings else None
        self._names_its_fill = bool(self._fills) or dataset.nodata is not None
        self.turn = Turn() if dataset.transform.is_identity else self.turn_for(dataset.transform)
        self.survey = survey or self._survey(self._choose(settings.bands), settings)

    @property
    def width(self) -> int:
        return self.dataset.height if self.turn.swaps else self.dataset.width

    @property
    def height(self) -> int:
        return self.dataset.width if self.turn.swaps else self.dataset.height

    def turn_for(self, transform: Sequence[float]) -> Turn:
        return Turn.to_north_up(transform, self.dataset.crs.to_wkt() if self.dataset.crs else "")

    def _choose(self, bands: Sequence[int] | None) -> list[int]:
        if not self._form.is_light:
            return self._form.bands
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

    def _survey(self, bands: list[int], settings: Settings) -> Survey:
        """One range serves all the chosen bands, so that colours keep their balance."""
        whole = Window(0, 0, self.width, self.height)
        shape = (min(self.height, SAMPLE_SIDE), min(self.width, SAMPLE_SIDE))
        alpha = self._alpha(bands, whole, shape)
        cuts = alpha is not None and (
            self._form.is_premultiplied or is_true_alpha(alpha, self.dataset.descriptions[(self.alpha or 0) - 1])
        )
        if not self._form.is_deep:
            return Survey(Scale(Look(bands, 0.0, 255.0)), cuts)
        values, known = self._samples(bands, whole, shape, alpha, cuts)
        values = self._form.straight(values, alpha)
        pixels = values[known.all(axis=2)] if known.all(axis=2).any() else values[known.any(axis=2)]
        pixels = pixels if self._names_its_fill else without_zero_border(pixels)
        return Survey(choose_scale(bands, without_fill(pixels), settings), cuts)

    def _read(self, read: Any, bands: list[int], window: Window, shape: tuple[int, int]) -> np.ndarray:
        """(rows, columns, bands), by one of the dataset's reading methods."""
        x, y, width, height = self.turn.stored_window(window, self.width, self.height)
        out_shape = (len(bands), *(shape[::-1] if self.turn.swaps else shape))
        planes = read(bands, out_shape=out_shape, window=((y, y + height), (x, x + width)))
        return self.turn.pixels(np.moveaxis(planes, 0, 2))

    def _alpha(self, bands: list[int], window: Window, shape: tuple[int, int]) -> np.ndarray | None:
        """A band that is chosen as a colour is not alpha."""
        if self.alpha is None or self.alpha in bands:
            return None
        return self._read(self.dataset.read, [self.alpha], window, shape)[..., 0]

    def _samples(
        self, bands: list[int], window: Window, shape: tuple[int, int], alpha: np.ndarray | None, cuts: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """The samples, and which of them are data by the word of the file and of the user."""
        values = self._read(self.dataset.read, bands, window, shape)
        known = ~equal_to(values, self._fills)
        flags = {flag.name for band in bands for flag in self.dataset.mask_flag_enums[band - 1]}
        if not flags & {"all_valid", "alpha"}:
            known &= self._read(self.dataset.read_masks, bands, window, shape) > 0
        if alpha is not None:
            # Infrared is 0 on water too, but water is neither pure black nor pure white.
            hidden = cuts or (values == 0).all(axis=2) | (values == self._form.full_range[1]).all(axis=2)
            known &= ~((alpha == 0) & hidden)[..., None]
        return values, known

    def picture(self, window: Window, size: tuple[int, int]) -> Picture | None:
        """A window at (width, height), or None if it has no valid pixel."""
        bands, low, high = self.survey.scale.look
        # Beyond a few times the size wanted, a sample of the pixels serves.
        shape = (min(window.height, 8 * size[1]), min(window.width, 8 * size[0]))
        alpha = self._alpha(bands, window, shape)
        values, known = self._samples(bands, window, shape, alpha, self.survey.alpha_cuts)
        valid = known.any(axis=2)  # With nodata 0, pure red is still data.
        if self._form.is_deep:
            valid &= ~undeclared_fill(values, low, high)
            if not self._names_its_fill and zero_is_fill(len(bands), low, high):
                valid &= values.any(axis=2)
        if not valid.any():
            return None
        if len(bands) == 1 and self._meanings[bands[0] - 1] == "palette":  # It may come from a side file.
            entries = self.dataset.colormap(bands[0])
            table = np.array([entries.get(n, (0, 0, 0, 255)) for n in range(int(values.max()) + 1)], np.uint8)
            color = Image.fromarray(table[values[..., 0], :3])
        else:
            color = self._form.colors(values, (low, high), alpha)
        color = in_srgb(color, self._form.space if bands == self._form.bands else None)
        color, cover = resized(color, None if valid.all() else Image.fromarray(valid).convert("L"), size)
        valid = np.ones(size[::-1], bool) if cover is None else np.asarray(cover) > 127
        return Picture(np.array(color), valid, window.width, window.height) if valid.any() else None

    def tile(self, window: Window, side: int) -> Picture | None:
        """Every tile is shrunk by the same factor, whatever its size, so that textures compare."""
        scale = min(1, WORKING_SIDE / min(side, max(self.width, self.height)))
        return self.picture(window, (max(1, round(window.width * scale)), max(1, round(window.height * scale))))

    def overview(self, size: tuple[int, int]) -> Picture:
        if picture := self.picture(Window(0, 0, self.width, self.height), size):
            return replace(picture, scale=self.survey.scale)
        raise ImageError(NO_VALID_PIXEL)

    def place(self, window: Window) -> dict[str, Any]:
        """The columns of `images` that say where a tile lies. With no CRS, it lies only in its raster."""
        crs, to_map = self.dataset.crs, np.reshape(self.dataset.transform[:6], (2, 3))
        from_tile = np.array([[1, 0, window.x], [0, 1, window.y], [0, 0, 1]])
        transform = (to_map @ self.turn.to_stored(self.width, self.height) @ from_tile).ravel().tolist()
        located = crs and not self.dataset.transform.is_identity
        return {
            "tile_x": window.x,
            "tile_y": window.y,
            "crs": crs.to_string() if located else None,
            "transform": None if self.dataset.transform.is_identity else transform,
            "stretch": self.survey.scale.look._asdict(),
        }
