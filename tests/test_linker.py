"""Linkers that fail, and ones that must not be run."""

import os
import sys

import pytest

import regionsql
from regionsql.opening import files
from regionsql.udfs.native import cached, linker

pytestmark = pytest.mark.skipif(os.name == "nt", reason="there is no build for Windows")


def program(path, script):
    """A shell script that notes each of its runs."""
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\necho >> '{path}.runs'\n{script}\n")
    path.chmod(0o755)
    return path


def runs(path):
    notes = path.with_suffix(".runs")
    return len(notes.read_text()) if notes.exists() else 0


@pytest.fixture
def open_large(photo_library, tmp_path, monkeypatch):
    """Opens a library that is worth a build, on a machine that has none yet."""
    monkeypatch.setattr(files, "WORTH_A_BUILD", 0)
    monkeypatch.setattr(cached, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setattr("regionsql.udfs.native.build._machine_code", lambda portable: b"")
    return lambda: regionsql.connect(photo_library, read_only=True).close()


@pytest.mark.parametrize(
    ("script", "cause"),
    [("echo 'cannot find crti.o' >&2; exit 1", "cannot find crti.o"), ("exit 3", "code 3"), ("exit 0", "made nothing")],
)
def test_a_failing_linker_is_tried_once_and_says_why(open_large, tmp_path, monkeypatch, caplog, script, cause):
    monkeypatch.setenv("CC", str(cc := program(tmp_path / "cc", script)))
    open_large()
    open_large()
    assert runs(cc) == 1 and caplog.text.count(cause) == 1
    with pytest.raises(regionsql.RegionSQLError, match=cause):
        regionsql.build_extension()
    assert runs(cc) == 2 and not cached.cached_file().exists()


def test_a_build_that_does_not_load_says_why_and_is_made_again_once(open_large, tmp_path, monkeypatch, caplog):
    garbage = 'while [ "$1" != -o ]; do shift; done; echo garbage > "$2"'
    monkeypatch.setenv("CC", str(cc := program(tmp_path / "cc", garbage)))
    cached.cached_file().parent.mkdir(parents=True)
    cached.cached_file().write_text("damaged")
    open_large()
    open_large()
    assert runs(cc) == 1 and caplog.text.count("does not load") == 2
    cached.cached_file().write_text("damaged")
    with pytest.raises(regionsql.RegionSQLError, match="does not load"):
        regionsql.build_extension()
    assert runs(cc) == 2 and not cached.cached_file().exists()


def test_it_is_tried_again_when_the_linker_or_the_code_changes(open_large, tmp_path, monkeypatch):
    monkeypatch.setenv("CC", str(cc := program(tmp_path / "cc", "exit 1")))
    changes = [
        lambda: None,
        lambda: program(cc, "exit 12"),
        lambda: monkeypatch.setenv("CC", f"{cc} -fuse-ld=gold"),
        lambda: monkeypatch.setattr(cached, "cache_folder", lambda: tmp_path / "upgraded"),
    ]
    for tries, change in enumerate(changes, 1):
        change()
        open_large()
        open_large()
        assert runs(cc) == tries


@pytest.mark.parametrize(
    ("command", "cause"), [("{}/garbage", "Exec format"), ("{}/slow", "did not end"), ("'cc", "not a command")]
)
def test_a_linker_that_cannot_be_run(open_large, tmp_path, monkeypatch, command, cause):
    program(tmp_path / "garbage", "").write_bytes(bytes(10))
    program(tmp_path / "slow", "exec sleep 60")
    monkeypatch.setattr(linker, "MAX_SECONDS", 0.2)
    monkeypatch.setenv("CC", command.format(tmp_path))
    open_large()
    with pytest.raises(regionsql.RegionSQLError, match=cause):
        regionsql.build_extension()


@pytest.mark.parametrize("named", ["", "clang"])
@pytest.mark.parametrize(("tools", "tries"), [("exit 2", 0), ("echo {}/deleted", 0), ("echo {}/tools", 1)])
def test_a_macs_stub_runs_only_with_the_developer_tools(open_large, tmp_path, monkeypatch, named, tools, tries):
    stubs = [program(tmp_path / "bin" / name, "exit 1") for name in ("cc", "gcc", "clang")]
    program(tmp_path / "bin" / "xcode-select", tools.format(tmp_path))
    (tmp_path / "tools").mkdir()
    with monkeypatch.context() as mac:
        mac.setattr(sys, "platform", "darwin")
        mac.setenv("PATH", str(stubs[0].parent))
        mac.setenv("CC", named)
        cached.link_into_duckdb(may_build=True)
    assert sum(map(runs, stubs)) == tries
