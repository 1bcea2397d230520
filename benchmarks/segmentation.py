"""The quality and the cost of segmentation, beside Felzenszwalb's.

python benchmarks/segmentation.py DATA
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from datasets import bsds_truths, covering, overlaps, photos
from harness import cpu_seconds, data_folder, print_table
from PIL import Image
from skimage.segmentation import felzenszwalb

import regionsql
from regionsql.udfs.imaging.encode import stretch
from regionsql.udfs.imaging.reader import read


def peer(rgb: np.ndarray, scale: float = 600) -> np.ndarray:
    return felzenszwalb(rgb, scale=scale, sigma=0.8, min_size=int(0.015 * rgb.shape[0] * rgb.shape[1]))


def mean_covering(files: list[Path], segmentations: list[np.ndarray]) -> float:
    pairs = zip(files, segmentations, strict=True)
    return float(
        np.mean([np.mean([covering(overlaps(found, truth)) for truth in bsds_truths(file)]) for file, found in pairs])
    )


def rows(data: Path, folder: Path) -> Iterator[list[object]]:
    files = photos(data, "bsds")
    pixels = [np.asarray(Image.open(file)) for file in files]
    found = [peer(pixels[0])][:0]
    peer_cpu = cpu_seconds(lambda: found.extend(map(peer, pixels))) / len(files)
    tiles = [peer(np.asarray(Image.open(file).convert("RGB"))).max() + 1 for file in photos(data, "vistex")]
    regions = np.mean([labels.max() + 1 for labels in found])
    yield [
        "Felzenszwalb",
        mean_covering(files, found),
        f"{regions:.1f}",
        f"{np.median(tiles):g}",
        "",
        f"{1000 * peer_cpu:.1f}",
        1.0,
        "",
    ]

    small = [read(file).rgb for file in files]
    # The scale counts in pixels, so a smaller image gets the best of its own.
    tries = [
        [stretch(peer(rgb, scale), full.shape[1::-1]) for rgb, full in zip(small, pixels, strict=True)]
        for scale in (150, 300, 600)
    ]
    shrunk = max(tries, key=lambda labels: mean_covering(files, labels))
    small_cpu = cpu_seconds(lambda: [peer(rgb, 300) for rgb in small]) / len(files)
    count = f"{np.mean([labels.max() + 1 for labels in shrunk]):.1f}"
    name = "Felzenszwalb at our working size"
    yield [name, mean_covering(files, shrunk), count, "", "", f"{1000 * small_cpu:.1f}", small_cpu / peer_cpu, ""]

    for segmenter in ("ldqc", "fcm"):
        with regionsql.connect() as db:
            db.ingest(data / "vistex", segmenter=segmenter, workers=0)
            [(tile_regions,)] = db.execute(
                "SELECT median(n) FROM (SELECT count(*) AS n FROM regions GROUP BY image_id)"
            ).fetchall()

        def ingest(workers: int, segmenter: str = segmenter) -> None:
            with regionsql.connect(folder / f"{segmenter}{workers}.duckdb") as db:
                db.ingest(files, segmenter=segmenter, workers=workers)

        for workers in (0, 1):
            regionsql.connect(folder / f"{segmenter}{workers}.duckdb").close()
        cpu, with_start = (
            cpu_seconds(lambda: ingest(0)) / len(files),
            cpu_seconds(lambda: ingest(1)) / len(files),
        )
        with regionsql.connect(folder / f"{segmenter}0.duckdb") as db:
            quality = mean_covering(files, [db.labels(db.image_id(file)) for file in files])
            [(count, shades)] = db.execute("SELECT count(*), avg(len(adcs.shades)) FROM regions").fetchall()
        yield [
            segmenter,
            quality,
            f"{count / len(files):.1f}",
            f"{tile_regions:g}",
            f"{shades:.1f}",
            f"{1000 * cpu:.1f}",
            cpu / peer_cpu,
            with_start / peer_cpu,
        ]


def grey_rows(data: Path, folder: Path) -> Iterator[list[object]]:
    files = photos(data, "bsds")
    copies = [folder / f"{file.stem}.png" for file in files]
    for file, copy in zip(files, copies, strict=True):
        Image.open(file).convert("L").save(copy)
    with regionsql.connect() as db:
        db.ingest(copies)
        ours = [db.labels(db.image_id(copy)) for copy in copies]
    theirs = [peer(np.asarray(Image.open(copy).convert("RGB"))) for copy in copies]
    for name, found in (("Felzenszwalb", theirs), ("ldqc", ours)):
        yield [name, mean_covering(files, found), f"{np.mean([labels.max() + 1 for labels in found]):.1f}"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print_table(
            [
                "method",
                "bsds covering",
                "regions a photo",
                "regions a vistex tile, median",
                "shades a region",
                "CPU ms a photo",
                "over Felzenszwalb",
                "with a worker's start-up",
            ],
            rows(data_folder(), Path(scratch)),
        )
        print_table(["bsds in grey", "covering", "regions a photo"], grey_rows(data_folder(), Path(scratch)))
