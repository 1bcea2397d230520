"""The file: its format, its neighbours in a database, and the shells that open it."""

import gc
import json
import os
import shutil

import duckdb
import pytest
from helpers import STOCK_SHELL, column, dump, one, scenes, stock_shell

import regionsql
from regionsql.format.schema import migrations
from regionsql.udfs.functions import ALL_FUNCTIONS

MAIN_QUERY = "SELECT path FROM regions JOIN images USING (image_id) ORDER BY adcs_dist(adcs, region(42).adcs) LIMIT 10"


@pytest.fixture(params=["current", "1.4"])
def shell(request):
    if request.param == "current":
        return STOCK_SHELL
    if not os.environ.get("DUCKDB_14") and not os.environ.get("CI"):
        pytest.skip("set DUCKDB_14 to the path of a DuckDB 1.4 shell")
    assert stock_shell(request.getfixturevalue("photo_library"), "SELECT version()", os.environ["DUCKDB_14"])[0][
        0
    ].startswith("v1.4")
    return os.environ["DUCKDB_14"]


@pytest.mark.parametrize("is_registered", [False, True])
@pytest.mark.parametrize("lookup", ["region", "image"])
def test_a_lookup_by_a_column_gathers_only_its_rows(crowd_file, tmp_path, lookup, is_registered):
    def gathered(step):
        own = step.get("intermediate_rows", 0) if "GROUP_BY" in step.get("type", "") else 0
        return max([own, *map(gathered, step.get("children", []))])

    with duckdb.connect(shutil.copy(crowd_file, tmp_path)) as db:
        if is_registered:
            regionsql.register(db)
        db.execute("CREATE TABLE picks AS SELECT unnest([1, 2, 3])::BIGINT AS id")
        query = f"SELECT {lookup}(id).{lookup}_id FROM picks ORDER BY id"
        assert column(db, query) == [1, 2, 3]
        [(_, profile)] = db.execute(f"EXPLAIN (ANALYZE, FORMAT JSON) {query}").fetchall()
    assert gathered({"children": json.loads(profile)["operator"]}) == 3


def test_a_window_function_is_no_id(engine):
    with pytest.raises(duckdb.BinderException):
        engine.execute("SELECT region(lag(region_id) OVER (ORDER BY region_id)).area FROM regions").fetchall()


def test_the_stock_shell_ranks_as_python_does(shell, photos, photo_library):
    assert [row[0] for row in stock_shell(photo_library, MAIN_QUERY, shell)] == column(photos, MAIN_QUERY)


def test_every_example_runs_in_the_stock_shell(shell, photo_library):
    for function in ALL_FUNCTIONS:
        if not (
            function.needs_python or function.needs_embeddings or function.name == "outline_geometry"
        ):  # Not in 1.4.
            assert stock_shell(photo_library, function.example, shell), function.name


def test_every_example_runs_in_python(photos, photo_library, monkeypatch):
    monkeypatch.chdir(photo_library.parent)
    for function in ALL_FUNCTIONS:
        assert f"{function.name}(" in function.example
        assert function.needs_embeddings or photos.execute(function.example).fetchall(), function.name


def test_the_function_list_names_every_public_macro(plain):
    stored = column(plain, "SELECT DISTINCT function_name FROM duckdb_functions() WHERE database_name = 'plain'")
    assert {name for name in stored if not name.startswith("_rq_")} == {function.name for function in ALL_FUNCTIONS}


@pytest.mark.parametrize(
    ("catalog", "name"),
    [
        ("tables", "table_name"),
        ("views", "view_name"),
        ("columns", "column_name"),
        ("functions", "function_name"),
    ],
)
def test_everything_has_a_comment(plain, catalog, name):
    assert (
        column(plain, f"SELECT {name} FROM duckdb_{catalog}() WHERE database_name = 'plain' AND comment IS NULL") == []
    )


def test_images_and_regions_share_only_image_id(plain):
    assert set(plain.table("images").columns) & set(plain.table("regions").columns) == {"image_id"}


def test_kernels_take_over_on_every_cursor(photos, plain):
    def compiled(connection):
        return "_adcs_dist(" in str(connection.execute("EXPLAIN SELECT region_dist(r, r) FROM regions r").fetchall())

    gc.collect()
    assert not compiled(plain)
    assert compiled(photos)
    assert compiled(photos.cursor().cursor())
    assert compiled(regionsql.register(regionsql.register(plain.cursor())))


