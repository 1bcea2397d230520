"""An export holds what was asked for, as the tools that users have read it."""

import json
import math
from datetime import date

import numpy as np
import pyarrow.parquet as pq
import pyogrio
import pytest
import rasterio
from helpers import BLUE, GREEN, RED, bands, disc, one, save
from PIL import Image
from pycocotools.coco import COCO
from rasterio import Affine
from test_rasters import NORTH_UP, geotiff

import regionsql
from regionsql.web.keeping import download

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")
LAKE = "SELECT region_id FROM regions WHERE color_name(color) = 'blue'"


@pytest.fixture
def strip(db, tmp_path):
    """Four tiles in a row, each of one region."""
    db.ingest(geotiff(tmp_path / "strip.tif", bands(GREEN, size=(64, 256))), tile_size=64, workers=0)
    return db


def of_three(values, name="class"):
    return f"SELECT unnest([1, 2, 3]) AS region_id, unnest({values}) AS {name}"


def samples(db, query):
    """The value of each tile, with None for no data."""
    with rasterio.open(db.export(db.path.with_name("out.tif"), query, overwrite=True)) as raster:
        return raster.read(1, masked=True)[32, 32::64].tolist(), raster.dtypes[0], raster.tags(1)


@pytest.mark.parametrize("name", ["class", "score"])
@pytest.mark.parametrize(
    ("values", "expected", "kind"),
    [
        ("[2, 10, 100]", [2, 10, 100], "uint8"),
        ("['2', '10', '100']", [2, 10, 100], "uint8"),
        ("[0, 255, 254]", [0, 255, 254], "uint8"),
        ("[0, NULL, 300]", [0, None, 300], "uint16"),
        ("[-32768, 0, 1]", [-32768, 0, 1], "int16"),
        ("[70000, 0, 1]::HUGEINT[]", [70000, 0, 1], "uint32"),
        (f"[{2**62 + 1}, 0, -1]", [2**62 + 1, 0, -1], "int64"),
        (f"[{2**64 - 1}, 0, 1]::UBIGINT[]", [2**64 - 1, 0, 1], "uint64"),
        ("[true, false, NULL]", [1, 0, None], "uint8"),
        ("[0.1, 0, -1e300]::DOUBLE[]", [0.1, 0, -1e300], "float64"),
        ("['0.5', 'inf', 'nan']::FLOAT[]", [0.5, math.inf, None], "float32"),
        ("[0.25, -1.5, NULL]", [0.25, -1.5, None], "float64"),
        ("['007', '7', 'é<&']", [1, 2, 3], "uint8"),
    ],
)
def test_a_geotiff_keeps_values(strip, name, values, expected, kind):
    assert samples(strip, of_three(values, name))[:2] == ([*expected, None], kind)


def test_the_column_that_a_geotiff_takes(strip):
    assert samples(strip, "SELECT region_id, cx FROM regions")[0] == [0.5] * 4
    assert samples(strip, "SELECT *, -region_id AS depth FROM regions")[0] == [-1, -2, -3, -4]
    assert samples(strip, "SELECT region_id, 'é<&' AS class, 0.5 AS confidence FROM regions")[2] == {"CLASS_1": "é<&"}
    assert samples(strip, strip.dissolve(of_three("[7, 7, 9]", "zone")))[0] == [7, 7, 9, None]
    for query in (None, "FROM regions JOIN images USING (image_id)"):
        assert samples(strip, query) == ([1] * 4, "uint8", {"CLASS_1": "region"})
    strip.execute("UPDATE regions SET subject = 'lawn'")
    for query, message in [
        ("SELECT region_id, cx, 1 AS depth FROM regions", "gives cx, depth"),
        ("SELECT *, 1 AS depth FROM regions", "gives subject, depth"),
        ("SELECT 1 AS region_id, unnest([0, 1]) AS depth", "both 0 and 1"),
        ("SELECT 1 AS region_id, NULL::DOUBLE AS depth", "depth is NULL"),
        ("SELECT 1 AS region_id, 'a' AS path, NULL::DOUBLE AS depth", "depth is NULL"),
        ("SELECT region_id, texture FROM regions", "texture has several values"),
        (f"SELECT 1 AS region_id, {2**70} AS depth", "64 bits"),
    ]:
        with pytest.raises(regionsql.ArgumentError, match=message):
            samples(strip, query)


