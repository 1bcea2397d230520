import shutil
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, column, one, save
from raster_files import UTM, Affine, envi, grid, known_of, opened, planes, raster, rasterio, samples_of
from things import one_square
from toy_model import by_color

import regionsql
from regionsql import ArgumentError, ImageError
from regionsql.ingest.stacks import files_to_stack
from regionsql.udfs.imaging.sources import Stack, band_files_of

STACKS = "SELECT DISTINCT parse_filename(path), band_files FROM images ORDER BY ALL"
SCENE = [("B2.tif", ["B3.tif", "B10.tif"])]


def stack(*files):
    return Stack(files[0], band_files_of(str(files[0]), list(map(str, files[1:]))))


@pytest.fixture
def scene(tmp_path):
    for number in (2, 3, 10):
        raster(
            tmp_path / "scene" / f"B{number}.tif", planes(seed=number), tags={"DATE_ACQUIRED": f"2020-01-{number:02}"}
        )
    return tmp_path / "scene"


def test_files_on_the_grid_are_read_exactly_with_their_own_nodata(tmp_path):
    first, second, third = planes(), planes(kind="float32", seed=1) + 0.25, planes(3, kind="int16", seed=2)
    second[0, 5:9], third[:, 20, 30], third[0, 21, 30] = -9999, 0, 0
    files = [
        raster(tmp_path / "a.tif", first, descriptions=["Band 1"]),
        raster(
            tmp_path / "b.tif",
            second,
            grid(east=20, south=30),
            nodata=-9999,
            scales=[2],
            offsets=[7],
            descriptions=["nir"],
        ),
        envi(tmp_path / "c.dat", third, fields="band names = {blue, green, red}"),
    ]
    expected = np.vstack([first[:, 3:, 2:], second[:, :-3, :-2], third[:, 3:, 2:]])
    known = expected != -9999
    known[2:, 17, 28] = False
    with opened(stack(*files)) as (dataset, form, facts):
        assert (dataset.crs, dataset.transform, dataset.warning) == (UTM, grid(east=20, south=30), None)
        assert (dataset.dtypes[0], dataset.nodatavals) == ("float32", (None, -9999, None, None, None))
        assert (dataset.scales, dataset.offsets) == ((1, 2, 1, 1, 1), (0, 7, 0, 0, 0))
        assert dataset.descriptions == ("a", "nir", "c_blue", "c_green", "c_red")
        assert (form.bands, facts["band_files"]) == ([5, 4, 3], ["b.tif", "c.dat"])
        assert np.array_equal(dataset.read(), expected)
        assert np.array_equal(dataset.read_masks() > 0, known)
        assert np.array_equal(dataset.read([5, 1, 3], window=((4, 9), (6, 20))), expected[[4, 0, 2], 4:9, 6:20])


@pytest.mark.parametrize(("gap", "nodata"), [(-9999, None), (-9999, -9999), (np.nan, None), (np.nan, np.nan)])
@pytest.mark.parametrize("dates", [2, 3, 4])
def test_a_gap_in_one_date_is_a_gap_in_that_band_alone(tmp_path, dates, gap, nodata):
    samples = planes(dates, kind="float32")
    samples[0, 30:], samples[1, :5], samples[:, 12, 13] = -1, gap, -1
    samples[1, 12, 13] = gap
    files = [
        raster(tmp_path / f"{date}.tif", each[None], nodata=nodata if date == 1 else -1)
        for date, each in enumerate(samples)
    ]
    assert np.array_equal(known_of(stack(*files)), samples > 0)


def test_a_coarser_file_is_resampled_to_the_finest(tmp_path):
    coarse = np.arange(1, 20 * 600 + 1, dtype="uint16").reshape(1, 20, 600)
    files = raster(tmp_path / "a.tif", coarse, grid(20), nodata=7), raster(tmp_path / "b.tif", planes(shape=(40, 1200)))
    expected = np.vstack([coarse.repeat(2, 1).repeat(2, 2), planes(shape=(40, 1200))])
    with opened(stack(*files)) as (dataset, _, _):
        assert dataset.transform == grid()
        assert np.array_equal(dataset.read(), expected)
        assert np.array_equal(dataset.read_masks(1) > 0, expected[0] != 7)
        assert np.array_equal(
            dataset.read(window=((3, 33), (5, 65)), out_shape=(2, 10, 20)), expected[:, 4:33:3, 6:65:3]
        )


