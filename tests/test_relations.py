import numpy as np
import pyarrow as pa
import pytest
import twins
from helpers import disc, encoded, one, random_labels
from test_rasters import geotiff

from regionsql.udfs.functions import RELATIONS


def relations(db, masks):
    """For each mask, and each relation, the pairs of values that stand in it."""
    blobs = [encoded(np.zeros(mask.shape, np.uint8)) for mask in masks]
    names = [str(number) for number in range(len(masks))]
    report = db.ingest(pa.table({"name": names, "image": blobs}), masks=dict(zip(names, masks, strict=True)), workers=0)
    assert not report.errors
    found = [{name: set() for name in RELATIONS} for _ in masks]
    for name in RELATIONS:
        for path, a, b in db.execute(
            "SELECT path, a.mask_value, b.mask_value FROM regions a JOIN regions b USING (image_id) "
            f"JOIN images USING (image_id) WHERE {name}(a, b)"
        ).fetchall():
            found[int(path)][name].add((a, b))
    return found


def converse(pairs):
    return {(b, a) for a, b in pairs}


def random_mask(seed):
    random, labels = np.random.default_rng(seed), random_labels(seed, (40, 60), 5)
    center = random.integers(10, 30, 2)
    for label, radius in ((5, 9), (6, 5), (random.integers(-1, 8), 2)):
        labels[disc(labels.shape, center, radius)] = label
    return labels


def test_what_a_person_sees(db):
    sky, lawn, ball, rock, shadow = range(5)
    scene = (np.arange(90)[:, None] >= 30).repeat(150, axis=1).astype(int)
    scene[:30, 20:23] = lawn  # A mast that reaches the top of the frame.
    scene[:30, :20] = sky
    scene[disc(scene.shape, (60, 38), 4)] = ball
    scene[42:44, 58:66] = shadow
    scene[75:, 135:] = rock
    [found] = relations(db, [scene])
    assert {(sky, lawn), (sky, ball), (sky, rock), (ball, rock)} <= found["above"]
    assert found["inside"] == {(ball, lawn), (shadow, lawn)}
    assert not {(ball, lawn), (lawn, ball), (lawn, sky)} & found["above"]
    assert found["left_of"] == {(ball, rock), (shadow, rock)}
    assert (sky, ball) in found["near"] - found["touches"]
    assert (sky, rock) not in found["near"]


def test_properties_on_random_masks(db):
    masks = [random_mask(seed) for seed in range(12)]
    for mask, found in zip(masks, relations(db, masks), strict=True):
        pairs = [(a, b) for a in np.unique(mask[mask >= 0]) for b in np.unique(mask[mask >= 0])]
        assert found["below"] == converse(found["above"]) and found["right_of"] == converse(found["left_of"])
        assert found["touches"] == {(a, b) for a, b in pairs if a != b and twins.shared_border(mask, a, b)}
        assert found["near"] == {pair for pair in pairs if twins.is_near(mask, *pair)} == converse(found["near"])
        assert found["inside"] == {pair for pair in pairs if twins.is_inside(mask, *pair)}
        for name in ("above", "left_of", "inside"):
            assert not found[name] & converse(found[name])


@pytest.mark.parametrize(
    ("turn", "swaps"),
    [
        (np.fliplr, {"left_of": "right_of"}),
        (np.flipud, {"above": "below"}),
        (np.transpose, {"above": "left_of", "below": "right_of"}),
    ],
)
def test_mirrored_images(db, turn, swaps):
    masks = [random_mask(seed) for seed in range(8)]
    found, swaps = relations(db, masks + [turn(mask) for mask in masks]), swaps | {b: a for a, b in swaps.items()}
    for before, after in zip(found[:8], found[8:], strict=True):
        assert after == {swaps.get(name, name): pairs for name, pairs in before.items()}


@pytest.mark.parametrize("name", RELATIONS)
def test_relations_compose(plain, name):
    assert one(plain, f"SELECT count(*) FROM regions a, regions b WHERE a.image_id != b.image_id AND {name}(a, b)") == 0
    assert one(plain, f"SELECT count({name}(r, NULL)) + count({name}(NULL, r)) FROM regions r") == 0
    related = f"EXISTS (FROM regions a WHERE {name}(b, a))"
    some = one(plain, f"SELECT count(*) FROM regions b WHERE {related}")
    assert some == one(plain, f"SELECT count(DISTINCT a.region_id) FROM regions a JOIN regions b ON {name}(a, b)") > 0
    assert (
        one(plain, f"SELECT count(*) FROM regions b WHERE NOT {related}")
        == one(plain, "SELECT count(*) FROM regions") - some
    )


def test_relations_across_tiles_of_every_size(db, tmp_path):
    """The last row and column are slivers."""
    pixels = np.random.default_rng(0).integers(0, 256, (14, 14, 3), np.uint8).repeat(19, 0).repeat(19, 1)
    db.ingest(geotiff(tmp_path / "a.tif", pixels), tile_size=64, workers=0)
    for name, within, across in [("touches", "neighbors", "touching"), ("near", "nearby", "nearby")]:
        listed = f"""(a.image_id = b.image_id AND b.label IN a.{within}) OR b.region_id IN a.tile_frame.{across}"""
        pairs = (
            "SELECT a.region_id, b.region_id, a.image_id != b.image_id FROM regions a, regions b WHERE {} ORDER BY ALL"
        )
        found = db.execute(pairs.format(f"{name}(a, b)")).fetchall()
        assert found == db.execute(pairs.format(listed)).fetchall() and any(pair[2] for pair in found)
    for name in RELATIONS:
        assert one(db, f"SELECT count({name}(r, NULL)) + count({name}(NULL, r)) FROM regions r") == 0
