"""What an ingest did, and how far it has come."""

import sys
import time
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass
class Report:
    """Counts of files, apart from `regions`. `errors` maps each path that failed to its cause."""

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
    # In a library that has a model: the regions that are still without an embedding.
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
        left = f"; {self.unembedded:,} regions have no embedding yet" if self.unembedded else ""
        return f"{counts}; {self.regions:,} new regions in {self.seconds:.1f} s{left}"


class Progress:
    """One line on standard error: rewritten in a terminal or a notebook, and repeated in a log."""

    def __init__(self, show: bool | None, unit: str = "files") -> None:
        self._unit = unit
        self.live = bool(sys.stderr and sys.stderr.isatty()) or "ipykernel" in sys.modules
        self.show = self.live if show is None else show
        self.total: int | None = None
        self.done = 0
        self._width = 0
        self._start = self._shown = time.monotonic()

    def begin(self, total: int | None) -> None:
        self.total, self.done, self._start = total, 0, time.monotonic()

    def advance(self) -> None:
        self.done += 1
        self.within(0)

    def within(self, part: float) -> None:
        """Show the progress, with this part of the next file done."""
        now = time.monotonic()
        if self.show and (not self._width or now - self._shown > (0.2 if self.live else 5)):
            self._shown = now
            self._write(self._line(self.done + part, now - self._start))

    def _line(self, done: float, seconds: float) -> str:
        rate = done / max(seconds, 1e-3)
        if not self.total:
            return f"{self.done:,} {self._unit}, {rate:,.0f} a second"
        filled = int(24 * done / self.total)
        line = f"[{'#' * filled}{'.' * (24 - filled)}] {self.done:,} of {self.total:,} {self._unit}"
        minutes, rest = divmod(round((self.total - done) / rate), 60)
        return f"{line}, {minutes}:{rest:02} left" if self._width else line

    def _write(self, line: str) -> None:
        sys.stderr.write(f"\r{line:<{self._width}}" if self.live else f"{line}\n")
        sys.stderr.flush()
        self._width = len(line)

    def close(self) -> None:
        if self.live and self._width:
            self._write("")
            sys.stderr.write("\r")
