"""Aerial and satellite rasters, read north-up and window by window through rasterio."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from ..errors import ImageError
from ..settings import Settings
from ..values import Collar, Look, Samples, Scale, Source, Survey, Window
from .bands import COLORS, levels_of, numbers_of, own_names
from .collar import LEVELS, find_collar, in_collar, is_near
from .color_space import in_srgb
from .direction import Turn
from .encode import stretch
from .formats import NO_VALID_PIXEL
from .infrared import is_true_alpha
from .picture import WORKING_SIDE, Picture, opaque, resized, working_scale
from .placing import placing_of
from .raster_file import Opened, open_dataset
from .samples import (
    FEWEST_LEVELS,
    SAMPLE_SIDE,
    choose_scale,
    equal_to,
    is_data,
    undeclared_fill,
    without_fill,
    without_zero_border,
    zero_is_fill,
)

CACHE_MB = 200
# The most samples of all bands that are read for one picture, and for a survey.
_MOST_SAMPLES, _SURVEYED_SAMPLES = 2**26, 2**21


@contextmanager
def open_raster(source: Source, settings: Settings, survey: Survey | None = None) -> Iterator["Raster"]:
    """`survey` saves sampling the raster again."""
    with open_dataset(source, CACHE_MB) as opened:
        yield Raster(opened, settings, survey)


def _as_bytes(color: Image.Image) -> np.ndarray:
    return np.atleast_3d(np.asarray(color.convert("RGB") if color.mode == "CMYK" else color))


class Raster:
    """Sizes and windows are those of the raster after `turn`."""

    def __init__(self, opened: Opened, settings: Settings, survey: Survey | None) -> None:
        self.dataset, self._form, self._facts = opened
        dataset = opened.dataset
        self._settings = settings
        self._fills = [] if settings.fill is None else [settings.fill]
        self._meanings = [meaning.name for meaning in dataset.colorinterp]
        self.alpha = self._meanings.index("alpha") + 1 if "alpha" in self._meanings else None
        self._names_its_fill = bool(self._fills) or dataset.nodata is not None
        self._placing = placing_of(dataset)
        self.turn = Turn() if self._placing.to_map is None else self.turn_for(self._placing.to_map.ravel().tolist())
        self._names, misnamed = own_names(dataset), None
        if given := settings.band_names:
            # Alpha needs no name.
            if len(given) == dataset.count or (len(given) + 1 == self.alpha == dataset.count):
                self._names[: len(given)] = given
            else:
                misnamed = f"band_names has {len(given)} names for its {dataset.count} bands, so they keep their own"
        self.survey = survey or self._survey(self._choose(settings.bands), settings)
        for warning in (self._placing.warning, misnamed):
            self.warn(warning)

    def warn(self, warning: str | None) -> None:
        warning = "; ".join(filter(None, [self.survey.scale.warning, warning])) or None
        self.survey = self.survey._replace(scale=self.survey.scale._replace(warning=warning))

    @property
    def bands(self) -> list[int]:
        """Those that measure something, from 1. True alpha does not."""
        return [band for band in range(1, self.dataset.count + 1) if band != self.alpha or not self.survey.alpha_cuts]

    @property
    def width(self) -> int:
        return self.dataset.height if self.turn.swaps else self.dataset.width

    @property
    def height(self) -> int:
        return self.dataset.width if self.turn.swaps else self.dataset.height

    def turn_for(self, transform: Sequence[float]) -> Turn:
        return Turn.to_north_up(transform, self._placing.crs.to_wkt() if self._placing.crs else "")

    def _choose(self, bands: Sequence[int | str] | None) -> list[int]:
        if not self._form.is_light:
            return self._form.bands
        if bands:
            return numbers_of(bands, self._names)
        for names in (self._names, self._meanings):
            if set(COLORS) <= set(map(str.casefold, names)):
                return [list(map(str.casefold, names)).index(color) + 1 for color in COLORS]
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
            says_where = cuts and alpha is not None and not alpha.all()
            return Survey(
                Scale(Look(bands, 0.0, 255.0)), cuts, () if says_where else self._collars(bands, whole, shape)
            )
        values, known = self._samples(bands, whole, shape, alpha, cuts)
        values = self._form.straight(values, alpha)
        pixels = values[known.all(axis=2)] if known.all(axis=2).any() else values[known.any(axis=2)]
        pixels = pixels if self._names_its_fill else without_zero_border(pixels)
        return Survey(choose_scale(bands, without_fill(pixels), settings), cuts)

    def _collars(self, bands: list[int], whole: Window, shape: tuple[int, int]) -> tuple[Collar, ...]:
        """The corners come first, since a sample of the whole costs a pass over the file."""

        def samples(window: Window, shape: tuple[int, int]) -> np.ndarray:
            return self._read(self.dataset.read, bands, window, shape)

        def shown(values: np.ndarray) -> np.ndarray:
            return _as_bytes(self._colors(values, Look(bands, 0, 255), None))

        # A mask settles what is data. So does a declared fill, but for the fringe that lossy coding gives it.
        has_mask = [flag.name for flag in self.dataset.mask_flag_enums[bands[0] - 1]] == ["per_dataset"]
        levels = [each for each in LEVELS if not self._names_its_fill or each in (self._fills or [self.dataset.nodata])]
        if has_mask or not levels:
            return ()
        corners = [samples(Window(x, y, 1, 1), (1, 1)) for x in (0, whole.width - 1) for y in (0, whole.height - 1)]
        if not (levels := [each for each in levels if is_near(shown(np.hstack(corners)), each).any()]):
            return ()
        values = samples(whole, shape)
        if len(bands) == 1 and len(np.unique(values)) < FEWEST_LEVELS:  # These are classes, and black is one.
            return ()
        return tuple(filter(None, (find_collar(shown(values), each, whole) for each in levels)))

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

    def _shown(self, window: Window, shape: tuple[int, int]) -> tuple[Image.Image, np.ndarray] | None:
        """Its colours and which pixels are valid, or None if none is."""
        bands, low, high = self.survey.scale.look
        alpha = self._alpha(bands, window, shape)
        values, known = self._samples(bands, window, shape, alpha, self.survey.alpha_cuts)
        valid = np.asarray(known.any(axis=2))  # With nodata 0, pure red is still data.
        if self._form.is_deep:
            valid &= ~undeclared_fill(values, low, high)
            if not self._names_its_fill and zero_is_fill(len(bands), low, high):
                valid &= values.any(axis=2)
        others = [band for band in self.bands if band not in bands and band != self.alpha]
        if others and not valid.all():  # One date may have a gap where another has none.
            is_blank = ~(known & is_data(values, self._names_its_fill) & (values != 0)).any(axis=2)
            for some in np.array_split(others, math.ceil(len(others) * valid.size / _MOST_SAMPLES)):
                more, is_known = self._samples(some.tolist(), window, shape, alpha, self.survey.alpha_cuts)
                valid |= is_blank & (is_known & is_data(more, self._names_its_fill) & (more != 0)).any(axis=2)
        if not valid.any():
            return None
        color = self._colors(values, self.survey.scale.look, alpha)
        for collar in self.survey.collars:
            valid &= ~in_collar(collar, _as_bytes(color), window)
        return in_srgb(color, self._form.space if bands == self._form.bands else None), valid

    def samples(self, window: Window, valid: np.ndarray, most: int = _MOST_SAMPLES) -> Samples:
        """All the bands, at the places of `valid`, which covers the window evenly. Past `most` samples, at some of them."""
        bands = self.bands
        if (excess := len(bands) * valid.size / most) > 1:
            valid = stretch(valid, Window(0, 0, *valid.shape[::-1]).scaled_size(excess**-0.5))
        values, known = self._samples(bands, window, (valid.shape[0], valid.shape[1]), None, cuts=False)
        values, known = np.moveaxis(values, 2, 0), np.moveaxis(known, 2, 0)
        scales, offsets = (np.take(each, np.subtract(bands, 1)) for each in (self.dataset.scales, self.dataset.offsets))
        return Samples(values, known & valid & is_data(values, self._names_its_fill), scales, offsets)

    def picture(self, window: Window, size: tuple[int, int], with_samples: bool = False) -> Picture | None:
        """A window at (width, height), or None if it has no valid pixel."""
        # Beyond a few times the size wanted, a sample of the pixels serves.
        if not (shown := self._shown(window, (min(window.height, 8 * size[1]), min(window.width, 8 * size[0])))):
            return None
        color, fine = shown
        color, cover = resized(color, None if fine.all() else Image.fromarray(fine).convert("L"), size)
        valid = np.ones(size[::-1], bool) if cover is None else opaque(np.asarray(cover))
        if not valid.any():
            return None
        samples = self.samples(window, fine) if with_samples else None
        return Picture(np.array(color), valid, window.width, window.height, samples=samples, levels=self.survey.levels)

    def measure_levels(self) -> None:
        """Add them to the survey, unless its samples are no amounts."""
        if self._form.is_light and "palette" not in self._meanings:
            side, whole = (
                math.isqrt(_SURVEYED_SAMPLES // max(len(self.bands), 16)),
                Window(0, 0, self.width, self.height),
            )
            shape = min(self.height, side), min(self.width, side)
            _, valid = self._shown(whole, shape) or (None, np.zeros(shape, bool))
            self.survey = self.survey._replace(levels=levels_of(self.samples(whole, valid)))

    def _colors(self, values: np.ndarray, look: Look, alpha: np.ndarray | None) -> Image.Image:
        if len(look.bands) == 1 and self._meanings[look.bands[0] - 1] == "palette":  # It may come from a side file.
            entries = self.dataset.colormap(look.bands[0])
            table = np.array([entries.get(n, (0, 0, 0, 255)) for n in range(int(values.max()) + 1)], np.uint8)
            return Image.fromarray(table[values[..., 0], :3])
        return self._form.colors(values, (look.low, look.high), alpha)

    def tile(self, window: Window) -> Picture | None:
        size = window.scaled_size(working_scale(self.width, self.height, self._settings))
        return self.picture(window, size, with_samples=True)

    def overview(self, size: tuple[int, int]) -> Picture:
        if picture := self.picture(Window(0, 0, self.width, self.height), size, with_samples=max(size) <= WORKING_SIDE):
            return replace(picture, scale=self.survey.scale)
        raise ImageError(NO_VALID_PIXEL)

    def place(self, window: Window) -> dict[str, Any]:
        """The columns of `images` that say where a tile lies. With no CRS, it lies only in its raster."""
        to_map, crs, _ = self._placing
        from_tile = self.turn.to_stored(self.width, self.height) @ [[1, 0, window.x], [0, 1, window.y], [0, 0, 1]]
        return self._facts | {
            "tile_x": window.x,
            "tile_y": window.y,
            "crs": crs.to_string() if crs else None,
            "transform": None if to_map is None else (to_map @ from_tile).ravel().tolist(),
            "stretch": self.survey.scale.look._asdict(),
            "band_names": [self._names[band - 1] for band in self.bands],
        }
