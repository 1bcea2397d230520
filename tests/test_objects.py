"""The table `objects`: descriptions, relations and overlaps, against slow twins."""

from itertools import permutations

import numpy as np
import pytest
import shapely
from helpers import BLUE, GREEN, RED, bands, column, disc, one, random_labels, save, scan, stock_shell
from scipy import ndimage
from test_library import shell  # noqa: F401
from test_rasters import NORTH_UP, geotiff
from things import field, rectangle

import regionsql

SIZE = (120, 160)
GEOMETRY = "area, cx, cy, xmin, ymin, xmax, ymax, spread_x, spread_y, peano, peano_level"


def random_masks(seed, shape=SIZE, count=7):
    random = np.random.default_rng(seed)
    found = [disc(shape, random.uniform(0, shape[::-1]), random.uniform(2, shape[0] / 3)) for _ in range(count)]
    center = np.array(shape[::-1]) / 2
    return [*found, disc(shape, center, 40) & ~disc(shape, center, 30), disc(shape, center, 5)]


@pytest.fixture
def overlapping(db, tmp_path):
    db.ingest(save(field(("person", (80, 60), 25)), tmp_path / "a.png"), workers=0)
    db.add_objects({"a.png": (given := random_masks(0))})
    return db, given


def test_an_object_is_described_as_the_region_of_its_pixels_is(db, tmp_path):
    labels = random_labels(1, SIZE, 4).clip(0)
    pixels = np.array([BLUE, GREEN, RED, (200, 200, 200)])[labels] + np.random.default_rng(0).normal(0, 9, (*SIZE, 3))
    stack = [labels == each for each in range(4)]
    db.ingest(save(pixels.clip(0, 255).astype(np.uint8), tmp_path / "a.png"), masks={"a.png": stack}, workers=0)
    regions, objects = (
        db.execute(f"SELECT {GEOMETRY} FROM {each} ORDER BY mask_value").fetchall() for each in ("regions", "objects")
    )
    assert objects == [pytest.approx(row, abs=1e-7) for row in regions]
    pairs = "FROM regions r JOIN objects o USING (mask_value)"
    assert column(db, f"SELECT r.color = o.color AND adcs_dist(r.adcs, o.adcs) < 1e-6 {pairs}") == [True] * 4
    assert one(db, f"SELECT max(texture_dist(r.texture, o.texture)) {pairs}") < 0.05
    assert (db.check(), db.info()["objects"]) == ([], {"masks": 4})


def test_a_speck_in_a_large_photo_has_its_own_colour(db, tmp_path):
    pixels = bands(GREEN, size=(3000, 4000))
    pixels[1500:1506, 2000:2006] = RED
    db.ingest(save(pixels, tmp_path / "a.png", compress_level=1), workers=0)
    db.add_objects({"a.png": [rectangle((3000, 4000), 2000, 1500, 2006, 1506)]})
    assert db.execute("SELECT color, object_mask.pixels, len(neighbors) FROM objects").fetchall() == [
        ("#dc1e1e", 36, 1)
    ]


def related(a, b, reach):
    filled = ndimage.binary_fill_holes(b)
    return {
        "touches": (ndimage.binary_dilation(a) & b).any(),
        "near": (ndimage.maximum_filter(a, 2 * reach + 1, mode="constant") & b).any(),
        "inside": a.sum() < b.sum() and (a & filled).sum() >= 0.9 * a.sum(),
    }


def holding(db, relation, first="objects", second="objects"):
    pairs = f"SELECT a.region_id, b.region_id FROM {first} a, {second} b WHERE {relation}(a, b)"
    return set(scan(db).execute(pairs).fetchall())


