"""Cutting rasters on all their bands, in ground units."""

import numpy as np
import pytest
import shapely
import twins
from helpers import BLUE, RED, bands, column, one, random_labels, save
from rasterio import Affine
from scenes_from_above import fields, id_map
from scipy import ndimage
from skimage.measure import label as patches_of
from test_rasters import NORTH_UP, geotiff

import regionsql
from regionsql import ArgumentError
from regionsql.ground.seams import Side
from regionsql.udfs.describe import neighbors, outlines
from regionsql.udfs.describe.chart import Chart
from regionsql.udfs.grain import grain_of, least_pixels
from regionsql.udfs.records import rows_of
from regionsql.udfs.segment.bands import cut_bands
from regionsql.udfs.settings import Settings

seeds = pytest.mark.parametrize("seed", range(6))


@seeds
def test_the_cut_is_a_partition_into_connected_regions_of_the_least_size(seed):
    random = np.random.default_rng(seed)
    samples, least = random.normal(size=(*random.integers(1, 60, 2), 3)).astype("f4"), int(random.integers(1, 30))
    labels = cut_bands(samples, np.ones(samples.shape[:2], bool), least, 1)
    sizes = np.bincount(labels.ravel())
    assert sizes.min() >= min(least, labels.size) and (np.diff(sizes) <= 0).all()
    assert patches_of(labels + 1, connectivity=1).max() == len(sizes)


def test_the_cut_is_not_much_looser_than_merging_in_strict_order_with_no_least_size():
    from sklearn.cluster import AgglomerativeClustering
    from sklearn.feature_extraction.image import grid_to_graph

    samples = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(50, 60, 3)), (2, 2, 0)).astype("f4")
    samples /= samples.std()
    ours, flat = cut_bands(samples.copy(), np.ones((50, 60), bool), 20, 1).ravel(), samples.reshape(-1, 3)
    strict = AgglomerativeClustering(ours.max() + 1, connectivity=grid_to_graph(50, 60)).fit_predict(flat)
    scatters = [sum(flat[own == n].var(axis=0).sum() * np.sum(own == n) for n in set(own)) for own in (ours, strict)]
    assert scatters[0] < 1.4 * scatters[1]


@pytest.mark.parametrize("band", range(6))
def test_any_one_band_draws_the_borders(db, tmp_path, band):
    samples, land = np.full((90, 120, 6), 700, np.uint16), fields((90, 120), kinds=2)[1]
    samples[..., band] += land.astype(np.uint16)
    db.ingest(geotiff(tmp_path / "a.tif", samples), min_area=4, workers=0)
    assert one(db, f"SELECT max(spectrum.std[{band + 1}]) FROM regions") == 0
    tiles = (land[:, :64], land[:, 64:])
    assert db.info()["regions"] == sum(patches_of(each + 1, connectivity=1).max() for each in tiles)


@pytest.mark.parametrize(
    ("transform", "crs"),
    [
        (NORTH_UP, "EPSG:32631"),
        (Affine(6, 0, 2e6, 0, -6, 7e5), "EPSG:2264"),  # In feet.
        (Affine(4, 0, 0, 0, -4, 8.4e6), "EPSG:3857"),  # At 60° north, where its metres are half as long.
        (Affine(3e-5, 0, 10, 0, -2e-5, 50), "EPSG:4326"),
    ],
)
def test_min_area_is_in_square_metres_whatever_the_tile(tmp_path, transform, crs):
    path, counts = geotiff(tmp_path / "a.tif", fields(noise=600)[0], transform, crs), []
    for tile_size in (48, 512):
        with regionsql.connect() as db:
            db.ingest(path, min_area=100, tile_size=tile_size, workers=0)
            assert 100 <= one(db, "SELECT min(area_m2) FROM regions") < 110
            counts.append(db.info()["regions"])
    assert counts[0] == pytest.approx(counts[1], rel=0.2)


