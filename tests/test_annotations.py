"""Annotations in and out."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import BLUE, GREEN, RED, bands, column, encoded, one, save
from pycocotools import mask as coco
from pycocotools.coco import COCO

import regionsql
from regionsql import ArgumentError

AREAS = "SELECT class, round(area * 120 * 160)::INT FROM regions ORDER BY image_id, area DESC"
# A dog of 400 pixels on a rug of 4,000.
EXPECTED = [("rug", 3600), ("dog", 400)]


def block(left, top, width, height):
    mask = np.zeros((120, 160), bool)
    mask[top : top + height, left : left + width] = True
    return mask


def runs(mask):
    found = coco.encode(np.asfortranarray(mask, np.uint8))
    return found | {"counts": found["counts"].decode()}


@pytest.fixture
def photo(tmp_path):
    return save(bands(BLUE, GREEN, noise=5), tmp_path / "images" / "a.b.png")


def coco_file(folder, *annotations, encoding="utf-8", name="a.b.png"):
    listed = [
        {"id": place + 1, "image_id": 7, "category_id": place % 2 + 1} | each for place, each in enumerate(annotations)
    ]
    content = {
        "images": [{"id": 7, "file_name": name, "width": 160, "height": 120}],
        "annotations": listed,
        "categories": [{"id": 1, "name": "dog"}, {"id": "2", "name": "rug"}],
    }
    (folder / "panoptic.json").write_text(json.dumps(content), encoding=encoding)
    return folder / "panoptic.json"


@pytest.mark.parametrize(
    "dog",
    [
        {"segmentation": [[20, 20, 40, 20, 40, 40, 20, 40]]},
        {"segmentation": [20, 20, 40, 20, 40, 40, 20, 40], "image_id": "7"},
        {"segmentation": [], "bbox": [20, 20, 20, 20]},
        {"segmentation": runs(block(20, 20, 20, 20))},
        {"segmentation": {"size": [120, 160], "counts": [2420, *[20, 100] * 19, 20, 14480]}},
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_coco_with_the_smaller_on_top(db, photo, tmp_path, dog, encoding):
    file = coco_file(tmp_path, dog, {"bbox": [0, 0, 80, 50]}, encoding=encoding, name="C:\\shoot\\a.b.png")
    assert not db.ingest(photo.parent, masks=file, workers=0).errors
    assert (db.execute(AREAS).fetchall(), db.ingest(photo.parent, workers=0).unchanged, db.check()) == (EXPECTED, 1, [])


def test_what_gets_no_region_is_reported(db, photo, tmp_path):
    boxes = [0, 0, 20, 10], [0, 0, 10, 10], [10, 0, 10, 10], [50, 50, 0.1, 0.1]
    report = db.ingest(photo, masks=coco_file(tmp_path, *({"bbox": each} for each in boxes)), workers=0)
    assert report.warnings == {str(photo): "2 objects have no region: dog 1 is wholly hidden, rug 4 is too small"}


def test_panoptic(db, photo, tmp_path):
    ids = np.where(block(20, 20, 20, 20), 70_000, block(0, 0, 80, 50) * 5)
    save(np.dstack([ids % 256, ids // 256 % 256, ids // 65536]).astype(np.uint8), tmp_path / "panoptic" / "a.png")
    segments = [{"id": 70_000, "category_id": 1}, {"id": 5, "category_id": 2}]
    report = db.ingest(
        tmp_path, masks=coco_file(tmp_path, {"file_name": "a.png", "segments_info": segments}), workers=0
    )
    assert (db.execute(AREAS).fetchall(), report.errors) == (EXPECTED, {})


def test_an_absent_image_is_named(db, photo, tmp_path):
    with pytest.raises(ArgumentError, match="annotation 1 is for image 8"):
        db.ingest(photo, masks=coco_file(tmp_path, {"image_id": 8}))
    report = db.ingest(photo, masks=coco_file(tmp_path, {"bbox": [0, 0, 9, 9]}, name="gone.jpg"), workers=0)
    assert "no such image" in report.errors["gone.jpg"] and db.info()["images"] == 0


@pytest.mark.parametrize(
    ("names", "content"),
    [
        ("classes.txt", "\ufeffdog\r\nrug \r\n\r\n"),
        ("data.yaml", "names: [dog, rug]"),
        ("data.yaml", "names:\n  1: rug\n  0: dog"),
    ],
)
def test_yolo(db, photo, tmp_path, names, content):
    (tmp_path / names).write_bytes(content.encode())
    (tmp_path / "labels").mkdir()
    lines = f"\ufeff0 0.1875 0.25 0.125 {1 / 6} 0.93\r\n\r\n1.0\t0 0 0.5 0 0.5 {5 / 12} 0 {5 / 12} \r\n"
    (tmp_path / "labels" / "a.b.txt").write_bytes(lines.encode())
    save(bands(RED), photo.with_name("empty.png"))
    assert not db.ingest(photo.parent, masks=tmp_path / "labels", workers=0).errors
    assert db.execute(AREAS).fetchall() == [*EXPECTED, (None, 120 * 160)]
    (tmp_path / "labels" / "a.b.txt").write_text("0 0.5 0.5 0.1 0.1\n0 20 20 40 40")
    assert "a.b.txt: line 2 must give" in db.ingest(photo.parent, workers=0).warnings[str(photo)]


@pytest.mark.parametrize(
    "form",
    [
        np.array,
        list,
        lambda masks: np.array(masks)[:, None] * 9.0 - 4,
        lambda masks: [{"segmentation": runs(each)} for each in masks],
    ],
)
def test_instance_masks(db, photo, form):
    db.ingest(photo, masks={"a.b": form([block(20, 20, 20, 20), block(0, 0, 80, 50)])}, workers=0)
    assert db.execute(AREAS.replace("class", "mask_value")).fetchall() == [(1, 3600), (0, 400)]


def test_label_images_with_ignore_instances_and_names(db, photo):
    labels = np.where(block(0, 0, 30, 10) | block(50, 50, 10, 10), 1, np.where(block(0, 100, 160, 20), 255, 0))
    db.ingest(
        photo, masks={"a.b": labels.astype(np.uint8)}, ignore=[0, 255], instances=True, classes=["", "cow"], workers=0
    )
    assert db.execute(AREAS).fetchall() == [("cow", 300), ("cow", 100)]


def test_the_export_is_read_by_pycocotools_and_by_us(db, photo, tmp_path):
    db.ingest(photo, masks=coco_file(tmp_path, {"bbox": [20, 20, 20, 20]}, {"bbox": [0, 0, 80, 50]}), workers=0)
    written = COCO(db.export(tmp_path / "out.json", format="coco"))
    [dog] = written.loadAnns(written.getAnnIds(catIds=written.getCatIds(catNms=["dog"])))
    assert (written.annToMask(dog) == block(20, 20, 20, 20)).all() and dog["bbox"] == [20, 20, 20, 20]
    with regionsql.connect() as again:
        again.ingest(photo, masks=tmp_path / "out.json", workers=0)
        assert again.execute(AREAS).fetchall() == EXPECTED


def test_a_hugging_face_parquet_file(db, tmp_path):
    about = {"huggingface": json.dumps({"info": {"features": {"label": {"names": ["sea", "lawn"]}}}})}
    for name, colors in {"test": (BLUE, GREEN), "train": (RED, GREEN)}.items():
        images = [
            {"bytes": encoded(bands(color)), "path": path} for color, path in zip(colors, ("0.png", None), strict=True)
        ]
        pq.write_table(
            pa.table({"image_id": [5, 6], "image": images, "label": [0, 1]}, metadata=about),
            tmp_path / f"{name}.parquet",
        )
    assert (db.ingest(tmp_path / "*.parquet", workers=0).added, db.ingest(tmp_path / "test.parquet").unchanged) == (
        4,
        2,
    )
    lawns = "SELECT color_name(color) || source_image_id FROM regions JOIN dataset_rows USING (image_id) WHERE label_name = 'lawn'"
    assert column(db, lawns) == ["green6", "green6"]


@pytest.mark.parametrize("segmenter", ["felzenszwalb", "slic"])
def test_scikit_images_segmenters(db, photo, segmenter):
    db.ingest(photo, segmenter=segmenter, workers=0)
    assert one(db, "SELECT sum(area) FROM regions WHERE color_share(adcs, 'blue') > 0.9") == pytest.approx(
        0.5, abs=0.06
    )
    assert db.check() == [] and db.similar_images(photo)[0].distance < 1e-6


@pytest.mark.parametrize(("name", "cause"), [("a.shp", "add_objects"), ("a_mask.png", "give its folder")])
def test_a_file_that_is_no_set_of_masks_is_named_as_what_it_is(db, tmp_path, name, cause):
    (tmp_path / name).write_bytes(b"\x89\xff\xfe\xfd")
    with pytest.raises(regionsql.ArgumentError, match=cause):
        db.ingest(tmp_path, masks=tmp_path / name)
