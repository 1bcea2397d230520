import math

import duckdb
import numpy as np
import pytest
import twins
from helpers import BLUE, GREEN, bands, column, one, save


def test_the_z_index(engine):
    for x, y in [(0, 0), (1, 0), (0, 1), (3, 5), (1000, 77), (2**31 - 1, 2**30 + 5)]:
        assert one(engine, "SELECT peano_index(?, ?)", [x, y]) == twins.peano_z(x, y)
    assert one(engine, "SELECT peano_index(NULL, 1)") is None


@pytest.mark.parametrize("motif", range(12))
def test_every_motif_walks_the_grid(plain, motif):
    grid = "FROM range(8) a(x), range(8) b(y)"
    assert plain.execute(f"SELECT x, y {grid} ORDER BY peano_index(x, y, {motif})").fetchall() == twins.peano_walk(
        motif, 3
    )
    assert column(plain, f"SELECT peano_index(x, y, {motif}, depth := 3) {grid} ORDER BY 1") == list(range(64))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("-1, 0", "x and y"), ("0.5, 0", "whole"), ("8, 0, depth := 3", "0 to 7"), ("0, 0, 12", "motif")],
)
def test_bad_arguments(plain, arguments, message):
    with pytest.raises(duckdb.Error, match=message):
        one(plain, f"SELECT peano_index({arguments})")


def test_a_region_has_its_centroids_index(plain):
    assert one(plain, "SELECT bool_and(peano = peano_index(floor(1024 * cx), floor(1024 * cy))) FROM regions")


def test_levels_count_the_halvings_that_keep_a_region_whole(db, tmp_path):
    mask = np.zeros((64, 64), int)
    mask[32:, :] = 1
    mask[:32, :32] = 2
    mask[:16, :32] = 3
    mask[:1, :1] = 4
    mask[31:33, 40] = 5
    db.ingest(save(bands(BLUE, size=(64, 64)), tmp_path / "a.png"), masks={"a": mask}, workers=0)
    assert column(db, "SELECT peano_level FROM regions ORDER BY mask_value") == [2, 1, 3, 3, 12, 0]


def test_edges_respect_the_aspect_ratio(db, tmp_path):
    mask = np.zeros((50, 200), int)
    mask[25:, 100:] = 1
    db.ingest(save(bands(BLUE, GREEN, size=(50, 200)), tmp_path / "a.png"), masks={"a": mask}, workers=0)
    there, back = db.execute("SELECT border, distance, angle, peano_dist FROM edges ORDER BY src").fetchall()
    across, down = 200 / 3, 50 / 3
    assert there[:3] == pytest.approx(
        (125 / 200, math.hypot(across, down) / 200, math.degrees(math.atan2(down, across))), abs=1e-3
    )
    assert back[2] == pytest.approx(there[2] - 180)
    assert there[3] == back[3] == one(db, "SELECT max(peano) - min(peano) FROM regions")
