"""A library in each released format opens whole, and its values compare with new ones.

Run this file to add the current format's library to tests/formats.
"""

import lzma
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pytest
from helpers import BLUE, GREEN, bands, column, encoded, one

import regionsql
from regionsql.storage import scripts

FOLDER = Path(__file__).with_name("formats")
CURRENT = len(scripts.migrations())
MACROS = """SELECT function_name, parameters, regexp_replace(macro_definition, '_first_[0-9a-f]+', '', 'g')
    FROM duckdb_functions() WHERE database_name = current_database() ORDER BY ALL"""


def pictures():
    """Textured, so that a change to what the cues mean shows."""
    ys, xs = np.indices((120, 160))
    weave = (0.9 + 0.1 * np.sin(xs + ys))[..., None]
    return {name: encoded((bands(*colors) * weave).astype(np.uint8)) for name, colors in {"lake": (GREEN, BLUE), "meadow": (BLUE, GREEN)}.items()}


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


def test_a_change_to_the_macros_comes_with_a_migration(plain, tmp_path):
    """DuckDB prints a macro back in its own way, so numbers are compared only to a few digits."""
    with duckdb.connect(unpacked(CURRENT, tmp_path), read_only=True) as released:
        assert released.execute(MACROS).fetchall() == plain.execute(MACROS).fetchall()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        with regionsql.connect(file := Path(scratch, "new.duckdb")) as library:
            for picture in pictures().items():
                add(library, *picture)
            library.execute("CREATE TABLE notes AS SELECT 'the user''s own' AS note")
        with (FOLDER / f"{CURRENT}.duckdb.xz").open("xb") as packed:
            packed.write(lzma.compress(file.read_bytes()))
