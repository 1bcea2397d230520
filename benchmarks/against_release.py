"""Ingest beside an earlier release, in turns; and a HEIC beside the same photo as JPEG.

python benchmarks/against_release.py DATA CHECKOUT

CHECKOUT holds the release, as `git worktree add CHECKOUT dacb3e6` makes it for 0.1.0.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pillow_heif
from harness import data_folder, print_table, seconds
from ingest import camera_sized, crops
from PIL import Image

HERE = Path(__file__).parents[1]


def ingest(checkout: Path, library: Path, folder: Path) -> float:
    command = [sys.executable, "-P", "-m", "regionsql", "ingest", library, folder, "--quiet"]
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    return seconds(lambda: subprocess.run(command, env=environment, check=True, capture_output=True))


def copies(photo: Path, count: int) -> Path:
    """Each ends in other bytes, so that none is known as a copy."""
    (folder := photo.with_name(photo.suffix[1:])).mkdir()
    for number in range(count):
        (folder / f"{number}{photo.suffix}").write_bytes(photo.read_bytes() + b"\0\0\0\x0cfree" + number.to_bytes(4))
    return folder


def main(data: Path, release: Path, folder: Path) -> None:
    crops(data, folder / "photos", 2000)
    camera_sized(data, folder / "large", 1)
    times: dict[tuple[str, Path], list[float]] = {}
    for turn in range(3):
        for checkout in (release, HERE):
            ingest(checkout, folder / f"warm-{checkout.name}.duckdb", folder / "large")
            library = folder / f"{turn}-{checkout.name}.duckdb"
            for work in ("ingest", "the same again", "the same again", "the same again"):
                times.setdefault((work, checkout), []).append(ingest(checkout, library, folder / "photos"))
    print_table(
        ["2,000 JPEGs, best seconds", "the release", "this checkout"],
        [[work, min(times[work, release]), min(times[work, HERE])] for work in ("ingest", "the same again")],
    )

    jpeg, heic = folder / "large" / "0.jpg", folder / "large" / "0.heic"
    pillow_heif.from_pillow(Image.open(jpeg)).save(heic, thumbnails=[416], enc_params={"preset": "ultrafast"})
    print_table(
        ["200 photos of 12 megapixels", "seconds"],
        [[photo.suffix, ingest(HERE, folder / f"{photo.name}.duckdb", copies(photo, 200))] for photo in (jpeg, heic)],
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(data_folder(), Path(sys.argv[2]).absolute(), Path(scratch))
