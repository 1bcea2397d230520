"""What side files add to an ingest that has nothing to analyse, and the time to write them.

python benchmarks/photo_tools.py FOLDER

The photos are copies of one, and are deleted afterwards.
"""

import io
import sys
import tempfile
from pathlib import Path

from harness import best_seconds, print_table, seconds, sized
from PIL import Image

import regionsql

PHOTOS, IN_A_FOLDER = sized(100_000, 20), 1000


def main(folder: Path) -> None:
    Image.new("RGB", (32, 32), "teal").save(content := io.BytesIO(), "JPEG")
    files = [folder / "photos" / f"{number // IN_A_FOLDER}" / f"{number}.jpg" for number in range(PHOTOS)]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.getvalue())
    with regionsql.connect(folder / "photos.duckdb") as db:

        def ingest(updated: int = 0) -> None:
            assert db.ingest(folder / "photos", workers=0, progress=False).updated == updated

        times = {"unchanged": best_seconds(ingest)}
        for file in files:
            file.with_suffix(".json").write_text("{}")
        times["unchanged, each beside a data set's JSON"] = best_seconds(ingest)
        for file in files:
            file.with_suffix(".json").unlink()
        db.tag("FROM images", "teal", images=True)
        times["export as xmp"] = seconds(lambda: db.export(folder / "photos", format="xmp"))
        times["each with a new XMP file"] = seconds(lambda: ingest(PHOTOS))
        times["unchanged, each with an XMP file"] = best_seconds(ingest)
        assert db.execute("SELECT count(*) FROM images WHERE xmp.keywords = ['teal']").fetchall() == [(PHOTOS,)]
    print_table([f"{PHOTOS:,} photos", "seconds"], [(name, f"{time:.2f}") for name, time in times.items()])


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as scratch:
        main(Path(scratch))
