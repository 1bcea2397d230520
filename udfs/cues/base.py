"""What every cue can do. No cue imports numba before it has arrays to work on."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..errors import ArgumentError
from ..tables import REGIONS, Table
from ..values import Row

# Gives the SQL for a column of some row.
Columns = Callable[[str], str]
# Some rows of a cue's fields, in the order of `Cue.fields`.
Batch = Sequence[pa.Array]
# The most rows that the index loads into one set of arrays.
SEGMENT_ROWS = 4_000_000


class Grid(NamedTuple):
    """How a cue's points bound it: its distance is at least theirs, times `unit`, less `slack`."""

    unit: float
    slack: float


class Cue(ABC):
    """One way in which rows differ. `held` is what `load` gave, and `wanted` is what `pick` gave."""

    # Its weight's name in SQL and Python, and its word for people.
    name: str
    title: str
    weight: float = 0.0
    table: Table = REGIONS
    # What it reads of a row, such as "adcs.shades", with the types.
    fields: dict[str, pa.DataType]
    # The SQL function that compares two values of its column, if there is one.
    function: str | None = None
    # Whether it says how a region looks, and not where it lies.
    is_look: bool = True
    # Whether a library, or a row, may be without it; and whether it is for `embed` to make.
    is_optional: bool = False
    needs_model: bool = False
    # None for a cue that has no points, and so cannot be sorted into blocks.
    grid: Grid | None = None
    segment_rows: int = SEGMENT_ROWS

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(path.partition(".")[0] for path in self.fields))

    def distance_sql(self, a: Columns, b: Columns) -> str:
        return f"{self.function}({a(self.columns[0])}, {b(self.columns[0])})"

    def term_sql(self, a: str, b: str) -> str:
        """What `region_dist` weighs, between two structs."""
        return self.distance_sql(f"{a}.{{}}".format, f"{b}.{{}}".format)

    def field_sql(self, row: str, path: str) -> str:
        return f"{row}.{path}"

    def bound_sql(self, a: Columns, b: Columns) -> str:
        """Never more than the distance, and cheap in DuckDB alone."""
        return f"{self.distance_sql(a, b)} - 1e-9"

    @abstractmethod
    def load(self, batches: Iterable[Batch]) -> Any:
        """Arrays for all the rows, from one batch or more. Raises ArgumentError for a malformed value."""

    def readied(self, held: Any, phrases: Callable[[], pa.Array]) -> Any:
        """With what makes many searches faster, and is not worth making for one. `phrases` gives the library's stored vectors."""
        return held

    @abstractmethod
    def pick(self, held: Any, row: int) -> Any:
        """One row, as a query."""

    @abstractmethod
    def score(self, held: Any, rows: np.ndarray, wanted: Any) -> np.ndarray:
        """The distances of some rows, as SQL gives them."""

    def add_bounds(self, held: Any, wanted: Any, weight: float, start: int, out: np.ndarray) -> None:
        """Add to `out` no more than the weighted distance of each row from `start` on. The weight may be negative."""
        out += weight * self.score(held, np.arange(start, start + len(out)), wanted)

    def is_whole(self, held: Any) -> bool:
        """Whether every row has a distance, and none NULL."""
        return True

    def has_points(self, held: Any) -> bool:
        """Whether every row has a point that bounds it."""
        return self.grid is not None

    def points(self, held: Any, rows: np.ndarray) -> np.ndarray:
        """(rows, axes) of int16."""
        raise NotImplementedError

    def point(self, wanted: Any) -> np.ndarray | None:
        return None

    def wanted(self, value: Row) -> Any:
        """A row or a struct from SQL, as a query."""
        return self.pick(self.holding(value), 0)

    def holding(self, value: Row) -> Any:
        """The same, as the one row that is held."""
        try:
            found = [reduce(lambda struct, key: struct[key], path.split("."), value) for path in self.fields]
            batch = [pa.array([each], kind) for each, kind in zip(found, self.fields.values(), strict=True)]
        except (LookupError, TypeError, pa.ArrowInvalid):
            raise ArgumentError(f"malformed value: its {self.title} needs {', '.join(self.fields)}") from None
        return self.load([batch])


class EuclideanCue(Cue):
    """A cue that is the distance between two short vectors, over `scale`."""

    scale: float = 1.0
    # A point counts in steps, of which the vectors' unit has so many.
    steps: float = 10_000.0

    def __init__(self) -> None:
        self.grid = Grid(1 / (self.steps * self.scale), 1e-3 / self.scale if self.steps > 1 else 0.0)

    def vectors(self, batch: Batch) -> np.ndarray:
        """(rows, axes)."""
        return np.column_stack([column.to_numpy(zero_copy_only=False) for column in batch])

    def load(self, batches: Iterable[Batch]) -> np.ndarray:
        held = np.concatenate([self.vectors(batch) for batch in batches])
        if held.dtype.kind == "f" and not np.isfinite(held).all():
            raise ArgumentError(f"malformed value: its {self.title} holds NULL, NaN or infinity")
        return held

    def pick(self, held: np.ndarray, row: int) -> np.ndarray:
        return held[row : row + 1]

    def score(self, held: np.ndarray, rows: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        from ..compare.euclidean import to_rows

        return to_rows(held, rows, wanted, self.scale)

    def add_bounds(self, held: np.ndarray, wanted: np.ndarray, weight: float, start: int, out: np.ndarray) -> None:
        from ..compare.euclidean import add_distances

        add_distances(held[start:], wanted, weight / self.scale, 0.0, out)

    def points(self, held: np.ndarray, rows: np.ndarray) -> np.ndarray:
        # Clipping brings no two points further apart.
        return np.rint(held[rows] * np.float32(self.steps)).clip(-30_000, 30_000).astype(np.int16)

    def point(self, wanted: np.ndarray) -> np.ndarray:
        return self.points(wanted, np.zeros(1, np.int64))[0]
