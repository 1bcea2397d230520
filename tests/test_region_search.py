import math

import duckdb
import numpy as np
import pytest
from helpers import column, one
from PIL import Image

import regionsql


def test_region_dist_adds_scaled_terms(engine):
    a, b, color, texture = engine.execute(
        "SELECT a, b, adcs_dist(a.adcs, b.adcs), texture_dist(a.texture, b.texture) "
        "FROM (SELECT region(1) AS a, region(20) AS b)"
    ).fetchone()
    expected = (
        2 * color
        + 7 * texture
        + 3 * abs(a["area"] - b["area"]) / 0.5
        + 5 * math.hypot(a["cx"] - b["cx"], a["cy"] - b["cy"])
    )
    assert one(
        engine, "SELECT region_dist(region(1), region(20), color := 2, texture := 7, area := 3, centroid := 5)"
    ) == pytest.approx(expected)


@pytest.mark.parametrize("alias", ["a", "b", "r", "id", "regions", "k"])
def test_macros_do_not_capture_the_callers_names(engine, alias):
    rows = engine.execute(
        f"SELECT region({alias}.region_id + 1).region_id, image({alias}.image_id).image_id - {alias}.image_id, "
        f"region_dist({alias}, region({alias}.region_id)) FROM regions {alias} WHERE region_id < 4 ORDER BY region_id"
    ).fetchall()
    assert rows == [(2, 0, 0), (3, 0, 0), (4, 0, 0)]


def test_a_cte_named_regions_does_not_hide_the_table(engine):
    assert one(engine, "WITH regions AS (SELECT 1 AS region_id, 7 AS label) SELECT region(1).label") == 0


@pytest.mark.parametrize("weights", ["", ", color := 0, centroid := 2", ", area := 0, centroid := 0"])
def test_similar_regions_is_the_top_of_a_full_scan(engine, weights):
    scan = f"SELECT region_id FROM regions r ORDER BY region_dist(r, region(30){weights}), region_id LIMIT 7"
    assert column(engine, f"SELECT region_id FROM similar_regions(30, k := 7{weights})") == column(engine, scan)


def test_thresholds_reject_regions(engine, photos):
    found = column(
        engine,
        "SELECT region_id FROM similar_regions(30, k := 999, max_area_diff := 0.05, max_centroid_dist := 0.3)",
    )
    query = one(engine, "SELECT region(30)")
    expected = [
        row["region_id"]
        for row in column(engine, "SELECT r FROM regions r")
        if abs(row["area"] - query["area"]) <= 0.05
        and math.hypot(row["cx"] - query["cx"], row["cy"] - query["cy"]) <= 0.3
    ]
    assert 1 < len(found) < 60
    assert sorted(found) == sorted(expected)
    assert [
        row.region_id for row in photos.similar_regions(30, 999, max_area_diff=0.05, max_centroid_dist=0.3)
    ] == found


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT region(9999)", "no region has the id 9999"),
        ("SELECT image(9999)", "no image has the id 9999"),
        ("FROM similar_regions(9999)", "no region has the id 9999"),
        ("FROM similar_regions(1, area := -1)", "area weight"),
        ("FROM similar_regions(1, max_area_diff := -1)", "max_area_diff"),
        ("SELECT region_dist(region(1), region(2), color := 'nan'::DOUBLE)", "color weight"),
    ],
)
def test_sql_errors_name_the_argument(engine, query, message):
    with pytest.raises(duckdb.Error, match=message):
        engine.execute(query).fetchall()


def test_the_api_filters_before_the_top_k(photos, plain):
    results = photos.similar_regions(30, k=5, where="cy > 0.5 AND path LIKE '%astronaut%' -- a comment")
    assert len(results) == 5
    assert all("astronaut" in row.path for row in results)
    assert [row.region_id for row in results] == column(plain, results.sql)


def test_the_api_takes_palettes(photos):
    scan = "SELECT region_id FROM regions ORDER BY adcs_dist(adcs, palette({})), region_id LIMIT 4"
    value = one(photos, "SELECT palette('teal')")
    for query, sql in [
        ("teal", "'teal'"),
        (["red", "tan"], "['red', 'tan']"),
        ({"red": 3, "tan": 1}, "['red', 'tan'], [3, 1]"),
        (value, "'teal'"),
    ]:
        assert [row.region_id for row in photos.similar_regions(query, 4)] == column(photos, scan.format(sql))


def test_the_api_takes_a_box_in_a_file(photos, photo_library):
    file = photo_library.parent / "photos" / "rocket.jpg"
    for source in (file, str(file), file.read_bytes()):
        assert photos.similar_regions(source, 1, box=(0.2, 0.1, 0.4, 0.6))[0].path == str(file)


@pytest.mark.parametrize(
    ("query", "options", "message"),
    [
        (9999, {}, "9999"),
        ("blurple", {}, "blurple"),
        ("it's", {}, "unknown color 'it's'"),
        (1.5, {}, "1.5"),
        (1, {"k": -1}, "k must"),
        (1, {"color": -1}, "color weight"),
        (1, {"box": (0, 0, 1, 1)}, "box needs an image"),
        ("red", {"area": 1}, "no area weight"),
        ("absent.jpg", {}, "absent.jpg: No such file"),
        ("absent.jpg", {"box": (10, 10, 50, 50)}, "fractions"),
    ],
)
def test_api_errors_name_the_argument(photos, query, options, message):
    with pytest.raises((regionsql.RegionSQLError, duckdb.Error), match=message):
        photos.similar_regions(query, **options)


@pytest.mark.parametrize(
    "distance",
    [
        "adcs_dist(adcs, palette('red'))",
        "region_dist(r, region(5))",
        "-color_share(adcs, 'red')",
        "graph_dist(graph, image(1).graph)",
    ],
)
def test_a_distance_can_order_a_window(engine, distance):
    rank = f"row_number() OVER (PARTITION BY image_id ORDER BY {distance})"
    best = f"FROM regions r JOIN images USING (image_id) QUALIFY {rank} = 1"
    assert one(engine, f"SELECT count(*) FROM ({best})") == one(engine, "SELECT count(*) FROM images")


def test_rows_and_pixels_are_queries(photos):
    row = photos.similar_regions(2)[1]
    assert photos.similar_regions(row)[0].region_id == row.region_id
    picture = Image.open(row.path)
    for query in (row, picture, np.asarray(picture)):
        assert photos.similar_images(query)[0].image_id == row.image_id
    assert list(photos.similar_regions(picture)) == list(photos.similar_regions(row.path))
    with pytest.raises(regionsql.ArgumentError, match="uint8"):
        photos.similar_images(np.zeros((9, 9, 3)))
