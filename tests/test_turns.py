"""What a user writes is never lost to a job that rewrites rows meanwhile."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import duckdb
import pandas as pd
import pytest
from helpers import column, one, scenes
from toy_model import by_color

import regionsql
from regionsql.db import turns
from regionsql.db.transactions import transaction

ENDLESS = "SELECT sum(hash(range)) FROM range(100_000_000_000)"
MINE = "UPDATE regions SET class = 'mine'; UPDATE images SET camera = 'mine'"


@pytest.fixture
def library(db, tmp_path):
    scenes(tmp_path / "photos", 3)
    db.ingest(tmp_path / "photos", workers=0)
    return db


def prune(db, folder):
    (folder / "photos").joinpath(column(db, "SELECT min(path) FROM images")[0]).unlink(missing_ok=True)
    db.prune(force=True)


def merge(db, folder):
    with regionsql.connect(folder / "other.duckdb") as other:
        other.ingest(scenes(folder / "others", 1, start=9), workers=0)
    db.merge(folder / "other.duckdb")


def add(db, folder):
    db.ingest(scenes(folder / "more", 1, start=9), workers=0)


def embed(db, folder):
    db.embed(by_color)


@pytest.mark.parametrize("step", [add, embed, prune, merge])
@pytest.mark.parametrize("holder", [lambda db: db, lambda db: db.cursor(), lambda db: regionsql.connect(db.path)])
def test_no_job_runs_under_an_open_transaction(library, tmp_path, step, holder):
    with holder(library) as theirs:
        theirs.execute("BEGIN; UPDATE regions SET class = 'mine'").abort()  # That ends only a result.
        with pytest.raises(regionsql.LibraryError, match="commit or roll back"):
            step(library, tmp_path)
        theirs.commit()
        assert column(library, "SELECT DISTINCT class FROM regions") == ["mine"]
        step(library, tmp_path)


def fail_to_commit(db):
    db.execute("CREATE TABLE once (n INTEGER PRIMARY KEY); BEGIN; INSERT INTO once VALUES (1)")
    db.cursor().execute("INSERT INTO once VALUES (1)")
    with pytest.raises(duckdb.Error):
        db.commit()


def close_its_parent(db):
    with db.cursor() as parent:
        return parent.cursor().begin()


def stop_by_ctrl_c(db):
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        db.execute(f"BEGIN; COMMIT; CREATE TABLE sums AS {ENDLESS}")


def fail_to_roll_back(db):
    with pytest.raises(duckdb.Error):
        db.rollback()


def commit_before_a_typo(db):
    with pytest.raises(duckdb.ParserException):
        db.begin().execute(f"{MINE}; COMMIT; SELEC 1")


@pytest.mark.parametrize(
    "past",
    [
        lambda db: db.cursor().execute("BEGIN TRANSACTION READ ONLY; -- A reader.\nSELECT count(*) FROM regions"),
        commit_before_a_typo,
        lambda db: db.execute("BEGIN; END"),
        lambda db: db.cursor().begin().close(),
        lambda db: db.cursor().begin() and None,
        lambda db: db.execute("SELECT count(*) FROM regions").fetchone(),
        close_its_parent,
        stop_by_ctrl_c,
        fail_to_commit,
        fail_to_roll_back,
    ],
)
def test_a_transaction_that_has_ended_is_no_obstacle(library, past):
    _kept = past(library)
    library.embed(by_color)
    assert one(library, "SELECT count(*) - count(meaning) FROM regions") == 0


@pytest.mark.parametrize("fault", ["SELECT error('mine')", "SELEC 1"])
def test_a_script_that_fails_leaves_its_transaction_open(library, fault):
    with pytest.raises(duckdb.Error):
        library.execute(f"BEGIN; {fault}; COMMIT")
    with pytest.raises(regionsql.LibraryError, match="commit or roll back"):
        library.embed(by_color)


def test_another_threads_transaction_is_waited_for_but_not_for_ever(library, monkeypatch):
    with library.cursor() as theirs, ThreadPoolExecutor(1) as thread:
        thread.submit(theirs.execute, f"BEGIN; {MINE}").result()
        with monkeypatch.context() as short, pytest.raises(regionsql.LibraryError, match="in another thread"):
            short.setattr(turns, "WAIT_SECONDS", 0.1)
            library.embed(by_color)
        monkeypatch.setattr(turns, "WAIT_SECONDS", 60)
        thread.submit(lambda: [time.sleep(0.5), theirs.tag(1, "meanwhile"), theirs.commit()])
        library.embed(by_color)
    assert column(library, "SELECT DISTINCT (class, meaning IS NULL) FROM regions") == [("mine", False)]


def test_so_is_that_of_a_thread_that_has_ended(library):
    with library.cursor() as theirs:
        with ThreadPoolExecutor(1) as thread:
            thread.submit(theirs.execute, f"BEGIN; {MINE}")
        with ThreadPoolExecutor(1) as thread:  # It may well get the same id.
            done = thread.submit(library.embed, by_color)
            assert not wait([done], 0.3).done
            theirs.commit()
    assert done.result().unembedded == 0


def test_the_end_of_one_write_does_not_end_anothers_turn(library):
    with ThreadPoolExecutor(1) as thread, library._writing("test"):
        thread.submit(library.execute, MINE).result()
        assert library._user.turns.would_block_a_job()


def update_before_a_typo(db):
    with pytest.raises(duckdb.ParserException):
        db.execute("UPDATE notes SET id = 2; SELEC 1")


WRITES = {
    "with": lambda db: db.execute("WITH changed AS (UPDATE notes SET id = 2) SELECT 1"),
    "explain": lambda db: db.execute("EXPLAIN ANALYZE UPDATE notes SET id = 2"),
    "create": lambda db: db.execute("CREATE OR REPLACE TABLE notes AS SELECT 2 AS id"),
    "query": lambda db: db.table("notes").query("those", "UPDATE notes SET id = 2"),
    "typo": update_before_a_typo,
    "execute": lambda db: db.execute("UPDATE notes SET id = 2"),
    "append": lambda db: db.append("notes", pd.DataFrame({"id": [2]})),
    "update": lambda db: db.table("notes").update({"id": 2}),
    "insert": lambda db: db.table("notes").insert([2]),
    "insert_into": lambda db: db.sql("FROM range(3)").filter("range = 2").insert_into("notes"),
    "tag": lambda db: db.tag(2, "mine"),
}


@pytest.mark.parametrize("write", WRITES)
def test_another_threads_write_waits_for_the_turn_but_not_for_the_job(library, write):
    library.execute("CREATE TABLE notes AS SELECT 1 AS id")
    written = "SELECT count(*) FROM (FROM notes UNION ALL SELECT region_id FROM region_tags) WHERE id = 2"
    with library.cursor() as theirs, ThreadPoolExecutor(1) as thread, library._job("test") as ours:
        with transaction(ours):
            done = thread.submit(WRITES[write], theirs)
            assert not wait([done], 0.3).done and one(library, written) == 0
        done.result(60)
        assert one(library, written) == 1


@pytest.mark.parametrize("given", [str, lambda sql: duckdb.extract_statements(sql)[0], "SELECT 1; {}; -- Done.".format])
def test_a_write_in_a_with_clause_is_committed_before_its_rows_are_fetched(library, given):
    query = "WITH changed AS (UPDATE regions SET class = ? RETURNING class) SELECT DISTINCT class FROM changed"
    theirs = library.cursor().execute(given(query), ["mine"])
    library.embed(by_color)
    assert column(library, "SELECT DISTINCT class FROM regions") == ["mine"]
    assert theirs.fetchall() == [("mine",)] and theirs.description[0][0] == "class"


def test_a_select_never_waits(library):
    query = "WITH t AS (SELECT 1 AS copy, 'delete' AS updated) SELECT count(copy) FROM t"
    with library.cursor() as theirs, ThreadPoolExecutor(1) as thread, library._job("test") as ours, transaction(ours):
        assert thread.submit(one, theirs, query).result(60) == 1
        assert thread.submit(lambda: theirs.table("images").query("those", query).fetchall()).result(60) == [(1,)]


def test_a_write_that_waits_can_be_interrupted(library):
    with library.cursor() as theirs, ThreadPoolExecutor(1) as thread, library._job("test") as ours, transaction(ours):
        done = thread.submit(theirs.execute, MINE)
        while not wait([done], 0.1).done:
            theirs.interrupt()
        assert isinstance(done.exception(), duckdb.InterruptException)


def test_prune_keeps_what_was_written_while_it_waited(library):
    Path(one(library, "SELECT path FROM images WHERE image_id = 1")).unlink()
    with library.execute("ALTER TABLE regions ADD note VARCHAR").cursor() as theirs, ThreadPoolExecutor(1) as thread:
        thread.submit(theirs.execute, "BEGIN; UPDATE regions SET note = 'mine' WHERE image_id = 1").result()
        thread.submit(lambda: [time.sleep(0.5), theirs.commit()])
        assert library.prune() == []
    assert one(library, "SELECT count(note) FROM regions")


def endless_job(db):
    with db._job("test") as ours, transaction(ours):
        ours.execute(ENDLESS).fetchall()


@pytest.mark.parametrize("work", [endless_job, lambda db: db.execute(f"CREATE TABLE sums AS {ENDLESS}")])
def test_ctrl_c_ends_a_turn_though_a_notebook_keeps_its_traceback(library, work):
    for _ in range(12):  # DuckDB and Python race to hear it.
        threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt) as _kept:
            work(library)
        assert library.prune() == [] and one(library, "SELECT 1") == 1
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
