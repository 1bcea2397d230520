"""What becomes of tags when their photos are edited, moved or replaced.

python benchmarks/tags.py DATA

Every region of every photo of `coco` is tagged. A tag is on its part if its region has most of the pixels that it had.
"""

import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from datasets import photos
from harness import HERE, WORKERS, data_folder, print_table
from PIL import Image

import regionsql

sys.path.append(str(HERE / "tests"))
from edits import RESHAPINGS, RETOUCHINGS

TAGS = """SELECT tag::BIGINT, image_id, label, missing
    FROM region_tags JOIN images USING (image_id) JOIN regions USING (image_id, region_id)"""
FATES = ("on their parts", "cropped away", "left on a missing image", "misplaced")


def fates(db: regionsql.Library, parts: dict[int, np.ndarray], edit: str) -> Counter[str]:
    move = RETOUCHINGS[edit] if edit == "straightened" else RESHAPINGS.get(edit, lambda image: image)
    found, maps = Counter[str](), {}
    for region_id, image_id, label, missing in db.sql(TAGS).fetchall():
        there = np.asarray(move(Image.fromarray(np.uint8(parts[region_id]) * 128).convert("RGB")))[..., 1] == 128
        if missing:
            found[FATES[1 if there.mean() < 0.35 * parts[region_id].mean() else 2]] += 1
        else:
            labels = maps[image_id] if image_id in maps else maps.setdefault(image_id, db.labels(image_id))
            is_there = edit != "replaced" and there.any() and (labels[there] == label).mean() > 0.5
            found[FATES[0 if is_there else 3]] += 1
    return found


def trial(originals: list[Path], edit: str, moved: bool, folder: Path) -> list[object]:
    (home := folder / "photos").mkdir()
    files = [Path(shutil.copy(file, home)) for file in originals]
    with regionsql.connect() as db:
        db.ingest(home, workers=WORKERS, progress=False)
        db.execute("INSERT INTO region_tags SELECT image_id, region_id, region_id FROM regions")
        maps = {image_id: db.labels(image_id) for image_id in range(1, len(files) + 1)}
        parts = {region_id: maps[image_id] == label for region_id, image_id, label, _ in db.sql(TAGS).fetchall()}
        others = photos(originals[0].parents[2], "bsds")
        for number, file in enumerate(files):
            change = (RESHAPINGS | RETOUCHINGS).get(edit, lambda _, other=others[number]: Image.open(other))
            edited = change(Image.open(file).convert("RGB"))
            file.unlink()
            edited.save(home / f"new-{number}.jpg" if moved else file, quality=75)
        db.ingest(home, workers=WORKERS, progress=False)
        db.ingest(home, rescan=True, workers=WORKERS, progress=False)
        [(kept,)] = db.sql(f"SELECT count(*) FROM images WHERE image_id <= {len(files)} AND NOT missing").fetchall()
        found = fates(db, parts, edit)
    return [edit + ", and renamed" * moved, kept, *(found[fate] for fate in FATES), len(parts) - found.total()]


if __name__ == "__main__":
    originals, rows = photos(data_folder(), "coco"), []
    trials = [(edit, False) for edit in (*RESHAPINGS, *RETOUCHINGS, "replaced")]
    for edit, moved in [*trials, *((edit, True) for edit in ("turned", "cropped on one side", "grey", "replaced"))]:
        with tempfile.TemporaryDirectory() as scratch:
            rows.append(trial(originals, edit, moved, Path(scratch).resolve()))
    print_table([f"{len(originals)} photos", "keep their ids", *(f"tags {fate}" for fate in FATES), "lost"], rows)
