"""`detect` and `outline`, with finders that need no model. The real ones are in test_finders.py and test_models.py."""

import contextlib
import signal
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import BLUE, GREEN, RED, ROOT, bands, column, disc, encoded, one, run, save
from rasterio import Affine
from scipy import ndimage
from scipy.spatial import KDTree
from test_rasters import geotiff
from things import YELLOW, boxes, by_color, field, masks, rectangle

import regionsql
from regionsql import ArgumentError
from regionsql.udfs.finders.own import OwnFinder
from regionsql.udfs.objects.found import Found
from regionsql.udfs.objects.mask import Mask

COUNTS = "SELECT parse_filename(path), count(region_id) FROM images LEFT JOIN objects USING (image_id) GROUP BY 1"


def photos(folder, counts, start=0):
    for seed, count in enumerate(counts, start):
        save(field(*(("person", (20 + 30 * each, 80), 9) for each in range(count)), seed=seed), folder / f"{seed}.png")
    return folder


def counts(db):
    return dict(db.execute(COUNTS).fetchall())


@pytest.fixture
def three(db, tmp_path):
    db.ingest(photos(tmp_path / "p", [2, 0, 1]), workers=0)
    return db


def test_it_looks_once_and_keeps_up(three, tmp_path):
    report = three.detect(by_color)
    assert (report.added, report.images, report.layer, counts(three)) == (
        3,
        3,
        "detected",
        {"0.png": 2, "1.png": 0, "2.png": 1},
    )
    assert three.execute("SELECT DISTINCT class, score, color FROM objects").fetchall() == [("person", 0.9, "#dc1e1e")]
    assert (three.detect().images, three.detect(by_color).unchanged) == (0, 3)
    assert three.ingest(photos(tmp_path / "p", [4], 3), workers=0).objects == 4
    assert three.check() == []


def test_where_also_holds_for_later_ingests(three, tmp_path):
    assert three.detect(by_color, where="path LIKE '%2.png' -- and 12").images == 1
    three.ingest(photos(tmp_path / "p", [3, 3], 11), workers=0)
    assert counts(three) == {"0.png": 0, "1.png": 0, "2.png": 1, "11.png": 0, "12.png": 3}
    assert three.detect().added == 5
    three.remove_objects("detected")
    assert three.ingest(photos(tmp_path / "p", [1], 20), workers=0).objects == 0


def test_another_look_loses_nothing_that_was_written(three):
    three.detect(by_color)
    first, second, third = masks(three)
    three.tag([first, second], "mine"), three.execute(f"UPDATE objects SET class = 'Ann' WHERE region_id = {first}")

    def first_only(image):
        return [each | {"class": "adult"} for each in by_color(image)][:1]

    report = three.detect(first_only)
    assert (report.added, report.matched, report.kept) == (0, 2, 1)
    assert three.execute("SELECT region_id, class FROM objects ORDER BY 1").fetchall() == [
        (first, "Ann"),
        (second, "person"),
        (third, "adult"),
    ]
    assert (three.detect(replace=True).matched, one(three, "SELECT count(*) FROM region_tags")) == (2, 2)


def test_a_function_that_was_changed_looks_again(three):
    three.detect(lambda image: [])
    assert three.detect(lambda image: by_color(image)).added == 3


def test_copies_share_one_look(three, tmp_path):
    (tmp_path / "p" / "copy.png").write_bytes((tmp_path / "p" / "0.png").read_bytes())
    three.ingest(tmp_path / "p", workers=0)
    seen = []
    three.detect(lambda image: seen.append(image) or by_color(image))
    assert (len(seen), counts(three)["copy.png"]) == (3, 2)


def test_a_photo_that_fails_costs_only_itself(three, tmp_path):
    (tmp_path / "p" / "2.png").rename(tmp_path / "away")
    report = three.detect(lambda image: [next(by_color(image))])
    assert (report.added, sorted(report.errors)) == (1, [str(tmp_path / "p" / name) for name in ("1.png", "2.png")])
    assert "StopIteration" in report.errors[str(tmp_path / "p" / "1.png")]
    (tmp_path / "away").rename(tmp_path / "p" / "2.png")
    assert three.detect().added == 1


def test_ctrl_c_keeps_what_is_finished(three):
    def interrupted(image):
        if not (found := list(by_color(image))):
            raise KeyboardInterrupt
        return found

    with pytest.raises(KeyboardInterrupt):
        three.detect(interrupted)
    assert (len(masks(three)), column(three, "SELECT image_id FROM layer_images")) == (2, [1])


