"""The real models, on the demo's photos."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path

import model_twins
import numpy as np
import pytest
from helpers import ROOT, column, one
from PIL import Image, ImageDraw
from skimage import data
from test_docs import run_page
from test_examples import example

import regionsql
from regionsql import Text
from regionsql.udfs.functions import ALL_FUNCTIONS
from regionsql.udfs.meaning.base import View
from regionsql.udfs.meaning.hub import DEFAULT_MODEL, _download, pretrained
from regionsql.udfs.meaning.pretrained import patch_shares

pytestmark = [
    pytest.mark.skipif(
        not find_spec("torch") and not os.environ.get("CI"), reason="the meaning extra is not installed"
    ),
    pytest.mark.xdist_group("models"),
]


@pytest.fixture(scope="module")
def embedded_file(photo_library, tmp_path_factory):
    path = shutil.copy(photo_library.with_name("plain.duckdb"), tmp_path_factory.mktemp("embedded") / "demo.duckdb")
    with regionsql.connect(path) as db:
        assert db.embed().images == 16
    return path


@pytest.fixture
def embedded(embedded_file, photo_library, monkeypatch):
    monkeypatch.chdir(photo_library.parent)
    with regionsql.connect(embedded_file, read_only=True) as db:
        yield db


def test_words_find_their_photos(embedded):
    wanted = {"cat": "chelsea", "eine Katze": "chelsea", "a cup of coffee": "coffee", "moto rouge": "motorcycle"}
    for words, name in wanted.items():
        assert name in embedded.similar_images(Text(words), 1)[0].path, words
    assert all(
        "chelsea" in path
        for path in column(embedded, "SELECT image(image_id).path FROM regions r WHERE shows(r, 'cat')")
    )
    assert {"cat", "motorcycle"} <= set(column(embedded, "SELECT subject FROM regions"))


def test_a_file_gives_the_embedding_that_is_stored_for_it(embedded):
    stored = "(SELECT scene_meaning FROM images WHERE path LIKE '%rocket.jpg')"
    assert one(embedded, f"SELECT meaning_dist({stored}, meaning_of('photos/rocket.jpg'))") < 0.002


def test_the_references_examples(embedded):
    for function in ALL_FUNCTIONS:
        assert not function.needs_embeddings or embedded.execute(function.example).fetchall()


@pytest.mark.parametrize("page", ["meaning.md", "objects.md"])
def test_the_manual(page, embedded_file, photo_library, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("photos").symlink_to(photo_library.parent / "photos")
    shutil.copy(embedded_file, "demo.duckdb")
    run_page(ROOT / "docs" / page)


def test_scene_in_words(embedded_file, tmp_path):
    lines = example("scene_in_words", embedded_file, tmp_path / "sheet.png", "cup above table", "--without", "person")
    assert lines[0].endswith("coffee.png") and (tmp_path / "sheet.png").exists()


def test_audit_subjects(embedded_file):
    assert any(
        line.split()[:2] == ["2", "motorcycle"] for line in example("audit_subjects", embedded_file, "motorcycle")
    )


def test_pools_and_trees(tmp_path):
    import pyogrio
    from scenes_from_above import garden
    from test_rasters import geotiff

    file = geotiff(tmp_path / "a.tif", garden(), photometric="RGB", alpha="UNSPECIFIED")
    example("pools_and_trees", tmp_path / "a.duckdb", tmp_path / "map.gpkg", file)
    things = pyogrio.read_arrow(tmp_path / "map.gpkg")[1].sort_by("kind").to_pydict()
    assert things["kind"] == ["pool", "tree"] and things["area_m2"] == pytest.approx([216, 276], rel=0.2)


def test_grey_shapes_on_transparency(db, tmp_path):
    star = [
        (100 + (90, 36)[n % 2] * np.sin(n * np.pi / 5), 100 - (90, 36)[n % 2] * np.cos(n * np.pi / 5))
        for n in range(10)
    ]
    arrow = [(10, 80), (110, 80), (110, 35), (190, 100), (110, 165), (110, 120), (10, 120)]
    shapes = {"star": star, "arrow": arrow, "triangle": [(100, 20), (185, 175), (15, 175)]}
    for name, corners in shapes.items():
        icon = Image.new("RGBA", (200, 200))
        ImageDraw.Draw(icon).polygon(corners, "gray")
        icon.save(tmp_path / f"{name}.png")
    db.ingest(list(tmp_path.glob("*.png")), workers=0)
    db.embed()
    assert [Path(db.similar_images(Text(name), 1)[0].path).stem for name in shapes] == list(shapes)


def test_dinov2_from_a_folder(editable):
    editable.embed(_download("facebook/dinov2-small"))
    left, right = editable.similar_images(13, 2, color=0, texture=0, layout=0)
    assert "motorcycle" in left.path and "motorcycle" in right.path
    assert editable.embed("facebook/dinov2-small").images == 0, "the same weights are the same model"


def test_patch_shares_against_their_twin():
    labels = np.random.default_rng(0).integers(-1, 3, (56, 112))
    twin = [(labels == label).reshape(14, 4, 14, 8).mean(axis=(1, 3)).ravel() for label in range(3)]
    assert patch_shares(View(None, labels, 3), 14) == pytest.approx(np.array(twin))


@pytest.mark.parametrize("name", [DEFAULT_MODEL, "google/siglip-base-patch16-224"])
def test_siglip_against_transformers(name):
    model, folder, texts = pretrained(name), _download(name), model_twins.ODD_TEXTS
    twin = model_twins.sentences(folder, texts)
    assert np.vstack([model.encode([text]) for text in texts]) == pytest.approx(twin, abs=1e-5)
    assert model_twins.cosines(model.encode(texts), twin).min() > 0.999, "a job may run in bfloat16"
    rgb, labels, masks = model_twins.halves(data.chelsea(), 14)
    twin, view = model_twins.siglip_picture(folder, rgb, masks), View(rgb, labels, 2)
    assert np.vstack(model.embed_query(view)) == pytest.approx(twin, abs=1e-4)
    assert model_twins.cosines(np.vstack(model.embed([view])[0]), twin).min() > 0.995


def test_dinov2_against_transformers():
    folder, (rgb, labels, masks) = _download("facebook/dinov2-small"), model_twins.halves(data.chelsea(), 16)
    twin = model_twins.dino_picture(
        folder, rgb, masks, np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
    )
    model, view = pretrained(folder), View(rgb, labels, 2)
    assert np.vstack(model.embed_query(view)) == pytest.approx(twin, abs=1e-3)
    assert model_twins.cosines(np.vstack(model.embed([view])[0]), twin).min() > 0.995
