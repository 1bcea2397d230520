"""Ranking and compositions on the public data, which no synthetic picture can guard."""

import numpy as np
import pytest
from helpers import ROOT, column, one

import regionsql
from regionsql import Part


@pytest.fixture(scope="module")
def corel():
    if not (folder := ROOT.parent / "shared" / "data" / "corel").is_dir():
        pytest.skip("the public data sets are not beside this checkout")
    with regionsql.connect() as db:
        db.ingest(folder)
        yield db


def test_scenes_and_regions_find_their_class(corel):
    classes = dict(corel.execute("SELECT image_id, parse_path(path)[-2] FROM images").fetchall())
    scenes = [classes[row.image_id] == classes[each] for each in classes for row in corel.similar_images(each, 11)[1:]]
    owners = dict(corel.execute("SELECT region_id, image_id FROM regions WHERE label = 0").fetchall())
    found = corel.similar_regions_batch(owners, 10, other_images=True)
    regions = [classes[row.image_id] == classes[owners[row.query_id]] for row in found]
    assert np.mean(scenes) > 0.81 and np.mean(regions) > 0.62


def test_a_sky_over_half_the_frame_is_large(corel):
    ids = [row.region_ids[0] for row in corel.compose([Part("skyblue", at=(0, 0, 1, 0.5))])]
    areas = column(corel, "SELECT area FROM regions WHERE region_id IN ?", [ids])
    assert min(areas) > 0.15 and np.median(areas) > 0.3


@pytest.mark.parametrize(("picked", "name"), [("#ff0000", "red"), ("#00ff00", "green"), ("#0000ff", "blue")])
def test_picked_colours_behave_as_their_names(corel, picked, name):
    ids = [row.region_ids[0] for row in corel.compose([picked], k=40)]
    assert one(corel, f"SELECT min(color_share(adcs, '{name}')) FROM regions WHERE region_id IN ?", [ids]) > 0.5
    left = {row.image_id for row in corel.compose(["gray"], without=[picked], k=999)}
    ruled_out = set(column(corel, f"SELECT image_id FROM regions WHERE color_share(adcs, '{name}') > 0.5"))
    assert left == set(column(corel, "SELECT image_id FROM images")) - ruled_out
