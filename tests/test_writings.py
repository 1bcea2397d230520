"""Only `untag` and `prune --force` remove what a user wrote, and it stays on its part of the picture."""

import shutil

import numpy as np
import pyarrow as pa
import pytest
from edits import NAMES, RESHAPINGS, RETOUCHINGS, cropped, invoice, photo, shirt
from helpers import BLUE, GREEN, RED, bands, cli, column, encoded, one, save
from PIL import ExifTags, Image, ImageDraw, ImageOps
from rasterio import Affine
from test_rasters import NORTH_UP, geotiff

import regionsql
from regionsql.udfs.imaging.reader import read

EDITS = RESHAPINGS | RETOUCHINGS
TAGS = "SELECT tag, image_id, region_id FROM region_tags ORDER BY ALL"


def tag_all(db):
    db.execute("INSERT INTO region_tags SELECT image_id, region_id, 'region ' || region_id FROM regions")
    db.tag("SELECT image_id FROM images", "whole")
    return db.execute(TAGS).fetchall()


def missing_tags(db):
    return column(db, "SELECT tag FROM region_tags JOIN images USING (image_id) WHERE missing ORDER BY 1")


def region_map(db, image_id):
    ids = column(db, "SELECT region_id FROM regions WHERE image_id = ? ORDER BY label", [image_id])
    return np.array([*ids, 0], np.uint8)[db.labels(image_id)]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.mark.parametrize("edit", EDITS)
def test_tags_stay_on_their_parts_through_an_edit(db, folder, edit):
    for name in NAMES[:4]:
        photo(name).save(folder / f"{name}.jpg", quality=90)
    db.ingest(folder, workers=0)
    tags, images = tag_all(db), db.execute("SELECT image_id, parse_filename(path, true) FROM images").fetchall()
    maps = {image_id: region_map(db, image_id) for image_id, _ in images}
    for _, name in images:
        EDITS[edit](photo(name)).save(folder / f"{name}.jpg", quality=70)
    for rescan in (False, True):
        assert (db.ingest(folder, rescan=rescan, workers=0).updated, db.check()) == (4, [])
        assert [(tag, region) for tag, _, region in db.execute(TAGS).fetchall()] == [
            (tag, region) for tag, _, region in tags
        ]
        assert "whole" not in missing_tags(db) and ("crop" in edit or edit == "straightened" or not missing_tags(db))
        move = EDITS[edit] if edit in (*RESHAPINGS, "straightened") else lambda image: image
        for image_id, _ in images:
            now = region_map(db, image_id)
            for region_id in np.unique(maps[image_id]):
                part = Image.fromarray(np.uint8(maps[image_id] == region_id) * 128).convert("RGB")
                there = np.asarray(move(part))[..., 1] == 128
                if f"region {region_id}" in missing_tags(db):
                    assert there.mean() < 0.35 * (maps[image_id] == region_id).mean()
                elif region_id:
                    assert (now[there] == region_id).mean() > 0.8


@pytest.mark.parametrize("size", [(333, 500), (641, 427), (97, 61), (1501, 1001), (1200, 250)])
@pytest.mark.parametrize("orientation", [3, 6, 8])
def test_an_orientation_keeps_every_tag(db, folder, size, orientation):
    picture, exif = ImageOps.fit(photo("chelsea"), size), Image.Exif()
    picture.save(folder / "a.jpg")
    db.ingest(folder, workers=0)
    tags, exif[ExifTags.Base.Orientation] = tag_all(db), orientation
    picture.save(folder / "a.jpg", exif=exif)
    assert (db.ingest(folder, workers=0).regions, db.execute(TAGS).fetchall()) == (0, tags)


