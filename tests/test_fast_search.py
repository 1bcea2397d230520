"""The API's searches against a full scan. Each test asserts the route that was taken."""

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from helpers import BLUE, GREEN, RED, bands, column, equals_the_scan, one, save, scenes, stock_shell

import regionsql
from regionsql.macros import scripts
from regionsql.udfs.cues import REGION_CUES, EuclideanCue


@pytest.mark.parametrize(
    "weights", [{}, {"texture": 0, "area": 0, "centroid": 0}, {"color": 0, "texture": 0}, {"texture": 9}]
)
def test_the_api_and_the_stock_shell_equal_a_full_scan(crowd, crowd_file, route, weights):
    named = "".join(f", {name} := {value}" for name, value in weights.items())
    for region in (1, 44, 3_057, 20_070):
        results = equals_the_scan(crowd, crowd.similar_regions(region, 25, **weights))
        assert column(crowd, f"FROM similar_regions({region}, k := 25{named})") == [row.region_id for row in results]
    assert results.route == route
    found = stock_shell(crowd_file, f"SELECT region_id FROM similar_regions({region}, k := 25{named})")
    assert [int(row[0]) for row in found] == [row.region_id for row in results]


@pytest.mark.parametrize(
    ("options", "strategy"),
    [
        ({"per_image": 1}, ""),
        ({"per_image": 2, "k": 300, "where": "cy > 0.1"}, "spare candidates"),
        ({"where": "path LIKE '%7' AND regions.cy > 0.5"}, "few pass"),
        ({"where": "distance > 0.5"}, "spare candidates"),
        ({"where": "region_id % 1000 > 30 AND region_id > 1000"}, "filter first"),
        ({"max_area_diff": 0.01}, "few pass"),
    ],
)
def test_filters_take_their_strategies(crowd, route, options, strategy):
    for _ in range(2):
        results = equals_the_scan(crowd, crowd.similar_regions(1, **options))
    assert results.route == strategy or results.route == f"{strategy}, {route}".lstrip(", ")


def test_with_no_cache_a_large_library_is_scanned_once_before_it_is_loaded(no_cache, editable, monkeypatch):
    monkeypatch.setattr("regionsql.index.tables.LOAD_AT_ONCE", 10)
    first, second = editable.similar_regions(1), editable.similar_regions(1)
    assert (first.route, second.route, first.to_arrow_table().schema) == (
        "full scan",
        "sweep",
        second.to_arrow_table().schema,
    )
    assert [row[:3] for row in first] == [row[:3] for row in second]


FORCE_A_SCAN = """CREATE TEMP MACRO adcs_dist(a, b) AS _rq_adcs_dist(a, b);
    CREATE OR REPLACE TEMP MACRO _rq_graph_dist(a, b, color, texture, layout) AS 0"""


@pytest.mark.parametrize(
    "mistake",
    [
        lambda db: db.similar_regions(9999),
        lambda db: db.similar_regions(9999, where="false"),
        lambda db: db.similar_regions("blurple"),
        lambda db: db.similar_regions(1, where="nope > 1"),
        lambda db: db.similar_regions(1, where="cy >"),
        lambda db: db.similar_regions("absent.jpg"),
        lambda db: db.similar_images(9999),
        lambda db: db.similar_regions_batch([1, 9999]),
        lambda db: db.compose(["red"], without=[9999]),
    ],
)
def test_a_mistake_is_the_same_error_on_every_route(editable, mistake):
    errors = []
    for setup in ("SELECT 1", FORCE_A_SCAN):
        editable.execute(setup)
        with pytest.raises(regionsql.RegionSQLError) as raised:
            mistake(editable)
        assert isinstance(raised.value, duckdb.Error) and "\n" not in str(raised.value)
        errors.append((type(raised.value), str(raised.value)))
    assert errors[0] == errors[1]


@pytest.mark.parametrize("options", [{}, {"layout": 3}, {"texture": 0}, {"layout": 3, "candidates": 300}])
@pytest.mark.parametrize("threads", [1, 7])
def test_similar_images_equals_a_full_scan(crowd, options, threads, monkeypatch):
    monkeypatch.setattr("regionsql.index.distance.usable_cores", lambda: threads)
    monkeypatch.setattr("regionsql.index.distance.THREAD_SHARE", 10)
    named = "".join(f", {name} := {value}" for name, value in options.items())
    for image in (1, 5, 13, 507):
        results = equals_the_scan(crowd, crowd.similar_images(image, 200, **options))
        assert results.route == ("few pass" if "candidates" in options else "sweep")
    assert [row.image_id for row in results] == column(crowd, f"FROM similar_images({image}, k := 200{named})")


