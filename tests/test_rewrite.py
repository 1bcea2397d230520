"""Typed SQL against a full scan. Each test first asserts that the rewrite was taken, or why not."""

import math
import shutil

import duckdb
import numpy as np
import pytest
from helpers import cli, one, registered, scan

import regionsql
from regionsql.rewrite import plan, text

TOP = "SELECT region_id FROM regions ORDER BY adcs_dist(adcs, region(1).adcs), region_id LIMIT 5"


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
        lambda: f"texture_dist(texture, region({region}).texture)",
        lambda: f"{number(2)} * adcs_dist(adcs, palette('tan')) + texture_dist(region({region}).texture, texture) / 4",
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
    if key != "2" and (most := pick(0, 0, 1, 2)):
        rank = f"row_number() OVER (PARTITION BY {pick('image_id', 'label')} ORDER BY {key}, {name}.region_id)"
        sql += f"QUALIFY {rank} <= {most}\n"
    sql += f"ORDER BY {key}, 1 DESC {limit}"
    around = pick("{}", "{}", "WITH best AS ({}) FROM best ORDER BY ALL", "SELECT count(*), sum(region_id) FROM ({})")
    return around.format(sql) + pick("", ";", " -- the end"), values


def agree(db, sql, parameters=None, unrewritten=scan):
    expected = unrewritten(db).execute(sql, parameters)
    names, rows = [each[:2] for each in expected.description], expected.fetchall()
    assert db.execute(sql, parameters).fetchall() == rows, sql
    assert [each[:2] for each in db.description] == names, sql
    return rows


@pytest.mark.parametrize("batch", range(3))
def test_generated_queries_agree(crowd, route, batch):
    reasons = []
    for seed in range(30 * batch, 30 * batch + 30):
        sql, parameters = generated(seed + 100 * (route == "blocks"))
        reasons.append(crowd.explain(sql, parameters).reason)
        agree(crowd, sql, parameters, scan if seed % 10 else registered)
    assert sum("in memory" in reason for reason in reasons) >= 28, reasons
    assert sum(route in reason for reason in reasons) >= 10


NEAR = "adcs_dist(adcs, region(1).adcs)"
SCORED = f"SELECT region_id, image_id, {NEAR} + 0.1 * region_dist(r, region(3)) AS d FROM regions r"
PAIR = "FROM regions sky JOIN regions field USING (image_id) JOIN images USING (image_id)"
BOTH = "adcs_dist(sky.adcs, palette('skyblue')) + adcs_dist(field.adcs, palette('mediumpurple'))"


