"""The index on disk: used at once, changed little, and never trusted beyond what is known."""

import os
import random
import shutil
import stat
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import duckdb
import pytest
from helpers import STOCK_SHELL, equals_the_scan, one, scenes

import regionsql
from regionsql.index import freshness, saved
from regionsql.index.chunks import Reading
from regionsql.udfs.cues import Cue
from regionsql.udfs.cues.place import AREA
from regionsql.udfs.tables import REGIONS


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr("regionsql.udfs.user_cache.user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.setattr(saved, "SAVE_FROM", 100)
    monkeypatch.setattr(saved, "SPARE_BYTES", 0)
    monkeypatch.setattr("regionsql.index.distance.BLOCKS_FROM", 1000)
    monkeypatch.setattr("regionsql.index.tables.LOAD_AT_ONCE", 0)
    return tmp_path / "cache" / "index"


@pytest.fixture
def library(crowd_file, tmp_path, cache):
    """One whose index has been saved."""
    path = shutil.copy(crowd_file, tmp_path / "crowd.duckdb")
    with duckdb.connect(path) as db:
        db.execute("UPDATE regionsql_library SET next_region_id = 80000, next_image_id = 8000")
    with regionsql.connect(path, read_only=True) as db:
        searches(db)
    return path


def searches(db):
    found = [db.similar_regions(1, 60), db.similar_regions(1, 60), db.similar_images(5, 30)]
    found += [db.compose(["skyblue", "tan"], relations=["1 above 2"])]
    assert [results.route for results in found[1:]] == ["blocks", "sweep", "branch and bound"]
    assert found[0].route != "full scan"
    return found


def ask(db):
    return [list(equals_the_scan(db, results)) for results in searches(db)]


def search(path):
    with regionsql.connect(path, read_only=True) as db:
        return ask(db)


def arrays(cache):
    return {file for file in cache.glob("*/*.bin") if not file.name.startswith("digests")}


def test_a_new_connection_reads_no_row(library, cache, index_work):
    before = arrays(cache)
    search(library)
    assert len(before) > 8 and (arrays(cache), index_work) == (before, {})


def test_a_small_table_beside_a_large_one_changes_no_file(library, cache, monkeypatch):
    monkeypatch.setattr(saved, "SAVE_FROM", 5000)
    shutil.rmtree(cache)
    search(library)
    before = set(cache.glob("*/*"))
    search(library)
    assert set(cache.glob("*/*")) == before and not any(cache.glob("*/images-*"))


def test_the_arrays_are_the_pages_of_the_files(library):
    with regionsql.connect(library, read_only=True) as db:
        ask(db)
        parts = db._session.memory.parts.values()
        assert all(segment.file for part in parts for segment in part.segments)
        sketches = db._session.memory.parts[REGIONS, "color"].values[0].sketches
        assert not sketches.flags.owndata and sketches.ctypes.data % 64 == 0


@pytest.mark.skipif(os.name != "posix", reason="modes are POSIX's")
def test_it_is_private_and_not_beside_the_library(library, cache):
    assert {stat.S_IMODE(each.stat().st_mode) for each in (cache, *cache.iterdir())} == {0o700}
    assert {stat.S_IMODE(each.stat().st_mode) for each in arrays(cache)} == {0o600}
    assert {each.name for each in library.parent.iterdir()} == {"cache", "crowd.duckdb"}


@pytest.mark.parametrize(
    "write", [lambda db: db.tag([1, 2], "mine"), lambda db: db.execute("INSERT INTO tags VALUES (1, 1)")]
)
def test_a_tag_costs_nothing(library, cache, index_work, write):
    before = arrays(cache)
    with regionsql.connect(library) as db:
        write(db)
    search(library)
    assert (arrays(cache), index_work) == (before, {})


def test_a_cursor_that_is_left_open_costs_nothing(library, index_work):
    with regionsql.connect(library) as db:
        cursor = db.cursor()
        cursor.execute("INSERT INTO tags VALUES (1, 1)")
    search(library)
    assert index_work == {}


def test_hashing_leaves_the_users_transaction_alone(library, cache, monkeypatch):
    monkeypatch.setattr(freshness, "_LARGE_BYTES", 0)
    shutil.rmtree(cache)
    with regionsql.connect(library, read_only=True) as db:
        db.execute("SET lock_configuration = true").begin()
        assert equals_the_scan(db, db.similar_regions(1)).route != "full scan"


def test_a_small_ingest_costs_a_small_update(library, cache, index_work, tmp_path):
    before = arrays(cache)
    for number in range(12):
        with regionsql.connect(library) as db:
            assert db.ingest(scenes(tmp_path / f"in{number}", 1), workers=0).added == 1
        index_work.clear()
        search(library)
        assert 0 < max(index_work.values()) < 400, index_work
    assert before < arrays(cache) and len(arrays(cache)) <= 3 * len(before)


def test_an_update_from_the_stock_shell_is_found_and_only_its_rows_are_read(library, index_work):
    before, times = search(library), library.stat()
    change = "UPDATE regions SET adcs = region(1).adcs, cy = region(1).cy WHERE region_id = 41001"
    subprocess.run([STOCK_SHELL, library, change], check=True)
    os.utime(library, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert search(library) != before
    assert 0 < max(rows for work, rows in index_work.items() if work.startswith("load")) < 400


@pytest.mark.parametrize("chunks", [[3], [0, 70], [5, 4, 6, 9], range(0, 78, 3), [500]])
def test_scattered_chunks_are_read_and_no_others(crowd, chunks):
    reading = Reading.of(REGIONS, AREA.fields, crowd._session.layout)
    expected = {chunk: each for chunk, each in reading.digests(crowd._connection).items() if chunk in chunks}
    assert reading.digests(crowd._connection, chunks) == expected


def test_another_library_in_its_place_is_not_taken_for_it(library, tmp_path):
    other, times = shutil.copy(library, tmp_path / "other.duckdb"), library.stat()
    with duckdb.connect(other) as db:
        db.execute("UPDATE regions SET cy = 1 - cy")
    before = search(library)
    library.write_bytes(other.read_bytes())
    os.utime(library, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert search(library) != before


@pytest.mark.parametrize("read_only", [True, False])
@pytest.mark.parametrize("publish", [os.replace, shutil.copyfile])
def test_a_library_that_is_replaced_while_open_misleads_no_later_process(library, tmp_path, publish, read_only):
    with duckdb.connect(other := shutil.copy(library, tmp_path / "other.duckdb")) as db:
        db.execute("UPDATE regions SET cy = 1 - cy")
    with regionsql.connect(library, read_only) as db:
        before = ask(db)
        publish(other, library)
        with regionsql.connect(library, read_only) as again:  # DuckDB gives it the database that is open.
            for each in (db, again):
                with suppress(duckdb.Error):  # A file that is overwritten may no longer be readable.
                    assert list(each.similar_regions(1, 60)) == before[0] or publish is shutil.copyfile
    assert search(library) != before


def test_a_strangers_commit_may_be_in_the_log_before_it_shows(library, monkeypatch):
    monkeypatch.setattr(freshness, "_COMMIT_SECONDS", 1000)
    with regionsql.connect(library) as db, duckdb.connect(library) as stranger:
        stranger.execute("INSERT INTO tags VALUES (1, 1)")
        stamp = db._session.memory.freshness.version().stamp
        monkeypatch.setattr(freshness.Freshness, "_stamp_on_disk", lambda self: stamp)
        before = ask(db)
        stranger.execute("UPDATE regions SET cy = 1 - cy")
        assert ask(db) != before


@pytest.mark.parametrize("moment", ["before the checkpoint", "while rows are hashed"])
def test_a_strangers_commit_at_a_bad_moment_is_not_lost(library, monkeypatch, tmp_path, moment):
    before, db = search(library), regionsql.connect(library)
    stranger, change = duckdb.connect(library), "UPDATE regions SET cy = 1 - cy"
    if moment == "before the checkpoint":
        db.tag(1, "mine")
        with db._session.memory.freshness.checkpointing(db._connection):
            stranger.execute(f"{change}; CHECKPOINT")
    else:
        db.execute("UPDATE regions SET cx = 0.5 WHERE region_id = 2")
        digests = Reading.digests
        with monkeypatch.context() as patch:
            patch.setattr(Reading, "digests", lambda *asked: (digests(*asked), stranger.execute(change))[0])
            assert db.similar_regions(1).route == "full scan"
    assert ask(db) != before
    stranger.close(), db.close()
    assert search(library) != before


def test_a_stamp_within_a_slow_clocks_tick_proves_nothing(library, index_work):
    os.utime(library, (10**9, 10**9))
    search(library), search(library)
    hashed_twice = index_work["hash area"]
    index_work.clear()
    os.utime(library, ns=(10**18 + 1, 10**18 + 1))
    search(library), search(library)
    assert 0 < index_work["hash area"] < hashed_twice


def test_a_column_that_is_written_anew_is_noticed_past_a_gap_in_the_row_ids(tmp_path):
    with duckdb.connect(tmp_path / "gaps.duckdb") as db:
        db.execute("CREATE TABLE regions AS SELECT range AS region_id, 0.5::DOUBLE AS area FROM range(300000)")
        db.execute("CREATE INDEX ids ON regions (region_id); CHECKPOINT")
        db.execute("DELETE FROM regions WHERE region_id BETWEEN 122880 AND 245759; CHECKPOINT; DROP INDEX ids")
        db.execute("ALTER TABLE regions ALTER area TYPE DOUBLE USING 1 - area / 2")
        _, counts, written = freshness._changes(db, REGIONS, {"area"})
        assert written == counts.keys()


def test_commits_that_a_killed_writer_left_in_the_log_count(library):
    before = search(library)
    script = "import duckdb, os, sys; db = duckdb.connect(sys.argv[1]); db.execute(sys.argv[2]); os._exit(0)"
    subprocess.run([sys.executable, "-c", script, library, "UPDATE regions SET cy = 1 - cy"], check=True)
    assert search(library) != before
    library.with_name("crowd.duckdb.wal").unlink()
    assert search(library) == before


def zeroed(file):
    times = file.stat()
    with file.open("r+b") as content:
        content.seek(times.st_size // 2)
        content.write(bytes(times.st_size // 4))
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))


@pytest.mark.parametrize("while_open", [False, True])
@pytest.mark.parametrize(
    "spoil", [zeroed, lambda file: os.truncate(file, 100), lambda file: file.write_text("foreign"), os.remove]
)
def test_a_spoilt_or_deleted_file_is_made_anew(library, cache, spoil, while_open):
    with regionsql.connect(library, read_only=True) as db:
        before, count = [*map(list, searches(db))], len(arrays(cache))
        for file in cache.glob("*/*.bin"):
            spoil(file)
        assert not while_open or ask(db) == before
    assert search(library) == before
    assert len(arrays(cache)) == count


def test_the_whole_cache_may_go_while_a_library_is_open(library, cache):
    with regionsql.connect(library) as db:
        ask(db)
        shutil.rmtree(cache.parent)
        db.execute("DELETE FROM regions WHERE region_id = 3001")
        ask(db)
    search(library)


KILLED = """import os, pathlib, sys, regionsql
from regionsql.index import freshness, saved
from regionsql.index.chunks import Reading
from regionsql.udfs.tables import REGIONS
from regionsql.udfs import user_cache
user_cache.user_cache_path, saved.SAVE_FROM, saved.SPARE_BYTES = lambda name: pathlib.Path(sys.argv[2]), 100, 0
dump, count = saved._dump, iter(range(int(sys.argv[3]), -1, -1))
def dying(blocks, file):
    dump(blocks if next(count) else blocks[:1], file)
    if not count.__length_hint__():
        os._exit(9)
saved._dump = dying
regionsql.connect(sys.argv[1], read_only=True).similar_regions(1)"""


@pytest.mark.parametrize("files_written", [0, 3, 6])
def test_a_kill_while_it_is_written_leaves_nothing_that_counts(library, cache, files_written):
    before = search(library)
    shutil.rmtree(cache)
    assert subprocess.run([sys.executable, "-c", KILLED, library, cache.parent, str(files_written)]).returncode == 9
    assert len(list(cache.glob("*/*.bin"))) == len(list(cache.glob("*/*.seal"))) + 1
    assert search(library) == before
    assert len(list(cache.glob("*/*.bin"))) == len(list(cache.glob("*/*.seal")))


def test_a_full_disk_only_costs_time(library, cache, monkeypatch):
    def full(blocks, file):
        raise OSError(28, "No space left on device")

    before = search(library)
    shutil.rmtree(cache)
    monkeypatch.setattr(saved, "_dump", full)
    assert (search(library), arrays(cache)) == (before, set())


def test_nothing_is_saved_on_a_disk_that_is_nearly_full(library, cache, monkeypatch):
    shutil.rmtree(cache)
    monkeypatch.setattr(saved, "SPARE_BYTES", shutil.disk_usage(library).total)
    with regionsql.connect(library, read_only=True) as db:
        assert [db.similar_regions(1).route for _ in range(2)] == ["full scan", "sweep"]
    assert not arrays(cache)


def test_what_another_process_is_writing_is_left_alone(library, cache):
    [folder] = cache.iterdir()
    (draft := folder / f"regions-color.{os.getppid()}.0.bin").touch()
    with regionsql.connect(library, read_only=True) as db:
        db.similar_images("red")
    assert draft.exists() and any(folder.glob("images-scene_color.*"))


def test_other_libraries_make_room(library, cache, tmp_path, monkeypatch):
    def folders():
        return {Path(marker.read_text()).name for marker in cache.glob("*/library")}

    (cache / "holiday").mkdir()
    (cache / "holiday" / "a.jpg").write_bytes(bytes(10**7))
    os.utime(cache / "holiday", (0, 0))

    monkeypatch.setattr(saved, "MAX_BYTES", 2.5 * sum(file.stat().st_size for file in arrays(cache)))
    search(shutil.copy(library, tmp_path / "b"))
    search(library)
    search(shutil.copy(library, tmp_path / "c"))
    assert folders() == {"crowd.duckdb", "c"}
    (tmp_path / "c").unlink()
    search(tmp_path / "b")
    assert folders() == {"crowd.duckdb", "b"} and (cache / "holiday" / "a.jpg").exists()


@pytest.mark.parametrize(
    "setup",
    ["BEGIN; UPDATE regions SET cy = 1 - cy", "CREATE TEMP TABLE regions AS FROM regions WHERE region_id % 7 != 3"],
)
def test_rows_that_are_not_the_librarys_leave_the_files_alone(library, cache, setup):
    before = arrays(cache)
    with regionsql.connect(library) as db:
        results = db.execute(setup).similar_regions(1)
        assert (results.route, arrays(cache)) == ("sweep", before)
        assert [row[0] for row in results] == [row[0] for row in db._connection.execute(results.sql).fetchall()]


STATEMENTS = [
    "DELETE FROM regions WHERE region_id BETWEEN {id} AND {id} + {span}",
    "DELETE FROM images WHERE image_id = {id} // 1000 * 100 + 2",
    "UPDATE regions SET cx = 1 - cx WHERE region_id BETWEEN {id} AND {id} + {span}",
    "UPDATE regions SET adcs = region(1).adcs WHERE region_id BETWEEN {id} AND {id} + {span}",
    "UPDATE regions SET texture = region(1).texture WHERE rowid = (SELECT max(rowid) FROM regions)",
    "UPDATE images SET path = path || 'x' WHERE image_id % 100 = 1",
    "INSERT OR REPLACE INTO regions SELECT * REPLACE ({id} + 500 AS region_id, {id} AS label) FROM regions WHERE region_id = 1",
    "ALTER TABLE regions ALTER area TYPE DOUBLE USING 1 - area",
    "ALTER TABLE regions RENAME cx TO t; ALTER TABLE regions RENAME cy TO cx; ALTER TABLE regions RENAME t TO cy",
    "CREATE OR REPLACE TABLE tags AS FROM range({span})",
    "BEGIN; UPDATE regions SET cy = 0; ROLLBACK",
    "CHECKPOINT",
]


@pytest.mark.parametrize("seed", range(3))
def test_any_history_of_changes_leaves_it_equal_to_a_full_scan(library, seed, monkeypatch):
    monkeypatch.setattr(Cue, "segment_rows", 2500)
    draw, db, segments = random.Random(seed), regionsql.connect(library), set()
    for _ in range(25):
        sql = draw.choice(STATEMENTS).format(id=draw.randrange(1, 80) * 1000 + 1, span=draw.choice([0, 30, 3000]))
        how = draw.choice(["ours", "ours", "ours", "a stranger", "while closed", "then closed"])
        if how == "while closed":
            db.close()
        (db if how in ("ours", "then closed") else duckdb.connect(library)).execute(sql).fetchall()
        if how.endswith("closed"):
            db.close()
            db = regionsql.connect(library)
        if draw.random() < 0.7:
            for results in (db.similar_regions(1, 300), db.similar_regions(1, 300)):
                assert equals_the_scan(db, results).route != "full scan"
            for reading, known in db._session.memory.freshness._known.items():
                assert known.doubted or known.digests == reading.digests(db._connection), (how, sql, reading)
            segments.add(max(len(part.segments) for part in db._session.memory.parts.values()))
    assert max(segments) > 1 and one(db, "SELECT count(*) FROM regions") > 2000
    db.close()
    search(library)