def test_a_geotiff_does_not_multiply_affines(strip, monkeypatch):
    """Version 2 has no @, and version 3 deprecates *."""
    monkeypatch.delattr(Affine, "__matmul__", raising=False)
    assert samples(strip, "SELECT 2 AS region_id")[0] == [None, 1, None, None]


def test_a_geotiff_is_never_written_without_its_place(db, tmp_path):
    turned_pole = "+proj=ob_tran +o_proj=longlat +o_lon_p=0 +o_lat_p=40 +lon_0=10 +R=6371000"
    db.ingest(geotiff(tmp_path / "a.tif", bands(BLUE), Affine(0.01, 0, 1, 0, -0.01, 10), turned_pole), workers=0)
    with pytest.raises(regionsql.ArgumentError, match="coordinate system"):
        samples(db, None)


def coco(db, query):
    return COCO(db.export(db.path.with_name("out.json"), query, format="coco", overwrite=True))


def categories(db, query):
    found = coco(db, query)
    return [found.cats[each["category_id"]]["name"] for each in found.anns.values()]


def test_a_row_has_the_first_class_that_is_filled(db, tmp_path):
    db.ingest(save(bands(BLUE, GREEN, RED), tmp_path / "a.png"), workers=0)
    assert categories(db, "FROM regions") == ["region"] * 3
    db.execute("UPDATE regions SET subject = 'horse' WHERE region_id < 3")
    assert categories(db, "FROM regions WHERE subject = 'horse'") == ["horse"] * 2
    db.tag([2], "mine")
    assert categories(db, "FROM regions JOIN region_tags USING (region_id, image_id)") == ["mine"]
    db.execute("UPDATE regions SET class = 'pony' WHERE region_id = 1")
    assert categories(db, "FROM regions ORDER BY region_id") == ["pony", "horse", "region"]
    assert categories(db, of_three("['a', NULL, 'b']") + ", 'horse' AS subject") == ["a", "b"]
    for values in ("[2, 10, 100]", "[2, 10, 100]::DOUBLE[]"):
        assert [each["category_id"] for each in coco(db, of_three(values)).anns.values()] == [2, 10, 100]


def lake(db, path, transform=NORTH_UP):
    """Its mask. It lies on four of six tiles, off their middle."""
    pixels, water = bands(GREEN, size=(256, 384)), disc((256, 384), (240, 140), 70)
    pixels[water] = BLUE
    db.ingest(geotiff(path, pixels, transform), tile_size=128, workers=0)
    return water


@pytest.mark.parametrize("turn", [Affine.identity(), Affine.scale(1, -1), Affine.rotation(90), Affine.rotation(260)])
def test_coco_has_a_raster_whole_and_as_it_is_stored(db, tmp_path, turn):
    water = lake(db, tmp_path / "a.tif", NORTH_UP * turn)
    for query, count in ((db.dissolve(LAKE), 1), (LAKE, 4)):
        found = coco(db, query)
        assert [(each["file_name"], each["width"], each["height"]) for each in found.imgs.values()] == [
            ("a.tif", 384, 256)
        ]
        masks = [found.annToMask(each) for each in found.anns.values()]
        assert len(masks) == count and (sum(masks) != water).sum() < 100
        assert [each["area"] for each in found.anns.values()] == [mask.sum() for mask in masks]
    [first] = (found := coco(db, "SELECT 1 AS region_id")).anns.values()
    assert found.annToMask(first).shape == (256, 384)


def test_a_dissolved_row_is_one_picture(db, tmp_path):
    water, patches = lake(db, tmp_path / "a.tif"), db.dissolve(LAKE)
    [mask], [cutout] = (db.export(tmp_path / form, patches, format=form).iterdir() for form in ("masks", "cutouts"))
    assert (mask.name, cutout.name) == (f"region-{patches[0].region_ids[0]}.png", f"a-{patches[0].region_ids[0]}.png")
    assert (np.asarray(Image.open(mask)) != 255 * water[:, 128:]).sum() < 100
    pixels = np.asarray(Image.open(cutout))
    assert pixels.shape[:2] == pytest.approx((139, 139), abs=2)
    assert pixels[..., 3].sum() / 255 == pytest.approx(water.sum(), abs=100)
    assert (pixels[pixels[..., 3] == 255] == (*BLUE, 255)).all(axis=1).mean() > 0.99
    undimmed = (np.abs(np.asarray(patches.sheet(), int) - BLUE) < 15).all(axis=2).sum()
    assert undimmed == pytest.approx(water.sum() * (240 / 256) ** 2, rel=0.15)


