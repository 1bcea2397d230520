"""Ingest of large rasters: six bands beside `felzenszwalb` alone, and three beside version 0.2.0.

python benchmarks/aerial_speed.py DATA FOLDER [six] [three]

FOLDER keeps the release and the rasters between runs. They are mosaics of real scenes, each piece turned at random and
given a little noise, so that no two tiles are alike.
"""

import subprocess
import sys
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import rasterio
from harness import HERE, WARM_UPS, checkout_of, data_folder, importing, print_table, seconds, sized
from ingest import watch
from skimage.segmentation import felzenszwalb

import regionsql

RELEASE = "69b3f02"
SIDE, TURNS, CORES = sized(10_000, 600), sized(3, 1), 2


def mosaic(files: list[Path], bands: list[int], path: Path, gain: int) -> Path:
    """With a `gain`, the samples take 16 bits, as today's Landsat has them."""
    if path.exists():
        return path
    with rasterio.open(files[0]) as first:
        place, side = {"crs": first.crs, "transform": first.transform}, min(first.shape)
    pieces, random = [rasterio.open(file).read(bands)[:, :side, :side] for file in files], np.random.default_rng(0)
    kind, layout = np.dtype("uint16" if gain > 1 else "uint8"), {"tiled": True, "compress": "deflate", "zlevel": 1}
    with rasterio.open(path, "w", "GTiff", SIDE, SIDE, len(bands), dtype=kind, **place, **layout) as out:
        for y, x in product(range(0, SIDE, side), repeat=2):
            piece = np.rot90(pieces[random.integers(len(pieces))], random.integers(4), (1, 2))[
                :, : SIDE - y, : SIDE - x
            ]
            noisy = piece.astype(int) * gain + random.integers(0, gain + 1, piece.shape)
            window = (y, y + piece.shape[1]), (x, x + piece.shape[2])
            out.write(noisy.clip(1, np.iinfo(kind).max).astype(kind), window=window)
    return path


def peer_on(path: Path, tiles: list[tuple[int, int, int, int]], least: int) -> int:
    """It reads, standardises and cuts, and keeps nothing."""
    count = 0
    warnings.filterwarnings("ignore", "Got image with third dimension")
    with rasterio.open(path) as raster:
        for x, y, width, height in tiles:
            samples = np.moveaxis(raster.read(window=((y, y + height), (x, x + width))), 0, 2).astype(float)
            samples = (samples - samples.mean(axis=(0, 1))) / samples.std(axis=(0, 1))
            count += felzenszwalb(samples, scale=100, sigma=0.5, min_size=least).max() + 1
    return count


def peer(path: Path, library: Path) -> tuple[float, int]:
    """Its seconds and its regions, on the tiles and with the least region that a library has."""
    with regionsql.connect(library, read_only=True) as db:
        tiles = db.execute("SELECT tile_x, tile_y, width, height FROM images").fetchall()
        least = "SELECT round(min(area * width * height))::INTEGER FROM regions JOIN images USING (image_id)"
        work = partial(peer_on, path, least=db.execute(least).fetchall()[0][0])
    counts: list[int] = []
    with ProcessPoolExecutor(CORES) as pool:
        return seconds(lambda: counts.extend(pool.map(work, [tiles[start::CORES] for start in range(CORES)]))), sum(
            counts
        )


def six(data: Path, folder: Path, scratch: Path) -> None:
    dates = [data / "aerial" / "change" / name for name in ("2000TM", "2003TM")]
    path, library = mosaic(dates, list(range(1, 7)), folder / f"six-{SIDE}.tif", gain=40), scratch / "six.duckdb"
    watch("ingest", scratch / "warm.duckdb", dates[0])
    turns = []
    for _ in range(TURNS):
        library.unlink(missing_ok=True)
        turns.append((*watch("ingest", library, path, cores=CORES), *peer(path, library)))
    ours, parent, worker, theirs, counts = np.transpose(turns)
    with regionsql.connect(library, read_only=True) as db:
        count = db.info()["regions"]
    print_table(
        [f"six bands of {SIDE:,} × {SIDE:,} pixels, on {CORES} cores", "seconds in each turn", "regions"],
        [["ingest", ours.round(1), f"{count:,}"], ["`felzenszwalb` alone", theirs.round(1), f"{counts[0]:,.0f}"]],
    )
    size = library.stat().st_size // 10**6
    print(
        f"\nThe parent peaks at {parent.max():.0f} MB and a worker at {worker.max():.0f}. The library takes {size:,} MB."
    )


def three(data: Path, folder: Path, scratch: Path) -> None:
    path = mosaic(sorted((data / "aerial" / "naip").glob("*.tif")), [1, 2, 3], folder / f"three-{SIDE}.tif", gain=1)
    ways = {
        "version 0.2.0": (checkout_of(RELEASE, folder), []),
        "`--min-area 0`, which cuts as that does": (HERE, ["--min-area", "0"]),
        "the default": (HERE, []),
    }

    def ingest(checkout: Path, options: list[str]) -> float:
        (library := scratch / "three.duckdb").unlink(missing_ok=True)
        command = [sys.executable, "-P", "-m", "regionsql", "ingest", library, path, "--quiet", *options]
        return seconds(lambda: subprocess.run(command, env=importing(checkout), check=True, capture_output=True))

    # The first turn compiles.
    turns = [[ingest(*way) for way in ways.values()] for _ in range(WARM_UPS + TURNS)][WARM_UPS:]
    print_table(
        [f"three bands of {SIDE:,} × {SIDE:,} pixels", f"median seconds of {TURNS} turns"],
        zip(ways, np.median(turns, axis=0).round(1).astype(str), strict=True),
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        for part in (six, three):
            if not sys.argv[3:] or part.__name__ in sys.argv[3:]:
                part(data_folder(), Path(sys.argv[2]), Path(name))
