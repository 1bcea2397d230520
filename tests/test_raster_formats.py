import gzip
import os
import sys
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from helpers import BLUE, GREEN, RED, bands, column, one, save
from PIL import Image
from raster_files import (
    NORTH,
    UTM,
    WEST,
    band,
    envi,
    grid,
    known_of,
    opened,
    planes,
    raster,
    rasterio,
    samples_of,
    source,
    vrt,
)

from regionsql import ImageError
from regionsql.ingest.files import walk
from regionsql.udfs.imaging.formats import MAX_BANDS
from regionsql.udfs.imaging.raster import open_raster
from regionsql.udfs.imaging.reader import read
from regionsql.udfs.settings import Settings
from regionsql.udfs.values import Window

WORLD = f"10\n0\n0\n-10\n{WEST + 5}\n{NORTH - 5}\n"
PLACES = "SELECT parse_filename(path), tile_x, crs, transform FROM images ORDER BY path"
PLACED = list(grid()[:6])


def found(folder):
    return [Path(path).name for path in walk([str(folder)]).entries]


@pytest.mark.parametrize(
    ("name", "header"),
    [("a", "a.HDR"), ("a.img", "a.hdr"), ("a.dat", "a.dat.hdr"), ("a.BIL", "a.hdr"), ("a.2020", "a.2020.hdr")],
)
def test_envi_is_found_with_its_place_nodata_scale_and_names(tmp_path, name, header):
    samples = planes(2, kind="int16")
    samples[0, 0, :5] = [0x0AFF, -5, -5, 1, 1]  # It starts as a JPEG XL does.
    fields = """data ignore value = -5\ndata gain values = {0.5, 2}\ndata offset values = {-1, 3}
band names = {\n swir one,\n swir two}\nwavelength = {1.6, 2.2}\nacquisition time = 2020-05-06T07:08:09.5Z"""
    file = envi(tmp_path / name, samples, header, fields)
    assert found(tmp_path) == [name]
    with opened(file) as (dataset, form, facts):
        assert (dataset.crs, dataset.transform, form.bands) == (UTM, grid(), [1])
        assert (dataset.scales, dataset.offsets, dataset.descriptions) == ((0.5, 2), (-1, 3), ("swir one", "swir two"))
        assert np.array_equal(dataset.read(), samples)
        assert np.array_equal(dataset.read_masks() > 0, samples != -5)
        assert facts["taken_at"] == datetime(2020, 5, 6, 7, 8, 9, 500_000)


@pytest.mark.parametrize(
    ("fields", "visible"),
    [
        ("wavelength = {0.44, 0.48, 0.56, 0.66, 0.83}", [4, 3, 2]),
        ("wavelength units = Nanometers\nwavelength = {440, 480, 560, 660, 830}", [4, 3, 2]),
        ("wavelength = {440, 480, 560, 660, 830}\ndefault bands = {5, 4, 3}", [5, 4, 3]),
        ("wavelength = {8.3, 8.6, 9.1, 10.6, 11.3}", [1, 2, 3]),
    ],
)
def test_the_bands_that_show(tmp_path, fields, visible):
    with opened(envi(tmp_path / "a.dat", planes(5), fields=fields)) as (_, form, _):
        assert form.bands == visible


def test_a_header_stands_for_its_data_and_is_part_of_it(db, tmp_path):
    envi(tmp_path / "a.dat", planes(3), fields="acquisition time = 2020-05-06")
    assert db.ingest(tmp_path / "a.hdr", workers=0).added == 1
    assert db.execute(PLACES).fetchall() == [("a.dat", 0, UTM, PLACED)]
    assert db.ingest(tmp_path).unchanged == 1
    header = tmp_path / "a.hdr"
    header.write_text(header.read_text().replace("2020", "2021"))
    assert (db.ingest(tmp_path, workers=0).updated, one(db, "SELECT taken_at FROM images")) == (1, datetime(2021, 5, 6))
    copies = db.export(tmp_path / "copies", "FROM images", format="copies")
    assert np.array_equal(samples_of(copies / "a.dat"), planes(3))
    (tmp_path / "a.dat").unlink()
    assert "no data file beside it" in db.ingest(header, workers=0).errors[str(header)]


