"""Objects' vectors, from windows that neighbours share."""

import numpy as np
import pytest
from PIL import Image
from toy_model import Toy, features

from regionsql.udfs.errors import ArgumentError
from regionsql.udfs.meaning.base import MaskedView, View
from regionsql.udfs.meaning.model import Own
from regionsql.udfs.meaning.pretrained import mask_shares
from regionsql.udfs.meaning.windows import HELD, embed_objects, windows_of
from regionsql.udfs.objects.mask import Mask
from regionsql.udfs.values import Window

FRAME = Window(0, 0, 1000, 700)


def box(x, y, width, height):
    return Mask.of(np.ones((height, width), bool), x, y)


def scattered(frame, count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        width, height = (int(min(length, 900) ** rng.random()) for length in frame[2:])
        x, y = rng.integers(frame.width - width + 1), rng.integers(frame.height - height + 1)
        yield box(frame.x + x, frame.y + y, width, height)


class Photo:
    def __init__(self, rgb=None, frame=FRAME):
        self.rgb = np.random.default_rng(0).integers(0, 256, (700, 1000, 3), np.uint8) if rgb is None else rgb
        self.frame, self.asked = frame, []

    def __call__(self, window, side):
        assert window.within(self.frame) == window
        self.asked.append(window)
        x, y = window.x - self.frame.x, window.y - self.frame.y
        image = Image.fromarray(self.rgb[y : y + window.height, x : x + window.width])
        image.thumbnail((side, side))
        return np.array(image)


def mean_color(rgb, labels):
    assert labels.shape == rgb.shape[:2]
    return [rgb[labels == label].mean(axis=0) for label in range(labels.max() + 1)]


@pytest.fixture(params=["own", "siglip", "dino"])
def model(request, tmp_path, monkeypatch):
    if request.param == "own":
        return Own(mean_color)
    import tiny_models

    from regionsql.udfs.meaning.hub import pretrained

    monkeypatch.setattr("regionsql.udfs.meaning.torch_engine._device", lambda: ("cpu", tiny_models.torch.float32))
    return pretrained(tiny_models.save(getattr(tiny_models, request.param)(), tmp_path))


def test_a_large_object_has_the_vector_of_a_region_of_its_shape(model):
    photo = Photo(frame=Window(0, 0, 448, 336))
    labels = np.zeros((336, 448), np.int32)
    labels[100:, 50:] = 1
    [expected] = model.embed([View(photo.rgb[:336, :448], labels, 2)])
    found = embed_objects(model, [Mask.of(labels == 0), Mask.of(labels == 1)], photo.frame, photo)
    assert found == pytest.approx(expected.regions, abs=1e-4)
    assert photo.asked == [photo.frame]


def test_a_vector_does_not_depend_on_the_other_objects(model):
    masks = [*scattered(FRAME, 12), box(0, 0, 1, 1), box(999, 699, 1, 1), box(*FRAME), box(*FRAME)]
    together = embed_objects(model, masks, FRAME, Photo())
    alone = np.vstack([embed_objects(model, [mask], FRAME, Photo()) for mask in masks])
    assert together == pytest.approx(alone, abs=1e-4)
    assert np.linalg.norm(together, axis=1).min() > 0.1


@pytest.mark.parametrize("corner", [(0, 0), (-600, -333)])
def test_each_of_overlapping_objects_is_seen_where_it_is(corner):
    rgb, frame = np.zeros((700, 1000, 3), np.uint8), Window(*corner, 1000, 700)
    rgb[300:400, 500:550], rgb[300:400, 550:600] = (200, 0, 0), (0, 200, 0)
    masks = [box(*each).moved(*corner) for each in [(510, 310, 30, 80), (510, 310, 80, 80), (570, 350, 1, 1)]]
    expected = [features(color) for color in [(200, 0, 0), (100, 100, 0), (0, 200, 0)]]
    assert embed_objects(Toy("toy"), masks, frame, Photo(rgb, frame)) == pytest.approx(np.array(expected), abs=0.03)


def test_thousands_of_objects_share_few_windows():
    photo, masks = Photo(), [box(x, y, 5, 5) for x in range(0, 1000, 20) for y in range(0, 700, 17)]
    assert embed_objects(Own(mean_color), masks, FRAME, photo).shape == (2100, 3)
    assert len(set(photo.asked)) == len(photo.asked) < 200


@pytest.mark.parametrize(
    "frame", [FRAME, Window(-40_000, -9, 90_001, 70_000), Window(0, 0, 5000, 3), Window(0, 0, 1, 1)]
)
def test_a_window_holds_its_object_and_little_more(frame):
    for mask in scattered(frame, 200):
        close, setting = windows_of(mask, frame)
        assert close.within(frame) == close and setting.within(frame) == setting
        assert min(mask.within(close).area, mask.within(setting).area) >= HELD * mask.area
        assert max(close[2:]) <= max(4 * mask.width, 4 * mask.height, 224)


@pytest.mark.parametrize("size", [(1, 1), (37, 90), (700, 701)])
def test_a_reader_may_give_another_size(size):
    found = embed_objects(Own(mean_color), [*scattered(FRAME, 9)], FRAME, lambda *_: np.full((*size, 3), 7, np.uint8))
    assert found == pytest.approx(np.full((9, 3), 7))


def test_no_objects_and_objects_past_the_frame():
    model, photo = Own(mean_color), Photo()
    assert len(embed_objects(model, [], FRAME, photo)) == len(photo.asked) == 0
    whole, inner = embed_objects(model, [box(-500, -500, 520, 520), box(0, 0, 20, 20)], FRAME, photo)
    assert whole == pytest.approx(inner)
    with pytest.raises(ArgumentError, match="no pixel"):
        embed_objects(model, [box(-9, 0, 5, 5)], FRAME, photo)


@pytest.mark.parametrize("shape", [(2, 3), (23, 31)])
def test_shares_of_patches(shape):
    pixels = np.random.default_rng(0).random(shape) < 0.5
    expected = np.kron(pixels, np.ones((4, 4))).reshape(4, shape[0], 4, shape[1]).mean(axis=(1, 3))
    view = MaskedView(np.zeros((*shape, 3), np.uint8), [Mask.of(pixels)])
    assert mask_shares(view, 4)[0] == pytest.approx(expected.ravel(), abs=1e-6)