@pytest.mark.parametrize("seed", range(4))
def test_relations_between_objects_and_regions_equal_the_twin(db, tmp_path, seed):
    db.ingest(save(field(("person", (80, 60), 25)), tmp_path / "a.png"), workers=0)
    given = random_masks(seed)
    db.add_objects({"a.png": given[:4]}, "first"), db.add_objects({"a.png": given[4:]}, "second")
    objects = dict(zip(column(db, "SELECT region_id FROM objects ORDER BY 1"), given, strict=True))
    regions = {
        own: db.labels(1) == label for own, label in db.execute("SELECT region_id, label FROM regions").fetchall()
    }
    both = objects | regions
    twin = {pair: related(both[pair[0]], both[pair[1]], 16) for pair in permutations(both, 2) if objects.keys() & pair}
    for name in ("touches", "near", "inside"):
        found = holding(db, name) | holding(db, name, "regions") | holding(db, name, "objects", "regions")
        assert found == {pair for pair, holds in twin.items() if holds[name]} != set(), name


def test_iou_equals_the_twin_in_the_stock_shell(overlapping, shell):  # noqa: F811
    db, given = overlapping
    db.close()
    rows = stock_shell(db.path, "SELECT a.mask_value, b.mask_value, iou(a, b) FROM objects a, objects b", shell)
    assert len(rows) == len(given) ** 2
    for a, b, found in rows:
        assert float(found) == pytest.approx(
            (given[int(a)] & given[int(b)]).sum() / (given[int(a)] | given[int(b)]).sum()
        )


def test_iou_in_a_correlated_subquery_in_the_stock_shell(overlapping, shell):  # noqa: F811
    db, _ = overlapping
    best = "SELECT (SELECT max(iou(a, b)) FROM objects b WHERE b.region_id != a.region_id) FROM objects a ORDER BY region_id"
    expected = column(db, best)
    db.close()
    assert [float(found) for (found,) in stock_shell(db.path, best, shell)] == pytest.approx(expected)
    assert max(expected) > 0


def test_the_stock_shell_takes_objects_wherever_it_takes_regions(overlapping, shell):  # noqa: F811
    db, _ = overlapping
    first = one(db, "SELECT min(region_id) FROM objects")
    queries = [
        f"SELECT region_id FROM regions r ORDER BY region_dist(r, object({first})), 1",
        f"SELECT region_id FROM objects o ORDER BY region_dist(o, region({first})), 1",
        "SELECT region_id FROM objects o ORDER BY region_dist(o, region(1)), 1",
        f"SELECT region_id FROM similar_regions({first})",
        f"SELECT count(*) FROM regions r WHERE touches(r, region({first})) AND near(object({first}), r)",
        "SELECT count(*) FROM objects o, regions r WHERE above(o, r) OR left_of(r, o) OR inside(o, r)",
    ]
    expected = [column(db, sql) for sql in queries]
    db.close()
    assert [[int(each) for (each,) in stock_shell(db.path, sql, shell)] for sql in queries] == expected
    assert all(each and each[0] for each in expected)


@pytest.mark.parametrize(
    ("sql", "cause"),
    [("SELECT object(1)", "no object has the id 1"), ("SELECT iou(r, o) FROM regions r, objects o", "rows of objects")],
)
def test_a_region_is_no_object(overlapping, sql, cause):
    with pytest.raises(Exception, match=cause):
        overlapping[0].execute(sql).fetchall()


