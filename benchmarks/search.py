"""Top-20 searches on grown libraries, beside FAISS, DuckDB's array_distance and our own full scan.

python benchmarks/search.py DATA FOLDER [REGIONS ...]

FOLDER keeps the grown libraries between runs. The queries are real regions of other photos.
"""

import re
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import duckdb
import faiss
import numpy as np
import pyarrow as pa
from growth import grown
from harness import data_folder, print_table, seconds

import regionsql
from regionsql.storage.statements import literal
from regionsql.udfs.arrow import signatures

QUERIES = list(range(1, 500, 10))
COLOR = {"texture": 0, "area": 0, "centroid": 0}
TOP = "SELECT region_id FROM regions {} ORDER BY adcs_dist(adcs, region({}).adcs) LIMIT 20"
BY_COLOR = "FROM similar_regions({}, texture := 0, area := 0, centroid := 0)"
BY_BINS = "SELECT id FROM peer.bins ORDER BY array_distance(v, '{}'::FLOAT[216]) LIMIT 20"
MEMORY = """import sys, psutil, regionsql
db = regionsql.connect(sys.argv[1], read_only=True)
for region in range(1, 50):
    for weights in {}:
        db.similar_regions(region, **weights)
print(psutil.Process().memory_info().rss)"""


def timed(search: Callable[[int], object], queries: Iterable[int] = QUERIES) -> np.ndarray:
    """The median and the 95th percentile in ms, after two searches to warm up."""
    search(2), search(3)
    return 1000 * np.percentile([seconds(lambda query=query: search(query)) for query in queries], [50, 95])


def histograms(db: regionsql.Library, count: int) -> np.ndarray:
    """The colour paper's 216 bins, from each region's shades."""
    out, done = np.zeros((count, 216), np.float32), 0
    for batch in db.sql("SELECT adcs.shades, adcs.self FROM regions").to_arrow_reader(100_000):
        offsets, (*axes, shares), _ = signatures(batch[0], batch[1])
        cells = ((np.array(axes).T - [0, -83.1, -134.2]) / [100, 258.2, 241.7] * 6).astype(int).clip(0, 5) @ [36, 6, 1]
        np.add.at(out, (done + np.repeat(np.arange(len(batch)), np.diff(offsets)), cells), shares)
        done += len(batch)
    return out


def peers(vectors: np.ndarray, file: Path, with_hnsw: bool) -> dict[str, np.ndarray]:
    """Their times. DuckDB's table of histograms is left in `file`."""
    flat = faiss.IndexFlatL2(216)
    flat.add(vectors)
    times = {"FAISS flat": timed(lambda query: flat.search(vectors[query - 1 : query], 20))}
    truth = flat.search(vectors[np.array(QUERIES) - 1], 20)[0][:, -1:]
    flat.reset()
    if with_hnsw:
        graph = faiss.IndexHNSWFlat(216, 16)
        build, graph.hnsw.efSearch = seconds(lambda: graph.add(vectors)), 64
        recall = (graph.search(vectors[np.array(QUERIES) - 1], 20)[0] <= truth + 1e-6).mean()
        name = f"FAISS HNSW (M 16, efSearch 64): recall {recall:.3f}, built in {build:.0f} s"
        times[name] = timed(lambda query: graph.search(vectors[query - 1 : query], 20))
        graph.reset()
    with duckdb.connect() as connection:
        rows = pa.table({"id": np.arange(len(vectors)), "v": pa.FixedSizeListArray.from_arrays(vectors.ravel(), 216)})
        connection.from_arrow(rows).create("bins")
        connection.execute(f"ATTACH {literal(str(file))} AS saved; CREATE TABLE saved.bins AS FROM bins; DETACH saved")
        sql = "SELECT id FROM bins ORDER BY array_distance(v, ?::FLOAT[216]) LIMIT 20"
        times["array_distance"] = timed(lambda query: connection.execute(sql, [vectors[query - 1].tolist()]).fetchall())
    return times


def stock_shell(path: Path, setup: str, rounds: list[list[str]]) -> np.ndarray:
    """The times of each statement in a round. They take turns, so that noise falls on all alike."""
    statements = "".join(f"{sql};\n" for turns in [rounds[0], *rounds] for sql in turns)
    script = f"{setup};\n.timer on\n.mode trash\n{statements}"
    shell = Path(sysconfig.get_path("scripts"), "duckdb")
    done = subprocess.run([shell, "-readonly", path], input=script, text=True, capture_output=True, check=True)
    times = np.array(re.findall(r"real ([\d.]+)", done.stdout), float).reshape(len(rounds) + 1, -1)
    return 1000 * np.percentile(times[1:], [50, 95], axis=0).T


def measure(path: Path, size: int, bins: Path) -> None:
    with regionsql.connect(path, read_only=True) as db:
        times, rounds = {}, [[BY_COLOR.format(query)] for query in QUERIES]
        # Past this the peers' copies of the histograms outgrow the memory.
        if size <= 1_000_000:
            vectors = histograms(db, size)
            times = peers(vectors, bins, with_hnsw=size in (56_000, 100_000, 1_000_000))
            rounds = [[BY_COLOR.format(query), BY_BINS.format(vectors[query - 1].tolist())] for query in QUERIES]
            del vectors
        scan, few = regionsql.register(db._connection.cursor()), QUERIES if size <= 1_000_000 else QUERIES[:5]

        def both(name: str, fast: Callable[[int], object], sql: Callable[[int], str]) -> None:
            times[name] = timed(fast)
            times[f"{name}: the full scan"] = timed(lambda query: scan.execute(sql(query)).fetchall(), few)

        first, second = (seconds(lambda: db.similar_regions(1, **COLOR)) for _ in range(2))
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
        [times["stock shell: similar_regions by colour"]] = stock_shell(path, "", rounds)
    else:
        times["stock shell: similar_regions by colour"], times["stock shell: array_distance"] = stock_shell(
            path, f"ATTACH {literal(str(bins))} AS peer (READ_ONLY)", rounds
        )
        [times["stock shell: similar_images"]] = stock_shell(
            path, "", [[f"FROM similar_images({n})"] for n in QUERIES[:10]]
        )
    print_table(
        [f"{size:,} regions, {images:,} images", "median ms", "95th percentile"],
        [[name, *(f"{ms:.3g}" if ms < 999 else f"{ms:.0f}" for ms in found)] for name, found in times.items()],
    )
    resident = [
        int(subprocess.check_output([sys.executable, "-c", MEMORY.format(weights), path]).split()[-1]) // 10**6
        for weights in ([COLOR], [COLOR, {}])
    ]
    print(f"\nThe first search takes {first:.2f} s, and the second, which loads the index, {second:.2f} s.")
    print(f"A warm process holds {resident[0]} MB by colour, and {resident[1]} MB after default weights too.")


if __name__ == "__main__":
    data, folder = data_folder(), Path(sys.argv[2])
    for size in map(int, sys.argv[3:] or [56_000, 100_000, 640_000, 1_000_000]):
        with tempfile.TemporaryDirectory() as scratch:
            measure(grown(data, folder, size), size, Path(scratch, "bins.duckdb"))
