"""The embeddings of phrases, and the vocabulary that every library stores."""

import logging
import re
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from ..errors import ArgumentError
from .model import Model, as_bytes, tag_of

SENTENCE = "a photo of a {}."
# What these have in common is what any caption has, and it is taken off each phrase.
GENERAL = """thing, object, item, place, scene, view, area, surface, shape, pattern, texture, color, material, structure,
    part, piece, detail, background, foreground, picture, landscape, room, animal, creature, plant, vehicle, device,
    container, product, meal, garment, figure, group, event, moment, day, line, edge, side, form, space, substance, unit,
    element, feature, sample, stuff, subject, setting, spot"""


def _entries(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, re.split("[,\n]", re.sub("#.*", "", text))))))


@cache
def vocabulary() -> list[str]:
    return _entries(Path(__file__).with_name("vocabulary.txt").read_text(encoding="utf-8"))


def _encode(model: Model, phrases: Sequence[str]) -> np.ndarray:
    return model.encode([SENTENCE.format(re.sub("^(an?|the) ", "", each)) for each in phrases])


def _kept(model: Model, phrases: list[str], make: Callable[[], np.ndarray]) -> np.ndarray:
    """What is the same for every library is worked out once on a machine."""
    file = (
        user_cache_path("regionsql")
        / f"words-{model.tag:x}-{tag_of(repr([SENTENCE, GENERAL, phrases]).encode()):x}.npy"
    )
    with suppress(OSError, ValueError, EOFError):
        return np.load(file)
    made = make()
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as draft:
            np.save(draft, made)
        Path(draft.name).replace(file)
    return made


@cache
def _general(model: Model) -> np.ndarray:
    return _kept(model, [], lambda: _encode(model, _entries(GENERAL)).mean(axis=0))


@lru_cache(maxsize=1000)
def phrase_vector(model: Model, phrase: str) -> np.ndarray:
    """`phrase` is in the form that `_rq_plain_text` gives."""
    if not phrase:
        raise ArgumentError("a phrase needs at least one word")
    return as_bytes(_encode(model, [phrase])[0] - _general(model))


def vocabulary_vectors(model: Model) -> np.ndarray:
    def make() -> np.ndarray:
        logging.getLogger("regionsql").warning("Reading the vocabulary, which takes up to a minute, once.")
        return as_bytes(_encode(model, vocabulary()) - _general(model))

    return _kept(model, vocabulary(), make)
