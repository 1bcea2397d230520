"""Some small libraries, their merge, and the means to compare the two."""

from pathlib import Path

import numpy as np
import pytest
from helpers import BLUE, GREEN, RED, bands, column, save
from test_rasters import geotiff
from things import by_color, field
from toy_model import Toy

import regionsql
from regionsql.format.joined import SPAN

THEIRS = """
ALTER TABLE images ADD COLUMN stars INTEGER; UPDATE images SET stars = length(path) % 5;
CREATE TABLE notes (region_id INTEGER, best_image_id BIGINT, region_ids BIGINT[], note VARCHAR);
INSERT INTO notes SELECT region_id, image_id, [region_id, NULL], path FROM regions JOIN images USING (image_id) WHERE label = 0;
INSERT INTO notes VALUES (NULL, NULL, [], 'about none');
CREATE TABLE legend AS SELECT * FROM (VALUES ('sky', 1), ('sky', 1), ('grass', 2)) t(name, code);
CREATE VIEW large AS SELECT region_id FROM regions WHERE area > 0.4;
CREATE MACRO twice(x, times := 2) AS x * times;
"""
IMAGE_IDS, REGION_IDS = ("image_id", "best_image_id", "group_id"), ("region_id", "region_ids", "query_id", "src", "dst")


def picture(seed):
    random = np.random.default_rng(seed)
    things = [(kind, random.uniform(10, 110, 2), random.uniform(5, 25)) for kind in ("ball", "person")[: seed % 3]]
    return field(*things, seed=seed)


def make(folder):
    """Four libraries. The second is empty, the third has no objects, and each other picture has a twin, so that there are ties."""
    seeds = {"1": range(6), "2": (), "9": (0, 1, 6, 7), "10": (1, 2, 8, 9, 10)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("regionsql.udfs.meaning.model._open", {})
        patch.setattr("regionsql.udfs.meaning.hub.pretrained", Toy)
        for name, own in seeds.items():
            with regionsql.connect(folder / f"lib{name}.duckdb") as db:
                if not own:
                    continue
                for seed in own:
                    save(picture(seed), folder / name / f"{seed}.png")
                if name == "10":
                    shore = np.hstack([bands(BLUE, RED, size=(64, 64)), bands(GREEN, size=(64, 64))])
                    geotiff(
                        folder / name / "shore.tif",
                        np.dstack([shore, shore[..., 1]]),
                        meanings=["red", "green", "blue", "undefined"],
                    )
                db.ingest(folder / name, workers=0, tile_size=64, progress=False)
                db.embed()
                if name != "9":
                    db.detect(by_color)
                db.tag([1, 2], f"in {name}"), db.tag([2], "kept", images=True)
                db.execute(THEIRS)
    return [folder / f"lib{name}.duckdb" for name in seeds]


class Merged:
    """The merge of some libraries, and for each of its ids the one that they have when they are open as one."""

    def __init__(self, paths, target):
        self.db, self.ids = regionsql.connect(target), {"image": {}, "region": {}}
        for row in self.db.merge(*paths).ids.to_pylist():
            own = paths.index(Path(row["source"])) * SPAN + row["old_id"]
            self.ids[row["kind"]].setdefault(row["new_id"], own)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.db.close()

    def region(self, joined_id):
        return {own: new for new, own in self.ids["region"].items()}[joined_id]

    def image(self, joined_id):
        return {own: new for new, own in self.ids["image"].items()}[joined_id]

    def joined(self, value, name=""):
        """Rows of the merge, with their ids as they are in the libraries that are open as one."""
        if isinstance(value, list):
            return [self.joined(each, name) for each in value]
        if isinstance(value, dict):
            inner = {"tile_frame": ("touching", "nearby"), "object_links": ("encloses_across", "enclosed_across")}
            found = {
                key: self.joined(each, "region_id" if key in inner.get(name, ()) else key)
                for key, each in value.items()
            }
            return found | ({"id": -self.ids["image"][-value["id"]]} if name == "tile_frame" else {})
        if value is not None and name in (*IMAGE_IDS, *REGION_IDS):
            return self.ids["image" if name in IMAGE_IDS else "region"][value]
        return value

    def agrees(self, ours, theirs):
        ours, theirs = (each.to_arrow_table().to_pylist() for each in (ours, theirs))
        assert ours, "there is nothing to compare"
        for rows in (ours, theirs):
            for row in rows:
                row.pop("library", None)
        distances = [[row.pop("distance", 0) for row in rows] for rows in (ours, theirs)]
        assert ours == self.joined(theirs)
        assert distances[0] == pytest.approx(distances[1], abs=1e-9)

    def has_the_tables_of(self, many):
        for table in column(self.db, "SELECT name FROM (SHOW TABLES) WHERE name NOT LIKE '\\_rq%' ESCAPE '\\'"):
            if table != "regionsql_library":
                ours, theirs = (db.sql(f"FROM {table}").to_arrow_table().to_pylist() for db in (many, self.db))
                ours = [{name: value for name, value in row.items() if name != "library"} for row in ours]
                assert sorted(ours, key=repr) == sorted(self.joined(theirs), key=repr), table
