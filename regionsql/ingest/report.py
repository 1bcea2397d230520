"""What an ingest did."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..wording import counted, without_embedding

if TYPE_CHECKING:
    import pyarrow as pa


class Warns:
    warnings: dict[str, str]

    def warn(self, path: str, note: str) -> None:
        self.warnings[path] = "; ".join(filter(None, [self.warnings.get(path), note]))


@dataclass
class Report(Warns):
    """Counts of files, apart from `regions` and `objects`. `errors` maps each path that failed to its cause."""

    added: int = 0
    updated: int = 0
    moved: int = 0
    unchanged: int = 0
    missing: int = 0
    skipped: int = 0
    regions: int = 0
    seconds: float = 0.0
    errors: dict[str, str] = field(default_factory=dict)
    warnings: dict[str, str] = field(default_factory=dict)
    skipped_suffixes: dict[str, int] = field(default_factory=dict)
    objects: int = 0
    # In a library that has a model: the regions and objects that are still without an embedding.
    unembedded: int = 0
    # After a merge: (source, kind, old_id, new_id) for each "image" and "region" of its sources.
    ids: "pa.Table | None" = field(default=None, repr=False, compare=False)

    @property
    def failed(self) -> int:
        return len(self.errors)

    @property
    def succeeded(self) -> int:
        return self.added + self.updated + self.moved + self.unchanged

    def __str__(self) -> str:
        others = [
            f"{count:,} {name}"
            for name in ("updated", "moved", "unchanged", "missing", "failed", "skipped")
            if (count := getattr(self, name))
        ]
        counts = ", ".join([f"{self.added:,} added", *others])
        left = f"; {without_embedding(self.unembedded)}" if self.unembedded else ""
        objects = f" and {counted(self.objects, 'object')}" if self.objects else ""
        return f"{counts}; {counted(self.regions, 'new region')}{objects} in {self.seconds:.1f} s{left}"