@pytest.mark.parametrize(
    ("crs", "transform"),
    [("EPSG:4326", Affine(3e-4, 0, 2.999, 0, -3e-4, 45.155)), (UTM, grid(15, 100, -200) * Affine.rotation(30))],
)
def test_another_projection_or_turn_is_resampled_as_gdal_does(tmp_path, crs, transform):
    from rasterio.warp import reproject

    other = np.arange(1, 2401, dtype="uint16").reshape(1, 40, 60)
    files = raster(tmp_path / "a.tif", planes()), raster(tmp_path / "b.tif", other, transform, crs)
    with opened(stack(*files)) as (dataset, _, _):
        warped = np.zeros(dataset.shape, "uint16")
        reproject(other[0], warped, transform, src_crs=crs, dst_transform=dataset.transform, dst_crs=UTM)
        assert np.mean(warped > 0) > 0.5
        assert np.mean(dataset.read(2) == warped) > 0.99
        assert np.array_equal(dataset.read_masks(2) > 0, dataset.read(2) > 0)
        assert np.array_equal(dataset.read(2, window=((7, 30), (9, 40))), dataset.read(2)[7:30, 9:40])


def test_a_map_of_the_world_joins_a_scene(tmp_path):
    world = np.arange(180 * 360, dtype="uint16").reshape(1, 180, 360)
    files = (
        raster(tmp_path / "w.tif", world, Affine(1, 0, -180, 0, -1, 90), "EPSG:4326"),
        raster(tmp_path / "a.tif", planes()),
    )
    assert np.array_equal(samples_of(stack(*files)), np.vstack([np.full((1, 40, 60), world[0, 44, 183]), planes()]))


def test_alpha_masks_its_file_and_infrared_is_a_band(tmp_path):
    clear, infrared = planes(4), planes(4)
    clear[3], clear[3, :5] = 255, 0
    files = raster(tmp_path / "2019" / "a.tif", clear), raster(tmp_path / "2020" / "a.tif", infrared)
    with opened(stack(*files)) as (dataset, form, facts):
        names = [f"{year}_a_{color}" for year in (2019, 2020) for color in ("red", "green", "blue")]
        assert (dataset.descriptions, form.bands) == ((*names, "2020_a_4"), [1, 2, 3])
        assert (dataset.read_masks() == 0).sum(axis=(1, 2)).tolist() == [300] * 3 + [0] * 4
        assert facts["band_files"] == ["../2020/a.tif"]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"transform": grid(east=600)}, r"b\.tif does not overlap .*a\.tif"),
        ({"crs": "EPSG:32651"}, r"[ab]\.tif does not overlap .*[ab]\.tif"),
        ({"crs": None}, r"b\.tif has no place, so it cannot be stacked with .*a\.tif"),
        ({"crs": None, "transform": grid()}, r"b\.tif has no coordinate system"),
    ],
)
@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_files_that_do_not_belong_together_are_refused(tmp_path, second, message):
    with pytest.raises(ImageError, match=message):
        samples_of(stack(raster(tmp_path / "a.tif", planes()), raster(tmp_path / "b.tif", planes(), **second)))


def test_files_with_no_place_stack_if_they_have_one_size(db, tmp_path):
    files = [save(planes(seed=seed)[0], tmp_path / f"{name}.png") for seed, name in enumerate(("blue", "green", "red"))]
    assert db.ingest(tmp_path, stack=True, workers=0).added == 1
    assert db.execute("SELECT transform, stretch.bands FROM images").fetchall() == [(None, [3, 2, 1])]
    with pytest.raises(ImageError, match="differ in size"):
        samples_of(stack(files[0], save(planes(shape=(9, 9))[0], tmp_path / "small.png")))


def test_a_doubt_about_the_place_of_a_file_is_told(db, tmp_path):
    for name in "ab":
        save(planes()[0], tmp_path / f"{name}.png")
        (tmp_path / f"{name}.pgw").write_text("10\n0\n0\n-10\n5\n5\n")
    (tmp_path / "b.prj").write_text("nonsense")
    assert "b.png: b.prj is not WKT" in db.ingest(tmp_path, stack=True, workers=0).warnings[str(tmp_path / "a.png")]


