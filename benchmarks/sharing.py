"""What others wait for during `embed`, what sharing costs the job, and `embed` and `detect` on a cluster.

python benchmarks/sharing.py DATA FOLDER [REGIONS]

The shared job embeds real photos in a grown library of so many regions. A figure for one image is the difference between a run
over all the photos and one over a few, which leaves start-up out.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
from datasets import photos
from distributed import Client, SubprocessCluster
from growth import grown
from harness import MILLION, SHELL, data_folder, print_table, seconds, sized

import regionsql


def mean_colors(image: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    return [image[labels == label].mean(axis=0) - 128 for label in range(labels.max() + 1)]


def bright_part(image: object) -> list[dict]:
    return [{"mask": np.asarray(image)[..., 0] > 100}]


# None is the default model. Loading those is more than a tiny run has time for.
MODELS = {"embed": sized(None, mean_colors), "detect": sized(None, bright_part)}
FEW = {"embed": sized(32, 1), "detect": sized(6, 1)}
MANY = {"embed": sized(288, 4), "detect": sized(66, 4)}
PAUSE_SECONDS = sized(2, 0)


def run(source: Path, scratch: Path, job: str, **options: object) -> np.ndarray:
    """On a copy: the seconds, and those of this process's CPU."""
    with regionsql.connect(shutil.copy(source, scratch / "job.duckdb")) as db:
        cpu = time.process_time()
        return np.array([seconds(lambda: getattr(db, job)(MODELS[job], **options)), time.process_time() - cpu])


def command(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "regionsql", *map(str, arguments)], capture_output=True, check=True)


@contextmanager
def visitors(library: Path) -> Iterator[dict[str, Callable[[], object]]]:
    serve = [sys.executable, "-m", "regionsql", "serve", library, "--no-browser", "--port", "0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
        address, ask = server.stdout.readline().strip(), json.dumps({"view": "region", "id": 1}).encode()

        def shell() -> None:
            while subprocess.run([SHELL, "-readonly", library, "FROM images LIMIT 1"], capture_output=True).returncode:
                time.sleep(0.1)

        try:
            yield {
                "`regionsql search`, with its start-up": lambda: command("search", library, 1),
                "a search in the page": lambda: build_opener(ProxyHandler({})).open(f"{address}api/search", ask).read(),
                "`regionsql tag`, with its start-up": lambda: command("tag", library, f"at {time.time()}", 1),
                "the stock shell, tried until it opens": shell,
            }
        finally:
            server.terminate()


def visited(source: Path, scratch: Path) -> float:
    """Prints what each visitor waits for, and gives the job's seconds. They take its cores too."""
    library, ended, during = Path(shutil.copy(source, scratch / "visited.duckdb")), threading.Event(), defaultdict(list)
    with visitors(library) as visits:
        idle = {name: min(seconds(visit) for _ in range(sized(4, 1))) for name, visit in visits.items()}

        def visit_in_turn() -> None:
            for name, visit in cycle(visits.items()):
                time.sleep(PAUSE_SECONDS)
                if ended.is_set() and during[name]:
                    return
                waited = seconds(visit)
                if not (ended.is_set() and during[name]):
                    during[name].append(waited)

        thread = threading.Thread(target=visit_in_turn)
        with regionsql.connect(library) as db:
            thread.start()
            took = seconds(lambda: db.embed(MODELS["embed"], share=True))
            ended.set()
        thread.join()
    rows = [[name, idle[name], np.median(each), max(each), len(each)] for name, each in during.items()]
    print_table(["seconds", "with no job", "during `embed`, median", "worst", "times"], rows)
    return took


def sharing(large: Path, files: list[Path], scratch: Path) -> None:
    with regionsql.connect(shutil.copy(large, scratch / "large.duckdb")) as db:
        db.ingest(files, workers=sized(None, 0))
    turns = [[run(db.path, scratch, "embed", share=share)[0] for share in (False, True)] for _ in range(sized(3, 1))]
    held, shared = np.min(turns, axis=0)
    rows = [["holding the file", held], ["sharing it", shared], ["with those visitors", visited(db.path, scratch)]]
    print_table([f"`embed` of {len(files)} photos", "seconds", "times"], [[*row, row[1] / held] for row in rows])


def ingested(files: list[Path], library: Path) -> Path:
    with regionsql.connect(library) as db:
        db.ingest(files, workers=sized(None, 0))
    return library


def on_a_cluster(files: list[Path], scratch: Path) -> None:
    """The scheduler has a process of its own, so that its time is not counted as the parent's."""
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    rows = []
    with (
        SubprocessCluster(n_workers=sized(2, 1), **options) as machines,
        Client(machines, set_as_default=False) as client,
    ):
        for job in MODELS:
            few, many = (ingested(files[:count], scratch / f"{count}.duckdb") for count in (FEW[job], MANY[job]))
            run(few, scratch, job)
            here, there = (
                (run(many, scratch, job, scheduler=place) - run(few, scratch, job, scheduler=place))
                * (1000 / (min(MANY[job], len(files)) - FEW[job]))
                for place in (None, client)
            )
            rows.append([f"`{job}`", *(f"{each:.1f}" for each in (*here, *there)), there[0] / here[0]])
    header = ["ms an image", "one process", "its CPU", "two one-core workers", "the parent's CPU", "workers over one"]
    print_table(header, rows)


def sizes(files: list[Path], scratch: Path) -> None:
    """Of the blocks that are in use, less those of an empty library, and of its vocabulary once it has one."""

    def used(db: regionsql.Library) -> int:
        db.execute("CHECKPOINT")
        return db.sql("SELECT used_blocks * block_size FROM pragma_database_size()").fetchall()[0][0]

    steps = {
        "ingested": lambda db, files: db.ingest(files, workers=sized(None, 0)),
        "with embeddings": lambda db, _: db.embed(MODELS["embed"]),
        "and with objects, embedded too": lambda db, _: db.detect(MODELS["detect"]),
    }
    rows = []
    with regionsql.connect(scratch / "full.duckdb") as full, regionsql.connect(scratch / "empty.duckdb") as empty:
        for name, step in steps.items():
            step(full, files), step(empty, [])
            facts, size = full.info(), used(full) - used(empty)
            objects = sum(facts.get("objects", {}).values())
            counts = (size / facts["regions"], size / facts["images"])
            rows.append(
                [name, *(f"{each:,.0f}" for each in counts), facts["regions"] / len(files), objects / len(files)]
            )
    print_table(
        [f"{len(files)} photos", "bytes a region", "bytes an image", "regions an image", "objects an image"], rows
    )


if __name__ == "__main__":
    data, count = data_folder(), int(sys.argv[3]) if sys.argv[3:] else MILLION
    files = (photos(data, "coco") + photos(data, "instances") + photos(data, "corel"))[: sized(None, MANY["embed"])]
    with tempfile.TemporaryDirectory() as scratch:
        sharing(grown(data, Path(sys.argv[2]), count), files, Path(scratch))
        on_a_cluster(files, Path(scratch))
        sizes(files[: MANY["embed"]], Path(scratch))
