"""Search by meaning on every route, with a toy for a model."""

import os

import duckdb
import numpy as np
import pytest
from helpers import BLUE, GREEN, RED, bands, cli, column, equals_the_scan, one, save, scan, stock_shell

import regionsql
from regionsql import Part, Text
from regionsql.udfs.compare import cosine

HORSE = """SELECT path FROM regions field JOIN regions sky USING (image_id) JOIN images USING (image_id)
    WHERE above(sky, field) AND shows(sky, 'sky') AND color_share(field.adcs, 'green') > 0.3
      AND NOT EXISTS (FROM regions r WHERE r.image_id = field.image_id AND shows(r, 'person'))
    ORDER BY meaning_dist(field.meaning, phrase('grass')), path LIMIT 20"""
VALUE = "{{model: {}, vector: {}, best: NULL}}".format


@pytest.fixture
def fields(db, toy, tmp_path):
    for name, colors in {"meadow": (BLUE, GREEN), "lake": (GREEN, BLUE), "walker": (BLUE, GREEN, RED)}.items():
        save(bands(*colors), tmp_path / "in" / f"{name}.png")
    db.ingest(tmp_path / "in", workers=0)
    db.embed()
    return db


def names(results):
    return [row.path.rpartition("/")[2].removesuffix(".png") for row in results]


def test_the_kernel_against_its_twin():
    for seed, width in enumerate([1, 7, 64, 200, 768, 16_384]):
        vectors = np.random.default_rng(seed).choice([-128, -5, 3, 127], (9, width)).astype(np.int8)
        exact = vectors / np.linalg.norm(vectors.astype(float), axis=1, keepdims=True)
        found = cosine.to_rows(vectors.ravel(), cosine.squared_lengths(vectors), np.arange(9), vectors[2])
        assert found == pytest.approx(1 - exact @ exact[2], abs=1e-12)


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (VALUE(1, [3, 4]), VALUE(1, [4, 3]), 0.04),
        (VALUE(1, [0, 0]), VALUE(1, [4, 3]), 2),
        (VALUE(1, "NULL"), VALUE(1, [4, 3]), None),
        ("NULL", "NULL", None),
        (VALUE(1, [3, 4]), VALUE(2, [4, 3]), "two different models"),
        (VALUE(1, [3, 4]), VALUE(1, [4]), "two different models"),
        (VALUE(1, "[3, NULL]"), VALUE(1, [4, 3]), "malformed embedding"),
        (VALUE(1, []), VALUE(1, []), "malformed embedding"),
    ],
)
def test_meaning_dist(engine, a, b, expected):
    if isinstance(expected, str):
        with pytest.raises(duckdb.Error, match=expected):
            one(engine, f"SELECT meaning_dist({a}, {b})")
    else:
        assert one(engine, f"SELECT meaning_dist({a}, {b})") == pytest.approx(expected)


def test_a_library_with_no_embeddings_is_as_it_was(photos):
    assert "meaning" not in photos.similar_regions(1).sql + photos.similar_images(1).sql
    assert one(
        photos, "SELECT bool_and(region_dist(r, region(1)) = region_dist(r, region(1), meaning := 0)) FROM regions r"
    )
    for ask in (lambda: photos.similar_regions(Text("sky")), lambda: photos.similar_images(1, meaning=1)):
        with pytest.raises(regionsql.ModelError, match="regionsql embed"):
            ask()
    with pytest.raises(duckdb.Error, match="regionsql embed"):
        one(photos, "SELECT phrase('sky')")


def test_words_in_sql_from_python_and_the_stock_shell(fields, tmp_path, extension):
    assert fields.explain(HORSE).rewritten
    [found] = column(fields, HORSE)
    assert found.endswith("meadow.png")
    assert one(fields, "SELECT phrase('cielo') = phrase(' SKY')")
    fields.close()
    assert stock_shell(fields.path, HORSE) == [[found]]
    with duckdb.connect(fields.path) as plain, pytest.raises(duckdb.Error, match="regionsql phrases"):
        one(plain, "SELECT phrase('cielo')")
    with regionsql.connect(fields.path) as db:
        db.save_phrases("Cielo")
    assert stock_shell(fields.path, "SELECT count(*) FROM regions r WHERE shows(r, 'cielo')") == [["3"]]
    attached = regionsql.register(duckdb.connect())
    attached.execute(f"ATTACH '{fields.path}' AS p (READ_ONLY)")
    assert column(attached, "SELECT count(*) FROM p.regions r WHERE shows(r, 'cielo') AND p.shows(r, 'sky')") == [3]


