"""Aerial and satellite rasters, window by window: as pictures, and as the samples of all their bands."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from ..errors import ImageError
from ..settings import Settings
from ..values import Samples, Source, Survey, Window
from .band_names import misplaced, numbers_of, own_names
from .bands import levels_of
from .collar import in_collar
from .color_space import in_srgb
from .crs_names import crs_name
from .encode import stretch
from .formats import NO_VALID_PIXEL
from .picture import WORKING_SIDE, Picture, opaque, resized, working_scale
from .raster_bands import RasterBands, Shape, as_bytes
from .raster_file import Opened, Version, make_room_for_strips, open_dataset
from .samples import undeclared_fill, with_gaps_filled, zero_is_fill
from .stacked import Stacked
from .surveying import sampled, survey_of
from .visible_bands import COLORS, Band, visible_bands
from .zero_fill import may_be_fill

CACHE_MB = 200
# The most samples of all bands that are read at once.
_MOST_READ = 2**26
# The bands' levels are measured on at most so many pixels, and so many samples.
_SURVEYED_PIXELS, _SURVEYED_SAMPLES = 2**17, 2**21


@contextmanager
def open_raster(
    source: Source, settings: Settings, survey: Survey | None = None, version: Version | None = None
) -> Iterator["Raster"]:
    """`survey` saves sampling the raster again, and `version` may save opening it again."""
    with open_dataset(source, CACHE_MB, version) as opened:
        yield Raster(opened, settings, survey)


class Raster(RasterBands):
    def __init__(self, opened: Opened, settings: Settings, survey: Survey | None) -> None:
        super().__init__(opened, settings)
        self._facts, self._names, count = opened.facts, own_names(self.dataset), self.dataset.count
        described, lists = [(text or "").strip() for text in self.dataset.descriptions], settings.names_by_count
        given = lists.get(count) or lists.get(count - (self.alpha == count), ())  # Alpha needs no name.
        if not (clash := misplaced(given, described)):
            self._names[: len(given)] = described[: len(given)] = given
        self.survey = survey or survey_of(self, self._chosen(described))
        self.warn(self.placing.warning)
        self.warn(clash)
        if not survey:
            self.warn(self._guessed_colors())

    def _guessed_colors(self) -> str | None:
        """The first files of a scene may hold anything, such as Landsat's flags of quality."""
        dataset = self.dataset
        if self.settings.bands or not isinstance(dataset, Stacked) or dataset.has_true_colors:
            return None
        shown = [self._names[band - 1] for band in self.survey.scale.look.bands]
        if len(dataset.members) <= len(COLORS) or tuple(map(str.lower, shown)) == COLORS:
            return None
        return f"{', '.join(shown)} show as red, green and blue, since they come first: choose others with --rescan --bands"

    def warn(self, warning: str | None) -> None:
        warning = "; ".join(filter(None, [self.survey.scale.warning, warning])) or None
        self.survey = self.survey._replace(scale=self.survey.scale._replace(warning=warning))

    @property
    def bands(self) -> list[int]:
        """Those that measure something. True alpha does not."""
        return [band for band in range(1, self.dataset.count + 1) if band != self.alpha or not self.survey.alpha_cuts]

    def _chosen(self, described: list[str]) -> list[int]:
        usual = self.form.bands
        if not self.form.is_light:
            return usual
        if self.settings.bands:
            return numbers_of(self.settings.bands, self._names)
        bands = [Band(*each, None) for each in zip(described, self.meanings, strict=True)]
        return visible_bands(bands, usual if len(usual) == 3 and self.alpha not in usual else None)

    def _shown(self, window: Window, shape: Shape) -> tuple[Image.Image, np.ndarray] | None:
        """Its colours and which pixels are valid, or None if none is."""
        bands, low, high = self.survey.scale.look
        alpha = self.read_alpha(bands, window, shape)
        values, known = self.read_known(bands, window, shape, alpha, self.survey.alpha_cuts)
        valid = np.asarray(known.any(axis=2))  # With nodata 0, pure red is still data.
        if self.form.is_deep:
            valid &= ~self._is_fill(values, known)
            if not self.names_its_fill and zero_is_fill(len(bands), low, high):
                valid &= values.any(axis=2)
        others = [band for band in self.bands if band not in bands and band != self.alpha]
        if others and not valid.all():  # One date may have a gap where another has none.
            is_blank = ~self._has_values(bands, values, known)
            for some in np.array_split(others, math.ceil(len(others) * valid.size / _MOST_READ)):
                more = self.read_known(some.tolist(), window, shape, alpha, self.survey.alpha_cuts)
                valid |= is_blank & self._has_values(some.tolist(), *more)
        if not valid.any():
            return None
        if self.form.is_deep and self.settings.cuts_by_bands and len(bands) > 1:
            values = with_gaps_filled(values, known & self.is_data(bands, values))
        color = self.colors(values, self.survey.scale.look, alpha)
        for collar in self.survey.collars:
            valid &= ~in_collar(collar, as_bytes(color), window)
        return in_srgb(color, self.form.space if bands == self.form.bands else None), valid

    def _is_fill(self, values: np.ndarray, known: np.ndarray) -> np.ndarray:
        """For the bands that show. Where all bands count, a gap in one of them does not cost the pixel."""
        bands, low, high = self.survey.scale.look
        found = undeclared_fill(values, low, high)
        if self.settings.cuts_by_bands and found.any():
            rest = np.where(known & self.is_data(bands, values), values, 0)
            found &= undeclared_fill(rest, low, high) | ~rest.any(axis=2)
        return found

    def _has_values(self, bands: list[int], values: np.ndarray, known: np.ndarray) -> np.ndarray:
        return np.asarray((known & self.is_data(bands, values) & (values != 0)).any(axis=2))

    def samples(self, window: Window, valid: np.ndarray) -> Samples:
        """All the bands at the places of `valid`, which covers the window evenly; or at some of them, if too many."""
        bands = self.bands
        if (excess := len(bands) * valid.size / _MOST_READ) > 1:
            valid = stretch(valid, Window(0, 0, *valid.shape[::-1]).scaled_size(excess**-0.5))
        values, known = self.read_known(bands, window, (len(valid), len(valid.T)))
        values, known = (np.moveaxis(each, 2, 0) for each in (values, known & self.is_data(bands, values)))
        scales, offsets = (np.take(each, np.subtract(bands, 1)) for each in (self.dataset.scales, self.dataset.offsets))
        return Samples(values, known & valid, scales, offsets)

    def picture(self, window: Window, size: tuple[int, int], with_samples: bool = False) -> Picture | None:
        """A window at (width, height), or None if it has no valid pixel."""
        # Beyond a few times the size wanted, a sample of the pixels serves.
        if not (shown := self._shown(window, (min(window.height, 8 * size[1]), min(window.width, 8 * size[0])))):
            return None
        color, fine = shown
        color, cover = resized(color, None if fine.all() else Image.fromarray(fine).convert("L"), size)
        valid = np.ones(size[::-1], bool) if cover is None else opaque(np.asarray(cover))
        if with_samples and not valid.any():  # A sliver along the edge of a scene.
            valid = np.asarray(cover) > 0
        if not valid.any():
            return None
        samples = self.samples(window, fine) if with_samples else None
        return Picture(np.array(color), valid, window.width, window.height, samples=samples, levels=self.survey.levels)

    def measure_levels(self) -> None:
        """Add them to the survey, unless its samples are no amounts."""

        def read(window: Window, shape: Shape) -> tuple[np.ndarray, ...]:
            _, valid = self._shown(window, shape) or (None, np.zeros(shape, bool))
            return tuple(np.moveaxis(each, 0, 2) for each in self.samples(window, valid)[:2])

        if self.form.is_light and "palette" not in self.meanings:
            side = math.isqrt(min(_SURVEYED_PIXELS, _SURVEYED_SAMPLES // len(self.bands)))
            values, known = sampled(self, side, read)
            self.survey = self.survey._replace(levels=levels_of(values, known))
            self.warn(self._doubtful_zeros(values, known))

    def _doubtful_zeros(self, values: np.ndarray, known: np.ndarray) -> str | None:
        if not self.form.is_deep or self.fills or len(self.bands) == 1:
            return None
        nodata = self.dataset.nodatavals
        names = [
            self._names[band - 1]
            for at, band in enumerate(self.bands)
            if nodata[band - 1] is None and may_be_fill(values[..., at][known[..., at]])
        ]
        return (
            f"the many zeros of {', '.join(names[:5])} count as data: if they are gaps, add --rescan --fill 0"
            if names
            else None
        )

    def tile(self, window: Window) -> Picture | None:
        make_room_for_strips(self.dataset, window.height)
        size = window.scaled_size(working_scale(self.width, self.height, self.settings))
        return self.picture(window, size, with_samples=True)

    def overview(self, size: tuple[int, int]) -> Picture:
        """It has samples at working size, at which it is described."""
        if picture := self.picture(self.whole, size, with_samples=size[0] * size[1] <= WORKING_SIDE**2):
            return replace(picture, scale=self.survey.scale)
        raise ImageError(NO_VALID_PIXEL)

    def place(self, window: Window) -> dict[str, Any]:
        """The columns of `images` that say where a tile lies. With no CRS, it lies only in its raster."""
        to_map, crs, _ = self.placing
        from_tile = self.turn.to_stored(self.width, self.height) @ [[1, 0, window.x], [0, 1, window.y], [0, 0, 1]]
        return self._facts | {
            "tile_x": window.x,
            "tile_y": window.y,
            "crs": self._crs_name if crs else None,
            "transform": None if to_map is None else (to_map @ from_tile).ravel().tolist(),
            "stretch": self.survey.scale.look._asdict(),
            "band_names": [self._names[band - 1] for band in self.bands],
        }

    @cached_property
    def _crs_name(self) -> str:
        to_map, crs, _ = self.placing
        assert to_map is not None
        width, height = self.dataset.width, self.dataset.height
        return crs_name(crs, *to_map @ [[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]])
