"""Pictures as they are compared: uint8 (rows, columns, 3), of luma and two chromas."""

import numpy as np
from scipy import ndimage

from ..compiled import kernel
from ..imaging.backdrop import on_backdrop
from ..imaging.encode import decode_thumbnail

WHOLE = np.array([0.0, 0.0, 1.0, 1.0])
# The levels by which compression moves the pixels of a plain border.
_PLAIN = 10
# Print has this contrast, on a ground of one level that takes this share of it.
_INK, _GROUND = 80, 0.6


def planes_of(rgb: np.ndarray, valid: np.ndarray) -> np.ndarray:
    return _luma_and_chroma(np.require(on_backdrop(rgb, valid), requirements=["C", "W"]))


def thumbnail_planes(thumbnail: bytes) -> np.ndarray | None:
    """None for a damaged one."""
    try:
        return planes_of(*decode_thumbnail(thumbnail))
    except OSError:
        return None


@kernel
def _luma_and_chroma(rgb: np.ndarray) -> np.ndarray:
    """As JPEG has them, whose errors are then apart."""
    planes = np.empty(rgb.shape, np.uint8)
    given, out = rgb.reshape(-1), planes.reshape(-1)
    for pixel in range(len(given) // 3):
        red, green, blue = np.int32(given[3 * pixel]), np.int32(given[3 * pixel + 1]), np.int32(given[3 * pixel + 2])
        out[3 * pixel] = (77 * red + 150 * green + 29 * blue + 128) >> 8
        out[3 * pixel + 1] = (-43 * red - 85 * green + 128 * blue + 32_895) >> 8
        out[3 * pixel + 2] = (128 * red - 107 * green - 21 * blue + 32_895) >> 8
    return planes


@kernel
def plane_of(planes: np.ndarray, plane: int) -> np.ndarray:
    """numba's own copy of a slice takes ten times as long."""
    out = np.empty(planes.shape[:2], np.uint8)
    given, levels = planes.reshape(-1)[plane:], out.reshape(-1)
    for pixel in range(len(levels)):
        levels[pixel] = given[3 * pixel]
    return out


@kernel
def turned(planes: np.ndarray, swaps_axes: bool, reverses_x: bool, reverses_y: bool) -> np.ndarray:
    """In that order. numpy's own copy of a turned picture takes ten times as long."""
    rows, columns = (planes.shape[1], planes.shape[0]) if swaps_axes else (planes.shape[0], planes.shape[1])
    across, down = (3 * rows, 3) if swaps_axes else (3, 3 * columns)
    given, out = planes.reshape(-1), np.empty((rows, columns, 3), np.uint8)
    step = -across if reverses_x else across
    for y in range(rows):
        line = out[y].reshape(-1)
        start = (rows - 1 - y if reverses_y else y) * down + (columns - 1) * across * reverses_x
        for x in range(columns):
            for plane in range(3):
                line[3 * x + plane] = given[np.uint64(start + x * step + plane)]
    return out


@kernel
def _tents(start: float, end: float, count: int, length: int) -> tuple[np.ndarray, np.ndarray]:
    """For `count` new pixels between two places on a line: the first old pixel that each one sees, and the weights."""
    step = (end - start) / count
    reach = max(step, 1.0)
    width = min(int(2 * reach) + 1, length)
    firsts, weights = np.empty(count, np.int64), np.empty((count, width), np.float32)
    for new in range(count):
        middle, total = min(max(start + (new + 0.5) * step, 0.5), length - 0.5), 0.0
        firsts[new] = min(max(int(middle - reach + 0.5), 0), length - width)
        for place in range(width):
            weights[new, place] = max(1 - abs(firsts[new] + place + 0.5 - middle) / reach, 0)
            total += weights[new, place]
        for place in range(width):
            weights[new, place] /= total
    return firsts, weights


@kernel
def resampled(planes: np.ndarray, box: np.ndarray, columns: int, rows: int, depth: int) -> np.ndarray:
    """The first `depth` planes of a box, in fractions, at another size. Pillow's own takes three times as long."""
    old_rows, old_columns, old_depth = planes.shape
    lefts, across = _tents(box[0] * old_columns, box[2] * old_columns, columns, old_columns)
    tops, down = _tents(box[1] * old_rows, box[3] * old_rows, rows, old_rows)
    lines, line = planes.reshape(old_rows, -1), np.empty(old_columns * old_depth, np.float32)
    out = np.empty((rows, columns, depth), np.uint8)
    for y in range(rows):
        line[:] = 0
        for tap in range(down.shape[1]):
            old_line, weight = lines[tops[y] + tap], down[y, tap]
            for place in range(len(line)):
                line[place] += weight * old_line[place]
        for x in range(columns):
            luma = blue = red = np.float32(0.5)
            for tap in range(across.shape[1]):
                at, weight = np.uint64((lefts[x] + tap) * old_depth), across[x, tap]
                luma += weight * line[at]
                if depth == 3:
                    blue, red = blue + weight * line[at + np.uint64(1)], red + weight * line[at + np.uint64(2)]
            out[y, x, 0] = luma
            if depth == 3:
                out[y, x, 1], out[y, x, 2] = blue, red
    return out


@kernel
def halved(planes: np.ndarray) -> np.ndarray:
    """As `resampled` gives them, in a fraction of the time. Their sides are even."""
    rows, columns = planes.shape[0] // 2, planes.shape[1] // 2
    lines, out = planes.reshape(2 * rows, -1), np.empty((rows, columns, 3), np.uint8)
    # With one more pixel at each end.
    line, smooth = np.empty(6 * columns + 6, np.uint16), np.empty(6 * columns - 3, np.uint8)
    inner = line[3:-3]
    for y in range(rows):
        above, upper, lower = lines[max(2 * y - 1, 0)], lines[2 * y], lines[2 * y + 1]
        below, new = lines[min(2 * y + 2, 2 * rows - 1)], out[y].reshape(-1)
        for at in range(len(inner)):
            inner[at] = above[at] + 3 * upper[at] + 3 * lower[at] + below[at]
        for plane in range(3):
            line[plane], line[plane - 3] = inner[plane], inner[plane - 3]
        for at in range(len(smooth)):
            smooth[at] = np.uint16(line[at] + 3 * line[at + 3] + 3 * line[at + 6] + line[at + 9] + 32) >> 6
        for x in range(columns):
            for plane in range(3):
                new[3 * x + plane] = smooth[6 * x + plane]
    return out


def squeezed(planes: np.ndarray, side: int) -> np.ndarray:
    """(3, side, side): each plane in a square."""
    return np.moveaxis(resampled(planes, WHOLE, side, side, 3), 2, 0).copy()


def is_print(planes: np.ndarray, least_contrast: int = _INK) -> bool:
    """Whether it is marks on a plain ground, as a page or a chart is."""
    counts = np.bincount(planes[..., 0].ravel(), minlength=256)
    return bool(
        np.ptp(planes[..., 0]) >= least_contrast and np.convolve(counts, np.ones(7)).max() > _GROUND * counts.sum()
    )


def _ink(planes: np.ndarray) -> np.ndarray:
    grey = planes[..., 0].astype(np.int16)
    return np.abs(grey - np.bincount(grey.ravel()).argmax()) > _PLAIN


def is_writing(planes: np.ndarray) -> bool:
    """Whether it is print that is much in thin strokes, as a page is and a product on white is not."""
    ink = _ink(planes)
    return is_print(planes) and bool(ndimage.binary_opening(ink, np.ones((7, 7))).sum() < 0.7 * ink.sum())


def is_sign(planes: np.ndarray) -> bool:
    """Whether it is a few marks in a few flat colours, such as an arrow or a digit. Turned, it means something else."""
    commonest = np.sort(np.bincount(planes[..., 0].ravel() // 16))[-3:]
    return commonest.sum() > 0.9 * planes[..., 0].size and ndimage.label(ndimage.binary_opening(_ink(planes)))[1] <= 6


@kernel
def _plain_lines(planes: np.ndarray) -> int:
    """How many rows at the top have the colour of the first. One pixel in fifty may stray."""
    rows, columns, _ = planes.shape
    color = np.zeros(3)
    for x in range(columns):
        for plane in range(3):
            color[plane] += planes[0, x, plane] / columns
    for y in range(rows):
        strays, farthest = 0, 0.0
        for x in range(columns):
            off = 0.0
            for plane in range(3):
                off = max(off, abs(planes[y, x, plane] - color[plane]) / (3 if plane else 1))  # Chroma bleeds.
            strays, farthest = strays + (off > _PLAIN), max(farthest, off)
        if strays > columns // 50 or farthest > 3 * _PLAIN:
            return y
    return rows


@kernel
def content_box(planes: np.ndarray) -> tuple[int, int, int, int]:
    """(left, top, right, bottom) in pixels: what lies within any plain border. A plain picture has no border."""
    rows, columns, _ = planes.shape
    top, bottom = _plain_lines(planes), rows - _plain_lines(planes[::-1])
    if top >= bottom:
        top, bottom = 0, rows
    across = planes[top:bottom].transpose(1, 0, 2)
    left, right = _plain_lines(across), columns - _plain_lines(across[::-1])
    if left >= right:
        left, right = 0, columns
    return left, top, right, bottom


@kernel
def _abrupt_depth(lines: np.ndarray, depth: int) -> int:
    """The depth of a border at the top, or 0 unless most of the picture beneath it has another colour."""
    if not 0 < depth < len(lines) - 2:
        return 0
    others = 0
    for x in range(lines.shape[1]):
        off = 0
        for plane in range(3):
            off = max(off, int(abs(np.int32(lines[depth + 1, x, plane]) - np.int32(lines[0, x, plane]))))
        others += off > _PLAIN
    return depth if 2 * others > lines.shape[1] else 0


@kernel
def frame_box(planes: np.ndarray) -> tuple[int, int, int, int]:
    """As `content_box`, but only a border that ends abruptly counts, as padding does and a clear sky does not."""
    rows, columns, _ = planes.shape
    left, top, right, bottom = content_box(planes)
    down, across = planes[:, left:right], planes[top:bottom].transpose(1, 0, 2)
    return (
        _abrupt_depth(across, left),
        _abrupt_depth(down, top),
        columns - _abrupt_depth(across[::-1], columns - right),
        rows - _abrupt_depth(down[::-1], rows - bottom),
    )
