"""Rasters whose coordinate systems have no code."""

import numpy as np
import pytest
import shapely
from helpers import column, one
from raster_files import NORTH, UTM, WEST, grid, planes, raster, rasterio
from rasterio.crs import CRS
from rasterio.warp import transform

NO_DATUM = "+proj=utm +zone=31 +ellps=intl +units=m"
CODELESS = [NO_DATUM, f"{NO_DATUM} +towgs84=-80,-90,-110", "+proj=utm +zone=31 +ellps=clrk80 +units=m"]


def degrees(crs, x, y):
    return np.transpose(transform(crs, "EPSG:4326", x, y))


@pytest.mark.parametrize("crs", CODELESS)
def test_shapes_go_in_and_out_where_the_rasters_own_system_puts_them(db, tmp_path, crs):
    import pyogrio

    samples = np.mgrid[1:41, 1:61].astype("float32")
    files = [raster(tmp_path / f"{number}.tif", each[None], crs=crs) for number, each in enumerate(samples)]
    db.ingest(files, stack=True, workers=0)
    square = shapely.Polygon(degrees(crs, WEST + np.array([100, 200, 200, 100]), NORTH - np.array([50, 50, 150, 150])))
    db.add_objects([square], layer="parcels")
    assert one(db, "SELECT spectrum.mean FROM objects") == [10.5, 15.5]
    assert len(db.regions_in([square.centroid]).fetchall()) == 1

    db.export(tmp_path / "out.tif", "SELECT region_id, label FROM regions")
    db.export(tmp_path / "out.gpkg", "SELECT region_id FROM regions", crs="raster")
    with rasterio.open(tmp_path / "out.tif") as written:
        for each in (written.crs, pyogrio.read_info(tmp_path / "out.gpkg")["crs"]):
            assert degrees(each, [WEST], [NORTH]) == pytest.approx(degrees(crs, [WEST], [NORTH]), abs=1e-8)


@pytest.mark.parametrize(
    "crs", [UTM, "+proj=utm +zone=31 +datum=WGS84", CRS.from_string(UTM).to_wkt(version="WKT1_ESRI")]
)
def test_a_system_that_has_a_code_is_named_by_it(db, tmp_path, crs):
    db.ingest(raster(tmp_path / "a.img", planes(), crs=crs, driver="ENVI"), workers=0)
    assert one(db, "SELECT crs FROM images") == UTM


def test_sheets_with_no_code_form_a_mosaic(db, tmp_path):
    for east in (0, 600):
        raster(tmp_path / f"{east}.tif", planes(seed=east), grid(east=east), NO_DATUM)
    db.ingest(tmp_path, workers=0)
    across = """SELECT count(*) FROM edges JOIN regions a ON a.region_id = edges.src
        JOIN regions b ON b.region_id = edges.dst WHERE a.image_id != b.image_id"""
    assert one(db, across)


@pytest.mark.parametrize("trim", [0, 20])
def test_a_raster_that_was_stored_with_the_nearest_code_keeps_its_tags(db, tmp_path, monkeypatch, trim):
    samples = planes(3, (192, 256))
    file = raster(tmp_path / "a.tif", samples, crs=NO_DATUM)
    with monkeypatch.context() as earlier:
        earlier.setattr("regionsql.udfs.imaging.raster.crs_name", lambda crs, x, y: crs.to_string())
        db.ingest(file, tile_size=64, workers=0)
    db.tag("SELECT region_id FROM regions JOIN images USING (image_id) WHERE tile_x = 128", "field")
    tagged = """SELECT region_id FROM regions JOIN images USING (image_id) SEMI JOIN region_tags USING (region_id)
        WHERE NOT missing ORDER BY 1"""
    before = column(db, tagged)
    db.ingest(raster(file, samples[..., trim:], grid(east=10 * trim), NO_DATUM), rescan=True, workers=0)
    assert column(db, tagged) == before
    assert [each[:6] for each in column(db, "SELECT DISTINCT crs FROM images")] == ["PROJCS"]
