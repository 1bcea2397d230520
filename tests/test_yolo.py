"""YOLO sets, as Ultralytics, Roboflow, CVAT and Darknet write them."""

import numpy as np
import pytest
from annotated import LINE, NOTHING, THING, ingested, lay_out
from helpers import cli, column

from regionsql import ArgumentError
from regionsql.annotations.yolo_lines import form_of, read_line

NAMES = "names: [thing]"
CORNERS = "0 0.1 0.2 0.4 0.2 0.4 0.6 0.1 0.6"
POLYGON = "0 0.1 0.2 0.25 0.2 0.4 0.2 0.4 0.6 0.1 0.6"
POSES = [
    f"{LINE} 0.2 0.3 2 0.3 0.3 2 0 0 0",
    f"{LINE} 0.2 0.3 1 0.3 0.3 1",
    f"{LINE} 0.2 0.3 0.3 0.3 0.25 0.5",
    f"{LINE} 0.2 0.3 0.98 0.3 0.3 0.91 0.25 0.5 0.4 0.88",
]


def one_image(lines, **more):
    return {"images/a.png": None, "labels/a.txt": lines, **more}


@pytest.mark.parametrize("shape", [LINE, CORNERS, POLYGON])
@pytest.mark.parametrize("extra", ["", "0.87", "1", "7", "0.87 1", "0.87 2", "0.87 7"])
def test_a_confidence_and_a_track_may_follow(db, tmp_path, shape, extra):
    found, report = ingested(db, tmp_path, one_image(f"{shape} {extra}") | {"data.yaml": NAMES}, "labels")
    assert (found, report.warnings) == ({"images/a.png": THING}, {})


@pytest.mark.parametrize(("line", "area"), [("0 0.5 0 0 1 1 1", 0.5), ("0 0.5 0.5 1 0.5 1 1 0.5 1", 0.25)])
def test_a_corner_at_the_bottom_is_no_track(db, tmp_path, line, area):
    assert ingested(db, tmp_path, one_image(line), "labels")[0]["images/a.png"][0][1] == pytest.approx(area, abs=0.02)


@pytest.mark.parametrize("line", [*POSES, f"{LINE} 0.87 1", f"{LINE} 0.87 0.5", f"{LINE} -0.7", f"{LINE} 0.9 0.8 0.7"])
def test_extra_columns_with_no_yaml_take_an_option(db, tmp_path, line):
    with pytest.raises(ArgumentError, match=r"a\.txt have extra columns.*--yolo-shapes boxes"):
        ingested(db, tmp_path, one_image(line) | {"classes.txt": "thing"}, "labels")
    assert ingested(db, tmp_path, {}, "labels", yolo_shapes="boxes")[0] == {"images/a.png": THING}
    assert db.ingest(tmp_path).unchanged == 1


@pytest.mark.parametrize("line", [POSES[0], POSES[3]])
def test_poses_are_no_polygons_though_the_yaml_lacks_kpt_shape(db, tmp_path, line):
    with pytest.raises(ArgumentError, match="kpt_shape"):
        ingested(db, tmp_path, one_image(line) | {"data.yaml": NAMES}, "labels")


def pose(chance, count, width, along_a_contour):
    size = chance.uniform(0.05, 0.8, 2)
    centre, turns = chance.uniform(size / 2, 1 - size / 2), chance.uniform(0, 6) + np.linspace(0, 5, count)
    places = np.c_[np.cos(turns), np.sin(turns)] / 2 if along_a_contour else chance.uniform(-0.6, 0.6, (count, 2))
    keypoints = np.c_[centre + places * size, chance.random(count)][:, :width]
    return read_line([f"{each:g}" for each in (0, *centre, *size, *keypoints.ravel())])


@pytest.mark.parametrize("count", [1, 2, 4, 5, 17, 68])
@pytest.mark.parametrize("width", [2, 3])
@pytest.mark.parametrize("along_a_contour", [False, True])
def test_no_set_of_poses_passes_for_polygons(count, width, along_a_contour):
    chance = np.random.default_rng(count)
    for size in [3, 5, 30] * 5 + [1, 2] * 25:
        assert form_of([pose(chance, count, width, along_a_contour) for _ in range(size)], None, has_yaml=False) is None


