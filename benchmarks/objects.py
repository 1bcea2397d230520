"""Finding, counting and naming the objects of `instances`, beside the same models at their stock settings.

python benchmarks/objects.py DATA
"""

import contextlib
import io
import json
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from datasets import average_precision, photos
from harness import WARM_UPS, WORKERS, data_folder, measured, print_table, seconds, sized
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from stock_detector import StockDetector

import regionsql
from regionsql import Text
from regionsql.udfs.meaning.model import unit

# The least share of its photo that an object must cover to count, and the share from which it is not small.
COUNTS, NOT_SMALL = 0.001, 0.015
TRUTH = f"(FROM objects WHERE layer = 'truth' AND NOT iscrowd AND area >= {COUNTS})"
DETECT = "import sys, regionsql; regionsql.connect(sys.argv[1]).detect(progress=False)"
IN_FLOAT32 = """import torch; from regionsql.udfs.meaning import torch_engine
torch_engine._device = lambda: ("cpu", torch.float32)
"""
STOCK = f"""import sys; sys.path.append({str(Path(__file__).parent)!r})
from stock_detector import StockDetector
list(map(StockDetector().find, sys.argv[1:]))"""


def one(db: regionsql.Library, sql: str, *values: object) -> object:
    return db.execute(sql, values).fetchall()[0][0]


def found(db: regionsql.Library, layer: str, by_class: bool = True) -> float:
    same = f"p.image_id = t.image_id AND p.layer = ? AND (p.class = t.class OR NOT {by_class}) AND iou(p, t) >= 0.5"
    return one(db, f"SELECT avg(EXISTS (FROM objects p WHERE {same})::INTEGER) FROM {TRUTH} t", layer)


def mask_ap(db: regionsql.Library, layer: str, truth_file: Path, scratch: Path) -> float:
    """Of the layer's export, by pycocotools."""
    exported = json.loads(db.export(scratch / "out.json", format="coco", layer=layer, overwrite=True).read_text())
    kept = ("image_id", "category_id", "segmentation", "bbox", "score")
    results = [{"score": 1.0} | {key: each[key] for key in kept if key in each} for each in exported["annotations"]]
    if not results:
        return 0.0
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(truth_file)
        truth.dataset.setdefault("info", {})
        scoring = COCOeval(truth, truth.loadRes(results), "segm")
        scoring.evaluate(), scoring.accumulate(), scoring.summarize()
    return float(scoring.stats[0])


def exact_counts(db: regionsql.Library, layer: str) -> float:
    truth = Counter(db.execute(f"SELECT image_id, class FROM {TRUTH}").fetchall())
    ours = Counter(db.execute("SELECT image_id, class FROM objects WHERE layer = ?", [layer]).fetchall())
    return float(np.mean([ours[pair] == count for pair, count in truth.items()]))


def named_right(db: regionsql.Library) -> float:
    names = [each["name"] for each in one(db, "SELECT categories FROM object_layers WHERE layer = 'truth'")]
    nearest = "SELECT arg_min(name, meaning_dist(t.meaning, phrase)) FROM words"
    db.execute("CREATE TEMP TABLE words AS SELECT name, phrase(name) AS phrase FROM unnest(?) t(name)", [names])
    return one(db, f"SELECT avg((class = ({nearest}))::INTEGER) FROM {TRUTH} t")


def by_a_word(db: regionsql.Library, largest: dict[str, dict[int, float]]) -> Iterator[tuple[float, float]]:
    """mAP for all things and for small ones: ours, and by each whole image's embedding alone."""
    ids = np.arange(1, db.info()["images"] + 1)
    scenes = unit(
        np.array(
            [each for (each,) in db.execute("SELECT scene_meaning.vector FROM images ORDER BY image_id").fetchall()]
        )
    )
    scores = defaultdict(list)
    for name, by_image in largest.items():
        areas, ours = np.array([by_image.get(each, 0) for each in ids]), np.zeros(len(ids))
        for row in db.similar_images(Text(name), len(ids)):
            ours[row.image_id - 1] = -row.distance
        whole = scenes @ np.array(one(db, "SELECT phrase(?).vector", name))
        for size, kept in enumerate((areas >= 0, areas < NOT_SMALL)):
            if len(by_image) >= 2 and areas[kept].any():
                scores[size].append([average_precision(each[kept], areas[kept] > 0) for each in (ours, whole)])
    return (tuple(np.mean(scores[size], axis=0)) for size in (0, 1))


