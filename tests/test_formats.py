"""A library in each released format opens whole, and its values compare with new ones.

Run this file to add the current format's library to tests/formats.
"""

import hashlib
import json
import lzma
import re
import shutil
import tempfile
from pathlib import Path
from urllib.request import urlopen

import duckdb
import numpy as np
import pytest
from helpers import BLUE, GREEN, bands, cli, column, encoded, one, serving, stock_shell

import regionsql
from regionsql.db.statements import literal
from regionsql.format.additions import added_columns, added_tables
from regionsql.format.layout import Layout
from regionsql.format.schema import migrations
from regionsql.macros import scripts
from regionsql.macros.catalog import replaced_macros
from regionsql.macros.redefinitions import redefined

FOLDER = Path(__file__).with_name("formats")
CURRENT = len(migrations())
RELEASED = sorted(int(file.name.partition(".")[0]) for file in FOLDER.iterdir())
MACRO_DIGESTS = {
    1: "4ef43325d5410203",
    2: "9df04a48e7fe5062",
    3: "a8782c6901618cd9",
    4: "50de3af662bf363c",
    5: "ec3c9424b0eb0086",
    6: "c533162ec4c2507b",
    7: "ef73292576da896c",
    8: "21d9f90a3c4b09f9",
}


def pictures():
    """Textured, so that a change to what the cues mean shows."""
    ys, xs = np.indices((120, 160))
    weave = (0.9 + 0.1 * np.sin(xs + ys))[..., None]
    return {
        name: encoded((bands(*colors) * weave).astype(np.uint8))
        for name, colors in {"lake": (GREEN, BLUE), "meadow": (BLUE, GREEN)}.items()
    }


def add(db, name, content):
    return db.ingest(db.sql("SELECT ?, ?", params=[name, content]), workers=0)


def unpacked(version, folder):
    (path := folder / "old.duckdb").write_bytes(lzma.decompress((FOLDER / f"{version}.duckdb.xz").read_bytes()))
    return path


@pytest.mark.parametrize("version", RELEASED)
def test_a_released_library_opens_whole(version, tmp_path):
    with regionsql.connect(unpacked(version, tmp_path)) as db:
        assert db.check() == []
        assert column(db, "SELECT path || region_id FROM regions JOIN images USING (image_id) ORDER BY region_id") == [
            "lake1", "lake2", "meadow3", "meadow4",
        ]  # fmt: skip
        assert column(db, "FROM notes") == ["the user's own"]
        assert db.labels(2).shape == (120, 160)
        [best] = db.similar_images(pictures()["meadow"], k=1, layout=1)
        assert best.path == "meadow" and best.distance < 0.05
        assert add(db, "new", encoded(bands(BLUE))).added == 1
        assert one(db, "SELECT max(region_id) FROM regions") == 5


THEIRS = """
ALTER TABLE images ADD COLUMN stars INTEGER DEFAULT 3;
ALTER TABLE images ADD COLUMN GPS_LAT VARCHAR DEFAULT 'north';
CREATE TABLE former_paths AS SELECT 'mine' AS note;
CREATE TABLE marks (region_id BIGINT REFERENCES regions, photo BIGINT REFERENCES images, gps_lon VARCHAR);
INSERT INTO marks VALUES (3, 2, 'east');
CREATE TABLE albums (id INTEGER PRIMARY KEY, cover BIGINT REFERENCES images, twice AS (2 * id));
CREATE TABLE pages (album INTEGER REFERENCES albums);
INSERT INTO albums VALUES (1, 1); INSERT INTO pages VALUES (1);
COMMENT ON COLUMN albums.cover IS 'front';
CREATE INDEX by_album ON pages (album);
CREATE INDEX by_area ON regions (area);
CREATE VIEW large AS SELECT * FROM regions WHERE area > 0.4;
CREATE VIEW marked AS SELECT path, gps_lon FROM marks JOIN images ON photo = image_id;
"""
THEIR_ROWS = {
    "SELECT stars, gps_lat FROM images WHERE image_id = 1": [(3, "north")],
    "FROM former_paths": [("mine",)],
    "FROM marks": [(3, 2, "east")],
    "SELECT count(*) FROM large WHERE image_id < 3": [(4,)],
    "SELECT twice FROM pages JOIN albums ON id = album": [(2,)],
    "SELECT comment FROM duckdb_columns() WHERE column_name = 'cover'": [("front",)],
    "SELECT index_name FROM duckdb_indexes() ORDER BY 1": [("by_album",), ("by_area",)],
    "FROM marked": [("meadow", "east")],
}


@pytest.fixture
def lived_in(tmp_path):
    """A library of format 1, whose user has taken some of the names that came later."""
    with duckdb.connect(path := unpacked(1, tmp_path)) as connection:
        connection.execute(THEIRS)
    return path


def test_an_old_library_is_read_without_a_write(lived_in, tmp_path):
    before = lived_in.read_bytes()
    with regionsql.connect(lived_in, read_only=True) as db:
        assert {sql: db.cursor().execute(sql).fetchall() for sql in THEIR_ROWS} == THEIR_ROWS
        assert (db.info()["format_version"], db.check(), db.prune(dry_run=True)) == (1, [], [])
        for results in (db.similar_regions(3), db.similar_images(2), db.compose(["steelblue", "darkgreen"])):
            assert [str(row[0]) for row in results] == [row[0] for row in stock_shell(lived_in, results.sql)] != []
        by_colors = [row[:2] for row in db.similar_images(["steelblue", "darkgreen"])]
    with regionsql.connect(shutil.copy(lived_in, tmp_path / "migrated.duckdb")) as db:
        assert [row[:2] for row in db.similar_images(["steelblue", "darkgreen"])] == by_colors != []
    assert "meadow" in cli("search", lived_in, "3").stdout
    with serving(lived_in) as address:
        assert json.load(urlopen(f"{address}api/search", b'{"view": "region", "id": 3}'))["cards"]
    assert lived_in.read_bytes() == before


