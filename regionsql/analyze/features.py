"""Regions or objects as the rows of a matrix, in which the Euclidean distance weighs the cues about as `region_dist` does."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..db.statements import end_result
from ..index.session import Session
from ..udfs.arrow import matrix, numbers
from ..udfs.cues import COLOR, MEANING, SPECTRUM
from ..udfs.cues.place import AREA, CENTROID
from ..udfs.cues.texture import TEXTURE
from ..udfs.describe.landmarks import SKETCH_STEPS
from ..udfs.meaning.model import unit
from ..udfs.records import joined
from ..udfs.tables import Table
from .band_scales import BandScales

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


class Described(NamedTuple):
    """Some rows: a matrix for each cue by its name, and what those were made from."""

    ids: np.ndarray
    blocks: dict[str, np.ndarray]
    batch: pa.RecordBatch


class Describer:
    """In an embedded library, the rows that have no embedding yet are left out."""

    def __init__(self, session: Session) -> None:
        self._session, self._bands = session, BandScales.of(session)

    @property
    def only_kind(self) -> int | None:
        """The number of bands that every row has, with 0 for no spectrum. None where they differ."""
        if not self._bands:
            return 0
        return None if self._bands.has_others else next(iter(self._bands.kinds), 0)

    def source(self, rows: Rows) -> str:
        """SQL, from FROM on, for those of the rows that it describes."""
        session, table, conditions = self._session, rows.table, ["true", *rows.conditions]
        if session.embedded:
            conditions.append(f"{session.layout.column('meaning', table)}.model IS NOT NULL")
        source = f"{table.source} JOIN images USING (image_id)" if rows.conditions else table.source
        return f"FROM {source} WHERE {' AND '.join(conditions)}"

    def _described(self, batch: pa.RecordBatch) -> Described:
        blocks = {COLOR.name: _sketches(batch)}
        for cue, columns in ((TEXTURE, ["cues"]), (AREA, ["area"]), (CENTROID, ["cx", "cy"])):
            blocks[cue.name] = cue.vectors(batch.select(columns).columns) * np.float32(cue.weight / cue.scale)
        if self._session.embedded:
            blocks[MEANING.name] = MEANING_LENGTH * unit(embeddings_in(batch))
        if self._bands:
            blocks[SPECTRUM.name] = SPECTRUM.weight * self._bands.columns(batch["spectrum"])
        blocks = {name: block.astype(np.float32, copy=False) for name, block in blocks.items()}
        return Described(numbers(batch["region_id"]), blocks, batch)

    def in_batches(self, rows: Rows, ending: str = "") -> Iterator[Described]:
        session, table = self._session, rows.table
        names = ("region_id", "adcs.shades", "adcs.self", "texture.cues", "area", "cx", "cy")
        columns = [f"{table}.{name}" for name in names]
        if session.embedded:
            meaning = session.layout.column("meaning", table)
            columns += [f"{meaning}.vector", f"{meaning}.best"]
        if self._bands:
            spectrum = session.layout.column("spectrum", table)
            columns.append(f"{{mean: {spectrum}.mean, std: {spectrum}.std}} AS spectrum")
        end_result(session.connection)
        found = session.connection.sql(f"SELECT {', '.join(columns)} {self.source(rows)} {ending}")
        with found.to_arrow_reader(_ROWS) as reader:
            yield from map(self._described, filter(len, reader))

    def whole(self, rows: Rows) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The ids in order, and the cues' matrices."""
        parts = [(ids, blocks) for ids, blocks, _ in self.in_batches(rows, "ORDER BY 1")]
        return (
            (np.concatenate([ids for ids, _ in parts]), joined([own for _, own in parts]))
            if parts
            else (np.empty(0), {})
        )


def features(session: Session, rows: Rows) -> Features:
    none = Features(np.empty(0, np.int64), np.empty((0, 0), np.float32))
    batches = Describer(session).in_batches(rows, "ORDER BY 1")
    parts = [Features(ids, np.hstack(list(blocks.values()))) for ids, blocks, _ in batches] or [none]
    return Features(*map(np.concatenate, zip(*parts, strict=True)))
