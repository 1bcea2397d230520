"""An export that fails leaves the old file, and none pairs a row with another picture's file."""

import json
import os
import shutil
import signal
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from helpers import BLUE, GREEN, RED, bands, cli, save
from PIL import Image
from test_rasters import geotiff

import regionsql
from regionsql.web.keeping import download

FILES = ["csv", "json", "parquet", "geojson", "geoparquet", "geopackage", "geotiff", "coco", "gallery"]
CLASSES = "SELECT region_id, color AS class FROM regions"
posix = pytest.mark.skipif(sys.platform == "win32", reason="a limit on the size of files")


@contextmanager
def room_for(size):
    """As on a full disk, a write past `size` bytes of any file fails."""
    import resource

    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    folder = tmp_path_factory.mktemp("survey")
    with regionsql.connect(folder / "a.duckdb") as db:
        db.ingest(geotiff(folder / "a.tif", bands(BLUE, GREEN, RED, size=(128, 192))), tile_size=64, workers=0)
    with regionsql.connect(folder / "a.duckdb", read_only=True) as db:
        yield db


@posix
@pytest.mark.parametrize("form", FILES)
def test_a_file_that_does_not_fit_leaves_the_old_one(survey, tmp_path, form):
    size = survey.export(file := tmp_path / "out", CLASSES, format=form).stat().st_size
    file.write_bytes(b"old")
    for room in (0, size // 2, size * 9 // 10, size - 1):
        with pytest.raises(regionsql.RegionSQLError, match=r"out was not written: File too large$"), room_for(room):
            survey.export(file, CLASSES, format=form, overwrite=True)
        assert (list(tmp_path.iterdir()), file.read_bytes()) == ([file], b"old")


@posix
@pytest.mark.parametrize("form", FILES)
def test_the_library_works_while_the_error_is_held(survey, tmp_path, form):
    with pytest.raises(regionsql.RegionSQLError) as held, room_for(100):
        survey.export(tmp_path / "out", f"{CLASSES}, range(100)", format=form)
    assert survey.export(tmp_path / "out", CLASSES, format=form).exists() and held.value


def test_the_library_works_after_a_row_with_no_shape(survey, tmp_path):
    with pytest.raises(regionsql.ArgumentError) as held:
        survey.export(tmp_path / "a.geojson", "SELECT range AS region_id FROM range(900, 9000)")
    assert survey.sql("SELECT 1").fetchall() == [(1,)] and held.value


@pytest.mark.parametrize("name", ["a.shp", "a.KML", "a.xlsx"])
def test_a_format_that_is_not_written_gives_no_folder_of_that_name(survey, tmp_path, name):
    with pytest.raises(regionsql.ArgumentError, match="must be one of"):
        survey.export(tmp_path / name)
    assert survey.export(tmp_path / "a.backup").is_dir()


@posix
@pytest.mark.parametrize("form", ["masks", "cutouts", "copies", None])
@pytest.mark.parametrize("exists", [False, True])
def test_a_folder_that_does_not_fit_leaves_nothing(survey, tmp_path, form, exists):
    with pytest.raises(regionsql.RegionSQLError, match="was not written"), room_for(60):
        survey.export(tmp_path if exists else tmp_path / "out", form and CLASSES, format=form)
    assert not list(tmp_path.iterdir())


@posix
def test_the_command_and_the_page_say_so(survey, tmp_path):
    (file := tmp_path / "a.tif").write_bytes(b"old")
    with room_for(1000):
        done = cli("export", survey.path, file, "--query", CLASSES, "--overwrite")
        with pytest.raises(regionsql.RegionSQLError, match="too large"):
            download(survey, {"format": "gallery", "cards": [{"image_id": 1}]})
    assert (done.returncode, done.stderr) == (1, f"regionsql: {file} was not written: File too large\n")
    assert file.read_bytes() == b"old"


@posix
def test_only_a_file_is_overwritten_and_it_stays_private(survey, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.csv")
    with pytest.raises(regionsql.ArgumentError, match="already exists"):
        survey.export(pipe, CLASSES, overwrite=True)
    (file := tmp_path / "a.csv").touch(0o600)
    assert survey.export(file, CLASSES, overwrite=True).stat().st_mode & 0o777 == 0o600


def test_a_gis_does_not_show_the_old_file_through_its_overviews(survey, tmp_path):
    import rasterio

    file = survey.export(tmp_path / "a.tif", "SELECT region_id, 1 AS class FROM regions")
    with rasterio.Env(TIFF_USE_OVR=True), rasterio.open(file, "r+") as raster:
        raster.build_overviews([4])
    with rasterio.open(survey.export(file, "SELECT region_id, 2 AS class FROM regions", overwrite=True)) as raster:
        assert (raster.read(1, out_shape=(32, 48)) == 2).all()


@pytest.fixture
def photo(db, tmp_path):
    db.ingest(file := save(bands(BLUE, GREEN), tmp_path / "in" / "a.bmp"), workers=0)
    return file


def replace_unnoticed(file):
    """With another picture of the same size and time."""
    status = file.stat()
    save(bands(RED), file)
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("form", ["copies", "links", "cutouts", "coco"])
def test_a_file_that_shows_another_picture_is_refused(db, photo, tmp_path, form):
    save(bands(RED), photo)
    with pytest.raises(regionsql.ImageError, match=r"a\.bmp: has changed since it was ingested"):
        db.export(tmp_path / "out", "FROM regions", format=form)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("form", ["copies", "links", "cutouts", "coco"])
def test_a_missing_row_never_takes_the_file_now_at_its_path(db, photo, tmp_path, form):
    replace_unnoticed(photo)
    db.execute("UPDATE images SET path = path || '.old'")
    db.ingest(photo, workers=0)
    db.execute("UPDATE images SET path = ?, missing = true WHERE image_id = 1", [str(photo)])
    with pytest.raises(regionsql.ImageError, match="as image 1: leave out the images that are missing"):
        db.export(tmp_path / "out", "FROM regions", format=form)
    assert db.export(tmp_path / "out", "FROM regions JOIN images USING (image_id) WHERE NOT missing", format=form)


@pytest.mark.parametrize("form", ["copies", "cutouts"])
def test_the_content_decides_and_not_the_time(db, photo, tmp_path, form):
    status = photo.stat()
    os.utime(photo, (1, 1))
    files = sorted(db.export(tmp_path / "touched", "FROM regions", format=form).iterdir())
    assert tuple(np.asarray(Image.open(files[0]))[0, 0, :3]) in (BLUE, GREEN)
    os.utime(photo, ns=(status.st_atime_ns, status.st_mtime_ns))
    replace_unnoticed(photo)
    with pytest.raises(regionsql.ImageError, match="has changed"):
        db.export(tmp_path / "replaced", "FROM regions", format=form)


def test_what_needs_no_file_is_written_without_it(db, photo, tmp_path):
    photo.unlink()
    assert len(json.loads(db.export(tmp_path / "a", format="coco").read_text())["annotations"]) == 2
    assert len(list(db.export(tmp_path / "b", format="masks").iterdir())) == 2
    assert db.export(tmp_path / "c", format="gallery").read_text().count("<figure") == 2


def test_a_missing_raster_is_no_part_of_the_one_at_its_path(db, tmp_path):
    import rasterio

    db.ingest(file := geotiff(tmp_path / "a.tif", bands(BLUE, size=(64, 128))), tile_size=64, workers=0)
    db.tag([1, 2], "water")
    assert db.ingest(geotiff(file, bands(RED, size=(64, 192))), workers=0).missing
    db.ingest(save(bands(GREEN), tmp_path / "b.png"), workers=0)
    assert [row.region_ids for row in db.dissolve("SELECT region_id FROM regions")] == [[1, 2], [3, 4, 5], [6]]
    with rasterio.open(db.export(tmp_path / "old.tif", "SELECT 1 AS region_id")) as raster:
        assert raster.shape == (64, 128)


@pytest.mark.filterwarnings("ignore:Dataset has no geotransform")
def test_a_raster_is_handed_over_with_its_world_file(db, tmp_path):
    import rasterio

    for folder, east in (("x", 101), ("y", 901)):
        geotiff(file := save(bands(BLUE), tmp_path / "in" / folder / "a.tif"), bands(BLUE), None)
        file.with_suffix(".tfw").write_text(f"2\n0\n0\n-2\n{east}\n5000\n")
    db.ingest(tmp_path / "in", workers=0)
    folder = db.export(tmp_path / "out", "FROM images", format="copies")
    for name, east in (("a.tif", 100), ("a-2.tif", 900)):
        with rasterio.open(folder / name) as raster:
            assert raster.transform.c == east
    shutil.copy(folder / "a.tfw", file.with_suffix(".tfw"))
    with pytest.raises(regionsql.ImageError, match="has changed"):
        db.export(tmp_path / "again", "FROM images", format="copies")


def test_a_tag_on_a_whole_image_hands_over_its_file(db, photo, tmp_path):
    db.tag([1], "keep", images=True)
    assert os.listdir(db.export(tmp_path / "out", "FROM region_tags", format="copies")) == ["a.bmp"]  # noqa: PTH208
    for form in ("masks", "cutouts", "coco"):
        with pytest.raises(regionsql.ArgumentError, match="none of these rows has a region"):
            db.export(tmp_path / form, "FROM region_tags", format=form)