def test_tiles_shrink_for_tiny_regions_and_grow_for_large_ones(db, tmp_path):
    path = geotiff(tmp_path / "a.tif", fields((200, 260), noise=600)[0])
    db.ingest(path, min_area=1, workers=0)
    assert one(db, "SELECT mode(width) FROM images") == 64 and db.info()["regions"] > 20_000 and not db.check()
    with regionsql.connect() as other:
        assert not other.ingest(path, min_area=10_000, tile_size=32, workers=0).warnings
        assert one(other, "SELECT min(area_m2) FROM regions") >= 10_000
    with regionsql.connect() as other:
        assert "one region" in str(other.ingest(path, min_area=1e6, workers=0).warnings)


def test_the_default_suits_each_rasters_pixels(db, tmp_path):
    for name, metres in {"drone": 0.03, "plane": 0.6, "satellite": 30}.items():
        geotiff(tmp_path / f"{name}.tif", fields(noise=600)[0], Affine(metres, 0, 5e5, 0, -metres, 5e6))
    db.ingest(tmp_path, workers=0)
    least = column(db, "SELECT min(area_m2) FROM regions JOIN images USING (image_id) GROUP BY path ORDER BY path")
    assert least == pytest.approx([0.36, 55, 37_500], rel=0.1)


@pytest.mark.parametrize("value", [-1, float("nan"), "big", True])
def test_a_bad_min_area(db, tmp_path, value):
    with pytest.raises(ArgumentError, match="square metres"):
        db.ingest(tmp_path, min_area=value)


@pytest.mark.parametrize("options", [{}, {"min_area": 0}, {"segmenter": "fcm"}])
def test_every_valid_pixel_is_in_a_region(db, tmp_path, options):
    samples, valid = fields()[0], np.random.default_rng(0).random((150, 190)) < 0.3
    valid[:, :110] = True
    db.ingest(geotiff(tmp_path / "a.tif", samples * valid[..., None], nodata=0), workers=0, **options)
    assert ((id_map(db, valid.shape) > 0) == valid).all()
    assert one(db, "SELECT sum(area_m2) FROM regions") == pytest.approx(4 * valid.sum(), rel=1e-3)


@seeds
def test_neighbours_of_many_scattered_regions(seed):
    labels = random_labels(seed, (40, 50), 25) if seed % 2 else np.random.default_rng(seed).integers(-1, 40, (9, 12))
    labels[2:7, 2:9], labels[3:6, 3:8], labels[4, 4:6] = 0, 1, labels.max() + 1
    labels = np.where(labels < 0, -1, np.searchsorted(np.unique(labels[labels >= 0]), labels)).astype(np.int32)
    count, reach = labels.max() + 1, round(0.1 * max(labels.shape))
    for found, test in (
        (neighbors.shared_borders(labels, count)[0], twins.shared_border),
        (neighbors.nearby(labels, count, reach), twins.is_near),
        (neighbors.enclosures(labels, count), twins.is_inside),
    ):
        assert rows_of(found) == [[b for b in range(count) if a != b and test(labels, a, b)] for a in range(count)]