def test_the_order_of_the_files(db, scene):
    def names(*sources, exclude=None):
        return [Path(file).stem for file in files_to_stack(sources, exclude)]

    save(planes()[0], scene / "preview.jpg")
    for name in ("B8A", "B8"):
        raster(scene / f"{name}.tif", planes())
    assert names(scene) == names(scene / "B*") == ["B2", "B3", "B8", "B8A", "B10"]
    assert names(scene / "B10.tif", scene, exclude=["B8*"]) == ["B10", "B2", "B3"]
    with pytest.raises(ArgumentError, match=r"no such band file: .*B4\.tif"):
        db.ingest([scene / "B2.tif", scene / "B4.tif"], stack=True)
    (scene / "B3.tif").write_bytes(b"")
    assert "B3.tif" in db.ingest(scene, stack=True, workers=0).errors[str(scene / "B2.tif")]


def test_a_stack_stays_one_through_later_ingests_and_moves(db, scene):
    assert db.ingest(scene, stack=True, workers=0).added == 1
    assert (db.execute(STACKS).fetchall(), one(db, "SELECT taken_at FROM images")) == (SCENE, datetime(2020, 1, 2))
    db.tag("SELECT min(region_id) AS region_id FROM regions", "field")
    regions = column(db, "SELECT region_id FROM regions ORDER BY 1")

    def ingested(path, **options):
        report = db.ingest(path, workers=0, **options)
        assert (db.execute(STACKS).fetchall(), column(db, "SELECT missing FROM images")) == (SCENE, [False])
        assert column(db, "SELECT region_id FROM regions ORDER BY 1") == regions
        return report

    assert [ingested(scene, stack=True).unchanged, ingested(scene).unchanged, ingested(scene / "B3.tif").unchanged] == [
        1
    ] * 3
    assert ingested(scene, rescan=True).updated == 1
    scene = scene.rename(scene.with_name("moved"))
    assert ingested(scene).moved == 1
    copy = shutil.copytree(scene, scene.with_name("with new times"), copy_function=shutil.copy)
    shutil.rmtree(scene)
    assert ingested(copy, rescan=True).updated == 1
    raster(copy / "B10.tif", planes(seed=10) | 1)
    assert ingested(copy).updated == 1

    (copy / "B3.tif").rename(copy / ".away")
    assert ingested(copy).errors == {str(copy / "B2.tif"): f"its band file {copy / 'B3.tif'} is missing"}
    assert db.prune(force=True) == []
    (copy / ".away").rename(copy / "B3.tif")
    assert (ingested(copy).unchanged, column(db, "SELECT path FROM ingest_errors")) == (1, [])

    (copy / "B2.tif").unlink()
    report = db.ingest(copy)
    assert (report.added, report.missing) == (0, 1)
    assert "first file of a stack" in report.errors[str(copy / "B2.tif")]
    assert db.prune(force=True) == [str(copy / "B2.tif")]


def test_a_detector_looks_again_when_any_band_file_changes(db, scene):
    def detector(image):
        seen.append(np.asarray(image))
        return [{"box": [10, 10, 30, 30], "class": "field"}]

    seen, samples = [], planes(shape=(500, 500))
    for number in (2, 3, 10):
        raster(scene / f"B{number}.tif", samples)
    db.ingest(scene, stack=True, workers=0)
    db.detect(detector)
    before = db.execute("SELECT region_id, thumbnail FROM objects JOIN previews USING (image_id)").fetchall()
    samples[0, 203, 203] ^= 1  # Too little to show in a thumbnail.
    raster(scene / "B3.tif", samples)
    assert db.ingest(scene, workers=0).updated == 1
    assert db.execute("SELECT region_id, thumbnail FROM objects JOIN previews USING (image_id)").fetchall() == before
    assert [each[203, 203, 1] ^ samples[0, 203, 203] for each in seen[::4]] == [1, 0]


@pytest.mark.parametrize("tile_size", [32, 512])
def test_tags_and_objects_follow_a_stack_that_is_moved_with_new_times(db, scene, tile_size):
    for number in (2, 3, 10):
        raster(scene / f"B{number}.tif", planes(shape=(160, 160), seed=number))
    db.ingest(scene, stack=True, tile_size=tile_size, workers=0)
    db.detect(one_square)
    db.tag("SELECT max(region_id) AS region_id FROM regions", "field")
    held = """SELECT region_id, image_id, missing FROM
        (SELECT region_id, image_id FROM objects UNION SELECT region_id, image_id FROM region_tags)
        JOIN images USING (image_id) ORDER BY ALL"""
    before = db.execute(held).fetchall()
    copy = shutil.copytree(scene, scene.with_name("moved"), copy_function=shutil.copy)
    shutil.rmtree(scene)
    db.ingest(copy, workers=0)
    assert (db.execute(held).fetchall(), db.execute(STACKS).fetchall()) == (before, SCENE)


