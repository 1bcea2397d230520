"""A shape on transparency is visible to the model, whatever its colour."""

import base64
import io

import numpy as np
import pytest
from helpers import disc, random_scene, save
from PIL import Image

from regionsql.draw.scene import photo
from regionsql.pixels.originals import stored_image
from regionsql.udfs.meaning.model import view_of
from regionsql.web.scenes import scenes

SIZE = (200, 200)
GREY, WHITE, BLACK = (128, 128, 128), (255, 255, 255), (0, 0, 0)
ROUND = disc(SIZE, (100, 100), 60)


def seen(*shapes):
    """The backdrop that the model is given, for pairs of a mask and a colour."""
    rgb, valid = np.zeros((*SIZE, 3), np.uint8), np.zeros(SIZE, bool)
    for mask, color in shapes:
        rgb[mask], valid[mask] = color, True
    view = view_of(rgb, valid, valid - 1)
    assert np.array_equal(view.rgb[valid], rgb[valid])
    [backdrop] = np.unique(view.rgb[~valid], axis=0)
    return backdrop.astype(int)


def shows(color, backdrop):
    return np.abs(backdrop - color).max() > 20


def test_one_shape_of_any_colour():
    colors = [(level,) * 3 for level in range(0, 256, 8)] + list(np.random.default_rng(0).integers(90, 170, (30, 3)))
    assert all(shows(color, seen((ROUND, color))) for color in colors)


@pytest.mark.parametrize(
    "colors", [[GREY, WHITE], [GREY, BLACK], [GREY, WHITE, BLACK], [GREY, WHITE, BLACK, (0, 96, 255)]]
)
def test_shapes_of_several_colours(colors):
    backdrop = seen(*((disc(SIZE, (25 + 50 * n, 100), 20), color) for n, color in enumerate(colors)))
    assert all(shows(color, backdrop) for color in colors)


def test_a_small_shape_beside_an_intricate_one():
    lines = np.zeros(SIZE, bool)
    lines[:150:2] = True
    assert shows(GREY, seen((lines, BLACK), (disc(SIZE, (100, 180), 10), GREY)))


@pytest.mark.parametrize(
    "other", [disc(SIZE, (100, 100), 55), ROUND & ~disc(SIZE, (100, 100), 59)], ids=["core", "fringe"]
)
def test_a_shape_with_a_part_in_another_colour(other):
    assert shows(GREY, seen((ROUND, GREY), (other, (90, 90, 90))))


def test_the_backdrop_is_grey_where_that_hides_nothing():
    assert tuple(seen((ROUND, (220, 30, 30)), (disc(SIZE, (9, 9), 5), WHITE))) == GREY


def test_an_opaque_picture_is_seen_as_it_is():
    rgb = random_scene(0, SIZE)
    assert np.array_equal(view_of(rgb, np.ones(SIZE, bool), np.zeros(SIZE, int)).rgb, rgb)


def test_embed_sees_a_grey_icon_in_a_file(db, tmp_path):
    pixels = np.dstack([np.full((*SIZE, 3), 128, np.uint8), ROUND * np.uint8(255)])
    db.ingest(save(pixels, tmp_path / "in" / "icon.png"), workers=0)
    spreads = []
    db.embed(lambda image, labels: spreads.append(np.ptp(image)) or np.ones((labels.max() + 1, 2)))
    assert spreads[0] > 100


def test_a_grey_icon_is_drawn_and_shown_on_the_page(db, tmp_path):
    pixels = np.dstack([np.full((*SIZE, 3), 128, np.uint8), ROUND * np.uint8(255)])
    db.ingest(save(pixels, tmp_path / "in" / "icon.png"), workers=0)
    thumbnail = base64.b64decode(scenes(db, [1])[1]["thumbnail"].partition(",")[2])
    for image in (photo(stored_image(db, 1), 400), Image.open(io.BytesIO(thumbnail))):
        assert image.mode == "RGB" and np.ptp(np.asarray(image)) > 100
