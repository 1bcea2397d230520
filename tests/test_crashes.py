"""Nothing is lost: kills, Ctrl-C, full disks, crashing decoders and locks."""

import os
import random
import resource
import signal
import subprocess
import sys
import time

import psutil
import pytest
from helpers import cli, dump, one, random_scene, run, save, scenes

import regionsql
from regionsql.opening import files

# Commits often and says so, so that a kill can be aimed at the moments that matter.
INGEST = """
import sys, regionsql, regionsql.library
from regionsql.ingest import writer
writer.BATCH_IMAGES, count = 5, writer.Writer._count
def tell(self, entries, regions):
    count(self, entries, regions)
    print(self._report.added, flush=True)
writer.Writer._count = tell
print(0, flush=True)
with regionsql.connect(sys.argv[1]) as db:
    db.ingest(sys.argv[2], workers=int(sys.argv[3]))
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return scenes(tmp_path_factory.mktemp("scenes"), 30)[0].parent


@pytest.fixture(scope="module")
def clean(folder):
    with regionsql.connect() as db:
        db.ingest(folder)
        return dump(db)


def start(library, folder, workers):
    return subprocess.Popen(
        [sys.executable, "-c", INGEST, library, folder, str(workers)],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    )


def resume(library, folder):
    with regionsql.connect(library) as db:
        kept = one(db, "SELECT count(*) FROM images")
        assert db.check() == []
        db.ingest(folder, workers=0)
        return kept, dump(db)


@pytest.mark.parametrize("seed", range(30))
def test_a_kill_loses_no_committed_image_and_leaves_no_half(folder, clean, tmp_path, seed):
    chance = random.Random(seed)
    # Every third kill falls while the library is being created.
    commits = 0 if seed % 3 == 0 else chance.randint(1, 6)
    with start(tmp_path / "a.duckdb", folder, 2 if seed % 5 == 1 else 0) as process:
        told = [process.stdout.readline() for _ in range(commits + 1)]
        time.sleep(chance.uniform(0, 0.08 if commits else 0.35))
        process.kill()
        told += process.stdout.readlines()
    kept, rows = resume(tmp_path / "a.duckdb", folder)
    assert kept >= int(told[-1])
    assert rows == clean


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_workers_end_with_their_parent(tmp_path, how):
    scenes(tmp_path / "in", 600)
    with start(tmp_path / "a.duckdb", tmp_path / "in", 2) as process:
        committed = [int(process.stdout.readline()) for _ in range(3)][-1]
        workers = psutil.Process(process.pid).children()
        process.send_signal(how)
        assert process.wait(20) != 0
    _, alive = psutil.wait_procs(workers, timeout=10)
    assert workers and all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)
    with regionsql.connect(tmp_path / "a.duckdb", read_only=True) as db:
        assert committed <= one(db, "SELECT count(*) FROM images") < 600


@pytest.mark.parametrize("room", [5_000, 60_000])
def test_a_full_disk(folder, clean, tmp_path, room):
    if room > 10_000:
        regionsql.connect(tmp_path / "a.duckdb").close()
    done = cli(
        "ingest",
        tmp_path / "a.duckdb",
        folder,
        "-q",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    assert "File too large" in line
    assert resume(tmp_path / "a.duckdb", folder)[1] == clean


def test_a_file_that_crashes_its_decoder_costs_that_file_alone(db, tmp_path, monkeypatch):
    scenes(tmp_path / "in", 6)
    save(random_scene(1, (13, 13)), tmp_path / "in" / "002b.png")
    (tmp_path / "sitecustomize.py").write_text(
        "import os, signal\nfrom PIL import ImageFile\nload = ImageFile.ImageFile.load\n"
        "ImageFile.ImageFile.load = lambda self: os.kill(os.getpid(), signal.SIGSEGV) if self.width == 13 else load(self)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    report = db.ingest(tmp_path / "in", workers=2)
    assert (report.added, report.errors) == (6, {str(tmp_path / "in" / "002b.png"): "crashed its decoder (signal 11)"})


def test_bombs_are_refused_under_a_memory_cap(tmp_path):
    scenes(tmp_path / "in", 1)
    (tmp_path / "in" / "bomb.ppm").write_bytes(b"P6 60000 60000 255\n\0\0\0")
    done = cli(
        "ingest",
        tmp_path / "a.duckdb",
        tmp_path / "in",
        "--workers",
        "1",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31)),
    )
    assert "over the limit" in done.stderr and "1 added, 1 failed" in done.stderr


def test_a_lock_is_waited_for_and_then_named(db, monkeypatch):
    db.close()
    hold = "import duckdb, sys; c = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read(); __import__('time').sleep(0.3)"
    with subprocess.Popen(
        [sys.executable, "-c", hold, db.path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        holder.stdout.readline()
        monkeypatch.setattr(files, "LOCK_WAIT_SECONDS", 0.1)
        with pytest.raises(regionsql.LibraryError, match=rf"locked by .*python.*\(PID {holder.pid}\)"):
            regionsql.connect(db.path, read_only=True)
        monkeypatch.setattr(files, "LOCK_WAIT_SECONDS", 30)
        holder.stdin.close()
        regionsql.connect(db.path).close()


def test_a_library_inside_its_own_folder_stays_locked(tmp_path):
    scenes(tmp_path, 1)
    with regionsql.connect(tmp_path / "library") as db:
        db.ingest(tmp_path, workers=0)
        assert (
            "lock"
            in run(sys.executable, "-c", "import duckdb, sys; duckdb.connect(sys.argv[1])", os.fspath(db.path)).stderr
        )