KILLED = """
import os, signal, sys, regionsql, things
from regionsql.finding import writer
writer.COMMIT_SECONDS, looks = 0, []
def detector(image):
    looks.append(1)
    if len(looks) == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)
    return things.by_color(image)
print(regionsql.connect(sys.argv[1]).detect(detector).images)
"""


def test_a_kill_costs_the_last_photo(three, tmp_path, caplog):
    three.close()
    assert run(sys.executable, "-c", KILLED, three.path, "3", cwd=ROOT / "tests").returncode == -signal.SIGKILL
    assert run(sys.executable, "-c", KILLED, three.path, "0", cwd=ROOT / "tests").stdout == "1\n"
    with regionsql.connect(three.path) as db:
        assert (len(masks(db)), db.check()) == (3, [])
        assert db.ingest(photos(tmp_path / "p", [1], 5), workers=0).added == 1
    assert "pass the function to detect" in caplog.text


def test_layers_do_not_mix(three):
    three.add_objects({"0.png": [rectangle((120, 160), 0, 0, 9, 9)]}, "truth"), three.detect(by_color)
    for call, cause in [
        (lambda: three.detect(by_color, layer="truth"), "objects that you added"),
        (lambda: three.add_objects({"0.png": []}, "detected"), "filled by detect"),
        (lambda: three.detect(layer="detected", anything=True), "without anything"),
        (lambda: three.detect(by_color, layer=" "), "one line"),
    ]:
        with pytest.raises(ArgumentError, match=cause):
            call()


@pytest.mark.parametrize("seed", range(3))
def test_a_thing_that_crosses_tiles_is_one_object(db, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(OwnFinder, "raster_side", (None, 90, 150)[seed])
    random, shape = np.random.default_rng(seed), (400, 520)
    ring = disc(shape, (260, 200), 180) & ~disc(shape, (260, 200), 165)
    things = [ring, disc(shape, (256, 200), 100), rectangle(shape, 2, 392, 518, 398)]
    things += [disc(shape, random.uniform(-3, 3, 2) + center, 9) for center in ((128, 20), (40, 128), (480, 256))]
    pixels = bands(GREEN, size=shape)
    pixels[np.any(things, axis=0)] = RED
    db.ingest(geotiff(tmp_path / "a.tif", pixels), tile_size=128, workers=0)
    db.detect(by_color)
    assert sizes(db) == sorted(each.sum() for each in things)
    db.tag("FROM objects", "mine")
    before = masks(db).keys()
    db.detect(replace=True)
    assert (masks(db).keys(), sizes(db), db.check()) == (before, sorted(each.sum() for each in things), [])


def test_the_margin_is_a_quarter_of_a_tile_that_a_fine_cut_has_halved(db, tmp_path):
    pixels, looks = bands(GREEN, size=(128, 420)), []
    pixels[40:60, 100:300] = RED
    db.ingest(geotiff(tmp_path / "a.tif", pixels, Affine(10, 0, 500_000, 0, -10, 5_000_000)), min_area=400, workers=0)
    assert column(db, "SELECT width FROM images ORDER BY tile_x") == [128, 128, 164]
    db.detect(lambda image: looks.append(image.width) or by_color(image))
    assert (looks, sizes(db), db.check()) == ([128 + 32, 128 + 64, 164 + 32], [20 * 200], [])


def sizes(db):
    return column(db, "SELECT object_mask.pixels FROM objects WHERE layer = 'detected' ORDER BY 1")


def winding(seed, shape=(384, 512)):
    """Forked and hollow things of two kinds, and the size of each."""
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 18)
    pixels, kinds = bands(GREEN, size=shape), {RED: noise > 0.6 * noise.std(), YELLOW: noise < -noise.std()}
    for color, held in kinds.items():
        pixels[held] = color
    return pixels, sorted(size for held in kinds.values() for size in np.bincount(ndimage.label(held)[0].ravel())[1:])


