"""Small annotated sets for tests. Each photo is 200 × 100, with a red thing that covers 12% of it."""

import json
import zlib

import numpy as np
from helpers import BLUE, RED, save

LINE = "0 0.25 0.4 0.3 0.4"
BOX = [20, 20, 60, 40]
THING, NOTHING = [("thing", 0.12, "red")], [(None, 1.0, "blue")]


def picture():
    pixels = np.full((100, 200, 3), BLUE, np.uint8)
    pixels[20:60, 20:80] = RED
    return pixels


def lay_out(folder, files):
    """By name: text, JSON, an array, or None for a photo whose bytes no other has."""
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            pixels = picture()
            pixels[-1, :32, 2] -= np.unpackbits(np.array([zlib.crc32(name.encode())], np.uint32).view(np.uint8))
            save(pixels, path)
        elif isinstance(content, np.ndarray):
            save(content, path)
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")


def coco(*annotations, name="a.png", size=(200, 100)):
    listed = [{"id": place, "image_id": 1, "category_id": 1} | each for place, each in enumerate(annotations, 1)]
    return {
        "images": [{"id": 1, "file_name": name, "width": size[0], "height": size[1]}],
        "annotations": listed if annotations else [{"id": 1, "image_id": 1, "category_id": 1, "bbox": BOX}],
        "categories": [{"id": 1, "name": "thing"}],
    }


def regions(db, folder):
    """Each region's class, area and colour, by the image's path in the folder."""
    found = {}
    rows = "SELECT path, class, area, color_name(color) FROM regions JOIN images USING (image_id) ORDER BY area DESC"
    for path, name, area, color in db.execute(rows).fetchall():
        found.setdefault(path.removeprefix(f"{folder}/"), []).append((name, round(area, 2), color))
    return found


def ingested(db, folder, files, masks, source=".", **options):
    lay_out(folder, files)
    report = db.ingest(folder / source, masks=folder / masks, workers=0, **options)
    return regions(db, folder), report
