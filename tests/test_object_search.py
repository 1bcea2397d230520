"""Searches of objects, and searches by words that take them. Each equals its own SQL in a full scan."""

import shutil

import numpy as np
import pytest
from helpers import column, equals_the_scan, one, registered, save
from things import by_color, field
from toy_model import use_toys

import regionsql
from regionsql import Part, Text
from regionsql.search.words import CLASS_GAIN

SCENES = {
    "none": [],
    "one": [("person", (80, 60), 30)],
    "two": [("person", (30, 90), 6), ("person", (120, 90), 6)],
    "tiny": [("person", (100, 100), 2), ("ball", (40, 20), 8)],
    "ball": [("ball", (40, 90), 8)],
}


@pytest.fixture(scope="module")
def park_file(tmp_path_factory):
    random, folder = np.random.default_rng(0), tmp_path_factory.mktemp("park")
    with pytest.MonkeyPatch.context() as monkeypatch, regionsql.connect(folder / "park.duckdb") as db:
        use_toys(monkeypatch)
        for seed, (name, things) in enumerate(SCENES.items()):
            save(field(*things, seed=seed), folder / "p" / f"{name}.png")
        db.ingest(folder / "p", workers=0), db.embed(), db.detect(by_color)
        for seed in range(6):
            things = [("ball", random.uniform(10, 110, 2), random.uniform(3, 20)) for _ in range(3)]
            save(field(*things, seed=seed), folder / "p" / f"{seed}.png")
        db.ingest(folder / "p", workers=0), db.detect(by_color, layer="again")
    return db.path


@pytest.fixture
def park(park_file, tmp_path, toy):
    """Its ids of regions and of objects alternate."""
    with regionsql.connect(shutil.copy(park_file, tmp_path)) as db:
        yield db


def names(results):
    return [row.path.rpartition("/")[2].removesuffix(".png") for row in results]


def test_similar_objects(park, route):
    ball = one(park, "SELECT min(region_id) FROM objects WHERE class = 'ball'")
    choices = [
        {},
        {"layer": "again", "per_image": 1},
        {"unlike": [3, ball + 2]},
        {"where": "score > 0.5 AND width > 9"},
    ]
    for place, query in enumerate((ball, 1, "yellow", Text("person"), [ball, ball + 1, 2], park.file(1))):
        # The two routes share the pairs of a query and a choice.
        for options in choices[(place + (route == "blocks")) % 2 :: 2]:
            found = equals_the_scan(park, park.similar_objects(query, 6, **options))
            assert len(found) == 6
            assert found.route != "full scan"
            assert [sum(each.values()) for each in found.by_cue()] == pytest.approx([row.distance for row in found])
    assert {one(park, f"SELECT object({row.region_id}).class") for row in park.similar_objects(ball, 8)} == {"ball"}
    assert equals_the_scan(park, park.similar_regions(ball, 3)).route != "full scan"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT region_id FROM objects ORDER BY adcs_dist(adcs, palette('red')), 1 LIMIT 5",
        "SELECT region_id FROM objects o WHERE layer = 'again' ORDER BY region_dist(o, object({0})), 1 LIMIT 5",
        "SELECT region_id FROM objects o JOIN images USING (image_id) ORDER BY region_dist(o, region(2)), 1 LIMIT 5",
        "SELECT region_id FROM regions r ORDER BY texture_dist(texture, object({0}).texture), 1 LIMIT 5",
        "SELECT region_id FROM objects WHERE meaning_dist(meaning, phrase('person')) < 0.5 ORDER BY 1",
        """SELECT a.region_id, b.region_id FROM objects a JOIN regions b USING (image_id) WHERE inside(a, b)
            ORDER BY adcs_dist(a.adcs, palette('red')) + adcs_dist(b.adcs, palette('green')), 1, 2 LIMIT 5""",
        """SELECT a.region_id, b.region_id FROM objects a JOIN objects b USING (image_id) WHERE left_of(a, b)
            ORDER BY adcs_dist(a.adcs, palette('yellow')) + adcs_dist(b.adcs, palette('red')), 1, 2 LIMIT 5""",
        """SELECT q.region_id, n.region_id FROM objects q, LATERAL (
            SELECT region_id FROM objects o ORDER BY region_dist(o, q), 1 LIMIT 2) n ORDER BY 1, 2""",
    ],
)
def test_typed_sql_is_rewritten(park, sql):
    sql = sql.format(one(park, "SELECT min(region_id) FROM objects"))
    assert park.explain(sql).rewritten, park.explain(sql).reason
    assert park.execute(sql).fetchall() == registered(park).execute(sql).fetchall() != []


