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
from datasets import MSRC_NAMES
from growth import grown_with_meaning
from harness import data_folder, print_table, seconds, timed

import regionsql
from regionsql.udfs.meaning.hub import DEFAULT_MODEL
from regionsql.udfs.meaning.model import open_model
from regionsql.udfs.meaning.words import vocabulary_vectors

PLAIN = """import pathlib, sys, torch, transformers, PIL.Image
model = transformers.SiglipVisionModel.from_pretrained(sys.argv[1], dtype=torch.float32).eval()
processor = transformers.AutoImageProcessor.from_pretrained(sys.argv[1])
paths = sorted(pathlib.Path(sys.argv[2]).iterdir())
with torch.inference_mode():
    for start in range(0, len(paths), 8):
        model(**processor([PIL.Image.open(path).convert("RGB") for path in paths[start : start + 8]], return_tensors="pt"))"""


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
    with regionsql.connect(path, read_only=True) as db:
        flat = faiss.IndexFlatIP(768)
        for batch in db.sql("SELECT meaning.vector FROM regions").to_arrow_reader(50_000):
            vectors = np.asarray(batch[0].flatten(), np.float32).reshape(len(batch), -1)
            faiss.normalize_L2(vectors)
            flat.add(vectors)
        db.similar_regions(1)
        words, typed = (
            MSRC_NAMES[:6],
            "SELECT region_id FROM regions ORDER BY meaning_dist(meaning, phrase('{}')) LIMIT 20",
        )
        work = {
            "FAISS flat": lambda query: flat.search(flat.reconstruct(query)[None], 20),
            "by a word": lambda query: db.similar_regions(regionsql.Text(words[query % 6])),
            "by a region's meaning": lambda query: db.similar_regions(query, color=0, texture=0, area=0, centroid=0),
            "by a region, with default weights": db.similar_regions,
            "`ORDER BY meaning_dist`": lambda query: db.execute(typed.format(words[query % 6])).fetchall(),
        }
        times = {name: timed(ask, range(1, 200, 7))[0] for name, ask in work.items()}
        rows = [[name, f"{each:.1f}", f"{times['FAISS flat'] / each:.1f}"] for name, each in times.items()]
        print_table([f"{flat.ntotal:,} regions", "median ms", "times faster"], rows)
        blocks = """SELECT count(DISTINCT block_id) * (SELECT block_size FROM pragma_database_size())
            FROM pragma_storage_info('regions') WHERE column_name IN ('meaning', 'subject')"""
        held = db._session.memory.kept["regions", "meaning"].value
        stored, in_memory = db.sql(blocks).fetchall()[0][0], sum(each.nbytes for each in held[1:])
        print(
            f"\nAn embedding takes {stored / flat.ntotal:.0f} bytes in the file and {in_memory / flat.ntotal:.0f} in memory."
        )


if __name__ == "__main__":
    data, count = data_folder(), int(sys.argv[3]) if sys.argv[3:] else 1_000_000
    large = grown_with_meaning(data, Path(sys.argv[2]), count)
    with tempfile.TemporaryDirectory() as scratch:
        embedding(data / "msrc" / "images", Path(scratch, "a.duckdb"))
    searching(large)
