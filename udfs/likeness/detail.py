"""Which of two pictures that show the same has the finer detail.

Their busiest patches are taken apart into waves, each at its own size, since resampling would blur one of them. A wave
that both have, but one has weaker, was blurred there. Compression only adds waves that the other lacks, or drops some.
"""

from typing import NamedTuple

import numpy as np

from ..compiled import kernel

# So many patches, of this side in the coarser picture. It then has as many waves across, and the other may have more.
_PATCHES, PATCH_SIDE, _WAVES = 6, 32, 48
# Waves are pooled in bands of so many. Both pictures can have all but those beyond.
_BAND = 4
_ALL, _LONG, _FINEST, _NEXT, _BEYOND = slice(1, 8), slice(1, 3), slice(6, 8), slice(8, 9), slice(10, 12)
# The mean square of a wave that rounding to eight bits could make.
_FAINT = 0.3
# How many times stronger compression may leave any band, and a long one, and the energy of the finest.
_STRONGER, _STRONGER_LONG, _FAR_SOFTER = 1.15, 1.06, 4
# Waves beyond the coarser picture's are true detail if they have this share of the energy of its finest. The next
# need more, since the window spreads the finest into them.
_TRUE_DETAIL, _TRUE_NEXT = 0.1, 0.14
# A correlation that noise does not reach, and a product of waves that is too faint to trust.
_SHARED, _TOO_FAINT = 0.4, 4


class Detail(NamedTuple):
    """By band: the mean squares of the first picture's waves and of the other's, and the mean of their products."""

    first: np.ndarray
    other: np.ndarray
    both: np.ndarray
    first_is_finer: bool

    def swapped(self) -> "Detail":
        return Detail(self.other, self.first, self.both, not self.first_is_finer)

    @property
    def is_blurred(self) -> bool:
        """Whether the first is, beside the other. Enlarging blurs too."""
        return bool(self._gains[_ALL].max() > _STRONGER)

    @property
    def are_long_waves_weaker(self) -> bool:
        return bool(self._gains[_LONG].max() > _STRONGER_LONG)

    @property
    def is_broadly_blurred(self) -> bool:
        """As compressing again cannot feign, though it may round the other's shortest waves up."""
        return self.are_long_waves_weaker or self.softness > _FAR_SOFTER

    @property
    def has_more(self) -> bool:
        """Whether the first has detail that is too fine for the other. Enlarging only mirrors the longer waves."""
        return self._own_share(_BEYOND) > _TRUE_DETAIL

    @property
    def has_just_more(self) -> bool:
        """The same where their sizes are close. Coarse compression of the first can feign it."""
        return self._own_share(_NEXT) > _TRUE_NEXT

    def _own_share(self, bands: slice) -> float:
        own = self.first - self.both**2 / (self.other + _FAINT)
        return float(self.first_is_finer * own[bands].mean() / (self.other[_FINEST].mean() + 1))

    @property
    def softness(self) -> float:
        """Above 1 if the first has less in its finest waves than the other, noise included."""
        return float((self.other[_FINEST].mean() + _FAINT) / (self.first[_FINEST].mean() + _FAINT))

    @property
    def are_finest_shared(self) -> bool:
        """Whether both have the same finest waves, and not just noise there."""
        first, other, both = (each[_FINEST].mean() for each in (self.first, self.other, self.both))
        return bool(both > _TOO_FAINT + _SHARED * np.sqrt(first * other))

    @property
    def _gains(self) -> np.ndarray:
        """How many times stronger the first's waves are in the other."""
        return self.both / (self.first + _FAINT)


def detail_of(first: np.ndarray, other: np.ndarray, box: np.ndarray) -> Detail:
    """Of two pictures' planes. `box` is where the other lies in the first."""
    extent = box[2:] - box[:2]
    if first_is_finer := bool(first[..., 0].size * extent.prod() > 0.98 * other[..., 0].size):
        theirs, ours, both = band_products(other, first, box)
    else:
        ours, theirs, both = band_products(first, other, np.concatenate([-box[:2] / extent, (1 - box[:2]) / extent]))
    return Detail(ours, theirs, both, first_is_finer)


