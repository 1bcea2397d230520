"""Objects leave as they came, and the tools that users have read them."""

import json

import numpy as np
import pytest
import rasterio
import shapely
import yaml
from annotated import BOX, coco, lay_out
from helpers import BLUE, GREEN, RED, bands, disc, one, save
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from rasterio import Affine
from test_formats import unpacked
from test_rasters import NORTH_UP, geotiff

import regionsql
from regionsql.cli import app

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")
CROWD = {"size": [100, 200], "counts": [15010, 30, 70, 30, 4860]}
TRUTH = {
    "images": [
        {"id": key, "file_name": f"{name}.png", "width": 200, "height": 100}
        for key, name in ((70, "a"), (1, "b"), (9, "c"))
    ],
    "annotations": [
        {"id": key, "image_id": image, "category_id": kind, "segmentation": shape, "area": area, "bbox": box}
        | {"iscrowd": int(shape is CROWD)}
        for key, image, kind, shape, area, box in (
            (900, 70, 63, [[10.5, 10, 120, 10, 120, 90.25, 10.5, 90]], 8773.7, [10.5, 10, 109.5, 80.25]),
            (2, 70, 18, [[20, 20, 50, 20, 50, 60], [60, 20, 80, 20, 80, 60, 60, 60]], 1400.5, [20, 20, 60, 40]),
            (31, 1, 18, CROWD, 60, [150, 10, 2, 30]),
        )
    ],
    "categories": [
        {"id": 5, "name": "unused", "supercategory": "none"},
        {"id": 18, "name": "dog", "supercategory": "animal"},
        {"id": 63, "name": "couch", "supercategory": "furniture"},
    ],
}
PHOTOS = dict.fromkeys(("in/a.png", "in/b.png", "in/c.png"))


@pytest.fixture
def bare(db, tmp_path):
    lay_out(tmp_path, PHOTOS | {"truth.json": TRUTH})
    db.ingest(tmp_path / "in", workers=0)
    return db


@pytest.fixture
def truth(bare, tmp_path):
    bare.add_objects(tmp_path / "truth.json")
    return bare


def written(db, query=None, **options):
    file = db.export(db.path.with_name("out.json"), query, format="coco", overwrite=True, **options)
    return json.loads(file.read_text())


def is_truth(content):
    return all(content[key] == listed for key, listed in TRUTH.items())


def lines(file):
    return [list(map(float, line.split())) for line in file.read_text().splitlines()]


def test_coco_comes_back_as_it_came(truth, tmp_path):
    assert is_truth(written(truth)) and is_truth(written(truth, "FROM objects ORDER BY region_id"))
    with regionsql.connect(tmp_path / "other.duckdb") as other:
        other.ingest(tmp_path / "in", masks=tmp_path / "out.json", workers=0)
        assert is_truth(written(other))


def test_a_part_has_the_ids_and_the_classes_of_the_whole(truth):
    part = written(truth, "FROM objects WHERE iscrowd")
    assert (part["annotations"], part["images"]) == (TRUTH["annotations"][2:], TRUTH["images"][1:2])
    assert part["categories"] == TRUTH["categories"]
    joined = "SELECT image_id, region_id FROM images LEFT JOIN objects USING (image_id) WHERE image_id > 1"
    assert written(truth, joined)["images"] == TRUTH["images"][1:]


def test_a_changed_class_takes_that_class_s_id(truth):
    truth.execute("UPDATE objects SET class = if(mask_value = 900, 'dog', 'fox') WHERE NOT iscrowd")
    assert [each["category_id"] for each in written(truth)["annotations"]] == [18, 64, 18]


