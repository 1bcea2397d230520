"""The top k for each row, against the query as typed. Each test first asserts that it ran as a batch, or why not."""

import pytest
from helpers import scan
from test_rewrite import agree

FEW = "q.region_id IN (1, 30, 57, 7040, 10012)"
COLOR = "adcs_dist(r.adcs, q.adcs)"
QUERIES = f"(FROM regions q WHERE {FEW}) q"
# The copies of a region tie, and a NEAREST join may take any of them.
NO_TIES = "region_dist(r, q)"


def top(distance=COLOR, where="true", limit="3", source="regions r"):
    return f"(SELECT r.region_id, {distance} AS d FROM {source} WHERE {where} ORDER BY d, r.region_id LIMIT {limit})"


def lateral(inner=None, outer="regions q", where=FEW):
    return f"SELECT q.region_id, n.* FROM {outer}, LATERAL {inner or top()} n WHERE {where} ORDER BY ALL"


def is_batch(db, sql, parameters=None):
    found = db.explain(sql, parameters)
    assert found.rewritten and "(batch)" in found.reason, found
    db._connection.execute(f"EXPLAIN {found.sql}", found.parameters)  # Or it would quietly run as typed.
    return found


FORMS = {
    "comma": lateral(),
    "cross": lateral().replace(", LATERAL", " CROSS JOIN LATERAL"),
    "no keyword": lateral().replace("LATERAL", ""),
    "on": f"SELECT q.label, n.* FROM regions q JOIN LATERAL {top()} n ON n.d > 0 WHERE {FEW} ORDER BY ALL",
    "left, with no match": f"SELECT q.region_id, d FROM {QUERIES} LEFT JOIN LATERAL "
    f"{top(where='r.image_id != q.image_id AND d < 0.01')} ON true ORDER BY ALL",
    "the example first": lateral(top("adcs_dist(q.adcs, r.adcs)")),
    "texture": lateral(top("texture_dist(r.texture, q.texture)")).replace(" AS d", "").replace("BY d", "BY 2"),
    "whole rows": lateral(top("region_dist(r, q, color := 2)")),
    "a sum": lateral(top(f"2 * {COLOR} + texture_dist(q.texture, texture) / 4 + adcs_dist(adcs, palette('tan'))")),
    "rounded, with an offset": lateral(top(f"round({COLOR}, 2)", limit="3 OFFSET 2")),
    "other images": lateral(top(where="r.image_id != q.image_id")),
    "other rows": lateral(top(NO_TIES, "q.region_id <> region_id AND cy > 0.3")),
    "few pass": lateral(top(where="r.region_id < 3")),
    "none pass": lateral(top(where="r.cy > 9")),
    "no outer rows": lateral(where="q.cy > 9"),
    "inner join": lateral(top(source="regions r JOIN images USING (image_id)")),
    "inner join that multiplies": lateral(top(source="regions r JOIN tags USING (region_id)", where="tag IS NOT NULL")),
    "best of each image": lateral(top(where=f"true QUALIFY row_number() OVER (PARTITION BY image_id ORDER BY {COLOR}, region_id) = 1")),
    "repeated outer rows": lateral(outer="tags t JOIN regions q USING (region_id)", where="q.region_id < 30"),
    "an earlier source": lateral(top(where="r.image_id != i.image_id"), "images i, regions q", f"{FEW} AND i.image_id < 3"),
    "a later join": f"SELECT q.region_id, path FROM regions q, {top()} n JOIN regions f ON f.region_id = n.region_id "
    f"JOIN images i ON i.image_id = f.image_id WHERE {FEW} AND d > 0 AND f.cy > 0.1 ORDER BY ALL",
    "a CTE": f"WITH q AS (SELECT region_id, adcs FROM regions q WHERE {FEW}) " + lateral(outer="q", where="true"),
    "a LIMIT": lateral(outer="(FROM regions LIMIT 4) q", where="true"),
    "a LIMIT after a join": lateral(outer="(FROM images JOIN regions USING (image_id) ORDER BY hash(region_id) LIMIT 4) q", where="true"),
    "the hits of a search": lateral(outer="(FROM regions ORDER BY adcs_dist(adcs, palette('red')), 1 LIMIT 4) q", where="true"),
    "ranked outer rows": lateral(outer="(FROM regions WHERE image_id < 5 QUALIFY row_number() OVER "
    "(PARTITION BY image_id ORDER BY area DESC, region_id) = 1) q", where="true"),
    "colours": f"FROM (VALUES ('red'), ('tan'), ('red')) c(name), {top('adcs_dist(adcs, palette(c.name))')} ORDER BY ALL",
    "ids": f"FROM (VALUES (1), (30)) c(id), {top('region_dist(r, region(id))', 'region_id != id')} ORDER BY ALL",
    "a CTE of targets": "WITH low AS (FROM regions WHERE cy > 0.5) " + lateral(top(source="low r")),
    "scalar": f"SELECT (SELECT region_id FROM regions r WHERE r.image_id != q.image_id ORDER BY {COLOR}, 1 LIMIT 1) "
    f"FROM regions q WHERE {FEW} ORDER BY q.region_id",
    "lists": f"SELECT ARRAY(SELECT region_id FROM regions r ORDER BY {COLOR}, region_id LIMIT 3) AS ids, "
    f"(SELECT list(d ORDER BY d) FROM {top(NO_TIES)}) FROM regions q WHERE {FEW} ORDER BY q.region_id",
    "images": "SELECT q.image_id, n.* FROM images q, (SELECT path FROM images i WHERE i.image_id != q.image_id "
    "ORDER BY graph_dist(i.graph, q.graph, layout := 2), 1 LIMIT 3) n WHERE q.image_id < 3 ORDER BY ALL",
    "images by a region": lateral("(SELECT path FROM images ORDER BY adcs_dist(scene_adcs, q.adcs), 1 LIMIT 3)"),
    "nearest": f"SELECT q.region_id, {COLOR} FROM regions q JOIN regions r NEAREST 4 BY DISTANCE {COLOR} WHERE {FEW} ORDER BY ALL",
    "nearest, with all columns": f"FROM {QUERIES} JOIN regions r APPROX NEAREST BY DISTANCE {NO_TIES} ORDER BY q.region_id",
    "nearest, filtered": f"SELECT q.region_id, {NO_TIES} FROM {QUERIES} LEFT JOIN (FROM regions WHERE image_id != q.image_id "
    f"AND cy > 0.5) r NEAREST 4 BY DISTANCE {NO_TIES} ORDER BY ALL",
    "nearest, with no match": f"SELECT q.region_id, {COLOR} FROM {QUERIES} LEFT JOIN (FROM regions WHERE region_id = 1 "
    f"AND image_id != q.image_id) r NEAREST BY DISTANCE {COLOR} ORDER BY ALL",
    "most similar": f"SELECT q.region_id, {COLOR} FROM {QUERIES} JOIN regions r NEAREST 4 BY SIMILARITY 1 - {COLOR} ORDER BY ALL",
}  # fmt: skip


