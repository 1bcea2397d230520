"""Whether a picture holds nothing that another lacks, so that deleting it loses nothing.

The two are laid over each other to a fraction of a pixel. They may then differ only as resizing and compression make
pictures differ: a little everywhere, and more at edges. One other digit, or one other shade, is too much.
"""

from typing import NamedTuple

import numpy as np

from ..compiled import kernel
from .fitting import refine
from .placement import box_of, turn_of
from .planes import WHOLE, frame_box, is_print, resampled

# In pixels of the comparison: how far two borders may lie apart and be one, and how far a frame's colour bleeds.
_SLACK, _BLEED = 1.0, 3
# In levels, by plane: the most that pixels may differ on a plain ground, and the means of small and of large blocks.
_PIXEL, _SMALL_BLOCK, _LARGE_BLOCK = (16, 20, 20), (5, 8, 8), (3, 4, 4)
_BLOCK = 8
_ENOUGH_EDGES = 2500
# By plane: the share of an edge's height that a pixel on it may differ by, and a block's mean.
_ON_EDGE, _BLOCK_ON_EDGE = (0.3, 0.6, 0.6), (0.06, 0.2, 0.2)
# A pixel may also differ by no more than so many levels, and so many times what is usual for the pair.
_UNUSUAL_LEVELS, _UNUSUAL_TIMES = 11, 10
# How far compression moves the mean saturation.
_SATURATION_LEVELS, _SATURATION_SHARE = 1.5, 0.08
# Resampling at an offset blurs some pixels more than others.
_OFFSET_LEEWAY = 1.45


class Seen(NamedTuple):
    """A picture's planes, and how much to shrink them so that their compression and their grain no longer show."""

    planes: np.ndarray
    shrink: float


def is_copy(first: Seen, other: Seen, to_first: np.ndarray, leeway: float = 1) -> bool:
    """`to_first` is a rough map from the other to the first. `leeway` scales what is allowed."""
    planes, box = _upright(other.planes, to_first), box_of(to_first)
    other = other._replace(planes=planes)

    def fits(box: np.ndarray, unusual: float) -> bool:
        pair = _overlap(first, other, box)
        return pair is not None and _misfit(*pair, unusual) <= leeway

    # A small mark on a plain ground gives only a rough box.
    roughness = 0.15 if is_print(planes[::4, ::4]) else 0.01
    if np.abs(box - WHOLE).max() < roughness and fits(WHOLE, 1.0):
        return True
    return fits(_exact_box(first.planes, planes, box), _OFFSET_LEEWAY)


def is_equal(first: Seen, other: Seen, to_first: np.ndarray) -> bool:
    return np.array_equal(first.planes, _upright(other.planes, to_first))


def _upright(planes: np.ndarray, to_first: np.ndarray) -> np.ndarray:
    """Turned as the first picture lies."""
    linear = turn_of(to_first)[:2, :2]
    if linear[0, 1]:
        planes, linear = planes.swapaxes(0, 1), linear[:, ::-1]
    turned = planes[:: -1 if linear[1, 1] < 0 else 1, :: -1 if linear[0, 0] < 0 else 1]
    return turned if turned.flags.c_contiguous else _copied(turned)


@kernel
def _copied(planes: np.ndarray) -> np.ndarray:
    """numpy's own copy of a turned picture takes five times as long."""
    return planes.copy()


def _resized(planes: np.ndarray, size: np.ndarray, box: np.ndarray = WHOLE, depth: int = 3) -> np.ndarray:
    columns, rows = max(round(size[0]), 1), max(round(size[1]), 1)
    is_as_it_is = planes.shape == (rows, columns, depth) and box.tolist() == WHOLE.tolist()
    return planes if is_as_it_is else resampled(planes, box, columns, rows, depth)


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
        stride = max(round(np.sqrt(np.count_nonzero(_ranges(inner[..., 0].copy()) > 3) / _ENOUGH_EDGES)), 1)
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
    if (high - low).min() < _BLOCK:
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