def test_predictions_are_scored_against_the_truth(bare, tmp_path):
    """They come first, and number their classes in their own way."""
    guesses = {"a.txt": "0 0.32625 0.50125 0.5475 0.8025 0.9\n1 0.25 0.4 0.3 0.4 0.8", "classes.txt": "couch\ndog"}
    lay_out(tmp_path / "guess", guesses)
    bare.add_objects(tmp_path / "guess")
    bare.add_objects(tmp_path / "truth.json")
    with pytest.raises(regionsql.ArgumentError, match="'guess', 'truth': choose one with --layer"):
        written(bare)
    guessed = written(bare, layer="guess")["annotations"]
    assert [(each["score"], each["segmentation"]) for each in guessed] == [(0.9, []), (0.8, [])]
    assert is_truth(written(bare, layer="truth"))
    scoring = COCOeval(true := COCO(tmp_path / "out.json"), true.loadRes(guessed), "bbox")
    scoring.evaluate(), scoring.accumulate(), scoring.summarize()
    assert scoring.stats[0] == pytest.approx(1)

    folder = bare.export(tmp_path / "yolo", format="yolo", layer="guess")
    assert lines(folder / "labels/a.txt") == [line[:5] for line in lines(tmp_path / "guess/a.txt")]
    bare.add_objects(folder / "runs/labels", "again")
    again = "SELECT class, score FROM objects WHERE layer = 'again' ORDER BY 1"
    assert bare.execute(again).fetchall() == [("couch", 0.9), ("dog", 0.8)]


def test_ids_never_collide(bare, tmp_path):
    for name in "ab":
        content = coco(name=f"{name}.png") | {"categories": [{"id": 1, "name": name}]}
        lay_out(tmp_path, {f"{name}.json": content})
        bare.add_objects(tmp_path / f"{name}.json")
    ids = "SELECT [region_id] AS region_ids FROM objects"
    every = written(bare, f"{ids} UNION ALL SELECT [region_id] FROM regions UNION ALL {ids} UNION ALL SELECT [1, 2]")
    for key in ("images", "annotations", "categories"):
        assert len({each["id"] for each in every[key]}) == len(every[key]) > 2
        assert all(each in every[key] for name in "ab" for each in written(bare, layer=name)[key])


def test_regions_are_numbered_alike_whatever_the_query(bare):
    bare.execute("UPDATE regions SET class = if(image_id = 1, 'ant', 'bee')")
    first, second = (written(bare, f"FROM regions WHERE image_id = {key}") for key in (1, 2))
    assert first["categories"] == second["categories"] == [{"id": 1, "name": "ant"}, {"id": 2, "name": "bee"}]


def test_boxes_and_outlines(truth, tmp_path):
    assert written(truth, shapes="boxes")["annotations"] == [a | {"segmentation": []} for a in TRUTH["annotations"]]
    lay_out(tmp_path, {"box.json": coco()})
    truth.add_objects(tmp_path / "box.json")
    [box] = written(truth, layer="box", shapes="outlines")["annotations"]
    assert (box["bbox"], box["segmentation"]) == (BOX, [[20, 20, 80, 20, 80, 60, 20, 60]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "coco", "shapes": "round"}, "'outlines' or 'boxes'"),
        ({"format": "masks", "shapes": "boxes"}, "only the formats coco and yolo"),
        ({"format": "coco", "layer": "none"}, "The layers are 'truth'"),
        ({"format": "coco", "layer": "truth", "query": "FROM objects"}, "not both"),
    ],
)
def test_options_that_do_not_fit(truth, tmp_path, options, message):
    with pytest.raises(regionsql.ArgumentError, match=message):
        truth.export(tmp_path / "out", **options)


def test_a_yolo_set(truth, tmp_path):
    truth.close()
    app(["export", str(truth.path), str(tmp_path / "y"), "--format=yolo", "--shapes=boxes"], standalone_mode=False)
    content = yaml.safe_load((tmp_path / "y/data.yaml").read_text())
    assert content == {"train": "images", "val": "images", "names": {0: "unused", 1: "dog", 2: "couch"}}
    found = [lines(tmp_path / f"y/labels/{name}.txt") for name in "abc"]
    assert found == [[[2, 0.32625, 0.50125, 0.5475, 0.8025], [1, 0.25, 0.4, 0.3, 0.4]], [], []]
    assert (tmp_path / "y/images/c.png").read_bytes() == (tmp_path / "in/c.png").read_bytes()


def test_a_yolo_polygon_keeps_holes_and_parts(bare, tmp_path):
    mask = disc((100, 200), (50, 50), 40) & ~disc((100, 200), (50, 50), 20) | disc((100, 200), (160, 30), 15)
    speck = np.zeros_like(mask)
    speck[5, 190] = True
    bare.add_objects({"a.png": np.array([mask, speck])})
    bare.add_objects(bare.export(tmp_path / "y", format="yolo"))
    pairs = (
        "SELECT max(iou(a, b)) FROM objects a, objects b WHERE a.layer = 'y' AND b.layer != 'y' GROUP BY a.region_id"
    )
    assert [overlap for (overlap,) in bare.execute(pairs).fetchall()] == pytest.approx([1, 1], abs=0.02)


