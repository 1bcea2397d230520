"""Colour spaces that a file names by numbers (ITU-T H.273, or chromaticities and a gamma), with no ICC profile."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .color import linear_to_srgb, srgb_to_linear
from .tone_map import tone_mapped

_D65, _C = (0.3127, 0.3290), (0.310, 0.316)
_P3 = (0.680, 0.320, 0.265, 0.690, 0.150, 0.060)
# H.273's table 2: x and y of white, red, green and blue.
PRIMARIES: dict[int, tuple[float, ...]] = {
    1: (*_D65, 0.640, 0.330, 0.300, 0.600, 0.150, 0.060),  # sRGB and BT.709
    4: (*_C, 0.67, 0.33, 0.21, 0.71, 0.14, 0.08),  # NTSC of 1953
    5: (*_D65, 0.64, 0.33, 0.29, 0.60, 0.15, 0.06),  # PAL
    6: (*_D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070),  # BT.601
    7: (*_D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070),  # SMPTE 240
    8: (*_C, 0.681, 0.319, 0.243, 0.692, 0.145, 0.049),  # Film
    9: (*_D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),  # BT.2020
    10: (1 / 3, 1 / 3, 1, 0, 0, 1, 0, 0),  # CIE XYZ
    11: (0.314, 0.351, *_P3),  # DCI P3
    12: (*_D65, *_P3),  # Display P3
    22: (*_D65, 0.630, 0.340, 0.295, 0.605, 0.155, 0.077),  # EBU 3213
}
LINEAR, SRGB_CURVE, PQ, HLG = 8, 13, 16, 18
# The nits of paper white in HDR (ITU-R BT.2408).
_PAPER_WHITE = 203
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])


def _bt709(values: np.ndarray) -> np.ndarray:
    return np.where(values < 0.081, values / 4.5, ((values + 0.099) / 1.099) ** (1 / 0.45))


def _pq(values: np.ndarray) -> np.ndarray:
    root = np.minimum(values, 1) ** (1 / 78.84375)
    share = (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
    return share * 10_000 / _PAPER_WHITE


def _hlg(values: np.ndarray) -> np.ndarray:
    return np.where(values <= 0.5, values**2 / 3, (np.exp((values - 0.55991073) / 0.17883277) + 0.28466892) / 12)


# H.273's table 3, inverted: from values to linear light.
_CURVES: dict[int, Callable[[np.ndarray], np.ndarray]] = {
    **dict.fromkeys((1, 6, 11, 12, 14, 15), _bt709),
    4: lambda values: values**2.2,
    5: lambda values: values**2.8,
    7: lambda values: np.where(values < 0.0912, values / 4, ((values + 0.1115) / 1.1115) ** (1 / 0.45)),
    LINEAR: lambda values: values,
    9: lambda values: (values > 0) * 10 ** (2 * (values - 1)),
    10: lambda values: (values > 0) * 10 ** (2.5 * (values - 1)),
    SRGB_CURVE: srgb_to_linear,
    PQ: _pq,
    17: lambda values: values**2.6 * 52.37 / 48,
    HLG: _hlg,
}


@dataclass(frozen=True)
class Signals:
    """`gamma`, if there is one, stands in for `transfer`. In a `narrow` range, black is 16 and white 235."""

    primaries: tuple[float, ...] = PRIMARIES[1]
    transfer: int = SRGB_CURVE
    gamma: float | None = None
    narrow: bool = False


SRGB = Signals()
ADOBE_RGB = Signals((*_D65, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06), gamma=563 / 256)


def from_codes(primaries: int, transfer: int, narrow: bool = False) -> Signals | None:
    """What H.273's code points name. None if they leave both open."""
    if primaries not in PRIMARIES and transfer not in _CURVES:
        return None
    return Signals(
        PRIMARIES.get(primaries, SRGB.primaries), transfer if transfer in _CURVES else SRGB_CURVE, None, narrow
    )


def from_measures(primaries: Sequence[float] | None, gamma: float | None) -> Signals | None:
    """What chromaticities, in the order of PRIMARIES, and a decoding exponent name. Nonsense is ignored."""
    own = tuple(primaries) if primaries and len(primaries) == 8 else None
    if own and all(abs(given - usual) <= 0.002 for given, usual in zip(own, SRGB.primaries, strict=True)):
        own = SRGB.primaries
    elif own and not _span_a_gamut(own):
        own = None
    gamma = gamma if gamma and 0.1 <= gamma <= 10 else None
    if own is None and gamma is None:
        return None
    if own is None or own == SRGB.primaries:
        # Writers that have no word for sRGB's curve call it 2.2.
        return SRGB if gamma is None or abs(gamma - 2.2) < 0.03 else Signals(gamma=gamma)
    return Signals(own, gamma=gamma)


def _span_a_gamut(primaries: Sequence[float]) -> bool:
    """Whether the three primaries make a triangle with white inside it."""
    if not all(-1 <= each <= 2 for each in primaries) or primaries[1] <= 0:
        return False
    white, corners = _xyz(primaries)
    return bool(abs(np.linalg.det(corners)) > 1e-3 and (np.linalg.solve(corners, white) > 0).all())


def _xyz(primaries: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
    """White with a luminance of 1, and the primaries as columns."""
    x, y = np.reshape(primaries, (4, 2)).T
    points = np.array([x, y, 1 - x - y])
    return points[:, 0] / y[0], points[:, 1:]


def _to_xyz(primaries: Sequence[float]) -> np.ndarray:
    white, corners = _xyz(primaries)
    return corners * np.linalg.solve(corners, white)


def _to_linear_srgb(primaries: Sequence[float]) -> np.ndarray:
    """The matrix, with Bradford's adaptation from the space's white to sRGB's."""
    own, srgb = _BRADFORD @ _to_xyz(primaries), _BRADFORD @ _to_xyz(SRGB.primaries)
    return np.linalg.solve(srgb / srgb.sum(axis=1, keepdims=True), own / own.sum(axis=1, keepdims=True))


def _light(values: np.ndarray, signals: Signals) -> np.ndarray:
    if signals.narrow:
        values = (values * 255 - 16) / 219
    values = np.maximum(values, 0)
    return (values**signals.gamma if signals.gamma else _CURVES[signals.transfer](values)).astype(np.float32)


def signalled_to_srgb(rgb: np.ndarray, signals: Signals) -> np.ndarray:
    """(rows, columns, 3) bytes, or floats whose full scale is 1, to 8-bit sRGB."""
    light = _light(np.arange(256) / 255, signals)[rgb] if rgb.dtype == np.uint8 else _light(rgb, signals)
    if signals.transfer == HLG:  # From the scene's light to that of a 1,000-nit display (ITU-R BT.2100, table 5).
        light *= np.maximum(light @ _to_xyz(signals.primaries)[1], 0)[..., None] ** 0.2 * 1000 / _PAPER_WHITE
    is_hdr = signals.transfer in (PQ, HLG) or (rgb.dtype != np.uint8 and rgb.max() > 1)
    light = light @ _to_linear_srgb(signals.primaries).T.astype(np.float32)
    return np.rint(255 * linear_to_srgb(tone_mapped(light) if is_hdr else light)).astype(np.uint8)
