"""sRGB and CIELUV (D65). The colour macros take their constants from here."""

import numpy as np

# The diameter of the sRGB gamut in CIELUV: d_max in the colour paper's eq. 7.
GAMUT_DIAMETER = 274.55

RGB_TO_XYZ = np.array([[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]])
_WHITE = RGB_TO_XYZ.sum(axis=1)
WHITE_U = float(4 * _WHITE[0] / (_WHITE @ [1, 15, 3]))
WHITE_V = float(9 * _WHITE[1] / (_WHITE @ [1, 15, 3]))
KAPPA = 24389 / 27


def srgb_to_linear(values: np.ndarray) -> np.ndarray:
    return np.where(values > 0.04045, ((values + 0.055) / 1.055) ** 2.4, values / 12.92)


def linear_to_srgb(values: np.ndarray) -> np.ndarray:
    values = np.clip(values, 0, 1)
    return np.where(values > 0.0031308, 1.055 * values ** (1 / 2.4) - 0.055, 12.92 * values)


def luv_to_rgb(luv: np.ndarray) -> np.ndarray:
    """(n, 3) CIELUV to (n, 3) 8-bit sRGB, clipped to the gamut."""
    lightness = np.maximum(luv[:, 0].astype(np.float64), 1e-6)
    y = np.where(lightness > 8, ((lightness + 16) / 116) ** 3, lightness / KAPPA)
    u = luv[:, 1] / (13 * lightness) + WHITE_U
    v = luv[:, 2] / (13 * lightness) + WHITE_V
    xyz = np.stack([y * 9 * u / (4 * v), y, y * (12 - 3 * u - 20 * v) / (4 * v)], axis=1)
    return np.rint(255 * linear_to_srgb(xyz @ np.linalg.inv(RGB_TO_XYZ).T)).astype(np.uint8)
