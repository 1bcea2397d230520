"""The kernels that lay one picture over another, against slow and obvious twins."""

import io

import numpy as np
import pytest
from edits import NAMES, photo
from PIL import Image, ImageOps
from scipy import fft, ndimage

from regionsql.udfs.likeness import detail, fitting, lineage, misfit
from regionsql.udfs.likeness.placement import box_of, glance_at, inverse, placements, turn_of
from regionsql.udfs.likeness.planes import WHOLE, content_box, frame_box, halved, planes_of, resampled, turned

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
    assert (misfit.ranges_of(grey) == ndimage.maximum_filter(grey, 3) - ndimage.minimum_filter(grey, 3)).all()


@SEEDS
def test_halving_is_resampling(seed):
    pixels = noise(seed, 3)[1]
    rows, columns = len(pixels) // 2, pixels.shape[1] // 2
    pixels = pixels[: 2 * rows, : 2 * columns].copy()
    apart = np.abs(halved(pixels).astype(int) - resampled(pixels, WHOLE, columns, rows, 3))
    assert apart[1:-1, 1:-1].max() <= 1 and apart.max() < 16


@pytest.mark.parametrize("turn", range(8))
def test_turns_are_numpys(turn):
    pixels = noise(turn, 3)[1]
    expected = (pixels.swapaxes(0, 1) if turn & 1 else pixels)[:: -1 if turn & 4 else 1, :: -1 if turn & 2 else 1]
    assert np.array_equal(turned(pixels, bool(turn & 1), bool(turn & 2), bool(turn & 4)), expected)


@SEEDS
def test_the_sums_of_cells_and_the_oddest_block(seed):
    ours, theirs, edges = np.moveaxis(noise(seed, 3)[1], 2, 0).copy()
    edges //= np.linspace(40, 1, edges.shape[1]).astype(np.uint8)
    apart, sums = ours.astype(int) - theirs, misfit.cell_sums(ours, theirs, edges)
    expected = np.array([apart, apart**2, edges])
    for axis in (1, 2):
        expected = np.add.reduceat(expected, range(0, expected.shape[axis], 4), axis)
    assert np.array_equal(sums, expected)
    blocks = np.lib.stride_tricks.sliding_window_view(sums[1:, 1:-1, 1:-1] / 16, (3, 3), axis=(1, 2))
    squares, heights = blocks.mean(axis=(3, 4)).reshape(2, -1)
    kinds = np.log2(1 + heights**2).astype(int)
    usual = [max(squares[kinds == each].mean() for each in set(kinds) if each <= kind + 1) for kind in kinds]
    assert misfit.odd_misfit(sums, 1.0) == pytest.approx(np.sqrt(max(squares / (np.array(usual) + 1))) / 2.5)


@SEEDS
def test_the_waves_of_a_patch_are_scipys(seed):
    pixels = np.random.default_rng(seed).integers(0, 256, (50, 50, 3), np.uint8)
    patch, window = pixels[seed : seed + 32, 5:37, 0], np.sin(np.pi * (np.arange(32) + 0.5) / 32) ** 2
    expected = fft.dctn((patch - patch.mean()) * np.outer(window, window)) / 24
    assert detail.waves_in(pixels, 5.0, float(seed), 32.0, 32.0, 32)[:32, :32] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("sigma", [0, 0.7, 1.2])
@pytest.mark.parametrize("scale", [1, 1.3])
def test_bands_are_weakened_as_a_blur_predicts(sigma, scale):
    """The fine picture is sampled anew from the same waves, at an offset, so no filter has touched it."""
    random = np.random.default_rng(0)
    across, down, phases = random.uniform(-3, 3, (3, 600, 1, 1))

    def sampled(places, blur):
        weights = np.exp(-(blur**2) * (across**2 + down**2) / 2)
        grey = 128 + 1.5 * (weights * np.cos(across * places + down * places[:, None] + phases)).sum(axis=0)
        return np.dstack([grey.round().clip(0, 255).astype(np.uint8)] * 3)

    coarse, fine = sampled(np.arange(96) + 0.5, 0), sampled((np.arange(160) + 0.5) / scale - 7.3, sigma)
    own, _, both = detail.band_products(coarse, fine, np.array([7.3, 7.3, 103.3, 103.3]) * scale / 160)[:, 1:7]
    radii = np.hypot(*np.indices((32, 32))) * np.pi / 32
    expected = ndimage.mean(np.exp(-((sigma * radii) ** 2) / 2), np.indices((32, 32)).max(axis=0) // 4, range(1, 7))
    assert both / own == pytest.approx(expected, abs=0.06)


@pytest.mark.parametrize("quality", [50, 75, 90])
def test_a_jpeg_knows_its_source(quality):
    def compressed(image, quality):
        image.save(file := io.BytesIO(), "JPEG", quality=quality)
        return Image.open(file)

    jpeg = compressed(source := photo("coffee"), quality)
    steps = np.float32(jpeg.quantization[0]).reshape(8, 8)
    pictures = source, compressed(jpeg, 97), compressed(source, 15)
    found = [lineage.terms_of(planes(each), planes(jpeg), steps) for each in pictures]
    assert [(each.is_picture_source, each.is_picture_later) for each in found] == [(True, False), *[(False, True)] * 2]
    assert lineage.terms_of(planes(source), planes(ImageOps.flip(source)), steps) is None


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