@pytest.mark.parametrize(("seed", "side", "batch"), [(0, None, 500), (1, None, 1), (2, 120, 3)])
def test_winding_things_are_whole_and_follow_a_repainting(db, tmp_path, monkeypatch, seed, side, batch):
    monkeypatch.setattr(OwnFinder, "raster_side", side)
    monkeypatch.setattr("regionsql.finding.writer._MOST_IMAGES", batch)
    pixels, expected = winding(seed)
    db.ingest(geotiff(tmp_path / "a.tif", pixels), tile_size=128, workers=0)
    assert (db.detect(by_color).added, sizes(db), db.check()) == (len(expected), expected, [])
    before = masks(db).keys()
    assert (db.detect(replace=True).matched, sizes(db), masks(db).keys()) == (len(expected), expected, before)
    pixels[:, 250:262] = pixels[140:150] = GREEN
    db.ingest(geotiff(tmp_path / "a.tif", pixels), workers=0)
    expected = sorted(each["mask"].sum() for each in by_color(pixels))
    assert (sizes(db), db.check()) == (expected, [])
    assert column(db, "SELECT round(area * 128 * 128) FROM objects ORDER BY 1") == expected


@pytest.mark.parametrize(("where", "width"), [(None, 150), ("tile_x > 0", 150), ("tile_x = 512", 444)])
def test_a_stricter_detector_shortens_a_thing_on_the_tiles_that_it_looks_at(db, tmp_path, where, width):
    pixels = bands(GREEN, size=(128, 640))
    pixels[40:60, 100:250], pixels[40:60, 250:600] = RED, YELLOW
    db.ingest(geotiff(tmp_path / "a.tif", pixels), tile_size=128, workers=0)
    db.detect(lambda image: [{"mask": np.asarray(image)[..., 0] > 150}])
    before = masks(db).keys()
    db.detect(lambda image: [each for each in by_color(image) if each["class"] == "person"], where=where)
    assert (boxes(db), db.check()) == ([(100, 40, width, 20)], [])
    assert (masks(db).keys() == before) == bool(where)


def striped(db, folder, *stripes, width=640):
    """Tiles in a row. A stripe is its colour, and its left, top, right and bottom."""
    pixels = bands(GREEN, size=(128, width))
    for color, *corners in stripes:
        pixels[rectangle((128, width), *corners)] = color
    db.ingest(geotiff(folder / "a.tif", pixels), tile_size=128, workers=0)


def test_cells_stay_apart_though_each_look_is_a_pixel_off(db, tmp_path):
    random, shape = np.random.default_rng(0), (256, 384)
    middles = np.mgrid[:256:32, :384:32].reshape(2, -1).T + random.uniform(4, 28, (96, 2))
    cells = KDTree(middles).query(np.indices(shape).reshape(2, -1).T)[1].reshape(shape)
    db.ingest(geotiff(tmp_path / "a.tif", np.dstack([cells + 30] * 3).astype(np.uint8)), tile_size=128, workers=0)

    def shaky(image):
        seen = ndimage.shift(np.asarray(image)[..., 0], random.integers(-1, 2, 2), order=0, mode="nearest")
        return [{"mask": seen == each} for each in np.unique(seen)]

    assert db.detect(shaky).added == 96
    db.tag("FROM objects", "mine")
    before = masks(db)
    assert (db.detect(replace=True).matched, masks(db).keys()) == (96, before.keys())
    assert max(sizes(db)) < 1.1 * np.bincount(cells.ravel()).max()


@pytest.mark.parametrize("flaw", ["a speck", "a filled hole"])
def test_a_flaw_in_one_look_welds_nothing(db, tmp_path, flaw):
    striped(db, tmp_path, (RED, 20, 40, 240, 80), (YELLOW, 105, 55, 120, 65), (YELLOW, 60, 100, 200, 120), width=256)
    looks = []

    def flawed(image):
        looks.append(found := list(by_color(image)))
        if flaw == "a speck" and len(looks) == 1:
            found[0]["mask"][100, 120], found[2]["mask"][100, 120] = True, False
        elif flaw == "a filled hole" and len(looks) == 2:
            found[0]["mask"] = ndimage.binary_fill_holes(found[0]["mask"])
        return found

    db.detect(flawed)
    assert [(x, width) for x, _, width, _ in boxes(db)] == [(20, 220), (105, 15), (60, 140)]


@pytest.mark.parametrize("where", [None, "tile_x > 0", "tile_x IN (0, 384)"])
def test_a_tagged_comb_and_an_outline_on_it_outlast_another_look(db, tmp_path, outliner, where):
    striped(db, tmp_path, (RED, 400, 10, 420, 110), *((RED, 20, y, 400, y + 10) for y in (10, 50, 100)))
    db.detect(by_color), db.tag("FROM objects", "mine"), db.outline(3, (0, 50 / 128, 1, 60 / 128), layer="detected")
    before = masks(db).keys(), sizes(db)
    db.detect(replace=True, where=where)
    assert ((masks(db).keys(), sizes(db)), db.check()) == (before, [])


