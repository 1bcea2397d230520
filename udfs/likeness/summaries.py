"""What is kept of a thumbnail, to find the few that it may be a copy of, however it is turned."""

import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..compiled import kernel
from .placement import SIDE, Glance, glance_at
from .planes import content_box, frame_box, thumbnail_planes

# The bins of luma and of each chroma, and the range that those of chroma span.
_LUMAS, _CHROMAS, _LOWEST, _HIGHEST = 8, 7, 80, 176
_WAVES = 12
_COSINES = np.cos(np.outer(np.arange(_WAVES), np.arange(SIDE) + 0.5) * np.pi / SIDE).astype(np.float32)


class Look(NamedTuple):
    """`is_framed` is by side, in the order of a box."""

    glance: Glance
    colors: np.ndarray
    is_framed: tuple[bool, ...]


def look_at(thumbnail: bytes) -> Look:
    """A damaged one is taken for a blank, which fits no other."""
    if (planes := thumbnail_planes(thumbnail)) is None:
        planes = np.zeros((1, 1, 3), np.uint8)
    is_framed = tuple(map(operator.ne, frame_box(planes), (0, 0, *planes.shape[1::-1])))
    return Look(glance_at(planes), _colors_of(planes), is_framed)


@kernel
def _colors_of(planes: np.ndarray) -> np.ndarray:
    """The roots of a soft histogram, as bytes. A crop changes them little, and a border not at all."""
    left, top, right, bottom = content_box(planes)
    bleed = min(3, (right - left) // 8, (bottom - top) // 8)
    shares = np.zeros((_LUMAS + 1, _CHROMAS + 1, _CHROMAS + 1), np.float32)
    for y in range(top + bleed, bottom - bleed, 3):
        for x in range(left + bleed + y // 3 % 3, right - bleed, 3):
            luma = planes[y, x, 0] * (_LUMAS - 1) / 255
            blue = (min(max(planes[y, x, 1], _LOWEST), _HIGHEST) - _LOWEST) * (_CHROMAS - 1) / (_HIGHEST - _LOWEST)
            red = (min(max(planes[y, x, 2], _LOWEST), _HIGHEST) - _LOWEST) * (_CHROMAS - 1) / (_HIGHEST - _LOWEST)
            for at_luma in range(int(luma), int(luma) + 2):
                for at_blue in range(int(blue), int(blue) + 2):
                    for at_red in range(int(red), int(red) + 2):
                        share = (1 - abs(luma - at_luma)) * (1 - abs(blue - at_blue)) * (1 - abs(red - at_red))
                        shares[at_luma, at_blue, at_red] += share
    return (255 * np.sqrt(shares[:-1, :-1, :-1].ravel() / max(shares.sum(), 1)) + 0.5).astype(np.uint8)


def waves_of(looks: Sequence[Look]) -> np.ndarray:
    """For each, the strengths of its long waves as a unit vector. They tell pictures of one palette apart."""
    strengths = np.abs(_COSINES @ np.array([look.glance.squares[-1] for look in looks], np.float32) @ _COSINES.T)
    rows, columns = np.triu_indices(_WAVES)
    waves = ((strengths + strengths.swapaxes(1, 2))[:, rows, columns] * (rows + columns))[:, 1:].astype(np.float32)
    return waves / np.linalg.norm(waves, axis=1, keepdims=True).clip(1)
