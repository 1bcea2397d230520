"""Samples deeper than 8 bits: which are fill, and which become black and white."""

import numpy as np

from ..errors import ImageError
from ..settings import Settings
from ..values import Look, Scale

Range = tuple[float, float]

# A range spans these percentiles of a sample of about so many pixels a side.
PERCENTILES = (0.5, 99.5)
SAMPLE_SIDE = 1024
# A file fits a range that clips no more of it than this, and leaves it this many of the 256 levels.
MOST_CLIPPED = 0.1
FEWEST_LEVELS = 17

# What programs write where they have no data. Floats beyond _HUGE, such as their type's extremes, always are fill.
_HUGE, _SURE_FILL = 1e19, -9999
_USUAL_FILLS = (
    *(1 - 10**digits for digits in range(2, 10)), -99.9, -99.99, -999.9, -999.99, -999.25, -9999.9, -9999.99, -8888,
    -1e9, -1e10, -32768, -32767, -(2**31), 1 - 2**31, -(2**63),
    9999, 99999, 999999, 1e10, 32767, 65535, 2**31 - 1, 2**32 - 1, 2**63 - 1, 2**64 - 1,
)  # fmt: skip


def is_usual_fill(value: float) -> bool:
    return abs(value) >= _HUGE or value in _USUAL_FILLS


def equal_to(samples: np.ndarray, values: list[float]) -> np.ndarray:
    """Compared in the samples' own type, since -9999.9 is another number in 32 bits than in 64."""
    if samples.dtype.kind == "f":
        with np.errstate(over="ignore"):
            return np.isin(samples, np.array(values, samples.dtype))
    limits = np.iinfo(samples.dtype)
    held = [int(value) for value in values if limits.min <= value <= limits.max and value == int(value)]
    return np.isin(samples, np.array(held, samples.dtype), kind="sort")


def undeclared_fill(samples: np.ndarray, low: float, high: float) -> np.ndarray:
    """Which pixels of (rows, columns, bands) hold a usual fill value that the range does not come halfway to."""
    below = [fill for fill in _USUAL_FILLS if fill < 0 and low > fill / 2]
    above = [fill for fill in _USUAL_FILLS if fill > 0 and high < fill / 2]
    found = np.zeros(samples.shape[:-1], bool)
    if below and not samples.min() > max(below) + 1:
        found |= equal_to(samples, below).any(axis=-1)
    if above and not samples.max() < min(above) - 1:  # One band alone at the top is saturated.
        found |= equal_to(samples, above).all(axis=-1)
    if samples.dtype.kind == "f":
        found |= ~(np.abs(samples) < np.float64(_HUGE)).all(axis=-1)
    return found


def is_data(samples: np.ndarray, is_declared: np.ndarray) -> np.ndarray:
    """For each of (rows, columns, bands), with no range to go by. Where a band declares no fill, only the likes of −9999 are sure to be."""
    found = np.abs(samples) < np.float64(_HUGE) if samples.dtype.kind == "f" else np.ones_like(samples, bool)
    if not is_declared.all() and not samples.min() > _SURE_FILL:
        found &= is_declared | ~equal_to(samples, [fill for fill in _USUAL_FILLS if fill <= _SURE_FILL])
    return found


def with_gaps_filled(samples: np.ndarray, known: np.ndarray) -> np.ndarray:
    """A gap in (rows, columns, bands) takes the mean of its pixel's other bands, so that it does not tint the ground."""
    if known.all():
        return samples
    planes, are_known = np.moveaxis(samples, 2, 0).copy(), np.moveaxis(known, 2, 0)
    counts = are_known.sum(axis=0, dtype=np.uint8)
    partly = (counts > 0) & (counts < len(planes))
    own, is_known = planes[:, partly], are_known[:, partly]
    planes[:, partly] = np.where(is_known, own, np.where(is_known, own, 0).sum(axis=0, dtype=float) / counts[partly])
    return np.moveaxis(planes, 0, 2)


def without_fill(pixels: np.ndarray) -> np.ndarray:
    """The samples of (pixels, bands) that are data, judged by those that cannot be fill."""
    if not pixels.size:
        return np.empty(0)
    sure = pixels[~undeclared_fill(pixels, 0, 0)]
    if not sure.size:  # A file that is white all over is not empty.
        return pixels[~undeclared_fill(pixels, 0, np.inf)].astype(float).ravel()
    low, high = _percentiles(sure.astype(float))
    # Beside nothing but zeros, the top of the type is white.
    return pixels[~undeclared_fill(pixels, low, high if sure.any() else np.inf)].astype(float).ravel()