@pytest.mark.parametrize(
    ("sql", "strategy"),
    [
        (TOP, "(sweep)"),
        (TOP.replace("ORDER", "JOIN images USING (image_id) ORDER"), "(sweep)"),
        (TOP.replace("ORDER", "WHERE cy > 0.9 ORDER"), "few pass"),
        (TOP.replace("ORDER", "WHERE cy > 0.1 ORDER"), "spare candidates"),
        (TOP.replace("ORDER", f"WHERE {NEAR} > 0.2 ORDER"), "spare candidates"),
        (TOP.replace("ORDER", "WHERE region_id % 1000 > 30 AND region_id % 10000 > 1000 ORDER"), "filter first"),
        (f"SELECT round({NEAR}, 2) AS d, region_id FROM regions ORDER BY d, 2 LIMIT 40", "sweep"),
        (f"SELECT DISTINCT {NEAR} AS d FROM regions ORDER BY d LIMIT 5", "sweep"),
        (f"SELECT DISTINCT ON (image_id) region_id, {NEAR} AS d FROM regions ORDER BY d, 1 LIMIT 20", "sweep"),
        (f"SELECT image_id, min({NEAR}) AS d FROM regions GROUP BY image_id ORDER BY d, 1 LIMIT 20", "sweep"),
        (f"SELECT path FROM regions JOIN images USING (image_id) GROUP BY path ORDER BY min({NEAR}), 1 LIMIT 9", "sweep"),
        (f"SELECT image_id, any_value(path), arg_min(region_id, {NEAR}), min({NEAR}) AS d FROM regions "
         "JOIN images USING (image_id) GROUP BY ALL ORDER BY d, 1 LIMIT 9", "sweep"),
        (f"SELECT {NEAR} AS d, unnest(enclosed_by) FROM regions ORDER BY d, 2 LIMIT 5", "sweep"),
        (f"WITH scored AS ({SCORED}) SELECT * FROM scored JOIN images USING (image_id) ORDER BY d, 1 LIMIT 7", "sweep"),
        (f"FROM (SELECT *, rank() OVER (PARTITION BY image_id ORDER BY d) AS n FROM ({SCORED})) WHERE n = 2 "
         "ORDER BY d, 1 LIMIT 7", "sweep"),
        (f"SELECT count(*) FROM (SELECT {NEAR} AS cy FROM regions) WHERE cy < 0.1", "radius"),
        (f"SELECT count(*) FROM regions WHERE ({NEAR}) BETWEEN 0.1 AND 0.2", "radius"),
        (f"SELECT count(*) FROM images WHERE image_id IN (SELECT image_id FROM regions WHERE {NEAR} < 0.2)", "radius"),
        (f"WITH a AS (VALUES (1), (2)), b AS ({TOP.replace('ORDER', 'WHERE label IN (FROM a) ORDER')}) FROM b", "nearest"),
        (TOP.replace("region_id FROM", "'region(7)', nullif(label, 1), region(1).cx /* region(8) */ FROM"), "(sweep)"),
        (f"({TOP}) UNION ({TOP.replace('(1)', '(9)')}) ORDER BY 1", ", and "),
        ("SELECT path FROM images ORDER BY adcs_dist(scene_adcs, palette('gray')), 1 LIMIT 99", "images"),
        (f"SELECT path, sky.label, field.label {PAIR} WHERE above(sky, field) ORDER BY {BOTH}, 1, 2, 3 LIMIT 10", "branch"),
        (f"SELECT path, {BOTH} AS d {PAIR} ORDER BY d, 1 LIMIT 10 OFFSET 5", "branch"),
        (f"SELECT path, {BOTH} AS d {PAIR} WHERE below(field, sky) AND sky.area > 0.2 ORDER BY d, 1 LIMIT 10", "branch"),
        (f"SELECT path, min({BOTH}) AS d {PAIR} WHERE touches(sky, field) GROUP BY path ORDER BY d, 1 LIMIT 9", "branch"),
        ("SELECT a.region_id, b.region_id FROM regions a, regions b WHERE left_of(a, b) "
         "ORDER BY region_dist(a, region(1)) + 3 * region_dist(b, region(9)), 1, 2 LIMIT 9", "branch"),
    ],
)  # fmt: skip
def test_each_form_takes_its_strategy(crowd, sql, strategy, monkeypatch):
    monkeypatch.setattr("regionsql.index.distance.BLOCKS_FROM", 10**9)
    found = crowd.explain(sql)
    assert found.rewritten and strategy in found.reason, found
    assert agree(crowd, sql)


