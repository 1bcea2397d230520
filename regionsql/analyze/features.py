"""Regions as the rows of a matrix, in which the Euclidean distance weighs the cues about as `region_dist` does."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..db.statements import end_result
from ..index.session import Session
from ..search.arguments import condition
from ..udfs.arrow import matrix, numbers
from ..udfs.cues import COLOR
from ..udfs.cues.place import AREA, CENTROID
from ..udfs.cues.texture import TEXTURE
from ..udfs.describe.landmarks import SKETCH_STEPS
from ..udfs.meaning.model import unit

# The length of an embedding. From 3 to 6, classifiers did equally well.
MEANING_LENGTH = 3.0
_ROWS = 16_384


class Features(NamedTuple):
    ids: np.ndarray
    matrix: np.ndarray


def _sketches(batch: pa.RecordBatch) -> np.ndarray:
    """Made anew, since an UPDATE may have changed the shades alone."""
    from ..udfs.describe.shades import self_term
    from ..udfs.describe.sketch import sketch_of

    held = COLOR.load([[batch["shades"], batch["self"]]])
    sketches = held.sketches / np.float32(SKETCH_STEPS)
    for row in held.unbounded:
        shades = np.column_stack(COLOR.pick(held, row).signature.shades).astype(float)
        sketches[row] = sketch_of(shades, self_term(shades))
    return sketches


def _scaled(batch: pa.RecordBatch) -> Features:
    parts = [_sketches(batch)]
    for cue, columns in ((TEXTURE, ["cues"]), (AREA, ["area"]), (CENTROID, ["cx", "cy"])):
        parts.append(cue.vectors(batch.select(columns).columns) * np.float32(cue.weight / cue.scale))
    if "vector" in batch.schema.names:
        vectors = matrix(batch["vector"], len(batch["vector"][0]), "malformed embedding")
        parts.append(MEANING_LENGTH * unit(vectors))
    return Features(numbers(batch["region_id"]), np.hstack(parts, dtype=np.float32))


def in_batches(session: Session, where: str | None, ending: str = "") -> Iterator[Features]:
    """In an embedded library, the regions that have no embedding yet are left out."""
    conditions = ["true", *condition(where)]
    columns = ", ".join(
        f"regions.{name}" for name in ("region_id", "adcs.shades", "adcs.self", "texture.cues", "area", "cx", "cy")
    )
    if session.embedded:
        meaning = session.layout.column("meaning")
        conditions, columns = [*conditions, f"{meaning}.model IS NOT NULL"], f"{columns}, {meaning}.vector"
    source = "regions JOIN images USING (image_id)" if where else "regions"
    end_result(session.connection)
    rows = session.connection.sql(f"SELECT {columns} FROM {source} WHERE {' AND '.join(conditions)} {ending}")
    with rows.to_arrow_reader(_ROWS) as reader:
        yield from (_scaled(batch) for batch in reader if len(batch))


def features(session: Session, where: str | None) -> Features:
    none = Features(np.empty(0, np.int64), np.empty((0, 0), np.float32))
    parts = list(in_batches(session, where, "ORDER BY 1")) or [none]
    return Features(*map(np.concatenate, zip(*parts, strict=True)))
