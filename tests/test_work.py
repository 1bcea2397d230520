"""Jobs that are not ingest's, here, on the pool and on a cluster."""

import os
import signal
import sys
import time
from contextlib import closing

import pytest
from helpers import dump, run, scenes
from toy_model import by_color

import regionsql
from regionsql.meaning.embed import embed
from regionsql.work.jobs import Failed, Work
from regionsql.work.progress import Progress
from regionsql.work.runners import running


class Squaring(Work):
    def prepare(self):
        self.is_prepared = True

    def perform(self, job):
        if job == "crash":
            os.kill(os.getpid(), signal.SIGTERM)
        if job == "refuse":
            raise regionsql.ArgumentError("no number")
        time.sleep(0.6 * (job == 0))
        return job**2, os.getpid(), self.is_prepared


@pytest.fixture(scope="module", params=["pool", "cluster"])
def place(request):
    """The workers and the scheduler."""
    if request.param == "pool":
        yield 2, None
        return
    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    cluster = pytest.importorskip("distributed").LocalCluster
    with cluster(**options, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}) as machines:
        yield 0, machines.scheduler_address


def test_outcomes_come_in_order_and_a_crash_costs_its_job(place):
    jobs, waits = [0, 1, "crash", *range(2, 40)], []
    with running(Squaring(), *place) as runner:
        outcomes = dict(runner.outcomes(jobs, lambda: waits.append(1)))
    assert list(outcomes) == jobs and waits
    assert isinstance(outcomes.pop("crash"), Failed)
    squares, processes, prepared = zip(*outcomes.values(), strict=True)
    assert list(squares) == [n**2 for n in range(40)] and os.getpid() not in processes and all(prepared)


def test_a_mistake_of_the_users_ends_the_run_as_it_would_here(place):
    with running(Squaring(), *place) as runner, pytest.raises(regionsql.ArgumentError, match="no number"):
        list(runner.outcomes([1, "refuse"]))


def test_workers_embed_as_this_process_does(place, db, tmp_path):
    files = scenes(tmp_path / "in", 20)
    with regionsql.connect() as here:
        for library in (db, here):
            library.ingest(files, workers=0)
        files[3].unlink()
        here.embed(by_color)
        report = embed(db._connection, by_color, False, Progress(False), *place)
        assert (report.images, list(report.left)) == (19, [str(files[3])])
        assert dump(db) == dump(here)


def test_an_ingest_worker_needs_no_database():
    script = """
import sys
from regionsql.ingest.jobs import Analysing, Settings
from regionsql.work import worker
Analysing(Settings()).prepare()
print({"duckdb", "pyarrow", "rich"} & sys.modules.keys())"""
    assert run(sys.executable, "-c", script).stdout == "set()\n"


def shown(capsys, show, total=3):
    with closing(Progress(show, "photos")) as progress:
        progress.begin(total)
        for _ in range(3):
            progress.advance()
    out, error = capsys.readouterr()
    assert not out
    return error


def test_progress_in_a_pipe_is_silent_or_a_log(capsys):
    assert shown(capsys, None) == ""
    log = shown(capsys, True)
    assert log.startswith("1 of 3 photos") and log.count("\n") == 1 and "\x1b" not in log
    assert shown(capsys, True, None).startswith("1 photos")


@pytest.mark.parametrize("where", ["terminal", "notebook"])
def test_progress_is_a_bar_that_is_redrawn(capsys, monkeypatch, where):
    monkeypatch.setenv("TERM", "xterm")
    if where == "terminal":
        monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    else:
        monkeypatch.setitem(sys.modules, "ipykernel", sys)
    bar = shown(capsys, None)
    assert "━" in bar and "\r" in bar and "1 of 3 photos" in bar and "3 of 3 photos" in bar
    assert shown(capsys, False) == ""
