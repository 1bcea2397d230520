"""An annotation goes to the image that it is for, and never to another of that name."""

import shutil
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from annotated import LINE, NOTHING, THING, coco, ingested, lay_out, picture, regions
from helpers import column, encoded

MASK = np.zeros((100, 200), np.uint8)
MASK[20:60, 20:80] = 1
KINDS = {".txt": (LINE, {"classes": ["thing"]}), ".png": (MASK, {"classes": ["", "thing"], "ignore": 0})}

# The image, its namesake, the annotation, and what is given as masks.
LAYOUTS = [
    ("train/images/1.png", "test/images/1.png", "train/labels/1.txt", "."),
    ("train/images/1.png", "test/images/1.png", "train/labels/1.txt", "train/labels"),
    ("images/day/1.png", "images/night/1.png", "labels/day/1.txt", "labels"),
    ("images/1.png", "images/more/1.png", "labels/1.txt", "labels"),
    ("images/more/1.png", "images/1.png", "labels/more/1.txt", "labels"),
    ("images/1.png", "raw/1.png", "labels/1.txt", "labels"),
    ("obj_train_data/1.png", "obj_valid_data/1.png", "obj_train_data/1.txt", "."),
    ("images/a_label.png", "images/a.png", "labels/a_label.txt", "labels"),
    ("images/day/1.png", "images/night/1.png", "masks/day/1.png", "masks"),
    ("day/JPEGImages/1.png", "night/JPEGImages/1.png", "day/SegmentationClass/1.png", "day/SegmentationClass"),
    ("train_images/1.png", "val_images/1.png", "train_masks/1.png", "train_masks"),
    ("day/1.jpg", "night/1.jpg", "day/1_mask.png", "day"),
    ("train/1.png", "val/1.png", ("train.json", "train/1.png"), "train.json"),
    ("train/1.png", "valid/1.png", ("train/_annotations.coco.json", "1.png"), "train/_annotations.coco.json"),
    ("day/1.png", "night/1.png", ("annotations/instances_day.json", "1.png"), "annotations/instances_day.json"),
    ("data/1.png", "other/1.png", ("labels.json", "1.png"), "labels.json"),
    ("day/1.png", "night/1.png", ("c.json", "C:\\sets\\day\\1.png"), "c.json"),
    ("in/1.png", "in/1.bmp", ("c.json", "in/1.png"), "c.json"),
]


def with_things(db, folder):
    return [path for path, found in regions(db, folder).items() if found == THING]


@pytest.mark.parametrize(("image", "namesake", "annotation", "masks"), LAYOUTS)
@pytest.mark.parametrize("together", [True, False])
def test_a_namesake_gets_nothing(db, tmp_path, image, namesake, annotation, masks, together):
    if isinstance(annotation, tuple):
        files, options = {annotation[0]: coco(name=annotation[1])}, {}
    else:
        content, options = KINDS[annotation[-4:]]
        files = {annotation: content}
    lay_out(tmp_path, files | {image: None, namesake: None})
    for names in [[namesake, image]] if together else [[namesake], [image]]:
        report = db.ingest([tmp_path / name for name in names], masks=tmp_path / masks, workers=0, **options)
    assert with_things(db, tmp_path) == [image]
    assert regions(db, tmp_path).get(namesake, NOTHING) == NOTHING
    assert report.errors.keys() <= {str(tmp_path / namesake)}


@pytest.mark.parametrize(("own", "other"), [("train", "val"), ("day", "night")])
def test_a_label_whose_image_is_gone_is_reported(db, tmp_path, own, other):
    files = {f"labels/{own}/1.txt": LINE, f"images/{own}/2.png": None, f"images/{other}/1.png": None}
    found, report = ingested(db, tmp_path, files, "labels")
    assert list(found.values()) == [NOTHING] * 2
    assert report.errors == {str(tmp_path / f"labels/{own}/1.txt"): "is annotated, but there is no such image"}


def test_where_nothing_tells_neither_takes_it_until_the_user_chooses(db, tmp_path):
    files = {"c.json": coco(name="1.png"), "day/1.png": None, "night/1.png": None}
    found, report = ingested(db, tmp_path, files, "c.json")
    assert not found and ["ingest only the folder" in each for each in report.errors.values()] == [True, True]
    db.ingest(tmp_path / "night", masks=tmp_path / "c.json", workers=0)
    for source in ("day", "."):
        assert list(db.ingest(tmp_path / source, workers=0).errors) == [str(tmp_path / "day/1.png")]
    assert regions(db, tmp_path) == {"night/1.png": THING}


def test_each_folder_may_come_with_masks_of_its_own(db, tmp_path):
    lay_out(tmp_path, {"a/1.png": None, "b/1.png": None, "x/1.png": MASK, "y/1.png": MASK})
    for images, masks in ("ax", "by", "by", "ax"):
        assert not db.ingest(tmp_path / images, masks=tmp_path / masks, workers=0, **KINDS[".png"][1]).errors
    assert len(with_things(db, tmp_path)) == 2


