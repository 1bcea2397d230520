"""The first values in a struct column read right at once, and after a kill."""

import shutil
from contextlib import suppress
from functools import partial

import duckdb
import pytest
from helpers import column, one, scenes
from toy_model import by_color

import regionsql
from regionsql.db import first_values
from regionsql.db.first_values import settle, unstored_until_commit
from regionsql.db.transactions import transaction
from regionsql.opening.files import STORAGE_VERSION


@pytest.fixture
def nulls(request, tmp_path):
    version = getattr(request, "param", STORAGE_VERSION)
    with duckdb.connect(tmp_path / "nulls.duckdb", config={"storage_compatibility_version": version}) as db:
        db.execute(
            """CREATE TABLE regions (region_id INTEGER PRIMARY KEY, meaning STRUCT(model INTEGER));
            INSERT INTO regions SELECT range, NULL FROM range(5000); CHECKPOINT"""
        )
        yield db


def add(connection, first, value="{model: range}"):
    with transaction(connection):
        connection.execute(
            f"INSERT INTO regions (region_id, meaning) SELECT range, {value} FROM range({first}, {first + 5000})"
        )


def dead_rows(connection, table="regions"):
    stored = f"SELECT sum(count) FROM pragma_storage_info('{table}') WHERE column_path = '[0]'"
    return one(connection, stored) - one(connection, f"SELECT count(*) FROM {table}")


def killed(path):
    """The files as they are now."""
    for ending in ("", ".wal"):
        with suppress(FileNotFoundError):
            shutil.copy(f"{path}{ending}", f"{path}.killed{ending}")
    return f"{path}.killed"


def is_read_right(db):
    """Whole, as by its fields."""
    whole = db.execute("SELECT region_id, meaning FROM regions").fetchall()
    fields = db.execute("SELECT region_id, meaning.model FROM regions").fetchall()
    assert any(model for _, model in fields)
    return [(key, meaning and meaning["model"]) for key, meaning in whole] == fields


def test_duckdb_still_has_the_fault(nulls):
    """Once it has not, db/first_values.py can go."""
    nulls.execute("INSERT INTO regions SELECT range, {model: range} FROM range(5000, 10000)")
    assert not is_read_right(nulls)


@pytest.mark.parametrize(
    "change",
    [
        "",
        "ALTER TABLE regions ADD COLUMN rowid VARCHAR",
        "ALTER TABLE regions ADD COLUMN note VARCHAR DEFAULT 'mine'; CREATE INDEX notes ON regions (note)",
        "DELETE FROM regions WHERE region_id % 3 = 0",
        "CREATE TABLE mine (id INTEGER REFERENCES regions (region_id)); INSERT INTO mine VALUES (1), (4000)",
    ],
)
def test_the_nulls_are_moved_once_though_no_checkpoint_can_be_made(nulls, tmp_path, change):
    nulls.execute(f"{change}; CHECKPOINT")
    catalog = "SELECT sql FROM duckdb_tables() WHERE NOT temporary UNION SELECT sql FROM duckdb_indexes() ORDER BY 1"
    old = "FROM regions WHERE region_id < 5000 ORDER BY region_id"
    before, dead = (column(nulls, catalog), nulls.execute(old).fetchall()), dead_rows(nulls)
    with nulls.cursor() as other:
        other.execute("BEGIN; CREATE TABLE theirs (n INTEGER)")
        add(nulls, 5000)
        moved = dead_rows(nulls) - dead
        add(nulls, 10_000, "NULL")
        add(nulls, 15_000)
        assert is_read_right(nulls) and 0 < moved == dead_rows(nulls) - dead <= 4096
        assert (column(nulls, catalog), nulls.execute(old).fetchall()) == before
        with duckdb.connect(killed(tmp_path / "nulls.duckdb"), read_only=True) as replayed:
            settle(replayed)
            assert is_read_right(replayed)
    assert is_read_right(nulls.execute("CHECKPOINT"))


@pytest.mark.parametrize("nulls", ["v2.0.0"], indirect=True)
def test_a_file_of_the_newest_storage_version_needs_no_help(nulls):
    add(nulls, 5000)
    assert is_read_right(nulls) and not dead_rows(nulls)


