"""A soft cut-out from a rough mask, with no model.

1. Smoothing the mask takes its steps off, and leaves a band of doubt along its edge.
2. Each pixel of that band goes to the side whose nearby colours it is more like. Where both are alike, the smooth edge stands.
3. Along the edge so found, a pixel is a mix of the two sides' colours. Its share of the inner one is its alpha, and the
   outer one is taken out of it.
"""

import math

import numpy as np
from scipy import ndimage

from ..compiled import kernel, lean_kernel

f32 = np.float32
# What is known of a pixel. The last step may soften a sure one, but not past a half, so nothing vanishes.
SURELY_OUT, OUT, IN, SURELY_IN = range(4)
# In blurs: the smoothing's sigma, how far a peak of the smoothed mask is looked for, and how far colours are.
SIGMA, PEAK_REACH, COLOR_REACH = 0.8, 1.5, 3.5
# A belief this near to 0 or 1 is not open to doubt.
SURE = 0.04
# A speck or a pinhole that moves the smoothed mask by less stays as it is given, where smoothing would blow it up.
FAINT = 0.12
# Colours this far apart, in levels of RGB, are told from noise.
NOISE = 10.0
# How much colours count against the mask. More frays the edge where both sides are textured.
EVIDENCE = 0.6
# In pixels: the least and the most that the alpha may take to fall, on each side of the edge.
_LEAST_SOFT, _MOST_SOFT = 2.0, 8
# A sample's say for a side is its depth in it to this power, so that mixed pixels have next to none.
_PURITY = 8
# Alpha rises faster than depth and than the mix of colours, so that their tails and noise end at 0 and 1.
_DEPTH_GAIN, _MIX_GAIN = 1.4, 1.1
# Within this depth of 0 and 1, colours lose their say, or alpha would jump where the soft band ends.
_FADE = 0.1
_TILE_CELLS = 64


def margin_for(blur: float) -> int:
    """How many pixels round a mask's box `soft_cut` has use for. The cut-out never reaches so far."""
    return math.ceil(COLOR_REACH * blur + 2 * _softness(blur))


def soft_cut(rgb: np.ndarray, mask: np.ndarray, blur: float) -> np.ndarray:
    """RGBA, from booleans whose edge is right to about `blur` pixels. Under 1, the edge stays and is only anti-aliased.

    What lies outside is erased and not just hidden, so a cut-out shows nothing else.
    """
    if rgb.shape != (*mask.shape, 3):
        raise ValueError(f"a mask of the shape {mask.shape} does not fit a picture of the shape {rgb.shape}")
    rgb, mask = np.ascontiguousarray(rgb, np.uint8), np.ascontiguousarray(mask, bool)
    sides = mask * np.uint8(SURELY_IN)
    if blur >= 1:
        _snap(rgb, mask, blur, sides)
        _drop_islands(sides, np.argwhere(_near_edge(sides >= IN, _MOST_SOFT, 1)) * _MOST_SOFT)
    softness, is_inside = _softness(blur), sides >= IN
    blocks = np.argwhere(_near_edge(is_inside, _MOST_SOFT, 1)) * _MOST_SOFT
    cut, depths = _hard_cut(rgb, is_inside), is_inside * np.uint8(255)
    _smooth(is_inside, blocks, softness, depths)
    _unmix(rgb, sides, depths, blocks, softness, blur >= 1, cut)
    return cut


def _softness(blur: float) -> float:
    return float(min(max(blur / 3, _LEAST_SOFT), _MOST_SOFT))


def _near_edge(mask: np.ndarray, side: int, reach: int) -> np.ndarray:
    """For each square of `side` pixels, whether those within `reach` squares hold both values."""
    shares, size = _shares(mask, side), 2 * reach + 1
    return ndimage.maximum_filter(shares > 0, size) & ndimage.maximum_filter(shares < 1, size)


