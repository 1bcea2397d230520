"""Ids stay with their pictures, so that users' tables keep joining."""

import shutil
from datetime import datetime

import numpy as np
import pytest
from helpers import BLUE, GREEN, RED, bands, cli, column, dump, one, random_scene, save, scenes
from PIL import ExifTags, Image
from skimage import data as samples

import regionsql

PHOTO = samples.coffee()


def ids(db, name):
    found = "SELECT image_id, region_id FROM regions JOIN images USING (image_id) WHERE ends_with(path, ?) ORDER BY 2"
    return db.execute(found, [f"/{name}"]).fetchall()


def captioned(path, caption):
    exif = Image.Exif()
    exif.update({ExifTags.Base.ImageDescription: caption, ExifTags.Base.Model: caption})
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"2020:01:{len(caption):02} 10:00:00"
    return save(PHOTO, path, exif=exif)


@pytest.fixture
def folder(db, tmp_path):
    scenes(tmp_path / "in", 2)
    captioned(tmp_path / "in" / "cup.jpg", "a")
    db.ingest(tmp_path / "in", workers=0)
    db.execute("""ALTER TABLE regions ADD COLUMN stars INTEGER; UPDATE regions SET stars = region_id;
        CREATE TABLE tags (region_id BIGINT REFERENCES regions, image_id BIGINT REFERENCES images);
        INSERT INTO tags SELECT region_id, image_id FROM regions WHERE image_id = 3""")
    return tmp_path / "in"


@pytest.mark.parametrize("backup", [None, "cup.jpg_original", "a backup.jpg"])
def test_new_metadata_keeps_the_ids(db, folder, backup):
    before = ids(db, "cup.jpg")
    for caption in ("bb", "ccc"):
        if backup:
            shutil.copy2(folder / "cup.jpg", folder / backup)
        captioned(folder / "cup.jpg", caption)
        report = db.ingest(folder, workers=0)
        assert (ids(db, "cup.jpg"), report.errors, report.moved, db.check()) == (before, {}, 0, [])
        assert db.execute("SELECT camera, taken_at FROM images WHERE image_id = 3").fetchall() == [
            (caption, datetime(2020, 1, len(caption), 10))
        ]
    assert one(db, "SELECT bool_and(stars IS NOT DISTINCT FROM region_id) FROM regions WHERE image_id = 3")
    if backup:
        (folder / backup).replace(folder / "cup.jpg")
        db.ingest(folder, workers=0)
        assert (ids(db, "cup.jpg"), one(db, "SELECT image(3).camera")) == (before, "bb")


def test_two_copies_that_are_edited_alike_keep_their_own_ids(db, folder):
    shutil.copy(folder / "cup.jpg", folder / "twin.jpg")
    db.ingest(folder, workers=0)
    before = ids(db, "cup.jpg"), ids(db, "twin.jpg")
    for name in ("cup.jpg", "twin.jpg"):
        captioned(folder / name, "bb")
    assert (db.ingest(folder, workers=0).updated, (ids(db, "cup.jpg"), ids(db, "twin.jpg"))) == (2, before)


def test_a_photo_that_is_captioned_and_renamed_keeps_its_ids(db, folder):
    before = ids(db, "cup.jpg")
    (folder / "cup.jpg").unlink()
    captioned(folder / "best" / "coffee.jpg", "bb")
    db.ingest(folder, workers=0)
    assert (ids(db, "coffee.jpg"), one(db, "SELECT image(3).camera"), db.check()) == (before, "bb", [])


def test_a_new_picture_under_the_name_leaves_the_ids_with_the_old_one(db, folder):
    before = ids(db, "cup.jpg")
    (folder / "cup.jpg").rename(folder / "old.jpg")
    save(random_scene(7), folder / "cup.jpg")
    db.ingest(folder, workers=0)
    assert (ids(db, "old.jpg"), ids(db, "cup.jpg")[0][0]) == (before, 4)


def test_a_mask_keeps_the_ids_of_the_regions_that_it_keeps(db, tmp_path):
    photo, mask = save(bands(BLUE, GREEN, RED), tmp_path / "in" / "a.png"), np.zeros((120, 160), np.uint8)
    mask[30:], mask[60:] = 1, 2
    save(mask, tmp_path / "masks" / "a.png")
    db.ingest(photo, masks=tmp_path / "masks", workers=0)
    db.execute("ALTER TABLE regions ADD COLUMN note BIGINT; UPDATE regions SET note = mask_value")
    by_value = "SELECT mask_value, region_id, note FROM regions ORDER BY 1"
    save(mask, tmp_path / "masks" / "a.png", compress_level=0)
    assert (db.ingest(photo, workers=0).regions, db.execute(by_value).fetchall()) == (
        0,
        [(0, 2, 0), (1, 3, 1), (2, 1, 2)],
    )
    mask[100:] = 3
    save(mask, tmp_path / "masks" / "a.png")
    db.ingest(photo, workers=0)
    assert db.execute(by_value).fetchall() == [(0, 2, 0), (1, 3, 1), (2, 1, 2), (3, 4, None)]
    assert (column(db, "SELECT image_id FROM images"), db.check()) == ([1], [])


def test_a_rescan_mends_rows_and_keeps_ids(db, folder):
    before = dump(db)
    db.execute("UPDATE regions SET color = '#000000', contrast = 0; UPDATE images SET camera = 'x'; DELETE FROM edges")
    db.execute("UPDATE regions SET adcs = palette('red') WHERE image_id = 1")
    assert db.ingest(folder, workers=0).unchanged == 3
    report = db.ingest(folder, rescan=True, workers=0)
    assert (report.updated, report.unchanged, report.regions, dump(db)) == (3, 0, 0, before)


