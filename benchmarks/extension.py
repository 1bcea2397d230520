"""Full scans on the extension, beside DuckDB's array_distance, the stored macros and the Arrow functions.

python benchmarks/extension.py DATA FOLDER [REGIONS]
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from growth import grown, grown_with_meaning
from harness import MILLION, SHELL, best_seconds, data_folder, print_table, seconds, shell_times, sized, timed
from peers import BY_BINS, histograms, saved_bins

import regionsql
from regionsql.db.statements import literal
from regionsql.macros.registration import shadow_macros

BY_COLOR = "SELECT region_id FROM regions ORDER BY adcs_dist(adcs, region({}).adcs) LIMIT 20"
BY_ALL = "SELECT region_id FROM regions r ORDER BY region_dist(r, region({})) LIMIT 20"
SCANS = {
    "`ORDER BY adcs_dist`": BY_COLOR,
    "`ORDER BY region_dist`": BY_ALL,
    "`ORDER BY texture_dist`": "SELECT region_id FROM regions ORDER BY texture_dist(texture, region({}).texture) LIMIT 20",
    "`ORDER BY graph_dist`, of the images": "SELECT image_id FROM images ORDER BY graph_dist(graph, image({}).graph) LIMIT 20",
    "`color_share` by a name": "SELECT count(*) FROM regions WHERE color_share(adcs, 'red') > 0.5",
}
PAIRS = "SELECT path FROM regions a JOIN regions b USING (image_id) JOIN images USING (image_id) WHERE above(a, b)"
EMBEDDED = {
    "`ORDER BY region_dist`": BY_ALL,
    "`ORDER BY meaning_dist`, by a word": "SELECT region_id FROM regions ORDER BY meaning_dist(meaning, phrase('horse')) LIMIT 20",
    "the README's horse with sky above it": f"{PAIRS} AND shows(a, 'sky') ORDER BY meaning_dist(b.meaning, phrase('horse')) LIMIT 20",
    "the README's sky above lavender": (
        f"{PAIRS} ORDER BY adcs_dist(a.adcs, palette('skyblue')) + adcs_dist(b.adcs, palette('mediumpurple')) LIMIT 10"
    ),
}
QUERIES = range(1, 100, 10)


def first_build() -> float:
    with tempfile.TemporaryDirectory() as cache:
        command, cold = (
            [sys.executable, "-m", "regionsql", "extension"],
            os.environ | sized({"XDG_CACHE_HOME": cache}, {}),
        )
        return seconds(lambda: subprocess.run(command, env=cold, capture_output=True, check=True))


def start_up(path: Path, *options: str | Path) -> float:
    command = [SHELL, *options, "-readonly", path, "SELECT 1"]
    return 1000 * best_seconds(lambda: subprocess.run(command, capture_output=True, check=True), 15)


def from_python(path: Path) -> dict[bool, float]:
    with regionsql.connect(path, read_only=True) as db:
        scan, times = db._connection.cursor(), {}
        for native in (True, False):
            shadow_macros(scan, db._session.layout, native)
            times[native] = timed(lambda query: scan.execute(BY_COLOR.format(query)).fetchall(), QUERIES)[0]
        return times


def beside_the_peer(path: Path, queries: Iterable[str], vectors: np.ndarray, bins: Path) -> np.ndarray:
    """The medians with the extension, and last that of array_distance."""
    rounds = [[sql.format(n) for sql in queries] + [BY_BINS.format(vectors[n - 1].tolist())] for n in QUERIES]
    return shell_times(path, f"ATTACH {literal(str(bins))} AS peer (READ_ONLY)", rounds, regionsql.build_extension())[
        :, 0
    ]


def main(path: Path, embedded: Path, size: int, bins: Path) -> None:
    script = regionsql.build_extension()
    with regionsql.connect(path, read_only=True) as db:
        vectors = histograms(db, size)
    saved_bins(vectors, bins).close()
    *native, peer = beside_the_peer(path, SCANS.values(), vectors, bins)
    macros = shell_times(path, "", [[sql.format(n) for sql in SCANS.values()] for n in QUERIES[:2]])[:, 0]
    print_table(
        [f"{size:,} regions", "extension ms", "stored macro", "times faster", f"than `array_distance`, {peer:.0f} ms"],
        [
            [name, f"{ours:.0f}", f"{macro:.0f}", f"{macro / ours:.1f}", f"{peer / ours:.2f}"]
            for name, ours, macro in zip(SCANS, native, macros, strict=True)
        ],
    )
    *native, peer = beside_the_peer(embedded, EMBEDDED.values(), vectors, bins)
    print_table(
        [f"{size:,} embedded regions", "extension ms", f"times faster than `array_distance`, {peer:.0f} ms"],
        [[name, f"{ours:.0f}", f"{peer / ours:.2f}"] for name, ours in zip(EMBEDDED, native, strict=True)],
    )
    rounds = [["SET threads = 1", BY_COLOR.format(n), "SET threads = 2", BY_COLOR.format(n)] for n in QUERIES]
    _, one, _, two = shell_times(path, "", rounds, script)[:, 0]
    print(f"\nOne thread takes {one:.0f} ms and two {two:.0f}: {one / two:.2f} times.")
    python = from_python(path)
    print(
        f"From Python: {python[True]:.0f} ms, and {python[False]:.0f} through Arrow: {python[False] / python[True]:.1f} times."
    )
    added, with_phrases = (start_up(each, "-unsigned", "-init", script) - start_up(each) for each in (path, embedded))
    print(f"Loading adds {added:.0f} ms to the shell's start, or {with_phrases:.0f} with phrases.", end=" ")
    print(f"A first build takes {first_build():.0f} s.")


if __name__ == "__main__":
    data, count = data_folder(), int(sys.argv[3]) if sys.argv[3:] else MILLION
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[2])
        main(grown(data, folder, count), grown_with_meaning(data, folder, count), count, Path(scratch, "bins.duckdb"))
