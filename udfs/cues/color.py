"""Colour: `adcs_dist` between two lists of shades, bounded by their sketches."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..arrow import SHADES, frozen, malformed_adcs, signatures
from ..describe.landmarks import SKETCH_SLACK, SKETCH_STEPS
from ..tables import IMAGES, REGIONS, Table
from ..values import PackedShades, Signatures
from .base import Batch, Cue, Grid

# Ingest rounds shades to these units, so they fit 16 bits without loss.
_UNITS = np.array([0.1, 0.1, 0.1, 0.0001])


class Held(NamedTuple):
    """`unbounded` lists the rows that no sketch bounds, such as one whose self term is not its shades'."""

    shades: PackedShades
    sketches: np.ndarray
    unbounded: np.ndarray


class Wanted(NamedTuple):
    signature: Signatures
    sketch: np.ndarray | None


class Color(Cue):
    title, weight, function = "colour", 1.0, "adcs_dist"
    grid = Grid(1 / SKETCH_STEPS, SKETCH_SLACK)

    def __init__(self, name: str, table: Table, column: str) -> None:
        self.name, self.table = name, table
        self.fields = {f"{column}.shades": SHADES, f"{column}.self": pa.float64()}

    def load(self, batches: Iterable[Batch]) -> Held:
        """The sketches are made anew, since an UPDATE may have changed the shades alone."""
        from ..compare.packed import summarize

        parts = []
        for batch in batches:
            found = signatures(*batch)
            faulty, packed, sketches, is_bounded = summarize(found, _UNITS)
            if faulty >= 0 or batch[0].null_count:
                raise malformed_adcs(max(faulty, 0), found)
            if not len(packed):  # A value that the user wrote, such as a palette of thirds.
                packed = np.column_stack(found.shades)[found.offsets[0] : found.offsets[-1]]
            parts.append((np.diff(found.offsets), packed, found.self_terms, sketches, is_bounded))
        counts, shades, self_terms, sketches, is_bounded = zip(*parts, strict=True)
        units = _UNITS
        if any(part.dtype != np.int16 for part in shades):
            shades = tuple((part * _UNITS).astype(np.float32) if part.dtype == np.int16 else part for part in shades)
            units = np.ones(4)
        offsets = np.concatenate([[0], *counts]).cumsum()
        longest = max(int(each.max(initial=0)) for each in counts)
        held = PackedShades(offsets, np.concatenate(shades), units, np.concatenate(self_terms), longest)
        return Held(held, np.concatenate(sketches), np.flatnonzero(~np.concatenate(is_bounded)))

    def pick(self, held: Held, row: int) -> Wanted:
        offsets, shades, units, self_terms, _ = held.shades
        columns = (shades[offsets[row] : offsets[row + 1]] * units).T.astype(np.float32, order="C")
        ends, own = np.array([0, columns.shape[1]]), self_terms[row : row + 1].copy()
        signature = Signatures(frozen(ends), tuple(frozen(columns)), frozen(own))
        return Wanted(signature, None if row in held.unbounded else held.sketches[row : row + 1])

    def score(self, held: Held, rows: np.ndarray, wanted: Wanted) -> np.ndarray:
        from ..compare.packed import to_rows

        distances = to_rows(held.shades, rows, wanted.signature)
        if np.isnan(distances.sum()):
            raise malformed_adcs(0)
        return distances

    def add_bounds(self, held: Held, wanted: Wanted, weight: float, start: int, out: np.ndarray) -> None:
        from ..compare.euclidean import add_distances

        if wanted.sketch is None:
            return super().add_bounds(held, wanted, weight, start, out) if weight < 0 else None
        spared = held.unbounded[(held.unbounded >= start) & (held.unbounded < start + len(out))] - start
        before, sketch = out[spared], wanted.sketch.copy()
        if weight < 0:
            # A sketch ends with the length of what it leaves out. At the very most, two of those point opposite ways.
            sketch[0, -1] *= -1
            before += weight * self.score(held, spared + start, wanted)
        add_distances(held.sketches[start:], sketch, weight / SKETCH_STEPS, abs(weight) * SKETCH_SLACK, out)
        out[spared] = before
        return None

    def has_points(self, held: Held) -> bool:
        return not len(held.unbounded)

    def points(self, held: Held, rows: np.ndarray) -> np.ndarray:
        return held.sketches[rows]

    def point(self, wanted: Wanted) -> np.ndarray | None:
        return None if wanted.sketch is None else wanted.sketch[0]


COLOR = Color("color", REGIONS, "adcs")
SCENE_COLOR = Color("scene_color", IMAGES, "scene_adcs")
