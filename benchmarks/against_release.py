"""Ingest, and the reading of TIFFs, beside an earlier release, in turns; and a HEIC beside the same photo as JPEG.

python benchmarks/against_release.py DATA FOLDER [jpegs] [tiffs] [heics]

FOLDER keeps the release, 0.1.0, between runs.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pillow_heif
import tifffile
from harness import HERE, checkout_of, data_folder, importing, print_table, seconds, sized
from ingest import camera_sized, crops
from PIL import Image

RELEASE = "dacb3e6"
TURNS, JPEGS, HEICS = sized(5, 1), sized(2000, 4), sized(200, 1)
LAYOUTS: dict[str, dict] = {
    "strips": {},
    "tiles": {"tile": (256, 256)},
    "LZW strips": {"compression": "lzw", "predictor": True, "rowsperstrip": 16},
    "LZW strips of one row": {"compression": "lzw", "rowsperstrip": 1},
    "LZW tiles": {"compression": "lzw", "predictor": True, "tile": (256, 256)},
    "Deflate strips": {"compression": "zlib", "predictor": True},
    "Deflate tiles": {"compression": "zlib", "predictor": True, "tile": (256, 256)},
    "PackBits strips": {"compression": "packbits"},
}
READ = """
import sys, time
from regionsql.udfs.imaging.reader import read
for line in sys.stdin:
    start = time.process_time()
    read(line.strip())
    print(time.process_time() - start, flush=True)
"""


def ingest(checkout: Path, library: Path, folder: Path) -> float:
    command = [sys.executable, "-P", "-m", "regionsql", "ingest", library, folder, "--quiet"]
    return seconds(lambda: subprocess.run(command, env=importing(checkout), check=True, capture_output=True))


def copies(photo: Path, count: int) -> Path:
    """Each ends in other bytes, so that none is known as a copy."""
    (folder := photo.with_name(photo.suffix[1:])).mkdir()
    for number in range(count):
        (folder / f"{number}{photo.suffix}").write_bytes(photo.read_bytes() + b"\0\0\0\x0cfree" + number.to_bytes(4))
    return folder


def jpegs(data: Path, release: Path, folder: Path) -> None:
    crops(data, folder / "photos", JPEGS)
    times: dict[tuple[str, Path], list[float]] = {}
    for turn in range(TURNS):
        for side, checkout in enumerate((release, HERE)):
            ingest(checkout, folder / f"warm-{side}.duckdb", folder / "large")
            library = folder / f"{turn}-{side}.duckdb"
            for work in ("ingest", "the same again"):
                times.setdefault((work, checkout), []).append(ingest(checkout, library, folder / "photos"))
    print_table(
        [f"{JPEGS:,} JPEGs, median seconds of {TURNS} turns", "the release", "this checkout"],
        [[work, *(np.median(times[work, each]) for each in (release, HERE))] for work in ("ingest", "the same again")],
    )


def reading_times(path: Path, release: Path) -> np.ndarray:
    """The least CPU time in ms, for the release and for this checkout."""

    def once(reader: subprocess.Popen) -> float:
        print(path, file=reader.stdin, flush=True)
        return 1000 * float(reader.stdout.readline())

    options = {
        "args": [sys.executable, "-P", "-c", READ],
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "text": True,
    }
    with (
        subprocess.Popen(env=importing(release), **options) as theirs,
        subprocess.Popen(env=importing(HERE), **options) as ours,
    ):
        return np.min([[once(theirs), once(ours)] for _ in range(TURNS)], axis=0)


def tiffs(data: Path, release: Path, folder: Path) -> None:
    photo, path, rows = np.asarray(Image.open(folder / "large" / "0.jpg")), folder / "photo.tif", []
    deep = photo * np.uint16(256) + np.random.default_rng(0).integers(0, 256, photo.shape, np.uint16)
    for pixels in (photo, deep):
        for name, layout in list(LAYOUTS.items())[: sized(None, 3)]:
            tifffile.imwrite(path, pixels, **layout)
            theirs, ours = reading_times(path, release)
            rows.append([f"{8 * pixels.itemsize} bits, {name}", round(theirs), round(ours), ours / theirs])
    print_table(["a TIFF of 12 megapixels, CPU ms to read", "the release", "this checkout", "ratio"], rows)


def heics(data: Path, release: Path, folder: Path) -> None:
    jpeg, heic = folder / "large" / "0.jpg", folder / "0.heic"
    pillow_heif.from_pillow(Image.open(jpeg)).save(heic, thumbnails=[416], enc_params={"preset": "ultrafast"})
    print_table(
        [f"{HEICS} photos of 12 megapixels", "seconds"],
        [[photo.suffix, ingest(HERE, folder / f"{photo.name}.duckdb", copies(photo, HEICS))] for photo in (jpeg, heic)],
    )


def main(data: Path, release: Path, folder: Path, wanted: list[str]) -> None:
    camera_sized(data, folder / "large", 1)
    for part in (jpegs, tiffs, heics):
        if not wanted or part.__name__ in wanted:
            part(data, release, folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(data_folder(), checkout_of(RELEASE, Path(sys.argv[2])), Path(scratch), sys.argv[3:])
