"""Exports in a chosen coordinate system, and on a raster's whole grid."""

import json

import duckdb
import numpy as np
import pyarrow.parquet as pq
import pyogrio
import pytest
import rasterio
import shapely
from helpers import BLUE, GREEN, bands, disc
from rasterio import Affine
from test_rasters import geotiff
from test_shapes_in import GRID, UTM, on_map, quilt, survey, survey_file  # noqa: F401

from regionsql import ArgumentError

# ruff: noqa: F811

EAST = "SELECT list(region_id) AS region_ids FROM regions JOIN images USING (image_id) WHERE tile_x > 0"
NO_CODE = "+proj=laea +lat_0=45 +lon_0=3 +ellps=GRS80 +units=m"


def read(path):
    if path.suffix == ".geoparquet":
        table = pq.read_table(path)
        crs = json.dumps(json.loads(pq.read_metadata(path).metadata[b"geo"])["columns"]["geometry"]["crs"])
    else:
        facts, table = pyogrio.read_arrow(path)
        crs = facts["crs"]
    return rasterio.CRS.from_user_input(crs), shapely.from_wkb(table.columns[-1].to_pylist())


@pytest.mark.parametrize("name", ["a.geoparquet", "a.geojson", "a.gpkg"])
@pytest.mark.parametrize("crs", ["raster", "EPSG:3857", "EPSG:3035", NO_CODE])
def test_shapes_in_a_chosen_system(survey, tmp_path, name, crs):
    found, [shape] = read(survey.export(tmp_path / name, EAST, crs=crs))
    system = UTM if crs == "raster" else crs
    assert found == rasterio.CRS.from_user_input(system)
    assert shape.hausdorff_distance(on_map(shapely.box(64, 0, 128, 64), system)) <= (0 if crs == "raster" else 0.02)
    assert shape.geoms[0].exterior.is_ccw


def test_duckdb_reads_the_system(survey, tmp_path):
    path = survey.export(tmp_path / "a.geoparquet", EAST, crs="raster")
    assert "32631" in duckdb.sql(f"SELECT typeof(geometry) FROM read_parquet('{path}')").fetchall()[0][0]


def test_corners_lie_on_the_grid(db, tmp_path):
    pixels = bands(GREEN, size=(300, 411))
    pixels[disc((300, 411), (150, 200), 90)] = BLUE
    db.ingest(geotiff(tmp_path / "a.tif", pixels, GRID), min_area=10_000, workers=0)
    _, shapes = read(db.export(tmp_path / "a.gpkg", "SELECT region_id FROM regions ORDER BY label", crs="raster"))
    assert not (shapely.get_coordinates(shapes) % 10).any()
    assert shapely.area(shapes).tolist() == (100 * np.bincount(db.labels(1).ravel())).tolist()


def test_what_takes_no_crs(db, tmp_path):
    for number in (31, 32):
        db.ingest(geotiff(tmp_path / f"{number}.tif", bands(BLUE, size=(32, 32)), GRID, f"EPSG:326{number}"), workers=0)
    for name, crs, cause in (
        ("a.gpkg", "raster", "several coordinate systems"),
        ("a.gpkg", "utm", "no coordinate system"),
        ("a.gpkg", "+proj=ortho +lat_0=-45 +lon_0=-177", "has no place"),
        ("a.csv", UTM, "take a crs"),
        ("folder", UTM, "take a crs"),
    ):
        with pytest.raises(ArgumentError, match=cause):
            db.export(tmp_path / name, crs=crs)
        assert not (tmp_path / name).exists()
    assert read(db.export(tmp_path / "a.gpkg", where="path LIKE '%32.tif'", crs="raster"))[0].to_epsg() == 32632


@pytest.mark.parametrize("columns", [64, 128])
def test_a_geotiff_has_the_whole_grid(db, tmp_path, columns):
    pixels = np.zeros((192, 256, 3), np.uint8)
    pixels[64:128, 64 : 64 + columns] = quilt()[:, :columns]
    db.ingest(geotiff(tmp_path / "a.tif", pixels, GRID, nodata=0), tile_size=64, workers=0)
    with rasterio.open(db.export(tmp_path / "b.tif", "SELECT region_id, 7 AS class FROM regions")) as raster:
        assert (raster.transform, raster.crs) == (GRID, UTM)
        assert np.array_equal(raster.read(1), 7 * pixels.any(axis=2))


def test_a_geotiff_spans_the_rasters_of_its_rows(db, tmp_path):
    for name, x in (("a.tif", 0), ("b.tif", 128)):
        db.ingest(geotiff(tmp_path / name, quilt(), GRID * Affine.translation(x, 0)), tile_size=64, workers=0)
    for where, x, width in ((None, 0, 256), ("path LIKE '%b.tif'", 128, 128)):
        with rasterio.open(db.export(tmp_path / "c.tif", where=where, overwrite=True)) as raster:
            assert (raster.transform, raster.shape) == (GRID * Affine.translation(x, 0), (64, width))
            assert raster.read(1).all()


def test_yolo_refuses_a_stack(db, tmp_path):
    db.ingest([geotiff(tmp_path / f"b{n}.tif", quilt()[..., n], GRID) for n in range(3)], stack=True, workers=0)
    with pytest.raises(ArgumentError, match="no trainer reads"):
        db.export(tmp_path / "set", format="yolo")
    assert not (tmp_path / "set").exists()