@pytest.mark.parametrize("edit", ["saved again", "turned", "grey", "cropped by 6 pixels"])
@pytest.mark.parametrize("old_folder_too", [False, True])
def test_tags_follow_photos_that_are_moved_renamed_and_edited(db, folder, tmp_path, edit, old_folder_too):
    for name in NAMES:
        photo(name).save(folder / f"{name}.png", compress_level=1)
    db.ingest(folder, workers=0)
    tags, ids = tag_all(db), {name: db.image_id(folder / f"{name}.png") for name in NAMES}
    (new := tmp_path / "new").mkdir()
    for place, name in enumerate(NAMES[1:]):
        EDITS[edit](photo(name)).save(new / f"{place}.jpg")
        (folder / f"{name}.png").unlink()
    report = db.ingest([folder, new] if old_folder_too else new, workers=0)
    assert (report.updated, report.added, report.missing, db.execute(TAGS).fetchall()) == (6, 0, 0, tags)
    assert [db.image_id(new / f"{place}.jpg") for place in range(6)] == [ids[name] for name in NAMES[1:]]


def test_frames_of_a_burst_that_are_renumbered_and_saved_again_keep_their_own_tags(db, folder, tmp_path):
    frames = [photo("coffee").copy() for _ in range(3)]
    for place, frame in enumerate(frames):
        frame.paste(photo("chelsea").resize((150, 100)), (200 * place, 280))
        frame.save(folder / f"{place}.png")
    db.ingest(folder, workers=0)
    tag_all(db)
    shutil.rmtree(folder)
    for name, frame in zip("cab", frames, strict=True):
        save(np.asarray(frame), folder / f"{name}.jpg")
    db.ingest(folder, workers=0)
    assert column(db, "SELECT parse_filename(path, true) FROM images ORDER BY image_id") == list("cab")


def test_two_photos_that_swap_names_and_are_saved_again(db, folder):
    for names in ("ab", "ba"):
        for name, picture in zip(names, ("coffee", "rocket"), strict=True):
            photo(picture).save(folder / f"{name}.jpg", quality=ord(name) - 20)
        db.ingest(folder, workers=0)
        tag_all(db)
    assert (db.image_id(folder / "b.jpg"), missing_tags(db), db.check()) == (1, [], [])


def pale(name):
    return Image.blend(Image.new("RGB", (400, 300), "white"), photo(name).resize((400, 300)), 0.08)


def mark(box, shape):
    image = Image.new("RGB", (400, 300), "#fafafa")
    getattr(ImageDraw.Draw(image), shape)(box, fill="#e0e4ee")
    return image


OTHERS = {
    "photos": lambda: (photo("coffee"), photo("chelsea").resize((600, 400))),
    "pale photos": lambda: (pale("coffee"), pale("rocket")),
    "pale shapes": lambda: (mark((30, 90, 150, 210), "ellipse"), mark((250, 90, 370, 210), "rectangle")),
    "invoices": lambda: (invoice(1), invoice(2)),
    "colourways": lambda: (shirt("blue"), shirt("red")),
    "flags": lambda: (Image.fromarray(bands(RED, GREEN, BLUE)), Image.fromarray(bands(GREEN, BLUE, RED))),
}


@pytest.mark.parametrize("kind", OTHERS)
def test_another_picture_leaves_the_old_rows_missing_until_their_own_is_back(db, folder, kind):
    (old, new), file = OTHERS[kind](), folder / "a.png"
    old.save(file)
    db.ingest(folder, workers=0)
    tags = tag_all(db)
    new.save(file)
    report = db.ingest(folder, workers=0)
    assert (report.added, report.updated, report.missing) == (1, 0, 1)
    assert "another picture" in report.warnings[str(file)]
    assert (db.execute(TAGS).fetchall(), len(missing_tags(db)), db.image_id(file)) == (tags, len(tags), 2)
    assert (db.prune(), db.ingest(folder, workers=0).unchanged, db.check()) == ([], 1, [])
    old.save(file, compress_level=0)
    db.ingest(folder, workers=0)
    assert (db.execute(TAGS).fetchall(), column(db, "SELECT path FROM images")) == (tags, [str(file)])


def with_ball(picture):
    picture = picture.copy()
    ImageDraw.Draw(picture).ellipse((0, 140, 100, 260), fill="#00c0ff")
    return picture


