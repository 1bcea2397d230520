"""Objects through edits of their photos, merges and prunes."""

import json
import shutil

import numpy as np
import pytest
from annotated import coco, lay_out
from edits import cropped, photo
from helpers import RED, column, disc, one, save
from PIL import Image, ImageEnhance, ImageOps
from test_rasters import NORTH_UP, geotiff
from things import boxes, by_color, field, masks, rectangle

import regionsql
from regionsql.udfs.values import Window

SHAPE = (400, 600)
CUP, CORNER = disc(SHAPE, (290, 150), 100), rectangle(SHAPE, 5, 300, 60, 380)
EDITS = {
    "turned": lambda image: image.transpose(Image.Transpose.ROTATE_90),
    "mirrored": ImageOps.mirror,
    "halved": lambda image: image.resize((300, 200)),
    "cropped": cropped(top=0.05, right=0.15),
}


@pytest.fixture
def file(db, tmp_path):
    (tmp_path / "p").mkdir()
    photo("coffee").save(path := tmp_path / "p" / "a.png")
    db.ingest(path.parent, workers=0)
    db.add_objects({"a.png": [CUP, CORNER]})
    return path


def edit(db, file, image):
    image.save(file)
    report = db.ingest(file.parent, workers=0)
    assert db.check() == []
    return report


@pytest.mark.parametrize("name", EDITS)
def test_objects_follow_an_edit(db, file, name):
    before = db.execute("SELECT region_id, adcs FROM objects ORDER BY 1").fetchall()
    edit(db, file, edited := EDITS[name](photo("coffee")))
    for (region_id, shades), given in zip(before, (CUP, CORNER), strict=True):
        expected = np.asarray(EDITS[name](Image.fromarray(given)))
        found = masks(db)[region_id].pixels(Window(0, 0, *edited.size))
        assert (found & expected).sum() / (found | expected).sum() > 0.93
        assert one(db, f"SELECT adcs_dist(object({region_id}).adcs, ?)", [shades]) < 0.1


def test_what_a_crop_takes_goes_unless_it_is_written_on(db, file):
    cup, _ = masks(db)
    edit(db, file, cropped(left=0.15)(photo("coffee")))
    assert (list(masks(db)), one(db, "SELECT count(*) FROM images")) == ([cup], 1)


def test_a_tagged_object_waits_until_the_crop_is_undone(db, file):
    cup, corner = masks(db)
    db.tag(corner, "mine")
    assert "lost a part" in edit(db, file, cropped(left=0.15)(photo("coffee"))).warnings[str(file)]
    places = "SELECT region_id, missing FROM objects JOIN images USING (image_id) ORDER BY 1"
    assert db.execute(places).fetchall() == [(cup, False), (corner, True)]
    edit(db, file, photo("coffee"))
    assert db.execute(places).fetchall() == [(cup, False), (corner, False)]
    assert boxes(db)[1] == (5, 300, 55, 80)
    assert db.execute("SELECT image_id, region_id FROM region_tags").fetchall() == [(1, corner)]


def test_another_picture_does_not_inherit_objects(db, file):
    cup, _ = before = masks(db)
    db.execute(f"UPDATE objects SET class = 'cup' WHERE region_id = {cup}")
    edit(db, file, photo("astronaut"))
    assert column(db, "SELECT missing FROM objects JOIN images USING (image_id)") == [True, True]
    edit(db, file, photo("coffee"))
    assert column(
        db, "SELECT region_id FROM objects JOIN images USING (image_id) WHERE NOT missing ORDER BY 1"
    ) == list(before)


def test_a_rescan_changes_no_object(db, file, toy):
    db.embed()
    before = db.execute("FROM objects ORDER BY 1").fetchall()
    db.ingest(file.parent, rescan=True, workers=0)
    assert db.execute("FROM objects ORDER BY 1").fetchall() == before


def test_a_detector_looks_again_at_an_edit(db, tmp_path):
    pixels = np.array(photo("camera"))
    pixels[disc((512, 512), (400, 100), 30)] = RED
    db.ingest(file := save(pixels, tmp_path / "p" / "a.png"), workers=0)
    db.detect(by_color)
    [first] = masks(db)
    pixels[disc((512, 512), (450, 400), 12)] = RED
    assert edit(db, file, ImageOps.mirror(Image.fromarray(pixels))).objects == 1
    assert masks(db)[first].x == 82