def test_a_short_envi_file_is_refused(tmp_path):
    whole = envi(file := tmp_path / "a.dat", planes(3)).read_bytes()
    file.write_bytes(whole[:-1])
    for each in (file, vrt(tmp_path / "a.vrt", band(source("a.dat")))):
        with pytest.raises(ImageError, match="is truncated"):
            read(each)
    envi(file, planes(3), fields="file compression = 1").write_bytes(gzip.compress(whole))
    assert np.array_equal(samples_of(file), planes(3))
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(ImageError, match="is truncated"):
        read(file)


def test_both_sides_of_the_limit_on_bands(tmp_path):
    assert len(samples_of(envi(tmp_path / "a.dat", planes(MAX_BANDS, (2, 2))))) == MAX_BANDS
    too_many = planes(MAX_BANDS + 1, (2, 2))
    absent = vrt(tmp_path / "a.vrt", band(source("absent.tif")) * len(too_many))
    for file in (envi(tmp_path / "a.dat", too_many), raster(tmp_path / "a.tif", too_many), absent):
        with pytest.raises(ImageError, match="has 1,001 bands, over the limit of 1,000"):
            read(file)


def test_files_that_only_look_like_rasters_are_passed_over(tmp_path):
    (tmp_path / "scan.img").write_bytes(bytes(100))
    (tmp_path / "scan.hdr").write_bytes(b"\x5c\x01\0\0" + bytes(344))
    (tmp_path / "roads.vrt").write_text("<OGRVRTDataSource></OGRVRTDataSource>")
    (tmp_path / "notes.dat").write_text("ENVI")
    raster(tmp_path / "a.aux", planes(), driver="HFA")
    assert found(tmp_path) == []


@pytest.mark.parametrize(("name", "driver"), [("a.img", "HFA"), ("a.bil", "EHdr"), ("a.jp2", "JP2OpenJPEG")])
def test_other_formats_have_their_place_nodata_and_scale(tmp_path, name, driver):
    samples, options = planes(2, kind="uint16"), {"quality": 100, "reversible": True} if name == "a.jp2" else {}
    nodata = int(samples[0, 0, 0])
    raster(tmp_path / name, samples, driver=driver, options=options, nodata=nodata, scales=(2, 3), offsets=(4, 5))
    assert found(tmp_path) == [name]
    with opened(tmp_path / name) as (dataset, _, _):
        assert (dataset.crs.to_string(), dataset.transform, dataset.scales, dataset.offsets) == (
            UTM,
            grid(),
            (2, 3),
            (4, 5),
        )
        assert np.array_equal(dataset.read(), samples)
        assert np.array_equal(dataset.read_masks() > 0, samples != nodata)


def test_no_two_bands_have_one_name(db, tmp_path):
    db.ingest(raster(tmp_path / "a.tif", planes(4, kind="int16"), descriptions=["band_2", None, "a", "A"]), workers=0)
    assert one(db, "SELECT band_names FROM images") == ["band_2", "band_2_2", "a_3", "A_4"]


@pytest.mark.parametrize("is_tiled", [False, True])
def test_the_cache_holds_the_strips_under_a_row_of_tiles(tmp_path, monkeypatch, is_tiled):
    monkeypatch.setattr("regionsql.udfs.imaging.raster.CACHE_MB", 1)
    samples, cache = planes(8, (64, 3000), "uint16"), partial(rasterio.env.get_gdal_config, "GDAL_CACHEMAX")
    file, before = raster(tmp_path / "a.tif", samples, options={"compress": "deflate", "tiled": is_tiled}), cache()
    with open_raster(file, Settings()) as wide:
        assert np.array_equal(wide.tile(Window(64, 0, 64, 64)).samples.values, samples[:, :, 64:128])
        assert cache() == 2**20 if is_tiled else samples.nbytes < cache() < 2 * samples.nbytes
    assert cache() == before