@pytest.mark.parametrize("trouble", [KeyboardInterrupt, ValueError])
@pytest.mark.parametrize("goes_back", [False, True])
def test_a_run_that_stops_leaves_a_thing_whole(db, tmp_path, trouble, goes_back):
    striped(db, tmp_path, (RED, 20, 40, 600, 60))
    db.detect(by_color), db.tag("FROM objects", "mine")
    [road], looks = masks(db), []

    def another(image):
        looks.append(image)
        if len(looks) == 3:
            raise trouble
        return by_color(image)

    with contextlib.suppress(KeyboardInterrupt):
        db.detect(another)
    assert (masks(db)[road].area, db.check()) == (11_600, [])
    db.detect(by_color if goes_back else None)
    assert (list(masks(db)), boxes(db), db.check()) == ([road], [(20, 40, 580, 20)], [])


@pytest.fixture
def tile_by_tile(monkeypatch):
    monkeypatch.setattr("regionsql.finding.writer._MOST_IMAGES", 1)


def test_a_part_does_not_take_the_place_of_its_whole(db, tmp_path, tile_by_tile):
    striped(db, tmp_path, (RED, 20, 40, 140, 80), (YELLOW, 24, 44, 120, 76), width=256)

    def boat(image):
        return [{"mask": np.asarray(image)[..., 0] > 150, "class": "boat"}]

    db.detect(lambda image: boat(image) + [each for each in by_color(image) if each["class"] == "ball"])
    db.tag("FROM objects WHERE class = 'ball'", "deck")
    before = masks(db).keys(), boxes(db)
    assert len(before[0]) == 2
    db.detect(boat)
    assert (masks(db).keys(), boxes(db), db.check()) == (*before, [])


def stopping_at(look, detector):
    looks = []

    def another(image):
        looks.append(image)
        if len(looks) == look:
            raise KeyboardInterrupt
        return detector(image)

    return another


@pytest.mark.parametrize("look", [None, 2])
def test_a_tag_stays_on_a_thing_that_another_detector_takes_for_ground(db, tmp_path, look):
    striped(db, tmp_path, (RED, 20, 40, 600, 60), (YELLOW, 300, 40, 360, 60))
    db.detect(lambda image: [{"mask": each["mask"]} for each in by_color(image) if each["class"] == "ball"])
    db.tag("FROM objects", "truck")
    with contextlib.suppress(KeyboardInterrupt):
        db.detect(stopping_at(look, lambda image: [{"mask": np.asarray(image)[..., 0] > 150}]))
    db.ingest(tmp_path / "a.tif", workers=0)
    assert (sizes(db), column(db, "SELECT object(region_id).object_mask.width FROM region_tags")) == (
        [1200, 11_600],
        [60],
    )


@pytest.mark.parametrize("look", [1, 2, 4])
def test_a_stopped_run_may_go_on_in_any_order(db, tmp_path, look):
    striped(db, tmp_path, (RED, 20, 40, 740, 60), width=768), db.detect(by_color)
    before, another = list(masks(db)), stopping_at(look, by_color)
    with pytest.raises(KeyboardInterrupt):
        db.detect(another)
    db.detect(another, where="tile_x >= 512"), db.detect(another)
    assert (list(masks(db)), sizes(db), db.check()) == (before, [14_400], [])


def test_tiles_that_an_ingest_passed_over_cut_nothing_off_later(db, tmp_path):
    striped(db, tmp_path, (RED, 20, 40, 600, 60)), db.execute("CREATE TABLE skipped (x INT)")
    db.detect(by_color, where="tile_x NOT IN (FROM skipped)")
    before = list(masks(db))
    db.execute("INSERT INTO skipped VALUES (0), (128)"), striped(db, tmp_path, (RED, 20, 40, 610, 60))
    assert (list(masks(db)), sizes(db)) == (before, [11_800])
    assert (db.detect().images, list(masks(db)), sizes(db), db.check()) == (2, before, [11_800], [])