def test_objects_keep_their_ground_when_a_raster_is_cropped(db, tmp_path):
    pixels = np.array(photo("astronaut").resize((1024, 1024)))
    db.ingest(path := geotiff(tmp_path / "a.tif", pixels), workers=0)
    db.add_objects({"a.tif": [disc((1024, 1024), (500, 300), 60)]})
    db.tag("FROM objects", "mine")
    place = "SELECT region_id, lon, lat, missing FROM objects JOIN images USING (image_id)"
    [before] = db.execute(place).fetchall()
    db.ingest(geotiff(path, pixels[40:, 60:], NORTH_UP * NORTH_UP.translation(60, 40)), workers=0)
    assert (db.execute(place).fetchall(), db.check()) == ([pytest.approx(before, abs=1e-4)], [])


def test_prune_takes_the_objects_along(db, file):
    photo("rocket").save(file.with_name("b.png"))
    db.ingest(file.parent, workers=0), db.tag(min(masks(db)), "mine"), file.unlink()
    assert (db.prune(), db.prune(force=True)) == ([], [str(file)])
    assert (masks(db), one(db, "SELECT count(*) FROM layer_images"), db.check()) == ({}, 0, [])


def test_a_merge_renumbers_objects_with_all_that_is_written_on_them(db, file, tmp_path):
    cup, corner = masks(db)
    db.tag(cup, "mine")
    db.execute(
        f"""ALTER TABLE objects ADD COLUMN note VARCHAR; UPDATE objects SET note = 'x' WHERE region_id = {corner};
        CREATE TABLE picks AS SELECT {cup} AS region_id"""
    )
    db.export(tmp_path / "export")
    with regionsql.connect(tmp_path / "other.duckdb") as other:
        other.ingest(save(field(), tmp_path / "f.png"), workers=0)
        for _ in range(2):
            other.merge(tmp_path / "export")
            assert (boxes(other), other.check()) == (boxes(db), [])
        first, second = masks(other)
        assert other.execute("SELECT image_id, region_id FROM region_tags").fetchall() == [(2, first)] != [(2, cup)]
        assert (column(other, "FROM picks"), one(other, f"SELECT object({second}).note")) == ([first], "x")
        assert other.execute("SELECT image_id, layer FROM layer_images").fetchall() == [(2, "added")]


def test_a_merge_joins_the_work_of_two_on_one_photo(db, file, tmp_path):
    cup, corner = masks(db)
    db.close()
    with regionsql.connect(shutil.copy(db.path, tmp_path / "theirs.duckdb")) as theirs:
        extras = [rectangle(SHAPE, left, 0, left + 40, 40) for left in (500, 560)]
        theirs.add_objects({"a.png": [CUP, *extras]}), theirs.add_objects({"a.png": [CUP]}, "second")
        theirs.execute(f"UPDATE objects SET class = 'cup' WHERE region_id = {cup}")
        theirs.tag("FROM objects WHERE object_mask.x = 560", "mine")
    with regionsql.connect(db.path) as ours:
        ours.merge(theirs.path)
        assert [box[0] for box in boxes(ours, "layer = 'added'")] == [191, 5, 560]
        assert (one(ours, f"SELECT object({cup}).class"), corner in masks(ours), ours.check()) == ("cup", True, [])
        assert one(ours, f"SELECT touches(o, object({cup})) FROM objects o WHERE layer = 'second'")
        ours.execute(f"UPDATE objects SET class = 'mug' WHERE region_id = {cup}")
        with pytest.raises(regionsql.LibraryError, match="make them agree"):
            ours.merge(theirs.path)


PLACES = "SELECT region_id, tile_x + object_mask.x, object_mask.width FROM objects JOIN images USING (image_id) WHERE NOT missing"


def ground(left, right):
    """Three tiles, with a red thing that reaches from one column to another."""
    pixels = np.array(photo("camera").resize((1536, 512))) // 2
    pixels[200:260, left:right] = RED
    return pixels


@pytest.mark.parametrize("is_tagged", [False, True])
@pytest.mark.parametrize(
    ("thing", "kept", "expected"),
    [((400, 600), (512, 1536), (0, 88)), ((900, 1100), (0, 1024), (900, 124)), ((440, 560), (300, 1536), (140, 120))],
)
def test_what_is_left_of_an_object_stays_when_a_raster_is_trimmed(db, tmp_path, thing, kept, expected, is_tagged):
    db.ingest(path := geotiff(tmp_path / "a.tif", pixels := ground(*thing)), workers=0)
    db.add_objects({"a.tif": [rectangle((512, 1536), thing[0], 200, thing[1], 260)]})
    [own] = masks(db)
    db.tag([own] * is_tagged, "mine")
    report = db.ingest(geotiff(path, pixels[:, slice(*kept)], NORTH_UP * NORTH_UP.translation(kept[0], 0)), workers=0)
    assert db.execute(PLACES).fetchall() == [pytest.approx((own, *expected), abs=2)]
    assert (report.missing, db.check()) == (0, [])


