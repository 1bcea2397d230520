"""What a user wrote on a raster stays on its ground when the file is trimmed, extended, resampled, replaced or restored."""

import json
import os
import shutil

import numpy as np
import pytest
import shapely
from edits import photo
from helpers import column, one
from raster_files import band, raster, source
from rasterio import Affine
from test_rasters import NORTH_UP, geotiff

import regionsql
from regionsql.ingest import jobs
from regionsql.ingest.cuts import Cut
from regionsql.ingest.grid import Grid, cells_of
from regionsql.udfs.values import Window

GROUND = np.array(photo("astronaut"))
TAGGED = "FROM region_tags JOIN regions USING (region_id) JOIN images ON images.image_id = regions.image_id"


def part(path, left=0, top=0, right=512, bottom=512, step=1):
    pixels = GROUND[top:bottom, left:right].reshape(-1, step, (right - left) // step, step, 3).mean(axis=(1, 3))
    return geotiff(path, pixels.astype(np.uint8), NORTH_UP * Affine.translation(left, top) * Affine.scale(step))


def tagged(db):
    """By id: the outline, and whether its image is missing."""
    rows = db.execute(f"SELECT region_id, outline, missing {TAGGED}").fetchall()
    return {region_id: (shapely.from_wkb(outline), missing) for region_id, outline, missing in rows}


def ground(db):
    return shapely.union_all(
        shapely.from_wkb(column(db, "SELECT outline FROM regions JOIN images USING (image_id) WHERE NOT missing"))
    )


FIRST = {"left": 32, "top": 32, "right": 416, "bottom": 416}
CHANGES = {
    "trimmed to fewer tiles": FIRST | {"right": 406, "bottom": 406},
    "trimmed at its corner": FIRST | {"left": 62, "top": 45},
    "trimmed by half a tile": FIRST | {"left": 160},
    "extended": {},
    "extended on one side, and trimmed on the other": FIRST | {"left": 0, "right": 396},
    "cut elsewhere at the same size": FIRST | {"left": 90, "right": 474},
    "halved": FIRST | {"step": 2},
}


@pytest.mark.parametrize("tile_size", [256, 80])
@pytest.mark.parametrize("change", CHANGES)
def test_tags_stay_on_their_ground(db, tmp_path, change, tile_size):
    db.ingest(file := part(tmp_path / "a.tif", **FIRST), tile_size=tile_size, workers=0)
    db.tag("SELECT region_id FROM regions", "mine")
    before = tagged(db)
    db.ingest(part(file, **CHANGES[change]), workers=0)
    after, shown = tagged(db), ground(db)
    assert (after.keys(), db.check()) == (before.keys(), [])
    wanted = sum((old & shown).area for old, _ in before.values())
    kept = sum((before[key][0] & new).area for key, (new, missing) in after.items() if not missing)
    spread = sum((new - before[key][0]).area for key, (new, _) in after.items())
    assert kept > 0.85 * wanted and spread < 0.1 * wanted
    for options in ({}, {"rescan": True}):
        db.ingest(part(file, **FIRST), workers=0, **options)
        assert (tagged(db).keys(), db.info()["missing"], db.check()) == (before.keys(), 0, [])


@pytest.mark.parametrize("collar", [0, 200])
def test_a_corrected_place_moves_the_tiles_with_their_pixels(db, tmp_path, collar):
    pixels = np.pad(GROUND, [(0, 0), (0, collar), (0, 0)])
    db.ingest(file := geotiff(tmp_path / "a.tif", pixels, nodata=0), tile_size=256, workers=0)
    db.tag("SELECT region_id FROM regions", "mine")
    shapes = db.execute(listed := f"SELECT region_id, tile_x, tile_y, area, missing {TAGGED} ORDER BY 1").fetchall()
    db.ingest(geotiff(file, pixels, NORTH_UP * Affine.translation(100, 7), nodata=0), workers=0)
    assert db.execute(listed).fetchall() == shapes


@pytest.mark.parametrize("change", [{"left": 5, "top": 5, "right": 500}, {"step": 2}])
def test_a_raster_that_is_edited_on_its_way_to_another_folder(db, tmp_path, change):
    db.ingest(file := part(tmp_path / "a.tif"), workers=0)
    count = db.tag("SELECT region_id FROM regions WHERE cx BETWEEN 0.05 AND 0.95 AND cy > 0.05", "mine")
    file.unlink(), (tmp_path / "b").mkdir()
    assert db.ingest(part(tmp_path / "b" / "a.tif", **change), workers=0).updated == 1
    assert [missing for _, missing in tagged(db).values()] == [False] * count


def test_a_corrected_place_with_a_retouch(db, tmp_path):
    db.ingest(file := part(tmp_path / "a.tif"), tile_size=128, workers=0)
    db.tag("SELECT image_id FROM images", "mine")
    pixels = GROUND.copy()
    pixels[180:204, 180:204] = (0, 255, 0)
    assert db.ingest(geotiff(file, pixels, NORTH_UP * Affine.translation(40, 0)), workers=0).missing == 0


def test_regions_are_whole_again_once_a_trim_is_undone(db, tmp_path):
    db.ingest(file := part(tmp_path / "a.tif"), tile_size=256, workers=0)
    db.tag("SELECT region_id FROM regions", "mine")
    before = tagged(db)
    for change in ({"left": 20, "bottom": 490}, {}):
        db.ingest(part(file, **change), workers=0)
    assert tagged(db) == before


def test_small_tiles_of_another_picture_take_no_tags(db, tmp_path):
    db.ingest(file := part(tmp_path / "a.tif", 128, 128, 384, 384), tile_size=64, workers=0)
    db.tag("SELECT region_id FROM regions", "mine")
    other = np.array(photo("coffee").resize((512, 512)))[128:384, 128:384]
    db.ingest(geotiff(file, other, NORTH_UP * Affine.translation(128, 128)), workers=0)
    assert all(missing for _, missing in tagged(db).values())


@pytest.mark.parametrize("name", ["a.tif", "b.tif"])
def test_a_raster_that_is_back_is_whole(db, tmp_path, name):
    (folder := tmp_path / "in").mkdir()
    db.ingest(shutil.copy(original := part(tmp_path / "kept.tif"), folder / "a.tif"), tile_size=128, workers=0)
    db.tag("SELECT min(region_id) AS region_id FROM regions WHERE image_id = 6", "roof")
    geotiff(folder / "a.tif", np.array(photo("coffee").resize((512, 512))))
    assert db.ingest(folder, workers=0).missing == 1
    shutil.copy(original, folder / name)
    db.ingest(folder, workers=0)
    tiles = "SELECT count(*) FROM images WHERE path = (SELECT path " + TAGGED + ")"
    assert (one(db, tiles), db.info()["missing"], db.check()) == (16, 0, [])


def test_a_merge_takes_what_was_written_on_other_tiles(db, tmp_path):
    with regionsql.connect(tmp_path / "other.duckdb") as other:
        other.ingest(file := part(tmp_path / "a.tif"), tile_size=128, workers=0)
        other.tag("SELECT region_id FROM regions WHERE image_id IN (1, 6)", "mine"), other.tag([7], "tile", images=True)
        for library in (other, db):
            library.ingest(part(file, left=30), tile_size=128, workers=0)
        theirs = sorted(outline.wkb for outline, _ in tagged(other).values())
    for _ in range(2):
        db.merge(other.path)
        assert (sorted(outline.wkb for outline, _ in tagged(db).values()), db.check()) == (theirs, [])
        assert one(db, "SELECT count(*) FROM region_tags WHERE tag = 'tile'") == 1
    assert one(db, "SELECT count(DISTINCT path) FROM images WHERE missing AND image_id > 16") <= 2


@pytest.mark.parametrize("seed", range(50))
def test_tiles_cover_a_raster_once(seed):
    chance = np.random.default_rng(seed)
    (width, height, new_width, new_height), (x, y) = chance.integers(1, 500, 4).tolist(), chance.integers(-200, 200, 2)
    old = [cell.window for row in cells_of(Window(0, 0, width, height), 64) for cell in row]
    assert all(min(32, width) <= each.width < 96 and each.x % 64 == each.y % 64 == 0 for each in old)
    grid = Grid.of(
        [each for each in old if chance.random() < 0.5] or old, Cut(1, "", *old[0], "here", [1, 0, 0, 0, 1, 0], None)
    )
    scale, cover = chance.choice([1, 1, 0.5, 3]), np.zeros((new_height, new_width), int)
    place = {"crs": "here", "transform": [scale, 0, x, 0, scale, y]}
    whole = Window(0, 0, new_width, new_height)
    cells = [cell for row in cells_of(whole, 64, grid.laid_on(whole, place, lambda _: False)) for cell in row]
    for (left, top, across, down), _ in cells:
        cover[top : top + down, left : left + across] += 1
    formers = [cell.former for cell in cells if min(cell.former) >= 0]
    assert (cover == 1).all() and sum(each.window.width * each.window.height for each in cells) == cover.size
    assert len(set(formers)) == len(formers)


def vrt_of(file, side):
    layers = "".join(band(source(file.name, number)) for number in (1, 2, 3))
    place = "<SRS>EPSG:32631</SRS><GeoTransform>500000, 2, 0, 5000000, 0, -2</GeoTransform>"
    (path := file.with_suffix(".vrt")).write_text(
        f'<VRTDataset rasterXSize="{side}" rasterYSize="{side}">{place}{layers}</VRTDataset>'
    )
    return path


def test_a_vrt_gets_back_the_cut_that_its_source_had(db, tmp_path, monkeypatch):
    file, restored = tmp_path / "a.tif", []
    path = vrt_of(file, 200)

    def show(number):
        raster(file, np.moveaxis(np.array(photo(("astronaut", "coffee", "chelsea")[number]))[:200, :200], 2, 0))
        os.utime(file, ns=(number, number))
        db.ingest(path, workers=0)

    for number in range(3):
        show(number)
        db.tag("SELECT region_id FROM regions JOIN images USING (image_id) WHERE NOT missing", str(number))
    second = one(db, f"SELECT DISTINCT regions.image_id {TAGGED} WHERE tag = '1'")
    as_cut = jobs._as_cut
    monkeypatch.setattr(
        jobs, "_as_cut", lambda job, *rest: restored.extend(job.restored.cuts.values()) or as_cut(job, *rest)
    )
    show(1)
    assert {cut.image_id for cut in restored} == {second}
    assert column(db, f"SELECT DISTINCT tag {TAGGED} WHERE NOT missing") == ["1"]


def test_old_annotations_do_not_undo_a_move_of_a_vrts_source(db, tmp_path):
    path = vrt_of(part(tmp_path / "a.tif", right=400, bottom=400), 400)
    db.ingest(path, workers=0)
    coco = {
        "images": [{"id": 1, "file_name": "a.vrt", "width": 400, "height": 400}],
        "categories": [{"id": 1, "name": "face"}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [180, 80, 90, 100]}],
    }
    (notes := tmp_path / "faces.json").write_text(json.dumps(coco))
    db.add_objects(notes, workers=0)
    part(tmp_path / "a.tif", left=20, right=420, bottom=400)
    db.ingest(path, workers=0)
    assert one(db, "SELECT xmin * 400 FROM objects") == pytest.approx(160, abs=1)
    assert "has been edited since" in db.add_objects(notes, workers=0).warnings[str(path)]
    assert one(db, "SELECT xmin * 400 FROM objects") == pytest.approx(160, abs=1)
