"""The embeddings of phrases, and the vocabulary that every library stores."""

import logging
import re
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from ..errors import ArgumentError
from .base import Model
from .kept import kept
from .model import as_bytes, model_of, name_of

SENTENCE = "a photo of a {}."
# What these have in common is what any caption has, and it is taken off each phrase.
GENERAL = """thing, object, item, place, scene, view, area, surface, shape, pattern, texture, color, material, structure,
    part, piece, detail, background, foreground, picture, landscape, room, animal, creature, plant, vehicle, device,
    container, product, meal, garment, figure, group, event, moment, day, line, edge, side, form, space, substance, unit,
    element, feature, sample, stuff, subject, setting, spot"""
# Raise the number with any other change to how a phrase becomes a vector, so that those in users' caches are not used.
_RECIPE = (1, SENTENCE, GENERAL)
# So many phrases are done sooner together, though torch must be imported for that.
_JOB = 20


def _entries(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, re.split("[,\n]", re.sub("#.*", "", text))))))


@cache
def vocabulary() -> list[str]:
    return _entries(Path(__file__).with_name("vocabulary.txt").read_text(encoding="utf-8"))


def _encode(model: Model, phrases: Sequence[str]) -> np.ndarray:
    return model.encode([SENTENCE.format(re.sub("^(an?|the) ", "", each)) for each in phrases])


@cache
def _general(model: Model) -> np.ndarray:
    def make() -> bytes:
        return _encode(model, _entries(GENERAL)).mean(axis=0).astype(np.float32).tobytes()

    return np.frombuffer(kept(("general", _RECIPE, model.tag, model.name), make), np.float32)


def _vectors(tag: int, phrases: Sequence[str], notice: str = "") -> np.ndarray:
    """The model is opened only for what is not kept."""
    if not all(phrases):
        raise ArgumentError("a phrase needs at least one word")

    def make() -> bytes:
        if notice:
            logging.getLogger("regionsql").warning(notice)
        model = model_of(tag)
        return as_bytes(_encode(model, phrases) - _general(model)).tobytes()

    found = kept(("phrases", _RECIPE, tag, name_of(tag), phrases), make)
    return np.frombuffer(found, np.int8).reshape(len(phrases), -1)


@lru_cache(maxsize=1000)
def phrase_vector(tag: int, phrase: str) -> np.ndarray:
    """`phrase` is in the form that `_rq_plain_text` gives."""
    return _vectors(tag, [phrase])[0]


def phrase_vectors(tag: int, phrases: list[str]) -> list[np.ndarray]:
    return list(_vectors(tag, phrases)) if len(phrases) >= _JOB else [phrase_vector(tag, each) for each in phrases]


def vocabulary_vectors(model: Model) -> np.ndarray:
    return _vectors(
        model.tag, vocabulary(), "Reading the vocabulary, which can take minutes. It is kept for next time."
    )
