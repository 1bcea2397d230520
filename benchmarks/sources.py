"""What it costs to leave images where they are: in S3, on the web, and in archives.

python benchmarks/sources.py DATA

The store is moto, in a process of its own on the same cores, and each of its answers waits 50 ms. It serves the URLs of the table too.
The peer is what people do today: copy the bucket to a folder, 32 objects at a time, and ingest that.
"""

import logging
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterable
from multiprocessing import Process, Value
from pathlib import Path
from typing import Any

import numpy as np
import s3fs
from harness import data_folder, print_table, seconds, sized
from ingest import camera_sized, crops
from moto.server import create_backend_app
from platformdirs import user_cache_path
from werkzeug.serving import make_server

import regionsql

SMALL, LARGE, TURNS, DELAY = sized(2000, 3), sized(100, 0), sized(3, 1), 0.05
KEYS = {"AWS_ACCESS_KEY_ID": "made-up", "AWS_SECRET_ACCESS_KEY": "made-up", "AWS_EC2_METADATA_DISABLED": "true"}


def start_store(fetches: Any) -> str:
    """Gives its address. `fetches` counts the requests for an object's bytes."""
    store = create_backend_app("s3")

    def slowly(environ: dict[str, Any], start_response: Callable[..., Any]) -> Iterable[bytes]:
        time.sleep(DELAY)
        with fetches.get_lock():
            fetches.value += environ["REQUEST_METHOD"] == "GET" and "." in environ["PATH_INFO"]
        return store(environ, start_response)

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, slowly, threaded=True)
    Process(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def ingest(library: Path, source: object) -> None:
    command = [sys.executable, "-m", "regionsql", "ingest", str(library), str(source), "--quiet"]
    assert "failed" not in subprocess.run(command, check=True, capture_output=True, text=True).stderr


def compare(folder: Path, endpoint: str, fetches: Any) -> None:
    bucket, store, files = folder.name, s3fs.S3FileSystem(), sorted(folder.rglob("*.jpg"))
    with tarfile.open(shard := folder.with_suffix(".tar"), "w") as archive:
        archive.add(folder, ".")
    store.mkdir(bucket)
    store.put(list(map(str, files)), [f"{bucket}/photos/{file.name}" for file in files], ACL="public-read")
    store.put(str(shard), f"{bucket}/shard.tar")
    (urls := folder.with_suffix(".txt")).write_text(
        "".join(f"{endpoint}/{bucket}/photos/{file.name}\n" for file in files)
    )

    def copied(library: Path) -> None:
        with tempfile.TemporaryDirectory() as copy:
            store.get(f"{bucket}/photos", copy, recursive=True, batch_size=32)
            ingest(library, copy)

    sources = {
        "local files": folder,
        "S3": f"s3://{bucket}/photos",
        "a table of URLs": urls,
        "a tar in S3": f"s3://{bucket}/shard.tar",
        "a local tar": shard,
        "a local zip": shutil.make_archive(str(folder), "zip", folder),
    }
    ways = {name: lambda library, source=source: ingest(library, source) for name, source in sources.items()}
    ways["copy from S3, then ingest"] = copied
    chosen = dict(list(ways.items())[: sized(len(ways), 2)])
    library, times, again = folder.with_suffix(".duckdb"), [], {}
    for turn in range(TURNS):  # They take turns, so that noise falls on all alike.
        for name, way in chosen.items():
            library.unlink(missing_ok=True)
            shutil.rmtree(
                user_cache_path("regionsql") / "archives", ignore_errors=True
            )  # Or a tar is listed only once.
            times.append(seconds(lambda way=way: way(library)))
            if name in sources and not turn:
                before = fetches.value
                again[name] = seconds(lambda way=way: way(library)), fetches.value - before
    medians = np.median(np.reshape(times, (TURNS, -1)), axis=0)
    megabytes = sum(file.stat().st_size for file in files) / 1e6
    print_table(
        [f"{len(files):,} photos, {megabytes:.0f} MB", "s", "over local files", "again, s", "objects fetched again"],
        [
            (name, each, each / medians[0], *again.get(name, ("", "")))
            for name, each in zip(chosen, medians, strict=True)
        ],
    )


def main() -> None:
    data, fetches = data_folder(), Value("q")
    endpoint = start_store(fetches)
    os.environ.update(KEYS, AWS_ENDPOINT_URL=endpoint, AWS_DEFAULT_REGION="us-east-1")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ["REGIONSQL_ALLOWED"] = name
        crops(data, scratch / "small", SMALL)
        if TURNS > 1:  # Both the kernels and the extension are built once on a machine.
            regionsql.build_extension()
            ingest(scratch / "warm.duckdb", scratch / "small" / "00" / "0.jpg")
        compare(scratch / "small", endpoint, fetches)
        if LARGE:
            camera_sized(data, scratch / "large", LARGE)
            compare(scratch / "large", endpoint, fetches)


if __name__ == "__main__":
    main()
