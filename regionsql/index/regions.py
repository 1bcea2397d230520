"""Every region's description, held in memory."""

import threading

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from ..errors import ArgumentError
from ..storage.housekeeping import drop_cached_blocks
from ..udfs.arrow import frozen, matrix, numbers, signatures
from ..udfs.compare import nearest_regions
from ..udfs.compare.blocks import Blocks, sort_into_blocks
from ..udfs.compare.nearest_regions import Bound, Regions, Wanted
from ..udfs.compare.weights import AREA_SCALE, DEFAULT_WEIGHTS, TEXTURE_STEPS
from ..udfs.describe.landmarks import SKETCH_SLACK, SKETCH_STEPS
from ..udfs.values import CUES, MAX_PALETTE, SHARE_TOLERANCE, SKETCH_SIZE, Row, Signatures
from .query import FEW, Hits, Query, Unsuited, ranked
from .rows import RowsById

# Ingest rounds shades to these units, so they fit 16 bits without loss.
_UNITS = np.array([0.1, 0.1, 0.1, 0.0001])
_PLACE_STEPS = 10_000
_ENDS = np.cumsum([0, SKETCH_SIZE, CUES, 1, 2])
_PER_STEP = 1 / np.array([SKETCH_STEPS, TEXTURE_STEPS, _PLACE_STEPS * AREA_SCALE, _PLACE_STEPS])
_SLACKS = np.array([SKETCH_SLACK, 1e-4, 1e-3, 1e-3])
_EVERY_ROW = np.empty(0, bool)
# From so many rows on, DuckDB's own copy of what was loaded is worth freeing.
_LARGE = 200_000


