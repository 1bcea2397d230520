"""What is decided once for a whole raster, from a sample of it."""

from collections.abc import Callable

import numpy as np

from ..values import Collar, Look, Scale, Survey, Window
from .collar import LEVELS, find_collar, is_near
from .infrared import is_true_alpha
from .raster_bands import RasterBands, Shape, as_bytes
from .samples import FEWEST_LEVELS, SAMPLE_SIDE, choose_scale, without_fill, without_zero_border

# An even sample costs a pass over the file. Past so many pixels it is taken from so many squares a side instead,
# unless under this share of those is data.
_MOST_PASSED_OVER, _SQUARES, _LEAST_DATA = 4096**2, 8, 0.1

Sampler = Callable[[Window, Shape], tuple[np.ndarray, ...]]


def _even_shape(raster: RasterBands, side: int) -> Shape:
    return min(raster.height, side), min(raster.width, side)


def sampled(raster: RasterBands, side: int, read: Sampler) -> tuple[np.ndarray, ...]:
    """What `read` gives for about `side` squared pixels: arrays by rows, of which the last is true or nonzero for data."""
    if raster.width * raster.height > _MOST_PASSED_OVER and min(raster.width, raster.height) > side:
        step = max(side // _SQUARES, 1)
        xs, ys = (np.linspace(0, each - step, _SQUARES, dtype=int).tolist() for each in (raster.width, raster.height))
        squares = [read(Window(x, y, step, step), (step, step)) for y in ys for x in xs]
        found = tuple(map(np.concatenate, zip(*squares, strict=True)))
        if np.count_nonzero(found[-1]) >= _LEAST_DATA * found[-1].size:
            return found
    return read(raster.whole, _even_shape(raster, side))


def survey_of(raster: RasterBands, bands: list[int]) -> Survey:
    """One range serves all the chosen bands, so that colours keep their balance."""
    cuts = says_where = False
    if raster.alpha and raster.alpha not in bands:
        own = [raster.alpha]
        [alpha] = sampled(raster, SAMPLE_SIDE, lambda *part: (raster.read(own, *part)[..., 0],))
        cuts = raster.form.is_premultiplied or is_true_alpha(alpha, raster.dataset.descriptions[raster.alpha - 1])
        says_where = cuts and not alpha.all()
    if not raster.form.is_deep:
        return Survey(Scale(Look(bands, 0.0, 255.0)), cuts, () if says_where else _collars(raster, bands))

    def read(window: Window, shape: Shape) -> tuple[np.ndarray, ...]:
        alpha = raster.read_alpha(bands, window, shape)
        values, known = raster.read_known(bands, window, shape, alpha, cuts)
        return raster.form.straight(values, alpha), known, known & (values > 0)

    values, known, _ = sampled(raster, SAMPLE_SIDE, read)
    pixels = values[known.all(axis=2)] if known.all(axis=2).any() else values[known.any(axis=2)]
    pixels = pixels if raster.names_its_fill else without_zero_border(pixels)
    return Survey(choose_scale(bands, without_fill(pixels), raster.settings), cuts)


def _collars(raster: RasterBands, bands: list[int]) -> tuple[Collar, ...]:
    """The corners come first, since a sample of the whole costs a pass over the file."""

    def shown(values: np.ndarray) -> np.ndarray:
        return as_bytes(raster.colors(values, Look(bands, 0, 255), None))

    # A mask settles what is data. So does a declared fill, but for the fringe that lossy coding gives it.
    levels = [each for each in LEVELS if not raster.names_its_fill or each in (raster.fills or [raster.dataset.nodata])]
    if raster.mask_flags[bands[0] - 1] == {"per_dataset"} or not levels:
        return ()
    places = [(x, y) for x in (0, raster.width - 1) for y in (0, raster.height - 1)]
    corners = np.hstack([raster.read(bands, Window(x, y, 1, 1), (1, 1)) for x, y in places])
    if not (levels := [each for each in levels if is_near(shown(corners), each).any()]):
        return ()
    values = raster.read(bands, raster.whole, _even_shape(raster, SAMPLE_SIDE))
    if len(bands) == 1 and len(np.unique(values)) < FEWEST_LEVELS:  # These are classes, and black is one.
        return ()
    return tuple(filter(None, (find_collar(shown(values), each, raster.whole) for each in levels)))