def test_a_thing_grows_whole_when_its_raster_is_extended(db, tmp_path):
    pixels = ground(900, 1300)
    db.ingest(path := geotiff(tmp_path / "a.tif", pixels[:, :1024]), workers=0)
    db.detect(by_color), db.tag("FROM objects", "mine")
    [own] = masks(db)
    db.ingest(geotiff(path, pixels), workers=0)
    assert db.execute(PLACES).fetchall() == [(own, 900, 400)]


@pytest.mark.parametrize("by_ingest", [False, True])
def test_annotations_that_have_not_changed_leave_moved_objects_alone(db, tmp_path, by_ingest):
    lay_out(
        tmp_path, {"p/a.png": np.asarray(photo("coffee")), "c.json": coco({"bbox": [50, 60, 100, 80]}, size=(600, 400))}
    )

    def add():
        report = db.ingest(tmp_path / "p", masks=tmp_path / "c.json" if by_ingest else None, workers=0)
        return report if by_ingest else db.add_objects(tmp_path / "c.json")

    add()
    before, original = masks(db).keys(), (file := tmp_path / "p" / "a.png").read_bytes()
    ImageOps.mirror(photo("coffee")).save(file)
    assert "its objects have moved with it" in add().warnings[str(file)]
    assert (masks(db).keys(), boxes(db)) == (before, [(450, 60, 100, 80)])
    file.write_bytes(original)
    assert (add().warnings, masks(db).keys(), boxes(db)) == ({}, before, [(50, 60, 100, 80)])
    assert one(db, "SELECT as_given.box FROM objects") == [50, 60, 100, 80]


@pytest.mark.parametrize("correction", ["one fewer", "one more", "a class"])
def test_a_correction_does_not_send_moved_objects_back(db, file, tmp_path, correction):
    content = coco({"bbox": [50, 60, 100, 80]}, {"bbox": [400, 200, 50, 50]}, size=(600, 400))
    lay_out(tmp_path, {"c.json": content}), db.add_objects(tmp_path / "c.json")
    edit(db, file, ImageOps.mirror(photo("coffee")))
    before, listed = boxes(db), content["annotations"]
    content["categories"].append({"id": 2, "name": "cup"})
    content["annotations"] = {
        "one fewer": listed[:1],
        "one more": [*listed, listed[0] | {"id": 3, "bbox": [5, 5, 9, 9]}],
        "a class": [listed[0] | {"category_id": 2}, listed[1]],
    }[correction]
    lay_out(tmp_path, {"c.json": content})
    assert "was not applied" in db.add_objects(tmp_path / "c.json").warnings[str(file)]
    assert boxes(db) == before


@pytest.mark.parametrize(("name", "x"), [("halved", 0.25), ("mirrored", 0.75)])
def test_labels_for_the_edited_picture_are_applied(db, file, tmp_path, name, x):
    lay_out(tmp_path, {"y/a.txt": "0 0.25 0.5 0.2 0.2"}), db.add_objects(tmp_path / "y")
    edit(db, file, EDITS[name](photo("coffee")))
    lay_out(tmp_path, {"y/a.txt": f"0 {x} 0.5 0.2 0.2\n0 0.5 0.1 0.1 0.1"})
    report = db.add_objects(tmp_path / "y")
    assert (report.warnings, report.matched, report.added) == ({}, 1, 1)


@pytest.mark.parametrize("is_trimmed", [False, True])
def test_a_correction_is_applied_where_edits_have_left_the_others_in_place(db, file, is_trimmed):
    corners = [(50, 60, 150, 140), (200, 200, 250, 250), (500, 20, 590, 60)]
    db.add_objects({"a.png": {"boxes": corners}}, layer="boxes")
    if is_trimmed:
        edit(db, file, photo("coffee").crop((0, 0, 550, 400)))
    else:
        (
            edit(db, file, EDITS["turned"](photo("coffee"))),
            edit(db, file, ImageEnhance.Color(photo("coffee")).enhance(1.05)),
        )
    report = db.add_objects({"a.png": {"boxes": [*corners[:2], (500, 20, 550, 60), (5, 5, 9, 9)]}}, layer="boxes")
    assert (report.warnings, report.matched, report.added) == ({}, 3, 1)