@kernel
def _cosines(start: float, length: float, count: int) -> np.ndarray:
    """(pixels from `int(start)` on, waves), under Hann's window. Those from `count` on are left at 0."""
    pixels = int(np.ceil(start + length - 0.5)) - int(start)
    out = np.zeros((pixels, _WAVES), np.float32)
    twice, last, now = np.empty(pixels), np.empty(pixels), np.empty(pixels)
    for pixel in range(pixels):
        cosine = np.cos(np.pi * max(int(start) + pixel + 0.5 - start, 0) / length)
        # White noise then has its own variance in each wave.
        now[pixel] = (1 - cosine * cosine) * np.sqrt(16 / 3 * PATCH_SIDE) / length
        twice[pixel], last[pixel] = 2 * cosine, now[pixel] * cosine
    for wave in range(count):
        for pixel in range(pixels):
            out[pixel, wave] = now[pixel]
            last[pixel], now[pixel] = now[pixel], twice[pixel] * now[pixel] - last[pixel]
    return out


@kernel
def _times(lines: np.ndarray, cosines: np.ndarray) -> np.ndarray:
    """The product of the first's transpose and the second."""
    out = np.zeros((lines.shape[1], _WAVES), np.float32)
    for place in range(len(lines)):
        for line in range(lines.shape[1]):
            level = lines[place, line]
            for wave in range(_WAVES):
                out[line, wave] += level * cosines[place, wave]
    return out


@kernel
def waves_in(planes: np.ndarray, left: float, top: float, width: float, height: float, count: int) -> np.ndarray:
    """(down, across): the strengths of the first so many waves of luma in a patch, which is given in pixels."""
    across, down = _cosines(left, width, count), _cosines(top, height, count)
    patch, total = np.empty((len(down), len(across)), np.float32), 0.0
    for y in range(len(down)):
        line = planes[int(top) + y, int(left) :]
        for x in range(len(across)):
            patch[y, x] = line[x, 0]
            total += line[x, 0]
    patch -= np.float32(total / patch.size)
    return _times(_times(patch, down), across)


@kernel
def _busyness(planes: np.ndarray, left: int, top: int) -> int:
    total = 0
    for y in range(top + 4, top + PATCH_SIDE - 4, 3):
        for x in range(left + 4, left + PATCH_SIDE - 4, 3):
            level = np.int64(planes[y, x, 0])
            total += abs(planes[y, x + 1, 0] - level) + abs(planes[y + 1, x, 0] - level)
    return total


@kernel
def band_products(coarse: np.ndarray, fine: np.ndarray, box: np.ndarray) -> np.ndarray:
    """(3, bands): the coarse one's waves with themselves, the fine one's, and each with the other.

    `box` is where the coarse one lies in the fine one. All are 0 if they share no whole patch.
    """
    rows, columns, _ = coarse.shape
    across, down = (box[2] - box[0]) * fine.shape[1] / columns, (box[3] - box[1]) * fine.shape[0] / rows
    start_x, start_y = box[0] * fine.shape[1], box[1] * fine.shape[0]
    scores, corners = np.full(_PATCHES, -1), np.zeros((_PATCHES, 2))
    for top in range(0, rows - PATCH_SIDE + 1, PATCH_SIDE):
        for left in range(0, columns - PATCH_SIDE + 1, PATCH_SIDE):
            x, y = start_x + left * across, start_y + top * down
            if min(x, y, fine.shape[1] - x - PATCH_SIDE * across, fine.shape[0] - y - PATCH_SIDE * down) > -1e-6:
                score, least = _busyness(coarse, left, top), scores.argmin()
                if score > scores[least]:
                    scores[least], corners[least, 0], corners[least, 1] = score, left, top
    sums, count = np.zeros((3, _WAVES // _BAND)), min(round(PATCH_SIDE * min(across, down)), _WAVES)
    for patch in range(_PATCHES):
        if scores[patch] >= 0:
            x, y = corners[patch, 0], corners[patch, 1]
            ours = waves_in(coarse, x, y, float(PATCH_SIDE), float(PATCH_SIDE), count)
            theirs = waves_in(
                fine, start_x + x * across, start_y + y * down, PATCH_SIDE * across, PATCH_SIDE * down, count
            )
            for row in range(count):
                for column in range(count):
                    band, our, their = max(row, column) // _BAND, ours[row, column], theirs[row, column]
                    sums[0, band] += our * our
                    sums[1, band] += their * their
                    sums[2, band] += our * their
    return sums / (_PATCHES * _BAND**2 * (2 * np.arange(_WAVES // _BAND) + 1))
