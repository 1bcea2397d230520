"""`embed` and `detect` on a real Dask cluster, on loopback."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest
from helpers import dump, one, save
from things import by_color as find_things
from things import field
from toy_model import by_color

import regionsql
from regionsql.work import guests
from regionsql.work.progress import Progress

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    """A worker of one thread, and one of two."""
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}) as machines:
        machines.new_spec["options"] = machines.new_spec["options"] | {"nthreads": 2}
        machines.scale(2)
        with distributed.Client(machines, set_as_default=False) as client:
            client.wait_for_workers(2)
            yield client


@pytest.fixture(scope="module")
def ingested(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    files = [save(field(("ball", (30 + n, 60), 12), seed=n), folder / "in" / f"{n:02}.png") for n in range(48)]
    with regionsql.connect(folder / "made.duckdb") as db:
        db.ingest(files, workers=0)
    return folder / "made.duckdb"


@pytest.fixture
def db(ingested, tmp_path):
    with regionsql.connect(shutil.copy(ingested, tmp_path / "there.duckdb")) as db:
        yield db


def everything(db):
    return dump(db), db.execute("FROM objects ORDER BY region_id").fetchall()


def guest_count(client):
    return sum(client.run(lambda: len(psutil.Process().children())).values())


def test_the_rows_are_the_local_ones_though_a_worker_is_killed_in_each_job(client, db, ingested, tmp_path, monkeypatch):
    advance, killed = Progress.advance, []

    def kill(progress, count=1):
        advance(progress, count)
        if progress.done == 8 and len(killed) < 2:
            killed.append(min(client.run(os.getpid).values()))
            os.kill(killed[-1], signal.SIGKILL)

    with regionsql.connect(shutil.copy(ingested, tmp_path)) as here:
        here.detect(find_things), here.embed(by_color)
        monkeypatch.setattr(Progress, "advance", kill)
        assert db.detect(find_things, scheduler=client).added == 48
        client.wait_for_workers(2)
        assert db.embed(by_color, scheduler=client.scheduler.address, share=True).objects == 48
        assert len(killed) == 2 and everything(db) == everything(here)
    client.wait_for_workers(2)
    assert guest_count(client) == 0


def test_each_worker_loads_once_with_its_threads_and_ingest_keeps_up_there(client, db, tmp_path):
    log, weights = tmp_path / "log", os.urandom(200_000)

    def note(kind):
        with log.open("a") as file:
            print(kind, os.getpid(), os.environ.get("OMP_NUM_THREADS"), len(weights), file=file)

    def model(image, labels):
        note("embed"), time.sleep(0.02)
        return by_color(image, labels)

    def detector(image):
        return note("detect") or []

    db.detect(find_things, where="image_id < 3")
    db.embed(model, scheduler=client)
    threads = sorted(line.split()[2] for line in set(log.read_text().splitlines()))
    assert threads in (["1", "2"], ["1"], ["2"])  # Dask may give so few tasks all to one.
    db.detect(detector, layer="noted", where="image_id > 48")
    log.unlink()
    report = db.ingest(save(field(seed=99), tmp_path / "new.png"), scheduler=client)
    kinds, processes, *_ = zip(*map(str.split, log.read_text().splitlines()), strict=True)
    assert (report.unembedded, set(kinds), client.status) == (0, {"embed", "detect"}, "running")
    assert str(os.getpid()) not in processes


def test_a_picture_that_crashes_costs_itself_and_a_fault_ends_the_run(client, db):
    def model(image, labels):
        if (
            image[48:72, 18:22, 0].max() > 200 or image[18:19, 48:72, 0].max() > 200
        ):  # Only the first has its ball there.
            os.kill(os.getpid(), signal.SIGKILL)
        return [[1.0]] * (labels.max() + 1)

    db.execute("DELETE FROM previews WHERE image_id NOT IN (1, 20, 30)")
    report = db.embed(model, scheduler=client)
    assert (report.images, len(report.left)) == (2, 1)
    with pytest.raises(regionsql.ModelError, match="failed on a worker, with ZeroDivisionError"):
        db.embed(lambda image, labels: 1 / 0, replace=True, scheduler=client)
    lock = threading.Lock()
    with pytest.raises(regionsql.ArgumentError, match="cannot be sent"):
        db.embed(lambda image, labels: lock, replace=True, scheduler=client)
    with pytest.raises(regionsql.ArgumentError, match="an address or a Dask Client"):
        db.embed(model, scheduler=8786)


def test_a_killed_job_loses_nothing_and_leaves_no_process_or_lock(client, ingested, tmp_path):
    script = """
import os, sys, regionsql
from regionsql.db import lease
from regionsql.meaning import writer
from toy_model import by_color
lease._LONGEST_PAUSE_SECONDS = 0  # Or the first commit might hold any number of images.
store = writer.Writer._change
writer.COMMIT_SECONDS, writer.Writer._change = 0, lambda *given: (store(*given), os.kill(os.getpid(), 9))
regionsql.connect(sys.argv[1]).embed(by_color, scheduler=sys.argv[2], share=True)"""
    library, environment = shutil.copy(ingested, tmp_path), os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}

    def set_idle(seconds):
        from regionsql.work import guests

        guests.IDLE_SECONDS = seconds

    client.run(set_idle, 0.5)
    assert subprocess.call([sys.executable, "-c", script, library, client.scheduler.address], env=environment) == -9
    deadline = time.monotonic() + 60
    while guest_count(client):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    client.run(set_idle, guests.IDLE_SECONDS)
    with regionsql.connect(library) as db:
        assert db.embed(by_color).images == 40
        assert (one(db, "SELECT count(scene_meaning) FROM images"), db.check()) == (48, [])
    assert [file.name for file in tmp_path.iterdir()] == [ingested.name]
