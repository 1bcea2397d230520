"""The top 20 in eight libraries that are open as one, against one library of the same rows.

python benchmarks/many.py DATA FOLDER [REGIONS]

A grown library is cut into eight, each of which counts its ids from 1. Every answer is compared with the whole library's.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import duckdb
import numpy as np
from distributed import LocalCluster
from growth import grown
from harness import MILLION, QUERIES, data_folder, measured, medians_of_runs, print_table, seconds, sized

import regionsql
from regionsql.db.statements import literal
from regionsql.format.joined import SPAN

COUNT = sized(8, 2)
TYPED = "SELECT region_id, region_dist(r, region({})) AS distance FROM regions r ORDER BY distance, region_id LIMIT 20"
JOINED = """SELECT region_id, path, adcs_dist(adcs, region({}).adcs) AS distance FROM regions JOIN images USING (image_id)
    ORDER BY distance, region_id LIMIT 20"""
Way = Callable[[regionsql.Library, int], list[tuple]]
WAYS: dict[str, Way] = {
    "similar_regions": lambda db, query: db.similar_regions(query).fetchall(),
    "by colour alone": lambda db, query: db.similar_regions(query, texture=0, area=0, centroid=0).fetchall(),
    "with a filter": lambda db, query: db.similar_regions(query, where="area > 0.2").fetchall(),
    "typed SQL": lambda db, query: db.execute(TYPED.format(query)).fetchall(),
    "typed, by colour, with paths": lambda db, query: db.execute(JOINED.format(query)).fetchall(),
}


def cut(whole: Path, folder: Path) -> list[Path]:
    """By images, in the order of their ids."""
    folder.mkdir(exist_ok=True)
    paths = [folder / f"{number}.duckdb" for number in range(COUNT)]
    for number, path in enumerate(paths):
        if path.exists():
            continue
        regionsql.connect(draft := path.with_suffix(".draft")).close()
        with duckdb.connect(draft) as part:
            part.execute(f"ATTACH {literal(str(whole))} AS whole (READ_ONLY)")
            ranked = (
                f"SELECT region_id, image_id, ntile({COUNT}) OVER (ORDER BY region_id) - 1 AS part FROM whole.regions"
            )
            [(image, last, region)] = part.execute(
                f"""SELECT min(image_id) - 1, max(image_id), min(first) - 1
                FROM (SELECT image_id, min(part) AS part, min(region_id) AS first FROM ({ranked}) GROUP BY 1) WHERE part = {number}"""
            ).fetchall()
            ids = {"regions": ["region_id"], "edges": ["src", "dst"], "images": [], "previews": []}
            for table, own in ids.items():
                shifted = ", ".join([f"image_id - {image} AS image_id", *(f"{key} - {region} AS {key}" for key in own)])
                rows = f"FROM whole.{table} WHERE image_id > {image} AND image_id <= {last}"
                part.execute(f"INSERT INTO {table} BY NAME SELECT * REPLACE ({shifted}) {rows}")
            part.execute(
                """INSERT INTO ingest_settings FROM whole.ingest_settings; UPDATE regionsql_library
                SET next_image_id = (SELECT max(image_id) + 1 FROM images), next_region_id = (SELECT max(region_id) + 1 FROM regions)"""
            )
        draft.rename(path)
    return paths


def warm(way: Way, whole: regionsql.Library, others: list[regionsql.Library], ids: np.ndarray) -> list[float]:
    """The median ms in each. They take turns, so that noise falls on all alike. `ids` has the others' for each of the whole's."""
    times = []
    for query in [2, 3, *QUERIES]:
        found: list[list[tuple]] = []
        asked = [(whole, query), *((db, int(ids[query - 1])) for db in others)]
        times.append([seconds(lambda db=db, own=own, found=found: found.append(way(db, own))) for db, own in asked])
        for rows in found[1:]:
            assert [row[0] for row in rows] == [ids[row[0] - 1] for row in found[0]], query
            assert np.allclose([row[-1] for row in rows], [row[-1] for row in found[0]], rtol=0, atol=1e-9), query
    return (1000 * np.median(times[2:], axis=0)).tolist()


def main() -> None:
    data, folder, size = data_folder(), Path(sys.argv[2]), int(sys.argv[3]) if len(sys.argv) > 3 else MILLION
    path = grown(data, folder, size)
    paths = cut(path, folder / f"{size}-in-{COUNT}")
    pattern = str(paths[0].with_name("*.duckdb"))
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(
            n_workers=sized(2, 1), threads_per_worker=1, processes=sized(True, False), protocol="tcp", **options
        ) as cluster,
        regionsql.connect(path, read_only=True) as whole,
        regionsql.connect(paths) as many,
        regionsql.connect(paths, scheduler=cluster.scheduler_address) as on_workers,
    ):
        ids = many.execute("SELECT region_id FROM regions ORDER BY 1").fetchnumpy()["region_id"]
        assert ids[-1] // SPAN == COUNT - 1
        rows = [(name, *warm(way, whole, [many, on_workers], ids)) for name, way in WAYS.items()]
    print_table(
        [f"warm, ms, {size:,} regions", "one library", f"{COUNT} as one", "times", "on workers"],
        [(name, one, several, several / one, far) for name, one, several, far in rows],
    )

    commands = {"search": ["11"], **sized({"sql": [TYPED.format(11)], "info": []}, {})}
    cold = medians_of_runs(
        [
            lambda name=name, library=library: ["-m", "regionsql", name, library, *commands[name]]
            for name in commands
            for library in (str(path), pattern)
        ]
    )
    rows = [
        (name, one[0], several[0], several[0] / one[0])
        for name, one, several in zip(commands, cold[::2], cold[1::2], strict=True)
    ]
    # No process has opened them in this order, which needs new views but no new index.
    order = [str(paths[each]) for each in np.random.default_rng().permutation(COUNT)]
    searches = [
        f"import regionsql; regionsql.connect({each!r}, True).similar_regions(11)" for each in (str(path), order)
    ]
    one, several = (measured(["-c", each])[0] for each in searches)
    rows.append(("Python, a new combination", one, several, several / one))
    print_table(["a new process, s", "one library", f"{COUNT} as one", "times"], rows)


if __name__ == "__main__":
    main()
