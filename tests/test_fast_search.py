"""Every fast path against a full scan. Each test first asserts that the fast path was taken."""

import math
import shutil

import duckdb
import numpy as np
import pytest
from helpers import cli, column, one, scenes, stock_shell

import regionsql
from regionsql.index import memory

TOP = "SELECT region_id FROM regions ORDER BY adcs_dist(adcs, region(1).adcs), region_id LIMIT 5"


@pytest.fixture(scope="module")
def crowd_file(photo_library, tmp_path_factory):
    """Over 6,000 regions: palettes near the photos' own colours, with duplicates, gaps in the ids and a table to join."""
    path = shutil.copy(photo_library.with_name("plain.duckdb"), tmp_path_factory.mktemp("crowd") / "crowd.duckdb")
    with regionsql.connect(path) as db:
        db.execute(
            """INSERT INTO images SELECT * EXCLUDE (n) REPLACE (image_id + 100 * n AS image_id, path || n AS path)
            FROM images, range(1, 80) t(n);
            INSERT INTO regions SELECT * EXCLUDE (n) REPLACE (
                region_id + 1000 * n AS region_id, image_id + 100 * n AS image_id, hash(region_id, n) % 1000 / 1000 AS cy,
                if(n % 10 = 0, adcs, palette([color, printf('#%06x', hash(n, region_id) % 16777216)], [100 - n, n])) AS adcs
            ) FROM regions, range(1, 80) t(n);
            CREATE TABLE tags AS SELECT region_id, nullif(n, 2) AS tag FROM regions, range(3) t(n) WHERE hash(region_id, n) % 4 = 0"""
        )
    return path


@pytest.fixture(scope="module")
def crowd(crowd_file):
    with regionsql.connect(crowd_file, read_only=True) as db:
        yield db


def scan(db):
    """A connection with the kernels, and without the rewrite."""
    return regionsql.register(db._connection.cursor())


def generated(seed):
    """A query whose order is total, and its parameters."""
    random = np.random.default_rng(seed)

    def pick(*options):
        return options[random.integers(len(options))]

    values = []

    def number(value):
        if pick(True, False):
            return str(value)
        values.append(value)
        return f"${len(values)}"

    name, region = pick("regions", "r", '"My R"'), pick(1, 30, 57, 10_012, 7_040)
    source = "regions" if name == "regions" else f"regions {pick('AS ', '')}{name}"
    call = pick(
        lambda: f"adcs_dist({name}.adcs, region({number(region)}).adcs)",
        lambda: f"ADCS_DIST( palette(['red', 'tan'], [1, {number(2)}]), adcs )",
        lambda: f"adcs_dist(adcs, (SELECT adcs FROM regions WHERE region_id = {number(region)}))",
        lambda: f"region_dist({name}, region({number(region)}))",
        lambda: f"region_dist({name}, region({region}), color := {number(pick(0, 3))}, centroid := 0.5)",
    )()
    join = pick(
        "",
        "",
        " JOIN images USING (image_id)",
        f" JOIN tags t ON t.region_id = {name}.region_id",
        " LEFT JOIN tags USING (region_id)",
    )
    tests = [
        lambda: f"cy > {number(pick(0.1, 0.5, 0.9, 0.999, 2))}",
        lambda: f"{name}.image_id % 7 = 3 OR area > 0.5",
        lambda: f"{name}.region_id NOT IN (SELECT region_id FROM tags WHERE tag IS NULL)",
        lambda: "mask_value > 0",
        lambda: f"{call} {pick('<', '<=')} {number(pick(0, 0.1, 0.3))}",
        lambda: f"{number(0.25)} > {call}",
    ]
    where = " AND ".join(f"({pick(*tests)()})" for _ in range(pick(0, 1, 1, 2)))
    item, key = pick((f"{call} AS d", "d"), (call, "2"), (call, call), ("color", call))
    limit = f"LIMIT {number(pick(1, 5, 20, 300))}" + pick("", "", " OFFSET 3")
    sql = f"SELECT {name}.region_id, {item} /* a comment */ FROM {source}{join} {'WHERE ' if where else ''}{where}\n"
    return f"{sql}ORDER BY {key}, 1 DESC {limit}{pick('', ';', ' -- the end')}", values


def agree(db, sql, parameters=None):
    expected = scan(db).execute(sql, parameters)
    names, rows = [each[:2] for each in expected.description], expected.fetchall()
    assert db.execute(sql, parameters).fetchall() == rows, sql
    assert [each[:2] for each in db.description] == names, sql
    return rows


