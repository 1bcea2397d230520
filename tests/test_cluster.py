"""Ingest on a real Dask cluster, on loopback."""

import os
import signal
import sys

import pytest
from helpers import dump, scenes

import regionsql
from regionsql.ingest import cluster, report

distributed = pytest.importorskip("distributed")


def test_a_cluster_gives_the_local_rows_though_a_worker_is_killed(db, tmp_path, monkeypatch):
    scenes(tmp_path / "in", 120)
    (tmp_path / "in" / "bad.png").write_bytes(b"")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}) as machines:
        victim, advance, tasks = machines.workers[0].pid, report.Progress.advance, []

        def watch(progress):
            advance(progress)
            tasks.append(len(machines.scheduler.tasks))
            if progress.done == 30:
                os.kill(victim, signal.SIGKILL)

        monkeypatch.setattr(report.Progress, "advance", watch)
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


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(regionsql.RegionSQLError, match=r"regionsql\[dask\]"):
        cluster.Cluster("tcp://127.0.0.1:8786")
