"""Users' tables and columns through `merge` and `export`."""

import lzma
import shutil

import duckdb
import pytest
from helpers import ROOT, column, dump, one, scenes

import regionsql

PLACE = "path || '#' || label"
THEIRS = f"""
CREATE TYPE mood AS ENUM ('calm', 'wild');
CREATE SEQUENCE numbers;
CREATE MACRO twice(x, times := 2) AS x * times;
CREATE MACRO "some ""tags"(n) AS TABLE SELECT n;
CREATE SCHEMA "my work";
ALTER TABLE images ADD COLUMN "my note" VARCHAR DEFAULT 'none';
ALTER TABLE images ADD COLUMN region_id BIGINT;
ALTER TABLE regions ADD COLUMN vector FLOAT[2];
ALTER TABLE edges ADD COLUMN feel mood;
UPDATE images SET "my note" = if(path LIKE '%3.png', NULL, path),
    region_id = (SELECT max(region_id) FROM regions r WHERE r.image_id = images.image_id);
UPDATE regions SET vector = [area, label];
UPDATE edges SET feel = 'wild';
COMMENT ON COLUMN images."my note" IS 'It''s mine';
CREATE TABLE tags (
    id INTEGER DEFAULT nextval('numbers'), spot BIGINT PRIMARY KEY REFERENCES regions (region_id),
    place VARCHAR NOT NULL CHECK (place != ''), n INTEGER DEFAULT twice(4), size AS (len(place)));
COMMENT ON TABLE tags IS 'Tags';
INSERT INTO tags (spot, place) SELECT r.region_id, {PLACE} FROM regions r JOIN images USING (image_id);
CREATE TABLE votes (tag BIGINT REFERENCES tags (spot), place VARCHAR);
INSERT INTO votes SELECT spot, place FROM tags, range(2);
CREATE TABLE "my work"."a/b" AS
SELECT image_id::INTEGER AS Image_ID, list(spot ORDER BY place DESC) AS region_ids, list(place ORDER BY place DESC) AS places
FROM tags JOIN regions ON region_id = spot GROUP BY image_id UNION ALL VALUES (NULL, [], []), (NULL, NULL, NULL);
CREATE TABLE tree (name VARCHAR PRIMARY KEY, parent VARCHAR REFERENCES tree (name));
INSERT INTO tree VALUES ('a', NULL); INSERT INTO tree VALUES ('b', 'a'); INSERT INTO tree VALUES ('c', 'b');
CREATE TABLE kinds AS
SELECT * EXCLUDE (large_enum, empty_struct, tuple, geometry, timestamp_tz_ns), '{{"a": 1}}'::JSON AS j FROM test_all_types();
CREATE UNIQUE INDEX one_place ON tags (place);
CREATE VIEW z AS SELECT place, twice(n) AS n FROM tags;
CREATE VIEW a AS FROM z;
CREATE TABLE gone (n INTEGER); CREATE VIEW broken AS FROM gone; DROP TABLE gone;
"""


@pytest.fixture
def files(tmp_path):
    return scenes(tmp_path / "in", 6)


@pytest.fixture
def target(db, files):
    db.ingest([files[5], files[2]], workers=0)
    return db


def source(path, files, sql):
    with regionsql.connect(path) as db:
        db.ingest(files, workers=0)
        db.execute(sql)
    return path


def facts(db):
    """All that the user added, with each id as the place that it names."""
    place = "(SELECT path || '#' || label FROM regions r JOIN images USING (image_id) WHERE r.region_id = {})"
    queries = [
        f"""SELECT path, "my note", {place.format("i.region_id")} FROM images i WHERE path NOT LIKE '%5.png'""",
        f"SELECT {PLACE}, vector FROM regions JOIN images USING (image_id) WHERE vector IS NOT NULL",
        "SELECT count(feel) FROM edges",
        f"SELECT * REPLACE ({place.format('spot')} AS spot) FROM tags",
        f"SELECT place, {place.format('tag')} FROM votes",
        f"""SELECT path, places, region_ids IS NULL, {place.format("region_ids[1]")}, {place.format("region_ids[-1]")}
            FROM "my work"."a/b" LEFT JOIN images USING (image_id)""",
        "FROM tree",
        "SELECT COLUMNS(*)::VARCHAR FROM kinds",
        "FROM a",
        """FROM "some ""tags"(twice(3))""",
        "SELECT sql, comment FROM duckdb_tables() WHERE table_name IN ('tags', 'votes', 'a/b', 'tree', 'kinds')",
        "SELECT data_type, column_default, comment FROM duckdb_columns() WHERE column_name IN ('my note', 'vector', 'feel')"
        " AND schema_name = 'main'",
        "SELECT sql FROM duckdb_indexes()",
        "SELECT 'calm'::mood",
    ]
    return [db.execute(f"FROM ({query}) ORDER BY ALL").fetchall() for query in queries]


