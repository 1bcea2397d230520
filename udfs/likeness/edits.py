"""Whether a picture is an edit of an older one: turned, resized, cropped, padded, retoned or watermarked.

Each small cell of the older picture votes on whether its lines are still there. A change of tone moves no line, and a
watermark spoils few cells. A picture with few lines, such as a flag, must also have kept its colours.
"""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .fitting import refine, warp
from .placement import glance_at, insets_of, placements, turn_of
from .planes import is_print, squeezed

# The agreement that makes a picture an edit of another, and the one that leaves no doubt.
_LIKELY, _SURE = 0.5, 0.7

# Pictures are compared in squares of this side, and print in squares twice as fine.
_SIDE, _CELL = 96, 8
# In levels from a pixel to the next but one: the lines that compression alone draws, in a pale picture and in any other.
_FAINTEST, _FAINT = 0.7, 2.5
# The share of the cells that must have lines both ways for lines alone to decide.
_RICH = 0.3
# In levels: the most contrast that grain has.
_PALE = 24
# The least share of each picture that the other must show.
_LEAST_SHARED = 0.25
# With more than this share painted over, it is another picture in the same frame.
_MOST_REPAINTED = 0.15
# In levels: how far retoning may leave a colour from where it takes the others, and how far it may tint them all.
_OFF_COLOR, _TINT = 20, 10
# By plane: a plain picture has nothing but its colour to be known by.
_SAME_PLAIN = (25, 5, 5)
# An agreement that ends the search, and the gain that makes another guess the better.
_GOOD_ENOUGH, _CLEARLY_BETTER = 0.96, 0.015
# In fractions of a side: less than this is no shift.
_SHIFT = 0.015


class Edit(NamedTuple):
    """`to_old` is the map from the new picture to the old. The other arrays are squares over the new one."""

    to_old: np.ndarray
    agreement: float
    # By axis: the products of the old slopes and the new, of the old with themselves, and of the new.
    slopes: np.ndarray = np.zeros((3, 2, 1, 1))
    off_color: np.ndarray = np.zeros((1, 1), bool)

    def has_repainted(self, part: np.ndarray) -> bool:
        """Whether the pixels of a mask over the squares have lost both their colours and their lines."""
        if not part.any() or self.off_color[part].mean() < 0.55:
            return False
        # Its outline stays if something else takes just its place.
        inside = ndimage.binary_erosion(part, iterations=2)
        return self._has_other_lines(part) or (inside.sum() > _CELL**2 and self._has_other_lines(inside))

    def is_sure(self, mark: float = 0) -> bool:
        """Whether it cannot be the next frame: one that is shifted, or in which something larger than `mark` has come or gone."""
        insets = insets_of(self.to_old)
        is_shifted = insets.min() < -_SHIFT and insets.max() > _SHIFT
        return bool(self.agreement >= _SURE and not is_shifted and self.repainted_share <= mark)

    @property
    def repainted_share(self) -> float:
        """In patches that are thicker than the strokes of a watermark."""
        patches, count = ndimage.label(ndimage.binary_opening(self.off_color, np.ones((4, 4))))
        parts = (patches == each + 1 for each in range(count))
        return sum(part.mean() for part in parts if self._has_other_lines(ndimage.binary_dilation(part)))

    def _has_other_lines(self, part: np.ndarray) -> bool:
        both, old, new = self.slopes[..., part].mean(axis=(1, 2))
        return bool(max(old, new) > _FAINT**2 and both < 0.35 * np.sqrt((old + 1) * (new + 1)))


UNCHANGED = Edit(np.eye(3), 1.0)


