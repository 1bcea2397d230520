"""SQL gives the rows of a full scan, or an error: whatever was redefined, updated or not embedded, and in every shell."""

import os

import duckdb
import pytest
from helpers import STOCK_SHELL, column, one, run, scan, stock_shell
from test_formats import RELEASED, unpacked

import regionsql
from regionsql.macros import scripts
from regionsql.udfs.functions import ALL_FUNCTIONS

NEED_PYTHON = {
    "adcs_of": "adcs_dist(adcs, adcs_of('x.jpg'))",
    "region_of": "region_dist(r, region_of('x.jpg'))",
    "graph_of": "graph_dist(graph, graph_of(path))",
    "meaning_of": "meaning_dist(meaning, meaning_of('x.jpg'))",
    "graph_match": "graph_match(graph, graph).score",
    "segment": "len(segment(path))",
}
PLACES = [
    "SELECT region_id {rows} ORDER BY {value} LIMIT 3",
    "SELECT count(*) {rows} WHERE {value} < 0.5",
    "SELECT count(*) {rows} WHERE {value} IS NULL",
    "SELECT min({value}) {rows}",
    "SELECT count(*) FROM (SELECT {value} {rows})",
    "SELECT region_id {rows} QUALIFY row_number() OVER (ORDER BY {value}) = 1",
]
ROWS = "FROM regions r JOIN images USING (image_id)"


@pytest.mark.parametrize("shell", ["stock", "1.4", "extension"])
def test_what_needs_python_says_so_wherever_it_stands(photo_library, shell, request):
    assert set(NEED_PYTHON) == {function.name for function in ALL_FUNCTIONS if function.needs_python}
    command = [os.environ.get("DUCKDB_14") if shell == "1.4" else STOCK_SHELL]
    if not command[0]:
        pytest.skip("DUCKDB_14 names no shell")
    command += ["-unsigned", "-init", request.getfixturevalue("extension")] if shell == "extension" else []
    absent = {name: value for name, value in NEED_PYTHON.items() if (name, shell) != ("graph_match", "extension")}
    script = "".join(f"{place.format(rows=ROWS, value=value)};\n" for value in absent.values() for place in PLACES)
    own = "CREATE TEMP MACRO mine(file) AS adcs_of(file).shades;" * (shell != "1.4") + "SELECT 'made';"
    done = run(*command, "-readonly", "-list", "-noheader", photo_library, input=f".bail off\n{script}{own}")
    assert done.stdout.split() == ["made"]
    assert all(done.stderr.count(f"{name} needs Python") == len(PLACES) for name in absent)


@pytest.mark.parametrize(
    "value",
    ["meaning_dist(meaning, phrase('horse'))", "meaning_dist(meaning, region(999).meaning)", "shows(r, 'x')::INT"],
)
def test_a_column_of_nulls_hides_no_error(engine, value):
    for place in PLACES[:4]:
        with pytest.raises(duckdb.Error, match=r"no embeddings|no region has"):
            engine.execute(place.format(rows=ROWS, value=value)).fetchall()


BY_COLOR = "SELECT region_id FROM regions ORDER BY adcs_dist(adcs, region(2).adcs), 1 LIMIT 5"
BY_ALL = "SELECT region_id FROM regions r ORDER BY region_dist(r, region(2)), 1 LIMIT 5"
BY_GRAPH = "SELECT image_id FROM images ORDER BY graph_dist(graph, image(2).graph), 1 LIMIT 5"
PAIRS = """SELECT a.region_id FROM regions a JOIN regions b USING (image_id) WHERE above(a, b)
    ORDER BY adcs_dist(a.adcs, palette('white')) + adcs_dist(b.adcs, palette('olive')), 1 LIMIT 5"""
FAR = "CREATE OR REPLACE MACRO adcs_dist(a, b) AS 9 - 5 * _rq_adcs_dist(a, b)"


def as_typed(db, sql):
    return column(db._connection, sql)


@pytest.mark.parametrize(
    ("change", "sql"),
    [
        (FAR, BY_COLOR),
        (FAR, BY_ALL),
        (f"{FAR}; COMMENT ON MACRO adcs_dist IS 'mine'", BY_COLOR),
        ("CREATE OR REPLACE MACRO _rq_apart(a, b) AS 0; CREATE MACRO sqrt(x) AS -99 * x", BY_ALL),
        ("CREATE OR REPLACE MACRO _rq_weighted(name, weight, term) AS -weight * term", BY_ALL),
        ('CREATE OR REPLACE MACRO "Above"(a, b) AS a.cy > b.cy', PAIRS),
        ("CREATE OR REPLACE MACRO region(id) AS _rq_use_this_library_first_region(NULL, id + 50)", BY_COLOR),
        ("CREATE OR REPLACE MACRO graph_dist(a, b, color := 0, texture := 0, layout := 0) AS len(a.nodes)", BY_GRAPH),
    ],
)
def test_a_redefinition_counts_for_every_cursor_and_process(editable, change, sql):
    before, other = column(editable, sql), editable.cursor()
    assert other.explain(sql).rewritten
    editable.execute(change)
    for db in (editable, other, editable.cursor()):
        assert column(db, sql) == as_typed(db, sql) != before
        assert "redefined" in db.explain(sql).reason
    expected = as_typed(editable, sql)
    editable.close()
    with regionsql.connect(editable.path, read_only=True) as db:
        assert column(db, sql) == expected
        for results in (db.similar_regions(2), db.similar_images(2)):
            assert [row[0] for row in results] == as_typed(db, results.sql)


