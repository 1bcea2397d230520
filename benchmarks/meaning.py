"""Search by meaning, beside the same model with one embedding for each image.

python benchmarks/meaning.py DATA FOLDER

FOLDER keeps the embedded libraries between runs.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import permutations
from pathlib import Path

import numpy as np
from datasets import (
    MSRC_NAMES,
    average_precision,
    classed_regions,
    embedded,
    msrc_classes,
    pair_distances,
    precision_curve,
)
from harness import data_folder, print_table

import regionsql
from regionsql import Text
from regionsql.udfs.meaning.hub import DEFAULT_MODEL
from regionsql.udfs.meaning.model import open_model, unit

Row = list[object]


def scenes(db: regionsql.Library) -> np.ndarray:
    return unit(
        np.array(db.sql("SELECT scene_meaning.vector FROM images ORDER BY image_id").fetchnumpy()["vector"].tolist())
    )


def sentences(texts: list[str]) -> np.ndarray:
    """As photo search tools ask."""
    return open_model(DEFAULT_MODEL).encode([f"a photo of a {text}." for text in texts])


def by_rank(results: regionsql.Results, count: int) -> np.ndarray:
    """A score for each image, which is lowest for those that were not found."""
    scores = np.random.default_rng(0).random(count) - 1e6
    scores[[row.image_id - 1 for row in results]] = -np.arange(len(results))
    return scores


def msrc(db: regionsql.Library) -> Iterator[Row]:
    ids, classes, owners = classed_regions(db)
    whole = scenes(db)[owners - 1]
    ours = pair_distances(db, "regions", "region_dist(a, b)", ids)
    yield ["`msrc` P@10 by example", *(precision_curve(each, classes, owners)[9] for each in (ours, -whole @ whole.T))]
    truth = classes == np.arange(1, 22)[:, None]

    def for_each_name(value: str) -> np.ndarray:
        sql = f"SELECT list({value} ORDER BY region_id) FROM regions r WHERE region_id IN (SELECT unnest($2))"
        return np.array([db.execute(sql, [name, ids]).fetchall()[0][0] for name in MSRC_NAMES])

    scores = -for_each_name("meaning_dist(meaning, phrase($1))"), sentences(MSRC_NAMES) @ whole.T
    yield ["`msrc` regions by a word, mAP", *(np.mean(list(map(average_precision, each, truth))) for each in scores)]
    shown = for_each_name("shows(r, $1)")
    yield ["`shows` on `msrc`, F1", 2 * (shown & truth).sum() / (shown.sum() + truth.sum()), ""]


def marks_on_words(db: regionsql.Library) -> Iterator[Row]:
    """mAP on the regions that were not marked, before and after, and how many that were marked right then fell."""
    (ids, classes, _), everything, found = classed_regions(db), db.info()["regions"], defaultdict(list)

    def ranks(liked: list[object], unliked: list[int]) -> np.ndarray:
        rows = db.similar_regions(liked, everything, unlike=unliked).to_arrow_table()
        return np.argsort(rows["region_id"])[ids - 1]

    for number, name in enumerate(MSRC_NAMES, 1):
        before, truth = ranks([Text(name)], []), classes == number
        order = np.argsort(before)
        first, hits = order[:20], order[truth[order]]
        for kind, (right, wrong) in {
            "the first wrong result is marked": (order[:0], order[~truth[order]][:1]),
            "the ninth right one is marked wrong": (order[:0], hits[8:9]),
            "the first 20 are marked": (first[truth[first]], first[~truth[first]]),
        }.items():
            after, rest = ranks([Text(name), *ids[right]], ids[wrong].tolist()), np.ones(len(ids), bool)
            rest[right] = rest[wrong] = False
            if truth[rest].any():
                scores = [average_precision(-each[rest], truth[rest]) for each in (before, after)]
                found[kind].append([*scores, (after[right] > before[right]).sum()])
    for kind, rows in found.items():
        yield [kind, *np.mean(rows, axis=0)[:2], int(np.sum(rows, axis=0)[2])]


def coco(db: regionsql.Library, names: list[str]) -> Iterator[Row]:
    whole, centers = scenes(db), []
    for (path,) in db.execute("SELECT path FROM images ORDER BY image_id").fetchall():
        labels = msrc_classes(Path(path))
        counts, places = np.bincount(labels.ravel(), minlength=len(names)), np.indices(labels.shape)
        sums = [
            np.bincount(labels.ravel(), (axis / length).ravel(), len(names))
            for axis, length in zip(places, labels.shape, strict=True)
        ]
        centers.append(sums / np.where(counts > 0.015 * labels.size, counts, np.nan))
    ys, xs = np.transpose(centers, (1, 2, 0))
    common = [each for each in range(1, len(names)) if np.isfinite(ys[each]).sum() >= 3]
    words = [(db.similar_images(Text(names[each]), len(whole)), names[each], np.isfinite(ys[each])) for each in common]
    pairs = [
        (
            db.compose([Text(names[a]), Text(names[b])], relations=[(1, kind, 2)], k=len(whole)),
            f"{names[a]} {said} a {names[b]}",
            truth,
        )
        for kind, said, places in (("above", "above", ys), ("left_of", "to the left of", xs))
        for a, b in permutations(common, 2)
        if (truth := places[b] - places[a] > 0.15).sum() >= 3
    ]
    for name, queries in {"photos by a word": words, "two things in a relation": pairs}.items():
        found, texts, truths = zip(*queries, strict=True)
        scores = [by_rank(each, len(whole)) for each in found], sentences(list(texts)) @ whole.T
        yield [
            f"`coco` {name}, mAP of {len(queries)}",
            *(np.mean(list(map(average_precision, each, truths))) for each in scores),
        ]


def similar_images(db: regionsql.Library, name: str) -> Row:
    folders = np.array(
        [Path(path).parent.name for (path,) in db.sql("SELECT path FROM images ORDER BY image_id").fetchall()]
    )
    whole, ids = scenes(db), np.arange(len(folders))
    ours = -np.array([by_rank(db.similar_images(each + 1, 11), len(ids)) for each in ids])
    return [
        f"`similar_images` P@10, `{name}`",
        *(precision_curve(each, folders, ids)[9] for each in (ours, -whole @ whole.T)),
    ]


if __name__ == "__main__":
    data, folder = data_folder(), Path(sys.argv[2])
    rows = [*msrc(embedded(data, folder, "msrc"))]
    rows += coco(embedded(data, folder, "coco"), (data / "coco" / "classes.txt").read_text().splitlines())
    rows += [similar_images(embedded(data, folder, name), name) for name in ("corel", "ucmerced")]
    print_table(["measure", "regionsql", "one embedding an image"], rows)
    print_table(
        ["`msrc` by a word, mAP", "before", "after", "right ones that fell"],
        marks_on_words(embedded(data, folder, "msrc")),
    )
