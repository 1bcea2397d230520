import duckdb
import numpy as np
import pytest
import twins
from helpers import BLUE, GREEN, RED, bands, cli, column, encoded, one, save
from scipy.optimize import linear_sum_assignment

import regionsql
from regionsql.udfs.compare.assignment import FREE, assign


@pytest.mark.parametrize("weights", [(1, 1.7, 0.1), (0.5, 0, 2)])
def test_graph_dist(engine, weights):
    named = "color := {}, texture := {}, layout := {}".format(*weights)
    for a, b, there, back in engine.execute(
        f"SELECT a.graph, b.graph, graph_dist(a.graph, b.graph, {named}), graph_dist(b.graph, a.graph, {named}) "
        "FROM images a, images b WHERE a.image_id IN (1, 8, 13)"
    ).fetchall():
        assert there == pytest.approx(twins.graph_distance(a, b, *weights), abs=1e-5)
        assert back == pytest.approx(there)
        assert (there == 0) == (a == b)
    assert one(engine, "SELECT graph_dist(NULL, image(1).graph)") is None


@pytest.fixture(params=["arrow", "native"])
def kernels(request):
    return request.getfixturevalue(request.param)


def test_graph_match(kernels):
    rows = kernels.execute(
        "SELECT a.graph, b.graph, graph_match(a.graph, b.graph, color := 1, texture := 2, layout := 3) "
        "FROM images a, images b WHERE len(a.graph.nodes) <= 4 AND len(b.graph.nodes) BETWEEN 2 AND 8"
    ).fetchall()
    assert len(rows) > 10
    for a, b, match in rows:
        assert match["score"] == pytest.approx(twins.graph_match(a, b, 1, 2, 3), abs=1e-5)
        size = min(len(a["nodes"]), len(b["nodes"]))
        assert len({pair["a"] for pair in match["pairs"]}) == len({pair["b"] for pair in match["pairs"]}) == size
        ours, theirs = ({node["label"]: node for node in graph["nodes"]} for graph in (a, b))
        for pair in match["pairs"]:
            assert pair["distance"] == pytest.approx(twins.look(ours[pair["a"]], theirs[pair["b"]], 1, 2))


def test_graph_match_of_null_or_a_malformed_graph(kernels):
    some = "graph_match(graph, if(image_id = 2, graph, NULL))"
    found = column(kernels, f"SELECT ({some}).score FROM images WHERE image_id < 4 ORDER BY image_id")
    assert found == [None, 0, None]
    with pytest.raises(duckdb.Error, match="1 to 64 nodes"):
        one(kernels, "SELECT graph_match(graph, struct_update(graph, nodes := graph.nodes[:0])) FROM images")


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (1, 9), (7, 7), (20, 33), (64, 64)])
def test_the_assignment_costs_no_more_than_scipys(rows, columns):
    random = np.random.default_rng(rows)
    for costs in (random.random((rows, columns)), random.integers(0, 3, (rows, columns)).astype(float)):
        column_of, row_of = np.empty(rows, np.int64), np.empty(columns, np.int64)
        assign(costs, rows, columns, column_of, row_of)
        assert row_of[column_of].tolist() == list(range(rows)) and (row_of == FREE).sum() == columns - rows
        assert costs[range(rows), column_of].sum() == pytest.approx(costs[linear_sum_assignment(costs)].sum())
    assign(np.full((rows, columns), np.nan), rows, columns, column_of, row_of)
    assert len(set(column_of)) == rows


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("nodes := graph.nodes[:0]", "1 to 64 nodes"),
        ("color := graph.color[:3]", "color must hold"),
        ("nodes := graph.nodes[:1]", "sum to 1"),
    ],
)
def test_a_malformed_graph_is_an_error(engine, change, cause):
    with pytest.raises(duckdb.Error, match=f"malformed graph value.*{cause}"):
        one(engine, f"SELECT graph_dist(graph, struct_update(graph, {change})) FROM images WHERE image_id = 1")


def test_layout_tells_blue_over_green_from_green_over_blue(db, tmp_path):
    save(bands(GREEN, BLUE), tmp_path / "in" / "flipped.png")
    save(bands((100, 150, 215), (70, 130, 60)), tmp_path / "in" / "upright.png")
    db.ingest(tmp_path / "in", workers=0)
    query = encoded(bands(BLUE, GREEN))
    assert [row.image_id for row in db.similar_images(query, layout=0)] == [1, 2]
    assert [row.image_id for row in db.similar_images(query, layout=1)] == [2, 1]
    assert [row.image_id for row in db.similar_images(query, layout=1, candidates=1)] == [1]
    for function in ("graph_dist({})", "graph_match({}).score"):
        order = function.format("graph, graph_of(?), layout := 1")
        assert column(db, f"SELECT image_id FROM images ORDER BY {order}", [query]) == [2, 1]


def test_twin_regions_do_not_move_an_image_from_itself(db, tmp_path):
    db.ingest(save(bands(RED, BLUE, RED), tmp_path / "a.png"), workers=0)
    assert (
        one(
            db,
            "SELECT graph_dist(graph, graph, layout := 9) + graph_match(graph, graph, layout := 9).score FROM images",
        )
        == 0
    )


@pytest.mark.parametrize("options", [{}, {"layout": 3}, {"layout": 3, "candidates": 4}, {"color": 0}])
def test_similar_images(engine, photos, options):
    named = "".join(f", {name} := {value}" for name, value in options.items())
    results = photos.similar_images(13, 6, **options)
    assert (
        [row.image_id for row in results]
        == column(engine, f"FROM similar_images(13, k := 6{named})")
        == column(engine, results.sql)
    )
    assert [row.image_id for row in results[:2]] == [13, 14]


def test_a_query_is_cut_as_the_library_was(db, photo_library):
    file = photo_library.parent / "photos" / "coffee.png"
    db.ingest(file, segmenter="fcm", granularity=2, workers=0)
    assert db.similar_images(file)[0].distance == 0


def test_a_turned_photo_finds_its_original(photos):
    from skimage.data import chelsea

    assert photos.similar_images(encoded(np.rot90(chelsea())), 1)[0].path.endswith("chelsea.png")


def test_the_command_line(photo_library):
    assert "motorcycle_right" in cli("search", photo_library, "--scene", "13", "-k", "2", "--layout", "1").stdout
    assert "--area does not go with --scene" in cli("search", photo_library, "--scene", "13", "--area", "1").stderr


@pytest.mark.parametrize(
    ("query", "options", "message"),
    [
        (9999, {}, "no image has the id 9999"),
        (1, {"layout": -1}, "layout"),
        (1, {"candidates": 0}, "candidates"),
        ([], {}, "cannot search"),
    ],
)
def test_bad_arguments(photos, query, options, message):
    with pytest.raises((regionsql.ArgumentError, duckdb.Error), match=message):
        photos.similar_images(query, **options)