@pytest.mark.parametrize("is_function_at_hand", [True, False])
@pytest.mark.parametrize("in_view", [5, 20, 60])
def test_a_thing_that_the_edge_had_cut_off_keeps_its_id(db, tmp_path, monkeypatch, in_view, is_function_at_hand):
    pixels, pond = bands(GREEN, size=(128, 512), noise=3), disc((128, 512), (296 - in_view, 64), 40)
    pixels[pond] = RED
    db.ingest(geotiff(tmp_path / "a.tif", pixels[:, :256]), tile_size=128, workers=0), db.detect(by_color)
    db.tag(before := list(masks(db)), "pond")
    if not is_function_at_hand:
        monkeypatch.setattr("regionsql.finding.detect._functions", {})
    db.ingest(geotiff(tmp_path / "a.tif", pixels), workers=0), db.detect(by_color)
    assert (list(masks(db)), sizes(db), db.check()) == (before, [pond.sum()], [])


@pytest.mark.parametrize(("left", "right"), [(20, 600), (200, 330), (230, 340), (240, 270)])
def test_the_seam_of_a_merge_is_looked_at_again(db, tmp_path, left, right):
    striped(db, tmp_path, (RED, left, 40, right, 60)), db.detect(by_color, where="tile_x < 256")
    with regionsql.connect(tmp_path / "other.duckdb") as other:
        other.ingest(tmp_path / "a.tif", tile_size=128, workers=0), other.detect(by_color, where="tile_x >= 256")
    db.merge(tmp_path / "other.duckdb")
    assert (db.detect().images, sizes(db), db.check()) == (2, [20 * (right - left)], [])


def test_a_column_that_fills_itself_doubles_nothing(db, tmp_path, tile_by_tile):
    striped(db, tmp_path, (RED, 400, 10, 420, 110), *((RED, 20, y, 400, y + 10) for y in (10, 50, 100)))
    db.execute("ALTER TABLE objects ADD COLUMN added TIMESTAMP DEFAULT now()")
    assert [(db.detect(by_color, replace=True).added, len(masks(db))) for _ in range(2)] == [(1, 1), (0, 1)]


def test_two_arms_that_an_extension_joins_keep_the_tagged_id(db, tmp_path, tile_by_tile):
    stripes = (RED, 20, 10, 400, 30), (RED, 20, 90, 400, 110), (RED, 400, 10, 420, 110)
    striped(db, tmp_path, *stripes, width=256), db.detect(by_color)
    db.tag(second := [max(masks(db))], "mine")
    striped(db, tmp_path, *stripes)
    assert (list(masks(db)), sizes(db), db.check()) == (second, [17_200], [])


def test_a_merge_knows_a_thing_that_belongs_to_another_tile(db, tmp_path):
    striped(db, tmp_path, (RED, 20, 40, 600, 60))
    db.detect(by_color), db.tag("FROM objects", "theirs"), db.export(tmp_path / "theirs"), db.untag("FROM objects")
    db.detect(replace=True, where="tile_x = 0")
    db.merge(tmp_path / "theirs")
    assert (sizes(db), column(db, "SELECT tag FROM region_tags"), db.check()) == ([11_600], ["theirs"], [])


def test_an_outline_goes_by_all_of_a_raster_whose_edge_has_no_data(db, tmp_path, outliner):
    pixels = bands(GREEN, size=(256, 512))
    pixels[:, :140] = 0
    db.ingest(file := geotiff(tmp_path / "a.tif", pixels, nodata=0), tile_size=128, workers=0)
    db.outline(file, (256 / 512, 100 / 256, 320 / 512, 200 / 256))
    assert db.execute(
        "SELECT tile_x + object_mask.x, object_mask.width FROM objects JOIN images USING (image_id)"
    ).fetchall() == [(256, 64)]


def test_where_there_is_no_data_there_is_no_object(db, tmp_path):
    pixels = np.dstack([bands(BLUE), np.where(rectangle((120, 160), 0, 0, 80, 120), 255, 0).astype(np.uint8)])
    db.ingest(save(pixels, tmp_path / "a.png"), workers=0)
    db.detect(lambda image: [{"mask": pixels[..., 3] == level} for level in (0, 255)])
    assert boxes(db) == [(0, 0, 80, 120)]


def test_objects_are_embedded_as_they_come(three, tmp_path, toy):
    three.embed()
    assert three.detect(by_color).unembedded == 0
    three.ingest(photos(tmp_path / "p", [1], 5), workers=0)
    assert column(three, "SELECT subject FROM objects") == ["person"] * 4
    assert (three.embed("another", replace=True).objects, three.check()) == (4, [])