@pytest.mark.parametrize("exported", [False, True])
def test_everything_arrives_once(target, files, tmp_path, exported):
    path = source(tmp_path / "a.duckdb", files[:4], THEIRS)
    with regionsql.connect(path, read_only=True) as other:
        expected, paths = facts(other), dict(other.execute("SELECT image_id, path FROM images").fetchall())
        path = other.export(tmp_path / "out") if exported else path
    for _ in range(2):
        report = target.merge(path)
        assert list(report.warnings) == [f"view broken of {path}"]
        for found, wanted in zip(facts(target), expected, strict=True):
            assert found == wanted
    images = [row for row in report.ids.to_pylist() if row["kind"] == "image"]
    assert {row["old_id"]: str(target.file(row["new_id"])) for row in images} == paths
    assert one(target, "SELECT nextval('numbers') > (SELECT max(id) FROM tags)")
    assert target.check() == []


def test_two_sources_share_tables_columns_and_sequences(target, files, tmp_path):
    sql = """CREATE SEQUENCE s START {}; CREATE TABLE t AS SELECT image_id, path, nextval('s') AS n FROM images;
        ALTER TABLE images ADD COLUMN note VARCHAR; UPDATE images SET note = path"""
    parts = [source(tmp_path / f"{n}.duckdb", files[n : n + 2], sql.format(1 + 100 * n)) for n in (0, 3)]
    assert target.merge(*parts).warnings == {}
    assert one(target, "SELECT count(*) FROM t JOIN images USING (image_id, path) WHERE note = path") == 4
    assert one(target, "SELECT nextval('s')") == 303


def test_a_sequence_keeps_its_schema_and_any_name(target, files, tmp_path):
    sql = """CREATE SCHEMA mine; CREATE SEQUENCE mine."from START 7" INCREMENT BY -2 START -{};
        CREATE TABLE t (n BIGINT DEFAULT nextval('mine."from START 7"')); INSERT INTO t DEFAULT VALUES"""
    parts = [source(tmp_path / f"{n}.duckdb", files[n], sql.format(10 * n)) for n in (1, 2)]
    assert target.merge(*parts).warnings == {}
    assert column(target, "INSERT INTO t DEFAULT VALUES; FROM t ORDER BY n") == [-22, -20, -10]


def test_an_id_of_nothing_stays_an_id_of_nothing(target, files, tmp_path):
    sql = "CREATE TABLE t AS FROM (VALUES (2, [1, NULL, 2], 'a'), (1, [], '1')) t(image_id, image_ids, region_id)"
    report = target.merge(source(tmp_path / "a.duckdb", files[0], sql))
    region = one(target, "SELECT min(region_id) FROM regions WHERE image_id = 3")
    assert target.execute("FROM t").fetchall() == [(-2, [3, None, -2], "a"), (3, [], str(region))]
    assert len(report.warnings) == 2


NOTE = "ALTER TABLE images ADD COLUMN note {}; UPDATE images SET note = {}"
KEYED = "CREATE TABLE t (id INTEGER PRIMARY KEY, word VARCHAR); INSERT INTO t VALUES (1, '{}')"


