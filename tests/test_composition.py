import itertools
from pathlib import Path

import duckdb
import pytest
from helpers import BLUE, GREEN, RED, bands, cli, save, stock_shell

import regionsql
from regionsql import Part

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
    terms = ", ".join(f"adcs_dist(adcs, palette('{color}'))" for color in colors)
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
    ]
    expected = photos.compose(
        [{"orangered": 3, "white": 1}, Part(5, at=(0, 0, 1, 0.5))], without=[["lime"]], relations=["1 left_of 2"]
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
