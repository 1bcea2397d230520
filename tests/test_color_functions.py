"""Each test runs on the stored macros and on the kernels."""

import duckdb
import numpy as np
import pytest
import twins
from helpers import column, one
from PIL import ImageColor
from skimage.color import rgb2luv


def test_adcs_dist_is_equation_12(engine):
    rows = engine.execute(
        "SELECT a.adcs, b.adcs, adcs_dist(a.adcs, b.adcs), adcs_dist(b.adcs, a.adcs) "
        "FROM regions a JOIN regions b ON b.region_id = 1 + a.region_id * 7 % 60"
    ).fetchall()
    assert len(rows) > 50
    for a, b, there, back in rows:
        assert there == pytest.approx(twins.quadratic_distance(a, b), abs=1e-5)
        assert back == pytest.approx(there, abs=1e-5)


def test_adcs_dist_is_exactly_zero_from_itself(engine):
    assert one(engine, "SELECT max(adcs_dist(adcs, adcs)) FROM regions") == 0


def test_adcs_dist_resolves_nearly_equal_values(engine):
    a, b, distance = engine.execute(
        "SELECT a, b, adcs_dist(a, b) FROM (SELECT palette(['red', 'blue'], [5000, 5000]) AS a, "
        "palette(['red', 'blue'], [5001, 4999]) AS b)"
    ).fetchone()
    assert distance == pytest.approx(twins.quadratic_distance(a, b), rel=1e-2)
    assert 0 < distance < 1e-3


def test_adcs_dist_obeys_the_triangle_inequality(engine):
    worst = one(
        engine,
        "WITH d AS MATERIALIZED (SELECT a.region_id AS i, b.region_id AS j, adcs_dist(a.adcs, b.adcs) AS d "
        "FROM regions a, regions b WHERE a.region_id < 25 AND b.region_id < 25) "
        "SELECT max(z.d - x.d - y.d) FROM d x JOIN d y ON x.j = y.i JOIN d z ON z.i = x.i AND z.j = y.j",
    )
    assert worst < 1e-5


@pytest.mark.parametrize(
    "call",
    [
        "adcs_dist(NULL, palette('red'))",
        "adcs_dist(region(1).adcs, region(NULL).adcs)",
        "palette(NULL)",
        "palette(['red'], NULL)",
        "color_share(NULL, 'red')",
        "color_share(palette('red'), NULL)",
        "color_share(palette('red'), 'red', NULL)",
        "color_name(NULL)",
        "region_dist(region(1), NULL)",
        "region_dist(region(1), region(2), color := NULL)",
        "image(NULL)",
    ],
)
def test_null_in_gives_null_out(engine, call):
    assert one(engine, f"SELECT {call}") is None


def test_null_rows_among_others(engine):
    distances = column(
        engine,
        "SELECT adcs_dist(if(region_id % 2 = 0, adcs, NULL), region(2).adcs) FROM regions ORDER BY region_id",
    )
    assert distances[:3] == [None, 0, None]
    assert all(distance > 0 for distance in distances[3::2])


def shades(*rows):
    text = ", ".join("{{l: {}, u: {}, v: {}, share: {}}}".format(*row) for row in rows)
    return f"[{text}]::STRUCT(l FLOAT, u FLOAT, v FLOAT, share FLOAT)[]"


@pytest.mark.parametrize(
    ("value", "self_term", "cause"),
    [
        (shades(), 0, "no shades"),
        (shades((50, 0, 0, 0.5)), 0, "sum to 1"),
        (shades((50, 0, 0, 1.5), (20, 0, 0, -0.5)), 0, "negative"),
        (shades(("'nan'::FLOAT", 0, 0, 1)), 0, "NaN"),
        (shades((50, "'inf'::FLOAT", 0, 1)), 0, "infinity"),
        (shades((50, 0, "NULL", 1)), 0, "NULL"),
        (shades((50, 0, 0, 1)), 9999, "self term"),
    ],
)
def test_a_malformed_value_is_an_error(engine, value, self_term, cause):
    for arguments in ("{0}, adcs", "adcs, {0}"):
        with pytest.raises(duckdb.Error, match=f"malformed adcs value.*{cause}"):
            one(
                engine,
                "SELECT adcs_dist(" + arguments.format(f"{{shades: {value}, self: {self_term}}}") + ") FROM regions",
            )


