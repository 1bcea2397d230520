"""The basic term of a colour, as the macros `_rq_srgb` and `_rq_term` give it, with no branch and no power."""

from typing import Any

import numpy as np

from ..compiled import kernel, lean_kernel
from ..imaging.color import KAPPA, RGB_TO_XYZ, WHITE_U, WHITE_V, srgb_to_linear
from ..values import COLOR_TERMS

BLACK, GRAY, WHITE, RED, ORANGE, YELLOW, GREEN, BLUE, PURPLE, PINK, BROWN = range(len(COLOR_TERMS))
_TERMS = len(COLOR_TERMS)
_TO_RGB = np.linalg.inv(RGB_TO_XYZ)
# Linear light is cut into cells so fine that each holds at most one step between two 8-bit levels.
_CELLS = 4096
_STEPS = np.append(srgb_to_linear((np.arange(255) + 0.5) / 255), 2.0)
_LEVELS = np.searchsorted(_STEPS, np.arange(_CELLS + 1) / _CELLS, "right").astype(np.int32)


@lean_kernel
def _level(light: float) -> np.int32:
    light = light if light > 0 else 0.0
    light = light if light < 1 else 1.0
    level = _LEVELS[np.uint32(np.int32(light * _CELLS))]
    return np.int32(level + (light >= _STEPS[np.uint32(level)]))


@lean_kernel
def rgb_of(lightness: float, u: float, v: float) -> tuple[Any, Any, Any]:
    """CIELUV as 8-bit sRGB, clipped to the gamut."""
    light = np.float64(lightness)
    root = (light + 16) / 116
    y = root * root * root if light > 8 else light / KAPPA
    u, v = u / (13 * light + 1e-6) + WHITE_U, v / (13 * light + 1e-6) + WHITE_V
    x, z = 9 * u / (4 * v), (12 - 3 * u - 20 * v) / (4 * v)
    return (
        _level(y * (_TO_RGB[0, 0] * x + _TO_RGB[0, 1] + _TO_RGB[0, 2] * z)),
        _level(y * (_TO_RGB[1, 0] * x + _TO_RGB[1, 1] + _TO_RGB[1, 2] * z)),
        _level(y * (_TO_RGB[2, 0] * x + _TO_RGB[2, 1] + _TO_RGB[2, 2] * z)),
    )


@lean_kernel
def term_of(red: int, green: int, blue: int) -> int:
    """The place in COLOR_TERMS of an 8-bit colour. Later lines overrule earlier ones."""
    top = max(red, green, blue)
    value, chroma = top / 255, (top - min(red, green, blue)) / 255
    saturation = chroma / (value + 1e-9)
    turn = green - blue if top == red else blue - red if top == green else red - green
    sixths = (0 if top == red else 2 if top == green else 4) + turn / 255 / (chroma + 1e-9)
    hue = 60 * (sixths + 6 if sixths < 0 else sixths)

    term = PURPLE if (hue < 305) | (value < 0.62) else PINK
    term = BLUE if hue < 254 else term
    term = GREEN if hue < 172 else term
    term = BROWN if hue < 54 else term
    term = YELLOW if (hue < 68) & (value > 0.68) else term
    warm = ORANGE if ((value > 0.75) & (saturation > 0.5)) | (value > 0.92) else BROWN
    term = warm if hue < 44 else term
    reddish = BROWN if (saturation < 0.76) & (value < 0.68) & (hue < 14) else RED
    reddish = PINK if (saturation < 0.55) & (value > 0.7) else reddish
    term = reddish if (hue < 14) | (hue >= 342) else term
    pale = WHITE if value > 0.87 else GRAY
    term = pale if (saturation < 0.13) | (chroma < 0.07) else term
    return BLACK if (value < 0.14) | ((value < 0.22) & (chroma < 0.08)) else term


@lean_kernel
def fill_levels(lightness: np.ndarray, u: np.ndarray, v: np.ndarray, out: np.ndarray) -> None:
    """As 0xRRGGBB."""
    for shade in range(len(out)):
        red, green, blue = rgb_of(lightness[shade], u[shade], v[shade])
        out[shade] = red << 16 | green << 8 | blue


@lean_kernel
def fill_terms(lightness: np.ndarray, u: np.ndarray, v: np.ndarray, out: np.ndarray) -> None:
    for shade in range(len(out)):
        red, green, blue = rgb_of(lightness[shade], u[shade], v[shade])
        out[shade] = term_of(red, green, blue)


@kernel
def term_shares(offsets: np.ndarray, shades: tuple[np.ndarray, ...]) -> np.ndarray:
    """(terms, values), in millionths."""
    terms, out, sums = (
        np.empty(len(shades[0]), np.int32),
        np.empty((_TERMS, len(offsets) - 1), np.int32),
        np.empty(_TERMS),
    )
    fill_terms(shades[0], shades[1], shades[2], terms)
    for row in range(len(offsets) - 1):
        sums[:] = 0
        for shade in range(offsets[row], offsets[row + 1]):
            sums[terms[shade]] += shades[3][shade]
        for term in range(_TERMS):
            out[term, row] = np.floor(sums[term] * 1e6 + 0.5)
    return out
