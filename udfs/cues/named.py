"""How sure a model, or whoever annotated it, was that an object is what some words name. Searches by words subtract it."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..tables import OBJECTS
from ..values import OBJECT_LABELS, Row
from .base import Batch, Columns, Cue


class Classes(NamedTuple):
    """`codes` are places among the `names`, and one past them for no class."""

    names: list[str]
    codes: np.ndarray
    scores: np.ndarray


class Named(Cue):
    """An object with no score is certain. A region counts as 0."""

    name, title, table = "named", "class", OBJECTS
    fields = {"class": pa.string(), "score": pa.float64()}

    def distance_sql(self, a: Columns, b: Columns) -> str:
        is_named = f"{a('label')} >= {OBJECT_LABELS} AND {a('class')} IN {b('classes')}"
        return f"if({is_named}, least(greatest(coalesce({a('score')}, 1), 0), 1), 0)"

    def load(self, batches: Iterable[Batch]) -> Classes:
        names, scores = (
            pa.concat_arrays([each.cast(kind) for each in own])
            for own, kind in zip(zip(*batches, strict=True), self.fields.values(), strict=True)
        )
        coded = names.dictionary_encode()
        codes = np.asarray(coded.indices.fill_null(len(coded.dictionary)))
        return Classes(
            coded.dictionary.to_pylist(), codes, np.nan_to_num(np.asarray(scores.fill_null(1)), nan=1).clip(0, 1)
        )

    def wanted(self, value: Row) -> list[str]:
        return value["classes"]

    def pick(self, held: Classes, row: int) -> list[str]:
        return held.names[held.codes[row] : held.codes[row] + 1]

    def score(self, held: Classes, rows: np.ndarray | slice, wanted: list[str]) -> np.ndarray:
        return np.array([name in wanted for name in held.names] + [False])[held.codes[rows]] * held.scores[rows]

    def add_bounds(self, held: Classes, wanted: list[str], weight: float, start: int, out: np.ndarray) -> None:
        out += weight * self.score(held, slice(start, start + len(out)), wanted)


NAMED = Named()
