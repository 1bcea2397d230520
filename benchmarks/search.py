"""Top-20 searches on grown libraries, beside FAISS, DuckDB's array_distance and our own full scan.

python benchmarks/search.py DATA FOLDER [REGIONS ...]

FOLDER keeps the grown libraries between runs. The queries are real regions of other photos.
"""

import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE

import faiss
import numpy as np
from growth import grown
from harness import HERE, QUERIES, checkout_of, data_folder, importing, print_table, seconds, shell_times, sized, timed
from peers import BY_BINS, BY_BINS_IN_MEMORY, histograms, saved_bins

import regionsql
from regionsql.db.statements import literal

COLOR = {"texture": 0, "area": 0, "centroid": 0}
TOP = "SELECT region_id FROM regions {} ORDER BY adcs_dist(adcs, region({}).adcs) LIMIT 20"
BY_COLOR = "FROM similar_regions({}, texture := 0, area := 0, centroid := 0)"
# For each line that it reads, this prints the medians in ms of the API and of typed SQL.
BY_COLOR_IN_TURNS = f"""import sys, regionsql
from harness import timed
db = regionsql.connect(sys.argv[1], read_only=True)
db.execute("SET enable_progress_bar = false")
for _ in sys.stdin:
    typed = timed(lambda query: db.execute({TOP!r}.format("", query)).fetchall())
    print(timed(lambda query: db.similar_regions(query, **{COLOR}))[0], typed[0], flush=True)"""
GROW = "import sys, growth; from pathlib import Path; growth.grow(*map(Path, sys.argv[1:3]), int(sys.argv[3]))"


def peers(vectors: np.ndarray, file: Path) -> dict[str, np.ndarray]:
    """Their times. DuckDB's table of histograms is left in `file`."""
    flat = faiss.IndexFlatL2(216)
    flat.add(vectors)
    times = {"FAISS flat": timed(lambda query: flat.search(vectors[query - 1 : query], 20))}
    truth = flat.search(vectors[np.array(QUERIES) - 1], 20)[0][:, -1:]
    flat.reset()
    graph = faiss.IndexHNSWFlat(216, 16)
    build, graph.hnsw.efSearch = seconds(lambda: graph.add(vectors)), 64
    recall = (graph.search(vectors[np.array(QUERIES) - 1], 20)[0] <= truth + 1e-6).mean()
    name = f"FAISS HNSW (M 16, efSearch 64): recall {recall:.3f}, built in {build:.0f} s"
    times[name] = timed(lambda query: graph.search(vectors[query - 1 : query], 20))
    graph.reset()
    with saved_bins(vectors, file) as bins:
        times["array_distance"] = timed(
            lambda query: bins.execute(BY_BINS_IN_MEMORY, [vectors[query - 1].tolist()]).fetchall()
        )
    return times


def measure(path: Path, size: int, bins: Path) -> None:
    with regionsql.connect(path, read_only=True) as db:
        times, rounds = {}, [[BY_COLOR.format(query)] for query in QUERIES]
        # Past this the peers' copies of the histograms outgrow the memory.
        if size <= 1_000_000:
            vectors = histograms(db, size)
            times = peers(vectors, bins)
            rounds = [[BY_COLOR.format(query), BY_BINS.format(vectors[query - 1].tolist())] for query in QUERIES]
            del vectors
        scan, few = regionsql.register(db._connection.cursor()), QUERIES if size <= 1_000_000 else QUERIES[:5]

        def both(name: str, fast: Callable[[int], object], sql: Callable[[int], str]) -> None:
            times[name] = timed(fast)
            times[f"{name}: the full scan"] = timed(lambda query: scan.execute(sql(query)).fetchall(), few)

        times["db.similar_regions by colour"] = timed(lambda query: db.similar_regions(query, **COLOR))
        filters = {
            "": "",
            ", 10% scattered": "WHERE region_id % 10 = 0",
            ", 0.1% scattered": "WHERE region_id % 1000 = 0",
        }
        for name, where in (filters | {", 0.1% in one run": f"WHERE region_id <= {size // 1000}"}).items():
            both(
                f"ORDER BY adcs_dist{name}",
                lambda q, where=where: db.execute(TOP.format(where, q)).fetchall(),
                lambda q, where=where: TOP.format(where, q),
            )
        both("db.similar_regions, default weights", db.similar_regions, lambda query: db.similar_regions(query).sql)
        by_region = "SELECT region_id FROM regions r ORDER BY region_dist(r, region({})) LIMIT 20".format
        both("ORDER BY region_dist", lambda query: db.execute(by_region(query)).fetchall(), by_region)
        [(images,)] = db.execute("SELECT count(*) FROM images").fetchall()
        if size <= 1_000_000:
            by_graph = "SELECT image_id FROM images ORDER BY graph_dist(graph, image({}).graph) LIMIT 20".format
            both(
                "db.similar_images",
                lambda query: db.similar_images(query % 97 + 1),
                lambda query: by_graph(query % 97 + 1),
            )
    if size > 1_000_000:
        [times["stock shell: similar_regions by colour"]] = shell_times(path, "", rounds)
    else:
        times["stock shell: similar_regions by colour"], times["stock shell: array_distance"] = shell_times(
            path, f"ATTACH {literal(str(bins))} AS peer (READ_ONLY)", rounds
        )
        [times["stock shell: similar_images"]] = shell_times(
            path, "", [[f"FROM similar_images({n})"] for n in QUERIES[:10]]
        )
    print_table(
        [f"{size:,} regions, {images:,} images", "median ms", "95th percentile"],
        [[name, *(f"{ms:.3g}" if ms < 999 else f"{ms:.0f}" for ms in found)] for name, found in times.items()],
    )


def beside_the_first_release(data: Path, folder: Path, size: int) -> None:
    """Each searches a library that it grew itself, from the same photos and seeds."""
    release, theirs = checkout_of("dacb3e6", folder), folder.resolve() / f"{size}-dacb3e6.duckdb"
    if not theirs.exists():
        command = [sys.executable, "-c", GROW, data.resolve(), theirs, str(size)]
        subprocess.run(command, cwd=release / "benchmarks", env=importing(release), check=True)
    with ExitStack() as stack:
        children = {}
        for name, checkout, library in (("0.1.0", release, theirs), ("now", HERE, grown(data, folder, size).resolve())):
            command, pipes = (
                [sys.executable, "-c", BY_COLOR_IN_TURNS, library],
                dict.fromkeys(["stdin", "stdout"], PIPE),
            )
            child = subprocess.Popen(command, cwd=HERE / "benchmarks", env=importing(checkout), text=True, **pipes)
            children[name] = stack.enter_context(child)
        times = defaultdict(list)
        for name, child in [*children.items()] * sized(8, 2):
            print(file=child.stdin, flush=True)
            times[name].append(list(map(float, child.stdout.readline().split())))
    rows = [[name, *np.median(own[1:], axis=0)] for name, own in times.items()]
    print_table([f"{size:,} regions, median ms", "`db.similar_regions` by colour", "`ORDER BY adcs_dist`"], rows)


if __name__ == "__main__":
    data, folder = data_folder(), Path(sys.argv[2])
    for size in map(int, sys.argv[3:] or [56_000, 1_000_000]):
        with tempfile.TemporaryDirectory() as scratch:
            measure(grown(data, folder, size), size, Path(scratch, "bins.duckdb"))
        if size <= 1_000_000:
            beside_the_first_release(data, folder, size)
