import numpy as np
import pytest
from helpers import BLUE, GREEN, RED, bands, disc
from PIL import Image, ImageOps
from skimage import data as samples

from regionsql.udfs.imaging.luv import rgb_to_luv
from regionsql.udfs.segment.pipeline import segment

every_segmenter = pytest.mark.parametrize("segmenter", ["ldqc", "fcm"])


def cut(rgb, segmenter="ldqc", granularity=1.0, valid=None):
    valid = np.ones(rgb.shape[:2], bool) if valid is None else valid
    return segment(rgb_to_luv(np.ascontiguousarray(rgb)), valid, segmenter, granularity)


@every_segmenter
@pytest.mark.parametrize("noise", [0, 8])
def test_borders_follow_objects_without_halos(segmenter, noise):
    truth = (np.arange(180)[:, None] >= 71).astype(int).repeat(240, axis=1)
    truth[disc(truth.shape, (150, 125), 30)] = 2
    rgb = np.array([BLUE, GREEN, RED])[truth] + np.random.default_rng(0).normal(0, noise, (*truth.shape, 3))
    labels = cut(rgb.clip(0, 255).astype(np.uint8), segmenter)
    assert labels.max() == 2
    assert (labels == np.array([1, 0, 2])[truth]).mean() > 0.998


def test_the_corners_of_turned_squares_are_kept():
    ys, xs = (np.indices((512, 512)) - 255.5) / 2
    for seed in range(60):
        random = np.random.default_rng(seed)
        turn, half = random.uniform(0, np.pi / 2), random.uniform(30, 60)
        along, across = xs * np.cos(turn) + ys * np.sin(turn), ys * np.cos(turn) - xs * np.sin(turn)
        inside = (np.maximum(abs(along), abs(across)) < half).reshape(256, 2, 256, 2).mean(axis=(1, 3))
        ground = random.normal((70, 80, 70), 6, (256, 256, 3))
        labels = cut((ground + inside[..., None] * ((40, 90, 200) - ground)).astype(np.uint8))
        assert (labels[inside == 1] == 1).all() and (labels[inside == 0] == 0).all(), seed


@every_segmenter
@pytest.mark.parametrize("texture", ["grass", "gravel", "noise", "checks", "gradient"])
def test_a_uniform_texture_stays_whole(segmenter, texture):
    made = {
        "noise": lambda: np.random.default_rng(0).integers(0, 256, (256, 256)),
        "checks": lambda: (np.indices((256, 256)) // 3).sum(axis=0) % 2 * 200,
        "gradient": lambda: np.linspace(90, 200, 256).repeat(256).reshape(256, 256),
    }
    grey = made[texture]() if texture in made else getattr(samples, texture)()[::2, ::2]
    assert (cut(np.dstack([grey] * 3).astype(np.uint8), segmenter) == 0).all()


@every_segmenter
@pytest.mark.parametrize("dark, light", [("black", "white"), ("#281405", "#fff5dc"), ("#051950", "#ebf5ff")])
def test_grey_and_toned_photos_are_cut_too(segmenter, dark, light):
    for photo in (samples.camera(), samples.astronaut(), samples.coffee()):
        grey = Image.fromarray(photo[::2, ::2]).convert("L")
        labels = cut(np.asarray(ImageOps.colorize(grey, dark, light)), segmenter)
        assert 2 <= labels.max() < 20 and (labels == 0).mean() < 0.8


def test_two_colours_of_near_lightness_are_not_taken_for_a_tone():
    assert cut(bands((200, 60, 60), (40, 130, 60))).max() == 1


@every_segmenter
def test_granularity_orders_the_number_of_regions(segmenter):
    counts = [cut(samples.astronaut()[::2, ::2], segmenter, granularity).max() for granularity in (0.3, 1, 3)]
    assert counts[0] < counts[1] < counts[2]


@every_segmenter
def test_regions_are_large_enough_and_largest_first(segmenter):
    labels = cut(samples.coffee()[::3, ::3], segmenter, 10)
    sizes = np.bincount(labels[labels >= 0])
    assert sizes.min() >= 0.0145 * labels.size
    assert (np.diff(sizes) <= 0).all()


def test_a_small_region_with_no_close_neighbour_is_dropped():
    rgb, speck = bands(GREEN, size=(200, 200)), disc((200, 200), (100, 100), 11)
    rgb[speck] = RED
    assert (cut(rgb) == np.where(speck, -1, 0)).all()


@every_segmenter
@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (2, 2), (1, 700), (700, 1), (3, 300), (7, 7)])
def test_tiny_and_thin_images_get_a_region(segmenter, shape):
    rgb = np.random.default_rng(0).integers(0, 256, (*shape, 3), dtype=np.uint8)
    assert (cut(rgb, segmenter) == 0).any()


@every_segmenter
@pytest.mark.parametrize("density", [0.002, 0.1, 0.5, 0.9])
def test_invalid_pixels_belong_to_no_region(segmenter, density):
    valid = np.random.default_rng(1).random((120, 160)) < density
    labels = cut(bands(BLUE, GREEN, noise=5), segmenter, valid=valid)
    assert (labels[~valid] == -1).all()
    assert (labels[valid] >= 0).mean() >= 0.5


def test_none_makes_one_region():
    assert (cut(bands(BLUE, GREEN), "none") == 0).all()