@kernel
def _ranges(plane: np.ndarray) -> np.ndarray:
    """From the darkest to the lightest of each pixel and its neighbours."""
    rows, columns = plane.shape
    out = np.empty_like(plane)
    least, most = np.empty(columns + 2, np.uint8), np.empty(columns + 2, np.uint8)
    for y in range(rows):
        above, here, below = plane[max(y - 1, 0)], plane[y], plane[min(y + 1, rows - 1)]
        for x in range(columns):
            least[x + 1], most[x + 1] = min(above[x], here[x], below[x]), max(above[x], here[x], below[x])
        least[0], most[0], least[-1], most[-1] = least[1], most[1], least[-2], most[-2]
        for x in range(columns):
            out[y, x] = max(most[x], most[x + 1], most[x + 2]) - min(least[x], least[x + 1], least[x + 2])
    return out


@kernel
def _pixel_misfit(apart: np.ndarray, ranges: np.ndarray, plane: int, unusual: float) -> float:
    peaks, differences, heights = np.zeros(256, np.int16), 0, 1
    gaps, edges = apart.reshape(-1), ranges.reshape(-1)
    for place in range(len(gaps)):
        differences += abs(gaps[place]) * np.int32(edges[place])
        heights += (edges[place] + np.int32(16)) * edges[place]
    for place in range(len(gaps)):
        if abs(gaps[place]) > _UNUSUAL_LEVELS // 2:  # Few are, and no lesser one could be a misfit.
            peaks[edges[place]] = max(peaks[edges[place]], abs(gaps[place]))
    worst = 0.0
    for edge in range(256):
        allowed = _PIXEL[plane] + _ON_EDGE[plane] * edge
        if plane == 0:
            allowed = min(allowed, unusual * (_UNUSUAL_LEVELS + _UNUSUAL_TIMES * (edge + 16) * differences / heights))
        worst = max(worst, peaks[edge] / allowed)
    return worst


@kernel
def _block_misfit(apart: np.ndarray, ranges: np.ndarray, plane: int, side: int, levels: int) -> float:
    rows, columns = apart.shape
    worst = 0.0
    for top in range(0, rows, side):
        for left in range(0, columns, side):
            difference = edges = 0
            for y in range(top, min(top + side, rows)):
                for x in range(left, min(left + side, columns)):
                    difference, edges = difference + apart[y, x], edges + int(ranges[y, x])
            worst = max(worst, abs(difference) / (levels * side * side + _BLOCK_ON_EDGE[plane] * edges))
    return worst


@kernel
def _saturation(planes: np.ndarray) -> float:
    total = 0
    for y in range(planes.shape[0]):
        for x in range(planes.shape[1]):
            total += int(abs(np.int32(planes[y, x, 1]) - 128) + abs(np.int32(planes[y, x, 2]) - 128))
    return total / (planes.shape[0] * planes.shape[1])


@kernel
def _misfit(first: np.ndarray, other: np.ndarray, unusual: float) -> float:
    """The worst difference, as a share of what is allowed there."""
    saturation = _saturation(first)
    worst = abs(_saturation(other) - saturation) / (_SATURATION_LEVELS + _SATURATION_SHARE * saturation)
    for plane in range(3):
        ours, theirs = first[:, :, plane].copy(), other[:, :, plane].copy()
        apart, ranges = ours.astype(np.int16) - theirs.astype(np.int16), np.maximum(_ranges(ours), _ranges(theirs))
        worst = max(
            worst,
            _pixel_misfit(apart, ranges, plane, unusual),
            _block_misfit(apart, ranges, plane, _BLOCK, _SMALL_BLOCK[plane]),
            _block_misfit(apart, ranges, plane, 4 * _BLOCK, _LARGE_BLOCK[plane]),
        )
    return worst