@pytest.mark.parametrize("how", ["cropped", "retouched"])
def test_a_part_that_is_gone_keeps_its_id_on_a_missing_image(db, folder, how):
    with_ball(photo("coffee")).save(file := folder / "a.png")
    db.ingest(folder, workers=0)
    ball = db.similar_regions("#00c0ff", 1)[0].region_id
    db.tag([ball], "ball"), db.tag([1], "whole", images=True)
    db.execute(f"CREATE TABLE notes (part BIGINT REFERENCES regions); INSERT INTO notes VALUES ({ball})")
    (cropped(left=0.17)(with_ball(photo("coffee"))) if how == "cropped" else photo("coffee")).save(file)
    db.close()
    assert "has lost a part" in cli("ingest", db.path, folder, "--workers", "0").stderr
    with regionsql.connect(db.path) as db:
        assert (missing_tags(db), db.image_id(file), db.check()) == (["ball"], 1, [])
        assert db.similar_regions("#00c0ff", 1)[0].region_id == ball
        db.execute("DROP TABLE notes")
        assert (len(db.prune()), len(db.prune(force=True)), column(db, "SELECT tag FROM region_tags")) == (
            0,
            1,
            ["whole"],
        )


WRITINGS = {
    "CREATE TABLE t (part BIGINT REFERENCES regions); INSERT INTO t VALUES (1)": "SELECT count(*) FROM t",
    "CREATE TABLE t (a BIGINT REFERENCES images, region_id BIGINT); INSERT INTO t VALUES (NULL, 1)": (
        "SELECT count(*) FROM t JOIN regions USING (region_id)"
    ),
    "ALTER TABLE images ADD stars INT; UPDATE images SET stars = 5 WHERE image_id = 1": "SELECT sum(stars) FROM images",
    "ALTER TABLE regions ADD seen BOOL DEFAULT false; UPDATE regions SET seen = region_id = 1": "SELECT count_if(seen) FROM regions",
    "ALTER TABLE edges ADD sure INT[] DEFAULT []; UPDATE edges SET sure = [1] WHERE src = 1": "SELECT sum(len(sure)) FROM edges",
    "CREATE TABLE t AS SELECT 1 AS sky_region_id": "SELECT count(*) FROM t JOIN regions ON region_id = sky_region_id",
    "CREATE TABLE t AS SELECT '1' AS cover_image_id": "SELECT count(*) FROM t JOIN images ON image_id = cover_image_id::INT",
    "CREATE TABLE t AS SELECT 1 AS query_id, 0 AS region_id": "SELECT count(*) FROM t JOIN regions r ON r.region_id = query_id",
}


@pytest.mark.parametrize("fate", ["deleted", "saved over", "moved over"])
@pytest.mark.parametrize("writing", WRITINGS)
def test_each_way_to_write_keeps_rows(db, folder, writing, fate):
    for name in NAMES[:3]:
        photo(name).reduce(2).save(folder / f"{name}.jpg")
    db.ingest(folder, workers=0)
    before, first = one(db.execute(writing), WRITINGS[writing]), folder / "chelsea.jpg"
    (folder / "rocket.jpg").unlink()
    if fate == "moved over":
        (folder / "coffee.jpg").replace(first)
    else:
        first.unlink() if fate == "deleted" else photo("coins").save(first)
    assert db.ingest(folder, workers=0).errors == {}
    assert (db.prune(), one(db, WRITINGS[writing]), db.check()) == ([str(folder / "rocket.jpg")], before, [])
    assert len(db.prune(force=True)) == ("REFERENCES regions" not in writing)


def test_ids_of_pruned_images_leave_a_column_one_of_ids(db, folder):
    files = [save(bands(color), folder / f"{place}.png") for place, color in enumerate([RED, GREEN, BLUE, (0, 0, 0)])]
    db.ingest(folder, workers=0)
    db.execute("CREATE TABLE albums AS SELECT unnest([1, 2, 3]) AS cover_image_id")
    files[0].unlink(), files[1].unlink()
    assert len(db.prune(force=True)) == 2
    files[2].unlink()
    assert list(db.prune().kept) == [str(files[2])]


