"""What makes embeddings: a pretrained model, or a function of the user's own."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import ArgumentError, ModelError
from ..values import MAX_DIMENSIONS
from .base import Model, Vectors, View, tag_of

NO_EMBEDDINGS = "this library has no embeddings: run regionsql embed LIBRARY, or db.embed()"
OWN = "function "
_GIVEN = "your vectors "


def view_of(rgb: np.ndarray, valid: np.ndarray, labels: np.ndarray) -> View:
    """The smaller of the two is enlarged, so that no region vanishes."""
    from PIL import Image

    from ..imaging.backdrop import on_backdrop
    from ..imaging.encode import stretch

    size = max(rgb.shape[1], labels.shape[1]), max(rgb.shape[0], labels.shape[0])
    rgb = np.array(Image.fromarray(on_backdrop(rgb, valid)).resize(size, Image.Resampling.BICUBIC))
    return View(rgb, stretch(labels, size), int(labels.max()) + 1)


def unit(vectors: np.ndarray) -> np.ndarray:
    vectors = vectors.astype(np.float32)
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-20)


def as_bytes(vectors: np.ndarray) -> np.ndarray:
    """Only a vector's direction counts, so each is scaled to fill a signed byte."""
    return np.rint(vectors * (127 / np.abs(vectors).max(axis=-1, keepdims=True).clip(1e-20))).astype(np.int8)


class Own(Model):
    """A function is known by its name. A lambda has none, so it is known by its code."""

    def __init__(self, function: Callable[[np.ndarray, np.ndarray], Any]) -> None:
        self._function, named = function, getattr(function, "func", function)
        name = getattr(named, "__qualname__", type(named).__qualname__)
        if name.endswith("<lambda>"):
            code = named.__code__
            numbers = [each for each in code.co_consts if not hasattr(each, "co_code")]
            name += f" {tag_of(code.co_code, repr((numbers, code.co_names)).encode()):x}"
        self.name, self.tag = OWN + name, tag_of(name.encode())

    def embed(self, views: Sequence[View]) -> list[Vectors]:
        return list(map(self._one, views))

    def _one(self, view: View) -> Vectors:
        areas = np.bincount(view.labels.ravel() + 1, minlength=view.count + 1)[1:]
        vectors = np.asarray(self._function(view.rgb, view.labels), np.float64)
        if vectors.ndim != 2 or len(vectors) != view.count or not 1 <= vectors.shape[1] <= MAX_DIMENSIONS:
            raise ArgumentError(
                f"{self.name} must give one row of 1 to {MAX_DIMENSIONS:,} numbers for each of {view.count} labels, "
                f"and gave the shape {vectors.shape}"
            )
        if not np.isfinite(vectors).all():
            raise ArgumentError(f"{self.name} gave NaN or infinity")
        return Vectors(vectors, areas @ unit(vectors))


class GivenVectors(Model):
    """Stands for whatever made the vectors that a user gives. Their width is part of its name."""

    def __init__(self, name: str) -> None:
        self.name, self.tag = name, tag_of(name.encode())

    @classmethod
    def of(cls, maker: str | None, width: int, recorded_name: str | None) -> "GivenVectors":
        """With no maker named, they are of the library's own kind if they have its width."""
        start = f"{_GIVEN}of {width} numbers"
        if maker is None and recorded_name and recorded_name.startswith(start):
            return cls(recorded_name)
        return cls(start if maker is None else f"{start} by {maker}")

    def embed(self, views: Sequence[View]) -> list[Vectors]:
        raise _no_model(self.name)


def is_given(name: str) -> bool:
    return name.startswith(_GIVEN)


def _no_model(name: str) -> ModelError:
    return ModelError(
        f"this library holds {name}, and has no model for words or new pictures: search by an id or a vector, "
        "and add more with embed --vectors, or db.embed(rows)"
    )


_opening = threading.Lock()
_open: dict[int, Model] = {}
# The models that open libraries record. SQL passes only a tag, so a query cannot have any other one fetched.
recorded: dict[int, str] = {}


def open_model(wanted: Any) -> Model:
    """From a hub name, a folder or a function."""
    model: Model
    with _opening:
        if callable(wanted):
            model = _open[Own(wanted).tag] = Own(wanted)
            return model
        if not isinstance(wanted, str | Path):
            raise ArgumentError(f"a model is a hub name, a folder or a function, not {wanted!r:.60}")
        if is_given(str(wanted)):
            raise _no_model(str(wanted))
        from .hub import pretrained

        model = pretrained(wanted)
        model = _open[model.tag] = _open.get(model.tag, model)
        return model


def name_of(tag: int) -> str:
    """That of `model_of(tag)`, which this does not open."""
    if tag in _open:
        return _open[tag].name
    if tag not in recorded:
        raise ModelError(NO_EMBEDDINGS)
    return recorded[tag]


def model_of(tag: int) -> Model:
    """The one that a library records."""
    if tag in _open:
        return _open[tag]
    if (name := name_of(tag)).startswith(OWN):
        raise ModelError(f"the library's embeddings come from your {name}: pass it to db.embed first")
    if (model := open_model(name)).tag != tag:
        raise ModelError(f"{name} has changed since it made this library's embeddings: embed with --replace")
    return model
