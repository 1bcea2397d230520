"""The time to embed, beside plain transformers, and to search a million embeddings, beside FAISS.

python benchmarks/meaning_speed.py DATA FOLDER [REGIONS]

The large library's embeddings are those of real regions, with seeded noise.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import faiss
import numpy as np
from datasets import MSRC_NAMES, embedded
from growth import grown_with_meaning
from harness import MILLION, data_folder, print_table, seconds, sized, timed

import regionsql
from regionsql.udfs.compare.cosine import add_distances, squared_lengths
from regionsql.udfs.compare.principal import add_bounds, prepare, turn
from regionsql.udfs.meaning.hub import DEFAULT_MODEL
from regionsql.udfs.meaning.model import open_model
from regionsql.udfs.meaning.words import vocabulary_vectors

BY_MEANING = {"color": 0, "texture": 0, "area": 0, "centroid": 0}
HELD_OUT = sized(100, 3)
PLAIN = """import pathlib, sys, torch, transformers, PIL.Image
model = transformers.SiglipVisionModel.from_pretrained(sys.argv[1], dtype=torch.float32).eval()
processor = transformers.AutoImageProcessor.from_pretrained(sys.argv[1])
paths = sorted(pathlib.Path(sys.argv[2]).iterdir())
with torch.inference_mode():
    for start in range(0, len(paths), 8):
        model(**processor([PIL.Image.open(path).convert("RGB") for path in paths[start : start + 8]], return_tensors="pt"))"""


def word(query: int) -> str:
    return MSRC_NAMES[query // 10 % len(MSRC_NAMES)]


def python(*arguments: object) -> float:
    return seconds(lambda: subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, check=True))


def embedding(photos: Path, library: Path) -> None:
    vocabulary_vectors(open_model(DEFAULT_MODEL))
    python("-m", "regionsql", "ingest", library, photos)
    with regionsql.connect(library) as db:
        regions = db.info()["regions"]
    before = library.stat().st_size
    ours, theirs = python("-m", "regionsql", "embed", library), python("-c", PLAIN, DEFAULT_MODEL, photos)
    print(
        f"\n`regionsql embed` takes {ours:.1f} s, and plain float32 transformers {theirs:.1f} s: {theirs / ours:.2f} times."
    )
    print(f"The file grows by {(library.stat().st_size - before) / regions:,.0f} bytes a region.")


def searching(path: Path) -> None:
    """FAISS gets the very bytes. It ranks by their products, and does not divide by their lengths."""
    with regionsql.connect(path, read_only=True) as db:
        peer = faiss.IndexScalarQuantizer(768, faiss.ScalarQuantizer.QT_8bit_direct_signed, faiss.METRIC_INNER_PRODUCT)
        for batch in db.sql("SELECT meaning.vector FROM regions").to_arrow_reader(50_000):
            peer.add(np.asarray(batch[0].flatten(), np.float32).reshape(len(batch), -1))
        typed = "SELECT region_id FROM regions ORDER BY meaning_dist(meaning, phrase('{}')) LIMIT 20"
        work = {
            "FAISS, 8 bits": lambda query: peer.search(peer.reconstruct(query)[None], 20),
            "by a word": lambda query: db.similar_regions(regionsql.Text(word(query))),
            "by a region's meaning": lambda query: db.similar_regions(query, **BY_MEANING),
            "by a region, with default weights": db.similar_regions,
            "`ORDER BY meaning_dist`, by a word": lambda query: db.execute(typed.format(word(query))).fetchall(),
        }
        for ask in work.values():  # Each word is looked up, and the pages of the index are touched.
            timed(ask)
        times = {name: timed(ask) for name, ask in work.items()}
        theirs = times["FAISS, 8 bits"][0]
        rows = [[name, f"{each[0]:.1f}", f"{each[1]:.1f}", f"{theirs / each[0]:.1f}"] for name, each in times.items()]
        print_table([f"top 20 of {peer.ntotal:,}", "median ms", "95th percentile", "times faster"], rows)


def left_by_the_bound(name: str, vectors: np.ndarray, words: np.ndarray) -> list[str]:
    """The share of rows whose bound is within the best row's distance. The queries are kept out of the rows and the words."""
    rows, shares = vectors[HELD_OUT:], []
    held = turn(rows, squared := squared_lengths(rows), words[HELD_OUT:])
    for queries in (words[:HELD_OUT], vectors[:HELD_OUT]):
        left = []
        for query in queries:
            bounds, exact = np.zeros((2, len(rows)), np.float32)
            add_bounds(held, squared, 0, prepare(held, query, False), 1.0, bounds)
            add_distances(rows.ravel(), squared, 0, query, 1.0, exact)
            left.append(100 * (bounds <= exact.min()).mean())
        shares.append("{:.1f}%, {:.1f}%".format(*np.percentile(left, [50, 90])))
    return [f"{len(rows):,} {name}", *shares]


def bounding(data: Path, folder: Path, large: Path) -> None:
    def vectors(db: regionsql.Library, sql: str) -> np.ndarray:
        return np.array(db.sql(sql).to_arrow_table()[0].to_pylist(), np.int8)

    real = []
    for name in sized(["coco", "corel", "msrc", "ucmerced"], ["corel"]):
        with embedded(data, folder, name) as db:
            real.append(vectors(db, "SELECT meaning.vector FROM regions ORDER BY hash(image_id), region_id"))
            words = vectors(db, "SELECT vector FROM phrases WHERE in_vocabulary ORDER BY hash(text)")
    with regionsql.connect(large, read_only=True) as db:
        grown = vectors(db, f"SELECT meaning.vector FROM regions LIMIT {sum(map(len, real))}")
    rows = [left_by_the_bound("real", np.vstack(real), words), left_by_the_bound("grown", grown, words)]
    print_table(["rows left to score: median, 90th percentile", "for a word", "for a region"], rows)


if __name__ == "__main__":
    data, count = data_folder(), int(sys.argv[3]) if sys.argv[3:] else MILLION
    large = grown_with_meaning(data, Path(sys.argv[2]), count)
    with tempfile.TemporaryDirectory() as scratch:
        embedding(data / "msrc" / "images", Path(scratch, "a.duckdb"))
    searching(large)
    bounding(data, Path(sys.argv[2]), large)