def test_a_traced_outline_takes_no_option(db, tmp_path):
    turns = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    line = " ".join(f"{each:g}" for each in (0, *(0.4 + 0.15 * np.c_[np.cos(turns), np.sin(turns)]).ravel()))
    assert ingested(db, tmp_path, one_image(line), "labels")[0]["images/a.png"][0][1] == 0.07


def test_a_split_whose_only_label_is_damaged_is_reported(db, tmp_path):
    _, report = ingested(db, tmp_path, one_image(LINE) | {"val/images/b.png": None, "val/labels/b.txt": "0 nan"}, ".")
    assert list(report.warnings) == [str(tmp_path / "val/images/b.png")]


def test_the_option_holds_only_for_the_set_that_it_was_given_for(db, tmp_path):
    ingested(db, tmp_path / "one", one_image(POSES[0]), "labels", yolo_shapes="boxes", classes=["thing"])
    assert ingested(db, tmp_path / "two", one_image(POLYGON), "labels")[0]["images/a.png"] == THING


def test_the_command_line_asks_for_the_option_and_takes_it(tmp_path):
    lay_out(tmp_path, one_image(f"{LINE} 0.87 1"))
    command = "ingest", "a.duckdb", "images", "--masks", "labels", "--workers", "0"
    assert "--yolo-shapes polygons" in cli(*command, cwd=tmp_path).stderr
    assert "1 new region " in cli(*command, "--yolo-shapes", "polygons", cwd=tmp_path).stderr


@pytest.mark.parametrize("line", POSES)
@pytest.mark.parametrize("masks", ["pose.yaml", "labels", "."])
def test_kpt_shape_counts_wherever_the_names_come_from(db, tmp_path, line, masks):
    files = {"pose.yaml": f"kpt_shape: [3, 3]\n{NAMES}", "classes.txt": "thing", "labels/classes.txt": "thing"}
    assert ingested(db, tmp_path, one_image(line) | files, masks)[0] == {"images/a.png": THING}


@pytest.mark.parametrize(
    ("yaml", "content"),
    [
        ("config/my.yaml", "path: ../datasets/set\ntrain: images/train"),
        ("config/my.yaml", "path: {root}/datasets/set"),
        ("config/my.yaml", "path: set\ntrain: images/train\ntest:"),
        ("config/my.yaml", "train: [{root}/datasets/set/images/train]"),
        ("config/my.yaml", "train: ../datasets/set/train2017.txt"),
        ("datasets/set/data.yaml", "path: /content/drive/set\ntrain: images/train"),
        ("datasets/set/data.yaml", "train: ../images/train\nval: [[1], {{}}]"),
    ],
)
def test_the_yaml_says_where_the_set_is(db, tmp_path, yaml, content):
    files = {
        "images/train/a.png": None,
        "labels/train/a.txt": LINE,
        "train2017.txt": "./images/train/a.png",
        "images/train/a.txt": "A caption.",
        "images/val/b.png": None,
        "runs/detect/predict/labels/b.txt": LINE,
    }
    files = {f"datasets/set/{name}": each for name, each in files.items()}
    found, report = ingested(db, tmp_path, files | {yaml: f"{content.format(root=tmp_path)}\n{NAMES}"}, yaml)
    assert found == {"datasets/set/images/train/a.png": THING, "datasets/set/images/val/b.png": NOTHING}
    assert not report.errors and not report.warnings