class FillsTheBox:
    side = 64

    def outline_one(self, rgb, size, box, points):
        [(x, y, _)] = points or [(0, 0, True)]
        corners = np.multiply(box or (x - 0.1, y - 0.1, x + 0.1, y + 0.1), size * 2).round().astype(int)
        return Found(Mask.of(rectangle(size[::-1], *corners)), score=0.5)


@pytest.fixture
def outliner(monkeypatch):
    monkeypatch.setattr("regionsql.udfs.finders.models.open_outliner", FillsTheBox)


def test_an_outline_is_the_users_own(three, tmp_path, outliner):
    three.detect(by_color)
    mine = three.outline(1, (11 / 160, 71 / 120, 29 / 160, 89 / 120), name="Ann", layer="detected")
    clicked = three.outline(tmp_path / "p" / "1.png", points=[(0.5, 0.5)])
    assert boxes(three, "as_given.by_hand") == [(11, 71, 18, 18), (64, 48, 32, 24)]
    three.detect(lambda image: [])
    assert three.execute("SELECT region_id, layer, class FROM objects ORDER BY 1").fetchall() == [
        (mine, "detected", "Ann"),
        (clicked, "outlined", None),
    ]
    (tmp_path / "p" / "1.png").unlink()
    assert "you outlined" in three.prune().kept[str(tmp_path / "p" / "1.png")]
    assert three.remove_objects("outlined") == [clicked]


def test_an_outline_on_a_raster_goes_by_the_file_or_by_a_tile(db, tmp_path, outliner):
    db.ingest(file := geotiff(tmp_path / "a.tif", bands(GREEN, size=(256, 512))), tile_size=128, workers=0)
    db.outline(file, (240 / 512, 100 / 256, 340 / 512, 200 / 256)), db.outline(2, (0.25, 0.25, 0.5, 0.75))
    placed = "SELECT tile_x, tile_y, object_mask.x, object_mask.y, object_mask.pixels FROM objects JOIN images USING (image_id)"
    assert db.execute(f"{placed} ORDER BY region_id").fetchall() == [
        (256, 128, -16, -28, 10_000),
        (128, 0, 32, 32, 2048),
    ]
    assert db.check() == []


def test_an_outline_among_annotations_takes_force_each_time(three, outliner):
    three.add_objects({"0.png": [rectangle((120, 160), 0, 0, 9, 9)]})
    mine = three.outline(2, (0.5, 0.5, 0.9, 0.9), layer="added")
    assert [three.remove_objects("added").kept for _ in range(2)] == [[mine], [mine]]
    assert (three.remove_objects("added", force=True), three.check()) == ([mine], [])


def test_a_merge_does_not_rename_your_outline(three, tmp_path, outliner):
    three.detect(by_color, where="image_id = 3")
    three.execute("UPDATE objects SET class = 'child'")
    three.export(tmp_path / "theirs"), three.remove_objects("detected", where="true", force=True)
    three.outline(3, (11 / 160, 71 / 120, 29 / 160, 89 / 120), name="Ann", layer="detected")
    three.merge(tmp_path / "theirs")
    assert column(three, "SELECT class FROM objects ORDER BY region_id") == ["Ann", "child"]


def test_a_condition_that_nothing_meets_yet_is_kept(three, tmp_path):
    three.detect(by_color, where="image_id = 3"), three.detect(by_color, where="path LIKE '%/7.png'")
    assert three.ingest(photos(tmp_path / "p", [2], 7), workers=0).objects == 2


def specks(seed):
    pixels = bands(GREEN, size=(600, 1800))
    for each in range(5):
        pixels[100 + seed : 102 + seed, 300 * each + 101 : 300 * each + 103] = RED
    return encoded(pixels)


@pytest.mark.parametrize("group", [1, 100])
def test_the_images_of_a_parquet_file_are_seen_whole(db, tmp_path, monkeypatch, group):
    monkeypatch.setattr("regionsql.pixels.dataset_images._ROWS", 1)
    rows = [{"bytes": specks(seed), "path": None} for seed in range(5)]
    (tmp_path / "beside.png").write_bytes(specks(9))
    rows.append({"bytes": None, "path": "beside.png"})
    pq.write_table(pa.table({"label": range(6), "image": rows}), file := tmp_path / "a.parquet", row_group_size=group)
    db.ingest(file, workers=0)
    for where in ("image_id > 1", None):
        assert db.detect(by_color, where=where).warnings == {}
    assert sorted({(y, width) for _, y, width, _ in boxes(db)}) == [(100 + seed, 2) for seed in (0, 1, 2, 3, 4, 9)]
    assert len(boxes(db)) == 30
    pq.write_table(pa.table({"image": rows[:2]}), file)
    assert (len(db.detect(replace=True).errors), len(boxes(db))) == (4, 30)