def frame(name, shift=0):
    image = photo("coffee").crop((shift, 0, shift + 500, 400))
    if name:
        image.paste(photo(name).resize((110, 90)), (40, 250))
    return image


def test_frames_that_are_renumbered_keep_their_own_tags(db, folder):
    for place, name in enumerate(NAMES[1:6]):
        frame(name).save(folder / f"{place}.jpg")
    db.ingest(folder, workers=0)
    tag_all(db)
    for place in range(1, 5):
        (folder / f"{place}.jpg").replace(folder / f"{place - 1}.jpg")
    db.ingest(folder, workers=0)
    assert [db.image_id(folder / f"{place}.jpg") for place in range(4)] == [2, 3, 4, 5]


STRANGERS = {
    "the scene without its subject": lambda: (frame("chelsea"), frame(None)),
    "another subject": lambda: (frame("chelsea"), frame("astronaut")),
    "the next frame of a pan": lambda: (frame(None), frame(None, 40)),
    "another total": lambda: (invoice(1, "128.00"), invoice(1, "975.50")),
}


@pytest.mark.parametrize("name", ["new.png", "elsewhere/old.png"])
@pytest.mark.parametrize("kind", STRANGERS)
def test_a_look_alike_does_not_take_a_deleted_photos_tags(db, folder, kind, name):
    old, new = STRANGERS[kind]()
    old.save(folder / "old.png")
    db.ingest(folder, workers=0)
    tags = tag_all(db)
    (folder / "old.png").unlink(), save(np.asarray(new), folder / name)
    assert (db.ingest(folder, workers=0).added, len(missing_tags(db))) == (1, len(tags))


@pytest.mark.parametrize("how", ["in place", "while the original is unplugged"])
def test_the_parts_that_a_crop_took_come_back_with_the_original(db, folder, tmp_path, how):
    photo("coffee").save(folder / "a.jpg")
    db.ingest(folder, workers=0)
    tags, before = tag_all(db), region_map(db, 1)
    folder.rename(tmp_path / "away")
    edited = folder / "a.jpg" if how == "in place" else tmp_path / "exports" / "web.jpg"
    db.ingest(save(np.asarray(cropped(right=0.2, top=0.2)(photo("coffee"))), edited).parent, workers=0)
    assert missing_tags(db)
    shutil.copytree(tmp_path / "away", folder, dirs_exist_ok=True)
    db.ingest(folder, workers=0)
    assert (db.execute(TAGS).fetchall(), missing_tags(db), db.check()) == (tags, [], [])
    assert (region_map(db, 1) == before).all()


def test_a_photo_that_is_watermarked_on_its_way_to_another_folder(db, folder):
    for name in NAMES:
        photo(name).save(folder / f"{name}.jpg")
    db.ingest(folder, workers=0)
    tags = tag_all(db)
    for name in NAMES:
        (folder / f"{name}.jpg").unlink()
        save(np.asarray(RETOUCHINGS["watermarked"](photo(name))), folder / "web" / f"{name}.png")
    assert (db.ingest(folder, workers=0).updated, missing_tags(db), db.execute(TAGS).fetchall()) == (
        len(NAMES),
        [],
        tags,
    )


@pytest.mark.parametrize("batch", [1, 512])
def test_an_export_beside_a_restored_photo_takes_nothing(db, folder, monkeypatch, batch):
    monkeypatch.setattr("regionsql.ingest.writer.BATCH_IMAGES", batch)
    photo("coffee").save(folder / "a.jpg")
    db.ingest(folder, workers=0)
    tags = tag_all(db)
    cropped(right=0.2, top=0.2)(photo("coffee")).save(folder / "a.jpg")
    db.ingest(folder, workers=0)
    photo("coffee").save(folder / "a.jpg"), photo("coffee").reduce(2).save(folder / "small.jpg")
    assert (db.ingest(folder, workers=0).added, db.execute(TAGS).fetchall()) == (1, tags)