@pytest.mark.parametrize("edited", [False, True])
def test_an_original_gets_its_ids_back_from_a_backup(db, folder, tmp_path, edited):
    before = ids(db, "in/cup.jpg")
    shutil.copytree(folder, tmp_path / "backup")
    folder.rename(tmp_path / "unplugged")
    assert db.ingest(tmp_path / "backup", workers=0).moved == 3
    (tmp_path / "unplugged").rename(folder)
    if edited:
        captioned(folder / "cup.jpg", "bb")
    db.ingest(folder, workers=0)
    assert (ids(db, "in/cup.jpg"), len(ids(db, "backup/cup.jpg")), db.check()) == (before, len(before), [])
    assert db.ingest([tmp_path / "backup", folder], workers=0).unchanged == 6
    assert (ids(db, "in/cup.jpg"), one(db, "SELECT count(*) FROM former_paths")) == (before, 0)


def test_a_copy_at_an_old_name_takes_nothing_from_a_file_that_really_moved(db, folder):
    before = ids(db, "cup.jpg")
    (folder / "cup.jpg").rename(folder / "new.jpg")
    db.ingest(folder, workers=0)
    shutil.copy(folder / "new.jpg", folder / "cup.jpg")
    assert (db.ingest(folder, workers=0).added, ids(db, "new.jpg")) == (1, before)


@pytest.mark.parametrize("how", ["saved over", "moved over"])
def test_a_foreign_key_keeps_the_old_rows_and_stops_nothing(db, folder, how):
    before = ids(db, "cup.jpg")
    if how == "saved over":
        save(random_scene(7), folder / "cup.jpg")
    else:
        (folder / "000.png").replace(folder / "cup.jpg")
    scenes(folder, 2, start=20)
    report = db.ingest(folder, workers=0)
    kept = "SELECT image_id, region_id FROM regions JOIN images USING (image_id) WHERE missing ORDER BY 2"
    assert (report.errors, report.missing, db.execute(kept).fetchall(), db.check()) == ({}, 1, before, [])
    assert ids(db, "cup.jpg")[0][0] == (1 if how == "moved over" else 6)


def test_a_constraint_costs_that_one_file(db, folder):
    db.execute("DROP TABLE tags; CREATE UNIQUE INDEX one_a_day ON images (taken_at)")
    save(PHOTO[::2, ::2], folder / "a.jpg", exif=Image.open(folder / "cup.jpg").getexif())
    scenes(folder, 2, start=20)
    report = db.ingest(folder, workers=0)
    assert (report.added, list(report.errors), db.check()) == (2, [str(folder / "a.jpg")], [])


def test_an_ingest_in_which_all_fails_says_so_and_remembers_nothing(tmp_path):
    scenes(tmp_path / "in", 2)
    (tmp_path / "wrong").mkdir()
    assert cli("ingest", "a.duckdb", "in", "--masks", "wrong", cwd=tmp_path).returncode == 1
    done = cli("ingest", "a.duckdb", "in", cwd=tmp_path)
    assert (done.returncode, "2 added" in done.stderr) == (0, True)
    with regionsql.connect(tmp_path / "a.duckdb") as db:
        assert db.info()["segmenter"] == "ldqc"


@pytest.mark.parametrize("orientation", [2, 3, 6, 8])
def test_a_photo_that_is_turned_keeps_its_ids(db, tmp_path, orientation):
    pixels, exif = bands(RED, GREEN, BLUE), Image.Exif()
    by_color = "SELECT image_id, region_id, color_name(color) FROM regions ORDER BY ALL"
    db.ingest(save(pixels, tmp_path / "a.png"), workers=0)
    before = db.execute(by_color).fetchall()
    exif[ExifTags.Base.Orientation] = orientation
    assert db.ingest(save(pixels, tmp_path / "a.png", exif=exif), workers=0).updated == 1
    assert (db.execute(by_color).fetchall(), db.check()) == (before, [])


def test_a_rescan_that_mends_colours_keeps_the_regions(db, tmp_path):
    db.ingest(save(bands(RED, GREEN, BLUE), tmp_path / "a.png"), workers=0)
    db.ingest(save(255 - bands(RED, GREEN, BLUE), tmp_path / "misread.png"), workers=0)
    db.execute("UPDATE previews SET thumbnail = (SELECT thumbnail FROM previews WHERE image_id = 2)")
    before = ids(db, "a.png")
    db.ingest(tmp_path / "a.png", rescan=True, workers=0)
    assert ids(db, "a.png") == before


@pytest.mark.parametrize("turns", [0, 1])
def test_a_photo_that_is_compressed_again_keeps_every_region(db, folder, turns):
    areas = "SELECT region_id, round(area, 6), mask_value FROM regions WHERE image_id = 3 ORDER BY 1"
    db.execute("DROP TABLE tags")
    before, pixels = db.execute(areas).fetchall(), np.rot90(PHOTO, turns)
    save(pixels, folder / "cup.jpg", quality=40)
    assert db.ingest(folder, workers=0).regions == 0
    assert (db.execute(areas).fetchall(), db.check()) == (before, [])
    assert db.execute("SELECT height, width FROM images WHERE image_id = 3").fetchone() == pixels.shape[:2]