def test_an_unchanged_stack_is_not_read(db, scene, monkeypatch):
    db.ingest(scene, stack=True, workers=0)
    monkeypatch.setattr("regionsql.ingest.entry.hash_file", lambda path: pytest.fail(f"{path} was read"))
    assert db.ingest(scene).unchanged == 1


def test_a_band_with_the_bytes_of_the_first_is_no_copy_of_the_stack(db, scene):
    shutil.copy(scene / "B2.tif", scene / "B10.tif")
    db.ingest(scene, stack=True, workers=0)
    assert (db.ingest(scene).unchanged, db.ingest(scene.rename(scene.with_name("moved"))).moved) == (1, 1)
    assert db.execute(STACKS).fetchall() == SCENE


def test_a_stack_replaces_the_one_with_its_first_file(db, scene):
    first, second, third = (scene / f"B{number}.tif" for number in (2, 3, 10))
    db.ingest([first, second], stack=True, workers=0)
    assert "replaces its earlier stack, with B3.tif" in db.ingest(scene, stack=True, workers=0).warnings[str(first)]
    assert not db.ingest([third, first], stack=True, workers=0).warnings
    assert db.ingest(scene).unchanged == 2
    assert db.execute(STACKS).fetchall() == [("B10.tif", ["B2.tif"]), *SCENE]
    assert "nothing is stacked" in db.ingest(third, stack=True, workers=0).warnings[str(third)]
    assert db.execute(STACKS).fetchall() == [("B10.tif", None), *SCENE]


def test_a_stack_is_drawn_embedded_searched_exported_and_merged(db, tmp_path):
    files = [raster(tmp_path / "in" / f"{name}.tif", planes(seed=seed)) for seed, name in enumerate("ab")]
    files.append(raster(tmp_path / "in" / "c.tif", planes(seed=2), grid(east=200)))
    assert "67% of" in db.ingest(files, stack=True, workers=0).warnings[str(files[0])]
    colors, seen = np.dstack([planes(seed=0)[0, :, 20:], planes(seed=1)[0, :, 20:], planes(seed=2)[0, :, :40]]), []

    def detector(image):
        seen.append(np.asarray(image))
        return [{"box": [10, 10, 30, 30], "class": "field"}]

    assert not db.detect(detector).errors
    assert np.array_equal(seen[0], colors)
    db.embed(by_color)
    assert column(db, "SELECT DISTINCT meaning IS NULL FROM regions") == [False]
    assert len(set(map(tuple, np.asarray(db.show(1).convert("RGB")).reshape(-1, 3))) & set(map(tuple, colors[5]))) > 1
    [cutout] = db.export(tmp_path / "cut", "FROM objects", format="cutouts").glob("**/*.png")
    assert cutout.stat().st_size
    db.export(tmp_path / "a.json", "FROM objects", format="coco")
    with rasterio.open(db.export(tmp_path / "map.tif", "SELECT region_id, area FROM regions")) as exported:
        assert (exported.shape, exported.transform) == ((40, 40), grid(east=200))
    copies = db.export(tmp_path / "copies", "FROM images", format="copies")
    assert sorted(file.name for file in copies.iterdir()) == ["a.tif", "b.tif", "c.tif"]
    with regionsql.connect(tmp_path / "other.duckdb") as other:
        other.merge(db.export(tmp_path / "all"))
        assert (other.ingest(tmp_path / "in").unchanged, other.show(1).tobytes()) == (1, db.show(1).tobytes())


def test_the_command_shares_a_large_stack_among_workers(tmp_path):
    files = [raster(tmp_path / f"{seed}.tif", planes(shape=(192, 384), seed=seed)) for seed in range(3)]
    done = cli(
        "ingest", tmp_path / "a.duckdb", *files, "--stack", "--tile-size", "64", "--segmenter", "none", "--workers", "2"
    )
    assert done.returncode == 0, done.stderr
    with regionsql.connect(tmp_path / "a.duckdb") as db:
        assert column(db, "SELECT band_files FROM images") == [["1.tif", "2.tif"]] * 18


