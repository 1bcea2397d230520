"""Finding copies: precision, recall, and time beside an earlier release.

python benchmarks/copies.py DATA FOLDER

FOLDER keeps the files and the release, 0.2.0, between runs.
"""

import subprocess
import sys
from collections import Counter
from itertools import combinations, cycle, groupby
from pathlib import Path

import imagehash
import numpy as np
from datasets import photos
from harness import HERE, WORKERS, checkout_of, data_folder, importing, print_table, readable_by, sized
from PIL import Image, ImageOps

import regionsql

sys.path.append(str(HERE / "tests"))
from edits import RESHAPINGS

PLAIN = {name: RESHAPINGS[name] for name in ("halved", "saved again", "mirrored", "turned")}
PLAIN["cropped to 90%"] = lambda photo: ImageOps.crop(photo, (photo.width // 20, photo.height // 20))
HARD = {name: change for name, change in RESHAPINGS.items() if name not in PLAIN}
RELEASE = "69b3f02"
MOSAICS, TURNS = sized(20_000, 20), sized(5, 1)
TIMED = """import sys, time, regionsql
with regionsql.connect(sys.argv[1], read_only=True) as db:
    for _ in range(2):
        start = time.perf_counter()
        db.near_duplicates()
        print(time.perf_counter() - start)"""


def library_of(originals: list[Path], changes: dict, every: int, folder: Path) -> tuple[Path, dict[frozenset, str]]:
    """With a copy of every so many photos. Also gives the true pairs, and how each was made."""
    folder.mkdir(exist_ok=True)
    truth = {}
    for place, (file, name) in enumerate(zip(originals[::every], cycle(changes))):
        if not (copy := folder / f"copy-{place}.jpg").exists():
            changes[name](Image.open(file).convert("RGB")).save(copy, quality=60)
        truth[frozenset([str(file.resolve()), str(copy)])] = name
    with regionsql.connect(folder / "copies.duckdb") as db:
        db.ingest([*originals, *sorted(folder.glob("copy-*"))], workers=WORKERS, progress=False)
    return folder / "copies.duckdb", truth


def mosaics(originals: list[Path], folder: Path) -> list[Path]:
    """Different pictures, each of four photos."""
    folder.mkdir(exist_ok=True)
    tiles = np.array([Image.open(file).convert("RGB").resize((192, 128)) for file in originals])
    files = [folder / f"{number}.jpg" for number in range(MOSAICS)]
    for file, chosen in zip(files, np.random.default_rng(0).integers(len(tiles), size=(MOSAICS, 2, 2)), strict=True):
        if not file.exists():
            Image.fromarray(tiles[chosen].swapaxes(1, 2).reshape(256, 384, 3)).save(file, quality=90)
    return files


def found_pairs(library: Path) -> set[frozenset]:
    with regionsql.connect(library, read_only=True) as db:
        groups = groupby(db.near_duplicates(), lambda row: row.group_id)
        return {frozenset(pair) for _, rows in groups for pair in combinations([row.path for row in rows], 2)}


def hashed_pairs(library: Path) -> set[frozenset]:
    with regionsql.connect(library, read_only=True) as db:
        hashes = {path: imagehash.phash(Image.open(path)) for (path,) in db.sql("SELECT path FROM images").fetchall()}
    return {frozenset([a, b]) for a, b in combinations(hashes, 2) if hashes[a] - hashes[b] <= 10}


def seconds_in(checkout: Path, library: Path) -> np.ndarray:
    """A new process's first call, and its second."""
    command = [sys.executable, "-P", "-c", TIMED, readable_by(checkout, library)]
    return np.array(subprocess.check_output(command, env=importing(checkout), text=True).split(), float)


if __name__ == "__main__":
    data, folder = data_folder(), Path(sys.argv[2]).resolve()
    folder.mkdir(exist_ok=True)
    real = photos(data, "corel") + photos(data, "coco")
    sets = {
        "plain": library_of(real, PLAIN, 5, folder / "plain"),
        "hard": library_of(real, HARD, 2, folder / "hard"),
        "mosaics": library_of(mosaics(real, folder / "mosaics"), RESHAPINGS, 10, folder / "of-mosaics"),
    }
    rows = []
    for name, (library, truth) in sets.items():
        methods = {"`near_duplicates`": found_pairs} | ({} if name == "mosaics" else {"pHash": hashed_pairs})
        for method, pairs in ((method, find(library)) for method, find in methods.items()):
            right, missed = len(pairs & truth.keys()), Counter(truth[pair] for pair in truth.keys() - pairs)
            rows.append([name, len(truth), method, right / len(pairs), right / len(truth), dict(missed)])
    print_table(["set", "copies", "method", "precision", "recall", "missed"], rows)
    release, rows = checkout_of(RELEASE, folder), []
    for name, turns in (("plain", TURNS), ("mosaics", 1)):
        times = [[seconds_in(each, sets[name][0]) for each in (release, HERE)] for _ in range(turns)]
        rows.append([name, *np.median(times, axis=0).T.ravel()])
    print_table(["seconds", "cold: the release", "this checkout", "warm: the release", "this checkout"], rows)
