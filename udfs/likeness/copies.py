"""Whether a picture shows nothing that another lacks, once they are laid over each other to a fraction of a pixel."""

from typing import NamedTuple

import numpy as np

from .fitting import refine
from .misfit import fine_misfit, misfit, ranges_of
from .placement import box_of, turn_of
from .planes import WHOLE, frame_box, halved, is_print, resampled, turned

# In pixels of the comparison: how far two borders may lie apart and be one, and how far a frame's colour bleeds.
_SLACK, _BLEED = 1.0, 3
_LEAST_SIDE = 8
_ENOUGH_EDGES = 2500
# Resampling at an offset blurs some pixels more than others.
_OFFSET_LEEWAY = 1.45


class Seen(NamedTuple):
    """A picture's planes, and how much to shrink them so that their compression and their grain no longer show."""

    planes: np.ndarray
    shrink: float


class Match(NamedTuple):
    """Two pictures' planes, turned alike, and the box that the other takes in the first."""

    first: np.ndarray
    other: np.ndarray
    box: np.ndarray

    @property
    def is_pixel_on_pixel(self) -> bool:
        return self.first.shape == self.other.shape and self.box is WHOLE


def match(first: Seen, other: Seen, to_first: np.ndarray, leeway: float = 1) -> Match | None:
    """None unless the other is a copy. `to_first` is a rough map from it to the first. `leeway` scales what is allowed."""
    planes, box = _upright(other.planes, to_first), box_of(to_first)
    other = other._replace(planes=planes)

    def fitted(box: np.ndarray, unusual: float) -> Match | None:
        pair = _overlap(first, other, box)
        return Match(first.planes, planes, box) if pair and misfit(*pair, unusual) <= leeway else None

    # A small mark on a plain ground gives only a rough box.
    off = np.abs(box - WHOLE).max()
    if (off < 0.01 or (off < 0.15 and is_print(planes[::4, ::4]))) and (found := fitted(WHOLE, 1.0)):
        return None if found.is_pixel_on_pixel and fine_misfit(first.planes, planes) > leeway else found
    return fitted(_exact_box(first.planes, planes, box), _OFFSET_LEEWAY)


def is_equal(first: Seen, other: Seen, to_first: np.ndarray) -> bool:
    return np.array_equal(first.planes, _upright(other.planes, to_first))


def _upright(planes: np.ndarray, to_first: np.ndarray) -> np.ndarray:
    """Turned as the first picture lies."""
    (by_x, swapped_x), (swapped_y, by_y) = turn_of(to_first)[:2, :2].tolist()
    if by_x == by_y == 1:
        return planes
    return turned(planes, bool(swapped_x), by_x + swapped_x < 0, by_y + swapped_y < 0)


def _resized(planes: np.ndarray, size: np.ndarray, box: np.ndarray = WHOLE, depth: int = 3) -> np.ndarray:
    columns, rows = max(round(size[0]), 1), max(round(size[1]), 1)
    if box.tolist() == WHOLE.tolist() and depth == 3:
        if planes.shape[:2] == (rows, columns):
            return planes
        if planes.shape[:2] == (2 * rows, 2 * columns):
            return halved(planes)
    return resampled(planes, box, columns, rows, depth)


def _size(planes: np.ndarray) -> np.ndarray:
    return np.array(planes.shape[1::-1], float)


def _exact_box(first: np.ndarray, other: np.ndarray, box: np.ndarray) -> np.ndarray:
    extent = box[2:] - box[:2]
    to_first = np.array([[extent[0], 0, box[0]], [0, extent[1], box[1]], [0, 0, 1]])
    size, levels = np.minimum(_size(first) * extent, _size(other)) / 2, [(first, other)]
    while len(levels) == 1 or size.max() > 32:
        outer, inner = levels[-1]
        levels.append((_resized(outer, size / extent, depth=1), _resized(inner, size, depth=1)))
        size = size / 3
    for outer, inner in levels[:0:-1]:
        stride = max(round(np.sqrt(np.count_nonzero(ranges_of(inner[..., 0].copy()) > 3) / _ENOUGH_EDGES)), 1)
        to_first = refine(outer[..., 0].copy(), inner[..., 0].copy(), to_first, stride, 8)
    return box_of(to_first)


def _overlap(first: Seen, other: Seen, box: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """What both show, pixel for pixel. None if the other shows more than that and a plain border."""
    extent = box[2:] - box[:2]
    if not ((extent > 0.2) & (extent < 5)).all():
        return None
    ours = _resized(
        other.planes, np.minimum(_size(first.planes) * extent / first.shrink, _size(other.planes) / other.shrink)
    )
    size = _size(ours)
    # The first picture's corners, in the pixels of `ours`.
    start, end = -box[:2] / extent * size, (1 - box[:2]) / extent * size
    low, high = np.ceil(start - 0.01).clip(0, size).astype(int), np.floor(end + 0.01).clip(0, size).astype(int)
    margins = np.concatenate([start, size - end])
    is_wider = margins > _SLACK
    if (margins < -_SLACK).any():
        frame = np.array(frame_box(ours))
        if frame_box(first.planes) == (0, 0, *_size(first.planes)):
            # A crop may have been framed, and the frame then hides a part of the first picture.
            low, high = np.maximum(low, frame[:2]), np.minimum(high, frame[2:])
            is_wider &= frame == (0, 0, *size)
        if is_wider.any():  # It was shifted, as the frames of a pan are.
            return None
    if not _is_plain_around(ours, low - 2, high + 2):
        return None
    low, high = low + _BLEED * (low > 0), high - _BLEED * (high < size)
    if (high - low).min() < _LEAST_SIDE:
        return None
    shared = np.concatenate([box[:2] + extent * corner / size for corner in (low, high)])
    return _resized(first.planes, high - low, shared), ours[low[1] : high[1], low[0] : high[0]].copy()


def _is_plain_around(planes: np.ndarray, low: np.ndarray, high: np.ndarray) -> bool:
    """Whether each line outside a box has one colour."""
    (left, top), (right, bottom) = low.clip(0), high
    across = planes[top:bottom].swapaxes(0, 1)
    for lines in (planes[:top], planes[bottom:], across[:left], across[right:]):
        if lines.size:
            apart = np.abs(lines[..., 0] - lines[..., 0].mean(axis=1, keepdims=True))
            if apart.mean(axis=1).max() > 5 or apart.max() > 30 or np.ptp(lines[..., 1:], axis=1).max() > 60:
                return False
    return True