@pytest.mark.parametrize(
    ("kind", "old", "new", "field"),
    [
        ("STRUCT(a INTEGER)", "NULL", "{a: range}", "a"),
        ('STRUCT(a INTEGER, "b\'s" STRUCT(c INTEGER)) NOT NULL', "(1, NULL)", "(1, {c: range})", '"b\'s".c'),
    ],
)
@pytest.mark.parametrize("table", ["images", '"My notes"'])
def test_any_table_and_any_depth(nulls, table, kind, old, new, field):
    nulls.execute(
        f"""CREATE TABLE {table} (image_id INTEGER PRIMARY KEY, twice AS (2 * image_id), box {kind});
        INSERT INTO {table} SELECT range, {old} FROM range(5000); CHECKPOINT"""
    )
    with transaction(nulls):
        nulls.execute(f"INSERT INTO {table} SELECT range, {new} FROM range(5000, 5010)")
    whole = f"WITH whole AS MATERIALIZED (SELECT image_id, box, box::VARCHAR FROM {table}) FROM whole"
    assert one(nulls, f"SELECT count(*) FROM ({whole}) WHERE box.{field} = image_id") == 10
    assert one(nulls, f"SELECT count(*) FROM {table}") == 5010


def test_values_behind_a_large_insert_of_nulls(nulls):
    nulls.execute("SET checkpoint_threshold = '1GiB'; CREATE TABLE ids AS FROM range(10_000, 290_000); CHECKPOINT")
    with unstored_until_commit(nulls), transaction(nulls):
        nulls.execute("INSERT INTO regions SELECT range, NULL FROM ids")
        nulls.execute("INSERT INTO regions SELECT range, {model: range} FROM range(300_000, 300_010)")
    assert is_read_right(nulls) and one(nulls, "SELECT count(*) FROM regions WHERE meaning.model = region_id") == 10


@pytest.mark.parametrize(("stored", "moved"), [(122_880, 0), (122_880 + 2047, 0), (240_000, 116_736)])
def test_only_the_last_row_group_is_moved(nulls, stored, moved):
    nulls.execute(f"INSERT INTO regions SELECT range, NULL FROM range(5000, {stored}); CHECKPOINT")
    for first in (300_000, 310_000):
        add(nulls, first)
        assert is_read_right(nulls) and dead_rows(nulls) == moved
        nulls.execute("CHECKPOINT")


def test_more_nulls_move_nothing(nulls):
    add(nulls, 5000, "NULL")
    assert not dead_rows(nulls)


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("embedded")
    with regionsql.connect(folder / "embedded.duckdb") as db:
        db.ingest(scenes(folder / "photos", 3), workers=0)
        db.embed(by_color)
    return folder / "embedded.duckdb"


@pytest.fixture
def plain(crowd_file, tmp_path):
    with regionsql.connect(shutil.copy(crowd_file, tmp_path)) as db:
        yield db


def test_merged_embeddings_stay_with_their_regions(plain, embedded):
    count = one(plain, "SELECT count(*) FROM regions")
    warning = plain.merge(embedded).warnings["not embedded"]
    assert is_read_right(plain) and warning.startswith(f"{count:,} regions: run embed")


@pytest.mark.parametrize(
    "reader",
    [lambda db: db, lambda db: db.cursor(), lambda db: duckdb.connect(db.path)],
    ids=["own", "cursor", "plain"],
)
def test_so_they_do_beside_an_unfinished_result(plain, embedded, reader):
    plain.execute("CREATE TABLE mine (id BIGINT REFERENCES regions (region_id)); INSERT INTO mine VALUES (1)")
    rows, count = plain.table("regions").select("region_id, meaning"), one(plain, "SELECT count(*) FROM regions")
    with reader(plain) as other:
        other.execute("SELECT region_id FROM regions").fetchone()
        plain.merge(embedded)
        after_a_kill = killed(plain.path)
        assert len(other.fetchall()) == count - 1
        assert rows.fetchall() == plain.execute("SELECT region_id, meaning FROM regions").fetchall()
        assert is_read_right(plain) and dead_rows(plain) and column(plain, "FROM mine") == [1]
    with regionsql.connect(after_a_kill, read_only=True) as db:
        assert is_read_right(db)


FILL = "UPDATE regions SET box = {a: region_id, b: [1]} WHERE region_id < 9"
REWRITE = "UPDATE regions SET labels = ['mine']"


@pytest.fixture
def boxed(plain):
    return plain.execute(
        "ALTER TABLE regions ADD box STRUCT(a BIGINT, b INTEGER[]); ALTER TABLE regions ADD labels TEXT[]; CHECKPOINT"
    )