class RegionIndex:
    def __init__(self, connection: DuckDBPyConnection) -> None:
        [(count, shades)] = connection.sql(
            "SELECT count(*), coalesce(sum(len(adcs.shades)), 0) FROM regions"
        ).fetchall()
        ids, self.image_ids = np.empty(count, np.int64), np.empty(count, np.int64)
        self._sketches = np.empty((count, SKETCH_SIZE), np.int16)
        self._regions = Regions(
            np.zeros(count + 1, np.int64),
            np.empty((shades, 4), np.int16),
            _UNITS,
            np.empty(count),
            np.empty((count, CUES), np.uint8),
            np.empty((count, 3)),
        )
        columns = "region_id, image_id, adcs.shades, adcs.self, adcs.sketch, texture.cues, area, cx, cy"
        done = 0
        for batch in connection.sql(f"SELECT {columns} FROM regions").to_arrow_reader(16_384):
            rows = slice(done, done := done + len(batch))
            try:
                ids[rows], self.image_ids[rows] = numbers(batch[0]), numbers(batch[1])
                self._store(batch, rows)
            except (ArgumentError, ValueError):
                raise Unsuited("some regions hold malformed values") from None
        if done != count:
            raise Unsuited("the regions changed while they were read")
        if count > _LARGE:
            drop_cached_blocks(connection, own_connections=1)
        self.rows = RowsById(ids)
        self._blocks: dict[bool, Blocks] = {}
        self._building = threading.Lock()

    def _store(self, batch: pa.RecordBatch, rows: slice) -> None:
        offsets, columns, self_terms = signatures(batch[2], batch[3])
        shades, counts = np.column_stack(columns)[offsets[0] : offsets[-1]], np.diff(offsets)
        sketches, places = matrix(batch[4], SKETCH_SIZE, ""), np.column_stack([numbers(batch[n]) for n in (6, 7, 8)])
        if not (
            counts.min() > 0
            and counts.max() <= MAX_PALETTE
            and np.isfinite(shades.sum() + self_terms.sum())
            and shades[:, 3].min() >= 0
            and np.abs(np.add.reduceat(shades[:, 3], offsets[:-1] - offsets[0]) - 1).max() <= SHARE_TOLERANCE
            and np.abs(sketches).max() < 3
            and np.abs(places).max() < 3
        ):
            raise ValueError
        regions, start = self._regions, self._regions.offsets[rows.start]
        if regions.shades.dtype == np.int16:
            packed = np.rint(shades / _UNITS).clip(-32000, 32000)
            if ((packed * _UNITS).astype(np.float32) == shades).all():
                shades = packed
            else:  # A value that the user wrote, such as a palette of thirds.
                regions = regions._replace(shades=(regions.shades * _UNITS).astype(np.float32), units=np.ones(4))
        regions.shades[start : start + len(shades)] = shades
        regions.offsets[rows.start + 1 : rows.stop + 1] = start + counts.cumsum()
        regions.self_terms[rows], regions.places[rows] = self_terms, places
        regions.cues[rows], self._sketches[rows] = matrix(batch[5], CUES, ""), np.rint(sketches * SKETCH_STEPS)
        self._regions = regions

    def value(self, region_id: int) -> Row | None:
        """The fields of `region(id)` that a distance reads."""
        [row] = self.rows.find(np.array([region_id]))
        if row < 0:
            return None
        regions = self._regions
        shades = (regions.shades[regions.offsets[row] : regions.offsets[row + 1]] * regions.units).astype(np.float32)
        adcs = {
            "shades": [dict(zip(("l", "u", "v", "share"), shade, strict=True)) for shade in shades.tolist()],
            "self": float(regions.self_terms[row]),
            "sketch": (self._sketches[row] / SKETCH_STEPS).tolist(),
        }
        place = zip(("area", "cx", "cy"), regions.places[row].tolist(), strict=True)
        return {"adcs": adcs, "texture": {"cues": regions.cues[row].tolist()}, **dict(place)}

    def nearest(self, query: Query, k: int, limit: float, allowed: np.ndarray | None) -> Hits:
        """`allowed` lists the ids that may be found."""
        region, weights = query.region(), np.array(query.weights)
        shades = np.array(
            [[shade[key] for shade in region["adcs"]["shades"]] for key in ("l", "u", "v", "share")], np.float32
        )
        signature = Signatures(
            frozen(np.array([0, shades.shape[1]])),
            tuple(frozen(shades)),
            frozen(np.array([region["adcs"]["self"]], float)),
        )
        cues = np.array([region["texture"]["cues"] or [0] * CUES], np.uint8)
        wanted = Wanted(signature, cues, np.array([region["area"], region["cx"], region["cy"]], float), weights)

        rows = None if allowed is None else self.rows.present(allowed)
        if rows is not None and len(rows) <= FEW:
            distances = nearest_regions.score(self._regions, rows, wanted)
        else:
            flags = _EVERY_ROW
            if rows is not None:
                flags = np.zeros(len(self.image_ids), bool)
                flags[rows] = True
            point = np.concatenate(
                [np.multiply(region["adcs"]["sketch"], SKETCH_STEPS), cues[0], wanted.place * _PLACE_STEPS]
            )
            bound = Bound(
                point.astype(np.float32), _ENDS, (weights * _PER_STEP).astype(np.float32), float(weights @ _SLACKS)
            )
            blocks = self._blocks_for(bool(weights[1:].any()))
            rows, distances = nearest_regions.search(
                self._regions, blocks, wanted, bound, min(k, len(self.image_ids)), limit, flags
            )
        return ranked(self.rows.ids[rows], distances, k, limit)

    def _blocks_for(self, every_cue: bool) -> Blocks:
        """Blocks sorted by colour alone, or by every cue. Each is built when first needed."""
        with self._building:
            if every_cue not in self._blocks:
                points, importance = self._sketches, np.repeat(DEFAULT_WEIGHTS * _PER_STEP, np.diff(_ENDS))
                if every_cue:
                    places = np.rint(self._regions.places * _PLACE_STEPS).astype(np.int16)
                    points = np.hstack([points, self._regions.cues, places], dtype=np.int16)
                self._blocks[every_cue] = sort_into_blocks(points, importance[: points.shape[1]])
            return self._blocks[every_cue]
