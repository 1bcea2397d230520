"""Whether a picture is an edit of an older one: turned, resized, cropped, padded, retoned or watermarked.

Each small cell of the older picture votes on whether its lines are still there. A change of tone moves no line, and a
watermark spoils few cells. A picture with few lines, such as a flag, must also have kept its colours.
"""

from typing import NamedTuple

import numpy as np

from .fitting import refine, warp
from .placement import glance_at, placements
from .planes import is_print, squeezed

# The agreement that makes a file an edit of what it held before, and the one that it takes for another file.
LIKELY, SURE = 0.5, 0.7

# Pictures are compared in squares of this side, and those with few lines in squares twice as fine.
_SIDE, _CELL = 96, 8
# In levels from a pixel to the next but one: the lines that compression alone draws, in a pale picture and in any other.
_FAINTEST, _FAINT = 0.7, 2.5
# The share of the cells that must have lines both ways for lines alone to decide.
_RICH = 0.3
# In levels: the most contrast that grain has.
_PALE = 24
# The least share of each picture that the other must show.
_LEAST_SHARED = 0.25
# In levels: how far retoning may leave a colour from where it takes the others, and how far it may tint them all.
_OFF_COLOR, _TINT = 20, 10
# By plane: a plain picture has nothing but its colour to be known by.
_SAME_PLAIN = (25, 5, 5)


class Edit(NamedTuple):
    """`to_old` is the map from the new picture to the old. `repainted` marks, in a square over the new one, what is not as it was."""

    to_old: np.ndarray
    agreement: float
    repainted: np.ndarray


def find_edit(old: np.ndarray, new: np.ndarray, least: float = LIKELY) -> Edit | None:
    """Of two thumbnails' planes. None if they show different pictures."""
    detail = min(max(old.shape), max(new.shape))
    side = int(np.clip(detail // 2 // _CELL * _CELL, 3 * _CELL, _SIDE))
    starts = [each.to_first for each in placements(glance_at(old), glance_at(new), 0.2)[:3]]
    before, after = squeezed(old, side)[0], squeezed(new, side)[0]
    best = _compare(old, new, np.eye(3), side)
    for start in starts:
        if best.agreement > 0.9:
            break
        edit = _compare(old, new, refine(before, after, start, 2, 12), side)
        # What fits as it lies was not turned, though it may be symmetric.
        if edit.agreement > best.agreement + 0.02:
            best = edit
    return best if best.agreement >= least else None


def _overlaid(old: np.ndarray, new: np.ndarray, to_old: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Both over the new picture, as (planes, side, side). The old one is NaN where it ends."""
    return np.array([warp(plane, to_old, side) for plane in squeezed(old, side)]), squeezed(new, side).astype(
        np.float32
    )


def _compare(old: np.ndarray, new: np.ndarray, to_old: np.ndarray, side: int) -> Edit:
    seen, now = _overlaid(old, new, to_old, side)
    shared = ~np.isnan(seen[0])
    if not min(shared.mean(), shared.mean() * abs(np.linalg.det(to_old))) >= _LEAST_SHARED:
        return Edit(to_old, 0.0, shared)
    contrast = np.ptp(seen[0, shared])
    votes, weights, new_weights = _votes(seen[0], now[0], _CELL, np.clip(contrast / 20, _FAINTEST, _FAINT))
    agreement, off_color = _mean(votes, weights), _off_color(seen, now, shared)
    if _is_plain(seen[0], shared):
        agreement = float(_is_plain(now[0], shared) and (abs((now - seen)[:, shared].mean(axis=1)) < _SAME_PLAIN).all())
    elif is_print(old) and is_print(new):
        agreement = _print_agreement(old, new, to_old, 2 * side)
    if contrast < _PALE or weights.min(axis=0).mean() < _RICH * shared.mean():
        agreement *= max(1 - 2 * float(off_color[shared].mean()), 0)
    is_lost = (votes * weights).sum(axis=0) < 0.5 * weights.sum(axis=0) + 0.05
    return Edit(to_old, agreement, off_color & is_lost.repeat(_CELL, 0).repeat(_CELL, 1))


def _is_plain(grey: np.ndarray, shared: np.ndarray) -> bool:
    """Grain does not count."""
    cells = len(grey) // _CELL
    means = np.where(shared, grey, grey[shared].mean()).reshape(cells, _CELL, cells, _CELL).mean(axis=(1, 3))
    return bool(np.ptp(means) < _FAINT and np.ptp(grey[shared]) < _PALE)


def _print_agreement(old: np.ndarray, new: np.ndarray, to_old: np.ndarray, side: int) -> float:
    """Two forms of one kind share their straight lines, and even their words lie alike. So this is a stricter measure."""
    seen, now = _overlaid(old, new, to_old, side)
    votes, weights, _ = _votes(seen[0], now[0], _CELL // 2, 2 * _FAINT)
    return max(_mean(votes, weights.min(axis=0) + 0.1 * weights), 0) ** 2.5


def _mean(votes: np.ndarray, weights: np.ndarray) -> float:
    return float((votes * weights).sum() / max(weights.sum(), 1e-6))


def _votes(seen: np.ndarray, now: np.ndarray, cell: int, faint: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By axis and cell: the correlation of the two pictures' slopes, and how clear each one's are, from 0 to 1."""
    old_slopes = np.array(np.gradient(seen))
    new_slopes = np.where(np.isnan(old_slopes), 0, np.gradient(now))
    old_slopes = np.nan_to_num(old_slopes)
    cells = len(seen) // cell
    both, old, new = (
        4 * product.reshape(2, cells, cell, cells, cell).mean(axis=(2, 4))
        for product in (old_slopes * new_slopes, old_slopes**2, new_slopes**2)
    )
    weights, new_weights = ((each**2 / (each**2 + faint**4)).round(1) for each in (old, new))
    return both / np.sqrt(old * new + 1e-6), weights, new_weights


def _off_color(seen: np.ndarray, now: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """The pixels whose new colour no modest change of brightness, contrast, saturation and tint explains."""
    middle = np.array([0, 128, 128], np.float32)[:, None]
    before, after = seen[:, shared] - middle, now[:, shared] - middle
    (dark, light), (new_dark, new_light) = (np.percentile(each[0], (10, 90)) for each in (before, after))
    gain = np.clip((new_light - new_dark + 1) / (light - dark + 1), 0.5, 1.6)
    shift = np.clip(np.median(after[0] - before[0]), -60, 60) + (1 - gain) * np.median(before[0])
    saturation = np.clip((before[1:] * after[1:]).sum() / ((before[1:] ** 2).sum() + 1), 0, 1.6)
    tint = np.median(after[1:] - saturation * before[1:], axis=1, keepdims=True).clip(-_TINT, _TINT)
    errors = np.vstack([after[:1] - gain * before[:1] - shift, 1.5 * (after[1:] - saturation * before[1:] - tint)])
    off = np.zeros_like(shared)
    off[shared] = np.abs(errors).max(axis=0) > _OFF_COLOR
    return off
