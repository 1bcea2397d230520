"""AVIF and HEIC files may name their colour space by number (ITU-T H.273), with no ICC profile."""

import re

import numpy as np

from .color import RGB_TO_XYZ, linear_to_srgb, srgb_to_linear

# The chromaticities of red, green and blue: BT.2020 and Display P3. Both have sRGB's white.
_PRIMARIES = {
    9: [(0.708, 0.292), (0.170, 0.797), (0.131, 0.046)],
    12: [(0.680, 0.320), (0.265, 0.690), (0.150, 0.060)],
}
_LINEAR, _PQ, _HLG = 8, 16, 18


def find_signals(head: bytes) -> tuple[int, int] | None:
    """The primaries and the transfer function that a file's first bytes name, unless they are sRGB's."""
    if found := re.search(rb"colrnclx\0(.)\0(.)", head, re.DOTALL):
        primaries, transfer = found[1][0], found[2][0]
        if primaries in _PRIMARIES or transfer in (_LINEAR, _PQ, _HLG):
            return primaries, transfer
    return None


def _light(values: np.ndarray, transfer: int) -> np.ndarray:
    """Linear light, where 1 is paper white. In HDR that is 203 nits (ITU-R BT.2408)."""
    if transfer == _PQ:
        root = values ** (1 / 78.84375)
        return (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125) * 10_000 / 203
    if transfer == _HLG:
        scene = np.where(values <= 0.5, values**2 / 3, (np.exp((values - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        return scene**1.2 * 1000 / 203
    return values if transfer == _LINEAR else srgb_to_linear(values)


def signalled_to_srgb(rgb: np.ndarray, primaries: int, transfer: int) -> np.ndarray:
    light = _light(np.arange(256) / 255, transfer).astype(np.float32)[rgb]
    if primaries in _PRIMARIES:
        columns = np.array([(x, y, 1 - x - y) for x, y in _PRIMARIES[primaries]]).T
        to_xyz = columns * np.linalg.solve(columns, RGB_TO_XYZ.sum(axis=1))
        light = light @ np.linalg.solve(RGB_TO_XYZ, to_xyz).T.astype(np.float32)
    if transfer in (_PQ, _HLG):  # Highlights come down to white with their hue kept.
        light /= np.maximum(light.max(axis=2, keepdims=True), 1)
    return np.rint(255 * linear_to_srgb(light)).astype(np.uint8)
