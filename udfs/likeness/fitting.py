"""The kernels that lay one grey picture over another.

A *map* is a 3 × 3 affine matrix. It takes (x, y, 1) in the inner picture to that point in the outer one, both in fractions.
"""

import numpy as np

from ..compiled import kernel

# A first search sees so many cells on each side, and tries crops that take these shares off the two ends of an axis.
CELLS = 8
CROPS = np.array([(start, end) for start in range(4) for end in range(4) if start + end <= 4]) / 10
_STEPS = 2 * CELLS * CELLS
# Where pictures fit under several crops, as stripes do, the least crop wins.
_CROP_COST = 0.05
_UNKNOWNS = 8
# An unsigned index needs no check for a negative one.
_ONE = np.uint64(1)


@kernel
def _running_sums(lines: np.ndarray) -> np.ndarray:
    """Down the lines, from 0. One more at the end repeats the last."""
    sums = np.zeros((len(lines) + 2, lines.shape[1]), np.float32)
    for line in range(len(lines) + 1):
        for place in range(lines.shape[1]):
            sums[line + 1, place] = sums[line, place] + (lines[line, place] if line < len(lines) else 0)
    return sums


@kernel
def _cell_means(sums: np.ndarray, crop: int, out: np.ndarray) -> None:
    """Share a crop's lines out among the cells, given their running sums."""
    count = len(sums) - 2
    start, length = CROPS[crop, 0] * count, (1 - CROPS[crop, 0] - CROPS[crop, 1]) * count / CELLS
    scale = np.float32(1 / length)
    for cell in range(CELLS):
        low, high = start + cell * length, start + (cell + 1) * length
        first, last = np.uint64(low), np.uint64(high)
        before, after = np.float32(low - first), np.float32(high - last)
        for place in range(sums.shape[1]):
            upper = sums[first, place] + before * (sums[first + _ONE, place] - sums[first, place])
            lower = sums[last, place] + after * (sums[last + _ONE, place] - sums[last, place])
            out[cell, place] = (lower - upper) * scale


@kernel
def _steps(cells: np.ndarray, out: np.ndarray) -> None:
    """The steps from cell to cell, as a unit vector. They leave out the light and shade that all landscapes share."""
    flat, half = cells.reshape(-1), _STEPS // 2
    out[:] = 0
    for place in range(half - 1):
        out[place] = flat[place + 1] - flat[place]
    for place in range(half - CELLS):
        out[half + place] = flat[place + CELLS] - flat[place]
    for row in range(CELLS):
        out[row * CELLS + CELLS - 1] = 0
    total = np.float32(1e-3)
    for place in range(_STEPS):
        # By their roots, or one watermark would outweigh a hazy photo.
        out[place] /= np.sqrt(abs(out[place]) + np.float32(1))
        total += out[place] * out[place]
    scale = np.float32(1) / np.sqrt(total)
    for place in range(_STEPS):
        out[place] *= scale


@kernel
def crops_of(grey: np.ndarray, count: int) -> np.ndarray:
    """(crops down, crops across, steps), for the first so many on each axis. The first of all is the whole."""
    found = np.empty((count, count, _STEPS), np.float32)
    columns, cells = np.empty((CELLS, grey.shape[1]), np.float32), np.empty((CELLS, CELLS), np.float32)
    lying = _running_sums(grey.T)
    for across in range(count):
        _cell_means(lying, across, columns)
        standing = _running_sums(columns.T)
        for down in range(count):
            _cell_means(standing, down, cells)
            _steps(cells, found[down, across])
    return found


@kernel
def turn_map(turn: int) -> np.ndarray:
    """One of the eight ways to turn or mirror: its bits swap the axes, and reverse x and y."""
    out = np.zeros((3, 3))
    for axis in range(2):
        is_reversed = (turn >> (axis + 1)) & 1
        out[axis, axis ^ (turn & 1)], out[axis, 2] = 1 - 2 * is_reversed, is_reversed
    out[2, 2] = 1
    return out