def test_a_new_default_is_a_redefinition(editable):
    body = one(editable, "SELECT macro_definition FROM duckdb_functions() WHERE function_name = 'region_dist'")
    weights = "color := 0, texture := 0, area := 1, centroid := 0, meaning := 0, spectrum := 0"
    before = column(editable, BY_ALL)
    editable.execute(f"CREATE OR REPLACE MACRO region_dist(a, b, {weights}) AS {body}")
    assert column(editable, BY_ALL) == as_typed(editable, BY_ALL) != before


def test_a_temporary_macro_counts_for_its_own_cursor(editable):
    other = editable.cursor()
    editable.execute("CREATE OR REPLACE TEMP MACRO _rq_adcs_dist(a, b) AS a.self")
    assert not editable.explain(BY_COLOR).rewritten and other.explain(BY_COLOR).rewritten
    assert editable.explain(BY_GRAPH).rewritten
    other.execute("CREATE TEMP MACRO adcs_dist(a, b) AS a.self")
    assert not other.explain(BY_COLOR).rewritten
    assert other.execute("DROP MACRO temp.adcs_dist").explain(BY_COLOR).rewritten


@pytest.mark.parametrize(
    "harmless",
    [
        "CREATE TABLE notes AS SELECT 'how to create macro near' AS note",
        "CREATE MACRO add(a, b) AS a + b; CREATE TEMP MACRO mine(a) AS adcs_dist(a, a)",
        "CREATE SCHEMA s; CREATE MACRO s.adcs_dist(a, b) AS 1",
        f"BEGIN; {FAR}; ROLLBACK",
        "CREATE OR REPLACE MACRO near(a, b) AS true",
    ],
)
def test_other_statements_leave_the_rewrite_on(editable, harmless):
    editable.execute(harmless)
    assert all(editable.explain(sql).rewritten for sql in (BY_COLOR, BY_ALL, BY_GRAPH, PAIRS))


def tables_equal_the_scans(connection):
    assert column(connection, "FROM similar_regions(2, k := 5)") == column(connection, BY_ALL)
    assert column(connection, "FROM similar_regions(2, k := 5, texture := 0, area := 0, centroid := 0)") == column(
        connection, BY_COLOR
    )
    assert column(connection, "FROM similar_images(2, k := 5)") == column(connection, BY_GRAPH)


@pytest.mark.parametrize(
    "change",
    [
        FAR,
        "CREATE OR REPLACE MACRO adcs_dist(a, b) AS if(_rq_adcs_dist(a, b) > 0.7, -9, _rq_adcs_dist(a, b))",
        f"{FAR}; COMMENT ON MACRO adcs_dist IS 'mine'",
        "CREATE OR REPLACE MACRO _rq_graph_dist(a, b, color, texture, layout) AS -len(a.nodes)",
        "UPDATE regions SET adcs = struct_update(adcs, sketch := if(region_id % 3 = 0, [1.0], NULL))",
        """UPDATE regions SET adcs = struct_update(adcs, shades := region(2).adcs.shades, self := region(2).adcs.self)
            WHERE region_id % 2000 = 90""",
        "UPDATE regions SET adcs = struct_update(adcs, sketch := [9.0 FOR x IN adcs.sketch]) WHERE region_id != 2",
    ],
)
def test_the_table_macros_follow_a_change(crowd_file, tmp_path, change):
    (path := tmp_path / "changed.duckdb").write_bytes(crowd_file.read_bytes())
    with duckdb.connect(path) as connection:
        tables_equal_the_scans(connection.execute(change))
    with regionsql.connect(path) as db:
        tables_equal_the_scans(db)
        assert [row[0] for row in db.similar_regions(2, 5)] == as_typed(db, BY_ALL)


@pytest.mark.parametrize("version", RELEASED)
def test_an_old_library_that_is_only_read_trusts_no_sketch(version, tmp_path):
    with duckdb.connect(path := unpacked(version, tmp_path)) as connection:
        connection.execute(
            """INSERT INTO regions SELECT * EXCLUDE (n) REPLACE (region_id + 10 * n AS region_id) FROM regions, range(1, 99) t(n)
                WHERE region_id = 2;
            UPDATE regions SET adcs = struct_update(adcs, shades := region(2).adcs.shades, self := region(2).adcs.self)
                WHERE region_id = 1"""
        )
    with regionsql.connect(path, read_only=True) as db:
        tables_equal_the_scans(db)
        assert db.explain(BY_ALL).rewritten


@pytest.fixture(params=["stock", "1.4"])
def command(request):
    return (
        STOCK_SHELL
        if request.param == "stock"
        else os.environ.get("DUCKDB_14") or pytest.skip("DUCKDB_14 names no shell")
    )


