"""Sizes, timing, earlier releases, and printing tables.

With TINY_BENCHMARKS=1 every script runs at a tiny size, which shows only that it still runs.
"""

import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import duckdb
import numpy as np
import psutil

Size = TypeVar("Size")


def sized(full: Size, tiny: Size) -> Size:
    """A size or a number of repeats: the protocol's, or that of a tiny run."""
    return tiny if os.environ.get("TINY_BENCHMARKS") else full


HERE = Path(__file__).resolve().parents[1]
SHELL = Path(sysconfig.get_path("scripts"), "duckdb")
MILLION = sized(1_000_000, 2_000)
# Runs that only fill the caches, and are not counted.
WARM_UPS = sized(1, 0)
# For an ingest that is not timed. With a few photos, starting them would take most of the time.
WORKERS = sized(None, 0)
# In a grown library, these are real regions of photos from which nothing is grown.
QUERIES = list(range(1, sized(500, 30), 10))


def data_folder() -> Path:
    if len(sys.argv) < 2 or not Path(sys.argv[1]).is_dir():
        sys.exit(f"usage: python {sys.argv[0]} DATA   (docs/benchmarks.md describes the folder)")
    print(
        f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, DuckDB {duckdb.__version__}"
    )
    return Path(sys.argv[1])


def checkout_of(commit: str, folder: Path) -> Path:
    """An earlier commit, from git's history. It is kept in a folder, so that its kernels are compiled once."""
    if not (checkout := folder.resolve() / commit).exists():
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", HERE, checkout], check=True)
    subprocess.run(["git", "-C", checkout, "checkout", "--quiet", "--detach", commit], check=True)
    return checkout


def readable_by(checkout: Path, library: Path) -> Path:
    """For an earlier commit, a copy that is marked as of its format. Later formats have only added tables."""
    newest = len(list(checkout.glob("schema/migrations/*.sql")))
    if newest == len(list(HERE.glob("schema/migrations/*.sql"))):
        return library
    copy = library.with_name(f"{library.stem}-format-{newest}.duckdb")
    if not copy.exists() or copy.stat().st_mtime < library.stat().st_mtime:
        with duckdb.connect(shutil.copy(library, copy)) as connection:
            connection.execute(f"UPDATE regionsql_library SET format_version = {newest}")
    return copy


def importing(checkout: Path) -> dict[str, str]:
    """The environment in which `python -P` imports regionsql from a checkout."""
    return os.environ | {"PYTHONPATH": str(checkout)}


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The fastest of a few runs, after one to warm up."""
    return min([seconds(work) for _ in range(WARM_UPS + sized(repeats, 1))][WARM_UPS:])


def cpu_seconds(work: Callable[[], object]) -> float:
    """In all threads of this process, and in the child processes that have ended."""
    start = sum(os.times()[:4])
    work()
    return sum(os.times()[:4]) - start


def measured(arguments: list[str], checkout: Path = HERE) -> tuple[float, float, float]:
    """Of a new Python: seconds, and the peaks in MB of all its resident memory and of the part that no file stands behind."""
    start, resident, own = time.perf_counter(), 0, 0
    with tempfile.TemporaryFile() as errors:
        command = [sys.executable, "-P", *arguments]
        child = psutil.Popen(command, env=importing(checkout), stdout=subprocess.DEVNULL, stderr=errors)
        while child.poll() is None:
            with suppress(psutil.NoSuchProcess):
                memory = child.memory_info()
                resident, own = max(resident, memory.rss), max(own, memory.rss - getattr(memory, "shared", 0))
            time.sleep(0.005)
        if child.returncode:
            errors.seek(0)
            sys.exit(f"python {' '.join(arguments)} failed in {checkout}:\n{errors.read().decode()}")
    return time.perf_counter() - start, resident / 1e6, own / 1e6


def medians_of_runs(commands: Sequence[Callable[[], list[str]]], checkout: Path = HERE) -> np.ndarray:
    """Of `measured`, for each command. They take turns, so that noise falls on all alike, and the first turn fills the caches."""
    turns = [[measured(arguments(), checkout) for arguments in commands] for _ in range(WARM_UPS + sized(5, 1))]
    return np.median(turns[WARM_UPS:], axis=0)


def timed(search: Callable[[int], object], queries: Iterable[int] = QUERIES) -> np.ndarray:
    """The median and the 95th percentile in ms, after two searches to warm up."""
    search(2), search(3)
    return 1000 * np.percentile([seconds(lambda query=query: search(query)) for query in queries], [50, 95])


def shell_times(path: Path, setup: str, rounds: list[list[str]], start_up: Path | None = None) -> np.ndarray:
    """The same for each statement of a round, in the stock shell. They take turns, so that noise falls on all alike."""
    statements = "".join(f"{sql};\n" for turns in [rounds[0], *rounds] for sql in turns)
    script = f"{setup};\n.timer on\n.mode trash\n{statements}"
    command = [SHELL, *(["-unsigned", "-init", start_up] if start_up else []), "-readonly", path]
    done = subprocess.run(command, input=script, text=True, capture_output=True, check=True)
    times = np.array(re.findall(r"real ([\d.]+)", done.stdout), float).reshape(len(rounds) + 1, -1)
    return 1000 * np.percentile(times[1:], [50, 95], axis=0).T


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(
            f"| {' | '.join(f'{cell:.3f}' if isinstance(cell, float) else str(cell) for cell in row)} |",
            flush=True,
        )