def test_yolo_keeps_namesakes_apart(db, tmp_path):
    lay_out(tmp_path / "in", dict.fromkeys(("x/images/a.png", "y/images/a.png", "y/images/a.gif")))
    db.ingest(tmp_path / "in", workers=0)
    folder = db.export(tmp_path / "out", format="yolo")
    images, labels = (sorted((folder / name).rglob("*.*")) for name in ("images", "labels"))
    assert [each.relative_to(folder / "images").with_suffix(".txt") for each in images] == [
        each.relative_to(folder / "labels") for each in labels
    ]
    assert sorted(each.suffix for each in images) == [".jpg", ".png", ".png"]


@pytest.mark.parametrize("version", [1, 2])
def test_an_older_library_exports_while_it_is_read_only(version, tmp_path):
    with regionsql.connect(unpacked(version, tmp_path), read_only=True) as db:
        of_photos = "FROM regions WHERE image_id IN (SELECT image_id FROM images WHERE tile_x IS NULL)"
        assert len(written(db, of_photos)["annotations"]) == one(db, f"SELECT count(*) {of_photos}")
        patches = db.dissolve("SELECT region_id FROM regions")
        assert all(db.export(tmp_path / form, patches, format=form).exists() for form in ("masks", "gallery"))
        with pytest.raises(regionsql.RegionSQLError, match="no region has the id 99999"):
            written(db, "SELECT 99999 AS region_id")


def ponds(db, folder, transform=NORTH_UP):
    """The first lies on four tiles, the second overlaps it, and the third lies apart."""
    masks = np.array([disc((256, 384), *each) for each in (((240, 140), 70), ((170, 110), 30), ((30, 30), 10))])
    pixels = bands(GREEN, size=(256, 384))
    pixels[masks.any(axis=0)] = BLUE
    db.ingest(geotiff(folder / "a.tif", pixels, transform), tile_size=128, workers=0)
    db.add_objects({"a.tif": masks})
    return masks


@pytest.mark.parametrize("turn", [Affine.identity(), Affine.scale(1, -1), Affine.rotation(90)])
def test_coco_has_objects_across_tiles_whole(db, tmp_path, turn):
    masks = ponds(db, tmp_path, NORTH_UP * turn)
    written(db, "FROM objects ORDER BY mask_value")
    found = COCO(tmp_path / "out.json")
    assert np.array_equal([found.annToMask(each) for each in found.anns.values()], masks)


def test_pictures_of_an_object_across_tiles(db, tmp_path):
    masks, largest = ponds(db, tmp_path), "FROM objects ORDER BY area DESC LIMIT 1"
    [mask], [cutout] = (db.export(tmp_path / form, largest, format=form).iterdir() for form in ("masks", "cutouts"))
    assert np.array_equal(Image.open(mask), 255 * masks[0][:, 128:])
    assert (np.asarray(Image.open(cutout))[..., 3] > 127).sum() == masks[0].sum()
    assert [each.name for each in db.export(tmp_path / "copies", largest, format="copies").iterdir()] == ["a.tif"]


def test_in_a_geotiff_the_smaller_lies_on_top(db, tmp_path):
    masks = ponds(db, tmp_path)
    query = "SELECT region_id, object_mask.pixels AS size FROM objects UNION ALL SELECT region_id, 1 FROM regions"
    expected = np.ones((256, 384), int)
    for mask in masks:
        expected[mask] = mask.sum()
    with rasterio.open(db.export(tmp_path / "out.tif", query)) as raster:
        assert np.array_equal(raster.read(1), expected)
    with rasterio.open(db.export(tmp_path / "star.tif", "FROM objects")) as raster:
        assert np.array_equal(raster.read(1), masks.any(axis=0)) and raster.tags(1) == {"CLASS_1": "object"}


