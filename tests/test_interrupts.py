"""Ctrl-C stops long work, and leaves nothing behind."""

import faulthandler
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress

import pytest
from helpers import one

import regionsql
from regionsql.analyze import check
from regionsql.cli.maintain import building
from regionsql.db.interrupts import interruptible
from regionsql.exchange import merge

pytestmark = pytest.mark.skipif(os.name == "nt", reason="sends POSIX signals")
ENDLESS = "SELECT sum(hash(n) % 2) AS region_id FROM range(1_000_000_000_000) t(n)"


def press_soon():
    threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()


def test_export_from_python(db, tmp_path):
    before = set(tmp_path.iterdir())
    for name in ("a.csv", "a.parquet"):
        with pytest.raises(KeyboardInterrupt):
            press_soon()
            db.export(tmp_path / name, ENDLESS)
    assert set(tmp_path.iterdir()) == before
    assert one(db, "SELECT count(*) FROM range(100_000_000)") == 100_000_000


def test_check_does_not_take_it_for_a_problem(db, monkeypatch):
    monkeypatch.setattr(check, "INVARIANTS", {"one": ENDLESS, "two": ENDLESS})
    with pytest.raises(KeyboardInterrupt):
        press_soon()
        db.check()


def test_merge_leaves_no_new_library(editable, tmp_path, monkeypatch):
    def endless(connection, *_):
        press_soon()
        connection.execute(ENDLESS).fetchall()

    monkeypatch.setattr(merge, "_add", endless)
    before = set(tmp_path.iterdir())
    with pytest.raises(KeyboardInterrupt), building(tmp_path / "all.duckdb") as db:
        db.merge(editable.path)
    assert set(tmp_path.iterdir()) == before


def test_the_command_line(db, tmp_path):
    db.close()
    command = [sys.executable, "-m", "regionsql", "export", db.path, tmp_path / "a.parquet", "--query", ENDLESS]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as child:
        while child.poll() is None and not list(tmp_path.glob(".regionsql-*")):
            time.sleep(0.05)
        time.sleep(0.3)
        child.send_signal(signal.SIGINT)
        assert (child.wait(30), child.stderr.read().strip()) == (130, "")
    assert list(tmp_path.iterdir()) == [db.path]


def test_a_host_program_still_hears_its_signals(db):
    heard, wakeup = socket.socketpair()
    wakeup.setblocking(False)
    heard.settimeout(30)
    handler, earlier = signal.signal(signal.SIGUSR1, lambda *_: None), signal.set_wakeup_fd(wakeup.fileno())
    with heard, wakeup:
        try:
            with interruptible(db._connection):
                signal.raise_signal(signal.SIGUSR1)
            assert heard.recv(1) == bytes([signal.SIGUSR1])
        finally:
            signal.signal(signal.SIGUSR1, handler)
            assert signal.set_wakeup_fd(earlier) == wakeup.fileno()


def test_a_handler_that_was_set_in_c_stays(db, tmp_path):
    """As that of Polars is."""
    with (tmp_path / "heard").open("w") as heard:
        faulthandler.register(signal.SIGINT, heard)
        try:
            db.execute("SELECT 1")
            with suppress(KeyboardInterrupt):
                signal.raise_signal(signal.SIGINT)
        finally:
            faulthandler.unregister(signal.SIGINT)
    assert "most recent call first" in (tmp_path / "heard").read_text()


def test_a_merge_that_has_committed_finishes(db, tmp_path, monkeypatch):
    with regionsql.connect(tmp_path / "other.duckdb") as other:
        other.execute("CREATE VIEW mine AS SELECT 7")
    finish = merge.Definitions.finish
    monkeypatch.setattr(merge.Definitions, "finish", lambda self: (os.kill(os.getpid(), signal.SIGINT), finish(self)))
    db.merge(tmp_path / "other.duckdb")
    assert (one(db, "FROM mine"), signal.getsignal(signal.SIGINT)) == (7, signal.default_int_handler)
