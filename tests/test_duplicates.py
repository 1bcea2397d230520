"""Groups of copies."""

import shutil
from collections import defaultdict
from pathlib import Path

from helpers import BLUE, bands, cli, save
from PIL import Image, ImageOps

CHANGES = {
    "coffee": lambda photo: photo.reduce(2),
    "chelsea": ImageOps.mirror,
    "rocket": lambda photo: photo.rotate(90, expand=True),
    "astronaut": lambda photo: photo.crop((0, 20, 461, 481)),
}


def test_copies_are_grouped_and_look_alikes_are_not(editable, photo_library, tmp_path):
    for file in (photo_library.parent / "photos").iterdir():
        if file.stem in CHANGES:
            CHANGES[file.stem](Image.open(file).convert("RGB")).save(tmp_path / f"{file.stem}.jpeg", quality=60)
    shutil.copy(save(bands(BLUE), tmp_path / "blank.png"), tmp_path / "blank.copy")
    save(bands((91, 150, 230)), tmp_path / "another blank.png")
    editable.ingest(tmp_path, workers=0)
    groups = defaultdict(list)
    for row in (found := editable.near_duplicates()):
        groups[row.group_id].append(Path(row.path))
    assert sorted([path.stem for path in paths] for paths in groups.values()) == [
        [name] * 2 for name in sorted([*CHANGES, "blank"])
    ]
    assert all(paths[0].suffix != ".jpeg" for paths in groups.values()), "the largest comes first"
    editable.close()
    assert cli("near-duplicates", editable.path, "--format", "paths").stdout.splitlines() == [row.path for row in found]


def test_a_library_with_none(db, photos):
    assert len(db.near_duplicates()) == len(photos.near_duplicates(where="image_id < 2")) == 0