def test_shapes_and_dissolving(db, tmp_path):
    masks = ponds(db, tmp_path)
    features = json.loads(db.export(tmp_path / "a.geojson", "FROM objects ORDER BY area").read_text())["features"]
    assert "layer" in features[0]["properties"]
    assert not features[0]["properties"].keys() & {"object_mask", "object_links", "as_given", "adcs"}
    shapes = [shapely.geometry.shape(each["geometry"]) for each in features]
    apart, joined = sorted(db.dissolve("SELECT region_id FROM objects"), key=lambda row: row.area_m2)
    assert joined.area_m2 / apart.area_m2 == pytest.approx(masks[:2].any(axis=0).sum() / masks[2].sum(), rel=1e-3)
    whole = shapely.from_wkb(joined.outline)
    assert whole.is_valid and whole.symmetric_difference(shapes[1] | shapes[2]).area < 1e-3 * whole.area
    [ground] = db.dissolve("SELECT region_id FROM objects UNION ALL SELECT region_id FROM regions")
    assert ground.area_m2 == pytest.approx(one(db, "SELECT sum(area_m2) FROM regions"), rel=1e-3)


@pytest.mark.parametrize("table", ["regions", "objects"])
def test_a_cut_out_follows_the_original_s_edge(db, tmp_path, table):
    true, pixels = disc((1536, 2048), (1000, 700), 500), bands(GREEN, size=(1536, 2048))
    pixels[true] = RED
    db.ingest(save(pixels, tmp_path / "a.png"), workers=0)
    db.add_objects({"a.png": true[None, 2::4, 2::4].repeat(4, axis=1).repeat(4, axis=2)})
    db.execute("UPDATE objects SET score = 0.9")
    [file] = db.export(tmp_path / "out", f"FROM {table} ORDER BY area LIMIT 1", format="cutouts").iterdir()
    cut, (left, top, right, bottom) = np.asarray(Image.open(file)), Image.fromarray(true).getbbox()
    assert cut.shape[:2] == (bottom - top, right - left)
    assert ((cut[..., 3] > 127) != true[top:bottom, left:right]).sum() < 300


@pytest.mark.parametrize("rows_run_north", [False, True])
def test_the_shapes_and_ids_of_a_raster_come_back(db, tmp_path, rows_run_north):
    place = NORTH_UP * NORTH_UP.scale(1, -1 if rows_run_north else 1)
    db.ingest(geotiff(tmp_path / "a.tif", bands(GREEN, size=(600, 1100)), place), workers=0)
    shapes = [
        {
            "id": 70,
            "bbox": [700.25, 520.5, 30.1, 20.2],
            "area": 9.5,
            "segmentation": [[700.25, 520.5, 730.35, 530, 710, 540.7]],
        },
        {"id": 71, "bbox": [500.5, 10, 40, 20], "area": 800, "segmentation": []},
    ]
    given = {
        "images": [{"id": 33, "file_name": "a.tif"}],
        "categories": [{"id": 5, "name": "pool"}],
        "annotations": [each | {"image_id": 33, "category_id": 5, "iscrowd": 0} for each in shapes],
    }
    (tmp_path / "in.json").write_text(json.dumps(given))
    db.add_objects(tmp_path / "in.json")
    found = json.loads(db.export(tmp_path / "out.json", format="coco").read_text())["annotations"]
    assert [{key: each[key] for key in given["annotations"][0]} for each in found] == given["annotations"]


def test_a_renamed_photo_goes_out_under_its_new_name(truth, tmp_path):
    (tmp_path / "in" / "a.png").rename(tmp_path / "in" / "z.png")
    truth.ingest(tmp_path / "in", workers=0)
    assert {each["id"]: each["file_name"] for each in written(truth)["images"]} == {70: "z.png", 1: "b.png", 9: "c.png"}


def test_each_part_of_a_layer_with_numbered_classes_lists_them_all(bare):
    thing = disc((100, 200), (50, 50), 20)
    bare.add_objects(
        {"a.png": {"masks": [thing], "labels": [0]}, "b.png": {"masks": [thing, ~thing], "labels": [1, 2]}}
    )
    for image_id in (1, 2):
        listed = written(bare, f"FROM objects WHERE image_id = {image_id}")["categories"]
        assert listed == [{"id": number, "name": str(number)} for number in range(3)]


def test_a_crowd_leaves_a_set_of_boxes_boxes(bare, tmp_path):
    lay_out(tmp_path, {"c.json": coco({"bbox": BOX}, {"segmentation": CROWD, "iscrowd": 1})})
    bare.add_objects(tmp_path / "c.json")
    assert lines(bare.export(tmp_path / "out", format="yolo") / "labels" / "a.txt") == [[0, 0.25, 0.4, 0.3, 0.4]]