@pytest.mark.parametrize("shape", [(100, 130), (200, 170)])
def test_seams_are_stored_with_the_regions_and_agree_with_the_pixels(db, tmp_path, monkeypatch, shape):
    samples = fields(shape, noise=300)[0]
    samples[:40, :45] = samples[70:75] = 0
    monkeypatch.setattr("regionsql.ground.stitch._store", None)
    db.ingest(geotiff(tmp_path / "a.tif", samples, nodata=0), tile_size=40, min_area=120, workers=0)
    monkeypatch.undo()
    ids, listed = id_map(db, shape), "SELECT region_id, image_id, tile_frame FROM regions ORDER BY 1"
    rows, edges = db.execute(listed).fetchall(), db.execute("FROM edges ORDER BY ALL").fetchall()
    frames = {region_id: (image_id, frame) for region_id, image_id, frame in rows}
    for region_id, image_id, frame in rows:
        own = ids == region_id
        apart = ndimage.distance_transform_cdt(~own, "chessboard")
        others = [each for each in np.unique(ids[apart <= 6]).tolist() if each and frames[each][0] != image_id]
        reaches = [round(max(max(f["width"], f["height"]) for f in (frame, frames[each][1])) / 10) for each in others]
        assert frame["nearby"] == [
            each for each, r in zip(others, reaches, strict=True) if apart[ids == each].min() <= r
        ]
        assert frame["touching"] == [each for each in others if each in ids[ndimage.binary_dilation(own)]]
    db.execute("UPDATE regions SET tile_frame = NULL; DELETE FROM edges WHERE image_id != region(dst).image_id")
    db.ingest(tmp_path / "a.tif", workers=0)
    assert (db.execute(listed).fetchall(), db.execute("FROM edges ORDER BY ALL").fetchall()) == (rows, edges)


def test_a_sheet_that_joins_a_mosaic_redoes_only_its_neighbours(db, tmp_path, monkeypatch):
    db.ingest(geotiff(tmp_path / "a.tif", fields((64, 320))[0]), tile_size=64, workers=0)
    done, finished = [], Side.finished
    monkeypatch.setattr(Side, "finished", lambda side, surface: done.append(side.tile.x) or finished(side, surface))
    db.ingest(geotiff(tmp_path / "b.tif", fields((64, 64))[0], NORTH_UP * Affine.translation(320, 0)), workers=0)
    assert (done, one(db, "SELECT count(DISTINCT tile_frame.id) FROM regions"), db.check()) == ([256, 320], 1, [])


@pytest.mark.parametrize("options", [{"min_area": 0}, {"segmenter": "slic"}])
def test_so_it_is_in_a_tile_that_is_shrunk_for_a_segmenter(db, tmp_path, options):
    samples, (ys, xs) = fields((400, 1000))[0], np.indices((400, 1000))
    valid = (xs + ys < 480) | (xs == 490) | ((xs == 700) & (ys % 2 == 0))
    db.ingest(geotiff(tmp_path / "a.tif", samples * valid[..., None], nodata=0), workers=0, **options)
    assert ((id_map(db, valid.shape) > 0) == valid).all() and db.check() == []
    assert one(db, "SELECT sum(area_m2) FROM regions") == pytest.approx(4 * valid.sum(), rel=1e-3)


def test_tags_stay_on_a_shrunken_tile_whose_edge_of_nodata_moves(db, tmp_path):
    samples = fields((400, 400))[0]
    for edge, options in ((97, {}), (61, {}), (61, {"rescan": True})):
        file = geotiff(tmp_path / "a.tif", samples * (np.arange(400) >= edge)[:, None], nodata=0)
        assert not db.ingest(file, min_area=0, workers=0, **options).errors
        assert db.tag([1], "mine") == (edge == 97)  # After the first turn, it has the tag already.
        assert ((id_map(db, (400, 400)) > 0) == (np.arange(400) >= edge)).all()
    assert (db.info()["missing"], db.check()) == (0, [])


def test_a_sheet_that_leaves_a_mosaic_leaves_no_link(db, tmp_path):
    for at in range(3):
        geotiff(tmp_path / f"{at}.tif", fields((64, 64), seed=at)[0], NORTH_UP * Affine.translation(64 * at, 0))
    geotiff(tmp_path / "under.tif", fields((64, 192))[0], NORTH_UP * Affine.translation(0, 64))
    db.ingest(tmp_path, workers=0)
    (tmp_path / "1.tif").unlink()
    db.prune()
    linked = column(
        db, "SELECT dst FROM edges UNION SELECT unnest(tile_frame.touching || tile_frame.nearby) FROM regions"
    )
    assert set(linked) == set(column(db, "SELECT region_id FROM regions")) and db.check() == []


