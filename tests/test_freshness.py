"""The index is never stale, and is loaded again only for a change to what it holds."""

import duckdb
import pyarrow as pa
import pytest
from helpers import column, equals_the_scan, one, scenes

import regionsql

TOP = "SELECT region_id FROM regions ORDER BY adcs_dist(adcs, region(1).adcs), region_id LIMIT 5"
NEAR = "adcs_dist(adcs, region(1).adcs)"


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
    [
        "DELETE FROM regions WHERE region_id = {second}",
        "UPDATE regions SET adcs = region(1).adcs WHERE region_id = 70",
        "UPDATE regions SET adcs = struct_update(adcs, shades := region(1).adcs.shades, self := region(1).adcs.self) WHERE region_id = 70",
        "WITH gone AS (SELECT {second} AS id) DELETE FROM regions WHERE region_id IN (FROM gone)",
    ],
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


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        (lambda db: db.table("regions"), set()),
        (lambda db: db.register("mine", pa.table({"n": [1]})), set()),
        (lambda db: db.execute("INSERT INTO tags SELECT region_id FROM regions"), set()),
        (lambda db: db.executemany("INSERT INTO tags VALUES (?)", [[1], [2]]), set()),
        (lambda db: db.execute(f"CREATE TABLE best AS {TOP}"), set()),
        (lambda db: db.begin().execute("INSERT INTO tags VALUES (1)").commit(), set()),
        (lambda db: duckdb.connect(db.path).execute("INSERT INTO tags VALUES (1)").close(), set()),
        (lambda db: db.tag(1, "mine"), set()),
        (lambda db: db.execute("UPDATE regions SET contrast = 0"), set()),
        (lambda db: db.execute("UPDATE regions SET cx = 0.5 WHERE region_id = 2"), {"hash cx", "load cx"}),
        (lambda db: db.execute("UPDATE images SET path = 'x' WHERE image_id = 1"), {"hash path", "load path"}),
    ],
)
def test_only_a_change_to_what_it_holds_touches_the_index(editable, index_work, action, expected):
    editable.execute("CREATE TABLE tags (region_id BIGINT)").similar_regions(1)
    index_work.clear()
    action(editable)
    assert (editable.similar_regions(1).route, set(index_work)) == ("sweep", expected)
    equals_the_scan(editable, editable.similar_regions(1))


def test_a_write_to_another_table_may_reach_the_regions_through_a_trigger(tmp_path, photo_library):
    with duckdb.connect(tmp_path / "new.duckdb", config={"storage_compatibility_version": "latest"}) as file:
        file.execute("CREATE TABLE notes (region_id BIGINT)")
    with regionsql.connect(tmp_path / "new.duckdb") as db:
        db.merge(photo_library.with_name("plain.duckdb"))
        db.execute(
            """CREATE TRIGGER gone AFTER INSERT ON notes FOR EACH STATEMENT
            DELETE FROM regions WHERE region_id IN (FROM notes); CHECKPOINT"""
        )
        second = db.similar_regions(1)[1].region_id
        db.execute(f"INSERT INTO notes VALUES ({second})")
        results = equals_the_scan(db, db.similar_regions(1))
        assert results.route == "sweep" and second not in [row.region_id for row in results]


def test_a_view_may_stand_for_the_regions(editable):
    editable.execute("CREATE TABLE kept AS FROM regions; DROP TABLE regions; CREATE VIEW regions AS FROM kept")
    second = editable.similar_regions(1)[1].region_id
    editable.execute(f"DELETE FROM kept WHERE region_id = {second}")
    assert second not in [row.region_id for row in equals_the_scan(editable, editable.similar_regions(1))]


def test_two_rows_that_swap_their_values_are_noticed(editable):
    """Their hashes are XORed, so each must mix the id into the value."""
    editable.execute("UPDATE regions SET area = region_id / 1000; CHECKPOINT")
    by_area = {"color": 0, "texture": 0, "centroid": 0}
    editable.similar_regions(1, 3, **by_area)
    editable.execute("UPDATE regions SET area = (52 - region_id) / 1000 WHERE region_id IN (2, 50); CHECKPOINT")
    results = editable.similar_regions(1, 3, **by_area)
    assert (results.route, [row.region_id for row in results]) == ("sweep", [1, 50, 3])


def test_shades_that_no_longer_match_their_self_term_are_still_found(editable, route):
    editable.execute(
        "UPDATE regions SET adcs = struct_update(adcs, shades := region(1).adcs.shades, self := 0) WHERE region_id = 70"
    )
    for _ in range(2):
        results = equals_the_scan(editable, editable.similar_regions(1, 60, texture=0, area=0, centroid=0))
    assert results.route == "sweep"


@pytest.mark.parametrize(
    "state", ["SELECT 1", "DELETE FROM images WHERE image_id = 2", "BEGIN; DELETE FROM regions WHERE label = 1"]
)
def test_the_batch_form_and_compositions_never_fall_back(editable, state):
    editable.execute(state)
    for results, route in (
        (editable.similar_regions_batch(k=2), "batch"),
        (editable.compose(["red", "gray"]), "branch and bound"),
    ):
        assert results.route == route
        assert [row[:-1] for row in results] == [
            row[:-1] for row in editable._connection.execute(results.sql).fetchall()
        ]


def test_they_hold_the_library_still_while_another_thread_writes(editable):
    with editable._session.memory.freshness.changing():
        assert (editable.similar_regions_batch([1]).route, editable.similar_regions(1).route) == ("batch", "full scan")
    assert editable.explain(TOP).rewritten


def test_a_library_in_memory_keeps_its_index(tmp_path, index_work):
    with regionsql.connect() as db:
        db.ingest(scenes(tmp_path, 3), workers=0)
        db.similar_regions(1)
        index_work.clear()
        assert (db.similar_regions(1).route, {each.split()[0] for each in index_work}) == ("sweep", {"hash"})
        assert 1 not in [
            row.region_id for row in db.execute("DELETE FROM regions WHERE region_id = 1").similar_regions("red")
        ]


def test_searches_work_after_fetchone(photos, tmp_path):
    for search in (
        lambda: photos.compose(["red"]),
        lambda: photos.similar_regions(1, where="cy > 0.5"),
        lambda: photos.results("FROM images"),
        lambda: photos.export(tmp_path / "a.csv", "SELECT 1").read_text(),
    ):
        photos.execute("FROM range(100000)").fetchone()
        assert len(search())
