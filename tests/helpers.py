"""Pictures and programs that several tests use."""

import io
import os
import shutil
import subprocess
import sys
import sysconfig
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import regionsql
from regionsql.macros.registration import shadow_macros

ROOT = Path(__file__).parents[1]
BLUE, GREEN, RED = (90, 150, 230), (60, 130, 50), (220, 30, 30)
STOCK_SHELL = shutil.which("duckdb", path=sysconfig.get_path("scripts"))


def bands(*colors, size=(120, 160), noise=0, seed=0):
    """Horizontal bands of equal height, top first."""
    rows = np.array(colors)[np.arange(size[0]) * len(colors) // size[0]]
    pixels = rows[:, None] + np.random.default_rng(seed).normal(0, noise, (*size, 3))
    return pixels.clip(0, 255).astype(np.uint8)


def disc(shape, center, radius):
    ys, xs = np.indices(shape)
    return np.hypot(xs - center[0], ys - center[1]) < radius


def random_scene(seed, size=(48, 64)):
    random = np.random.default_rng(seed)
    return bands(*random.integers(0, 256, (random.integers(1, 4), 3)), size=size, noise=4, seed=seed)


def random_labels(seed, shape=(23, 31), count=6):
    """Voronoi patches with gaps. Every label from 0 to count − 1 occurs."""
    random = np.random.default_rng(seed)
    places = np.array(np.unravel_index(random.choice(shape[0] * shape[1], count + 1, replace=False), shape)).T
    grid = np.moveaxis(np.indices(shape), 0, -1)
    return (np.linalg.norm(grid[:, :, None] - places, axis=3).argmin(axis=2) - 1).astype(np.int32)


def save(pixels, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def encoded(pixels, form="PNG", **options):
    buffer = io.BytesIO()
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(buffer, form, **options)
    return buffer.getvalue()


def scenes(folder, count, start=0):
    return [save(random_scene(seed), folder / f"{seed:03}.png") for seed in range(start, start + count)]


def one(db, sql, parameters=None):
    return db.execute(sql, parameters).fetchall()[0][0]


def column(db, sql, parameters=None):
    return [row[0] for row in db.execute(sql, parameters).fetchall()]


def dump(db):
    """Every row of every image table."""
    return {
        table: db.execute(f"FROM {table} ORDER BY ALL").fetchall()
        for table in ("images", "regions", "edges", "previews")
    }


def run(*command, **options):
    options = {"capture_output": True, "text": True, "timeout": 300, **options}
    return subprocess.run([os.fspath(part) for part in command], check=False, **options)


def cli(*arguments, **options):
    return run(sys.executable, "-m", "regionsql", *arguments, **options)


def stock_shell(library, sql, shell=STOCK_SHELL):
    """The rows that DuckDB's own shell prints, as lists of strings."""
    done = run(shell, "-readonly", "-list", "-noheader", library, sql)
    assert done.returncode == 0, done.stderr
    return [line.split("|") for line in done.stdout.splitlines()]


@contextmanager
def serving(library, *options):
    """The address of a real server for a library."""
    command = [sys.executable, "-m", "regionsql", "serve", library, "--no-browser", *(options or ("--port", "0"))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


def scan(db):
    """A connection with the kernels, and without the rewrite."""
    cursor = db._connection.cursor()
    shadow_macros(cursor, db._session.layout)
    return cursor


def registered(db):
    """The same, as a user makes it. Its macros find the library under any name, so they take far longer to bind."""
    return regionsql.register(db._connection.cursor())


def equals_the_scan(db, results):
    expected = scan(db).execute(results.sql).fetchall()
    assert [row[:-1] for row in results] == [row[:-1] for row in expected], results.sql
    assert [row[-1] for row in results] == pytest.approx([row[-1] for row in expected], abs=2e-9)
    return results
