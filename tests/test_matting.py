"""Soft cut-outs, against true mattes and a slow twin."""

import math
import tracemalloc

import numpy as np
import pytest
from scipy import ndimage

from regionsql.udfs.imaging.matting import margin_for, soft_cut

RED, GREEN = np.array([200, 40, 30]), np.array([30, 150, 60])
BLURS = [0.5, 1, 2.5, 4, 6, 12, 23]


def disc(side=480, radius=130.0):
    """How deep inside it each pixel lies."""
    return radius - np.hypot(*(np.indices((side, side)) - side / 2 + 0.2))


def mixed(alpha, inner=RED, outer=GREEN, noise=2):
    rgb = alpha[..., None] * inner + (1 - alpha[..., None]) * outer
    return (rgb + np.random.default_rng(0).normal(0, noise, rgb.shape)).clip(0, 255).round().astype(np.uint8)


def stepped(mask, blur):
    step = max(int(blur), 1)
    rows, columns = ((np.arange(n) // step * step + step // 2).clip(0, n - 1) for n in mask.shape)
    return mask[rows][:, columns]


@pytest.mark.parametrize("blur", BLURS)
def test_it_follows_the_edge_with_no_fringe(blur):
    depth = disc()
    true = (0.5 + depth / 2).clip(0, 1)
    cut = soft_cut(rgb := mixed(true), stepped(depth > 0, blur), blur)
    alpha = cut[..., 3] / 255
    assert np.abs(alpha - true).sum() / (2 * np.pi * 130) < 0.3
    assert ((alpha > 0.1) & (alpha < 0.9)).sum() > 2 * np.pi * 130
    assert (alpha[depth > 8] == 1).all() and (cut[depth > 8, :3] == rgb[depth > 8]).all()
    assert not cut[depth < -8].any() and not cut[alpha == 0].any()
    assert np.abs(cut[(alpha > 0) & (true < 0.9), :3] - RED).mean() < 12


@pytest.mark.parametrize("blur", [6, 12, 23])
def test_no_steps_where_the_picture_has_no_edge(blur):
    depth = disc()
    alpha = soft_cut(mixed(depth * 0), stepped(depth > 0, blur), blur)[..., 3]
    assert (alpha[depth > blur] == 255).all() and not alpha[depth < -blur].any()
    # A staircase's edge points along the axes, and the disc's to its middle.
    slopes, true = np.array(np.gradient(alpha / 255)), np.array(np.gradient(depth))
    assert (slopes * true).sum() / np.hypot(*slopes).sum() > 0.96


@pytest.mark.parametrize("blur", BLURS)
@pytest.mark.parametrize("is_seen", [False, True])
def test_thin_and_tiny_things_stay(blur, is_seen):
    for width in (1, 2, 3, 5, 8, 12, 17, 23, 30):
        for length in (width, 150):
            mask = np.zeros((300, 300), bool)
            mask[101 : 101 + width, 70 : 70 + length] = True
            alpha = soft_cut(mixed(mask * float(is_seen)), mask, blur)[..., 3]
            assert alpha[mask].max() >= 128
            assert 0.4 < alpha.sum() / 255 / mask.sum() < 4


@pytest.mark.parametrize("blur", [3, 4, 8])
def test_a_speck_stays_wherever_it_lies_among_the_cells(blur):
    for side, at in np.ndindex(2 * blur, 4):
        mask = np.zeros((80, 80), bool)
        mask[30 + at : 31 + at + side, 30 + at : 31 + at + side] = True
        assert soft_cut(mixed(mask * 0.0, noise=60), mask, blur)[mask, 3].max() >= 128


def test_an_exact_mask_keeps_its_edge():
    mask = np.random.default_rng(0).random((40, 50)) < 0.5
    assert ((soft_cut(mixed(np.roll(mask, 1) * 1.0), mask, 0)[..., 3] > 127) == mask).all()


@pytest.mark.parametrize("blur", BLURS)
def test_the_margin_holds_the_whole_cut_out(blur):
    margin = margin_for(blur)
    mask = np.pad(np.ones((90, 90), bool), margin)
    alpha = soft_cut(mixed(ndimage.maximum_filter(mask, 2 * int(blur) + 1) * 1.0), mask, blur)[..., 3]
    assert not alpha[[0, -1]].any() and not alpha[:, [0, -1]].any()


@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (70, 1), (9, 17)])
@pytest.mark.parametrize("blur", [0, 1, 23, 500])
def test_small_pictures_and_the_frame_is_no_edge(shape, blur):
    rgb, mask = mixed(np.zeros(shape)), np.ones(shape, bool)
    assert (soft_cut(rgb, mask, blur)[..., 3] == 255).all() and not soft_cut(rgb, ~mask, blur).any()
    mask.flat[1:] = False
    assert soft_cut(rgb[::-1], mask[::-1], blur)[-1, 0, 3] >= 128


def test_a_mask_of_another_size_is_refused():
    with pytest.raises(ValueError, match="does not fit"):
        soft_cut(np.zeros((4, 5, 3), np.uint8), np.ones((5, 4), bool), 1)


