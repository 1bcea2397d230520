"""The spectrum: its values, its distance on every engine, and the searches that use it."""

import lzma
import os

import duckdb
import numpy as np
import pytest
import rasterio
import shapely
import twins
from affine import Affine
from helpers import BLUE, GREEN, RED, ROOT, STOCK_SHELL, bands, cli, column, equals_the_scan, one, run, save, scan
from scenes_from_above import fields, id_map
from test_rasters import NORTH_UP, geotiff
from test_rewrite import agree

import regionsql
from regionsql import ArgumentError, LibraryError
from regionsql.db.statements import literal

NAMES = ["blue", "green", "red", "nir", "swir"]


def assert_as_numpy(db, samples):
    """`samples` is a masked array in the raster's own units."""
    ids = id_map(db, samples.shape[:2])
    rows = db.execute("SELECT region_id, spectrum FROM regions").fetchall()
    assert len(rows) > 1
    for region_id, spectrum in rows:
        own = samples[ids == region_id].astype(float)
        for name, expected in (("mean", own.mean(axis=0)), ("std", own.std(axis=0))):
            assert spectrum[name] == pytest.approx(expected.tolist(), abs=1e-6)


@pytest.mark.parametrize("options", [{}, {"min_area": 0}, {"segmenter": "slic"}, {"tile_size": 64}])
@pytest.mark.parametrize(("kind", "offset"), [("uint16", 0), ("float64", 1e9), ("int16", -2000)])
def test_it_is_numpys(db, tmp_path, kind, offset, options):
    samples = (fields((100, 300))[0] + np.float64(offset)).astype(kind)
    db.ingest(geotiff(tmp_path / "a.tif", samples), workers=0, **options)
    assert_as_numpy(db, np.ma.array(samples))


@pytest.mark.parametrize(("nodata", "gap"), [(-1, -1), (np.nan, np.nan), (None, np.nan), (None, -9999)])
def test_each_band_has_its_own_gaps_scale_and_offset(db, tmp_path, nodata, gap):
    samples, gaps = fields()[0].astype("float32"), np.zeros((150, 190, 5), bool)
    gaps[:60, :, 4] = gaps[100:, :50, :3] = gaps[:, 170:] = gaps[::7, ::5, 3] = True
    path = geotiff(tmp_path / "a.tif", np.where(gaps, np.float32(gap), samples), nodata=nodata)
    with rasterio.open(path, "r+") as file:
        file.scales, file.offsets = (2e-5, 1, 1, -3, 1), (-0.2, 0, 0, 7, 0)
    db.ingest(path, workers=0)
    assert_as_numpy(db, np.ma.array(samples * np.array([2e-5, 1, 1, -3, 1]) + [-0.2, 0, 0, 7, 0], mask=gaps))
    assert ((id_map(db, gaps.shape[:2]) > 0) == ~gaps.all(axis=2)).all()
    assert one(db, "SELECT count(*) FROM regions WHERE spectrum.mean[5] IS NULL")


