"""The black or white round an 8-bit raster is no region. Black and white within it are ground."""

import numpy as np
import pytest
from helpers import one
from PIL import Image
from scipy import ndimage
from test_raster_reading import redrawn
from test_rasters import geotiff

from regionsql.udfs.imaging.reader import read
from regionsql.udfs.settings import Settings

CODINGS = {
    "plain": {},
    "JPEG": {"compress": "jpeg", "photometric": "ycbcr", "tiled": True},
    "JPEG with nodata": {"compress": "jpeg", "jpeg_quality": 90},
    "JPEG 2000": {"driver": "JP2OpenJPEG", "quality": 15},
}


def ground(side=256):
    return (np.random.default_rng(0).normal((90, 130, 80), 6, (side, side, 3))).astype(np.uint8)


def footprint(side=256):
    """A square, turned, that touches each side."""
    return np.asarray(Image.new("1", (300, 300), 1).rotate(25, expand=True).resize((side, side)))


@pytest.mark.parametrize("coding", CODINGS)
@pytest.mark.parametrize("level", [0, 255])
def test_a_collar_is_no_region_and_a_lake_of_its_colour_is(db, tmp_path, coding, level):
    pixels, inside = ground(), footprint()
    pixels[~inside] = pixels[100:160, 100:160] = level
    options = CODINGS[coding] | ({"nodata": level} if "nodata" in coding else {})
    db.ingest(geotiff(tmp_path / "a.tif", pixels, **options), workers=0)
    if "nodata" in coding:  # By the file's own word.
        inside = inside.copy()
        inside[100:160, 100:160] = False
    else:
        assert one(db, "SELECT area_m2 FROM regions WHERE color_name(color) != 'green'") == pytest.approx(
            120**2, rel=0.1
        )
    assert np.mean((db.labels(1) >= 0) != inside) < 0.02
    assert np.mean(redrawn(db).valid != inside) < 0.02


@pytest.mark.parametrize("coding", ["plain", "JPEG"])
def test_a_collar_across_many_tiles(db, tmp_path, coding):
    pixels, inside = ground(1280), footprint(1280)
    pixels[~inside] = pixels[512:768, 512:768] = 0
    db.ingest(geotiff(tmp_path / "a.tif", pixels, **CODINGS[coding]), tile_size=256, segmenter="none", workers=0)
    assert one(db, "SELECT sum(area_m2) FROM regions") == pytest.approx(4 * inside.sum(), rel=0.01)
    black = "SELECT list([tile_x, tile_y]) FROM regions JOIN images USING (image_id) WHERE color_name(color) = 'black'"
    assert one(db, black) == [[512, 512]]


@pytest.mark.parametrize("part", [np.s_[:, :40], np.s_[:90, :90], np.tri(256, k=-120, dtype=bool)])
@pytest.mark.parametrize("bands", [np.s_[:], 0])
def test_a_collar_on_one_side_or_in_one_corner(tmp_path, part, bands):
    pixels = ground()[..., bands]
    pixels[part] = 0
    path = geotiff(tmp_path / "a.tif", pixels)
    assert (read(path).valid == np.atleast_3d(pixels).any(axis=2)).all()
    assert read(path, settings=Settings(fill=-1)).valid.all()


def test_dark_water_beside_a_collar_stays(tmp_path):
    pixels, inside = ground(), footprint()
    pixels[:70], pixels[~inside] = (1, 2, 3), 0
    assert (read(geotiff(tmp_path / "a.tif", pixels)).valid == inside).all()


def natural_blacks_and_whites():
    rows, columns = np.mgrid[:256, :256]
    yield "water that deepens to black", (ground() * np.clip((columns - 60) / 150, 0, 1)[..., None]).astype(np.uint8)
    ragged = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=(256, 256)), 3) * 200
    yield "a cloud in a corner", np.where((rows + columns + ragged < 150)[..., None], 255, ground())
    yield "a shadow at a side", np.where(((abs(rows - 128) < 40) & (columns < 50))[..., None], 0, ground())
    yield "lines on paper", np.where(((rows % 64 == 30) & (abs(columns - 128) < 99))[..., None], ground(), 255)
    yield "classes", (columns // 64 * 60).astype(np.uint8)


@pytest.mark.parametrize("pixels", [pytest.param(pixels, id=name) for name, pixels in natural_blacks_and_whites()])
def test_what_is_no_collar(tmp_path, pixels):
    assert read(geotiff(tmp_path / "a.tif", pixels)).valid.all()


def test_a_sheet_that_is_all_collar_is_refused(db, tmp_path):
    [reason] = db.ingest(geotiff(tmp_path / "a.tif", 0 * ground()), workers=0).errors.values()
    assert "no valid pixel" in reason
