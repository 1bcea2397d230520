"""The functions that need the model, as DuckDB calls them."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ..arrow import MEANING, Column
from ..image_calls import checked_box, each_image
from ..settings import Settings
from ..values import Row, Source
from .model import as_bytes, model_of, view_of
from .words import phrase_vector


def phrase(texts: Column, tags: Column) -> pa.Array:
    rows = zip(texts.to_pylist(), tags.to_pylist(), strict=True)
    return pa.array([{"model": tag, "vector": phrase_vector(tag, text)} for text, tag in rows], MEANING)


def embed_image(source: Source, reading: Settings, part: Sequence[float] | np.ndarray | None, tag: int) -> Row:
    """Of all of it, or of a box or a mask. Those are regions of their image, so that they are seen as the library's were."""
    from ..imaging.encode import STAND_IN_SIDE
    from ..imaging.reader import read

    model, picture = model_of(tag), read(source, STAND_IN_SIDE, reading)
    if isinstance(part, np.ndarray):
        inside = part
    else:
        xmin, ymin, xmax, ymax = checked_box(part or (0, 0, 1, 1))
        (height, width), inside = picture.valid.shape, np.zeros_like(picture.valid)
        top, left = int(ymin * height), int(xmin * width)
        inside[top : max(round(ymax * height), top + 1), left : max(round(xmax * width), left + 1)] = True
    found = model.embed_query(view_of(picture.rgb, picture.valid, inside - 1))
    return {"model": tag, "vector": as_bytes(found.regions[0] if part is not None and len(part) else found.scene)}


def meaning_of(data: Column, is_path: Column, reading: Column, box: Column, tag: Column) -> pa.Array:
    return each_image(embed_image, MEANING, data, is_path, reading, box, tag)