@pytest.mark.parametrize(
    ("sql", "parameters"),
    [
        ("FROM regions ORDER BY adcs_dist(adcs, palette($c)), region_id LIMIT $k", {"c": "red", "k": 4}),
        ("SELECT adcs_dist(adcs, palette(?)), ? FROM regions WHERE cy > ? ORDER BY 1 LIMIT ?", ["red", "x", 0.2, 4]),
        (f"SELECT round({NEAR}, 1) AS d FROM regions GROUP BY ALL ORDER BY round({NEAR}, 1) LIMIT 3", None),
        (f"SELECT image_id, {NEAR} AS d FROM regions GROUP BY ALL ORDER BY d, 1 LIMIT 300", None),
        (
            f"""WITH RECURSIVE w AS ((SELECT region_id FROM regions ORDER BY {NEAR}, 1 LIMIT 3)
            UNION SELECT dst FROM edges JOIN w ON src = region_id) FROM w ORDER BY 1""",
            None,
        ),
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
    assert crowd.explain(sql, parameters).rewritten
    assert agree(crowd, sql, parameters)


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        (f"SELECT {NEAR} AS d FROM regions ORDER BY d DESC LIMIT 5", "the farthest"),
        (f"SELECT * LIKE '%_id', {NEAR} AS d FROM regions ORDER BY 2, 1 LIMIT 5", "no ORDER BY distance"),
        (f"SELECT region_id, {NEAR} AS d FROM regions ORDER BY +2, 1 LIMIT 5", "no ORDER BY distance"),
        (f"SELECT {NEAR} AS d FROM regions ORDER BY -{NEAR} LIMIT 5", "not a weighted sum"),
        (f"SELECT {NEAR} AS d FROM regions ORDER BY -2 * {NEAR} LIMIT 5", "0 or more"),
        (f"SELECT {NEAR} AS d FROM regions ORDER BY d LIMIT 1%", "no LIMIT"),
        (f"SELECT {NEAR} AS d, count(*) FROM regions GROUP BY d ORDER BY d LIMIT 5", "count sees more"),
        (f"SELECT image_id, max(cy) FROM regions GROUP BY 1 ORDER BY min({NEAR}), 1 LIMIT 5", "max sees more"),
        (f"SELECT {NEAR} AS d, count(*) OVER () FROM regions ORDER BY d LIMIT 5", "window"),
        (f"SELECT {NEAR} AS d FROM regions QUALIFY rank() OVER (ORDER BY cy) < 99 ORDER BY d LIMIT 5", "window"),
        (f"SELECT {NEAR} AS d, rowid FROM regions ORDER BY d, 2 LIMIT 5", "rowid"),
        (f"SELECT {NEAR} AS d FROM regions WHERE ago(INTERVAL 1 DAY) IS NOT NULL ORDER BY d LIMIT 5", "ago may not"),
        (f"SELECT {NEAR} AS d FROM regions WHERE random() < 2 ORDER BY d LIMIT 5", "random may not"),
        (f"SELECT count(*) FROM regions WHERE {NEAR} < 0.1 OR cy > 0.5", "no WHERE distance"),
        (f"SELECT count(*) FROM regions WHERE {NEAR} < 0.1 + 0.2", "limits a distance, but that is not a plain number"),
        (f"SELECT count(*) FROM regions WHERE {NEAR} > 0.1", "no WHERE distance"),
        (f"SELECT {NEAR} AS cy FROM regions WHERE cy < 0.1 ORDER BY 1", "no LIMIT"),
        (f"WITH regions AS (FROM main.regions WHERE cy > 0.9) SELECT {NEAR} AS d FROM regions ORDER BY d LIMIT 5", "not from"),
        (f"WITH s AS ({SCORED}) SELECT d, (SELECT count(*) FROM s) FROM s ORDER BY d LIMIT 5", "no ORDER BY distance"),
        (f"FROM ({SCORED} ORDER BY 1 LIMIT 50) ORDER BY d LIMIT 5", "has a LIMIT"),
        (f"SELECT {NEAR} AS d FROM images LEFT JOIN regions ON false ORDER BY d LIMIT 5", "outer join"),
        (f"SELECT {NEAR} AS d FROM regions POSITIONAL JOIN tags ORDER BY d LIMIT 5", "unusual"),
        (f"SELECT {BOTH} FROM regions sky JOIN regions field ON sky.region_id = field.region_id + 1 ORDER BY 1 LIMIT 5", "one image"),
        (f"""WITH RECURSIVE w(step, id) AS (SELECT 0, 7::BIGINT UNION ALL SELECT step + 1, (
            SELECT region_id FROM regions WHERE region_id NOT IN (SELECT id FROM w) ORDER BY {NEAR}, region_id LIMIT 1
        ) FROM w x WHERE step < 4) FROM w ORDER BY step""", "recursive"),
        ("SELECT adcs_dist(adcs, NULL) AS d FROM regions ORDER BY d LIMIT 5", "malformed"),
        ("SELECT adcs_dist(adcs, palette(color)) AS d FROM regions WHERE region_id < 99 ORDER BY d LIMIT 5", "constant"),
        (f"SELECT 'ORDER BY {NEAR} LIMIT 5' -- adcs_dist", "no ORDER BY distance"),
    ],
)  # fmt: skip
def test_all_else_runs_as_typed_and_says_why(crowd, sql, reason):
    found = crowd.explain(sql)
    assert (found.rewritten, found.sql) == (False, sql)
    assert reason in found.reason
    agree(crowd, sql)


@pytest.mark.parametrize("least", [0.15, 0.2, 0.25])
def test_rows_at_the_rim_of_the_hits_do_not_settle_a_limit(crowd, least):
    """They may fill it, while rows just outside round to the same key and come first."""
    sql = f"FROM (SELECT region_id, {NEAR} AS d FROM regions) WHERE d > {least} ORDER BY round(d, 1), -d, 1 LIMIT 2"
    assert crowd.explain(sql).rewritten
    agree(crowd, sql)


def test_hits_are_scored_again_only_where_they_may_tie(crowd):
    apart = "SELECT region_id FROM regions r ORDER BY region_dist(r, region(30)), 1 DESC LIMIT 9"
    assert "region_dist" not in crowd.explain(apart).sql
    agree(crowd, apart)
    tied = TOP.replace("adcs", "texture").replace("region_id LIMIT", "region_id DESC LIMIT")
    assert "texture_dist" in crowd.explain(tied).sql
    agree(crowd, tied)
    by_color = f"SELECT region_id, {NEAR} AS d FROM regions ORDER BY d, 1 DESC LIMIT 200"
    assert "adcs_dist" not in crowd.explain(by_color).sql
    agree(crowd, by_color)


def test_a_colour_distance_rounds_alike_from_either_side(crowd):
    """The index has the example on one side, and a query may have it on the other."""
    pairs = "FROM regions a, regions b WHERE a.region_id < 999"
    assert one(scan(crowd), f"SELECT max(abs(adcs_dist(a.adcs, b.adcs) - adcs_dist(b.adcs, a.adcs))) {pairs}") == 0


