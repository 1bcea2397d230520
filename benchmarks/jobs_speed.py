"""The same jobs on large libraries. Each runs in a process of its own, whose peak memory is given.

python benchmarks/jobs_speed.py DATA FOLDER
"""

import subprocess
import sys
from pathlib import Path

from growth import grown
from harness import data_folder, print_table, timed

import regionsql

JOB = """import re, sys, time, regionsql
db, started = regionsql.connect(sys.argv[1], read_only=True), time.perf_counter()
rows, peak = len({}), re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1]
print(rows, round(time.perf_counter() - started, 1), int(peak) // 1000)"""


def job(library: Path, call: str) -> list[str]:
    return subprocess.check_output([sys.executable, "-c", JOB.format(call), library], text=True).split()[-3:]


if __name__ == "__main__":
    data, folder = data_folder(), Path(sys.argv[2])
    with regionsql.connect(million := grown(data, folder, 1_000_000), read_only=True) as db:
        scan, queries = regionsql.register(db._connection.cursor()), range(1, 100, 10)
        one = timed(lambda query: scan.execute(db.similar_regions(query).sql).fetchall(), queries)[0]
        near = {query: [row.region_id for row in db.similar_regions(query)] for query in (2, 3, *queries)}
        liked = timed(lambda query: db.similar_regions(near[query]), queries)[0]
        mixed = timed(lambda query: db.similar_regions(near[query][:10], unlike=near[query][10:]), queries)[0]
    print(
        f"\n20 liked examples take {liked:.0f} ms, 10 liked and 10 unliked {mixed:.0f}, and one in a full scan {one:.0f}."
    )
    some = "SELECT region_id, color_name(color) FROM regions"
    jobs = {
        "`classify`, 21 classes of 5, a million regions": (
            million,
            "db.classify({n: range(5 * n + 1, 5 * n + 6) for n in range(21)})",
        ),
        "`dissolve` of a million regions, with no outlines": (million, f"db.dissolve('{some}', outlines=False)"),
        "`dissolve` of 600 regions of photos, with outlines": (
            million,
            f"db.dissolve('{some} WHERE region_id <= 600')",
        ),
    }
    print_table(["job", "rows", "s", "peak MB"], ([name, *job(*work)] for name, work in jobs.items()))