def test_a_newer_format_is_refused(editable):
    editable.execute("UPDATE regionsql_library SET format_version = 99").close()
    for read_only in (True, False):
        with pytest.raises(regionsql.LibraryError, match=r"format 99.*upgrade regionsql"):
            regionsql.connect(editable.path, read_only)


@pytest.fixture
def next_migration(tmp_path, monkeypatch):
    path, released = tmp_path / "next.sql", migrations()
    monkeypatch.setattr("regionsql.opening.migrate.migrations", lambda: [*released, path])
    return path


def test_a_migration_keeps_the_rows(editable, next_migration):
    before, version = dump(editable), editable.info()["format_version"]
    editable.close()
    next_migration.write_text("CREATE TABLE extra (n INTEGER);")
    with regionsql.connect(editable.path) as db:
        assert (dump(db), db.info()["format_version"]) == (before, version + 1)
        assert one(db, "SELECT region(1).region_id + count(*) FROM extra") == 1


def test_a_failed_migration_changes_nothing(editable, next_migration):
    editable.close()
    next_migration.write_text("DELETE FROM regions; SELECT error('broken');")
    with pytest.raises(duckdb.Error, match="broken"):
        regionsql.connect(editable.path)
    with duckdb.connect(editable.path) as connection:
        assert one(connection, "SELECT region(1).region_id") == 1


def test_a_users_tables_and_columns_are_left_alone(tmp_path):
    with duckdb.connect(tmp_path / "mine.duckdb") as connection:
        connection.execute("CREATE TABLE notes AS SELECT 'keep' AS note")
    with regionsql.connect(tmp_path / "mine.duckdb") as db:
        db.execute("ALTER TABLE regions ADD COLUMN tag VARCHAR; ALTER TABLE images ADD COLUMN stars INTEGER")
        db.ingest(scenes(tmp_path / "in", 2), workers=0)
        assert column(db, "FROM notes") == ["keep"]
        assert one(db, "SELECT count(*) FROM similar_regions(1, k := 2)") == 2
        assert one(db, "SELECT region(1).label") == 0


@pytest.mark.parametrize("theirs", ["TABLE Images AS SELECT 7", "VIEW edges AS SELECT 7", "MACRO palette() AS 7"])
def test_a_clash_of_names_is_an_error(tmp_path, theirs):
    with duckdb.connect(tmp_path / "mine.duckdb") as connection:
        connection.execute(f"CREATE {theirs}")
    before = (tmp_path / "mine.duckdb").read_bytes()
    with pytest.raises(regionsql.LibraryError, match=theirs.split()[1].lower().strip("()")):
        regionsql.connect(tmp_path / "mine.duckdb")
    assert (tmp_path / "mine.duckdb").read_bytes() == before


@pytest.mark.parametrize("name", ["notes.txt", "table.csv"])
def test_another_kind_of_file_is_refused_untouched(tmp_path, name):
    (tmp_path / name).write_text("a,b\n1,2\n")
    with pytest.raises(regionsql.LibraryError, match="not a valid DuckDB"):
        regionsql.connect(tmp_path / name)
    assert (tmp_path / name).read_text() == "a,b\n1,2\n"


@pytest.mark.parametrize("name", ["regions.duckdb", "images.db", "main.duckdb", "temp.duckdb", "it's a $x.duckdb"])
def test_any_file_name_serves(tmp_path, name):
    with regionsql.connect(tmp_path / name) as db:
        db.ingest(scenes(tmp_path / "in", 2), workers=0)
        assert db.similar_regions(1, 1)[0].region_id == one(db, "SELECT region_id FROM similar_regions(1)") == 1


@pytest.mark.parametrize("call", ["SELECT other.region(1)", "SELECT other.image(1)", "FROM other.similar_regions(1)"])
def test_an_attached_macro_never_reads_another_librarys_tables(db, photo_library, tmp_path, call):
    db.ingest(scenes(tmp_path / "in", 1), workers=0)
    db.execute(f"ATTACH '{shutil.copy(photo_library, tmp_path / 'other.duckdb')}' (READ_ONLY)")
    with pytest.raises(duckdb.Error, match="use_this_library_first"):
        db.execute(call).fetchall()
    assert one(db, "USE other; SELECT image(1).path").endswith("astronaut.png")


def test_an_attached_copy_is_not_confused_with_its_original(editable, photo_library, tmp_path):
    editable.execute(f"ATTACH '{shutil.copy(photo_library, tmp_path / 'other.duckdb')}' (READ_ONLY)")
    for call in ("SELECT other.region(1)", "FROM other.similar_regions(1)"):
        with pytest.raises(duckdb.Error, match="two copies"):
            editable.execute(call).fetchall()