def test_a_copy_of_the_image_takes_its_annotation(db, tmp_path):
    lay_out(tmp_path, {"set/c.json": coco(), "set/a.png": None})
    shutil.copytree(tmp_path / "set", tmp_path / "chosen")
    assert ingested(db, tmp_path, {}, "set/c.json", "chosen")[0] == {"chosen/a.png": THING}
    report = db.ingest(tmp_path, workers=0)
    assert (report.added, report.unchanged, report.errors) == (1, 1, {})


def test_predictions_go_to_the_originals_and_not_to_their_plots(db, tmp_path):
    files = {"set/images/a.png": None, "runs/predict/a.png": None, "runs/predict/labels/a.txt": f"{LINE} 0.9"}
    found, _ = ingested(db, tmp_path, files, "runs/predict/labels", "set", classes=["thing"])
    assert found == {"set/images/a.png": THING}


def test_the_frames_of_many_videos(db, tmp_path):
    files = {f"video_{number}/rgb/0.png": None for number in range(40)}
    files |= {f"truth/video_{number}/0.txt": f"{number}{LINE[1:]}" for number in range(0, 40, 2)}
    found, report = ingested(db, tmp_path, files, "truth")
    assert [found[f"video_{n}/rgb/0.png"][0][0] for n in range(40)] == [None if n % 2 else str(n) for n in range(40)]
    assert not report.errors


@pytest.mark.parametrize(("own", "other"), [("train", "val"), ("day", "night")])
def test_blobs(db, tmp_path, own, other):
    lay_out(tmp_path, {"c.json": coco(name=f"{own}/1.png")})
    rows = pa.table({"name": [f"{other}/1.png", f"{own}/1.png"], "image": [encoded(picture())] * 2})
    report = db.ingest(rows, masks=tmp_path / "c.json", workers=0)
    assert (regions(db, tmp_path), list(report.errors)) == ({f"{own}/1.png": THING}, [f"{other}/1.png"])


def test_a_blob_that_came_before_the_right_one_is_reported(db, tmp_path):
    lay_out(tmp_path, {"c.json": coco(name="day/1.png")})
    rows = pa.table({"name": ["1.png", "day/1.png"], "image": [encoded(picture())] * 2})
    assert list(db.ingest(rows, masks=tmp_path / "c.json", workers=0).errors) == ["1.png"]


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("/data/local-files/?d=pics/my%20cat.png", "my cat.png"),
        ("/data/local-files/?d=a.png", "a.png"),
        ("/data/local-files/?d=pics%5Ca+b.png", "a+b.png"),
        ("https://example.com/b/a.png?X-Amz-Expires=60&name=b.png#top", "a.png"),
        ("s3://bucket/caf%C3%A9.png", "café.png"),
        ("100%25 #1?.png", "100%25 #1?.png"),
        ("..\\..\\media\\upload\\4\\cb0618f6-a.png", "a.png"),
        ("images/cb0618f6__my%20cat.png", "my cat.png"),
        (unicodedata.normalize("NFD", "café.png"), "café.png"),
        (" A.PNG ", "a.png"),
    ],
)
def test_spellings_of_a_name(db, tmp_path, written, name):
    found, report = ingested(db, tmp_path, {"c.json": coco(name=written), name: None}, "c.json")
    assert (found, report.errors) == ({name: THING}, {})


def test_a_date_is_no_prefix_of_an_upload(db, tmp_path):
    assert not ingested(db, tmp_path, {"c.json": coco(name="20240101-a.png"), "a.png": None}, "c.json")[0]


@pytest.mark.parametrize("is_tagged", [False, True])
def test_a_rescan_takes_away_the_regions_that_an_image_had_of_its_namesake(db, tmp_path, is_tagged):
    files = {"train/a.png": None, "val/a.png": None, "set.json": coco(name="train/a.png")}
    ingested(db, tmp_path, files | {"wrong.json": coco(name="val/a.png")}, "wrong.json", "val")
    db.tag([1] * is_tagged, "mine")
    assert len(ingested(db, tmp_path, {}, "set.json")[0]) == 2
    _, report = ingested(db, tmp_path, {}, "set.json", rescan=True)
    present = db.execute("SELECT path FROM images WHERE NOT missing").fetchall()
    assert (present, list(report.errors)) == ([(str(tmp_path / "train/a.png"),)], [str(tmp_path / "val/a.png")])
    assert (report.missing, db.execute("SELECT count(*) FROM region_tags").fetchone()) == (is_tagged, (is_tagged,))


def pack(file, content, name="1.png"):
    file.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"image": [{"bytes": content, "path": name}]}), file)
    return file