SLOPE = np.fromfunction(lambda y, x: y > 150 + 0.4 * x, SHAPE)
DIAGONAL = np.fromfunction(lambda y, x: abs(x - y - 100) < 2, SHAPE)
PETS = [{"box": (50, 100, 150, 200), "class": "cat"}, {"box": (450, 100, 550, 200), "class": "dog"}]
TWINS = [each | {"class": "cat"} for each in PETS]
SCENE = {"box": (0, 0, 600, 400), "class": "scene"}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([SLOPE, ~SLOPE], None),
        ([DIAGONAL], None),
        (PETS, None),
        ([*TWINS, {"box": (20, 20, 80, 80)}], [*TWINS, {"box": (20, 20, 82, 80)}]),
        ([SCENE, PETS[0]], [SCENE, PETS[0] | {"box": (50, 100, 152, 200)}]),
    ],
)
def test_boxes_that_a_mirror_leaves_in_place_do_not_bring_old_labels_back(db, file, before, after):
    db.add_objects({"a.png": before}, layer="old"), edit(db, file, ImageOps.mirror(photo("coffee")))
    moved = db.execute(rows := "SELECT region_id, class, cx FROM objects ORDER BY 1").fetchall()
    assert "has been edited" in db.add_objects({"a.png": after or before}, layer="old").warnings[str(file)]
    assert db.execute(rows).fetchall() == moved


def test_a_label_may_be_deleted_after_a_resize(db, file, tmp_path):
    lay_out(tmp_path, {"y/a.txt": "0 0.5 0.5 0.4 0.4\n1 0.1 0.1 0.1 0.1"}), db.add_objects(tmp_path / "y")
    edit(db, file, EDITS["halved"](photo("coffee"))), lay_out(tmp_path, {"y/a.txt": "0 0.5 0.5 0.4 0.4"})
    report = db.add_objects(tmp_path / "y")
    assert (report.warnings, report.matched, report.removed) == ({}, 1, 1)


def test_fractions_no_longer_fit_after_a_trim_that_cuts_no_object(db, file, tmp_path):
    lay_out(tmp_path, {"y/a.txt": (line := "0 0.5 0.5 0.4 0.4")}), db.add_objects(tmp_path / "y")
    db.remove_objects("added"), edit(db, file, photo("coffee").crop((0, 0, 540, 400)))
    lay_out(tmp_path, {"y/a.txt": f"{line}\n1 0.1 0.1 0.1 0.1"})
    assert "was not applied" in db.add_objects(tmp_path / "y").warnings[str(file)]
    assert boxes(db) == [(180, 120, 240, 160)]


def test_a_correction_is_applied_after_a_trim_that_took_an_object(db, file):
    corners = [(50, 60, 150, 140), (560, 20, 590, 60)]
    db.add_objects({"a.png": {"boxes": corners}}, layer="boxes"), edit(db, file, photo("coffee").crop((0, 0, 562, 400)))
    report = db.add_objects({"a.png": {"boxes": [*corners, (5, 5, 9, 9)]}}, layer="boxes")
    assert (report.warnings, report.matched) == ({}, 1) and (5, 5, 4, 4) in boxes(db, "layer = 'boxes'")


def test_a_tag_does_not_go_to_the_label_that_takes_its_place_in_a_list(db, file):
    cup, _ = masks(db)
    db.tag(cup, "mine"), db.add_objects({"a.png": [CORNER]})
    db.remove_objects("added", where=f"region_id != {cup}"), db.add_objects({"a.png": [CORNER]})
    assert (len(masks(db)), masks(db)[cup].area) == (2, CUP.sum())


def test_a_retouch_lets_no_part_grow_into_its_whole(db, file):
    shown = [rectangle(SHAPE, 200, 100, 260, 160)]
    db.detect(lambda _: [{"mask": each} for each in shown])
    db.tag("FROM objects WHERE layer = 'detected'", "part")
    shown[0] = rectangle(SHAPE, 200, 100, 380, 160)
    edit(db, file, ImageEnhance.Brightness(photo("coffee")).enhance(1.1))
    assert boxes(db, "layer = 'detected'") == [(200, 100, 60, 60), (200, 100, 180, 60)]


def test_a_layer_that_you_rename_may_be_filled_as_before(db, file):
    db.execute("UPDATE objects SET layer = 'truth'")
    assert db.add_objects({"a.png": [CUP, CORNER]}, layer="truth").matched == 2
    assert db.add_objects({"a.png": [CUP]}, layer="truth").removed == 1


