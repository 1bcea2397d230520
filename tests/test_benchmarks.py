"""Every benchmark runs to its end at a tiny size, called as its own docstring says."""

import ast
import os
import re
import shutil
import sys
from importlib.util import find_spec

import pytest
import stand_in_data
from helpers import ROOT, run

FOLDER = ROOT / "benchmarks"
SOURCES = {file.stem: file.read_text(encoding="utf-8") for file in sorted(FOLDER.glob("*.py"))}
SHARED = {"datasets", "growth", "harness", "peers", "stock_detector"}
SCRIPTS = [name for name in SOURCES if name not in SHARED]
NEEDS = {
    "the bench extra": all(map(find_spec, ("cv2", "faiss", "imagehash", "matplotlib", "torch"))),
    "chromium, a linker and git": all(map(shutil.which, ("chromium", "cc", "git"))),
    "git's history": (ROOT / ".git").exists() and not (ROOT / ".git" / "shallow").exists(),
    "Linux": sys.platform == "linux",
}
ABSENT = [] if os.environ.get("CI") else [name for name, is_here in NEEDS.items() if not is_here]
REGIONS = "2000"


def usage(name):
    """The words that follow the script's name, up to the optional ones, and whether it takes a number of regions."""
    [line] = re.findall(rf"^python benchmarks/{name}\.py (.*)", ast.get_docstring(ast.parse(SOURCES[name])), re.M)
    return line.partition("[")[0].split() + ["REGIONS"] * ("[REGIONS" in line)


def python(*arguments):
    done = run(sys.executable, *arguments, cwd=FOLDER, env=os.environ | {"TINY_BENCHMARKS": "1"}, timeout=900)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="session")
def places(tmp_path_factory):
    """DATA and FOLDER."""
    return stand_in_data.make(tmp_path_factory.mktemp("data")), tmp_path_factory.mktemp("kept")


def library(name, data, folder):
    """For a script that takes one: embedded if its docstring says so, and otherwise grown."""
    where = f"Path({str(data)!r}), Path({str(folder)!r})"
    is_embedded = "is embedded" in ast.get_docstring(ast.parse(SOURCES[name]))
    made = f"datasets.embedded({where}, 'corel').path" if is_embedded else f"growth.grown({where}, {REGIONS})"
    return python("-c", f"import datasets, growth; from pathlib import Path; print({made})").strip()


def test_every_file_is_a_script_that_says_how_it_is_run_or_is_shared():
    assert {name for name, source in SOURCES.items() if "__main__" not in source} == SHARED
    assert {word for name in SCRIPTS for word in usage(name)} == {"DATA", "FOLDER", "LIBRARY", "REGIONS"}


@pytest.mark.skipif(bool(ABSENT), reason=f"the benchmarks take {'; '.join(ABSENT)}")
@pytest.mark.xdist_group("models")  # So the vocabulary is read, and the libraries are grown, only once.
@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_prints_its_figures_and_changes_no_file(name, places):
    given = {"DATA": places[0], "FOLDER": places[1], "REGIONS": REGIONS}
    written = [ROOT / "docs" / "precision.png", ROOT / "udfs" / "describe" / "texture_axes.txt"]
    before = [file.read_bytes() for file in written]
    printed = python(f"{name}.py", *(given.get(word) or library(name, *places) for word in usage(name)))
    print(printed)
    assert re.search(r"\d", printed.splitlines()[-1])
    assert len(re.findall(r"^\|---.*\n\| .*\d", printed, re.M)) >= SOURCES[name].count("print_table(")
    assert [file.read_bytes() for file in written] == before
