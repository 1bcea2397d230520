import itertools
import threading
from pathlib import Path

import duckdb
import numpy as np
import pytest
from helpers import BLUE, GREEN, RED, bands, cli, equals_the_scan, save, stock_shell

import regionsql
from regionsql import Part
from regionsql.udfs.functions import RELATIONS

SKY, FIELD, ROOF = "#5a96e6", "#3c8232", "#dc1e1e"


@pytest.fixture(scope="module")
def flags(tmp_path_factory):
    folder, colors = tmp_path_factory.mktemp("flags"), {"b": BLUE, "g": GREEN, "r": RED}
    for name in ("b", "bg", "gb", "brg", "rbg", "brb"):
        save(bands(*map(colors.get, name)), folder / f"{name}.png")
    with regionsql.connect() as db:
        db.ingest(folder, workers=0)
        yield db


def exact(results):
    return {Path(row.path).stem for row in results if row.distance < 0.01}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, {"bg", "gb", "brg", "rbg"}),
        ({"relations": ["sky above field"]}, {"bg", "brg", "rbg"}),
        ({"relations": ["sky above field", ("field", "touches", "sky")]}, {"bg", "rbg"}),
        ({"without": [ROOF]}, {"bg", "gb"}),
        ({"without": {"roof": ROOF}, "relations": ["roof above sky"]}, {"bg", "gb", "brg"}),
        ({"without": [Part(ROOF, at=(0, 0.4, 1, 0.6))]}, {"bg", "gb", "rbg"}),
        ({"where": "path LIKE '%gb.png'"}, {"gb"}),
    ],
)
def test_wanted_absent_and_related(flags, options, expected):
    assert exact(flags.compose({"sky": SKY, "field": FIELD}, **options)) == expected


def test_an_absent_basic_term_rules_out_its_whole_family(flags):
    assert exact(flags.compose([FIELD])) and not flags.compose([FIELD], without=["blue"])


def test_distinct_parts_match_distinct_regions(flags):
    results = flags.compose([SKY, SKY])
    assert exact(results) == {"brb"}
    assert len(results) == 5
    assert all(len(set(row.region_ids)) == 2 for row in results)


def test_parts_may_be_placed_ids_or_boxes(flags):
    assert exact(flags.compose([Part(SKY, at=(0, 0.5, 1, 1))])) == {"gb"}
    assert exact(
        flags.compose(
            [
                1,
                Part(
                    flags.file(flags.similar_regions(ROOF, 1, where="path LIKE '%rbg.png'")[0].image_id),
                    box=(0, 0, 1, 0.3),
                ),
            ],
            relations=["2 above 1"],
        )
    ) == {"rbg", "brb"}


def test_the_ranking_is_the_best_assignment(photos, photo_library):
    colors = ["orangered", "darkorange", "gray"]
    results = photos.compose(colors, k=99)
    terms = ", ".join(
        f"adcs_dist(adcs, palette('{color}')) + (1 - color_share(adcs, color_name('{color}'))) / 2" for color in colors
    )
    expected = {
        image_id: min(sum(row[n] for n, row in enumerate(choice)) / 3 for choice in itertools.permutations(rows, 3))
        for image_id, rows in photos.execute(
            f"SELECT image_id, list([{terms}]) FROM regions GROUP BY 1 HAVING count(*) > 2"
        ).fetchall()
    }
    assert {row.image_id: row.distance for row in results} == pytest.approx(expected)
    assert [int(row[0]) for row in stock_shell(photo_library, results.sql)] == [row.image_id for row in results]


def test_the_command_line(photos, photo_library):
    options = [
        "--want",
        "suit=orangered:3,white:1",
        "--want",
        "5@0,0,1,.5",
        "--without",
        "lime",
        "--relation",
        "suit left of 2",
        "--part-where",
        "suit: area > 0.05",
    ]
    expected = photos.compose(
        [Part({"orangered": 3, "white": 1}, where="area > 0.05"), Part(5, at=(0, 0, 1, 0.5))],
        without=[["lime"]],
        relations=["1 left_of 2"],
    )
    assert cli("search", photo_library, *options, "--sql").stdout == f"{expected.sql};\n"
    assert len(expected) > 0


@pytest.mark.parametrize(
    ("want", "options", "message"),
    [
        ([], {}, "1 to 6"),
        ([SKY] * 7, {}, "1 to 6"),
        (SKY, {}, "list or a dict"),
        ([SKY, "blurple"], {}, "blurple"),
        ([SKY], {"without": [9999]}, "9999"),
        ([SKY, SKY], {"relations": ["1 beside 2"]}, "beside"),
        ([SKY], {"relations": ["1 above sea"]}, "'sea'"),
        ([SKY], {"relations": ["1 above 1"]}, "two different"),
        ([Part(SKY, within=-1)], {}, "within"),
    ],
)
def test_bad_arguments(flags, want, options, message):
    with pytest.raises((regionsql.ArgumentError, duckdb.Error), match=message):
        flags.compose(want, **options)


