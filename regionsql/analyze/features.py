"""Regions or objects as the rows of a matrix, in which the Euclidean distance weighs the cues about as `region_dist` does."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..db.statements import end_result
from ..index.session import Session
from ..udfs.arrow import matrix, numbers
from ..udfs.cues import COLOR
from ..udfs.cues.place import AREA, CENTROID
from ..udfs.cues.texture import TEXTURE
from ..udfs.describe.landmarks import SKETCH_STEPS
from ..udfs.meaning.model import unit
from ..udfs.tables import Table

# The length of an embedding. From 3 to 6, classifiers did equally well.
MEANING_LENGTH = 3.0
_ROWS = 16_384


class Features(NamedTuple):
    ids: np.ndarray
    matrix: np.ndarray


class Rows(NamedTuple):
    """Those of a table that meet some conditions on it and on `images`."""

    table: Table
    conditions: list[str]

    def meeting(self, *more: str) -> "Rows":
        return Rows(self.table, [*self.conditions, *more])


def embeddings_in(batch: pa.RecordBatch) -> np.ndarray:
    return matrix(batch["vector"], len(batch["vector"][0]), "malformed embedding")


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
        parts.append(MEANING_LENGTH * unit(embeddings_in(batch)))
    return Features(numbers(batch["region_id"]), np.hstack(parts, dtype=np.float32))


def in_batches(session: Session, rows: Rows, ending: str = "") -> Iterator[tuple[Features, pa.RecordBatch]]:
    """Each with what it was made from. In an embedded library, the rows that have no embedding yet are left out."""
    table, conditions = rows.table, ["true", *rows.conditions]
    columns = ", ".join(
        f"{table}.{name}" for name in ("region_id", "adcs.shades", "adcs.self", "texture.cues", "area", "cx", "cy")
    )
    if session.embedded:
        meaning = session.layout.column("meaning", table)
        conditions, columns = (
            [*conditions, f"{meaning}.model IS NOT NULL"],
            f"{columns}, {meaning}.vector, {meaning}.best",
        )
    source = f"{table.source} JOIN images USING (image_id)" if rows.conditions else table.source
    end_result(session.connection)
    found = session.connection.sql(f"SELECT {columns} FROM {source} WHERE {' AND '.join(conditions)} {ending}")
    with found.to_arrow_reader(_ROWS) as reader:
        yield from ((_scaled(batch), batch) for batch in reader if len(batch))


def features(session: Session, rows: Rows) -> Features:
    none = Features(np.empty(0, np.int64), np.empty((0, 0), np.float32))
    parts = [each for each, _ in in_batches(session, rows, "ORDER BY 1")] or [none]
    return Features(*map(np.concatenate, zip(*parts, strict=True)))
