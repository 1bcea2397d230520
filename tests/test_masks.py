import numpy as np
import pytest
import tifffile
from helpers import BLUE, GREEN, bands, cli, column, one, save
from PIL import Image, ImageDraw

import regionsql

MASK = np.repeat(np.array([3, 7, 7, 7], np.uint8), 30)[:, None].repeat(160, axis=1)
PHOTO = bands(BLUE, GREEN, GREEN, GREEN)


def indexed():
    image = Image.fromarray(MASK).convert("P")
    image.putpalette([255, 0, 0] * 256)
    return image


@pytest.mark.parametrize(
    ("mask", "values"),
    [
        (Image.fromarray(MASK), [7, 3]),
        (indexed(), [7, 3]),
        (Image.fromarray(MASK.astype(np.uint16) * 1000), [7000, 3000]),
        (Image.fromarray(MASK == 3), [0, 1]),
        (Image.fromarray(PHOTO), [0x3C8232, 0x5A96E6]),
        (Image.fromarray(np.dstack([PHOTO, (MASK == 7) * np.uint8(255)])), [0x3C8232]),
    ],
)
def test_kinds_of_label_image(db, tmp_path, mask, values):
    save(PHOTO, tmp_path / "in" / "a.bmp")
    (tmp_path / "in" / "masks").mkdir()
    mask.save(tmp_path / "in" / "masks" / "a.png")
    assert db.ingest(tmp_path / "in", masks=tmp_path / "in" / "masks", workers=0).added == 1
    assert column(db, "SELECT mask_value FROM regions ORDER BY label") == values
    assert db.execute("SELECT area, color FROM regions WHERE label = 0").fetchall() == [(0.75, "#3c8232")]


def test_an_array_is_kept_exactly_however_small_its_regions(db, tmp_path):
    mask = np.zeros((900, 1200), int)
    mask[:100] = -1
    mask[500, 600:900] = np.arange(1, 301)
    db.ingest(save(bands(BLUE, size=mask.shape), tmp_path / "a.png"), masks={"a.png": mask})
    values = np.array([*column(db, "SELECT mask_value FROM regions ORDER BY label"), -1])
    assert (values[db.labels(1)] == mask).all()
    assert one(db, "SELECT area FROM regions WHERE mask_value = 9") == pytest.approx(1 / mask.size, rel=0.01)
    assert one(db, "SELECT max(region_dist(r, region(1))) FROM regions r") < 2
    assert db.similar_images(1)[0].distance == 0


def test_masks_are_matched_by_name_and_folder(db, tmp_path):
    for value, (image, mask) in enumerate(
        [("x/a.jpg", "x/a.png"), ("y/a.jpg", "y/a.png"), ("b.1.jpg", "b.1_GT.bmp"), ("c.jpg", "c.jpg.png")]
    ):
        save(PHOTO, tmp_path / "in" / image)
        save(np.full_like(MASK, value), tmp_path / "masks" / mask)
    db.ingest(tmp_path / "in", masks=tmp_path / "masks", workers=0)
    assert column(db, "SELECT mask_value FROM regions JOIN images USING (image_id) ORDER BY path") == [2, 3, 0, 1]


def test_bad_masks_are_ingest_errors(db, tmp_path):
    for name in ("absent", "small", "lossy", "twice", "busy", "good"):
        save(PHOTO, tmp_path / "in" / f"{name}.png")
    busy = np.arange(MASK.size, dtype=np.uint16).reshape(MASK.shape)
    for name, mask in {
        "small.png": MASK[:60],
        "lossy.jpg": MASK,
        "twice.bmp": MASK,
        "twice.tif": MASK,
        "busy.png": busy,
        "good.png": MASK,
    }.items():
        save(mask, tmp_path / "masks" / name)
    assert db.ingest(tmp_path / "in", masks=tmp_path / "masks", workers=0).added == 1
    expected = [
        "has no mask",
        "19,200 values",
        "is a JPEG",
        "mask is 160 × 60 pixels, but the image is 160 × 120",
        "more than one mask",
    ]
    for reason, cause in zip(column(db, "SELECT reason FROM ingest_errors ORDER BY path"), expected, strict=True):
        assert cause in reason


def test_masks_may_lie_beside_their_images(db, tmp_path):
    for name in ("a", "b"):
        save(PHOTO, tmp_path / "in" / f"{name}.png")
    save(MASK, tmp_path / "in" / "a_mask.png")
    tifffile.imwrite(tmp_path / "in" / "b_cp_masks.tif", MASK.astype(np.int64) * 1000)
    report = db.ingest(tmp_path / "in", masks=tmp_path / "in", workers=0)
    assert (report.added, report.failed, report.skipped) == (2, 0, 2)
    assert column(db, "SELECT mask_value FROM regions ORDER BY region_id") == [7, 3, 7000, 3000]
    assert db.similar_images(tmp_path / "in" / "a.png")[0].distance == 0
    assert "has no mask" in db.ingest(path := save(PHOTO, tmp_path / "in" / "c.png")).errors[str(path)]


@pytest.mark.parametrize(("resampling", "regions"), [(Image.Resampling.LANCZOS, 0), (Image.Resampling.NEAREST, 2)])
def test_soft_edges_are_an_error(db, tmp_path, resampling, regions):
    ImageDraw.Draw(large := Image.new("L", (640, 480))).ellipse((100, 100, 500, 400), 255)
    mask = save(np.asarray(large.resize((160, 120), resampling)), tmp_path / "mask.png")
    report = db.ingest(save(PHOTO, tmp_path / "a.png"), masks={"a": mask}, workers=0)
    assert (report.regions, "soft edges" in str(report.errors)) == (regions, not regions)


def test_the_folder_is_remembered_and_a_new_mask_replaces_the_regions(tmp_path):
    save(PHOTO, tmp_path / "in" / "a.png")
    save(MASK, tmp_path / "masks" / "a.png")
    assert cli("ingest", "a.duckdb", "in", "--masks", "masks", cwd=tmp_path).returncode == 0
    with regionsql.connect(tmp_path / "a.duckdb") as db:
        assert db.ingest(tmp_path / "in").unchanged == 1
        save(MASK * 2, tmp_path / "masks" / "a.png")
        assert db.ingest(tmp_path / "in", workers=0).updated == 1
        assert column(db, "SELECT mask_value FROM regions ORDER BY 1") == [6, 14]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"masks": "absent"}, "must be a folder"),
        ({"masks": {}, "segmenter": "fcm"}, "not both"),
        ({"segmenter": "masks"}, "give masks"),
    ],
)
def test_bad_arguments(db, tmp_path, options, message):
    with pytest.raises(regionsql.ArgumentError, match=message):
        db.ingest(tmp_path, **options)
