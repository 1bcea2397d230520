import json
import math

import numpy as np
import pytest
from helpers import column, encoded, one
from PIL import Image
from test_rasters import NORTH_UP, Affine, geotiff, rasterio, shapely
from test_tiffs import QUARTERS

import regionsql
from regionsql.pixels.originals import original, stored_image
from regionsql.storage.settings import settle, stored_settings
from regionsql.udfs.imaging.reader import read
from regionsql.udfs.settings import Settings
from regionsql.web.uploads import Uploads

RGB = QUARTERS.repeat(32, axis=0).repeat(48, axis=1)
DEEP = RGB.astype(np.uint16) * 10


def redrawn(db, image_id=1):
    return original(stored_image(db._connection, image_id), 512)


def stored_as(pixels, swaps, mirrors_x, mirrors_y):
    transform = NORTH_UP
    if mirrors_x:
        pixels, transform = pixels[:, ::-1], transform * Affine(-1, 0, pixels.shape[1], 0, 1, 0)
    if mirrors_y:
        pixels, transform = pixels[::-1], transform * Affine(1, 0, 0, 0, -1, len(pixels))
    return (pixels.swapaxes(0, 1), transform * Affine(0, 1, 0, 1, 0, 0)) if swaps else (pixels, transform)


@pytest.mark.parametrize("direction", list(np.ndindex(2, 2, 2)))
def test_every_direction_comes_out_north_up(db, tmp_path, direction):
    pixels, transform = stored_as(RGB, *direction)
    db.ingest(geotiff(tmp_path / "a.tif", pixels, transform), masks={"a": pixels[..., 0]}, tile_size=64, workers=0)
    assert db.execute("SELECT tile_x, tile_y, width, height, transform FROM images").fetchall() == [
        (0, 0, 64, 64, [2, 0, 500_000, 0, -2, 5_000_000]),
        (64, 0, 32, 64, [2, 0, 500_128, 0, -2, 5_000_000]),
    ]
    colors = db.execute("SELECT mask_value, color FROM regions WHERE image_id = 2 ORDER BY cy").fetchall()
    assert colors == [(60, "#3ca046"), (128, "#808080")]
    assert (redrawn(db).rgb == RGB[:, :64]).all() and (read(tmp_path / "a.tif").rgb == RGB).all()


def test_a_grid_that_counts_west_and_south(tmp_path):
    assert (read(geotiff(tmp_path / "a.tif", RGB, Affine(-2, 0, 9, 0, 2, 3e6), "EPSG:2053")).rgb == RGB).all()


def test_a_tile_that_was_cut_as_stored_is_drawn_as_stored(db, tmp_path):
    pixels, transform = stored_as(RGB, 0, 0, 1)
    db.ingest(geotiff(tmp_path / "a.tif", pixels, transform), workers=0)
    db.execute("UPDATE images SET transform = ?", [list(transform[:6])])
    assert (redrawn(db).rgb == pixels).all()


@pytest.mark.parametrize(
    ("kind", "fill", "asked"),
    [
        *(("f4", fill, None) for fill in (-9999, -3.4028235e38, 9.96921e36, -9999.9, -999, math.nan, math.inf)),
        ("f8", -1.7976931348623157e308, None),
        ("i2", -32768, None),
        ("u2", 65535, None),
        ("i4", -(2**31), None),
        ("u2", 0, 0),
        ("u1", 7, 7),
    ],
)
def test_an_undeclared_fill_reads_as_a_declared_one(db, tmp_path, kind, fill, asked):
    pixels = (RGB if kind == "u1" else DEEP).astype(kind)
    pixels[:, :20] = fill
    declared = read(geotiff(tmp_path / "declared.tif", pixels, nodata=fill))
    db.ingest(geotiff(tmp_path / "a.tif", pixels), fill=asked, workers=0)
    picture = redrawn(db)
    assert not picture.valid[:, :20].any() and picture.valid[:, 20:].all() and (db.labels(1)[:, :20] == -1).all()
    assert (picture.rgb == declared.rgb)[:, 20:].all()


def test_white_at_the_top_of_the_type_is_data(tmp_path):
    pixels = RGB.astype(np.uint16) * 257
    pixels[:9] = 65535
    assert read(geotiff(tmp_path / "a.tif", pixels)).valid.all()