def test_tiles_of_a_world_map_are_sized_by_its_largest_pixels():
    place = {"crs": "EPSG:4326", "transform": [0.1, 0, -180, 0, -0.1, 90]}
    settings, equator = Settings(min_area=2e8), place | {"transform": [0.1, 0, 0, 0, -0.1, 3]}
    side = grain_of(settings, place, 3600, 1800, 3).tile_size
    assert (side, least_pixels(settings, equator, side, side), least_pixels(settings, equator, 512, 512)) == (64, 2, 16)


@pytest.mark.parametrize("options", [{}, {"min_area": 100}, {"min_area": 0}, {"granularity": 2}])
def test_a_raster_as_a_query_is_cut_as_it_is_stored(db, tmp_path, options):
    db.ingest(file := geotiff(tmp_path / "a.tif", fields()[0]), workers=0, **options)
    assert db.similar_images(file)[0].distance == pytest.approx(0, abs=1e-3)


def test_a_segmenter_that_is_named_for_photos_leaves_later_rasters_alone(db, tmp_path):
    db.ingest(save(bands(RED, BLUE), tmp_path / "a.png"), segmenter="ldqc", workers=0)
    assert db.ingest(geotiff(tmp_path / "a.tif", fields()[0]), workers=0).regions > 20


@pytest.mark.parametrize(
    ("crs", "transform", "fits"),
    [
        ("EPSG:32651", [30, 0, 203_325, 0, -30, 3_604_935], True),
        ("EPSG:32631", [0.03, 0.01, 5e5, 0.01, -0.03, 5e6], True),
        ("EPSG:2065", [0, 2, 1e6, 2, 0, 7e5], True),
        ("EPSG:4326", [1e-4, 0, 10, 0, 1e-4, -50], True),
        ("EPSG:32660", [30, 0, 833_500, 0, -30, 1000], False),  # Across 180°.
        ("EPSG:3031", [100, 0, -1000, 0, -100, 1000], False),
    ],
)
def test_a_chart_gives_what_reprojecting_each_corner_does(monkeypatch, crs, transform, fits):
    labels, image = random_labels(0), {"crs": crs, "transform": transform, "width": 31, "height": 23}
    centroids, charts, fitted = np.random.default_rng(0).random((labels.max() + 1, 2)), [], Chart.fitted
    monkeypatch.setattr(Chart, "fitted", lambda *given: charts.append(fitted(*given)) or charts[-1])
    fast = outlines.locate(labels, centroids, image)
    monkeypatch.setattr(Chart, "fitted", lambda *given: None)
    slow = outlines.locate(labels, centroids, image)
    assert bool(charts[0]) == fits and fast["area_m2"] == pytest.approx(slow["area_m2"], rel=1e-6)
    assert fast["lon"] == pytest.approx(slow["lon"], abs=2e-9) and fast["lat"] == pytest.approx(slow["lat"], abs=2e-9)
    assert shapely.equals_exact(*(shapely.from_wkb(each["outline"]) for each in (fast, slow)), 1e-11).all()


@pytest.mark.parametrize(("min_area", "warns"), [(7.9, True), (8.1, False)])
def test_a_min_area_under_two_pixels_is_told(db, tmp_path, min_area, warns):
    report = db.ingest(geotiff(tmp_path / "a.tif", fields((40, 40))[0]), min_area=min_area, workers=0)
    assert ["under 2 of its pixels" in each for each in report.warnings.values()] == [True] * warns


@pytest.mark.parametrize(("options", "warns"), [({"min_area": 0}, True), ({}, False), ({"segmenter": "none"}, False)])
def test_a_scene_that_is_hardly_cut_as_a_photo_is_told(db, tmp_path, options, warns):
    scene = geotiff(tmp_path / "a.tif", bands(RED, BLUE, size=(300, 300)), NORTH_UP * Affine.scale(15))
    report = db.ingest(scene, workers=0, **options)
    assert [each.startswith("has only 2 regions") for each in report.warnings.values()] == [True] * warns
