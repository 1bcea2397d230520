"""COCO files as tools write them, with their faults."""

import copy
import json
import math
from contextlib import suppress

import numpy as np
import pytest
from annotated import BOX, THING, coco, ingested, lay_out, picture, regions
from helpers import BLUE, RED, cli
from PIL import Image, ImageDraw, ImageOps
from pycocotools import mask as coco_mask

from regionsql import ArgumentError, ImageError
from regionsql.annotations.drawing import draw
from regionsql.ingest.entry import Entry
from regionsql.ingest.masks import Masks
from regionsql.ingest.report import Report
from regionsql.udfs.settings import Settings

# 80 × 12 about (100, 50), and 40° clockwise.
FLAT = [60, 44, 140, 44, 140, 56, 60, 56]
TILTED = [73.2, 19.7, 134.5, 71.1, 126.8, 80.3, 65.5, 28.9]


def packed(mask):
    runs = coco_mask.encode(np.asfortranarray(mask, np.uint8))
    return runs | {"counts": runs["counts"].decode()}


@pytest.mark.parametrize(
    "annotation",
    [
        {"bbox": [60, 44, 80, 12], "segmentation": [], "attributes": {"rotation": 40.0}},
        {"bbox": [60, 44, 80, 12], "segmentation": [FLAT], "attributes": {"rotation": "400"}},
        {"bbox": [60, 44, 80, 12], "rotation": -320},
        {"bbox": [100, 50, 80, 12, -40], "bbox_mode": 4},
        {"bbox": [60, 44, 80, 12, 0.7], "segmentation": [TILTED]},
        {"bbox": [65, 19, 70, 62], "segmentation": [TILTED], "attributes": {"rotation": 40}},
    ],
)
def test_rotated_boxes(db, tmp_path, annotation):
    ImageDraw.Draw(image := Image.new("RGB", (200, 100), BLUE)).polygon(TILTED, RED)
    found, _ = ingested(db, tmp_path, {"c.json": coco(annotation), "a.png": np.asarray(image)}, "c.json")
    assert found == {"a.png": [("thing", 0.05, "red")]}


@pytest.mark.parametrize(
    "annotation",
    [
        {"bbox": [*BOX, 0.0]},
        {"bbox": [20, 20, 80, 60], "bbox_mode": 0},
        {"bbox": BOX, "segmentation": [[20, 20, 80, 60]]},
        {"bbox": BOX, "segmentation": {"size": [0, 0], "counts": []}},
        {"segmentation": [[20, 20], [80, 20], [80, 60], [20, 60]]},
        {"segmentation": [[[20, 20], [80, 20], [80, 60], [20, 60]]]},
    ],
)
def test_other_ways_to_write_a_box(db, tmp_path, annotation):
    assert ingested(db, tmp_path, {"c.json": coco(annotation), "a.png": None}, "c.json")[0] == {"a.png": THING}


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"bbox": [math.inf, math.inf, -math.inf, -math.inf]}, "finite numbers"),
        ({"bbox": [None] * 4}, "finite numbers"),
        ({"bbox": [1, 2, 3]}, "3 numbers"),
        ({"bbox": [90, 50, 20, 20, 0.7]}, "fifth number"),
        ({"bbox": [], "segmentation": []}, "neither"),
        ({"segmentation": [[1, 2, 3, 4, 5, 6, 7]]}, "lacks its y"),
        ({"segmentation": {"size": [100, 200], "counts": [5, 5]}}, "do not add up"),
        ({"segmentation": {"size": [100, 200], "counts": "55"}}, "do not add up"),
        ({"segmentation": packed(np.ones((5, 6)))}, "is 6 × 5 pixels"),
        ({"bbox": BOX, "category_id": 9}, "category 9"),
        ({"bbox": BOX, "image_id": 9}, "image 9"),
    ],
)
def test_a_bad_annotation_costs_that_annotation(db, tmp_path, bad, cause):
    found, report = ingested(db, tmp_path, {"c.json": coco(bad, {"bbox": BOX}), "a.png": None}, "c.json")
    [warning] = report.warnings.values()
    assert found == {"a.png": THING} and cause in warning and " 1 " in warning


def test_packed_run_lengths_are_read_as_pycocotools_reads_them(db, tmp_path):
    mask = np.random.default_rng(0).random((100, 200)) < np.linspace(-0.3, 1.3, 200)
    ingested(db, tmp_path, {"c.json": coco({"segmentation": packed(mask)}), "a.png": None}, "c.json")
    assert ((db.labels(1) == 0) == mask).all()


