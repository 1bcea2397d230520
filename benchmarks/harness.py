"""Timing, and printing tables."""

import os
import platform
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import duckdb


def data_folder() -> Path:
    if len(sys.argv) < 2 or not Path(sys.argv[1]).is_dir():
        sys.exit(f"usage: python {sys.argv[0]} DATA   (docs/benchmarks.md describes the folder)")
    print(
        f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, DuckDB {duckdb.__version__}"
    )
    return Path(sys.argv[1])


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The fastest of a few runs, after one to warm up."""
    work()
    return min(seconds(work) for _ in range(repeats))


def cpu_seconds(work: Callable[[], object]) -> float:
    """In all threads of this process, and in the child processes that have ended."""
    start = sum(os.times()[:4])
    work()
    return sum(os.times()[:4]) - start


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(
            f"| {' | '.join(f'{cell:.3f}' if isinstance(cell, float) else str(cell) for cell in row)} |",
            flush=True,
        )
