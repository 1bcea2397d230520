"""The functions that need the model, as DuckDB calls them."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ..arrow import MEANING, Column
from ..image_calls import checked_box, each_image
from ..settings import Settings
from ..values import Row, Source
from .model import SIDE, as_bytes, model_of, view_of
from .words import phrase_vector


def phrase(texts: Column, tags: Column) -> pa.Array:
    rows = zip(texts.to_pylist(), tags.to_pylist(), strict=True)
    return pa.array([{"model": tag, "vector": phrase_vector(model_of(tag), text)} for text, tag in rows], MEANING)


def _embed(source: Source, reading: Settings, box: Sequence[float], tag: int) -> Row:
    """A box is a region of its image, so that it is seen as the library's regions were."""
    from ..imaging.reader import read

    model, picture = model_of(tag), read(source, SIDE, reading)
    xmin, ymin, xmax, ymax = checked_box(box or (0, 0, 1, 1))
    (height, width), labels = picture.valid.shape, np.full(picture.valid.shape, -1)
    top, left = int(ymin * height), int(xmin * width)
    labels[top : max(round(ymax * height), top + 1), left : max(round(xmax * width), left + 1)] = 0
    [found] = model.embed([view_of(picture.rgb, picture.valid, labels)])
    return {"model": tag, "vector": as_bytes(found.regions[0] if box else found.scene)}


def meaning_of(data: Column, is_path: Column, reading: Column, box: Column, tag: Column) -> pa.Array:
    return each_image(_embed, MEANING, data, is_path, reading, box, tag)