@pytest.mark.parametrize("column_name", ["file", "jpg"])
def test_the_images_of_a_parquet_file_are_told_from_its_other_columns(db, tmp_path, column_name):
    (tmp_path / "beside.png").write_bytes(specks(0))
    columns = (
        {"file": ["beside.png"], "shape": [b"\1"]} if column_name == "file" else {"image": ["7"], "jpg": [specks(0)]}
    )
    pq.write_table(pa.table(columns), file := tmp_path / "a.parquet")
    db.ingest(file, workers=0, image_column=column_name if column_name == "file" else None)
    assert db.detect(by_color).added == 5
    file.unlink()
    assert "its Parquet file is not there" in str(db.detect(replace=True).errors)


def test_a_look_at_a_thumbnail_is_reported(db):
    db.ingest(db.sql("SELECT 'a.png', ?::BLOB", params=[specks(0)]), workers=0)
    assert db.detect(by_color).warnings["blobs"].startswith("1 image was seen only as a thumbnail")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "give a box"),
        ({"box": (10, 10, 50, 50)}, "in fractions"),
        ({"points": [(30, 40)]}, "in fractions"),
        ({"points": [(0.1, 0.1, False)]}, "point on it"),
    ],
)
def test_outline_refuses(three, options, cause):
    with pytest.raises(ArgumentError, match=cause):
        three.outline(1, **options)


def naming(name):
    return lambda image: [each | {"class": name} for each in by_color(image)]


def test_a_class_stays_yours_though_a_detector_agrees_with_it(three):
    three.detect(naming("dog"), where="image_id = 3")
    three.execute("UPDATE objects SET class = 'wolf'")
    for detector in (naming("wolf"), naming("dog"), lambda image: []):
        three.detect(detector, where="image_id = 3", replace=True)
        assert column(three, "SELECT class FROM objects") == ["wolf"]


def test_an_ingest_leaves_each_detectors_work_alone(three, tmp_path):
    three.detect(naming("dog"), layer="dogs"), three.detect(naming("cat"), layer="cats"), three.detect(by_color)
    three.detect(lambda image: [], where="image_id = 3")
    three.ingest(photos(tmp_path / "p", [1], 5), workers=0)
    assert three.execute("SELECT layer, class, count(*) FROM objects GROUP BY ALL ORDER BY 1").fetchall() == [
        ("cats", "cat", 4),
        ("detected", "person", 2),
        ("dogs", "dog", 4),
    ]


@pytest.mark.parametrize("first", ["tile_x = 0", "tile_x = 256"])
@pytest.mark.parametrize("again", [None, "tile_x = 0", "tile_x = 256"])
def test_another_look_at_some_tiles_leaves_a_thing_whole(db, tmp_path, first, again):
    pixels = bands(GREEN, size=(128, 640))
    pixels[40:60, 100:600] = RED
    db.ingest(geotiff(tmp_path / "a.tif", pixels), tile_size=128, workers=0)
    assert db.detect(by_color, where=first).added + db.detect().added == 1
    db.tag("FROM objects", "mine")
    before = masks(db).keys()
    report = db.detect(replace=True, where=again)
    assert (masks(db).keys(), [box[1:] for box in boxes(db)], report.added) == (before, [(40, 500, 20)], 0)


def test_your_outline_outlasts_a_removal_and_a_merge(three, tmp_path, outliner):
    three.detect(by_color)
    three.export(tmp_path / "before")
    mine = three.outline(1, (11 / 160, 71 / 120, 29 / 160, 89 / 120), name="coat", layer="detected")
    assert three.remove_objects("detected").kept == [mine]
    three.export(tmp_path / "after")
    with regionsql.connect() as other:
        assert other.merge(tmp_path / "before").objects == 3
        assert [other.merge(tmp_path / "after").objects for _ in range(2)] == [1, 0]
        assert one(other, "SELECT detector.conditions FROM object_layers") == []
