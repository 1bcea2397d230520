import json
import math
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import BLUE, GREEN, RED, bands, cli, column, one, save
from PIL import Image

import regionsql

rasterio, shapely = pytest.importorskip("rasterio"), pytest.importorskip("shapely")
Affine = rasterio.Affine
# Metres in UTM zone 31, on its central meridian.
NORTH_UP = Affine(2, 0, 500_000, 0, -2, 5_000_000)


def geotiff(
    path, pixels, transform=NORTH_UP, crs="EPSG:32631", meanings=None, colormap=None, driver="GTiff", **options
):
    planes = np.moveaxis(np.atleast_3d(pixels), 2, 0)
    count, height, width = planes.shape
    with rasterio.open(path, "w", driver, width, height, count, crs, transform, planes.dtype, **options) as file:
        if meanings:
            file.colorinterp = [rasterio.enums.ColorInterp[name] for name in meanings]
        if colormap:
            file.write_colormap(1, colormap)
        file.write(planes)
    return path


def lake():
    pixels = bands(GREEN, size=(512, 1024))
    pixels[100:301, 600:851] = BLUE
    return pixels


LAKE = "SELECT region_id, path, area_m2 FROM regions JOIN images USING (image_id) WHERE color_name(color) = 'blue'"


@pytest.mark.parametrize("transform", [NORTH_UP, NORTH_UP * Affine.rotation(30), NORTH_UP * Affine.scale(1, -1)])
def test_outlines_lie_on_known_shapes(db, tmp_path, transform):
    from rasterio.warp import transform_geom

    db.ingest(geotiff(tmp_path / "a.tif", lake(), transform), workers=0)
    assert db.execute("SELECT tile_x, tile_y, width, height, crs FROM images").fetchall() == [
        (x, 0, 512, 512, "EPSG:32631") for x in (0, 512)
    ]
    known = shapely.Polygon([transform * corner for corner in [(600, 100), (851, 100), (851, 301), (600, 301)]])

    [feature] = json.loads(db.export(tmp_path / "lake.geojson", LAKE).read_text())["features"]
    table = pq.read_table(db.export(tmp_path / "lake.parquet", LAKE))
    assert json.loads(table.schema.metadata[b"geo"])["primary_column"] == "geometry"
    for geometry in (feature["geometry"], shapely.from_wkb(table["geometry"][0].as_py()).__geo_interface__):
        assert shapely.geometry.shape(geometry).geoms[0].exterior.is_ccw
        found = shapely.geometry.shape(transform_geom("EPSG:4326", "EPSG:32631", geometry))
        assert found.hausdorff_distance(known) <= 4  # A working pixel is 4 m.
    assert feature["properties"]["area_m2"] == pytest.approx(found.area / 0.9996**2, rel=1e-4)
    center = transform_geom("EPSG:32631", "EPSG:4326", known.centroid)["coordinates"]
    assert db.execute("SELECT lon, lat FROM regions WHERE color_name(color) = 'blue'").fetchone() == pytest.approx(
        center, abs=5e-5
    )


def test_a_raster_of_one_row_has_regions_and_pictures(db, tmp_path):
    assert not db.ingest(geotiff(tmp_path / "a.tif", bands(GREEN, size=(1, 1024))), workers=0).errors
    assert one(db, "SELECT sum(area * width * height) FROM regions JOIN images USING (image_id)") == 1024
    assert all(min(db.show(each).size) > 0 for each in column(db, "SELECT image_id FROM images"))


def test_areas_are_on_the_ground_and_not_on_the_map(db, tmp_path):
    north = 6_378_137 * math.log(math.tan(math.radians(75)))
    db.ingest(
        geotiff(tmp_path / "a.tif", bands(GREEN, size=(100, 100)), Affine(2, 0, 0, 0, -2, north), "EPSG:3857"),
        workers=0,
    )
    assert one(db, "SELECT area_m2 FROM regions") == pytest.approx(100**2, rel=0.01)