@pytest.mark.parametrize(
    ("ours", "theirs", "message"),
    [
        (NOTE.format("INTEGER", 1), NOTE.format("INTEGER", 2), "images.note .* holds '2', and this library '1'"),
        (NOTE.format("INTEGER", 1), NOTE.format("DOUBLE", 1), "it is DOUBLE, and this library's is INTEGER"),
        ("CREATE TABLE t (a INTEGER)", "CREATE TABLE T (b DATE)", "it has b DATE where this library's has a INTEGER"),
        (KEYED.format("a"), KEYED.format("b"), "table t of .* nothing was merged.*[Dd]uplicate key"),
        ("SELECT 1", "CREATE TABLE t AS SELECT '[1]' AS region_ids", "can be renumbered"),
        ("SELECT 1", "CREATE TABLE t AS SELECT 99::UINTEGER AS image_id", "-99"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(target, files, tmp_path, ours, theirs, message):
    target.execute(ours)
    before = dump(target), column(target, "SELECT sql FROM duckdb_tables() ORDER BY 1")
    with pytest.raises(regionsql.LibraryError, match=message):
        target.merge(source(tmp_path / "a.duckdb", files[:3], theirs))
    assert (dump(target), column(target, "SELECT sql FROM duckdb_tables() ORDER BY 1")) == before


def test_regions_that_differ_matter_only_where_they_are_used(target, files, tmp_path):
    target.execute("UPDATE images SET tile_x = 8, tile_y = 0")
    sql = "CREATE TABLE t AS SELECT region_id FROM regions JOIN images USING (image_id) WHERE path LIKE '%0.png'"
    assert target.merge(source(tmp_path / "a.duckdb", files[:3], sql)).ids["new_id"].null_count


def test_our_later_tables_and_columns_travel(target, files, tmp_path):
    sql = """UPDATE images SET gps_lon = 4; INSERT INTO former_paths VALUES (1, '/old.png', 1);
        INSERT INTO ingested_folders BY NAME SELECT '/drive' AS path, ['*.tmp'] AS exclude"""
    path = source(tmp_path / "a.duckdb", files[0], sql)
    target.merge(path, path)
    assert target.execute(
        "SELECT former_paths.path, gps_lon FROM former_paths JOIN images USING (image_id)"
    ).fetchall() == [("/old.png", 4)]
    assert column(target, "SELECT \"exclude\" FROM ingested_folders WHERE path = '/drive'") == [["*.tmp"]]


def test_format_1_merges_and_is_not_written(db, tmp_path):
    old = tmp_path / "old.duckdb"
    old.write_bytes(lzma.decompress((ROOT / "tests/formats/1.duckdb.xz").read_bytes()))
    (tmp_path / "export").mkdir()
    with duckdb.connect(old) as plain:
        plain.execute(
            """ALTER TABLE images ADD COLUMN gps_lon VARCHAR; UPDATE images SET gps_lon = path;
            CREATE TABLE former_paths AS SELECT image_id, path FROM images; CREATE VIEW mine AS FROM former_paths"""
        )
        count = one(plain, "SELECT count(*) FROM images")
        # As version 0.1.0 exported.
        for table in (
            "images",
            "regions",
            "edges",
            "previews",
            "ingest_errors",
            "ingest_settings",
            "regionsql_library",
        ):
            plain.execute(f"COPY {table} TO '{tmp_path}/export/{table}.parquet'")
    before, migrated = old.read_bytes(), shutil.copy(old, tmp_path / "migrated.duckdb")
    regionsql.connect(migrated).close()

    db.merge(tmp_path / "export")
    assert one(db, "SELECT count(*) FROM images WHERE user_gps_lon = path AND gps_lon IS NULL") == count
    assert "means something else" in db.merge(old, migrated).warnings[f"view mine of {old}"]
    assert one(db, "SELECT count(*) FROM user_former_paths JOIN images USING (image_id, path)") == count
    assert db.check() == [] and old.read_bytes() == before


def test_not_null_comes_where_it_can_hold(target, files, tmp_path):
    sql = "ALTER TABLE images ADD COLUMN stars INTEGER DEFAULT 0; ALTER TABLE images ALTER stars SET NOT NULL"
    assert target.merge(source(tmp_path / "a.duckdb", files[0], sql)).warnings == {}
    with pytest.raises(duckdb.ConstraintException):
        target.execute("UPDATE images SET stars = NULL")


def test_a_manifest_replaces_nothing(target, files, tmp_path):
    with regionsql.connect(source(tmp_path / "a.duckdb", files[0], "CREATE TABLE t (n INTEGER)")) as other:
        manifest = other.export(tmp_path / "out") / "regionsql_manifest.json"
    manifest.write_text(manifest.read_text().replace("CREATE TABLE t", "CREATE OR REPLACE TABLE edges"))
    with pytest.raises(regionsql.LibraryError, match="not one definition"):
        target.merge(manifest.parent)
    manifest.write_text("{")
    with pytest.raises(regionsql.LibraryError, match="is damaged"):
        target.merge(manifest.parent)