@pytest.mark.parametrize("as_masks", [False, True])
@pytest.mark.parametrize(
    ("own", "other", "labels"),
    [
        ("data/validation-00000-of-00001.parquet", "data/train-00000-of-00001.parquet", "val"),
        ("default/val/0000.parquet", "default/train/0000.parquet", "val"),
        ("day.parquet", "night.parquet", "day"),
        ("day/train.parquet", "night/train.parquet", "day/train"),
    ],
)
def test_a_row_never_takes_the_labels_of_another_parquet_file(db, tmp_path, own, other, labels, as_masks):
    lay_out(tmp_path, {f"labels/{labels}/1.txt": LINE})
    files = [pack(tmp_path / other, encoded(picture()[::-1])), pack(tmp_path / own, encoded(picture()))]
    for file in files:
        db.ingest(file, masks=tmp_path / "labels" if as_masks else None, workers=0)
    if not as_masks:
        db.add_objects(tmp_path / "labels")
    labelled = """SELECT path FROM images
        WHERE image_id IN (SELECT image_id FROM objects UNION SELECT image_id FROM regions WHERE class IS NOT NULL)"""
    assert column(db, labelled) == [f"{files[1]}#0/1.png"]


def test_a_copy_in_parquet_takes_its_labels_whatever_its_split_is_called(db, tmp_path):
    lay_out(tmp_path, {"labels/val/1.txt": LINE, "images/val/1.png": None})
    pack(tmp_path / "data" / "val.parquet", encoded(picture()))
    file = pack(tmp_path / "data" / "train.parquet", (tmp_path / "images/val/1.png").read_bytes())
    assert db.ingest(file, masks=tmp_path / "labels", workers=0).objects == 1


def test_a_row_whose_loose_copy_changes_keeps_its_labels_and_says_why_it_fails(db, tmp_path):
    lay_out(tmp_path, {"labels/train/1.txt": LINE, "images/train/1.png": None})
    file = pack(tmp_path / "data" / "train.parquet", (tmp_path / "images/train/1.png").read_bytes())
    db.ingest(file, masks=tmp_path / "labels", classes=["thing"], workers=0)
    lay_out(tmp_path, {"images/train/1.png": picture()})
    assert "images/train/1.png, which looks like it" in db.ingest(file, workers=0).errors[f"{file}#0/1.png"]
    assert "thing" in column(db, "SELECT class FROM regions")


@pytest.mark.parametrize("labels", ["labels", "labels/val"])
def test_a_row_with_no_namesake_takes_its_labels_whatever_the_folders_are_called(db, tmp_path, labels):
    lay_out(project := tmp_path / "test", {f"{labels}/1.txt": LINE})
    pack(project / "data" / "validation.parquet", encoded(picture()[::-1]), "2.png")
    file = pack(project / "data" / "train.parquet", encoded(picture()))
    assert db.ingest(file, masks=project / "labels", workers=0).objects == 1


def test_a_row_never_takes_the_coco_file_of_another_split(db, tmp_path):
    lay_out(tmp_path, {"annotations/instances_val2017.json": coco(name="1.png")})
    train, _ = (pack(tmp_path / "data" / f"{each}.parquet", encoded(picture())) for each in ("train", "validation"))
    report = db.ingest(train, masks=tmp_path / "annotations" / "instances_val2017.json", workers=0)
    assert "is for another image of that name" in report.errors[f"{train}#0/1.png"]


def test_another_picture_of_a_labelled_name_has_no_object(db, tmp_path):
    files = {"images/1.png": None, "labels/1.txt": LINE, "negatives/1.png": picture()[::-1, ::-1]}
    found, report = ingested(db, tmp_path, files, "labels", "negatives")
    assert not report.errors and {name for name, *_ in found["negatives/1.png"]} == {None}


def test_a_row_whose_own_folder_has_labels_takes_none_from_another(db, tmp_path):
    lay_out(tmp_path, {"labels/v1/1.txt": LINE, "labels/v2/2.txt": LINE})
    file = pack(tmp_path / "data" / "train.parquet", encoded(picture()), "v2/1.png")
    report = db.ingest(file, masks=tmp_path / "labels", workers=0)
    assert (report.added, report.objects, column(db, "SELECT DISTINCT class FROM regions")) == (1, 0, [None])


def test_no_row_keeps_labels_that_may_be_a_later_ones(db, tmp_path):
    lay_out(tmp_path, {"labels/1.txt": LINE})
    files = [pack(tmp_path / "a.parquet", encoded(picture())), pack(tmp_path / "b.parquet", encoded(picture()[::-1]))]
    for _ in range(2):
        report = db.ingest(files, masks=tmp_path / "labels", workers=0)
        assert report.errors.keys() == {f"{file}#0/1.png" for file in files}
        assert (report.added, report.regions, column(db, "SELECT path FROM images")) == (0, 0, [])
