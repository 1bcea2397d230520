"""Sheets, galleries and `show` draw objects."""

import numpy as np
import pytest
from annotated import coco, lay_out
from helpers import BLUE, RED
from test_object_exports import ponds

import regionsql


@pytest.fixture
def dog(db, tmp_path):
    content = coco({"bbox": [20, 20, 60, 40], "score": 0.875}) | {"categories": [{"id": 1, "name": "<i>dög"}]}
    lay_out(tmp_path, {"a.png": None, "found.json": content})
    db.ingest(tmp_path / "a.png", workers=0)
    db.add_objects(tmp_path / "found.json")
    return db


def count(image, color):
    return (np.abs(np.asarray(image, int) - color) < 15).all(axis=2).sum()


def test_a_sheet_zooms_to_an_object_but_not_to_a_list(dog):
    assert count(dog.results("FROM objects").sheet(), RED) == pytest.approx(2400 * (240 / 84) ** 2, rel=0.15)
    listed = dog.results("SELECT [region_id] AS region_ids FROM objects")
    assert count(listed.sheet(), RED) == pytest.approx(2400 * 1.2**2, rel=0.2) and not count(listed.sheet(), BLUE)


def test_regions_and_objects_together(dog):
    both = dog.results("SELECT [o.region_id, r.region_id] AS region_ids FROM objects o, regions r WHERE r.area > 0.5")
    assert count(both.sheet(), RED) > 2000 and count(both.sheet(), BLUE) > 20_000


@pytest.mark.parametrize(
    ("columns", "title"),
    [
        ("region_id", "&lt;i&gt;dög 0.88"),
        ("*", "&lt;i&gt;dög 0.88"),
        ("region_id, 'cat' AS class", "cat"),
        ("region_id, score, 'cat' AS class, 0.5::DOUBLE AS confidence", "cat 0.50"),
    ],
)
def test_the_class_and_the_score_are_text(dog, tmp_path, columns, title):
    query = f"SELECT {columns} FROM objects"
    for page in (dog.results(query)._repr_html_(), dog.export(tmp_path / "a.html", query).read_text("utf-8")):
        assert f"<b>{title}</b>" in page and "<i>" not in page and "as_given" not in page


def test_show_draws_a_layer(dog):
    drawn = dog.show(1, layer="found")
    assert drawn.size == (800, 400) and drawn.getpixel((700, 300)) == BLUE and drawn.getpixel((200, 160)) != RED
    with pytest.raises(regionsql.ArgumentError, match="The layers are 'found'"):
        dog.show(1, layer="lost")


def test_an_object_across_tiles_is_drawn_whole_and_in_each(db, tmp_path):
    masks = ponds(db, tmp_path)
    sheet = db.results("FROM objects ORDER BY area DESC LIMIT 1").sheet()
    assert count(sheet, BLUE) == pytest.approx(masks[0].sum() * (240 / (1.4 * 139)) ** 2, rel=0.1)
    db.execute("UPDATE objects SET class = 'pond'")
    assert all(count(db.show(image_id, layer="added"), BLUE) < 2000 for image_id in range(1, 7))