def _snap(rgb: np.ndarray, mask: np.ndarray, blur: float, sides: np.ndarray) -> None:
    """Steps 1 and 2, in the tiles near the edge. They work on cells of half a blur, so a wide band costs few samples."""
    cell = max(round(blur / 2), 1)
    spread = blur / cell
    halo = cell * (math.ceil((3 * SIGMA + PEAK_REACH + COLOR_REACH) * spread) + 2)
    tile, quarter = _TILE_CELLS * cell, _TILE_CELLS * cell // 4
    for top, left in np.unique(np.argwhere(_near_edge(mask, quarter, 1)) // 4, axis=0) * tile:
        y, x = max(top - halo, 0), max(left - halo, 0)
        seen = np.s_[y : top + tile + halo, x : left + tile + halo]
        belief, is_faint = _belief(_shares(np.ascontiguousarray(mask[seen]), cell), spread)
        first = (top - y) // cell, (left - x) // cell
        _choose_sides(rgb, belief, is_faint, (y, x), first, cell, COLOR_REACH * spread, sides)


def _belief(shares: np.ndarray, spread: float) -> tuple[np.ndarray, np.ndarray]:
    """How likely each cell is inside, by the mask alone; and where there is too little edge to say."""
    smooth = ndimage.gaussian_filter(shares, SIGMA * spread, mode="nearest", truncate=3)
    size = 2 * round(PEAK_REACH * spread) + 1
    low, high = ndimage.minimum_filter(smooth, size), ndimage.maximum_filter(smooth, size)
    # Smoothing flattens what is thin, so it is stretched back to the whole range.
    stretched = (smooth - low) / np.maximum(high - low, 1e-6)
    # It also widens it, so a ridge is cut nearer its top, and a groove nearer its bottom.
    level = (1 - (low + high) / 2).clip(0.25, 0.75)
    belief = stretched * (1 - level) / (stretched * (1 - level) + (1 - stretched) * level)
    is_faint = high - low < FAINT
    return np.where(is_faint, smooth.round(), belief), is_faint


@kernel
def _shares(mask: np.ndarray, side: int) -> np.ndarray:
    """The mean of each square. The last ones may be cut short."""
    height, width = mask.shape
    shares, sums = np.empty((-(-height // side), -(-width // side)), f32), np.empty(width, np.int32)
    for row in range(len(shares)):
        lines = mask[row * side : (row + 1) * side].view(np.uint8)
        sums[:] = 0
        for y in range(len(lines)):
            for x in range(width):
                sums[x] += lines[y, x]
        for column in range(shares.shape[1]):
            start, stop, total = column * side, min((column + 1) * side, width), 0
            for x in range(start, stop):
                total += sums[x]
            shares[row, column] = total / (len(lines) * (stop - start))
    return shares


@lean_kernel
def _between(cells: np.ndarray, row: float, column: float) -> float:
    """Bilinear."""
    row, column = min(max(row, 0.0), cells.shape[0] - 1.0), min(max(column, 0.0), cells.shape[1] - 1.0)
    top, left = int(row), int(column)
    bottom, right = min(top + 1, cells.shape[0] - 1), min(left + 1, cells.shape[1] - 1)
    upper = cells[top, left] + (column - left) * (cells[top, right] - cells[top, left])
    lower = cells[bottom, left] + (column - left) * (cells[bottom, right] - cells[bottom, left])
    return upper + (row - top) * (lower - upper)


@kernel
def _choose_sides(
    rgb: np.ndarray,
    belief: np.ndarray,
    is_faint: np.ndarray,
    corner: tuple[int, int],
    first: tuple[int, int],
    cell: int,
    reach: float,
    sides: np.ndarray,
) -> None:
    """For the tile whose top left cell is `first`. `corner` is the pixel at which the cells start."""
    samples = np.empty((7, (2 * math.ceil(reach) + 1) ** 2), f32)
    for row in range(first[0], min(first[0] + _TILE_CELLS, belief.shape[0])):
        for column in range(first[1], min(first[1] + _TILE_CELLS, belief.shape[1])):
            if is_faint[row, column]:
                continue
            top, left, count = corner[0] + row * cell, corner[1] + column * cell, 0
            for y in range(top, min(top + cell, sides.shape[0])):
                for x in range(left, min(left + cell, sides.shape[1])):
                    down, across = (y - top + 0.5) / cell - 0.5, (x - left + 0.5) / cell - 0.5
                    own = _between(belief, row + down, column + across)
                    # An even cell's middle lies between pixels, so a sharp peak would leave none of them sure.
                    if y - top == x - left == cell // 2 and abs(belief[row, column] - 0.5) >= 0.5 - SURE:
                        own = belief[row, column]
                    if own <= SURE or own >= 1 - SURE:
                        sides[y, x] = SURELY_IN if own > 0.5 else SURELY_OUT
                        continue
                    count = count or _sample(rgb, belief, corner, row, column, cell, reach, samples)
                    odds = _odds(samples, count, rgb[y, x], f32(down / reach), f32(across / reach))
                    sides[y, x] = IN if (own - SURE) * odds**EVIDENCE > 1 - SURE - own else OUT


@lean_kernel
def _sample(
    rgb: np.ndarray,
    belief: np.ndarray,
    corner: tuple[int, int],
    row: int,
    column: int,
    cell: int,
    reach: float,
    samples: np.ndarray,
) -> int:
    """The middle pixel of each cell near one: its colour, its offset in reaches, and its say for the inside and the outside."""
    count, most = 0, math.ceil(reach)
    for down in range(max(-most, -row), min(most + 1, belief.shape[0] - row)):
        for across in range(max(-most, -column), min(most + 1, belief.shape[1] - column)):
            if down**2 + across**2 < (reach + 0.75) ** 2:
                y = min(corner[0] + (row + down) * cell + cell // 2, rgb.shape[0] - 1)
                x = min(corner[1] + (column + across) * cell + cell // 2, rgb.shape[1] - 1)
                own = belief[row + down, column + across]
                for channel in range(3):
                    samples[channel, count] = rgb[y, x, channel]
                samples[3, count], samples[4, count] = down / reach, across / reach
                samples[5, count], samples[6, count] = own**_PURITY, (1 - own) ** _PURITY
                count += 1
    return count


@lean_kernel
def _odds(samples: np.ndarray, count: int, color: np.ndarray, down: np.float32, across: np.float32) -> float:
    """How much commoner a colour is inside than outside. The kernel has long tails, so a mix goes to its greater part."""
    red, green, blue = f32(color[0]), f32(color[1]), f32(color[2])
    inner = outer = like_inner = like_outer = f32(1e-12)
    for at in range(count):
        near = max(f32(1) - (samples[3, at] - down) ** 2 - (samples[4, at] - across) ** 2, f32(0))
        gap = (samples[0, at] - red) ** 2 + (samples[1, at] - green) ** 2 + (samples[2, at] - blue) ** 2
        like = near / (f32(1) + gap * f32(NOISE**-2)) ** 2
        inner, like_inner = inner + near * samples[5, at], like_inner + like * samples[5, at]
        outer, like_outer = outer + near * samples[6, at], like_outer + like * samples[6, at]
    return float(like_inner / inner * outer / like_outer)


@kernel
def _drop_islands(sides: np.ndarray, blocks: np.ndarray) -> None:
    """A patch that touches nothing sure of its side only happens to have that side's colours."""
    is_seen = np.zeros(sides.shape, np.bool_)
    for top, left in blocks:
        for y in range(top, min(top + _MOST_SOFT, sides.shape[0])):
            for x in range(left, min(left + _MOST_SOFT, sides.shape[1])):
                side = sides[y, x]
                if is_seen[y, x] or not OUT <= side <= IN:
                    continue
                patch, at, is_held = [(y, x)], 0, False
                is_seen[y, x] = True
                while at < len(patch):
                    for row in range(max(patch[at][0] - 1, 0), min(patch[at][0] + 2, sides.shape[0])):
                        for column in range(max(patch[at][1] - 1, 0), min(patch[at][1] + 2, sides.shape[1])):
                            is_held |= sides[row, column] == (SURELY_IN if side == IN else SURELY_OUT)
                            if sides[row, column] == side and not is_seen[row, column]:
                                is_seen[row, column] = True
                                patch.append((row, column))
                    at += 1
                if not is_held:
                    for row, column in patch:
                        sides[row, column] = IN + OUT - side


@kernel
def _hard_cut(rgb: np.ndarray, mask: np.ndarray) -> np.ndarray:
    cut = np.zeros((mask.shape[0], mask.shape[1], 4), np.uint8)
    for y in range(mask.shape[0]):
        for x in range(mask.shape[1]):
            if mask[y, x]:
                cut[y, x, 0], cut[y, x, 1], cut[y, x, 2], cut[y, x, 3] = rgb[y, x, 0], rgb[y, x, 1], rgb[y, x, 2], 255
    return cut


@kernel
def _smooth(mask: np.ndarray, blocks: np.ndarray, radius: float, depths: np.ndarray) -> None:
    """The mask's mean under a biweight, from 0 to 255."""
    most, (height, width) = math.ceil(radius) - 1, mask.shape
    padded = np.empty((_MOST_SOFT + 2 * most, _MOST_SOFT + 2 * most), f32)
    weights = (1 - (np.arange(-most, most + 1) / radius) ** 2) ** 2
    weights, lines = (weights / weights.sum()).astype(f32), np.empty(padded.shape[1], f32)
    for top, left in blocks:
        for y in range(len(padded)):
            for x in range(len(padded)):
                padded[y, x] = mask[min(max(top + y - most, 0), height - 1), min(max(left + x - most, 0), width - 1)]
        for y in range(min(_MOST_SOFT, height - top)):
            lines[:] = 0
            for tap in range(len(weights)):
                for x in range(len(lines)):
                    lines[x] += weights[tap] * padded[y + tap, x]
            for x in range(min(_MOST_SOFT, width - left)):
                total = f32(0)
                for tap in range(len(weights)):
                    total += weights[tap] * lines[x + tap]
                depths[top + y, left + x] = int(255 * total + 0.5)


@lean_kernel
def _colors_near(rgb: np.ndarray, depths: np.ndarray, y: int, x: int, softness: float, moments: np.ndarray) -> None:
    """For the outside and the inside: the mean red, green and blue, and their variance. Deep pixels count most."""
    step = math.ceil(softness / 2)
    most = int(2 * softness / step) * step
    moments[:] = 0
    for row in range(y - most, y + most + 1, step):
        for column in range(x - most, x + most + 1, step):
            near = 1 - ((row - y) ** 2 + (column - x) ** 2) / (most + step / 2) ** 2
            if near > 0 and 0 <= row < rgb.shape[0] and 0 <= column < rgb.shape[1]:
                depth = depths[row, column] / 255
                red, green, blue = float(rgb[row, column, 0]), float(rgb[row, column, 1]), float(rgb[row, column, 2])
                for side in range(2):
                    weight = near * (depth if side else 1 - depth) ** _PURITY
                    moments[side, 0] += weight * red
                    moments[side, 1] += weight * green
                    moments[side, 2] += weight * blue
                    moments[side, 3] += weight * (red * red + green * green + blue * blue)
                    moments[side, 4] += weight
    for side in range(2):
        for at in range(4):
            moments[side, at] /= max(moments[side, 4], 1e-30)
        moments[side, 3] -= moments[side, 0] ** 2 + moments[side, 1] ** 2 + moments[side, 2] ** 2


@kernel
def _unmix(
    rgb: np.ndarray,
    sides: np.ndarray,
    depths: np.ndarray,
    blocks: np.ndarray,
    softness: float,
    by_color: bool,
    cut: np.ndarray,
) -> None:
    """Step 3."""
    moments = np.empty((2, 5))
    outer, inner = moments[0], moments[1]
    for top, left in blocks:
        for y in range(top, min(top + _MOST_SOFT, rgb.shape[0])):
            for x in range(left, min(left + _MOST_SOFT, rgb.shape[1])):
                if depths[y, x] == 0 or depths[y, x] == 255:
                    continue
                _colors_near(rgb, depths, y, x, softness, moments)
                depth, along, contrast = depths[y, x] / 255, 0.0, 1e-9
                for channel in range(3):
                    along += (rgb[y, x, channel] - outer[channel]) * (inner[channel] - outer[channel])
                    contrast += (inner[channel] - outer[channel]) ** 2
                alpha = min(max(0.5 + _DEPTH_GAIN * (depth - 0.5), 0.0), 1.0)
                if by_color:
                    # Colours tell the mix as far as the sides differ by more than each varies.
                    trust = contrast**2 / (contrast**2 + (2 * (inner[3] + outer[3]) + NOISE**2) ** 2)
                    trust *= min(min(depth, 1 - depth) / _FADE, 1.0)
                    alpha += trust * (min(max(0.5 + _MIX_GAIN * (along / contrast - 0.5), 0.0), 1.0) - alpha)
                level = int(255 * alpha + 0.5)
                if sides[y, x] == SURELY_IN:
                    level = max(level, 128)
                elif sides[y, x] == SURELY_OUT:
                    level = min(level, 127)
                cut[y, x, 3], alpha = level, level / 255
                for channel in range(3):
                    unexplained = rgb[y, x, channel] - alpha * inner[channel] - (1 - alpha) * outer[channel]
                    cut[y, x, channel] = (
                        int(min(max(inner[channel] + alpha * unexplained, 0), 255) + 0.5) if level else 0
                    )