def test_objects_on_a_raster_have_a_place_and_relate_across_tiles(db, tmp_path):
    shape = (600, 1100)
    lake, boat, jetty = disc(shape, (500, 300), 150), disc(shape, (600, 300), 10), rectangle(shape, 650, 295, 700, 305)
    db.ingest(geotiff(tmp_path / "a.tif", bands(GREEN, size=shape)), workers=0)
    db.add_objects({"a.tif": [lake, boat, jetty]})
    ids = column(db, "SELECT region_id FROM objects ORDER BY mask_value")
    assert column(db, "SELECT image_id FROM objects ORDER BY mask_value") == [1, 2, 2]
    assert holding(db, "inside") == {(ids[1], ids[0])}
    assert {(a, b) for a, b in holding(db, "touches") if a < b} == {(ids[0], ids[1]), (ids[0], ids[2])}
    assert {b for a, b in holding(db, "touches", second="regions") if a == ids[0]} == {1, 2}
    assert one(db, f"SELECT iou(object({ids[0]}), object({ids[1]}))") == pytest.approx(boat.sum() / lake.sum())
    area, outline, lon, lat = db.execute(
        f"SELECT area_m2, outline, lon, lat FROM objects WHERE region_id = {ids[0]}"
    ).fetchall()[0]
    assert area == pytest.approx(lake.sum() * abs(NORTH_UP.determinant), rel=0.002)
    assert shapely.from_wkb(outline).centroid.distance(shapely.Point(lon, lat)) < 1e-6
    assert db.check() == []


def test_objects_meet_those_of_a_raster_that_comes_later(db, tmp_path):
    shape, east = (300, 300), NORTH_UP * NORTH_UP.translation(300, 0)
    db.ingest(geotiff(tmp_path / "west.tif", bands(GREEN, size=shape)), workers=0)
    db.add_objects({"west.tif": [rectangle(shape, 250, 100, 300, 150)]})
    db.ingest(geotiff(tmp_path / "east.tif", bands(BLUE, size=shape), east), workers=0)
    assert len(holding(db, "touches", second="regions")) == 2
    db.add_objects({"east.tif": [rectangle(shape, 0, 100, 50, 150)]})
    assert len(holding(db, "touches")) == 2
    (tmp_path / "east.tif").unlink()
    db.prune()
    assert db.execute("SELECT tile_frame FROM objects").fetchall() == [(None,)]


def test_removing_keeps_what_is_written_on(overlapping):
    db, given = overlapping
    tagged, renamed, noted, pointed_at, other, *_ = column(db, "SELECT region_id FROM objects ORDER BY 1")
    db.tag(tagged, "mine")
    db.execute(
        f"""ALTER TABLE objects ADD COLUMN note VARCHAR; UPDATE objects SET note = 'x' WHERE region_id = {noted};
        UPDATE objects SET class = 'cat' WHERE region_id = {renamed};
        CREATE TABLE picks (pick BIGINT REFERENCES objects (region_id)); INSERT INTO picks VALUES ({pointed_at})"""
    )
    assert db.remove_objects("added", where=f"region_id = {other}") == [other]
    removed = db.remove_objects("added")
    assert (len(removed), removed.kept) == (len(given) - 5, [tagged, renamed, noted, pointed_at])
    assert (
        one(
            db,
            "SELECT count(*) FROM (SELECT unnest(nearby) AS label FROM objects) ANTI JOIN objects USING (label) WHERE label >= 100000",
        )
        == 0
    )
    db.execute("DROP TABLE picks")
    assert len(db.remove_objects("added", force=True)) == 4
    assert [one(db, f"SELECT count(*) FROM {each}") for each in ("region_tags", "object_layers", "layer_images")] == [
        0
    ] * 3
    with pytest.raises(regionsql.ArgumentError, match="no layer of objects is named 'added'"):
        db.remove_objects("added")


@pytest.mark.parametrize(
    ("damage", "found"),
    [
        ("UPDATE objects SET color = 'red'", "malformed mean colour"),
        ("UPDATE objects SET image_id = 9", "of no image"),
    ],
)
def test_check_holds_objects_to_the_rules_for_regions(overlapping, damage, found):
    db, _ = overlapping
    db.execute(damage)
    assert found in "\n".join(db.check())


def test_a_column_on_objects_changes_nothing_in_a_region(overlapping):
    db, _ = overlapping
    db.execute("ALTER TABLE regions ADD COLUMN rating INTEGER; ALTER TABLE objects ADD COLUMN rating VARCHAR")
    assert one(db, "SELECT typeof(region(1).rating)") == "INTEGER"