@pytest.mark.parametrize(
    "search",
    ["similar_regions({}, k := 3)", "similar_images({}, k := 3)", "similar_images({}, layout := 9, candidates := 2)"],
)
def test_the_table_macros_search_for_each_row_of_a_join(photo_library, photos, command, search):
    expected = [
        [str(each), str(found)] for each in (1, 2, 9) for found in column(photos, f"FROM {search.format(each)}")
    ]
    joined = f"SELECT q.id, #2 FROM (VALUES (1), (2), (9)) q(id), {search.format('q.id')} ORDER BY q.id, distance"
    assert stock_shell(photo_library, joined, command) == expected


def test_the_table_macros_find_nothing_redefined_in_a_new_library(photo_library, photos, command):
    redefined = f"FROM {scripts.private_schema(photos._session.layout.library_id)}._rq_redefined"
    found = stock_shell(photo_library, f"{redefined}; SELECT region_id FROM similar_regions(2, k := 5)", command)
    assert [int(each) for (each,) in found] == column(photos, BY_ALL)


@pytest.mark.parametrize("version", RELEASED)
@pytest.mark.parametrize("comment", ["NULL", "'mine'"])
def test_a_redefinition_outlasts_an_upgrade(version, comment, tmp_path, caplog):
    with duckdb.connect(path := unpacked(version, tmp_path)) as connection:
        connection.execute(
            f"""CREATE OR REPLACE MACRO adcs_dist(a, b) AS -a.self; COMMENT ON MACRO adcs_dist IS {comment};
            CREATE OR REPLACE MACRO _rq_apart(a, b, times := 7) AS times;
            CREATE OR REPLACE MACRO _rq_luv() AS 'no caller binds to this';
            CREATE OR REPLACE MACRO similar_images(id) AS TABLE SELECT -id"""
        )
        theirs = {
            sql: column(connection, sql) for sql in (BY_COLOR, "SELECT _rq_apart(1, 2)", "FROM similar_images(1)")
        }
    for read_only in (True, False, True):
        with regionsql.connect(path, read_only) as db:
            for cursor in (db, db.cursor(), scan(db)):
                assert {sql: column(cursor, sql) for sql in theirs} == theirs
            assert (
                column(db, "FROM similar_regions(2, k := 5, texture := 0, area := 0, centroid := 0)")
                == theirs[BY_COLOR]
            )
    assert caplog.text.count("redefined: _rq_apart, _rq_luv, adcs_dist, similar_images") == 1
    with duckdb.connect(path) as connection:
        assert {sql: column(connection, sql) for sql in theirs} == theirs
        with pytest.raises(duckdb.Error, match="needs Python"):
            connection.execute("SELECT region_id FROM regions ORDER BY adcs_of('x.jpg') IS NULL")


def test_ours_can_be_had_back(editable):
    before = column(editable, BY_COLOR)
    editable.execute(f"{FAR}; DROP MACRO adcs_dist; UPDATE regionsql_library SET macro_version = 1").close()
    with regionsql.connect(editable.path) as db:
        assert column(db, BY_COLOR) == before and db.explain(BY_COLOR).rewritten


def test_features_follow_the_shades(editable):
    editable.execute(
        "UPDATE regions SET adcs = struct_update(adcs, shades := region(2).adcs.shades) WHERE region_id = 90"
    )
    first, changed = editable.features("region_id IN (2, 90)").matrix[:, :24]
    assert changed == pytest.approx(first, abs=2e-4)


@pytest.mark.parametrize(
    "distance",
    [
        "adcs_dist(adcs, region(7).adcs) + 0 * meaning_dist(meaning, region(1).meaning)",
        "adcs_dist(adcs, region(7).adcs) + region_dist(r, region(1)) * 0.0",
        "adcs_dist(adcs, region(7).adcs) + region_dist(r, region(1), meaning := 0)",
        "adcs_dist(adcs, region(7).adcs) + 0 * adcs_dist(adcs, palette(NULL))",
        "region_dist(r, region(1))",
        "region_dist(r, region(7))",
    ],
)
def test_nulls_sort_last_in_a_partly_embedded_library(mixed, distance):
    mixed.execute("UPDATE regions SET meaning = NULL WHERE region_id % 1000 = 7")
    for change in ("SELECT 1", "DELETE FROM meaning_model"):
        mixed.execute(change)
        for ending in ("ORDER BY d, 1 LIMIT 9", "WHERE d < 0.1 ORDER BY 1"):
            sql = f"SELECT region_id, {distance} AS d FROM regions r {ending}"
            assert column(mixed, sql) == as_typed(mixed, sql)


def test_a_changed_phrase_is_read_again(mixed):
    sql = "SELECT region_id FROM regions ORDER BY meaning_dist(meaning, phrase('sky')), 1 LIMIT 5"
    before = column(mixed, sql)
    mixed.execute("UPDATE phrases SET vector = phrase('grass').vector WHERE text = 'sky'")
    assert column(mixed, sql) == as_typed(mixed, sql) != before