def test_a_large_raster_is_shared_out_and_replaced_whole(db, tmp_path):
    pixels = bands(BLUE, GREEN, size=(330, 280))
    pixels[:64, :70] = 0
    pixels[200:230, 10:50] = (255, 0, 0)
    file = geotiff(tmp_path / "a.tif", pixels, nodata=0, compress="deflate")
    db.ingest(file, tile_size=64)
    tiles = db.execute("SELECT tile_x, tile_y, width, height FROM images ORDER BY image_id").fetchall()
    assert (len(tiles), tiles[0], tiles[-1]) == (19, (64, 0, 64, 64), (192, 256, 88, 74))
    assert (db.labels(1)[:, :6] == -1).all()
    assert "#ff0000" in column(db, "SELECT color FROM regions")
    assert (db.ingest(file).unchanged, db.check(), db.show(1).size) == (1, [], (800, 800))

    whole = file.read_bytes()
    geotiff(file, bands(RED, size=(330, 280), noise=30), compress="deflate")
    file.write_bytes(file.read_bytes()[:150_000])
    assert db.ingest(file).failed == 1
    assert db.execute("SELECT tile_x, tile_y, width, height FROM images ORDER BY image_id").fetchall() == tiles
    file.write_bytes(whole)
    with pytest.raises(regionsql.LibraryError, match="tile_size=64"):
        db.ingest(file, tile_size=128)


@pytest.mark.parametrize(
    ("pixels", "options", "bands_asked", "expected"),
    [
        ((10, 20, 30), {"meanings": ["blue", "green", "red"]}, None, "#1e140a"),
        ((10, 20, 30, 40, 50), {}, None, "#0a141e"),
        ((10, 20, 30, 40, 50), {}, [5, 1, 2], "#320a14"),
        ((10, 20, 30, 0), {}, [4, 1, 2], "#000a14"),
        ((10, 20, 30), {}, [2], "#141414"),
        ((7,), {"colormap": {7: (1, 2, 250, 255)}}, None, "#0102fa"),
    ],
)
def test_bands_and_colour_interpretation(db, tmp_path, pixels, options, bands_asked, expected):
    db.ingest(
        geotiff(tmp_path / "a.tif", np.full((40, 40, len(pixels)), pixels, np.uint8), **options),
        bands=bands_asked,
        workers=0,
    )
    assert column(db, "SELECT color FROM regions") == [expected]


@pytest.mark.parametrize(("kind", "nodata"), [("uint16", 65535), ("int16", -9999), ("float32", math.nan)])
def test_deep_data_gets_one_stretch(db, tmp_path, kind, nodata):
    pixels = np.repeat(np.array([1000, 2000, nodata, 3000, 2000], kind), 64)[None].repeat(64, axis=0)
    db.ingest(geotiff(tmp_path / "a.tif", pixels, nodata=nodata), tile_size=64, workers=0)
    assert column(db, "SELECT color FROM regions ORDER BY region_id") == ["#000000", "#808080", "#ffffff", "#808080"]


def test_rasters_as_blobs_queries_and_odd_names(db, tmp_path):
    file = geotiff(tmp_path / "a.tif", lake()).rename(tmp_path / "caf\udce9 [1]!.tif")
    assert db.ingest(pa.table({"name": ["blob"], "data": [file.read_bytes()]}), workers=0).regions == 3
    assert db.ingest(geotiff(tmp_path / "b.tif", lake()[::-1]).rename(file), workers=0).regions == 3
    assert db.similar_regions(file, 1, box=(0.65, 0.5, 0.75, 0.7), texture=0)[0].distance < 0.05


def test_raster_errors(db, tmp_path, monkeypatch):
    geotiff(tmp_path / "empty.tif", np.zeros((9, 9, 3), np.uint8), nodata=0)
    geotiff(tmp_path / "grey.tif", np.ones((9, 9), np.uint8))
    rasterio.open(
        tmp_path / "huge.tif",
        "w",
        "GTiff",
        60_000,
        60_000,
        3,
        "EPSG:32631",
        NORTH_UP,
        "uint8",
        tiled=True,
        sparse_ok=True,
    ).close()
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "rasterio", None)
        assert all("regionsql[geo]" in reason for reason in db.ingest(tmp_path, workers=0).errors.values())
    reasons = db.ingest(tmp_path, bands=[3, 2, 1], workers=0).errors.values()
    for reason, cause in zip(reasons, ["no valid pixel", "no band 3", "declares 60,000 × 60,000"], strict=True):
        assert cause in reason
    with pytest.raises(regionsql.ArgumentError, match="bands must be"):
        db.ingest(tmp_path, bands=[1, 2])