def test_one_band_of_a_tiff_may_have_nodata(tmp_path):
    samples = planes(3) | 8
    samples[:2, :5] = 7
    said = '<PAMDataset><PAMRasterBand band="2"><NoDataValue>7</NoDataValue></PAMRasterBand></PAMDataset>'
    file = raster(tmp_path / "a.tif", samples)
    (tmp_path / "a.tif.aux.xml").write_text(said)
    assert (~known_of(file)).sum(axis=(1, 2)).tolist() == [0, 300, 0]


def test_a_photo_is_a_raster_only_if_it_has_a_place(db, tmp_path):
    sides = {
        "a.jpg": {"a.jgw": WORLD, "a.prj": rasterio.CRS.from_string(UTM).to_wkt(version="WKT1_ESRI")},
        "b.PNG": {"b.PNGW": WORLD},
        "c.jpeg": {"c.Wld": WORLD, "c.PRJ": UTM},
        "d.png": {"d.png.aux.xml": f"<PAMDataset><GeoTransform>{WEST},10,0,{NORTH},0,-10</GeoTransform></PAMDataset>"},
        "e.jpg": {
            "e.jpg.aux.xml": "<PAMDataset><PAMRasterBand><Description>x</Description></PAMRasterBand></PAMDataset>"
        },
        "f.jpg": {"f.prj": UTM, "f.wld": "a saved game"},
        "g.tif": {"g.tfw": WORLD, "g.prj": UTM},
    }
    for name, files in sides.items():
        save(bands(BLUE, GREEN), tmp_path / name)
        for side, text in files.items():
            (tmp_path / side).write_text(text)
    assert not db.ingest(tmp_path, workers=0).errors
    assert db.execute(PLACES).fetchall() == [
        ("a.jpg", 0, UTM, PLACED),
        ("b.PNG", 0, None, PLACED),
        ("c.jpeg", 0, UTM, PLACED),
        ("d.png", 0, None, PLACED),
        ("e.jpg", None, None, None),
        ("f.jpg", None, None, None),
        ("g.tif", 0, UTM, PLACED),
    ]
    (tmp_path / "a.prj").write_text("EPSG:32632")
    (tmp_path / "c.PRJ").write_text("nonsense")
    report = db.ingest(tmp_path, workers=0)
    assert (report.updated, db.execute(PLACES).fetchone()[2]) == (2, "EPSG:32632")
    assert not report.errors
    assert "c.PRJ" in report.warnings[str(tmp_path / "c.jpeg")]


def test_a_truncated_jpeg_with_a_world_file_is_refused(tmp_path):
    file = save(bands(BLUE, GREEN, noise=30), tmp_path / "a.jpg")
    (tmp_path / "a.jgw").write_text(WORLD)
    file.write_bytes(file.read_bytes()[:3000])
    with pytest.raises(ImageError):
        read(file)


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGBA", "I;16"])
def test_a_png_with_a_world_file_keeps_its_colours(tmp_path, mode):
    image = Image.fromarray(bands(RED, GREEN, BLUE))
    image = Image.fromarray(planes(kind="uint16")[0] * 257) if mode == "I;16" else image.convert(mode)
    image.save(file := tmp_path / "a.png")
    photo = read(file)
    (tmp_path / "a.pgw").write_text(WORLD)
    assert read(file).scale
    assert np.abs(read(file).rgb.astype(int) - photo.rgb).max() <= (20 if mode == "I;16" else 0)


