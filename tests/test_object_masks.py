"""Masks as runs, against plain arrays."""

import numpy as np
import pytest

from regionsql.udfs.objects.mask import Mask
from regionsql.udfs.values import Window

FRAME = Window(-10, -10, 60, 50)


def random_mask(seed):
    """And the same as an array for FRAME."""
    random = np.random.default_rng(seed)
    pixels = random.random(random.integers(1, 25, 2)) < random.choice([0.02, 0.5, 0.95])
    x, y = random.integers(-10, 15, 2).tolist()
    whole = np.zeros((FRAME.height, FRAME.width), bool)
    whole[Window(x, y, *pixels.shape[::-1]).slices(FRAME)] = pixels
    return Mask.of(pixels, x, y), whole


@pytest.mark.parametrize("seed", range(40))
def test_a_mask_is_its_pixels(seed):
    (a, first), (b, second) = random_mask(seed), random_mask(seed + 100)
    assert (a.pixels(FRAME) == first).all() and a.area == a.pixels().sum() == first.sum() and bool(a) == first.any()
    assert not a or (a.pixels()[[0, -1]].any(axis=1).all() and a.pixels()[:, [0, -1]].any(axis=0).all())
    assert (Mask.from_row(a.as_row()).pixels(FRAME) == first).all()
    assert (Mask.union([a, b]).pixels(FRAME) == first | second).all()
    assert a.iou(b) == (first & second).sum() / max((first | second).sum(), 1)
    window = Window(2, 3, 9, 7)
    assert (a.pixels(window) == first[window.slices(FRAME)]).all()
    y, x = np.indices(first.shape) - 9.5
    assert (a.at(x, y) == first).all()
    halved = first.reshape(25, 2, 30, 2).any(axis=(1, 3))
    assert (a.covering(0.5).pixels(Window(-5, -5, 30, 25)) == halved).all()


@pytest.mark.parametrize("window", [Window(3, 4, 9, 5), Window(-5, -5, 50, 50), Window(30, 0, 4, 4)])
def test_what_lies_outside_a_window(window):
    mask = Mask.of(np.random.default_rng(0).random((15, 20)) < 0.5)
    inside, outside = mask.within(window), mask.outside(window)
    assert (outside.within(window).area, inside.area + outside.area, mask.shared(outside)) == (
        0,
        mask.area,
        outside.area,
    )
