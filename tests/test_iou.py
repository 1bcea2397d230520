"""`iou` on the kernel, through Arrow and in the extension, against the pixels and the stored macro."""

import shutil

import duckdb
import numpy as np
import pytest
from helpers import GREEN, bands, column, one
from test_objects import random_masks
from test_rasters import geotiff

import regionsql
from regionsql.macros.registration import shadow_macros

SHAPE = (150, 200)
PAIRS = "SELECT iou(a, b) FROM objects a, objects b ORDER BY a.mask_value, b.mask_value"


@pytest.fixture(params=range(2))
def scattered(request, extension, tmp_path):
    """Things that cross tiles, and the overlap of each pair."""
    noise = np.random.default_rng(request.param).random(SHAPE)
    given = [*random_masks(request.param, SHAPE), noise < 0.5, noise == noise.max(), np.ones(SHAPE, bool)]
    with regionsql.connect(path := tmp_path / "a.duckdb") as db:
        db.ingest(geotiff(tmp_path / "a.tif", bands(GREEN, size=SHAPE)), tile_size=64, workers=0)
        db.add_objects({"a.tif": given})
    return path, pytest.approx([(a & b).sum() / (a | b).sum() for a in given for b in given])


@pytest.mark.parametrize(("is_native", "kernel"), [(True, "_rq_native_iou"), (False, "_rq_kernel_iou")])
def test_it_equals_the_twin(scattered, is_native, kernel):
    path, expected = scattered
    with regionsql.connect(path) as db:
        shadow_macros(db._connection, db._session.layout, native=is_native)
        assert kernel in one(db, f"SELECT json_serialize_plan('{PAIRS}')::VARCHAR")
        assert column(db, PAIRS) == expected
        assert column(db, "SELECT DISTINCT iou(a, b) FROM objects a LEFT JOIN objects b ON false") == [None]
        db.execute("UPDATE objects SET object_mask = struct_update(object_mask, width := -1)")
        assert set(column(db, PAIRS)) == {0, None}


def test_the_shell_gives_the_same_with_and_without_the_extension(scattered, shell, tmp_path):
    path, expected = scattered
    assert [each for (each,) in shell(PAIRS, path)] == expected
    with duckdb.connect(shutil.copy(path, tmp_path / "macros.duckdb")) as macros:
        assert column(macros, PAIRS) == expected
