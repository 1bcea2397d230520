"""Searches by several examples, liked and unliked."""

import random

import pytest
from helpers import cli, column, equals_the_scan, stock_shell

import regionsql


@pytest.mark.parametrize("seed", range(6))
def test_they_equal_the_scan(crowd, route, seed):
    chance = random.Random(seed)
    ids = chance.sample(column(crowd, "SELECT region_id FROM regions ORDER BY 1"), 6)
    liked, unliked = ids[: chance.randint(1, 3)], [*ids[3 : chance.randint(3, 6)], *[["tan"]] * (seed == 0)]
    weights = [{}, {"texture": 0, "area": 0, "centroid": 0}][seed % 2]
    results = crowd.similar_regions(liked, unlike=unliked, per_image=chance.choice([None, 1]), **weights)
    assert equals_the_scan(crowd, results).route in ("sweep", "blocks")


def test_the_distance_is_the_mean_less_three_quarters_of_the_other_mean(photos, photo_library):
    results = photos.similar_regions([2, 9], 200, unlike=[30])
    each = [{row.region_id: row.distance for row in photos.similar_regions(one, 200)} for one in (2, 9, 30)]
    for row, cues in zip(results, results.by_cue(), strict=True):
        a, b, c = (distances[row.region_id] for distances in each)
        assert row.distance == pytest.approx((a + b) / 2 - 0.75 * c) == pytest.approx(sum(cues.values()))
    assert [int(row[0]) for row in stock_shell(photo_library, results.sql)][:20] == [row[0] for row in results[:20]]


def test_images_and_the_command(crowd, photos, photo_library):
    assert equals_the_scan(crowd, crowd.similar_images([13, 4], unlike=[7, 3])).route == "sweep"
    done = cli("search", photo_library, "2", "--like", "9", "--unlike", "30", "--sql")
    assert done.stdout.strip() == photos.similar_regions([2, 9], unlike=30).sql + ";"


def test_a_wrong_id_is_named(photos):
    with pytest.raises(regionsql.ArgumentError, match="no region has the id 999"):
        photos.similar_regions([1, 2], unlike=[999])