@pytest.mark.parametrize("fourth", ["infrared", "flat infrared", "alpha", "feathered alpha"])
def test_alpha_cuts_and_infrared_does_not(db, tmp_path, fourth):
    band = {
        "infrared": np.random.default_rng(0).integers(90, 256, RGB.shape[:2]),
        "flat infrared": 180,
        "alpha": 255,
        "feathered alpha": np.linspace(0, 255, 96).round(),
    }[fourth]
    pixels = np.dstack([RGB, np.broadcast_to(band, RGB.shape[:2])]).astype(np.uint8)
    pixels[32:, :48, 3] = 0
    db.ingest(geotiff(tmp_path / "a.tif", pixels), workers=0)
    assert (db.labels(1)[40, 9] >= 0) == redrawn(db).valid[40, 9] == ("infrared" in fourth)


@pytest.mark.parametrize(
    ("crs", "transform", "km2"),
    [
        ("EPSG:3857", Affine(1000, 0, 20_000_000, 0, -1000, 32_000), 96 * 64 * 0.9933),
        ("EPSG:32660", Affine(1000, 0, 800_000, 0, -1000, 32_000), 96 * 64 * 0.9978),
        ("EPSG:4269", Affine(0.01, 0, -180.3, 0, -0.01, 0.32), 96 * 64 * 1.2309),
        ("EPSG:4326", Affine(0.01, 0, 179.52, 0, -0.01, 0.32), 96 * 64 * 1.2309),
        ("EPSG:4326", Affine(0.01, 0, 200, 0, -0.01, 0.32), 96 * 64 * 1.2309),
        ("EPSG:4326", Affine(3.75, 0, 0, 0, -180 / 64, 90), 510_065_622),
        ("EPSG:4326", Affine(3.75, 0, -181.875, 0, -180 / 63, 90 + 90 / 63), 510_065_622),
        *(
            (crs, Affine(1000, 0, x, 0, -1000, y), 96 * 64)
            for crs in ("EPSG:6931", "EPSG:6932")  # Equal-area, about each pole.
            for x, y in ((-20_500, 10_500), (-48_000, 32_000), (-48_000, 10_000), (0, 0))
        ),
    ],
)
@pytest.mark.parametrize("segmenter", ["ldqc", "none"])
def test_outlines_at_180_degrees_and_the_poles(db, tmp_path, crs, transform, km2, segmenter):
    pixels = RGB.copy()
    pixels[4:28, 8:36] = 255  # A hole in a region, round the pole in one of the cases.
    db.ingest(geotiff(tmp_path / "a.tif", pixels, transform, crs), segmenter=segmenter, workers=0)
    outlines = shapely.from_wkb(column(db, "SELECT outline FROM regions"))
    assert shapely.is_valid(outlines).all() and (np.abs(shapely.get_coordinates(outlines)) <= [180, 90]).all()
    assert one(db, "SELECT sum(area_m2) / 1e6 FROM regions") == pytest.approx(km2, rel=0.002)
    assert one(db, "SELECT max(abs(lon)) FROM regions") <= 180


def test_the_same_samples_give_the_same_colours(db, tmp_path):
    tile = geotiff(tmp_path / "tile.tif", DEEP[..., ::-1])
    first = geotiff(tmp_path / "a.tif", np.hstack([DEEP, DEEP * 2])[..., ::-1])
    assert not db.ingest([first, tile], bands=[3, 2, 1], segmenter="none", workers=0).warnings
    assert db.execute("SELECT DISTINCT stretch.low, stretch.high FROM images").fetchall() == [(500, 4000)]
    for call in ("adcs_of(?)", "region_of(?).adcs", "segment(?, 'none')[1].adcs"):
        query = f"SELECT adcs_dist(adcs, {call}) FROM regions WHERE image_id = 2"
        assert one(db.cursor(), query, [str(tile)]) == pytest.approx(0, abs=1e-3)
    assert db.similar_regions(tile, 1)[0].distance == pytest.approx(0, abs=1e-3)
    uploads = Uploads()
    assert (uploads[uploads.add(tile.read_bytes(), stored_settings(db))].picture.rgb == redrawn(db, 2).rgb).all()