def test_alpha_is_no_band_and_infrared_is(db, tmp_path):
    colors = (fields(bands=4, noise=200)[0] // 20).astype(np.uint8)
    geotiff(tmp_path / "infrared.tif", colors, meanings=["red", "green", "blue", "alpha"])
    colors[..., 3] = np.where(np.arange(190) < 30, 0, 255)
    geotiff(tmp_path / "alpha.tif", colors, meanings=["red", "green", "blue", "alpha"])
    db.ingest(tmp_path, workers=0)
    found = "SELECT DISTINCT band_names, len(spectrum.mean) FROM images JOIN regions USING (image_id) ORDER BY 2"
    assert db.execute(found).fetchall() == [(["red", "green", "blue"], 3), (["red", "green", "blue", "band_4"], 4)]


def test_three_hundred_bands(db, tmp_path):
    samples = fields((40, 50), bands=300)[0]
    db.ingest(geotiff(tmp_path / "a.tif", samples), workers=0)
    assert_as_numpy(db, np.ma.array(samples))


def test_an_object_has_that_of_its_own_pixels_in_every_tile(db, tmp_path):
    samples, mask = fields()[0], np.hypot(*np.mgrid[-70:80, -60:130]) < 40
    db.ingest(geotiff(tmp_path / "a.tif", samples), tile_size=64, workers=0)
    db.add_objects({"a": [{"mask": mask}]}, workers=0)
    spectrum = one(db, "SELECT spectrum FROM objects")
    assert spectrum["mean"] == pytest.approx(samples[mask].mean(axis=0))
    assert spectrum["std"] == pytest.approx(samples[mask].std(axis=0))


def test_a_rescan_gives_an_older_library_spectra_and_keeps_its_cut(db, tmp_path):
    db.ingest(path := geotiff(tmp_path / "a.tif", samples := fields()[0]), min_area=0, workers=0)
    db.execute("""UPDATE regions SET spectrum = NULL; UPDATE images SET band_names = NULL;
        DELETE FROM ingest_settings WHERE name IN ('min_area', 'band_names')""")
    before = db.execute(listed := "SELECT region_id, area FROM regions ORDER BY 1").fetchall()
    with pytest.raises(ArgumentError, match="rescan"):
        db.similar_regions(1, spectrum=1)
    with pytest.raises(LibraryError, match=r"min_area=0\.0, not 100"):
        db.ingest(path, min_area=100, rescan=True)
    db.ingest(path, rescan=True, workers=0)
    assert db.execute(listed).fetchall() == before
    assert_as_numpy(db, np.ma.array(samples))


def random_spectrum(random):
    if random.random() < 0.1:
        return None
    values = random.choice([0, 1, -3.5, 80, 95, 1e4, 1e-5, None, float("nan")], (2, random.choice([1, 3, 3, 3])))
    return dict(zip(("mean", "std"), values.tolist(), strict=True))


def test_the_distance(engine):
    random = np.random.default_rng(0)
    pairs = [(random_spectrum(random), random_spectrum(random)) for _ in range(150)]
    kind = "STRUCT(mean DOUBLE[], std DOUBLE[])"
    rows = ", ".join(f"({literal(a)}::{kind}, {literal(b)}::{kind})" for a, b in pairs)
    found = column(engine, f"SELECT spectrum_dist(a, b) FROM (VALUES {rows}) t(a, b)")
    assert found == pytest.approx([twins.spectrum_distance(a, b) for a, b in pairs])
    with pytest.raises((duckdb.Error, ArgumentError), match="an entry for each band"):
        one(engine, "SELECT spectrum_dist({mean: [1, 2], std: [1]}, {mean: [1, 2], std: [1, 1]})")


@pytest.fixture(scope="module")
def mixed_file(tmp_path_factory):
    """Two rasters of five bands, one of four, and a photo."""
    folder = tmp_path_factory.mktemp("mixed")
    for name, seed, count in (("a", 0, 5), ("b", 1, 5), ("c", 2, 4)):
        geotiff(folder / f"{name}.tif", fields(seed=seed, bands=count)[0])
    save(bands(BLUE, GREEN, noise=5), folder / "d.png")
    with regionsql.connect(folder / "a.duckdb") as db:
        report = db.ingest(folder, band_names=NAMES, workers=0)
    assert list(report.warnings.values()) == ["band_names has 5 names for its 4 bands, so they keep their own"]
    return folder / "a.duckdb"


@pytest.fixture
def mixed(mixed_file):
    with regionsql.connect(mixed_file, read_only=True) as db:
        yield db


@pytest.mark.parametrize("weights", [{}, {"spectrum": 0}, {"color": 0, "texture": 0, "area": 0, "centroid": 0}])
def test_searches_equal_the_scan_and_the_stored_macro(mixed, mixed_file, tmp_path, weights):
    queries = column(mixed, "SELECT min(region_id) FROM regions GROUP BY image_id")
    for query in (*queries, mixed_file.with_name("b.tif"), mixed_file.with_name("d.png")):
        if str(query).endswith("png") and weights.get("color") == 0:
            continue
        found = mixed.similar_regions(query, 500, **weights)
        assert "scan" not in found.route
        equals_the_scan(mixed, found)
    named = "".join(f", {name} := {value}" for name, value in weights.items())
    (copy := tmp_path / "copy.duckdb").write_bytes(mixed_file.read_bytes())
    with duckdb.connect(copy) as plain:
        for query in queries:
            stored = column(plain, f"SELECT distance FROM similar_regions({query}, k := 30{named})")
            assert stored == pytest.approx(
                [row.distance for row in mixed.similar_regions(query, 30, **weights)], abs=1e-6
            )


@pytest.mark.parametrize(
    "distance",
    [
        "region_dist(r, region(3))",
        "region_dist(r, region(3), spectrum := 9)",
        "spectrum_dist(spectrum, region(3).spectrum)",
        "spectrum_dist(spectrum, {mean: [900, 900, 900, 900], std: [0, 0, 0, 0]}) + adcs_dist(adcs, palette('red'))",
        "region_dist(r, (SELECT t FROM (SELECT adcs, texture, area, cx, cy FROM regions WHERE region_id = 3) t))",
    ],
)
def test_typed_searches_use_the_index(mixed, distance):
    sql = f"SELECT region_id, round({distance}, 9) FROM regions r ORDER BY {distance}, region_id LIMIT "
    assert mixed.explain(f"{sql}5").rewritten
    agree(mixed, f"{sql}5"), agree(mixed, f"{sql}400")


def test_a_raster_counts_against_photos_in_a_typed_search(photos, mixed_file):
    sql = f"SELECT round(region_dist(r, region_of('{mixed_file.with_name('a.tif')}')), 6) d FROM regions r ORDER BY d LIMIT 3"
    assert photos.execute(sql).fetchall() == scan(photos).execute(sql).fetchall()


def test_a_band_that_is_not_shown_decides_the_search_and_the_classes(db, tmp_path):
    samples, land = fields(kinds=3, noise=40)
    samples[..., :4] = np.random.default_rng(1).normal(1000, 40, (150, 190, 4))
    db.ingest(geotiff(tmp_path / "a.tif", samples), workers=0)
    ids = id_map(db, land.shape)
    kinds = {each: np.bincount(land[ids == each]).argmax() for each in np.unique(ids).tolist()}
    assert {kinds[row.region_id] for row in db.similar_regions(1, 5, texture=0, centroid=0)} == {kinds[1]}
    examples = [(each, kind) for each, kind in kinds.items() if each % 4 == 0]
    found = db.classify(f"FROM (VALUES {str([(a, int(b)) for a, b in examples])[1:-1]}) t(region_id, kind)")
    assert np.mean([row.class_ == str(kinds[row.region_id]) for row in found]) > 0.95
    assert found.weights["spectrum"] > found.weights["texture"] and "centroid" not in found.weights
    assert db.features().matrix.shape == (len(kinds), 53 + 2 * 5)


def test_classify_tells_of_rows_with_other_bands(mixed, mixed_file, caplog):
    def having(bands):
        return column(mixed, f"SELECT region_id FROM regions WHERE coalesce(len(spectrum.mean), 0) = {bands}")

    five, four, none = map(having, (5, 4, 0))
    mixed.classify({"a": five[:1]}, where="len(spectrum.mean) = 5")
    mixed.classify({"a": five[:1], "b": [four[0], none[0]]})
    assert "do not compare" not in caplog.text
    assert "The rows with 5 bands have no example of 'b'." in caplog.text
    grazed = mixed.classify(f"FROM (VALUES ({five[0]}, 1), ({four[0]}, 0.001)) t(region_id, share)")
    assert {row.region_id for row in grazed if row.class_} <= set(five)
    told = f"{len(four + none)} rows have 4 bands or no spectrum, and the examples have 5 bands."
    assert told in caplog.text and told in cli("classify", mixed_file, f"a={five[0]}").stderr


def test_rasters_of_another_kind_change_no_class_and_get_none(editable, tmp_path):
    db, answers = editable, {}
    for kind in (0, 4, 5):
        if kind:
            db.ingest(geotiff(tmp_path / f"{kind}.tif", fields(bands=kind)[0]), workers=0)
        own = column(db, f"SELECT region_id FROM regions WHERE coalesce(len(spectrum.mean), 0) = {kind} ORDER BY 1")
        answers[tuple(own[:3])] = [row for row in db.classify({"it": own[:3]}).fetchall() if row[1]]
        assert {row[0] for row in answers[tuple(own[:3])]} < set(own)
    for examples, answer in answers.items():
        found = [row for row in db.classify({"it": list(examples)}).fetchall() if row[1]]
        assert found == [pytest.approx(row, abs=1e-3) for row in answer]


def test_a_raster_of_another_scale_hardly_changes_a_class(db, tmp_path):
    def taken():
        return [row.region_id for row in db.classify({"it": [1, 2, 3]}, where=f"region_id <= {count}") if row.class_]

    db.ingest(geotiff(tmp_path / "a.tif", fields((400, 500))[0]), granularity=3, workers=0)
    count = one(db, "SELECT count(*) FROM regions")
    before = taken()
    db.ingest(geotiff(tmp_path / "b.tif", fields((400, 500), seed=1)[0], NORTH_UP * Affine.scale(30)), workers=0)
    assert count > 200 and 3 < len(before) == pytest.approx(len(taken()), rel=0.1)


def test_bands_by_name(mixed, mixed_file, tmp_path):
    own = "FROM regions r JOIN images USING (image_id) WHERE len(band_names) IS DISTINCT FROM 4"
    assert one(mixed, f"SELECT bool_and(band(r, 'NIR') IS NOT DISTINCT FROM spectrum.mean[4]) {own}")
    assert column(mixed, "SELECT stretch.bands FROM images ORDER BY image_id")[:3] == [[3, 2, 1], [3, 2, 1], [1, 2, 3]]
    arguments = ["--band-names", ",".join(NAMES), "--bands", "nir,red,green", "--min-area", "900", "--workers", "0"]
    assert cli("ingest", tmp_path / "b.duckdb", mixed_file.with_name("a.tif"), *arguments).returncode == 0
    with duckdb.connect(tmp_path / "b.duckdb") as plain:
        assert one(plain, "SELECT stretch.bands FROM images") == [4, 3, 2]
        assert one(plain, "SELECT bool_and(band(r, 'red') = spectrum.mean[3] AND area_m2 >= 900) FROM regions r")


RIGHT_BANDS = """SELECT bool_and(band(r, 'swir') IS NOT DISTINCT FROM spectrum.mean[5]
        AND band(r, 5) IS NOT DISTINCT FROM spectrum.mean[5] AND band(r, n) IS NOT DISTINCT FROM spectrum.mean[n])
    AND count(band(r, 'swir')) BETWEEN 1 AND count(spectrum.mean) - 1 AND count(band(r, NULL)) = 0
    AND any_value(band(region(1), 'red') = region(1).spectrum.mean[3]) FROM regions r, range(1, 3) t(n)"""
WRONG_BANDS = {
    "band(r, 'nri')": 'no raster has a band named "nri": they have band_1, band_2, band_3, band_4, blue, green',
    "band(r, 6)": "no raster has a band 6: their numbers go from 1 to 5",
    "band(r, -1)": "no raster has a band -1",
    "band({area: r.area, spectrum: r.spectrum}, 'red')": "no names for its bands",
}


def test_a_band_that_only_some_rasters_have(mixed, mixed_file):
    assert one(mixed, RIGHT_BANDS)
    for call, cause in WRONG_BANDS.items():
        with pytest.raises(duckdb.Error, match=cause):
            one(mixed, f"SELECT sum({call}) FROM regions r")
    query = f"region_of('{mixed_file.with_name('a.tif')}')"
    assert one(mixed, f"SELECT band({query}, 2) = {query}.spectrum.mean[2]")
    with pytest.raises(duckdb.Error, match="as from region_of"):
        one(mixed, f"SELECT band({query}, 'red')")


@pytest.mark.parametrize("way", ["stock", "1.4", "extension", "attached"])
def test_bands_in_the_shells(request, mixed_file, tmp_path, way):
    if not (shell := os.environ.get("DUCKDB_14") if way == "1.4" else STOCK_SHELL):
        pytest.skip("DUCKDB_14 names no shell")
    (copy := tmp_path / "copy.duckdb").write_bytes(mixed_file.read_bytes())
    start = [] if way in ("stock", "1.4") else ["-unsigned", "-init", request.getfixturevalue("extension")]
    start += ["-c", f"ATTACH '{copy}' AS lib (READ_ONLY)"] if way == "attached" else ["-readonly", copy]

    def answer(sql):
        sql = sql.replace("FROM regions", "FROM lib.regions") if way == "attached" else sql
        return run(shell, *start, "-c", ".mode csv", "-c", sql)

    assert answer(RIGHT_BANDS).stdout.split()[-1] == "true"
    for call, cause in WRONG_BANDS.items():
        assert cause in answer(f"SELECT sum({call}) FROM regions r").stderr
    if way == "attached":
        assert answer(RIGHT_BANDS.replace("band(", "lib.band(")).stdout.split()[-1] == "true"
        copy.write_bytes(lzma.decompress((ROOT / "tests/formats/2.duckdb.xz").read_bytes()))
        assert answer("SELECT count(band(r, 'nir')) + count(band(r, 4)) FROM regions r").stdout.split()[-1] == "0"


def test_a_list_of_names_for_each_number_of_bands(db, tmp_path):
    four, five = (geotiff(tmp_path / f"{count}.tif", fields(bands=count)[0]) for count in (4, 5))
    db.ingest(four, band_names=list("abcd"), range=(0, 4095), workers=0)
    db.ingest(five, band_names=list("vwxyz"), workers=0)
    assert not db.ingest(geotiff(tmp_path / "more.tif", fields(bands=4, seed=1)[0]), workers=0).warnings
    names = "SELECT array_to_string(band_names, '') FROM images ORDER BY image_id"
    assert column(db, names) == ["abcd", "vwxyz", "abcd"]
    with pytest.raises(LibraryError, match="band_names"):
        db.ingest(five, band_names=list("klmno"), workers=0)
    db.ingest(five, band_names=list("klmno"), rescan=True, workers=0)
    assert column(db, names) == ["abcd", "klmno", "abcd"]

    for name, letters in (("same", "abcd"), ("other", "dcba")):
        with regionsql.connect(tmp_path / f"{name}.duckdb") as source:
            source.ingest(
                geotiff(tmp_path / f"{name}.tif", fields(bands=4)[0]),
                band_names=list(letters),
                range=(0, 4095),
                workers=0,
            )
    assert db.merge(tmp_path / "same.duckdb").added == 1
    with pytest.raises(LibraryError, match="band_names"):
        db.merge(tmp_path / "other.duckdb")


def test_spectra_that_do_not_compare_are_named(db, tmp_path):
    for name, order in (("a", ("red", "green", "blue", "nir")), ("b", ("Blue", "Green", "Red", "NIR"))):
        with rasterio.open(geotiff(tmp_path / f"{name}.tif", fields(bands=4)[0]), "r+") as raster:
            raster.descriptions = order
    [warning] = db.ingest(tmp_path, workers=0).warnings.values()
    assert warning.startswith(f"has blue as band 1, and {tmp_path / 'a.tif'} as band 3")
    assert not db.ingest(save(bands(RED), tmp_path / "photo.png"), workers=0).warnings
    db.execute("UPDATE images SET band_names = NULL; UPDATE regions SET spectrum = NULL")
    [warning] = db.ingest(geotiff(tmp_path / "c.tif", fields(bands=4)[0]), workers=0).warnings.values()
    assert "2 rasters in all" in warning and "--rescan" in warning


def test_new_names_for_one_raster_leave_the_range_of_the_others(db, tmp_path):
    db.ingest(geotiff(tmp_path / "a.tif", fields(bands=6)[0]), workers=0)
    db.ingest(file := geotiff(tmp_path / "b.tif", fields(bands=4)[0] // 2), workers=0)
    assert db.ingest(file, band_names=list("abcd"), rescan=True, workers=0).updated == 1
    assert one(db, "SELECT count(DISTINCT [stretch.low, stretch.high]) FROM images") == 1


def described(path, names):
    with rasterio.open(geotiff(path, fields(bands=len(names))[0]), "r+") as raster:
        raster.descriptions = names
    return path


def test_names_that_a_file_overruled_may_be_given_again(db, tmp_path):
    file, asked = described(tmp_path / "a.tif", ["blue", "green", "red", "nir"]), ["red", "green", "blue", "nir"]
    assert db.ingest(file, band_names=asked, workers=0).warnings
    assert not db.ingest(file, band_names=asked, workers=0).errors


def test_names_wait_for_the_first_raster(db, tmp_path):
    db.ingest(save(bands(BLUE, RED), tmp_path / "a.png"), band_names=list("abcd"), workers=0)
    db.ingest(geotiff(tmp_path / "a.tif", fields(bands=4)[0]), workers=0)
    assert one(db, "SELECT max(band_names) FROM images") == list("abcd")


@pytest.mark.parametrize("rewritten", ["a.tif", "b.tif"])
def test_a_file_that_is_rewritten_in_another_order_is_told_of(db, tmp_path, rewritten):
    for name in ("a.tif", "b.tif"):
        db.ingest(described(tmp_path / name, ["blue", "green", "red", "nir"]), workers=0)
    report = db.ingest(file := described(tmp_path / rewritten, ["red", "green", "blue", "nir"]), workers=0)
    assert "has red as band 1" in report.warnings[str(file)]


def test_names_that_fitted_no_raster_are_forgotten(db, tmp_path):
    four, three = (geotiff(tmp_path / f"{count}.tif", fields(bands=count)[0]) for count in (4, 3))
    assert "3 names for its 4 bands" in db.ingest(four, band_names=list("xyz"), workers=0).warnings[str(four)]
    assert not db.ingest(four, band_names=list("abcd"), rescan=True, workers=0).warnings
    assert not db.ingest(three, workers=0).warnings
    assert column(db, "SELECT band_names[1] FROM images ORDER BY image_id") == ["a", "band_1"]


def test_each_raster_has_a_band_where_it_names_it(db, tmp_path):
    for at, names in enumerate(["abcd", "abcd", "vwxyb", "bacd", "efgh", "abcd", "bwxyz"]):
        file = geotiff(tmp_path / f"{at}.tif", fields((40, 40), bands=len(names), seed=at)[0])
        with rasterio.open(file, "r+") as raster:
            raster.descriptions = tuple(names)
    db.ingest(tmp_path, workers=0)
    same = "band(r, 'B') IS NOT DISTINCT FROM spectrum.mean[list_position(band_names, 'b')]"
    assert one(db, f"SELECT count(DISTINCT path) = 7 AND bool_and({same}) FROM regions r JOIN images USING (image_id)")


def test_a_photo_has_no_spectrum_to_weigh(mixed, tmp_path):
    with pytest.raises(ArgumentError, match="no spectrum"):
        mixed.similar_regions(save(bands(RED), tmp_path / "red.png"), spectrum=5)


def test_an_outline_as_a_geometry(mixed):
    row = "SELECT typeof(g), st_astext(g), outline FROM (SELECT outline, outline_geometry(outline) g FROM regions) LIMIT 1"
    [(kind, text, outline)] = mixed.execute(row).fetchall()
    assert kind == "GEOMETRY('OGC:CRS84')" and shapely.from_wkt(text).equals_exact(shapely.from_wkb(outline), 1e-12)


def test_the_extensions_region_dist_is_the_stored_one(extension, mixed_file, tmp_path):
    (copy := tmp_path / "copy.duckdb").write_bytes(mixed_file.read_bytes())
    sql = "SELECT sum(region_dist(a, b)) FROM regions a, regions b WHERE a.label < 2 AND b.label < 3"
    found = run(STOCK_SHELL, "-unsigned", "-init", extension, "-readonly", copy, "-c", ".mode csv", "-c", sql).stdout
    with duckdb.connect(copy) as plain:
        assert float(found.split()[-1]) == pytest.approx(one(plain, sql), abs=1e-3)


def test_remembered_names_yield_to_a_file_that_has_them_in_another_order(db, tmp_path):
    samples = fields(bands=4)[0]
    db.ingest(geotiff(tmp_path / "a.tif", samples), band_names="red,green,blue,nir", workers=0)
    with rasterio.open(path := geotiff(tmp_path / "b.tif", samples[..., [2, 1, 0, 3]]), "r+") as raster:
        raster.descriptions = "Blue", "Green", "Red", "NIR"
    assert "has red as band 1 and the file as band 3" in db.ingest(path, workers=0).warnings[str(path)]
    reds = column(db, "SELECT sum(area * band(r, 'red')) FROM regions r GROUP BY image_id")
    assert reds == pytest.approx([samples[..., 0].mean()] * 2, rel=1e-4)
    assert column(db, "SELECT stretch.bands FROM images ORDER BY image_id") == [[1, 2, 3], [3, 2, 1]]


@pytest.mark.parametrize("has_collar", [False, True])
def test_undeclared_zeros_in_one_band_count_until_they_are_called_fill(db, tmp_path, has_collar):
    samples, gaps = fields(bands=5)[0] + np.uint16(500), np.zeros((150, 190, 5), bool)
    gaps[:, 170:] = has_collar
    samples[:60, :, 3], samples[gaps], samples[..., 4] = 0, 0, np.where(gaps[..., 4], 0, np.arange(190) // 50)
    files = [geotiff(tmp_path / f"B{band}.tif", samples[..., band]) for band in range(5)]
    [warning] = db.ingest(files, stack=True, bands=[1, 2, 3], workers=0).warnings.values()
    assert "zeros of B3 count" in warning and "--fill 0" in warning
    assert_as_numpy(db, np.ma.array(samples, mask=gaps))
    assert not db.ingest(files, stack=True, fill=0, rescan=True, workers=0).warnings
    assert_as_numpy(db, np.ma.masked_equal(samples, 0))


@pytest.mark.parametrize("lowest", [0, -3])
def test_zeros_in_a_band_that_comes_near_zero_count_and_are_named(db, tmp_path, lowest):
    samples = fields(bands=4)[0].astype("int16")
    samples[..., 3] = np.maximum(np.arange(190) - 40, 0)
    samples[0, :20, 3] = lowest
    [warning] = db.ingest(geotiff(tmp_path / "a.tif", samples), workers=0).warnings.values()
    assert "band_4" in warning and "--fill 0" in warning
    assert_as_numpy(db, np.ma.array(samples))