@pytest.mark.parametrize(
    ("files", "name"),
    [
        ({"data.yaml": "nc: 1"}, "class_0"),
        ({"data.yaml": "nc: 1", "obj.names": "thing"}, "thing"),
        ({"coco8.yaml": NAMES, "args.yaml": "epochs: 3", "broken.yaml": "{"}, "thing"),
        ({"data.yaml": f"path: other\ntrain: images\n{NAMES}", "other/images/b.txt": ""}, "0"),
        ({"labels/_darknet.labels": "thing"}, "thing"),
    ],
)
def test_where_names_come_from(db, tmp_path, files, name):
    assert ingested(db, tmp_path, one_image(LINE) | files, "labels")[0]["images/a.png"][0][0] == name


def test_each_set_in_a_folder_has_its_own_names(db, tmp_path):
    for name in ("cat", "dog"):
        lay_out(
            tmp_path / name, {"train/images/a.png": None, "train/labels/a.txt": LINE, "data.yaml": f"names: [{name}]"}
        )
    found, _ = ingested(db, tmp_path, {}, ".")
    assert [found[f"{name}/train/images/a.png"][0][0] for name in ("cat", "dog")] == ["cat", "dog"]


def test_linked_folders(db, tmp_path):
    lay_out(tmp_path, {"store/x/a.png": None, "store/y/a.png": None, "store/z/a.txt": LINE, "set/data.yaml": NAMES})
    for link, target in {"images": "store/x", "labels": "store/z", "loop": "set"}.items():
        (tmp_path / "set" / link).symlink_to(tmp_path / target)
    assert ingested(db, tmp_path, {}, "set", "store")[0] == {"store/x/a.png": THING, "store/y/a.png": NOTHING}


@pytest.mark.parametrize(
    "bad", ["0", "0 nan nan nan nan", "0 20 20 40 40", "5 0.5 0.5 0.1 0.1", "-1 0.5 0.5 0.1 0.1", "class x y w h"]
)
def test_a_bad_line_costs_that_line(db, tmp_path, bad):
    found, report = ingested(db, tmp_path, one_image(f"{bad}\n{LINE}") | {"data.yaml": NAMES}, ".")
    assert found == {"images/a.png": THING}
    for each in (report, db.ingest(tmp_path)):
        assert "a.txt: line 1 " in each.warnings[str(tmp_path / "images/a.png")]


def test_a_set_with_no_good_line_is_refused(db, tmp_path):
    with pytest.raises(ArgumentError, match=r"a\.txt, line 1 .* fractions"):
        ingested(db, tmp_path, one_image("0 20 20 40 40"), "labels")


def test_labels_for_other_images_are_no_missing_images_but_get_a_warning(db, tmp_path):
    _, report = ingested(db, tmp_path, one_image(LINE) | {"other/b.png": None}, "labels", "other")
    assert not report.errors and "none of its labels" in report.warnings[str(tmp_path / "labels")]


@pytest.mark.parametrize(
    "content",
    ["names: thing", "names: [[a]]", "names: {a: b}", "names: {0: {a: b}}", "nc: many", "{", "[" * 5000, "? [a]\n: b"],
)
def test_a_faulty_yaml_is_named(db, tmp_path, content):
    with pytest.raises(ArgumentError, match=r"data\.yaml"):
        ingested(db, tmp_path, one_image(LINE) | {"data.yaml": content}, "data.yaml")


def test_each_set_keeps_its_own_names(db, tmp_path):
    sets = {"a": ({}, ["cat"]), "b": ({"data.yaml": "names: [dog]"}, None), "c": ({}, ["cow"]), "d": ({}, None)}
    for name, (files, classes) in sets.items():
        ingested(
            db, tmp_path / name, {f"images/{name}.png": None, f"labels/{name}.txt": LINE} | files, ".", classes=classes
        )
    for name in [*sets, "a"]:
        assert db.ingest(tmp_path / name, masks=tmp_path / name, workers=0).unchanged == 1
    db.ingest(tmp_path / "d", masks={"d": [np.ones((100, 200), bool)]}, classes=["other"], workers=0)
    assert db.ingest(tmp_path / "a", workers=0).unchanged == 1
    assert column(db, "SELECT class FROM regions ORDER BY image_id") == ["cat", "dog", "cow", None]
    assert db.check() == []