def test_palette_knows_every_css_colour(engine):
    names = sorted(ImageColor.colormap)
    found = column(engine, "SELECT palette(name).shades[1] FROM unnest(?) t(name) ORDER BY name", [names])
    expected = rgb2luv(np.array([ImageColor.getrgb(name) for name in names], np.uint8))
    assert np.array([[shade[axis] for axis in "luv"] for shade in found]) == pytest.approx(expected, abs=0.08)


@pytest.mark.parametrize(
    "typed", ["'#87ceeb'", "'87CEEB'", "' Sky Blue '", "['SKYBLUE']", "['skyblue', 'red'], [3, 0]"]
)
def test_palette_takes_a_colour_as_people_type_it(engine, typed):
    assert one(engine, f"SELECT adcs_dist(palette({typed}), palette('skyblue'))") == 0


def test_palette_scales_its_shares(engine):
    value = one(engine, "SELECT palette(['#f00', 'white'], [30, 10])")
    assert [shade["share"] for shade in value["shades"]] == [0.75, 0.25]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("palette('blurple')", "unknown color 'blurple'"),
        ("palette('')", "unknown color ''"),
        ("palette(['red', '#12345'])", "unknown color '#12345'"),
        ("palette([]::VARCHAR[])", "at least one color"),
        ("palette(['red', NULL])", "NULL"),
        ("palette(['red', 'blue'], [1])", "2 colors needs as many shares, not 1"),
        ("palette(['red', 'blue'], [1, -1])", "shares must be 0 or more"),
        ("palette(['red'], [0])", "not all 0"),
        ("palette(list_resize(['red'], 257, 'red'))", "at most 256"),
        ("color_name('blurple')", "unknown color 'blurple'"),
        ("color_share(palette('red'), 'red', -1)", "tolerance"),
    ],
)
def test_a_bad_argument_is_named(engine, call, message):
    with pytest.raises(duckdb.Error, match=message):
        one(engine, f"SELECT {call}")


def test_color_share(engine):
    mix = "palette(['red', '#f01010', 'blue'], [1, 2, 5])"
    assert one(engine, f"SELECT color_share({mix}, 'red')") == 0.375
    assert one(engine, f"SELECT color_share({mix}, 'red', 0)") == 0.125
    assert one(engine, f"SELECT color_share({mix}, 'red', tolerance := 300)") == 1


def test_a_basic_term_counts_its_whole_family(engine):
    mix = "palette(['skyblue', 'navy', 'silver'], [1, 2, 5])"
    assert one(engine, f"SELECT [color_share({mix}, 'Blue'), color_share({mix}, 'grey')]") == [0.375, 0.625]
    assert one(engine, f"SELECT [color_share({mix}, 'blue', 30), color_share({mix}, '#0000ff')]") == [0, 0]
    by_shade = "SELECT sum(share) FROM shades WHERE color_name(color) = 'brown'"
    assert one(engine, "SELECT sum(color_share(adcs, 'brown')) FROM regions") == pytest.approx(one(engine, by_shade))


def test_color_name(engine):
    terms = ["black", "gray", "white", "red", "orange", "yellow", "green", "blue", "purple", "pink", "brown"]
    cases = {term: term for term in terms} | {
        "navy": "blue", "skyblue": "blue", "olive": "green", "saddlebrown": "brown", "gold": "yellow",
        "hotpink": "pink", "#7b5ea7": "purple", "silver": "gray", "ivory": "white", "crimson": "red",
    }  # fmt: skip
    assert dict(engine.execute("SELECT c, color_name(c) FROM unnest(?) t(c)", [list(cases)]).fetchall()) == cases


def test_shades_spell_out_each_signature(engine):
    assert (
        one(
            engine,
            "SELECT max(abs(total - 1)) FROM (SELECT sum(share) AS total FROM shades GROUP BY region_id)",
        )
        < 1e-6
    )
    drift = "list_distance([l, u, v], [p.l, p.u, p.v])"
    assert one(engine, f"SELECT median({drift}) FROM (SELECT *, palette(color).shades[1] AS p FROM shades)") < 0.6