def test_a_photo_that_is_written_on_stays_one(db, tmp_path, monkeypatch):
    folder = tmp_path / "maps"
    for name, colors in {"a": (BLUE, GREEN), "b": (RED, GREEN)}.items():
        save(bands(*colors), folder / f"{name}.png")
        (folder / f"{name}.pgw").write_text(WORLD.replace("-10", "10"))  # As a raster it is turned over.
    with monkeypatch.context() as without_geo:
        without_geo.setitem(sys.modules, "rasterio", None)
        assert db.ingest(folder, workers=0).added == 2
    db.tag("SELECT region_id FROM regions WHERE color_name(color) = 'blue'", "water")
    tagged = "SELECT region_id, tile_x, missing FROM region_tags JOIN images USING (image_id)"
    before, shown = db.execute(tagged).fetchall(), db.show(1).tobytes()
    for options in ({}, {"rescan": True}, {}):
        report = db.ingest(folder, workers=0, **options)
        assert "stays a photo" in report.warnings[str(folder / "a.png")]
        assert (db.execute(tagged).fetchall(), db.show(1).tobytes()) == (before, shown)
        assert column(db, "SELECT tile_x FROM images ORDER BY path") == [None, 0]
        db.export(tmp_path / f"{folder.name}.json", "FROM regions", format="coco")
        folder = folder.rename(f"{folder}-moved")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems take only UTF-8 names")
def test_a_name_that_is_not_utf8_keeps_its_side_files(tmp_path):
    folder = tmp_path / os.fsdecode(b"h\xf6he")
    folder.mkdir()
    for file in (envi(folder / "a?b", planes()), vrt(folder / "a.vrt", band(source("a?b")))):
        assert np.array_equal(samples_of(file), planes())


@pytest.mark.parametrize(
    ("tags", "time"),
    [
        ({"ACQUISITION_DATE": "20190203"}, datetime(2019, 2, 3)),
        ({"DATE_ACQUIRED": "2019/02/03", "TIFFTAG_DATETIME": "2024:01:01 00:00:00"}, datetime(2019, 2, 3)),
        ({"SENSING_TIME": "2019-02-03T10:00:00+02:00; 2019-02-03T10:00:24+02:00"}, datetime(2019, 2, 3, 8)),
        ({"TIFFTAG_DATETIME": "2024:01:01 00:00:00", "ACQUISITION_DATE": "spring"}, None),
    ],
)
def test_the_acquisition_date(tmp_path, tags, time):
    with opened(raster(tmp_path / "a.tif", planes(), tags=tags)) as (_, _, facts):
        assert facts["taken_at"] == time


def test_the_date_that_gdal_finds_for_imagery(tmp_path):
    with rasterio.open(raster(tmp_path / "a.tif", planes()), "r+") as file:
        file.update_tags(ns="IMAGERY", ACQUISITIONDATETIME="2018-07-08 09:10:11")
    with opened(tmp_path / "a.tif") as (_, _, facts):
        assert facts["taken_at"] == datetime(2018, 7, 8, 9, 10, 11)


def test_an_ascii_grid_is_found_with_its_place_and_nodata(db, tmp_path):
    heights = planes(kind="float32") + 0.5
    heights[0, :10] = -1
    raster(tmp_path / "dem.asc", heights, driver="AAIGrid", nodata=-1)
    (tmp_path / "key.asc").write_text("-----BEGIN PGP SIGNATURE-----")
    report = db.ingest(tmp_path, workers=0)
    assert (report.added, report.errors, one(db, "SELECT crs FROM images")) == (1, {}, UTM)
    mean = one(db, "SELECT weighted_avg(spectrum.mean[1], area) FROM regions")
    assert mean == pytest.approx(heights[0, 10:].mean(), rel=1e-4)
    (tmp_path / "dem.prj").write_text(rasterio.CRS.from_epsg(32632).to_wkt(version="WKT1_ESRI"))
    assert (db.ingest(tmp_path, workers=0).updated, one(db, "SELECT crs FROM images")) == (1, "EPSG:32632")


def test_a_raster_geopackage_is_refused_with_the_way_to_convert_it(db, tmp_path):
    [reason] = db.ingest(raster(tmp_path / "a.gpkg", planes(3), driver="GPKG"), workers=0).errors.values()
    assert "gdal_translate" in reason