def test_each_row_has_its_own_file_in_each_photo(db, tmp_path):
    db.ingest([save(bands(BLUE, color), tmp_path / f"{color[0]}.png") for color in (GREEN, RED)], workers=0)
    rows = "FROM (VALUES ([1, 2]), ([1]), ([1]), ([2, 3])) t(region_ids)"
    found = {file.name: np.mean(Image.open(file)) for file in db.export(tmp_path / "a", rows, format="masks").iterdir()}
    assert found == {"region-1.png": 127.5, "region-1-2.png": 255, "region-2.png": 127.5, "region-3.png": 127.5}
    assert db.export(tmp_path / "a.html", rows).read_text().count("<figure") == 5


def properties(db, query, form):
    file = db.export(db.path.with_name(f"out.{form}"), query, overwrite=True)
    if form == "geojson":
        return json.loads(file.read_text())["features"][0]["properties"]
    row = (pyogrio.read_arrow(file)[1] if form == "gpkg" else pq.read_table(file)).to_pylist()[0]
    assert row.pop("geometry")
    return row


@pytest.mark.parametrize("form", ["geojson", "gpkg", "geoparquet"])
def test_a_users_column_is_kept_whatever_its_name(strip, form):
    ours = ["texture", "Meaning", "stretch", "graph", "adcs", "outline"]
    names = [*ours, "geom", "fid", "OGC_FID", "feature_number", "rowid", "wkb_geometry", "id"]
    for value in ("'rough'", "7"):
        query = (
            f"SELECT region_id, {', '.join(f'{value} AS {name}' for name in names)}, 'round' AS Geometry FROM regions"
        )
        expected = {"region_id": 1, "Geometry" if form == "geojson" else "Geometry_": "round"}
        assert properties(strip, query, form) == expected | dict.fromkeys(names, one(strip, f"SELECT {value}"))
    assert "meaning" in properties(strip, "SELECT 1 AS region_id, {'word': 'a'} AS meaning", form)
    assert "adcs" in properties(strip, "SELECT region_id, adcs FROM regions", form)
    whole = properties(strip, "FROM regions JOIN images USING (image_id)", form)
    assert "area" in whole and not whole.keys() & {"adcs", "texture", "meaning", "graph", "stretch", "outline"}


def test_a_geopackage_changes_no_value(strip):
    times = "DATE 'infinity' AS a, TIMESTAMP '2020-01-02 03:04:05.123456' AS b, DATE '2020-01-02' AS c"
    found = properties(strip, f"SELECT 1 AS region_id, {times}", "gpkg")
    assert list(found.values())[1:] == ["infinity", "2020-01-02 03:04:05.123456", date(2020, 1, 2)]
    numbers = f"{2**60 + 1}::HUGEINT AS a, {2**64 - 1}::UBIGINT AS b, 0.1 AS c, 1234567890.123456789012 AS d"
    assert properties(strip, f"SELECT 1 AS region_id, {numbers}", "gpkg") == {
        "region_id": 1,
        "a": 2**60 + 1,
        "b": str(2**64 - 1),
        "c": 0.1,
        "d": "1234567890.123456789012",
    }


def test_dissolve_does_not_drop_a_users_outline(strip):
    with pytest.raises(regionsql.ArgumentError, match="alias"):
        strip.dissolve(of_three("['a', 'b', 'c']", "outline"))


def test_a_download_has_every_card(strip):
    strip.execute("ALTER TABLE images ADD COLUMN place VARCHAR; ALTER TABLE images ADD COLUMN distance DOUBLE")
    cards = [{"image_id": 2, "region_ids": [2], "distance": 0.5}, {"image_id": 1}]
    features = json.loads(download(strip, {"format": "geojson", "cards": cards}))["features"]
    assert [(each["properties"]["distance"], bool(each["geometry"])) for each in features] == [
        (0.5, True),
        (None, True),
    ]
    with pytest.raises(Exception, match="no image has the id 99"):
        download(strip, {"format": "csv", "cards": [*cards, {"image_id": 99}]})