def test_a_merge_keeps_the_tags_of_a_file_that_is_cut_otherwise(db, folder, tmp_path):
    for quality in (90, 40):
        photo("coffee").save(folder / "a.jpg", quality=quality)
        db.ingest(folder, workers=0)
    with regionsql.connect(tmp_path / "other.duckdb") as other:
        other.ingest(folder, workers=0)
        tags, theirs = tag_all(other), region_map(other, 1)
    assert (theirs != region_map(db, 1)).any()
    for _ in range(2):
        db.merge(other.path)
        assert (sorted(column(db, "SELECT tag FROM region_tags")), db.check()) == ([tag for tag, *_ in tags], [])
    for tag, image_id, region_id in db.execute(f"FROM ({TAGS}) WHERE region_id > 0").fetchall():
        assert (region_map(db, image_id)[theirs == int(tag.split()[1])] == region_id).mean() > 0.5


def test_values_in_our_other_tables_stay(db, folder, tmp_path):
    save(bands(BLUE), folder / "a.png"), (folder / "bad.jpg").write_text("ruined")
    db.ingest(folder, workers=0)
    tables = ("ingest_errors", "ingested_folders", "ingest_settings")
    for table in tables:
        db.execute(f"ALTER TABLE {table} ADD note TEXT; UPDATE {table} SET note = 'mine'")
    counts = [one(db, f"SELECT count(note) FROM {table}") for table in tables]
    db.ingest([folder, save(bands(RED), tmp_path / "more" / "b.png").parent], rescan=True, workers=0)
    assert [one(db, f"SELECT count(note) FROM {table}") for table in tables] == counts


def test_a_note_on_an_error_outlasts_the_error(db, folder, tmp_path):
    for name in "abcd":
        (folder / f"{name}.png").write_text("ruined")
    db.ingest(folder, workers=0)
    db.execute(
        "ALTER TABLE ingest_errors ADD note TEXT; UPDATE ingest_errors SET note = 'ask' WHERE path NOT LIKE '%d.png'"
    )
    save(bands(BLUE), folder / "a.png"), save(bands(RED), folder / "d.png"), (folder / "b.png").unlink()
    for _ in range(2):
        assert list(db.ingest(folder, workers=0).errors) == [str(folder / "c.png")]
    notes = "SELECT reason = 'no longer fails', note FROM ingest_errors ORDER BY path"
    assert (db.execute(notes).fetchall(), db.info()["errors"]) == ([(True, "ask"), (True, "ask"), (False, "ask")], 1)
    with regionsql.connect(tmp_path / "other.duckdb") as other:
        other.ingest(save(bands(GREEN), folder / "c.png"), workers=0)
        other.merge(db.path), db.merge(other.path)
        assert other.execute(notes).fetchall() == db.execute(notes).fetchall() == [(True, "ask")] * 3
    (folder / "a.png").write_text("ruined again")
    db.ingest(folder, workers=0)
    assert db.execute(notes).fetchone() == (False, "ask")


NOTED_EDGES = "SELECT note, src, dst FROM edges WHERE note IS NOT NULL ORDER BY 1"


def note_edges(db, chosen="true"):
    db.execute(f"ALTER TABLE edges ADD note TEXT; UPDATE edges SET note = src || ' to ' || dst WHERE {chosen}")
    return db.execute(NOTED_EDGES).fetchall()