def without_zero_border(pixels: np.ndarray) -> np.ndarray:
    """A raster's (pixels, bands), less those that are zero in every band if the rest stay well clear of zero."""
    lit = pixels[pixels.any(axis=1)]
    if len(lit) == len(pixels) or not (sample := without_fill(lit)).size:
        return pixels
    # One band with few values holds classes, of which zero is one.
    is_measured = pixels.shape[1] > 1 or len(np.unique(sample)) >= FEWEST_LEVELS
    return lit if is_measured and zero_is_fill(pixels.shape[1], *_percentiles(sample)) else pixels


def zero_is_fill(bands: int, low: float, high: float) -> bool:
    """No sensor records exactly nothing in three bands. One band may, if its range comes near zero."""
    return bands > 1 or low > high / 10


def _percentiles(sample: np.ndarray) -> Range:
    low, high = np.percentile(sample, PERCENTILES)
    return (float(low), float(high)) if low < high else (float(sample.min()), float(sample.max()))


def choose_scale(bands: list[int], sample: np.ndarray, settings: Settings, natural: Range | None = None) -> Scale:
    """The user's range, else the one that the file's type implies, else the library's, else the sample's own."""
    chosen = settings.range or natural or settings.measured_range
    if not sample.size:
        return Scale(Look(bands, *(chosen or (0.0, 1.0))))
    low, high = own = _percentiles(sample)
    if chosen and not (settings.range or natural) and low < high and _is_blanked(sample, own, chosen):
        return _scale_of_other_units(bands, sample, own, chosen)
    if chosen:
        # A picture of low contrast is only that, unless it is also nearly black.
        is_lit = chosen is natural and high > chosen[1] * FEWEST_LEVELS / 255
        return Scale(Look(bands, *chosen), warning=None if is_lit else _misfit(bands, sample, own, chosen))
    if low == high:
        low, high = low - max(abs(low), 1), high + max(abs(high), 1)
    return Scale(Look(bands, low, high), is_own=True)


def _clipped(sample: np.ndarray, low: float, high: float) -> float:
    margin = (high - low) / 50
    return float(np.mean((sample < low - margin) | (sample > high + margin)))


def _is_blanked(sample: np.ndarray, own: Range, shared: Range) -> bool:
    low, high = shared
    return _clipped(sample, low, high) > 1 - MOST_CLIPPED or max(own[1], low) - min(own[0], low) < (high - low) / 255


def _scale_of_other_units(bands: list[int], sample: np.ndarray, own: Range, shared: Range) -> Scale:
    """For a file that the library's range would blank. In like units, a range of its own would falsify its colours."""
    if 1 / 255 < (own[1] - own[0]) / (shared[1] - shared[0]) < 10:
        raise ImageError(f"does not fit this library: {_misfit(bands, sample, own, shared)}", lasting=False)
    warning = (
        f"its samples are on another scale than the library's {shared[0]:.7g} to {shared[1]:.7g}, so it has a range of "
        f"its own, {own[0]:.7g} to {own[1]:.7g}, and its colours do not compare with other files'"
    )
    return Scale(Look(bands, *own), warning=warning)


def _misfit(bands: list[int], sample: np.ndarray, own: Range, chosen: Range) -> str | None:
    low, high = chosen
    clipped = _clipped(sample, low, high)
    levels = 255 * (own[1] - own[0]) / (high - low)
    if clipped > MOST_CLIPPED:
        fault, better = f"clips {clipped:.0%} of its samples", (min(low, own[0]), max(high, own[1]))
    elif 0 < levels < FEWEST_LEVELS:
        fault, better = f"squeezes its samples into {int(levels) + 1} of 256 levels", own
    else:
        return None
    give = (
        "If it is one band of a scene, join the scene's files with --stack. Otherwise give"
        if len(bands) == 1
        else "Give"
    )
    return (
        f"the range {low:.7g} to {high:.7g} {fault}. "
        f"{give} the file a library of its own, or ingest all of this one's files with --rescan --range={better[0]:.7g},{better[1]:.7g}"
    )


def to_levels(samples: np.ndarray, low: float, high: float) -> np.ndarray:
    """Samples to 8 bits, with `low` at 0 and `high` at 255."""
    if (samples.dtype, low, high) == (np.uint8, 0, 255):
        return samples
    if (samples.dtype, low, high) == (np.uint16, 0, 65535):
        levels = samples // 257
        levels += (samples - levels * 257) // 129  # Rounded, in steps that cannot overflow.
        return levels.astype(np.uint8)
    if samples.dtype == np.uint16 and samples.size > 2**16:
        return to_levels(np.arange(2**16), low, high)[samples]
    with np.errstate(over="ignore", invalid="ignore"):
        levels = (samples - np.float64(low)) * (255 / (high - low)) + 0.5
    return np.nan_to_num(levels, copy=False).clip(0, 255).astype(np.uint8)