def test_images_that_share_an_id_cost_only_themselves(db, tmp_path):
    content = coco()
    content["images"] += [{"id": 2, "file_name": "b.png"}, {"id": 2, "file_name": "c.png"}, {"id": 3}]
    found, report = ingested(db, tmp_path, {"c.json": content, "a.png": None, "b.png": None}, "c.json")
    assert found == {"a.png": THING} and "the same id" in report.errors[str(tmp_path / "b.png")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [([{"image_id": 1}], "a bare list"), ({"shapes": []}, "no images"), ({"images": {"1": {}}}, "is not a list")],
)
def test_other_json_is_refused_with_its_cause(db, tmp_path, content, cause):
    with pytest.raises(ArgumentError, match=cause):
        ingested(db, tmp_path, {"c.json": content}, "c.json")


def replacements(value, odd):
    """Copies of some JSON, each with one part of it replaced."""
    yield odd
    for key in value if isinstance(value, dict) else range(len(value))[:2] if isinstance(value, list) else ():
        for inner in replacements(value[key], odd):
            changed = copy.copy(value)
            changed[key] = inner
            yield changed


@pytest.mark.parametrize("odd", [None, True, -1, 1e308, 10**30, math.nan, "", "/", "\ud800\0", [], [[{}]], {"a": 1}])
def test_no_shape_of_json_gives_a_raw_exception(tmp_path, odd):
    content = coco(
        {"bbox": BOX, "attributes": {"rotation": 5}, "segmentation": [[1, 1, 9, 1, 9, 9]]},
        {"segmentation": {"size": [100, 200], "counts": [19_000, 1000]}},
    )
    panoptic = coco({"file_name": "a.png", "segments_info": [{"id": 0, "category_id": 1}]})
    lay_out(tmp_path, {"c/a.png": np.zeros((100, 200, 3), np.uint8)})
    for each in (each for whole in (content, coco(), panoptic) for each in replacements(whole, odd)):
        (tmp_path / "c.json").write_text(json.dumps(each))
        with suppress(ArgumentError, ImageError):
            masks, entry, report = Masks(tmp_path / "c.json", Settings(), {}), Entry("a.png", 0), Report()
            masks.attach(entry)
            masks.add_findings(report, [])
            drawn = draw(entry.mask, 200, 100, Settings())
            assert drawn.values.shape == (100, 200)


def save_turned(path, orientation):
    """Store the picture so that EXIF brings it upright. Gives where the thing lies in the stored pixels."""
    stored = Image.fromarray(picture())
    stored.getexif()[0x0112] = {6: 8, 8: 6}.get(orientation, orientation)
    pixels = np.asarray(ImageOps.exif_transpose(stored))
    (exif := Image.Exif())[0x0112] = orientation
    Image.fromarray(pixels).save(path, exif=exif)
    return (pixels == RED).all(axis=2)


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize(("drawn_on", "name"), [("upright", "a.jpg"), ("stored", "a.jpg"), ("stored", "a.tif")])
def test_a_photo_that_exif_turns_takes_an_option(db, tmp_path, orientation, drawn_on, name):
    thing = save_turned(tmp_path / name, orientation)
    box = BOX if drawn_on == "upright" else coco_mask.toBbox(packed(thing)).tolist()
    found, report = ingested(db, tmp_path, {"c.json": coco({"bbox": box}, name=name, size=thing.shape[::-1])}, "c.json")
    assert not found and "--drawn-on stored" in report.errors[str(tmp_path / name)]
    assert ingested(db, tmp_path, {}, "c.json", drawn_on=drawn_on)[0] == {name: THING}


def test_the_upright_size_settles_it(db, tmp_path):
    save_turned(tmp_path / "a.png", 6)
    assert ingested(db, tmp_path, {"c.json": coco()}, "c.json")[0] == {"a.png": THING}


def test_a_label_image_may_lie_as_stored(db, tmp_path):
    masks = {"a": save_turned(tmp_path / "a.png", 6)}
    options = {"masks": masks, "ignore": 0, "classes": ["", "thing"], "workers": 0}
    assert "drawn_on" in str(db.ingest(tmp_path, **options).errors)
    db.ingest(tmp_path, drawn_on="stored", **options)
    assert regions(db, tmp_path) == {"a.png": THING}


def test_drawn_on_from_the_command_line(tmp_path):
    save_turned(tmp_path / "a.png", 3)
    lay_out(tmp_path, {"c.json": coco()})
    done = cli("ingest", "a.duckdb", "a.png", "--masks", "c.json", "--drawn-on", "upright", cwd=tmp_path)
    assert "1 added" in done.stderr