def generated(seed):
    random = np.random.default_rng(seed)

    def pick(*options):
        return options[random.integers(len(options))]

    def part():
        query = pick("red", "#20c020", "tan", ["black", "white"], 1, 30, 57)
        return Part(
            query,
            at=pick(None, None, (0, 0, 1, 0.5)),
            within=pick(None, None, 0.7),
            where=pick(None, None, "area > 0.05"),
        )

    wanted, absent = pick(1, 2, 2, 3, 3), pick(0, 0, 1, 2)
    pairs = [
        random.choice(wanted + absent, 2, replace=False) + 1 for _ in range(pick(0, 1, 2, 3) * (wanted + absent > 1))
    ]
    relations = [(a, pick(*RELATIONS[:-2], "near", "near", "inside"), b) for a, b in pairs if min(a, b) <= wanted]
    options = {"relations": relations, "k": pick(1, 5, 40), "where": pick(None, "image_id % 3 = 1")}
    return [part() for _ in range(wanted)], {"without": [part() for _ in range(absent)], **options}


@pytest.mark.parametrize("batch", range(4))
def test_generated_compositions_equal_the_join(crowd, batch):
    answers = [
        equals_the_scan(crowd, crowd.compose(want, **options))
        for want, options in map(generated, range(12 * batch, 12 * batch + 12))
    ]
    assert {results.route for results in answers} == {"branch and bound"}
    assert sum(map(bool, answers)) >= 5


def checkerboard(db, side, seed=None):
    """One image of side × side regions: all alike, or of seeded colours."""
    cells = np.arange(side * side).reshape(side, side).repeat(200 // side, 0).repeat(200 // side, 1)
    colors = (
        np.random.default_rng(seed).integers(0, 256, (side * side, 3))
        if seed is not None
        else np.array([BLUE] * side**2)
    )
    db.ingest(
        save(colors[cells].astype(np.uint8), db.path.with_name(f"{seed}.png")), masks={str(seed): cells}, workers=0
    )


SIX = ["red", "green", "blue", "yellow", "purple", "gray"]


@pytest.mark.parametrize("seed", [None, 1])
@pytest.mark.parametrize(
    "relations",
    [["1 above 2", "2 touches 3", "4 near 1"], ["1 touches 2", "2 touches 3", "3 touches 4", "4 touches 1"]],
)
def test_ties_and_crowded_images_equal_the_join(db, seed, relations):
    checkerboard(db, 4, seed)
    assert equals_the_scan(db, db.compose(["red", "red", "green", "blue"], relations=relations))


@pytest.mark.parametrize("seed", [None, 1])
@pytest.mark.parametrize(
    ("relations", "found"),
    [
        ([f"{n} above {n + 1}" for n in range(1, 6)], 1),
        ([f"{n} touches {n % 6 + 1}" for n in range(1, 7)], 1),
        (["1 above 2", "2 left of 3", "4 touches 5", "5 touches 6", "6 touches 4"], 0),
        (["1 near 2", "3 above 4", "4 above 5", "5 above 3", "6 below 1"], 0),
    ],
)
def test_six_related_parts_among_a_hundred_regions(db, seed, relations, found):
    checkerboard(db, 10, seed)
    results = db.compose(SIX, relations=relations)
    assert (results.route, len(results)) == ("branch and bound", found)
    for relation in relations if found else ():
        a, kind, b = relation.split()
        ids = results[0].region_ids
        assert db.execute(f"SELECT {kind}(region(?), region(?))", [ids[int(a) - 1], ids[int(b) - 1]]).fetchall() == [
            (True,)
        ]


def test_a_hopeless_search_can_be_interrupted(db):
    checkerboard(db, 31, 1)
    absent = {"x": Part(["red", "blue"], within=9)}
    hopeless = {
        "without": absent,
        "relations": [f"x near {n}" for n in range(1, 7)] + [f"{n} touches {n + 1}" for n in (1, 2)],
    }
    hopeless["relations"] += [f"{n} near {m}" for n, m in itertools.combinations(range(1, 7), 2)]
    db.compose(SIX[:1], without=absent, relations=["x near 1"])
    threading.Timer(1, db.interrupt).start()
    with pytest.raises(duckdb.InterruptException):
        db.compose(SIX, **hopeless)
    assert db.compose(SIX[:1])


def test_size_counts_as_a_person_expects(db, tmp_path):
    save(bands(BLUE, *[GREEN] * 15, size=(160, 160)), tmp_path / "in" / "sliver.png")
    save(bands((120, 160, 215), GREEN), tmp_path / "in" / "half.png")
    db.ingest(tmp_path / "in", workers=0)
    assert [Path(row.path).stem for row in db.compose([Part(SKY, at=(0, 0, 1, 0.5))])] == ["half", "sliver"]
    assert [Path(row.path).stem for row in db.compose([Part(SKY, where="area > 0.3")], k=1)] == ["half"]


@pytest.mark.parametrize("green", ["#00ff00", "lime", "green"])
def test_a_picked_colour_behaves_as_its_name(db, tmp_path, green):
    for name, color in {"sand": (215, 205, 150), "grass": (45, 75, 35)}.items():
        save(bands(color, BLUE), tmp_path / "in" / f"{name}.png")
    db.ingest(tmp_path / "in", workers=0)
    assert [Path(row.path).stem for row in db.compose([green])] == ["grass", "sand"]
    assert [Path(row.path).stem for row in db.compose([SKY], without=[green])] == ["sand"]