def test_the_index_follows_the_objects(park):
    def by_name():
        found = equals_the_scan(park, park.similar_images(Text("Zebras")))
        return dict(zip(names(found), (row.distance for row in found), strict=True))

    nearest = park.similar_objects("red", 1, layer="detected")[0].region_id
    park.remove_objects("detected", where=f"region_id = {nearest}")
    assert nearest not in [row.region_id for row in equals_the_scan(park, park.similar_objects("red", 50))]
    before = by_name()
    park.execute(
        "UPDATE objects SET class = 'zebra' WHERE image_id = (SELECT image_id FROM images WHERE path LIKE '%/ball.png')"
    )
    gains = {name: before[name] - distance for name, distance in by_name().items()}
    assert [name for name, gain in gains.items() if gain] == ["ball"]
    assert 0 < gains["ball"] <= CLASS_GAIN


def test_words_find_a_thing_that_is_no_region(park):
    found = equals_the_scan(park, park.similar_images(Text("a person"), 11))
    assert (set(names(found)[:3]), found.route) == ({"one", "two", "tiny"}, "sweep")
    marked = park.similar_images([Text("person"), found[2]], 5, unlike=found[0], where="width > 9")
    assert equals_the_scan(park, marked)[0].image_id == found[2].image_id


def test_two_parts_are_two_things(park):
    found = equals_the_scan(park, park.compose([Text("person"), Text("a person")], k=11))
    assert (names(found)[0], found.route) == ("two", "branch and bound")
    assert all(
        len(set(column(park, f"SELECT layer FROM objects WHERE region_id IN {row.region_ids}"))) < 2 for row in found
    )


def test_an_absent_part_notices_a_small_thing(park):
    found = equals_the_scan(park, park.compose([Text("grass")], without=[Text("person")], k=20))
    assert set(SCENES) & set(names(found)) == {"none", "ball"}


@pytest.mark.parametrize("relation", ["above", "below", "left of", "touches", "inside", "near"])
def test_relations_between_words_colours_and_objects(park, relation):
    ball = one(park, "SELECT min(region_id) FROM objects WHERE class = 'ball'")
    for a, b in ((Text("person"), "green"), ("yellow", ball), (ball, Part(Text("sky"), where="area > 0.1"))):
        equals_the_scan(park, park.compose({"a": a, "b": b}, relations=[f"a {relation} b"]))
        equals_the_scan(park, park.compose({"a": a}, without={"b": b}, relations=[f"b {relation} a"]))


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE regions ADD COLUMN score VARCHAR DEFAULT 'x'; ALTER TABLE regions ADD COLUMN layer INTEGER",
        "ALTER TABLE images ADD COLUMN score INTEGER DEFAULT 3",
        "CREATE TEMP TABLE objects AS SELECT 1 AS name",
    ],
)
def test_the_users_names_do_not_get_in_the_way(park, change):
    def answers():
        where = "score = 3" if "images" in change and "score" in park.table("images").columns else None
        both = (
            park.similar_images(Text("person"), where=where),
            park.compose([Text("person")] * 2),
            park.similar_objects("red"),
        )
        return [list(equals_the_scan(park, each)) for each in both]

    before = answers()
    park.execute(change)
    assert answers() == before


def test_classify_and_features_take_objects(park):
    truth = dict(park.execute("SELECT region_id, class FROM objects WHERE layer = 'again'").fetchall())
    examples = {name: next(own for own, kind in truth.items() if kind == name) for name in ("person", "ball")}
    for name, region_id in examples.items():
        park.tag(region_id, name)
    assert {row.region_id: row.class_ for row in park.classify()} == truth
    assert {row[0]: row[1] for row in park.classify({"person": Text("person"), "ball": [examples["ball"]]})} == truth
    assert park.features(layer="again").ids.tolist() == sorted(truth)
    with pytest.raises(regionsql.ArgumentError, match="The layers are 'detected', 'again'"):
        park.features(layer="other")


def test_classify_takes_words(park):
    found = {row.region_id: row.class_ for row in park.classify(["sky", "grass"], where="path LIKE '%/one.png'")}
    colors = park.execute(
        f"SELECT region_id, color_name(color) FROM regions WHERE region_id IN {list(found)}"
    ).fetchall()
    assert {color: found[own] for own, color in colors} == {"blue": "sky", "green": "grass", "red": None}
