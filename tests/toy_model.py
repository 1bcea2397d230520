"""A stand-in for a pretrained model, to which a thing is its colour. The real ones are in test_models.py."""

import zlib

import numpy as np
from helpers import BLUE, GREEN, RED

from regionsql.udfs.meaning.hub import DEFAULT_MODEL
from regionsql.udfs.meaning.model import Model, Vectors, open_model

THINGS = {"sky": BLUE, "grass": GREEN, "person": RED, "cielo": BLUE}
_CENTERS = np.random.default_rng(0).uniform(0, 255, (200, 3))


def features(color):
    near = np.exp(-((np.linalg.norm(_CENTERS - color, axis=1) / 40) ** 2))
    return near - near.mean()


def by_color(image, labels):
    return [features(image[labels == label].mean(axis=0)) for label in range(labels.max() + 1)]


class Toy(Model):
    has_words = True

    def __init__(self, name):
        self.name, self.tag, self.seen = name, zlib.crc32(name.encode()) >> 1, 0

    def embed(self, views):
        self.seen += len(views)
        return [Vectors(found := np.array(by_color(view.rgb, view.labels)), found.mean(axis=0)) for view in views]

    def encode(self, sentences):
        words = [sentence.rstrip(".").split()[-1] for sentence in sentences]
        noise = [np.random.default_rng(zlib.crc32(word.encode())).normal(0, 0.01, 200) for word in words]
        return np.array(
            [features(THINGS[word]) if word in THINGS else each for word, each in zip(words, noise, strict=True)]
        )


def use_toys(monkeypatch):
    """Every pretrained model is a toy. This gives the default one."""
    monkeypatch.setattr("regionsql.udfs.meaning.model._open", {})
    monkeypatch.setattr("regionsql.udfs.meaning.hub.pretrained", Toy)
    return open_model(DEFAULT_MODEL)