def has_its_boxes(db, rows="regions"):
    boxes = db.execute(f"SELECT region_id, box FROM {rows}").fetchall()
    return {key: box["a"] for key, box in boxes if box} == {key: key for key in range(1, 9)}


@pytest.mark.parametrize(
    "fill",
    [
        lambda db: db.execute(FILL),
        lambda db: db.sql(FILL),
        lambda db: db.begin().execute(FILL).commit(),
        lambda db: db.cursor().execute(f"{FILL} RETURNING region_id").fetchone(),
        lambda db: db.begin().execute(FILL).execute("COMMIT; BEGIN"),
        lambda db: db.execute(f"WITH filled AS ({FILL} RETURNING region_id) FROM filled"),
        lambda db: db.table("images").query("those", FILL),
        lambda db: db.table("images").query("those", f"WITH filled AS ({FILL} RETURNING 1) FROM filled").fetchall(),
        lambda db: db.executemany(f"{FILL}; {REWRITE} WHERE region_id > ?", [[0]]),
        lambda db: db.execute("UPDATE regions SET labels = [] WHERE region_id = 99").execute(FILL),
        lambda db: db.execute(f"PREPARE fill AS {FILL}").execute("EXECUTE fill"),
        lambda db: db.table("regions").update(
            {"box": duckdb.SQLExpression("{a: region_id, b: [1]}")}, condition=duckdb.SQLExpression("region_id < 9")
        ),
    ],
)
def test_the_users_own_first_values_read_right_and_outlast_the_next_update(boxed, fill):
    fill(boxed)
    assert has_its_boxes(boxed) and has_its_boxes(boxed.execute(REWRITE))


@pytest.mark.parametrize("method", ["execute", "sql", "rows"])
def test_so_they_do_within_one_script(boxed, method):
    rows = getattr(boxed, method)(f"{FILL};; -- Twice.\n{REWRITE}; SELECT count(box.a) FROM regions; -- Done.")
    assert rows.fetchall() == [(8,)] and has_its_boxes(boxed)


def test_a_write_keeps_its_result_and_few_list_the_storage(boxed, monkeypatch):
    settled = []
    monkeypatch.setattr(first_values, "settle", lambda connection: settled.append(settle(connection)))
    assert boxed.execute("UPDATE regions SET labels = [] WHERE region_id < 3").fetchall() == [(2,)] and not settled
    assert boxed.execute(FILL).fetchall() == [(8,)] and len(settled) == 1


def test_nothing_reads_them_while_the_checkpoint_is_held_off(boxed, tmp_path):
    with boxed.cursor() as reader:
        reader.execute("BEGIN TRANSACTION READ ONLY; SELECT count(*) FROM regions").fetchall()
        boxed.execute(FILL)
        export = partial(boxed.export, tmp_path / "out.csv", "FROM regions")
        search = partial(boxed.execute, "SELECT box FROM regions ORDER BY adcs_dist(adcs, region(1).adcs) LIMIT 3")
        for step in (partial(boxed.execute, REWRITE), search, partial(has_its_boxes, boxed), export):
            with pytest.raises(regionsql.LibraryError, match=r"regions\.box in .*\.duckdb"):
                step()
        boxed.execute("SET threads = 2; BEGIN TRANSACTION READ ONLY; COMMIT")
        reader.commit()
    assert has_its_boxes(boxed.execute(REWRITE))


@pytest.mark.parametrize("step", ["merge", "export", "query"])
def test_what_a_plain_connection_left_misread_is_not_copied(boxed, embedded, tmp_path, step):
    with duckdb.connect(boxed.path) as other:
        other.execute(FILL)
    if step == "merge":
        boxed.merge(embedded)
        assert has_its_boxes(boxed)
    elif step == "export":
        assert has_its_boxes(boxed, f"'{boxed.export(tmp_path / 'out')}/regions.parquet'")
    else:
        assert has_its_boxes(boxed, f"'{boxed.export(tmp_path / 'out.parquet', 'SELECT region_id, box FROM regions')}'")


def test_a_log_that_another_program_has_left_is_settled_on_opening(plain):
    with duckdb.connect(plain.path) as other:
        other.execute("UPDATE regions SET meaning = {model: 1, vector: [1], best: 0} WHERE region_id < 5")
    path = killed(plain.path)
    with pytest.raises(regionsql.LibraryError, match="run CHECKPOINT on it"):
        regionsql.connect(path, read_only=True)
    with regionsql.connect(path) as db:
        assert is_read_right(db)
