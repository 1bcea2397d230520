"""The first values in a struct column read right at once, and after a kill."""

import shutil

import duckdb
import pytest
from helpers import column, one, scenes
from toy_model import by_color

import regionsql
from regionsql.db.transactions import transaction

WHOLE = "SELECT meaning FROM regions ORDER BY region_id"


@pytest.fixture
def nulls(tmp_path):
    with duckdb.connect(tmp_path / "nulls.duckdb") as connection:
        connection.execute(
            """CREATE TABLE regions (region_id INTEGER PRIMARY KEY, meaning STRUCT(model INTEGER));
            INSERT INTO regions SELECT range, NULL FROM range(5000); CHECKPOINT"""
        )
        yield connection


def add(connection, first, value="{model: range}"):
    with transaction(connection):
        connection.execute(
            f"INSERT INTO regions (region_id, meaning) SELECT range, {value} FROM range({first}, {first + 5000})"
        )


@pytest.mark.parametrize("change", ["", "ALTER TABLE regions ADD COLUMN rowid VARCHAR; CHECKPOINT"])
def test_first_values_read_right_with_no_log_to_replay(nulls, tmp_path, change):
    nulls.execute(f"SET checkpoint_threshold = '1GiB'; {change}")
    add(nulls, 5000)
    rows = nulls.execute("SELECT region_id, meaning FROM regions").fetchall()
    assert rows == [(each, {"model": each} if each >= 5000 else None) for each in range(10_000)]
    assert not (tmp_path / "nulls.duckdb.wal").exists()
    assert one(nulls, "SELECT current_setting('checkpoint_threshold')") == "1.0 GiB"


def test_other_commits_are_no_checkpoints(nulls, tmp_path):
    add(nulls, 5000, "NULL")
    assert (tmp_path / "nulls.duckdb.wal").exists()
    add(nulls, 10_000)
    for first, value in ((15_000, "{model: 1}"), (20_000, "NULL"), (25_000, "{model: 1}")):
        add(nulls, first, value)
        assert (tmp_path / "nulls.duckdb.wal").exists()


def test_merged_embeddings_stay_with_their_regions(crowd_file, tmp_path):
    with regionsql.connect(other := tmp_path / "other.duckdb") as db:
        db.ingest(scenes(tmp_path / "photos", 3), workers=0)
        db.embed(by_color)
        theirs = column(db, WHOLE)
    with regionsql.connect(shutil.copy(crowd_file, tmp_path)) as db:
        db.merge(other)
        merged = db.execute("SELECT region_id, meaning FROM regions").fetchall()
    assert [meaning for _, meaning in sorted(merged) if meaning] == theirs