@pytest.mark.parametrize("blur", [1, 23])
def test_it_needs_about_twice_the_memory_of_its_result(blur):
    mask = disc(2000, 700) > 0
    soft_cut(rgb := np.zeros((2000, 2000, 3), np.uint8), mask, blur)
    tracemalloc.start()
    try:
        soft_cut(rgb, mask, blur)
        assert tracemalloc.get_traced_memory()[1] < 9 * mask.size
    finally:
        tracemalloc.stop()


def twin_sides(rgb, mask, blur):
    """Which pixels are inside, and which are sure. It has no tiles, and takes sides that are whole cells."""
    cell = max(round(blur / 2), 1)
    spread, middles = blur / cell, rgb[cell // 2 :: cell, cell // 2 :: cell]
    shares = mask.reshape(len(mask) // cell, cell, -1, cell).mean(axis=(1, 3))
    smooth, size = (
        ndimage.gaussian_filter(shares, 0.8 * spread, mode="nearest", truncate=3),
        2 * round(1.5 * spread) + 1,
    )
    low, high = ndimage.minimum_filter(smooth, size), ndimage.maximum_filter(smooth, size)
    level, stretched = (1 - (low + high) / 2).clip(0.25, 0.75), (smooth - low) / (high - low).clip(1e-6)
    belief = stretched / level / (stretched / level + (1 - stretched) / (1 - level))
    belief = np.where(is_faint := high - low < 0.12, smooth.round(), belief)
    places, is_faint = (np.indices(mask.shape) + 0.5) / cell - 0.5, is_faint.repeat(cell, 0).repeat(cell, 1)
    own = np.where(is_faint, mask, ndimage.map_coordinates(belief, places, order=1, mode="nearest"))
    peaks = own[cell // 2 :: cell, cell // 2 :: cell]
    np.copyto(peaks, belief, where=(abs(belief - 0.5) >= 0.46) & (high - low >= 0.12))
    inside, sure, (rows, columns) = own > 0.5, abs(own - 0.5) >= 0.46, np.indices(belief.shape)
    for y, x in np.argwhere(~sure):
        near = (1 - ((rows - places[0, y, x]) ** 2 + (columns - places[1, y, x]) ** 2) / (3.5 * spread) ** 2).clip(0)
        like = (1 + ((middles - rgb[y, x]) ** 2).sum(axis=2) / 100) ** -2
        inner, outer = (np.average(like, weights=near * side**8) for side in (belief, 1 - belief))
        inside[y, x] = (own[y, x] - 0.04) / (0.96 - own[y, x]) * (inner / outer) ** 0.6 > 1
    held_in, held_out = (ndimage.binary_propagation(side & sure, np.ones((3, 3)), side) for side in (inside, ~inside))
    return np.where(inside, held_in, ~held_out), sure


def twin(rgb, mask, blur):
    inside, sure = twin_sides(rgb, mask, blur) if blur >= 1 else (mask, np.ones_like(mask))
    softness = np.clip(blur / 3, 2, 8)
    line, step = (1 - (np.arange(-8, 9) / softness) ** 2).clip(0) ** 2, math.ceil(softness / 2)
    depth = ndimage.convolve(inside * 255.0, np.outer(line, line) / line.sum() ** 2, mode="nearest").round() / 255
    cut, (rows, columns) = np.dstack([rgb, np.full(mask.shape, 255)]) * inside[..., None], np.indices(mask.shape)
    for y, x in np.argwhere((depth > 0) & (depth < 1)):
        near = 1 - ((rows - y) ** 2 + (columns - x) ** 2) / ((2 * softness // step + 0.5) * step) ** 2
        taken = (near > 0) & ((rows - y) % step == 0) & ((columns - x) % step == 0)
        weights = [near[taken] * side**8 for side in (depth[taken], 1 - depth[taken])]
        inner, outer = (np.average(rgb[taken], axis=0, weights=each) for each in weights)
        variance = sum(np.cov(rgb[taken].T, aweights=each, bias=True).trace() for each in weights)
        alpha, contrast = np.clip(0.5 + 1.4 * (depth[y, x] - 0.5), 0, 1), ((inner - outer) ** 2).sum()
        mix = np.clip(0.5 + 1.1 * ((rgb[y, x] - outer) @ (inner - outer) / contrast - 0.5), 0, 1)
        trust = (blur >= 1) * min(10 * depth[y, x], 10 - 10 * depth[y, x], 1)
        level = round(255 * (alpha + (mix - alpha) * trust / (1 + ((2 * variance + 100) / contrast) ** 2)))
        if sure[y, x]:
            level = max(level, 128) if inside[y, x] else min(level, 127)
        alpha = level / 255
        color = inner + alpha * (rgb[y, x] - alpha * inner - (1 - alpha) * outer)
        cut[y, x] = [*color.clip(0, 255).round(), level] if level else 0
    return cut


@pytest.mark.parametrize("blur", [0.5, 1, 2.5, 4, 7])
def test_the_twin_agrees_across_tiles(blur):
    mask = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(44, 276)), 9) > 0
    rgb = mixed(ndimage.gaussian_filter(np.roll(mask, 1, axis=1) * 1.0, 0.7), noise=40)
    gaps = np.abs(soft_cut(rgb, mask, blur) - twin(rgb * 1.0, mask, blur))
    # Rounding may tip a pixel to the other side.
    assert (gaps > 1).any(axis=2).mean() < 0.002
