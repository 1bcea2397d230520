"""The segmentation and description kernels, against twins and other libraries."""

import numpy as np
import pytest
import twins
from helpers import random_labels
from scipy import ndimage
from skimage import color, measure

from regionsql.udfs.describe.regions import describe
from regionsql.udfs.imaging.color import luv_to_rgb
from regionsql.udfs.imaging.luv import rgb_to_luv
from regionsql.udfs.quantize.agglomeration import agglomerate, memberships, nearest
from regionsql.udfs.quantize.bins import color_bins
from regionsql.udfs.records import rows_of
from regionsql.udfs.segment import cells, fcm
from regionsql.udfs.segment.grow import gradients
from regionsql.udfs.segment.ldqc import embedding

seeds = pytest.mark.parametrize("seed", range(4))


def noise(seed, shape=(23, 31)):
    return np.random.default_rng(seed).integers(0, 256, (*shape, 3), dtype=np.uint8)


def test_luv_agrees_with_scikit_image_and_comes_back():
    rgb = noise(0, (64, 64))
    rgb[0] = np.arange(64)[:, None]
    luv = rgb_to_luv(rgb)
    assert np.abs(np.moveaxis(luv, 0, -1) - color.rgb2luv(rgb)).max() < 0.03
    assert (luv_to_rgb(luv.reshape(3, -1).T) == rgb.reshape(-1, 3)).all()


@seeds
def test_memberships(seed):
    random = np.random.default_rng(seed)
    squared, sizes = random.uniform(1, 400, (5, 37)).astype("f4"), random.dirichlet(np.ones(5)).astype("f4")
    out = np.empty_like(squared)
    memberships(squared, sizes, 60.0, out)
    assert out == pytest.approx(twins.memberships(squared, sizes, 60.0), abs=1e-5)


@pytest.mark.parametrize("blobs", [2, 3, 5])
def test_agglomeration_finds_the_number_of_clusters(blobs):
    random = np.random.default_rng(blobs)
    truth = 60 * np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1]])[:blobs]
    points = (np.repeat(truth, 200, axis=0) + random.normal(0, 3, (200 * blobs, 3))).T.astype("f4", order="C")
    weights = np.full(200 * blobs, 1 / (200 * blobs), "f4")
    centers = agglomerate(points, weights, 16, 12.0, 0.02, 0.0, 30)
    assert len(centers) == blobs
    assert np.linalg.norm(centers[:, None] - truth, axis=2).min(axis=0).max() < 1.5


@seeds
def test_nearest(seed):
    random = np.random.default_rng(seed)
    points, centers = random.random((3, 2500), "f4"), random.random((7, 3), "f4")
    assert (nearest(points, centers) == np.linalg.norm(points.T[:, None] - centers, axis=2).argmin(axis=1)).all()


@seeds
def test_bins_keep_the_mean_colour(seed):
    colors = rgb_to_luv(noise(seed, (200, 200))).reshape(3, -1)
    means, shares = color_bins(colors, 6.0)
    assert len(shares) < 3000
    assert means @ shares == pytest.approx(colors.mean(axis=1, dtype=float), abs=1e-3)


@seeds
def test_embedding_gives_the_quadratic_distance(seed):
    random = np.random.default_rng(seed)
    colors, (x, y) = random.uniform(0, 100, (9, 3)), random.dirichlet(np.ones(9), 2)
    similarity = 1 - np.linalg.norm(colors[:, None] - colors, axis=2) / twins.D_MAX
    expected = ((x - y) @ similarity @ (x - y)) ** 0.5
    assert np.linalg.norm((x - y) @ embedding(colors, 1.0)) == pytest.approx(expected, abs=1e-5)


@seeds
def test_cell_filters(seed):
    classes = np.random.default_rng(seed).integers(-1, 3, (11, 14)).astype(np.int32)
    assert all(got in allowed for got, allowed in zip(cells.vote(classes).flat, twins.vote(classes).flat, strict=True))
    assert (cells.components(classes)[0] == measure.label(classes, background=-1, connectivity=1) - 1).all()
    planes = classes[None].astype("f4")
    assert (cells.window_sums(planes) == ndimage.convolve(planes, np.ones((1, 3, 3)), mode="constant")).all()


def test_gradients_are_sobel():
    luv = rgb_to_luv(noise(0))
    squares = [sum(ndimage.sobel(plane, axis, mode="nearest") ** 2 for axis in (0, 1)) for plane in luv]
    assert gradients(luv) == pytest.approx(np.sqrt([squares[0], squares[1] + squares[2]]) / 4, abs=1e-3)


@seeds
def test_descriptions(seed):
    labels, luv = random_labels(seed), rgb_to_luv(noise(seed))
    regions, edges = map(rows_of, describe(luv, labels, np.ones(labels.shape, bool), 31 / 23)[:2])
    for label, region in enumerate(regions):
        expected = twins.geometry(labels, label)
        assert {name: region[name] for name in expected} == pytest.approx(expected, abs=1e-6)
        shades = np.array([list(shade.values()) for shade in region["adcs"]["shades"]])
        assert shades[:, 3].sum() == pytest.approx(1, abs=1e-6)
        assert shades[:, 3] @ shades[:, :3] == pytest.approx(luv[:, labels == label].mean(axis=1), abs=0.2)
    borders = {(edge["src"], edge["dst"]): edge["border"] * 31 for edge in edges}
    expected = {(a, b): twins.shared_border(labels, a, b) for a in range(6) for b in range(6) if a != b}
    assert borders == pytest.approx({pair: sides for pair, sides in expected.items() if sides}, abs=1e-3)


@seeds
def test_spatial_memberships(seed):
    random = np.random.default_rng(seed)
    squared, support = random.uniform(1, 400, (5, 37)).astype("f4"), random.uniform(0, 8, (5, 37)).astype("f4")
    out, expected = np.empty_like(squared), 1 / (squared + 300 * np.exp(-support))
    fcm.memberships(squared, support, 300.0, out)
    assert out == pytest.approx(expected / expected.sum(axis=0), abs=1e-3)