@pytest.mark.parametrize(
    ("sql", "fills"),
    [
        ("/* a */ -- b\n Insert INTO t FROM u", True),
        ("create or replace TEMP table t AS FROM u", True),
        ("CREATE VIEW t AS TABLE u", False),
        ("SELECT 'insert'", False),
        ("", False),
    ],
)
def test_which_statements_fill_a_table(sql, fills):
    assert text.fills_table(sql) == fills


def test_a_printed_plan_is_short_and_keeps_the_users_text(crowd):
    note = "'" + "it''s [long] " * 9 + "'"
    printed = str(crowd.explain(TOP.replace("SELECT", f"SELECT {note} AS note,").replace("LIMIT 5", "LIMIT 300")))
    assert note in printed and len(printed) < 700


def test_a_wide_radius_gives_its_true_reason(crowd, monkeypatch):
    monkeypatch.setattr("regionsql.search.run.MAX_CANDIDATES", 100)
    assert "lie within the radius" in crowd.explain(f"SELECT count(*) FROM regions WHERE {NEAR} < 0.9").reason


@pytest.mark.parametrize("method", ["execute", "sql"])
@pytest.mark.parametrize("start", ["CREATE OR REPLACE TABLE kept (id) AS", "INSERT INTO kept (id)"])
def test_a_search_can_fill_a_table(editable, start, method):
    editable.execute("CREATE TABLE kept (id BIGINT)")
    assert editable.explain(f"{start} {TOP}").rewritten
    getattr(editable, method)(f"{start} {TOP};")
    assert editable.execute("SELECT id FROM kept").fetchall() == scan(editable).execute(TOP).fetchall()


@pytest.mark.parametrize("method", ["execute", "sql", "rows"])
@pytest.mark.parametrize("start", ["", "CREATE TABLE kept AS"])
def test_a_write_in_a_with_clause_happens_once(editable, start, method):
    editable.execute("CREATE TABLE log (n INTEGER)")
    query = f"{start} WITH noted AS (INSERT INTO log VALUES (1)) {TOP}"
    assert editable.explain(query).reason == "its WITH clause writes"
    rows = getattr(editable, method)(query)
    assert (editable.table("kept") if start else rows).fetchall() == scan(editable).execute(TOP).fetchall()
    assert editable.execute("FROM log").fetchall() == [(1,)]


def test_the_command_line_opens_for_writing_where_a_with_clause_writes(photo_library, tmp_path):
    path = shutil.copy(photo_library, tmp_path)
    assert cli("sql", path, "WITH changed AS (UPDATE regions SET class = 'mine') SELECT 1").returncode == 0
    with regionsql.connect(path) as db:
        assert db.execute("SELECT DISTINCT class FROM regions").fetchall() == [("mine",)]


def test_a_join_that_multiplies_rows_gives_each_id_once(crowd, monkeypatch):
    sizes, passing = [], plan._TypedFilter.passing
    monkeypatch.setattr(plan._TypedFilter, "passing", lambda *asked: sizes.append(len(ids := passing(*asked))) or ids)
    sql = """SELECT a.region_id FROM regions a JOIN regions b USING (peano_level)
        WHERE a.region_id % 1000 > 30 AND a.region_id % 10000 > 1000 AND b.region_id < 99
        ORDER BY adcs_dist(a.adcs, region(1).adcs), 1 LIMIT 5"""
    assert "filter first" in crowd.explain(sql).reason
    assert max(sizes) < one(crowd, "SELECT count(*) FROM regions")
    agree(crowd, sql)


@pytest.mark.parametrize(
    "sql", [TOP.replace("(1)", "(999)"), TOP.replace("FROM regions", "FROM regions WHERE nope"), TOP + " x y"]
)
def test_errors_are_duckdbs_own(crowd, sql):
    with pytest.raises(duckdb.Error) as expected:
        scan(crowd).execute(sql).fetchall()
    with pytest.raises(type(expected.value)) as found:
        crowd.execute(sql).fetchall()
    assert str(found.value).splitlines()[0] == str(expected.value).splitlines()[0]


def test_the_constant_is_evaluated_once(photos, photo_library, monkeypatch):
    from regionsql.udfs import image_calls

    calls, describe = [], image_calls.describe_box
    monkeypatch.setattr(image_calls, "describe_box", lambda *row: calls.append(row) or describe(*row))
    call = f"adcs_dist(adcs, adcs_of('{photo_library.parent}/photos/coffee.png'))"
    assert len(photos.execute(f"SELECT {call} FROM regions WHERE {call} < 1 ORDER BY {call} LIMIT 3").fetchall()) == 3
    assert len(calls) == 1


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