@kernel
def turns_of(grey: np.ndarray) -> np.ndarray:
    """(turns, steps): the whole, as it looks in an outer picture under each `turn_map`."""
    rows, upright = np.empty((CELLS, grey.shape[1]), np.float32), np.empty((CELLS, CELLS), np.float32)
    _cell_means(_running_sums(grey.T), 0, rows)
    _cell_means(_running_sums(rows.T), 0, upright)
    found, cells = np.empty((8, _STEPS), np.float32), np.empty_like(upright)
    for turn in range(8):
        for y in range(CELLS):
            for x in range(CELLS):
                across, down = (y, x) if turn & 1 else (x, y)
                cells[CELLS - 1 - down if turn & 4 else down, CELLS - 1 - across if turn & 2 else across] = upright[
                    y, x
                ]
        _steps(cells, found[turn])
    return found


@kernel
def best_crops(crops: np.ndarray, turns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each turn of the inner picture: its best correlation with a crop of the outer one, and that map."""
    scores, maps = np.full(8, -np.inf), np.empty((8, 3, 3))
    for turn in range(8):
        best_down = best_across = 0
        for down in range(len(crops)):
            for across in range(len(crops)):
                total = np.float32(0)
                for place in range(_STEPS):
                    total += crops[down, across, place] * turns[turn, place]
                score = total - _CROP_COST * (CROPS[down, 0] + CROPS[down, 1] + CROPS[across, 0] + CROPS[across, 1])
                if score > scores[turn]:
                    scores[turn], best_down, best_across = score, down, across
        turned = turn_map(turn)
        for axis, crop in enumerate((best_across, best_down)):
            for column in range(3):
                maps[turn, axis, column] = turned[axis, column] * (1 - CROPS[crop, 0] - CROPS[crop, 1])
                maps[turn, 2, column] = turned[2, column]
            maps[turn, axis, 2] += CROPS[crop, 0]
    return scores, maps


@kernel
def _sample(grey: np.ndarray, to_outer: np.ndarray, x: float, y: float) -> tuple[bool, float, float, float]:
    """Whether a point of the inner picture lies in the outer one, its grey there, and its slopes for a whole side."""
    rows, columns = grey.shape
    across = (to_outer[0, 0] * x + to_outer[0, 1] * y + to_outer[0, 2]) * columns - 0.5
    down = (to_outer[1, 0] * x + to_outer[1, 1] * y + to_outer[1, 2]) * rows - 0.5
    if not (-0.01 < across < columns - 0.99 and -0.01 < down < rows - 0.99) or min(rows, columns) < 2:
        return False, 0.0, 0.0, 0.0
    left, top = min(int(across), columns - 2), min(int(down), rows - 2)
    across, down = across - left, down - top
    upper_step = np.float64(grey[top, left + 1]) - grey[top, left]
    lower_step = np.float64(grey[top + 1, left + 1]) - grey[top + 1, left]
    upper, lower = grey[top, left] + across * upper_step, grey[top + 1, left] + across * lower_step
    slope = upper_step + down * (lower_step - upper_step)
    return True, upper + down * (lower - upper), slope * columns, (lower - upper) * rows


@kernel
def _is_level(grey: np.ndarray, row: int, column: int) -> bool:
    rows, columns = grey.shape
    across = np.int32(grey[row, min(column + 1, columns - 1)]) - np.int32(grey[row, max(column - 1, 0)])
    down = np.int32(grey[min(row + 1, rows - 1), column]) - np.int32(grey[max(row - 1, 0), column])
    return bool(abs(across) + abs(down) < 2)


@kernel
def _normal_equations(equations: np.ndarray, count: int, system: np.ndarray) -> None:
    for first in range(_UNKNOWNS):
        for second in range(first, _UNKNOWNS + 1):
            total = np.float32(0)
            for place in range(count):
                total += equations[first, place] * equations[second, place]
            system[first, second] = total
            if second < _UNKNOWNS:
                system[second, first] = total


@kernel
def _solve(system: np.ndarray) -> None:
    """Gauss and Jordan's, in place: the last column becomes the answer. The matrix is positive definite."""
    for pivot in range(_UNKNOWNS):
        scale = 1 / system[pivot, pivot]
        for column in range(_UNKNOWNS + 1):
            system[pivot, column] *= scale
        for row in range(_UNKNOWNS):
            factor = system[row, pivot] if row != pivot else 0.0
            for column in range(_UNKNOWNS + 1):
                system[row, column] -= factor * system[pivot, column]


@kernel
def refine(outer: np.ndarray, inner: np.ndarray, start: np.ndarray, stride: int, rounds: int) -> np.ndarray:
    """A better map, by Lucas and Kanade's method on every `stride`-th pixel, with brightness and contrast free.

    Pixels that fit far worse than most, such as those of a watermark, count for little.
    """
    rows, columns = inner.shape
    to_outer, gain, bias, usual = start.copy(), 1.0, 0.0, 1e6
    system = np.empty((_UNKNOWNS, _UNKNOWNS + 1))
    equations = np.empty((_UNKNOWNS + 1, (rows // stride + 1) * (columns // stride + 1)), np.float32)
    for _ in range(rounds):
        count, squares, weights = 0, 1e-9, 1e-9
        for row in range(stride // 2, rows, stride):
            for column in range(row // stride % stride, columns, stride):
                # A plain ground says little, and would make every edge seem a misfit.
                if _is_level(inner, row, column) and (row + 3 * column) % 17:
                    continue
                x, y = (column + 0.5) / columns, (row + 0.5) / rows
                is_inside, grey, across, down = _sample(outer, to_outer, x, y)
                if not is_inside:
                    continue
                across, down, x, y, grey = gain * across, gain * down, x - 0.5, y - 0.5, grey - 128
                error = inner[row, column] - 128.0 - gain * grey - bias
                weight = 1 / (1 + error * error / usual)
                root = np.sqrt(weight)
                for place, term in enumerate(
                    (across * x, across * y, across, down * x, down * y, down, grey, 1.0, error)
                ):
                    equations[place, count] = root * term
                count, squares, weights = count + 1, squares + weight * error * error, weights + weight
        _normal_equations(equations, count, system)
        # What the pictures leave open stays as it was.
        damping = 3e-4 * (system[2, 2] + system[5, 5]) + weights
        for unknown in range(_UNKNOWNS):
            system[unknown, unknown] += damping if unknown < 6 else 1e-3 * weights
        _solve(system)
        moved = 0.0
        for axis in range(2):
            by_x, by_y, shift = system[3 * axis, -1], system[3 * axis + 1, -1], system[3 * axis + 2, -1]
            to_outer[axis, 0] += by_x
            to_outer[axis, 1] += by_y
            to_outer[axis, 2] += shift - (by_x + by_y) / 2
            moved = max(moved, abs(shift) + (abs(by_x) + abs(by_y)) / 2)
        gain, bias, usual = gain + system[6, -1], bias + system[7, -1], 9 * squares / weights + 25
        if moved * max(rows, columns) < 0.04:
            break
    return to_outer


@kernel
def warp(outer: np.ndarray, to_outer: np.ndarray, side: int) -> np.ndarray:
    """What the outer picture shows at each pixel of a square inner one. NaN lies outside it."""
    out = np.empty((side, side), np.float32)
    for row in range(side):
        for column in range(side):
            is_inside, grey, _, _ = _sample(outer, to_outer, (column + 0.5) / side, (row + 0.5) / side)
            out[row, column] = grey if is_inside else np.nan
    return out


@kernel
def correlation(outer: np.ndarray, inner: np.ndarray, to_outer: np.ndarray) -> float:
    """Of the steps from pixel to pixel, where both have any. A plain picture correlates with none."""
    side = len(inner)
    seen = warp(outer, to_outer, side)
    both = ours = theirs = 0.0
    count = 0
    for y in range(side - 1):
        for x in range(side - 1):
            for down in range(2):
                their = seen[y + down, x + 1 - down] - seen[y, x]
                our = np.float32(inner[y + down, x + 1 - down]) - inner[y, x]
                if not np.isnan(their):
                    both, ours, theirs, count = both + our * their, ours + our * our, theirs + their * their, count + 1
    return both / np.sqrt(ours * theirs) if count > side * side // 2 and min(ours, theirs) > 0.02 * count else 0.0