def test_a_raster_that_does_not_fit_the_range_is_named(db, tmp_path):
    files = [geotiff(tmp_path / f"{n}.tif", pixels) for n, pixels in enumerate([DEEP, DEEP + 200, 500 + DEEP // 100])]
    bright, flat = db.ingest(files, workers=0).warnings.values()
    assert "clips" in bright and "--rescan --range=500,2200" in bright
    assert "squeezes" in flat and "--range=505,520" in flat


def test_a_raster_that_is_half_clipped_is_still_read(tmp_path):
    picture = read(geotiff(tmp_path / "a.tif", DEEP), settings=Settings(measured_range=(1900, 3000)))
    assert "clips" in picture.scale.warning and picture.scale.look[1:] == (1900, 3000)


def test_a_raster_that_the_range_would_blank_is_refused_until_one_is_given(db, tmp_path):
    files = [geotiff(tmp_path / "a.tif", DEEP), geotiff(tmp_path / "b.tif", DEEP * 5)]
    assert "--rescan --range=500,10000" in db.ingest(files, workers=0).errors[str(files[1])]
    report = db.ingest(files, range=(500, 10000), rescan=True, workers=0)
    assert (report.added, report.errors) == (1, {})


@pytest.mark.parametrize("unit", [1e-4, 30])
@pytest.mark.parametrize("shared", [(0, 2000), (500, 2000)])
def test_a_raster_in_other_units_has_a_range_of_its_own(tmp_path, unit, shared):
    picture = read(geotiff(tmp_path / "a.tif", DEEP * np.float32(unit)), settings=Settings(measured_range=shared))
    assert "of its own" in picture.scale.warning and not picture.scale.is_own
    assert (picture.rgb.min(), picture.rgb.max()) == (0, 255)


def test_range_and_fill_change_only_while_they_shape_nothing(db, tmp_path):
    db.ingest(geotiff(tmp_path / "a.tif", RGB), workers=0)
    db.ingest(geotiff(tmp_path / "b.tif", DEEP), range=[0, 2550], workers=0)
    assert (redrawn(db, 2).rgb == RGB).all()
    for asked in ({"range": (0, 9)}, {"fill": 0}, {"bands": [1]}):
        with pytest.raises(regionsql.LibraryError, match="--rescan"):
            db.ingest(tmp_path, **asked)
        assert settle(db._connection, asked, rescan=True) != settle(db._connection, {})
    for asked in ({"range": (9, 0)}, {"range": 5}, {"range": (0, math.inf)}, {"range": "09"}, {"fill": "0"}):
        with pytest.raises(regionsql.ArgumentError, match="must be"):
            db.ingest(tmp_path, **asked)


def test_a_merge_takes_over_a_range_and_refuses_another(db, tmp_path):
    db.ingest(geotiff(tmp_path / "bytes.tif", RGB), workers=0)
    for name, pixels in {"a": DEEP, "b": DEEP * 2}.items():
        with regionsql.connect(tmp_path / f"{name}.duckdb") as part:
            part.ingest(geotiff(tmp_path / f"{name}.tif", pixels), workers=0)
    db.merge(tmp_path / "a.duckdb")
    assert stored_settings(db)["measured_range"] == [500, 2000]
    with pytest.raises(regionsql.LibraryError, match=r"range=\(1000.0, 4000.0\)"):
        db.merge(tmp_path / "b.duckdb")


def test_a_library_without_a_stored_range_takes_its_first_stretch(db, tmp_path):
    db.ingest(geotiff(tmp_path / "a.tif", DEEP), workers=0)
    db.execute("DELETE FROM ingest_settings WHERE name IN ('range', 'measured_range', 'fill')")
    assert json.loads(one(db.cursor(), "SELECT _rq_reading()"))["measured_range"] == [500, 2000]
    db.ingest(geotiff(tmp_path / "b.tif", DEEP // 2), workers=0)
    assert db.execute("SELECT DISTINCT stretch.low, stretch.high FROM images").fetchall() == [(500, 2000)]


@pytest.mark.filterwarnings("ignore:Dataset has no geotransform")
def test_layouts_that_gdal_writes_without_a_place(tmp_path):
    unplaced = {"transform": None, "crs": None}
    planes = geotiff(tmp_path / "a.tif", RGB, compress="jpeg", interleave="band", **unplaced)
    assert read(planes).rgb == pytest.approx(RGB.astype(int), abs=3)
    ink = (RGB[..., 0] > 100).astype(np.uint8)
    fax = geotiff(tmp_path / "b.tif", ink, nbits=1, compress="ccittfax4", bigtiff="yes", endianness="big", **unplaced)
    assert (read(fax).rgb[..., 0] == 255 * ink).all()


def test_the_range_that_a_warning_names_mends_the_library(db, tmp_path):
    files = [geotiff(tmp_path / "a.tif", DEEP), geotiff(tmp_path / "b.tif", DEEP + 200)]
    assert db.ingest(files, workers=0).warnings
    assert not db.ingest(files, rescan=True, range=(500, 2200), workers=0).warnings
    assert db.execute("SELECT DISTINCT stretch.low, stretch.high FROM images").fetchall() == [(500, 2200)]


def test_a_new_range_must_reach_every_deep_raster(db, tmp_path):
    ramp = np.arange(4096, dtype=np.uint16).reshape(64, 64)
    first, second = (geotiff(tmp_path / f"{name}.tif", ramp + step) for step, name in enumerate("ab"))
    db.ingest([first, second], workers=0)
    with pytest.raises(regionsql.LibraryError, match=r"left out, such as .*b\.tif"):
        db.ingest(first, range=(0, 9000), rescan=True, workers=0)
    db.ingest([first, second], range=(0, 9000), rescan=True, workers=0)
    assert db.execute("SELECT DISTINCT stretch.high FROM images").fetchall() == [(9000,)]


@pytest.mark.parametrize("chosen", [slice(3), slice(1)])
def test_an_undeclared_border_of_zeros_is_fill(tmp_path, chosen):
    scene = (DEEP + np.arange(96, dtype=np.uint16)[:, None])[..., chosen]
    scene[:, :40] = 0
    found, declared = read(geotiff(tmp_path / "a.tif", scene)), read(geotiff(tmp_path / "b.tif", scene, nodata=0))
    assert found.scale == declared.scale and (found.rgb == declared.rgb).all()
    assert found.valid[:, 40:].all() and not found.valid[:, :40].any()
    assert read(tmp_path / "a.tif", settings=Settings(fill=-1)).valid.all()


def test_sea_level_and_class_zero_are_data(tmp_path):
    heights = np.arange(-30, 66).clip(0)[None].repeat(64, axis=0).astype(np.int16)
    for values in (heights, np.sign(heights) * 500):
        assert read(geotiff(tmp_path / "a.tif", values)).valid.all()


def test_regions_that_reach_off_the_earth_are_cut_at_its_edge(db, tmp_path):
    halves = np.zeros((200, 200), np.uint8)
    halves[100:] = 200
    view = geotiff(tmp_path / "a.tif", halves, Affine(65e3, 0, -65e5, 0, -65e3, 65e5), "+proj=ortho +datum=WGS84")
    db.ingest(view, masks={"a": halves}, workers=0)
    rows = db.execute("SELECT outline, lat, area_m2 FROM regions ORDER BY cy").fetchall()
    assert [(shapely.from_wkb(outline).is_valid, lat > 0) for outline, lat, _ in rows] == [(True, True), (True, False)]
    # The last pixel before the limb hides a tenth of each quarter of the globe.
    assert all(0.8 < area / (5.1e14 / 4) < 1 for _, _, area in rows)


@pytest.mark.parametrize("projection", ["sinu", "moll", "robin", "eqearth", "eck4"])
def test_a_map_of_the_world_covers_it_once(db, tmp_path, projection):
    halves = np.zeros((128, 256), np.uint8)
    halves[:, 128:] = 200
    corner = Affine(16e4, 0, -2048e4, 0, -16e4, 1024e4)
    db.ingest(
        geotiff(tmp_path / "a.tif", halves, corner, f"+proj={projection} +R=6371007"), masks={"a": halves}, workers=0
    )
    assert column(db, "SELECT area_m2 FROM regions") == pytest.approx([5.1e14 / 2] * 2, rel=0.03)


LOSSLESS_JP2 = {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}
INFRARED = np.random.default_rng(0).integers(1, 256, RGB.shape[:2], np.uint8)


def rows_of(path, **options):
    with regionsql.connect(path.with_name(f"{path.name}.duckdb")) as db:
        assert not db.ingest(path, tile_size=64, workers=0, **options).errors
        query = """SELECT tile_x, crs, transform, stretch, color, area_m2, outline
            FROM regions JOIN images USING (image_id) ORDER BY region_id"""
        return db.execute(query).fetchall(), redrawn(db).rgb.tolist(), redrawn(db).valid.tolist()


@pytest.mark.parametrize(
    ("pixels", "written", "asked"),
    [
        (np.dstack([RGB, INFRARED]), {}, {}),
        (np.dstack([RGB, INFRARED]), {"alpha": "yes"}, {}),
        (np.dstack([RGB, INFRARED]), {"geojp2": False}, {"bands": [4, 1, 2]}),
        (np.dstack([RGB, (RGB[..., 0] > 55) * np.uint8(255)]), {"alpha": "yes", "gmljp2": False}, {}),
        (np.dstack([DEEP, DEEP]), {"nbits": 12}, {}),
        (DEEP[..., 0], {}, {}),
    ],
    ids=["infrared", "infrared tagged as alpha", "GML and bands", "alpha", "six deep bands", "one deep band"],
)
def test_a_jpeg_2000_gives_what_its_geotiff_gives(tmp_path, pixels, written, asked):
    expected = rows_of(geotiff(tmp_path / "a.tif", pixels), **asked)
    assert rows_of(geotiff(tmp_path / "a.jp2", pixels, **LOSSLESS_JP2, **written), **asked) == expected


def test_a_jpeg_2000_with_a_world_file(db, tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.jp2")
    (tmp_path / "a.j2w").write_text("2\n0\n0\n-2\n101\n199\n")
    db.ingest(tmp_path, workers=0)
    assert one(db, "SELECT transform FROM images") == [2, 0, 100, 0, -2, 200]


def test_a_placed_jpeg_2000_as_bytes_and_cut_short(tmp_path):
    content = geotiff(tmp_path / "a.jp2", np.dstack([RGB, INFRARED]), **LOSSLESS_JP2).read_bytes()
    assert read(content).valid.all() and (read(content).rgb == RGB).all()
    with pytest.raises(regionsql.ImageError, match="is truncated"):
        read(content[:-500])


@pytest.mark.parametrize("form", ["TIFF", "JPEG2000"])
def test_infrared_in_a_file_with_no_place(form):
    assert read(encoded(np.dstack([RGB, INFRARED]), form)).valid.all()
    cut_out = np.where(RGB[..., 0] > 55, INFRARED | 128, 0)
    assert (read(encoded(np.dstack([RGB, cut_out]), form)).valid == (cut_out > 0)).all()


def test_a_band_that_a_jpeg_2000_does_not_call_alpha_is_none():
    over_water = np.dstack([RGB, INFRARED * (RGB[..., 0] > 55)])
    assert read(encoded(over_water, "JPEG2000").replace(b"cdef", b"free")).valid.all()


@pytest.mark.parametrize("compress", ["none", "deflate", "jpeg"])
def test_a_geotiff_that_ends_early_is_refused(tmp_path, compress):
    content = geotiff(tmp_path / "a.tif", np.dstack([INFRARED] * 3), compress=compress).read_bytes()
    with pytest.raises(regionsql.ImageError, match="is truncated"):
        read(content[:-200])


def with_control_points(path, bend):
    pixels, transform = stored_as(RGB, 0, 0, 1)
    corners = [(0, 0), (96, 0), (0, 64), (96, 64)]
    points = [rasterio.control.GroundControlPoint(y, x, *(transform * (x + bend * x * y, y))) for x, y in corners]
    return geotiff(path, pixels, None, gcps=points)


def test_control_points_place_a_raster(db, tmp_path):
    assert not db.ingest(with_control_points(tmp_path / "a.tif", bend=0), workers=0).warnings
    assert one(db, "SELECT transform FROM images") == pytest.approx(NORTH_UP[:6], abs=1e-6)
    assert one(db, "SELECT sum(area_m2) FROM regions") == pytest.approx(4 * 96 * 64, rel=0.01)
    assert (redrawn(db).rgb == RGB).all()
    db.execute("UPDATE images SET transform = NULL")  # As an earlier version stored it.
    assert (redrawn(db).rgb == RGB[::-1]).all()


def test_control_points_that_fit_no_grid_give_no_wrong_place(db, tmp_path):
    [warning] = db.ingest(with_control_points(tmp_path / "a.tif", bend=0.02), workers=0).warnings.values()
    assert "gdalwarp" in warning and one(db, "SELECT crs FROM images") is None
