"""How well each cue and each distance ranks, beside the baselines. Also draws the precision curves.

python benchmarks/retrieval.py DATA
"""

import io
import os
from collections.abc import Callable
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from datasets import luv_histogram, msrc_classes, pair_distances, photos, precision_curve, region_classes
from harness import HERE, WORKERS, data_folder, print_table, sized
from PIL import Image
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from skimage.color import rgb2luv
from skimage.feature import local_binary_pattern

import regionsql

RANKS = {"msrc": 10, "corel": 10, "ucmerced": 10, "vistex": 15}
CURVES = sized(HERE / "docs" / "precision.png", Path(os.devnull))
# Each method as a distance between regions a and b, and between images a and b.
METHODS = {
    "colour alone": ("adcs_dist(a.adcs, b.adcs)", "graph_dist(a.graph, b.graph, texture := 0, layout := 0)"),
    "texture alone": ("texture_dist(a.texture, b.texture)", "graph_dist(a.graph, b.graph, color := 0, layout := 0)"),
    "area alone": ("abs(a.area - b.area)", None),
    "position alone": ("region_dist(a, b, color := 0, texture := 0, area := 0)", None),
    "colour, area and position (eq. 14)": ("region_dist(a, b, texture := 0)", None),
    "graph_match": (None, "graph_match(a.graph, b.graph).score"),
    "defaults": ("region_dist(a, b)", "graph_dist(a.graph, b.graph)"),
}
MOTIFS, BASELINE = "motif matrices alone", "baseline"


def library(folder: Path, **settings: object) -> regionsql.Library:
    db = regionsql.connect()
    assert not db.ingest(folder, workers=WORKERS, progress=False, **settings).errors
    return db


def pixels(path: str) -> np.ndarray:
    return np.asarray(Image.open(path).convert("RGB"))


def region_curves(db: regionsql.Library, every_method: bool) -> dict[str, np.ndarray]:
    ids, classes, owners, histograms = [], [], [], []
    for image_id, path, first in db.execute(
        "SELECT image_id, path, min(region_id) FROM images JOIN regions USING (image_id) GROUP BY ALL ORDER BY 1"
    ).fetchall():
        labels, luv = db.labels(image_id), rgb2luv(pixels(path))
        for label, found in region_classes(labels, msrc_classes(Path(path))).items():
            ids.append(first + label)
            classes.append(found)
            owners.append(image_id)
            histograms.append(luv_histogram(luv[labels == label]))
    distances = {name: pair[0] for name, pair in METHODS.items() if pair[0]} | {
        MOTIFS: "mcm_dist(a.texture, b.texture)"
    }
    matrices = {
        name: pair_distances(db, "regions", sql, ids)
        for name, sql in distances.items()
        if every_method or name == "defaults"
    }
    matrices[BASELINE] = cdist(histograms, histograms, "cityblock")
    return {name: precision_curve(each, np.array(classes), np.array(owners)) for name, each in matrices.items()}


def baseline(paths: list[str]) -> np.ndarray:
    colors = [luv_histogram(rgb2luv(pixels(path)).reshape(-1, 3)) for path in paths]
    codes = [local_binary_pattern(np.asarray(Image.open(path).convert("L")), 8, 1, "uniform") for path in paths]
    patterns = [np.bincount(code.astype(int).ravel(), minlength=10) / code.size for code in codes]
    parts = [cdist(each, each, "cityblock") for each in (colors, patterns)]
    return sum(part / part.mean() for part in parts)


def paper_motif_match(db: regionsql.Library) -> np.ndarray:
    """The visual term of eq. 5 as printed: the best one-to-one match of motif matrices."""
    rows = db.execute("SELECT list(texture.mcm) FROM regions GROUP BY image_id ORDER BY image_id").fetchall()
    images, out = [np.array(row[0], float) for row in rows], np.zeros((len(rows), len(rows)))
    for i, j in zip(*np.triu_indices(len(rows), 1), strict=True):
        costs = cdist(images[i], images[j])
        out[i, j] = out[j, i] = costs[linear_sum_assignment(costs)].mean()
    return out


