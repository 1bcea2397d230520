"""Where one picture lies in another that was turned, mirrored, resized, cropped or padded."""

from typing import NamedTuple

import numpy as np

from ..compiled import kernel
from .fitting import CROPS, best_crops, correlation, crops_of, refine, turns_of
from .planes import WHOLE, content_box, resampled

SIDE = 32
# A turn is followed up if its first score is at least this, and this near to the best.
_PROMISING, _NEAR_BEST = 0.45, 0.1
# A first score that no crop could beat, and a fit that ends the search.
_UNCROPPED, _EXACT = 0.95, 0.99
# A border is worth a second search if it takes this share of a side.
_WIDE_BORDER = 0.04


class Glance(NamedTuple):
    """A picture in small grey squares: the whole, then what lies within its border if it has one. Each has its map to the whole."""

    squares: np.ndarray
    frames: np.ndarray


class Placement(NamedTuple):
    """`to_first` is the map from the second picture to the first, and `fit` their correlation under it."""

    to_first: np.ndarray
    fit: float


@kernel
def glance_at(planes: np.ndarray) -> Glance:
    rows, columns, _ = planes.shape
    left, top, right, bottom = content_box(planes)
    boxes = np.array([[0.0, 0.0, 1.0, 1.0], [left / columns, top / rows, right / columns, bottom / rows]])
    count = 2 if min((right - left) / columns, (bottom - top) / rows) < 1 - _WIDE_BORDER else 1
    glance = Glance(np.empty((count, SIDE, SIDE), np.uint8), np.zeros((count, 3, 3)))
    for place in range(count):
        box, frame = boxes[place], glance.frames[place]
        glance.squares[place] = resampled(planes, box, SIDE, SIDE, 1)[:, :, 0]
        frame[0, 0], frame[1, 1], frame[2, 2] = box[2] - box[0], box[3] - box[1], 1
        frame[0, 2], frame[1, 2] = box[0], box[1]
    return glance


def turn_of(affine: np.ndarray) -> np.ndarray:
    """The map that turns and mirrors as this one does, and does no more."""
    linear = affine[:2, :2]
    is_swapped = abs(linear[0, 1] * linear[1, 0]) > abs(linear[0, 0] * linear[1, 1])
    linear = np.where(linear < 0, -1, 1) * (np.eye(2)[::-1] if is_swapped else np.eye(2))
    return np.vstack([np.column_stack([linear, linear.sum(axis=1) < 0]), (0, 0, 1)])


def box_of(affine: np.ndarray) -> np.ndarray:
    """The (left, top, right, bottom) of the picture that a map comes from."""
    middle, half = affine[:2] @ (0.5, 0.5, 1), np.abs(affine[:2, :2]).max(axis=1) / 2
    return np.concatenate([middle - half, middle + half])


def insets_of(affine: np.ndarray) -> np.ndarray:
    """How far each side of that box lies within the picture that the map goes to."""
    return (box_of(affine) - WHOLE) * (1, 1, -1, -1)


@kernel
def inverse(affine: np.ndarray) -> np.ndarray:
    (a, b, c), (d, e, f) = affine[0], affine[1]
    scale = a * e - b * d
    return np.array([[e, -b, b * f - c * e], [-d, a, c * d - a * f], [0.0, 0.0, scale]]) / scale


@kernel
def _after(last: np.ndarray, first: np.ndarray) -> np.ndarray:
    """The product of two maps. numba's own would load a BLAS."""
    out = np.zeros((3, 3))
    for row in range(3):
        for column in range(3):
            for place in range(3):
                out[row, column] += last[row, place] * first[place, column]
    return out


@kernel
def _halved(grey: np.ndarray) -> np.ndarray:
    out = np.empty((SIDE // 2, SIDE // 2), np.uint8)
    for y in range(0, SIDE, 2):
        for x in range(0, SIDE, 2):
            out[y // 2, x // 2] = (2 + grey[y, x] + grey[y, x + 1] + grey[y + 1, x] + grey[y + 1, x + 1]) // 4
    return out


@kernel
def _fits(first: Glance, second: Glance, least: float) -> tuple[np.ndarray, np.ndarray]:
    """By turn: the best correlation of any two of their squares, and its map."""
    fits, maps = np.full(8, -1.0), np.zeros((8, 3, 3))
    for ours in range(len(first.squares)):
        for theirs in range(len(second.squares)):
            grey, other = first.squares[ours], second.squares[theirs]
            # Most copies are not cropped, and trying crops costs the most.
            within = best_crops(crops_of(grey, 1), turns_of(other))
            around = np.zeros(8), within[1]
            if within[0].max() < _UNCROPPED:
                within = best_crops(crops_of(grey, len(CROPS)), turns_of(other))
                around = best_crops(crops_of(other, len(CROPS)), turns_of(grey))
            bar = max(_PROMISING, least - 0.03, max(within[0].max(), around[0].max()) - _NEAR_BEST)
            for is_within, (scores, starts) in ((True, within), (False, around)):
                outer, inner = (grey, other) if is_within else (other, grey)
                for turn in range(8):
                    if scores[turn] < bar:
                        continue
                    coarse_outer, coarse_inner = _halved(outer), _halved(inner)
                    found = refine(coarse_outer, coarse_inner, starts[turn], 1, 4)
                    if correlation(coarse_outer, coarse_inner, found) < least:
                        continue
                    found = refine(outer, inner, found, 1, 6)
                    fit = correlation(outer, inner, found)
                    found = found if is_within else inverse(found)
                    # The two turns by a right angle undo each other.
                    place = 8 - turn if not is_within and turn in (3, 5) else turn
                    if fit > fits[place]:
                        fits[place] = fit
                        maps[place] = _after(_after(first.frames[ours], found), inverse(second.frames[theirs]))
            if fits.max() > _EXACT:
                return fits, maps
    return fits, maps


def placements(first: Glance, second: Glance, least: float) -> list[Placement]:
    """Those that fit at least so well, best first. A picture that is nearly symmetric has several."""
    fits, maps = _fits(first, second, least)
    found = [Placement(maps[turn], fit) for turn, fit in enumerate(fits.tolist()) if fit >= least]
    return sorted(found, key=lambda placement: -placement.fit)
