"""Feedback, classes, annotations and hectares, on the public data.

python benchmarks/jobs.py DATA FOLDER

FOLDER keeps the embedded libraries between runs.
"""

import json
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from datasets import PIXEL, SCENE, average_precision, classed_regions, embedded, photos, write_mosaic
from harness import WORKERS, data_folder, print_table, sized

import regionsql

LAND = ("agricultural", "forest", "harbor", "parkinglot", "denseresidential", "chaparral")
# How many scenes lie along each side of the mosaic, and how many it has of each class.
ACROSS = sized(12, 6)
EACH = ACROSS**2 // len(LAND)


def feedback(db: regionsql.Library) -> np.ndarray:
    """mAP before and after, with every fifth classed region as the query."""
    ids, classes, owners = classed_regions(db)
    everything, found = db.info()["regions"], []

    def scores(liked: list[int], unliked: list[int]) -> np.ndarray:
        rows = db.similar_regions(liked, everything, unlike=unliked).to_arrow_table().sort_by("region_id")
        return -rows["distance"].to_numpy()[ids - 1]

    for query in range(0, len(ids), 5):
        before, others, truth = scores([ids[query]], []), owners != owners[query], classes == classes[query]
        marked = np.flatnonzero(others)[np.argsort(-before[others])[:20]]
        after = scores([ids[query], *ids[marked[truth[marked]]]], ids[marked[~truth[marked]]].tolist())
        others[marked] = False
        if truth[others].any():
            found.append([average_precision(each[others], truth[others]) for each in (before, after)])
    return np.mean(found, axis=0)


def classes_right(db: regionsql.Library) -> float:
    """A region that gets no class counts as wrong."""
    (ids, classes, _), random, shares = classed_regions(db), np.random.default_rng(0), []
    for _ in range(sized(10, 1)):
        examples = {str(each): random.permutation(ids[classes == each])[:5] for each in np.unique(classes)}
        found, unseen = (
            {row[0]: row[1] for row in db.classify(examples)},
            ~np.isin(ids, np.concatenate([*examples.values()])),
        )
        shares.append(
            np.mean([found[each] == str(truth) for each, truth in zip(ids[unseen], classes[unseen], strict=True)])
        )
    return float(np.mean(shares))


def objects_kept(folder: Path) -> str:
    content = json.loads((folder / "instances.json").read_bytes())
    pixels = {each["id"]: each["width"] * each["height"] for each in content["images"]}
    names = {each["id"]: each["name"] for each in content["categories"]}
    large = {
        (each["id"], names[each["category_id"]])
        for each in content["annotations"]
        if each["area"] > 0.002 * pixels[each["image_id"]]
    }
    with regionsql.connect() as db:
        db.ingest(folder / "images", masks=folder / "instances.json", workers=WORKERS, progress=False)
        kept = large & set(db.sql("SELECT mask_value, class FROM regions").fetchall())
    return f"{len(kept)} of the {len(large)} objects over 0.2% of their photo become a region of the right class."


def hectares(data: Path, scratch: Path) -> None:
    """Scenes are laid at random, so each tile holds four. An example is the largest region within one scene."""
    scenes = [(name, file) for name in LAND for file in sorted((data / "ucmerced" / name).iterdir())[:EACH]]
    scenes = [scenes[each] for each in np.random.default_rng(0).permutation(len(scenes))]
    file = write_mosaic([file for _, file in scenes], scratch / "mosaic.tif")
    with regionsql.connect() as db:
        db.ingest(file, min_area=0, workers=WORKERS, progress=False)
        within = db.sql(
            f"""SELECT (tile_y + cy * height)::INT // {SCENE} * {ACROSS} + (tile_x + cx * width)::INT // {SCENE}, arg_max(region_id, area)
            FROM regions JOIN images USING (image_id)
            WHERE (xmax < 0.52 OR xmin > 0.48) AND (ymax < 0.52 OR ymin > 0.48) GROUP BY 1 ORDER BY 1"""
        ).fetchall()
        examples = {name: [each for scene, each in within if scenes[scene][0] == name] for name in LAND}

        def found(names: Sequence[str], count: int) -> Counter[str]:
            db.register("cover", db.classify({name: examples[name][:count] for name in names}).to_arrow_table())
            total = Counter[str]()
            for row in db.dissolve("SELECT region_id, class FROM cover", outlines=False):
                total[row.class_] += row.area_m2 / 10_000
            return total

        def columns() -> list[list[float]]:
            together = found(LAND, 3)
            alone = [[found([name], count)[name] for name in LAND] for count in (3, 10)]
            return [[together[name] for name in LAND], *alone]

        plain = columns()
        db.embed(progress=False)
        areas = np.transpose([[EACH * (SCENE * PIXEL) ** 2 / 10_000] * len(LAND), *plain, *columns()])
    heads = ["all six taught", "this alone", "alone, from ten"]
    rows = [[name, *(f"{each:.1f}" for each in own)] for name, own in zip(LAND, areas, strict=True)]
    print_table(["hectares", "true", *heads, *(f"embedded: {each}" for each in heads)], rows)


if __name__ == "__main__":
    data = data_folder()
    with tempfile.TemporaryDirectory() as name, regionsql.connect() as plain:
        plain.ingest(photos(data, "msrc"), workers=WORKERS, progress=False)
        libraries = {"no model": plain, "embedded": embedded(data, Path(sys.argv[2]), "msrc")}
        rows = [[kind, *feedback(db), classes_right(db)] for kind, db in libraries.items()]
        print_table(["`msrc`", "mAP before feedback", "after", "`classify`, share right"], rows)
        print(f"\n{objects_kept(data / 'instances')}")
        hectares(data, Path(name))