@pytest.mark.parametrize("form", FORMS)
def test_each_form_runs_as_a_batch(crowd, form):
    is_batch(crowd, FORMS[form])
    assert bool(agree(crowd, FORMS[form])) != form.startswith(("none", "no outer"))


def test_each_outer_row_scores_only_its_own_hits(crowd, route):
    sql = lateral(top(NO_TIES, "r.cy > $low", "$k"), where="q.region_id <= $last")
    values = {"low": 0.1, "k": 4, "last": 12}
    assert "each of 12 rows are among 48 candidates" in is_batch(crowd, sql, values).reason
    agree(crowd, sql, values)
    assert len(scan(crowd).execute(crowd.explain(sql, values).sql, values | {"k": 999}).fetchall()) == 48


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        (lateral(top(where="r.area > q.area")), "a condition on the outer row"),
        (lateral(top(where="d > 0")), "a condition on the outer row"),
        (lateral(top(where="r.image_id != q.image_id + 0.4")), "not a whole number"),
        (lateral(top(where="EXISTS (FROM tags t WHERE t.region_id = r.region_id AND tag = q.label)")), "run alone"),
        (lateral(top().replace("BY d", "BY d DESC")), "the farthest"),
        (lateral(top("adcs_dist(r.adcs, if(q.region_id = 1, NULL, q.adcs))")), "an outer row has no colour"),
        (lateral(top(f"{COLOR} + 0 * texture_dist(r.texture, q.texture)")), "multiplied by 0"),
        (lateral(f"(SELECT DISTINCT {COLOR} AS d FROM regions r ORDER BY d LIMIT 3)"), "drops rows"),
        (lateral(outer="(FROM regions LIMIT 2 OFFSET 3) q", where="true"), "LIMIT may pick other"),
        (lateral(outer="(WITH RECURSIVE w AS (FROM regions WHERE region_id = 1 UNION (FROM w LIMIT 1)) FROM w) q"), "recursive"),
        (lateral(outer="(SELECT region_id, first(adcs) AS adcs FROM regions GROUP BY 1) q"), "first may give other"),
        (f"SELECT q.region_id, {COLOR} FROM {QUERIES} JOIN regions r NEAREST BY SIMILARITY {COLOR} ORDER BY 1", "the farthest"),
    ],
)  # fmt: skip
def test_all_else_runs_as_typed_and_says_why(crowd, sql, reason):
    found = crowd.explain(sql)
    assert not found.rewritten and reason in found.reason, found
    assert agree(crowd, sql)


