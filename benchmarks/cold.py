"""Searches as commands, each in a new process, beside `regionsql info`; and what the saved index costs to make and to keep true.

python benchmarks/cold.py DATA FOLDER [REGIONS]

The library is grown and embedded. Up to a million regions, a copy of it is also changed in several ways.
"""

import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from growth import grown_with_meaning
from harness import MILLION, SHELL, data_folder, measured, medians_of_runs, print_table

from regionsql.index.saved import Saved

WARM = """import sys, time, regionsql
db = regionsql.connect(sys.argv[1], read_only=True)
for region in (42, 43):
    start = time.perf_counter()
    db.similar_regions(region)
    print(f"{time.perf_counter() - start:.3f}")"""


def command(name: str, library: Path, *options: object) -> list[str]:
    return ["-m", "regionsql", name, str(library), *map(str, options)]


def kinds(photo: Path) -> dict[str, list[object]]:
    return {
        "a region": [42],
        "colours": ["skyblue:70,tan:30"],
        "a word": ["--text", "horse"],
        "a region, with a filter": [42, "--where", "cy < 0.3", "--per-image", 1],
        "a word, with a right and a wrong mark": ["--text", "horse", "--like", 42, "--unlike", 43],
        "a scene": ["--scene", 7],
        "a scene by a word": ["--scene", "text:horse"],
        "two parts in words": ["--want", "sky=text:sky", "--want", "horse=text:horse", "--relation", "sky above horse"],
        "two parts in colours": ["--want", "skyblue", "--want", "mediumpurple", "--relation", "1 above 2"],
        "a box in a file, by its looks": [photo, "--box", "0.2,0.2,0.6,0.7", "--meaning", 0],
        "a box in a file, with the model": [photo, "--box", "0.2,0.2,0.6,0.7"],
    }


def index_files(library: Path) -> dict[Path, int]:
    return {file: file.stat().st_size for file in Saved(library).files("*.bin")}


def searches(library: Path, photo: Path) -> None:
    commands = [partial(command, "search", library, *options) for options in kinds(photo).values()]
    (info, *_), *others = medians_of_runs([partial(command, "info", library), *commands])
    rows = [
        [name, f"{seconds:.2f}", f"{seconds / info:.1f}", f"{own:.0f}"]
        for name, (seconds, _, own) in zip(kinds(photo), others, strict=True)
    ]
    print_table(["`regionsql search` for", "s", f"over `info`, {info:.2f} s", "MB of its own"], rows)
    first, second = subprocess.check_output([sys.executable, "-c", WARM, library], text=True).split()
    print(f"\nFrom Python, a process's first search takes {first} s and its second {second}.")
    sizes = sum(index_files(library).values()), library.stat().st_size
    print("The index of all those takes {:,.0f} MB, and the library {:,.0f}.".format(*(size / 1e6 for size in sizes)))


def next_search(library: Path) -> list[str]:
    before = index_files(library)
    seconds, _, own = measured(command("search", library, 42))
    written = sum(size for file, size in index_files(library).items() if file not in before)
    return [f"{seconds:.2f}", f"{own:,.0f}", f"{written / 1e6:,.1f}"]


def changes(library: Path, photo: Path) -> list[list[str]]:
    update = "UPDATE regions SET meaning = region(1).meaning WHERE region_id = 500"
    commands = {
        "a tag": [sys.executable, *command("tag", library, "mine", 42)],
        "an ingest of one photo": [sys.executable, *command("ingest", library, photo)],
        "an `UPDATE` of one row from the stock shell": [SHELL, library, update],
    }
    measured(command("search", library, 42))
    rows = []
    for name, change in commands.items():
        subprocess.run(change, check=True, capture_output=True)
        rows.append([name, *next_search(library)])
    return rows


def main(data: Path, folder: Path, size: int) -> None:
    library, small = (grown_with_meaning(data, folder, each) for each in (size, min(size, 20_000)))
    photo = min((data / "coco" / "images").iterdir())
    measured(command("search", small, 42))  # The kernels are compiled.
    for file in index_files(library):
        file.unlink()
    rows = [["no index", *next_search(library)]]
    searches(library, photo)
    if size <= MILLION:
        with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
            rows += changes(Path(shutil.copyfile(library, Path(scratch, "changed.duckdb"))), photo)
    print_table(["the next search by a region, after", "s", "MB of its own", "MB written"], rows)


if __name__ == "__main__":
    main(data_folder(), Path(sys.argv[2]).resolve(), int(sys.argv[3]) if sys.argv[3:] else MILLION)