def test_a_note_on_an_edge_outlasts_the_border(db, folder):
    file, rows = save(bands(BLUE, GREEN, RED), folder / "a.png"), np.arange(120).repeat(160).reshape(120, -1)
    db.ingest(file, masks={"a": rows // 40}, workers=0)
    noted, edges = note_edges(db, "src = 1"), db.execute("FROM edges ORDER BY ALL").fetchall()
    report = db.ingest(file, masks={"a": np.where(rows % 40 < 2, -1, rows // 40)}, workers=0)
    assert (report.missing, db.execute(NOTED_EDGES).fetchall(), db.check()) == (0, noted, [])
    assert column(db, "SELECT border FROM edges") == [0]
    assert len(db.dissolve("SELECT region_id FROM regions")) == 3
    db.ingest(file, masks={"a": rows // 40}, workers=0)
    assert db.execute("FROM edges ORDER BY ALL").fetchall() == edges


@pytest.mark.parametrize("lost", [[2], [1, 2]])
def test_notes_on_edges_follow_their_regions_aside_and_back(db, folder, lost):
    file, mask = save(bands(BLUE, GREEN, RED), folder / "a.png"), np.arange(120).repeat(160).reshape(120, -1) // 40
    db.ingest(file, masks={"a": mask}, workers=0)
    noted = note_edges(db, "true")
    assert db.ingest(file, masks={"a": np.where(np.isin(mask, lost), -1, mask)}, workers=0).missing == 1
    assert (db.execute(NOTED_EDGES).fetchall(), db.check()) == (noted, [])
    db.ingest(file, masks={"a": mask}, workers=0)
    assert (db.execute(NOTED_EDGES).fetchall(), db.check(), db.info()["missing"]) == (noted, [], 0)
    assert one(db, "SELECT min(border) FROM edges") == 1


def test_a_note_on_an_edge_between_two_rasters(db, folder, tmp_path):
    pixels, beside = np.array(photo("astronaut"))[:240, :480], NORTH_UP * Affine.translation(240, 0)
    geotiff(folder / "a.tif", pixels[:, :240]), geotiff(folder / "b.tif", pixels[:, 240:], beside)
    db.ingest(folder, workers=0)
    noted = note_edges(db, "image_id = 1 AND dst IN (SELECT region_id FROM regions WHERE image_id = 2)")
    with regionsql.connect(tmp_path / "other.duckdb") as other:
        other.merge(db.path)
        assert (other.execute(NOTED_EDGES).fetchall(), other.check()) == (noted, []) and noted
        assert one(other, "SELECT min(border) FROM edges") > 0
    geotiff(folder / "b.tif", np.array(photo("coffee"))[:240, :240], beside)
    assert (db.ingest(folder, workers=0).missing, db.prune()) == (1, [])
    assert (db.execute(NOTED_EDGES).fetchall(), db.check()) == (noted, [])
    assert one(db, "SELECT max(border) FROM edges WHERE note IS NOT NULL") == 0
    assert (len(db.prune(force=True)), db.execute(NOTED_EDGES).fetchall(), db.check()) == (1, [], [])


def test_a_new_mask_leaves_a_tagged_region_that_it_drops(db, folder):
    file, mask = save(bands(BLUE, GREEN, RED), folder / "a.png"), np.arange(120).repeat(160).reshape(120, -1) // 40
    db.ingest(file, masks={"a": mask}, workers=0)
    tag_all(db)
    assert db.ingest(file, masks={"a": np.where(mask == 2, -1, mask)}, workers=0).missing == 1
    assert (missing_tags(db), db.check()) == (["region 3"], [])


def test_a_blob_that_is_replaced(db):
    for name in ("coffee", "rocket"):
        db.ingest(pa.table({"name": ["a"], "image": [encoded(photo(name))]}), workers=0)
        db.tag([db.image_id("a")], name, images=True)
    assert missing_tags(db) == ["coffee"]
    db.ingest(pa.table({"name": ["a"], "image": [encoded(photo("coffee"))]}), workers=0)
    assert (missing_tags(db), db.image_id("a"), db.embed(lambda _, labels: np.ones((labels.max() + 1, 2))).left) == (
        ["rocket"],
        1,
        {},
    )
    assert (db.prune(), len(db.prune(force=True)), db.check()) == ([], 1, [])


@pytest.mark.parametrize("tile_size", [256, 96])
def test_a_raster_that_is_retoned_and_partly_replaced(db, folder, tile_size):
    pixels = np.array(photo("astronaut"))[:480, :480]
    db.ingest(geotiff(folder / "a.tif", pixels), tile_size=tile_size, workers=0)
    db.execute("ALTER TABLE edges ADD sure BOOL; UPDATE edges SET sure = true WHERE image_id > 2")
    tag_all(db)
    values = one(db, "SELECT count(sure) FROM edges")
    db.ingest(folder, rescan=True, workers=0)
    assert one(db, "SELECT count(sure) FROM edges") == values
    first = column(db, "SELECT tag FROM region_tags WHERE image_id = 1 ORDER BY 1")
    pixels = (pixels * 0.9 + 12).astype(np.uint8)
    pixels[:tile_size, :tile_size] = np.array(photo("coffee").resize((tile_size,) * 2))
    report = db.ingest(geotiff(folder / "a.tif", pixels), workers=0)
    assert (report.updated, report.missing, missing_tags(db), db.check()) == (1, 1, first, [])
    assert one(db, "SELECT count(sure) FROM edges") == values


def test_a_table_that_references_itself_and_regions_stops_nothing(db, folder, toy):
    photo("coffee").save(folder / "a.jpg")
    db.ingest(folder, workers=0)
    db.execute("CREATE TABLE notes (id INT PRIMARY KEY, answers INT REFERENCES notes, part BIGINT REFERENCES regions)")
    for row in ((3, None, 1), (2, 3, 1), (1, 2, 2)):
        db.execute("INSERT INTO notes VALUES (?, ?, ?)", row)
    assert db.embed().images == 1
    RETOUCHINGS["grey"](photo("coffee")).save(folder / "a.jpg")
    assert db.ingest(folder, workers=0).updated == 1
    assert db.execute("FROM notes").fetchall() == [(3, None, 1), (2, 3, 1), (1, 2, 2)]


def test_a_merge_renumbers_ids_by_any_of_their_names(db, editable, folder):
    db.ingest(save(bands(RED, BLUE), folder / "a.png"), workers=0)
    editable.register("found", editable.similar_regions_batch([1, 9], 1).to_arrow_table())
    editable.execute("""CREATE TABLE pairs AS SELECT query_id, region_id, region_id AS sky_region_id,
            region_id::VARCHAR AS a_region_id, region_id::FLOAT AS b_region_id, region_id::DECIMAL(9, 0) AS c_region_id,
            [image_id] AS bestImageIds, 1000 + image_id AS flickr_image_id, '00' || image_id AS scan_image_id,
            0.5 / query_id AS region_id_score FROM found;
        ALTER TABLE images ADD same_as_image_id BIGINT; UPDATE images SET same_as_image_id = image_id""")
    meant = """SELECT (SELECT color FROM regions WHERE region_id = query_id), (SELECT color FROM regions WHERE region_id = sky_region_id),
        (SELECT path FROM images WHERE image_id = bestImageIds[1]), flickr_image_id, scan_image_id, region_id_score FROM pairs"""
    before = editable.execute(meant).fetchall()
    report = db.merge(editable.close() or editable.path)
    assert (db.execute(meant).fetchall(), one(db, "SELECT bool_and(same_as_image_id = image_id) FROM images")) == (
        before,
        True,
    )
    assert one(
        db,
        "SELECT bool_and([a_region_id::INT, b_region_id, c_region_id] = [region_id, region_id, region_id]) FROM pairs",
    )
    assert sum("left as it is" in note for note in report.warnings.values()) == 3


def test_a_blob_is_embedded_from_the_pixels_that_a_file_gives(db, folder):
    seen = []

    def record(image, labels):
        seen.append(image.astype(int))
        return np.ones((labels.max() + 1, 2))

    db.ingest(pa.table({"name": ["a"], "image": [content := encoded(photo("chelsea"))]}), workers=0)
    db.embed(record)
    assert np.array_equal(seen[0], read(content, 448).rgb)
