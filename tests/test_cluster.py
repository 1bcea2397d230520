"""Ingest on a real Dask cluster, on loopback."""

import os
import signal
import sys

import pytest
from helpers import dump, scenes

import regionsql
from regionsql.work import cluster
from regionsql.work.progress import Progress

distributed = pytest.importorskip("distributed")


def empty_cluster():
    """Its workers will be threads of this process, which start at once."""
    options = {"n_workers": 0, "threads_per_worker": 1, "processes": False, "protocol": "tcp://", "host": "127.0.0.1"}
    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    return distributed.LocalCluster(**options, **quiet)


def test_a_cluster_gives_the_local_rows_though_a_worker_is_killed(db, tmp_path, monkeypatch):
    scenes(tmp_path / "in", 120)
    (tmp_path / "in" / "bad.png").write_bytes(b"")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}) as machines:
        victim, advance, tasks = machines.workers[0].pid, Progress.advance, []

        def watch(progress):
            advance(progress)
            tasks.append(len(machines.scheduler.tasks))
            if progress.done == 30:
                os.kill(victim, signal.SIGKILL)

        monkeypatch.setattr(Progress, "advance", watch)
        done = db.ingest(tmp_path / "in", scheduler=machines.scheduler_address)
        monkeypatch.undo()
    assert (done.added, done.failed) == (120, 1)
    assert 0 < max(tasks) <= 48
    with regionsql.connect() as local:
        local.ingest(tmp_path / "in", workers=0)
        assert dump(db) == dump(local)


def test_a_bad_address_is_named(db, tmp_path):
    with pytest.raises(regionsql.RegionSQLError, match="cannot reach the Dask scheduler at nonsense://"):
        db.ingest(tmp_path, scheduler="nonsense://127.0.0.1")


def test_the_missing_extra_is_named(db, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(regionsql.RegionSQLError, match=r"regionsql\[dask\]"):
        db.ingest(tmp_path, scheduler="nonsense://127.0.0.1")


def test_no_workers_are_announced_at_first_and_midway(db, tmp_path, monkeypatch):
    scenes(tmp_path / "in", 40)
    with empty_cluster() as machines:
        said, advance = [], Progress.advance

        def start_a_worker(message, **_):
            said.append(message)
            machines.scale(1)

        def lose_the_worker(progress):
            advance(progress)
            if progress.done == 3:
                machines.scale(0)

        monkeypatch.setattr(cluster, "WATCH_SECONDS", 0.05)
        monkeypatch.setattr(cluster, "print", start_a_worker, raising=False)
        monkeypatch.setattr(Progress, "advance", lose_the_worker)
        assert db.ingest(tmp_path / "in", scheduler=machines.scheduler_address).added == 40
    assert len(said) == 2 and all("has no workers" in message for message in said)


def test_an_adaptive_cluster_starts_from_no_workers(db, tmp_path):
    scenes(tmp_path / "in", 3)
    with empty_cluster() as machines:
        machines.adapt(minimum=0, maximum=1, interval="100ms")
        assert db.ingest(tmp_path / "in", scheduler=machines.scheduler_address).added == 3
