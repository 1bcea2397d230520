"""A mark never makes a search worse: any mix of words, colours, regions and images, marked right or wrong."""

import random

import pytest
from helpers import BLUE, GREEN, bands, cli, column, equals_the_scan, one, save, stock_shell

import regionsql
from regionsql import Text
from regionsql.web.searches import answer


def ids(results):
    return [row[0] for row in results]


def check_marks(db, search, query, chance, unwanted=(), **options):
    """Mark some of the first results at random."""
    before = ids(search(query, 60, **options))
    marked = chance.sample(before, chance.choice([1, 3, 12]))
    right, wrong = marked[: (cut := chance.randint(0, len(marked)))], marked[cut:]
    results = equals_the_scan(db, search([*query, *right], 60, unlike=[*wrong, *unwanted], **options))
    assert results.route != "full scan"
    assert all(ids(results).index(each) <= before.index(each) for each in right)
    for row, cues in zip(results[:3], results.by_cue(), strict=False):
        assert sum(cues.values()) == pytest.approx(row.distance)


@pytest.mark.parametrize("seed", range(8))
def test_marks_on_looks_are_exact_and_right_ones_do_not_fall(crowd, photo_library, seed):
    chance, photo = random.Random(seed), photo_library.with_name("photos") / "coffee.png"
    unwanted = [[["tan"]], [photo], [], []][seed // 2]
    query = [[2009], [["olive"]], [photo], [{"navy": 1}, {"white": 1}]][seed % 4]
    options = [{}, {"where": "cy > 0.3"}, {"where": "distance < 99"}][seed % 3]
    check_marks(crowd, crowd.similar_regions, query, chance, unwanted, **options)
    query = [[13], [["olive"]], [photo], [4]][seed % 4]
    check_marks(crowd, crowd.similar_images, query, chance, unwanted, **{"candidates": 99} if seed == 3 else {})


@pytest.mark.parametrize(
    ("query", "unwanted"),
    [
        ([Text("sky")], []),
        ([Text("sky"), "white"], [Text("grass")]),
        ([Text("grass"), Text("sky")], [["red"]]),
        ([["green"]], []),
        ([2], [Text("person")]),
    ],
)
def test_the_same_in_a_partly_embedded_library(mixed, query, unwanted):
    chance = random.Random(len(str(query)))
    for search in (mixed.similar_regions, mixed.similar_images):
        check_marks(mixed, search, query, chance, unwanted)


@pytest.mark.parametrize("query", [Text("sky"), Text("grass"), "skyblue", {"olive": 1, "white": 1}, 2])
@pytest.mark.parametrize("table", ["regions", "images"])
def test_one_wrong_mark_leaves_the_search_as_it_was(mixed, query, table):
    search = getattr(mixed, f"similar_{table}")
    before = ids(search(query, 400))
    after = ids(search(query, 400, unlike=[before[39]]))
    assert before[39] not in after and before[0] not in ids(search(query, unlike=[before[0]]))
    assert len(set(after[:40]) & set(before[: 400 if table == "regions" else 200])) >= 36


@pytest.mark.parametrize("query", [Text("sky"), ["olive"], 2009])
@pytest.mark.parametrize("table", ["regions", "images"])
def test_over_many_rounds_only_a_right_one_passes_a_right_one(mixed, query, table):
    search, chance, right, wrong = getattr(mixed, f"similar_{table}"), random.Random(0), [], []
    query = 4 if (query, table) == (2009, "images") else query
    for _ in range(4):
        shown = ids(equals_the_scan(mixed, search([query, *right], 80, unlike=wrong)))
        leaders = {*right, query} if isinstance(query, int) and right else set(right)
        assert set(shown[: len(leaders)]) == leaders
        first, second, third = chance.sample(shown[len(leaders) + 1 :], 3)
        right, wrong = [*right, first, second], [*wrong, third]


def test_a_mark_hides_no_region_that_has_no_embedding(mixed):
    count = one(mixed, "SELECT count(*) FROM regions")
    assert len(mixed.similar_regions([["green"], 2], count, unlike=[9])) == count


def test_a_wrong_mark_pushes_back_its_like_and_unwanted_colours_theirs(db, tmp_path):
    colors = [BLUE, (90, 190, 230), (91, 191, 230), (90, 105, 230), *((20 * n, 60, 20) for n in range(12)), GREEN]
    for number, color in enumerate(colors):
        save(bands(color), tmp_path / "in" / f"{number:02}.png")
    db.ingest(tmp_path / "in", workers=0)
    blue = "#5aa0e6"
    assert ids(db.similar_regions(blue, 4)) == [1, 2, 3, 4]
    assert ids(db.similar_regions(blue, 2, unlike=[2])) == [1, 4]
    assert ids(db.similar_regions([blue, 2], 2)) == [2, 3]
    assert ids(db.similar_regions([blue, 2], 1, unlike=[2])) == [2]
    found = db.similar_regions(1, 4, unlike="cyan")
    pushed = {row.region_id: cues["marks"] for row, cues in zip(found, found.by_cue(), strict=True)}
    assert pushed[2] > pushed[1] > pushed[4]


def test_the_sql_runs_in_the_stock_shell(mixed):
    mixed.save_phrases("sky", "grass")
    searches = [
        mixed.similar_regions([Text("sky"), "white", 2, 9], unlike=[30, Text("grass"), "red"], per_image=1, texture=1),
        mixed.similar_images([Text("sky"), 2], 5, unlike=[3, Text("grass"), "red"], where="image_id < 500"),
    ]
    mixed.close()
    for results in searches:
        assert [int(row[0]) for row in stock_shell(mixed.path, results.sql)] == ids(results) != []


def test_the_command_and_the_page_search_alike(photos, photo_library):
    done = cli("search", photo_library, "olive", "--like", "9", "--unlike", "30", "--sql")
    assert done.stdout.strip() == photos.similar_regions([["olive"], 9], unlike=30).sql + ";"
    ask = {"view": "colors", "colors": [["olive", 1]]}
    before = [card["region_ids"][0] for card in answer(photos, None, ask)["cards"]]
    after = [card["region_ids"][0] for card in answer(photos, None, ask | {"unlike": [before[9]]})["cards"]]
    assert len(set(after[:9]) & set(before[:9])) >= 7
    assert answer(photos, None, ask | {"like": [before[9]]})["cards"][0]["region_ids"] == [before[9]]


def test_marks_weigh_the_same_on_every_route(editable):
    first = editable.similar_regions([["olive"], 9], unlike=[30, ["red"]])
    assert editable.similar_regions([["olive"], 9], unlike=[30, ["red"]]).sql == first.sql
    assert editable.begin().similar_regions([["olive"], 9], unlike=[30, ["red"]]).sql == first.sql


def test_marks_are_worth_loading_a_large_library_at_once(no_cache, editable, monkeypatch):
    monkeypatch.setattr("regionsql.index.tables.LOAD_AT_ONCE", 0)
    assert editable.similar_regions(2, unlike=[30]).route != "full scan"


def test_a_box_goes_with_marks(photos, photo_library):
    photo, box = photo_library.with_name("photos") / "coffee.png", (0.4, 0.3, 0.6, 0.4)
    ninth = photos.similar_regions(photo, box=box)[8].region_id
    assert ids(equals_the_scan(photos, photos.similar_regions([photo, ninth], box=box)))[0] == ninth


def test_thresholds_are_measured_from_the_query(photos):
    near = column(photos, "SELECT region_id FROM regions WHERE abs(area - region(2).area) <= 0.05 ORDER BY 1")
    assert sorted(ids(photos.similar_regions([2, near[-1]], 999, max_area_diff=0.05))) == near


def test_a_wrong_id_is_named(photos, db):
    with pytest.raises(regionsql.ArgumentError, match="no region has the id 999"):
        photos.similar_regions([1, 2], unlike=[999])
    with pytest.raises(regionsql.ArgumentError, match="no image has the id 1"):
        db.similar_images("red", unlike=[1])
    assert len(db.similar_regions("red", unlike="blue")) == 0
