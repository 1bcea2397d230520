import math

import duckdb
import numpy as np
import pytest
import twins
from helpers import BLUE, GREEN, bands, column, encoded, one, random_labels
from scipy import ndimage
from skimage import data as samples

from regionsql.udfs.describe.patterns import count_patterns
from regionsql.udfs.describe.texture import textures
from regionsql.udfs.imaging.luv import rgb_to_luv


def described(db, pixels, field):
    return one(db, f"SELECT region_of(?).{field}", [encoded(pixels.astype(np.uint8))])


def apart(db, function, a, b):
    return one(db, f"SELECT {function}(region_of(?).texture, region_of(?).texture)", [encoded(a), encoded(b)])


@pytest.mark.parametrize("seed", range(3))
def test_the_motif_matrix(seed):
    # Few grey levels, so that many blocks tie.
    grey, labels = np.random.default_rng(seed).integers(0, 4, (41, 51)) * 60, random_labels(seed, (41, 51), 3)
    luv = np.zeros((3, *grey.shape), "f4")
    luv[0] = grey / 2.55
    found = textures(luv, labels, np.ones(grey.shape, bool), 3).mcm
    for label in range(3):
        assert found[label] == pytest.approx(255 * twins.motif_matrix(grey, labels == label).ravel() ** 0.5, abs=0.51)


@pytest.mark.parametrize("seed", range(3))
def test_the_pattern_counts(seed):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(128, 90, (30, 37, 3)), (1, 1.5, 0))
    luv, labels = rgb_to_luv(noise.astype(np.uint8)), random_labels(seed, (30, 37), 2)
    found = count_patterns(luv, labels, 2)
    for label in range(2):
        for ours, theirs in zip(found, twins.patterns(luv, labels == label), strict=True):
            assert ours[label] == pytest.approx(theirs, abs=0.02)


def test_texture_distances(engine):
    rows = engine.execute(
        "SELECT a.texture, b.texture, mcm_dist(a.texture, b.texture), texture_dist(a.texture, b.texture) "
        "FROM regions a, regions b WHERE a.region_id < 4 AND b.region_id < 30"
    ).fetchall()
    for a, b, motifs, cues in rows:
        assert motifs == pytest.approx(math.dist(a["mcm"], b["mcm"]) / 255)
        assert cues == pytest.approx(math.dist(a["cues"], b["cues"]) / 200)
    assert one(engine, "SELECT texture_dist(NULL, region(1).texture)") is None
    assert one(engine, "SELECT mcm_dist(region(1).texture, NULL)") is None


@pytest.mark.parametrize(("function", "field"), [("mcm_dist", "mcm"), ("texture_dist", "cues")])
def test_a_malformed_texture_is_an_error(engine, function, field):
    with pytest.raises(duckdb.Error, match=f"malformed texture value: {field} must hold"):
        one(engine, f"SELECT {function}(texture, {{{field}: [1, 2]::UTINYINT[]}}) FROM regions")


def test_a_texture_is_known_when_turned_or_tinted(db):
    grass, gravel, brick = (getattr(samples, name)() for name in ("grass", "gravel", "brick"))
    for texture, other in ((grass, gravel), (gravel, brick), (brick, grass)):
        patch, limit = texture[:200, :200], apart(db, "texture_dist", texture[:200, :200], other[:200, :200])
        tinted = (patch[..., None] * [1, 0.9, 0.8]).astype(np.uint8)
        for same in (texture[200:400, :200], np.rot90(patch), tinted):
            assert apart(db, "texture_dist", patch, same) < limit


def test_flat_and_tiny_regions_have_the_flat_texture(db):
    assert apart(db, "texture_dist", bands(BLUE), bands(GREEN, size=(1, 1))) == 0
    assert apart(db, "mcm_dist", bands(BLUE), bands(GREEN, size=(3, 2))) == 0
    assert column(db, "SELECT unnest(segment(?)).contrast", [encoded(bands(BLUE, GREEN))]) == [0, 0]


@pytest.mark.parametrize("angle", [0, 30, 90, 135])
def test_plain_columns(db, angle):
    ys, xs = np.indices((128, 128))
    wave = np.sin((ys * math.cos(math.radians(angle)) - xs * math.sin(math.radians(angle))) / 3)
    assert described(db, 128 + 100 * wave, "orientation") == pytest.approx(angle, abs=2)
    assert described(db, 128 + 100 * wave, "directionality") > 0.9
    assert described(db, 128 + 100 * wave, "contrast") > 3 * described(db, 128 + 20 * wave, "contrast") > 0