def test_a_speck_that_edits_have_shifted_is_still_its_annotation(db, file):
    db.add_objects(given := {"a.png": [rectangle(SHAPE, 301, 101, 302, 102)]}, layer="specks")
    db.tag("FROM objects WHERE layer = 'specks'", "mine")
    edit(db, file, photo("coffee").resize((200, 133))), edit(db, file, photo("coffee"))
    # Rounding may leave it anywhere nearby.
    db.execute("UPDATE objects SET object_mask = struct_update(object_mask, x := 303) WHERE layer = 'specks'")
    report = db.add_objects(given, layer="specks")
    assert (report.matched, report.added, boxes(db, "layer = 'specks'")) == (1, 0, [(301, 101, 1, 1)])


@pytest.mark.parametrize("is_same_detector", [True, False])
def test_a_detection_grows_back_when_a_crop_is_undone(db, tmp_path, monkeypatch, is_same_detector):
    pixels = np.array(photo("coffee").convert("L").convert("RGB"))
    pixels[rectangle(SHAPE, 10, 20, 130, 60)] = RED
    db.ingest(path := save(pixels, tmp_path / "p" / "a.png"), workers=0), db.detect(by_color)
    [cut] = masks(db)
    db.execute("UPDATE objects SET class = 'mine'")
    edit(db, path, cropped(left=0.15)(Image.fromarray(pixels)))
    monkeypatch.setattr("regionsql.finding.detect._functions", {})
    edit(db, path, Image.fromarray(pixels))
    db.detect(by_color if is_same_detector else lambda image: by_color(image))
    assert (len(masks(db)), masks(db)[cut].area) == ((1, 4800) if is_same_detector else (2, 1600))


def test_an_object_that_you_move_to_another_layer_stays_there(db, file):
    db.add_objects({"a.png": [rectangle(SHAPE, 400, 20, 500, 60)]}, layer="guesses")
    db.execute("UPDATE objects SET layer = 'added' WHERE layer = 'guesses'")
    edit(db, file, ImageEnhance.Brightness(photo("coffee")).enhance(1.1))
    report = db.add_objects({"a.png": [CUP]})
    assert (report.removed, report.kept, boxes(db)[1]) == (1, 1, (400, 20, 100, 40))


def test_adding_again_mends_what_an_undone_crop_had_cut(db, file):
    db.add_objects(given := {"a.png": [CUP, CORNER, rectangle(SHAPE, 10, 20, 130, 60)]})
    (cup, _, cut), original = masks(db), photo("coffee")
    db.tag([cut], "mine")
    edit(db, file, cropped(left=0.15)(original)), edit(db, file, original)
    assert db.add_objects(given).added == 1
    assert (len(masks(db)), masks(db)[cut].area, masks(db)[cup].area) == (3, 4800, CUP.sum())


def test_an_ingest_of_a_retouched_photo_restores_nothing(db, tmp_path):
    content = coco({"bbox": [50, 60, 100, 80]}, {"bbox": [300, 60, 100, 80]}, size=(600, 400))
    lay_out(tmp_path, {"p/a.png": np.asarray(photo("coffee")), "c.json": content})
    db.ingest(tmp_path / "p", masks=tmp_path / "c.json", workers=0)
    db.remove_objects("masks", where="mask_value = 1")
    assert edit(db, tmp_path / "p" / "a.png", ImageEnhance.Brightness(photo("coffee")).enhance(1.1)).warnings == {}
    assert boxes(db) == [(300, 60, 100, 80)]


@pytest.mark.parametrize("size", [(300, 200), (150, 100)])
def test_thin_things_outlast_a_shrinking(db, file, size):
    lines = [rectangle(SHAPE, x, 50, x + 1, 350) for x in range(100, 500, 41)]
    db.add_objects({"a.png": [*lines, rectangle(SHAPE, 20, 20, 21, 21)]})
    edit(db, file, photo("coffee").resize(size))
    scale = size[0] / 600
    assert np.allclose(boxes(db)[:-1], [(x * scale, 50 * scale, 1, 300 * scale) for x in range(100, 500, 41)], atol=1)
    assert len(boxes(db)) == 11


def test_labels_leave_out_what_an_edit_has_taken_away(db, file, tmp_path):
    db.tag("FROM objects", "mine")
    edit(db, file, cropped(left=0.15)(photo("coffee")))
    content = json.loads(db.export(tmp_path / "out.json", format="coco", layer="added").read_text())
    assert ([each["file_name"] for each in content["images"]], len(content["annotations"])) == (["a.png"], 1)