def image_curves(db: regionsql.Library, class_of: Callable[[Path], str], methods: list[str]) -> dict[str, np.ndarray]:
    ids, paths = map(list, zip(*db.execute("SELECT image_id, path FROM images ORDER BY 1").fetchall(), strict=True))
    classes = np.array([class_of(Path(path)) for path in paths])
    special = {BASELINE: lambda: baseline(paths), MOTIFS: lambda: paper_motif_match(db)}
    return {
        name: precision_curve(
            special[name]() if name in special else pair_distances(db, "images", METHODS[name][1], ids),
            classes,
            np.array(ids),
        )
        for name in methods
    }


def ranking(data: Path) -> None:
    curves: dict[str, dict[str, np.ndarray]] = {}
    for name in RANKS:
        folder = data / name / "images" if name == "msrc" else data / name
        ldqc, fcm = library(folder), library(folder, segmenter="fcm")
        if name == "msrc":
            curves[name], other = region_curves(ldqc, True), region_curves(fcm, False)
        else:
            methods = [BASELINE, MOTIFS, *(method for method, pair in METHODS.items() if pair[1])]
            curves[name] = image_curves(ldqc, lambda path: path.parent.name, methods)
            other = image_curves(fcm, lambda path: path.parent.name, ["defaults"])
        curves[name]["defaults, on fcm regions"] = other["defaults"]
    methods = [BASELINE, MOTIFS, *METHODS, "defaults, on fcm regions"]
    print_table(
        ["method", *(f"{name} P@{rank}" for name, rank in RANKS.items())],
        [
            [
                method,
                *(curves[name][method][rank - 1] if method in curves[name] else "" for name, rank in RANKS.items()),
            ]
            for method in methods
        ],
    )
    draw(curves)


def draw(curves: dict[str, dict[str, np.ndarray]]) -> None:
    shown = ["defaults", "defaults, on fcm regions", "texture alone", "colour alone", "graph_match", MOTIFS, BASELINE]
    figure, panels = plt.subplots(1, 4, figsize=(13, 3.9), sharey=True, layout="constrained")
    for panel, (name, found) in zip(panels, curves.items(), strict=True):
        for number, method in enumerate(shown):
            style = {"color": "black", "linestyle": "--"} if method == BASELINE else {"color": f"C{number}"}
            if method in found:
                panel.plot(np.arange(len(found[method])) + 1, found[method], label=method, **style)
        panel.set(title=f"{name} {'regions' if name == 'msrc' else 'images'}", xlabel="rank", ylim=(0, 1))
        panel.grid(alpha=0.25)
    panels[0].set_ylabel("precision")
    figure.legend(*panels[1].get_legend_handles_labels(), loc="outside lower center", ncols=7, frameon=False)
    figure.savefig(CURVES, format="png", dpi=90)


def masks_against_segmenters(data: Path) -> None:
    """The Peano paper's experiment: do a person's regions retrieve better than the machine's?"""
    methods, rows = ["defaults", "graph_match", MOTIFS], []
    for name, settings in (
        ("the set's masks", {"masks": data / "msrc" / "labels"}),
        ("ldqc", {}),
        ("fcm", {"segmenter": "fcm"}),
    ):
        found = image_curves(
            library(data / "msrc" / "images", **settings), lambda path: path.name.split("_")[0], methods
        )
        rows.append([name, *(found[method][9] for method in methods)])
    print_table(["regions, for msrc images P@10", "graph_dist", "graph_match", MOTIFS], rows)


def altered_queries(data: Path) -> None:
    changes = {
        "turned by 90 degrees": lambda image, file: image.rotate(90, expand=True).save(file, "BMP"),
        "halved": lambda image, file: image.resize((image.width // 2, image.height // 2)).save(file, "BMP"),
        "JPEG at quality 70": lambda image, file: image.save(file, "JPEG", quality=70),
    }
    db, files, rows = library(data / "corel"), photos(data, "corel"), []
    for name, change in changes.items():
        hits = 0
        for path in files:
            change(Image.open(path), file := io.BytesIO())
            hits += Path(db.similar_images(file.getvalue(), k=1)[0].path) == path.resolve()
        rows.append([name, hits / len(files)])
    print_table(["corel query", "share that finds its original first"], rows)


if __name__ == "__main__":
    folder = data_folder()
    for experiment in (ranking, masks_against_segmenters, altered_queries):
        experiment(folder)