@pytest.mark.parametrize("warm", [True, False])
@pytest.mark.parametrize("batch", range(3))
def test_generated_queries_agree(crowd, monkeypatch, batch, warm):
    monkeypatch.setattr(memory.Memory, "worth_loading", lambda *_: warm)
    rewritten = 0
    for seed in range(30 * batch, 30 * batch + 30):
        sql, parameters = generated(seed)
        rewritten += ("in memory" if warm else "in SQL") in crowd.explain(sql, parameters).reason
        agree(crowd, sql, parameters)
    assert rewritten >= 28


@pytest.mark.parametrize(
    ("sql", "parameters"),
    [
        ("FROM regions ORDER BY adcs_dist(adcs, palette($c)), region_id LIMIT $k", {"c": "red", "k": 4}),
        ("SELECT adcs_dist(adcs, palette(?)), ? FROM regions WHERE cy > ? ORDER BY 1 LIMIT ?", ["red", "x", 0.2, 4]),
        ("SELECT count(*), max(cy) FROM regions WHERE adcs_dist(adcs, region(5).adcs) < 0.2", None),
        ("SELECT adcs_dist(adcs, region(5).adcs) AS d FROM regions WHERE d <= 0.2 AND d > 0 ORDER BY d", None),
        (
            "SELECT region_id, adcs_dist(adcs, region(5).adcs) AS d FROM regions WHERE d > 0.01 ORDER BY d, 1 LIMIT 9",
            None,
        ),
        ("SELECT image_id FROM images ORDER BY graph_dist(graph, image(13).graph, layout := 2), 1 LIMIT 90", None),
        (
            "SELECT image_id FROM images i WHERE graph_dist(i.graph, image(?).graph) < 0.5 AND width > 1 ORDER BY 1",
            [13],
        ),
        (
            """SELECT DISTINCT path FROM regions a JOIN regions b USING (image_id) JOIN images USING (image_id)
            WHERE above(a, b) AND adcs_dist(a.adcs, palette('gray')) < 0.4 AND adcs_dist(b.adcs, palette('brown')) < 0.5
            ORDER BY 1""",
            None,
        ),
    ],
)
def test_forms_that_are_rewritten(crowd, sql, parameters):
    crowd.explain(sql, parameters)
    assert crowd.explain(sql, parameters).rewritten
    assert agree(crowd, sql, parameters)


NEAR = "adcs_dist(adcs, region(1).adcs)"


@pytest.mark.parametrize(
    "sql",
    [
        f"SELECT {NEAR} AS d FROM regions ORDER BY d DESC LIMIT 5",
        f"SELECT * LIKE '%_id', {NEAR} AS d FROM regions ORDER BY 2, 1 LIMIT 5",
        f"SELECT region_id, {NEAR} AS d FROM regions ORDER BY +2, 1 LIMIT 5",
        f"SELECT {NEAR} AS d FROM regions ORDER BY -{NEAR} LIMIT 5",
        f"SELECT {NEAR} AS d FROM regions ORDER BY d LIMIT 1%",
        f"SELECT DISTINCT {NEAR} AS d FROM regions ORDER BY d LIMIT 5",
        f"SELECT {NEAR} AS d, count(*) FROM regions GROUP BY d ORDER BY d LIMIT 5",
        f"SELECT {NEAR} AS d, count(*) OVER () FROM regions ORDER BY d LIMIT 5",
        f"SELECT {NEAR} AS d, unnest(enclosed_by) FROM regions ORDER BY d, 2 LIMIT 5",
        f"SELECT {NEAR} AS d, rowid FROM regions ORDER BY d, 2 LIMIT 5",
        f"SELECT {NEAR} AS d FROM regions WHERE random() < 2 ORDER BY d LIMIT 5",
        f"SELECT count(*) FROM regions WHERE {NEAR} < 0.1 OR cy > 0.5",
        f"SELECT count(*) FROM regions WHERE {NEAR} < 0.1 + 0.2",
        f"SELECT count(*) FROM regions WHERE {NEAR} > 0.1",
        f"SELECT count(*) FROM (SELECT {NEAR} AS cy FROM regions) WHERE cy < 0.1",
        f"SELECT {NEAR} AS cy FROM regions WHERE cy < 0.1 ORDER BY 1",
        f"WITH regions AS (FROM main.regions WHERE cy > 0.9) SELECT {NEAR} AS d FROM regions ORDER BY d LIMIT 5",
        f"SELECT {NEAR} AS d FROM images LEFT JOIN regions ON false ORDER BY d LIMIT 5",
        f"SELECT {NEAR} AS d FROM regions POSITIONAL JOIN tags ORDER BY d LIMIT 5",
        "SELECT adcs_dist(adcs, NULL) AS d FROM regions ORDER BY d LIMIT 5",
        "SELECT adcs_dist(adcs, palette(color)) AS d FROM regions WHERE region_id < 99 ORDER BY d LIMIT 5",
        f"SELECT 'ORDER BY {NEAR} LIMIT 5' -- adcs_dist",
    ],
)
def test_all_else_runs_as_typed(crowd, sql):
    plan = crowd.explain(sql)
    assert (plan.rewritten, plan.sql) == (False, sql)
    agree(crowd, sql)


