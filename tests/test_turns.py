"""What a user writes is never lost to rows that we move meanwhile."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest
from helpers import column, one, random_scene, save, scenes
from toy_model import by_color

import regionsql
from regionsql.db import turns
from regionsql.db.transactions import transaction

MINE = "UPDATE regions SET class = 'mine'; UPDATE images SET camera = 'mine'"


@pytest.fixture
def library(db, tmp_path):
    scenes(tmp_path / "photos", 3)
    db.ingest(tmp_path / "photos", workers=0)
    return db


def first_photo(folder):
    return min((folder / "photos").iterdir())


def replace(db, folder):
    save(random_scene(50), first_photo(folder))
    db.ingest(folder / "photos", workers=0)


def rename(db, folder):
    if (first := first_photo(folder)).stem != "!":
        first.rename(first.with_stem("!"))
    db.ingest(folder / "photos", workers=0)


def prune(db, folder):
    (folder / "photos").joinpath(column(db, "SELECT min(path) FROM images")[0]).unlink(missing_ok=True)
    db.prune(force=True)


def merge(db, folder):
    with regionsql.connect(folder / "other.duckdb") as other:
        other.ingest(scenes(folder / "others", 1, start=9), workers=0)
    db.merge(folder / "other.duckdb")


def embed(db, folder):
    db.embed(by_color)


@pytest.mark.parametrize("step", [embed, replace, rename, prune, merge])
@pytest.mark.parametrize("holder", [lambda db: db, lambda db: db.cursor(), lambda db: regionsql.connect(db.path)])
def test_rows_are_not_moved_under_an_open_transaction(library, tmp_path, step, holder):
    with holder(library) as theirs:
        theirs.execute("BEGIN; UPDATE regions SET class = 'mine'")
        with pytest.raises(regionsql.LibraryError, match="commit or roll back"):
            step(library, tmp_path)
        theirs.commit()
        assert column(library, "SELECT DISTINCT class FROM regions") == ["mine"]
        step(library, tmp_path)


def test_new_files_are_added_all_the_same_and_embedded_later(library, tmp_path, caplog):
    library.embed(by_color)
    library.execute(f"BEGIN; {MINE}")
    report = library.ingest(scenes(tmp_path / "more", 1, start=9), workers=0)
    assert report.added == 1 and report.unembedded and "commit or roll back" in caplog.text
    library.commit().embed(by_color)
    assert one(library, "SELECT count(*) FROM regions WHERE meaning IS NULL OR (class IS NULL AND image_id <= 3)") == 0


def fail_to_commit(db):
    db.execute("CREATE TABLE once (n INTEGER PRIMARY KEY); BEGIN; INSERT INTO once VALUES (1)")
    db.cursor().execute("INSERT INTO once VALUES (1)")
    with pytest.raises(duckdb.Error):
        db.commit()


def fail_to_roll_back(db):
    with pytest.raises(duckdb.Error):
        db.rollback()


@pytest.mark.parametrize(
    "past",
    [
        lambda db: db.execute("BEGIN; END"),
        lambda db: db.begin().abort(),
        lambda db: db.cursor().begin().close(),
        lambda db: db.cursor().begin() and None,
        lambda db: db.execute("SELECT count(*) FROM regions").fetchone(),
        fail_to_commit,
        fail_to_roll_back,
    ],
)
def test_a_transaction_that_has_ended_is_no_obstacle(library, past):
    past(library)
    library.embed(by_color)
    assert one(library, "SELECT count(*) - count(meaning) FROM regions") == 0


def test_a_script_that_fails_leaves_its_transaction_open(library):
    with pytest.raises(duckdb.Error):
        library.execute("BEGIN; SELECT error('mine'); COMMIT")
    with pytest.raises(regionsql.LibraryError, match="commit or roll back"):
        library.embed(by_color)


def test_another_threads_transaction_is_waited_for_but_not_for_ever(library, monkeypatch):
    with library.cursor() as theirs, ThreadPoolExecutor(1) as thread:
        thread.submit(theirs.execute, f"BEGIN; {MINE}").result()
        with monkeypatch.context() as short, pytest.raises(regionsql.LibraryError, match="commit or roll back"):
            short.setattr(turns, "WAIT_SECONDS", 0.1)
            library.embed(by_color)
        monkeypatch.setattr(turns, "WAIT_SECONDS", 60)
        thread.submit(lambda: time.sleep(0.5) or theirs.commit())
        library.embed(by_color)
    assert column(library, "SELECT DISTINCT (class, meaning IS NULL) FROM regions") == [("mine", False)]


def test_another_threads_write_waits_for_the_rows_to_arrive(library):
    with library.cursor() as theirs, library._user.own_cursor() as ours:
        writer = threading.Thread(target=theirs.execute, args=[MINE])
        with transaction(ours, moves_rows=True):
            ours.execute("UPDATE regions SET neighbors = []")
            writer.start()
            writer.join(0.3)
            assert writer.is_alive() and one(library, "SELECT count(class) FROM regions") == 0
        writer.join()
    assert column(library, "SELECT DISTINCT (class, neighbors) FROM regions") == [("mine", [])]


def test_a_turn_is_not_given_late_once_someone_has_written(library):
    since = library._user.turns.count
    with library._user.turns.moving(since):
        pass
    library.execute(MINE)
    with pytest.raises(regionsql.LibraryError), library._user.turns.moving(since):
        pass
