"""Committing the objects of a layer in batches. An image has all of its objects or none."""

import time
from dataclasses import dataclass, field

from duckdb import DuckDBPyConnection

from ..db.transactions import transaction
from ..db.turns import turn
from ..ingest.report import Warns
from ..objects.joining import Joining
from ..objects.layers import Layer, record
from ..objects.relations import changing
from ..objects.replacing import Sighting, Tally, replace
from ..objects.succession import Run
from ..storage.writings import writings
from ..wording import counted
from ..work.batches import BatchWriter
from ..work.feeding import still_there

COMMIT_SECONDS = 3.0
_MOST_IMAGES = 500


@dataclass
class ObjectReport(Tally, Warns):
    """`images` were gone through, and `unchanged` needed nothing. The other counts are of objects.

    `errors` maps each file that failed to the cause. A later run tries those again.
    """

    layer: str = ""
    images: int = 0
    unchanged: int = 0
    seconds: float = 0.0
    errors: dict[str, str] = field(default_factory=dict)
    warnings: dict[str, str] = field(default_factory=dict)
    # In a library that has a model: the regions and objects that are still without an embedding.
    unembedded: int = 0

    def __str__(self) -> str:
        words = {
            "found again": self.matched,
            "removed": self.removed,
            "kept for what you wrote on them": self.kept,
        }
        found = f"{counted(self.added, 'new object')} in {counted(self.images, 'image')}"
        parts = [f"{found}, in the layer {self.layer}, in {self.seconds:.1f} s"]
        parts += [f"{count:,} {word}" for word, count in words.items() if count]
        if self.unchanged:
            parts.append(f"{counted(self.unchanged, 'image')} unchanged")
        if self.errors:
            parts.append(f"{counted(len(self.errors), 'file')} failed")
        return "; ".join(parts)


class Writer(BatchWriter[Sighting]):
    """The layer is recorded with its first images, so a run that fails at once leaves nothing."""

    def __init__(
        self, connection: DuckDBPyConnection, layer: Layer, report: ObjectReport, run: Run | None = None
    ) -> None:
        super().__init__(connection, COMMIT_SECONDS, _MOST_IMAGES)
        self._layer, self._report = layer, report
        self._joining = Joining(connection, layer.layer, run or Run(), report)

    def add(self, sighting: Sighting) -> None:
        self._batch.append(sighting)

    def _write(self, batch: list[Sighting]) -> None:
        if batch:
            with turn(self._connection):
                if there := set(still_there(self._connection, [each.image.image_id for each in batch])):
                    self._store([each for each in batch if each.image.image_id in there])

    def _store(self, batch: list[Sighting]) -> None:
        connection, name, image_ids = self._connection, self._layer.layer, [each.image.image_id for each in batch]
        tiles = [each for each in batch if each.window]
        with transaction(connection):
            # A tile's pieces may join objects anywhere in its raster.
            written = writings(connection, None if tiles else image_ids, first_new=self._report.first_id).regions
            with changing(connection, sorted({*image_ids, *self._joining.involved(tiles)})):
                record(connection, self._layer)
                if wholes := [each for each in batch if not each.window]:
                    replace(connection, name, wholes, written, self._report)
                if tiles:
                    self._join(tiles, written)
            self._joining.succession.decide(written)
        self._report.images += len(batch)

    def _join(self, tiles: list[Sighting], written: set[int]) -> None:
        for tile in tiles:
            self._joining.join(tile, written)
        started = time.monotonic()
        self._joining.describe()
        # A net of roads is described whole at each commit. As it grows commits come less often, or it would take all the time.
        self._seconds = max(COMMIT_SECONDS, time.monotonic() - started)