def find_edit(old: np.ndarray, new: np.ndarray, expected: np.ndarray | None = None) -> Edit | None:
    """Of two thumbnails' planes. None if they show different pictures. `expected` is a map to try first."""
    detail = min(max(old.shape), max(new.shape))
    side = int(np.clip(detail // 2 // _CELL * _CELL, 3 * _CELL, _SIDE))
    guesses = chain([] if expected is None else [expected], [np.eye(3)], _guesses(old, new, side))
    best = _compare(old, new, next(guesses), side)
    while best.agreement < _GOOD_ENOUGH and (to_old := next(guesses, None)) is not None:
        # A picture may be symmetric, or fit under any crop. The simplest guess that serves is the likeliest.
        if (edit := _compare(old, new, to_old, side)).agreement > best.agreement + _CLEARLY_BETTER:
            best = edit
    return best if best.agreement >= _LIKELY and best.repainted_share < _MOST_REPAINTED else None


def _guesses(old: np.ndarray, new: np.ndarray, side: int) -> Iterator[np.ndarray]:
    """Maps from the new picture to the old: first those that only turn it."""
    starts = [each.to_first for each in placements(glance_at(old), glance_at(new), 0.2)[:4]]
    yield from map(turn_of, starts)
    before, after = squeezed(old, side)[0], squeezed(new, side)[0]
    yield from (refine(before, after, start, 2, 12) for start in starts)


def _overlaid(old: np.ndarray, new: np.ndarray, to_old: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Both over the new picture, as (planes, side, side). The old one is NaN where it ends."""
    seen = np.array([warp(plane, to_old, side) for plane in squeezed(old, side)])
    return seen, squeezed(new, side).astype(np.float32)


def _compare(old: np.ndarray, new: np.ndarray, to_old: np.ndarray, side: int) -> Edit:
    seen, now = _overlaid(old, new, to_old, side)
    shared = ~np.isnan(seen[0])
    if not min(shared.mean(), shared.mean() * abs(np.linalg.det(to_old))) >= _LEAST_SHARED:
        return Edit(to_old, 0.0)
    contrast, slopes = np.ptp(seen[0, shared]), _slopes(seen[0], now[0])
    off_level, off_curve, off_hue = _off_colors(seen, now, shared)
    votes, weights = _votes(slopes, _CELL, np.clip(contrast / 20, _FAINTEST, _FAINT))
    if _is_plain(seen[0], shared):
        is_same_color = (abs((now - seen)[:, shared].mean(axis=1)) < _SAME_PLAIN).all()
        agreement = float(is_same_color and _is_plain(now[0], shared))
    elif is_print(old) and is_print(new):
        agreement = _print_agreement(*_overlaid(old, new, to_old, 2 * side))
    else:
        agreement = _mean(votes, weights)
    if contrast < _PALE or weights.min(axis=0).mean() < _RICH * shared.mean():
        agreement *= max(1 - 2 * float((off_level | off_hue)[shared].mean()), 0)
    return Edit(to_old, agreement, slopes, off_level & off_curve | off_hue)


def _by_cell(values: np.ndarray, cell: int) -> np.ndarray:
    cells = values.shape[-1] // cell
    return values.reshape(*values.shape[:-2], cells, cell, cells, cell).mean(axis=(-3, -1))


def _is_plain(grey: np.ndarray, shared: np.ndarray) -> bool:
    """Grain does not count."""
    means = _by_cell(np.where(shared, grey, grey[shared].mean()), _CELL)
    return bool(np.ptp(means) < _FAINT and np.ptp(grey[shared]) < _PALE)


def _print_agreement(seen: np.ndarray, now: np.ndarray) -> float:
    """Two forms of one kind share their straight lines, and even their words lie alike. So this is a stricter measure."""
    votes, weights = _votes(_slopes(seen[0], now[0]), _CELL // 2, 2 * _FAINT)
    return max(_mean(votes, weights.min(axis=0) + 0.1 * weights), 0) ** 2.5


def _mean(votes: np.ndarray, weights: np.ndarray) -> float:
    return float((votes * weights).sum() / max(weights.sum(), 1e-6))


def _slopes(seen: np.ndarray, now: np.ndarray) -> np.ndarray:
    old = 2 * np.array(np.gradient(seen))
    new, old = np.where(np.isnan(old), 0, 2 * np.array(np.gradient(now))), np.nan_to_num(old)
    return np.array([old * new, old * old, new * new])


def _votes(slopes: np.ndarray, cell: int, faint: float) -> tuple[np.ndarray, np.ndarray]:
    """By axis and cell: the correlation of the two pictures' slopes, and how clear the old one's are, from 0 to 1."""
    both, old, new = _by_cell(slopes, cell)
    return both / np.sqrt(old * new + 1e-6), (old**2 / (old**2 + faint**4)).round(1)


def _off_colors(seen: np.ndarray, now: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """Three masks, of what is not explained: luma by a modest brightness and contrast, or by any curve, and chroma by a modest
    saturation and tint.
    """
    middle = np.array([0, 128, 128], np.float32)[:, None]
    before, after = seen[:, shared] - middle, now[:, shared] - middle
    (dark, light), (new_dark, new_light) = (np.percentile(each[0], (10, 90)) for each in (before, after))
    gain = np.clip((new_light - new_dark + 1) / (light - dark + 1), 0.5, 1.6)
    shift = np.clip(np.median(after[0] - before[0]), -60, 60) + (1 - gain) * np.median(before[0])
    saturation = np.clip((before[1:] * after[1:]).sum() / ((before[1:] ** 2).sum() + 1), 0, 1.6)
    tint = np.median(after[1:] - saturation * before[1:], axis=1, keepdims=True).clip(-_TINT, _TINT)
    errors = [
        abs(after[0] - gain * before[0] - shift),
        abs(after[0] - np.interp(before[0], np.sort(before[0]), np.sort(after[0]))),
        1.5 * abs(after[1:] - saturation * before[1:] - tint).max(axis=0),
    ]
    off = np.zeros((3, *shared.shape), bool)
    off[:, shared] = np.array(errors) > _OFF_COLOR
    return off
