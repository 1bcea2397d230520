"""Annotations and predictions as objects."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from annotated import BOX, LINE, coco, lay_out, picture
from helpers import cli, column, disc, encoded, one, save
from PIL import Image
from pycocotools import mask as rle
from things import boxes, masks, rectangle

import regionsql
from regionsql import ArgumentError
from regionsql.udfs.values import Window

SHAPE, FRAME = (100, 200), Window(0, 0, 200, 100)
THING = rectangle(SHAPE, 20, 20, 80, 60)


def runs(mask):
    found = rle.encode(np.asfortranarray(mask, np.uint8))
    return found | {"counts": found["counts"].decode()}


@pytest.fixture
def two(db, tmp_path):
    lay_out(tmp_path, {"images/a.png": None, "images/b.png": None})
    db.ingest(tmp_path / "images", workers=0)
    return db


def added(db, folder, files, source, *arguments, **options):
    lay_out(folder, files)
    return db.add_objects(folder / source, *arguments, **options)


@pytest.mark.parametrize("seed", range(5))
def test_masks_are_those_that_pycocotools_draws(two, tmp_path, seed):
    random = np.random.default_rng(seed)
    polygons, noise = random.uniform(-20, 190, (2, 10)).round(2).tolist(), random.random(SHAPE) < 0.5
    whole = np.ones(SHAPE, bool)
    content = coco({"segmentation": polygons}, {"segmentation": runs(noise)}, {"segmentation": runs(whole)})
    added(two, tmp_path, {"c.json": content}, "c.json")
    expected = [rle.decode(rle.merge(rle.frPyObjects(polygons, *SHAPE))), noise, whole]
    assert all(map(np.array_equal, (mask.pixels(FRAME) for mask in masks(two).values()), expected))


def test_all_that_coco_says_is_kept(two, tmp_path):
    crowd = {"id": 900, "segmentation": runs(THING), "iscrowd": 1, "area": 7.5, "bbox": [1, 2, 3, 4]}
    report = added(two, tmp_path, {"truth.json": coco(crowd, {"id": "41", "bbox": BOX, "score": 0.25})}, "truth.json")
    assert (report.added, report.layer, report.errors, report.warnings) == (2, "truth", {}, {})
    assert two.execute(
        "SELECT mask_value, class, iscrowd, score, as_given.box, as_given.area, as_given.polygons FROM objects ORDER BY 1"
    ).fetchall() == [(41, "thing", False, 0.25, BOX, None, []), (900, "thing", True, None, [1, 2, 3, 4], 7.5, None)]
    assert two.execute("SELECT image_id, given_id, given_name FROM layer_images").fetchall() == [(1, 1, "a.png")]
    assert one(two, "SELECT iou(a, b) FROM objects a, objects b WHERE a.region_id < b.region_id") == 1


def test_ingest_keeps_the_uncarved_objects(db, tmp_path):
    lay_out(tmp_path, {"a.png": None, "c.json": coco({"bbox": [10, 10, 100, 80]}, {"bbox": [11, 11, 99, 79]})})
    assert db.ingest(tmp_path, masks=tmp_path / "c.json", workers=0).objects == 2
    assert column(db, "SELECT object_mask.pixels FROM objects WHERE layer = 'masks' ORDER BY 1") == [99 * 79, 8000]
    before = masks(db).keys()
    assert db.ingest(tmp_path, workers=0).objects == 0
    lay_out(tmp_path, {"c.json": coco({"bbox": [10, 10, 100, 80], "iscrowd": 1})})
    db.ingest(tmp_path, workers=0)
    assert db.execute("SELECT region_id, iscrowd FROM objects").fetchall() == [(min(before), True)]


def test_a_corrected_file_keeps_ids_tags_and_classes(two, tmp_path):
    far, wrong = {"bbox": [150, 10, 20, 20]}, {"bbox": [100, 70, 20, 20]}
    added(two, tmp_path, {"c.json": coco({"bbox": BOX}, far, wrong)}, "c.json")
    first, second, _ = masks(two)
    two.tag(second, "mine"), two.execute(f"UPDATE objects SET class = 'cat' WHERE region_id = {first}")
    report = added(two, tmp_path, {"c.json": coco({"bbox": [22, 20, 60, 40]})}, "c.json")
    assert (report.added, report.matched, report.removed, report.kept) == (0, 1, 1, 1)
    assert two.execute("SELECT region_id, class, object_mask.x FROM objects ORDER BY 1").fetchall() == [
        (first, "cat", 22),
        (second, "thing", 150),
    ]
    assert two.add_objects(tmp_path / "c.json").unchanged == 1


@pytest.mark.parametrize(
    ("line", "score"), [(LINE, None), (f"{LINE} 0.75", 0.75), ("0 .1 .2 .4 .2 .4 .6 .1 .6 0.5", 0.5)]
)
def test_yolo(two, tmp_path, line, score):
    added(two, tmp_path, {"labels/a.txt": line, "data.yaml": "names: [cat, dog]\ntrain: images"}, "data.yaml", "yolo")
    assert (boxes(two), two.execute("SELECT class, score FROM objects").fetchall()) == ([tuple(BOX)], [("cat", score)])
    assert one(two, "SELECT [(each.id, each.name) FOR each IN categories] FROM object_layers") == [
        (0, "cat"),
        (1, "dog"),
    ]


@pytest.mark.parametrize(
    "stack",
    [
        [{"segmentation": THING, "predicted_iou": 0.5}],
        [{"segmentation": runs(THING), "score": np.float32(0.5)}],
        {"masks": THING[None], "scores": np.array([0.5])},
    ],
)
def test_stacks_with_scores(two, stack):
    two.add_objects({"b": stack})
    assert (boxes(two), two.execute("SELECT image_id, score FROM objects").fetchall()) == ([tuple(BOX)], [(2, 0.5)])


@pytest.mark.parametrize(
    "files",
    [
        {"sam/b.json": [{"segmentation": runs(THING), "predicted_iou": 0.5}], "sam/a.json": []},
        {
            "sam/b.json": {
                "image": {"file_name": "b.png"},
                "annotations": [{"segmentation": runs(THING), "predicted_iou": 0.5}],
            }
        },
        {"sam/b/metadata.csv": "id,area,predicted_iou\r\n0,1,0.5\r\n", "sam/b/0.png": THING.astype(np.uint8) * 255},
        {"sam/b/metadata.csv": "ID; Predicted_IoU\n0.0; 0.5\n  \n", "sam/b/0.png": THING.astype(np.uint8) * 255},
    ],
)
def test_the_files_of_sam(two, tmp_path, files):
    added(two, tmp_path, files, "sam")
    assert (boxes(two), two.execute("SELECT image_id, score FROM objects").fetchall()) == ([tuple(BOX)], [(2, 0.5)])


def test_a_label_image_has_an_object_for_each_value_but_0(two, tmp_path):
    cells = (THING * 7 + disc(SHAPE, (150, 50), 9) * 300).astype(np.uint16)
    added(two, tmp_path, {"cells/a_cp_masks.png": cells}, "cells")
    assert two.execute("SELECT mask_value, object_mask.pixels FROM objects ORDER BY 1").fetchall() == [
        (7, 2400),
        (300, (cells == 300).sum()),
    ]


def test_results_go_by_the_ids_of_their_set(two, tmp_path):
    results = [{"image_id": 1, "category_id": 1, "bbox": BOX, "score": 0.5}]
    lay_out(tmp_path, {"b.json": coco(name="b.png"), "a.json": coco(), "r.json": results})
    found = "SELECT image_id, class, score FROM objects WHERE layer = ?"
    with pytest.raises(ArgumentError, match="ids_from"):
        two.add_objects(tmp_path / "r.json")
    two.add_objects(tmp_path / "r.json", "by file", ids_from=tmp_path / "b.json")
    two.add_objects(tmp_path / "b.json"), two.add_objects(results, "by the library")
    two.add_objects(tmp_path / "a.json")
    with pytest.raises(ArgumentError, match=r"image 1, which is both .*a\.png and .*b\.png"):
        two.add_objects(tmp_path / "r.json")
    two.add_objects(tmp_path / "r.json", "by layer", ids_from="b")
    for layer in ("by file", "by the library", "by layer"):
        assert two.execute(found, [layer]).fetchall() == [(2, "thing", 0.5)]


def test_results_that_name_their_files(db, tmp_path):
    lay_out(tmp_path, {"000139.png": None, "b.png": None})
    db.ingest(tmp_path, workers=0)
    results = [{"image_id": key, "category_id": 1, "bbox": BOX} for key in (139, "b", 140)]
    report = db.add_objects(results, classes=["cat", "dog"])
    assert db.execute("SELECT image_id, class FROM objects ORDER BY 1").fetchall() == [(1, "dog"), (2, "dog")]
    assert "image 140, which is not listed" in report.warnings["the source"]


@pytest.mark.parametrize("as_blob", [False, True])
def test_objects_drawn_on_stored_pixels_are_turned_upright(db, tmp_path, as_blob):
    exif = Image.Exif()
    exif[274] = 6
    lay_out(tmp_path, {"c.json": coco()})
    source = save(picture(), tmp_path / "a.png", exif=exif.tobytes())
    if as_blob:
        source = pa.table({"name": ["a.png"], "content": [source.read_bytes()]})
        (tmp_path / "a.png").unlink()
    db.ingest(source, masks=tmp_path / "c.json", drawn_on="stored", workers=0)
    assert (boxes(db), column(db, "SELECT color FROM objects")) == ([(40, 20, 40, 60)], ["#dc1e1e"])


def test_what_is_wrong_is_named_and_the_rest_is_added(two, tmp_path):
    content = coco({"bbox": BOX}, {"bbox": [300, 300, 5, 5]}, {"segmentation": [[5.1, 5.1, 5.2, 5.1, 5.2, 5.2]]})
    content["images"] += [{"id": 2, "file_name": "b.png", "width": 9, "height": 9}, {"id": 3, "file_name": "c.png"}]
    report = added(two, tmp_path, {"c.json": content}, "c.json")
    assert boxes(two) == [tuple(BOX), (5, 5, 1, 1)]
    assert "thing 2 has no pixel in the image" in report.warnings[str(tmp_path / "images" / "a.png")]
    assert "is 9 × 9 pixels" in report.errors[str(tmp_path / "images" / "b.png")]
    assert "1 annotated image is not in the library" in report.warnings[str(tmp_path / "c.json")]


def test_one_warning_names_what_cannot_be_read_and_what_cannot_be_drawn(two, tmp_path):
    content = coco({"bbox": BOX}, {"bbox": [300, 300, 5, 5]}, {"bbox": [1, 2]})
    [warning] = added(two, tmp_path, {"c.json": content}, "c.json").warnings.values()
    assert "thing 2 has no pixel in the image" in warning
    assert "annotation 3" in warning


def test_a_file_that_is_away_is_done_later(two, tmp_path):
    photo = tmp_path / "images" / "a.png"
    photo.rename(tmp_path / "away")
    assert list(two.add_objects({"a": [THING], "b": [THING]}).errors) == [str(photo)]
    (tmp_path / "away").rename(photo)
    report = two.add_objects({"a": [THING], "b": [THING]})
    assert (report.added, report.unchanged, report.errors) == (1, 1, {})


def test_the_limit_on_objects_in_an_image(db, monkeypatch):
    monkeypatch.setattr("regionsql.finding.importing.MAX_OBJECTS", 2)
    db.ingest(pa.table({"name": ["a.png"], "content": [encoded(picture())]}), workers=0)
    assert db.add_objects({"a.png": [THING] * 2}).added == 2
    assert "has 3 objects, and a layer takes 2" in db.add_objects({"a.png": [THING] * 3}).errors["a.png"]
    assert len(masks(db)) == 2


@pytest.mark.parametrize(
    ("source", "cause"),
    [({"z.png": [THING]}, "ingest them first"), (3, "source must be"), ([], "is empty"), ({}, "no annotations")],
)
def test_refusals_leave_no_layer(two, source, cause):
    with pytest.raises(ArgumentError, match=cause):
        two.add_objects(source)
    assert one(two, "SELECT count(*) FROM object_layers") == 0


def test_workers_give_the_same_rows(two, monkeypatch):
    monkeypatch.setattr("regionsql.finding.importing._WORTH_WORKERS", 1)
    (
        two.add_objects({"a": [THING], "b": [~THING]}, "here", workers=0),
        two.add_objects({"a": [THING], "b": [~THING]}, "there", workers=2),
    )
    assert column(two, "SELECT count(*) FROM objects GROUP BY image_id, object_mask, adcs, texture") == [2, 2]


def test_the_commands(two, tmp_path):
    two.close()
    (tmp_path / "c.json").write_text(json.dumps(coco()), encoding="utf-16")
    assert (
        "1 new object in 1 image, in the layer mine"
        in cli("add-objects", two.path, tmp_path / "c.json", "--layer", "mine").stderr
    )
    found = cli("search", two.path, "red", "--layer", "mine").stdout.splitlines()
    with regionsql.connect(two.path, read_only=True) as db:
        assert [int(line.split(",")[0]) for line in found[1:]] == list(masks(db))
    assert cli("remove-objects", two.path, "mine").stderr == "1 object removed\n"


def test_adding_again_restores_what_was_removed_and_an_ingest_does_not(db, tmp_path):
    lay_out(tmp_path, {"a.png": None, "c.json": coco()})
    db.ingest(tmp_path, masks=tmp_path / "c.json", workers=0), db.add_objects(tmp_path / "c.json")
    for layer in ("masks", "c"):
        db.remove_objects(layer, where="true")
    assert (db.ingest(tmp_path, workers=0).objects, db.add_objects(tmp_path / "c.json").added) == (0, 1)


def test_a_renamed_category_keeps_its_id(two, tmp_path):
    for name in ("dgo", "dog"):
        added(two, tmp_path, {"c.json": coco() | {"categories": [{"id": 1, "name": name}]}}, "c.json")
    found = json.loads(two.export(tmp_path / "out.json", format="coco").read_text())
    assert ([(each["id"], each["name"]) for each in found["categories"]], found["annotations"][0]["category_id"]) == (
        [(1, "dog")],
        1,
    )


def test_new_results_leave_none_of_the_old(two):
    for names in ("ab", "b"):
        two.add_objects([{"image_id": name, "category_id": 1, "bbox": BOX} for name in names], "mine")
    assert column(two, "SELECT image_id FROM objects") == [2]


def test_an_update_may_make_a_layer(two, tmp_path):
    two.add_objects({"a": [THING, ~THING]})
    two.execute("UPDATE objects SET layer = 'hard' WHERE mask_value = 1")
    assert (
        len(json.loads(two.export(tmp_path / "out.json", format="coco", layer="hard").read_text())["annotations"]) == 1
    )
    assert len(two.remove_objects("hard")) == 1


def test_a_list_of_results_leaves_masks_from_memory_alone(two, tmp_path):
    added(two, tmp_path, {"c.json": coco()}, "c.json"), two.add_objects({"b.png": [THING]})
    result = {"image_id": np.int64(1), "category_id": np.int64(1), "score": np.float32(0.5)}
    runs_as_bytes = rle.encode(np.asfortranarray(THING, np.uint8))
    two.add_objects(
        [result | each for each in ({"bbox": np.array(BOX)}, {"bbox": tuple(BOX)}, {"segmentation": runs_as_bytes})]
    )
    assert two.info()["objects"] == {"added": 1, "c": 1, "results": 3}
    assert boxes(two, "layer = 'results' AND class = 'thing' AND score = 0.5") == [tuple(BOX)] * 3


def test_classes_that_do_not_fit_the_results_are_refused(two, tmp_path):
    added(two, tmp_path, {"c.json": coco()}, "c.json")
    with pytest.raises(ArgumentError, match="have the category 1"):
        two.add_objects([{"image_id": 1, "category_id": 1, "bbox": BOX}], classes=["thing"])


@pytest.mark.parametrize(
    "given",
    [
        [{"box": (20, 20, 80, 60), "class": "cup", "score": 0.5}],
        [{"box": {"xmin": 20, "ymin": 20, "xmax": 80, "ymax": 60}, "label": "cup", "score": 0.5}],
        {"boxes": np.array([[20, 20, 80, 60.0]]), "labels": ["cup"], "scores": np.array([0.5])},
    ],
)
def test_boxes_from_memory(two, given):
    two.add_objects({"a.png": given})
    assert boxes(two, "class = 'cup' AND score = 0.5 AND as_given.polygons = []") == [tuple(BOX)]
    assert "(xmin, ymin, xmax, ymax)" in str(two.add_objects({"a.png": [{"box": (9, 9, 1, 1)}]}).errors)


def test_adding_again_restores_what_was_deleted(two, tmp_path):
    added(two, tmp_path, {"c.json": coco()}, "c.json")
    two.execute("DELETE FROM objects")
    assert two.add_objects(tmp_path / "c.json").added == 1


@pytest.mark.parametrize(("more", "classes"), [({}, ["cat", "dog"]), ({"text_labels": ["dog"]}, None)])
def test_numbered_labels_get_their_names(two, more, classes):
    two.add_objects({"a.png": {"boxes": [(20, 20, 80, 60)], "labels": np.array([1])} | more}, classes=classes)
    assert column(two, "SELECT class FROM objects") == ["dog"]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (np.dstack([THING, ~THING]), "pixels"),
        ({"boxes": [(0.1, 0.2, 0.4, 0.6)]}, "in fractions"),
        ([{"mask": THING, "label": 2}], "label 2"),
    ],
)
def test_what_would_be_misread_is_refused_and_loses_nothing(two, given, cause):
    two.add_objects({"a.png": [THING]})
    report = two.add_objects({"a.png": given}, classes=["cat", "dog"])
    assert (cause in str(report.errors), boxes(two)) == (True, [tuple(BOX)]), report.warnings


def swap_names(db, a, b):
    a.rename(spare := a.with_name("spare.png")), b.rename(a), spare.rename(b)
    db.ingest(a.parent, workers=0)


BOTH_LISTED = coco() | {"images": [*coco()["images"], {"id": 2, "file_name": "b.png"}]}


@pytest.mark.parametrize(
    "files", [{"c.json": coco()}, {"c.json": BOTH_LISTED}, {"y/a.txt": LINE}, {"y/a.txt": LINE, "y/b.txt": ""}]
)
def test_labels_stay_with_photos_that_swap_their_names(two, tmp_path, files):
    added(two, tmp_path, files, source := "c.json" if "c.json" in files else "y")
    a, b = (tmp_path / "images" / f"{name}.png" for name in "ab")
    before = list(masks(two))
    swap_names(two, a, b)
    for _ in range(2):
        assert f"has the name that {b} had" in two.add_objects(tmp_path / source).warnings[str(a)]
        assert two.execute("SELECT region_id, path FROM objects JOIN images USING (image_id)").fetchall() == [
            (*before, str(b))
        ]


def test_labels_that_are_renamed_with_their_photo_are_free_for_another(two, tmp_path):
    added(two, tmp_path, {"y/a.txt": LINE}, "y")
    swap_names(two, *(tmp_path / "images" / f"{name}.png" for name in "ab"))
    assert (added(two, tmp_path, {"y/b.txt": LINE}, "y").warnings, boxes(two)) == ({}, [tuple(BOX)] * 2)


def test_labels_go_by_name_again_once_their_objects_are_removed(two, tmp_path):
    added(two, tmp_path, {"y/a.txt": LINE}, "y")
    swap_names(two, a := tmp_path / "images" / "a.png", a.with_name("b.png"))
    two.remove_objects("y", where="true"), two.add_objects(tmp_path / "y")
    assert column(two, "SELECT path FROM objects JOIN images USING (image_id)") == [str(a)]


def test_a_new_frame_may_take_the_name_of_one_that_was_renamed_with_its_labels(two, tmp_path):
    added(two, tmp_path, {"y/a.txt": LINE}, "y")
    (tmp_path / "images" / "a.png").rename(tmp_path / "images" / "c.png"), two.ingest(tmp_path / "images", workers=0)
    added(two, tmp_path, {"renamed/c.txt": LINE}, "renamed", "y")
    lay_out(tmp_path, {"images/a.png": picture()[::-1]}), two.ingest(tmp_path / "images", workers=0)
    assert (two.add_objects(tmp_path / "y").warnings, boxes(two)) == ({}, [tuple(BOX)] * 2)


def test_labels_stay_with_a_photo_that_is_moved_and_renamed(two, tmp_path):
    added(two, tmp_path, {"y/a.txt": LINE}, "y")
    (done := tmp_path / "images" / "done").mkdir()
    (tmp_path / "images" / "a.png").rename(done / "c.png"), two.ingest(tmp_path / "images", workers=0)
    lay_out(tmp_path, {"images/a.png": picture()[::-1]}), two.ingest(tmp_path / "images", workers=0)
    assert "has the name that" in two.add_objects(tmp_path / "y").warnings[str(tmp_path / "images" / "a.png")]
    assert column(two, "SELECT path FROM objects JOIN images USING (image_id)") == [str(done / "c.png")]


def test_the_same_annotations_serve_two_folders_under_another_suffix(db, tmp_path):
    for light in ("day", "night"):
        lay_out(tmp_path, {f"{light}/a.png": None, f"{light}/c.json": coco(name="a.jpg")})
        assert db.ingest(tmp_path / light, masks=tmp_path / light / "c.json", workers=0).warnings == {}
    assert boxes(db) == [tuple(BOX)] * 2


@pytest.mark.parametrize("classes", [["cat", "dog"], {0: "cat", 1: "dog"}, {"1": "dog"}])
@pytest.mark.parametrize("label", [1, np.float32(1)])
def test_a_numbered_label_names_its_region_and_its_object(db, tmp_path, classes, label):
    lay_out(tmp_path, {"p/a.png": None})
    db.ingest(tmp_path / "p", masks={"a.png": [{"mask": THING, "label": label}]}, classes=classes, workers=0)
    assert column(db, "SELECT class FROM regions UNION ALL SELECT class FROM objects") == ["dog", "dog"]


@pytest.mark.parametrize("as_masks", [False, True])
def test_a_parquet_file_stands_in_for_the_photos_beside_the_annotations(db, tmp_path, as_masks):
    lay_out(tmp_path, {"loose/a.png": None, "loose/c.json": coco()})
    image = {"bytes": (tmp_path / "loose" / "a.png").read_bytes(), "path": "a.png"}
    pq.write_table(pa.table({"image": [image]}), tmp_path / "set.parquet")
    if as_masks:
        assert not db.ingest(tmp_path / "set.parquet", masks=tmp_path / "loose" / "c.json", workers=0).errors
    else:
        db.ingest(tmp_path / "set.parquet", workers=0), db.add_objects(tmp_path / "loose" / "c.json")
    assert boxes(db) == [tuple(BOX)]


def test_a_blob_does_not_stand_in_for_another_picture_of_its_name(db, tmp_path):
    lay_out(tmp_path, {"loose/a.png": None, "loose/c.json": coco(), "other/a.png": None})
    blobs = pa.table({"name": ["a.png"], "image": [(tmp_path / "other" / "a.png").read_bytes()]})
    report = db.ingest(blobs, masks=tmp_path / "loose" / "c.json", workers=0)
    assert "loose/a.png, which looks like it" in report.errors["a.png"] and boxes(db) == []


def test_blobs_that_are_copies_share_their_annotations_as_files_do(db, tmp_path):
    lay_out(tmp_path, {"labels/c.json": coco()})
    blobs = pa.table({"name": ["one/a.png", "two/a.png"], "image": [encoded(picture(), "PNG")] * 2})
    assert not db.ingest(blobs, masks=tmp_path / "labels" / "c.json", workers=0).errors
    assert boxes(db) == [tuple(BOX)] * 2


def test_classes_by_name_are_refused(two):
    with pytest.raises(ArgumentError, match="dict of them by numbers"):
        two.add_objects({"a.png": [THING]}, classes={"cat": 0})


def test_a_new_category_is_listed_and_restores_nothing(db, tmp_path):
    lay_out(tmp_path, {"p/a.png": None, "c.json": (content := coco({"bbox": BOX}, {"bbox": [100, 20, 50, 50]}))})
    db.ingest(tmp_path / "p", masks=tmp_path / "c.json", workers=0), db.remove_objects("masks", where="mask_value = 2")
    content["categories"].append({"id": 2, "name": "unused"})
    lay_out(tmp_path, {"c.json": content}), db.ingest(tmp_path / "p", workers=0)
    assert (boxes(db), one(db, "SELECT len(categories) FROM object_layers")) == ([tuple(BOX)], 2)


def test_a_folder_of_sam_may_mix_its_two_forms(two, tmp_path):
    listed = [{"segmentation": runs(THING) | {"size": [100.0, 200.0]}, "predicted_iou": 0.5}]
    files = {"s/a/0.png": THING * np.uint8(255), "s/a/metadata.csv": "id,predicted_iou\n0,0.5\n", "s/b.JSON": listed}
    assert (added(two, tmp_path, files, "s").errors, boxes(two)) == ({}, [tuple(BOX)] * 2)
    with pytest.raises(ArgumentError, match=r"a\.json"):
        added(two, tmp_path, {"broken/a.json": "[{},]"}, "broken")


def test_two_sets_that_number_and_name_their_images_alike_both_get_objects(db, tmp_path):
    for split, box in (("train", BOX), ("val", [5, 5, 9, 9])):
        lay_out(tmp_path, {f"{split}/1.png": None, f"{split}/c.json": coco({"bbox": box}, name="1.jpg")})
        db.ingest(tmp_path / split, masks=tmp_path / split / "c.json", workers=0)
    assert boxes(db) == [tuple(BOX), (5, 5, 9, 9)]
