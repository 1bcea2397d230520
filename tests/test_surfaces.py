"""A raster as one surface."""

import json
import shutil

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from helpers import BLUE, GREEN, RED, bands, cli, column, disc, one, save, scan, stock_shell
from rasterio import Affine
from test_rasters import NORTH_UP, geotiff

import regionsql

PAIRS = "SELECT count(*) FROM regions a, regions b WHERE color_name(a.color) = 'blue' AND color_name(b.color) = 'green' AND {}(a, b)"
KINDS = "SELECT region_id, color_name(color) AS class FROM regions"
PIXEL = abs(NORTH_UP.determinant)


def shore():
    return np.hstack([bands(BLUE, size=(512, 512)), bands(GREEN, size=(512, 512))])


def relations(db):
    return {
        name for name in ("touches", "near", "left_of", "right_of", "above", "inside") if one(db, PAIRS.format(name))
    }


@pytest.fixture
def lake(db, tmp_path):
    pixels = bands(GREEN, size=(1100, 1100))
    pixels[disc((1100, 1100), (512, 512), 250)] = BLUE
    db.ingest(geotiff(tmp_path / "lake.tif", pixels, NORTH_UP * Affine.rotation(10)), workers=0)
    return db


def test_a_shore_on_a_seam(db, tmp_path):
    db.ingest(path := geotiff(tmp_path / "a.tif", shore()), workers=0)
    for _ in range(2):
        assert (relations(db), db.check()) == ({"touches", "near", "left_of"}, [])
        assert db.execute("SELECT src, dst, border, distance, angle FROM edges ORDER BY 1").fetchall() == [
            (1, 2, 1, 1, 0),
            (2, 1, 1, 1, 180),
        ]
        db.ingest(path, rescan=True, workers=0)
    typed = """SELECT a.region_id FROM regions a, regions b WHERE touches(a, b)
        ORDER BY adcs_dist(a.adcs, palette('blue')) + adcs_dist(b.adcs, palette('green')) LIMIT 5"""
    assert column(db, typed) == column(scan(db), typed) == [1, 2]
    db.close()
    assert stock_shell(db.path, PAIRS.format("touches")) == [["1"]]


@pytest.mark.parametrize(("gap", "expected"), [(30, {"near", "left_of"}), (80, {"left_of"})])
def test_near_reaches_a_tenth_of_a_tile(db, tmp_path, gap, expected):
    pixels = shore()
    pixels[:, 512 : 512 + gap] = RED
    db.ingest(geotiff(tmp_path / "a.tif", pixels), workers=0)
    assert relations(db) == expected


@pytest.mark.parametrize(
    ("x", "y", "touches"), [(512, 0, True), (512, 200, True), (512.5, 0, False), (500, 0, False), (600, 0, False)]
)
def test_rasters_that_adjoin_on_one_grid(db, tmp_path, x, y, touches):
    db.ingest(geotiff(tmp_path / "a.tif", shore()[:, :512]), workers=0)
    db.ingest(geotiff(tmp_path / "b.tif", shore()[:, 512:], NORTH_UP * Affine.translation(x, y)), workers=0)
    assert ("touches" in relations(db)) == touches
    (tmp_path / "b.tif").unlink()
    db.prune()
    assert (one(db, "SELECT count(*) FROM edges"), one(db, "SELECT count(tile_frame) FROM regions"), db.check()) == (
        0,
        0,
        [],
    )


def test_copies_and_merges_keep_to_their_own_tiles(db, tmp_path):
    db.ingest(path := geotiff(tmp_path / "a.tif", shore()), workers=0)
    db.ingest(shutil.copy(path, tmp_path / "b.tif"), workers=0)
    db.export(tmp_path / "out")
    with regionsql.connect() as other:
        other.ingest(save(bands(RED), tmp_path / "photo.png"), workers=0)
        other.merge(tmp_path / "out")
        for each in (db, other):
            assert (one(each, PAIRS.format("touches")), one(each, "SELECT count(*) FROM edges"), each.check()) == (
                2,
                4,
                [],
            )


def test_a_lake_over_four_tiles_is_one_outline(lake):
    found = {row.class_: row for row in lake.dissolve(KINDS)}
    assert len(found["blue"].region_ids) == 4 and found["blue"].area_m2 == pytest.approx(
        np.pi * 250**2 * PIXEL, rel=0.01
    )
    for name, holes in {"blue": 0, "green": 1}.items():
        [polygon] = shapely.from_wkb(found[name].outline).geoms
        assert polygon.is_valid and len(polygon.interiors) == holes


def test_in_a_photo_the_outline_is_in_pixels(db, tmp_path):
    db.ingest(save(bands(BLUE, GREEN, RED), tmp_path / "a.png"), workers=0)
    found = db.dissolve("SELECT region_id FROM regions WHERE cy < 0.6")
    assert [(shapely.from_wkb(row.outline).bounds, row.area_m2) for row in found] == [((0, 0, 160, 80), None)]
    assert len(db.dissolve("SELECT region_id FROM regions WHERE abs(cy - 0.5) > 0.1")) == 2
    assert len(db.dissolve("SELECT region_id FROM regions WHERE false")) == 0
    with pytest.raises(regionsql.ArgumentError, match="id 99"):
        db.dissolve("SELECT 99 AS region_id")


def test_an_image_with_no_label_map_is_named(db, tmp_path):
    db.ingest(save(bands(BLUE, GREEN), tmp_path / "a.png"), workers=0)
    db.execute("DELETE FROM previews")
    with pytest.raises(regionsql.LibraryError, match="image 1 has no label map"):
        db.dissolve(KINDS)


def test_exports(lake, tmp_path):
    patches = lake.dissolve(KINDS)
    expected = [shapely.from_wkb(row.outline) for row in patches]
    features = json.loads(lake.export(tmp_path / "a.geojson", patches).read_text())["features"]
    assert [shapely.geometry.shape(each["geometry"]) for each in features] == expected
    _, table = pyogrio.read_arrow(lake.export(tmp_path / "a.gpkg", patches))
    assert list(shapely.from_wkb(table["geometry"].to_pylist())) == expected
    assert table["class"].to_pylist() == [row.class_ for row in patches]
    with rasterio.open(lake.export(tmp_path / "a.tif", KINDS)) as found, rasterio.open(tmp_path / "lake.tif") as source:
        assert found.tags(1) == {"CLASS_1": "blue", "CLASS_2": "green"} and found.transform.almost_equals(
            source.transform
        )
        assert ((found.read(1) == 1) == (source.read(3) > 200)).mean() > 0.995
    lake.close()
    assert cli("dissolve", lake.path, tmp_path / "b.geojson", "--query", KINDS).returncode == 0
    assert json.loads((tmp_path / "b.geojson").read_text())["features"] == features