def test_the_user_keeps_their_names_through_a_migration(lived_in):
    with regionsql.connect(lived_in) as db:
        assert (db.info()["format_version"], add(db, "new", encoded(bands(BLUE))).added) == (CURRENT, 1)
        assert {sql: db.execute(sql).fetchall() for sql in THEIR_ROWS} == THEIR_ROWS
        assert one(db, "SELECT renamed FROM regionsql_library") == ["former_paths", "gps_lat", "gps_lon"]
        assert (one(db, "SELECT count(regionsql_gps_lat) FROM images"), db.check()) == (0, [])
        with pytest.raises(duckdb.ConstraintException):
            db.execute("INSERT INTO marks VALUES (99, 1, '')")


@pytest.mark.parametrize("version", RELEASED)
def test_the_layout_lists_what_a_released_format_has(version, tmp_path):
    with duckdb.connect(unpacked(version, tmp_path)) as connection:
        layout = Layout.of(connection)
        assert set(column(connection, "SELECT table_name FROM duckdb_tables()")) - {"notes"} == set(layout.tables)
        for table in set(layout.tables) - {"regionsql_library"}:
            assert connection.table(table).columns == layout.columns(table)


def test_the_layout_lists_what_the_migrations_make(db):
    listed = (
        "SELECT table_name, column_name, data_type FROM duckdb_columns() SEMI JOIN duckdb_tables() USING (table_oid)"
    )
    made = {(table, name): duckdb.sqltype(kind) for table, name, kind in db.execute(listed).fetchall()}
    layout = Layout(CURRENT, "")
    declared = {(table, name) for table in layout.tables for name in layout.columns(table)}
    assert made.keys() == declared | {("regionsql_library", name) for name in ("macro_version", "renamed")}
    types = {(each.table, each.name): each.type for each in added_columns().values()}
    types |= {(each.name, name): kind for each in added_tables().values() for name, kind in each.types.items()}
    assert {place: duckdb.sqltype(kind) for place, kind in types.items()} == {place: made[place] for place in types}


def test_a_migration_fills_in_what_an_ingest_would(editable):
    fill = added_columns()["scene_adcs"].fill
    assert one(editable, f"SELECT bool_and(scene_adcs = {fill}) FROM images")
    mixed = """SELECT avg(l) FROM (SELECT sum(l * share * area) / sum(share * area) AS l
        FROM shades JOIN regions USING (region_id) GROUP BY image_id)"""
    whole = "SELECT avg(list_sum([s.l * s.share FOR s IN scene_adcs.shades])) FROM images"
    assert one(editable, whole) == pytest.approx(one(editable, mixed), abs=0.1)


def test_older_macros_are_mended_without_a_new_format(editable):
    for name, definition in {"color_name": "(c) AS 'wrong'", "_rq_old": "() AS 1"}.items():
        ours = literal(scripts.former_comments()[0])
        editable.execute(f"CREATE OR REPLACE MACRO {name}{definition}; COMMENT ON MACRO {name} IS {ours}")
    editable.execute("UPDATE regionsql_library SET macro_version = 1, macros = macros || ['_rq_old']").close()
    for read_only in (True, False):
        with regionsql.connect(editable.path, read_only) as db:
            assert one(db.cursor(), "SELECT color_name('red')") == "red"
    gone = "SELECT color_name('red'), count(*) FROM duckdb_functions() WHERE function_name = '_rq_old'"
    assert stock_shell(editable.path, gone) == [["red", "0"]]


@pytest.mark.parametrize("version", RELEASED)
def test_a_released_macro_is_not_taken_for_the_users(version, tmp_path):
    """If it is, its comment belongs in schema/stored/former_comments.txt."""
    with duckdb.connect(unpacked(version, tmp_path)) as connection:
        assert replaced_macros(connection) == set()


@pytest.mark.parametrize("version", RELEASED)
def test_an_older_library_has_no_bands(version, tmp_path):
    with regionsql.connect(unpacked(version, tmp_path), read_only=True) as old:
        assert one(old, "SELECT count(band(r, 'nir')) + count(band(r, 4)) FROM regions r") == 0


def test_format_2_is_searched_by_the_index_when_read_only(tmp_path):
    with regionsql.connect(unpacked(2, tmp_path), read_only=True) as old:
        assert old.similar_regions(1).route == "sweep"
        assert redefined(old._connection, old._session.layout) == set()
        assert old.check() == []


def test_a_change_to_the_macros_raises_their_version():
    """Or old libraries would keep the old macros. Computed constants are rounded, as processors differ."""
    sql = re.sub(r"--.*|\s+", "", scripts.pure_macros() + scripts.lookups("x", **Layout(0, "").later_names()))
    rounded = re.sub(r"-?\d+\.\d+(e[-+]\d+)?", lambda number: f"{round(float(number[0]), 4) + 0}", sql)
    assert MACRO_DIGESTS[scripts.MACRO_VERSION] == hashlib.sha256(rounded.encode()).hexdigest()[:16]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        with regionsql.connect(file := Path(scratch, "new.duckdb")) as library:
            for picture in pictures().items():
                add(library, *picture)
            library.execute("CREATE TABLE notes AS SELECT 'the user''s own' AS note")
        with (FOLDER / f"{CURRENT}.duckdb.xz").open("xb") as packed:
            packed.write(lzma.compress(file.read_bytes()))
