"""Every type and every name comes out as it went in."""

import csv
import io
import json
import os
import sys
from decimal import Decimal

import duckdb
import pyarrow.parquet as pq
import pytest
from helpers import cli, column, one, random_scene, save

import regionsql
from regionsql.db.statements import identifier

shapely = pytest.importorskip("shapely")

EVERY_TYPE = """SELECT * EXCLUDE (geometry, large_enum), geometry AS shape, {'a': [1, 2]}::VARIANT AS variant,
    [-INTERVAL '1 month 1 microsecond'] AS intervals, {'n': hugeint, 'at': time_tz} AS deep,
    union_value(n := uhugeint) AS huge_union, MAP {1: INTERVAL 2 DAYS} AS waits FROM test_all_types()"""
# SQL, its CSV cell, and its JSON value.
VALUES = [
    ("INTERVAL '1 year 3 days 5 microseconds'", *["1 year 3 days 00:00:00.000005"] * 2),
    (f"{2**127 - 1}::HUGEINT", str(2**127 - 1), 2**127 - 1),
    (f"{2**128 - 1}::UHUGEINT", str(2**128 - 1), 2**128 - 1),
    (f"'{10**50}'::BIGNUM", str(10**50), 10**50),
    ("-12345678901234567890.123456789", "-12345678901234567890.123456789", Decimal("-12345678901234567890.123456789")),
    ("0.5::DECIMAL(3, 3)", "0.500", Decimal("0.5")),
    ("'0101'::BIT", "0101", "0101"),
    ("'=a'::ENUM('=a')", "'=a", "=a"),
    ("union_value(n := 2)", '{"n":2}', {"n": 2}),
    ("MAP {'a': '\\xAA'::BLOB}", '{"a":"aa"}', {"a": "aa"}),
    ("[{'b': '\\x00\\xFF'::BLOB}, NULL]", '[{"b":"00ff"},null]', [{"b": "00ff"}, None]),
    ("TIMETZ '01:02:03+05:30'", *["01:02:03+05:30"] * 2),
    ("DATE '-infinity'", *["-infinity"] * 2),
    ("TIMESTAMP_NS '2020-01-02 03:04:05.123456789'", *["2020-01-02 03:04:05.123456789"] * 2),
    ("'POINT (1 2)'::GEOMETRY", *["POINT (1 2)"] * 2),
    ("{'a': [1]}::VARIANT", '{"a":[1]}', {"a": [1]}),
    ("'-inf'::DOUBLE", "-inf", "-inf"),
    ("'NaN \"Infinity\"'", *['NaN "Infinity"'] * 2),
]
SOME_VALUES = "SELECT " + ", ".join(f"{sql} AS c{number}" for number, (sql, _, _) in enumerate(VALUES))


def strict_json(text):
    return json.loads(text, parse_float=Decimal, parse_constant=pytest.fail)


def cells(text):
    return list(csv.reader(io.StringIO(text.removeprefix("\ufeff"), newline="")))


@pytest.fixture
def mapped(editable):
    """Region n is the unit square from longitude n."""
    for region_id in (1, 2, 4):
        square = shapely.MultiPolygon([shapely.box(region_id, 0, region_id + 1, 1)])
        editable.execute("UPDATE regions SET outline = ? WHERE region_id = ?", [square.wkb, region_id])
    return editable


def test_a_group_is_one_feature(mapped, tmp_path):
    query = "FROM (VALUES ([1, 2, 4, 2, NULL], 3), ([4], 1), ([], 0), (NULL, 0)) t(region_ids, total)"
    features = json.loads(mapped.export(tmp_path / "a.geojson", query).read_text())["features"]
    table = pq.read_table(mapped.export(tmp_path / "a.geoparquet", query))
    assert [each["properties"]["total"] for each in features] == table["total"].to_pylist() == [3, 1, 0, 0]
    for group, single, *empty in (
        [each["geometry"] and shapely.geometry.shape(each["geometry"]) for each in features],
        shapely.from_wkb(table["geometry"].to_pylist()),
    ):
        assert (group.area, len(group.geoms), single.area, empty) == (3, 2, 1, [None, None])
        assert all(part.exterior.is_ccw for part in group.geoms)