def test_a_stored_phrase_needs_no_model(fields):
    fields.close()
    done = cli(
        "search",
        fields.path,
        "--text",
        "person",
        "-k",
        "1",
        "--format",
        "paths",
        env={"PYTHONPROFILEIMPORTTIME": "1", **os.environ},
    )
    assert done.stdout.endswith("walker.png\n") and "torch" not in done.stderr


def test_words_go_wherever_a_query_goes(fields):
    assert (
        names(fields.similar_regions(Text("person"), 1))
        == names(fields.similar_images(Text("person"), 1))
        == ["walker"]
    )
    assert names(fields.similar_regions([Text("grass"), "green"], 1, where="cy < 0.4")) == ["lake"]
    want = {"sky": Text("sky"), "field": Part([Text("grass"), "green"], at=(0, 0.5, 1, 1))}
    found = fields.compose(want, without=[Text("person")], relations="sky above field")
    assert names(equals_the_scan(fields, found)) == ["meadow", "lake"] and found.route == "branch and bound"


def test_an_outside_image_is_compared_by_meaning_too(fields, tmp_path):
    query = save(bands(GREEN, RED), tmp_path / "query.png")
    found = equals_the_scan(fields, fields.similar_regions(query, 1, box=(0, 0.6, 1, 1), color=0, texture=0))
    assert names(found) == ["walker"] and found.by_cue() == [{"meaning": pytest.approx(0, abs=0.01)}]
    assert "meaning" in equals_the_scan(fields, fields.similar_images(query)).by_cue()[0]
    assert "meaning" not in fields.similar_images(query, meaning=0).sql


def test_a_value_from_before_meaning_still_works(fields):
    old = "(SELECT r FROM (SELECT * EXCLUDE (meaning, subject) FROM regions WHERE region_id = 1) r)"
    sql = "SELECT region_dist(r, {}) AS d FROM regions r ORDER BY d LIMIT 5"
    assert fields.explain(sql.format(old)).rewritten
    assert column(fields, sql.format(old)) == column(scan(fields), sql.format("region(1), meaning := 0"))


def test_every_route_equals_the_scan(mixed):
    searches = [
        lambda: mixed.similar_regions(Text("sky"), per_image=1),
        lambda: mixed.similar_regions(5, where="area > 0.2"),
        lambda: mixed.similar_regions([5, Text("grass")]),
        lambda: mixed.similar_regions_batch(
            [1, 50, one(mixed, "SELECT min(region_id) FROM regions WHERE image_id = 7")], 5
        ),
        lambda: mixed.similar_images(3, candidates=30),
        lambda: mixed.similar_images(Text("grass"), where="width > 300"),
        lambda: mixed.similar_images([3, Text("grass")]),
        lambda: mixed.compose([Text("sky"), 9], without=[Text("person")], relations="1 above 2"),
    ]
    for search in searches:
        assert len(results := equals_the_scan(mixed, search())) and results.route != "full scan", results.sql
    typed = "SELECT region_id FROM regions r WHERE {} ORDER BY {}, region_id LIMIT 30"
    for where, order, is_fast in [
        ("true", "meaning_dist(meaning, phrase('sky'))", True),
        ("shows(r, 'sky')", "region_dist(r, region(5))", True),
        ("image_id IN (6, 7)", "meaning_dist(meaning, region(5).meaning)", False),
        ("true", "meaning_dist(meaning, phrase('sky')) NULLS FIRST", False),
    ]:
        sql = typed.format(where, order)
        assert mixed.explain(sql).rewritten == is_fast, sql
        assert column(mixed, sql) == column(scan(mixed), sql)
    expected = {"similar_regions(5)": mixed.similar_regions(5), "similar_images(3)": mixed.similar_images(3)}
    mixed.close()
    for call, results in expected.items():
        assert [int(row[0]) for row in stock_shell(mixed.path, f"FROM {call}")] == [row[0] for row in results]