@pytest.mark.parametrize(
    "sql",
    [
        lateral(outer="(SELECT adcs, 0 AS region_id FROM regions GROUP BY ALL ORDER BY adcs LIMIT 5) q", where="true"),
        lateral(f"(SELECT round({COLOR}, 1) AS d FROM regions r GROUP BY ALL ORDER BY d LIMIT 3)"),
        lateral(where=f"{FEW} AND greatest(*COLUMNS('^region_id$')) > 100"),
        """WITH RECURSIVE w(step, id) AS (SELECT 0, 7::BIGINT UNION ALL SELECT step + 1, (
            SELECT r.region_id FROM regions r WHERE r.region_id NOT IN (SELECT id FROM w)
            ORDER BY adcs_dist(r.adcs, region(x.id).adcs), r.region_id LIMIT 1
        ) FROM w x WHERE step < 4) FROM w ORDER BY step""",
    ],
)  # fmt: skip
def test_forms_that_hide_what_they_do_to_rows(crowd, sql):
    assert agree(crowd, sql)


def test_the_hits_of_one_batch_are_the_rows_of_the_next(crowd):
    second = top("texture_dist(r.texture, n.texture)")
    first = top().replace("SELECT", "SELECT r.texture,")
    sql = f"SELECT q.region_id, n.region_id, m.* FROM {QUERIES}, {first} n, {second} m ORDER BY ALL"
    assert is_batch(crowd, sql).reason.count("(batch)") == 2
    assert len(agree(crowd, sql)) == 45


def test_a_lone_distance_is_not_worked_out_again(crowd):
    sql = lateral(top("adcs_dist(q.adcs, r.adcs)", limit="150"), where="q.region_id % 1000 = 7 AND q.region_id < 20000")
    assert "adcs_dist" not in is_batch(crowd, sql).sql
    distances = [row[-1] for row in agree(crowd, sql)]
    assert any(0 < each < 0.03 for each in distances) and max(distances) > 0.04  # Each has its own arithmetic.


@pytest.mark.parametrize(
    ("items", "is_scanned"),
    [("r.region_id, r.image_id", True), ("r.region_id, r.area", False), ("r.*", False), ("r.region_id, r", False)],
)
def test_hits_are_fetched_by_id_only_for_more_than_their_ids(crowd, items, is_scanned):
    sql = lateral(top().replace("SELECT r.region_id", f"SELECT {items}"))
    assert ("FROM regions AS _rq_t" in is_batch(crowd, sql).sql) == is_scanned
    assert agree(crowd, sql)


@pytest.mark.parametrize(("outer", "lent"), [("regions q", "q.region_id"), ("(SELECT *, 1 FROM regions) q", "q.adcs")])
def test_a_stored_outer_row_goes_by_its_id(crowd, outer, lent):
    assert f"hash({lent})" in is_batch(crowd, lateral(outer=outer)).sql
    assert agree(crowd, lateral(outer=outer))


def test_outer_rows_that_share_a_hash_lose_nothing(crowd):
    hidden = "adcs_dist(r.adcs, if(q.area > 0, (SELECT adcs FROM regions WHERE region_id = c.id), NULL))"
    sql = (
        f"SELECT id, n.* FROM regions q, (VALUES (30), (57)) c(id), {top(hidden)} n WHERE q.region_id = 1 ORDER BY ALL"
    )
    assert "each of 2 rows" in is_batch(crowd, sql).reason
    assert len(agree(crowd, sql)) == 6


def test_rows_that_are_dropped_later_are_not_searched_for(crowd):
    sql = f"FROM (SELECT q.region_id AS id, d FROM regions q, {top()}) WHERE id = 1"
    assert "may drop most of them" in crowd.explain(sql).reason


def test_it_fills_a_table_from_a_users_own(editable):
    editable.execute("CREATE TABLE wanted AS SELECT region_id, adcs FROM regions WHERE region_id % 9 = 0")
    sql = lateral(outer="wanted q", where="true")
    is_batch(editable, f"CREATE TABLE found AS {sql}")
    assert editable.execute(f"CREATE TABLE found AS {sql}; ").execute("FROM found").fetchall() == agree(editable, sql)


def test_rows_with_no_embedding(mixed):
    by_meaning, embedded = "meaning_dist(r.meaning, q.meaning)", "q.region_id < 9 AND q.meaning IS NOT NULL"
    by_word = top("meaning_dist(meaning, phrase(word))")
    for sql in (
        lateral(top(by_meaning), where=embedded),
        lateral(top(NO_TIES, "r.image_id != q.image_id"), where=embedded),
        f"FROM (VALUES ('sky'), ('grass')) words(word), {by_word} ORDER BY ALL",
    ):
        is_batch(mixed, sql)
        assert agree(mixed, sql)
    for sql in (
        lateral(top(by_meaning, "r.image_id IN (1, 7)", "99"), where=embedded),
        lateral(top(by_meaning), where="q.image_id IN (1, 7)"),
        lateral(top(NO_TIES), where="q.image_id IN (1, 7)"),
    ):
        assert "no embedding" in mixed.explain(sql).reason
        assert agree(mixed, sql)


def test_the_extension_gives_the_numbers_that_are_looked_up(native):
    sql = lateral(top(limit="25"), where="true")
    assert "adcs_dist" not in is_batch(native, sql).sql
    agree(native, sql)