def test_masks_and_cutouts(db, tmp_path):
    pixels = lake()
    pixels[100:301, 600:851] = GREEN
    pixels[100:300, 600:850] = BLUE
    db.ingest([geotiff(tmp_path / "a.tif", pixels), save(pixels, tmp_path / "b.png")], workers=0)
    regions = column(db, LAKE)
    db.close()
    for form in ("masks", "cutouts"):
        assert cli("export", db.path, tmp_path / form, "--format", form, "--query", LAKE).returncode == 0
        assert len(list((tmp_path / form).iterdir())) == len(regions) == 2
    mask, cutout = (
        np.asarray(Image.open(next((tmp_path / form).glob(f"*-{min(regions)}.png")))) for form in ("masks", "cutouts")
    )
    assert (mask == 255 * (pixels[:, 512:] == BLUE).all(axis=2)).mean() > 0.999
    assert cutout.shape == (200, 250, 4) and (cutout[5:-5, 5:-5] == (*BLUE, 255)).all()


@pytest.mark.parametrize(
    ("name", "query", "message"),
    [
        ("a.geojson", "FROM regions", "none of these regions has an outline"),
        ("a.geojson", "SELECT 1", "region_id"),
        ("a.geojson", "SELECT 999 AS region_id", "999"),
        ("a.shp", "FROM regions", "format must be"),
    ],
)
def test_a_refused_export_writes_nothing(photos, tmp_path, name, query, message):
    with pytest.raises(regionsql.ArgumentError, match=message):
        photos.export(tmp_path / name, query)
    assert not list(tmp_path.iterdir())


def test_side_files_are_part_of_a_raster(db, tmp_path):
    def place(name, east):
        (tmp_path / name).write_text(f"2\n0\n0\n-2\n{east + 1}\n5000000\n")

    def eastings():
        return column(db, "SELECT transform[3] FROM images ORDER BY path")

    for name in ("a.tif", "b.tif"):
        save(bands(BLUE, GREEN), tmp_path / name)
    place("a.tfw", 500_000)
    db.ingest(tmp_path, workers=0)
    assert eastings() == [500_000, None]
    place("a.tfw", 600_000)
    place("b.TFW", 700_000)
    assert (db.ingest(tmp_path, workers=0).updated, eastings()) == (2, [600_000, 700_000])
    (tmp_path / "a.tif.aux.xml").write_text("<PAMDataset><Metadata><MDI key='mean'>9</MDI></Metadata></PAMDataset>")
    assert db.ingest(tmp_path).unchanged == 2
    (tmp_path / "a.tif.aux.xml").write_text("<PAMDataset><SRS>EPSG:32631</SRS></PAMDataset>")
    assert db.ingest(tmp_path / "a.tif", workers=0).updated == 1
    assert column(db, "SELECT crs FROM images ORDER BY path") == ["EPSG:32631", None]


def test_bands_are_chosen_by_their_descriptions(db, tmp_path):
    pixels = bands(BLUE)
    with rasterio.open(geotiff(tmp_path / "a.tif", pixels[..., ::-1], photometric="minisblack"), "r+") as file:
        file.descriptions = ["Blue", "Green", "Red"]
    db.ingest(tmp_path / "a.tif", workers=0)
    assert column(db, "SELECT color FROM regions") == ["#5a96e6"]


def test_a_raster_that_failed_is_tried_with_other_bands(db, tmp_path):
    path = geotiff(tmp_path / "a.tif", bands((90, 150, 0)), nodata=0)
    assert db.ingest(path, bands=[4], workers=0).failed == db.ingest(path, bands=[1], workers=0).added == 1
