"""What other processes can do while a long job runs. Most of them start from within the job's model, as if that were slow."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest
from helpers import STOCK_SHELL, cli, column, dump, one, run, scenes, serving, stock_shell
from raster_files import planes, raster
from test_server import call
from things import one_square
from toy_model import by_color

import regionsql
from regionsql.db import lease
from regionsql.db.locks import Locks
from regionsql.db.transactions import transaction
from regionsql.finding import detect
from regionsql.ingest import writer as ingest_writer
from regionsql.meaning import pending, vector_rows, writer
from regionsql.web.sealed import Access
from regionsql.work.progress import Progress


@pytest.fixture(scope="module")
def ingested(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sharing")
    with regionsql.connect(folder / "made.duckdb") as db:
        db.ingest(scenes(folder / "in", 40), workers=0)
    return folder / "made.duckdb"


@pytest.fixture
def library(ingested, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "COMMIT_SECONDS", 0)
    monkeypatch.setattr(lease, "_COMMITS_SHARE", 1000)
    return shutil.copy(ingested, tmp_path / "photos.duckdb")


def calling(function, at, meanwhile):
    """The function, which does something else before its call of that number."""
    calls = []

    def model(*arguments):
        calls.append(1)
        if len(calls) == at:
            meanwhile()
        return function(*arguments)

    return model


def shell(library, sql, *options):
    """DuckDB's own cannot ask for the file, so it tries until the job has let go unasked."""
    deadline = time.monotonic() + 30
    while (
        done := run(STOCK_SHELL, "-list", "-noheader", *options, library, sql)
    ).returncode and time.monotonic() < deadline:
        assert "lock" in done.stderr
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@contextmanager
def reading(library):
    """Another process holds the file."""
    with subprocess.Popen(
        [STOCK_SHELL, "-readonly", "-noheader", library], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as reader:
        reader.stdin.write(b"SELECT 1;\n")
        reader.stdin.flush()
        assert reader.stdout.readline()
        yield reader


def commands(*lines):
    """In one other process, which starts up once. Gives each one's exit code, and the lines that it printed."""
    script = """
import contextlib, io, json, sys
from regionsql.cli import main
for sys.argv[1:] in json.loads(sys.argv[1]):
    with contextlib.redirect_stdout(said := io.StringIO()), contextlib.redirect_stderr(said):
        try:
            main()
        except SystemExit as end:
            code = end.code or 0
    print(json.dumps([code, said.getvalue().splitlines()]))"""
    return list(map(json.loads, run(sys.executable, "-c", script, json.dumps(lines, default=str)).stdout.splitlines()))


def test_during_embed_others_search_and_tag_and_no_second_job_starts(library):
    seen = {}

    def meanwhile():
        seen["embedded"] = int(shell(library, "SELECT count(scene_meaning) FROM images"))
        seen["search"], seen["tag"], *seen["jobs"] = commands(
            ["search", library, "1", "-k", "3"],
            ["tag", library, "mine", "1", "2"],
            ["prune", library],
            ["ingest", library, library.parent],
        )
        with serving(library) as address:
            identity = call(address, "api/info")[1]["library"]
            seen["page"] = call(address, "api/search", {"view": "region", "id": 1})[0]
            ask = {"library": identity, "tag": "paged", "cards": [{"image_id": 1, "region_ids": [1]}]}
            seen["page's tag"] = call(
                address, "api/tag", json.dumps(ask).encode(), {"content-type": "application/json"}
            )
        shell(library, "ALTER TABLE regions ADD note VARCHAR; UPDATE regions SET note = 'kept', class = 'set'")

    with regionsql.connect(library) as db:
        assert db.embed(calling(by_color, 20, meanwhile), share=True).images == 40
        assert 0 < seen["embedded"] < 40 and seen["search"][1][-4] == "region_id,image_id,path,distance"
        assert (seen["tag"][0], seen["page"], seen["page's tag"]) == (0, 200, (200, {"count": 1}))
        assert [(code, "still running" in said[-1]) for code, said in seen["jobs"]] == [(1, True)] * 2
        assert column(db, "SELECT tag FROM region_tags ORDER BY 1") == ["mine", "mine", "paged"]
        assert one(
            db, "SELECT bool_and((note = 'kept' AND class = 'set' AND meaning IS NOT NULL) IS true) FROM regions"
        )
        assert db.check() == [] and one(db.cursor(), "SELECT count(*) FROM images") == 40
        assert column(db, "SELECT database_name FROM duckdb_databases() WHERE NOT internal") == ["photos"]
    assert os.listdir(library.parent) == [library.name]  # noqa: PTH208


@pytest.mark.parametrize("job, function", [("embed", by_color), ("detect", one_square)])
def test_an_image_that_is_deleted_meanwhile_is_passed_over(library, job, function, monkeypatch):
    """Its copy is not."""
    monkeypatch.setattr(pending, "_AHEAD", 8)
    monkeypatch.setattr(detect, "_AHEAD", 8)
    deleting = "; ".join(
        f"DELETE FROM {table} WHERE image_id IN (3, 40)" for table in ("edges", "regions", "previews", "images")
    )
    with regionsql.connect(library) as db:
        db.ingest(shutil.copy(one(db, "SELECT image(40).path"), library.parent), workers=0)
        getattr(db, job)(calling(function, 2, lambda: shell(library, deleting)), share=True)
        done = "SELECT count(scene_meaning) FROM images" if job == "embed" else "SELECT count(*) FROM objects"
        assert (one(db, done), db.check()) == (39, [])


def test_a_reader_makes_the_command_wait_and_say_so(library, tmp_path):
    copy = shutil.copy(stock_shell(library, "SELECT min(path) FROM images")[0][0], tmp_path)  # It needs no analysis.
    command = [sys.executable, "-m", "regionsql", "ingest", library, copy, "--workers", "0"]
    with reading(library) as reader, subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as job:
        said = job.stderr.readline()
        reader.stdin.close()
        assert f"Waiting for {library}" in said and "PID" in said
        assert "1 added" in job.stderr.read() and job.wait() == 0


@pytest.mark.parametrize("is_stopped", [False, True])
def test_a_reader_in_mid_run_makes_the_job_wait_until_it_leaves_or_ctrl_c(library, is_stopped, monkeypatch):
    holder, said = reading(library), []

    def meanwhile():
        shell(library, "SELECT 1")
        holder.__enter__()

    def hear(message):
        said.append(message)
        if is_stopped:
            os.kill(os.getpid(), signal.SIGINT)
        else:
            holder.__exit__(None, None, None)

    monkeypatch.setattr("logging.Logger.warning", lambda _, message: hear(message))
    with regionsql.connect(library) as db:
        if is_stopped:
            with pytest.raises(KeyboardInterrupt):
                db.embed(calling(by_color, 20, meanwhile), share=True)
            holder.__exit__(None, None, None)
            with regionsql.connect(library) as anew:
                assert one(anew, "SELECT count(*) FROM images") == 40
        else:
            db.embed(calling(by_color, 20, meanwhile), share=True)
    assert len(said) == 1 and "Waiting for" in said[0]
    assert stock_shell(library, "SELECT count(scene_meaning) FROM images") == [["16" if is_stopped else "40"]]


def test_a_job_with_no_time_to_spare_lets_go_when_asked(library, monkeypatch):
    monkeypatch.setattr(lease, "_MOST_SAVED_SECONDS", -1)
    seen = []

    def meanwhile():
        seen.extend([run(STOCK_SHELL, "-readonly", library, "SELECT 1").returncode, cli("info", library).returncode])

    with regionsql.connect(library) as db:
        db.embed(calling(by_color, 20, meanwhile), share=True)
    assert seen == [1, 0]


def test_a_long_commit_is_waited_for(library):
    script = """
import sys, pathlib
from regionsql.opening.files import open_library
open_library(pathlib.Path(sys.argv[1]), True, wait=0.5)"""
    with regionsql.connect(library) as db, db._long_job("embed", share=True) as cursor:
        with lease.holding(cursor):
            other = subprocess.Popen([sys.executable, "-c", script, library])
            while other.poll() is None and not Locks(library).is_wanted:
                time.sleep(0.02)
            time.sleep(1.5)
            assert other.poll() is None
        assert other.wait() == 0


def test_those_who_ask_are_answered_while_the_job_reads_the_log_back(library, monkeypatch):
    locks, promised = Locks(library), threading.Event()

    def slowly(connection):
        deadline = time.monotonic() + 30
        while not promised.wait(0.02) and time.monotonic() < deadline:
            locks._wanted.touch()
        assert promised.is_set()

    monkeypatch.setattr(Locks, "promise", lambda _: promised.set())
    with regionsql.connect(library) as db, db._long_job("embed", share=True) as cursor:
        shell(library, "SELECT 1", "-readonly")
        monkeypatch.setattr(db._session.memory.freshness, "returned", slowly)
        assert one(cursor, "SELECT count(*) FROM images") == 40


def test_the_library_is_free_while_a_file_of_vectors_is_read(library, monkeypatch):
    read_file, file = vector_rows.read_file, library.with_name("mine.json")
    file.write_text('[{"image_id": 1, "vector": [1, 2]}]')
    monkeypatch.setattr(vector_rows, "read_file", calling(read_file, 1, lambda: shell(library, "SELECT 1")))
    with regionsql.connect(library) as db:
        assert db.embed(file, share=True).images == 1


def test_a_library_that_is_replaced_meanwhile_is_not_written_to(library, ingested):
    def meanwhile():
        shell(library, "SELECT 1")
        library.unlink()
        shutil.copy(ingested, library)
        shell(library, "UPDATE regionsql_library SET next_image_id = 30")

    with regionsql.connect(library) as db, pytest.raises(regionsql.LibraryError, match="was replaced"):
        db.embed(calling(by_color, 20, meanwhile), share=True)
    assert stock_shell(library, "SELECT count(scene_meaning) FROM images") == [["0"]]


def test_a_large_raster_is_cut_with_the_file_free_and_then_stored_whole(db, tmp_path, monkeypatch):
    file, seen = raster(tmp_path / "wide.tif", planes(3, (128, 64 * 20))), []
    within, options = Progress.within, {"tile_size": 64, "workers": 0, "segmenter": "none"}

    def look(progress, part):
        if 0 < part < 1 and not seen:
            seen.append(shell(db.path, "SELECT count(*) FROM images"))
        within(progress, part)

    with regionsql.connect() as alone:
        alone.ingest(file, **options)
        monkeypatch.setattr(Progress, "within", look)
        db.ingest(file, share=True, **options)
        assert seen == ["0"] and dump(db) == dump(alone)


def test_sharing_costs_the_file_no_room(ingested, tmp_path, monkeypatch):
    monkeypatch.setattr(ingest_writer, "BATCH_IMAGES", 8)
    advance = Progress.advance

    def pause(progress):
        if progress.done % 8 == 1:
            shell(db.path, "SELECT 1", "-readonly")
        advance(progress)

    monkeypatch.setattr(Progress, "advance", pause)
    with regionsql.connect(tmp_path / "shared.duckdb") as db:
        db.ingest(ingested.with_name("in"), workers=0, share=True)
    assert db.path.stat().st_size <= ingested.stat().st_size


@pytest.mark.parametrize("log_bytes", [0, 10**9])
def test_the_saved_index_outlives_commits_and_checkpoints(crowd_file, tmp_path, monkeypatch, log_bytes):
    monkeypatch.setattr("regionsql.index.saved.SAVE_FROM", 1000)
    monkeypatch.setattr(lease, "_LOG_BYTES", log_bytes)
    script = """
import sys, regionsql
from regionsql.index import chunks, saved
saved.SAVE_FROM, digests, hashed = 1000, chunks.Reading.digests, [0]
chunks.Reading.digests = lambda *given: (found := digests(*given), hashed.append(chunks.count_rows(found)))[0]
with regionsql.connect(sys.argv[1], read_only=True) as db:
    print(db.similar_regions("#123456", 1)[0].region_id, max(hashed))"""
    library = shutil.copy(crowd_file, tmp_path)
    with regionsql.connect(library, read_only=True) as db:
        db.similar_regions("red")
    with regionsql.connect(library) as db, db._long_job("embed", share=True) as cursor:
        for region_id in (79_002, 79_003):
            with transaction(cursor):
                cursor.execute(
                    f"UPDATE regions SET adcs = palette('#12345{79_009 - region_id}') WHERE region_id = {region_id}"
                )
            assert os.path.exists(f"{library}.wal") == bool(log_bytes)  # noqa: PTH110
            shell(library, "SELECT 1", "-readonly")
        found, hashed = map(int, run(sys.executable, "-c", script, library).stdout.split())
    assert found == 79_003 and 0 < hashed < 200


def test_the_page_gives_way_though_its_requests_overlap(library):
    access, ended = Access(library), threading.Event()

    def browse():
        while not ended.is_set():
            with access.library():
                time.sleep(0.05)

    threads = [threading.Thread(target=browse) for _ in range(3)]
    for thread in threads:
        thread.start()
    try:
        done = cli("tag", library, "mine", "1")
    finally:
        ended.set()
        for thread in threads:
            thread.join()
    assert done.returncode == 0, done.stderr
