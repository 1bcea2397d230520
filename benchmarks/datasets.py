"""The public data sets, and the protocols that score results on them."""

import math
from pathlib import Path

import numpy as np
import rasterio
from harness import WORKERS
from PIL import Image

import regionsql
from regionsql.udfs.tables import TABLES

MSRC_NAMES = [
    "building", "grass", "tree", "cow", "sheep", "sky", "aeroplane", "water", "face", "car", "bicycle", "flower", "sign",
    "bird", "book", "chair", "road", "cat", "dog", "person", "boat",
]  # fmt: skip
# The side of a scene in a mosaic, and its pixel in metres.
SCENE, PIXEL = 256, 0.3


def photos(data: Path, name: str) -> list[Path]:
    folder = data / name / "images" if name in ("bsds", "msrc", "coco", "instances") else data / name
    return sorted(path for path in folder.rglob("*") if path.suffix in (".jpg", ".png"))


def write_mosaic(scenes: list[Path], path: Path) -> Path:
    """A GeoTIFF of a square number of scenes, row by row."""
    across, place = math.isqrt(len(scenes)), rasterio.Affine(PIXEL, 0, 500_000, 0, -PIXEL, 4_000_000)
    pixels = np.array([Image.open(file).convert("RGB").resize((SCENE, SCENE)) for file in scenes])
    planes = pixels.reshape(across, across, SCENE, SCENE, 3).transpose(4, 0, 2, 1, 3).reshape(3, across * SCENE, -1)
    with rasterio.open(path, "w", "GTiff", *planes.shape[1:], 3, "EPSG:32611", place, "uint8") as out:
        out.write(planes)
    return path


def bsds_truths(photo: Path) -> list[np.ndarray]:
    """Each person's segmentation of a BSDS500 photo."""
    paths = sorted((photo.parents[1] / "labels").glob(f"{photo.stem}_*.png"))
    return [np.asarray(Image.open(path)).astype(np.int64) for path in paths]


def msrc_classes(photo: Path) -> np.ndarray:
    """The class of each pixel of an MSRC photo; 0 is void."""
    return np.asarray(Image.open(photo.parents[1] / "labels" / f"{photo.stem}.png")).astype(np.int64)


def overlaps(labels: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Pixel counts by (label + 1, true segment), so row 0 is the pixels with no region."""
    columns = truth.max() + 1
    pairs = (labels.astype(np.int64) + 1) * columns + truth
    return np.bincount(pairs.ravel(), minlength=(labels.max() + 2) * columns).reshape(-1, columns)


def covering(table: np.ndarray) -> float:
    """Each true segment's best intersection over union, weighted by its area."""
    segments, found = table.sum(axis=0), table[1:]
    union = found.sum(axis=1, keepdims=True) + segments - found
    return float((found / np.maximum(union, 1)).max(axis=0, initial=0) @ segments / segments.sum())


def luv_histogram(luv: np.ndarray) -> np.ndarray:
    """The colour paper's baseline for (n, 3) CIELUV pixels: 6 bins an axis over the sRGB gamut."""
    counts, _ = np.histogramdd(luv, bins=6, range=[(0, 100.01), (-83.1, 175.1), (-134.2, 107.5)])
    return counts.ravel() / len(luv)


def precision_curve(distances: np.ndarray, classes: np.ndarray, owners: np.ndarray, depth: int = 50) -> np.ndarray:
    """Mean precision at ranks 1 to `depth`. Each item queries the items that have another owner."""
    depth = min(depth, len(classes))
    distances = np.where(owners[:, None] == owners, np.inf, distances)
    # The files are sorted by class, so ties must not fall in their order.
    shuffled = np.random.default_rng(0).permutation(len(classes))
    ranked = shuffled[np.argsort(distances[:, shuffled], axis=1, kind="stable")[:, :depth]]
    return (classes[ranked] == classes[:, None]).cumsum(axis=1).mean(axis=0) / np.arange(1, depth + 1)


def region_classes(labels: np.ndarray, truth: np.ndarray) -> dict[int, int]:
    """By label: the MSRC class that holds over 60% of a region's pixels, for the regions that have one."""
    table = overlaps(labels, truth)[1:]
    return {label: int(row.argmax()) for label, row in enumerate(table) if row.argmax() and row.max() > 0.6 * row.sum()}


def classed_regions(db: regionsql.Library) -> np.ndarray:
    """The ids, classes and images of the regions that have a class."""
    images = "SELECT image_id, path, min(region_id) FROM images JOIN regions USING (image_id) GROUP BY ALL ORDER BY 1"
    return np.transpose(
        [
            (first + label, found, image_id)
            for image_id, path, first in db.execute(images).fetchall()
            for label, found in region_classes(db.labels(image_id), msrc_classes(Path(path))).items()
        ]
    )


def average_precision(scores: np.ndarray, truth: np.ndarray) -> float:
    shuffled = np.random.default_rng(0).permutation(len(truth))
    ranked = truth[shuffled[np.argsort(-scores[shuffled], kind="stable")]]
    return float((ranked.cumsum() / np.arange(1, len(ranked) + 1))[ranked].mean())


def embedded(data: Path, folder: Path, name: str) -> regionsql.Library:
    """A set's library, kept in a folder."""
    folder.mkdir(exist_ok=True)
    db = regionsql.connect(folder / f"{name}.duckdb")
    db.ingest(photos(data, name), workers=WORKERS, progress=False)
    db.embed(progress=False)
    return db


def pair_distances(db: regionsql.Library, table: str, distance: str, ids: list[int] | np.ndarray) -> np.ndarray:
    key = TABLES[table].key
    db.execute(f"CREATE OR REPLACE TEMP TABLE chosen AS FROM {table} WHERE {key} IN (SELECT unnest(?))", [ids])
    found = db.sql(f"SELECT {distance} AS d FROM chosen a, chosen b ORDER BY a.{key}, b.{key}").fetchnumpy()
    return np.asarray(found["d"]).reshape(len(ids), -1)