@pytest.mark.parametrize(
    "sql", [TOP.replace("(1)", "(999)"), TOP.replace("FROM regions", "FROM regions WHERE nope"), TOP + " x y"]
)
def test_errors_are_duckdbs_own(crowd, sql):
    with pytest.raises(duckdb.Error) as expected:
        scan(crowd).execute(sql).fetchall()
    with pytest.raises(type(expected.value)) as found:
        crowd.execute(sql).fetchall()
    assert str(found.value) == str(expected.value)


def test_the_constant_is_evaluated_once(photos, photo_library, monkeypatch):
    from regionsql.udfs import image_calls

    calls, describe = [], image_calls.describe_box
    monkeypatch.setattr(image_calls, "describe_box", lambda *row: calls.append(row) or describe(*row))
    call = f"adcs_dist(adcs, adcs_of('{photo_library.parent}/photos/coffee.png'))"
    assert len(photos.execute(f"SELECT {call} FROM regions WHERE {call} < 1 ORDER BY {call} LIMIT 3").fetchall()) == 3
    assert len(calls) == 1


@pytest.mark.parametrize(
    "weights", [{}, {"texture": 0, "area": 0, "centroid": 0}, {"color": 0, "texture": 0}, {"texture": 9}]
)
def test_the_api_and_the_stock_shell_equal_a_full_scan(crowd, crowd_file, weights):
    named = "".join(f", {name} := {value}" for name, value in weights.items())
    for region in (1, 44, 3_057, 20_070):
        results = crowd.similar_regions(region, 25, **weights)
        expected = scan(crowd).execute(results.sql).fetchall()
        assert [row[:3] for row in results] == [row[:3] for row in expected]
        assert [row.distance for row in results] == pytest.approx([row[3] for row in expected], abs=1e-12)
        assert crowd.execute(f"FROM similar_regions({region}, k := 25{named})").fetchall() == expected
    found = stock_shell(crowd_file, f"SELECT region_id FROM similar_regions({region}, k := 25{named})")
    assert [int(row[0]) for row in found] == [row[0] for row in expected]
    assert crowd._session.memory.is_warm("regions")


@pytest.mark.parametrize("options", [{}, {"layout": 3}, {"texture": 0}])
@pytest.mark.parametrize("threads", [1, 7])
def test_similar_images_equals_a_full_scan(crowd, options, threads, monkeypatch):
    monkeypatch.setattr("regionsql.index.images.usable_cores", lambda: threads)
    monkeypatch.setattr("regionsql.index.images.THREAD_SHARE", 10)
    named = "".join(f", {name} := {value}" for name, value in options.items())
    for image in (1, 13, 507):
        results = crowd.similar_images(image, 200, **options)
        assert [row.image_id for row in results] == column(scan(crowd), results.sql)
        assert [row.image_id for row in results] == column(crowd, f"FROM similar_images({image}, k := 200{named})")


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


@pytest.mark.parametrize("options", [{}, {"other_images": True, "max_distance": 0.3, "centroid": 0}])
def test_the_batch_form(crowd, options):
    results = crowd.similar_regions_batch([30, 1, 5_030], k=7, **options)
    assert [row[:4] for row in results] == [row[:4] for row in scan(crowd).execute(results.sql).fetchall()]
    assert {row.query_id for row in results} == {1, 30, 5_030}
    with pytest.raises(regionsql.ArgumentError, match="999"):
        crowd.similar_regions_batch([1, 999])


def test_the_batch_form_on_every_region_or_none(photos, db):
    assert [row.region_id for row in photos.similar_regions_batch(k=1)] == column(
        photos, "SELECT region_id FROM regions ORDER BY 1"
    )
    assert len(db.similar_regions_batch()) == len(db.similar_regions("red")) == len(db.similar_regions("red")) == 0


CHANGES = {
    "execute": lambda db, sql: db.execute(sql),
    "sql": lambda db, sql: db.sql(sql),
    "executemany": lambda db, sql: db.executemany(sql, [[]]),
    "a cursor": lambda db, sql: db.cursor().execute(sql),
    "another connection": lambda db, sql: duckdb.connect(db.path).execute(sql),
    "an open transaction": lambda db, sql: db.begin().execute(sql),
}