def ingested(path: Path, files: list[Path]) -> Path:
    with regionsql.connect(path) as db:
        db.ingest(files, workers=WORKERS, progress=False)
    return path


def speeds(files: list[Path], scratch: Path) -> Iterator[list[object]]:
    """Each in a new process. The time for one photo is mostly that of starting, and is taken off."""
    libraries = [ingested(scratch / f"{len(some)}.duckdb", some) for some in (files[:1], files)]

    def ours(prelude: str) -> list[tuple[float, ...]]:
        return [measured(["-c", prelude + DETECT, shutil.copy(each, scratch / "timed.duckdb")]) for each in libraries]

    for _ in range(WARM_UPS):
        ours("")
    runs = {
        "stock settings, float32": [measured(["-c", STOCK, *map(str, some)]) for some in (files[:1], files)],
        "`detect`, float32": ours(IN_FLOAT32),
        "`detect`, as it runs here": ours(""),
    }
    each_photo = {name: (many[0] - first[0]) / (len(files) - 1) for name, (first, many) in runs.items()}
    for name, (first, many) in runs.items():
        yield [
            name,
            each_photo[name],
            f"{each_photo['stock settings, float32'] / each_photo[name]:.1f}",
            f"{first[0]:.1f}",
            round(many[1]),
        ]


if __name__ == "__main__":
    data = data_folder()
    files, truth_file = photos(data, "instances"), data / "instances" / "instances.json"
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        with regionsql.connect(ingested(scratch / "all.duckdb", files)) as db:
            times = {"`add_objects`": seconds(lambda: db.add_objects(truth_file, "truth", progress=False))}
            times["`embed`, with the true objects"] = seconds(lambda: db.embed(progress=False))
            naming, largest = named_right(db), defaultdict(dict)
            for thing, image_id, area in db.execute(
                f"SELECT class, image_id, max(area) FROM {TRUTH} GROUP BY ALL"
            ).fetchall():
                largest[thing][image_id] = area
            db.remove_objects("truth")
            without = list(by_a_word(db, largest))
            times["`detect`, and embedding what it finds"] = seconds(lambda: db.detect(progress=False))
            words = list(by_a_word(db, largest))

        with regionsql.connect(ingested(scratch / "plain.duckdb", files)) as db:
            db.add_objects(truth_file, "truth", progress=False)
            db.detect(progress=False)
            times["`detect(anything=True)`"] = seconds(lambda: db.detect(anything=True, progress=False))
            stock = StockDetector()
            db.add_objects({file: stock.find(file) for file in files}, "stock", progress=False)
            both, most = (
                ("detected", "stock"),
                "SELECT count(*) AS n FROM objects WHERE layer = 'anything' GROUP BY image_id",
            )
            rows = [
                ["objects found with the right class", *(found(db, each) for each in both)],
                ["mask AP", *(mask_ap(db, each, truth_file, scratch) for each in both)],
                ["counts exact", *(exact_counts(db, each) for each in both)],
                [
                    f"found by `anything`, in at most {one(db, f'SELECT max(n) FROM ({most})')} masks a photo",
                    found(db, "anything", False),
                    "",
                ],
                ["true objects named right by their embedding", naming, ""],
                ["`instances.json` in and out, mask AP", mask_ap(db, "truth", truth_file, scratch), ""],
            ]
        print_table(["`instances`", "regionsql", "stock settings"], rows)
        print_table(
            ["photos by a word, mAP", "with `detect`", "with no objects", "one embedding an image"],
            [
                [size, ours, before, whole]
                for size, (ours, whole), (before, _) in zip(("all things", "small things"), words, without, strict=True)
            ],
        )
        print_table(["job", "s a photo"], [[job, total / len(files)] for job, total in times.items()])
        print_table(
            ["finding and outlining", "s a photo", "times as fast", "s for one photo, from a new process", "peak MB"],
            speeds(files[: sized(41, 2)], scratch),
        )
