"""Pixels to CIELUV planes."""

import numpy as np

from ..compiled import kernel
from .color import KAPPA, RGB_TO_XYZ, WHITE_U, WHITE_V, srgb_to_linear

_LINEAR = srgb_to_linear(np.arange(256) / 255).astype(np.float32)
_MATRIX = RGB_TO_XYZ.astype(np.float32)
f32 = np.float32


@kernel
def rgb_to_luv(rgb: np.ndarray) -> np.ndarray:
    """(height, width, 3) 8-bit sRGB to (3, height, width) float32."""
    height, width, _ = rgb.shape
    luv = np.empty((3, height, width), np.float32)
    red, green, blue = np.empty(width, f32), np.empty(width, f32), np.empty(width, f32)
    for row in range(height):
        # The look-ups stand apart so that the arithmetic vectorises.
        for i in range(width):
            red[i] = _LINEAR[rgb[row, i, 0]]
            green[i] = _LINEAR[rgb[row, i, 1]]
            blue[i] = _LINEAR[rgb[row, i, 2]]
        out_l, out_u, out_v = luv[0, row], luv[1, row], luv[2, row]
        for i in range(width):
            x = _MATRIX[0, 0] * red[i] + _MATRIX[0, 1] * green[i] + _MATRIX[0, 2] * blue[i]
            y = _MATRIX[1, 0] * red[i] + _MATRIX[1, 1] * green[i] + _MATRIX[1, 2] * blue[i]
            z = _MATRIX[2, 0] * red[i] + _MATRIX[2, 1] * green[i] + _MATRIX[2, 2] * blue[i]
            # A cube root without a call: y^(3/8), then two of Halley's steps.
            fourth = np.sqrt(np.sqrt(y))
            root = fourth * np.sqrt(fourth) + f32(1e-6)
            for _ in range(2):
                cube = root * root * root
                root *= (cube + y + y) / (cube + cube + y)
            lightness = f32(116) * root - f32(16) if y > f32(8 / KAPPA) else f32(KAPPA) * y
            inverse = f32(1) / (x + f32(15) * y + f32(3) * z + f32(1e-12))
            out_l[i] = lightness
            out_u[i] = f32(13) * lightness * (f32(4) * x * inverse - f32(WHITE_U))
            out_v[i] = f32(13) * lightness * (f32(9) * y * inverse - f32(WHITE_V))
    return luv