LANDSAT = "LC08_L2SP_016035_{}_20200820_02_T1_{}".format


@pytest.mark.parametrize(
    ("stems", "names"),
    [
        ([LANDSAT(20200501, each) for each in ("SR_B4", "SR_B5")], "B4 B5"),
        ([LANDSAT(20200501, each) for each in ("QA_PIXEL", "SR_B4", "ST_B10")], "QA_PIXEL B4 B10"),
        ([LANDSAT(day, "SR_B4") for day in (20200501, 20210601)], "20200501_B4 20210601_B4"),
        (["T17SQV_20200501T155819_B04_10m", "T17SQV_20200501T155819_B8A_20m"], "B04 B8A"),
        (["farm-red", "farm-red-edge", "farm-nir"], "red red_edge nir"),
        (["2020/B4", "2021/B4", "2021/B8"], "2020_B4 2021_B4 B8"),
        (["band_1", "band_2"], "band_1 band_2"),
        (["red", "red_edge"], "red red_edge"),
    ],
)
def test_names_drop_what_the_files_share(tmp_path, stems, names):
    with opened(stack(*(raster(tmp_path / f"{stem}.TIF", planes()) for stem in stems))) as (dataset, _, _):
        assert list(dataset.descriptions) == names.split()


def test_bands_that_show_by_chance_are_named(db, tmp_path):
    for seed, band in enumerate(("QA_PIXEL", "QA_RADSAT", "SR_B2", "SR_B3", "SR_B4")):
        raster(tmp_path / f"{LANDSAT(20200501, band)}.TIF", planes(seed=seed))
    [warning] = db.ingest(tmp_path, stack=True, workers=0).warnings.values()
    assert warning.startswith("QA_PIXEL, QA_RADSAT, B2 show as red, green and blue")
    assert not db.ingest(tmp_path, stack=True, bands=["B4", "B3", "B2"], rescan=True, workers=0).warnings
    assert one(db, "SELECT stretch.bands FROM images") == [5, 4, 3]


def test_a_first_file_that_is_renamed_has_moved(db, scene):
    db.ingest(scene, stack=True, workers=0)
    (scene / "B2.tif").rename(scene / "blue.tif")
    report = db.ingest(scene, workers=0)
    assert (report.moved, report.errors, column(db, "SELECT path FROM ingest_errors")) == (1, {}, [])
    assert db.execute(STACKS).fetchall() == [("blue.tif", ["B3.tif", "B10.tif"])]


def test_band_files_that_are_not_stacked_are_told_of_it(db, scene, tmp_path):
    [(path, warning)] = db.ingest(scene, workers=0).warnings.items()
    assert Path(path).name == "B10.tif" and "one of 3 files" in warning and "--stack" in warning
    for sheet in range(3):
        raster(tmp_path / "sheets" / f"{sheet}.tif", planes(seed=sheet), grid(east=600 * sheet))
    assert not db.ingest(tmp_path / "sheets", workers=0).warnings


@pytest.mark.parametrize("shown", [[1, 2, 3], [4, 3, 1], [2, 3, 4]])
@pytest.mark.parametrize(("kind", "nodata"), [("int16", -32768), ("uint8", 0), ("float32", None)])
def test_a_sparse_band_that_shows_costs_no_pixel(db, tmp_path, shown, kind, nodata):
    samples = planes(4, kind=kind)
    samples[0, 4:] = np.nan if nodata is None else nodata
    files = [raster(tmp_path / f"B{number}.tif", each[None], nodata=nodata) for number, each in enumerate(samples)]
    db.ingest(files, stack=True, bands=shown, workers=0)
    assert one(db, "SELECT sum(area) FROM regions") == pytest.approx(1)


@pytest.mark.parametrize(("kind", "gap", "nodata"), [("uint16", 0, 0), ("uint16", 65535, 65535), ("f4", np.nan, None)])
def test_a_gap_in_a_band_that_shows_does_not_tint_the_ground(db, tmp_path, kind, gap, nodata):
    samples = np.full((3, 40, 60), 2000, kind)
    samples[1, :20] = gap
    db.ingest(raster(tmp_path / "a.tif", samples, nodata=nodata), range=(0, 4000), workers=0)
    assert column(db, "SELECT DISTINCT color_name(color) FROM regions") == ["gray"]
    assert one(db, "SELECT sum(area) FROM regions") == pytest.approx(1)
