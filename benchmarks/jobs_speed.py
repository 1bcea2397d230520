"""The same jobs on large libraries. Each runs in a process of its own, whose peak memory is given.

python benchmarks/jobs_speed.py DATA FOLDER [COMMIT]

With a COMMIT, the same jobs run there too.
"""

import subprocess
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from datasets import photos, write_mosaic
from growth import grown, grown_with_meaning
from harness import HERE, MILLION, WORKERS, checkout_of, data_folder, importing, print_table, readable_by, sized, timed

import regionsql

SCRIPT = """import re, sys, time, regionsql
db = regionsql.connect(sys.argv[1], read_only=True)
{0.before}
started = time.perf_counter()
{0.call}
print(time.perf_counter() - started, re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1])"""
KINDS = "SELECT region_id, color_name(color) FROM regions"
TRACED, MOSAIC_SCENES = sized(100_000, 100), sized(48, 3) ** 2


class Job(NamedTuple):
    """Python on the library `db`, in an empty folder. `before` is not timed."""

    library: Path
    call: str
    before: str = ""

    def run(self, checkout: Path) -> tuple[float, int]:
        """Its seconds, and its peak in MB."""
        command = [sys.executable, "-P", "-c", SCRIPT.format(self), readable_by(checkout, self.library.resolve())]
        with tempfile.TemporaryDirectory() as scratch:
            printed = subprocess.check_output(command, cwd=scratch, env=importing(checkout), text=True)
        seconds, peak = printed.split()[-2:]
        return float(seconds), int(peak) // 1000


def examples(library: Path) -> None:
    with regionsql.connect(library, read_only=True) as db:
        scan, queries = regionsql.register(db._connection.cursor()), range(1, 100, 10)
        one = timed(lambda query: scan.execute(db.similar_regions(query).sql).fetchall(), queries)[0]
        near = {query: [row.region_id for row in db.similar_regions(query)] for query in (2, 3, *queries)}
        liked = timed(lambda query: db.similar_regions(near[query]), queries)[0]
        mixed = timed(lambda query: db.similar_regions(near[query][:10], unlike=near[query][10:]), queries)[0]
    print(
        f"\n20 liked examples take {liked:.0f} ms, 10 liked and 10 unliked {mixed:.0f}, and one in a full scan {one:.0f}."
    )


def whole_library(libraries: dict[str, Path], checkouts: dict[str, Path]) -> None:
    plain = libraries[""]
    jobs = {
        "`classify`, 21 classes of 5": Job(plain, "db.classify({n: range(5 * n + 1, 5 * n + 6) for n in range(21)})"),
        "`dissolve`, with no outlines": Job(plain, f"db.dissolve('{KINDS}', outlines=False)"),
        **{f"`check`{kind}": Job(library, "db.check()") for kind, library in libraries.items()},
        **{f"`export`{kind}": Job(library, "db.export('all')") for kind, library in libraries.items()},
    }
    rows = ([name, *(cell for each in checkouts.values() for cell in job.run(each))] for name, job in jobs.items())
    header = (f"{each}: {unit}" for each in checkouts for unit in ("s", "peak MB"))
    print_table([f"{MILLION:,} regions", *header], rows)


def mosaic_library(data: Path, folder: Path) -> tuple[Path, int]:
    """A raster of shuffled aerial scenes, and how many regions it has."""
    if not (file := folder / "mosaic.tif").exists():
        scenes = list(islice(cycle(photos(data, "ucmerced")), MOSAIC_SCENES))
        write_mosaic([scenes[each] for each in np.random.default_rng(0).permutation(len(scenes))], file)
    with regionsql.connect(folder / "mosaic.duckdb") as db:
        db.ingest(file, workers=WORKERS, progress=False)
        return folder / "mosaic.duckdb", db.info()["regions"]


def outlines(of_photos: Path, raster: Path, regions: int, checkouts: dict[str, Path]) -> None:
    """Regions that touch and have one colour name are joined. Each job first runs on a few, to load what it needs."""
    few = f"few = db.dissolve('{KINDS} LIMIT 50')"
    jobs = {
        f"`dissolve`, {TRACED:,} regions of photos": (
            Job(of_photos, f"db.dissolve('{KINDS} WHERE region_id <= {TRACED}')", few),
            TRACED,
        ),
        f"`dissolve`, {regions:,} regions of a raster": (Job(raster, f"db.dissolve('{KINDS}')", few), regions),
    }
    for suffix in ("geojson", "geoparquet", "gpkg"):
        before = f"{few}; db.export('few.{suffix}', few); patches = db.dissolve('{KINDS}', outlines=False)"
        jobs[f"those as `.{suffix}`"] = Job(raster, f"db.export('all.{suffix}', patches)", before), regions
    rows = (
        [name, *(1000 * job.run(each)[0] / count for each in checkouts.values())] for name, (job, count) in jobs.items()
    )
    print_table(["outlines, ms a region", *checkouts], rows)


if __name__ == "__main__":
    data, folder = data_folder(), Path(sys.argv[2])
    libraries = {
        "": grown(data, folder, MILLION),
        ", embedded": grown_with_meaning(data, folder, MILLION),
        ", with previews": grown(data, folder, MILLION, with_previews=True),
    }
    checkouts = {"this checkout": HERE} | {commit: checkout_of(commit, folder) for commit in sys.argv[3:]}
    examples(libraries[""])
    outlines(libraries[", with previews"], *mosaic_library(data, folder), checkouts)
    whole_library(libraries, checkouts)
