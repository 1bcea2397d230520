"""A library in each released format opens whole, and its values compare with new ones.

Run this file to add the current format's library to tests/formats.
"""

import hashlib
import lzma
import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
from helpers import BLUE, GREEN, bands, column, encoded, one

import regionsql
from regionsql.storage import scripts

FOLDER = Path(__file__).with_name("formats")
CURRENT = len(scripts.migrations())
MACRO_DIGESTS = {1: "4ef43325d5410203"}


def pictures():
    """Textured, so that a change to what the cues mean shows."""
    ys, xs = np.indices((120, 160))
    weave = (0.9 + 0.1 * np.sin(xs + ys))[..., None]
    return {
        name: encoded((bands(*colors) * weave).astype(np.uint8))
        for name, colors in {"lake": (GREEN, BLUE), "meadow": (BLUE, GREEN)}.items()
    }


def add(db, name, content):
    return db.ingest(db.sql("SELECT ?, ?", params=[name, content]), workers=0)


def unpacked(version, folder):
    (path := folder / "old.duckdb").write_bytes(lzma.decompress((FOLDER / f"{version}.duckdb.xz").read_bytes()))
    return path


@pytest.mark.parametrize("version", range(1, CURRENT + 1))
def test_a_released_library_opens_whole(version, tmp_path):
    with regionsql.connect(unpacked(version, tmp_path)) as db:
        assert db.check() == []
        assert column(db, "SELECT path || region_id FROM regions JOIN images USING (image_id) ORDER BY region_id") == [
            "lake1", "lake2", "meadow3", "meadow4",
        ]  # fmt: skip
        assert column(db, "FROM notes") == ["the user's own"]
        assert db.labels(2).shape == (120, 160)
        [best] = db.similar_images(pictures()["meadow"], k=1, layout=1)
        assert best.path == "meadow" and best.distance < 0.05
        assert add(db, "new", encoded(bands(BLUE))).added == 1
        assert one(db, "SELECT max(region_id) FROM regions") == 5


def test_a_change_to_the_macros_comes_with_a_migration():
    """Or old libraries would keep the old macros. Computed constants are rounded, as processors differ."""
    sql = re.sub(r"--.*|\s+", "", scripts.pure_macros() + scripts.lookups("x"))
    rounded = re.sub(r"-?\d+\.\d+(e[-+]\d+)?", lambda number: f"{round(float(number[0]), 4) + 0}", sql)
    assert MACRO_DIGESTS[CURRENT] == hashlib.sha256(rounded.encode()).hexdigest()[:16]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        with regionsql.connect(file := Path(scratch, "new.duckdb")) as library:
            for picture in pictures().items():
                add(library, *picture)
            library.execute("CREATE TABLE notes AS SELECT 'the user''s own' AS note")
        with (FOLDER / f"{CURRENT}.duckdb.xz").open("xb") as packed:
            packed.write(lzma.compress(file.read_bytes()))