@pytest.mark.parametrize("how", CHANGES)
@pytest.mark.parametrize(
    "change",
    ["DELETE FROM regions WHERE region_id = {second}", "UPDATE regions SET adcs = region(1).adcs WHERE region_id = 70"],
)
def test_it_is_never_stale(editable, how, change):
    def api():
        return [row.region_id for row in editable.similar_regions(1, 5, texture=0, area=0, centroid=0)]

    relation, before = editable.sql(TOP), api()
    assert api() == before and "in memory" in editable.explain(TOP).reason
    CHANGES[how](editable, change.format(second=before[1]))
    expected = column(editable._connection, TOP)
    assert expected != before
    assert api() == api() == column(editable, TOP) == [row[0] for row in relation.fetchall()] == expected
    if how == "an open transaction":
        editable.rollback()
        assert api() == api() == before


def test_it_sees_new_and_deleted_images(editable, tmp_path):
    assert editable.similar_images(1, 99)[:1] == editable.similar_images(1, 1)[:1]
    editable.ingest(scenes(tmp_path / "in", 2), workers=0)
    assert [len(editable.similar_images(1, 99)) for _ in range(2)] == [18, 18]
    editable.execute("DELETE FROM images WHERE image_id > 1")
    assert {row.image_id for _ in range(2) for row in editable.similar_regions(1, 99)} == {1}


def test_values_written_by_hand(editable):
    editable.execute("UPDATE regions SET adcs = palette(['red', 'tan', 'navy']) WHERE region_id = 9")
    assert "in memory" in editable.explain(TOP).reason
    assert editable.similar_regions(["navy", "red", "tan"], 1)[0][::3] == (9, 0)
    editable.execute(
        "UPDATE regions SET adcs = {shades: region(1).adcs.shades, self: region(1).adcs.self} WHERE region_id = 80"
    )
    assert column(editable, TOP)[:2] == [1, 80]
    assert column(editable, "FROM similar_regions(1, k := 2, texture := 0, area := 0, centroid := 0)") == [1, 80]


@pytest.mark.parametrize(
    "setup",
    [
        "SET default_order = 'desc'",
        "CREATE TEMP TABLE regions AS FROM regions WHERE region_id % 2 = 1",
        "CREATE OR REPLACE TEMP MACRO adcs_dist(a, b) AS a.self",
        "CREATE OR REPLACE TEMP MACRO /* (mine) */ adcs_dist(a, b) AS a.self",
    ],
)
def test_a_changed_meaning_turns_the_rewrite_off(editable, setup):
    assert editable.explain(TOP).rewritten
    editable.execute(setup)
    assert not editable.explain(TOP).rewritten


def test_a_meaning_changed_by_another_cursor_is_noticed(editable):
    editable.execute("CREATE TABLE tags AS SELECT region_id FROM regions")
    scored = f"SELECT {NEAR} AS score FROM regions JOIN tags USING (region_id) WHERE score < 0.3"
    assert editable.explain(scored).rewritten
    editable.cursor().execute("ALTER TABLE tags ADD COLUMN score DOUBLE DEFAULT 0")
    assert len(column(editable, scored)) == one(editable, "SELECT count(*) FROM regions")
    assert editable.explain(TOP).rewritten
    editable.cursor().execute("SET default_order = 'desc'")
    assert not editable.explain(TOP).rewritten


@pytest.mark.parametrize("how", ["a cursor", "another connection"])
@pytest.mark.parametrize("method", ["execute", "sql"])
def test_a_commit_in_the_middle_of_a_search_loses_no_row(editable, how, method, monkeypatch):
    before, explain = column(editable, TOP), editable.explain

    def plan_and_delete(*arguments):
        plan = explain(*arguments)
        assert plan.rewritten
        CHANGES[how](editable, f"DELETE FROM regions WHERE region_id = {before[1]}")
        return plan

    monkeypatch.setattr(editable, "explain", plan_and_delete)
    assert getattr(editable, method)(TOP).fetchall() == editable._connection.execute(TOP).fetchall()


def test_a_data_frame_may_have_any_name(photos):
    query = params = wanted = photos.sql("SELECT 3 AS id").df()  # noqa: F841
    assert photos.execute("FROM query").fetchall() == photos.sql("FROM params").fetchall() == [(3,)]
    assert [row.region_id for row in photos.similar_regions(1, where="region_id IN (FROM wanted)")] == [3]


def test_a_relation_composes_and_finds_data_frames(photos):
    import pandas as pd

    wanted = pd.DataFrame({"region_id": [1, 2]})
    assert photos.execute("SELECT count(*) FROM wanted").fetchall() == [(len(wanted),)]
    relation = photos.sql(TOP)
    assert isinstance(relation, duckdb.DuckDBPyRelation)
    assert relation.limit(2).fetchall() == relation.fetchall()[:2] == photos.sql("FROM relation LIMIT 2").fetchall()
    assert len(relation.df()) == 5 and not math.isnan(relation.max("region_id").fetchall()[0][0])


def test_the_command_line_explains(photo_library):
    assert cli("sql", photo_library, TOP, "--explain").stdout.startswith("Filter and refine")