def test_values_as_text(mapped, photo_library, tmp_path):
    for text in (
        mapped.export(tmp_path / "a.csv", SOME_VALUES).read_text("utf-8"),
        cli("sql", photo_library.with_name("plain.duckdb"), SOME_VALUES).stdout,
    ):
        assert cells(text)[1] == [cell for _, cell, _ in VALUES]
    [printed] = strict_json(cli("sql", photo_library.with_name("plain.duckdb"), SOME_VALUES, "--format", "json").stdout)
    [feature] = strict_json(mapped.export(tmp_path / "a.json", f"{SOME_VALUES}, 1 AS region_id").read_text())[
        "features"
    ]
    assert list(printed.values()) == list(feature["properties"].values())[:-1] == [value for _, _, value in VALUES]


@pytest.mark.parametrize("form", ["parquet", "geoparquet"])
def test_every_type_casts_back_from_parquet(mapped, tmp_path, form):
    rows = mapped.sql(f"SELECT *, 1 AS region_id FROM ({EVERY_TYPE})")
    file = mapped.export(tmp_path / "a", rows, format=form)
    assert pq.read_table(file).num_rows == 3
    for name, kind in zip(map(identifier, rows.columns), rows.types, strict=True):
        back = mapped.read_parquet(str(file)).project(duckdb.SQLExpression(name).cast(kind).cast(str))
        assert back.fetchall() == rows.project(f"{name}::VARCHAR").fetchall(), name


def test_every_type_can_be_printed(mapped, photo_library, tmp_path):
    def printed(form):
        done = cli("sql", photo_library.with_name("plain.duckdb"), EVERY_TYPE, "--format", form)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert len(strict_json(printed("json"))) == 3
    assert set(cells(printed("csv"))[3][:50]) == {""}
    assert "83 years" in printed("table")
    file = mapped.export(tmp_path / "a.geojson", f"SELECT *, 1 AS region_id FROM ({EVERY_TYPE})")
    assert len(strict_json(file.read_text("utf-8"))["features"]) == 3


def test_a_sum_stays_a_number_and_temporary_tables_are_seen(db, tmp_path):
    db.execute("CREATE TEMP TABLE mine AS FROM range(5) t(n)")
    file = db.export(tmp_path / "a.parquet", 'SELECT sum(n) AS "a.""b" FROM mine')
    assert pq.read_table(file).to_pylist() == [{'a."b': 10}]


def test_dropping_one_apostrophe_gives_the_text_back(db, tmp_path):
    names = ["-1.jpg", "'-1.jpg", "''", "'a", "a'", " =1", "", 'a,"\n']
    file = db.export(tmp_path / "a.csv", db.sql('SELECT unnest(?) AS "\'b"', params=[names]))
    assert [cell.removeprefix("'") for [cell] in cells(file.read_text("utf-8"))] == ["'b", *names]


def test_no_rows_make_an_empty_file(db, tmp_path):
    assert pq.read_table(db.export(tmp_path / "a.geoparquet", "FROM regions")).num_rows == 0
    assert db.export(tmp_path / "a.csv", "SELECT area FROM regions").read_text("utf-8-sig") == "area\n"
    with pytest.raises(regionsql.ArgumentError, match="one name"):
        db.export(tmp_path / "b.csv", "SELECT 1 AS a, 2 AS A")


@pytest.mark.skipif(sys.platform != "linux", reason="names of any bytes")
def test_bare_paths(db, tmp_path):
    names = ["-1.png", "'a,\"b.png", os.fsdecode(b"\xff.png"), "two\nlines.png"]
    files = [save(random_scene(seed), tmp_path / "in" / name) for seed, name in enumerate(names)]
    db.ingest(tmp_path / "in", workers=0)
    assert len(column(db, "SELECT path FROM images")) == 4
    region = one(db, "SELECT min(region_id) FROM regions JOIN images USING (image_id) WHERE path LIKE '%-1.png'")
    db.close()
    done = cli("sql", db.path, "FROM images", "--format", "paths", text=False)
    assert sorted(done.stdout.splitlines()) == sorted(map(os.fsencode, files[:3]))
    assert done.returncode == 1 and b"left out 1 with a line break" in done.stderr
    found = cli("search", db.path, str(region), "-k", "1", "--where", "path LIKE '%-1.png'", "--format", "paths")
    assert found.stdout == f"{files[0]}\n"
    assert "needs a column named path" in cli("sql", db.path, "SELECT 1", "--format", "paths").stderr
    assert "info has no paths" in cli("info", db.path, "--format", "paths").stderr


@pytest.mark.parametrize("ending", [";", " -- a;", "; -- a;\n; /* b */", "; /* é */ ;"])
def test_a_query_may_end_in_any_way(db, tmp_path, ending):
    assert db.export(tmp_path / "a.csv", f"SELECT 'éé;' AS a{ending}").read_text("utf-8-sig") == "a\néé;\n"
