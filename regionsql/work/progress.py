"""How far a run has come, on standard error."""

import math
import sys
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import rich.progress

_LIVE_SECONDS, _LOG_SECONDS = 0.2, 5.0


class Progress:
    """A bar that is redrawn in a terminal or a notebook. Anywhere else it shows only if asked to, as lines of a log."""

    def __init__(self, show: bool | None, unit: str = "files") -> None:
        self._in_notebook = "ipykernel" in sys.modules
        self._is_live = self._in_notebook or bool(sys.stderr and sys.stderr.isatty())
        self._show, self._unit = self._is_live if show is None else show, unit
        self._bar: rich.progress.Progress | None = None
        self.begin(None)

    def begin(self, total: int | None, unit: str | None = None) -> None:
        self.close()
        self._unit = unit or self._unit
        self.total, self.done, self._drawn = total, 0, -math.inf

    def advance(self, count: int = 1) -> None:
        self.done += count
        self.within(0)

    def within(self, part: float) -> None:
        """Show the progress, with this part of the next item done."""
        now = time.monotonic()
        if not self._show or now - self._drawn < (_LIVE_SECONDS if self._is_live else _LOG_SECONDS):
            return
        self._drawn, self._bar = now, self._bar or self._new_bar()
        self._update(self._bar, part)
        if self._is_live:
            self._bar.refresh()
        else:
            [task] = self._bar.tasks
            self._bar.console.print(task.description if self.total and not task.time_remaining else self._bar)

    def close(self) -> None:
        if self._bar and self._is_live:
            self._update(self._bar, 0)  # A notebook keeps the last that was drawn.
            self._bar.stop()
        self._bar = None

    def _update(self, bar: "rich.progress.Progress", part: float) -> None:
        count = f"{self.done:,} of {self.total:,}" if self.total else f"{self.done:,}"
        bar.update(bar.task_ids[0], completed=self.done + part, description=f"{count} {self._unit}")

    def _new_bar(self) -> "rich.progress.Progress":
        from rich import progress
        from rich.console import Console

        # A notebook is drawn in as a terminal is: rich's own way there needs ipywidgets.
        console = Console(stderr=True, force_jupyter=False, force_terminal=self._is_live)
        clock = progress.TimeRemainingColumn() if self.total else progress.TimeElapsedColumn()
        columns = [progress.BarColumn()] * self._is_live + ["{task.description}", clock, "left" if self.total else ""]
        bar = progress.Progress(*columns, console=console, auto_refresh=False, transient=True, redirect_stdout=False)
        bar.add_task("", total=self.total)
        if self._is_live:
            bar.start()
        return bar
