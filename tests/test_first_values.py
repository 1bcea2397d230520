"""The first values in a struct column read right at once, and after a kill."""

import shutil

import duckdb
import pytest
from helpers import column, one, scenes
from toy_model import by_color

import regionsql
from regionsql.db import first_values
from regionsql.db.transactions import transaction
from regionsql.opening.files import STORAGE_VERSION


@pytest.fixture
def nulls(tmp_path):
    with duckdb.connect(tmp_path / "nulls.duckdb", config={"storage_compatibility_version": STORAGE_VERSION}) as db:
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
    "change", ["", "ALTER TABLE regions ADD COLUMN rowid VARCHAR; CHECKPOINT", "SET lock_configuration = true"]
)
def test_first_values_read_right_with_no_log_to_replay(nulls, tmp_path, change):
    nulls.execute(f"SET checkpoint_threshold = '1GiB'; {change}")
    add(nulls, 5000)
    assert is_read_right(nulls) and not (tmp_path / "nulls.duckdb.wal").exists()
    assert one(nulls, "SELECT current_setting('checkpoint_threshold')") == "1.0 GiB"


def test_other_commits_are_no_checkpoints(nulls, tmp_path):
    add(nulls, 5000, "NULL")
    assert (tmp_path / "nulls.duckdb.wal").exists()
    add(nulls, 10_000)
    for first, value in ((15_000, "{model: 1}"), (20_000, "NULL"), (25_000, "{model: 1}")):
        add(nulls, first, value)
        assert (tmp_path / "nulls.duckdb.wal").exists()


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("embedded")
    with regionsql.connect(folder / "embedded.duckdb") as db:
        db.ingest(scenes(folder / "photos", 3), workers=0)
        db.embed(by_color)
    return folder / "embedded.duckdb"


@pytest.fixture
def plain(crowd_file, tmp_path, monkeypatch):
    monkeypatch.setattr(first_values, "_owed", {})
    with regionsql.connect(shutil.copy(crowd_file, tmp_path)) as db:
        yield db


def leave_a_result_behind(db):
    """It must still see the rows as they were before an UPDATE."""
    db.execute("FROM regions, range(1000)").fetchone()
    with db.cursor() as other:
        other.execute("UPDATE tags SET tag = 7")


def test_merged_embeddings_stay_with_their_regions(plain, embedded):
    plain.merge(embedded)
    assert is_read_right(plain) and not first_values._owed


@pytest.mark.parametrize("next_step", [lambda db, folder: None, lambda db, folder: db.export(folder / "out")])
def test_an_unfinished_result_holds_the_checkpoint_off_only_until_the_next_step(plain, embedded, tmp_path, next_step):
    leave_a_result_behind(plain)
    plain.merge(embedded)
    assert first_values._owed
    next_step(plain, tmp_path)
    assert is_read_right(plain) and not first_values._owed


def test_a_result_that_had_to_be_ended_says_so(plain, embedded):
    leave_a_result_behind(plain)
    plain.merge(embedded)
    plain.tag(1, "mine")
    with pytest.raises(duckdb.InvalidInputException):
        plain.fetchone()


def test_nothing_is_copied_while_a_transaction_holds_it_off(plain, embedded, tmp_path):
    plain.execute("BEGIN; UPDATE tags SET tag = 7").merge(embedded)
    with pytest.raises(regionsql.LibraryError, match="end each transaction"):
        plain.export(tmp_path / "out")
    assert is_read_right(plain.commit()) and column(plain, "SELECT DISTINCT tag FROM tags") == [7]


def test_no_query_reads_them_while_another_cursor_holds_it_off(plain, embedded):
    with plain.cursor() as other:
        leave_a_result_behind(other)
        plain.merge(embedded)
        for ask in (lambda: plain.execute("FROM regions"), lambda: plain.similar_regions(1)):
            with pytest.raises(regionsql.LibraryError, match="misreads the new values of meaning"):
                ask()
    assert is_read_right(plain)


def test_a_relation_reads_right_once_the_transaction_has_ended(plain, embedded):
    rows = plain.table("regions").select("region_id, meaning")
    plain.execute("BEGIN; UPDATE tags SET tag = 7").merge(embedded)
    assert one(plain, "SELECT count(meaning) FROM regions") == 0
    plain.commit()
    assert (
        not first_values._owed and rows.fetchall() == plain.execute("SELECT region_id, meaning FROM regions").fetchall()
    )


def test_only_a_transaction_that_cannot_see_them_goes_on(plain, embedded):
    with plain.cursor() as later:
        later.begin()
        plain.execute("BEGIN; UPDATE tags SET tag = 7").merge(embedded)
        for ask in (
            lambda: later.execute("FROM regions"),
            lambda: later.table("regions"),
            lambda: plain.execute("COMMIT; FROM regions"),
        ):
            with pytest.raises(regionsql.LibraryError, match="misreads"):
                ask()
        later.rollback()
    assert is_read_right(plain.rollback())


def test_a_log_that_a_kill_has_left_is_settled_on_opening(plain, embedded, tmp_path):
    plain.execute("BEGIN; UPDATE tags SET tag = 7").merge(embedded)
    for ending in ("", ".wal"):
        shutil.copy(f"{plain.path}{ending}", tmp_path / f"killed.duckdb{ending}")
    killed = tmp_path / "killed.duckdb"
    with regionsql.connect(killed, read_only=True) as db, pytest.raises(regionsql.LibraryError, match="for writing"):
        db.execute("FROM regions")
    with regionsql.connect(killed) as db:
        assert is_read_right(db)
