"""How ingest scales with cores and with files, how large the library is, how fast it rescans and stops,
and what it costs to add one photo at a time.

python benchmarks/ingest.py DATA [LARGE_LIBRARY]

The files are the BSDS and Corel photos, each saved many times with a slightly different crop.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from datasets import photos
from harness import data_folder, print_table, seconds, sized
from PIL import Image

THOUSAND, LARGE = sized(1000, 2), sized(500, 1)


def crops(data: Path, folder: Path, count: int) -> None:
    sources = [Image.open(path).convert("RGB") for path in photos(data, "bsds") + photos(data, "corel")[::2]]
    for number in range(count):
        source, step = sources[number % len(sources)], number // len(sources)
        (target := folder / f"{number // THOUSAND:02}" / f"{number}.jpg").parent.mkdir(parents=True, exist_ok=True)
        source.crop((step % 6, step // 6, *source.size)).save(target, quality=90)


def camera_sized(data: Path, folder: Path, count: int) -> None:
    """Photos enlarged to 12 megapixels, with noise that gives them a camera's file size."""
    folder.mkdir()
    noise = Image.effect_noise(sized((4000, 3000), (800, 600)), 100).convert("RGB")
    for number, path in enumerate(photos(data, "corel")[:count]):
        Image.blend(Image.open(path).convert("RGB").resize(noise.size), noise, 0.07).save(
            folder / f"{number}.jpg", quality=90
        )


def watch(*arguments: object, cores: int = 2) -> tuple[float, int, int]:
    """Run the command line on so many cores: its seconds, and the peak MB of its parent and of its largest worker."""
    chosen, start, peaks = sorted(os.sched_getaffinity(0))[:cores], time.perf_counter(), {}
    command = [sys.executable, "-m", "regionsql", *map(str, arguments), "--quiet"]
    process = psutil.Popen(command, stderr=subprocess.DEVNULL, preexec_fn=lambda: os.sched_setaffinity(0, chosen))
    while True:
        with suppress(psutil.Error):
            for each in [process, *process.children()]:
                peaks[each.pid] = max(peaks.get(each.pid, 0), each.memory_info().rss // 10**6)
        with suppress(psutil.TimeoutExpired):
            assert process.wait(0.1) == 0
            return time.perf_counter() - start, peaks.pop(process.pid), max(peaks.values(), default=0)


def seconds_to_stop(library: Path, folder: Path, after: float) -> float:
    """From a Ctrl-C, which a terminal sends to the whole group, to the command's exit."""
    command = [sys.executable, "-m", "regionsql", "ingest", library, folder, "--quiet"]
    # A job in a shell's background ignores Ctrl-C, and so would its children, unless it has a handler.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, process_group=0) as process:
        time.sleep(after)
        os.killpg(process.pid, signal.SIGINT)
        return seconds(process.wait)


def noise_for_meaning(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """It takes the room of the default model's embeddings, and none of its time."""
    return np.random.default_rng(int(image.sum())).normal(size=(labels.max() + 1, 768))


def one_at_a_time(files: list[Path], folder: Path) -> None:
    """By how much the file grows, against one ingest of the same photos. Each round opens the library anew."""
    import regionsql

    rows = []
    for is_embedded in (False, True):
        row = ["yes" if is_embedded else "no"]
        for rounds in ([[file] for file in files], [files]):
            library = folder / f"rounds-{is_embedded}-{len(rounds)}.duckdb"
            with regionsql.connect(library) as db:
                if is_embedded:
                    db.embed(noise_for_meaning)
            empty = library.stat().st_size
            for batch in rounds:
                with regionsql.connect(library) as db:
                    db.ingest(batch, workers=0, progress=False)
            row.append(f"{(library.stat().st_size - empty) / len(files) / 1000:.0f}")
        rows.append(row)
    print_table(["embedded", f"KB a photo, in {len(files)} ingests of one", "in one ingest"], rows)


def one_more(libraries: list[Path], files: list[Path], folder: Path) -> None:
    """The command's time for a new photo, in a copy of each library."""
    for library in libraries:
        copy = shutil.copyfile(library, folder / "copy.duckdb")
        times = [watch("ingest", copy, file)[0] for file in files]
        print(f"One more photo in a library of {library.stat().st_size / 1e6:,.0f} MB takes {np.median(times):.2f} s.")


def main(data: Path, folder: Path) -> None:
    import regionsql

    crops(data, folder / "photos", 10 * THOUSAND)
    watch("ingest", folder / "warm.duckdb", min((data / "corel").iterdir()))
    runs, rows = {}, []
    for count, cores in ((1_000, 2), (3_000, 1), (3_000, 2), (10_000, 2)):
        library = folder / f"{count}-{cores}.duckdb"
        elapsed, parent, worker = watch(
            "ingest", library, *sorted((folder / "photos").iterdir())[: count // 1000], cores=cores
        )
        runs[count, cores] = elapsed
        rows.append(
            [
                f"{count:,}",
                cores,
                f"{1000 * elapsed / count:.2f}",
                parent,
                worker,
                f"{library.stat().st_size / count / 1000:.1f}",
            ]
        )
    print_table(
        ["photos", "cores", "ms a photo, start-up included", "peak MB, parent", "peak MB, a worker", "KB a photo"], rows
    )
    print(f"\nTwo cores are {runs[3_000, 1] / runs[3_000, 2]:.2f} times as fast as one.")

    camera_sized(data, folder / "large", LARGE)
    large = watch("ingest", folder / "large.duckdb", folder / "large")[0]
    megabytes = sum(file.stat().st_size for file in (folder / "large").iterdir()) / LARGE / 1e6
    print(f"A JPEG of 12 megapixels and {megabytes:.1f} MB takes {1000 * large / LARGE:.1f} ms on two cores.")

    again = watch("ingest", library, folder / "photos")[0]
    with regionsql.connect(library) as db:
        inside = db.ingest(folder / "photos").seconds
    print(f"A rescan of 10,000 files takes {again:.2f} s as a command ({again / elapsed:.1%} of the first ingest),")
    print(f"and {inside:.2f} s in db.ingest ({inside / elapsed:.1%}).")
    stops = [seconds_to_stop(folder / "stopped.duckdb", folder / "photos", step / 2) for step in range(1, sized(11, 2))]
    print(f"The slowest of ten Ctrl-Cs, 0.5 to 5 s into an ingest, stops it in {max(stops):.2f} s.")

    files = sorted((folder / "photos").glob("*/*.jpg"))
    one_at_a_time(files[: sized(500, 2)], folder)
    one_more([folder / "warm.duckdb", *map(Path, sys.argv[2:])], files[-sized(5, 1) :], folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(data_folder(), Path(scratch))