def test_whole_images_are_found_by_their_colours(db, tmp_path):
    for name, colors in {"brand": (RED, RED, BLUE, GREEN), "other": (RED, BLUE, GREEN, GREEN), "red": (RED,)}.items():
        save(bands(*colors), tmp_path / "in" / f"{name}.png")
    db.ingest(tmp_path / "in", workers=0)
    results = equals_the_scan(db, db.similar_images({"#dc1e1e": 2, "#5a96e6": 1, "#3c8232": 1}))
    assert (results.route, results[0].image_id, results[0].distance < 0.02, results[1].distance > 0.1) == (
        "sweep",
        1,
        True,
        True,
    )
    with pytest.raises(regionsql.ArgumentError, match="no layout"):
        db.similar_images("red", layout=1)


def test_a_distance_splits_by_cue(photos):
    for results, names in (
        (photos.similar_regions(2, area=0), ["color", "texture", "centroid"]),
        (photos.similar_regions("red"), ["color"]),
        (photos.similar_images(2, layout=1), ["appearance", "layout"]),
    ):
        assert list(results.by_cue()[0]) == names
        assert [sum(cues.values()) for cues in results.by_cue()] == pytest.approx([row.distance for row in results])


def test_a_sketch_bounds_the_distance(crowd):
    worst = (
        "SELECT max(list_distance(a.adcs.sketch, b.adcs.sketch) - adcs_dist(a.adcs, b.adcs)) FROM regions a, regions b"
    )
    assert one(crowd, f"{worst} WHERE a.region_id % 97 = 1") < 0.0005
    assert (
        one(
            crowd,
            "SELECT max(list_distance(adcs.sketch, _rq_signature(adcs.shades).sketch)) FROM regions WHERE region_id < 999",
        )
        < 0.0003
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"other_images": True, "max_distance": 0.3, "centroid": 0},
        {"where": "cy > 0.5 AND width > 500", "per_image": 1},
    ],
)
def test_the_batch_form(crowd, route, options):
    results = equals_the_scan(crowd, crowd.similar_regions_batch([30, 1, 5_030, 2], k=7, **options))
    assert (results.route, {row.query_id for row in results}) == ("batch", {1, 2, 30, 5_030})


def test_the_batch_form_on_every_region_or_none(photos, db):
    assert [row.region_id for row in photos.similar_regions_batch(k=1)] == column(
        photos, "SELECT region_id FROM regions ORDER BY 1"
    )
    assert len(db.similar_regions_batch()) == len(db.similar_regions("red")) == len(db.similar_regions("red")) == 0


class Contrast(EuclideanCue):
    name, title, weight = "contrast", "contrast", 0.0
    fields = {"contrast": pa.float64()}  # noqa: RUF012

    def distance_sql(self, a, b):
        return f"abs({a('contrast')} - {b('contrast')})"


@pytest.fixture
def toy_cue():
    caches = (scripts._constants, scripts.pure_macros)
    REGION_CUES.append(Contrast())
    [each.cache_clear() for each in caches]
    yield
    REGION_CUES.pop()
    [each.cache_clear() for each in caches]


def test_a_cue_is_defined_in_one_place(toy_cue, tmp_path):
    others = ", ".join(f"{cue.name} := 0" for cue in REGION_CUES[:-1])
    with regionsql.connect(tmp_path / "toy.duckdb") as db:
        db.ingest(scenes(tmp_path / "in", 12), workers=0)
        ids, contrasts = np.array(db.execute("SELECT region_id, contrast FROM regions ORDER BY 1").fetchall()).T
        expected = ids[np.argsort(np.abs(contrasts - contrasts[0]), kind="stable")][:6].tolist()
        results = db.similar_regions(1, 6, **dict.fromkeys(regionsql.weights(), 0) | {"contrast": 1})
        typed = (
            f"SELECT region_id FROM regions r ORDER BY region_dist(r, region(1), {others}, contrast := 1), 1 LIMIT 6"
        )
        assert (results.route, list(results.by_cue()[0]), db.explain(typed).rewritten) == ("sweep", ["contrast"], True)
        assert [row.region_id for row in results] == column(db, typed) == expected
    stored = f"SELECT region_id FROM similar_regions(1, k := 6, {others}, contrast := 1)"
    assert [int(row[0]) for row in stock_shell(tmp_path / "toy.duckdb", stored)] == expected


def test_the_shell_adds_a_cue_that_its_kernel_lacks(shell, toy_cue, photo_library, tmp_path):
    added = "region_dist(r, region(1), contrast := 3) - region_dist(r, region(1))"
    sql = f"SELECT bool_and(abs({added} - 3 * abs(contrast - region(1).contrast)) < 1e-9)::INT FROM regions r"
    assert shell(sql, photo_library.with_name("plain.duckdb"), regionsql.build_extension(tmp_path)) == [(1,)]
