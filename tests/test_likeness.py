"""The kernels that lay one picture over another, against slow and obvious twins."""

import numpy as np
import pytest
from edits import NAMES, photo
from PIL import Image
from scipy import ndimage

from regionsql.udfs.likeness import copies, fitting
from regionsql.udfs.likeness.placement import box_of, glance_at, inverse, placements, turn_of
from regionsql.udfs.likeness.planes import content_box, frame_box, planes_of, resampled

SEEDS = pytest.mark.parametrize("seed", range(12))


def noise(seed, *depth):
    random = np.random.default_rng(seed)
    return random, random.integers(0, 256, (*random.integers(20, 70, 2), *depth), np.uint8)


def planes(image):
    return planes_of(np.asarray(image), np.ones(image.size[::-1], bool))


@SEEDS
def test_planes_are_jpegs(seed):
    image = Image.fromarray(noise(seed, 3)[1])
    assert np.abs(planes(image).astype(int) - np.asarray(image.convert("YCbCr"))).max() <= 2


@SEEDS
def test_resampling_is_pillows(seed):
    random, pixels = noise(seed, 3)
    box, (columns, rows) = random.uniform(0, 0.3, 4) + np.array([0, 0, 0.7, 0.7]), random.integers(3, 90, 2).tolist()
    image = Image.fromarray(pixels)
    expected = image.resize((columns, rows), Image.Resampling.BILINEAR, tuple(box * (image.size * 2)))
    assert np.abs(resampled(pixels, box, columns, rows, 3).astype(int) - np.asarray(expected)).max() <= 1


@SEEDS
def test_a_warp_is_scipys(seed):
    random, grey = noise(seed)
    to_outer = fitting.turn_map(seed % 8) + np.vstack([random.uniform(-0.1, 0.1, (2, 3)), np.zeros(3)])
    down, across = (np.indices((16, 16)) + 0.5) / 16
    x, y, _ = np.tensordot(to_outer, [across, down, np.ones((16, 16))], 1)
    places = [y * grey.shape[0] - 0.5, x * grey.shape[1] - 0.5]
    expected, found = (
        ndimage.map_coordinates(grey * 1.0, places, order=1, cval=np.nan),
        fitting.warp(grey, to_outer, 16),
    )
    is_inside = ~np.isnan(expected)
    assert found[is_inside] == pytest.approx(expected[is_inside], abs=1e-3)
    assert np.count_nonzero(np.isnan(found) != ~is_inside) <= 2
    assert inverse(to_outer) == pytest.approx(np.linalg.inv(to_outer))


@SEEDS
def test_the_steps_of_a_crop(seed):
    random = np.random.default_rng(seed)
    grey, (down, across) = random.integers(0, 256, (32, 32), np.uint8), random.integers(len(fitting.CROPS), size=2)
    # Enlarged so that every crop and cell ends on a pixel.
    (top, bottom), (left, right) = (np.rint(fitting.CROPS[each] * 640).astype(int) for each in (down, across))
    crop = np.kron(grey, np.ones((20, 20)))[top : 640 - bottom, left : 640 - right]
    cells = crop.reshape(8, len(crop) // 8, 8, -1).mean(axis=(1, 3))
    steps = np.array([np.diff(cells, axis=1, append=cells[:, -1:]), np.diff(cells, axis=0, append=cells[-1:])]).ravel()
    steps /= np.sqrt(np.abs(steps) + 1)
    found = fitting.crops_of(grey, len(fitting.CROPS))[down, across]
    assert found == pytest.approx(steps / np.linalg.norm(steps), abs=1e-3)


@SEEDS
def test_ranges_are_scipys(seed):
    grey = noise(seed)[1]
    assert (copies._ranges(grey) == ndimage.maximum_filter(grey, 3) - ndimage.minimum_filter(grey, 3)).all()


@SEEDS
def test_a_border_is_found(seed):
    random, pixels = noise(seed, 3)
    left, top, right, bottom = random.integers(0, 9, 4)
    framed = np.pad(pixels, ((top, bottom), (left, right), (0, 0)), constant_values=255)
    assert content_box(framed) == frame_box(framed) == (left, top, left + pixels.shape[1], top + pixels.shape[0])


@pytest.mark.parametrize("seed", range(32))
def test_a_turned_crop_is_placed_either_way_round(seed):
    random, whole = np.random.default_rng(seed), photo(NAMES[seed % len(NAMES)])
    box = random.uniform(0, 0.12, 4) * (1, 1, -1, -1) + (0, 0, 1, 1)
    pixels = np.asarray(whole.resize((150, 110), box=tuple(box * (whole.size * 2))))
    pixels = pixels[:: -1 if seed & 4 else 1, :: -1 if seed & 2 else 1]
    part = Image.fromarray(pixels.swapaxes(0, 1) if seed & 1 else pixels)
    outer, inner = glance_at(planes(whole)), glance_at(planes(part))
    for to_whole in (placements(outer, inner, 0.5)[0].to_first, inverse(placements(inner, outer, 0.5)[0].to_first)):
        assert (turn_of(to_whole) == fitting.turn_map(seed % 8)).all()
        assert box_of(to_whole) == pytest.approx(box, abs=0.01)
